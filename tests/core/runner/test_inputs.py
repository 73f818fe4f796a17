"""`run` and `template` work from the output of `blind`, as they do from gold."""

import json
from pathlib import Path

import pytest

import benchrun
from helpers import declare_benchmark, make_gold, read_jsonl, write_file

FORMATS = ["jsonl", "json", "csv", "tsv"]
_SLOW = [pytest.param(name, marks=pytest.mark.slow) for name in ("triagebench", "cmesi")]
parametrize_builtins = pytest.mark.parametrize(
    "plugin", ["triagebench-0.2", "ccip", "medbench", *_SLOW]
)
# Its answer depends on every character of the prompt, so equal answers need equal prompts.
MODEL = """
import json, zlib
def answer(prompt, choices):
    if not choices:
        return "Answer: " + str(zlib.crc32(prompt.encode()))
    keys = list(choices)
    weights = [1 + zlib.crc32((prompt + key).encode()) % 97 for key in keys]
    probabilities = {key: weight / sum(weights) for key, weight in zip(keys, weights)}
    return {"choice": max(keys, key=probabilities.get), "probabilities": probabilities}
"""


def run(plugin, output, **cases):
    write_file("hashing_model.py", MODEL)
    return benchrun.run(plugin, model="python:hashing_model:answer", output=output, **cases)


def read_request_hashes(directory):
    return [(event["case"], event["request"]) for event in read_jsonl(f"{directory}/log.jsonl")]


@parametrize_builtins
@pytest.mark.slow
def test_builtin_inputs_match_gold_in_requests_template_and_score(plugin):
    cases = benchrun.example(plugin, "example").gold
    gold_report = run(plugin, "gold-run", gold=cases, limit=2)
    template_rows = list(benchrun.template(plugin, cases))
    benchrun.blind(plugin, cases, output=["in.jsonl", "in.csv"])
    for format in ("jsonl", "csv"):  # typed and untyped; the next test has every format
        assert list(benchrun.template(plugin, inputs=f"in.{format}")) == template_rows
        assert run(plugin, format, inputs=f"in.{format}", limit=2).cases == 2
        assert read_request_hashes(format) == read_request_hashes("gold-run")
        assert not Path(format, "report.json").exists()
    assert benchrun.score(plugin, cases, "csv/predictions.jsonl", limit=2).metrics == (
        gold_report.metrics
    )


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize(
    "keys",
    [{}, {"id": "$row"}, {"id": "meta.key"}, {"prediction_id": "$row"}],
    ids=["id", "row", "nested id", "answers by row"],
)
def test_yaml_benchmark_inputs_match_gold_in_requests(format, keys):
    texts = ["=1+1", "'@x", "[MASK] a\tb\nc", '["a","b"]', "007"]
    cases = make_gold(*"ababa", text=texts, options=[["x, y", 1.5]] * 5, size=[1, 2.5, -3, 4, 5])
    for index, case in enumerate(cases):
        case["meta"] = {"key": f"k{index}", "why": "hidden"}
    del cases[0]["options"]  # a table then has this column last
    benchmark = declare_benchmark(visible=["options", "text", "size"], labels=["a", "b"], **keys)
    gold_report = run(benchmark, "gold-run", gold=write_file("gold.jsonl", cases))
    benchrun.blind(benchmark, "gold.jsonl", output=f"in.{format}")
    assert run(benchmark, "out", inputs=f"in.{format}").findings == []
    assert read_request_hashes("out") == read_request_hashes("gold-run")
    assert (
        benchrun.score(benchmark, "gold.jsonl", "out/predictions.jsonl").cases == gold_report.cases
    )


def test_reply_is_reparsed_as_number_when_scored_against_gold():
    write_file("counting.py", "def f(prompt): return 'The answer is 1,250 pages.'")
    benchmark = declare_benchmark()
    cases = make_gold(1250, 7)
    inputs = list(benchrun.blind(benchmark, cases))
    benchrun.run(benchmark, model="python:counting:f", output="out", inputs=inputs)
    assert benchrun.score(benchmark, cases, "out/predictions.jsonl").value == 0.5


