"""Validates predictions, and determines which of their answers can be scored."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from itertools import repeat
from typing import Any

from msgspec import Struct

from benchrun.config.schemas import Schema, Violation, find_invalid_rows, find_record_violations
from benchrun.datatypes import values
from benchrun.datatypes.benchmark import REPEAT, UNANSWERED, Answer, get_input_fields
from benchrun.datatypes.columns import get_field_values, make_value_keys
from benchrun.datatypes.context import Context
from benchrun.datatypes.fields import omit_fields
from benchrun.datatypes.findings import Finding
from benchrun.datatypes.labels import Reference
from benchrun.datatypes.records import (
    Batch,
    Record,
    Source,
    collect_field_names,
    make_source_error,
    make_source_finding,
)
from benchrun.datatypes.values import (
    Data,
    assign_field,
    counted,
    has_field,
    is_within,
    listing,
    lookup,
    show,
)

EXTRACTED = "$extracted"
"""Marks a prediction, such as a baseline's, whose answers `extract` must leave as they are."""
PROVISIONAL = "$provisional"
"""Marks answers that were read without gold's labels. Scoring reads their reply again."""

RecordCounts = list[tuple[Record, int]]
"""Each distinct prediction, with its number of occurrences."""


class ValidatedPrediction(Struct):
    """A prediction with its invalid answers removed."""

    data: Data
    errors: dict[str, str] = {}
    """The error of each removed answer, by field."""
    invalid_reason: str | None = None
    """The error that invalidates the entire prediction, if any."""
    is_changed: bool = False
    """Whether an alias was renamed or a value was repaired."""


