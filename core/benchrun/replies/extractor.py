"""Extracts the answers of a prediction that contains a reply."""

from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from typing import Any, Literal

import msgspec
from msgspec import Struct, structs

from benchrun.benchmarks.job import Job
from benchrun.benchmarks.prediction_fields import set_field
from benchrun.datatypes.benchmark import REPLY, UNANSWERED
from benchrun.datatypes.columns import MISSING_INDEX
from benchrun.datatypes.fields import omit_fields, select_fields
from benchrun.datatypes.prompts import Reply
from benchrun.datatypes.records import Case
from benchrun.datatypes.values import Data, as_text, has_field, lookup
from benchrun.replies.reader import AnswerVariants, ReplyReader
from benchrun.validation.gold import Gold
from benchrun.validation.predictions import EXTRACTED, PROVISIONAL

NO_ANSWER_REASON = "no answer was found in the reply"
_RESERVED_FIELDS = (REPLY, EXTRACTED, PROVISIONAL)

Status = Literal["answered", "unanswered", "failed"]


class ExtractedPrediction(Struct, frozen=True):
    """The result of extraction for one prediction.

    Attributes:
        data: The prediction with its answers, and without its reply.
        reply: The reply as a report shows it, or `None` if the prediction has none.
        status: `failed` means that a known cause, such as a refusal, left it without an answer.
        alternatives: The prediction with the first answers and with the last, if they differ.
        method: Its `extraction_method`, or `None` if nothing was extracted.
        without_inferred: The prediction without its answers, if they were inferred.
    """

    data: Data
    reply: str | None = None
    status: Status = "answered"
    alternatives: tuple[Data, Data] | None = None
    method: str | None = None
    without_inferred: Data | None = None


class AnswerExtractor:
    """Reads `$reply`, or else the fields that the benchmark's `extract` rules name."""

    def __init__(self, job: Job, gold: Gold) -> None:
        benchmark = job.benchmark
        self._gold = gold
        self._choice_fields = benchmark.choices
        self._reader = ReplyReader(job, gold.references, gold)
        self._source_fields = {rule.field: rule.source for rule in benchmark.extract_prediction}
        self._answer_fields = list(dict.fromkeys(answer.field for answer in benchmark.answers))

    def extract(self, prediction: Data, case_row: int) -> ExtractedPrediction:
        """Extract the answers of `prediction`. `case_row` is a gold row or `MISSING_INDEX`."""
        data = {key: value for key, value in prediction.items() if key not in _RESERVED_FIELDS}
        if prediction.get(REPLY) is not None:
            if prediction.get(PROVISIONAL):
                data = omit_fields(data, [*self._answer_fields, UNANSWERED])
            return self._extract_from_reply(data, _parse_replies(prediction[REPLY]), case_row)
        if prediction.get(EXTRACTED):
            answers = self._reader.coerce_answers(self._get_case(case_row), self._get_answers(data))
            method = "given" if answers else "none"
            return ExtractedPrediction(_set_fields(data, answers), method=method)
        return self._extract_from_fields(self._copy_source_fields(data), case_row)

    def _extract_from_reply(
        self, data: Data, replies: list[Reply], case_row: int
    ) -> ExtractedPrediction:
        """Read `$reply`. Answers beside it take precedence if they differ from those in it."""
        case = self._get_case(case_row)
        text = _join_texts(reply.text for reply in replies)
        variants, _ = self._reader.read_variants(case, replies)
        existing = self._reader.coerce_answers(case, self._get_answers(data))
        if any(lookup(variants.selected, name) != value for name, value in existing.items()):
            return ExtractedPrediction(_set_fields(data, existing), text, method="given")

        status: Status = "answered" if variants.selected else "unanswered"
        if data.get(UNANSWERED):
            has_failed = any(reply.failure for reply in replies) or not text.strip()
            if has_failed:
                status = "failed"
            return ExtractedPrediction(data, text, status, method="none")
        return self._apply_variants(data, {}, variants, text, status)

    def _extract_from_fields(self, data: Data, case_row: int) -> ExtractedPrediction:
        """Apply each rule to the text in its field. A number or a list is already an answer."""
        existing = self._get_answers(data)
        texts = {}
        for name in self._source_fields:
            if isinstance(existing.get(name), str):
                texts[name] = existing.pop(name)
        if not texts:
            return ExtractedPrediction(data)

        text = _join_texts(dict.fromkeys(texts.values()))
        variants, _ = self._reader.read_variants(
            self._get_case(case_row), [Reply(text)], texts=texts
        )
        status: Status = "answered" if variants.selected or existing else "unanswered"
        return self._apply_variants(data, existing, variants, text, status)

    def _apply_variants(
        self, data: Data, existing: Data, variants: AnswerVariants, text: str, status: Status
    ) -> ExtractedPrediction:
        """Return the prediction with each variant of its answers. `existing` takes precedence."""

        def merge_answers(answers: Data | None) -> Data:
            extracted = {name: lookup(answers, name) for name in self._answer_fields}
            merged = dict(data)
            if answers:
                merged.update(answers)
            elif not existing:
                merged[UNANSWERED] = NO_ANSWER_REASON
            return _set_fields(merged, extracted | existing)

        alternatives = None
        if variants.first != variants.last:
            alternatives = merge_answers(variants.first), merge_answers(variants.last)
        return ExtractedPrediction(
            data=merge_answers(variants.selected),
            reply=text,
            status=status,
            alternatives=alternatives,
            method=variants.method,
            without_inferred=merge_answers(None) if variants.method == "inferred" else None,
        )

    def _get_answers(self, data: Data) -> Data:
        """Return the answers that a prediction already has, by field."""
        values = {name: lookup(data, name) for name in self._answer_fields}
        return {name: value for name, value in values.items() if value is not None}

    def _copy_source_fields(self, data: Data) -> Data:
        """Overwrite each field that has `from` with its source, since it may be a copy of gold."""
        for name, source in self._source_fields.items():
            if name == source:
                continue
            if has_field(data, source):
                set_field(data, name, lookup(data, source))
            else:
                data = omit_fields(data, [name])
        return data

    def _get_case(self, row: int) -> Case | None:
        is_needed = self._choice_fields or self._reader.has_hooks
        if not is_needed or row == MISSING_INDEX:
            return None
        return self._cases[row]

    @cached_property
    def _cases(self) -> list[Case]:
        """The full cases if a hook needs them, and otherwise only their options."""
        cases = self._gold.read_cases()
        if self._reader.has_hooks:
            return list(cases)
        fields = [field.removesuffix(".text") for field in self._choice_fields]  # with the labels
        return [
            structs.replace(case, data=select_fields(case.data, fields), original={})
            for case in cases
        ]


def _join_texts(texts: Iterable[str]) -> str:
    return "\n\n".join(texts)


def _set_fields(data: Data, values: Data) -> Data:
    for name, value in values.items():
        set_field(data, name, value)
    return data


def _parse_replies(value: Any) -> list[Reply]:
    """Parse `$reply`: text, or a list with the text or the saved `Reply` for each prompt."""
    items = value if isinstance(value, list) else [value]
    return [_parse_reply(item) for item in items]


def _parse_reply(value: Any) -> Reply:
    if isinstance(value, dict):
        with suppress(msgspec.ValidationError, UnicodeEncodeError):
            return msgspec.convert(value, Reply)
    return Reply(as_text(value))
