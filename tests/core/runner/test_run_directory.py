"""What a run directory keeps, and what `score` takes from it."""

import itertools
import subprocess
import sys
from pathlib import Path
from random import Random

import pytest

import benchrun
from fake_server import make_completion
from helpers import declare_benchmark, make_gold, mark_slow, read_jsonl, write_file


@pytest.fixture
def run_sampler(serve):
    """Return a function that runs a model whose replies all differ, and returns them by id."""
    counter = itertools.count()
    server = serve(lambda _: make_completion(f"sample{next(counter)}"))

    def run(cases, **arguments):
        benchrun.run(
            declare_benchmark(), cases, "openai:m", "out", base_url=server.url, **arguments
        )
        return {row["id"]: row["$reply"] for row in read_jsonl("out/predictions.jsonl")}

    run.requests = server.requests
    return run


def test_cases_with_one_prompt_are_each_sent(run_sampler):
    cases = make_gold(*"a" * 12, text=["same"] * 12)
    run_sampler(cases, limit=1, temperature=1)
    replies = run_sampler(cases, temperature=1)
    assert (len(set(replies.values())), len(run_sampler.requests)) == (12, 12)
    renamed_cases = [case | {"id": f"new-{case['id']}"} for case in cases]
    assert set(run_sampler(renamed_cases, temperature=1).values()) == set(replies.values())
    assert len(run_sampler.requests) == 12


def test_case_outside_the_limit_keeps_its_reply(run_sampler):
    cases = make_gold(*"aa", text=["same"] * 2)
    assert run_sampler(cases[::-1], limit=1) == {"c2": "sample0"}
    assert run_sampler(cases, limit=1) == {"c1": "sample1"}
    assert run_sampler(cases) == {"c1": "sample1", "c2": "sample0"}


@pytest.mark.parametrize("seed", range(3))
def test_no_sequence_of_edits_gives_two_cases_one_reply(run_sampler, seed):
    random = Random(seed)
    for _ in range(8):
        ids = [f"c{number}" for number in random.sample(range(8), 5)]
        texts = [random.choice("xy") for _ in ids]
        cases = make_gold(*"a" * 6, id=["fixed", *ids], text=["x", *texts])
        replies = run_sampler(cases, limit=random.choice([None, None, 3]))
        assert len(set(replies.values())) == len(replies)


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on file size")
@pytest.mark.parametrize(
    ("max_bytes", "case_count"), [(0, 30), mark_slow(1000, 30), mark_slow(1000, 31)]
)
def test_resume_that_cannot_write_keeps_results(max_bytes, case_count):
    write_file("constant.py", "def f(prompt): return 'a'")
    gold = write_file("gold.jsonl", make_gold(*"a" * 31))
    benchrun.run(declare_benchmark(), gold, "python:constant.py:f", "out", limit=30)
    files = [Path("out/report.json"), Path("out/predictions.jsonl")]
    expected = [file.read_bytes() for file in files]
    script = f"""
import resource, benchrun
resource.setrlimit(resource.RLIMIT_FSIZE, ({max_bytes}, {max_bytes}))
try:
    benchrun.run("benchmark.yaml", "gold.jsonl", "python:constant.py:f", "out", limit={case_count})
except benchrun.UsageError as error:
    print(error)
"""
    result = subprocess.run([sys.executable, "-Bc", script], capture_output=True, check=True)
    assert b"cannot write" in result.stdout
    assert [file.read_bytes() for file in files] == expected


@pytest.mark.parametrize("predictions", ["out", Path("out/predictions.jsonl"), ["out/"]])
def test_score_takes_model_and_condition_from_run(serve, predictions):
    benchmark = declare_benchmark(conditions={"hint": {"show": ["note"]}, "other": {}})
    cases = make_gold("a", note=["n"])
    url = serve(lambda _: make_completion("a")).url
    benchrun.run(benchmark, cases, "openai:llama:8b", "out", base_url=url, condition="hint")
    report = benchrun.score(benchmark, cases, predictions)
    assert (report.condition, report.meta) == ("hint", {"model": "llama:8b", "provider": "openai"})
    report = benchrun.score(benchmark, cases, predictions, condition="hint", meta={"model": "L"})
    assert report.meta["model"] == "L"
    with pytest.raises(benchrun.UsageError, match=r'"other".*"hint"'):
        benchrun.score(benchmark, cases, predictions, condition="other")
