"""Extraction runs after the join, on replies that were spooled while loading."""

import tracemalloc

import benchrun
from benchrun.scoring.sampling import Group, sample_groups
from helpers import declare_benchmark, to_jsonl, write_file


def test_replies_after_plain_answers_use_options_of_their_own_case():
    benchmark = declare_benchmark(id="$row", visible=["options"], choices=["options"])
    # The letter of "yes" alternates, so the options of a neighbouring case give the wrong letter.
    cases = [{"options": ["yes", "no"], "level": "A"}, {"options": ["no", "yes"], "level": "B"}]
    predictions = [{"answer": "A"}, {"answer": "B"}] * 1500 + [{"$reply": "Answer: yes"}] * 100
    report = benchrun.score(benchmark, cases * 1550, predictions, case_details=False)
    assert (report.value, report.replies.count) == (1, 100)


def test_long_replies_are_spooled_to_disk():
    case_count = 400
    reply = f"<think>{'x' * 100_000}</think>Answer: high"
    benchmark = declare_benchmark()
    cases = [{"id": index, "level": ["low", "high"][index % 2]} for index in range(case_count)]
    path = write_file(
        "p.jsonl", to_jsonl([{"id": index, "$reply": reply} for index in range(case_count)])
    )
    benchrun.score(benchmark, cases[:2], [{"id": 1, "$reply": reply}])  # imports the parsers
    tracemalloc.start()
    try:
        report = benchrun.score(benchmark, cases, path, case_details=False)
        _, peak_bytes = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert report.value == 0.5
    assert peak_bytes < case_count * len(reply) / 2


def test_sample_groups_stops_at_first_group_that_reaches_size():
    groups = [Group(f"g{index}", case_count=3) for index in range(10)]
    small = sample_groups(groups, 6, seed=1)
    large = sample_groups(groups, 7, seed=1)
    assert (len(small), len(large)) == (2, 3)
    assert small < large
    assert len(sample_groups(groups, 31, seed=1)) == 10
    assert sample_groups([], 5, seed=1) == set()
