"""`data.duplicate` and `data.conflict`: the same input more than once in a split."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from benchrun.data_checks.answers import AnswerResolver
from benchrun.data_checks.dataset import Dataset
from benchrun.data_checks.defects import Defect
from benchrun.data_checks.entries import Entry, normalize_input
from benchrun.data_checks.evidence import quote_pair
from benchrun.data_checks.keys import hash_entries
from benchrun.data_checks.normalization import normalize_value
from benchrun.data_checks.tokenization import split_words
from benchrun.datatypes.checks import Check, CoreCheck
from benchrun.datatypes.choices import has_chat_answer, is_preference_benchmark
from benchrun.datatypes.values import iter_strings, listing, lookup
from benchrun.hooks.markers import hookimpl

_MAX_MATCHES = 20
"""The limit on earlier duplicates per finding, so that the report does not grow quadratically."""
_MAX_SHORT_REPLY_WORDS = 8
_SYMBOL = re.compile(r"\b(?:[A-Za-z]{1,2}[0-9]{0,3}|(?:[A-Z][a-z]){2,8})\b")


@hookimpl
def benchrun_checks() -> list[Check]:
    return [
        CoreCheck(
            name="data.duplicate",
            summary="No input occurs twice in a split.",
            failure="the same input occurs more than once",
            function=lambda dataset: dataset.select_results(find_duplicates, "data.duplicate"),
            scope="split",
            severity="warning",
            order=10,
            applies=lambda dataset: dataset.has_input,
        ),
        CoreCheck(
            name="data.conflict",
            summary="No input has two different answers in a split.",
            failure="the same input has different answers",
            function=lambda dataset: dataset.select_results(find_duplicates, "data.conflict"),
            scope="split",
            severity="warning",
            order=20,
            applies=lambda dataset: dataset.has_input,
        ),
    ]


def find_duplicates(dataset: Dataset) -> Iterator[Defect]:
    for split in dataset.splits:
        yield from _find_in_split(split.cases, dataset.answers)


def _find_in_split(cases: Sequence[Entry], answers: AnswerResolver) -> Iterator[Defect]:
    """Yield one defect for each case that repeats an earlier one."""
    counts = Counter(case.normalized_hash for case in cases)
    groups: dict[tuple[object, ...], list[Entry]] = defaultdict(list)
    for case in cases:
        if case.normalized_hash and counts[case.normalized_hash] > 1:
            groups[case.normalized_hash, _get_visible_group(case), _get_replies(case)].append(case)
    for group in groups.values():
        subject = hash_entries(group)
        # A duplicate is a conflict if it adds a new answer. So the number of each kind of finding
        # does not depend on the order of the cases.
        representatives = group[:1]
        for index, case in enumerate(group[1:], 1):
            earlier = group[: min(index, _MAX_MATCHES)]
            original = _find_same_answer(case, representatives, answers)
            if original:
                yield _make_duplicate_defect(case, original, earlier, answers, subject)
            else:
                yield _make_conflict_defect(case, earlier, answers, subject)
                representatives = [*representatives[:_MAX_MATCHES], case]


def _find_same_answer(
    case: Entry, candidates: Sequence[Entry], answers: AnswerResolver
) -> Entry | None:
    """Return the first of `candidates` that has the same answers as `case`."""
    for candidate in candidates:
        if answers.have_same_answers(case, candidate):
            return candidate
    return None


def _find_identical_input(case: Entry, candidates: Sequence[Entry]) -> Entry | None:
    """Return the first of `candidates` that has the same verbatim input as `case`."""
    verbatim_input = _get_verbatim_input(case)
    for candidate in candidates:
        if _get_verbatim_input(candidate) == verbatim_input:
            return candidate
    return None


def _get_visible_group(case: Entry) -> str | None:
    """Return the group if it is part of the input, as a passage is and an id is not."""
    field = case.benchmark.group
    if not field or field.lower().endswith("id") or lookup(case.view, field) is None:
        return None
    return case.group


def _get_replies(case: Entry) -> frozenset[str]:
    """Return the replies of a preference pair, since one prompt may have several pairs."""
    options = case.options if is_preference_benchmark(case.benchmark) else ()
    return frozenset(repr(normalize_value(option.text)) for option in options)


def _make_duplicate_defect(
    case: Entry, original: Entry, earlier: list[Entry], answers: AnswerResolver, subject: str
) -> Defect:
    others = [original, *(other for other in earlier if other is not original)]
    return Defect(
        check="data.duplicate",
        case=case,
        message=f"{_describe_similarity(case, original)} is in {_format_locations(others)}",
        remedy="remove one, or it counts twice",
        others=others,
        evidence=quote_pair(case, original, answers),
        needs_review=_has_case_sensitive_difference(case, original),
        subject=subject,
    )


def _make_conflict_defect(
    case: Entry, earlier: list[Entry], answers: AnswerResolver, subject: str
) -> Defect:
    # Case, inner spacing or markup may be what the question is about, as in CO and Co.
    identical = _find_identical_input(case, earlier)
    other = identical or earlier[0]
    others = [other, *(candidate for candidate in earlier if candidate is not other)]
    return Defect(
        check="data.conflict",
        case=case,
        message=(
            f"{_describe_similarity(case, other)} has a different answer in "
            f"{_format_locations(others)}"
        ),
        remedy="correct or remove one, or make visible what tells them apart",
        others=others,
        evidence=quote_pair(case, other, answers),
        subject=subject,
        needs_review=identical is None or (_has_prose_reply(case) and _has_prose_reply(other)),
        is_conflict=True,
    )


def _has_prose_reply(case: Entry) -> bool:
    """Return whether the answer is a chat reply that another wording could equal in meaning."""
    if case.options or not has_chat_answer(case.benchmark):
        return False
    reply = " ".join(iter_strings(case.answers))
    is_tool_call = reply.endswith("}")
    return not is_tool_call and len(split_words(reply)) > _MAX_SHORT_REPLY_WORDS


def _has_case_sensitive_difference(case: Entry, other: Entry) -> bool:
    """Return whether the inputs differ in the letter case of a symbol such as Co or AaBb."""
    if _get_verbatim_input(case) == _get_verbatim_input(other):
        return False
    texts = [" ".join(iter_strings(entry.visible_input)) for entry in (case, other)]
    if any(text.islower() or text.isupper() or text.istitle() for text in texts):
        return False  # the letter case of an entire text was converted
    first, second = (set(_SYMBOL.findall(text, 1)) - {"i", "I"} for text in texts)
    return bool(first ^ second)


def _get_verbatim_input(case: Entry) -> object:
    return normalize_input(case.visible_input, case.options, case.benchmark, strip_only=True)


def _describe_similarity(case: Entry, other: Entry) -> str:
    if case.visible_input == other.visible_input:
        return "the same input"
    if _get_verbatim_input(case) != _get_verbatim_input(other):
        return "apart from case, spacing or markup, the same input"
    if [option.text for option in case.options] != [option.text for option in other.options]:
        return "apart from the order or spacing of its options, the same input"
    return "apart from spacing or format, the same input"


def _format_locations(others: Sequence[Entry]) -> str:
    return listing((str(other.to_match()) for other in others), 3)
