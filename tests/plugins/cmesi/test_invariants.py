"""Each invariant reports the errors that it should, and passes valid variants of a record."""

import json
import random

import pytest

import benchrun
from helpers import to_jsonl, write_file
from plugins.cmesi.cmesi_helpers import (
    CASE,
    DELETE,
    GOLD,
    TWIN,
    edit_record,
    get_metric_values,
    make_alternative,
    make_path,
    score_baseline,
)
from plugins.cmesi.corruptions import generate_corruptions

ALTERNATIVES = "valid_alternative_paths"
SHORT_ALTERNATIVE = [make_alternative("T1", "planned")]
# For each invariant: edits that break it in `CASE`, each with a part of the expected message.
ERRORS = {
    "ids_are_unique": [
        ({"tracked_items.3.item_id": "T1"}, "tracked_items has T1 2 times"),
        ({"evidence_sequence.1.evidence_id": "E1"}, "evidence_sequence has E1 2 times"),
        ({"decisive_evidence.I1": ["E3", "E3"]}, "decisive_evidence of I1 has E3 2 times"),
    ],
    "references_exist": [
        ({"changed_items.0": "Z9"}, "changed_items names the item Z9"),
        ({"evidence_role_by_event.E1.Z9": "supports"}, "evidence_role_by_event names the item Z9"),
        ({"minimal_decisive_subsets.T1": [["E9"]]}, "subset of T1 names the event E9"),
        ({"cross_item_dependencies.0.trigger_evidence_id": "E9"}, "dependency 1 names the event"),
        ({"workflow_constraints.1.requires.item_id": "Z9"}, "constraint W2 names the item Z9"),
        ({ALTERNATIVES: [make_alternative("Z9", "planned")]}, f"{ALTERNATIVES} names the item Z9"),
    ],
    "states_cover_items": [
        ({"prior_state.C1": DELETE}, "prior_state has no entry for C1"),
        ({"gold_transition_path.T1": DELETE}, "gold_transition_path has no entry for T1"),
        ({"gold_final_state.P1": DELETE}, "gold_final_state has no entry for P1"),
    ],
    "paths_follow_events": [
        ({"gold_transition_path.T1.1": DELETE}, "T1 has steps for E1, E3, not E1, E2, E3"),
        ({"gold_transition_path.C1": CASE["gold_transition_path"]["C1"][::-1]}, "E3, E2, E1, not"),
        ({ALTERNATIVES: SHORT_ALTERNATIVE}, "ALT-1 of T1 has steps for E1, not"),
    ],
    "final_state_ends_path": [
        ({"gold_final_state.T1": "paused"}, "ends in initiated, but its final state is paused"),
        (
            {ALTERNATIVES: [SHORT_ALTERNATIVE[0] | {"allowed_final_state": "paused"}]},
            "ALT-1 of T1 ends in planned",
        ),
    ],
    "no_change_keeps_state": [
        ({"gold_transition_path.T1.0.state": "paused"}, "E1 is no_change, but goes from planned"),
    ],
    "changed_is_not_preserved": [({"preserved_items": ["C1", "T1"]}, "T1 is in both")],
}
WARNINGS = {
    "items_are_partitioned": [({"preserved_items": []}, "C1 is in neither")],
    "changed_items_match_paths": [
        ({"preserved_items.0": "T1"}, "goes from planned to initiated"),
        ({"changed_items.0": "C1"}, "all its steps are no_change"),
    ],
    "final_transition_is_on_path": [
        ({"gold_final_transition.P1": "question"}, "never takes it to active_confirmed"),
        ({"gold_final_transition.T1": "no_change"}, "ends in a new state, initiated"),
    ],
    "events_are_in_order": [({"evidence_sequence.2.sequence_index": 2}, "E3 is listed after E2")],
    "annotations_cover_items": [
        ({"decisive_evidence.C1": DELETE}, "decisive_evidence has no entry for C1"),
        ({"evidence_role_by_event.E2": DELETE}, "no role for P1 at E2 and 3 more"),
    ],
    "states_in_ontology": [({"prior_state.T1": "pending"}, "not in the treatment ontology")],
    "labels_are_known": [
        ({"tracked_items.3.item_type": "device"}, "the item type device"),
        ({"gold_transition_path.P1.0.transition": "doubt"}, "the transition doubt"),
        ({"workflow_constraints.0.transition": "redo"}, "the transition redo"),
        ({"evidence_role_by_event.E1.P1": "hints"}, "the evidence role hints"),
        ({"evidence_quality_by_event.E1.directness": "medium"}, "the quality value medium"),
    ],
    "transitions_fit_states": [
        ({"gold_transition_path.P1.0.transition": "rule_out"}, "does not lead to questioned"),
    ],
    "roles_fit_steps": [
        ({f"evidence_role_by_event.{event}.{item}": role}, f"the role {role} does not fit")
        for event, item, role in [
            ("E3", "T1", "irrelevant"),
            ("E3", "P1", "weakens"),
            ("E1", "P1", "supports"),
            ("E2", "P1", "excludes"),
            ("E2", "P1", "advances_process"),
        ]
    ],
    "trace_matches_roles": [
        ({"item_evidence_trace.C1": ["E1"]}, "irrelevant for C1, but is in its trace"),
        ({"item_evidence_trace.I1.0": DELETE}, "limits_process for I1, but is not in its trace"),
    ],
    "decisive_evidence_in_trace": [
        ({"decisive_evidence.T1": ["E1", "E3"]}, "decisive_evidence of T1 has E1, outside"),
        ({"minimal_decisive_subsets.T1": [["E2", "E3"]]}, "subset of T1 has E2, outside"),
    ],
    "changes_have_evidence": [({"decisive_evidence.I1": ["E2"]}, "I1 takes repeat at E3")],
    "subsets_match_decisive_evidence": [
        ({"minimal_decisive_subsets.C1": []}, "write [[]]"),
        ({"minimal_decisive_subsets.P1": [["E1"]]}, "[E1] of P1 shares no event"),
        ({"minimal_decisive_subsets.T1": [[]]}, "[] of T1 shares no event"),
    ],
    "subsets_reach_final_state": [
        ({"minimal_decisive_subsets.I1": [["E2"]]}, "subset of I1 ends before E3, where it first"),
    ],
    "subsets_are_minimal": [
        ({"minimal_decisive_subsets.P1": [["E1", "E3"], ["E3"]]}, "[E1, E3] of P1 contains [E3]"),
    ],
    "rules_are_readable": [
        ({"workflow_constraints.0.requires_prior_transition": DELETE}, "W1 has an unknown shape"),
        ({"cross_item_dependencies.0": "P1 starts T1"}, "dependency 1 has an unknown shape"),
    ],
    "rules_hold_in_gold": [
        ({"cross_item_dependencies.0.trigger_evidence_id": "E2"}, "not active_confirmed at E2"),
        ({"workflow_constraints.1.requires.state": "resolved"}, "while P1 is not resolved"),
    ],
    "counts_match_components": [
        ({"complexity_components.evidence_event_count": 4}, "is 4, but evidence_sequence has 3"),
    ],
    "components_are_possible": [
        ({"complexity_components.competing_hypothesis_count": 5}, "is 5, not a count from 0 to 4"),
        *(
            (
                {"complexity_components.workflow_transition_count": count},
                f"is {json.dumps(count)}, not a count from 0 to 12",
            )
            for count in (13, -1, 1.5, "2", True)
        ),
    ],
    "names_are_distinct": [
        ({"workflow_constraints.1.constraint_id": "W1"}, "workflow_constraints has W1 2 times"),
        ({ALTERNATIVES: SHORT_ALTERNATIVE * 2}, "has ALT-1 of T1 2 times"),
        ({"integration_types": ["X", "Y", "X"]}, "integration_types has X 2 times"),
        ({"reasoning_patterns": ["X", "X"]}, "reasoning_patterns has X 2 times"),
    ],
    "twins_share_domain": [({"domain": "other"}, 'is "other", but the twin B has "demo"')],
    "twins_differ": [
        ({"gold_final_state.C1": "historical"}, "gold_final_state equals that of the twin B"),
        ({"prior_state.C1": "historical"}, "evidence equal those of the twin B"),
    ],
}
VIOLATIONS = [
    (check, severity, changes, cause)
    for severity, checks in (("error", ERRORS), ("warning", WARNINGS))
    for check, rows in checks.items()
    for changes, cause in rows
]


