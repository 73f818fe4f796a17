"""The format `sarif`: findings as alerts for code scanning."""

import json
import re
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING

from benchrun.datatypes.findings import Finding
from benchrun.datatypes.renderer import (
    KINDS_WITH_CHECKS,
    Renderer,
)
from benchrun.datatypes.values import Data, hash_content
from benchrun.hooks.checks import get_check_summary
from benchrun.hooks.markers import hookimpl
from benchrun.renderers.ci import (
    find_repository_root,
    format_messages,
    get_repository_path,
    group_by_check,
)
from benchrun.version import __version__

if TYPE_CHECKING:
    from benchrun.results.validation import Validation

_MAX_FINDINGS_PER_CHECK = 1000


@hookimpl
def benchrun_renderers() -> list[Renderer]:
    return [Renderer("sarif", render_sarif, KINDS_WITH_CHECKS)]


def render_sarif(result: Validation) -> str:
    """Return an alert for each finding, and a notification for each skipped check."""
    root = find_repository_root()
    seen: Counter[str] = Counter()
    results = []
    skipped = []
    for findings in group_by_check(result.findings):
        for finding, message in format_messages(findings[:_MAX_FINDINGS_PER_CHECK], len(findings)):
            text = {"text": _escape_text(message)}
            if finding.severity == "skipped":
                rule = {"id": finding.check}
                skipped.append({"level": "note", "message": text, "associatedRule": rule})
                continue
            uri = _format_uri(get_repository_path(finding.path or _get_default_path(result), root))
            location = {
                "artifactLocation": {"uri": uri},
                "region": {"startLine": finding.line or 1},
            }
            key = _compute_fingerprint(finding, uri)
            seen[key] += 1
            results.append(
                {
                    "ruleId": finding.check,
                    "level": finding.severity,
                    "message": text,
                    "locations": [{"physicalLocation": location}],
                    # GitHub reads no other kind of fingerprint.
                    "partialFingerprints": {"primaryLocationLineHash": f"{key}:{seen[key]}"},
                }
            )
    checks = dict.fromkeys([*result.checks, *(finding.check for finding in result.findings)])
    rules = [_build_rule(name, result) for name in checks]
    run = {
        "tool": {"driver": {"name": "benchrun", "version": __version__, "rules": rules}},
        "invocations": [{"executionSuccessful": True, "toolExecutionNotifications": skipped}],
        "results": results,
    }
    log = {
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [run],
    }
    return json.dumps(log, indent=1) + "\n"


def _get_default_path(result: Validation) -> str:
    """Return the location of a finding that has no file, since SARIF requires one."""
    from benchrun.results.release_check import ReleaseCheck

    if isinstance(result, ReleaseCheck):
        return result.release.path
    return result.inputs["gold"].path


def _build_rule(check: str, result: Validation) -> Data:
    from benchrun.results.release_check import ReleaseCheck

    benchmark = result.benchmark.name
    summary = get_check_summary(check) or f"The check {check} of the benchmark {benchmark}."
    if isinstance(result, ReleaseCheck) and result.summaries:
        summary = result.summaries.get(check, summary)
    hint = (
        "Each alert says what was found and what to do. `benchrun describe` lists the benchmark's "
        "own checks, and a waiver in release.yaml accepts a finding of `benchrun check`."
    )
    return {
        "id": check,
        "shortDescription": {"text": _escape_text(summary)},
        "fullDescription": {"text": _escape_text(f"{check}: {summary}")},
        "help": {"text": _escape_text(f"{summary} {hint}")},
    }


def _compute_fingerprint(finding: Finding, uri: str) -> str:
    """Return a hash that identifies an alert across runs. It omits line numbers and counts."""
    # A release check's key is a content hash, so it is stable where ids are row numbers.
    subject = getattr(finding, "key", None) or finding.case
    subject = subject or re.sub(r"[0-9][0-9,.]*", "", finding.message)
    return hash_content([finding.check, uri, getattr(finding, "split", None), subject])[:16]


def _escape_text(text: str) -> str:
    """Escape brackets and braces, which SARIF reads as links and placeholders."""
    return re.sub(r"[\[\]]", r"\\\g<0>", text).replace("{", "{{").replace("}", "}}")


def _format_uri(path: Path) -> str:
    from urllib.parse import quote

    return path.as_uri() if path.is_absolute() else quote(path.as_posix(), errors="replace")
