"""Loads the output of `blind`, so that `run` and `template` can work without gold."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from benchrun.benchmarks import defaults
from benchrun.benchmarks.gold import list_visible_fields, load_valid_gold
from benchrun.benchmarks.job import Job
from benchrun.datatypes.benchmark import ROW, Answer, Benchmark, Kind
from benchrun.datatypes.context import Context
from benchrun.datatypes.fields import omit_fields, select_fields
from benchrun.datatypes.findings import DataError, Finding, UsageError, make_file_error
from benchrun.datatypes.labels import Labels, Reference, get_value_kind
from benchrun.datatypes.records import Batch, Batches, Source, replace_options
from benchrun.datatypes.restricted import RESTRICTED, RESTRICTED_CHECK
from benchrun.datatypes.values import Data, is_finite, is_within, lookup, parse_json_or, show
from benchrun.hooks.markers import hookimpl
from benchrun.output.data_files import format_json_line
from benchrun.readers.cells import parse_json_cell
from benchrun.readers.records import read_batches
from benchrun.readers.registry import collect_readers
from benchrun.readers.sources import Input, open_source
from benchrun.validation.gold import Gold
from benchrun.validation.gold_validator import validate_gold


def load_gold_or_inputs(job: Job, gold: Input | None, inputs: Input | None) -> Gold:
    """Load the cases from either `gold` or `inputs`. Exactly one must be given."""
    if gold is not None and inputs is None:
        return load_valid_gold(job, open_source(gold, "gold"))
    if inputs is not None and gold is None:
        return _InputsLoader(job).read(open_source(inputs, "inputs"))
    raise UsageError("pass either --gold, or --inputs with the output of `benchrun blind`")


class _InputsLoader:
    """Loads records that are already blinded, and overrides `benchrun_blind` for them."""

    def __init__(self, job: Job) -> None:
        self._job = job
        self._has_blind_hook = job.plugin.implements("benchrun_blind")
        schema = job.plugin.schemas.get("gold")
        self._kinds = schema.kinds(depth=3) if schema else {}
        benchmark = job.benchmark
        self._id_field = benchmark.prediction_id if benchmark.id == ROW else benchmark.id
        self._shown_fields = list_visible_fields(benchmark)
        self._hidden_answer_fields = []
        for answer in benchmark.answers:
            if answer.gold and not _is_within_any(answer.gold, self._shown_fields):
                self._hidden_answer_fields.append(answer.gold)

    def read(self, source: Source) -> Gold:
        """Load and validate the inputs, or raise `DataError` if they cannot be used."""
        job = self._job
        benchmark = _remove_gold_fields(job.benchmark)
        fields: dict[str, Kind] = {name.partition(".")[0]: "text" for name in self._shown_fields}
        for name in benchmark.composite_id or [self._id_field]:
            fields[name] = "number" if self._kinds.get(name) == "number" else "id"
            if "." in name:
                fields[name.partition(".")[0]] = "mapping"

        readers = collect_readers(job.plugin.manager)
        typed_source = replace(source, fields=fields)
        configured_source = replace_options(typed_source, benchmark=benchmark, readers=readers)
        load = partial(self._load_batches, configured_source)
        context = replace(job.context, benchmark=benchmark)
        cases = validate_gold(source, load(), load, None, context, self._get_required_fields())
        if cases.fatal_errors:
            raise DataError(f"the inputs in {source.name} cannot be used", cases.fatal_errors)

        references = [self._build_reference(answer) for answer in job.benchmark.answers]
        job.plugin.override_blinding(self)
        return replace(cases, references=references)

    @hookimpl(tryfirst=True)
    def benchrun_blind(self, case: Data, context: Context) -> Data:
        """Select the declared fields again, so that an extra column never reaches a model."""
        if self._has_blind_hook:
            view: Data = omit_fields(case, [RESTRICTED])
            return view
        if context.condition is None and not self._find_answer_fields(case):
            # `blind --condition` selected the fields, so the condition need not be given again.
            return select_fields(case, self._shown_fields)
        return defaults.benchrun_blind(case, context)

    def _get_required_fields(self) -> list[str]:
        """Return the visible fields that `blind` writes under every condition."""
        if self._has_blind_hook:
            return []
        benchmark = self._job.benchmark
        hidden = [name for condition in benchmark.conditions.values() for name in condition.hide]
        return [name for name in benchmark.visible if not _is_within_any(name, hidden)]

    def _load_batches(self, source: Source) -> Batches:
        plugin = self._job.plugin
        # Only a plugin with a custom row format needs its loader to read the inputs.
        if plugin.implements("benchrun_dump"):
            items = plugin.read_batches(source, self._job.context)
        else:
            items = read_batches(source)
        is_marked = False
        for item in items:
            if isinstance(item, Batch):
                item.rows = [
                    self._parse_row(row, item, index) for index, row in enumerate(item.rows)
                ]
                if not is_marked and any(row.get(RESTRICTED) for row in item.rows):
                    is_marked = True
                    yield Finding(
                        check=RESTRICTED_CHECK,
                        severity="note",
                        message="the rows are marked as restricted",
                        path=item.path,
                    )
            yield item

    def _parse_row(self, row: Data, batch: Batch, index: int) -> Data:
        """Return the blinded view in `row`. Raise `DataError` if it would leak an answer."""
        if self._has_blind_hook:
            answers = self._find_answer_fields(row)
            if answers:
                message = f"found the scored field {show(answers[0])}; pass this file as --gold"
                raise make_file_error("inputs.fields", message, batch.path, batch.lines[index])

        if batch.untyped:
            row = {name: _parse_cell(value, name, self._kinds) for name, value in row.items()}

        if self._job.benchmark.id == ROW:
            row_number = lookup(row, self._id_field)
            if row_number is not None:
                row = row | {ROW: row_number}
        return row

    def _find_answer_fields(self, row: Data) -> list[str]:
        return [name for name in self._hidden_answer_fields if lookup(row, name) is not None]

    def _build_reference(self, answer: Answer) -> Reference:
        """Describe a scored field from the declaration and the schema, since gold is absent."""
        declared = self._job.benchmark.labels.get(answer.gold, ())
        kinds = {get_value_kind(label) for label in declared}
        cell_kind = self._kinds.get(answer.gold, "label")
        if answer.kind not in (None, "label"):
            cell_kind = answer.kind
        elif len(kinds) == 1:
            cell_kind = kinds.pop()
        elif answer.kind == "label" and cell_kind == "list":
            cell_kind = "label"  # gold lists several correct answers, and a model gives one
        return Reference(
            answer=answer,
            cell_kind=cell_kind,
            labels=Labels(declared),
            is_declared=bool(declared),
            has_classes=bool(declared),
            untyped=True,
        )


def _is_within_any(field: str, outer_fields: list[str]) -> bool:
    return any(is_within(field, outer) for outer in outer_fields)


def _remove_gold_fields(benchmark: Benchmark) -> Benchmark:
    """Return `benchmark` without the fields that exist only in gold."""
    visible = benchmark.visible
    input_fields = (*visible, *benchmark.composite_id)
    group_fields = tuple(name for name in benchmark.group_fields if name in input_fields)
    return replace(
        benchmark,
        answers=(),
        extract_gold=(),
        columns=(),
        group=benchmark.group if group_fields else None,
        composite_group=group_fields if benchmark.composite_group else (),
        pair=benchmark.pair if benchmark.pair in visible else None,
        slices=tuple(name for name in benchmark.slices if name in visible),
    )


def _parse_cell(cell: Any, name: str, kinds: Mapping[str, Kind]) -> Any:
    """Return the value that `blind` wrote to a table's cell.

    A cell is a list or an object only if it serializes back to the same text. `7` is ambiguous, so
    it stays text unless the schema declares its type.
    """
    kind = kinds.get(name)
    if not isinstance(cell, str) or kind == "text":
        return cell
    if kind in ("number", "boolean", "list", "mapping"):
        return parse_json_or(cell, cell)
    value = parse_json_cell(cell)
    if value is not cell and is_finite(value) and format_json_line(value) == cell:
        return value
    return cell
