"""Score one case. The numbered steps follow "Scoring a case" in spec/medbench.md.

A case's score has only `case_accuracy`. The other metrics depend on all cases, so the score also
stores an `Outcome`, from which metrics.py and protocol.py compute them.
"""

from dataclasses import dataclass, replace
from math import fsum, log2
from typing import NamedTuple

import benchrun
from benchrun import listing
from benchrun_medbench.cases import (
    get_abstention_label,
    get_accepted_labels,
    get_variant_accepted_labels,
)
from benchrun_medbench.decisions import Decision, Failure, read_decisions
from benchrun_medbench.invariants import SCORING_INVARIANTS
from benchrun_medbench.layout import (
    ABSTAIN,
    LETTERS,
    LOCATIONS_KEY,
    NOUL_FROM_CHOICE,
    REFORMATTED_VARIANTS,
    Data,
)

_HINT_BY_CAUSE = {
    "missing": "rerun, narrow --set datasets= or variants=, or --set unanswered=wrong",
    "invalid": "rerun the request, or --set unanswered=wrong",
    "failed": "rerun the request, or --set unanswered=wrong",
    "too_long": "drop such cases with --set exclude_length_errors=true",
}


class Verdict(NamedTuple):
    """One variant's decision, evaluated against the reference."""

    label: str | None
    """The canonical label that was decided, or `None` if the variant is unanswered."""
    is_correct: bool
    abstained: bool = False
    confidence: float | None = None


class ProbabilityShift(NamedTuple):
    """The change in probabilities from letters to another format, under the authors' names."""

    tv: float
    mean_absolute_probability_difference: float
    max_absolute_probability_difference: float
    js_bits: float
    gold_probability_mass_delta: float
    baseline_selected_probability_delta: float


@dataclass(frozen=True, slots=True)
class Outcome:
    """The per-case data from which the metrics are computed."""

    scope: str
    model: str | None
    dataset: str
    parent_id: str
    family: str
    classes: tuple[str, ...]
    request_count: int
    sole_label: str | None
    """The accepted label, if there is exactly one. Only such cases count in macro-F1."""
    verdicts: dict[str, Verdict]
    flips: dict[str, bool]
    """For each other variant, whether its decision differs from the decision with letters."""
    shifts: dict[str, ProbabilityShift]
    """For numbers, shuffled and OBS, where both they and letters have probabilities."""
    brier: float | None
    boolean_answer_count: int
    """The number of OBS queries answered with true or false instead of a probability."""


def score_case(case: Data, prediction: Data, context: benchrun.Context) -> benchrun.Score:
    # 1. A case that violates a scoring invariant is an error, so no report is produced.
    if gold_errors := find_gold_errors(case):
        return benchrun.Score({"case_accuracy": None}, findings=gold_errors)

    # 2. Each variant's responses give a decision in canonical labels, or else a failure.
    decisions, failures = read_decisions(case, prediction, context)

    # 3. With `exclude_length_errors`, a case whose only failures are length errors is dropped.
    blocking_failures = failures
    if context.options["exclude_length_errors"]:
        blocking_failures = [failure for failure in failures if failure.cause != "too_long"]
        if failures and not blocking_failures:
            variants = listing(dict.fromkeys(failure.variant for failure in failures))
            return benchrun.Score({}, excluded=f"its input is too long for the model in {variants}")

    # 4. Any other failure is an error, unless the `unanswered` option is `wrong`.
    if blocking_failures and context.options["unanswered"] == "refuse":
        errors = [_make_failure_error(failure, prediction) for failure in blocking_failures]
        return benchrun.Score({"case_accuracy": None}, findings=errors)

    # 5. Each decision is correct or incorrect, and may be an abstention.
    verdicts = {
        name: evaluate_decision(case, name, decisions.get(name)) for name in case["variants"]
    }
    letters_verdict = verdicts.get(LETTERS)

    # 6. Each other variant either keeps the decision with letters, or flips it.
    flips = {}
    if letters_verdict:
        flips = {
            name: is_flipped(letters_verdict, verdict)
            for name, verdict in verdicts.items()
            if name != LETTERS
        }

    # 7 and 8. The probabilities with letters give each format's shift, and the Brier score.
    accepted_labels = get_accepted_labels(case["reference"])
    shifts = {}
    brier = None
    if (original := decisions.get(LETTERS)) and original.probabilities:
        for variant in REFORMATTED_VARIANTS:
            if (other := decisions.get(variant)) and other.probabilities:
                shifts[variant] = compute_shift(
                    original.probabilities, other.probabilities, original.label, accepted_labels
                )
        brier = compute_brier_score(original.probabilities, accepted_labels)

    outcome = Outcome(
        scope=case["scope"],
        model=prediction.get("model"),
        dataset=case["dataset"],
        parent_id=case["parent_id"],
        family=case["family"],
        classes=tuple(case["classes"]),
        request_count=len(case["requests"]),
        sole_label=accepted_labels[0] if len(accepted_labels) == 1 else None,
        verdicts=verdicts,
        flips=flips,
        shifts=shifts,
        brier=brier,
        boolean_answer_count=sum(
            [response.get(NOUL_FROM_CHOICE, False) for response in prediction.get("responses", ())]
        ),
    )
    return benchrun.Score(
        {"case_accuracy": letters_verdict.is_correct if letters_verdict else None},
        notes=[failure.message for failure in failures] + _describe_wrong_decisions(case, verdicts),
        invalid=next((failure.message for failure in failures if failure.variant == LETTERS), None),
        findings=_make_unanswered_warnings(failures, prediction),
        keep=outcome,
    )


