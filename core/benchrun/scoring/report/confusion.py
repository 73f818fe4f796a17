"""Builds the confusion matrix of each field whose answers are classes."""

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence

from benchrun.datatypes.labels import Reference
from benchrun.datatypes.values import as_text, make_hashable, make_natural_key
from benchrun.datatypes.views import Cell, Mark, Part, Table, View
from benchrun.scoring.result_table import ResultTable

MAX_MATRIX_CLASSES = 15
_MAX_CONFUSIONS = 20
_NO_LABEL = "(no label)"

ConfusionCounts = Counter[tuple[Hashable, Hashable]]
"""Counts keyed by the true class and the predicted class, which may be `None`."""


def build_confusion_views(references: Sequence[Reference], table: ResultTable) -> list[View]:
    views = []
    class_references = [reference for reference in references if reference.has_confusion_matrix]
    for index, reference in enumerate(class_references):
        counts: ConfusionCounts = Counter()
        for outcome, count in table.outcome_counts:
            if class_pair := outcome.class_pairs[index]:
                counts[class_pair] += count
        if counts:
            views.append(_build_view(reference, counts))
    return views


def _build_view(reference: Reference, counts: ConfusionCounts) -> View:
    names: dict[Hashable, str] = {
        make_hashable(label): as_text(label) for label in reference.labels
    }
    if not reference.is_declared:
        names = dict(sorted(names.items(), key=lambda item: make_natural_key(item[1])))
    build_parts = _build_matrix if len(names) <= MAX_MATRIX_CLASSES else _list_top_confusions
    return View(f"Confusion in {reference.answer.field}", list(build_parts(names, counts)))


def _build_matrix(names: dict[Hashable, str], counts: ConfusionCounts) -> Iterator[Part]:
    columns = dict(names)
    if any(predicted is None for _, predicted in counts):
        columns[None] = _NO_LABEL
    rows = []
    for expected, name in names.items():
        total = sum(counts[expected, predicted] for predicted in columns)
        row = [Cell(name)]
        for predicted in columns:
            count = counts[expected, predicted]
            mark: Mark = "good" if predicted == expected else "bad"
            row.append(Cell(f"{count:,}", mark, count / total) if count else Cell("0"))
        rows.append(row)
    yield "Each row is a gold label, and each column a predicted one."
    yield Table(["gold", *columns.values()], rows)


def _list_top_confusions(names: dict[Hashable, str], counts: ConfusionCounts) -> Iterator[Part]:
    """Yield a table of the most frequent confusions, for too many classes to fit a matrix."""
    confusions = []
    for (expected, predicted), count in counts.items():
        if expected != predicted:
            confusions.append((-count, names[expected], names.get(predicted, _NO_LABEL)))
    ranked = sorted(confusions)  # the count is negated so that the most frequent sorts first
    if not ranked:
        yield "No label is confused with another."
        return
    yield f"The commonest of {len(ranked):,} confusions among {len(names):,} labels."
    rows = [
        [expected, predicted, f"{-count:,}"]
        for count, expected, predicted in ranked[:_MAX_CONFUSIONS]
    ]
    yield Table(["gold", "predicted", "times"], rows)
