"""Warns about scores that are computed correctly but are unlikely to be intended."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

from benchrun.datatypes.findings import Finding
from benchrun.datatypes.labels import Reference, fold_label, get_answer_labels
from benchrun.datatypes.records import Source, make_source_finding
from benchrun.datatypes.values import Data, as_text, listing, lookup, show

_PLACEHOLDERS = {"-1", "", "?", "hidden", "withheld"}
"""The values that test splits commonly have in place of their answers."""
_ALTERNATIVE_SEPARATOR = re.compile(r" ?[/|] ?| or ")
_MIN_MISMATCH_COUNT = 20
"""If this many answers all differ from every gold value, the mismatch is not due to chance."""
_SAMPLE_SIZE = 200
"""The number of cases or labels that a check inspects at most."""
_EXTRACT_HINT = "declare `extract` in benchmark.yaml"


def check_gold_plausibility(
    references: Sequence[Reference],
    distinct_answers: Sequence[Data],
    case_count: int,
    source: Source,
) -> Iterator[Finding]:
    """Warn about withheld answers and ambiguous labels.

    `distinct_answers` holds each distinct combination of scored values in gold.
    """
    for reference in references:
        if reference.is_declared or reference.answer.kind is None or not reference.answer.gold:
            continue
        field = reference.answer.gold
        value = lookup(distinct_answers[0], field)
        is_placeholder = case_count > 1 and fold_label(value) in _PLACEHOLDERS
        if is_placeholder and all(lookup(case, field) == value for case in distinct_answers):
            message = (
                f"every case has {show(value)} in {show(field)}, so the answers look withheld and "
                "a score means nothing; use a split that has them"
            )
            yield make_source_finding(source, "withheld", "warning", message)
        if reference.answer.kind == "label":
            for message in _describe_ambiguous_labels(reference):
                yield make_source_finding(source, "labels", "warning", message)


def _describe_ambiguous_labels(reference: Reference) -> Iterator[str]:
    """Yield a message for each label such as `C/D`, where `C` and `D` are also labels."""
    labels = reference.labels
    if not reference.has_classes and len(labels) > _SAMPLE_SIZE:
        return  # free text
    for label in labels:
        parts = _ALTERNATIVE_SEPARATOR.split(label) if isinstance(label, str) else []
        if len(set(parts)) < 2 or not all(part in labels for part in parts):
            continue
        is_fraction = not all(any(map(str.isalpha, part)) for part in parts)
        if not is_fraction and (reference.has_classes or all(len(part) == 1 for part in parts)):
            yield (
                f"{show(label)} in {show(reference.answer.gold)} is scored as a label of its own, "
                f"but may mean either of {listing(map(show, parts))}; if so, write it as the list "
                f"{show(parts)}, and if not, declare `labels`"
            )


def describe_label_mismatch(
    reference: Reference, answers: Iterable[Any], pairs: Iterable[tuple[Any, Any]]
) -> str | None:
    """Return a warning message if no answer equals any gold value, or else `None`.

    `answers` are the distinct answers. `pairs` has the gold value and the answer of each case.
    """
    labels = reference.labels
    if any(labels.resolve_label(answer) in labels for answer in answers):
        return None
    sample = []
    for gold, answer in islice(pairs, _SAMPLE_SIZE):
        if answer is not None and not isinstance(answer, list) and fold_label(answer):
            sample.append((gold, answer))
    if not sample:
        return None

    gold_contains_answer: list[tuple[Any, Any]] = []
    answer_contains_gold: list[tuple[Any, Any]] = []
    for gold, answer in sample:
        if _contains_word(gold, answer):
            gold_contains_answer.append((gold, answer))
        if _contains_word(answer, gold):
            answer_contains_gold.append((gold, answer))

    evidence = max(gold_contains_answer, answer_contains_gold, key=len)
    # Require two cases, if there are two, and a fifth of the sample.
    if len(evidence) >= min(2, len(sample)) and 5 * len(evidence) >= len(sample):
        container = "gold's text" if evidence is gold_contains_answer else "a reply"
        hint = f"to take the answer out of {container}, {_EXTRACT_HINT}"
        gold, answer = evidence[0]
    elif len(sample) >= _MIN_MISMATCH_COUNT:
        hint = f"write both in one form, or if either is inside longer text, {_EXTRACT_HINT}"
        gold, answer = sample[0]
    else:
        return None
    return (
        f"no answer equals any gold value in {show(reference.answer.gold)}: one case has "
        f"{show(gold)}, and the answer {show(answer)}; {hint}"
    )


def _contains_word(text: Any, value: Any) -> bool:
    """Return whether `value` occurs in `text` as a whole word."""
    for label in get_answer_labels(value, "label"):
        word = re.escape(as_text(label).strip()[:100])
        if word and re.search(rf"(?<!\w){word}(?!\w)", as_text(text)):
            return True
    return False
