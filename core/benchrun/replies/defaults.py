"""Derives from a benchmark how its replies are read where it declares no rule."""

from benchrun.datatypes.benchmark import Benchmark
from benchrun.datatypes.labels import Reference
from benchrun.datatypes.values import is_number, lookup
from benchrun.validation.gold import Gold

_RATING_SCALES = (5, 10)
"""The tops of the usual rating scales, which start at 1, in ascending order."""


def get_verbatim_fields(benchmark: Benchmark) -> set[str]:
    """Return the fields with `verbatim` or `code`, or else a hook's only answer without `gold`."""
    if benchmark.extract_prediction:
        return {rule.field for rule in benchmark.extract_prediction if rule.verbatim or rule.code}
    match benchmark.answers:
        case [answer] if answer.kind is None and not answer.gold:
            return {answer.field}
    return set()


def get_graded_json_fields(benchmark: Benchmark) -> set[str]:
    """Return the graded fields that the default prompt asks for in JSON, beside other fields."""
    verbatim_fields = get_verbatim_fields(benchmark)
    if verbatim_fields == {answer.field for answer in benchmark.answers}:
        return set()
    return verbatim_fields & {metric.prediction for metric in benchmark.graded_metrics}


def scores_whole_text(benchmark: Benchmark) -> bool:
    """Return whether the only answer has no rule, and only metrics over whole text score it."""
    answers = benchmark.answers
    if benchmark.extract_prediction or len({answer.field for answer in answers}) != 1:
        return False
    takes = {metric.takes for metric in benchmark.metrics.values() if metric.type}
    return takes == {"text"} and all(answer.kind == "text" for answer in answers)


def get_scale_maximum(
    reference: Reference, benchmark: Benchmark, gold: Gold | None
) -> float | None:
    """Return the top of an answer's rating scale, or `None` if the answer is not a rating."""
    answer = reference.answer
    for metric in benchmark.metrics_of(answer):
        if metric.takes == "grade":
            return metric.range[1] if metric.range[1] != 1 else None
    if gold is None or "number" not in (answer.kind, reference.cell_kind):
        return None

    gold_values = (lookup(case, answer.gold) for case in gold.answers.distinct)
    values = reference.labels if reference.is_declared else gold_values
    highest = 0
    for value in values:
        if not (is_number(value) and 1 <= value <= _RATING_SCALES[-1]):
            return None
        highest = max(highest, value)
    return min(scale for scale in _RATING_SCALES if highest <= scale)
