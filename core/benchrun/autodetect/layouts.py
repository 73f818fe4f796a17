"""Detects layouts in which one field holds both the input and the answer."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any

from benchrun.autodetect.draft import Draft, infer_draft
from benchrun.autodetect.sample import Sample, is_majority
from benchrun.datatypes.values import Data, as_text, copy_without_nulls
from benchrun.extraction.parts import ASSISTANT, extract_part, parse_turns

_SAMPLE_SIZE = 200
_PREFERENCE_FIELDS = (
    ("chosen", "rejected"),
    ("chosen_response", "rejected_response"),
    ("preferred_output", "non_preferred_output"),
)
_SCORES_NAME = re.compile(r"(?i)(target|answer|choice|option)s?_?scores?")
_TARGETS_NAME = re.compile(r"(?i)target|answer|choice|option")


@dataclass(frozen=True, kw_only=True)
class Layout:
    """The `extract` rules that separate the input from the answer."""

    rules: dict[str, Data]
    answer: str
    answer_description: str
    choices: list[str] = field(default_factory=list)
    choices_description: str = ""
    visible: list[str] = field(default_factory=list)
    hidden: dict[str, str] = field(default_factory=dict)
    """The reason for hiding each field that reveals the answer."""

    def apply(self, sample: Sample) -> Sample:
        """Return `sample` with its records as they are after extraction."""
        records = []
        for record in sample.records:
            parts = {
                name: extract_part(rule["part"], record.get(rule["from"]))
                for name, rule in self.rules.items()
            }
            records.append(copy_without_nulls(record | parts))
        return sample._replace(records=records)

    def infer_draft(self, extracted_samples: Sequence[Sample]) -> Draft:
        """Infer the settings that the layout does not determine."""
        draft = infer_draft(extracted_samples, self.answer)
        return replace(
            draft,
            inputs=[name for name in draft.inputs if name not in self.hidden],
            metric_type="exact_match",
            choices=self.choices,
            extract_gold=self.rules,
        )


def detect_layout(samples: Sequence[Sample], answer: str | None) -> Layout | None:
    """Return the layout of the first split, unless `answer` names a field outside it."""
    records = samples[0].records
    records = records[:: len(records) // _SAMPLE_SIZE + 1]
    all_records = chain.from_iterable(sample.records for sample in samples)
    fields = list(dict.fromkeys(chain.from_iterable(all_records)))
    for chosen, rejected in _PREFERENCE_FIELDS:
        if answer in (None, chosen) and _has_replies(records, chosen, rejected):
            return _build_preference_layout(records, fields, chosen, rejected)

    candidate_fields = fields if answer is None else [answer]
    for name in candidate_fields:
        values = [record.get(name) for record in records]
        if is_majority(_has_assistant_turn, values):
            if answer or not _has_separate_answer(records, name):
                return _build_chat_layout(values, fields, name)
        elif _are_scored_options(name, values):
            return _build_scores_layout(fields, name)
    return None


def _has_replies(records: Sequence[Data], *names: str) -> bool:
    def is_reply(value: Any) -> bool:
        return extract_part("reply", value) is not None

    return all(is_majority(is_reply, [record.get(name) for record in records]) for name in names)


def _has_assistant_turn(value: Any) -> bool:
    return any(turn["role"] == ASSISTANT for turn in parse_turns(value))


def _has_separate_answer(records: Sequence[Data], name: str) -> bool:
    """Return whether the whole conversation is an input, to be continued or to be labelled."""

    def is_input(record: Data) -> bool:
        turns = parse_turns(record.get(name))
        if turns and turns[-1]["role"] == "user":
            return True
        if "label" not in record or not turns:
            return False
        return as_text(record["label"]) not in as_text(turns[-1]["content"])

    return is_majority(is_input, records)


def _has_prompt(values: Sequence[Any]) -> bool:
    return is_majority(lambda value: extract_part("prompt", value), values)


def _build_chat_layout(values: Sequence[Any], fields: list[str], name: str) -> Layout:
    answer = name
    rules = {}
    if _has_prompt(values):
        answer = _make_unused_name("reply", fields)
        rules[name] = {"from": name, "part": "prompt"}
    return Layout(
        rules=rules | {answer: {"from": name, "part": "reply"}},
        answer=answer,
        answer_description=f"the last assistant turn of {name}",
        visible=list(rules),
    )


def _build_preference_layout(
    records: Sequence[Data], fields: list[str], chosen: str, rejected: str
) -> Layout:
    answer = _make_unused_name("reply", fields)
    prompt_rules = {}
    if _has_prompt([record.get(chosen) for record in records]):
        prompt_rules[_make_unused_name("turns", fields)] = {"from": chosen, "part": "prompt"}
    hidden = {chosen: "the preferred reply", rejected: "the other reply"}
    reply_rules = {name: {"from": name, "part": "reply"} for name in hidden}
    for name in fields:
        if is_majority(bool, [record.get(name) == record.get(chosen) for record in records]):
            hidden.setdefault(name, f"repeats {chosen}")
        elif chosen in name or rejected in name:
            hidden.setdefault(name, "describes a reply")
    return Layout(
        rules=prompt_rules | reply_rules | {answer: reply_rules[chosen].copy()},
        answer=answer,
        answer_description=f"the reply in {chosen}",
        choices=[chosen, rejected],
        choices_description=f"{chosen} and {rejected}, a preference pair",
        visible=list(prompt_rules),
        hidden=hidden,
    )


def _are_scored_options(name: str, values: Sequence[Any]) -> bool:
    """Return whether `values` map each option to its score, as BIG-bench's `target_scores` does."""
    if not is_majority(lambda value: extract_part("best_keys", value) is not None, values):
        return False
    if _SCORES_NAME.fullmatch(name):
        return True
    # An object with fixed keys, such as one flag for each class, is an answer and not options.
    objects = [value for value in values if isinstance(value, dict)]
    key_sets = {frozenset(scores) for scores in objects}
    has_varying_keys = 2 * len(key_sets) > len(values)
    has_flags = is_majority(_has_binary_scores, objects)
    return bool(_TARGETS_NAME.search(name)) and has_varying_keys and has_flags


def _has_binary_scores(scores: Data) -> bool:
    return {as_text(score) for score in scores.values()} == {"0", "1"}


def _build_scores_layout(fields: list[str], name: str) -> Layout:
    options = _make_unused_name("options", fields)
    answer = _make_unused_name("answer", fields)
    return Layout(
        rules={
            options: {"from": name, "part": "keys"},
            answer: {"from": name, "part": "best_keys"},
        },
        answer=answer,
        answer_description=f"the key of {name} with the highest score",
        choices=[options],
        choices_description=f"the keys of {name}",
        hidden={name: "holds the answer"},
    )


def _make_unused_name(name: str, fields: Sequence[str]) -> str:
    while name in fields:
        name = f"extracted_{name}"
    return name
