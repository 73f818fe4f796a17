"""Metric types from a plugin or an extension work wherever the built-in ones do."""

import json
import os
import shutil
import subprocess
import sys
from math import sqrt
from pathlib import Path

import pytest

import benchrun
from benchrun.testing import Bench
from helpers import (
    ACCURACY,
    MACRO_F1,
    declare_benchmark,
    declare_metric,
    get_status_counts,
    make_gold,
    make_predictions,
    write_file,
)

EXTENSION_SOURCE = """
import benchrun

def match_prefix(gold, answer, length):
    return float(gold[:length] == answer[:length])

def count_hits(gold, answer, positive):
    return {"positives": int(gold == positive), "hits": int(gold == answer == positive)}

def compute_recall(totals, positive):
    return totals.get("hits", 0) / totals["positives"] if "positives" in totals else None

def count_squares(gold, answer):
    return {"square": (gold - answer) ** 2, "n": 1}

def compute_rmse(totals):
    return (totals.get("square", 0) / totals["n"]) ** 0.5 if "n" in totals else None

@benchrun.hookimpl
def benchrun_metric_types():
    Type, length = benchrun.MetricType, {"type": "integer", "minimum": 1, "default": 3}
    error = {"takes": "number", "range": (0, None), "better": "lower"}
    return [
        Type(name="prefix", takes="text", score=match_prefix, parameters={"length": length}),
        Type(
            name="my_hits", takes="class", counts=count_hits, pool=compute_recall,
            parameters={"positive": {}},
        ),
        Type(name="custom_mae", score=lambda gold, answer: abs(gold - answer), **error),
        Type(name="custom_rmse", counts=count_squares, pool=compute_rmse, **error),
        Type(
            name="capped", takes="number", range=(0, 10), better="lower",
            score=lambda gold, answer: min(10, abs(gold - answer)),
        ),
    ]
"""
CODES = make_gold("E11.9", "E11.2", "I10.0", "J45.1", ward=["n", "n", "s", "s"])
PREDICTED_CODES = make_predictions("E11.2", "E11.2", "I10.9", "K00.0")
CLASSES = make_gold(*"aaaabb", ward=list("nnnsss"))
NUMBERS = make_gold(10, 20, 30, 40, ward=["n", "n", "s", "s"])
ESTIMATES = make_predictions(10, 20, 36, 32)


def make_extension_source(arguments):
    hook = "@benchrun.hookimpl\ndef benchrun_metric_types():\n"
    return f"import benchrun\n{hook}    return [benchrun.MetricType({arguments})]\n"


def make_metric_config(metric_type, **keys):
    return ACCURACY | {"type": metric_type} | keys


@pytest.fixture
def loaded_extension():
    with benchrun.extensions(write_file("house.py", EXTENSION_SOURCE)):
        yield


@pytest.fixture(params=["plugin", "extension"])
def benchmark(request, install):
    """Return a function that declares a benchmark with types from a plugin or an extension."""

    def declare(source=EXTENSION_SOURCE, **keys):
        if request.param == "plugin":
            return install(
                "house", source, Path(declare_benchmark(name="house", **keys)).read_text()
            )
        install("house", source, group="extensions")
        return declare_benchmark(**keys)

    return declare


def test_per_case_type_gets_stderr_and_slices(benchmark):
    metrics = {
        "three": make_metric_config("prefix"),
        "five": make_metric_config("prefix", length=5),
    }
    report = benchrun.score(benchmark(metrics=metrics, slices=["ward"]), CODES, PREDICTED_CODES)
    assert (report.value, report.metrics["five"].value, report.findings) == (0.75, 0.25, [])
    assert report.metrics["three"].stderr == pytest.approx(0.25)
    assert [ward.metrics["three"].value for ward in report.slices["ward"].values()] == [1, 0.5]


def test_pooled_type_counts_missing_answers(benchmark):
    metrics = {name: make_metric_config("my_hits", positive=name) for name in "ab"}
    plugin = benchmark(metrics=metrics, slices=["ward"])
    report = benchrun.score(plugin, CLASSES, make_predictions("a", "b", None, "a", "b"))
    assert (report.value, report.metrics["b"].value, get_status_counts(report)) == (
        0.5,
        0.5,
        (4, 1, 1),
    )
    assert [ward.metrics["a"].value for ward in report.slices["ward"].values()] == [1 / 3, 1]
    assert [ward.metrics["b"].value for ward in report.slices["ward"].values()] == [None, 0.5]


