"""The sandbox `wasm`: CPython on WebAssembly, through pyeryx."""

import re
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any

from benchrun.datatypes.graders import Ungraded
from benchrun.datatypes.sandboxes import (
    MAX_OUTPUT_BYTES,
    OUTPUT_TAIL_BYTES,
    Limit,
    Sandbox,
    SandboxResult,
)
from benchrun.extras import import_optional
from benchrun.hooks.markers import hookimpl
from benchrun.sandboxes.scripts import read_script

# Fuel counts instructions, so it does not depend on the load. This is about the work that native
# CPython does in one second.
_FUEL_PER_SECOND = 20_000_000_000
_WALL_TIME_FACTOR = 8  # fuel enforces `timeout`, so a loaded machine may take more wall time
_OUTPUT_MARKER = "\0output limit\0"
_MISSING_MODULE = re.compile(r"^ModuleNotFoundError: No module named '(\w+)[\w.]*'\n\Z", re.M)
_MISSING_FEATURE = re.compile(r"(can't start new thread|wasi does not support processes\.?)\n\Z")


@hookimpl
def benchrun_sandboxes() -> list[Sandbox]:
    return [Sandbox(name="wasm", connect=_connect)]


@contextmanager
def _connect(parameters: Mapping[str, Any]) -> Iterator[Callable[[str], SandboxResult]]:
    eryx = import_optional("eryx", "code", "the sandbox wasm", "pyeryx")
    yield partial(_run_script, eryx, parameters)


def _run_script(eryx: Any, parameters: Mapping[str, Any], source: str) -> SandboxResult:
    limits = eryx.ResourceLimits(
        execution_timeout_ms=int(1000 * (_WALL_TIME_FACTOR * parameters["timeout"] + 1)),
        max_fuel=int(_FUEL_PER_SECOND * parameters["timeout"]),
        max_memory_bytes=parameters["memory_mb"] * 2**20,
    )
    arguments = f"sys.stderr, {MAX_OUTPUT_BYTES}, {OUTPUT_TAIL_BYTES}, {_OUTPUT_MARKER!r}"
    setup = f"import sys\nsys.stderr = CappedOutput({arguments})"
    stdout = bytearray()
    stderr = bytearray()
    limit: Limit | None = None
    try:
        sandbox = eryx.Sandbox(
            resource_limits=limits,
            on_stdout=partial(_append_to_tail, stdout),
            on_stderr=partial(_append_to_tail, stderr),
        )
        sandbox.execute("\n".join([read_script("capped_output"), setup, source]))
    except eryx.InitializationError as error:
        raise Ungraded(f"pyeryx failed: {error}") from None
    except eryx.TimeoutError:
        limit = "wall_time"
    except eryx.ResourceLimitError as error:
        limit = "cpu_time" if "fuel" in str(error).lower() else "memory"
    except eryx.ExecutionError:  # such as `os._exit`
        limit = "output" if _OUTPUT_MARKER.encode() in stderr else None
    output = stderr.decode(errors="replace").replace(_OUTPUT_MARKER, "")
    _require_supported_features(output, parameters["packages"])
    return SandboxResult(
        stdout=stdout.decode(errors="replace"), stderr=output, exceeded_limit=limit
    )


def _append_to_tail(tail: bytearray, chunk: bytes) -> None:
    tail += chunk
    del tail[:-OUTPUT_TAIL_BYTES]


def _require_supported_features(output: str, packages: list[str]) -> None:
    """Raise `Ungraded` if the script failed for lack of something that bubblewrap would have."""
    module = _MISSING_MODULE.search(output)
    if module and module[1] in (*packages, *sys.stdlib_module_names):
        raise Ungraded(f"the sandbox wasm lacks the module {module[1]}; use bubblewrap")
    if _MISSING_FEATURE.search(output):
        raise Ungraded("the sandbox wasm has no threads or processes; use bubblewrap")
