"""Parses replies from every source: `run`, run directories, harness logs and plain files."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from string import ascii_uppercase
from typing import Any, NamedTuple

from msgspec import structs

from benchrun.benchmarks.blinding import build_prompt_view, build_view
from benchrun.benchmarks.job import Job
from benchrun.datatypes.benchmark import Answer, Benchmark
from benchrun.datatypes.choices import (
    NAMINGS,
    Choice,
    Naming,
    OptionResolver,
    get_case_options,
    infer_naming,
)
from benchrun.datatypes.labels import Labels, Reference
from benchrun.datatypes.prompts import Failure, Prompt, Reply
from benchrun.datatypes.records import Case
from benchrun.datatypes.values import Data, as_text, assign_field, lookup, make_hashable
from benchrun.extraction.expected import Expected
from benchrun.extraction.patterns import Pattern
from benchrun.extraction.replies import extract_answers, extract_program, extract_verbatim
from benchrun.extraction.spans import convert_answer
from benchrun.replies.defaults import (
    get_graded_json_fields,
    get_scale_maximum,
    get_verbatim_fields,
    scores_whole_text,
)
from benchrun.validation.gold import Gold

CHOICE_ANSWER = Answer(field="answer", gold="", kind="label")
"""The reply's field that names the selected option, when a plugin's prompt has `choices`."""


class AnswerVariants(NamedTuple):
    """A case's answers: those the rules select, and those from the first and the last matches."""

    selected: Data | None
    first: Data | None
    last: Data | None
    method: str = "none"
    """The `extraction_method` of `selected`."""


class _ReplyVariants(NamedTuple):
    """One reply with its `choice` and `answers` set, for each of the `AnswerVariants`."""

    selected: Reply
    first: Reply
    last: Reply
    method: str = "none"


