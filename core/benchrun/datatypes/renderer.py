"""The descriptor of an output format."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchrun.datatypes.values import listing, show

KINDS_WITH_CHECKS = ("validation", "release_check", "audit")
RESULT_KINDS = ("report", "comparison", *KINDS_WITH_CHECKS, "diff", "table")
FORMAT_BY_SUFFIX = {
    "md": "markdown",
    "txt": "terminal",
    "ndjson": "jsonl",
    "xml": "junit",
    "htm": "html",
}


@dataclass(frozen=True)
class Renderer:
    """An output format. An extension adds one by returning it from `benchrun_renderers`.

    Args:
        name: The name for `--format`, and the suffix that selects it in `--output`.
        function: Takes a result and returns the whole text of the output.
        kinds: The kinds of result that `function` takes: any of `"report"`, `"comparison"`,
            `"validation"`, `"release_check"`, `"audit"`, `"diff"` and `"table"`. By default, all.

    Raises:
        ValueError: If `name` cannot be the suffix of a file, or a kind is unknown.

    Example:
        >>> def render_line(report):
        ...     return f"{report.primary} {report.value:.2f}"
        >>> renderer = benchrun.Renderer("line", render_line, kinds=["report"])
        >>> _ = benchrun.new("quiz", yaml_only=True)
        >>> renderer.function(benchrun.score("quiz"))
        'accuracy 0.67'
    """

    name: str
    function: Callable[[Any], str]
    kinds: Sequence[str] | None = None

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[a-z0-9_-]+", self.name):
            raise ValueError(f"the format {show(self.name)} may have only a-z, 0-9, _ and -")
        if self.name in FORMAT_BY_SUFFIX:
            raise ValueError(f"the suffix {self.name} already means {FORMAT_BY_SUFFIX[self.name]}")
        if self.kinds is not None and not set(self.kinds) <= set(RESULT_KINDS):
            raise ValueError(f"kinds must be a list of {listing(RESULT_KINDS)}, not {self.kinds!r}")


@dataclass(frozen=True, kw_only=True)
class DirectoryRenderer(Renderer):
    """A format whose output may be a directory, in which the format chooses the file."""

    get_output_path: Callable[[Path, Any, str], Path]
    """Takes the directory, the result and its rendered text."""


@dataclass(frozen=True, kw_only=True)
class NotebookRenderer(Renderer):
    """A format that also renders the HTML fragment which a notebook displays."""

    render_fragment: Callable[[Any], str]


def accepts_kind(renderer: Renderer, kind: str) -> bool:
    """Return whether `renderer` takes `kind`, which need not be in `RESULT_KINDS`."""
    return renderer.kinds is None or kind in renderer.kinds


def get_result_kinds(renderer: Renderer) -> list[str]:
    """Return the kinds of result that `renderer` takes."""
    return [kind for kind in RESULT_KINDS if accepts_kind(renderer, kind)]
