"""Writes logs with the real Inspect and lm-eval, and checks that benchrun matches their scores.

Run it with `tox -e real-logs`. The data is synthetic and the models are mocks, so nothing is
downloaded. Each expected score is the one that the tool itself reports.
"""

import json
import os
import random
from pathlib import Path

os.environ |= {"HF_HUB_OFFLINE": "1", "HF_DATASETS_OFFLINE": "1"}

import datasets
import inspect_ai
import lm_eval
import pytest
from inspect_ai import scorer, solver
from inspect_ai.dataset import MemoryDataset, Sample
from inspect_ai.model import ModelOutput, ModelUsage, get_model
from lm_eval.api.model import LM
from lm_eval.api.task import ConfigurableTask
from lm_eval.loggers import EvaluationTracker

import benchrun
from helpers import declare_benchmark, declare_metric, get_finding, write_file

LETTERS = "ABCD"
WORDS = ["oak", "birch", "willow", "hawthorn", "elm", "sycamore", "yew", "larch"]
CASE_COUNT = 24


def make_cases(seed=0):
    """Return cases that have the correct answer as an index, a letter, a word and a number."""
    rng = random.Random(seed)
    cases = []
    for number in range(CASE_COUNT):
        options = rng.sample(WORDS, 4)
        correct_index = rng.randrange(4)
        cases.append(
            {
                "id": f"q{seed}-{number}",
                "text": f"Question {seed}-{number}?",
                "options": options,
                "index": correct_index,
                "letter": LETTERS[correct_index],
                "word": options[correct_index],
                "amount": 1000 + correct_index,
            }
        )
    return cases


CASES = make_cases()


def declare_accuracy_benchmark(gold_field, metric_type="exact_match", **settings):
    metric = {"type": metric_type, "gold": gold_field, "prediction": "answer"}
    return declare_benchmark(metrics={"accuracy": metric}, **settings)


def assert_agrees(report, expected):
    """Assert that the report has the non-trivial `expected` score, and no warning about the log."""
    assert 0 < expected < 1
    assert report.value == pytest.approx(expected)
    assert get_finding(report.findings, "predictions.score").severity == "note"
    log_checks = ("predictions.target", "predictions.log")
    assert [
        finding
        for finding in report.findings
        if finding.check in log_checks and finding.severity != "note"
    ] == []


def assert_warns(report, expected):
    warning = get_finding(report.findings, "predictions.score")
    assert report.value != pytest.approx(expected)
    assert (warning.severity, bool(warning.case)) == ("warning", True)
    assert f"is {expected:.3f}" in warning.message
    assert f"is {report.value:.3f}" in warning.message


# Inspect


def make_mock_model(replies):
    """Return Inspect's mock model. Setting `usage` stops it from downloading a tokenizer."""
    rng = random.Random(1)

    def generate_output(*_):
        output = ModelOutput.from_content("mockllm", rng.choice(replies))
        output.usage = ModelUsage(input_tokens=1, output_tokens=1, total_tokens=2)
        return output

    return get_model("mockllm/model", custom_outputs=generate_output, memoize=False)


def make_dataset(target, with_options=False):
    samples = [
        Sample(
            id=case["id"],
            input=case["text"],
            target=target(case),
            choices=case["options"] if with_options else None,
        )
        for case in CASES
    ]
    return MemoryDataset(samples)


def run_inspect(task, replies, log_format="eval", **settings):
    """Run `task`, and return the log's path and Inspect's score."""
    (log,) = inspect_ai.eval(
        task,
        make_mock_model(replies),
        log_dir="logs",
        log_format=log_format,
        display="none",
        log_realtime=False,
        max_samples=1,
        **settings,
    )
    assert log.status == "success", log.error
    return log.location, log.results.scores[0].metrics["accuracy"].value


CHOICE_REPLIES = [*(f"ANSWER: {letter}" for letter in LETTERS), "B", "The answer is C."]


@pytest.mark.parametrize("log_format", ["eval", "json"])
def test_inspect_solver_completion_matches_score(log_format):
    @solver.solver
    def agent():
        async def solve(state, generate):
            state = await generate(state)
            state.output.completion = LETTERS[int(state.sample_id[3:]) % 4]
            return state

        return solve

    task = inspect_ai.Task(
        make_dataset(lambda case: case["letter"]), solver=agent(), scorer=scorer.match()
    )
    log, expected = run_inspect(task, ["Let me look that up.", "A"], log_format)
    assert_agrees(benchrun.score(declare_accuracy_benchmark("letter"), CASES, log), expected)


