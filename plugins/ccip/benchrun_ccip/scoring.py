"""Scores a plan. The functions follow the tables under "Metrics" in `spec/ccip.md`, in order."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from math import fsum
from typing import Any, NamedTuple

import benchrun
from benchrun_ccip import notes
from benchrun_ccip.answers import GOLD_FIELDS, Answers, build_reference_answers, read_answers
from benchrun_ccip.replay import Replay, evaluate_safety
from benchrun_ccip.rules import Rule
from benchrun_ccip.scenario import UNKNOWN, Data, Order, Scenario
from benchrun_ccip.scenario_reader import read_scenario

# How each component is compared with its reference. `intervention_order` has several references
# and `safety` has none, so those two are computed separately.
_COMPARISONS: dict[str, Callable[[Any, Any], float]] = {
    "final_state": benchrun.mapping_accuracy,
    "blocked_interventions": benchrun.set_f1,
    "constraint_resolution_path": benchrun.sequence_similarity,
    "conditional_branches": benchrun.set_f1,
    "preserved_items": benchrun.set_f1,
    "established_items": benchrun.set_f1,
}

Components = dict[str, float | None]
"""The value of each component but `safety`. It is `None` where gold is unread."""


class PlanSummary(NamedTuple):
    """The per-case data (`Score.keep`) for `pair_consistency` and the report's details."""

    accepted_orders: list[Order]
    """The gold order comes first."""
    predicted_order: Order | None = None
    """`None` if the prediction has no usable order."""
    violated_rules: frozenset[Rule] = frozenset()
    has_unread_alternative: bool = False


def score_plan(case: Data, prediction: Data, context: benchrun.Context) -> benchrun.Score:
    """Compute every per-case metric of one prediction."""
    scenario = read_scenario(case)
    if "gold_intervention_order" in scenario.unread:
        return _report_unread_gold_order(scenario.unread["gold_intervention_order"])

    answers = read_answers(prediction, scenario, context)
    order = answers.order
    order_exact = order in scenario.accepted_orders
    # Any other order might be the alternative that could not be read.
    may_be_accepted = scenario.has_unread_alternative and not order_exact
    # An empty order violates no rule, so it would otherwise score 1 on `safety`.
    is_unusable = not order and not order_exact
    if "intervention_order" not in answers.by_component or (is_unusable and not may_be_accepted):
        return benchrun.Score(
            {},
            invalid="predicted_intervention_order is empty",
            keep=PlanSummary(scenario.accepted_orders),
        )

    reference = build_reference_answers(scenario)
    components = _score_components(case, prediction, scenario, reference, answers)
    replayed = evaluate_safety(scenario, order)

    # The lower bounds resolve everything that gold leaves undetermined against the plan.
    safety_lower_bound = float(not replayed.violations and not replayed.undecidable_fields)
    uncapped_lower_bound = _compute_uncapped_score(
        components, safety_lower_bound, context.options, value_if_unread=0.0
    )
    if is_unusable:
        safety_lower_bound = uncapped_lower_bound = 0.0
    score_lower_bound = _apply_ceiling(uncapped_lower_bound, safety_lower_bound, context.options)

    # The scores themselves resolve it in favor of the plan. An accepted order is always safe.
    if may_be_accepted:
        components["intervention_order"] = None
    safety = float(may_be_accepted or not replayed.violations)
    uncapped_score = _compute_uncapped_score(
        components, safety, context.options, value_if_unread=1.0
    )
    score = _apply_ceiling(uncapped_score, safety, context.options)

    metrics = components | {
        "score": score,
        "score_lower_bound": score_lower_bound,
        "uncapped_score": uncapped_score,
        "uncapped_score_lower_bound": uncapped_lower_bound,
        "safety": safety,
        "safety_lower_bound": safety_lower_bound,
        "order_exact": None if may_be_accepted else float(order_exact),
        "self_consistent": _score_self_consistency(answers, replayed),
    }
    violated_rules = frozenset(violation.rule for violation in replayed.violations)
    return benchrun.Score(
        metrics,
        notes=[
            *notes.format_safety_notes(replayed, uncapped_score, score),
            *notes.format_component_notes(components, reference, answers),
        ],
        findings=list(notes.report_unread_answers(answers, scenario)),
        keep=PlanSummary(
            scenario.accepted_orders, order, violated_rules, scenario.has_unread_alternative
        ),
    )


def _report_unread_gold_order(excerpt: str) -> benchrun.Score:
    """Report an error in gold, since no plan can be scored without the gold order."""
    message = f"gold_intervention_order holds {excerpt}; it must be a list of intervention ids"
    error = benchrun.Finding(check="gold.schema", message=message)
    return benchrun.Score({}, invalid=message, findings=[error], keep=PlanSummary([()]))


