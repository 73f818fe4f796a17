"""Plugin discovery, hook contracts, and the reporting of plugin errors."""

import sys

import pytest

import benchrun
from helpers import declare_benchmark, get_finding, make_gold, make_predictions, write_file

TYPED_METRIC_YAML = """
    name: mine
    version: 1
    visible: [text]
    pair: pair
    metrics: {accuracy: {type: exact_match, gold: level, prediction: answer}}
"""
PLUGIN_METRIC_YAML = """
    name: mine
    version: 1
    answers: {answer: {gold: level}}
    metrics: {errors: {better: lower}}
"""
PAIRED_GOLD = make_gold(*"abcd", pair=[1, 2, 1, 2])


def make_score_hook(expression):
    return f"@benchrun.hookimpl\ndef benchrun_score(case, prediction):\n    return {expression}"


def test_broken_plugin_is_reported_without_affecting_others(cli, install):
    install("broken", "import no_such_module", TYPED_METRIC_YAML)
    install("valid", "", TYPED_METRIC_YAML)
    assert benchrun.score("valid", PAIRED_GOLD, make_predictions(*"abcx")).value == 0.75
    assert "plugin_broken" not in sys.modules
    output = cli("plugins").out
    assert "plugin broken, of plugin_broken 1.0, does not load: ModuleNotFoundError" in output
    assert "\nvalid " in output
    result = cli("describe --plugin broken")
    assert (result.code, "Traceback" in result.err) == (3, False)
    assert "Traceback" in cli("describe --plugin broken --debug").err


def test_installed_name_takes_precedence_and_path_executes_no_python(install):
    install("mine", "", TYPED_METRIC_YAML)
    write_file("mine/benchmark.yaml", TYPED_METRIC_YAML.replace("version: 1", "version: 2"))
    for name in ("hooks.py", "__init__.py", "conftest.py"):
        write_file(f"mine/{name}", "raise SystemExit('ran')")
    assert benchrun.describe("mine").benchmark.version == "1"
    assert benchrun.describe("./mine").benchmark.version == "2"
    with pytest.raises(benchrun.UsageError, match='did you mean "mine"'):
        benchrun.describe("mien")


def test_duplicate_plugin_name_is_rejected(install):
    install("mine", "", TYPED_METRIC_YAML, package="first")
    install("mine", "", TYPED_METRIC_YAML, package="second")
    with pytest.raises(benchrun.PluginError, match=r"both first 1\.0 and second 1\.0"):
        benchrun.describe("mine")


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("@benchrun.hookimpl\ndef benchrun_scor(): ...", 'did you mean "benchrun_score"'),
        ("def benchrun_blind(case): ...", "lacks the decorator"),
        ("@benchrun.hookimpl\ndef benchrun_score(gold): ...", "gold"),
        ("", "missing hook benchrun_score for the metrics errors"),
        (make_score_hook("1 / 0"), r"benchrun_score, on case c1 at <gold>:1: ZeroDivisionError"),
        (make_score_hook("None"), "expected Score, found NoneType"),
        (make_score_hook("benchrun.Score({})"), "missing metrics: errors"),
        (
            make_score_hook("benchrun.Score({'errors': 0, 'more': 0})"),
            "not declared for this hook: more",
        ),
        (make_score_hook("benchrun.Score({'errors': 2})"), "outside its declared range"),
        (make_score_hook("benchrun.Score({'errors': float('nan')})"), "errors is nan"),
    ],
)
def test_contract_violation_raises_plugin_error(install, source, expected):
    with pytest.raises(benchrun.PluginError, match=f"(?s)the plugin mine failed .*{expected}"):
        benchrun.score(
            install("mine", source, PLUGIN_METRIC_YAML), make_gold("a"), make_predictions("a")
        )


def test_missing_answer_gets_worst_value_despite_hook_result(install):
    plugin = install(
        "mine",
        make_score_hook("benchrun.Score({'errors': None if case['level'] == 'n' else 0})"),
        PLUGIN_METRIC_YAML,
    )
    report = benchrun.score(plugin, make_gold(*"aaan"), make_predictions("a", None))
    assert [case.metrics["errors"] for case in report.cases] == [0, 1, 1, None]
    assert (report.value, report.metrics["errors"].n) == (2 / 3, 3)
    with pytest.raises(benchrun.GateError, match="errors has no value"):
        benchrun.score(plugin, make_gold("n"), make_predictions("a"), fail_over={"errors": 0.5})


def test_invariants_run_with_case_pair_and_set_scope(install):
    source = """
        @benchrun.invariant(severity="warning")
        def check_case(case):
            if case["level"] == "a":
                raise benchrun.Skip("not applicable")
            if case["level"] == "d":
                yield "bad"

        @benchrun.invariant(scope="pair")
        def check_pair(pair):
            levels = "".join(case["level"] for case in pair)
            yield benchrun.Finding(message=levels, case=pair[1]["id"])

        @benchrun.invariant(scope="set")
        def check_set(cases):
            yield "".join(case["level"] for case in cases)

        @benchrun.hookimpl
        def benchrun_validate():
            return [check_case, check_pair, check_set]
    """
    validation = benchrun.validate(install("mine", source, TYPED_METRIC_YAML), PAIRED_GOLD)
    assert [
        (finding.check, finding.severity, finding.line, finding.message)
        for finding in validation.findings
    ] == [
        ("check_pair", "error", 3, "ac"),
        ("check_pair", "error", 4, "bd"),
        ("check_set", "error", None, "abcd"),
        ("check_case", "warning", 4, "bad"),
        ("check_case", "skipped", 1, "not applicable"),
    ]
    broken = benchrun.validate("mine", [PAIRED_GOLD[0], PAIRED_GOLD[2] | {"level": None}])
    assert get_finding(broken.findings, "check_pair").severity == "skipped"


def test_plugin_overrides_blind_template_baselines_and_report(cli, install):
    source = """
        @benchrun.hookimpl
        def benchrun_blind(case):
            return {"length": len(case["text"])}

        @benchrun.hookimpl
        def benchrun_template(view):
            return {"answer": None, "view_fields": sorted(view)}

        @benchrun.hookimpl
        def benchrun_baselines():
            return [benchrun.Baseline("peek", lambda view: {"answer": view.get("level", "blind")})]

        @benchrun.hookimpl
        def benchrun_report(report, format):
            return f"value={report.value}" if format == "ini" else None
    """
    install("mine", source, TYPED_METRIC_YAML)
    assert next(iter(benchrun.template("mine", PAIRED_GOLD)))["view_fields"] == ["id", "length"]
    assert next(iter(benchrun.baseline("mine", PAIRED_GOLD, "peek"))) == {
        "id": "c1",
        "answer": "blind",
    }
    gold = write_file("g", PAIRED_GOLD)
    predictions = write_file("p", make_predictions(*"abcx"))
    command = f"score --plugin mine --gold {gold} --predictions {predictions}"
    assert cli(f"{command} --format ini --output - --output r.json").out == "value=0.75"


def test_yaml_benchmark_has_only_oracle_baseline():
    with pytest.raises(benchrun.UsageError, match='unknown baseline "planner"; known: oracle'):
        benchrun.baseline(declare_benchmark(), make_gold("a"), "planner")