@pytest.mark.parametrize(
    ("takes", "level", "answer", "expected"),
    [
        ("label", "Paris", " paris", ("Paris", "Paris")),
        ("label", ["a", "b"], "b", (["a", "b"], "b")),
        ("class", ["a"], "A", ("a", "a")),
        ("text", "Paris", " paris ", ("Paris", " paris ")),
        ("text", ["x y", "z"], 7, (["x y", "z"], "7")),
        ("number", 2.5, "3", (2.5, 3)),
        ("list", ["a", "b"], ["B", "c"], (["a", "b"], ["b", "c"])),
        ("mapping", {"bp": "low"}, {"BP": "low"}, ({"bp": "low"}, {"bp": "low"})),
    ],
    ids=["label", "any label", "class", "text", "any text", "number", "list", "mapping"],
)
def test_score_function_receives_normalized_values(takes, level, answer, expected):
    source = make_extension_source(
        f"name='probe', takes='{takes}', score=lambda *args: args == {expected}"
    )
    with benchrun.extensions(write_file("house.py", source)):
        assert (
            benchrun.score(
                declare_metric("probe"), make_gold(level), make_predictions(answer)
            ).value
            == 1
        )


@pytest.mark.parametrize(
    ("takes", "level", "answer"),
    [("label", "a", ["a"]), ("text", "a", {"a": 1}), ("number", 1, "one"), ("list", ["a"], 1)],
    ids=["label", "text", "number", "list"],
)
def test_answer_of_wrong_kind_is_invalid_and_not_scored(takes, level, answer):
    source = make_extension_source(f"name='probe', takes='{takes}', score=lambda *args: 1")
    with benchrun.extensions(write_file("house.py", source)):
        report = benchrun.score(
            declare_metric("probe"), make_gold(level, level), make_predictions(answer, level)
        )
    assert (report.value, get_status_counts(report)) == (0.5, (1, 0, 1))


@pytest.mark.usefixtures("loaded_extension")
@pytest.mark.parametrize(
    ("keys", "message"),
    [
        (make_metric_config("prefix", length=0), "length: 0 is less than the minimum of 1"),
        (make_metric_config("prefix", length="two"), 'length: "two" is not of type "integer"'),
        (make_metric_config("prefix", lenght=2), 'did you mean "length"'),
        (make_metric_config("prefix", tolerance=2), '"tolerance" does not apply to the metric "m"'),
        (make_metric_config("prefix", range=[0, 2]), '"range" does not apply to the metric "m"'),
        (make_metric_config("my_hits"), 'needs the key "positive"'),
        (make_metric_config("prefx"), 'did you mean "prefix"'),
    ],
    ids=[
        "too low",
        "wrong type",
        "misspelled",
        "another type's",
        "range",
        "absent",
        "unknown type",
    ],
)
def test_invalid_declaration_error_has_line_number(keys, message):
    with pytest.raises(benchrun.BenchrunError, match=rf"benchmark.yaml:\d+: .*{message}"):
        benchrun.score(declare_benchmark(metrics={"m": keys}), CODES, PREDICTED_CODES)


def test_type_is_unknown_without_extension(cli):
    write_file("house.py", EXTENSION_SOURCE)
    line = (
        f"score --plugin {declare_metric('prefix')} --gold {write_file('g', CODES)} --predictions"
    )
    assert "m 0.750" in cli(line, write_file("p", PREDICTED_CODES), "-p", "house.py").out
    run = cli(line, "p")
    assert (run.code, run.out) == (2, "")
    assert 'metric type "prefix"' in run.err


