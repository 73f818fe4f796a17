"""Thresholds that a score must meet: `--fail-under`, `--fail-over` and `--strict`."""

from collections.abc import Iterator, Mapping

from msgspec import Struct

from benchrun.datatypes.benchmark import Benchmark
from benchrun.datatypes.findings import Finding, GateError, UsageError, filter_failures
from benchrun.datatypes.results import MetricResult
from benchrun.datatypes.values import counted, format_unknown_name, is_finite, is_number, show
from benchrun.results.migrations import get_limits
from benchrun.results.report import Report

_TOLERANCE = 1e-12
"""A value that misses a threshold by this rounding error still meets it."""


class Thresholds(Struct, frozen=True):
    under: Mapping[str, float]
    over: Mapping[str, float]
    strict: bool
    """Whether any warning is a failure."""

    def __bool__(self) -> bool:
        return bool(self.under or self.over or self.strict)

    def validate(self, benchmark: Benchmark) -> None:
        """Raise `UsageError` for an unknown metric, or a limit that is invalid or unreachable."""
        for name, limit in (*self.under.items(), *self.over.items()):
            if name not in benchmark.metrics:
                raise UsageError(format_unknown_name("metric", name, list(benchmark.metrics)))
            if not (is_number(limit) and is_finite(limit)):
                raise UsageError(f"the gate on {name} must be a number, not {show(limit)}")
        for name, limit in self.over.items():
            minimum, maximum = benchmark.metrics[name].range
            if benchmark.metrics[name].better == "zero" and maximum is not None:
                maximum = None if minimum is None else max(maximum, -minimum)
            if maximum is not None and limit > maximum:
                raise UsageError(
                    f"{name} is at most {maximum}, so a gate at {limit} could never fail"
                )

    def check_report(self, report: Report) -> Iterator[Finding]:
        """Yield a finding for each threshold that `report` fails."""
        metrics = report.metrics
        warnings = filter_failures(report.findings, strict=True) if self.strict else []
        if warnings:
            message = f"{counted(len(warnings), 'warning')} in a strict run"
            yield Finding(check="gate.strict", message=message)

        for name, limit in self.under.items():
            # If the score may be an overestimate, its lower bound must meet the threshold.
            bound = metrics[name].lower_bound
            if bound and metrics[bound.metric].value != metrics[name].value:
                name = bound.metric
            yield from _check_threshold("under", name, report, limit)
        for name, limit in self.over.items():
            yield from _check_threshold("over", name, report, limit)


def build_gate_error(findings: list[Finding], report: Report) -> GateError:
    error = GateError("the score fails its gate", findings)
    error.report = report
    return error


def _check_threshold(side: str, name: str, report: Report, limit: float) -> Iterator[Finding]:
    metric = report.metrics[name]
    score_limits = get_limits(report)
    inflating_limits = [
        score_limit.message
        for score_limit in score_limits
        if score_limit.may_inflate and score_limit.applies_to(name)
    ]

    is_sample = any(score_limit.is_sample for score_limit in score_limits)
    value_range = _get_value_range(metric, is_sample)
    value: float | None = None
    if value_range:
        low, high = value_range
        value = low if side == "under" else high
    if metric.corrected:
        name = f"corrected {name}"
    if metric.better == "zero" and side == "over" and value_range:
        name = f"the absolute value of {name}"
        value = max(map(abs, value_range))

    if value is None and metric.value is not None and is_sample:
        message = (
            f"{name} has no 95% interval on this sample, so it fails the gate at {limit}; "
            "use a larger --sample, or score every case"
        )
    elif value is None:
        message = f"{name} has no value ({metric.reason}), so it fails the gate at {limit}"
    elif _misses_threshold(side, value, limit):
        message = f"{name} is {value:.6g}, {side} the gate at {limit}"
        if is_sample:
            message = (
                f"{name} may be {value:.6g}, {side} the gate at {limit}; on a sample, the gate "
                "must hold at the unfavourable end of the 95% interval, which a larger --sample "
                "narrows"
            )
    elif inflating_limits:
        message = (
            f"{name} is {value:.6g}, but cannot pass the gate at {limit}: "
            f"{'; '.join(inflating_limits)}"
        )
    else:
        return
    yield Finding(check=f"gate.fail_{side}", message=message)


def _misses_threshold(side: str, value: float, limit: float) -> bool:
    """Return whether `value` is on the failing `side` of `limit`, beyond a rounding error."""
    if side == "under":
        return limit - value > _TOLERANCE
    return value - limit > _TOLERANCE


def _get_value_range(metric: MetricResult, is_sample: bool) -> tuple[float, float] | None:
    """Return the range over which a threshold must hold, or `None` if it is unknown.

    It covers any grades of the ungraded answers, and for a sample, the sampling error too.
    """
    estimate = metric.corrected or metric
    if estimate.value is None:
        return None
    low = high = estimate.value
    if metric.bounds and not metric.corrected:  # human labels also correct for ungraded answers
        low, high = metric.bounds
    if not is_sample:
        return low, high
    if estimate.ci95 is None:
        return None
    return low + estimate.ci95[0] - estimate.value, high + estimate.ci95[1] - estimate.value
