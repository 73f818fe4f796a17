"""Rejects a harness's log whose samples have other inputs than the cases with their ids."""

from collections import Counter
from typing import Any, NamedTuple

from benchrun.benchmarks.job import Job
from benchrun.datatypes.columns import MISSING_INDEX
from benchrun.datatypes.values import iter_strings, lookup
from benchrun.scoring.input_columns import list_input_fields
from benchrun.scoring.join import Join
from benchrun.scoring.predictions import Predictions
from benchrun.scoring.provenance.repeated_inputs import make_changed_inputs_error
from benchrun.validation.gold import Gold
from benchrun.validation.input_values import compare_inputs, tokenize_input

_MIN_SHARED_WORD_FRACTION = 0.8
"""A logged input must have this fraction of the distinctive words of its case."""
_MIN_PROSE_TOKENS = 3
"""A shorter text is a category or a name, and not a sentence."""
_MAX_INSPECTED_SAMPLES = 1000


class _Sample(NamedTuple):
    row: int
    case_id: str
    logged_input: Any
    gold_text: str


def check_logged_inputs(job: Job, gold: Gold, predictions: Predictions, join: Join) -> None:
    """Raise `DataError` if a sample's logged input lacks a text field of its case.

    A prompt need not show every visible field, so a field is required only if the log has it by
    name, or shows it for most samples. If it shows none, the longest prose field is required.
    """
    samples_by_field = _collect_samples(job, gold, predictions, join)
    unshown_rows: dict[str, list[int]] = {}
    for field, samples in samples_by_field.items():
        rows = _find_changed_rows(field, samples)
        is_named = any(_get_named_text(sample, field) for sample in samples)
        if not is_named and len(rows) > len(samples) / 2:
            unshown_rows[field] = rows
        elif rows:
            raise make_changed_inputs_error(gold, predictions, join, field, rows)

    prose_lengths = {
        field: sum(len(sample.gold_text) for sample in samples)
        for field, samples in samples_by_field.items()
        if _is_prose(samples)
    }
    if prose_lengths and prose_lengths.keys() <= unshown_rows.keys():
        field = max(prose_lengths, key=lambda name: prose_lengths[name])
        raise make_changed_inputs_error(gold, predictions, join, field, unshown_rows[field])


def _collect_samples(
    job: Job, gold: Gold, predictions: Predictions, join: Join
) -> dict[str, list[_Sample]]:
    """Pair each logged input with each text field of its case. Options may have been shuffled."""
    logged_inputs = {
        row: result.input for row, result in predictions.targets.items() if result and result.input
    }
    benchmark = job.benchmark
    fields = [field for field in list_input_fields(benchmark) if field not in benchmark.choices]
    texts = iter_strings(list(logged_inputs.values()))
    if not (fields and any(len(tokenize_input(text)) > 1 for text in texts)):
        return {}  # the log has at most ids

    samples_by_field: dict[str, list[_Sample]] = {}
    for case, rows in zip(gold.read_cases(), join.rows.tolist(), strict=False):
        for field in fields:
            text = lookup(case.data, field)
            for row in rows:
                if isinstance(text, str) and row != MISSING_INDEX and row in logged_inputs:
                    sample = _Sample(row, case.id, logged_inputs[row], text)
                    samples_by_field.setdefault(field, []).append(sample)
    return samples_by_field


def _get_named_text(sample: _Sample, field: str) -> str | None:
    """Return the log's copy of `field`, if it stores the case's fields by name."""
    value = lookup(sample.logged_input, field) if isinstance(sample.logged_input, dict) else None
    return value if isinstance(value, str) else None


def _find_changed_rows(field: str, samples: list[_Sample]) -> list[int]:
    """Return the rows whose logged input has neither gold's text nor nearly all its words."""
    suspects = []
    for sample in samples:
        text = _get_named_text(sample, field) or "\n".join(iter_strings(sample.logged_input))
        if text != sample.gold_text and compare_inputs(text, sample.gold_text) == "differs":
            suspects.append((sample, text))
    if not suspects:
        return []

    # A task may clean up its text, for example by removing markup. A word that most cases have is
    # such markup or boilerplate, and does not identify a case.
    gold_texts = {sample.gold_text for sample in samples}
    word_counts: Counter[str] = Counter()
    for gold_text in gold_texts:
        word_counts.update(_extract_words(gold_text))
    max_count = max(1, len(gold_texts) // 2)

    changed_rows = []
    for sample, text in suspects:
        words = {
            word for word in _extract_words(sample.gold_text) if word_counts[word] <= max_count
        }
        missing_words = words - _extract_words(text)
        has_number = any(word[0].isdecimal() for word in missing_words)
        shared_count = len(words) - len(missing_words)
        if has_number or not words or shared_count < _MIN_SHARED_WORD_FRACTION * len(words):
            changed_rows.append(sample.row)
    return changed_rows


def _extract_words(text: str) -> set[str]:
    return {token for token in tokenize_input(text) if token[0].isalnum()}


def _is_prose(samples: list[_Sample]) -> bool:
    """Return whether a field holds distinct sentences, and not categories or names of files."""
    first_samples = samples[:_MAX_INSPECTED_SAMPLES]
    texts = {sample.gold_text for sample in first_samples}
    sentence_count = 0
    for text in texts:
        may_have_words = " " in text or not text.isascii()  # some scripts have no spaces
        if may_have_words and len(tokenize_input(text)) >= _MIN_PROSE_TOKENS:
            sentence_count += 1

    case_ids = {sample.case_id for sample in first_samples}
    return sentence_count > len(case_ids) / 2