@pytest.mark.usefixtures("loaded_extension")
class TestLowerIsBetter:
    @pytest.mark.parametrize(("name", "value"), [("custom_mae", 3.5), ("custom_rmse", 5)])
    def test_unbounded_metric_has_interval(self, name, value):
        result = benchrun.score(declare_metric(name), NUMBERS, ESTIMATES).metrics["m"]
        assert (result.value, result.better) == (value, "lower")
        assert 0 <= result.ci95[0] < value < result.ci95[1]

    @pytest.mark.parametrize("name", ["custom_mae", "custom_rmse"])
    @pytest.mark.parametrize("last", [[], [None], ["many"]], ids=["missing", "blank", "invalid"])
    def test_unbounded_metric_is_null_with_unanswered_case(self, name, last):
        plugin = declare_benchmark(metrics={"m": make_metric_config(name)}, slices=["ward"])
        report = benchrun.score(plugin, NUMBERS, make_predictions(10, 20, 36, *last))
        assert report.value is None
        assert "1 missing or invalid answer" in report.metrics["m"].reason
        assert [ward.metrics["m"].value for ward in report.slices["ward"].values()] == [0, None]
        with pytest.raises(benchrun.GateError):
            benchrun.score(
                plugin, NUMBERS, make_predictions(10, 20, 36, *last), fail_over={"m": 100}
            )

    @pytest.mark.parametrize(("name", "value"), [("custom_mae", 2), ("custom_rmse", sqrt(12))])
    def test_answered_only_defines_unbounded_metric(self, name, value):
        report = benchrun.score(declare_metric(name, answered_only=True), NUMBERS, ESTIMATES[:3])
        assert (report.value, report.metrics["m"].n) == (pytest.approx(value), 3)

    def test_bounded_metric_gives_unanswered_case_upper_bound(self):
        assert (
            benchrun.score(declare_metric("capped"), NUMBERS, ESTIMATES[:3]).value == (6 + 10) / 4
        )

    def test_group_metrics_respect_direction(self):
        metrics = {
            "m": make_metric_config("custom_mae"),
            "exact": {"of": "m", "over": "group", "combine": "all"},
        }
        plugin = declare_benchmark(metrics=metrics, group="patient")
        cases = make_gold(10, 20, 30, 40, patient=["p", "q", "q", "q"])
        results = benchrun.score(plugin, cases, ESTIMATES).metrics
        assert (results["exact"].value, results["exact"].better) == (0.5, "higher")
        assert (results["m_by_group"].value, results["m_by_group"].better) == (14 / 3 / 2, "lower")
        results = benchrun.score(plugin, cases, ESTIMATES[:3]).metrics
        assert (results["exact"].value, results["m_by_group"].value) == (None, None)

    @pytest.mark.parametrize("name", ["custom_mae", "custom_rmse"])
    def test_compare_prefers_the_smaller_error(self, name):
        cases = make_gold(*range(30))
        near, far = (
            benchrun.score(
                declare_metric(name),
                cases,
                make_predictions(*(n + offset + n % 2 for n in range(30))),
            )
            for offset in (1, 5)
        )
        benchrun.compare(near, far, fail_on_regression=True)
        with pytest.raises(benchrun.GateError):
            benchrun.compare(far, near, fail_on_regression=True)


@pytest.mark.usefixtures("loaded_extension")
def test_runs_with_different_parameters_are_not_comparable():
    short, long = (
        benchrun.score(declare_metric("prefix", length=n), CODES, PREDICTED_CODES) for n in (3, 5)
    )
    with pytest.raises(benchrun.DataError):
        benchrun.compare(short, long)


@pytest.mark.parametrize(
    ("keys", "cases"),
    [
        (make_metric_config("prefix"), CODES),
        (make_metric_config("my_hits", positive="a"), CLASSES),
        (make_metric_config("custom_mae"), NUMBERS),
    ],
    ids=["prefix", "recall", "custom_mae"],
)
def test_describe_template_and_dry_run_support_custom_types(cli, keys, cases):
    write_file("house.py", EXTENSION_SOURCE)
    plugin = declare_benchmark(metrics={"custom": keys})
    flags = f"-p house.py --plugin {plugin} --gold {write_file('g', cases)}"
    assert "custom" in cli("describe --plugin benchmark.yaml -p house.py").out
    assert json.loads(cli(f"template {flags}").out.splitlines()[0]) == {"id": "c1", "answer": None}
    assert "text 1" in cli(f"run {flags} --model openai:none --dry-run").out


@pytest.mark.slow
def test_audit_passes_with_extension_types(cli):
    write_file("house.py", EXTENSION_SOURCE)
    plugin = declare_benchmark(
        metrics={name: make_metric_config(name) for name in ("custom_mae", "custom_rmse", "capped")}
    )
    run = cli(f"audit -p house.py --plugin {plugin} --gold {write_file('g', NUMBERS)} --trials 2")
    assert run.code == 0, run.out + run.err


