"""The step that loads predictions: reads a file once, and reduces it to columns."""

from array import array
from dataclasses import replace
from itertools import repeat
from operator import contains
from typing import Any

import numpy as np
from msgspec import Struct

from benchrun.benchmarks.job import Job
from benchrun.config.schemas import report_unchecked_formats
from benchrun.datatypes.benchmark import REPLY, ROW, Benchmark, get_input_fields
from benchrun.datatypes.columns import (
    MISSING_INDEX,
    Codes,
    Column,
    RowLocations,
    as_ids,
    get_field_values,
)
from benchrun.datatypes.composite_ids import read_composite_ids
from benchrun.datatypes.findings import DataError, Finding, filter_failures
from benchrun.datatypes.records import Batch, Record, Source, collect_field_names, make_source_error
from benchrun.datatypes.values import Data, listing, show
from benchrun.output.progress import track_progress
from benchrun.scoring.answer_column import Answers, AnswersBuilder
from benchrun.scoring.input_columns import InputColumns
from benchrun.scoring.join_rules import JoinRules
from benchrun.scoring.prediction_sources import read_prediction_batches
from benchrun.scoring.spool import BatchSpool
from benchrun.validation.case_ids import CaseIdIndex
from benchrun.validation.gold import Gold
from benchrun.validation.predictions import PredictionChecker

_EXAMPLE_COUNT = 100


class Predictions(Struct, frozen=True, kw_only=True):
    """One row for each record, in the order of the file.

    Attributes:
        case_rows: The row of gold that each id names, or `MISSING_INDEX`.
        unmatched_ids: By row, each id that names no case. A record without an id has `""`.
        problems: By row, the parse error of each unreadable record.
        repeats: Each row's value in the repeat field.
        targets: By row, the target and the scores that a harness log reports.
        has_row_numbers: Whether any record has the field `$row`.
        examples: Readable records, from which messages list the fields of the file. It is empty
            only if no record is readable.
        field_names: The top-level fields of all records.
        first_rows: The records of the first batch.
        input_hashes: For each visible field that the records repeat, each row's hash.
        answers: The answers of the rows before the first batch that may hold a reply.
        unextracted: That batch and all later ones. `extract_answers` reads them after the join.
    """

    source: Source
    case_ids: CaseIdIndex
    case_rows: Codes
    unmatched_ids: dict[int, str]
    problems: dict[int, str]
    repeats: Column[Any]
    locations: RowLocations
    targets: dict[int, Any]
    has_row_numbers: bool
    examples: list[Record]
    field_names: set[str]
    first_rows: list[Data]
    input_hashes: dict[str, array[int]]
    answers: Answers
    unextracted: BatchSpool
    findings: list[Finding]


def load_predictions(
    job: Job,
    gold: Gold,
    source: Source,
    rules: JoinRules,
    checker: PredictionChecker,
    spool: BatchSpool,
) -> Predictions:
    """Read `source`, and write its replies to `spool`. Raise `DataError` if it is unusable."""
    findings = report_unchecked_formats(job.plugin.schemas.get("prediction"), "predictions")
    builder = _PredictionsBuilder(job, rules, _index_case_ids(job, gold), checker, spool)
    items = read_prediction_batches(job, source, gold, rules)
    read_findings = []
    for item in track_progress(items, "Reading predictions"):
        if isinstance(item, Finding):
            read_findings.append(item)
        else:
            builder.add(item)
    if errors := filter_failures(read_findings):
        raise DataError(f"cannot use {source.name}", errors)
    predictions = builder.build(source, findings + read_findings)
    _check_not_swapped(job.benchmark, gold, predictions)
    return predictions


def _index_case_ids(job: Job, gold: Gold) -> CaseIdIndex:
    row_by_id = gold.row_by_id
    if job.benchmark.prediction_id == ROW and job.benchmark.id != ROW:
        row_by_id = {str(row + 1): row for row in range(len(gold))}
    return CaseIdIndex(row_by_id, exact=job.context.exact)


