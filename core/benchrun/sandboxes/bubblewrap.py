"""The sandbox `bubblewrap`: Linux namespaces that hold only the interpreter."""

import importlib.util
import json
import os
import shutil
import site
import socket
import stat
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from benchrun.datatypes.findings import UsageError
from benchrun.datatypes.graders import Ungraded
from benchrun.datatypes.sandboxes import (
    MAX_OUTPUT_BYTES,
    MAX_PROCESSES,
    OUTPUT_TAIL_BYTES,
    Sandbox,
    SandboxResult,
)
from benchrun.hooks.markers import hookimpl
from benchrun.sandboxes.scripts import read_script
from benchrun.sandboxes.streams import open_stream, read_tail

_NOBODY = 65534  # the id of the unprivileged user and group `nobody`
_TMPFS_BYTES = 64 * 2**20
_SYSTEM_PATHS = ("/lib", "/lib64", "/usr/lib", "/usr/lib64", "/etc/ld.so.cache")
_ENVIRONMENT = {
    "MALLOC_ARENA_MAX": "1",  # each arena would take 64 MB of the address space
    "OPENBLAS_NUM_THREADS": "1",
    "PYTHONHASHSEED": "0",
    "PYTHONPATH": "/packages",
    "PYTHONUTF8": "1",
}


@hookimpl
def benchrun_sandboxes() -> list[Sandbox]:
    python_version = f"{sys.version_info.major}.{sys.version_info.minor}"
    return [Sandbox(name="bubblewrap", connect=_connect, version=f"1, Python {python_version}")]


class _Supervisor:
    """One sandbox, which runs scripts one at a time."""

    def __init__(self, command: list[str], user: int | None, timeout: float) -> None:
        self._control, child_control = socket.socketpair()
        self._control.settimeout(60 + 30 * timeout)  # the supervisor enforces the real limits
        with child_control:
            # `--die-with-parent` would end the sandbox with the thread that started it.
            self._process = subprocess.Popen(
                command,
                stdin=child_control.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.PIPE,
                env=_ENVIRONMENT,
                cwd="/",
                user=user,
                group=user,
                extra_groups=None if user is None else [],
            )
        self.is_reusable = False

    def run_script(self, source: str) -> SandboxResult:
        self.is_reusable = False
        # Unlike a file or a pipe, a socket does not let the script read what it has written.
        stdout, child_stdout = socket.socketpair()
        with stdout, child_stdout, open_stream(source) as stdin, open_stream() as stderr:
            streams = [stdin.fileno(), child_stdout.fileno(), stderr.fileno()]
            reply = b""
            with suppress(OSError):
                socket.send_fds(self._control, [b"x"], streams)
                reply = self._control.recv(1024)
            if not reply:
                raise Ungraded(f"bwrap failed: {self.close() or 'it did not respond'}")
            limit, self.is_reusable = json.loads(reply)
            child_stdout.shutdown(socket.SHUT_WR)
            proof = stdout.recv(OUTPUT_TAIL_BYTES).decode(errors="replace")
            return SandboxResult(stdout=proof, stderr=read_tail(stderr), exceeded_limit=limit)

    def close(self) -> str:
        """End the sandbox, and return the last line of its own errors."""
        self._control.close()
        errors = self._process.communicate()[1] if self._process.returncode is None else b""
        return errors.decode(errors="replace").strip().rpartition("\n")[2]


@contextmanager
def _connect(parameters: Mapping[str, Any]) -> Iterator[Callable[[str], SandboxResult]]:
    command, user = _build_command(parameters)
    idle_supervisors: list[_Supervisor] = []

    def run_script(source: str) -> SandboxResult:
        try:
            supervisor = idle_supervisors.pop()
        except IndexError:
            supervisor = _Supervisor(command, user, parameters["timeout"])
        try:
            return supervisor.run_script(source)
        finally:
            if supervisor.is_reusable:
                idle_supervisors.append(supervisor)
            else:
                supervisor.close()

    try:
        yield run_script
    finally:
        for supervisor in idle_supervisors:
            supervisor.close()


def _build_command(parameters: Mapping[str, Any]) -> tuple[list[str], int | None]:
    """Return the command that starts a supervisor, and the user to run it as."""
    bwrap = shutil.which("bwrap")
    if bwrap is None:
        raise UsageError("bwrap is not on PATH; on Linux, install the package bubblewrap")
    python = Path(getattr(sys, "_base_executable", sys.executable)).resolve()
    prefix = Path(sys.base_prefix).resolve()
    paths = [*map(Path, _SYSTEM_PATHS), prefix / "lib", prefix / sys.platlibdir, python]
    mounts = {path: path for path in paths if path.exists()}
    # An installed benchmark may have its gold in site-packages.
    site_directories = site.getsitepackages([str(prefix), sys.prefix, "/usr", "/"])
    masked_paths = {
        directory
        for directory in map(Path, site_directories)
        if directory.is_dir() and any(directory.is_relative_to(mount) for mount in mounts)
    }
    mounts |= {path: Path("/packages", path.name) for path in _find_packages(parameters)}

    command = [bwrap, "--unshare-all", "--unshare-user", "--disable-userns", "--cap-drop", "ALL"]
    command += ["--as-pid-1", "--new-session", "--hostname", "sandbox"]
    command += ["--proc", "/proc", "--dev", "/dev", "--chdir", "/tmp"]
    for directory in ("/tmp", "/dev/shm"):
        command += ["--size", str(_TMPFS_BYTES), "--tmpfs", directory]
    for source, destination in mounts.items():
        command += ["--ro-bind", str(source), str(destination)]
    for path in sorted(masked_paths):
        command += ["--tmpfs", str(path), "--remount-ro", str(path)]
    command += ["--remount-ro", "/dev", "--remount-ro", "/"]

    timeout = parameters["timeout"]
    memory_bytes = parameters["memory_mb"] * 2**20
    set_rlimits = f"lambda: set_rlimits({timeout}, {memory_bytes}, {MAX_OUTPUT_BYTES})"
    call = f"serve_scripts({set_rlimits}, {timeout}, {memory_bytes}, {MAX_PROCESSES})"
    script = "\n".join([read_script("rlimits"), read_script("supervisor"), call])
    # The kernel exempts root from RLIMIT_NPROC, which leaves only the supervisor's polling.
    required_paths = [Path(bwrap), *mounts]
    drops_root = os.getuid() == 0 and all(_is_world_accessible(path) for path in required_paths)
    user = _NOBODY if drops_root else None
    return [*command, str(python), "-s", "-P", "-c", script], user


def _find_packages(parameters: Mapping[str, Any]) -> Iterator[Path]:
    """Yield the files of the metric's `packages`, with the libraries that their wheels bundle."""
    for name in parameters["packages"]:
        spec = importlib.util.find_spec(name)
        if spec is None or not (spec.has_location and spec.origin):
            raise UsageError(f"`packages` lists {name}, which is not an installed package")
        path = Path(spec.origin).parent if spec.submodule_search_locations else Path(spec.origin)
        yield from filter(Path.exists, [path, path.with_name(f"{name}.libs")])


def _is_world_accessible(path: Path) -> bool:
    path = path.resolve()
    can_traverse = all(parent.stat().st_mode & stat.S_IXOTH for parent in path.parents)
    return can_traverse and bool(path.stat().st_mode & stat.S_IROTH)
