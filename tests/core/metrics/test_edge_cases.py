"""Edge cases of metric types, including badly written ones, never silently give a wrong score."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rapidfuzz.distance import LCSseq

import benchrun
from helpers import (
    ACCURACY,
    declare_benchmark,
    declare_metric,
    make_gold,
    make_predictions,
    write_file,
)


def register_types(*arguments):
    type_sources = ", ".join(f"benchrun.MetricType(name='t', {argument})" for argument in arguments)
    hook = "import benchrun\n@benchrun.hookimpl\ndef benchrun_metric_types():\n"
    return benchrun.extensions(write_file("house.py", f"{hook}    return [{type_sources}]\n"))


def test_pair_with_unanswered_case_fails_combine_all():
    both = {"of": "m", "over": "pair", "combine": "all"}
    plugin = declare_benchmark(
        pair="u", metrics={"m": ACCURACY | {"answered_only": True}, "both": both}
    )
    report = benchrun.score(
        plugin, make_gold(*"abab", u=[1, 1, 2, 2]), make_predictions("a", None, "a", "a")
    )
    assert report.metrics["both"].value == 0


RATE_POOL = "pool=lambda s: s.get('r', 0) / s['n'] if 'n' in s else None"


def test_type_that_skips_unanswered_cases_has_no_value():
    with register_types(
        f"takes='label', counts=lambda g, a: {{'n': a is not None, 'r': g == a}}, {RATE_POOL}"
    ):
        report = benchrun.score(declare_metric("t"), make_gold(*"abab"), make_predictions("a", "b"))
    assert report.value is None
    assert "missing or invalid answer" in report.metrics["m"].reason


def test_mutating_arguments_does_not_affect_other_metrics():
    metrics = {"t": ACCURACY | {"type": "t"}, "s": ACCURACY | {"type": "sequence_similarity"}}
    with register_types("takes='list', score=lambda g, a: a.sort() or float(g == a)"):
        report = benchrun.score(
            declare_benchmark(metrics=metrics), make_gold(["a", "b"]), make_predictions(["b", "a"])
        )
    assert report.metrics["s"].value == 0.5


def test_pool_is_not_called_with_empty_totals():
    counts = "counts=lambda g, a: {'n': 1, 'r': g == a}"
    with register_types(f"takes='label', {counts}, pool=lambda s: s.get('r', 0) / s['n']"):
        report = benchrun.score(
            declare_metric("t", answered_only=True), make_gold(*"abab"), make_predictions(*"aba")
        )
    assert (report.value, report.metrics["m"].n) == (1, 3)


def test_invalid_parameter_schema_error_names_plugin():
    source = "takes='label', score=lambda g, a, k: 1, parameters={'k': {'type': 'int'}}"
    with pytest.raises(benchrun.PluginError, match="house"), register_types(source):
        benchrun.score(declare_metric("t", k=1), make_gold("a"), make_predictions("a"))


@given(*[st.lists(st.integers(0, 8), max_size=8, unique=unique) for unique in (True, False)])
def test_sequence_similarity_matches_rapidfuzz_for_distinct_items(ranking, answer):
    total = len(ranking) + len(answer)
    expected = 2 * LCSseq.similarity(ranking, answer) / total if total else 1
    assert benchrun.sequence_similarity(ranking, answer) == expected
