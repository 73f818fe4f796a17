"""The built-in renderers, and the formats that extensions add to it."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

import benchrun
from helpers import (
    ROOT,
    declare_benchmark,
    make_gold,
    make_predictions,
    read_code_blocks,
    write_file,
)

DATA = "--plugin . --gold g.jsonl"
COMMANDS = {
    "report": f"score {DATA} --predictions p.jsonl",
    "comparison": "compare r.json r.json",
    "validation": f"validate {DATA}",
    "release_check": "check",
    "audit": f"audit {DATA} --trials 1",
    "diff": "diff . .",
}
REPORT_HOOK = """import benchrun
@benchrun.hookimpl
def benchrun_report(report, format):
    with open("asked", "a") as log:
        log.write(f"{type(report).__name__} {format};")
    return f"{report.value}" if format == "value" else None
"""


@pytest.fixture(autouse=True)
def _files():
    write_file("release.yaml", "plugin: benchmark.yaml\nversion: 1\nsplits: {test: g.jsonl}")
    inputs = (
        write_file("g.jsonl", make_gold(*"abab")),
        write_file("p.jsonl", make_predictions(*"aaab")),
    )
    benchrun.score(declare_benchmark(), *inputs, output="r.json")


def write_extension(renderers, name="mine.py"):
    source = "import benchrun\nfrom benchrun import Renderer\n@benchrun.hookimpl\n"
    return write_file(name, f"{source}def benchrun_renderers(): return [{renderers}]")


@pytest.mark.parametrize("kind", COMMANDS)
def test_extension_format_renders_fresh_and_saved_results(cli, kind):
    added = write_extension("Renderer('kind', lambda result: result.kind)")
    run = cli(
        f"{COMMANDS[kind]} -p {added} --format kind --output - --output a.kind --output a.json"
    )
    assert (run.out, Path("a.kind").read_text()) == (kind, kind)
    assert cli(f"report a.json -p {added} --format kind").out == kind


@pytest.mark.parametrize("kind", COMMANDS)
def test_format_for_other_kinds_is_rejected_before_reading_inputs(cli, kind):
    others = [other for other in COMMANDS if other != kind]
    added = write_extension(f"Renderer('tex', str, {others})")
    write_file("g.jsonl", "not even JSON")
    write_file("r.json", "not even JSON")
    run = cli(f"{COMMANDS[kind]} -p {added} --output a.tex")
    assert (run.code, "cannot write a.tex as tex; the formats are" in run.err) == (2, True)


def test_builtin_name_is_reusable_for_another_kind(cli):
    added = write_extension("Renderer('csv', lambda result: 'mine', ['validation'])")
    assert cli(f"{COMMANDS['validation']} -p {added} --format csv").out == "mine"
    assert cli(f"{COMMANDS['report']} -p {added} --format csv").out.startswith("id,group")


@pytest.mark.parametrize(
    ("renderers", "expected_message"),
    [
        pytest.param("Renderer('json', str)", "json for the kind report", id="built-in"),
        pytest.param(
            "Renderer('a', str), Renderer('a', str, ['diff'])", "a for the kind diff", id="twice"
        ),
        pytest.param("Renderer('md', str)", "md already means markdown", id="another suffix"),
        pytest.param("Renderer('.TeX', str)", "may have only a-z", id="no suffix"),
        pytest.param("Renderer('a', str, ['score'])", "kinds must be a list of", id="unknown kind"),
        pytest.param(
            "Renderer('a', str, 'report')", "kinds must be a list of", id="text for kinds"
        ),
        pytest.param("str", "expected Renderer, found type", id="not a renderer"),
        pytest.param("Renderer('a', lambda _: None)", "expected str, found NoneType", id="no text"),
        pytest.param("Renderer('a', lambda _: 1 / 0)", "renderer a: ZeroDivisionError", id="crash"),
    ],
)
def test_invalid_renderer_names_extension_and_writes_nothing(cli, renderers, expected_message):
    run = cli(f"report r.json -p {write_extension(renderers)} --output new/r.md --output new/r.a")
    assert (run.code, "the extension mine" in run.err, expected_message in run.err) == (
        3,
        True,
        True,
    )
    assert not Path("new").exists()


def test_extension_cannot_replace_format_of_another(cli):
    first, second = (write_extension("Renderer('a', str)", name) for name in ("one.py", "two.py"))
    assert "the extension two failed" in cli(f"report r.json -p {first} -p {second}").err


def test_benchmark_plugin_cannot_add_renderers(install):
    plugin = install(
        "mine", Path(write_extension("")).read_text(), Path("benchmark.yaml").read_text()
    )
    with pytest.raises(benchrun.PluginError, match="only an extension may have benchrun_renderers"):
        benchrun.describe(plugin)


def test_report_hook_receives_only_reports_in_unknown_formats(cli):
    hook = write_file("hook.py", REPORT_HOOK)
    for kind, command in COMMANDS.items():
        run = cli(f"{command} -p {hook} --format value --output - --output a.json")
        assert (run.code, run.out) == ((0, "0.75") if kind == "report" else (2, ""))
    assert cli(f"report r.json -p {hook} --format value").out == "0.75"
    assert cli(f"report {ROOT}/tests/formats/audit-1.json -p {hook} --format value").code == 2
    assert Path("asked").read_text() == "Report value;Report value;"


def test_plugin_report_hook_overrides_only_report_formats(cli, install):
    source = REPORT_HOOK.replace('"value"', '"markdown"')
    install("mine", source, Path("benchmark.yaml").read_text())
    files = "--plugin mine --gold g.jsonl --predictions p.jsonl --format markdown"
    assert cli(f"score {files}").out == "0.75"
    assert cli(f"validate {files}").out.startswith("# demo 1")


def test_documented_extension_runs(cli):
    write_file("todo.py", read_code_blocks("docs/extensions.md", "python")[1])
    for command in read_code_blocks("docs/extensions.md", "sh")[1].splitlines():
        assert cli(command.removeprefix("benchrun")).code == 0
    session = read_code_blocks("docs/extensions.md", "console")[0]
    command, _, output = session.partition("\n")
    assert cli(command.removeprefix("$ benchrun")).out == output


def test_contributing_example_adds_format(cli):
    section = (ROOT / "CONTRIBUTING.md").read_text("utf-8").split("### Add an output format")[1]
    write_file("badge.py", section.split("```python\n")[1].split("```")[0])
    assert cli(f"{COMMANDS['report']} -p badge.py --output score.badge").code == 0
    badge = json.loads(Path("score.badge").read_text())
    assert badge == {"schemaVersion": 1, "label": "accuracy", "message": "0.750"}


def list_imported_modules(command):
    arguments = command.split()
    code = f"import sys; from benchrun.cli.main import main; main({arguments}); print(*sys.modules)"
    run = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    return set(run.stdout.split())


def test_json_output_imports_no_library_or_result_of_another_format():
    loaded = list_imported_modules(f"{COMMANDS['report']} --output a.json")
    assert "benchrun.renderers.formats.html" in loaded
    forbidden = {"jinja2", "xml.etree", "benchrun.results.score_table"}
    forbidden |= {f"benchrun.results.{name}" for name in COMMANDS if name != "report"}
    assert loaded & forbidden == set()


def test_terminal_score_imports_no_other_result_or_format():
    loaded = list_imported_modules(COMMANDS["report"])
    assert "benchrun.results.report" in loaded
    forbidden = {"jinja2", "rich", "benchrun.renderers.formats"}
    forbidden |= {f"benchrun.results.{name}" for name in COMMANDS if name != "report"}
    assert loaded & forbidden == set()
