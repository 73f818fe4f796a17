"""Rejects an `exact_match` score that counts other notations of a correct answer as wrong."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np

from benchrun.datatypes.columns import MISSING_INDEX
from benchrun.datatypes.findings import Finding
from benchrun.datatypes.labels import Reference, get_answer_labels
from benchrun.datatypes.records import make_source_finding
from benchrun.datatypes.values import as_text, counted, listing, lookup, show
from benchrun.metrics.math_notation import (
    has_latex,
    has_math_notation,
    normalize_math,
    parse_math_number,
)
from benchrun.scoring.evaluation import Evaluation
from benchrun.scoring.result_table import list_case_metrics

_MIN_MATH_SHARE = 0.05
"""If this share of gold's labels has notation, its plain values are mathematics too."""
_MAX_SAMPLED_LABELS = 2_000
_MATH_DELIMITERS = re.compile(r"\$.+\$|\\boxed\{|\\\(")
_FRACTION_AND_DECIMAL = re.compile(r"-?\d*\.\d+ -?\d+/\d+|-?\d+/\d+ -?\d*\.\d+")
_NOTATION_CHARACTER = re.compile(r"[\\$/+*^=<>≤≥]")
# Rare in code: a coefficient as in `2x`, a power, `≤`, `$` delimiters, or no variable at all
_NON_CODE_ALGEBRA = re.compile(r"\b\d+(?:[a-z]{1,2}\b|\()|\^ ?[-\d{(]|[≤≥]|^\$.+\$$|^[^a-z]+$")
_DIFFERENCES = {
    "notation": "mathematical notation; declare `type: math_match`, or count such answers as wrong "
    "with `benchrun score --exact`",
    "zeros": "leading zeros; for numbers declare `type: numeric_match` or `type: math_match`, and "
    "for codes declare `labels` or pass `--exact`",
}


def check_math_notation(evaluation: Evaluation) -> Iterator[Finding]:
    """Yield a finding for each `exact_match` with a wrong answer that differs only in notation."""
    job = evaluation.job
    table = evaluation.table
    references = {reference.answer: reference for reference in evaluation.gold.references}
    for index, metric in enumerate(list_case_metrics(job.benchmark)):
        if metric.type != "exact_match" or job.context.exact:
            continue
        reference = references[metric.answer]
        if reference.is_declared:  # an answer outside declared labels is reported as invalid
            continue

        is_wrong = table.broadcast([outcome.values[index] == 0 for outcome in table.outcomes])
        mismatches = _find_notation_mismatches(evaluation, reference, is_wrong)
        for difference, rows in mismatches.items():
            case_ids = listing((show(table.ids[row]) for row in dict.fromkeys(rows)), 5)
            message = (
                f"{metric.name} has type exact_match, and in {counted(len(rows), 'prediction')} "
                f"({case_ids}) the answer differs from gold only in {_DIFFERENCES[difference]}"
            )
            yield make_source_finding(evaluation.source, "notation", "error", message)


def _find_notation_mismatches(
    evaluation: Evaluation, reference: Reference, is_wrong: Any
) -> dict[str, list[int]]:
    """Return gold's row for each prediction in `is_wrong` that equals gold in normal form."""
    gold = evaluation.gold.answers
    answers = evaluation.answers
    cohort = evaluation.table.cohort
    answer_codes = answers.get_codes(evaluation.join.rows)[cohort]
    indices, repeats = np.nonzero(is_wrong[cohort] & (answer_codes != MISSING_INDEX))
    rows = np.asarray(cohort)[indices]
    is_math_field = _is_math_field(reference)

    @cache
    def classify_pair(gold_code: int, answer_code: int) -> str | None:
        answer = lookup(answers.records[answer_code].data, reference.answer.field)
        if answer is None or isinstance(answer, list | dict):
            return None
        accepted = lookup(gold.distinct[gold_code], reference.answer.gold)
        for label in get_answer_labels(accepted, "label"):
            if difference := _classify_difference(as_text(label), as_text(answer), is_math_field):
                return difference
        return None

    rows_by_difference = defaultdict(list)
    wrong_gold_codes = gold.codes[rows].tolist()
    wrong_answer_codes = answer_codes[indices, repeats].tolist()
    wrong_cells = zip(rows.tolist(), wrong_gold_codes, wrong_answer_codes, strict=True)
    for row, gold_code, answer_code in wrong_cells:
        if difference := classify_pair(gold_code, answer_code):
            rows_by_difference[difference].append(row)
    return rows_by_difference


def _is_math_field(reference: Reference) -> bool:
    """Return whether enough of gold's labels have mathematical notation, judging by a sample."""
    texts = [as_text(label) for label in reference.labels]
    step = len(texts) // _MAX_SAMPLED_LABELS + 1
    sample = texts[::step]
    math_count = sum(_is_unambiguous_math(text) for text in sample)
    return math_count > 1 and math_count >= _MIN_MATH_SHARE * len(sample)


def _classify_difference(gold: str, answer: str, is_math_field: bool) -> str | None:
    """Return the key in `_DIFFERENCES` if the texts differ only in notation, or `None`."""
    if gold == answer or not answer:
        return None
    if is_math_field or _is_math_pair(gold, answer):
        return "notation" if normalize_math(gold) == normalize_math(answer) else None

    # `025` may be a number or a code, and the score depends on which, so the user must choose.
    return "zeros" if gold.isdecimal() and gold.lstrip("0") == answer.lstrip("0") else None


def _is_math_pair(gold: str, answer: str) -> bool:
    """Return whether the pair is mathematics. The code `025` and the version `1.10` are not."""
    if not _NOTATION_CHARACTER.search(gold + answer):
        return False
    if _is_unambiguous_math(gold) or (has_math_notation(answer) and has_latex(answer)):
        return True
    if _MATH_DELIMITERS.match(gold) or _MATH_DELIMITERS.match(answer):
        return parse_math_number(gold) is not None
    return bool(_FRACTION_AND_DECIMAL.fullmatch(f"{gold} {answer}"))


def _is_unambiguous_math(text: str) -> bool:
    """Return whether `text` has mathematical notation that is not also code, as `x = a + b` is."""
    return has_math_notation(text) and (has_latex(text) or bool(_NON_CODE_ALGEBRA.search(text)))
