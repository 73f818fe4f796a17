"""Scores the closed-choice files with other tools, and prints the accuracy.

python perf/peers.py script|lm-eval|inspect GOLD PREDICTIONS
"""

import json
import sys
from collections import defaultdict
from pathlib import Path


def load_answers(path: str) -> dict[str, str]:
    with Path(path).open() as lines:
        return {row["id"]: row["answer"] for row in map(json.loads, lines)}


def score_with_script(gold: str, predictions: str) -> float:
    """Return the accuracy and print its clustered standard error, without any validation."""
    answers = load_answers(predictions)
    groups = defaultdict(list)
    with Path(gold).open() as lines:
        for case in map(json.loads, lines):
            groups[case["group"]].append(answers[case["id"]] == case["label"])
    count = sum(map(len, groups.values()))
    mean = sum(map(sum, groups.values())) / count
    sum_of_squares = sum((sum(scores) - mean * len(scores)) ** 2 for scores in groups.values())
    print((len(groups) / (len(groups) - 1) * sum_of_squares) ** 0.5 / count)
    return mean


def score_with_lm_eval(gold: str, predictions: str) -> float:
    """Return lm-eval's accuracy. lm-eval has no clustered standard error."""
    from lm_eval import evaluate
    from lm_eval.api.model import LM
    from lm_eval.api.task import ConfigurableTask

    answers = load_answers(predictions)

    class ReplayModel(LM):
        def generate_until(self, requests: list) -> list[str]:
            return [answers[request.doc["id"]] for request in requests]

        loglikelihood = loglikelihood_rolling = generate_until

    config = {
        "task": "closed_choice",
        "dataset_path": "json",
        "dataset_kwargs": {"data_files": {"test": gold}},
        "test_split": "test",
        "output_type": "generate_until",
        "doc_to_text": "question",
        "doc_to_target": "label",
        "metric_list": [{"metric": "exact_match", "aggregation": "mean", "higher_is_better": True}],
    }
    results = evaluate(
        ReplayModel(), {"closed_choice": ConfigurableTask(config=config)}, log_samples=False
    )
    return float(results["results"]["closed_choice"]["exact_match,none"])


def score_with_inspect(gold: str, predictions: str) -> float:
    """Return Inspect's accuracy, with its display and sample logging disabled."""
    import inspect_ai
    from inspect_ai.dataset import FieldSpec, json_dataset
    from inspect_ai.model import ModelOutput
    from inspect_ai.scorer import accuracy, match, stderr
    from inspect_ai.solver import solver

    answers = load_answers(predictions)

    @solver
    def replay_answers():
        async def solve(state, generate):
            state.output = ModelOutput.from_content("stored", answers[state.sample_id])
            return state

        return solve

    fields = FieldSpec(input="question", target="label", id="id", metadata=["group"])
    task = inspect_ai.Task(
        json_dataset(gold, fields),
        solver=replay_answers(),
        scorer=match("exact"),
        metrics=[accuracy(), stderr(cluster="group")],
    )
    quiet = {"display": "none", "log_samples": False, "log_realtime": False}
    (log,) = inspect_ai.eval(task, "none/none", log_dir=str(Path(gold).with_name("logs")), **quiet)
    return float(log.results.scores[0].metrics["accuracy"].value)


if __name__ == "__main__":
    scorers = {
        "script": score_with_script,
        "lm-eval": score_with_lm_eval,
        "inspect": score_with_inspect,
    }
    print(f"accuracy {scorers[sys.argv[1]](*sys.argv[2:]):.3f}")
