"""`triagebench` on the authors' v0.1 layout, with a small model-written release."""

import hashlib
import json
import pickle
from pathlib import Path

import pytest
from scipy.stats import binomtest

import benchrun
from benchrun.benchmarks.job import create_job
from helpers import read_jsonl, write_file
from plugins.triagebench.triagebench_helpers import ASK, ASSESS, get_metric_values

PLUGIN = "triagebench"
CANDIDATES = {
    "11": (ASK, {"text": "Is the skin around it hot?"}),
    "12": (ASK, {"text": "When did it happen?"}),
    "21": (ASSESS, {"summary": "Go to hospital.", "time_frame": "now"}),
    "22": (ASSESS, {"summary": "Look after it at home."}),
}
REFERENCES = {
    "burn-1": "11",
    "burn-2": "12",
    "burn-3": "21",
    "bite-1": "21",
    "bite-2": "22",
    "bite-3": "11",
}
PAIRS = [("burn-1", "burn-2"), ("burn-1", "burn-3"), ("bite-1", "bite-2"), ("bite-1", "bite-3")]
# Both burn questions are swapped, `burn-3` and `bite-1` are right, and `bite-2` is not offered.
PARTIAL = {"burn-1": "12", "burn-2": "11", "burn-3": "21", "bite-1": "21", "bite-2": "99"}


def make_action(target):
    return {"action_type": CANDIDATES.get(target, [ASSESS])[0], "target_node_id": target}


def make_predictions(targets):
    return [{"case_id": case_id} | make_action(target) for case_id, target in targets.items()]


def make_cases():
    cases = []
    for case_id, target in REFERENCES.items():
        family, number = case_id.split("-")
        turns = [
            ("patient", f"I have a {family}."),
            ("assistant", "How wide is it?"),
            ("patient", f"{number} cm."),
        ]
        cases.append(
            {
                "case_id": case_id,
                "benchmark_version": "v0.1",
                "geography": "GB",
                "language": "en-GB",
                "pathway": {"family": family},
                "dialogue_prefix": [{"role": role, "content": text} for role, text in turns],
                "candidates": [
                    make_action(key) | {"content": content}
                    for key, (_, content) in CANDIDATES.items()
                ],
                "reference": make_action(target),
            }
        )
    return cases


def make_pairs():
    return [
        {
            "pair_id": f"p{index}",
            "baseline": {"case_id": first},
            "counterfactual": {"case_id": second},
            "expected_effect": {
                "destination_changed": True,
                "transition_kind_changed": index in (1, 3),
            },
        }
        for index, (first, second) in enumerate(PAIRS)
    ]


def write_release(cases=None, pairs=None):
    files = {
        "cases.jsonl": cases or make_cases(),
        "counterfactual-pairs.jsonl": pairs or make_pairs(),
    }
    hashes = {
        name: hashlib.sha256(Path(write_file(f"v01/{name}", rows)).read_bytes()).hexdigest()
        for name, rows in files.items()
    }
    counts = {"cases": 6, "counterfactual_pairs": 4}
    write_file("v01/manifest.json", json.dumps({"counts": counts, "file_sha256": hashes}))
    return "v01"


def test_protocol_equals_authors_result(reference_data):
    directory = reference_data / "triagebench-0.1"
    report = benchrun.score(PLUGIN, directory / "fixture", directory / "predictions.jsonl")
    assert report.details["protocol"] == json.loads((directory / "expected.json").read_text())
    assert report.value == pytest.approx(2 / 6)


@pytest.mark.parametrize("gold", ["v01", "v01/cases.jsonl"])
def test_partial_run_matches_hand_computed_values(gold):
    write_release()
    report = benchrun.score(PLUGIN, gold, make_predictions(PARTIAL))
    counts = {
        "exact_decision_accuracy": (2, 5),
        "current_action_accuracy": (4, 5),
        "target_node_accuracy": (2, 5),
        "next_question_accuracy": (0, 2),
        "assessment_route_accuracy": (2, 3),
        "counterfactual_pair_accuracy": (2, 3),  # p0 counts, although both its choices are wrong
        "valid_output_rate": (4, 5),
        "coverage": (5, 6),
    }
    rates = {name: correct / total for name, (correct, total) in counts.items()}
    expected = rates | {"accuracy": 2 / 6, "accuracy_by_group": 1 / 3}
    assert get_metric_values(report.metrics) == pytest.approx(expected)
    protocol = dict(report.details["protocol"])
    intervals = protocol.pop("confidence_intervals_95")
    assert protocol == rates | {
        "benchmark_version": "v0.1",
        "total_cases": 6,
        "submitted_cases": 5,
        "valid_predictions": 4,
        "total_pairs": 4,
        "evaluated_pairs": 3,
    }
    for name, (correct, total) in counts.items():
        low, high = binomtest(correct, total).proportion_ci(method="wilson")
        assert intervals[name] == pytest.approx({"low": low, "high": high}, abs=1e-4)


