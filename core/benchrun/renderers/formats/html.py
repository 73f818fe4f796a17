"""The format `html`: one file that needs no network.

All markup is in the templates, where Jinja escapes every value. The page's script sets only
text, never markup.
"""

import hashlib
import re
from functools import cache
from typing import TYPE_CHECKING, Any

import msgspec

from benchrun.datatypes.relative_paths import make_paths_relative
from benchrun.datatypes.renderer import (
    NotebookRenderer,
    Renderer,
)
from benchrun.datatypes.values import figure
from benchrun.datatypes.views import Bar, Bars, Block, Cell, Curves, Line
from benchrun.hooks.markers import hookimpl
from benchrun.renderers.layouts.components.blocks import Browser
from benchrun.renderers.layouts.components.formatting import format_interval
from benchrun.renderers.layouts.dispatch import build_layout
from benchrun.renderers.plain_text import Grid, as_grid, detect_numeric_columns, escape_controls

if TYPE_CHECKING:
    import jinja2

    from benchrun.results.base import CommandResult

_INTERVAL = re.compile(r"\d\.\d+(?: to |, )[-+\N{MINUS SIGN}]?\d+\.\d")


@hookimpl
def benchrun_renderers() -> list[Renderer]:
    return [NotebookRenderer("html", render_html, render_fragment=render_fragment)]


def render_html(result: CommandResult) -> str:
    # The first section has no heading: it is the page's header.
    sections: list[tuple[str, list[Block | Browser]]] = [("", [])]
    title = "benchrun"
    for block in filter(None, build_layout(result, "html")):
        if isinstance(block, Line) and block.style == "title":
            title = block.text
        elif isinstance(block, Line) and block.style == "heading":
            sections.append((block.text, []))
        else:
            sections[-1][1].append(block)
    template = _create_environment().get_template("page.html.jinja")
    return template.render(title=title, kind=result.kind, sections=sections)


def render_fragment(result: CommandResult) -> str:
    """Render the terminal summary as unstyled paragraphs and tables, for a notebook."""
    blocks = filter(None, build_layout(make_paths_relative(result), "terminal"))
    return _create_environment().get_template("fragment.html.jinja").render(blocks=blocks)


def _get_bar_position(value: float, bar: Bar, chart: Bars) -> str:
    """Return the offset of `value` in `bar`. An unbounded range ends at the chart's extremes."""
    values: list[float] = []
    for other in chart.bars:
        if other.range == bar.range:
            values.append(other.value or 0)
            values.extend(other.ci95 or ())

    low = min(0, *values) if bar.range[0] is None else bar.range[0]
    high = max(values) if bar.range[1] is None else bar.range[1]
    width = (high - low) or 1  # avoids division by zero
    fraction = (value - low) / width
    clamped_fraction = min(1, max(0, fraction))
    return f"{100 * clamped_fraction:.2f}%"


def _get_y_limit(chart: Curves) -> float:
    """Return the maximum of the y axis. A chart with a diagonal must be square."""
    highest = max((y for line in chart.lines.values() for _, y in line), default=1)
    if chart.diagonal:
        return 1
    for limit in (0.1, 0.25, 0.5):
        if highest <= limit:
            return limit
    return 1


def _has_intervals(grid: Grid) -> bool:
    """Return whether `grid` has intervals, which narrow screens must keep beside their values."""
    has_column = any("interval" in name for name in grid.columns)
    return has_column or any(_INTERVAL.search(cell) for row in grid.rows for cell in row[1:])


def _serialize_browser_settings(browser: Browser) -> Any:
    return msgspec.to_builtins(msgspec.structs.replace(browser, rows=[], drawings={}))


def _escape_user_text(value: object) -> object:
    """Escape the control characters in user text, other than line breaks and tabs."""
    # A macro returns a subclass of str, which is markup and not user text.
    if type(value) is not str or value.isprintable():
        return value
    return re.sub(r"[^\n\t]+", lambda run: escape_controls(run[0]), value.replace("\r\n", "\n"))


def _compute_csp_hash(script: str) -> str:
    """Return the hash by which the Content-Security-Policy allows only the page's own script."""
    import base64

    return base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()


@cache
def _create_environment() -> jinja2.Environment:
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("benchrun.renderers"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=_escape_user_text,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.filters.update(
        as_cell=lambda cell: cell if isinstance(cell, Cell) else Cell(cell),
        as_grid=as_grid,
        class_name=lambda block: type(block).__name__,
        csp_hash=_compute_csp_hash,
        figure=figure,
        has_intervals=_has_intervals,
        interval=format_interval,
        numeric_columns=detect_numeric_columns,
        position=_get_bar_position,
        to_builtins=msgspec.to_builtins,
        without_rows=_serialize_browser_settings,
        y_limit=_get_y_limit,
    )
    return environment
