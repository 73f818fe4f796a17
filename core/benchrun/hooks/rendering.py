"""Selects the plugin that renders a result in a format."""

from collections.abc import Callable
from typing import Any

from benchrun.datatypes.findings import UsageError
from benchrun.datatypes.relative_paths import make_paths_relative
from benchrun.datatypes.renderer import Renderer, accepts_kind
from benchrun.datatypes.values import format_unknown_name
from benchrun.hooks import contracts
from benchrun.hooks.contracts import HookContractError
from benchrun.hooks.manager import PluginManager, has_wrapper
from benchrun.hooks.registration import BUILTIN

type ReportFallback = Callable[[Any, str], str | None]
"""Renders a report in a format that no `Renderer` declares, or returns `None`."""

_HOOK_NAME = "benchrun_report"


def list_formats(manager: PluginManager, kind: str) -> list[str]:
    """Return the names of the declared formats for one kind of result."""
    renderers = manager.get_renderers()
    return [renderer.name for renderer in renderers if accepts_kind(renderer, kind)]


def find_renderer(manager: PluginManager, kind: str, format: str | None) -> Renderer | None:
    for renderer in manager.get_renderers():
        if renderer.name == format and accepts_kind(renderer, kind):
            return renderer
    return None


def has_report_hook(manager: PluginManager) -> bool:
    """Return whether a plugin may render a report in a format that it does not declare."""
    return bool(manager.get_implementers(_HOOK_NAME))


def render_result(
    manager: PluginManager, result: Any, format: str, fallback: ReportFallback | None = None
) -> str:
    """Return `result` as text, or raise `UsageError` if no plugin has the format."""
    result = make_paths_relative(result)
    is_report = result.kind == "report"
    text = call_benchmark_hook(manager, result, format) if is_report else None
    if text is None:
        renderer = find_renderer(manager, result.kind, format)
        if renderer:
            with manager.get_owner(renderer).wrap_errors(f"in the renderer {format}"):
                text = contracts.check_type(renderer.function(result), str)

    if is_report:
        if text is None and fallback:
            text = fallback(result, format)
        text = _call_extension_hooks(manager, result, format, text)
    if text is None:
        raise UsageError(format_unknown_name("format", format, list_formats(manager, result.kind)))
    return text


def call_benchmark_hook(manager: PluginManager, report: Any, format: str) -> str | None:
    """Call the benchmark's `benchrun_report`, if it has one, and the default behind it."""
    benchmark = manager.benchmark
    if benchmark is None or _HOOK_NAME not in benchmark.hook_names:
        return None
    with benchmark.wrap_errors(f"in {_HOOK_NAME}"):
        caller = manager.get_caller(_HOOK_NAME, BUILTIN, benchmark)
        return _check_text(caller(report=report, format=format))


def _call_extension_hooks(
    manager: PluginManager, report: Any, format: str, text: str | None
) -> str | None:
    """Let each extension supply a missing format, or wrap `text` in more text."""
    for extension in manager.get_extensions(_HOOK_NAME):
        if text is not None and not has_wrapper(manager.get_caller(_HOOK_NAME, extension)):
            continue
        with extension.wrap_errors(f"in {_HOOK_NAME}"):
            new_text = _check_text(
                manager.call_plugin(extension, _HOOK_NAME, text, report=report, format=format)
            )
            if text is not None and text.strip() not in (new_text or ""):
                raise HookContractError(
                    f"a wrapper may add text before or after the {format} output, but not edit it"
                )
        text = new_text
    return text


def _check_text(value: Any) -> str | None:
    return None if value is None else str(contracts.check_type(value, str))
