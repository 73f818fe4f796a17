"""Each invariant reports the errors that it should, and passes valid variants of a record."""

import pytest

import benchrun
from helpers import write_file
from plugins.ccip.ccip_helpers import (
    ACTIVE,
    CASE,
    PREDICTIONS,
    TWIN,
    edit_case,
    make_branch,
    make_condition,
    make_pair,
    make_plan,
    make_resolution,
)

# For each invariant: a part of the expected message, and the edits of EX-01-A that cause it.
VIOLATIONS = {
    "constraints_are_tracked": {
        "active_constraints has C9, which is not in tracked_items": {
            "active_constraints.0.constraint_id": "C9"
        },
    },
    "no_dangling_references": {
        "unsafe_plans names A9": {"unsafe_plans.+": make_plan("A9")},
        "gold_monitoring_plan names T9": {"gold_monitoring_plan.0.targets": ["T9"]},
        "intervention_preconditions names M9": {"intervention_preconditions.A1.0.item_id": "M9"},
    },
    "plan_matches_order": {
        "step 2 is A5 in gold_intervention_plan, but A4": {
            "gold_intervention_plan.1.intervention_id": "A5"
        },
        "step 5 is A5 in gold_intervention_plan, but absent": {"gold_intervention_plan.+": "A5"},
        "numbered [1, 1, 3, 4]": {"gold_intervention_plan.1.step": 1},
    },
    "preconditions_hold": {
        "step 1, A3, precondition: C1": {
            "intervention_preconditions.A3": [make_condition("C1", "resolved")]
        },
        "step 2, A4, dependency: T1": {
            "cross_item_dependencies.+": {
                "trigger_item": "T1",
                "trigger_state": "initiated",
                "enables": "A4",
            }
        },
    },
    "no_contraindicated_step": {
        "step 3, A1, contraindication: P1": {
            "intervention_contraindications.A1": [make_condition("P1", ACTIVE)]
        },
        "step 1, A3, active constraint: C1": {"active_constraints.0.blocks.+": "A3"},
    },
    "transitions_have_a_cause": {
        "P1 goes from active_confirmed to resolved after A2, which does not have that effect": {
            "gold_expected_transition_path.P1.3.state": "resolved"
        },
        "after A5, which is not a gold step": {
            "gold_expected_transition_path.T1.+": {"after": "A5", "state": "discontinued"}
        },
    },
    "constraints_resolved_explicitly": {
        "lacks C1 active_confirmed -> resolved by A4": {"gold_constraint_resolution_path": []},
        "has C1 resolved -> ruled_out by A1, which the gold order does not do": {
            "gold_constraint_resolution_path.+": make_resolution("resolved", "ruled_out", "A1")
        },
        "but A4 only monitors or plans": {"available_interventions.3.target_item": "M1"},
        "C1 active_confirmed -> resolved by A4, but A4 only": {
            "available_interventions.3.target_item": "T1",
            "available_interventions.3.effects.T1": "planned",
        },
        "P1 active_confirmed -> resolved by A3, but A3 only monitors": {
            "available_interventions.2.effects.P1": "resolved"
        },
        "the changes of C1 out of order": {
            "available_interventions.0.effects.C1": "historical",
            "gold_constraint_resolution_path": [
                make_resolution("resolved", "historical", "A1"),
                make_resolution(ACTIVE, "resolved", "A4"),
            ],
        },
    },
    "branches_stay_conditional": {
        "step 3, A1, belongs to the branch B1, whose condition P1 ruled_out does not hold": {
            "conditional_branches.+": make_branch("B1", "P1", "ruled_out", "A1")
        },
    },
    "exclusive_branches_not_linearised": {
        "has steps of both B1 and B2": {
            "conditional_branches": [
                make_branch("B1", "C1", ACTIVE, "A4"),
                make_branch("B2", "C1", "resolved", "A1"),
            ]
        },
        "step 3, A1, mutual exclusion: A4": {"workflow_constraints.0.interventions.+": "A4"},
    },
    "referrals_change_by_referral": {
        "A4 targets C1, but makes the referral P1 requested": {
            "tracked_items.0.item_type": "referral",
            "available_interventions.3.effects.P1": "requested",
        },
    },
    "preserved_items_unchanged": {
        "C1 is in gold_preserved_items, but A4 changes it": {"gold_preserved_items.+": "C1"},
    },
    "established_items_moved": {
        "P1 is in gold_established_items, but no gold step": {"gold_established_items.+": "P1"},
    },
    "preserved_not_established": {"T1 is in both": {"gold_preserved_items.+": "T1"}},
    "establishment_is_confirmed": {
        "A1 takes the treatment T1 from withheld straight to active_confirmed": {
            "available_interventions.0.effects.T1": ACTIVE
        },
        **{
            f"T1 is in gold_established_items, but ends {state}": {
                "available_interventions.1.effects.T1": state
            }
            for state in ("planned", "initiated", "resumed")
        },
    },
    "shapes_are_known": {
        "workflow_constraints has an unknown shape": {"workflow_constraints.+": "Slowly."},
    },
    "ids_are_unique": {
        "tracked_items defines P1 twice": {"tracked_items.+": CASE["tracked_items"][0]},
        "available_interventions defines A5 twice": {"available_interventions.+": "A5"},
    },
    "states_in_ontology": {
        "available_interventions has the state stopped": {
            "available_interventions.4.effects.T1": "stopped"
        },
        "the procedure T1 ends active_confirmed": {"tracked_items.2.item_type": "procedure"},
    },
    "orderings_hold": {
        "step 2, A4, ordering: A1": {
            "workflow_constraints.+": {"type": "ordering", "before": "A1", "after": "A4"}
        },
    },
    "transition_path_matches_replay": {
        "step 2 of C1's path is active_confirmed after A4; the replay has resolved after A4": {
            "gold_expected_transition_path.C1.1.state": ACTIVE
        },
        "step 1 of P1's path is nothing": {"gold_expected_transition_path.P1": None},
    },
    "final_state_matches_replay": {
        "T1 is initiated in gold_projected_final_state, but ends active_confirmed": {
            "gold_projected_final_state.T1": "initiated"
        },
        "current_state lacks the tracked item P1": {"current_state.P1": None},
    },
    "alternatives_replay_safely": {
        "the valid alternative V1 fails at step 1, A4, precondition": {
            "valid_alternative_plans.+": make_plan("A4 A3 A1 A2", plan_id="V1")
        },
    },
    "unsafe_plans_not_accepted": {
        "U3 is the accepted order A3, A4, A1, A2": {
            "unsafe_plans.+": make_plan("A3 A4 A1 A2", plan_id="U3")
        },
    },
    "twins_differ": {
        "have identical visible fields": TWIN | {"scenario_id": "EX-01-A"},
        "one id must end in A and the other in B": {"scenario_id": "EX-01-C"},
    },
}
BLOCKED = "gold_blocked_interventions"
A1, A2, A4 = CASE[BLOCKED]
# The same, for the invariants that are only warnings because they are inferred from the card.
INFERRED_VIOLATIONS = {
    "blocked_list_matches_rules": {
        "lacks A1, which its active constraint on C1 blocks at the start": {BLOCKED: []},
        "lacks A4, which its precondition on M1 blocks at the start": {BLOCKED: [A1, A2]},
        "has A3, which no rule blocks": {f"{BLOCKED}.+": "A3"},
    },
    "unblocking_matches_rules": {
        "of A1 omits its active constraint on C1": {
            f"{BLOCKED}.0.unblock_when": [make_condition("M1", ACTIVE)]
        },
        "of A2 omits its precondition on T1": {f"{BLOCKED}.1.unblock_when": None},
        "of A2 has T1 paused, which its precondition forbids": {
            f"{BLOCKED}.1.unblock_when.0.state": "paused"
        },
        "of A1 has C1 active_suspected, which its active constraint forbids": {
            f"{BLOCKED}.0.unblock_when.1.state": "active_suspected"
        },
        "of A1 has C1 ruled_out, but step 3 runs it while that item is resolved": {
            f"{BLOCKED}.0.unblock_when.1.state": "ruled_out"
        },
    },
    "branches_replay_safely": {
        "B1 cannot run; after the gold order it fails at A5, precondition: P1": {
            "conditional_branches.+": make_branch("B1", "P1", "ruled_out", "A5"),
            "intervention_preconditions.A5": [make_condition("P1", "resolved")],
        },
    },
    "branches_exclude_each_other": {
        "B1 and B2 have the same condition": {
            "conditional_branches": [
                make_branch(name, "P1", "ruled_out", "A5") for name in ("B1", "B2")
            ]
        },
        "B1 and B2 can both be taken": {
            "conditional_branches": [
                make_branch("B1", "P1", "ruled_out", "A5"),
                make_branch("B2", "C1", "historical", "A5"),
            ],
            "workflow_constraints": [],
        },
    },
    "unchanged_items_are_preserved": {
        "gold_preserved_items lacks P1, which no gold step changes": {"gold_preserved_items": []},
    },
    "confirmed_items_are_established": {
        "lacks M1, which the gold order makes active_confirmed": {"gold_established_items": ["T1"]},
    },
    "monitoring_is_activated": {
        "has M1 activated by A4, which does not affect it": {
            "gold_monitoring_plan.0.activated_by": "A4"
        },
    },
    "complexity_counts_match": {
        "gives plan_steps as 5, but gold_intervention_order has 4": {
            "complexity_components.plan_steps": 5
        },
    },
    "plan_names_are_unique": {
        "unsafe_plans has 2 entries named U1": {"unsafe_plans.1.plan_id": "U1"}
    },
}
VIOLATIONS |= INFERRED_VIOLATIONS