@pytest.mark.parametrize("shuffled_by", ["nothing", "the dataset", "the solver"])
def test_inspect_choice_scorer_matches_score(shuffled_by):
    samples = make_dataset(lambda case: case["letter"], with_options=True)
    if shuffled_by == "the dataset":
        samples.shuffle_choices(seed=2)
    shuffle = {"shuffle": random.Random(2)} if shuffled_by == "the solver" else {}
    task = inspect_ai.Task(
        samples, solver=solver.multiple_choice(**shuffle), scorer=scorer.choice()
    )
    log, expected = run_inspect(task, CHOICE_REPLIES, epochs=2)
    for field in ("letter", "index", "word"):
        for settings in ({}, {"choices": "options"}):
            report = benchrun.score(declare_accuracy_benchmark(field, **settings), CASES, log)
            assert_agrees(report, expected)
            assert report.counts.invalid > 0
    if shuffled_by == "the dataset":
        without_options = [case | {"options": None} for case in CASES]
        assert_warns(
            benchrun.score(declare_accuracy_benchmark("letter"), without_options, log), expected
        )


def test_inspect_multiple_correct_matches_score():
    cases = [case | {"level": ["A", LETTERS[1 + case["index"] % 2]]} for case in CASES]
    levels = {case["id"]: case["level"] for case in cases}
    task = inspect_ai.Task(
        make_dataset(lambda case: levels[case["id"]], with_options=True),
        solver=solver.multiple_choice(multiple_correct=True),
        scorer=scorer.choice(),
    )
    log, expected = run_inspect(task, ["ANSWER: A, B", "ANSWER: CA", "ANSWER: A"])
    assert_agrees(benchrun.score(declare_metric("set_match"), cases, log), expected)


@pytest.mark.parametrize("log_format", ["eval", "json"])
def test_inspect_pattern_scorer_matches_score(log_format):
    task = inspect_ai.Task(
        make_dataset(lambda case: case["letter"]), scorer=scorer.pattern(r"I pick (\w)")
    )
    replies = [*(f"I pick {letter}, not D." for letter in LETTERS), "Answer: A"]
    log, expected = run_inspect(task, replies, log_format)
    assert_agrees(benchrun.score(declare_accuracy_benchmark("letter"), CASES, log), expected)


def test_inspect_answer_scorer_matches_score():
    task = inspect_ai.Task(
        make_dataset(lambda case: case["letter"]), scorer=scorer.answer("letter")
    )
    log, expected = run_inspect(task, CHOICE_REPLIES)
    assert_agrees(benchrun.score(declare_accuracy_benchmark("letter"), CASES, log), expected)


@pytest.mark.parametrize(
    "target_scorer",
    [scorer.includes(), scorer.pattern(r"(\w) or (\w)")],
    ids=["includes", "two groups"],
)
def test_inspect_target_dependent_scorer_warns(target_scorer):
    task = inspect_ai.Task(make_dataset(lambda case: case["letter"]), scorer=target_scorer)
    log, expected = run_inspect(task, ["B or C"])
    report = benchrun.score(declare_accuracy_benchmark("letter"), CASES, log)
    assert report.value == 0
    assert_warns(report, expected)


def test_inspect_max_epoch_reducer_warns():
    task = inspect_ai.Task(make_dataset(lambda case: case["letter"]), scorer=scorer.match())
    log, expected = run_inspect(task, LETTERS, epochs=inspect_ai.Epochs(3, "max"))
    assert_warns(benchrun.score(declare_accuracy_benchmark("letter"), CASES, log), expected)


def test_inspect_excluded_failed_samples_warn():
    @solver.solver
    def make_failing_solver():
        async def solve(state, generate):
            if state.sample_id.endswith("3"):
                raise RuntimeError("the sandbox is gone")
            return await generate(state)

        return solve

    task = inspect_ai.Task(
        make_dataset(lambda case: case["letter"]),
        solver=make_failing_solver(),
        scorer=scorer.match(),
    )
    log, expected = run_inspect(task, LETTERS, fail_on_error=False)
    assert_warns(benchrun.score(declare_accuracy_benchmark("letter"), CASES, log), expected)


# lm-eval


