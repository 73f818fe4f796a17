"""The default implementation of `benchrun_report`, which a benchmark's hook wrapper sees."""

from typing import Any

from benchrun.hooks.manager import get_builtin_manager
from benchrun.hooks.markers import hookimpl
from benchrun.hooks.rendering import find_renderer


@hookimpl(trylast=True)
def benchrun_report(report: Any, format: str) -> str | None:
    renderer = find_renderer(get_builtin_manager(), report.kind, format)
    return renderer.function(report) if renderer else None