def find_gold_errors(case: Data) -> list[benchrun.Finding]:
    """Return the findings of the first scoring invariant that the case violates (step 1)."""
    for invariant in SCORING_INVARIANTS:
        if findings := list(invariant.function(case) or ()):
            return [
                replace(
                    finding,
                    check="gold.unscorable",
                    message=f"{finding.message} ({invariant.name})",
                )
                for finding in findings
                if isinstance(finding, benchrun.Finding)
            ]
    return []


def evaluate_decision(case: Data, variant: str, decision: Decision | None) -> Verdict:
    """Compare a decision with the reference (step 5). An unanswered variant is incorrect."""
    if decision is None:
        return Verdict(None, is_correct=False)
    label, probabilities = decision
    is_correct = label in get_variant_accepted_labels(case, variant)
    abstained = variant == ABSTAIN and label == get_abstention_label(case)
    confidence = probabilities[label] if probabilities else None
    return Verdict(label, is_correct, abstained, confidence)


def is_flipped(letters: Verdict, other: Verdict) -> bool:
    """Return whether the decisions differ (step 6). An unanswered variant always flips."""
    return other.label is None or other.label != letters.label


def compute_shift(
    original: dict[str, float],
    reformatted: dict[str, float],
    original_label: str,
    accepted_labels: list[str],
) -> ProbabilityShift:
    """Compare the `reformatted` probabilities with the `original` ones, from letters (step 7).

    `original_label` is the decision with letters.
    """
    differences = []
    divergence_terms = []
    for label, before in original.items():
        after = reformatted[label]
        differences.append(abs(before - after))
        for probability in (before, after):
            if probability:  # 0 log 0 is 0
                divergence_terms.append(probability * log2(2 * probability / (before + after)))
    total_difference = fsum(differences)
    return ProbabilityShift(
        tv=total_difference / 2,
        mean_absolute_probability_difference=total_difference / len(differences),
        max_absolute_probability_difference=max(differences),
        js_bits=max(0.0, fsum(divergence_terms) / 2),  # rounding can take it just below 0
        gold_probability_mass_delta=fsum(
            [reformatted[label] - original[label] for label in accepted_labels]
        ),
        baseline_selected_probability_delta=reformatted[original_label] - original[original_label],
    )


def compute_brier_score(probabilities: dict[str, float], accepted_labels: list[str]) -> float:
    """Return the Brier score, treating the accepted options as a single outcome (step 8)."""
    incorrect = [p for label, p in probabilities.items() if label not in accepted_labels]
    return fsum(incorrect) ** 2 + fsum([p * p for p in incorrect])


def _describe_wrong_decisions(case: Data, verdicts: dict[str, Verdict]) -> list[str]:
    return [
        f"{variant}: decided {verdict.label}, "
        f"not {' or '.join(get_variant_accepted_labels(case, variant))}"
        for variant, verdict in verdicts.items()
        if verdict.label is not None and not verdict.is_correct and not verdict.abstained
    ]


def _make_failure_error(failure: Failure, prediction: Data) -> benchrun.Finding:
    message = failure.message
    unknown_request = prediction.get(LOCATIONS_KEY, {}).get("unknown_request")
    if unknown_request and failure.cause == "missing":
        message += f", and {unknown_request}"
    return _make_finding(failure, f"{message}; {_HINT_BY_CAUSE[failure.cause]}")


def _make_unanswered_warnings(failures: list[Failure], prediction: Data) -> list[benchrun.Finding]:
    """Return a warning for each failure that benchrun does not report itself.

    benchrun reports a case without a prediction as missing, and a case without a decision for
    letters as invalid.
    """
    if "responses" not in prediction:
        return []
    return [
        replace(
            _make_finding(failure, f"{failure.message}; it counts as wrong"), severity="warning"
        )
        for failure in failures
        if failure.variant != LETTERS
    ]


def _make_finding(failure: Failure, message: str) -> benchrun.Finding:
    check = f"responses.{failure.cause}"
    return benchrun.Finding(check=check, message=message, path=failure.path, line=failure.line)