def _check_not_swapped(benchmark: Benchmark, gold: Gold, predictions: Predictions) -> None:
    """Raise `DataError` if the predictions have the model's inputs and gold does not.

    If both files are valid in either role, this is the only evidence that they are swapped.
    """
    inputs = {name.partition(".")[0] for name in get_input_fields(benchmark)}
    if not inputs:
        return

    field_names = set(collect_field_names(predictions.examples[:_EXAMPLE_COUNT]))
    if inputs <= field_names and gold.lacks_fields(inputs):
        message = (
            f"it has the visible fields {listing(map(show, sorted(inputs)))} and "
            f"{gold.source.name} does not: gold and predictions look swapped"
        )
        raise make_source_error(predictions.source, "fields", message)


def _has_reply(batch: Batch) -> bool:
    """Return whether any row of `batch` has a reply. `map` is faster than a loop here."""
    return any(map(contains, batch.rows, repeat(REPLY)))


class _PredictionsBuilder:
    """Collects the columns of `Predictions` one batch at a time."""

    def __init__(
        self,
        job: Job,
        rules: JoinRules,
        case_ids: CaseIdIndex,
        checker: PredictionChecker,
        spool: BatchSpool,
    ) -> None:
        self._has_extract_rules = bool(job.benchmark.extract_prediction)
        self._id_field = checker.id_field
        self._composite_id = job.benchmark.composite_prediction_id
        self._repeat_field = checker.repeat_field
        self._case_ids = case_ids
        self._case_rows = array("i")
        self._unmatched_ids: dict[int, str] = {}
        self._problems: dict[int, str] = {}
        self._repeats: Column[Any] = Column()
        self._locations = RowLocations()
        self._targets: dict[int, Any] = {}
        self._has_row_numbers = False
        self._answers = AnswersBuilder(job.plugin, checker)
        self._inputs = InputColumns(job.benchmark, rules)
        self._first_rows: list[Data] = []
        self._spool = spool
        self._spooled_examples: list[Record] = []

    def add(self, batch: Batch) -> None:
        start = len(self._case_rows)
        ids = as_ids(get_field_values(batch.rows, self._id_field))
        if self._composite_id:  # a harness log or `--field id=PATH` supplies the joined id
            composite_ids = read_composite_ids(batch.rows, self._composite_id)
            ids = [
                joined or composite for joined, composite in zip(ids, composite_ids, strict=True)
            ]

        key_fields = {self._id_field, *self._composite_id, self._repeat_field}
        if not key_fields.isdisjoint(batch.repeated_keys):
            batch = replace(batch, problem="it gives its id or repeat twice, with different values")
            ids = [""]
        if batch.problem:
            self._problems[start] = batch.problem
        elif self._id_field == ROW:
            self._has_row_numbers |= any(ROW in row for row in batch.rows)

        self._add_ids(ids, start)
        if any(target is not None for target in batch.targets):
            self._targets.update(enumerate(batch.targets, start))
        self._locations.extend(batch)
        self._inputs.add(batch, start)
        if not self._first_rows:
            self._first_rows = batch.rows
        self._repeats.extend(get_field_values(batch.rows, self._repeat_field))

        if self._spool or self._has_extract_rules or _has_reply(batch):
            self._defer(batch)
        else:
            self._answers.add(batch)

    def build(self, source: Source, findings: list[Finding]) -> Predictions:
        answers = self._answers.build()
        examples = [record for record in answers.records if not record.problem]
        return Predictions(
            source=source,
            case_ids=self._case_ids,
            case_rows=np.array(self._case_rows, dtype=np.intp),
            unmatched_ids=self._unmatched_ids,
            problems=self._problems,
            repeats=self._repeats,
            locations=self._locations,
            targets=self._targets,
            has_row_numbers=self._has_row_numbers,
            examples=examples + self._spooled_examples,
            field_names=self._inputs.field_names,
            first_rows=self._first_rows,
            input_hashes=self._inputs.hashes,
            answers=answers,
            unextracted=self._spool,
            findings=findings,
        )

    def _add_ids(self, ids: list[str], start: int) -> None:
        case_rows = self._case_ids.find_rows(ids)
        self._case_rows.fromlist(case_rows)
        if MISSING_INDEX in case_rows:
            for index, case_row in enumerate(case_rows):
                if case_row == MISSING_INDEX:
                    self._unmatched_ids[start + index] = ids[index]

    def _defer(self, batch: Batch) -> None:
        self._spool.append(batch)
        if not batch.problem:
            count = min(len(batch.rows), _EXAMPLE_COUNT - len(self._spooled_examples))
            self._spooled_examples += map(batch.get_record, range(count))
