"""Builds the prompt for one scenario. The task itself is `instructions` in `benchmark.yaml`."""

import benchrun
from benchrun_cmesi.reply_schema import build_reply_schema
from benchrun_cmesi.scenario import Data

_REPLY_FORMAT = """\
Reply with one JSON object and nothing else. Name items by item_id and events by evidence_id.
The shape, for two items and one event:
{"final_state": {"X1": "ruled_out", "X2": "pending"},
 "transition_path": {
   "X1": [{"after_evidence_id": "E1", "state": "ruled_out", "transition": "rule_out"}],
   "X2": [{"after_evidence_id": "E1", "state": "pending", "transition": "no_change"}]},
 "final_transition": {"X1": "rule_out", "X2": "no_change"},
 "evidence_role_by_event": {"E1": {"X1": "excludes", "X2": "irrelevant"}},
 "decisive_evidence": {"X1": ["E1"], "X2": []},
 "minimal_decisive_subsets": {"X1": [["E1"]], "X2": [[]]},
 "changed_items": ["X1"],
 "preserved_items": ["X2"]}"""


def build_prompt(view: Data, instructions: str) -> benchrun.Prompt:
    return benchrun.Prompt(
        text=benchrun.outline(view),
        instructions=instructions.strip(),
        shape=_REPLY_FORMAT,
        schema=build_reply_schema(view),
    )