def test_inputs_show_condition_fields_and_omit_extra_columns():
    benchmark = declare_benchmark(conditions={"hinted": {"show": ["hint"]}})
    cases = make_gold("SECRET", hint=["warm"], why=["SECRET"])

    def get_prompt_text(inputs):
        first = benchrun.run(benchmark, inputs=inputs, model="openai:m", dry_run=True).first
        return first["messages"][-1]["content"]

    assert (
        get_prompt_text(benchrun.blind(benchmark, cases, condition="hinted"))
        == "text: text 1\n\nhint: warm"
    )
    assert get_prompt_text(cases) == "text: text 1"


def test_gold_as_inputs_is_rejected_with_blind_hook(install):
    source = """
        @benchrun.hookimpl
        def benchrun_blind(case):
            return {"text": case["text"]}
    """
    plugin = install("custom_view", source, Path(declare_benchmark(name="custom_view")).read_text())
    with pytest.raises(benchrun.DataError, match=r'scored field "level".*--gold'):
        benchrun.template(plugin, inputs=make_gold("a"))


@parametrize_builtins
def test_inputs_passed_as_gold_suggest_inputs_flag(cli, plugin):
    benchrun.blind(plugin, benchrun.example(plugin, "example").gold, output="in.jsonl")
    result = cli(f"template --plugin {plugin} --gold in.jsonl")
    assert (result.code, "as --inputs" in " ".join(result.err.split())) == (1, True)


def test_cli_template_and_run_accept_inputs(cli):
    write_file("hashing_model.py", MODEL)
    write_file("g.jsonl", make_gold("a", "b"))
    plugin_flag = f"--plugin {declare_benchmark(labels=['a', 'b'])}"
    cli(f"blind {plugin_flag} --gold g.jsonl --output in.csv")
    template_rows = cli(f"template {plugin_flag} --inputs in.csv").out.splitlines()
    assert json.loads(template_rows[1]) == {"id": "c2", "answer": None}
    result = cli(
        f"run {plugin_flag} --inputs in.csv --model python:hashing_model:answer --output out"
    )
    assert (result.code, result.out) == (0, "")
    assert "Wrote predictions for 2 cases to out" in result.err
    for flags in ("", "--gold g.jsonl --inputs in.csv"):
        assert "either --gold, or --inputs" in cli(f"template {plugin_flag} {flags}").err
    assert "is the input" in cli(f"template {plugin_flag} --inputs in.csv --output in.csv").err


@pytest.mark.parametrize("format", FORMATS)
def test_nested_objects_and_file_name_survive_blind_round_trip(format):
    cases = write_file("ward.jsonl", make_gold("a", turns=[[{"says": "hello"}, {"says": "ouch"}]]))
    benchmark = declare_benchmark(visible=["$file", "turns"], id="$row")
    benchrun.blind(benchmark, cases, output=f"in.{format}")
    dry_run_arguments = {"model": "openai:m", "dry_run": True}
    first = benchrun.run(benchmark, inputs=f"in.{format}", **dry_run_arguments).first
    assert first == benchrun.run(benchmark, cases, **dry_run_arguments).first
    assert first["messages"][-1]["content"].startswith("$file: ward")


def test_restricted_finding_from_loader_blocks_run(cli, install):
    source = """
        @benchrun.hookimpl
        def benchrun_load(source):
            if source.role == "gold":
                yield benchrun.Finding(check="gold.restricted", severity="note", message="private")
            yield from benchrun.read_records(source)
    """
    plugin = install(
        "secret", source, Path(declare_benchmark(name="secret", labels=["a"])).read_text()
    )
    write_file("echoing.py", "def f(prompt): return prompt")
    command = f"run --plugin {plugin} --model python:echoing:f --output out --gold"
    cases = write_file("g.jsonl", make_gold("a", "a", text=["PRIVATE"] * 2))
    blocked = cli(command, cases)
    result = cli(command, cases, "--allow-restricted")
    assert (blocked.code, result.code, "PRIVATE" in Path("out/log.jsonl").read_text()) == (
        2,
        0,
        True,
    )
    assert "PRIVATE" not in result.out + result.err + Path("out/report.json").read_text()
