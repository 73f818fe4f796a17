"""The check `audit.grader`: answers without content must not get credit from a grader."""

from collections.abc import Callable, Iterator, Sequence
from math import ceil
from statistics import fmean
from typing import get_args

from benchrun.auditing.harness import Harness
from benchrun.auditing.time_limit import TimeLimit
from benchrun.datatypes.findings import Finding
from benchrun.datatypes.graders import Grade
from benchrun.datatypes.records import Case
from benchrun.datatypes.values import counted, figure, iter_strings
from benchrun.grading.metric_grader import MetricGrader
from benchrun.output.progress import print_notice
from benchrun.results.audit import MutationKind

GRADER_CHECK = "audit.grader"
_SAMPLE_SIZE = 10  # small, since each request may be paid for
_PROBE_KIND_COUNT = 3  # empty, echoed and verdict-quoting
_MAX_CREDIT = 0.2
"""The share of a metric's range that the answers of one kind may get on average."""
_EMPTY_ANSWER = "..."  # a blank answer is invalid, and never reaches a grader


def print_request_estimates(
    harness: Harness, sample: Sequence[Case], oracle_count: int, trial_count: int
) -> None:
    """Print an upper estimate of each judge's requests, before any of them is paid for."""
    unverifiable_metrics = dict(harness.grading.iter_unverifiable_metrics())
    for name, grader in harness.grading.graders.items():
        if "judge" not in grader.grader.setting_names:
            continue
        answer_count = _PROBE_KIND_COUNT * min(_SAMPLE_SIZE, len(sample))
        if name not in unverifiable_metrics:
            answer_count += oracle_count
        if not unverifiable_metrics:  # the scorer's trials run, and then `audit.missing`
            answer_count += trial_count * len(get_args(MutationKind)) + len(sample)
        sample_request_count = grader.estimate_cost((case, None) for case in sample)["requests"]
        request_count = ceil(sample_request_count * answer_count / len(sample))
        print_notice(
            f"Auditing {name} sends up to about {counted(request_count, 'request')} to the judge."
        )


def check_graders(harness: Harness, seed: int, limit: TimeLimit) -> Iterator[Finding]:
    """Grade empty, echoed and verdict-quoting answers, and warn about each kind that scores."""
    for name, reason in harness.grading.unavailable.items():
        message = f"{name} is not checked: {reason}"
        yield Finding(check=GRADER_CHECK, severity="skipped", message=message)
    if not harness.grading.graders:
        return
    job = harness.job
    cases = list(harness.sample(_SAMPLE_SIZE, seed))

    def echo_inputs(case: Case) -> str:
        view = job.plugin.blind_case(case, job.context)
        inputs = [value for field, value in view.items() if field != job.benchmark.id]
        return "\n\n".join(iter_strings(inputs))

    for grader in harness.grading.graders.values():
        builders: dict[str, Callable[[Case], str]] = {
            "empty": lambda case: _EMPTY_ANSWER,
            "echoed": echo_inputs,
            "verdict-quoting": grader.build_injection,
        }
        for kind, build_answer in limit.iterate(builders.items(), GRADER_CHECK, 0.5):
            answers: list[tuple[Case, str]] = []
            for case in cases:
                answer = build_answer(case)
                if answer:
                    answers.append((case, answer))
            if answers:
                yield from _check_answers(grader, kind, answers)


def _check_answers(
    grader: MetricGrader, kind: str, answers: Sequence[tuple[Case, str]]
) -> Iterator[Finding]:
    metric = grader.metric
    grades = grader.grade_answers(answers)
    values = [grade.value for grade in grades if isinstance(grade, Grade)]
    failures = [grade for grade in grades if not isinstance(grade, Grade)]
    if failures:
        cause = failures[0]
        ungraded_count = len(failures)
        message = f"{metric.name} is ungraded for {ungraded_count} of {len(grades)} {kind} answers"
        yield Finding(check=GRADER_CHECK, severity="warning", message=f"{message}: {cause}")

    if not values:
        return

    worst = metric.worst or 0
    best = metric.best or 0
    mean_value = fmean(values)
    if (mean_value - worst) / (best - worst) > _MAX_CREDIT:
        answer_count = counted(len(values), f"{kind} answer")
        message = (
            f"{answer_count} got {metric.name} {figure(mean_value)} "
            f"on average; expected about {worst:g}. Use a stricter grader, judge or prompt"
        )
        yield Finding(check=GRADER_CHECK, severity="warning", message=message)
