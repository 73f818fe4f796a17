"""Use a real model in llama-server as the judge of `judge`, `rubric` and `pairwise`.

tox -e real-judge
"""

import json
import sys
from pathlib import Path

from huggingface_hub import snapshot_download

import benchrun
from real_model import FILES, MODEL, convert_to_gguf, start_llama_server

CAPITALS = {"France": "Paris", "Japan": "Tokyo", "Peru": "Lima", "Kenya": "Nairobi"}
ANSWERS = ["It is Paris.", "Osaka", "Lima is the capital.", "I do not know."]
METRICS = {
    "judge": ("capital", ["CORRECT", "INCORRECT"]),
    "rubric": ("rubric", ["MET", "NOT_MET"]),
    "pairwise": ("capital", ["A", "B", "TIE"]),
}


def score_answers(metric_type, base_url, cache_directory, parameters, **arguments):
    metric = {"type": metric_type, "gold": METRICS[metric_type][0], "prediction": "response"}
    gold = [
        {
            "id": country,
            "question": f"What is the capital of {country}?",
            "capital": capital,
            "rubric": [{"criterion": f"Names {capital}", "points": 2}],
        }
        for country, capital in CAPITALS.items()
    ]
    return benchrun.score(
        {"name": "capitals", "version": "1", "visible": ["question"], "metrics": {"m": metric}},
        gold,
        [{"id": case["id"], "response": text} for case, text in zip(gold, ANSWERS, strict=True)],
        judge=f"openai:{MODEL}",
        judge_base_url=base_url,
        judge_parameters={"temperature": 0, "max_tokens": 60} | parameters,
        grades=cache_directory,
        grader_settings={"judge_concurrency": 1},
        **arguments,
    )


def main(work_directory):
    model = work_directory / "smollm2-135m-instruct.gguf"
    convert_to_gguf(Path(snapshot_download(MODEL, allow_patterns=FILES)), model)
    with start_llama_server(model, work_directory / "server.log") as base_url:
        for metric_type, (_, verdicts) in METRICS.items():
            arguments = metric_type, base_url, work_directory / "grades"
            try:
                print(score_answers(*arguments, {}), flush=True)
            except benchrun.DataError as error:  # so small a model may not follow the format
                print(error, *error.findings, sep="\n", flush=True)
                if {finding.check for finding in error.findings} != {"grading.ungraded"}:
                    raise
            grammar = f'root ::= "Verdict: " ({" | ".join(map(json.dumps, verdicts))})'
            report = score_answers(*arguments, {"grammar": grammar})
            print(report, end="\n\n", flush=True)
            assert report.counts.scored == len(CAPITALS)
            estimate = score_answers(*arguments, {"grammar": grammar}, dry_run=True)
            assert estimate.graders["m"]["requests"] == 0


if __name__ == "__main__":
    main(Path(sys.argv[1]))
