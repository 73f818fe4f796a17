"""The sandbox `none`: a plain subprocess, for a machine that is itself disposable."""

import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from contextlib import nullcontext, suppress
from functools import partial
from typing import Any

from benchrun.datatypes.sandboxes import MAX_OUTPUT_BYTES, Limit, Sandbox, SandboxResult
from benchrun.hooks.markers import hookimpl
from benchrun.sandboxes.scripts import read_script
from benchrun.sandboxes.streams import open_stream, read_tail

_WALL_TIME_FACTOR = 3  # `timeout` is CPU time, so a loaded machine needs more wall time


@hookimpl
def benchrun_sandboxes() -> list[Sandbox]:
    return [
        Sandbox(
            name="none",
            connect=lambda parameters: nullcontext(partial(_run_script, parameters)),
            version=f"1, Python {sys.version_info.major}.{sys.version_info.minor}",
        )
    ]


def _run_script(parameters: Mapping[str, Any], source: str) -> SandboxResult:
    timeout = parameters["timeout"]
    memory_bytes = parameters["memory_mb"] * 2**20
    call = f"set_rlimits({timeout}, {memory_bytes}, {MAX_OUTPUT_BYTES})"
    environment = {"OPENBLAS_NUM_THREADS": "1", "PYTHONHASHSEED": "0", "PYTHONUTF8": "1"}
    if sys.platform == "win32":
        environment["SYSTEMROOT"] = os.environ["SYSTEMROOT"]
    with (
        tempfile.TemporaryDirectory(prefix="benchrun-", ignore_cleanup_errors=True) as directory,
        open_stream("\n".join([read_script("rlimits"), call, source])) as stdin,
        open_stream() as stdout,
        open_stream() as stderr,
    ):
        process = subprocess.Popen(
            [sys.executable, "-P", "-"],
            stdin=stdin,
            stdout=stdout,
            stderr=stderr,
            cwd=directory,
            env=environment,
            start_new_session=True,
        )
        limit: Limit | None
        try:
            limit = _get_exceeded_limit(process.wait(_WALL_TIME_FACTOR * timeout + 1))
        except subprocess.TimeoutExpired:
            limit = "wall_time"
        finally:
            if sys.platform != "win32":
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(process.pid, signal.SIGKILL)
            process.kill()
            process.wait()
        return SandboxResult(
            stdout=read_tail(stdout), stderr=read_tail(stderr), exceeded_limit=limit
        )


def _get_exceeded_limit(exit_code: int) -> Limit | None:
    if exit_code >= 0:
        return None
    limits: dict[int, Limit] = {signal.SIGXCPU: "cpu_time", signal.SIGXFSZ: "output"}
    return limits.get(-exit_code)
