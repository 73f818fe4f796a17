"""Reads cross-item dependencies and workflow constraints, and checks paths against them.

"Rule" covers both. See "Dependencies and constraints" in `spec/cmesi.md`.
"""

import json
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import benchrun
from benchrun_cmesi.constraint_reader import read_constraint, read_dependency
from benchrun_cmesi.constraints import ParsedRule, Paths
from benchrun_cmesi.scenario import Scenario

DEPENDENCIES = "cross_item_dependencies"
CONSTRAINTS = "workflow_constraints"


@dataclass(frozen=True)
class Rule:
    """One entry of `cross_item_dependencies` or `workflow_constraints`."""

    name: str
    """Its name in a message, as in "constraint W1"."""
    raw: Any
    """The unparsed entry."""
    parsed: ParsedRule | None
    """`None` if the entry's shape is not known."""

    def find_gold_violation(self, scenario: Scenario) -> str | None:
        """Describe how the canonical paths violate the rule. `None` if not, or if it is unread."""
        if self.parsed is None:
            return None
        return _find_violation(self.parsed, scenario.paths, scenario)

    def find_prediction_violation(
        self, scenario: Scenario, paths: Paths, correct_items: Collection[str]
    ) -> str | None:
        """Describe why the predicted `paths` do not satisfy the rule, or return `None`."""
        # If gold itself violates the rule, it may mean something other than what was parsed. Then,
        # as for an unknown shape, only correct paths are sure to satisfy it.
        if self.parsed is None or self.find_gold_violation(scenario):
            for item in self._find_mentioned_items(scenario):
                if item not in correct_items:
                    return f"only right paths satisfy it, and that of {item} is wrong"
            return None
        # Correct paths satisfy any rule, so that an accepted alternative is not penalized.
        if all(item in correct_items for item in list_rule_items(self.parsed)):
            return None
        return _find_violation(self.parsed, paths, scenario)

    def _find_mentioned_items(self, scenario: Scenario) -> list[str]:
        """Return the items whose ids appear anywhere in the entry, or all items if none does."""
        text = " ".join(_iter_strings(self.raw))
        # An id must match as a whole word, so that T1 is not found in T10.
        mentioned = [
            item for item in scenario.paths if re.search(rf"(?<!\w){re.escape(item)}(?!\w)", text)
        ]
        return mentioned or list(scenario.paths)


# Cached because a prediction and the prior-state baseline are both scored on the same case.
@lru_cache(maxsize=2)
def read_rules(scenario: Scenario, field: str) -> list[Rule]:
    """Return the rules in one gold field, which is `DEPENDENCIES` or `CONSTRAINTS`."""
    rules = []
    for number, raw in enumerate(scenario.case[field], 1):
        # An entry that is not an object, such as a sentence, has no id and cannot be parsed.
        entry = raw if isinstance(raw, dict) else {}
        rule_id = entry.get("constraint_id", number)
        if field == DEPENDENCIES:
            rules.append(Rule(f"dependency {rule_id}", raw, read_dependency(entry)))
        else:
            rules.append(Rule(f"constraint {rule_id}", raw, read_constraint(entry, scenario)))
    return rules


@benchrun.cache_per_case
def read_all_rules(scenario: Scenario) -> tuple[Rule, ...]:
    return (*read_rules(scenario, DEPENDENCIES), *read_rules(scenario, CONSTRAINTS))


def _find_violation(parsed: ParsedRule, paths: Paths, scenario: Scenario) -> str | None:
    """Describe how `paths` violate a rule. An incomplete path counts as a violation."""
    # Otherwise a prediction could satisfy a constraint by leaving out the steps that it is about.
    for item in list_rule_items(parsed):
        if not scenario.is_complete(paths.get(item, {})):
            return f"the path of {item} is incomplete"
    return parsed.find_violation(paths, scenario)


def list_rule_items(parsed: ParsedRule) -> list[str]:
    """Return the items that a rule names."""
    return list(dict.fromkeys(fact.item for fact in parsed.facts))


def _iter_strings(value: Any) -> Iterator[str]:
    """Yield every key and every scalar in nested JSON, as a string."""
    if isinstance(value, dict):
        for key, member in value.items():
            # A rule's own id, such as C1, may equal an item id.
            if key != "constraint_id":
                yield key
                yield from _iter_strings(member)
    elif isinstance(value, list):
        for member in value:
            yield from _iter_strings(member)
    elif isinstance(value, str):
        yield value
    else:
        yield json.dumps(value)
