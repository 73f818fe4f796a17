"""`run` shows every option, and refuses a benchmark whose score would not measure the model."""

from pathlib import Path
from random import Random

import pytest

import benchrun
from fake_server import make_completion
from helpers import ACCURACY, declare_benchmark, make_gold, write_file

GRADE = {"type": "value", "prediction": "passed"}
COLUMNS = ["first", "second", "third"]


def get_prompt(benchmark, cases, **arguments):
    dry_run = benchrun.run(benchmark, cases, "openai:m", dry_run=True, **arguments)
    return dry_run.first["messages"][-1]["content"]


def make_choice_gold(indexes, naming, layout):
    """Return a case with three options for each index of a right option, and its `choices`."""
    cases = []
    for number, index in enumerate(indexes):
        texts = [f"{fruit} {number}" for fruit in ("pear", "plum", "fig")]
        level = {"text": texts[index], "letter": "ABC"[index], "index": index}[naming]
        options = {
            "list": {"opts": texts},
            "object": {"opts": dict(zip("ABC", texts, strict=True))},
            "columns": dict(zip(COLUMNS, texts, strict=True)),
        }[layout]
        cases.append({"id": number, "text": f"question {number}", "level": level} | options)
    return cases, COLUMNS if layout == "columns" else "opts"


@pytest.mark.parametrize("metrics", [{"pass": GRADE}, {"accuracy": ACCURACY, "pass": GRADE}])
@pytest.mark.parametrize("flags", ["--output out", "--dry-run", "--output out --prompt p.j2"])
def test_value_metric_is_refused(cli, serve, metrics, flags):
    server = serve(lambda _: make_completion('{"passed": 1}'))
    write_file("p.j2", "{{ text }}")
    benchmark = declare_benchmark(metrics=metrics)
    gold = write_file("g.jsonl", make_gold("a"))
    result = cli(
        f"run --plugin {benchmark} --gold {gold} --model openai:m --base-url {server.url} {flags}"
    )
    assert (result.code, '"passed"' in result.err) == (2, True)
    assert not server.requests
    assert not Path("out").exists()


@pytest.mark.parametrize("layout", ["list", "object", "columns"])
@pytest.mark.parametrize("naming", ["text", "letter", "index"])
def test_hidden_options_are_shown_with_letters(serve, naming, layout):
    cases, choices = make_choice_gold([0, 1, 2, 1], naming, layout)
    benchmark = declare_benchmark(choices=choices)
    expected = "text: question 0\n\noptions:\n- A: pear 0\n- B: plum 0\n- C: fig 0"
    assert get_prompt(benchmark, cases) == expected
    server = serve(lambda _: make_completion("B"))
    assert benchrun.run(benchmark, cases, "openai:m", "out", base_url=server.url).value == 0.5
    assert benchrun.score(benchmark, cases, "out").value == 0.5


def test_partly_visible_columns_are_shown_once():
    cases, choices = make_choice_gold([0, 1], "text", "columns")
    prompt = get_prompt(declare_benchmark(choices=choices, visible=["text", "second"]), cases)
    assert prompt == "text: question 0\n\noptions:\n- A: pear 0\n- B: plum 0\n- C: fig 0"


def test_condition_that_hides_options_is_respected():
    cases, choices = make_choice_gold([0, 1], "text", "list")
    benchmark = declare_benchmark(
        choices=choices, visible=["text", "opts"], conditions={"open": {"hide": ["opts"]}}
    )
    assert get_prompt(benchmark, cases, condition="open") == "text: question 0"


def test_hidden_options_with_correctness_flags_are_not_shown():
    options = [{"text": "pear", "correct": True}, {"text": "plum", "correct": False}]
    with pytest.raises(benchrun.UsageError, match="opts"):
        get_prompt(declare_benchmark(choices="opts"), make_gold("pear", opts=[options]))


def test_inputs_without_options_are_refused():
    with pytest.raises(benchrun.UsageError, match=r"first.*second.*third"):
        get_prompt(declare_benchmark(choices=COLUMNS), None, inputs=[{"id": 1, "text": "q"}])


def test_gold_field_among_choices_is_refused_at_any_size():
    benchmark = declare_benchmark(choices=["level", "wrong"])
    with pytest.raises(benchrun.DataError) as error:
        get_prompt(benchmark, make_gold("pear", wrong=["plum"]))
    assert [finding.check for finding in error.value.findings] == ["run.choices"]


@pytest.mark.parametrize("layout", ["list", "object", "columns"])
@pytest.mark.parametrize("naming", ["text", "letter", "index"])
def test_fixed_position_is_refused_unless_chance_explains_it(naming, layout):
    random = Random(naming + layout)
    index = random.randrange(3)

    def plan_run(indexes):
        cases, choices = make_choice_gold(indexes, naming, layout)
        visible = ["text", *random.choice([[], COLUMNS if layout == "columns" else ["opts"]])]
        return get_prompt(declare_benchmark(choices=choices, visible=visible), cases, limit=1)

    # Shuffled options share a position with probability 1/729 in 7 cases, and 1/2,187 in 8.
    assert "pear 0" in plan_run([index] * 7)
    assert "pear 0" in plan_run([index] * 20 + [(index + 1) % 3])
    with pytest.raises(benchrun.DataError) as error:
        plan_run([index] * 8)
    assert f"number {index + 1} in all 8 cases" in error.value.findings[0].message


def test_last_option_is_a_fixed_position():
    options = [[*"abcd"[: 2 + number % 3], "right"] for number in range(9)]
    cases = make_gold(*["right"] * 9, options=options)
    with pytest.raises(benchrun.DataError) as error:
        get_prompt(declare_benchmark(visible=["text", "options"]), cases)
    assert "the last in all 9 cases" in error.value.findings[0].message
