"""Descriptors of the checks that `audit` runs."""

from benchrun.datatypes.checks import Check, CheckSeverity
from benchrun.hooks.markers import hookimpl


@hookimpl
def benchrun_checks() -> list[Check]:
    return [
        _describe_check("oracle", "error", "The reference answers get the best score."),
        _describe_check("blank", "error", "Blank predictions earn no credit."),
        _describe_check(
            "missing", "error", "Leaving the wrong predictions out never gives a perfect score."
        ),
        _describe_check("repeat", "error", "The same predictions always get the same score."),
        _describe_check("blind", "error", "What the model sees holds no hidden field."),
        _describe_check("scorer", "warning", "Damage to a perfect prediction lowers its score."),
        _describe_check("validator", "warning", "Corrupted gold fails validation."),
        _describe_check(
            "shortcut", "warning", "No simple rule guesses the answers far above chance."
        ),
        _describe_check(
            "resolution", "warning", "There are enough cases to tell two models apart."
        ),
        _describe_check("against", "error", "Another scorer gives the same scores."),
    ]


def _describe_check(name: str, severity: CheckSeverity, summary: str) -> Check:
    return Check(name=f"audit.{name}", summary=summary, scope="split", severity=severity)
