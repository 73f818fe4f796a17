"""`conformance` fails a defective benchmark, and `Bench` runs one on inline records."""

import pytest

import benchrun
from benchrun.testing import Bench, bench_fixture, conformance
from helpers import declare_benchmark, make_gold

bench = bench_fixture("medbench")
DECLARATION = """
    name: mine
    version: 1
    visible: [text]
    answers: {answer: {gold: level}}
    metrics: {right: {}}
"""
SCORER = """
@benchrun.hookimpl
def benchrun_score(case, prediction):
    return benchrun.Score({{"right": {}}})
"""
CORRECT_SCORER = SCORER.format('prediction.get("answer") == case["level"]')
HOOK = CORRECT_SCORER + "@benchrun.hookimpl\ndef benchrun_"


@pytest.mark.parametrize(
    ("source", "test"),
    [
        (SCORER.format("0.5"), "the_oracle_is_best"),
        (SCORER.format("0.5 if prediction.get('answer') == case['level'] else 1"), "damage"),
        (SCORER.format("prediction.get('answer', '').lower() == case['level']"), "nonsense"),
        (HOOK + "blind(case): return case", "hidden_fields_stay_hidden"),
        (HOOK + "template(): return {'answer': 'a'}", "a_blank_is_worst"),
        (HOOK + "explain(prediction): return [prediction['answer']]", "nonsense"),
        (HOOK + "baselines(): return [benchrun.Baseline('b', lambda v: {'answer': ''})]", "every"),
        (HOOK + "validate(): return [benchrun.invariant()(lambda case: ['bad'])]", "gold_is_valid"),
    ],
)
def test_conformance_fails_injected_defect(install, source, test):
    def run(plugin):
        suite = conformance(plugin, make_gold(*"abab"))()
        (name,) = [name for name in dir(suite) if name.startswith(f"test_{test}")]
        getattr(suite, name)()

    run(install("correct", CORRECT_SCORER, DECLARATION))
    with pytest.raises((pytest.fail.Exception, benchrun.PluginError)):
        run(install("mine", source, DECLARATION))


def test_bench_accepts_inline_records_without_example():
    inline_bench = Bench(declare_benchmark(labels=["a", "b"], pair="twin"))
    case = {"id": 1, "twin": 1, "text": "t", "level": "a"}
    assert inline_bench.blind(case) == {"text": "t"}
    assert inline_bench.score(case, {"answer": " A"}).metrics == {"accuracy": 1}
    assert inline_bench.score(case, {"answer": "c"}).status == "invalid"
    assert inline_bench.score(case, None).status == "missing"
    assert (inline_bench.faults(case), list(inline_bench.faults([case]))) == ({}, ["gold.pairs"])
    with pytest.raises(benchrun.DataError, match="not in `labels`"):
        inline_bench.score(case | {"level": "z"}, {})


def test_bench_infers_labels_from_all_gold():
    inline_bench = Bench(declare_benchmark(), make_gold("Co", "CO"))
    assert inline_bench.score(inline_bench.case(), {"answer": "CO"}).metrics == {"accuracy": 0}


def test_bench_accepts_inline_cases_for_directory_benchmark(bench):
    case = bench.case()
    assert bench.score(case, bench.oracle(case)).metrics == {"case_accuracy": 1}
    assert "references_name_options" in bench.faults(bench.case(**{"reference.label": "Z"}))
    with pytest.raises(benchrun.DataError, match="no score"):
        bench.score(case, None)
