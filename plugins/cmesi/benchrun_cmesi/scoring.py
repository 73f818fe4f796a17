"""The metrics of one scenario, in the order of the table under "Metrics" in `spec/cmesi.md`.

The metrics over pairs are declared in `benchmark.yaml`, and the core computes them.
"""

from collections.abc import Collection, Iterable
from statistics import fmean

import benchrun
from benchrun_cmesi.answers import Answers, Ids
from benchrun_cmesi.baselines import predict_prior_state
from benchrun_cmesi.notes import format_difference_notes
from benchrun_cmesi.references import Reference, find_first_wrong_events, select_reference
from benchrun_cmesi.rules import CONSTRAINTS, DEPENDENCIES, read_rules
from benchrun_cmesi.scenario import Data, Scenario, read_scenario

COMPOSITE_COMPONENTS = (
    "final_state_accuracy",
    "final_transition_accuracy",
    "item_path_accuracy",
    "step_state_accuracy",
    "step_transition_accuracy",
    "evidence_role_accuracy",
    "decisive_evidence_f1",
    "minimal_subset_score",
    "dependency_accuracy",
    "workflow_accuracy",
)
# Each key is a metric that is 1 if the metric that it maps to is 1, and otherwise 0.
EXACT_METRICS = {
    "final_state_exact": "final_state_accuracy",
    "final_transition_exact": "final_transition_accuracy",
    "path_exact": "item_path_accuracy",
    "decisive_evidence_exact": "decisive_evidence_f1",
    "minimal_subset_exact": "minimal_subset_score",
}


def score_scenario(case: Data, prediction: Data, context: benchrun.Context) -> benchrun.Score:
    """Compute every per-scenario metric of one prediction."""
    scenario = read_scenario(case)
    answers = Answers(prediction, scenario, context)
    reference = select_reference(scenario, answers)
    metrics, rule_notes = _compute_metrics(scenario, reference, answers)
    metrics["prior_state_composite"] = _compute_prior_state_composite(scenario, context)
    return benchrun.Score(
        metrics,
        notes=[*format_difference_notes(scenario, reference, answers), *rule_notes],
        invalid="it has no answer that can be read" if answers.is_blank() else None,
        findings=list(answers.iter_findings()),
    )


def _compute_metrics(
    scenario: Scenario, reference: Reference, answers: Answers
) -> tuple[dict[str, float], list[str]]:
    """Return the metrics, and a note for each dependency or constraint that is not satisfied."""
    case = scenario.case
    metrics = {}
    metrics["final_state_accuracy"] = benchrun.mapping_accuracy(
        reference.final_state, answers.final_state
    )
    metrics["final_transition_accuracy"] = benchrun.mapping_accuracy(
        reference.final_transition, answers.final_transition
    )

    correct_items = reference.paths.keys() - find_first_wrong_events(reference, answers).keys()
    metrics["item_path_accuracy"] = len(correct_items) / len(reference.paths)

    # The steps come from the reference, so one that the prediction omits counts as wrong.
    steps = [
        (gold, answers.get_step(item, event))
        for item, path in reference.paths.items()
        for event, gold in path.items()
    ]
    metrics["step_state_accuracy"] = fmean(
        gold.state == predicted.state for gold, predicted in steps
    )
    metrics["step_transition_accuracy"] = fmean(
        gold.transition == predicted.transition for gold, predicted in steps
    )

    # Roles and evidence are always compared with canonical gold, since an alternative has none.
    metrics["evidence_role_accuracy"] = fmean(
        answers.roles.get(item_and_event) == role for item_and_event, role in scenario.roles.items()
    )
    metrics["decisive_evidence_f1"] = fmean(
        benchrun.set_f1(events, answers.decisive_evidence.get(item))
        for item, events in case["decisive_evidence"].items()
    )
    metrics["minimal_subset_score"] = fmean(
        _score_minimal_subsets(subsets, answers.minimal_subsets.get(item))
        for item, subsets in case["minimal_decisive_subsets"].items()
    )

    # An alternative path may change an item that the canonical one preserves, or the reverse.
    ignored = reference.selected_alternatives.keys()
    metrics["changed_items_f1"] = _compute_items_f1(
        case["changed_items"], answers.changed_items, ignored
    )
    metrics["preserved_items_f1"] = _compute_items_f1(
        case["preserved_items"], answers.preserved_items, ignored
    )

    metrics["dependency_accuracy"], dependency_notes = _compute_rule_accuracy(
        scenario, DEPENDENCIES, answers, correct_items
    )
    metrics["workflow_accuracy"], constraint_notes = _compute_rule_accuracy(
        scenario, CONSTRAINTS, answers, correct_items
    )

    for exact_metric, graded_metric in EXACT_METRICS.items():
        metrics[exact_metric] = float(metrics[graded_metric] == 1)
    metrics["complete_reconstruction"] = float(all(value == 1 for value in metrics.values()))
    metrics["composite"] = fmean(metrics[name] for name in COMPOSITE_COMPONENTS)
    return metrics, dependency_notes + constraint_notes


def _compute_prior_state_composite(scenario: Scenario, context: benchrun.Context) -> float:
    """Return the composite of the `prior-state` baseline, which reports show as the floor."""
    answers = Answers(predict_prior_state(scenario.case), scenario, context)
    metrics, _ = _compute_metrics(scenario, select_reference(scenario, answers), answers)
    return metrics["composite"]


def _score_minimal_subsets(gold: Iterable[list[str]], predicted: frozenset[Ids] | None) -> float:
    """Score one item's subsets. See "Minimal subsets" in `spec/cmesi.md`."""
    expected = frozenset(frozenset(subset) for subset in gold)
    # With no subset on one side there is no best match, and only [] against [] is correct.
    if not expected or not predicted:
        return float(expected == predicted)
    # The first mean is lowered by a missing subset, and the second by an extra one.
    return (
        _compute_mean_best_jaccard(expected, predicted)
        + _compute_mean_best_jaccard(predicted, expected)
    ) / 2


def _compute_mean_best_jaccard(subsets: Iterable[Ids], others: Collection[Ids]) -> float:
    """Return the mean, over `subsets`, of the best Jaccard index with any of `others`."""
    return fmean(max(_compute_jaccard(subset, other) for other in others) for subset in subsets)


def _compute_jaccard(first: Ids, second: Ids) -> float:
    if not first and not second:
        return 1.0
    return len(first & second) / len(first | second)


def _compute_items_f1(
    gold: Iterable[str], predicted: Ids | None, ignored: Collection[str]
) -> float:
    """Return the set F1 of two lists of items, with `ignored` removed from both."""
    if predicted is None:
        return 0.0
    return benchrun.set_f1(set(gold).difference(ignored), predicted.difference(ignored))


def _compute_rule_accuracy(
    scenario: Scenario, field: str, answers: Answers, correct_items: Collection[str]
) -> tuple[float, list[str]]:
    """Return the share of a field's rules that are satisfied, and a note for each that is not.

    See "Dependencies and constraints" in `spec/cmesi.md`.
    """
    rules = read_rules(scenario, field)
    if not rules:
        # Complete paths are required so that an empty prediction does not score 1.
        for item in scenario.paths:
            if item in correct_items:
                continue
            if not scenario.is_complete(answers.paths.get(item, {})):
                return 0.0, [f"there are no {field}, but only complete paths earn that metric"]
        return 1.0, []

    notes = []
    for rule in rules:
        violation = rule.find_prediction_violation(scenario, answers.paths, correct_items)
        if violation:
            notes.append(f"{rule.name} is not satisfied: {violation}")
    return (len(rules) - len(notes)) / len(rules), notes
