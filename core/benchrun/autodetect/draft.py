"""Infers a benchmark's id, answer, options and metric from its records."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, compress
from typing import Any

from benchrun.autodetect.answer_forms import (
    convert_numeric_texts,
    find_option_fields,
    find_solution_answers,
)
from benchrun.autodetect.sample import Sample
from benchrun.datatypes.benchmark import FILE, ROW
from benchrun.datatypes.findings import UsageError
from benchrun.datatypes.labels import get_value_kind
from benchrun.datatypes.records import Source, make_source_error
from benchrun.datatypes.values import (
    Data,
    as_id,
    counted,
    format_unknown_name,
    has_field,
    lookup,
    make_hashable,
    show,
)
from benchrun.readers.columns import normalize_column_name
from benchrun.readers.naming import make_placeholder_names

MAX_LABELS = 200
_SAMPLE_SIZE = 5_000
_EXACT_ANSWER_NAMES = ("gold", "label", "answer", "target", "reference")
_LIKELY_ANSWER_NAMES = ("class", "category", "correct", "output", "decision", "solution", "truth")
_ANSWER_NAME = re.compile("|".join((*_EXACT_ANSWER_NAMES, *_LIKELY_ANSWER_NAMES)))
_PREDICTION_NAME = re.compile("^pred|pred$|prediction|predicted|generated|incorrect|wrong")
_MAX_OPTION_NAMES = 30
"""A field with more distinct values is not tested for naming options."""
_BIO_TAG = re.compile(r"O|[BI]-.+")
_METRIC_TYPES = {"list": "set_f1", "mapping": "mapping_accuracy", "number": "numeric_match"}


@dataclass(frozen=True, kw_only=True)
class Draft:
    """The properties of a benchmark that were inferred from its records."""

    records: list[Data]
    id: str
    answer: str
    answer_key: str
    """The top-level field that holds the answer."""
    inputs: list[str]
    """The other fields."""
    metric_type: str
    labels: list[Any]
    answers: list[Any]
    """A correct prediction for each record, or for each of its accepted texts."""
    columns: list[str]
    """Generated column names, if the table has no header."""
    choices: list[str]
    extract_gold: Data
    has_shards: bool
    warnings: list[str]
    metric_keys: Data | None = None
    """The metric's keys in place of `gold`, if it compares with no field."""
    visible: Sequence[str] = ()
    """The inputs that state the problem, if the kind of task is known."""

    @property
    def most_common_answer(self) -> Any:
        """The most frequent answer."""
        counts = Counter(map(make_hashable, self.answers))
        return max(self.answers, key=lambda value: counts[make_hashable(value)])


def infer_draft(samples: Sequence[Sample], answer: str | None) -> Draft:
    """Infer a draft from one sample per split. If `answer` is `None`, infer that field too."""
    source = samples[0].source
    records = [record for sample in samples for record in sample.records]
    fields = [key for key in dict.fromkeys(chain.from_iterable(records)) if key != FILE]
    id_candidates = _find_id_candidates(fields)
    id_field = _infer_id_field([field for field in id_candidates if field != answer], samples)
    if answer is None:
        candidates = [field for field in fields if field != id_field]
        answer = _infer_answer_field(candidates, records, source)
    elif not any(has_field(record, answer) for record in records):
        raise UsageError(format_unknown_name("field", answer, fields))

    # A split with a constant answer has withheld answers, which do not show the answer type.
    informative = [sample for sample in samples if _has_distinct_values(answer, sample.records)]
    if informative:
        records = [record for sample in informative for record in sample.records]
    answer_key = answer if answer in fields else answer.partition(".")[0]
    answer = _resolve_nested_answer(answer, records)

    values = [lookup(record, answer) for record in records]
    solutions = find_solution_answers([value for value in values if value is not None])
    if solutions:
        final_answers = iter(solutions.answers)
        values = [None if value is None else next(final_answers) for value in values]
    is_spans = answer.endswith(".text") and all(
        value == [] or _is_string_list(value) for value in values
    )

    has_answer = [is_spans or value not in (None, []) for value in values]
    answered = list(compress(records, has_answer))
    values = list(compress(values, has_answer))
    if not answered:
        raise make_source_error(source, "fields", f"no record has a value in {answer}")

    warnings = [str(warning) for sample in samples for warning in sample.warnings]
    if id_field == ROW:
        warnings += _describe_rejected_id(id_candidates)
    if len(answered) < len(records):
        missing_count = counted(len(records) - len(answered), "record")
        warnings.append(f"{show(answer)} is empty in {missing_count}, but gold requires an answer")

    is_free_text = is_spans or bool(solutions)
    options = None if is_free_text else find_option_fields(answered, answer)
    extract_gold: Data = {answer: solutions.rule} if solutions else {}
    if options and options.rule:
        extract_gold[options.fields[0]] = options.rule
    if not options:
        values = convert_numeric_texts(values)

    metric_type = "token_f1" if is_spans else _infer_metric_type(answer, values, bool(options))
    answers = values
    if metric_type in ("token_f1", "normalized_match"):
        # Each value is a list of alternative answers.
        answers = list(chain.from_iterable(values))

    return Draft(
        records=answered,
        id=id_field,
        answer=answer,
        answer_key=answer_key,
        inputs=[field for field in fields if field not in (id_field, answer_key)],
        metric_type=metric_type,
        labels=[] if is_free_text else _infer_labels(values),
        answers=answers,
        columns=fields if fields[0] == make_placeholder_names(1)[0] else [],
        choices=options.fields if options else [],
        extract_gold=extract_gold,
        has_shards=FILE in records[0],
        warnings=warnings,
    )


