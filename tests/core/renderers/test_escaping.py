import csv
import json
from pathlib import Path

import msgspec
import pytest
from markdown_it import MarkdownIt

import benchrun
from helpers import declare_benchmark, make_gold

SPECIAL_TEXTS = [
    "<script>alert(1)</script>",
    "=SUM(A1)",
    "'=quoted",
    "[red]x[/red]",
    "a|b",
    "::error::x",
    "##[error]x",
    "*a* _b_ `c` [d](e) ~~f~~ &amp; \\",
    "1. item",
    ":smile:",
]


def score_with_text(text, **arguments):
    cases = make_gold(text, "b", id=[text, "c2"], ward=[text, "w"])
    predictions = [{"id": text, "answer": "b"}, {"id": text + "?", "answer": text}]
    return benchrun.score(
        declare_benchmark(slices=["ward"]), cases, predictions, meta={text: text}, **arguments
    )


@pytest.mark.parametrize("text", SPECIAL_TEXTS)
def test_markdown_escapes_markup(text):
    tokens = (
        MarkdownIt("commonmark")
        .enable(["table", "strikethrough"])
        .parse(score_with_text(text).render("markdown"))
    )
    inlines = [token.children for token in tokens if token.type == "inline"]
    assert {child.type for inline in inlines for child in inline} == {
        "text",
        "strong_open",
        "strong_close",
    }
    assert [[child.content for child in inline] for inline in inlines].count([text]) == 4


@pytest.mark.parametrize("text", SPECIAL_TEXTS)
def test_terminal_escapes_ci_commands(text):
    output = score_with_text(text).render() + score_with_text(text, explain=text).render()
    assert text in output or text == "##[error]x"
    assert "##[" not in output
    assert not any(line.lstrip().startswith("::") for line in output.split("\n"))


def test_terminal_escapes_ci_command_in_metric_name():
    benchmark = declare_benchmark(
        metrics={"::error::x": {"type": "exact_match", "gold": "level", "prediction": "level"}}
    )
    assert (
        "\n\\::error::x 1.000" in benchrun.score(benchmark, make_gold("a"), make_gold("a")).render()
    )


@pytest.mark.parametrize("format", ["terminal", "markdown", "json"])
def test_control_characters_are_escaped(format):
    output = score_with_text("a\x1b[2J\x9b\r\n::error::\ud83d").render(format)
    assert not set(output) & set("\x1b\x9b\r\ud83d")
    assert "\n::error" not in output


def test_json_replaces_lone_surrogates():
    report = score_with_text("\ud83d")
    assert msgspec.json.decode(report.render("json"))["cases"][0]["id"] == "\ufffd"
    assert report.to_dict() == json.loads(report.render("json"))


@pytest.mark.parametrize("text", SPECIAL_TEXTS)
def test_csv_escapes_formulas_and_round_trips(text):
    cases = make_gold(text, -3, id=[text, "c2"])
    benchrun.baseline(declare_benchmark(), cases, "oracle", output="p.csv")
    _, first, second = csv.reader(Path("p.csv").read_text("utf-8").splitlines())
    assert first == ["'" + text if "=" in text else text] * 2
    assert second == ["c2", "-3"]
    assert benchrun.score(declare_benchmark(), cases, "p.csv", exact=True).value == 1
