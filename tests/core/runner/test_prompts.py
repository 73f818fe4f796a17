"""Prompts hold the visible fields and the few-shot examples, and leak no hidden field."""

import json
from pathlib import Path

import pytest

import benchrun
from helpers import ACCURACY, declare_benchmark, make_gold, read_jsonl, write_file

CASES = make_gold("SECRET", "other", id=["ID-1", "ID-2"], why=["SECRET", "x"], pair_id=["ID-P"] * 2)


def get_messages(benchmark, cases=CASES, **arguments):
    return benchrun.run(benchmark, cases, "openai:m", dry_run=True, **arguments).first["messages"]


def test_prompt_omits_ids_hidden_fields_and_undeclared_labels(cli):
    benchmark = declare_benchmark(
        visible=["id", "pair_id", "text"], pair="pair_id", instructions="Do it."
    )
    result = cli(
        f"run --plugin {benchmark} --gold {write_file('g', CASES)} --model openai:m --dry-run"
    )
    assert result.out.startswith("openai:m would get 2 requests about 2 cases.")
    assert ("Do it." in result.out, "text: text 1" in result.out) == (True, True)
    assert [word for word in ("SECRET", "ID-", "other") if word in result.out] == []
    assert sorted(path.name for path in Path().iterdir()) == ["benchmark.yaml", "g"]


def test_prompt_hook_receives_view_without_ids(install):
    source = """
        @benchrun.hookimpl
        def benchrun_prompt(view):
            return benchrun.Prompt(repr(view))
    """
    keys = {"name": "mine", "version": 1, "visible": ["id", "pair_id", "text"]}
    keys |= {"other_ids": ["pair_id"], "metrics": {"m": ACCURACY}}
    assert get_messages(install("mine", source, json.dumps(keys))) == [
        {"role": "user", "content": "{'text': 'text 1'}"}
    ]


def test_visible_group_field_is_kept_in_prompt():
    cases = make_gold("a", passage=["Once upon a time"])
    assert (
        "Once"
        in get_messages(declare_benchmark(visible=["passage"], group="passage"), cases)[-1][
            "content"
        ]
    )


def test_jinja_template_replaces_default_prompt():
    write_file("p.txt", "{{ instructions[:5] }} {{ text | upper }} {{ case | tojson }}")
    assert get_messages(declare_benchmark(instructions="Do it."), prompt="p.txt") == [
        {"role": "user", "content": 'Do it TEXT 1 {"text": "text 1"}'}
    ]


@pytest.mark.parametrize(
    ("template", "expected_message"),
    [
        ("{{ level }}", "'level' is undefined; the available variables are"),
        ("{{ case.id }}", "no attribute 'id'"),
        ("{{ text.__class__.__mro__ }}", "unsafe"),
        ("{{ text }}{% include 'g' %}", "no loader"),
        ("Triage this: {text}", "no case field"),
        ("a\n{{ text", "p.txt:2"),
    ],
)
def test_invalid_or_unsafe_jinja_template_is_rejected(template, expected_message):
    with pytest.raises(benchrun.UsageError, match=expected_message):
        get_messages(declare_benchmark(), prompt=write_file("p.txt", template))


def test_few_shot_examples_come_from_other_split_and_group():
    write_file(
        "train", make_gold(*"abab", text=["same group", "one", "two", "text 1"], ward="xyyz")
    )
    write_file("test", make_gold("a", ward="x"))
    benchmark = declare_benchmark(group="ward")
    with pytest.raises(benchrun.UsageError, match="needs --shots-from"):
        get_messages(benchmark, "test", shots=1)
    write_file(
        "release.yaml", "plugin: benchmark.yaml\nversion: 1\nsplits: {train: train, test: test}"
    )
    turns = [turn["content"] for turn in get_messages(benchmark, "test", shots=2)[1:]]
    assert dict(zip(turns[:4:2], turns[1:4:2], strict=True)) == {
        "text: one": '{"answer": "b"}',
        "text: two": '{"answer": "a"}',
    }
    for arguments, expected_message in (
        ({"shots": 3}, "2 examples outside its group"),
        ({"shots": 1, "shots_from": "test"}, "the gold under test"),
    ):
        with pytest.raises(benchrun.UsageError, match=expected_message):
            get_messages(benchmark, "test", **arguments)
    with pytest.raises(benchrun.UsageError, match="needs --shots-from"):
        get_messages(benchmark, "train", shots=1)  # never from the test split


@pytest.mark.parametrize("keys", [{}, {"id": "$row"}, {"repeat": "run"}])
def test_limit_and_repeats_determine_request_count(keys):
    name = "turns_" + "".join(keys)
    write_file(f"{name}.py", "turns = iter('aabaaa')\ndef f(prompt): return next(turns)")
    benchmark = declare_benchmark(**keys)
    cases = make_gold(*"aaaa")
    report = benchrun.run(benchmark, cases, f"python:{name}:f", "out", limit=3, repeats=2)
    counts = report.counts
    assert (report.value, counts.cases, counts.repeats, counts.excluded) == (2.5 / 3, 3, 2, 1)
    assert len(read_jsonl("out/predictions.jsonl")) == 6
    assert benchrun.score(benchmark, cases, "out/predictions.jsonl", limit=2).value == 0.75


