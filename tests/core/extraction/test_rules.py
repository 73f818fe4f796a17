"""The rules `verbatim` and `pattern`, and `extraction_method`, in whole commands."""

import json

import pytest

import benchrun
from benchrun.datatypes.benchmark import Extraction
from helpers import ACCURACY, declare_benchmark, make_gold, make_predictions, write_file

AUTO = {"prediction": {"answer": "auto"}}
NUMERIC = {"accuracy": ACCURACY | {"type": "numeric_match"}}
PROGRAM = '    return "**a**"\n'
HOOK = """
@benchrun.hookimpl
def benchrun_score(case, prediction):
    return benchrun.Score({"exact": float(prediction.get("answer") == case["level"])})
"""
HOOK_DECLARATION = """
name: hooked
version: "1"
visible: [text]
answers: {answer: {}}
metrics: {exact: {}}
"""


def make_replies(*texts):
    return [{"id": f"c{index}", "$reply": text} for index, text in enumerate(texts, 1)]


def get_methods(report):
    return [case.extraction_method for case in report.cases]


@pytest.mark.parametrize("metric_type", ["chrf", "rouge_l"])
def test_whole_text_metric_defaults_to_verbatim(metric_type):
    text = '"She asked him."\nAnswer: no. He left.'
    metrics = {"m": ACCURACY | {"type": metric_type}}
    replies = make_replies(f"<think>Hmm.</think>\n{text}", json.dumps({"answer": text}))
    report = benchrun.score(declare_benchmark(metrics=metrics), make_gold(text, text), replies)
    assert [case.predicted["answer"] for case in report.cases] == [text, text]
    assert get_methods(report) == ["verbatim", "json"]


@pytest.mark.parametrize(
    "rule",
    [
        "",
        "extract: {prediction: {answer: verbatim}}",
        "extract: {prediction: {answer: {pattern: '(?s).+'}}}",
    ],
)
def test_hook_receives_reply_unchanged(install, rule):
    install("hooked", HOOK, HOOK_DECLARATION + rule)
    texts = [PROGRAM, '{"answer": "x"}', '"Answer: B"']
    replies = make_replies(*(f"<think>Hmm.</think>\n\n{text}" for text in texts), "<think>Hmm")
    report = benchrun.score("hooked", make_gold(*texts, "x"), replies)
    assert [case.metrics["exact"] for case in report.cases] == [1, 1, 1, 0]


def test_run_does_not_ask_for_json_under_verbatim(install):
    install("hooked", HOOK, HOOK_DECLARATION)
    write_file(
        "program_model.py",
        f"def reply(prompt):\n    return 'JSON' if 'JSON' in prompt else {PROGRAM!r}\n",
    )
    benchrun.run(
        "hooked", model="python:program_model.py:reply", gold=make_gold(PROGRAM), output="run"
    )
    report = benchrun.score("hooked", make_gold(PROGRAM), "run")
    assert (report.value, get_methods(report)) == (1, ["verbatim"])


@pytest.mark.parametrize(("sees_reasoning", "status"), [(False, "invalid"), (True, "scored")])
def test_pattern_sees_reasoning_only_on_request(sees_reasoning, status):
    rule = {"pattern": r"answer is (\d+)", "reasoning": sees_reasoning}
    benchmark = declare_benchmark(metrics=NUMERIC, extract={"prediction": {"answer": rule}})
    report = benchrun.score(
        benchmark, make_gold(19), make_predictions("<think>The answer is 19.</think>20")
    )
    assert report.cases[0].status == status


@pytest.mark.parametrize("rule", [{"reasoning": True}, {"verbatim": True, "pattern": "."}])
def test_contradictory_rule_is_rejected(rule):
    with pytest.raises(benchrun.BenchrunError, match="`pattern`"):
        benchrun.score(
            declare_benchmark(extract={"prediction": {"answer": rule}}),
            make_gold("A"),
            make_predictions("A"),
        )


def test_rule_without_flags_serializes_as_released():
    expected = {"field": "a", "source": "b", "pattern": None, "match": "last"}
    assert Extraction(field="a", source="b").serialize() == expected
    assert Extraction(field="a", source="b", verbatim=True).serialize() != expected


@pytest.mark.parametrize(
    ("metric", "levels"),
    [
        ({"type": "value", "prediction": "answer", "range": [1, 10]}, (0, 0)),
        (ACCURACY | {"type": "numeric_match"}, (10, 7)),
        (ACCURACY, (10, 7)),
    ],
)
def test_rating_uses_scale_of_metric_or_gold(metric, levels):
    replies = make_replies("10/10", "Answer: 7/10")
    report = benchrun.score(declare_benchmark(metrics={"m": metric}), make_gold(*levels), replies)
    assert [case.predicted["answer"] for case in report.cases] == [10, 7]


def test_report_gives_score_without_inferred_answers():
    replies = make_predictions(
        "18", "The answer is 18.", "She has 9. So she makes $18.", "No idea."
    )
    report = benchrun.score(
        declare_benchmark(metrics=NUMERIC, extract=AUTO), make_gold(18, 18, 18, 18), replies
    )
    assert get_methods(report) == ["whole", "statement", "inferred", "none"]
    assert (report.value, report.replies.inferred, report.replies.without_inferred) == (
        0.75,
        1,
        0.5,
    )
    assert "0.500" in next(line for line in report.render().splitlines() if "inferred" in line)
    assert "statement" in report.render("csv")


def test_score_without_inferred_answers_is_omitted_when_equal():
    report = benchrun.score(
        declare_benchmark(metrics=NUMERIC), make_gold(20), make_replies("So she makes $18.")
    )
    assert (report.replies.inferred, report.replies.without_inferred) == (1, None)


def test_private_report_omits_score_without_inferred_answers():
    replies = make_replies(*["18"] * 29, "So she makes $18.")
    report = benchrun.score(
        declare_benchmark(metrics=NUMERIC), make_gold(*[18] * 30), replies, private=True
    )
    assert report.replies.without_inferred is None


def test_method_is_recorded_for_each_repeat_of_a_run():
    write_file("prose_model.py", "def reply(prompt):\n    return 'So she makes $18.'\n")
    benchmark = declare_benchmark(metrics=NUMERIC)
    benchrun.run(
        benchmark, model="python:prose_model.py:reply", gold=make_gold(18), output="run", repeats=2
    )
    (case,) = benchrun.score(benchmark, make_gold(18), "run").cases
    assert [repeat.extraction_method for repeat in case.repeats] == ["inferred", "inferred"]


def test_method_is_recorded_for_harness_log():
    sample = {"target": "18", "filter": "none", "metrics": [], "doc": {}, "arguments": {}}
    log = [
        sample | {"doc_id": index, "resps": [[reply]], "filtered_resps": [extracted]}
        for index, (reply, extracted) in enumerate([("Answer: 18", "18"), ("9, 18 or 20", "18")])
    ]
    benchmark = declare_benchmark(id="$row", metrics=NUMERIC)
    report = benchrun.score(benchmark, make_gold(18, 18), write_file("samples.jsonl", log))
    assert get_methods(report) == ["statement", "given"]
