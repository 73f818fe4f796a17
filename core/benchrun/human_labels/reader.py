"""Reads a file of human labels, and converts each label to a value of its metric."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

from benchrun.datatypes.benchmark import Benchmark, Kind, Metric
from benchrun.datatypes.findings import DataError, Finding, filter_failures
from benchrun.datatypes.records import Record, Source, make_source_error, to_records
from benchrun.datatypes.values import as_id, as_text, is_finite, is_number, listing, show
from benchrun.readers.cells import read_cell
from benchrun.readers.records import read_batches

ID_COLUMN = "id"
REPEAT_COLUMN = "repeat"
HASH_COLUMN = "answer_hash"
_BOOLEAN_VALUES = {"true": 1.0, "yes": 1.0, "y": 1.0, "false": 0.0, "no": 0.0, "n": 0.0}


@dataclass(frozen=True, kw_only=True)
class LabelRow:
    record: Record
    case_id: str
    repeat: str | None
    answer_hash: str | None
    values: dict[str, float]
    """The label of each metric whose cell is not blank."""


@dataclass(frozen=True, kw_only=True)
class LabelFile:
    source: Source
    rows: list[LabelRow]
    metrics: list[str]
    """The metrics that have at least one label."""
    findings: list[Finding]


def read_labels(source: Source, benchmark: Benchmark) -> LabelFile:
    """Read `source`. Raise `DataError` if a row is invalid, or if there is no label."""
    fields: dict[str, Kind] = dict.fromkeys(benchmark.metrics, "number")
    fields |= {ID_COLUMN: "id", REPEAT_COLUMN: "id", HASH_COLUMN: "text"}
    rows = []
    findings = []
    for item in to_records(read_batches(replace(source, fields=fields))):
        if isinstance(item, Finding):
            if item.severity != "note":
                findings.append(item)
        elif row := _parse_row(item, benchmark, findings):
            rows.append(row)
    raise_for_label_errors(source, findings)
    metrics = [name for name in benchmark.metrics if any(name in row.values for row in rows)]
    if not metrics:
        message = (
            f"no label found; expected a column `{ID_COLUMN}`, and labels in a column named after "
            f"a metric: {listing(benchmark.metrics)}"
        )
        raise make_source_error(source, "empty", message)
    return LabelFile(source=source, rows=rows, metrics=metrics, findings=findings)


def raise_for_label_errors(source: Source, findings: Iterable[Finding]) -> None:
    if errors := filter_failures(findings):
        raise DataError(f"the labels in {source.name} cannot be used", errors)


def parse_number(raw_value: Any) -> float | None:
    """Return the value of a finite number, or of a boolean or its name. Otherwise return `None`."""
    if is_number(raw_value):
        return float(raw_value) if is_finite(raw_value) else None
    text = _normalize_label(raw_value)
    number = read_cell(text, "number", {".": False})
    return parse_number(number) if is_number(number) else _BOOLEAN_VALUES.get(text)


def _parse_row(record: Record, benchmark: Benchmark, findings: list[Finding]) -> LabelRow | None:
    """Return the row of `record`, or `None` if it has no id. Append any errors to `findings`."""
    if record.problem or record.repeated_keys:
        message = record.problem or f"duplicate key {listing(record.repeated_keys)}"
        findings.append(record.finding("labels.unreadable", "error", message))
        return None
    case_id = as_id(record.data.get(ID_COLUMN))
    values = {}
    for name, metric in benchmark.metrics.items():
        raw_value = record.data.get(name)
        if raw_value is None or not _normalize_label(raw_value):
            continue
        try:
            values[name] = _parse_label(raw_value, metric)
        except ValueError as error:
            findings.append(record.finding("labels.value", "error", str(error), case_id))
    if not case_id:
        if values:
            message = f"the label has no case id; expected one in the column `{ID_COLUMN}`"
            findings.append(record.finding("labels.id", "error", message))
        return None
    return LabelRow(
        record=record,
        case_id=case_id,
        repeat=as_id(record.data.get(REPEAT_COLUMN)),
        answer_hash=_normalize_label(record.data.get(HASH_COLUMN) or "") or None,
        values=values,
    )


def _parse_label(raw_value: Any, metric: Metric) -> float:
    """Return the value of a label. Raise `ValueError` if `metric` has no such value."""
    # The verdicts of `pairwise` name a position in the judge's prompt, which the sheet lacks.
    verdicts = metric.parameters["verdicts"] if metric.type == "judge" else {}
    text = _normalize_label(raw_value)
    for name, verdict_value in verdicts.items():
        if _normalize_label(name) == text:
            return float(verdict_value)
    problem = f"the label of {metric.name} is {show(raw_value)}; expected"
    # If the verdict "1" has the value 0, the label 1 would be ambiguous.
    if any(parse_number(name) not in (None, value) for name, value in verdicts.items()):
        raise ValueError(f"{problem} one of the verdicts {listing(verdicts)}")

    low, high = metric.range
    if metric.grading and metric.grading.clips_mean:  # one case may be below the mean's range
        low = None
    is_rate = metric.range == (0, 1)
    value = None if text in _BOOLEAN_VALUES and not is_rate else parse_number(raw_value)
    if value is not None and (low is None or value >= low) and (high is None or value <= high):
        return value

    low_text = "-inf" if low is None else f"{low}"
    high_text = "inf" if high is None else f"{high}"
    forms = [f"a number in [{low_text}, {high_text}]", *verdicts]
    if is_rate:
        forms += ["yes", "no"]
    raise ValueError(f"{problem} {', '.join(forms)} or a blank")


def _normalize_label(raw_value: Any) -> str:
    if isinstance(raw_value, float) and raw_value.is_integer():
        raw_value = int(raw_value)
    return as_text(raw_value).strip().casefold()
