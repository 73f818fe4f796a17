"""Finds suspect labels: cases in which most runs agree on an answer that differs from gold."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping
from typing import Any, NamedTuple

from benchrun.datatypes.directions import get_best_value
from benchrun.datatypes.results import CaseResult, RepeatResult
from benchrun.datatypes.values import make_hashable, normalize_text
from benchrun.results.comparison import MIN_AGREEING_RUNS, Suspect
from benchrun.results.report import Report
from benchrun.scoring.report.case_hashes import erase_types


class _Vote(NamedTuple):
    """A run's majority answer to a case."""

    run: str
    answer: Any
    share: float
    """The fraction of the run's repeats that gave this answer."""


def find_suspects(runs: Mapping[str, Report], metric: str | None) -> list[Suspect]:
    """Return the suspect labels, ordered by agreeing runs and then by share of repeats.

    `metric` is a per-case metric. An answer that scores its best value does not contradict gold.
    """
    if len(runs) < MIN_AGREEING_RUNS or not all(report.cases for report in runs.values()):
        return []
    first = next(iter(runs.values()))
    best_value = None
    if metric:
        best_value = get_best_value(first.metrics[metric].range, first.metrics[metric].better)
    cases_by_run = {name: {case.id: case for case in report.cases} for name, report in runs.items()}
    min_votes = max(MIN_AGREEING_RUNS, len(runs) // 2 + 1)
    candidates = []
    for case in first.cases:
        wrong_attempts = {}
        for name, cases in cases_by_run.items():
            attempts = _get_attempts(cases[case.id])
            wrong_attempts[name] = [
                attempt for attempt in attempts if _is_wrong(attempt, metric, best_value)
            ]
        wrong_run_count = sum(1 for attempts in wrong_attempts.values() if attempts)
        if wrong_run_count < min_votes:
            continue

        for field, gold_field in first.answers.items():
            gold = case.expected.get(gold_field)
            for key, agreeing_votes in _collect_votes(runs, wrong_attempts, field).items():
                if gold is None or len(agreeing_votes) < min_votes:
                    continue
                if key in _get_accepted_keys(gold):
                    continue
                suspect = _build_suspect(case.id, field, gold, agreeing_votes)
                total_share = sum(vote.share for vote in agreeing_votes)
                candidates.append((len(agreeing_votes), total_share, suspect))

    candidates.sort(key=lambda entry: entry[:2], reverse=True)
    return [suspect for _, _, suspect in candidates]


def _collect_votes(
    runs: Mapping[str, Report],
    attempts_by_run: Mapping[str, list[CaseResult | RepeatResult]],
    field: str,
) -> dict[Hashable, list[_Vote]]:
    """Group the runs' majority answers in `field` by their normalized key."""
    votes: dict[Hashable, list[_Vote]] = defaultdict(list)
    for name, attempts in attempts_by_run.items():
        repeat_count = runs[name].counts.repeats
        for key, vote in _iter_majority_vote(name, attempts, field, repeat_count):
            votes[key].append(vote)
    return votes


def _build_suspect(case_id: str, field: str, gold: Any, votes: list[_Vote]) -> Suspect:
    return Suspect(
        case=case_id,
        field=field,
        gold=gold,
        answer=votes[0].answer,
        runs=len(votes),
        agreeing=[vote.run for vote in votes],
    )


def _get_attempts(case: CaseResult) -> list[CaseResult | RepeatResult]:
    if case.repeats:
        return [*case.repeats]
    return [case]


def _is_wrong(
    attempt: CaseResult | RepeatResult, metric: str | None, best_value: float | None
) -> bool:
    """Return whether `attempt` was scored as wrong. Missing and invalid answers do not count."""
    if attempt.status != "scored":
        return False
    return metric is None or best_value is None or attempt.metrics.get(metric) != best_value


def _iter_majority_vote(
    run: str, attempts: list[CaseResult | RepeatResult], field: str, repeat_count: int
) -> Iterator[tuple[Hashable, _Vote]]:
    """Yield the answer given by more than half of a run's repeats, if any."""
    answers_by_key = defaultdict(list)
    for attempt in attempts:
        answer = attempt.predicted.get(field)
        if answer is not None:
            answers_by_key[_make_answer_key(answer)].append(answer)
    for key, answers in answers_by_key.items():
        if 2 * len(answers) > repeat_count:
            yield key, _Vote(run, normalize_text(answers[0]), len(answers) / repeat_count)


def _get_accepted_keys(gold: Any) -> list[Hashable]:
    """Return the keys of the correct answers. `gold` may be a list of alternatives."""
    keys = [_make_answer_key(gold)]
    if isinstance(gold, list):
        keys += [_make_answer_key(alternative) for alternative in gold]
    return keys


def _make_answer_key(answer: Any) -> Hashable:
    """Return a key that ignores type, letter case and surrounding whitespace."""
    normalized = erase_types(normalize_text(answer))
    return normalized.casefold() if isinstance(normalized, str) else make_hashable(normalized)