def test_benchmark_without_visible_fields_is_rejected():
    with pytest.raises(benchrun.UsageError, match="no visible field"):
        get_messages(declare_benchmark(visible=[]))


def test_few_shot_skips_normalized_duplicate_of_case():
    options = [["Pear", "Fig"], ["fig", "pear"], ["Pear", "Plum"]]
    train = make_gold(
        *"aba", text=["WHICH  fruit?", "Which fruit?", "Which fruit?"], options=options
    )
    case = make_gold("a", text=["Which fruit?"], options=[["Pear", "Fig"]])
    benchmark = declare_benchmark(visible=["text", "options"])
    assert "Plum" in get_messages(benchmark, case, shots=1, shots_from=train)[1]["content"]
    with pytest.raises(benchrun.UsageError, match="has 1 example"):
        get_messages(benchmark, case, shots=2, shots_from=train)


@pytest.mark.parametrize(
    ("answer", "keys", "expected_options"),
    [
        ("B", {"labels": [*"ABC"]}, "- A: Pear\n- B: Fig"),
        ("Fig", {}, "- A: Pear\n- B: Fig"),
        (1, {"labels": [0, 1]}, "- 0: Pear\n- 1: Fig"),
        ("Fig", {"labels": ["Fig", "Pear"]}, "- Pear\n- Fig"),
    ],
    ids=["letters", "text", "indices", "declared text"],
)
def test_declared_choices_get_keys_and_selected_key_is_scored(answer, keys, expected_options):
    cases = make_gold(answer, options=[["Pear", "Fig"]])
    benchmark = declare_benchmark(visible=["text", "options"], choices="options", **keys)
    assert get_messages(benchmark, cases)[-1]["content"].endswith(expected_options)
    write_file("second.py", "def f(choices): return {'choice': list(choices)[-1]}")
    assert benchrun.run(benchmark, cases, "python:second:f", "out").value == 1
    example = make_gold(
        answer, text=["other"], options=[["Plum", "Fig"] if not keys else ["Pear", "Fig"]]
    )
    reply = get_messages(benchmark, cases, shots=1, shots_from=example)[2]["content"]
    assert json.loads(reply) == {"answer": answer if keys else "B"}


def test_extract_pattern_disables_json_reply_format():
    benchmark = declare_benchmark(extract={"prediction": {"answer": {"pattern": "#### (.+)"}}})
    request = benchrun.run(benchmark, CASES, "openai:m", dry_run=True).first
    assert request["messages"][0]["content"].endswith("regular expression: #### (.+)")
    assert "response_format" not in request
    write_file("hashes.py", "def f(prompt): return 'Answer: no\\n#### other'")
    assert benchrun.run(benchmark, CASES, "python:hashes:f", "out").value == 0.5


def get_example_reply(pattern, answer, gold_rules=None, options=("Pear", "Fig"), **keys):
    """Return the reply of the only few-shot example."""
    extract = {"prediction": {"answer": {"pattern": pattern}}, "gold": gold_rules or {}}
    benchmark = declare_benchmark(extract=extract, **keys)
    case, example = (
        make_gold(answer, text=[text], options=[list(options)]) for text in ("one", "two")
    )
    return get_messages(benchmark, case, shots=1, shots_from=example)[2]["content"]


@pytest.mark.parametrize(
    ("pattern", "reply"),
    [
        ("#### (.+)", "#### 18"),
        (r"(?m)the answer is (.+?)\.?$", "the answer is 18"),
        (r"(?i)(?:final )?[Aa]nswer:\s*\$?(-?\d+(?:\.\d+)?)", "Answer: 18"),
        (r"\\boxed\{([^}]*)\}", r"\boxed{18}"),
        (r"answer is \((?P<key>[^)]+)\)", "answer is (18)"),
        (r"(?s)<answer>(.*?)</answer>", "<answer>18</answer>"),
        (r"\d+", "18"),
    ],
)
def test_few_shot_reply_matches_extract_pattern(pattern, reply):
    assert get_example_reply(pattern, "18") == reply


def test_few_shot_reply_includes_worked_solution():
    rules = {"level": {"pattern": "#### (.+)"}}
    assert get_example_reply("(?m)^A: (.+)", "9 * 2 = 18\n#### 18", rules) == "9 * 2 = 18\nA: 18"


def test_few_shot_reply_uses_option_key_in_pattern():
    keys = {"visible": ["text", "options"], "choices": "options"}
    assert get_example_reply(r"answer is \(?([A-J])\)?", "Fig", **keys) == "answer is B"


def test_few_shot_reply_that_cannot_match_pattern_is_rejected():
    with pytest.raises(benchrun.UsageError, match="put worked examples in a --prompt template"):
        get_example_reply(r"\w{3}: (\d+)", "18")
