"""Score a predictions file with TriageBench's own scorer, for `benchrun audit --against`.

Usage: python triagebench.py CHECKOUT GOLD_DIRECTORY PREDICTIONS

CHECKOUT is at the revision of v0.1 or of v0.2. This calls the authors' reply parser and then their
scorer, as their runner does. Their command `triage-bench-score` omits the parser.
"""

import importlib
import json
import sys
from pathlib import Path
from typing import Any


def read_rows(path: Path) -> list[dict[str, Any]]:
    with path.open(encoding="utf-8") as file:
        return [json.loads(line) for line in file]


def main() -> None:
    checkout, gold, predictions_path = map(Path, sys.argv[1:])
    sys.path.insert(0, str(checkout / "src"))
    scorer = importlib.import_module("triage_bench.core")
    if (gold / "cases.jsonl").is_file():
        id_field = "case_id"
        cases = read_rows(gold / "cases.jsonl")
        pairs = read_rows(gold / "counterfactual-pairs.jsonl")
        options = {case[id_field]: case["candidates"] for case in cases}
    else:
        id_field = "task_id"
        cases = read_rows(gold / "tasks.jsonl")
        pairs = read_rows(gold / "matched-pairs.jsonl")
        options = {case[id_field]: case["model_input"]["options"] for case in cases}

    attempted_ids = []
    valid_predictions = []
    for row in read_rows(predictions_path):
        case_id = row.pop(id_field)
        attempted_ids.append(case_id)
        parsed = scorer.parse_prediction(json.dumps(row), options[case_id])
        if parsed.valid:
            valid_predictions.append(parsed.as_prediction(case_id))
    attempts = {f"attempted_{id_field}s": attempted_ids}
    print(json.dumps(scorer.score_predictions(cases, pairs, valid_predictions, **attempts)))


if __name__ == "__main__":
    main()
