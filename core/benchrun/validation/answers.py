"""Validates gold's scored fields, and infers from them how to parse predictions."""

import re
from collections.abc import Hashable, Iterator
from typing import Any

from benchrun.datatypes.benchmark import Answer, Kind
from benchrun.datatypes.context import Context
from benchrun.datatypes.findings import Finding
from benchrun.datatypes.labels import (
    KIND_DESCRIPTIONS,
    Labels,
    Reference,
    get_answer_labels,
    get_value_kind,
)
from benchrun.datatypes.records import Source, make_source_finding
from benchrun.datatypes.values import (
    Data,
    counted,
    is_finite,
    listing,
    lookup,
    make_hashable,
    normalize_text,
    show,
)
from benchrun.metrics.kinds import (
    find_gold_error,
    get_binary_outcome,
    needs_value_checks,
    parse_gold_number,
)
from benchrun.readers.cells import read_cell

_AMBIGUOUS_NUMBER = re.compile(r"[-+]?[1-9][0-9]{0,2},[0-9]{3}")
"""A number such as `1,250`, whose comma may separate thousands or be a decimal mark."""


class ReferenceBuilder:
    """Validates one scored field over all of gold, and builds its `Reference`."""

    def __init__(self, answer: Answer, context: Context, *, untyped: bool) -> None:
        self._answer = answer
        self._exact = context.exact
        self._untyped = untyped
        declared = context.benchmark.labels.get(answer.gold)
        self._declared_labels = Labels(declared) if declared else None
        self._labels: dict[Hashable, Any] = {}
        self._kinds: set[Kind] = set()
        self._label_count = 0
        self._multiple_answer_count = 0
        self._ambiguous_number_count = 0
        self._class_metrics = [
            name
            for name, metric in context.benchmark.metrics.items()
            if metric.takes == "class" and metric.gold == answer.gold
        ]
        metrics = context.benchmark.metrics_of(answer)
        self._input_kinds = {metric.takes for metric in metrics}
        if any(metric.takes == "text" and metric.needs_every_answer for metric in metrics):
            self._labels[""] = ""  # an empty translation is a valid answer for BLEU
        self._validating_metrics = [metric for metric in metrics if needs_value_checks(metric)]
        self._metrics_with_positive = [
            metric
            for metric in metrics
            if metric.takes in ("class", "probability")
            and metric.parameters.get("positive") is not None
        ]
        self._metrics_with_positive_case: set[str] = set()
        """The probability metrics whose `positive` label occurs in at least one case."""

    def add(self, case: Data, count: int) -> str | None:
        """Add a value that occurs in `count` cases. Return an error if it cannot be scored."""
        kind = self._answer.kind
        value = lookup(case, self._answer.gold)
        if "number" in self._input_kinds and isinstance(value, str):
            if _AMBIGUOUS_NUMBER.fullmatch(value.strip()):
                self._ambiguous_number_count += count
            value = parse_gold_number(value)
        error = self._find_error(value, case)
        if error:
            return f"the scored field {show(self._answer.gold)} {error}"

        if "probability" in self._input_kinds:
            for metric in self._validating_metrics:
                if get_binary_outcome(value, metric):
                    self._metrics_with_positive_case.add(metric.name)
            return None

        if kind != "label":
            self._kinds.add("text" if kind == "text" else get_value_kind(value))
        elif isinstance(value, list) and len(value) > 1:
            self._multiple_answer_count += count
        if kind in ("label", "list", "mapping"):
            return self._add_labels(value, count)
        if "" in get_answer_labels(value, None) or (kind == "text" and value == []):
            # Gold has a case with no answer, so an empty prediction is a valid answer.
            self._labels[""] = ""
        return None

    def build(self) -> Reference:
        # Labels are classes if each occurs at least twice on average.
        labels_recur = 0 < 2 * len(self._labels) <= self._label_count
        kinds: set[Kind] = {"number"} if self._answer.kind == "number" else self._kinds
        is_declared = self._declared_labels is not None
        labels = self._declared_labels
        if not labels:
            labels = Labels(self._labels.values())
        return Reference(
            answer=self._answer,
            cell_kind=next(iter(kinds)) if len(kinds) == 1 else "label",
            labels=labels,
            is_declared=is_declared,
            has_classes=is_declared or bool(self._class_metrics) or labels_recur,
            untyped=self._untyped or len(self._kinds) > 1,
        )

    def iter_findings(self, source: Source) -> Iterator[Finding]:
        """Yield the warnings and notes that depend on all values of the field."""
        field = show(self._answer.gold)
        reference = self.build()
        if self._class_metrics and self._multiple_answer_count:
            cases = f"{counted(self._multiple_answer_count, 'case')} with several right answers"
            message = f"{listing(self._class_metrics)} leaves out {cases} in {field}"
            yield make_source_finding(source, "any_of", "note", message)
        if self._ambiguous_number_count:
            message = (
                f"in {counted(self._ambiguous_number_count, 'case')}, {field} has the form 1,250, "
                "which is read as 1250; if the comma is a decimal mark, write 1.250"
            )
            yield make_source_finding(source, "numbers", "warning", message)
        yield from self._iter_label_warnings(source, reference)

    def _iter_label_warnings(self, source: Source, reference: Reference) -> Iterator[Finding]:
        """Yield a warning for each label that is absent, split or nearly a duplicate."""
        field = show(self._answer.gold)
        for metric in self._metrics_with_positive:
            positive = reference.labels.resolve_label(metric.parameters["positive"])
            has_positive_case = metric.name in self._metrics_with_positive_case
            if positive not in reference.labels and not has_positive_case:
                message = (
                    f"{show(positive)}, the `positive` of {metric.name}, is no label of {field}"
                )
                yield make_source_finding(source, "labels", "warning", message)

        if self._untyped and self._answer.kind == "list" and not reference.is_declared:
            for label in reference.labels:
                parts = str(label).split()
                is_split = len(parts) > 1 and read_cell(str(label), "list", {}) == parts
                if is_split and all(part in reference.labels for part in parts):
                    message = f"a cell of only {show(label)} in {field} is split; declare `labels`"
                    yield make_source_finding(source, "labels", "warning", message)

        if reference.is_closed and not reference.is_declared:
            for labels in reference.labels.find_near_duplicates():
                spellings = " and ".join(sorted(show(label) for label in labels))
                message = (
                    f"{spellings} in {field} are scored as "
                    "different labels; spell them alike, or declare `labels`"
                )
                yield make_source_finding(source, "labels", "warning", message)

    def _find_error(self, value: Any, case: Data) -> str | None:
        """Return why the gold `value` cannot be scored, or `None` if it is valid."""
        kind = self._answer.kind
        if value is None:
            return f"has no value; it has {listing(case)}"
        if not is_finite(value):
            return "holds NaN or an infinity; give a finite number"
        if kind in ("label", "text") and value == [] and self._input_kinds != {"quote"}:
            return "is an empty list, so no answer could be right"
        if "probability" in self._input_kinds:
            return self._find_metric_error(value)
        if kind == "number" and isinstance(value, str):
            return (
                f"must be one number, such as 1250.5, not {show(value)}; "
                "to take the number out of longer text, declare `extract`"
            )
        if kind == "text":
            items = get_answer_labels(value, kind)
            if not any(isinstance(item, list | dict) for item in items):
                return None
        if kind not in (None, "label", get_value_kind(value)):
            return f"must be {KIND_DESCRIPTIONS[kind]}, not {show(value)}"
        return self._find_metric_error(value)

    def _find_metric_error(self, value: Any) -> str | None:
        for metric in self._validating_metrics:
            if error := find_gold_error(metric, value):
                return error
        return None

    def _add_labels(self, value: Any, count: int) -> str | None:
        """Record the labels in `value`. Return an error if one is not among the declared labels."""
        kind = self._answer.kind
        declared = self._declared_labels
        if kind == "list" and declared and self._untyped:
            value = declared.rejoin_items(value)
        for label in get_answer_labels(value, kind):
            self._label_count += count
            if declared:
                label = declared.resolve_label(label)
                if label not in declared:
                    field = show(self._answer.gold)
                    declared_listing = listing(map(show, declared))
                    return f"{show(label)} in {field} is not in `labels`: {declared_listing}"
            elif not self._exact:
                label = normalize_text(label)
            self._labels.setdefault(make_hashable(label), label)
            if kind == "label":
                self._kinds.add(get_value_kind(label))
        return None
