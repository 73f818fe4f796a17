"""The `value` metric type: an externally assigned grade, such as a judge's score."""

from benchrun.hooks.markers import hookimpl
from benchrun.metrics.registry import MetricType


@hookimpl
def benchrun_metric_types() -> list[MetricType]:
    return [MetricType(name="value", takes="grade", score=get_grade)]


def get_grade(gold: None, grade: float) -> float:
    return grade
