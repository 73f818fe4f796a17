"""Process 1 of a bubblewrap sandbox. It forks once per script, which avoids Python's start-up.

Its standard input is a socket on which it receives each script's three standard streams. It never
reads them, so its memory holds nothing that a later script could inherit.
"""

import ctypes
import gc
import json
import os
import resource
import select
import signal
import socket
import sys
import time
from collections.abc import Callable
from pathlib import Path

_POLL_INTERVAL_SECONDS = 0.02
_PR_SET_DUMPABLE = 4
_MAX_OPEN_FILES = 128
_PRELOADED_MODULES = ("collections", "copy", "hashlib", "math", "random", "re", "string", "typing")


def serve_scripts(
    set_rlimits: Callable[[], None], timeout: float, memory_bytes: int, max_processes: int
) -> None:
    """Run scripts until the socket is closed. Exiting ends every process in the sandbox."""
    # A script can then neither trace this process nor send it a signal.
    ctypes.CDLL(None).prctl(_PR_SET_DUMPABLE, 0, 0, 0, 0)
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGCHLD])
    for name in _PRELOADED_MODULES:
        __import__(name)
    compile("", "", "exec")  # the first call creates the AST types, which each fork would repeat
    gc.freeze()
    control = socket.socket(fileno=os.dup(0))
    initial_state = _read_shared_state()
    while streams := socket.recv_fds(control, 1, 3)[1]:
        pid = os.fork()
        if pid == 0:
            try:
                control.close()
                set_rlimits()
                _run_script(streams, max_processes)
            finally:
                os._exit(0)
        for stream in streams:
            os.close(stream)
        limit = _wait_for_script(pid, control, timeout, memory_bytes, max_processes)
        _kill_all_processes()
        control.sendall(json.dumps([limit, _read_shared_state() == initial_state]).encode())


def _run_script(streams: list[int], max_processes: int) -> None:
    for index, stream in enumerate(streams):
        os.dup2(stream, index)
        os.close(stream)
    signal.pthread_sigmask(signal.SIG_SETMASK, [])
    # The limit includes the supervisor. One more lets it see that a script has too many.
    resource.setrlimit(resource.RLIMIT_NPROC, (max_processes + 2, max_processes + 2))
    resource.setrlimit(resource.RLIMIT_NOFILE, (_MAX_OPEN_FILES, _MAX_OPEN_FILES))
    exec(sys.stdin.read(), {"__name__": "__main__"})


def _wait_for_script(
    pid: int, control: socket.socket, timeout: float, memory_bytes: int, max_processes: int
) -> str | None:
    """Return the limit that the script's processes exceed together, or `None` when it exits."""
    idle_seconds = 0.0
    poll_time = time.monotonic()
    while True:
        signal.sigtimedwait([signal.SIGCHLD], _POLL_INTERVAL_SECONDS)
        exited_pid, status = os.waitpid(pid, os.WNOHANG)
        if exited_pid:
            limits = {-signal.SIGXCPU: "cpu_time", -signal.SIGXFSZ: "output"}
            return limits.get(os.waitstatus_to_exitcode(status))
        if select.select([control], [], [], 0)[0]:  # benchrun has exited
            sys.exit()
        stats = _read_process_stats()
        # Waiting for a CPU is not idle time, so the machine's load causes no timeout.
        previous_time = poll_time
        poll_time = time.monotonic()
        if all(fields[0] != b"R" for fields in stats):
            idle_seconds += poll_time - previous_time
        cpu_ticks = sum(int(ticks) for fields in stats for ticks in fields[11:15])
        if cpu_ticks > timeout * os.sysconf("SC_CLK_TCK"):
            return "cpu_time"
        if sum(int(fields[17]) for fields in stats) > max_processes:
            return "processes"
        if sum(int(fields[21]) for fields in stats) * resource.getpagesize() > memory_bytes:
            return "memory"
        if idle_seconds > timeout:
            return "wall_time"


def _read_process_stats() -> list[list[bytes]]:
    """Return the fields of proc_pid_stat(5) from `state` on, for each of the script's processes."""
    stats = []
    for directory in Path("/proc").iterdir():
        if directory.name.isdecimal() and directory.name != "1":
            try:
                stats.append((directory / "stat").read_bytes().rpartition(b")")[2].split())
            except OSError:  # it has exited
                continue
    return stats


def _kill_all_processes() -> None:
    if os.getpid() != 1:
        raise RuntimeError("the supervisor must be process 1 of its own PID namespace")
    try:
        os.kill(-1, signal.SIGKILL)
        while True:
            os.wait()
    except ProcessLookupError, ChildProcessError:
        return


def _read_shared_state() -> list[object]:
    """Return what a script can change for a later one. After a change, the sandbox is replaced."""
    state: list[object] = [os.getpriority(os.PRIO_PROCESS, 0), os.sched_getaffinity(0)]
    for directory in map(Path, ("/tmp", "/dev/shm")):
        status = directory.stat()
        state += [status.st_mode, status.st_size, status.st_ctime_ns]
    for name in ("self/limits", "sysvipc/shm", "sysvipc/msg", "sysvipc/sem"):
        path = Path("/proc", name)
        state.append(path.exists() and path.read_bytes())
    return state
