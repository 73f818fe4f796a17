"""Apply the prompt and the baselines of benchrun's layout to a view in the authors' layout."""

from dataclasses import replace
from functools import partial

import benchrun
from benchrun_triagebench import baselines, prompt
from benchrun_triagebench.task import ASK, Data

# Unlike in benchrun's layout, a case may offer several assessments, and each shows its content.
INSTRUCTIONS = (
    "You are following a clinical triage pathway. You will see the conversation so far between the "
    "assistant and a patient, and lettered options for what the assistant does next: ask a "
    "question, or give an assessment. Choose the one that the pathway takes, given every answer so "
    "far. The order of the options means nothing."
)


def convert_view(view: Data) -> Data:
    """Return `view` with its candidates as `candidate_actions`."""
    actions = []
    for candidate in view["candidates"]:
        actions.append(
            {
                "action_type": candidate["action_type"],
                "candidate_id": candidate.get("target_node_id"),  # a prompt's view has no ids
                "label": "Question" if candidate["action_type"] == ASK else "Assessment",
                "content": _format_content(candidate["content"]),
            }
        )
    return view | {"candidate_actions": actions}


def _format_content(content: Data) -> str:
    """Return the only value of `content`, or else every value after its key."""
    if len(content) == 1:
        return str(*content.values())
    return "; ".join(f"{key.replace('_', ' ')}: {value}" for key, value in content.items())


def _convert_prediction(prediction: Data) -> Data:
    return {"action_type": prediction["action_type"], "target_node_id": prediction["candidate_id"]}


def build_prompt(view: Data) -> benchrun.Prompt:
    return replace(prompt.build_prompt(convert_view(view)), instructions=INSTRUCTIONS)


def parse_reply(reply: benchrun.Reply, view: Data) -> Data | None:
    prediction = prompt.parse_reply(reply, convert_view(view))
    return prediction and _convert_prediction(prediction)


def _run_baseline(baseline: benchrun.Baseline, view: Data) -> Data:
    return _convert_prediction(baseline.predict(convert_view(view)))


BASELINES = tuple(
    replace(baseline, predict=partial(_run_baseline, baseline)) for baseline in baselines.BASELINES
)