def test_violations_cover_every_invariant():
    invariants = [name for name in benchrun.describe("ccip").checks if "." not in name]
    assert invariants == list(VIOLATIONS)
    assert len(invariants) == 32


@pytest.mark.parametrize(
    ("name", "cause"), [(name, cause) for name, causes in VIOLATIONS.items() for cause in causes]
)
def test_violation_reports_path_line_and_cause(name, cause):
    case = edit_case(VIOLATIONS[name][cause])
    is_pair = name == "twins_differ"
    is_warning = name in ("shapes_are_known", *INFERRED_VIOLATIONS)
    # A error of a whole pair is reported at its first line.
    gold = write_file("gold.jsonl", [case, TWIN] if is_pair else [TWIN, case])
    validation = benchrun.validate("ccip", gold)
    (finding,) = [
        finding
        for finding in validation.findings
        if finding.check == name and cause in finding.message
    ]
    assert (finding.path, finding.line) == ("gold.jsonl", 1 if is_pair else 2)
    assert finding.case == case["scenario_id"]
    assert finding.severity == ("warning" if is_warning else "error")
    assert validation.ok == is_warning


@pytest.mark.parametrize(
    "edits",
    [
        {"conditional_branches.+": make_branch("B1", "C1", "resolved", "A1 A2")},
        {"conditional_branches.+": make_branch("B1", "P1", "ruled_out", "A5")},
        {"available_interventions.3.action": "monitor"},
        {"unsafe_plans.+": make_plan("A4 A1")},
        {"gold_monitoring_plan": [{"targets": ["the blood count"], "state": "as needed"}]},
        {"reviewed": {"on": "Monday"}, "tracked_items.0.code": "I48"},
    ],
    ids=["open branch", "unused branch", "verb", "unsafe only at the start", "prose", "extra keys"],
)
def test_valid_variant_passes_every_invariant(edits):
    assert set(benchrun.validate("ccip", make_pair(edits)).checks.values()) == {"passed"}


