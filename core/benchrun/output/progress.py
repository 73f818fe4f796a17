"""Show a progress bar on a terminal. Short work shows none, and does not import rich."""

import sys
import time
from collections.abc import Iterable, Iterator

_DISPLAY_DELAY_SECONDS = 1.0


def print_notice(message: str) -> None:
    """Print `message` on standard error, before work that the user may want to interrupt."""
    if sys.stderr is not None:
        sys.stderr.write(f"{message}\n")


def track_progress[T](items: Iterable[T], label: str, total: int | None = None) -> Iterator[T]:
    """Iterate over `items`, with a progress bar on standard error if that takes long."""
    if sys.stderr is None or not sys.stderr.isatty():
        return iter(items)
    return _show_bar_after_delay(iter(items), label, total)


def _show_bar_after_delay[T](iterator: Iterator[T], label: str, total: int | None) -> Iterator[T]:
    deadline = time.monotonic() + _DISPLAY_DELAY_SECONDS
    for completed, item in enumerate(iterator, 1):
        yield item
        if time.monotonic() > deadline:
            yield from _show_bar(iterator, label, completed, total)
            return


def _show_bar[T](
    remaining: Iterator[T], label: str, completed: int, total: int | None
) -> Iterator[T]:
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress

    columns = (label, BarColumn(), MofNCompleteColumn())
    console = Console(stderr=True)
    with Progress(*columns, console=console, transient=True, redirect_stdout=False) as progress:
        yield from progress.track(remaining, total, completed=completed)
