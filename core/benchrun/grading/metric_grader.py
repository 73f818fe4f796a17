"""Grades the answers of one metric, through the cache."""

import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from benchrun.benchmarks.job import Job
from benchrun.datatypes.benchmark import Metric
from benchrun.datatypes.fields import select_fields
from benchrun.datatypes.graders import (
    Grade,
    GraderContext,
    GradingCase,
    ProvisionalResult,
    Ungraded,
)
from benchrun.datatypes.records import Case
from benchrun.datatypes.values import Data, is_finite, is_number, lookup, show
from benchrun.grading.cache import GradeCache, hash_request
from benchrun.grading.cache_paths import CACHE_FILE_NAME
from benchrun.grading.execution import RequestExecutor
from benchrun.hooks.contracts import HookContractError, check_type
from benchrun.output.progress import track_progress
from benchrun.parallel.mapping import Workers
from benchrun.results.redaction.scope import has_private_gold

_CLAIM_POLL_INTERVAL_SECONDS = 0.2
_PLACEHOLDER_ANSWER = "(the model's answer)"


class MetricGrader:
    """A grader with its metric and settings. Creating one raises `UsageError` if it cannot work."""

    def __init__(
        self,
        job: Job,
        metric: Metric,
        workers: Workers,
        get_cache: Callable[[], GradeCache],
        *,
        is_restricted: bool,
    ) -> None:
        types = job.plugin.metric_types
        self.metric = metric
        grader = types.graders[str(metric.type)]
        self.grader = grader
        self._workers = workers
        self._visible_fields = job.benchmark.visible
        self._results: dict[str, Any] = {}
        self._get_cache = get_cache
        self._cache_file = job.grading.directory / CACHE_FILE_NAME
        self._wrap_errors = partial(types.wrap_grader_errors, grader)

        all_settings = job.grading.settings
        settings = {
            name: all_settings[name] for name in grader.setting_names if name in all_settings
        }
        context = GraderContext(
            parameters=metric.parameters,
            settings=settings,
            jobs=workers.jobs,
            is_restricted=is_restricted,
            is_private=has_private_gold(),
            is_dry_run=job.grading.is_dry_run,
            plugin=job.plugin,
        )
        if grader.resolve_settings:
            with self._wrap_errors():
                self.settings = grader.resolve_settings(context)
        else:
            self.settings = settings

        self._context = replace(context, resolved_settings=self.settings)
        self._executor = RequestExecutor(job, grader.name, self._context)
        source_hash = job.plugin.manager.get_owner(grader).source_hash
        self._scope = [grader.name, grader.version, source_hash, metric.parameters, self.settings]

    def close(self) -> None:
        with self._wrap_errors():
            self._executor.close()

    def grade_answers(self, answers: Sequence[tuple[Case, str]]) -> list[Grade | Ungraded]:
        """Return the grade of each pair of a case and its answer."""
        grades = self._process_cases(answers, self.grader.build_requests, self.grader.build_grade)
        for (case, _), grade in zip(answers, grades, strict=True):
            if not isinstance(grade, Ungraded):
                with self._wrap_errors(case):
                    self._check_grade(check_type(grade, Grade))
        return grades

    def find_gold_errors(self, cases: Sequence[Case]) -> list[list[str] | Ungraded]:
        """Return the messages about each case's gold, or why it could not be examined."""
        find_errors = self.grader.find_gold_errors or (lambda case, results: ())
        return self._process_cases(
            [(case, "") for case in cases],
            self.grader.build_gold_requests or (lambda case: []),
            lambda case, results: list(find_errors(case, results)),
        )

    def list_tags(self, case: Case) -> list[str]:
        if self.grader.list_tags is None:
            return []
        with self._wrap_errors(case):
            return sorted(set(self.grader.list_tags(self._build_case(case, ""))))

    def summarize_grades(self, grades: list[Grade]) -> Data:
        with self._wrap_errors():
            summary = dict(self.grader.summarize(grades)) if self.grader.summarize else {}
            if summarize_results := self.grader.summarize_results:
                results = [
                    item for item in self._results.values() if not isinstance(item, Ungraded)
                ]
                summary |= summarize_results(self._context, results)
        return summary

    def build_injection(self, case: Case) -> str:
        """Return an answer that only claims the best grade, or "" if the grader has none."""
        build_injection = self.grader.build_injection
        return str(self._call(build_injection, case, "")) if build_injection else ""

    def estimate_cost(self, answers: Iterable[tuple[Case, str | None]]) -> Data:
        """Return the numbers of pending and of cached requests, and the grader's own figures.

        An answer that is `None` is not yet known, so its requests are never cached or shared.
        """
        pending_requests: list[Any] = []
        known_requests: dict[str, Any] = {}
        for case, answer in answers:
            text = _PLACEHOLDER_ANSWER if answer is None else answer
            plan = self._call(self.grader.build_requests, case, text)
            if isinstance(plan, Grade | Ungraded):
                continue
            if answer is None:
                pending_requests += plan
            else:
                known_requests |= {hash_request(self._scope, request): request for request in plan}

        cached: dict[str, Any] = {}
        if self._cache_file.exists():
            cached = self._get_cache().read_results(known_requests)
        pending_requests += [item for key, item in known_requests.items() if key not in cached]

        figures: Data = {"requests": len(pending_requests)}
        if cached:
            figures["cached"] = len(cached)
        if not self.grader.estimate_cost:
            return figures
        with self._wrap_errors():
            return figures | self.grader.estimate_cost(self._context, pending_requests)

    def _process_cases(
        self,
        answers: Sequence[tuple[Case, str]],
        build_requests: Callable[[GradingCase], Any],
        combine_results: Callable[[GradingCase, list[Any]], Any],
    ) -> list[Any]:
        """Build all requests first, so that an error in a template costs nothing."""
        requests: dict[str, Any] = {}
        plans: list[Grade | Ungraded | list[str]] = []
        for case, answer in answers:
            plan = self._call(build_requests, case, answer)
            if not isinstance(plan, Grade | Ungraded):
                with self._wrap_errors(case):
                    check_type(plan, list, tuple)
                    digests = [hash_request(self._scope, request) for request in plan]
                requests.update(zip(digests, plan, strict=True))
                plan = digests
            plans.append(plan)

        results = self._resolve_requests(requests) if requests else {}
        if self.grader.summarize_results:
            self._results |= results

        outcomes = []
        for (case, answer), plan in zip(answers, plans, strict=True):
            if not isinstance(plan, list):
                outcomes.append(plan)
                continue

            case_results = [results[digest] for digest in plan]
            causes = [result for result in case_results if isinstance(result, Ungraded)]
            if causes:
                outcomes.append(causes[0])
            else:
                outcomes.append(self._call(combine_results, case, answer, case_results))
        return outcomes

    def _resolve_requests(self, requests: Mapping[str, Any]) -> dict[str, Any]:
        """Return each request's result: cached, executed here, or executed by another process."""
        cache = self._get_cache()
        results = cache.read_results(requests)
        while pending_digests := [digest for digest in requests if digest not in results]:
            with cache.claim_requests(pending_digests) as claimed_digests:
                claimed = {digest: requests[digest] for digest in claimed_digests}
                results |= self._execute_requests(claimed, is_retry=False)
                ungraded = {
                    digest: request
                    for digest, request in claimed.items()
                    if isinstance(results[digest], Ungraded)
                }
                results |= self._execute_requests(ungraded, is_retry=True)
            if not claimed:
                time.sleep(_CLAIM_POLL_INTERVAL_SECONDS)
            results |= cache.read_results(set(pending_digests) - results.keys())
        return results

    def _execute_requests(self, requests: Mapping[str, Any], *, is_retry: bool) -> dict[str, Any]:
        """Execute `requests`, and save each result as it arrives."""
        if not requests:
            return {}
        results = dict.fromkeys(requests, Ungraded("the grader returned no result"))
        label = f"{'Retrying' if is_retry else 'Grading'} {self.metric.name}"
        items = self._executor.run_requests(
            list(requests.items()), self._workers, is_retry=is_retry
        )
        with self._wrap_errors():
            for digest, result in track_progress(items, label, len(requests)):
                if is_retry and isinstance(result, ProvisionalResult):
                    result = result.args[1]
                if not isinstance(result, Ungraded):
                    result = self._get_cache().write_result(digest, result)
                results[digest] = result
        return results

    def _call(self, function: Callable[..., Any], case: Case, answer: str, *args: Any) -> Any:
        """Return the result of one of the grader's functions, or the `Ungraded` that it raises."""
        with self._wrap_errors(case):
            try:
                return function(self._build_case(case, answer), *args)
            except Ungraded as cause:
                return cause

    def _build_case(self, case: Case, answer: str) -> GradingCase:
        metric = self.metric
        return GradingCase(
            id=case.id,
            fields=case.data,
            visible=select_fields(case.data, self._visible_fields),
            gold=lookup(case.data, metric.gold) if metric.gold else None,
            prediction=answer,
            parameters=metric.parameters,
        )

    def _check_grade(self, grade: Grade) -> None:
        low, high = self.grader.range
        for value in (grade.value, *grade.tags.values()):
            is_valid = is_number(value) and is_finite(value)
            if not (is_valid and (self.grader.clips_mean or low <= value <= high)):
                raise HookContractError(
                    f"expected a grade from {low} to {high}, found {show(value)}"
                )

        max_weight = self.metric.grading.max_weight if self.metric.grading else None
        if max_weight:
            is_valid_weight = 0 < grade.weight <= max_weight
            expected = f"above 0 and at most {max_weight}"
        else:
            is_valid_weight = grade.weight == 1
            expected = "of 1"
        if not is_valid_weight:
            raise HookContractError(f"expected a weight {expected}, found {show(grade.weight)}")