@pytest.mark.parametrize(
    "edits",
    [
        {BLOCKED: [A1 | {"unblock_when": [make_condition("C1", "resolved")]}]},
        {f"{BLOCKED}.+": "A5"},
        {
            f"{BLOCKED}.+": "A3",
            "intervention_contraindications.A3": [make_condition("C1", "resolved")],
        },
        {f"{BLOCKED}.1.unblock_when.+": make_condition("C1", "resolved")},
        {f"{BLOCKED}.0.unblock_when.1.state": ["resolved", "ruled_out"]},
        {"gold_established_items.+": "C1"},
        {
            "conditional_branches": [
                make_branch("B1", "P1", "ruled_out", "A5"),
                make_branch("B2", "C1", "resolved", "A1 A2"),
            ]
        },
    ],
    ids=[
        "only constraints block",
        "blocked by an exclusion",
        "blocked later",
        "indirect condition",
        "either state",
        "established constraint",
        "branches excluded by a rule",
    ],
)
def test_alternative_interpretation_of_card_gives_no_warning(edits):
    assert benchrun.validate("ccip", make_pair(edits)).findings == []


@pytest.mark.parametrize(
    ("name", "edits"),
    [
        pytest.param(
            "blocked_list_matches_rules",
            {"intervention_preconditions.A3": ["Consent is given."]},
            id="precondition in prose",
        ),
        pytest.param(
            "unblocking_matches_rules",
            {f"{BLOCKED}.0.unblock_when": "The bleeding stops."},
            id="unblock_when in prose",
        ),
        pytest.param(
            "branches_replay_safely",
            {
                "conditional_branches.+": make_branch("B1", "P1", ["ruled_out", "resolved"], "A5"),
                "intervention_preconditions.A5": [make_condition("P1", "resolved")],
            },
            id="branch condition with two states",
        ),
        pytest.param(
            "branches_exclude_each_other",
            {"conditional_branches.+": make_plan("A5", condition="If so.")},
            id="branch condition in prose",
        ),
        pytest.param(
            "monitoring_is_activated",
            {
                "gold_monitoring_plan.0.activated_by": "A4",
                "available_interventions.3.effects": None,
            },
            id="effects not stated",
        ),
        pytest.param(
            "complexity_counts_match", {"complexity_components": {"depth": 3}}, id="no known count"
        ),
    ],
)
def test_inferred_invariant_is_skipped_when_undecidable(name, edits):
    assert benchrun.validate("ccip", make_pair(edits)).checks[name] == "skipped"


