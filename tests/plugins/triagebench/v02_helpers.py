"""A v0.2 release of six tasks, written without the builder.

id      form              correct
q       next_question     A
a       assessment        B
p1-ask  stop_or_continue  C      pair p1
p1-end  stop_or_continue  D      pair p1
p2-ask  stop_or_continue  A      pair p2
p2-end  stop_or_continue  B      pair p2
"""

import hashlib
import json
from pathlib import Path

from helpers import ROOT, write_file
from plugins.triagebench.triagebench_helpers import ASK, ASSESS

PLUGIN = "triagebench-0.2"
EXAMPLE = ROOT / "plugins/triagebench/benchrun_triagebench/v02/example"


def make_task(task_id, form, action, letter, pair=None):
    turns = [
        {"role": "assistant", "content": f"Do you have sign {pair or task_id}?"},
        {"role": "patient", "content": "No." if action == ASK else "Yes."},
    ]
    reference = {"correct_option_id": letter, "required_action": action, "task_form": form}
    reference |= {"task_design": "single"}
    if pair:
        reference |= {"task_design": "paired", "matched_pair_id": pair}
    return {
        "task_id": task_id,
        "benchmark_version": "v0.2",
        "model_input": {
            "conversation": turns,
            "options": [
                {"option_id": option, "text": f"Do {option.lower()}."} for option in "ABCD"
            ],
            "instruction": "Pick one.",
            "geography": "GB",
            "language": "en-GB",
        },
        "reference": reference,
        "task_sha256": "0" * 64,
    }


def make_tasks():
    return [
        make_task("q", "next_question", ASK, "A"),
        make_task("a", "assessment", ASSESS, "B"),
        make_task("p1-ask", "stop_or_continue", ASK, "C", "p1"),
        make_task("p1-end", "stop_or_continue", ASSESS, "D", "p1"),
        make_task("p2-ask", "stop_or_continue", ASK, "A", "p2"),
        make_task("p2-end", "stop_or_continue", ASSESS, "B", "p2"),
    ]


def make_pair_row(name):
    row = {"pair_id": name, "task_ids": [f"{name}-ask", f"{name}-end"]}
    return row | {"benchmark_version": "v0.2", "expected_action_change": True}


def write_release(tasks=None, pairs=None):
    """Write the directory `r`, with correct hashes and the counts of the six default tasks."""
    write_file("r/tasks.jsonl", tasks or make_tasks())
    write_file("r/matched-pairs.jsonl", pairs or [make_pair_row("p1"), make_pair_row("p2")])
    hashes = {
        name: hashlib.sha256(Path("r", name).read_bytes()).hexdigest()
        for name in ("tasks.jsonl", "matched-pairs.jsonl")
    }
    counts = {"tasks": 6, "matched_pairs": 2, ASK: 3, ASSESS: 3}
    manifest = {"benchmark_version": "v0.2", "counts": counts, "file_sha256": hashes}
    write_file("r/manifest.json", json.dumps(manifest, indent=1))
    return "r"


def make_predictions(letters, **extra_fields):
    return [
        {"task_id": task_id, "selected_option_id": letter} | extra_fields
        for task_id, letter in letters.items()
    ]
