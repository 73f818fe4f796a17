"""Converts one answer to the type that its metrics take, and normalizes it to gold's labels."""

import re
from functools import cached_property
from typing import Any

from msgspec import Struct

from benchrun.datatypes.context import Context, record_repair
from benchrun.datatypes.graders import Grades
from benchrun.datatypes.labels import (
    KIND_DESCRIPTIONS,
    Labels,
    Reference,
    differ_in_case,
    get_answer_labels,
    get_value_kind,
    map_labels,
)
from benchrun.datatypes.values import (
    Data,
    as_text,
    is_finite,
    listing,
    lookup,
    make_hashable,
    normalize_text,
    show,
)
from benchrun.metrics.kinds import parse_gold_number

_NUMBER_PATTERN = re.compile(r"\s*[+-]?[0-9]{1,100}(?P<float>(\.[0-9]+)?([eE][+-]?[0-9]+)?)\s*")


class InvalidAnswerError(Exception):
    """Raised with the reason that an answer is invalid."""


class ParsedAnswer(Struct):
    """The gold value and the predicted answer of one scored field of one case."""

    gold: Any
    answer: Any = None
    """`None` if the answer is absent or invalid."""
    error: str | None = None
    warnings: list[str] = []
    grades: Grades = {}


class AnswerReader:
    """Parses and repairs the answers of one scored field."""

    def __init__(self, reference: Reference, context: Context) -> None:
        self.reference = reference
        self._context = context
        self._name = reference.answer.field
        self._kind = reference.answer.kind
        metrics = context.benchmark.metrics_of(reference.answer)
        self._has_numeric_gold = any(metric.takes == "number" for metric in metrics)

    def read(self, case: Data, prediction: Data, *, untyped: bool) -> ParsedAnswer:
        """Parse the field. `untyped` is true if the prediction comes from a table such as CSV."""
        raw_gold = lookup(case, self.reference.answer.gold)
        parsed = ParsedAnswer(self._normalize_gold(raw_gold))
        raw_value = lookup(prediction, self._name)

        # Gold's notation is valid in an answer too, but a comma only if the texts are equal.
        is_numeric_text = self._has_numeric_gold and isinstance(raw_gold, str)
        if is_numeric_text and (raw_value == raw_gold or "," not in str(raw_value)):
            raw_value = parse_gold_number(raw_value)

        if raw_value is not None:
            try:
                parsed.answer = self._parse_answer(raw_value, parsed, untyped)
            except InvalidAnswerError as error:
                parsed.error = str(error)
        return parsed

    def as_classes(self, parsed: ParsedAnswer) -> tuple[Any, Any] | None:
        """Return the true class and the predicted class or `None`.

        Return `None` if gold accepts several labels, since the case then has no single true class.
        """
        accepted = get_answer_labels(parsed.gold, "label")
        if len(accepted) > 1:
            return None
        predicted = parsed.answer if parsed.answer in self.reference.labels else None
        return accepted[0], predicted

    def _normalize_gold(self, value: Any) -> Any:
        """Return a gold value with its labels normalized."""
        reference = self.reference
        if self._has_numeric_gold:
            return parse_gold_number(value)
        if self._kind == "text":
            return map_labels(value, "text", as_text)
        if not reference.is_declared:
            return value if self._context.exact else map_labels(value, self._kind, normalize_text)
        if self._kind == "list" and reference.untyped:
            value = reference.labels.rejoin_items(value)
        return map_labels(value, self._kind, reference.labels.resolve_label)

    def _parse_answer(self, raw_value: Any, parsed: ParsedAnswer, untyped: bool) -> Any:
        """Convert a raw answer to the field's kind. Raise `InvalidAnswerError` if it is invalid."""
        kind = self._kind
        labels = self.reference.labels
        if kind == "number":
            return self._parse_number(raw_value)
        if kind == "label" and raw_value in labels:
            return raw_value
        if kind == "text" and not isinstance(raw_value, list | dict):
            return as_text(raw_value)

        if get_value_kind(raw_value) != kind and (kind != "label" or isinstance(raw_value, list)):
            message = f"{self._name} must be {KIND_DESCRIPTIONS[kind]}, not {show(raw_value)}"
            if kind == "label" and isinstance(parsed.gold, list):
                message += " (gold's list means any one of these; to ask for all, use `set_match`)"
            raise InvalidAnswerError(message)

        if kind == "mapping":
            raw_value = self._normalize_keys(raw_value, parsed.gold, untyped)
        elif kind == "list" and untyped:
            raw_value = labels.rejoin_items(raw_value)
        if kind == "list" and self.reference.untyped and not self.reference.is_declared:
            self._warn_about_split_gold(raw_value, parsed)
        return map_labels(raw_value, kind, lambda label: self._parse_label(label, parsed, untyped))

    def _warn_about_split_gold(self, items: Any, parsed: ParsedAnswer) -> None:
        """Add a warning for each of `items` that gold lacks because its cell was split."""
        for item in Labels(items).rejoin_items(parsed.gold):
            if item not in self.reference.labels:
                parsed.warnings.append(
                    f"gold's cell was split, so it lacks {show(item)}; if that is one item, "
                    "declare `labels` or write the cell as a JSON list"
                )

    def _parse_number(self, raw_value: Any) -> Any:
        """Convert numeric text to a number. Raise `InvalidAnswerError` for any other non-number."""
        if get_value_kind(raw_value) == "number":
            return raw_value

        match = _NUMBER_PATTERN.fullmatch(raw_value) if isinstance(raw_value, str) else None
        if match and not self._context.exact and is_finite(float(raw_value)):
            number = float(raw_value) if match["float"] else int(raw_value)
            record_repair(self._context, raw_value, number)
            return number

        message = f"{self._name} must be a number, not {show(raw_value)}"
        if re.fullmatch(r"[-+0-9]+,[0-9]{3}", as_text(raw_value)):
            message += ", which has two readings (write 1250 or 1.25)"
        elif isinstance(raw_value, str) and _is_sentence_with_digit(raw_value):
            message += " (to take it out of a reply, declare `extract`)"
        raise InvalidAnswerError(message)

    def _normalize_keys(self, raw_value: Data, gold: Data, untyped: bool) -> Data:
        """Return a mapping answer with its keys normalized to those of `gold`."""
        keys = Labels(gold)
        answer: Data = {}
        for key, value in raw_value.items():
            resolved_key = self._context.repair(key, keys)
            previous_value = answer.get(resolved_key, value)
            if resolved_key in answer and make_hashable(previous_value) != make_hashable(value):
                raise InvalidAnswerError(
                    f"{self._name} gives the key {show(resolved_key)} in two spellings, with "
                    "different values"
                )
            answer[resolved_key] = value

        if untyped:  # in a column name, a dot in a key looks the same as a nested key
            dotted_values = {key: lookup(answer, key) for key in gold if "." in key}
            parent_keys = {key.partition(".")[0] for key in dotted_values} - gold.keys()
            merged = (answer | dotted_values).items()
            answer = {
                key: value for key, value in merged if value is not None and key not in parent_keys
            }
        return answer

    def _parse_label(self, raw_value: Any, parsed: ParsedAnswer, untyped: bool) -> Any:
        """Repair one label. Raise `InvalidAnswerError` if it is outside the declared labels."""
        reference = self.reference
        labels = self.reference.labels
        if raw_value in labels:
            return raw_value
        resolved = labels.resolve_label(raw_value)
        if (untyped or reference.untyped) and get_value_kind(resolved) != get_value_kind(raw_value):
            return resolved  # a table has no types, so converting "1" to 1 is not a repair

        label = self._context.repair(raw_value, labels)
        if label not in labels and reference.is_closed:
            message = f"{self._name} {show(label)} is not among the labels ({self._label_listing})"
            if reference.is_declared and self._kind == "label":
                raise InvalidAnswerError(message)
            parsed.warnings.append(f"{message}, and counts as wrong")

        # In free text, case can change the meaning: "Co" is cobalt, and "CO" is a gas.
        is_ambiguous = (
            label is not raw_value
            and not reference.has_classes
            and differ_in_case(raw_value, label)
        )
        if is_ambiguous and label in get_answer_labels(parsed.gold, self._kind):
            parsed.warnings.append(
                f"{self._name} {show(raw_value)} counts as gold's {show(label)}, though their case "
                "differs; use --exact if case matters, or declare `labels` if it does not"
            )
        return label

    @cached_property
    def _label_listing(self) -> str:
        return listing(sorted(map(show, self.reference.labels)), 5)


def _is_sentence_with_digit(text: str) -> bool:
    return bool(re.search(r"[0-9]", text)) and len(text.split()) > 3
