"""Gold, reduced to the columns that scoring needs: ids, groups, slices and answers."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import compress, repeat

from benchrun.datatypes import columns
from benchrun.datatypes.benchmark import ROW, Benchmark
from benchrun.datatypes.columns import Categories, Column, RowLocations, get_field_values
from benchrun.datatypes.composite_ids import read_composite_ids
from benchrun.datatypes.findings import Finding, locate_finding
from benchrun.datatypes.labels import Reference
from benchrun.datatypes.records import Batch, Case, Source, make_source_error
from benchrun.datatypes.values import Data, copy_without_nulls
from benchrun.validation.checks import GOLD_CHECKS
from benchrun.validation.grouping import Slice

_FILE_CHANGED_MESSAGE = "it changed while being read; run again"


def list_core_checks(benchmark: Benchmark) -> dict[str, str]:
    """Return the summary of each core check that applies to `benchmark`, by check name."""
    checks = {check.name: check.summary for check in GOLD_CHECKS if check.is_listed(benchmark)}
    if benchmark.pair_is_optional:
        checks["gold.pairs"] = "Every pair has two cases."
    return checks


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Gold:
    """Validated gold. Every column has one row for each record.

    The records themselves are not kept. `read_cases` reads them again when they are needed.

    Attributes:
        load: Reads the source again.
        apply_extract_rules: Returns rows with the answers that `extract` finds in them.
        ids: Each record's id, or `""` if it has none.
        answers: Each case's scored fields.
        fields: The top-level fields of the first record.
        absent_fields: The declared fields that no case has.
        groups: The clusters for standard errors: a case's group, else its pair, else the case.
        fatal_errors: The errors that prevent scoring.
        findings: All other findings.
        invalid_rows: The rows that have a fatal error.
    """

    source: Source
    load: Callable[[], Iterable[Batch | Finding]]
    apply_extract_rules: Callable[[list[Data]], list[Data]]
    id_fields: tuple[str, ...]
    ids: list[str]
    row_by_id: dict[str, int]
    locations: RowLocations
    answers: Column[Data]
    references: list[Reference]
    fields: dict[str, None]
    absent_fields: list[str]
    groups: Categories
    pairs: Categories
    slices: dict[str, Slice]
    fatal_errors: list[Finding]
    findings: list[Finding]
    invalid_rows: set[int]

    def __len__(self) -> int:
        return len(self.row_by_id)

    def lacks_fields(self, fields: set[str]) -> bool:
        """Return whether no case has any of these declared top-level fields."""
        top_level_fields = {field.partition(".")[0] for field in self.absent_fields}
        return fields <= top_level_fields - self.fields.keys()

    def locate(self, finding: Finding, case_id: str) -> Finding:
        """Return `finding` located at the case's line, unless it already has a location."""
        if case_id not in self.row_by_id:
            return locate_finding(finding, case_id, None, None)
        return self.locations.locate(self.row_by_id[case_id], finding, case_id)

    def read_cases(self, selected_rows: set[int] | None = None) -> Iterator[Case]:
        """Read the valid cases from the source again: all, or only those in `selected_rows`."""
        start = 0
        last_row = len(self.ids) if selected_rows is None else max(selected_rows, default=-1)

        for batch in self.load():
            if isinstance(batch, Finding):
                continue
            rows = range(start, start + len(batch.rows))
            start = rows.stop
            is_selected = [
                row not in self.invalid_rows and (selected_rows is None or row in selected_rows)
                for row in rows
            ]
            if any(is_selected):
                yield from compress(self._build_cases(batch, rows), is_selected)
            if start > last_row:
                return
        if start != len(self.ids):
            raise make_source_error(self.source, "file", _FILE_CHANGED_MESSAGE)

    def _build_cases(self, batch: Batch, rows: range) -> Iterator[Case]:
        content = self.apply_extract_rules(drop_nulls(batch))
        ids = self.ids[rows.start : rows.stop]
        if read_ids(content, self.id_fields, rows.start) != ids:
            raise make_source_error(self.source, "file", _FILE_CHANGED_MESSAGE)
        groups = self.groups.get_names(rows)
        pairs = self.pairs.get_names(rows)
        return map(Case, ids, groups, pairs, content, repeat(batch.path), batch.lines, batch.rows)


def drop_nulls(batch: Batch) -> list[Data]:
    """Return the rows of `batch` without their `null` members."""
    rows: list[Data] = copy_without_nulls(batch.rows) if batch.has_nulls else batch.rows
    return rows


def read_ids(rows: list[Data], id_fields: tuple[str, ...], start: int) -> list[str]:
    """Return each row's id, or `""` if it has none. `start` is the index in gold of the first."""
    if len(id_fields) > 1:
        return read_composite_ids(rows, id_fields)
    if id_fields != (ROW,):
        return columns.as_ids(get_field_values(rows, id_fields[0]))
    # A blinded or split file keeps its row numbers in a field.
    numbers = [row.get(ROW, number) for number, row in enumerate(rows, start + 1)]
    return [number if number.isdecimal() else "" for number in columns.as_ids(numbers)]