def validate_case(changes):
    """Validate `CASE` with `changes`, which is written to line 2 of the gold file."""
    text = "\n" + to_jsonl([edit_record(CASE, changes), TWIN])
    return benchrun.validate("cmesi", write_file("gold.jsonl", text))


def test_violations_cover_every_invariant():
    assert {name for name in validate_case({}).checks if "." not in name} == {*ERRORS, *WARNINGS}


@pytest.mark.parametrize(
    ("check", "severity", "changes", "cause"),
    VIOLATIONS,
    ids=[f"{check}: {cause}" for check, _, _, cause in VIOLATIONS],
)
def test_violation_reports_path_line_and_cause(check, severity, changes, cause):
    matches = [
        finding
        for finding in validate_case(changes).findings
        if finding.check == check and cause in finding.message
    ]
    assert [
        (finding.severity, finding.path, finding.line, finding.case) for finding in matches
    ] == [(severity, "gold.jsonl", 2, "A")]


def test_oracle_scores_one_on_invalid_gold():
    invalid_cases = [
        edit_record(CASE, row[2]) | {"scenario_id": f"c{index}"}
        for index, row in enumerate(VIOLATIONS)
    ]
    assert set(get_metric_values(score_baseline("oracle", invalid_cases)).values()) - {None} == {1}


