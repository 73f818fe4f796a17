"""Compares the targets and scores in a harness log with gold and with benchrun's scores."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from benchrun.datatypes.benchmark import Metric
from benchrun.datatypes.findings import Finding
from benchrun.datatypes.labels import Labels, get_answer_labels
from benchrun.datatypes.values import as_text, counted, figure, lookup, show
from benchrun.harness_logs.predictions import LoggedResult
from benchrun.readers.cells import read_cell
from benchrun.scoring.join import Join
from benchrun.scoring.predictions import Predictions
from benchrun.scoring.result_table import ResultTable, list_case_metrics
from benchrun.validation.gold import Gold

Values = NDArray[np.float64]

_SCORE_TOLERANCE = 0.00501
"""Inspect rounds a sample's F1 to two decimals."""
_MAX_BARE_TARGET_LENGTH = 40
"""A longer target may be a worked solution, so its last word is compared too."""
_US_NUMBER_FORMAT = {",": True, ".": False}


def check_log_agreement(
    predictions: Predictions, gold: Gold, join: Join, table: ResultTable
) -> list[Finding]:
    """Return the findings of the comparison, or `[]` if the predictions are not from a log."""
    if not predictions.targets:
        return []
    return list(_LogComparison(predictions, gold, join, table).iter_findings())


class _LogComparison:
    """Compares one log. Each array holds the mean over repeats of each case in the cohort."""

    def __init__(
        self, predictions: Predictions, gold: Gold, join: Join, table: ResultTable
    ) -> None:
        self._predictions = predictions
        self._gold = gold
        self._table = table
        self._rows: list[list[int]] = join.rows[table.cohort].tolist()
        self._logged_results: dict[int, LoggedResult] = {
            row: result for row, result in predictions.targets.items() if result
        }

        names: dict[str, None] = {}  # an ordered set
        for result in self._logged_results.values():
            names.update(dict.fromkeys(result.scores))

        self._metric_pairs: list[tuple[str, Metric]] = []
        for metric in _list_comparable_metrics(table):
            for name in names:
                if self._are_comparable(name, metric):
                    self._metric_pairs.append((name, metric))

    def iter_findings(self) -> Iterator[Finding]:
        matching_pair = self._find_matching_pair()
        target_warnings = dict(self._iter_target_warnings())
        if matching_pair is None:
            if self._metric_pairs:
                yield self._report_case_differences(*self._metric_pairs[0])
            yield from target_warnings.values()
            return

        name, metric = matching_pair
        yield from self._compare_overall_scores(name, metric)

        # If both tools score a case as correct although its target differs from gold, the log
        # only formats its targets differently.
        computed = self._get_computed_scores(metric)
        if not any(computed[case_index] == 1 for case_index, _ in target_warnings):
            yield from target_warnings.values()

    def _find_matching_pair(self) -> tuple[str, Metric] | None:
        """Return the first logged score name and metric that agree in every case."""
        for name, metric in self._metric_pairs:
            if not self._find_differences(name, metric).any():
                return name, metric
        return None

    def _get_computed_scores(self, metric: Metric) -> Values:
        return self._table.case_values[metric.name][self._table.cohort]

    def _get_logged_scores(self, name: str, metric: Metric) -> Values:
        """Return the logged score of each case, or NaN if the log has none for it."""
        # The tasks in one directory may use different metrics, such as `acc` and `exact_match`.
        names = [name] + [other for other, paired in self._metric_pairs if paired is metric]
        scores = {}
        for row, result in self._logged_results.items():
            for score_name in names:
                if score_name in result.scores:
                    scores[row] = result.scores[score_name]
                    break

        means = []
        for rows in self._rows:
            case_scores = [scores[row] for row in rows if row in scores]
            means.append(sum(case_scores) / len(case_scores) if case_scores else np.nan)
        return np.array(means)

    def _are_comparable(self, name: str, metric: Metric) -> bool:
        """Return whether the two metrics have matching names, or are both right-or-wrong marks."""
        if name in metric.name or name in (metric.type or ""):
            return True
        logged = {result.scores.get(name, 0) for result in self._logged_results.values()}
        computed = self._table.values[metric.name]
        return logged <= {0, 0.5, 1} and bool(np.isin(computed[~np.isnan(computed)], (0, 1)).all())

    def _find_differences(self, name: str, metric: Metric) -> NDArray[np.bool_]:
        differences = self._get_logged_scores(name, metric) - self._get_computed_scores(metric)
        return np.abs(differences) > _SCORE_TOLERANCE

    def _report_case_differences(self, name: str, metric: Metric) -> Finding:
        logged = self._get_logged_scores(name, metric)
        computed = self._get_computed_scores(metric)
        differing_cases = np.flatnonzero(self._find_differences(name, metric))
        case_index = int(differing_cases[0])
        explanation = (
            f"they differ in {counted(len(differing_cases), 'case')}, such as this one (log: "
            f"{logged[case_index]:g}, benchrun: {computed[case_index]:g}); see why with --explain"
        )
        return self._make_score_warning(
            name, float(np.nanmean(logged)), metric, case_index, explanation
        )

    def _compare_overall_scores(self, name: str, metric: Metric) -> Iterator[Finding]:
        """Compare the overall scores, which may differ even if every shared case agrees."""
        logged = self._get_logged_scores(name, metric)
        computed = self._get_computed_scores(metric)
        if np.isnan(logged).all() or np.isnan(computed).all():
            return

        logged_mean = float(np.nanmean(logged))
        unlogged_cases = np.flatnonzero(np.isnan(logged) & ~np.isnan(computed))
        mixed_cases = np.flatnonzero((computed > 0) & (computed < 1))
        reduced = self._find_reduced_score()
        is_primary = metric.name == self._table.benchmark.primary

        if len(unlogged_cases) and logged_mean != np.nanmean(computed):
            explanation = (
                f"the log leaves out {counted(len(unlogged_cases), 'case')}, such as this one, and "
                "benchrun counts every case of gold"
            )
            yield self._make_score_warning(
                name, logged_mean, metric, int(unlogged_cases[0]), explanation
            )
        elif (
            reduced and is_primary and len(mixed_cases) and not np.isclose(reduced[1], logged_mean)
        ):
            explanation = (
                f"the log combines a case's epochs, such as this one's, by {reduced[0]}, and "
                "benchrun by their mean; declare a metric with `over: repeats`"
            )
            yield self._make_score_warning(
                name, reduced[1], metric, int(mixed_cases[0]), explanation
            )
        else:
            message = f"the log's own {name} agrees with benchrun's {metric.name} in every case"
            path = self._predictions.source.name
            yield Finding(check="predictions.score", severity="note", message=message, path=path)

    def _find_reduced_score(self) -> tuple[str, float] | None:
        """Return the name of the log's epoch reducer and its overall score, if it has one."""
        for result in self._logged_results.values():
            if result.reduced:
                return result.reduced
        return None

    def _make_score_warning(
        self, name: str, logged_mean: float, metric: Metric, case_index: int, explanation: str
    ) -> Finding:
        computed_mean = float(np.nanmean(self._get_computed_scores(metric)))
        message = (
            f"the log's own score ({name}) is {figure(logged_mean)}, and benchrun's {metric.name} "
            f"is {figure(computed_mean)}: {explanation}"
        )
        return self._make_warning(
            "predictions.score", message, case_index, max(self._rows[case_index])
        )

    def _iter_target_warnings(self) -> Iterator[tuple[tuple[int, int], Finding]]:
        """Yield a warning, keyed by case and row, for each logged target that differs from gold."""
        gold = self._gold
        gold_fields = [
            reference.answer.gold for reference in gold.references if reference.answer.gold
        ]
        if not gold_fields:
            return

        field = gold_fields[0]
        codes = gold.answers.codes[self._table.cohort]
        for case_index, (code, rows) in enumerate(zip(codes, self._rows, strict=True)):
            expected = lookup(gold.answers.distinct[code], field)
            for row in rows:
                target = self._logged_results[row].target if row in self._logged_results else None
                if _is_target_mismatch(target, expected):
                    if isinstance(target, list) and len(target) == 1:
                        (target,) = target
                    message = (
                        f"the log's target is {show(target)}, but gold has {show(expected)}, so "
                        "this score may be wrong; check the order of the samples, and if their "
                        "options were shuffled, name gold's in `choices`"
                    )
                    warning = self._make_warning("predictions.target", message, case_index, row)
                    yield (case_index, row), warning

    def _make_warning(self, check: str, message: str, case_index: int, row: int) -> Finding:
        finding = Finding(check=check, severity="warning", message=message)
        case_id = self._gold.ids[self._table.cohort[case_index]]
        if row not in self._logged_results:
            return self._gold.locate(finding, case_id)
        return self._predictions.locations.locate(row, finding, case_id)