@pytest.mark.slow
def test_worker_processes_load_custom_types(benchmark, monkeypatch):
    # Without this, a short run finishes before any worker starts.
    monkeypatch.setattr("benchrun.parallel.mapping.WORKER_START_DELAY_SECONDS", 0)
    source = "import os\n" + make_extension_source(
        f"name='in_worker', takes='text', score=lambda *args: os.getpid() != {os.getpid()}"
    )
    metrics = {"accuracy": ACCURACY, "in_worker": make_metric_config("in_worker")}
    levels = [f"level {n}" for n in range(3000)]
    cases = write_file("g.jsonl", make_gold(*levels))
    predictions = write_file("p.jsonl", make_predictions(*levels[:1500], *levels[:1500]))
    report = benchrun.score(benchmark(source, metrics=metrics), cases, predictions, jobs=2)
    assert report.value == 0.5
    assert report.metrics["in_worker"].value > 0


def test_builtin_type_cannot_be_overridden(benchmark):
    source = make_extension_source("name='exact_match', takes='label', score=lambda *args: 1")
    with pytest.raises(benchrun.PluginError, match=r"house failed .* exact_match"):
        benchrun.score(benchmark(source), CODES, PREDICTED_CODES)


@pytest.mark.parametrize(
    ("functions", "message"),
    [
        ("score=lambda *args: 1 / 0", "ZeroDivisionError"),
        ("score=lambda *args: 2", "outside its declared range"),
        ("score=lambda *args: float('nan')", "finite number"),
        ("score=lambda *args: None", "expected a number for every answer"),
        ("counts=lambda *args: 1, pool=len", "expected Mapping"),
        ("counts=lambda *args: {'n': float('inf')}, pool=len", "finite numbers"),
        ("counts=lambda *args: {'n': 1}, pool=lambda sums: sums['n']", "outside its declared"),
        ("counts=lambda *args: {'n': 1}, pool=lambda sums: 1 / 0", "ZeroDivisionError"),
        ("counts=lambda *args: {}", "either `score`, or both"),
    ],
    ids=[
        "score crashes",
        "score too high",
        "score NaN",
        "score None",
        "counts no mapping",
        "counts infinite",
        "pool too high",
        "pool crashes",
        "no pool",
    ],
)
def test_metric_type_error_names_plugin(benchmark, functions, message):
    source = make_extension_source(f"name='mine', takes='label', {functions}")
    plugin = benchmark(source, metrics={"m": make_metric_config("mine")})
    with pytest.raises(benchrun.PluginError, match=rf"(?s)house.*{message}"):
        benchrun.score(plugin, CODES, PREDICTED_CODES)


def test_new_metrics_module_registers_builtin_type():
    shutil.copytree(Path(benchrun.__file__).parent, "copy/benchrun")
    write_file(
        "copy/benchrun/metrics/initials.py",
        "from benchrun.hooks.markers import hookimpl\n"
        "from benchrun.metrics.registry import MetricType\n"
        "@hookimpl\n"
        "def benchrun_metric_types():\n"
        "    return [MetricType(name='initial', takes='text', score=lambda a, b: a[0] == b[0])]\n",
    )
    files = ["--gold", write_file("g", CODES), "--predictions", write_file("p", PREDICTED_CODES)]
    run = subprocess.run(
        [sys.executable, "-m", "benchrun", "score", "--plugin", declare_metric("initial"), *files],
        env=os.environ | {"PYTHONPATH": "copy"},
        capture_output=True,
        encoding="utf-8",
        check=True,
    )
    assert "m 0.750" in run.stdout


def test_bench_computes_pooled_metrics(benchmark):
    metrics = {"f1": MACRO_F1, "recall": make_metric_config("my_hits", positive="a")}
    bench = Bench(benchmark(metrics=metrics), CLASSES)
    predictions = [{"answer": "a"}, {"answer": "b"}, None, {"answer": "b"}]
    # The missing answer counts as b, so each class has 1 hit and 2 errors.
    expected = {"f1": (2 / 4 + 2 / 4) / 2, "recall": 1 / 3}
    assert bench.metrics(make_gold(*"aaab"), predictions) == pytest.approx(expected)
