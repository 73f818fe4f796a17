"""Score a predictions file with MedBench's own scorer, for `benchrun audit --against`.

Usage: python medbench.py CHECKOUT GOLD PREDICTIONS

The scorer in CHECKOUT reads only a run directory, so this converts the predictions to one, runs
`bench.py report` on it, and prints the model's part of `comparison.json`.
"""

import hashlib
import importlib
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

RUN_HASH = "audit"


def read_rows(path: Path) -> list[dict[str, Any]]:
    with path.open(encoding="utf-8") as file:
        return [json.loads(line) for line in file]


def write_run(checkout: Path, gold: Path, predictions: Path, run_directory: Path) -> None:
    """Write each prediction as the event that the authors' runner would log."""
    sys.path.insert(0, str(checkout / "scripts"))
    parse_response = importlib.import_module("common").parse_jev
    manifest_hash = hashlib.sha256((gold / "manifest.json").read_bytes()).hexdigest()
    config = {"run_hash": RUN_HASH, "manifest_sha256": manifest_hash}
    (run_directory / "run_config.json").write_text(json.dumps(config))
    rows = {(row["dataset"], row["variant"], row["id"]): row for row in read_rows(predictions)}

    for requests_path in gold.glob("*/*/*/jev_requests.jsonl"):
        dataset, variant = requests_path.parts[-3:-1]
        lines = []
        for request in read_rows(requests_path):
            row = rows.get((dataset, variant, request["id"]))
            if row is None:
                continue
            question = request["body"]["questions"]["decision"]
            # benchrun writes short rows, which have the fields of the answer at the top level.
            response = {"answers": {"decision": row | {"type": question["type"]}}}
            probabilities, prediction = parse_response(response, question)
            event = row | {
                "run_hash": RUN_HASH,
                "parent_id": request["parent_id"],
                "request_sha256": request["request_sha256"],
                "status": "ok",
                "response": response,
                "probabilities": probabilities,
                "prediction": prediction,
            }
            lines.append(json.dumps(event) + "\n")
        events_path = run_directory / dataset / variant / "events.jsonl"
        events_path.parent.mkdir(parents=True)
        events_path.write_text("".join(lines))


def main() -> None:
    checkout, gold, predictions = map(Path, sys.argv[1:])
    if (gold / "data/jev").is_dir():
        gold /= "data/jev"
    with tempfile.TemporaryDirectory() as directory:
        run_directory = Path(directory)
        report_directory = Path(directory, "report")
        write_run(checkout, gold, predictions, run_directory)
        command: list[str | Path] = [sys.executable, checkout / "bench.py", "report"]
        command += ["--interface", "jev", "--name", "model", "--data", gold]
        command += ["--run", run_directory, "--output", report_directory]
        if exit_code := subprocess.call(command, stdout=sys.stderr):
            sys.exit(exit_code)
        comparison = json.loads((report_directory / "comparison.json").read_bytes())
    print(json.dumps(comparison["models"]["model"]))


if __name__ == "__main__":
    main()