class PredictionChecker:
    """Validates predictions against the benchmark's answers and its prediction schema."""

    def __init__(
        self,
        context: Context,
        schema: Schema | None,
        references: list[Reference],
        repeat_field: str | None,
    ) -> None:
        self._context = context
        self._benchmark = benchmark = context.benchmark
        self._schema = schema
        self.id_field = benchmark.prediction_id
        self.repeat_field = repeat_field or benchmark.repeat or REPEAT
        self._answers = list({answer.field: answer for answer in benchmark.answers}.values())
        self._has_aliases = any(answer.aliases for answer in self._answers)
        self._use_aliases = True
        self.may_be_empty = [
            reference.answer.field for reference in references if "" in reference.labels
        ]
        """The fields in which `""` is an answer, which a table writes as an empty cell."""

    def build_answer_keys(self, batch: Batch) -> Iterable[Hashable]:
        """Return a key for each row. Rows with equal keys are validated and scored only once."""
        rows = batch.rows
        if batch.problem or batch.repeated_keys or self._has_aliases:
            return [object() for _ in rows]  # these depend on the entire record
        columns = [get_field_values(rows, answer.field, ...) for answer in self._answers]
        parts: list[Iterable[Hashable]] = list(map(make_value_keys, columns))
        reasons = get_field_values(rows, UNANSWERED)
        if any(reasons):
            parts.append(make_value_keys(reasons))
        if not columns or any(... in column for column in columns):
            parts.append(map(tuple, rows))  # `check_fields` searches the field names for typos

        keys: list[Hashable] = list(zip(repeat(batch.untyped), *parts))
        if self._schema:
            needs_cleanup = batch.has_nulls or REPEAT in rows[0]
            content = list(map(extract_content, rows)) if needs_cleanup else rows
            for index in find_invalid_rows(self._schema, content):
                violations = self._find_violations(extract_content(rows[index]), rows[index])
                keys[index] = keys[index], *violations
        return keys

    def check_fields(self, record_counts: RecordCounts, source: Source) -> Iterator[Finding]:
        """Check the fields across all predictions. Raise `DataError` if none has an answer."""
        if self._has_aliases and any(self._is_gold_copy(record) for record, _ in record_counts):
            self._use_aliases = False
            message = "the predictions contain copies of gold fields, which are ignored"
            yield make_source_finding(source, "fields", "note", message)

        lacking = {
            answer: self._filter_lacking(answer, record_counts, has_field)
            for answer in self._answers
        }
        self._require_answer_field(lacking, record_counts, source)
        yield from self._check_empty_cells(record_counts, source)
        yield from self._check_omitted_answers(lacking, record_counts, source)

    def _require_answer_field(
        self, lacking: dict[Answer, RecordCounts], record_counts: RecordCounts, source: Source
    ) -> None:
        """Raise `DataError` if every prediction lacks every required answer."""
        required = [answer for answer in self._answers if not answer.optional]
        if not required:
            required = self._answers
        if not required or any(len(lacking[answer]) != len(record_counts) for answer in required):
            return

        sources = {rule.field: rule.source for rule in self._benchmark.extract_prediction}
        names = [sources.get(answer.field, answer.field) for answer in required]
        expected = " or ".join(show(name) for name in dict.fromkeys(names))
        actual = listing(collect_field_names(record for record, _ in record_counts), 12)
        message = f"no prediction has {expected}; found {actual}. Rename the field"
        message += f", or say where it is with --field {names[0]}=PATH"
        raise make_source_error(source, "fields", message)

    def _check_empty_cells(self, record_counts: RecordCounts, source: Source) -> Iterator[Finding]:
        """Warn about empty cells that are scored as an empty answer."""
        for name in self.may_be_empty:
            empty_records = [
                (record, count)
                for record, count in record_counts
                if record.untyped and not _has_value(record.data, name)
            ]
            if empty_records:
                cells = counted(_sum_counts(empty_records), "empty cell")
                message = f'{cells} of {show(name)} may be unanswered, but are scored as ""'
                yield make_source_finding(source, "empty", "warning", message)

    def _check_omitted_answers(
        self, lacking: dict[Answer, RecordCounts], record_counts: RecordCounts, source: Source
    ) -> Iterator[Finding]:
        """Report the answers that some predictions lack."""
        omitted: list[str] = []
        for answer in self._answers:
            warning = self._describe_likely_mistake(answer, lacking[answer], record_counts)
            if warning:
                yield make_source_finding(source, "fields", "warning", warning)
            elif answer.optional and lacking[answer]:
                omitted.append(f"{show(answer.field)} in {_sum_counts(lacking[answer]):,}")
        if omitted:
            message = f"optional answers are omitted and count as wrong: {listing(omitted)}"
            yield make_source_finding(source, "fields", "note", message)

    def _filter_lacking(
        self, answer: Answer, record_counts: RecordCounts, has: Callable[[Data, str], bool]
    ) -> RecordCounts:
        """Return the records for which `has` is false for the answer's field and its aliases."""
        names = (answer.field, *answer.aliases) if self._use_aliases else (answer.field,)
        return [
            (record, count)
            for record, count in record_counts
            if not any(has(record.data, name) for name in names)
        ]

    def _describe_likely_mistake(
        self, answer: Answer, lacking: RecordCounts, record_counts: RecordCounts
    ) -> str | None:
        """Return a warning if `answer` appears to be absent by mistake."""
        name = show(answer.field)
        known_fields: set[str] = set()
        for other in self._answers:
            known_fields.update([other.field, other.gold, *other.aliases])
        field_names = collect_field_names(record for record, _ in lacking)
        other_fields = [key for key in field_names if key not in known_fields]
        from difflib import get_close_matches  # only this warning needs it

        close_matches = get_close_matches(answer.field, other_fields, n=1, cutoff=0.65)
        if close_matches:
            total = counted(_sum_counts(record_counts), "prediction")
            return (
                f"{name} is absent from {_sum_counts(lacking):,} of {total}, and counts as wrong; "
                f"did you mean {show(close_matches[0])}?"
            )
        if not answer.optional or not record_counts[0][0].untyped:
            return None  # each prediction that lacks a required answer gets its own warning
        empty_count = _sum_counts(self._filter_lacking(answer, record_counts, _has_value))
        if 0 < empty_count < _sum_counts(record_counts):
            cells = counted(empty_count, "empty cell")
            return f"{name} has {cells}, which count as wrong; write an empty list as []"
        return None

    def validate(self, record: Record) -> ValidatedPrediction:
        """Resolve aliases, apply the schema, and remove the invalid answers of `record`."""
        if record.problem:
            return ValidatedPrediction({}, invalid_reason=record.problem)
        reason = record.data.get(UNANSWERED)
        if isinstance(reason, str) and reason:
            return ValidatedPrediction({}, invalid_reason=reason)

        data = extract_content(record.data)
        validated = ValidatedPrediction(data)
        duplicate_keys = list(record.repeated_keys)
        for name in self.may_be_empty:
            if record.untyped and lookup(record.data, name, ...) is None:
                assign_field(data, name, "")
                validated.is_changed = True
        if self._has_aliases:
            duplicate_keys += self._resolve_aliases(record, validated)

        for answer in self._answers:
            name = answer.field
            if not values.is_finite(lookup(data, name)):
                validated.errors[name] = f"{name} holds NaN or an infinity"
            if any(is_within(key, name) or is_within(name, key) for key in duplicate_keys):
                validated.errors[name] = f"{name} gives one key twice, with different values"

        if self._schema and any(_has_value(data, answer.field) for answer in self._answers):
            self._apply_schema(record, validated)
        validated.data = omit_fields(data, list(validated.errors))
        return validated

    def _resolve_aliases(self, record: Record, validated: ValidatedPrediction) -> list[str]:
        """Move each alias's value to its field. Return the fields whose alias repeats a key."""
        data = validated.data
        duplicate_keys: list[str] = []
        for answer in self._answers:
            for alias in answer.aliases:
                validated.is_changed |= alias in data
                value = data.pop(alias, None)
                if self._use_aliases and value is not None and lookup(data, answer.field) is None:
                    assign_field(data, answer.field, value)
                    if any(is_within(key, alias) for key in record.repeated_keys):
                        duplicate_keys.append(answer.field)
        return duplicate_keys

    def _apply_schema(self, record: Record, validated: ValidatedPrediction) -> None:
        """Apply the schema. A violation invalidates its answer, or else the entire prediction."""
        violations = self._find_violations(validated.data, record.data)
        is_repaired = False
        for violation in violations:
            if violation.allowed and self._repair(validated.data, violation):
                is_repaired = True
        if is_repaired:
            validated.is_changed = True
            violations = self._find_violations(validated.data, record.data)
        for violation in violations:
            answers = [
                answer for answer in self._answers if is_within(violation.field, answer.field)
            ]
            if answers:
                validated.errors.setdefault(answers[0].field, str(violation))
            elif validated.invalid_reason is None:
                validated.invalid_reason = f"it does not fit the schema: {violation}"

    def _find_violations(self, data: Data, padded: Data) -> list[Violation]:
        """Return the violations, except in the id and repeat, which the join takes in any type."""
        violations = find_record_violations(self._schema, data, padded)
        return [
            violation
            for violation in violations
            if violation.field not in (*self._benchmark.prediction_id_fields, self.repeat_field)
        ]

    def _repair(self, data: Any, violation: Violation) -> bool:
        """Repair the value at `violation` in place, and return whether it changed."""
        for step in violation.place[:-1]:
            data = data[step if isinstance(data, list) else str(step)]
        key = violation.place[-1] if isinstance(data, list) else str(violation.place[-1])
        raw_value = data[key]
        data[key] = self._context.repair(raw_value, violation.allowed)
        return data[key] is not raw_value

    def _is_gold_copy(self, record: Record) -> bool:
        """Return whether `record` is a gold record with answers added. Its gold must not score."""
        benchmark = self._benchmark
        data = record.data
        inputs = [name for name in get_input_fields(benchmark) if name not in benchmark.slices]
        for answer in self._answers:
            has_alias = any(data.get(alias) is not None for alias in answer.aliases)
            has_answer_or_input = any(_has_value(data, name) for name in (answer.field, *inputs))
            if has_field(data, answer.field) and has_alias and has_answer_or_input:
                return True
        return False


def _has_value(data: Data, field: str) -> bool:
    return lookup(data, field) is not None


def extract_content(row: Data) -> Data:
    """Return a copy of `row` without `null` members and without benchrun's reserved fields."""
    content: Data = values.copy_without_nulls(row)
    content.pop(REPEAT, None)
    content.pop(EXTRACTED, None)
    return content


def _sum_counts(record_counts: RecordCounts) -> int:
    return sum(count for _, count in record_counts)
