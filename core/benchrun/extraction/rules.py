"""Validates a benchmark's `extract` rules, and applies them to the records of gold."""

from collections.abc import Iterator
from copy import deepcopy
from typing import Any

from benchrun.datatypes.benchmark import Answer, Benchmark, Extraction
from benchrun.datatypes.fields import omit_fields
from benchrun.datatypes.labels import KIND_DESCRIPTIONS, Labels
from benchrun.datatypes.values import Data, as_text, assign_field, is_within, lookup, show
from benchrun.extraction.code import extract_code
from benchrun.extraction.expected import Expected
from benchrun.extraction.parts import extract_part
from benchrun.extraction.patterns import Pattern, compile_pattern
from benchrun.extraction.reasoning import remove_reasoning
from benchrun.extraction.replies import extract_answers


def find_rule_errors(benchmark: Benchmark) -> Iterator[tuple[tuple[str, ...], str]]:
    """Yield the keys in `benchmark.yaml` of each rule that cannot work, and why."""
    roles = {"gold": benchmark.extract_gold, "prediction": benchmark.extract_prediction}
    for role, rules in roles.items():
        scored = {item.gold if role == "gold" else item.field: item for item in benchmark.answers}
        for rule in rules:
            keys = ("extract", role, rule.field)
            answer = scored.get(rule.field)
            try:
                if rule.pattern:
                    compile_pattern(rule.pattern)
            except ValueError as error:
                yield (*keys, "pattern"), f"this is no usable regular expression: {error}"
            if rule.part and (role != "gold" or rule.pattern or rule.verbatim):
                yield (*keys, "part"), "`part` is for gold, and excludes `pattern` and `verbatim`"
            elif rule.match == "all" and not rule.pattern:
                yield (*keys, "match"), "`all` needs a `pattern`"
            elif rule.reasoning and not rule.pattern:
                yield (*keys, "reasoning"), "`reasoning` needs a `pattern`"
            elif rule.verbatim and rule.pattern:
                yield (*keys, "verbatim"), "`verbatim` and `pattern` exclude each other"
            elif rule.code and (rule.pattern or rule.verbatim):
                yield (*keys, "code"), "`code` excludes `pattern` and `verbatim`"
            elif role == "prediction" and answer is None:
                known = ", ".join(map(show, scored))
                yield keys, f"no metric scores the field {show(rule.field)}; they score {known}"
            elif role == "prediction" and rule.match == "all" and answer:
                if answer.kind not in ("list", None):
                    kind_name = KIND_DESCRIPTIONS[answer.kind]
                    yield (*keys, "match"), f"`all` gives a list, but its metric takes {kind_name}"
            elif role == "gold" and answer and _stays_visible(rule, benchmark):
                message = (
                    f"the answer is taken from {show(rule.source)}, which is visible, so a model "
                    "would see it; extract the part that it may see, and make only that visible"
                )
                yield keys, message


def _stays_visible(answer_rule: Extraction, benchmark: Benchmark) -> bool:
    source = answer_rule.source
    rules = benchmark.extract_gold
    if answer_rule.part:
        # Only these two parts are certain to omit the answer.
        for rule in rules:
            is_safe = rule.part in ("prompt", "keys")
            if rule.source == source and not is_safe and _is_shown(rule.field, benchmark):
                return True
    is_rewritten = any(rule.field == source for rule in rules)
    return not is_rewritten and _is_shown(source, benchmark)


def _is_shown(field: str, benchmark: Benchmark) -> bool:
    shown = [name for condition in benchmark.conditions.values() for name in condition.show]
    return any(is_within(field, name) for name in (*benchmark.visible, *shown))


