"""One scenario small enough to score by hand, and the bundled example."""

import copy

import benchrun
from helpers import ROOT, read_jsonl

EXAMPLE = ROOT / "plugins/cmesi/benchrun_cmesi/example"
TRAIN, TEST = (read_jsonl(EXAMPLE / f"data/{split}.jsonl") for split in ("train", "test"))
GOLD = TRAIN + TEST
SAMPLE_PREDICTIONS = read_jsonl(EXAMPLE / "predictions.jsonl")
FLOOR_METRIC = "prior_state_composite"
DELETE = object()


def make_path(text):
    """Return steps for E1, E2, ... from `state:transition` words. A bare state is no_change."""
    steps = (word.partition(":") for word in text.split())
    return [
        {"after_evidence_id": f"E{number}", "state": state, "transition": transition or "no_change"}
        for number, (state, _, transition) in enumerate(steps, 1)
    ]


def key_by_item(*values):
    return dict(zip(("P1", "I1", "T1", "C1"), values, strict=True))


def make_alternative(item, steps, name="ALT-1"):
    return {
        "path_id": name,
        "applies_to_item": item,
        "allowed_final_state": make_path(steps)[-1]["state"],
        "allowed_transition_path": make_path(steps),
    }


CASE = {
    "scenario_id": "A",
    "pair_id": "P",
    "domain": "demo",
    "prior_context": "A test is pending.",
    "tracked_items": [
        {"item_id": item, "label": f"The {item_type}", "item_type": item_type}
        for item, item_type in key_by_item(
            "diagnosis", "investigation", "treatment", "constraint"
        ).items()
    ],
    "prior_state": key_by_item("active_suspected", "pending", "planned", "active_confirmed"),
    "evidence_sequence": [
        {
            "evidence_id": f"E{number}",
            "sequence_index": number,
            "evidence_type": "note",
            "text": f"Event {number}",
        }
        for number in (1, 2, 3)
    ],
    "gold_final_state": key_by_item(
        "active_confirmed", "repeated", "initiated", "active_confirmed"
    ),
    "gold_transition_path": key_by_item(
        make_path("questioned:question questioned active_confirmed:confirm"),
        make_path(
            "technically_limited:mark_limited repeat_required:require_repeat repeated:repeat"
        ),
        make_path("planned planned initiated:initiate"),
        make_path("active_confirmed active_confirmed active_confirmed"),
    ),
    "gold_final_transition": key_by_item("confirm", "repeat", "initiate", "no_change"),
    "evidence_role_by_event": {
        "E1": key_by_item("weakens", "limits_process", "irrelevant", "irrelevant"),
        "E2": key_by_item("irrelevant", "requires_repeat", "irrelevant", "irrelevant"),
        "E3": key_by_item("confirms", "advances_process", "initiates_process", "irrelevant"),
    },
    "evidence_quality_by_event": {"E1": {"technical_adequacy": "low"}},
    "item_evidence_trace": key_by_item(["E1", "E3"], ["E1", "E2", "E3"], ["E3"], []),
    "decisive_evidence": key_by_item(["E3"], ["E2", "E3"], ["E3"], []),
    "minimal_decisive_subsets": key_by_item([["E1", "E3"]], [["E2", "E3"]], [["E3"]], [[]]),
    "changed_items": ["P1", "I1", "T1"],
    "preserved_items": ["C1"],
    "cross_item_dependencies": [
        {
            "trigger_item": "P1",
            "trigger_state": "active_confirmed",
            "dependent_item": "T1",
            "required_transition": "initiate",
            "trigger_evidence_id": "E3",
        }
    ],
    "workflow_constraints": [
        {
            "constraint_id": "W1",
            "item_id": "I1",
            "transition": "repeat",
            "requires_prior_transition": "require_repeat",
        },
        {
            "constraint_id": "W2",
            "item_id": "T1",
            "transition": "initiate",
            "requires": {"item_id": "P1", "state": "active_confirmed"},
        },
    ],
    "valid_alternative_paths": [],
    "integration_types": ["DEMO"],
    "reasoning_patterns": ["DEMO"],
    "mechanism_complexity": 2,
    "complexity_components": {
        "tracked_item_count": 4,
        "evidence_event_count": 3,
        "competing_hypothesis_count": 1,
    },
    "annotation_confidence": "high",
}


def edit_record(record, changes):
    """Return a copy with each dotted path set to its value, or removed if that is `DELETE`."""
    record = copy.deepcopy(record)
    for dotted_path, value in changes.items():
        *parent_keys, last_key = (
            int(key) if key.isdecimal() else key for key in dotted_path.split(".")
        )
        parent = record
        for key in parent_keys:
            parent = parent[key]
        if value is DELETE:
            del parent[last_key]
        else:
            parent[last_key] = value
    return record


TWIN = edit_record(
    CASE,
    {
        "scenario_id": "B",
        "prior_state.C1": "historical",
        "gold_final_state.C1": "historical",
        "gold_transition_path.C1": make_path("historical historical historical"),
    },
)


def make_correct_prediction(case):
    """Return the correct prediction, built without the plugin."""
    prefixed = ("final_state", "transition_path", "final_transition")
    unprefixed = ("scenario_id", "evidence_role_by_event", "decisive_evidence")
    unprefixed += ("minimal_decisive_subsets", "changed_items", "preserved_items")
    return {name: case[f"gold_{name}"] for name in prefixed} | {
        name: case[name] for name in unprefixed
    }


def score_pair(changes, gold_changes=None, **options):
    """Score the correct answers with `changes` against `CASE` with `gold_changes`."""
    case = edit_record(CASE, gold_changes or {})
    predictions = [
        edit_record(make_correct_prediction(case), changes),
        make_correct_prediction(TWIN),
    ]
    return benchrun.score("cmesi", [case, TWIN], predictions, **options)


def score_case(changes, gold_changes=None):
    return score_pair(changes, gold_changes).cases[0].metrics


def get_imperfect_metrics(changes, gold_changes=None):
    """Return the metrics below 1, except for the two summary metrics and the floor."""
    skipped = (FLOOR_METRIC, "composite", "complete_reconstruction")
    return {
        name: value
        for name, value in score_case(changes, gold_changes).items()
        if value != 1 and name not in skipped
    }


def get_metric_values(report):
    return {name: metric.value for name, metric in report.metrics.items() if name != FLOOR_METRIC}


def score_baseline(name, gold=GOLD):
    return benchrun.score("cmesi", gold, list(benchrun.baseline("cmesi", gold, name)))
