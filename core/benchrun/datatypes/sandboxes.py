"""The descriptor of a sandbox, and the result of a script that ran in one."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, Literal

MAX_OUTPUT_BYTES = 16 * 2**20
MAX_PROCESSES = 64
OUTPUT_TAIL_BYTES = 4000
"""How much of the end of a script's output is kept."""

type Limit = Literal["cpu_time", "wall_time", "memory", "processes", "output"]


@dataclass(frozen=True, kw_only=True)
class SandboxResult:
    """What a script did in a sandbox. Its exit code is irrelevant.

    Args:
        stdout: The script's standard output, which holds the proof that the program completed.
        stderr: Its standard error, or the end of it.
        exceeded_limit: The limit that ended the script, if any. After `wall_time`, which may be
            due to the machine's load, the script is run once more, alone.

    Example:
        >>> benchrun.SandboxResult(stderr="still running").exceeded_limit is None
        True
    """

    stdout: str = ""
    stderr: str = ""
    exceeded_limit: Limit | None = None


@dataclass(frozen=True, kw_only=True)
class Sandbox:
    """A place to run untrusted Python, which `--sandbox` selects by name.

    The hook `benchrun_sandboxes` returns these.

    Args:
        name: The value of `--sandbox`. The report shows it.
        connect: Takes the metric's parameters (`timeout`, `memory_mb` and `packages`), and returns
            a context manager that yields a function from a script's source to a `SandboxResult`.
            Several threads may call that function at once. Either raises `UsageError` if the
            sandbox cannot work, and the function raises `Ungraded` if it fails for one script.
        version: Change it when a result may change. It is in the cache key and the report.

    Example:
        >>> import subprocess
        >>> from contextlib import nullcontext
        >>> def run_script(source):
        ...     command = ["my-jail", "python", "-"]
        ...     process = subprocess.run(command, input=source, capture_output=True, text=True)
        ...     return benchrun.SandboxResult(stdout=process.stdout, stderr=process.stderr)
        >>> @benchrun.hookimpl
        ... def benchrun_sandboxes():
        ...     return [benchrun.Sandbox(name="jail", connect=lambda _: nullcontext(run_script))]
    """

    name: str
    connect: Callable[[Mapping[str, Any]], AbstractContextManager[Callable[[str], SandboxResult]]]
    version: str = "1"