class GoldExtractor:
    """Extracts the fields of gold's records. Every rule reads the record as it was saved."""

    def __init__(self, benchmark: Benchmark) -> None:
        self._rules = benchmark.extract_gold
        self._patterns = {rule: Pattern(rule, benchmark) for rule in self._rules if rule.pattern}
        self._visible = [rule for rule in self._rules if _is_shown(rule.field, benchmark)]
        self._scored: dict[str, Expected] = {}
        for answer in benchmark.answers:
            if any(metric.takes == "probability" for metric in benchmark.metrics_of(answer)):
                continue  # its gold is the event, and no number
            labels = Labels(benchmark.labels.get(answer.gold, ()))
            expected = Expected(
                answer=answer, kind=answer.kind, labels=labels, classes=bool(labels)
            )
            self._scored[answer.gold] = expected

    def apply(self, row: Data) -> Data:
        """Return a copy of `row`. A field whose rule finds nothing is absent from it."""
        is_nested = any("." in rule.field for rule in self._rules)
        extracted = deepcopy(row) if is_nested else dict(row)
        for rule in self._rules:
            value = self._extract_value(rule, lookup(row, rule.source))
            if value is None:
                extracted = omit_fields(extracted, [rule.field])
            else:
                assign_field(extracted, rule.field, value)
        return extracted

    def find_errors(self, saved: list[Data], extracted: list[Data]) -> Iterator[tuple[int, str]]:
        """Yield the index of each record whose answer is not found or stays visible, and why."""
        for rule in self._rules:
            for index, row in enumerate(extracted if rule.field in self._scored else ()):
                if lookup(row, rule.field) is None:
                    yield index, self._explain_absence(rule, lookup(saved[index], rule.source))
                elif field := self._find_exposing_field(rule, saved[index], row):
                    cause = f"still has the text that {show(rule.field)} is taken from"
                    yield index, f"the visible {show(field)} {cause}; cut it off sooner"

    def _explain_absence(self, rule: Extraction, raw_value: Any) -> str:
        source = show(rule.source)
        pattern = self._patterns.get(rule)
        if raw_value is None:
            return f"it has no {source} to extract {show(rule.field)} from"
        if rule.part == "reply":
            return f"{source} has no assistant turn to take as the answer; add one"
        if rule.part == "best_keys":
            return f"no option in {source} has a positive score; mark the correct one"
        if pattern and (matches := pattern.find_matches(as_text(raw_value))):
            kind_name = KIND_DESCRIPTIONS.get(self._scored[rule.field].kind, "an answer")
            match = show(matches[0 if rule.match == "first" else -1])
            return f"`extract` takes {match} from {source}, which is not {kind_name}"
        return f"`extract` finds nothing in {source}, which is {_abridge_text(as_text(raw_value))}"

    def _find_exposing_field(self, rule: Extraction, saved: Data, row: Data) -> str | None:
        """Return a visible field cut from the answer's text, but keeps every match of its rule.

        One that keeps only some has worked examples before the case.
        """
        pattern = self._patterns.get(rule)
        for other in self._visible:
            if pattern and other.source == rule.source:
                matches = pattern.find_matches(as_text(lookup(saved, rule.source)))
                if pattern.find_matches(as_text(lookup(row, other.field, ""))) == matches:
                    return other.field
        return None

    def _extract_value(self, rule: Extraction, raw_value: Any) -> Any:
        if raw_value is None:
            return None
        if rule.part:
            return extract_part(rule.part, raw_value)
        if isinstance(raw_value, list) and rule.match != "all":  # such as several right answers
            values = [self._extract_value(rule, item) for item in raw_value]
            return None if None in values else values
        if rule.code:
            return extract_code(as_text(raw_value)) or None
        if rule.verbatim:
            return remove_reasoning(as_text(raw_value)) or None
        expected = self._scored.get(rule.field)
        if rule.pattern:
            first, last = self._patterns[rule].find_ends(as_text(raw_value), expected)
            return first if rule.match == "first" else last
        expected = expected or Expected(answer=Answer(field=rule.field, gold=""), kind="label")
        ends = extract_answers(as_text(raw_value), [expected])
        return (ends.first if rule.match == "first" else ends.last).get(expected.answer.field)


def _abridge_text(text: str, limit: int = 160) -> str:
    """Return the start and the end of `text` for a message, since answers come last."""
    if len(text) > limit:
        text = f"{text[: limit // 3]} ... {text[-2 * limit // 3 :]}"
    return show(text, 10 * limit)