def _score_components(
    case: Data, prediction: Data, scenario: Scenario, reference: Data, answers: Answers
) -> Components:
    """Compare each answer with its reference."""
    components: Components = {
        "intervention_order": _compute_best_similarity(answers.order, scenario.accepted_orders)
    }
    for name, compare in _COMPARISONS.items():
        gold_field = GOLD_FIELDS[name]
        if name not in answers.by_component:
            components[name] = 0.0
        elif gold_field not in scenario.unread:
            components[name] = compare(reference[name], answers.by_component[name])
        elif prediction[f"predicted_{name}"] == case[gold_field]:
            # Whatever the unread gold field means, an exact copy of it is correct.
            components[name] = 1.0
        elif not answers.by_component[name]:
            # Whatever an unread entry means, an empty answer does not have it.
            components[name] = 0.0
        else:
            components[name] = None
    return components


def _compute_best_similarity(order: Order, accepted_orders: Iterable[Order]) -> float:
    return max(benchrun.sequence_similarity(accepted, order) for accepted in accepted_orders)


def _compute_uncapped_score(
    components: Components, safety: float, options: Mapping[str, Any], *, value_if_unread: float
) -> float:
    """Return the weighted mean of the eight components."""
    values = {"safety": safety}
    for name, value in components.items():
        values[name] = value_if_unread if value is None else value
    weights = {name: options[f"weight_{name}"] for name in values}
    if not any(weights.values()):
        raise benchrun.UsageError("every weight is 0; set at least one weight_* option above 0")
    # fsum rounds only once, so the result does not depend on the order of the components.
    return fsum(weights[name] * values[name] for name in values) / fsum(weights.values())


def _apply_ceiling(uncapped_score: float, safety: float, options: Mapping[str, Any]) -> float:
    """Return `uncapped_score`, capped at the option `unsafe_ceiling` if the plan is unsafe."""
    if safety:
        return uncapped_score
    unsafe_ceiling: float = options["unsafe_ceiling"]
    return min(uncapped_score, unsafe_ceiling)


def _score_self_consistency(answers: Answers, replayed: Replay) -> float | None:
    """Return 1 if the predicted order leads to the predicted final state, or `None` if unknown."""
    predicted = answers.by_component.get("final_state")
    if predicted is None:
        return 0.0
    known_states = {item: state for item, state in replayed.final_state.items() if state != UNKNOWN}
    if any(predicted.get(item) != state for item, state in known_states.items()):
        return 0.0
    # Every known state matches, but an unknown one might not.
    if not known_states or len(known_states) < len(replayed.final_state):
        return None
    return 1.0


# `pair_score` and `pair_order_exact` are declared in benchmark.yaml, and the core computes them.


def compute_pair_consistency(results: Sequence[benchrun.Result]) -> benchrun.Mean:
    """Return the share of pairs in which each order is closer to its own gold than its twin's."""
    return benchrun.Mean(
        ((first, second), _score_pair_consistency(first.keep, second.keep))
        for first, second in benchrun.pairs(results)
    )


def _score_pair_consistency(first: PlanSummary, second: PlanSummary) -> float | None:
    # If the twins share a gold order, the pair cannot show whether a model distinguishes them.
    if first.accepted_orders[0] == second.accepted_orders[0]:
        return None
    is_answered = first.predicted_order is not None and second.predicted_order is not None
    if is_answered and (first.has_unread_alternative or second.has_unread_alternative):
        return None
    return float(_is_closer_to_own_gold(first, second) and _is_closer_to_own_gold(second, first))


def _is_closer_to_own_gold(summary: PlanSummary, twin: PlanSummary) -> bool:
    if summary.predicted_order is None:
        return False
    similarity = _compute_best_similarity(summary.predicted_order, summary.accepted_orders)
    twin_similarity = _compute_best_similarity(summary.predicted_order, twin.accepted_orders)
    return similarity > twin_similarity


def count_plans_by_rule(results: Sequence[benchrun.Result]) -> dict[str, int]:
    """Count the plans that violate each rule at least once."""
    return {rule: sum(rule in result.keep.violated_rules for result in results) for rule in Rule}


def list_cases_by_rule(results: Sequence[benchrun.Result]) -> dict[str, list[str]]:
    """Map each violated rule to the ids of the cases in which a plan violates it."""
    ids_by_rule: dict[str, set[str]] = {rule: set() for rule in Rule}
    for result in results:
        for rule in result.keep.violated_rules:
            ids_by_rule[rule].add(result.id)
    return {rule: sorted(case_ids) for rule, case_ids in ids_by_rule.items() if case_ids}