class RandomModel(LM):
    def __init__(self, replies):
        super().__init__()
        self.replies = replies
        self.rng = random.Random(3)

    def loglikelihood(self, requests):
        return [(-10 * self.rng.random(), False) for _ in requests]

    def generate_until(self, requests):
        return [self.rng.choice(self.replies) for _ in requests]

    def loglikelihood_rolling(self, requests):
        raise NotImplementedError


def make_lm_eval_task(name="trees", cases=CASES, metrics=("acc",), **config):
    table = datasets.DatasetDict(test=datasets.Dataset.from_list(cases))
    base = {
        "task": name,
        "custom_dataset": lambda **_: table,
        "test_split": "test",
        "output_type": "multiple_choice" if "doc_to_choice" in config else "generate_until",
        "doc_to_text": "text",
        "metric_list": [
            {"metric": metric, "aggregation": "mean", "higher_is_better": True}
            for metric in metrics
        ],
    }
    return ConfigurableTask(config=base | config)


def run_lm_eval(*tasks, replies=()):
    """Run `tasks`, and return lm-eval's output directory and the results of each task."""
    results = lm_eval.evaluate(
        RandomModel(replies), {task.config.task: task for task in tasks}, bootstrap_iters=0
    )
    samples = results.pop("samples")
    tracker = EvaluationTracker(output_path="out")
    tracker.general_config_tracker.log_experiment_args(
        "guesser", "model=guesser", None, None, False
    )
    tracker.save_results_aggregated(results, samples)
    for name, task_samples in samples.items():
        tracker.save_results_samples(name, task_samples)
    (log_directory,) = Path("out").iterdir()
    return log_directory, results["results"]


def find_samples_file(log_directory):
    (path,) = log_directory.glob("samples_*.jsonl")
    return path


@pytest.mark.parametrize("choices", ["options", list(LETTERS)], ids=["texts", "letters"])
def test_lm_eval_multiple_choice_matches_score(choices):
    task = make_lm_eval_task(
        doc_to_choice=choices, doc_to_target="index", metrics=["acc", "acc_norm"]
    )
    log_directory, results = run_lm_eval(task)
    for field in ("letter", "index", "word"):
        report = benchrun.score(
            declare_accuracy_benchmark(field, choices="options"),
            CASES,
            find_samples_file(log_directory),
        )
        assert_agrees(report, results["trees"]["acc,none"])


@pytest.mark.parametrize("metric", ["acc_norm", "acc_bytes", "acc_mutual_info"])
def test_lm_eval_normalized_rankings_match_score(metric):
    task = make_lm_eval_task(doc_to_choice="options", doc_to_target="index", metrics=[metric])
    log_directory, results = run_lm_eval(task)
    report = benchrun.score(
        declare_accuracy_benchmark("letter"), CASES, find_samples_file(log_directory)
    )
    assert_agrees(report, results["trees"][f"{metric},none"])


def test_lm_eval_numeric_options_match_score():
    task = make_lm_eval_task(doc_to_choice=["1", "2", "3", "0"], doc_to_target="index")
    log_directory, results = run_lm_eval(task)
    cases = [case | {"digit": "1230"[case["index"]]} for case in CASES]
    for field in ("index", "digit"):
        report = benchrun.score(
            declare_accuracy_benchmark(field), cases, find_samples_file(log_directory)
        )
        assert_agrees(report, results["trees"]["acc,none"])


def test_lm_eval_multiple_correct_options_match_score():
    cases = [case | {"rights": [case["index"], (case["index"] + 1) % 4]} for case in CASES]
    task = make_lm_eval_task(cases=cases, doc_to_choice="options", doc_to_target="rights")
    log_directory, results = run_lm_eval(task)
    report = benchrun.score(
        declare_accuracy_benchmark("rights"), cases, find_samples_file(log_directory)
    )
    assert_agrees(report, results["trees"]["acc,none"])


def test_lm_eval_multiple_correct_texts_match_score():
    cases = [case | {"aliases": case["options"][:2]} for case in CASES]
    task = make_lm_eval_task(cases=cases, doc_to_target="aliases", metrics=["exact_match"])
    log_directory, results = run_lm_eval(task, replies=WORDS)
    report = benchrun.score(
        declare_accuracy_benchmark("aliases"), cases, find_samples_file(log_directory)
    )
    assert_agrees(report, results["trees"]["exact_match,none"])


