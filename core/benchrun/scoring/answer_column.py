"""The answers of all predictions, with each distinct answer stored once."""

import pickle
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from msgspec import Struct, structs

from benchrun.benchmarks.plugin import Plugin
from benchrun.datatypes.benchmark import REPEAT
from benchrun.datatypes.columns import MISSING_INDEX, Codes, Column
from benchrun.datatypes.records import Batch, Record
from benchrun.datatypes.values import Data
from benchrun.validation.predictions import PredictionChecker, RecordCounts, extract_content


class Answers(Struct, frozen=True):
    """One row for each prediction, in the order of the file.

    Attributes:
        records: The distinct predictions. Those with equal answers share the record of the first.
        codes: The index in `records` of each row.
        pickled_rows: Each full prediction, if a hook will receive it; otherwise empty. A pickle
            takes a third of the memory of the dict.
        has_nulls: Whether any row may contain a `null`.
    """

    records: list[Record]
    codes: Codes
    pickled_rows: list[bytes]
    has_nulls: bool

    def get_record(self, row: int) -> Record | None:
        """Return a prediction. Without `pickled_rows`, non-answer fields may be another row's."""
        if row == MISSING_INDEX:
            return None
        shared_record: Record = self.records[self.codes[row]]
        if not self.pickled_rows:
            return shared_record
        return replace(shared_record, data=pickle.loads(self.pickled_rows[row]))

    def get_content(self, row: int) -> Data:
        """Return a new copy of a pickled row, as `extract_content` gives it."""
        data: Data = pickle.loads(self.pickled_rows[row])
        return extract_content(data) if self.has_nulls or REPEAT in data else data

    def get_codes(self, rows: Codes) -> Codes:
        """Return the code of each of `rows`, and `MISSING_INDEX` where there is no prediction."""
        return np.where(rows == MISSING_INDEX, MISSING_INDEX, self.codes[rows])

    def count_distinct(self) -> RecordCounts:
        """Return each distinct readable prediction with its number of rows."""
        counts = zip(self.records, np.bincount(self.codes).tolist(), strict=True)
        return [(record, count) for record, count in counts if not record.problem]

    def replace_rows(self, new_data: Mapping[int, Data]) -> Answers:
        """Return a copy in which the rows in `new_data` have that content."""
        records = list(self.records)
        codes = self.codes.copy()
        pickled_rows = list(self.pickled_rows)
        for row, data in new_data.items():
            records.append(replace(records[codes[row]], data=data))
            codes[row] = len(records) - 1
            if pickled_rows:
                pickled_rows[row] = pickle.dumps(data)
        return Answers(records, codes, pickled_rows, self.has_nulls)

    def drop_rows(self) -> Answers:
        """Return a copy without `pickled_rows`, so that their memory can be freed."""
        return structs.replace(self, pickled_rows=[])

    def concatenate(self, other: Answers) -> Answers:
        """Return these rows, followed by those of `other`."""
        return Answers(
            records=self.records + other.records,
            codes=np.concatenate([self.codes, other.codes + len(self.records)]),
            pickled_rows=self.pickled_rows + other.pickled_rows,
            has_nulls=self.has_nulls or other.has_nulls,
        )


class AnswersBuilder:
    """Collects `Answers` one batch at a time."""

    def __init__(self, plugin: Plugin, checker: PredictionChecker) -> None:
        self._checker = checker
        # These hooks may read any field of a prediction.
        hook_names = ("benchrun_score", "benchrun_explain")
        self._keep_rows = any(plugin.implements(name) for name in hook_names)
        self._column: Column[Record] = Column()
        self._pickled_rows: list[bytes] = []
        self._has_nulls = False

    def add(self, batch: Batch) -> None:
        if self._keep_rows:
            self._pickled_rows += map(pickle.dumps, batch.rows)
        self._has_nulls |= batch.has_nulls
        self._column.extend_by_key(self._checker.build_answer_keys(batch), batch.get_record)

    def build(self) -> Answers:
        column = self._column
        return Answers(column.distinct, column.codes, self._pickled_rows, self._has_nulls)
