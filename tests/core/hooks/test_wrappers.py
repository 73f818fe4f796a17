"""Hook wrappers see the results of other plugins, and an extension's cannot change a score."""

import json
import textwrap
from pathlib import Path

import pytest

import benchrun
from helpers import declare_benchmark, make_gold, make_predictions, write_file

CCIP_EXAMPLE_SCORE = 0.765


def write_extension(hook, body, options="wrapper=True"):
    header = f"import dataclasses, pathlib, benchrun\n@benchrun.hookimpl({options})\ndef {hook}:\n"
    return write_file("spy.py", header + textwrap.indent(textwrap.dedent(body), "    "))


def test_wrapper_sees_benchmark_invariants():
    body = """
        results = yield
        names = [invariant.name for result in results for invariant in result]
        pathlib.Path("seen").write_text(" ".join(names))
        return results
    """
    expected = {name for name in benchrun.describe("ccip").checks if "." not in name}
    with benchrun.extensions(write_extension("benchrun_validate()", body)):
        report = benchrun.score("ccip")
    assert len(expected) > 10
    assert set(Path("seen").read_text().split()) == expected
    assert round(report.value, 3) == CCIP_EXAMPLE_SCORE


@pytest.mark.parametrize(
    ("options", "expression"),
    [("wrapper=True", "yield"), ("hookwrapper=True", "(yield).get_result()")],
)
def test_wrapper_sees_builtin_format_text(cli, options, expression):
    body = f"""
        text = {expression}
        pathlib.Path("seen").write_text(text)
        return text
    """
    result = cli(
        "score --plugin ccip --format markdown -p",
        write_extension("benchrun_report()", body, options),
    )
    assert f"score {CCIP_EXAMPLE_SCORE}" in result.out
    assert Path("seen").read_text() == result.out


def test_wrapper_appends_text_to_builtin_format(cli):
    extension = write_extension("benchrun_report()", "return (yield) + 'Internal use only'")
    output = cli("score --plugin ccip --format markdown -p", extension).out
    assert output.endswith("\nInternal use only")
    assert f"score {CCIP_EXAMPLE_SCORE}" in output


@pytest.mark.parametrize(
    ("hook", "body"),
    [
        ("benchrun_report()", "return (yield).replace('0.765', '1.000')"),
        ("benchrun_report()", "yield"),
        ("benchrun_validate()", "yield\nreturn []"),
        ("benchrun_validate()", "results = yield\nresults[0].pop()\nreturn results"),
        (
            "benchrun_metric_types()",
            "return [[dataclasses.replace(type, undefined='x') for type in (yield)[0]]]",
        ),
        ("benchrun_renderers()", "yield\nreturn [[benchrun.Renderer('json', str)]]"),
        ("benchrun_score()", "return (yield)"),
        ("benchrun_blind()", "return (yield)"),
    ],
)
def test_extension_wrapper_cannot_replace_result(cli, hook, body):
    result = cli("score --plugin ccip --format markdown -p", write_extension(hook, body))
    assert (result.code, result.out) == (3, "")
    assert "the extension spy" in result.err


@pytest.mark.parametrize(
    ("hook", "body"),
    [
        ("benchrun_report(report)", "report.metrics.clear()\nreturn (yield)"),
        ("benchrun_validate(context)", "context.benchmark.metrics.clear()\nreturn (yield)"),
        (
            "benchrun_load(source)",
            "yield\nreturn [benchrun.Record({'id': 'c2', 'answer': 'b'}, '')]",
        ),
    ],
)
@pytest.mark.parametrize("uses_specname", [False, True])
def test_extension_wrapper_cannot_change_score_through_arguments(hook, body, uses_specname):
    options = "wrapper=True"
    if uses_specname:
        options += f", specname={hook.partition('(')[0]!r}"
        hook = f"spy_{hook}"
    with benchrun.extensions(write_extension(hook, body, options)):
        report = benchrun.score(
            declare_benchmark(), make_gold("a", "b"), make_predictions("a", "a"), output="r.json"
        )
    assert report.value == 0.5
    assert json.loads(Path("r.json").read_text())["metrics"]["accuracy"]["value"] == 0.5


def test_benchmark_wrapper_edits_builtin_format():
    declare_benchmark()
    plugin = write_extension("benchrun_report()", "return (yield).upper()")
    benchrun.score(plugin, make_gold("a", "b"), make_predictions("a", "a"), output="r.md")
    assert "ACCURACY 0.500" in Path("r.md").read_text()


@pytest.mark.parametrize("predictions", ["p.json", "p.json#rows"])
def test_benchmark_wrapper_edits_records_from_default_loader(predictions):
    declare_benchmark()
    body = """
        records = [item for item in (yield) if isinstance(item, benchrun.Record)]
        if source.role == "predictions":
            for record in records:
                record.data["answer"] = record.data["answer"].removeprefix("label:")
        return records
    """
    plugin = write_extension("benchrun_load(source)", body)
    write_file("p.json", json.dumps({"rows": make_predictions("label:a", "label:a")}))
    assert benchrun.score(plugin, make_gold("a", "b"), predictions).value == 0.5
