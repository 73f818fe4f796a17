"""The graders of one command, with the cache that they share."""

import weakref
from collections.abc import Container, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from functools import cache
from typing import TYPE_CHECKING, Self

from benchrun.benchmarks.job import Job
from benchrun.datatypes.findings import UsageError
from benchrun.datatypes.graders import Grade, Grades, Ungraded
from benchrun.datatypes.records import Case
from benchrun.datatypes.restricted import find_restriction
from benchrun.datatypes.values import Data
from benchrun.parallel.mapping import SERIAL, Workers
from benchrun.validation.gold import Gold

if TYPE_CHECKING:
    from benchrun.grading.metric_grader import MetricGrader


class GradingSession:
    """Resolves the settings of every graded metric. The cache is opened only when it is needed.

    Attributes:
        graders: The grader of each metric, by the metric's name.
        unavailable: Why each of the other graded metrics cannot be graded. It is empty unless
            `is_optional` is set; otherwise that is a `UsageError`.
    """

    def __init__(
        self, job: Job, gold: Gold, workers: Workers = SERIAL, *, is_optional: bool = False
    ) -> None:
        self._job = job
        self.graders: dict[str, MetricGrader] = {}
        self.unavailable: dict[str, str] = {}
        exit_stack = ExitStack()
        # `Bench` never calls `close`, so it also runs on garbage collection or at exit.
        self.close = weakref.finalize(self, exit_stack.close)
        if not is_optional:
            self._require_used_judge()
        if not job.benchmark.graded_metrics:
            return
        # These import sqlite3 and filelock, which is slow.
        from benchrun.grading.cache import GradeCache
        from benchrun.grading.metric_grader import MetricGrader

        @cache
        def get_cache() -> GradeCache:
            return exit_stack.enter_context(closing(GradeCache(job.grading.directory)))

        is_restricted = find_restriction(gold.findings) is not None
        for metric in job.benchmark.graded_metrics:
            try:
                grader = MetricGrader(job, metric, workers, get_cache, is_restricted=is_restricted)
            except UsageError as error:
                if not is_optional:
                    raise
                self.unavailable[metric.name] = error.message
            else:
                self.graders[metric.name] = exit_stack.enter_context(closing(grader))

    def _require_used_judge(self) -> None:
        """Raise `UsageError` if `--judge` has no effect, since the score would pass for judged."""
        job = self._job
        if "judge" not in job.grading.settings:
            return
        graders = job.plugin.metric_types.graders
        metrics = job.benchmark.graded_metrics
        if not any("judge" in graders[str(metric.type)].setting_names for metric in metrics):
            raise UsageError(
                f"no metric of {self._job.benchmark.name} uses --judge; declare one whose type is "
                "judge, rubric or pairwise"
            )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.close()

    def grade_predictions(
        self, items: Sequence[tuple[Case, Mapping[str, str]]], skipped_metrics: Container[str] = ()
    ) -> list[Grades]:
        """Return the grades of each item, which is a case and its valid answers by field."""
        grades: list[dict[str, Grade | Ungraded]] = [{} for _ in items]
        for name, grader in self.graders.items():
            if name in skipped_metrics:
                continue
            field = grader.metric.prediction
            answered = {
                index: (case, answers[field])
                for index, (case, answers) in enumerate(items)
                if field in answers
            }
            metric_grades = grader.grade_answers(list(answered.values()))
            for index, grade in zip(answered, metric_grades, strict=True):
                grades[index][name] = grade
        return list(grades)

    def estimate_costs(
        self, items: Sequence[tuple[Case, Mapping[str, str]]], *, includes_missing: bool
    ) -> dict[str, Data]:
        """Return each metric's estimates for the `items` of `grade_predictions`."""
        return {
            name: grader.estimate_cost(
                (case, answers.get(grader.metric.prediction))
                for case, answers in items
                if includes_missing or grader.metric.prediction in answers
            )
            for name, grader in self.graders.items()
        }

    def iter_unverifiable_metrics(self) -> Iterator[tuple[str, str]]:
        """Yield each metric that reference answers cannot verify, with the reason."""
        metrics = self._job.benchmark.metrics
        for name, metric in metrics.items():
            while metric.of:
                metric = metrics[metric.of]
            if metric.name in self.unavailable:
                yield name, self.unavailable[metric.name]
            elif metric.grading and not metric.grading.reference_field:
                yield name, "it has no reference answer"
