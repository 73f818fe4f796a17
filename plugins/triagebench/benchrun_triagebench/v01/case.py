"""The file names of a v0.1 release, and accessors for the parts of a case."""

from typing import NamedTuple

from benchrun import show
from benchrun_triagebench.task import Data

CASES_FILE = "cases.jsonl"
PAIRS_FILE = "counterfactual-pairs.jsonl"


class Action(NamedTuple):
    """The two fields that identify a candidate, a reference or a prediction."""

    action_type: str
    target_node_id: str

    def __str__(self) -> str:
        return f"{self.action_type} {show(self.target_node_id)}"


def get_action(record: Data) -> Action:
    return Action(record["action_type"], record["target_node_id"])


def compute_effect(first: Action, second: Action) -> dict[str, bool]:
    """Return how two actions differ, with the keys of a pair's `expected_effect`."""
    return {
        "destination_changed": first.target_node_id != second.target_node_id,
        "transition_kind_changed": first.action_type != second.action_type,
    }


def has_effect(first: Action, second: Action, expected_effect: Data) -> bool:
    return compute_effect(first, second).items() <= expected_effect.items()
