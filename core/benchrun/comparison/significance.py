"""Runs pairwise significance tests, and derives the leaderboard, verdict and regression gate."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from benchrun.comparison.common import NO_CASES_REASON
from benchrun.comparison.corrections import (
    compute_compared_mean,
    is_corrected,
    substitute_correction,
)
from benchrun.comparison.limits import COVERAGE_REASON, explain_incomparable
from benchrun.comparison.magnitudes import reflect_influence, subtract_values
from benchrun.datatypes.directions import orient_value
from benchrun.datatypes.findings import Finding
from benchrun.datatypes.results import Influence, MetricResult
from benchrun.datatypes.values import counted, figure, format_p_value, listing
from benchrun.results.comparison import Pair, Standing
from benchrun.results.report import Report, is_case_mean
from benchrun.stats.estimates import compute_mean_influence, rank_names
from benchrun.stats.paired import (
    MIN_GROUPS,
    SIGNIFICANCE_LEVEL,
    PairedTest,
    adjust_holm,
    run_paired_test,
)
from benchrun.stats.prediction_powered import run_corrected_test

REGRESSION_CHECK = "gate.regression"

# Two scores that agree to this precision differ only by floating-point error.
_TIE_DECIMALS = 12
_TIE_TOLERANCE = 1e-12


def compare_pairs(runs: Mapping[str, Report], metric: str) -> list[Pair]:
    """Run a paired test of `metric` on each pair of runs, with Holm's adjustment."""
    results = {name: report.metrics[metric] for name, report in runs.items()}
    influences = {}
    corrected_means = {}
    if is_corrected(runs.values(), metric):
        results = {name: substitute_correction(result) for name, result in results.items()}
        corrected_means = {name: compute_compared_mean(run, metric) for name, run in runs.items()}
    else:
        for name, result in results.items():
            influences[name] = reflect_influence(
                compute_influence(runs[name], metric), result.value, result.better
            )

    pairs = []
    for a, b in combinations(runs, 2):
        difference, reason = _compute_difference(runs[a], runs[b], results[a], results[b], metric)
        test = PairedTest(0)
        if not reason:
            mean_a = corrected_means.get(a)
            mean_b = corrected_means.get(b)
            if difference is not None and mean_a and mean_b:
                test = run_corrected_test(mean_a, mean_b, results[a].range)
            else:
                test = _test_influences(
                    difference, influences.get(a), influences.get(b), results[a]
                )
            if test.p_value is None:
                reason = _explain_missing_p_value(runs[a], runs[b], results[a])

        statistics = test._asdict()
        if corrected_means:
            statistics["corrected"] = True
        pairs.append(
            Pair(a=a, b=b, metric=metric, difference=difference, reason=reason, **statistics)
        )

    adjusted = adjust_holm([pair.p_value for pair in pairs])
    return [replace(pair, p_adjusted=p) for pair, p in zip(pairs, adjusted, strict=True)]


def _compute_difference(
    a: Report, b: Report, result_a: MetricResult, result_b: MetricResult, metric: str
) -> tuple[float | None, str | None]:
    """Return the difference in `metric`, and the reason why it cannot be tested, if any."""
    if result_a.value is None or result_b.value is None:
        return None, "a run has no value"

    reason = explain_incomparable(a, b, metric)
    if reason and reason != COVERAGE_REASON:
        return None, reason  # with unequal repeats, the metrics themselves differ
    return subtract_values(result_a.value, result_b.value, result_a.better), reason


def _test_influences(
    difference: float | None,
    influence_a: Influence | None,
    influence_b: Influence | None,
    result: MetricResult,
) -> PairedTest:
    """Run the paired test of `difference`, or return an empty test if an input is missing."""
    if difference is None or not influence_a or not influence_b:
        return PairedTest(0)
    return run_paired_test(difference, influence_a, influence_b, result.range, result.groups)


def _explain_missing_p_value(a: Report, b: Report, result: MetricResult) -> str:
    if result.over == "case" and not (a.cases and b.cases):
        return NO_CASES_REASON
    return "it rests on too few groups"


def compute_influence(report: Report, metric: str) -> Influence | None:
    """Return each group's influence on `metric`: computed for per-case means, else as saved."""
    if not is_case_mean(report, metric):
        return report.influence.get(metric)
    if not report.cases:
        return None
    groups = rank_names([case.group for case in report.cases])
    values = np.array([case.metrics.get(metric) for case in report.cases], dtype=float)
    return compute_mean_influence(groups, values, int(groups.max()) + 1)


def _get_winner(pair: Pair, metric: MetricResult) -> str | None:
    """Return the name of the better run, or `None` if the difference is not significant."""
    if pair.p_adjusted is None or pair.p_adjusted >= SIGNIFICANCE_LEVEL or not pair.difference:
        return None
    return pair.a if _is_improvement(pair.difference, metric) else pair.b


