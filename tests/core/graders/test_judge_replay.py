"""Replays the saved replies of real judges, and compares the scores with the published ones."""

import csv
import gzip
import json
import re
from collections import Counter

import pytest

import benchrun
from helpers import declare_benchmark, get_finding, write_file

REPLAY_PROVIDER = """
import json
from contextlib import nullcontext
from pathlib import Path
import benchrun

def connect(settings):
    replies = json.loads(Path("replies.json").read_text())
    return nullcontext(lambda prompt: replies[prompt.text])

@benchrun.hookimpl
def benchrun_providers():
    return [benchrun.Provider(name="replay", connect=connect, concurrency=1)]
"""
PAIR_PROMPT = "{{ id }}|{{ answer_a }}|{{ answer_b }}"


def score_replay(metric, gold, answers, replies):
    """Score `answers` with a judge that looks up each prompt in `replies`."""
    write_file("replay.py", REPLAY_PROVIDER)
    write_file("replies.json", json.dumps(replies))
    plugin = declare_benchmark(visible=[], metrics={"m": {"prediction": "response"} | metric})
    predictions = [
        {"id": case["id"], "response": answer} for case, answer in zip(gold, answers, strict=True)
    ]
    with benchrun.extensions("replay.py"):
        return benchrun.score(plugin, gold, predictions, judge="replay:saved")


def read_tsv(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file, delimiter="\t"))


def test_arena_hard_matches_published_win_rate(reference_data):
    gold = []
    answers = []
    replies = {}
    with gzip.open(reference_data / "arena-hard/gpt-4-0613.jsonl.gz") as file:
        for row in map(json.loads, file):
            pattern = r"Start of Assistant .'s Answer\|>\n(.*?)\n<\|The End of Assistant"
            baseline, answer = re.findall(pattern, row["games"][0]["user_prompt"], re.DOTALL)
            gold.append({"id": row["uid"], "baseline": baseline})
            answers.append(answer)
            replies[f"{row['uid']}|{baseline}|{answer}"] = row["games"][0]["judgment"]
            replies[f"{row['uid']}|{answer}|{baseline}"] = row["games"][1]["judgment"]
    verdicts = {"A>>B": {"value": 1, "weight": 3}, "A>B": 1, "A=B": 0.5}
    verdicts |= {"B>A": 0, "B>>A": {"value": 0, "weight": 3}}
    metric = {"type": "pairwise", "gold": "baseline", "prompt": PAIR_PROMPT, "verdicts": verdicts}
    report = score_replay(metric, gold, answers, replies)
    assert report.counts.scored == 500
    assert report.value == pytest.approx(0.379019, abs=5e-7)


@pytest.mark.parametrize(
    ("judge", "expected_counts", "consistent_count"),
    [("gpt-4", (94, 95), 91), ("chatgpt", (70, 78), 64)],
)
def test_llmbar_matches_published_accuracy(
    reference_data, judge, expected_counts, consistent_count
):
    rows = json.loads((reference_data / f"llmbar/natural-{judge}.json").read_text("utf-8"))
    gold = []
    answers = []
    replies = {}
    for index, row in enumerate(rows):
        outputs = [row["output_1"], row["output_2"]]
        answers.append(outputs[row["label"] - 1])  # so that a win is a correct verdict
        gold.append({"id": index, "baseline": outputs[2 - row["label"]]})
        for key, (first, second) in (("swap = False", outputs), ("swap = True", outputs[::-1])):
            replies[f"{index}|{first}|{second}"] = row["results"][0][key]["completion"][0]
    verdicts = {"Output (a) is better": 1, "Output (b) is better": 0, "equally good": 0.5}
    metric = {"type": "pairwise", "gold": "baseline", "prompt": PAIR_PROMPT, "verdicts": verdicts}
    report = score_replay(metric, gold, answers, replies)
    unswapped_count = swapped_count = 0
    for row, case in zip(rows, report.cases, strict=True):
        values = case.grades["m"].details["values"]
        unswapped_count += values[row["label"] - 1] == 1
        swapped_count += values[2 - row["label"]] == 1
    assert (unswapped_count, swapped_count) == expected_counts
    assert report.graders["m"].summary["flip_rate"] == (100 - consistent_count) / 100


def test_nq301_matches_recorded_verdicts(reference_data):
    rows = read_tsv(reference_data / "nq301/NQ301_gpt-4.tsv")
    gold = [{"id": index} for index in range(len(rows))]
    answers = [row["Model answer"] for row in rows]
    replies = {f"{index}|{answers[index]}": row["gpt-4"] for index, row in enumerate(rows)}
    metric = {
        "type": "judge",
        "prompt": "{{ id }}|{{ prediction }}",
        "verdicts": {"Yes": 1, "No": 0},
    }
    report = score_replay(metric, gold, answers, replies)
    # The authors record 768 as acceptable: 762 that say Yes, 5 of the 10 that have no verdict,
    # and one that says No.
    verdict_pairs = Counter(
        (
            case.grades["m"].details["verdict"] if case.status == "scored" else None,
            row["Acceptable?"],
        )
        for case, row in zip(report.cases, rows, strict=True)
    )
    assert verdict_pairs == {
        ("Yes", "Yes"): 762,
        (None, "Yes"): 5,
        ("No", "Yes"): 1,
        ("No", "No"): 717,
        (None, "No"): 3,
        (None, ""): 2,
    }
    assert report.metrics["m"].bounds == pytest.approx((762 / 1490, 772 / 1490))


def test_nq301_agreement_and_missing_tab(reference_data):
    metric = {"gold": "Acceptable?", "prediction": "Acceptable?", "type": "exact_match"}
    plugin = declare_benchmark(id="$row", visible=["Question"], metrics={"m": metric})
    gold = reference_data / "nq301/NQ301_human.tsv"
    report = benchrun.score(plugin, gold, gold.with_name("NQ301_gpt-4.tsv"))
    assert report.value == pytest.approx(1262 / 1490)
    assert sum(case.expected["Acceptable?"] == "Yes" for case in report.cases) == 816
    with pytest.raises(benchrun.DataError) as error:
        benchrun.score(plugin, gold, gold.with_name("NQ301_text-davinci-003.tsv"))
    message = get_finding(error.value.findings, "predictions.uneven").message
    assert "tab is missing in every row" in message
