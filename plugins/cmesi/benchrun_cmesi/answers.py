"""Reads the eight answers of a prediction, by the rules under "Predictions" in `spec/cmesi.md`."""

import json
from collections.abc import Callable, Collection, Iterator
from typing import Any

import benchrun
from benchrun import show
from benchrun_cmesi.ontology import ROLES, STATES, TRANSITIONS
from benchrun_cmesi.scenario import Data, Path, Scenario, Step

Ids = frozenset[str]
"""A set of item ids or event ids."""

_STEP_KEYS = {"after_evidence_id", "state", "transition"}
# A prediction that has one of these fields was probably made by copying a gold record.
_GOLD_ONLY_FIELDS = ("gold_final_state", "gold_transition_path", "item_evidence_trace")


class Answers:
    """The parsed answers of one prediction, with letter case and whitespace repaired.

    A value that is absent, blank or of the wrong type is unanswered. It is omitted from a map, and
    is `None` elsewhere. `iter_findings` yields the warnings about values that could not be read.

    In the private methods, `location` names the value in a warning, as in "P1 at E2".
    """

    def __init__(self, prediction: Data, scenario: Scenario, context: benchrun.Context) -> None:
        self._prediction = prediction
        self._case = case = scenario.case
        self._repair = context.repair
        # Problems are grouped by check and field, so that a repeated error gives one warning.
        self._problems: dict[tuple[str, str], list[str]] = {}
        self._current_field = ""

        # Any name that gold uses counts as known, even if the ontology or the visible fields lack
        # it. Otherwise a correct answer could be dropped, be "repaired", or get a warning.
        gold_steps = [step for path in scenario.raw_paths for step in path.steps]
        self._known_items = {*scenario.items, *scenario.paths}
        self._known_events = {*scenario.events, *(step["after_evidence_id"] for step in gold_steps)}
        self._known_states = STATES.union(
            (step["state"] for step in gold_steps),
            scenario.prior_state.values(),
            case["gold_final_state"].values(),
            (alternative.final_state for alternative in scenario.alternatives),
        )
        self._known_transitions = TRANSITIONS.union(
            (step["transition"] for step in gold_steps), case["gold_final_transition"].values()
        )
        self._known_roles = ROLES.union(scenario.roles.values())

        self.final_state = self._read_item_map_field(
            "final_state", "gold_final_state", self._read_state
        )
        self.paths = self._read_item_map_field(
            "transition_path", "gold_transition_path", self._read_path
        )
        self.final_transition = self._read_item_map_field(
            "final_transition", "gold_final_transition", self._read_transition
        )
        self.decisive_evidence = self._read_item_map_field(
            "decisive_evidence", "decisive_evidence", self._read_event_ids
        )
        self.minimal_subsets = self._read_item_map_field(
            "minimal_decisive_subsets", "minimal_decisive_subsets", self._read_subsets
        )
        self.roles = self._read_roles_field()
        self.changed_items = self._read_item_ids_field("changed_items")
        self.preserved_items = self._read_item_ids_field("preserved_items")

    def get_step(self, item: str, event: str) -> Step:
        """Return the predicted step, or an empty one if there is none."""
        return self.paths.get(item, {}).get(event, Step())

    def is_blank(self) -> bool:
        """Return whether the prediction has no answer at all. An empty list is an answer."""
        return (
            not self._has_labels()
            and not self.decisive_evidence
            and not self.minimal_subsets
            and self.changed_items is None
            and self.preserved_items is None
        )

    def iter_findings(self) -> Iterator[benchrun.Finding]:
        """Yield warnings that may indicate an error in the prompt or the parser, not the model."""
        for (check, field), messages in self._problems.items():
            message = f"{field}: {messages[0]}"
            if len(messages) > 1:
                message += f", and {len(messages) - 1:,} more like it"
            yield _make_warning(check, message)

        # A template has its keys, and nothing in it is unreadable.
        if "final_state" in self._prediction and not self._problems:
            if self.is_blank():
                yield _make_warning("blank", "the prediction is a blank template, so it scores 0")
            elif self._has_only_empty_lists():
                yield _make_warning(
                    "blank",
                    "the prediction is a blank template; only its empty lists can match gold",
                )

        copied_fields = [field for field in _GOLD_ONLY_FIELDS if field in self._prediction]
        if copied_fields:
            yield _make_warning(
                "fields",
                f"the prediction has the gold field {copied_fields[0]}, so the five answers that "
                "share a name with a gold field may be copies of gold; write only the model's "
                "answers",
            )

    def _has_labels(self) -> bool:
        """Return whether the prediction names any state, transition or role."""
        return bool(self.final_state or self.paths or self.final_transition or self.roles)

    def _has_only_empty_lists(self) -> bool:
        return not (
            self._has_labels()
            or any(self.decisive_evidence.values())
            or any(self.minimal_subsets.values())
            or self.changed_items
            or self.preserved_items
        )

    # Reading a whole field

    def _read_item_map_field[T](
        self, field: str, gold_field: str, read_value: Callable[[Any, str], T | None]
    ) -> dict[str, T]:
        """Read a field that maps item ids to values, each with `read_value`."""
        self._current_field = field
        items = {*self._known_items, *self._case[gold_field]}
        return self._read_map(self._prediction.get(field), "", items, read_value)

    def _read_roles_field(self) -> dict[tuple[str, str], str]:
        """Read the roles, which are nested by event and then item, into (item, event) keys."""
        self._current_field = field = "evidence_role_by_event"
        gold_roles = self._case[field]

        def read_event_roles(value: Any, event: str) -> dict[str, str]:
            items = {*self._known_items, *gold_roles.get(event, ())}
            return self._read_map(value, event, items, self._read_role)

        events = {*self._known_events, *gold_roles}
        by_event = self._read_map(self._prediction.get(field), "", events, read_event_roles)
        return {
            (item, event): role for event, roles in by_event.items() for item, role in roles.items()
        }

    def _read_item_ids_field(self, field: str) -> Ids | None:
        self._current_field = field
        return self._read_ids(self._prediction.get(field), "the value", self._known_items)

    # Reading one value

    def _read_map[T](
        self,
        value: Any,
        location: str,
        known_keys: Collection[str],
        read_value: Callable[[Any, str], T | None],
    ) -> dict[str, T]:
        """Read an object that is keyed by id. Unknown keys are ignored."""
        if not self._check_type(value, dict, "an object", location):
            return {}
        # If several keys are repaired to one id, the exact spelling wins. Sorting the others makes
        # the result independent of the order in which they were written.
        entries = {
            self._repair(key, known_keys): value[key]
            for key in sorted(value)
            if key not in known_keys
        }
        entries |= {key: entry for key, entry in value.items() if key in known_keys}

        if not any(key in known_keys for key in entries):
            # An empty object is padding from a columnar export, and not an error.
            unknown_keys = [key for key, entry in entries.items() if entry != {}]
            if unknown_keys:
                example_key = show(unknown_keys[0])
                self._add_problem("shape", f"no key is an id of the scenario; found {example_key}")

        answers = {}
        for key, entry in entries.items():
            if key in known_keys:
                answer = read_value(entry, f"{location} {key}".lstrip())
                if answer is not None:
                    answers[key] = answer
        return answers

    def _read_path(self, value: Any, item: str) -> Path | None:
        """Read one item's steps. Return `None` if no step has a value."""
        if not self._check_type(value, list, "a list of steps", item):
            return None
        path: Path = {}
        for step in value:
            if not self._check_type(step, dict, "an object", f"a step of {item}"):
                continue
            event = self._read_id(step.get("after_evidence_id"), self._known_events)
            if event not in self._known_events:
                message = f"a step of {item} has no valid event id in after_evidence_id"
                self._add_problem("shape", message)
            elif event not in path:  # the first step for an event counts
                path[event] = self._read_step(step, f"{item} at {event}")
        # The blank template's paths have a step for each event, but no value in any of them.
        if not any(step.state or step.transition for step in path.values()):
            return None
        return path

    def _read_step(self, step: Data, location: str) -> Step:
        # A missing key is only a wrong answer, unless another key suggests that it was misnamed.
        missing_keys = [key for key in ("state", "transition") if key not in step]
        if missing_keys and (other_keys := sorted(step.keys() - _STEP_KEYS)):
            message = f"{location} has no {missing_keys[0]}; found {show(other_keys)}"
            self._add_problem("shape", message)
        return Step(
            state=self._read_state(step.get("state"), location),
            transition=self._read_transition(step.get("transition"), location),
        )

    def _read_subsets(self, value: Any, item: str) -> frozenset[Ids] | None:
        if not self._check_type(value, list, "a list of lists", item):
            return None
        if not all(isinstance(subset, list) for subset in value):
            self._add_problem("shape", f"{item} must be a list of lists, not {show(value)}")
            return None
        return frozenset(
            frozenset(self._read_id(event, self._known_events) for event in subset)
            for subset in value
        )

    def _read_event_ids(self, value: Any, item: str) -> Ids | None:
        return self._read_ids(value, item, self._known_events)

    def _read_ids(self, value: Any, location: str, known_ids: Collection[str]) -> Ids | None:
        if not self._check_type(value, list, "a list of ids", location):
            return None
        if any(isinstance(entry, list | dict) for entry in value):
            self._add_problem("shape", f"{location} must be a list of ids, not {show(value)}")
        return frozenset(self._read_id(entry, known_ids) for entry in value)

    def _read_id(self, value: Any, known_ids: Collection[str]) -> str:
        repaired = self._repair(value, known_ids)
        if isinstance(repaired, str):
            return repaired
        # Anything else stays in its set as JSON text, where it counts against the prediction.
        return json.dumps(repaired, sort_keys=True)

    def _read_state(self, value: Any, location: str) -> str | None:
        return self._read_label(value, location, "state", self._known_states)

    def _read_transition(self, value: Any, location: str) -> str | None:
        return self._read_label(value, location, "transition", self._known_transitions)

    def _read_role(self, value: Any, location: str) -> str | None:
        return self._read_label(value, location, "role", self._known_roles)

    def _read_label(
        self, value: Any, location: str, noun: str, labels: Collection[str]
    ) -> str | None:
        """Read a state, a transition or a role. An unknown one is kept, as a wrong answer."""
        if not self._check_type(value, str, f"the name of a {noun}", location):
            return None
        label: str = self._repair(value, labels)
        if label not in labels:
            message = f"{location} has {show(label)}, which is not a {noun} in the ontology"
            self._add_problem("label", message)
        return label

    def _check_type(self, value: Any, expected_type: type, description: str, location: str) -> bool:
        """Return whether `value` is an answer of `expected_type`. Record a wrong type."""
        # A template uses these for an unanswered value, so they need no warning.
        if value is None or (isinstance(value, str) and not value.strip()):
            return False
        if not isinstance(value, expected_type):
            self._add_problem("shape", f"{location} must be {description}, not {show(value)}")
            return False
        return True

    def _add_problem(self, check: str, message: str) -> None:
        self._problems.setdefault((check, self._current_field), []).append(message)


def _make_warning(check: str, message: str) -> benchrun.Finding:
    return benchrun.Finding(check=f"predictions.{check}", severity="warning", message=message)