def _is_improvement(difference: float, metric: MetricResult) -> bool:
    """Return whether a nonzero `difference`, A minus B, means that A is better."""
    is_a_higher = difference > 0
    is_higher_better = metric.better not in ("lower", "zero")
    return is_a_higher == is_higher_better


def build_leaderboard(results: Mapping[str, MetricResult], pairs: Sequence[Pair]) -> list[Standing]:
    """Rank the runs, best first. Runs with equal values share a rank."""
    metric = next(iter(results.values()))
    # A run without a value comes last. Rounding keeps floating-point noise from breaking a tie.
    sort_keys: dict[str, tuple[bool, float]] = {}
    for run, result in results.items():
        oriented_value = orient_value(result.value or 0, metric.better)
        sort_keys[run] = (result.value is None, round(-oriented_value, _TIE_DECIMALS))

    winners = {frozenset((pair.a, pair.b)): _get_winner(pair, metric) for pair in pairs}
    order = sorted(results, key=lambda run: sort_keys[run])

    standings = []
    for run in order:
        winner_by_opponent = {
            other: winners[frozenset((run, other))] for other in order if other != run
        }
        wins = sum(winner == run for winner in winner_by_opponent.values())
        losses = sum(winner == other for other, winner in winner_by_opponent.items())
        rank = 1 + sum(key < sort_keys[run] for key in sort_keys.values())
        rank_range = (1 + losses, len(results) - wins)
        tied_with = [other for other, winner in winner_by_opponent.items() if winner is None]
        result = results[run]
        standings.append(Standing(run, rank, result.value, result.ci95, rank_range, tied_with))
    return standings


def format_verdict(
    standings: Sequence[Standing], pairs: Sequence[Pair], result: MetricResult
) -> str:
    """Return a sentence that names the best run and states whether its lead is significant."""
    if pairs[0].corrected:
        pairs = [replace(pair, metric=f"corrected {pair.metric}") for pair in pairs]
    if len(pairs) == 1:
        return _format_pair_verdict(pairs[0], result)
    top = standings[0]
    metric = pairs[0].metric
    leaders = [standing.run for standing in standings if standing.rank == 1]
    if not top.tied_with:
        return f"{top.run} leads in {metric}, and its lead over every other run is real."
    if len(leaders) > 1:
        return f"{listing(leaders)} are level in {metric}."
    return f"{top.run} leads in {metric}, but cannot be told apart from {listing(top.tied_with)}."


def _format_pair_verdict(pair: Pair, metric: MetricResult) -> str:
    if pair.p_adjusted is None or pair.difference is None:
        return f"No difference in {pair.metric} can be tested, since {pair.reason}."
    if abs(pair.difference) < _TIE_TOLERANCE:
        return f"{pair.a} and {pair.b} are level in {pair.metric}."
    direction = "better" if _is_improvement(pair.difference, metric) else "worse"
    summary = (
        f"{pair.a} is {figure(abs(pair.difference))} {direction} than {pair.b} in {pair.metric}"
    )
    if _get_winner(pair, metric):
        return f"{summary}, and the difference is real (p {format_p_value(pair.p_adjusted)})."
    if pair.groups < MIN_GROUPS:
        return (
            f"{summary}, but {counted(pair.groups, 'group')} are too few to tell that from noise."
        )
    return f"{summary}, but that may be noise (p {format_p_value(pair.p_adjusted)})."


def check_regressions(pairs: Sequence[Pair], metric: MetricResult) -> Iterator[Finding]:
    """Yield a gate finding for the first run (the candidate) against each other run."""
    for pair in pairs:
        if pair.a != pairs[0].a:
            continue

        candidate = f"the candidate {pair.a}"
        baseline = f"the baseline {pair.b}"
        # The adjusted sign-flip p-value if every group differed in the same direction. If it is
        # not significant, the gate may be unable to fail, so an undecided pair must not pass.
        min_p_value = len(pairs) * 2.0 ** (1 - pair.groups)
        winner = _get_winner(pair, metric)
        if pair.p_adjusted is None or (min_p_value >= SIGNIFICANCE_LEVEL and not winner):
            reason = pair.reason or f"{counted(pair.groups, 'group')} could never show one"
            message = f"no regression of {candidate} from {baseline} can be ruled out: {reason}"
            yield Finding(check=REGRESSION_CHECK, message=message)
        elif winner == pair.b:
            message = f"{candidate} is worse than {baseline} in {pair.metric}"
            yield Finding(check=REGRESSION_CHECK, message=message)
        else:
            message = f"{candidate} is not shown to be worse than {baseline} in {pair.metric}"
            yield Finding(check=REGRESSION_CHECK, severity="note", message=message)