class ReplyReader:
    """Parses replies with the `extract` rules (default: `auto`), then with `benchrun_parse`."""

    def __init__(self, job: Job, references: Sequence[Reference], gold: Gold | None) -> None:
        """If `gold` is `None`, an option's text is not converted to gold's name for the option."""
        self._job = job
        self._gold = gold
        benchmark = job.benchmark
        rules = benchmark.extract_prediction
        self._patterns = {rule.field: Pattern(rule, benchmark) for rule in rules if rule.pattern}
        self._first_match_fields = [rule.field for rule in rules if rule.match == "first"]
        self._fields = {
            reference.answer.field: _build_expected_answer(reference, benchmark, gold)
            for reference in references
        }
        self._code_fields = {rule.field for rule in rules if rule.code}
        self._verbatim_fields = get_verbatim_fields(benchmark)
        self._graded_json_fields = get_graded_json_fields(benchmark)
        self._scores_whole_text = scores_whole_text(benchmark)
        # The declared labels by their text. Empty unless the only answer is one of those labels.
        self._labels: Data = {}
        match list(self._fields.values()):
            case [expected] if expected.closed and expected.kind == "label":
                self._labels = {as_text(label): label for label in expected.labels}
        self._has_parse_hook = job.plugin.implements("benchrun_parse")
        self._has_prompt_hook = job.plugin.implements("benchrun_prompt")
        self.has_hooks = self._has_parse_hook or self._has_prompt_hook
        """Whether parsing a reply requires its full case."""

    def read(
        self, case: Case, replies: Sequence[Reply], prompts: Sequence[Prompt] | None = None
    ) -> tuple[Data | None, list[Reply]]:
        """Return the answers, if any, and each reply with its `choice`, `answers` or `failure`."""
        variants, parsed_replies = self.read_variants(case, replies, prompts)
        return variants.selected, parsed_replies

    def read_variants(
        self,
        case: Case | None,
        replies: Sequence[Reply],
        prompts: Sequence[Prompt] | None = None,
        texts: Mapping[str, str] | None = None,
    ) -> tuple[AnswerVariants, list[Reply]]:
        """Like `read`, but return all variants. `texts` overrides the reply's text per field."""
        choices = self._list_choices(case, prompts)
        if len(choices) != len(replies):
            return AnswerVariants(None, None, None), list(replies)

        fields = self._get_expected_fields(case)
        parsed_replies = [
            self._parse_reply(reply, reply_choices, fields, texts)
            for reply, reply_choices in zip(replies, choices, strict=True)
        ]
        selected = [parsed.selected for parsed in parsed_replies]
        first = [parsed.first for parsed in parsed_replies]
        last = [parsed.last for parsed in parsed_replies]
        answers = self._combine_answers(case, selected)
        # Call `benchrun_parse` again only for a variant that differs from the selected one.
        first_answers = answers if first == selected else self._combine_answers(case, first)
        last_answers = answers if last == selected else self._combine_answers(case, last)

        hook_has_answered = answers and self._has_parse_hook and choices == [None]
        if hook_has_answered and selected[0].failure == "unparsable":
            selected = [replace(selected[0], failure=None)]  # `benchrun_parse` succeeded

        method = _combine_methods([parsed.method for parsed in parsed_replies])
        if not answers:
            method = "none"
        elif method != "inferred" and answers != selected[0].answers:
            method = "plugin"  # a hook's answer stays `inferred` if derived from an inferred one
        return AnswerVariants(answers, first_answers, last_answers, method), selected

    def coerce_answers(self, case: Case | None, answers: Data) -> Data:
        """Convert already extracted answers to their field's type, such as `"1,250"` to 1250."""
        fields = self._get_expected_fields(case)
        return {name: convert_answer(value, fields[name]) for name, value in answers.items()}

    def _list_choices(
        self, case: Case | None, prompts: Sequence[Prompt] | None
    ) -> list[Mapping[str, Any] | None]:
        """Return the choices of each prompt, or `None` for a prompt that has none."""
        job = self._job
        if prompts is None and case and self._has_prompt_hook:
            prompts = job.plugin.build_prompts(build_prompt_view(job, case), case, job.context)
        if prompts is not None:
            return [prompt.choices for prompt in prompts]
        if self._labels:  # the choices of the default prompt are the declared labels
            return [{key: key for key in self._labels}]
        return [None]

    def _combine_answers(self, case: Case | None, replies: list[Reply]) -> Data | None:
        """Return the result of `benchrun_parse`, or else the answers of the only reply."""
        job = self._job
        if self._has_parse_hook and case:
            answers = job.plugin.parse_replies(replies, build_view(job, case), case, job.context)
            if answers is not None:
                return answers
        return replies[0].answers if len(replies) == 1 else None

    def _parse_reply(
        self,
        reply: Reply,
        choices: Mapping[str, Any] | None,
        fields: dict[str, Expected],
        texts: Mapping[str, str] | None,
    ) -> _ReplyVariants:
        if reply.failure:
            failed_reply = replace(reply, choice=None, probabilities=None)
            return _ReplyVariants(failed_reply, failed_reply, failed_reply)
        if choices and reply.choice is not None:  # the provider selected the choice
            reply = replace(reply, chosen_by_provider=True)
            reply = self._apply_choice(reply, reply.choice, choices, None)
            return _ReplyVariants(reply, reply, reply, "provider")

        if choices and not (self._labels or self._patterns):
            matches = extract_answers(reply.text, [_build_expected_choice(choices)])
            first = self._apply_choice(reply, matches.first.get(CHOICE_ANSWER.field), choices, None)
            last = self._apply_choice(reply, matches.last.get(CHOICE_ANSWER.field), choices, None)
            return _ReplyVariants(selected=last, first=first, last=last, method=matches.method)
        if choices and self._labels and any(key != as_text(text) for key, text in choices.items()):
            options = _build_expected_choice(choices).options  # the prompt maps labels to texts
            fields = {
                name: structs.replace(expected, options=options)
                for name, expected in fields.items()
            }

        if not texts:
            texts = self._split_reply(reply.text, fields)
        answers, first_answers, last_answers, method = self._find_answers(texts, fields)
        selected = self._apply_answers(reply, answers, choices)
        if first_answers == last_answers:  # the common case
            return _ReplyVariants(selected, selected, selected, method)
        first = self._apply_answers(reply, first_answers, choices)
        last = self._apply_answers(reply, last_answers, choices)
        return _ReplyVariants(selected, first, last, method)

    def _split_reply(self, text: str, fields: dict[str, Expected]) -> dict[str, str]:
        """Return each field's text: its member of a JSON reply if it is graded, or else `text`."""
        texts = dict.fromkeys(fields, text)
        for name in self._graded_json_fields:
            member = extract_verbatim(text, fields[name], accepts_json=True).last.get(name)
            texts[name] = "" if member is None else as_text(member)
        return texts

    def _find_answers(
        self, texts: Mapping[str, str], fields: dict[str, Expected]
    ) -> tuple[Data, Data, Data, str]:
        """Return the selected, first and last answers by field, and the method that found them."""
        fields_by_text: dict[str, list[Expected]] = {}
        results = []
        for name, text in texts.items():
            if name in self._patterns:
                results.append(self._patterns[name].extract_answers(text, fields[name]))
            elif name in self._code_fields:
                results.append(extract_program(text, fields[name]))
            elif name in self._verbatim_fields or self._scores_whole_text:
                # The default prompt asks for a text in JSON, so such a reply gives its field.
                accepts_json = self._scores_whole_text
                results.append(extract_verbatim(text, fields[name], accepts_json=accepts_json))
            else:
                fields_by_text.setdefault(text, []).append(fields[name])
        for text, text_fields in fields_by_text.items():
            results.append(extract_answers(text, text_fields))

        first: Data = {}
        last: Data = {}
        for result in results:
            first = first | result.first
            last = last | result.last
        if _normalize_answers(first, fields) == _normalize_answers(last, fields):
            first = last

        first_match_fields = self._first_match_fields
        selected = {name: value for name, value in last.items() if name not in first_match_fields}
        selected |= {name: first[name] for name in first_match_fields if name in first}
        methods = [result.method for result in results if result.first or result.last]
        return selected, first, last, _combine_methods(methods)

    def _apply_answers(
        self, reply: Reply, values: Data, choices: Mapping[str, Any] | None
    ) -> Reply:
        """Return `reply` with `values` as its answers, or marked as unparsable."""
        answers: Data = {}
        for name, value in values.items():
            assign_field(answers, name, value)
        if choices and len(self._fields) == 1:
            only_value = next(iter(values.values()), None)
            return self._apply_choice(reply, only_value, choices, answers)
        if not answers:
            return replace(reply, choice=None, answers=None, failure="unparsable")
        return replace(reply, choice=None, answers=answers, failure=None)

    def _apply_choice(
        self, reply: Reply, raw_choice: Any, choices: Mapping[str, Any], answers: Data | None
    ) -> Reply:
        """Return `reply` with its choice set. Case and spacing may differ; scoring reports that."""
        key = None if raw_choice is None else as_text(raw_choice)
        choice = key
        if key is not None and key not in choices:
            choice = Labels(choices).resolve_label(key)

        if choice not in choices:
            if not answers:
                return replace(reply, choice=None, answers=None, failure="unparsable")
            failure: Failure | None = "unparsable" if self._labels else None
            return replace(reply, choice=None, answers=answers, failure=failure)

        if key in self._labels:
            answers = {}
            assign_field(answers, next(iter(self._fields)), self._labels[key])
        return replace(reply, choice=choice, answers=answers)

    def _get_expected_fields(self, case: Case | None) -> dict[str, Expected]:
        """Return what to expect in each field of the reply, given the options of `case`."""
        options = get_case_options(case.data, self._job.benchmark.choices) if case else []
        if not options:
            return self._fields
        fields = dict(self._fields)
        first_key = options[0].key
        is_numbered = first_key is not None and first_key.isdecimal()
        for name, naming in self._namings.items():
            kind = fields[name].answer.kind  # an option index is a label, not a number
            fields[name] = structs.replace(
                fields[name],
                kind=kind,
                options=OptionResolver(options, naming),
                has_numbered_options=is_numbered,
            )
        return fields

    @cached_property
    def _namings(self) -> dict[str, Naming]:
        """For each field whose gold value is an option, how gold refers to options."""
        namings = {}
        choices = self._job.benchmark.choices
        for name, expected in self._fields.items():
            if self._gold and expected.answer.kind in ("label", "list"):
                field = expected.answer.gold
                cases = (case.data for case in self._gold.read_cases())
                pairs = ((get_case_options(case, choices), lookup(case, field)) for case in cases)
                naming = infer_naming(pairs)
                if naming:
                    namings[name] = naming
        return namings


