"""The format `github`: findings as annotations for GitHub Actions."""

from itertools import zip_longest
from pathlib import Path
from typing import TYPE_CHECKING

from benchrun.datatypes.findings import Finding
from benchrun.datatypes.renderer import KINDS_WITH_CHECKS, Renderer
from benchrun.hooks.markers import hookimpl
from benchrun.renderers.ci import (
    find_repository_root,
    format_messages,
    get_repository_path,
    group_by_check,
)
from benchrun.renderers.plain_text import escape_controls

if TYPE_CHECKING:
    from benchrun.results.validation import Validation

_MAX_ANNOTATIONS_PER_LEVEL = 10
"""The number that GitHub keeps for a whole step. It drops the rest."""
_SEVERITIES_BY_LEVEL = {"error": ["error"], "warning": ["warning"], "notice": ["note", "skipped"]}
_PROPERTY_ESCAPES = str.maketrans({"%": "%25", ":": "%3A", ",": "%2C"})


@hookimpl
def benchrun_renderers() -> list[Renderer]:
    return [Renderer("github", render_github, KINDS_WITH_CHECKS)]


def render_github(result: Validation) -> str:
    """Return as many annotations as GitHub keeps, taken round-robin from the checks."""
    root = find_repository_root()
    lines = []
    for level, severities in _SEVERITIES_BY_LEVEL.items():
        findings: list[Finding] = []
        for severity in severities:
            findings += [finding for finding in result.findings if finding.severity == severity]
        shown = _take_round_robin(group_by_check(findings), _MAX_ANNOTATIONS_PER_LEVEL)
        for finding, message in format_messages(shown, len(findings)):
            properties = _format_properties(finding, root)
            lines.append(f"::{level} {properties}::{message.replace('%', '%25')}\n")
    return "".join(lines)


def _take_round_robin(groups: list[list[Finding]], limit: int) -> list[Finding]:
    """Return the first finding of each group, then the second of each, up to `limit`."""
    rows = zip_longest(*(group[:limit] for group in groups))
    interleaved = [finding for row in rows for finding in row if finding]
    return interleaved[:limit]


def _format_properties(finding: Finding, root: Path) -> str:
    path = None
    if finding.path:
        path = get_repository_path(finding.path, root).as_posix()

    properties = []
    for key, value in {"file": path, "line": finding.line, "title": finding.check}.items():
        if value:
            text = escape_controls(str(value)).translate(_PROPERTY_ESCAPES)
            properties.append(f"{key}={text}")
    return ",".join(properties)
