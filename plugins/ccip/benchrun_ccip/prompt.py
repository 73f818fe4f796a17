"""Builds the prompt for one scenario. The task itself is `instructions` in `benchmark.yaml`."""

import benchrun
from benchrun_ccip.reply_schema import build_reply_schema
from benchrun_ccip.scenario import Data

_REPLY_FORMAT = """\
Reply with one JSON object and nothing else. ITEM stands for a tracked item's id, and STEP for an
intervention's id. Give all seven keys, with [] for a list that has no entries.
{"predicted_intervention_order": ["STEP", "STEP"],
 "predicted_final_state": {"ITEM": "STATE"},
 "predicted_blocked_interventions": ["STEP"],
 "predicted_constraint_resolution_path": [
  {"constraint_id": "ITEM", "from_state": "STATE", "to_state": "STATE", "intervention_id": "STEP"}],
 "predicted_conditional_branches": [{"intervention_order": ["STEP", "STEP"]}],
 "predicted_preserved_items": ["ITEM"],
 "predicted_established_items": ["ITEM"]}"""


def build_prompt(view: Data, instructions: str) -> benchrun.Prompt:
    return benchrun.Prompt(
        text=benchrun.outline(view),
        instructions=instructions.strip(),
        shape=_REPLY_FORMAT,
        schema=build_reply_schema(view),
    )