def _list_comparable_metrics(table: ResultTable) -> list[Metric]:
    """Return the 0-to-1 metrics that a log may also have, with the primary metric first."""
    benchmark = table.benchmark
    primary = benchmark.metrics[benchmark.primary]
    primary_base = primary.of or primary.name
    metrics: list[Metric] = []
    for metric in list_case_metrics(benchmark):
        is_zero_to_one = metric.best == 1 and metric.worst == 0
        if is_zero_to_one and (metric.type or metric.name == primary_base):
            metrics.append(metric)
    return sorted(metrics, key=lambda metric: metric.name != primary_base)


def _is_target_mismatch(target: Any, gold: Any) -> bool:
    """Return whether the log has targets and none of them is a gold answer."""
    gold_labels = Labels(get_answer_labels(gold, "label"))
    texts = [
        as_text(label).strip() for label in get_answer_labels(target, "label") if label is not None
    ]
    candidates: list[Any] = []
    for text in texts:
        if not text:
            continue
        candidates.append(text)
        if len(text) > _MAX_BARE_TARGET_LENGTH or "\n" in text:
            candidates.append(text.split()[-1])  # a worked solution ends in its answer

    candidates += [read_cell(text, "number", _US_NUMBER_FORMAT) for text in candidates]
    has_match = any(gold_labels.resolve_label(value) in gold_labels for value in candidates)
    return bool(candidates) and not has_match
