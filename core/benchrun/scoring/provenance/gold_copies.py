"""Rejects predictions whose answers are copied from gold, beside a field that is not scored."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

from benchrun.benchmarks.gold import list_visible_fields
from benchrun.benchmarks.job import Job
from benchrun.datatypes.benchmark import FILE, LOCATIONS, REPEAT, ROW, Benchmark
from benchrun.datatypes.columns import MISSING_INDEX
from benchrun.datatypes.records import Batch, make_source_error
from benchrun.datatypes.values import Data, as_text, listing, lookup, show
from benchrun.scoring.join import Join
from benchrun.scoring.join_rules import JoinRules
from benchrun.scoring.predictions import Predictions
from benchrun.validation.gold import Gold
from benchrun.validation.input_values import tokenize_input

_PREDICTION_NAME = re.compile(r"(?<![a-z])pred(s|icted|ictions?)?(?![a-z])|model.?(ans|out)", re.I)
_REPLY_NAME = re.compile(r"output|response|reply|completion|generat|answer|guess", re.I)
_NUMBER = re.compile(r"-?[\d.]+(e-?\d+)?")
_Pair = tuple[Data, Data]
"""A prediction and its gold record."""


def check_not_gold_copy(
    job: Job,
    gold: Gold,
    predictions: Predictions,
    join: Join,
    rules: JoinRules,
    batches: Iterator[Batch],
) -> None:
    """Raise `DataError` if every answer is gold's own, and an unused field may hold the model's.

    `batches` reads the predictions again. It is consumed only if the first answers are all gold's.
    """
    shared_paths = _list_shared_paths(job.benchmark, rules)
    unused_fields = _list_unused_fields(job.benchmark, gold, predictions, join)
    if not (shared_paths and unused_fields):
        return

    first_pairs = _pair_rows(gold, join, predictions.first_rows)
    copied_paths = [
        path for path in shared_paths if not first_pairs or _is_copied(path, first_pairs)
    ]
    if not copied_paths:
        return

    pairs = _pair_rows(gold, join, chain.from_iterable(batch.rows for batch in batches))
    path = _find_copied_path(copied_paths, pairs)
    if path is None:
        return

    ignored_fields = {
        *job.benchmark.id_fields,
        ROW,
        FILE,
        *_get_roots(shared_paths),
        *unused_fields,
    }
    other_fields = [field for field in gold.fields if field not in ignored_fields]
    copied_fields = [field for field in other_fields if _is_copied(field, pairs)]
    is_full_copy = bool(other_fields) and copied_fields == other_fields
    if not is_full_copy and not all(_is_copied(path, pairs) for path in shared_paths):
        return

    candidates = [
        field
        for field in unused_fields
        if _may_hold_answers(field, path, pairs, bool(copied_fields), is_full_copy)
    ]
    if candidates:
        message = (
            f"{show(path)} is a copy of gold's in every record, and "
            f"{listing(map(show, candidates))} is not scored; name the model's answer with "
            f"--field {path}={candidates[0]}, or confirm {show(path)} with --field {path}={path}"
        )
        raise make_source_error(predictions.source, "fields", message)


def _list_shared_paths(benchmark: Benchmark, rules: JoinRules) -> list[str]:
    """Return the paths from which both gold's answer and the predicted answer are read."""
    gold_paths = {answer.gold for answer in benchmark.answers}
    gold_paths |= {rule.source for rule in benchmark.extract_gold if rule.field in gold_paths}
    sources = {rule.field: rule.source for rule in benchmark.extract_prediction}
    paths = dict.fromkeys(sources.get(answer.field, answer.field) for answer in benchmark.answers)

    id_fields = {
        benchmark.prediction_id,
        *benchmark.prediction_id_fields,
        benchmark.repeat or REPEAT,
    }
    if rules.fields.keys() - id_fields:
        return []  # the user has said where the answer is
    return [path for path in paths if path in gold_paths]


def _list_unused_fields(
    benchmark: Benchmark, gold: Gold, predictions: Predictions, join: Join
) -> list[str]:
    """Return the top-level fields that are neither scored nor gold's, the likeliest first."""
    used_paths = [
        benchmark.prediction_id,
        *benchmark.prediction_id_fields,
        join.repeat_field or REPEAT,
        ROW,
        FILE,
        LOCATIONS,
    ]
    used_paths += [*list_visible_fields(benchmark), *benchmark.slices]
    for answer in benchmark.answers:
        used_paths += [answer.field, answer.gold]
    used_paths += [rule.source for rule in benchmark.extract_prediction]

    fields = [
        field
        for field in sorted(predictions.field_names - _get_roots(used_paths))
        if field not in gold.fields or _PREDICTION_NAME.search(field)  # one file may hold both
    ]
    return sorted(
        fields, key=lambda name: (not _PREDICTION_NAME.search(name), not _REPLY_NAME.search(name))
    )


def _get_roots(paths: Iterable[str]) -> set[str]:
    """Return each of `paths`, and the top-level field of each."""
    roots: set[str] = set()
    for path in paths:
        roots.add(path)
        roots.add(path.partition(".")[0])
    return roots


def _pair_rows(gold: Gold, join: Join, rows: Iterable[Data]) -> list[_Pair]:
    """Pair each of the first predictions, `rows`, with its gold record."""
    matched_rows = [
        (data, int(case_row))
        for data, case_row in zip(rows, join.case_rows, strict=False)
        if case_row != MISSING_INDEX and len(data) > 1  # an unreadable record has at most an id
    ]
    cases = gold.read_cases({case_row for _, case_row in matched_rows})
    originals = {gold.row_by_id[case.id]: case.original for case in cases}
    return [(data, originals[case_row]) for data, case_row in matched_rows]


def _find_copied_path(paths: list[str], pairs: list[_Pair]) -> str | None:
    """Return the first of `paths` whose value is gold's in every pair."""
    for path in paths:
        if _is_copied(path, pairs):
            return path
    return None


def _is_copied(path: str, pairs: list[_Pair]) -> bool:
    """Return whether there are pairs, and `path` has gold's value in each of them."""
    for data, gold_data in pairs:
        value = lookup(data, path)
        original = lookup(gold_data, path)
        is_equal = value == original or tokenize_input(value) == tokenize_input(original)
        if not is_equal:
            return False
    return bool(pairs)


def _may_hold_answers(
    field: str, path: str, pairs: list[_Pair], has_copied_input: bool, is_full_copy: bool
) -> bool:
    """Return whether `field` may hold the model's answers. The more is copied, the less it takes.

    Otherwise a model that is always right would be rejected for recording its name or its latency.
    """
    values = [as_text(data[field]) for data, _ in pairs if data.get(field) is not None]
    answers = {as_text(lookup(data, path)) for data, _ in pairs}
    if not values or all(data.get(field) == lookup(data, path) for data, _ in pairs):
        return False
    if _PREDICTION_NAME.search(field):
        return True
    if _are_numbers(values) and not _are_numbers(answers):
        return False

    label_count = sum(value in answers for value in values)
    has_labels = label_count > len(values) / 2
    has_reply_name = bool(_REPLY_NAME.search(field))
    if is_full_copy:
        return has_labels or has_reply_name or len(set(values)) > 1
    return (has_labels and not _are_numbers(answers)) or (has_copied_input and has_reply_name)


def _are_numbers(texts: Iterable[Any]) -> bool:
    return all(map(_NUMBER.fullmatch, texts))