def has_renamed_answer(sample: Sample, draft: Draft) -> bool:
    """Return whether a split without the answer field has another that the other splits lack."""
    names = sample.records[0].keys() - draft.records[0].keys()
    return any(normalize_column_name(name) in _EXACT_ANSWER_NAMES for name in names)


def _infer_id_field(candidates: Sequence[str], samples: Sequence[Sample]) -> str:
    """Return the first candidate that is unique in every sample, or else `ROW`."""
    for field in candidates:
        if all(_is_unique_id(field, sample.records) for sample in samples):
            return field
    return ROW


def _describe_rejected_id(candidates: Sequence[str]) -> list[str]:
    """Return a warning about the first candidate that is not named like an answer, if any."""
    for field in candidates:
        if not _ANSWER_NAME.search(field.lower()):
            return [f"{show(field)} is not the id, because it has missing or duplicate values"]
    return []


def _resolve_nested_answer(field: str, records: Sequence[Data]) -> str:
    """Return the path of the value to score, if `field` holds an object in a known layout."""
    # SQuAD: each correct answer has its text and its offset in a passage.
    if any(_is_string_list(lookup(record, f"{field}.text")) for record in records):
        return f"{field}.text"
    if aliases_key := _find_aliases_key(lookup(records[0], field)):
        return f"{field}.{aliases_key}"
    # TruthfulQA: the options, and a 1 for each correct one.
    members = [lookup(records[0], f"{field}.{key}") for key in ("choices", "labels")]
    if all(isinstance(member, list) for member in members):
        return f"{field}.labels"
    return field


def _has_distinct_values(field: str, records: Sequence[Data]) -> bool:
    first = lookup(records[0], field)
    return any(lookup(record, field) != first for record in records)


def _find_aliases_key(answer: Any) -> str | None:
    """Return the key under which an object answer lists its aliases, if any."""
    if isinstance(answer, dict):
        for key in answer:
            if key.lower() == "aliases":
                return str(key)
    return None


def _is_string_list(value: Any) -> bool:
    return bool(value) and isinstance(value, list) and all(isinstance(item, str) for item in value)


def _infer_metric_type(answer_field: str, values: Sequence[Any], has_options: bool) -> str:
    kinds = set(map(get_value_kind, values))
    if len(kinds) > 1 or (has_options and kinds != {"list"}):
        return "exact_match"
    if kinds == {"list"} and all(map(_is_string_list, values)):
        texts = [text for value in values for text in value]
        if all(map(_BIO_TAG.fullmatch, texts)):
            return "span_f1"
        # Set items repeat across records, as classes do. Aliases of an answer rarely repeat.
        is_free_text = 2 * len(set(texts)) > len(texts) and not has_options
        field_name = answer_field.lower()
        if field_name.endswith("aliases") or (is_free_text and "answer" in field_name):
            return "normalized_match"
    if kinds == {"list"} and any(_has_duplicates(value) for value in values):
        return "sequence_similarity"  # a list with duplicates is not a set
    return _METRIC_TYPES.get(kinds.pop(), "exact_match")


def _has_duplicates(items: Sequence[Any]) -> bool:
    distinct_items = {make_hashable(item) for item in items}
    return len(distinct_items) < len(items)


def _infer_labels(values: Sequence[Any]) -> list[Any]:
    """Return the distinct values, if they are few and each occurs at least twice on average."""
    distinct = {make_hashable(value): value for value in values}
    are_scalars = not any(isinstance(value, list | dict) for value in values)
    if not are_scalars or len(distinct) > min(MAX_LABELS, len(values) / 2):
        return []
    return sorted(distinct.values(), key=lambda value: (get_value_kind(value), value))


def _find_id_candidates(fields: Sequence[str]) -> list[str]:
    candidates = [
        field
        for field in fields
        if re.search(r"(^|[\W_])(?i:u?u?id|qid|idx|index|key)$|Id$", field)
    ]
    return sorted(candidates, key=lambda field: normalize_column_name(field) != "id")


def _is_unique_id(field: str, records: Sequence[Data]) -> bool:
    ids = {as_id(record.get(field)) for record in records}
    return None not in ids and len(ids) == len(records)


def _infer_answer_field(fields: Sequence[str], records: Sequence[Data], source: Source) -> str:
    """Return the highest-ranked field. The last one wins a tie."""
    if not fields:
        raise make_source_error(source, "fields", "expected an answer field, found only the id")
    sample = records[:: len(records) // _SAMPLE_SIZE + 1]

    def rank_field(field: str) -> tuple[bool, ...]:
        key = normalize_column_name(field)
        values = [make_hashable(record[field]) for record in sample if field in record]
        distinct_count = len(set(values))
        has_answer_name = bool(_ANSWER_NAME.search(key)) and not _PREDICTION_NAME.search(key)
        varies = distinct_count > 1
        repeats = distinct_count <= len(values) / 2
        names_options = False
        if varies and repeats and distinct_count <= _MAX_OPTION_NAMES and not has_answer_name:
            answered = [record for record in sample if field in record]
            names_options = find_option_fields(answered, field) is not None
        has_answer_suffix = has_answer_name and key.endswith(("answer", "label"))
        return (
            key in _EXACT_ANSWER_NAMES,
            key in _EXACT_ANSWER_NAMES and 2 * len(values) >= len(sample),
            has_answer_suffix,
            has_answer_name,
            names_options,
            varies,
            repeats,
        )

    return max(reversed(fields), key=rank_field)
