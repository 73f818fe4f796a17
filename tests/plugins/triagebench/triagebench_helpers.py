"""Two small families, and helpers that build them and create predictions.

A state is named by the first letter of its family, then the first letter of each answer so far.

    h    asks onset              k     asks fall
    hY   assesses                kY    asks walk
    hN   asks fever              kYY   assesses
    hNY  assesses                kYN   assesses
    hNN  assesses                kN    asks swollen
                                 kNN   assesses
                                 kNY   asks walk
                                 kNYY  assesses
                                 kNYN  assesses

Pairs: hY-hN, kY-kN, kNY-kNN. Routes end at the 3 + 5 states that assess.
"""

import json
import runpy
import tempfile
from copy import deepcopy
from functools import cache
from pathlib import Path

import benchrun
from helpers import ROOT, read_jsonl, write_file

PLUGIN = "triagebench"
EXAMPLE = ROOT / "plugins/triagebench/benchrun_triagebench/example"
PERF = runpy.run_path(str(ROOT / "perf/triagebench_build.py"))
ASK = "ask_question"
ASSESS = "return_assessment"
ASSESSMENT_TEXT = "Return the pathway assessment."

HEADACHE = """\
family: headache
complaint: I have had a headache since this morning.
provenance: {source_type: synthetic, author: model-written, licence: MIT}
start: onset
nodes:
  onset:
    question: Did it start suddenly?
    answers:
      "Yes": urgent
      "No": fever
  fever:
    question: Do you have a fever?
    answers:
      "Yes": urgent
      "No": rest
  urgent: {assessment: Seek urgent care.}
  rest: {assessment: Rest and review.}
"""
KNEE = """\
family: knee
complaint: My knee hurts.
start: fall
nodes:
  fall: {question: "Did you fall?", answers: {Yes: walk, No: swollen}}
  swollen: {question: "Is it swollen?", answers: {Yes: walk, No: rest}}
  walk: {question: "Can you walk?", answers: {Yes: rest, No: scan}}
  rest: {assessment: Rest it.}
  scan: {assessment: Have it scanned.}
"""


def read_cases(directory):
    return [case for path in sorted(Path(directory, "data").iterdir()) for case in read_jsonl(path)]


def read_files(directory):
    paths = (path for path in Path(directory).rglob("*") if path.is_file())
    return {path.relative_to(directory).as_posix(): path.read_bytes() for path in paths}


@cache
def _build_cached(texts, options):
    with tempfile.TemporaryDirectory() as temp_directory:
        for number, text in enumerate(texts):
            write_file(Path(temp_directory, f"in/{number}.yaml"), text)
        benchrun.build(
            PLUGIN, Path(temp_directory, "in"), Path(temp_directory, "out"), options=dict(options)
        )
        return read_cases(Path(temp_directory, "out"))


def build_cases(*pathways, **options):
    """Build pathways, given as text or as data, and return the cases of all splits."""
    texts = tuple(text if isinstance(text, str) else json.dumps(text) for text in pathways)
    return deepcopy(_build_cached(texts, tuple(options.items())))


def generate_pathways(seed, families=2, routes=12):
    """Return seeded random pathways, as data."""
    return [PERF["generate_pathway"](f"f{index}", routes, seed) for index in range(families)]


def index_by_name(cases):
    """Return the cases by the short names in this module's docstring, such as `hNY`."""

    def get_name(case):
        answers = (turn["content"][0] for turn in case["dialogue_prefix"][3::2])
        return case["family_id"][0] + "".join(answers)

    return {get_name(case): case for case in cases}


def find_candidate(case, text):
    (candidate,) = [action for action in case["candidate_actions"] if action["content"] == text]
    return candidate


def get_reference(case):
    """Return the reference candidate."""
    reference_id = case["reference"]["candidate_id"]
    return next(
        action for action in case["candidate_actions"] if action["candidate_id"] == reference_id
    )


def get_questions(case):
    return [action for action in case["candidate_actions"] if action["action_type"] == ASK]


def get_distractor(case):
    return next(action for action in get_questions(case) if action is not get_reference(case))


def make_prediction(case, action):
    """Return the prediction that selects `action`."""
    return {"case_id": case["case_id"]} | {
        key: action[key] for key in ("action_type", "candidate_id")
    }


def get_metric_values(metrics):
    return {name: metric.value for name, metric in metrics.items()}
