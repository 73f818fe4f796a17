"""Recognize the results that benchrun has written, in any release and built-in format."""

import re

from benchrun.datatypes.renderer import KINDS_WITH_CHECKS
from benchrun.output.checksums import has_checksum, is_unedited

# Each pattern matches text that benchrun's own layout of a result always has. The dicts are keyed
# by the kind of result, apart from `_PATTERNS_BY_FORMAT`. All are matched with `re.DOTALL`.
_TALLY = r"\d cases?; checks: [^\n]*"
_TEXT_PATTERNS = {
    "report": r"\S[^\n]*: (?:[^\n]* against |the bundled example)[^\n]*\n"
    r"(?:.*\n[^\n]*cases?[^\n]*: [\d,]+ scored, [\d,]+ missing, |\n[^\n]*(?i:case) )",
    "comparison": r"[^\n]*: \d+ runs compared\n.*\d cases?[^\n]*, from ",
    "table": r"[^\n]+\nmodel  .*\n(?:In brackets: |\*: the best)",
    "validation": rf".*\n(?:Valid|Not valid)[^\n]*{_TALLY}\s*\Z",
    "release_check": rf".*\nNot checked:\n.*{_TALLY}(?:\nThe \w+ fails[^\n]*)?\s*\Z",
    "audit": rf"[^\n]*: an audit on .*{_TALLY}\s*\Z",
    "diff": r"[^\n]+\n+(?:No case changed\.|They differ under one version"
    r"|The benchmark changed in: |The answers of \d|[^\n]+ \([\d,]+\)\n+(?:  |- )\S[^\n]*: )",
}
_FINDING_LINES = r"(?:\n+(?:- |\*\*(?:error|warning): |note: |skipped: )[^\n]*)*\s*\Z"
_CHECKS_TABLE = r".*\n## Checks\n(?:\n\|[^\n]*)+\s*\Z"
# For Markdown that has no checksum, as the first release wrote it.
_MARKDOWN_PATTERNS = {
    "report": rf"# .*\nScorer version [^\n]*, benchrun \S+(?:\n\n## Findings)?{_FINDING_LINES}",
    "comparison": r"# [^\n]*: \d+ runs compared\n.*\n## Leaderboard\n",
    "table": r"# Scores\n\n## [^\n]*\n\n\| model \|.*\n## Notes\n",
    "validation": rf"# .*?\n\*\*(?:Valid|Not valid)[^\n]*{_TALLY}{_CHECKS_TABLE}",
    "release_check": rf"# .*?\n## Leakage report\n{_CHECKS_TABLE}",
    "audit": rf"# [^\n]*: an audit on {_CHECKS_TABLE}",
    "diff": "# " + _TEXT_PATTERNS["diff"],
}
_CSV_PATTERNS = {
    "report": r"id,group,status,[^\n]*,notes(?:,(?:\$?limits|corrected\.[^,\n]+))*\n",
    "comparison": r"a,b,metric,difference,[^\n]*,ci95_high(?:,limits_a,limits_b)?(?:,corrected)?\n",
    "table": r"table,model,heading,[^\n]*,marks(?:,limits)?\n",
}
_LATEX_PATTERN = r"% Needs \\usepackage\{booktabs\}\.\n.*\\end\{table\}\s*\Z"
_PATTERNS_BY_FORMAT = {
    "eee": r'\{\s*"schema_version".{,2000}?"eval_library":\s*\{\s*"name":\s*"benchrun"',
    "sarif": r'\{.{,300}?"driver":\s*\{\s*"name":\s*"benchrun"',
    "junit": r'<\?xml[^>]*>\s*<testsuites>\s*<testsuite name="benchrun\.',
    "github": r"(?:::(?:error|warning|notice) [^\n]*\n)+\Z",
    "tex": _LATEX_PATTERN,
    "latex": _LATEX_PATTERN,
}


def is_saved_result(text: str, kind: str, format: str) -> bool:
    """Return whether `text` is a result of `kind` in `format`, with no sign of a user's edits."""
    if format in ("markdown", "tex", "latex") and has_checksum(text):
        return is_unedited(text, kind)
    pattern = _get_pattern(kind, format)
    return pattern is not None and bool(re.match(pattern, text, re.DOTALL))


def has_signature(kind: str, format: str) -> bool:
    """Return whether `is_saved_result` knows this format. It knows none that a plugin adds."""
    return _get_pattern(kind, format) is not None


def _get_pattern(kind: str, format: str) -> str | None:
    match format:
        case "json":
            name = "findings" if kind in KINDS_WITH_CHECKS else kind
            # The earliest files have no `kind`.
            return rf'\{{\s*"format":\s*"benchrun\.{name}/\d+",(?!\s*"kind":(?!\s*"{kind}"))'
        case "html":
            policy = "default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src"
            generator = '<meta name="generator" content="benchrun '
            return rf'<!doctype html>.{{,400}}?{policy}[^>]*>(?!\s*{generator}(?!{kind}"))'
        case "terminal":
            return _TEXT_PATTERNS.get(kind)
        case "markdown":
            return _MARKDOWN_PATTERNS.get(kind)
        case "csv":
            return _CSV_PATTERNS.get(kind)
    return _PATTERNS_BY_FORMAT.get(format)