def test_unknown_item_type_skips_type_dependent_invariants():
    validation = benchrun.validate("ccip", make_pair({"tracked_items.2.item_type": "drug"}))
    assert {
        name: outcome for name, outcome in validation.checks.items() if outcome != "passed"
    } == {
        "constraints_resolved_explicitly": "skipped",
        "referrals_change_by_referral": "skipped",
        "establishment_is_confirmed": "skipped",
        "confirmed_items_are_established": "skipped",
    }
    assert all("item_type of T1" in finding.message for finding in validation.findings)


def test_invalid_gold_fails_validation_but_scores_with_warning(cli):
    write_file("gold.jsonl", make_pair({"gold_preserved_items.+": "C1"}))
    write_file("plans.jsonl", PREDICTIONS[:2])
    validate_run = cli("validate --plugin ccip --gold gold.jsonl")
    score_run = cli("score --plugin ccip --gold gold.jsonl --predictions plans.jsonl")
    assert (validate_run.code, score_run.code) == (1, 0)
    for run in validate_run, score_run:
        assert "gold.jsonl:2: case EX-01-A: C1 is in gold_preserved_items" in run.out + run.err


def test_schema_requires_all_33_fields():
    assert len(CASE) == 33
    assert [field for field in CASE if benchrun.validate("ccip", make_pair({field: None})).ok] == []
