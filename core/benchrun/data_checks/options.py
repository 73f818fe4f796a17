"""`data.choices`: options that are repeated, empty, mislabelled or missing."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby
from operator import attrgetter

from benchrun.data_checks.answers import AnswerResolver, has_labelled_options
from benchrun.data_checks.dataset import Dataset
from benchrun.data_checks.defects import Defect
from benchrun.data_checks.entries import Entry
from benchrun.data_checks.evidence import quote_options
from benchrun.datatypes.checks import Check, CoreCheck
from benchrun.datatypes.choices import (
    OPTION_NAME_PATTERN,
    get_option_fields,
    is_label_sequence,
)
from benchrun.datatypes.values import as_text, counted, listing, normalize_text, show
from benchrun.hooks.markers import hookimpl

MIN_SYSTEMATIC_COUNT = 5
"""A pattern in this many cases, and in a large share of all, is a convention of the data set."""
_MIN_USUAL_COUNT = 9
_MAX_UNUSUAL_SHARE = 0.02
"""If more cases of a file differ in their number of options, that number varies by design."""


@hookimpl
def benchrun_checks() -> list[Check]:
    return [
        CoreCheck(
            name="data.choices",
            summary="No case has a repeated, empty or missing option.",
            failure="an option is repeated, empty or missing",
            function=find_invalid_options,
            scope="case",
            severity="warning",
            order=30,
            applies=lambda dataset: get_option_fields(dataset.benchmark),
            runs_when_disabled=True,
        ),
    ]


def find_invalid_options(dataset: Dataset) -> Iterator[Defect]:
    _record_unchecked_cases(dataset)
    for split in dataset.splits:
        yield from _find_in_split(split.cases_with_options, dataset.answers)


def _record_unchecked_cases(dataset: Dataset) -> None:
    """Record the cases without recognized options, unless the benchmark evidently has none."""
    benchmark = dataset.benchmark
    may_have_options = any(map(OPTION_NAME_PATTERN.search, benchmark.visible))
    if not (dataset.is_inferred or (may_have_options and not benchmark.choices)):
        return
    checked_count = sum(len(split.cases_with_options) for split in dataset.splits)
    unchecked_count = len(dataset.entries) - checked_count
    if unchecked_count:
        extent = f" in {counted(unchecked_count, 'case')}" if checked_count else ""
        reason = f"none were recognised{extent}; if there are any, declare `choices`"
        dataset.coverage.not_checked["options"] = reason


def _find_in_split(cases: Sequence[Entry], answers: AnswerResolver) -> Iterator[Defect]:
    padded_count = sum(not _get_option_text(case.options[-1].text) for case in cases)
    has_padding = padded_count >= max(MIN_SYSTEMATIC_COUNT, len(cases) / 20)
    for _, members in groupby(cases, attrgetter("path")):
        yield from _find_in_file(list(members), answers, has_padding=has_padding)


def _find_in_file(
    cases: Sequence[Entry], answers: AnswerResolver, *, has_padding: bool
) -> Iterator[Defect]:
    # In a file without labels, "(a) and (b)" refers to statements in the question.
    has_labels = has_labelled_options(cases)
    texts_by_case = [
        _get_option_texts(case, has_labels=has_labels, has_padding=has_padding) for case in cases
    ]
    usual_count = _find_usual_count([len(texts) for texts in texts_by_case])
    for case, texts in zip(cases, texts_by_case, strict=True):
        problems = list(_find_problems(texts))
        labels = [option.label for option in case.options if option.label]
        if has_labels and not is_label_sequence(labels):
            message = f"the options are labelled {listing(labels, 26)}, not consecutively from A"
            problems.append((message, [], "restore the missing option, or correct the labels"))
        if not problems and len(texts) < usual_count:
            message = f"the case has {len(texts)} options, where its file has {usual_count}"
            problems.append((message, [], "add the missing option, or accept the finding"))
        for problem, positions, hint in problems:
            yield Defect(
                check="data.choices",
                case=case,
                message=problem,
                remedy=hint,
                evidence=(quote_options(case, positions, answers),),
            )


def _get_option_texts(case: Entry, *, has_labels: bool, has_padding: bool) -> dict[int, str]:
    texts = {
        option.position: _get_option_text(option.content if has_labels else option.text)
        for option in case.options
    }
    # With one field per option, a case that has fewer options leaves trailing fields empty.
    while texts and (has_padding or case.options[0].key) and not texts[max(texts)]:
        texts.popitem()
    return texts


def _find_usual_count(option_counts: Sequence[int]) -> int:
    """Return the number of options that nearly every case has, or 0 if there is no such number."""
    ((usual_count, case_count),) = Counter(option_counts).most_common(1)
    max_exceptions = max(1, _MAX_UNUSUAL_SHARE * len(option_counts))
    is_usual = case_count >= max(_MIN_USUAL_COUNT, len(option_counts) - max_exceptions)
    return usual_count if is_usual else 0


def _find_problems(texts: dict[int, str]) -> Iterator[tuple[str, list[int], str]]:
    """Yield the message, the positions and the hint for each problem in one case's options."""
    if len(texts) == 1 and 0 in texts:
        yield "the case has only one option", [], "add the others, or remove the case"
        return

    position_count = max(texts, default=-1) + 1
    empty_positions = [position for position in range(position_count) if not texts.get(position)]
    if empty_positions:
        yield (
            f"the case has no text in {_format_positions(empty_positions)}",
            empty_positions,
            "fill it in, or remove it",
        )
    if len(set(texts.values())) < len(texts):
        yield from _find_repeated_options(texts)


def _find_repeated_options(texts: dict[int, str]) -> Iterator[tuple[str, list[int], str]]:
    """Yield one problem that covers all the repeated, non-empty options of a case."""
    positions_by_text: dict[str, list[int]] = {}
    for position, text in texts.items():
        positions_by_text.setdefault(text, []).append(position)

    descriptions: list[str] = []
    repeated_positions: list[int] = []
    for text, positions in positions_by_text.items():
        if text and len(positions) > 1:
            descriptions.append(f"{show(text)} is in {_format_positions(positions)}")
            repeated_positions += positions
    if descriptions:
        yield "; ".join(descriptions), repeated_positions, "remove or rewrite the repeated option"


def _get_option_text(value: object) -> str:
    """Return the text with case, signs and inner spacing, which may be all that differs."""
    text: str = "" if value is None else normalize_text(as_text(value))
    return text.strip()


def _format_positions(positions: list[int]) -> str:
    numbers = listing(str(position + 1) for position in positions)
    return f"options {numbers}" if len(positions) > 1 else f"option {numbers}"
