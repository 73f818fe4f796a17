"""Each type of workflow constraint that the card names, with key names that it does not specify.

In gold, P1 is questioned at E1 and confirmed at E3, I1 is limited, due a repeat and repeated, T1 is
initiated at E3, and C1 stays active_confirmed.
"""

import pytest

from plugins.cmesi.cmesi_helpers import make_path, score_pair

CONFIRMED = {"item": "P1", "is": "active_confirmed"}
# Each path is wrong, so that it can satisfy a rule only if that rule is read.
T1_EARLY = {"T1": "planned initiated:initiate initiated"}
T1_NEVER = {"T1": "planned planned planned"}
T1_AT_ONCE = {"T1": "initiated:initiate initiated initiated"}
C1_EASES = {"C1": "active_confirmed downgraded:downgrade downgraded"}
C1_RESOLVES = {"C1": "active_confirmed resolved:resolve resolved"}
T1_FIRST = {
    "T1": "initiated:initiate paused:pause paused",
    "I1": "pending performed:perform performed",
}
T1_WITH_I1 = {"T1": "initiated:initiate initiated initiated", "I1": T1_FIRST["I1"]}


def make_conditional_param(rule_type, item, step):
    """Return a rule whose type implies its transition, and paths that take it at E3 and at E1."""
    state, _, _ = step.partition(":")
    rule = {"type": rule_type, "applies_to": item, "when": CONFIRMED}
    late = f"inactive inactive {step}"
    early = f"{step} {state} {state}"
    return pytest.param(rule, {item: late}, {item: early}, id=rule_type)


def score_workflow(rule, paths):
    """Return `workflow_accuracy` under `rule`, and the checks that reported a finding."""
    changes = {f"transition_path.{item}": make_path(steps) for item, steps in paths.items()}
    report = score_pair(changes, {"workflow_constraints": [rule]})
    checks = [finding.check for finding in report.findings if finding.case == "A"]
    return report.cases[0].metrics["workflow_accuracy"], checks


@pytest.mark.parametrize(
    ("rule", "valid_paths", "violating_paths"),
    [
        pytest.param(
            {"type": "ordering", "on": "I1", "after": "repeat", "before": "require_repeat"},
            {"I1": "repeat_required:require_repeat repeated:repeat repeated"},
            {"I1": "repeated:repeat repeat_required:require_repeat repeat_required"},
            id="ordering",
        ),
        pytest.param(
            {
                "type": "ordering",
                "first": {"item": "I1", "does": "require_repeat"},
                "then": {"item": "T1", "does": "initiate"},
            },
            T1_EARLY,
            T1_AT_ONCE,
            id="ordering across items",
        ),
        pytest.param(
            {
                "type": "prerequisite",
                "a": "P1",
                "b": "active_confirmed",
                "c": "T1",
                "d": "initiate",
            },
            T1_NEVER,
            T1_EARLY,
            id="prerequisite with opaque keys",
        ),
        pytest.param(
            {"item": "T1", "does": "initiate", "needs": {"P1": ["resolved", "active_confirmed"]}},
            T1_NEVER,
            T1_EARLY,
            id="prerequisite as item to states",
        ),
        pytest.param(
            {"type": "dependency", "item": "T1", "does": "initiate", "on": CONFIRMED, "at": "E3"},
            {"T1": "withheld:withhold withheld initiated:initiate"},
            T1_NEVER,
            id="dependency at an event",
        ),
        make_conditional_param("cancellation_condition", "I1", "cancelled:cancel"),
        make_conditional_param("escalation_condition", "T1", "escalated:escalate"),
        make_conditional_param("resumption_condition", "T1", "resumed:resume"),
        make_conditional_param("scheduling condition", "I1", "scheduled:schedule"),
        pytest.param(
            {"type": "mutual_exclusion", "items": ["T1", "I1"]},
            T1_FIRST,
            T1_WITH_I1,
            id="exclusion of items",
        ),
        pytest.param(
            {"type": "mutual_exclusion", "items": ["P1", "C1"], "state": "questioned"},
            {"C1": "active_confirmed active_confirmed questioned:question"},
            {"C1": "questioned:question questioned questioned"},
            id="exclusion of one state",
        ),
        pytest.param(
            {"type": "mutual_exclusion", "of": [CONFIRMED, {"item": "C1", "is": "resolved"}]},
            C1_EASES,
            C1_RESOLVES,
            id="exclusion of two states",
        ),
        pytest.param(
            {
                "type": "mutual_exclusion",
                "item_id": "T1",
                "transition": "initiate",
                "excluded_item": "C1",
                "excluded_state": "resolved",
            },
            C1_EASES,
            C1_RESOLVES,
            id="exclusion of a transition and a state",
        ),
        pytest.param(
            {"type": "mutual_exclusion", "item": "T1", "transitions": ["initiate", "pause"]},
            T1_EARLY,
            {"T1": T1_FIRST["T1"]},
            id="exclusion of transitions",
        ),
        pytest.param(
            {
                "type": "mutual_exclusion",
                "item_id": "T1",
                "transition": "initiate",
                "requires": CONFIRMED,
            },
            T1_NEVER,
            T1_EARLY,
            id="exclusion written as a requirement",
        ),
    ],
)
def test_constraint_is_read_by_value(rule, valid_paths, violating_paths):
    assert score_workflow(rule, valid_paths) == (1, [])
    assert score_workflow(rule, violating_paths) == (0, [])


@pytest.mark.parametrize(
    "rule",
    [
        pytest.param({"item": "T1", "a": "initiate", "b": "plan"}, id="no direction"),
        pytest.param({"item": "T1", "does": "initiate", "unless": CONFIRMED}, id="reversed"),
        pytest.param(
            {"item": "T1", "does": "initiate", "requires": CONFIRMED | {"holds": False}},
            id="a flag",
        ),
        pytest.param({"type": "mutual_exclusion", "items": ["T1"]}, id="exclusion of one item"),
        pytest.param(
            {"item": "T1", "does": "initiate", "requires_one_of": [CONFIRMED, CONFIRMED]},
            id="a choice",
        ),
    ],
)
def test_ambiguous_constraint_is_unread(rule):
    accuracy, checks = score_workflow(rule, T1_NEVER)
    assert accuracy == 0
    assert "rules_are_readable" in checks
