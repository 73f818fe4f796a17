"""Show one case in detail, for `--explain` and the HTML report."""

from collections.abc import Iterator

import benchrun
from benchrun import Cell, figure
from benchrun_medbench.cases import (
    format_state_lines,
    get_canonical_mapping,
    get_question,
    get_requests,
    get_variant_accepted_labels,
)
from benchrun_medbench.decisions import Decision, read_decisions
from benchrun_medbench.layout import OBS, Data
from benchrun_medbench.messages import DISPLAY_NAMES
from benchrun_medbench.scoring import Verdict, evaluate_decision, find_gold_errors

_DATASET_LEVEL_FIELDS = ("task_definition", "field_descriptions")
"""Fields of the published states that describe the dataset, not the case."""


def explain_case(
    case: Data, prediction: Data, context: benchrun.Context
) -> Iterator[benchrun.Part]:
    if find_gold_errors(case):
        return
    decisions, _ = read_decisions(case, prediction, context)
    verdicts = {
        name: evaluate_decision(case, name, decisions.get(name)) for name in case["variants"]
    }
    yield f"Scope {case['scope']}, family {case['family']}"
    yield from _show_question(case, case["variants"][0])
    yield from ("", _build_decision_table(case, verdicts))
    yield from _show_probabilities(decisions, verdicts)


def _show_question(case: Data, variant: str) -> Iterator[benchrun.Part]:
    """Yield the evidence, the question and the options as `variant` presents them."""
    request = get_requests(case, variant)[0]
    state = "\n".join(format_state_lines(request, excluded_keys=_DATASET_LEVEL_FIELDS))
    yield from state.splitlines()
    accepted_labels = get_variant_accepted_labels(case, variant)
    if variant == OBS:
        yield f"Accepted: {', '.join(accepted_labels)}"
        return
    question = get_question(request)
    to_canonical = get_canonical_mapping(case, variant)
    yield from ("", *question.instructions.splitlines())
    rows: list[list[str | Cell]] = [
        [
            f"{to_canonical[key]}. {text}",
            Cell("yes", "good") if to_canonical[key] in accepted_labels else "",
        ]
        for key, text in question.criteria.items()
    ]
    yield benchrun.Table(["option", "accepted"], rows)


def _build_decision_table(case: Data, verdicts: dict[str, Verdict]) -> benchrun.Table:
    rows: list[list[str | Cell]] = []
    for variant, verdict in verdicts.items():
        to_display = {
            label: display for display, label in get_canonical_mapping(case, variant).items()
        }
        decision_text = verdict.label or "-"
        if variant != OBS and verdict.label and to_display[verdict.label] != decision_text:
            decision_text += f", shown as {to_display[verdict.label]}"
        rows.append(
            [
                DISPLAY_NAMES[variant],
                _make_verdict_cell(verdict),
                decision_text,
                figure(verdict.confidence),
            ]
        )
    return benchrun.Table(["variant", "verdict", "decision", "confidence"], rows)


def _show_probabilities(
    decisions: dict[str, Decision], verdicts: dict[str, Verdict]
) -> Iterator[benchrun.Part]:
    """Yield a heat map of variants by canonical labels, marking each decision's verdict."""
    by_variant = {
        name: decision.probabilities
        for name, decision in decisions.items()
        if decision.probabilities
    }
    labels = sorted({label for probabilities in by_variant.values() for label in probabilities})

    def make_cell(variant: str, label: str) -> Cell:
        verdict = verdicts[variant]
        probability = by_variant[variant].get(label)
        mark = _make_verdict_cell(verdict).mark if label == verdict.label else None
        return Cell(figure(probability), mark, round(probability, 2) if probability else None)

    rows: list[list[str | Cell]] = [
        [DISPLAY_NAMES[variant], *(make_cell(variant, label) for label in labels)]
        for variant in by_variant
    ]
    if rows:
        yield from ("", benchrun.Table(["probability", *labels], rows))


def _make_verdict_cell(verdict: Verdict) -> Cell:
    if verdict.label is None:
        return Cell("unanswered", "bad")
    if verdict.abstained:
        return Cell("abstained", "doubt")
    return Cell("right", "good") if verdict.is_correct else Cell("wrong", "bad")
