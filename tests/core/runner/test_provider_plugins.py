"""Providers are plugins, whether built in or added by a third party."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

import benchrun
from benchrun.providers import hf
from fake_server import make_completion
from helpers import ROOT, declare_benchmark, make_gold, write_file

MODEL_HOOK = """import benchrun
@benchrun.hookimpl
def benchrun_model(settings):
    if settings.provider == {name!r}:
        return lambda prompt: "a"
"""


def read_recipe():
    section = (ROOT / "CONTRIBUTING.md").read_text().partition("### Add a provider\n")[2]
    return re.search(r"```python\n(.*?)```", section, re.DOTALL)[1]


def build_command(model):
    gold_path = write_file("gold.jsonl", make_gold(*"aab"))
    return f"run --plugin {declare_benchmark()} --gold {gold_path} --output out --model {model}"


def run_in_subprocess(command, setup=""):
    """Run the command line after the code `setup`, and return the names of the imported modules."""
    script = (
        f"import atexit, sys\n{setup}\n"
        "atexit.register(lambda: print(*sys.modules))\n"
        "from benchrun.cli.main import main\nmain()"
    )
    arguments = [sys.executable, "-c", script, *command.split(), "--quiet"]
    return set(subprocess.check_output(arguments, text=True).split())


def test_recipe_works_as_extension(cli):
    assert (
        cli(build_command("constant:a"), "-p", write_file("constant.py", read_recipe())).code == 0
    )
    assert benchrun.report("out/report.json").value == 2 / 3


def test_recipe_works_as_builtin():
    write_file("added/constant.py", read_recipe())
    setup = "import benchrun.providers; benchrun.providers.__path__.append('added')"
    assert "benchrun.providers.constant" in run_in_subprocess(build_command("constant:b"), setup)
    assert benchrun.report("out/report.json").value == 1 / 3


def test_run_imports_only_libraries_of_its_provider(serve):
    url = serve(lambda _: make_completion("a")).url
    modules = run_in_subprocess(f"{build_command('openai:m')} --base-url {url}")
    assert modules & {"openai", "typesafe_sdk", "torch", "transformers"} == {"openai"}


@pytest.mark.parametrize("name", ["hf", "openrouter"])
def test_model_hook_with_builtin_name_is_rejected(cli, name):
    extension = write_file("mine.py", MODEL_HOOK.format(name=name))
    result = cli(f"{build_command(f'{name}:m')} --dry-run -p {extension}")
    assert (result.code, "benchrun_model" in result.err, name in result.err) == (2, True, True)


def test_descriptor_with_builtin_name_is_rejected(cli):
    extension = write_file("mine.py", read_recipe().replace('name="constant"', 'name="hf"'))
    result = cli(f"{build_command('hf:m')} --dry-run -p {extension}")
    assert (result.code != 0, "mine" in result.err, "hf" in result.err) == (True, True, True)


def test_crash_in_connect_names_the_extension(cli):
    extension = write_file("mine.py", read_recipe().replace("yield ask", "yield 1 / 0"))
    result = cli(build_command("constant:a"), "-p", extension)
    assert ("mine" in result.err, "ZeroDivisionError" in result.err) == (True, True)
    assert not Path("out").exists()


def test_function_that_would_receive_no_input_is_rejected():
    write_file("native_only.py", "def answer(body): return 'a'")
    with pytest.raises(benchrun.UsageError, match="`body`"):
        benchrun.run(declare_benchmark(), make_gold("a"), "python:native_only:answer", "out")


@pytest.mark.parametrize(("structured", "expected_value"), [(True, 2 / 3), (False, 1 / 3)])
def test_hf_routes_batches_without_scheduler(monkeypatch, structured, expected_value):
    def make_fake(text):
        def answer_batch(_, prompts, batch_size):
            assert batch_size == 2
            return [(index, benchrun.Reply(text)) for index in reversed(prompts)]

        return answer_batch

    monkeypatch.setattr(hf, "_import_libraries", lambda: (None, None))
    monkeypatch.setattr(hf, "LoadedModel", lambda *_: "model")
    monkeypatch.setattr(hf, "score_choices", make_fake("a"))
    monkeypatch.setattr(hf, "generate_replies", make_fake("b"))
    arguments = {"structured": structured, "concurrency": 2}
    report = benchrun.run(
        declare_benchmark(labels=[*"ab"]), make_gold(*"aab"), "hf:m", "out", **arguments
    )
    assert (report.value, report.meta["max_tokens"]) == (expected_value, "1024")