def _combine_methods(methods: Sequence[str]) -> str:
    """Return one method for several answers: `inferred` if any is, or else the first one's."""
    if "inferred" in methods:
        return "inferred"
    return methods[0] if methods else "none"


def _build_expected_answer(
    reference: Reference, benchmark: Benchmark, gold: Gold | None
) -> Expected:
    answer = reference.answer
    # If all gold values are numbers, compare numerically even though the metric takes any label.
    is_number = answer.kind == "label" and reference.cell_kind == "number"
    return Expected(
        answer=answer,
        kind="number" if is_number and not reference.is_declared else answer.kind,
        labels=reference.labels,
        classes=reference.has_classes,
        closed=reference.is_declared,
        is_probability=any(
            metric.takes == "probability" for metric in benchmark.metrics_of(answer)
        ),
        is_grade=any(metric.takes == "grade" for metric in benchmark.metrics_of(answer)),
        scale_maximum=get_scale_maximum(reference, benchmark, gold),
    )


def _build_expected_choice(choices: Mapping[str, Any]) -> Expected:
    """Return the expected answer to a prompt with `choices`: an option's key or its text."""
    # The prompt shows keys, so use a position past "Z", which has no letter.
    keyed_options = [Choice(len(ascii_uppercase), key, text) for key, text in choices.items()]
    options = OptionResolver(keyed_options, NAMINGS["key"])
    keys = Labels(choices)
    return Expected(
        answer=CHOICE_ANSWER, kind="label", labels=keys, classes=True, closed=True, options=options
    )


def _normalize_answers(answers: Data, fields: Mapping[str, Expected]) -> Data:
    """Return `answers` normalized so that variants of the same label compare equal."""
    return {
        name: make_hashable(fields[name].labels.resolve_label(value))
        for name, value in answers.items()
    }