RETURNS_TO_PRIOR_STATE = {
    "gold_transition_path.C1": make_path(
        "questioned:question questioned active_confirmed:reconfirm"
    ),
    "evidence_role_by_event.E1.C1": "questions",
    "evidence_role_by_event.E3.C1": "restores_support",
    "item_evidence_trace.C1": ["E1", "E3"],
}


@pytest.mark.parametrize(
    "changes",
    [
        pytest.param({}, id="unchanged"),
        pytest.param(RETURNS_TO_PRIOR_STATE, id="returning item listed as preserved"),
        pytest.param(
            RETURNS_TO_PRIOR_STATE
            | {"gold_final_transition.C1": "reconfirm", "decisive_evidence.C1": ["E3"]}
            | {"minimal_decisive_subsets.C1": [["E3"]]}
            | {"changed_items": ["P1", "I1", "T1", "C1"], "preserved_items": []},
            id="returning item listed as changed",
        ),
        pytest.param(
            {"evidence_role_by_event.E2.P1": "insufficient"},
            id="insufficient event outside the trace",
        ),
        pytest.param(
            {"evidence_role_by_event.E2.P1": "insufficient"}
            | {"item_evidence_trace.P1": ["E1", "E2", "E3"]},
            id="insufficient event in the trace",
        ),
        pytest.param(
            {"minimal_decisive_subsets.I1": [["E2"], ["E3"]]},
            id="one subset ends before the final state",
        ),
        pytest.param(
            {"complexity_components.workflow_transition_count": 12}, id="largest possible count"
        ),
        pytest.param(
            {
                ALTERNATIVES: [
                    make_alternative("T1", "planned planned planned"),
                    make_alternative("I1", "pending " * 3),
                ]
            },
            id="two items share an alternative's id",
        ),
        pytest.param(
            {"workflow_constraints.0.transition": "cancel"}, id="constraint that is never triggered"
        ),
        pytest.param(
            {"workflow_constraints.0.requires": {"item_id": None, "state": None}},
            id="null padding in a constraint",
        ),
        pytest.param(
            {"evidence_role_by_event.E4": {"P1": None}, "evidence_quality_by_event.E4": {}},
            id="padding for an absent event",
        ),
    ],
)
def test_valid_variant_gives_no_finding(changes):
    assert validate_case(changes).findings == []


@pytest.mark.parametrize(
    ("changes", "check"),
    [
        pytest.param(
            {"complexity_components": DELETE}, "counts_match_components", id="no exact counts"
        ),
        pytest.param(
            {"complexity_components": DELETE}, "components_are_possible", id="no other counts"
        ),
        pytest.param(
            {"workflow_constraints": [{"type": "mutual_exclusion"}]},
            "rules_hold_in_gold",
            id="unread constraint",
        ),
    ],
)
def test_undecidable_invariant_is_skipped(changes, check):
    assert validate_case(changes).checks[check] == "skipped"


@pytest.mark.parametrize(
    "changes",
    [
        pytest.param({"workflow_constraints": DELETE}, id="missing field"),
        pytest.param({"evidence_sequence": []}, id="no events"),
        pytest.param({"gold_transition_path.P1.0.state": ""}, id="empty state"),
        pytest.param({"minimal_decisive_subsets.P1": ["E1"]}, id="flat list of subsets"),
        pytest.param({"evidence_role_by_event": {"E1": {}}}, id="no roles"),
        pytest.param({"mechanism_complexity": 8}, id="complexity out of range"),
    ],
)
def test_schema_violation_is_error(changes):
    errors = [
        (finding.check, finding.line)
        for finding in validate_case(changes).findings
        if finding.severity == "error"
    ]
    assert errors == [("gold.schema", 2)]


@pytest.mark.slow
def test_invariants_detect_95_percent_of_corruptions():
    rng = random.Random(1)
    mutants = [
        (kind, corrupted)
        for case in GOLD[::3]
        for kind, _, corrupted in generate_corruptions(case, rng)
    ]
    gold = [
        case | {"scenario_id": str(index), "pair_id": str(index)}
        for index, (_, case) in enumerate(mutants)
    ]
    findings = benchrun.validate("cmesi", gold).findings
    failures = [
        finding
        for finding in findings
        if finding.severity != "skipped" and finding.check != "gold.pairs"
    ]
    detected_indexes = {int(failure.case) for failure in failures}
    missed = [kind for index, (kind, _) in enumerate(mutants) if index not in detected_indexes]
    assert len(missed) < 0.05 * len(mutants)
    assert "dangling" not in missed