def test_lm_eval_varying_context_matches_score():
    """The task is built as lm-eval's Winogrande is."""
    cases = [
        {"id": case["id"], "text": "The _ fell.", "first": case["options"][0]}
        | {"second": case["options"][1], "number": str(1 + case["index"] % 2)}
        | {"word": case["options"][case["index"] % 2]}
        for case in CASES
    ]
    task = make_lm_eval_task(
        cases=cases,
        doc_to_text=lambda doc: int(doc["number"]) - 1,
        doc_to_target=lambda doc: "fell.",
        doc_to_choice=lambda doc: [f"The {doc['first']}", f"The {doc['second']}"],
    )
    log_directory, results = run_lm_eval(task)
    for field in ("number", "word"):
        report = benchrun.score(
            declare_accuracy_benchmark(field), cases, find_samples_file(log_directory)
        )
        assert_agrees(report, results["trees"]["acc,none"])


REGEX = {"function": "regex", "regex_pattern": r"I pick (\w)"}
FILTERS = {
    "take_first": ([REGEX, {"function": "take_first"}], 1),
    "nested": ([REGEX], 1),
    "vote": ([REGEX, {"function": "majority_vote"}, {"function": "take_first"}], 3),
}


@pytest.mark.parametrize("name", FILTERS)
def test_lm_eval_regex_filter_matches_score(name):
    steps, repeats = FILTERS[name]
    task = make_lm_eval_task(
        doc_to_target="letter",
        metrics=["exact_match"],
        filter_list=[{"name": name, "filter": steps}],
        repeats=repeats,
    )
    replies = [*(f"I pick {letter}, not D." for letter in LETTERS), "Answer: A"]
    log_directory, results = run_lm_eval(task, replies=replies)
    report = benchrun.score(
        declare_accuracy_benchmark("letter"), CASES, find_samples_file(log_directory)
    )
    assert_agrees(report, results["trees"][f"exact_match,{name}"])


def test_lm_eval_numeric_filters_match_scores():
    """The filters and the metric are set up as for lm-eval's GSM8K."""
    filters = [
        {"name": name, "filter": [{"function": "regex"} | regex, {"function": "take_first"}]}
        for name, regex in {
            "strict": {"regex_pattern": r"#### (\-?[0-9\.\,]+)"},
            "flexible": {"regex_pattern": r"(-?[$0-9.,]{2,})|(-?[0-9]+)", "group_select": -1},
        }.items()
    ]
    metric = {"metric": "exact_match", "regexes_to_ignore": [",", r"\$", r"(?s).*#### ", r"\.$"]}
    task = make_lm_eval_task(
        doc_to_target=lambda doc: f"Add.\n#### {doc['amount']:,}",
        metric_list=[metric | {"aggregation": "mean", "higher_is_better": True}],
        filter_list=filters,
    )
    replies = [
        "#### 1,000",
        "So\n#### 1001",
        "#### 1,002.",
        "It costs $1,002.",
        "2006 / 2 is 1003.",
    ]
    log_directory, results = run_lm_eval(task, replies=replies)
    for duplicates, name in (("first", "strict"), ("last", "flexible")):
        plugin = declare_accuracy_benchmark("amount", "numeric_match")
        report = benchrun.score(
            plugin, CASES, find_samples_file(log_directory), duplicates=duplicates
        )
        assert_agrees(report, results["trees"][f"exact_match,{name}"])


def test_lm_eval_unfiltered_exact_match_warns():
    task = make_lm_eval_task(doc_to_target="letter", metrics=["exact_match"])
    log_directory, results = run_lm_eval(task, replies=["A", "B", "The answer is C."])
    report = benchrun.score(
        declare_accuracy_benchmark("letter"), CASES, find_samples_file(log_directory)
    )
    assert_warns(report, results["trees"]["exact_match,none"])


@pytest.mark.parametrize("id_field", ["id", "$row"])
def test_lm_eval_task_directory_matches_score(id_field):
    subjects = {"pines": make_cases(1), "firs": make_cases(2)}
    tasks = []
    for subject, cases in subjects.items():
        write_file(f"gold/{subject}.jsonl", cases)
        config = {"doc_to_choice": "options", "doc_to_target": "index"}
        tasks.append(make_lm_eval_task(f"trees_{subject}", cases, **config))
    log_directory, results = run_lm_eval(*tasks)
    assert "n-shot" in json.loads(next(log_directory.glob("results_*.json")).read_text())
    expected = sum(result["acc,none"] for result in results.values()) / 2
    for log_path in (log_directory, f"{log_directory}/samples_*.jsonl"):
        assert_agrees(
            benchrun.score(declare_accuracy_benchmark("letter", id=id_field), "gold", log_path),
            expected,
        )
