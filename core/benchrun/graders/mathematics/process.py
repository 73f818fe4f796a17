"""Starts the worker process, and replaces it after it has reached its timeout."""

import json
import os
import subprocess
import sys
from contextlib import suppress
from typing import Any

from benchrun.datatypes.graders import Ungraded
from benchrun.datatypes.values import Data


class AlgebraProcess:
    """Sends requests to one worker, which starts on first use. Only one thread may use it."""

    def __init__(self, timeout_seconds: float) -> None:
        self._timeout_seconds = timeout_seconds
        self._process: Any = None

    def __call__(self, request: Data) -> Data:
        if self._process is None:
            self._process = self._start()
        process: Any = self._process
        line = b""
        with suppress(OSError):  # the worker has exited
            process.stdin.write(json.dumps(request).encode() + b"\n")
            process.stdin.flush()
            line = process.stdout.readline()
        if not line:
            self.close()
            limit = f"timeout={self._timeout_seconds:g} s"
            raise Ungraded(f"the comparison exceeded {limit}, or its process crashed")
        result: Data = json.loads(line)
        if "error" in result:
            raise Ungraded(f"SymPy raised {result['error']}")
        return result

    def close(self) -> None:
        if process := self._process:
            self._process = None
            process.kill()
            process.communicate()

    def _start(self) -> subprocess.Popen[bytes]:
        module = "benchrun.graders.mathematics.worker"
        python_path = os.pathsep.join(path for path in sys.path if path)
        # A fixed hash seed makes SymPy's order of terms reproducible.
        environment = os.environ | {"PYTHONHASHSEED": "0", "PYTHONPATH": python_path}
        return subprocess.Popen(
            [sys.executable, "-P", "-m", module, str(self._timeout_seconds)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=environment,
        )
