"""Building v0.2 from pathways, and reproducing the bundled example."""

import json
from collections import Counter
from pathlib import Path

import pytest

import benchrun
from helpers import ROOT, get_finding, read_jsonl, write_file
from plugins.triagebench import triagebench_helpers
from plugins.triagebench.triagebench_helpers import HEADACHE, generate_pathways, read_files
from plugins.triagebench.v02_helpers import EXAMPLE, PLUGIN


def build_tasks(*pathways, **options):
    for number, pathway in enumerate(pathways):
        write_file(
            f"in/{number}.yaml", pathway if isinstance(pathway, str) else json.dumps(pathway)
        )
    benchrun.build(PLUGIN, "in", "out", options=options)
    return read_jsonl("out/tasks.jsonl")


def get_answers(task):
    return [turn["content"] for turn in task["model_input"]["conversation"][3::2]]


def get_options(task):
    return {option["option_id"]: option["text"] for option in task["model_input"]["options"]}


def get_correct_text(task):
    return get_options(task)[task["reference"]["correct_option_id"]]


def test_minimal_pathway_builds_all_three_task_forms():
    tasks = {" ".join(get_answers(task)): task for task in build_tasks(HEADACHE)}
    actual = {
        name: (task["reference"]["task_form"], get_correct_text(task))
        for name, task in tasks.items()
    }
    assert actual == {
        "": ("next_question", "Ask: Did it start suddenly?"),
        "Yes": ("stop_or_continue", "Stop and advise: Seek urgent care."),
        "No": ("stop_or_continue", "Ask: Do you have a fever?"),
        "No Yes": ("assessment", "Stop and advise: Seek urgent care."),
        "No No": ("assessment", "Stop and advise: Rest and review."),
    }
    assert get_options(tasks["Yes"]) == get_options(tasks["No"])
    question_counts = [
        sum("Ask: " in text for text in get_options(tasks[name]).values()) for name in actual
    ]
    assert sorted(question_counts) == [0, 0, 2, 2, 4]
    benchrun.freeze("out")
    assert benchrun.check("out", strict=True).ok


@pytest.mark.parametrize(("seed", "paired_share"), [(0, 0), (1, 0.2), (2, 1)])
def test_correct_options_follow_pathway_and_letters_are_balanced(seed, paired_share):
    pathways = {pathway["complaint"]: pathway for pathway in generate_pathways(seed)}
    tasks = build_tasks(*pathways.values(), paired_share=paired_share)
    for task in tasks:
        pathway = pathways[task["model_input"]["conversation"][1]["content"]]
        node = pathway["nodes"][pathway["start"]]
        for answer in get_answers(task):
            node = pathway["nodes"][node["answers"][answer]]
        expected_text = node.get("question") or node["assessment"]
        assert get_correct_text(task).partition(": ")[2] == expected_text
    letters = Counter(task["reference"]["correct_option_id"] for task in tasks)
    assert {letters[letter] for letter in "ABCD"} <= {len(tasks) // 4, len(tasks) // 4 + 1}
    assert bool(Path("out/matched-pairs.jsonl").read_text("utf-8")) == bool(paired_share)
    benchrun.freeze("out")
    assert benchrun.check("out", strict=True).ok


def test_alternative_is_never_distractor():
    pathway = HEADACHE.replace("  fever:\n", "  fever:\n    alternatives: [urgent]\n")
    pathway = pathway.replace("  onset:\n", "  onset:\n    alternatives: [fever]\n")
    pathway = pathway.replace("rest: {", "rest: {alternatives: [urgent], ")
    built = benchrun.build(PLUGIN, write_file("p.yaml", pathway), "out")
    tasks = {" ".join(get_answers(task)): task for task in read_jsonl("out/tasks.jsonl")}
    assert "fever" not in str(get_options(tasks[""]))
    assert "urgent" not in str(get_options(tasks["No"])) + str(get_options(tasks["No No"]))
    # The only possible pair would have offered "No" the urgent assessment as a distractor.
    assert "stop_or_continue" in get_finding(built.findings, "build.forms").message


def test_invalid_pathway_writes_no_output():
    with pytest.raises(benchrun.DataError, match="closes the cycle"):
        build_tasks(HEADACHE.replace('"No": rest', '"No": rest\n      Again: onset'))
    assert not Path("out").exists()


def test_example_is_reproduced_from_its_pathways():
    built = benchrun.build(PLUGIN, triagebench_helpers.EXAMPLE / "pathways", "out")
    assert built.findings == []
    files = read_files("out")
    assert len(files) == 4
    assert files == {name: (EXAMPLE / name).read_bytes() for name in files}
    forms = Counter(task["reference"]["task_form"] for task in read_jsonl("out/tasks.jsonl"))
    assert forms == {"next_question": 81, "assessment": 108, "stop_or_continue": 48}
    assert benchrun.score(PLUGIN).value == pytest.approx((237 - 237 // 4) / 237)


def test_spec_lists_all_names():
    page = (ROOT / "spec/triagebench-0.2.md").read_text("utf-8")
    declared = benchrun.read_yaml(EXAMPLE.parent / "benchmark.yaml").data
    described = benchrun.describe(PLUGIN)
    names = [*described.metrics, *described.baselines, *declared["build_options"]]
    names += [*declared["slices"], *(name for name in described.checks if "." not in name)]
    assert [name for name in names if f"`{name}`" not in page] == []
