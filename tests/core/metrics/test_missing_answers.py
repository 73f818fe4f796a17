"""No metric improves when predictions go missing, and each works with the oracle and the audit."""

from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

import benchrun
from benchrun.auditing.harness import Harness
from benchrun.benchmarks.gold import load_valid_gold
from benchrun.benchmarks.job import create_job
from benchrun.hooks.manager import get_builtin_manager
from benchrun.readers.sources import open_source
from helpers import ACCURACY, declare_benchmark, make_gold, write_file

TYPES = {
    metric_type.name: metric_type
    for metric_type in get_builtin_manager().collect("benchrun_metric_types", benchrun.MetricType)
}
TEXTS = st.lists(st.sampled_from(["red", "green", "blue"]), min_size=4, max_size=7).map(" ".join)
VALUES = {
    "label": st.sampled_from("abc"),
    "class": st.sampled_from("aabc"),
    "text": TEXTS,
    "quote": TEXTS,
    "number": st.integers(-3, 3),
    "probability": st.sampled_from([0, 0.1, 0.15, 0.5, 0.9, 1]),
    "grade": st.booleans(),
    "list": st.lists(st.sampled_from("abc"), max_size=3),
    "set": st.lists(st.sampled_from("abc"), max_size=3),
    "tags": st.lists(st.sampled_from(["O", "B-P", "I-P", "B-L"]), min_size=3, max_size=3),
    "mapping": st.fixed_dictionaries({"key": st.sampled_from("ab")}),
}
TRUTHS = VALUES | {"probability": st.booleans()}
NAMES = sorted(TYPES)


def declare_builtin_metric(name):
    metric_type = TYPES[name]
    keys = ACCURACY | {"type": name}
    if metric_type.takes == "text":
        pytest.importorskip("rouge_score" if name == "rouge_l" else "sacrebleu")
    if metric_type.takes == "grade":
        del keys["gold"]
    if metric_type.takes == "class" and metric_type.parameters:
        keys["positive"] = "a"
    labels = {"labels": [*"abc"]} if metric_type.takes in ("class", "set") else {}
    return declare_benchmark(metrics={"m": keys}, **labels)


def assert_never_improves(job, cases, predictions, metric_type):
    """Remove the predictions one at a time, and assert that the metric never improves."""
    harness = Harness(job, load_valid_gold(job, open_source(cases, "gold")))
    loaded = list(harness.gold.read_cases())
    answered = list(map(harness.score, loaded, predictions, strict=True))
    missing = [harness.score(case, None) for case in loaded]
    values = [
        harness.compute_metrics(missing[:n] + answered[n:])["m"] for n in range(len(cases) + 1)
    ]
    sign = 1 if metric_type.better == "higher" else -1
    defined = [sign * value for value in values if value is not None]
    assert all(later <= earlier + 1e-12 for earlier, later in pairwise(defined))
    assert values[-1] in (None, metric_type.range[0 if sign == 1 else 1])


@pytest.mark.parametrize("name", NAMES)
def test_metric_never_improves_with_missing_predictions(name):
    job = create_job(declare_builtin_metric(name))
    takes = TYPES[name].takes

    @given(st.lists(st.tuples(TRUTHS[takes], VALUES[takes]), min_size=3, max_size=7))
    def check(pairs):
        cases = make_gold(*(truth for truth, _ in pairs))
        predictions = [{"answer": answer} for _, answer in pairs]
        assert_never_improves(job, cases, predictions, TYPES[name])

    check()


def test_micro_f1_never_improves_without_answer_of_non_labels():
    plugin = declare_builtin_metric("micro_f1")
    gold = make_gold(["a"], ["b"])
    predictions = [{"answer": [*"uvwxyz"]}, {"answer": ["b"]}]
    assert_never_improves(create_job(plugin), gold, predictions, TYPES["micro_f1"])
    rows = [
        prediction | {"id": case["id"]} for prediction, case in zip(predictions, gold, strict=True)
    ]
    # One hit, and an error for each of the three labels: 2 / (2 + 3).
    assert benchrun.score(plugin, gold, rows).value == pytest.approx(0.4)


@pytest.mark.parametrize("name", [name for name in NAMES if TYPES[name].takes == "probability"])
def test_confidence_metric_never_improves_with_missing_predictions(name):
    confidence = {"type": name, "of": "accuracy", "prediction": "confidence"}
    job = create_job(declare_benchmark(metrics={"accuracy": ACCURACY, "m": confidence}))

    @given(st.lists(st.tuples(VALUES["label"], VALUES["probability"]), min_size=3, max_size=7))
    def check(rows):
        predictions = [
            {"answer": answer, "confidence": probability} for answer, probability in rows
        ]
        assert_never_improves(job, make_gold(*"a" * len(rows)), predictions, TYPES[name])

    check()


def test_audit_passes_with_all_answer_kinds():
    def declare_field_metric(name, field, **keys):
        return {"type": name, "gold": field, "prediction": f"my_{field}", **keys}

    metrics = {
        "accuracy": ACCURACY,
        "mcc": ACCURACY | {"type": "mcc"},
        "ece": {"type": "calibration_error", "of": "accuracy", "prediction": "confidence"},
        "auroc": declare_field_metric("auroc", "event", positive="sick"),
        "log_loss": declare_field_metric("log_loss", "event", positive="sick"),
        "f1": declare_field_metric("token_f1", "quote"),
        "spans": declare_field_metric("span_f1", "tags"),
        "sets": declare_field_metric("micro_f1", "set"),
        "rank": declare_field_metric("spearman", "number"),
        "grade": {"type": "value", "prediction": "grade", "range": [1, 10]},
        "by_ward": {"of": "accuracy", "over": "slice", "slice": "ward"},
        "pass_at_1": {"of": "accuracy", "over": "repeats", "combine": "any", "k": 1},
        "vote": {"of": "accuracy", "over": "repeats", "combine": "majority"},
    }
    cases = make_gold(
        *"abc" * 2,
        event=["sick", "well"] * 3,
        quote=[["red fox"], []] * 3,
        tags=[["B-P", "O"], ["O", "B-L"]] * 3,
        set=[["x"], ["x", "y"]] * 3,
        number=range(6),
        ward=[*"nnnnss"],
    )
    plugin = declare_benchmark(metrics=metrics)
    path = write_file("gold.jsonl", cases)
    findings = benchrun.audit(plugin, path).findings
    assert [str(finding) for finding in findings if finding.severity == "error"] == []
    description = benchrun.describe(plugin)
    assert description.metrics["grade"] == "value of grade"
    assert "" not in description.hidden
