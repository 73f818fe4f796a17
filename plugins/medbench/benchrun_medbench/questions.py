"""Read and validate user-supplied questions, for `benchrun build`."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from string import ascii_uppercase
from typing import Any, Literal

import benchrun
from benchrun import listing, show
from benchrun_medbench.layout import FAMILIES, REFERENCE_FORMS, Data, encode_json
from benchrun_medbench.messages import make_error

MAX_OPTIONS = len(ascii_uppercase) - 1
"""One letter is reserved for the option that ABSTAIN adds."""

# The table columns that can contain options, mapped to the option's letter.
_OPTION_COLUMNS = {f"option_{letter.lower()}": letter for letter in ascii_uppercase}
_OPTION_COLUMNS |= {letter: letter for letter in ascii_uppercase}
_FIELDS: Mapping[str, Literal["id", "text", "number", "list", "mapping"]] = {
    "id": "id",
    "dataset": "text",
    "family": "text",
    "question": "text",
    "context": "text",
    "options": "mapping",
    "options.*": "text",
    "label": "text",
    "acceptable_labels": "list",
    "option_scores": "mapping",
    "option_scores.*": "number",
    **dict.fromkeys(_OPTION_COLUMNS, "text"),
}
_DATASET_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}")
# Options such as "none of the above" and "both A and B", which shuffling invalidates.
_POSITIONAL_OPTION = re.compile(r"(?i:\bof the above\b)|^(?i:both )?[A-E] and [A-E]\b")
# The label at the start of an option such as "A. yes" or "(2) no".
_OPTION_LABEL_PREFIX = re.compile(r"\(?([A-Za-z]|[0-9]{1,2})[.):]\s")


@dataclass(frozen=True)
class SourceQuestion:
    dataset: str
    family: str
    id: str
    text: str
    context: Any
    options: dict[str, str]
    """By canonical letter."""
    reference: Data


class _InvalidQuestionError(Exception):
    """A record cannot be converted to a question."""


def read_questions(
    source: benchrun.Source, context: benchrun.Context
) -> Iterator[SourceQuestion | benchrun.Finding]:
    """Yield each valid question, an error for each invalid record, and any warnings."""
    line_by_key: dict[tuple[str, str], int | None] = {}
    first_by_dataset: dict[str, SourceQuestion] = {}
    unused_fields: set[str] = set()
    row_number = 0
    for row in benchrun.read_records(replace(source, fields=_FIELDS)):
        if isinstance(row, benchrun.Finding):
            yield row
            continue
        row_number += 1
        unused_fields.update(row.data.keys() - _FIELDS.keys())
        try:
            question = _parse_question(row, row_number, context)
            _check_dataset(
                question, first_by_dataset.setdefault(question.dataset.lower(), question)
            )
            if (key := (question.dataset, question.id)) in line_by_key:
                raise _InvalidQuestionError(
                    f"duplicate id {show(question.id)}, also at line {line_by_key[key]}"
                )
        except _InvalidQuestionError as error:
            yield row.finding("source.question", "error", str(error))
            continue
        line_by_key[key] = row.line
        for text in filter(_POSITIONAL_OPTION.search, question.options.values()):
            message = (
                f"the option {show(text)} refers to others by position, which shuffling changes"
            )
            yield row.finding("source.options", "warning", message)
        if _have_label_prefixes(question.options.values()):
            message = "the options start with labels, which the variants replace; remove them"
            yield row.finding("source.options", "warning", message)
        yield question
    if not row_number:
        yield make_error("source.file", "the source has no questions", source.name)
    if unused_fields:
        message = f"unused fields, not sent to the model: {listing(sorted(unused_fields))}"
        yield replace(make_error("source.fields", message, source.name), severity="warning")


def _parse_question(
    row: benchrun.Record, row_number: int, context: benchrun.Context
) -> SourceQuestion:
    if row.problem:
        raise _InvalidQuestionError(row.problem)
    if row.repeated_keys:
        raise _InvalidQuestionError(f"duplicate key {show(row.repeated_keys[0])}")
    data = {key: value for key, value in row.data.items() if not _is_blank(value)}
    try:
        encode_json({key: data[key] for key in data.keys() & _FIELDS.keys()}).encode()
    except ValueError:
        raise _InvalidQuestionError(
            "the record contains NaN, infinity or a lone surrogate; remove it"
        ) from None
    if "question" not in data:
        raise _InvalidQuestionError(f'the record has no "question"; found {listing(data)}')
    dataset = _parse_text(data.get("dataset", context.options["dataset"]), "dataset")
    if not _DATASET_NAME.fullmatch(dataset):
        raise _InvalidQuestionError(
            f"dataset {show(dataset)} is not a valid directory name; use letters, digits, _ and -"
        )
    family = _parse_text(data.get("family", context.options["family"]), "family").upper()
    if family not in FAMILIES:
        raise _InvalidQuestionError(
            f"the family is {show(data['family'])}, not one of {listing(FAMILIES)}"
        )
    options = _parse_options(data)
    letters = dict(zip(options, ascii_uppercase, strict=False))
    evidence = data.get("context")
    return SourceQuestion(
        dataset=dataset,
        family=family,
        id=_parse_text(data.get("id", row_number), "id"),
        text=_parse_text(data["question"], "question"),
        context=evidence.strip() if isinstance(evidence, str) else evidence,
        options={letters[key]: text for key, text in options.items()},
        reference=_parse_reference(data, letters, context),
    )


def _check_dataset(question: SourceQuestion, first_question: SourceQuestion) -> None:
    """Raise if the dataset's family, or the letter case of its name, is inconsistent.

    The name becomes a directory, and the file system may be case-insensitive.
    """
    if question.dataset != first_question.dataset:
        raise _InvalidQuestionError(
            f"datasets {first_question.dataset} and {question.dataset} differ only by case"
        )
    if question.family != first_question.family:
        raise _InvalidQuestionError(
            f"family is {question.family}, but "
            f"{first_question.dataset} is in {first_question.family}"
        )


def _parse_options(data: Data) -> dict[str, str]:
    """Return each option's text by the user's key, in canonical letter order."""
    columns = [(letter, data[name]) for name, letter in _OPTION_COLUMNS.items() if name in data]
    raw_options = data.get("options", dict(columns))
    has_duplicate_letters = len(dict(columns)) < len(columns)
    if has_duplicate_letters or (columns and "options" in data):
        raise _InvalidQuestionError("the options are specified in two ways; use only one")
    if not raw_options or not isinstance(raw_options, dict | list):
        raise _InvalidQuestionError(
            '"options" must be a JSON list or object; or use option_a, option_b, ...'
        )
    if isinstance(raw_options, dict):
        raw_options = {key: value for key, value in raw_options.items() if value is not None}
    if not 2 <= len(raw_options) <= MAX_OPTIONS:
        raise _InvalidQuestionError(
            f"a question requires 2 to {MAX_OPTIONS} options, found {len(raw_options)}"
        )
    letters = ascii_uppercase[: len(raw_options)]
    if isinstance(raw_options, list):
        raw_options = dict(zip(letters, raw_options, strict=True))
    elif raw_options.keys() == set(letters):
        raw_options = dict(sorted(raw_options.items()))
    elif columns:
        raise _InvalidQuestionError(f"gap in the option columns {listing(sorted(raw_options))}")
    options = {key: _parse_text(text, f"option {key}") for key, text in raw_options.items()}
    if len(set(options.values())) < len(options):
        raise _InvalidQuestionError("two options have the same text; options must be distinct")
    return options


def _parse_reference(data: Data, letters: dict[str, str], context: benchrun.Context) -> Data:
    """Return the reference in canonical letters. `letters` maps the user's keys to letters."""

    def resolve_letter(value: Any) -> str:
        key = context.repair(value, letters)
        if not isinstance(key, str) or key not in letters:
            raise _InvalidQuestionError(
                f"{form} has {show(value)}, but the options are {listing(letters)}"
            )
        return letters[key]

    forms = [name for name in REFERENCE_FORMS if name in data]
    if len(forms) != 1:
        raise _InvalidQuestionError(
            f"expected exactly one of {listing(REFERENCE_FORMS)}; found {listing(data)}"
        )
    form = forms[0]
    value = data[form]
    if form == "label":
        return {form: resolve_letter(value)}
    if form == "acceptable_labels":
        raw_labels = value if isinstance(value, list) else [value]
        return {form: sorted({resolve_letter(label) for label in raw_labels})}
    raw_scores = value.items() if isinstance(value, dict) else ()
    scores = {resolve_letter(key): score for key, score in raw_scores if score is not None}
    if len(scores) != len(letters) or not all(map(_is_number, scores.values())):
        raise _InvalidQuestionError(f"option_scores needs a number for each of {listing(letters)}")
    return {form: dict(sorted(scores.items()))}


def _have_label_prefixes(options: Iterable[str]) -> bool:
    """Return whether the options start with consecutive labels.

    `A. yes` and `B. no` do, but `E. coli` and `S. aureus` do not.
    """
    labels = []
    for text in options:
        match = _OPTION_LABEL_PREFIX.match(text)
        if match is None:
            return False
        labels.append(match[1].upper())
    letters = list(ascii_uppercase[: len(labels)])
    numbers = [str(number) for number in range(1, len(labels) + 1)]
    return labels in (letters, numbers)


def _is_blank(value: Any) -> bool:
    if isinstance(value, float):
        return math.isnan(value)  # data frames use NaN for a missing value
    return value in (None, [], {}) or (isinstance(value, str) and not value.strip())


def _is_number(value: Any) -> bool:
    return type(value) in (int, float)


def _parse_text(value: Any, name: str) -> str:
    if name == "id" and isinstance(value, float) and value.is_integer():
        value = int(value)
    if _is_blank(value) or not (isinstance(value, str) or _is_number(value)):
        raise _InvalidQuestionError(f"the {name} must be text, not {show(value)}")
    return str(value).strip()
