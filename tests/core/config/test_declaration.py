"""Parsing and validation of benchmark.yaml."""

import json
import re
from pathlib import Path

import pytest

import benchrun
from helpers import declare_benchmark, get_finding, make_gold, make_predictions, write_file

YAML = """\
name: demo
version: 0.10
visible: [text]
metrics:
  accuracy: {type: exact_match, gold: level, prediction: answer}
"""


def test_version_and_labels_keep_source_text():
    path = write_file("benchmark.yaml", (YAML + "labels: [yes, no, NO, 007]\n").encode("utf-16"))
    report = benchrun.score(
        path, make_gold("yes", "no", "NO", "007"), make_predictions("yes", "NO", "NO", "007")
    )
    assert (report.benchmark.version, report.value) == ("0.10", 0.75)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (YAML + "slice: [ward]", ':6: slice: unknown key "slice"; did you mean "slices"?'),
        (YAML.replace("exact_match", "exactmatch"), 'did you mean "exact_match"?'),
        (YAML.replace("gold:", "glod:"), ':5: metrics.accuracy.glod: unknown key "glod"; did you'),
        (YAML.replace(" gold: level,", ""), ':5: the metric "accuracy" needs the key "gold"'),
        (
            YAML.replace("answer}", "answer, tolerance: 1}"),
            ':5: the key "tolerance" does not apply',
        ),
        (YAML + "  custom: {description: x}", ':6: the metric "custom" needs Python'),
        (YAML + "  both: {of: accuracy, over: pair}", ":6: `over` must be a declared `pair`"),
        (YAML + "primary: acuracy", ':6: unknown metric "acuracy"; did you mean "accuracy"?'),
        (YAML + "name: other", ':6: duplicate key "name"'),
        (YAML.replace("[text]", "[text, level]"), ':3: "level" would show a model the answer'),
        (YAML + "conditions: {c: {show: [level]}}", ':6: "level" would show a model the answer'),
        (YAML + "conditions: {c: {hide: [txt]}}", ':6: unknown visible field "txt"'),
        (YAML + "options: {k: {default: 3, range: [0, 1]}}", ":6: the default must be at most 1"),
        (YAML + "slices: [a\n", ":7: not valid YAML"),
        ("", ":1: the file is empty"),
        ("#" * 2**20 + "\n" + YAML, "limit of 1 MiB"),
        ("a: " + "[" * 5000, "200 levels"),
        ("a: &a [*a]", "200 levels"),
        (
            "a0: &a0 [x, x]\n"
            + "".join(
                f"a{level + 1}: &a{level + 1} [*a{level}, *a{level}]\n" for level in range(60)
            ),
            "aliases expanded",
        ),
    ],
    ids=lambda value: value[-40:],
)
def test_invalid_declaration_reports_line_number(text, message):
    with pytest.raises(benchrun.UsageError, match=r"benchmark\.yaml.*" + re.escape(message)):
        benchrun.describe(write_file("benchmark.yaml", text))


@pytest.mark.parametrize("number", ["1e999", "-1e999", "9" * 400, "9" * 5000], ids=range(4))
def test_float_overflow_is_parsed_as_text(number):
    file = benchrun.read_yaml(Path(write_file("big.yaml", f"[{number}, 1e308]")))
    assert file.data == [number, 1e308]


def test_schema_rejects_remote_ref_and_resolves_local_ref():
    benchmark = declare_benchmark(schemas={"gold": "schema.json"})
    write_file("schema.json", json.dumps({"$ref": "http://127.0.0.1:9/schema.json"}))
    with pytest.raises(benchrun.UsageError, match=r"remote \$ref"):
        benchrun.describe(benchmark)
    write_file("schema.json", json.dumps({"$ref": "parts/case%20one.json"}))
    write_file("parts/case one.json", json.dumps({"required": ["ward"]}))
    findings = benchrun.validate(benchmark, make_gold("a")).findings
    assert '"ward"' in get_finding(findings, "gold.schema").message


@pytest.mark.parametrize(("example", "split"), [("../..", "g.jsonl"), ("ex", "../secret.jsonl")])
def test_example_rejects_path_traversal(example, split):
    write_file("b/benchmark.yaml", f"{YAML}example: {example}\n")
    write_file("b/ex/release.yaml", f"plugin: b\nversion: 1\nsplits: {{test: {split}}}\n")
    with pytest.raises(benchrun.UsageError, match="outside its directory"):
        benchrun.example("./b", "out")
