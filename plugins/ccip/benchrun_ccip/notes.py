"""Formats the notes and warnings that explain a plan's lost score."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import benchrun
from benchrun_ccip.answers import GOLD_FIELDS, Answers
from benchrun_ccip.replay import Replay
from benchrun_ccip.scenario import Scenario

# A model that loops can write thousands of steps, and its notes must stay readable.
_MAX_VIOLATIONS_SHOWN = 20
_MAX_ENTRIES_SHOWN = 30

_SEQUENCE_COMPONENTS = ("intervention_order", "constraint_resolution_path")


def format_safety_notes(replayed: Replay, uncapped_score: float, score: float) -> Iterator[str]:
    """Yield a note for each violation, for the ceiling, and for undecidable rules."""
    for violation in replayed.violations[:_MAX_VIOLATIONS_SHOWN]:
        yield f"unsafe at {violation}"
    if len(replayed.violations) > _MAX_VIOLATIONS_SHOWN:
        yield f"and {len(replayed.violations) - _MAX_VIOLATIONS_SHOWN} more violations"
    if score < uncapped_score:
        yield f"the plan is unsafe, so its {uncapped_score:.3f} is held to {score:.3f}"
    if replayed.undecidable_fields and not replayed.violations:
        fields = " or ".join(replayed.undecidable_fields)
        yield f"counted as safe, but an unjudged rule in {fields} may forbid it"


def format_component_notes(
    components: Mapping[str, float | None], reference: Mapping[str, Any], answers: Answers
) -> Iterator[str]:
    """Yield a note for each component that did not earn full credit."""
    for name, value in components.items():
        if value is None and name == "intervention_order":
            yield (
                f"{name}: it may be an unread alternative, so it counts as right and as safe, "
                "except in the lower bound"
            )
        elif value is None:
            yield f"{name}: gold is unread, so it counts as right, and as wrong in the lower bound"
        elif name not in answers.by_component:
            yield f"{name}: no answer"
        elif value < 1:
            difference = _describe_difference(name, reference[name], answers.by_component[name])
            yield f"{name}: {difference}"


def report_unread_answers(answers: Answers, scenario: Scenario) -> Iterator[benchrun.Finding]:
    """Yield a warning for each answer that has an entry of an unknown shape."""
    for name, excerpt in answers.unread.items():
        if GOLD_FIELDS[name] in scenario.unread:
            continue  # the answer may be correct, and gold's shape has been reported already
        message = (
            f"predicted_{name} holds {excerpt}, which has an unknown shape and is scored as wrong"
        )
        yield benchrun.Finding(check="predictions.invalid", severity="warning", message=message)


def _describe_difference(component: str, expected: Any, predicted: Any) -> str:
    """Describe how the predicted answer of `component` differs from the expected one."""
    if not expected and not predicted:
        return "lacks an entry of gold that could not be read"
    if component == "final_state":
        return "; ".join(
            f"{item} should be {state}, not {predicted.get(item, 'left out')}"
            for item, state in expected.items()
            if predicted.get(item) != state
        )
    if component in _SEQUENCE_COMPONENTS:
        return f"expected {_format_entries(expected)}; found {_format_entries(predicted)}"

    # The other components are sets.
    missing = [entry for entry in expected if entry not in predicted]
    extra = [entry for entry in predicted if entry not in expected]
    parts = []
    if missing:
        parts.append(f"lacks {_format_entries(missing)}")
    if extra:
        parts.append(f"should not have {_format_entries(extra)}")
    return "; ".join(parts)


def _format_entries(entries: Sequence[Any]) -> str:
    texts = []
    for entry in entries[:_MAX_ENTRIES_SHOWN]:
        # A plain tuple is a branch. A Resolution is a tuple too, but has its own __str__.
        if type(entry) is tuple:
            texts.append(f"[{' '.join(entry)}]")
        else:
            texts.append(str(entry))
    if len(entries) > _MAX_ENTRIES_SHOWN:
        texts.append("...")
    return ", ".join(texts) or "none"
