"""Reads all of gold once, validates it, and reduces it to columns."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import count
from typing import Any

import numpy as np

from benchrun.config.schemas import (
    Schema,
    Violation,
    find_invalid_rows,
    find_record_violations,
    report_unchecked_formats,
)
from benchrun.datatypes import columns
from benchrun.datatypes.benchmark import Benchmark
from benchrun.datatypes.columns import (
    MISSING_INDEX,
    Categories,
    Column,
    RowLocations,
    find_rows,
    get_field_values,
)
from benchrun.datatypes.context import Context
from benchrun.datatypes.fields import select_fields
from benchrun.datatypes.findings import Finding
from benchrun.datatypes.labels import Reference
from benchrun.datatypes.records import Batch, Source
from benchrun.datatypes.values import Data, counted, listing, show
from benchrun.validation.answers import ReferenceBuilder
from benchrun.validation.connected_groups import build_connected_groups, parse_group_keys
from benchrun.validation.gold import Gold, drop_nulls, read_ids
from benchrun.validation.grouping import Slice, build_categories, build_slice, check_case_variants


def validate_gold(
    source: Source,
    items: Iterable[Batch | Finding],
    load: Callable[[], Iterable[Batch | Finding]],
    schema: Schema | None,
    context: Context,
    expected_fields: Iterable[str],
) -> Gold:
    """Validate `items`. Errors are returned in `Gold.fatal_errors`, not raised.

    `load` reads the same items again. Each of `expected_fields` should occur in some case.
    """
    validator = _GoldValidator(source, schema, context.benchmark, expected_fields)
    for item in items:
        if isinstance(item, Batch):
            validator.add_batch(item)
        elif item.severity == "error":
            validator.fatal_errors.append(item)
        else:
            validator.findings.append(item)
    return validator.build(load, context)


class _GoldValidator:
    """Collects the attributes of `Gold` one batch at a time."""

    def __init__(
        self,
        source: Source,
        schema: Schema | None,
        benchmark: Benchmark,
        expected_fields: Iterable[str],
    ) -> None:
        self.source = source
        self.ids: list[str] = []
        self.row_by_id: dict[str, int] = {}
        self.answers: Column[Data] = Column()
        self.fields: dict[str, None] = {}
        self.fatal_errors: list[Finding] = []
        self.findings = report_unchecked_formats(schema, "gold")
        self.invalid_rows: set[int] = set()
        self._schema = schema
        self._benchmark = benchmark
        self._locations = RowLocations()
        self._absent_fields = dict.fromkeys(expected_fields)
        self._untyped = False
        self._extractor = None
        if benchmark.extract_gold:
            from benchrun.extraction.rules import GoldExtractor  # it is slow to import

            self._extractor = GoldExtractor(benchmark)
        extract = self._extractor.apply if self._extractor else None
        self._apply_extract_rules = partial(_apply_to_rows, extract)
        self._malformed_rows: set[int] = set()
        """The rows that cannot be read or that violate the schema."""

        self._columns: dict[str, Column[Any]] = {}
        for field in (*benchmark.group_fields, benchmark.pair, *benchmark.slices):
            if field:
                self._columns[field] = Column()

    def build(self, load: Callable[[], Iterable[Batch | Finding]], context: Context) -> Gold:
        """Run the checks that need all of gold, and return it."""
        benchmark = self._benchmark
        if not self.ids and not self.fatal_errors:
            message = "it holds no cases; check the step that wrote it"
            self.fatal_errors.append(
                Finding(check="gold.file", message=message, path=self.source.name)
            )
        references = self._build_references(context)
        pairs = self._build_units(benchmark.pair, "pair")
        groups = self._build_clusters(self._build_units(benchmark.group, "group"), pairs)
        slices = {name: build_slice(self._columns[name]) for name in benchmark.slices}
        if self.row_by_id:
            self.findings += self._check_dataset(pairs, slices)
        return Gold(
            source=self.source,
            load=load,
            apply_extract_rules=self._apply_extract_rules,
            id_fields=benchmark.id_fields,
            ids=self.ids,
            row_by_id=self.row_by_id,
            locations=self._locations,
            answers=self.answers,
            references=references,
            fields=self.fields,
            absent_fields=list(self._absent_fields),
            groups=groups,
            pairs=pairs,
            slices=slices,
            fatal_errors=self.fatal_errors,
            findings=self.findings,
            invalid_rows=self.invalid_rows,
        )

    def add_batch(self, batch: Batch) -> None:
        """Append the rows of `batch` to the columns, and validate them."""
        saved_rows = drop_nulls(batch)
        start = len(self.ids)
        rows = self._apply_extract_rules(saved_rows)
        self.ids += read_ids(rows, self._benchmark.id_fields, start)
        self._locations.extend(batch)
        self._add_answers(rows)
        for field, column in self._columns.items():
            column.extend(get_field_values(rows, field))

        if batch.problem:
            self._reject(start, "gold.malformed", batch.problem)
            self._malformed_rows.add(start)
            return

        self._untyped |= batch.untyped
        if not self.fields:
            self.fields = dict.fromkeys(rows[0])
        self._index_ids(rows, start)
        for key in batch.repeated_keys:
            message = f"the key {show(key)} is given twice, and the last value is used; keep one"
            self.findings.append(self._make_finding(start, "gold.repeated_keys", message))
        self._reject_invalid_rows(batch, saved_rows, rows, start)

        for field in list(self._absent_fields):
            if any(select_fields(row, [field]) for row in rows):
                del self._absent_fields[field]

    def _reject_invalid_rows(
        self, batch: Batch, saved_rows: list[Data], rows: list[Data], start: int
    ) -> None:
        """Reject the rows in which `extract` fails, and those that violate the schema."""
        if self._extractor:
            for index, message in self._extractor.find_errors(saved_rows, rows):
                self._reject(start + index, "gold.extract", message)
                self._malformed_rows.add(start + index)

        # The schema describes the rows as they are saved, before extraction.
        for index in find_invalid_rows(self._schema, saved_rows):
            violations = find_record_violations(self._schema, saved_rows[index], batch.rows[index])
            for message in _format_violations(violations):
                self._reject(start + index, "gold.schema", message)
                self._malformed_rows.add(start + index)

    def _index_ids(self, rows: list[Data], start: int) -> None:
        """Add the ids from row `start` on to `row_by_id`, and reject absent or duplicate ids."""
        ids = self.ids[start:]
        previous_count = len(self.row_by_id)
        first_rows = list(map(self.row_by_id.setdefault, ids, count(start)))
        self.row_by_id.pop("", None)
        if len(self.row_by_id) == previous_count + len(ids):
            return

        for row, case_id, first_row, data in zip(count(start), ids, first_rows, rows):
            if not case_id:
                field = show(self._benchmark.id)
                message = f"no text or number in the id field {field}; it has {listing(data)}"
                self._reject(row, "gold.ids", message)
            elif first_row != row:
                path, line = self._locations[first_row]
                location = f"line {line}" if path == self._locations[row][0] else f"{path}:{line}"
                message = f"this id is also at {location}; give each case its own"
                self._reject(row, "gold.ids", message)

    def _add_answers(self, rows: list[Data]) -> None:
        fields = [answer.gold for answer in self._benchmark.answers if answer.gold]
        answers = {field: get_field_values(rows, field) for field in fields}
        keys: list[Iterable[Any]] = [columns.make_value_keys(values) for values in answers.values()]
        if not answers or any(None in values for values in answers.values()):
            keys.append(map(tuple, rows))  # the error for an absent answer lists the row's fields

        def get_answers(index: int) -> Data:
            row_answers = {field: values[index] for field, values in answers.items()}
            return rows[index] if None in row_answers.values() else row_answers

        row_keys = zip(*keys, strict=True) if len(keys) > 1 else keys[0]
        self.answers.extend_by_key(row_keys, get_answers)

    def _build_references(self, context: Context) -> list[Reference]:
        """Validate each distinct gold answer, and return the `Reference` of each scored field."""
        codes = self.answers.codes
        distinct = self.answers.distinct
        counts = np.bincount(np.delete(codes, list(self._malformed_rows)), minlength=len(distinct))
        errors_by_code: dict[int, list[str]] = {}
        references = []
        for answer in self._benchmark.answers:
            builder = ReferenceBuilder(answer, context, untyped=self._untyped)
            case_counts = counts.tolist() if answer.gold else []
            for code, case_count in enumerate(case_counts):
                if not case_count:
                    continue
                error = builder.add(distinct[code], case_count)
                if error:
                    errors_by_code.setdefault(code, []).append(error)
            references.append(builder.build())
            self.findings += builder.iter_findings(self.source)

        for row in find_rows(np.isin(codes, list(errors_by_code))):
            if row not in self._malformed_rows:
                for error in dict.fromkeys(errors_by_code[codes[row]]):
                    self._reject(row, "gold.schema", error)
        return references

    def _build_units(self, field: str | None, unit: str) -> Categories:
        """Return each row's group or pair, as `unit` specifies, and report rows without one."""
        if field is None:
            return Categories(np.full(len(self.ids), MISSING_INDEX), [])
        if unit == "group":
            categories = self._build_groups()
        else:
            categories = build_categories(self._columns[field])
        if len(self.row_by_id) < len(self.ids):  # a record without a valid id has no group or pair
            rows_without_id = np.setdiff1d(range(len(self.ids)), list(self.row_by_id.values()))
            categories.codes[rows_without_id] = MISSING_INDEX

        is_optional = unit == "pair" and self._benchmark.pair_is_optional
        rows_without_unit = [] if is_optional else find_rows(categories.codes == MISSING_INDEX)
        for row in rows_without_unit:
            if self.row_by_id.get(self.ids[row]) == row:
                message = f"it has no {unit} in {show(field)}, so it counts as independent; add one"
                self.findings.append(self._make_finding(row, f"gold.{unit}s", message))
        self.findings += check_case_variants(categories.names, field, unit, self.source.name)
        return categories

    def _build_groups(self) -> Categories:
        """Return the declared groups. Report any of several fields that no case has."""
        benchmark = self._benchmark
        group_columns = [self._columns[field] for field in benchmark.group_fields]
        if not benchmark.composite_group and list not in map(type, group_columns[0].distinct):
            return build_categories(group_columns[0])
        for field, column in zip(benchmark.group_fields, group_columns, strict=True):
            has_keys = any(parse_group_keys(benchmark, field, value) for value in column.distinct)
            if self.row_by_id and len(group_columns) > 1 and not has_keys:
                message = f"no case has a group in {show(field)}; found {listing(self.fields)}"
                self.findings.append(
                    Finding(check="gold.groups", message=message, path=self.source.name)
                )
        return build_connected_groups(benchmark, group_columns)

    def _build_clusters(self, declared: Categories, pairs: Categories) -> Categories:
        """Return the clusters for standard errors: a case's group, else its pair, else the case."""
        if not self._benchmark.group and not self._benchmark.pair:
            return Categories(np.arange(len(self.ids)), self.ids)
        if MISSING_INDEX not in declared.codes:
            return declared
        rows = range(len(self.ids))
        names: list[str] = []
        for group, pair, case_id in zip(
            declared.get_names(rows), pairs.get_names(rows), self.ids, strict=True
        ):
            if group:
                names.append(group)
            elif pair:
                names.append(pair)
            else:
                names.append(f"case {case_id}")
        return Categories.from_names(names)

    def _check_dataset(self, pairs: Categories, slices: dict[str, Slice]) -> Iterator[Finding]:
        """Yield the findings about pair sizes, absent fields and slice values."""
        codes, first_rows, sizes = np.unique(pairs.codes, return_index=True, return_counts=True)
        for index in find_rows((sizes != 2) & (codes != MISSING_INDEX)):
            pair = show(pairs.names[int(codes[index])])
            size = counted(int(sizes[index]), "case")
            message = f"the pair {pair} has {size}; it needs two"
            yield self._make_finding(int(first_rows[index]), "gold.pairs", message)
        path = self.source.name
        for field in self._absent_fields:
            message = f"no case has the declared field {show(field)}; found {listing(self.fields)}"
            yield Finding(check="gold.fields", severity="warning", message=message, path=path)
        for field, column in slices.items():
            yield from check_case_variants(column.list_names(), field, "slice", path)

    def _make_finding(self, row: int, check: str, message: str) -> Finding:
        finding = Finding(check=check, message=message)
        return self._locations.locate(row, finding, self.ids[row] or None)

    def _reject(self, row: int, check: str, message: str) -> None:
        self.fatal_errors.append(self._make_finding(row, check, message))
        self.invalid_rows.add(row)


def _apply_to_rows(function: Callable[[Data], Data] | None, rows: list[Data]) -> list[Data]:
    if function is None:
        return rows
    return [function(row) for row in rows]


def _format_violations(violations: Sequence[Violation]) -> list[str]:
    """Return messages. Absent top-level fields share one, since a wrong file lacks them all."""
    absent_fields = []
    messages = []
    for violation in violations:
        if violation.absent and not violation.place:
            absent_fields.append(show(violation.absent))
        else:
            messages.append(str(violation))
    if absent_fields:
        messages.insert(0, f"it lacks the required {listing(absent_fields, 4)}")
    return messages