@pytest.mark.parametrize(
    ("change", "valid_count"),
    [({"target_node_id": 11}, 6), ({"action_type": ASSESS}, 5), ({"reason": "hot"}, 5)],
    ids=["integer target", "wrong type", "extra field"],
)
def test_prediction_validity_follows_authors_runner(change, valid_count):
    predictions = make_predictions(REFERENCES)
    predictions[0] |= change
    protocol = benchrun.score(PLUGIN, write_release(), predictions).details["protocol"]
    assert protocol["valid_predictions"] == valid_count
    assert protocol["target_node_accuracy"] == valid_count / 6


def test_blinded_inputs_and_template_use_authors_fields():
    benchrun.blind(PLUGIN, write_release(), output="inputs.jsonl")
    expected = make_cases()
    for case in expected:
        del case["reference"]
    assert read_jsonl("inputs.jsonl") == expected
    benchrun.template(PLUGIN, inputs="inputs.jsonl", output="blank.jsonl")
    blank = {"case_id": "burn-1", "action_type": None, "target_node_id": None}
    assert read_jsonl("blank.jsonl")[0] == blank


def test_baseline_and_explanation_use_authors_fields(cli):
    arguments = f"--plugin {PLUGIN} --gold {write_release()}"
    benchrun.baseline(PLUGIN, gold="v01", name="always-assess", output="p.jsonl")
    assert read_jsonl("p.jsonl") == make_predictions(dict.fromkeys(REFERENCES, "21"))
    output = cli(f"score {arguments} --predictions p.jsonl --explain burn-1").out
    assert "Is the skin around it hot? (11)" in output
    assert "Pairs: p0, p1" in output


def test_run_converts_letter_to_candidate():
    source = """
def reply(prompt):
    assert "C. Assessment: summary: Go to hospital.; time frame: now" in prompt
    return "C"
"""
    write_file("triage_model.py", source)
    report = benchrun.run(PLUGIN, write_release(), "python:triage_model:reply", "run")
    assert report.counts.scored == 6
    assert benchrun.score(PLUGIN, "v01", "run").value == pytest.approx(2 / 6)


def test_lock_covers_pairs():
    write_release()
    write_file(
        "v01/release.yaml", f"plugin: {PLUGIN}\nversion: '1'\nsplits: {{test: cases.jsonl}}\n"
    )
    benchrun.freeze("v01")
    assert benchrun.check("v01").ok
    pairs = make_pairs()
    pairs[0]["counterfactual"]["case_id"] = "bite-2"
    pairs[0]["expected_effect"]["transition_kind_changed"] = True
    write_release(pairs=pairs)
    assert benchrun.check("v01").checks["release.lock"] == "failed"


@pytest.mark.parametrize(
    ("file", "change", "check"),
    [
        ("cases", {"reference": make_action("99")}, "reference_is_offered"),
        (
            "cases",
            {"candidates": [make_action("11") | {"content": {}}] * 2},
            "candidates_are_distinct",
        ),
        ("cases", {"reference": make_action("12")}, "effects_match_references"),
        ("pairs", {"baseline": {"case_id": "absent"}}, "pairs_name_cases"),
        ("pairs", {"baseline": {"case_id": "burn-2"}}, "pairs_name_cases"),
        ("pairs", {"counterfactual": {"case_id": "burn-3"}}, "pairs_are_distinct"),
        ("pairs", {"pair_id": "p1"}, "pairs_name_cases"),
        ("pairs", {"expected_effect": {}}, "pairs_name_cases"),
    ],
)
def test_invariant_reports_invalid_release(file, change, check):
    rows = {"cases": make_cases(), "pairs": make_pairs()}
    rows[file][0] |= change
    findings = benchrun.validate(PLUGIN, write_release(**rows)).findings
    assert any(
        finding.check.endswith(check) and finding.severity == "error" for finding in findings
    )


def test_score_rejects_file_with_wrong_hash():
    write_release()
    write_file("v01/counterfactual-pairs.jsonl", make_pairs()[::-1])
    with pytest.raises(benchrun.DataError) as raised:
        benchrun.score(PLUGIN, "v01", make_predictions(REFERENCES))
    assert "counterfactual-pairs.jsonl the SHA-256" in raised.value.findings[0].message


def test_list_of_records_selects_variant_and_iterator_is_rejected():
    assert benchrun.score(PLUGIN, make_cases(), make_predictions(REFERENCES)).value == 1
    with pytest.raises(benchrun.UsageError, match=r"cases\.jsonl"):
        benchrun.validate(PLUGIN, iter(make_cases()))


def test_worker_loads_same_variant():
    job = pickle.loads(pickle.dumps(create_job(PLUGIN, cases=write_release())))
    assert "counterfactual_pair_accuracy" in job.benchmark.metrics


@pytest.mark.slow
def test_audit_passes():
    result = benchrun.audit(PLUGIN, write_release(), trials=2)
    assert (result.ok, result.caught["predictions"].share) == (True, 1)
