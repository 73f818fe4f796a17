"""Remove a temporary file when a signal terminates the process."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_SIGNALS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
_temporary_paths: list[Path] = []


@contextmanager
def remove_on_termination(path: Path) -> Iterator[None]:
    """Remove `path` before SIGTERM or SIGHUP ends the process, which skips `finally` blocks.

    A handler that the program has installed stays. Only the main thread can install one.
    """
    is_main_thread = threading.current_thread() is threading.main_thread()
    signal_numbers = [
        number
        for number in _SIGNALS
        if is_main_thread and signal.getsignal(number) == signal.SIG_DFL
    ]
    _temporary_paths.append(path)
    for number in signal_numbers:
        signal.signal(number, _terminate)
    try:
        yield
    finally:
        _temporary_paths.remove(path)
        for number in signal_numbers:
            signal.signal(number, signal.SIG_DFL)


def _terminate(signal_number: int, _: object) -> None:
    for path in _temporary_paths:
        path.unlink(missing_ok=True)
    signal.signal(signal_number, signal.SIG_DFL)
    signal.raise_signal(signal_number)
