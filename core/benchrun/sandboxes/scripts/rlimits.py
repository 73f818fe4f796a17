"""Sets the resource limits of the current process, which its children inherit."""

import sys


def set_rlimits(timeout: float, memory_bytes: int, output_bytes: int) -> None:
    """Limit CPU time, memory and the size of each file. Windows has no such limits."""
    if sys.platform == "win32":
        return
    import resource
    import signal

    cpu_seconds = int(timeout) + 1
    resource.setrlimit(resource.RLIMIT_CPU, (cpu_seconds, cpu_seconds + 1))
    resource.setrlimit(resource.RLIMIT_FSIZE, (output_bytes, output_bytes))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    if sys.platform == "linux":  # macOS rejects this limit
        resource.setrlimit(resource.RLIMIT_AS, (memory_bytes, memory_bytes))
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)  # Python ignores it by default
