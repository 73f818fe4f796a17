"""A prompt that the server truncates without an error is counted as too long."""

from random import Random

import pytest

import benchrun
from fake_server import make_completion
from helpers import declare_benchmark, get_finding, make_gold


def run_prompts(serve, texts, count_tokens, **usage):
    def respond(body):
        status, completion = make_completion("a")
        completion["usage"] |= {"prompt_tokens": count_tokens(body["messages"][-1]["content"])}
        completion["usage"] |= usage
        return status, completion

    cases = make_gold(*"a" * len(texts), text=texts)
    report = benchrun.run(
        declare_benchmark(), cases, "openai:m", "out", base_url=serve(respond).url
    )
    assert benchrun.score(declare_benchmark(), cases, "out").value == report.value
    return report


def count_up_to(limit):
    return lambda text: min(limit, len(text.encode()) // 4)


@pytest.mark.parametrize("unit", ["word ", "x", "слово ", "北京"])
def test_one_truncated_prompt_is_too_long(serve, unit):
    long_text = unit * (190_000 // len(unit.encode()))
    report = run_prompts(serve, ["short", long_text], count_up_to(4096))
    assert (report.value, report.meta["too_long"]) == (0.5, "1")
    assert "c2" in get_finding(report.findings, "run.context").message


def test_run_with_only_truncated_prompts_has_no_report(serve):
    with pytest.raises(benchrun.UsageError, match="truncated the prompt"):
        run_prompts(serve, ["word " * 38_000, "word " * 40_000], count_up_to(4096))


@pytest.mark.parametrize(("limit", "max_ratio"), [(2048, 1.25), (1023, 1.25), (3000, 2), (600, 9)])
def test_exactly_the_prompts_over_the_limit_are_too_long(serve, limit, max_ratio):
    random = Random(limit)
    ratios = [random.uniform(0.2, 0.95) for _ in range(4)]
    ratios += [1.02, random.uniform(1.02, max_ratio), random.uniform(1.02, max_ratio), max_ratio]
    texts = ["word " * int(ratio * limit * 4 / 5) for ratio in ratios]
    report = run_prompts(serve, texts, count_up_to(limit))
    assert [case.predicted.get("answer") for case in report.cases] == ["a"] * 4 + [None] * 4


@pytest.mark.parametrize(
    ("texts", "count_tokens", "usage"),
    [
        (["word " * n for n in (900, 9000, 40_000)], lambda text: len(text.split()) + 30, {}),
        ([" " * 190_000 + "end", "-" * 190_000], lambda _: 3000, {}),
        (["word " * n for n in (900, 2000, 9000)], lambda _: 0, {}),
        (["word " * n for n in (3, 30, 300)], lambda _: 1024, {}),
        ([word * 1500 for word in ("a ", "word ", "longer ")], lambda _: 1530, {}),
        (["word " * 9000], lambda _: 600, {"cache_read_input_tokens": 8500}),
    ],
    ids=["counted", "long-tokens", "unreported", "placeholder", "equal-length", "cached-prefix"],
)
def test_complete_prompts_are_scored(serve, texts, count_tokens, usage):
    assert run_prompts(serve, texts, count_tokens, **usage).value == 1
