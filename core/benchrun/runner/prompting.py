"""Build each case's prompts from its blinded view."""

import copy
import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from msgspec import structs

from benchrun.benchmarks.blinding import build_prompt_view
from benchrun.benchmarks.job import Job
from benchrun.config.graded_metrics import read_template_file
from benchrun.datatypes.benchmark import Extraction
from benchrun.datatypes.choices import Choice
from benchrun.datatypes.fields import omit_fields
from benchrun.datatypes.findings import UsageError
from benchrun.datatypes.labels import KIND_DESCRIPTIONS, Labels, Reference, get_value_kind
from benchrun.datatypes.prompts import Prompt, outline, strict_object
from benchrun.datatypes.records import Case
from benchrun.datatypes.templates import find_template_variables, render_template
from benchrun.datatypes.values import Data, as_text, assign_field, show
from benchrun.readers.sources import PathLike
from benchrun.replies.closed_choice import ClosedChoice
from benchrun.replies.defaults import get_verbatim_fields
from benchrun.replies.hidden_options import get_hidden_options
from benchrun.replies.reader import CHOICE_ANSWER

_JSON_TYPES = {"text": "string", "number": "number", "boolean": "boolean"}
_TYPE_DESCRIPTIONS = {
    kind: KIND_DESCRIPTIONS[kind] for kind in ("list", "mapping", "number", "boolean")
}
_MAX_ENUM_VALUES = 1000  # the limit of OpenAI's structured output


class PromptTemplate:
    """The Jinja template in the `--prompt` file. It is rendered in a sandbox."""

    def __init__(self, path: PathLike) -> None:
        self.name = os.fspath(path)
        self.source = read_template_file(Path(path), f"the prompt file {self.name}")
        if not find_template_variables(self.source, self.name) - {"instructions"}:
            hint = "reference a visible field, as {{ NAME }}"
            raise UsageError(f"the template {self.name} uses no case field; {hint}")

    def apply(self, prompt: Prompt, view: Data) -> Prompt:
        """Return `prompt` with the rendered template as its only message, without a system one."""
        defaults = {"instructions": prompt.system, "prompt": prompt.text, "choices": prompt.choices}
        variables = defaults | {"case": view} | view
        text = render_template(self.source, self.name, variables)
        return replace(prompt, text=text, instructions="", shape="")


class PromptBuilder:
    """Builds prompts, with the `benchrun_prompt` hook or else in the default format.

    Attributes:
        rules: The `extract` rules whose patterns the default prompt asks a reply to match.
    """

    def __init__(
        self,
        job: Job,
        references: Sequence[Reference],
        template: PromptTemplate | None,
        rules: Sequence[Extraction],
    ) -> None:
        self._job = job
        self._template = template
        # One for each answer field, though several metrics may score the same field.
        references_by_field = {reference.answer.field: reference for reference in references}
        self._references = list(references_by_field.values())
        self._choice = ClosedChoice(job.benchmark)
        self.rules = rules

    def build_prompts(self, case: Case) -> list[Prompt]:
        job = self._job
        view = build_prompt_view(job, case)
        hook_prompts = job.plugin.build_prompts(view, case, job.context)
        if hook_prompts is None:
            prompts = [self._build_default_prompt(view, case)]
        else:
            prompts = [_add_default_format(prompt) for prompt in hook_prompts]

        if len(prompts) != 1:
            view = {}  # the input of one request may leak the answer to another
        if self._template:
            prompts = [self._template.apply(prompt, view) for prompt in prompts]
        return [replace(prompt, case=view) for prompt in prompts]

    def _build_default_prompt(self, view: Data, case: Case) -> Prompt:
        """Return a prompt with the instructions, the reply format and each visible field."""
        job = self._job
        hidden_options = get_hidden_options(job, case)
        if not (view or hidden_options):
            hint = "list the input fields under `visible`"
            raise UsageError(f"the case {case.id} has no visible field; {hint}")

        instructions = job.benchmark.instructions
        references = self._references
        choices = self._choice.get_choices(view, hidden_options)
        options = self._choice.get_options(view, hidden_options)
        if hidden_options:
            shown_options = options or _index_by_default_key(hidden_options)
            view = _replace_option_fields(view, job.benchmark.choices, shown_options)
        elif options:
            view = _add_option_keys(view, job.benchmark.choices, options)
        if options:
            references = [self._restrict_to_options(reference, options) for reference in references]

        if self.rules:  # their patterns would not match JSON
            shape = "End your reply with your answer, in a form that fits this regular expression: "
            shape += " and ".join(rule.pattern or "" for rule in self.rules)
            return Prompt(outline(view), instructions, shape)
        answer_fields = {reference.answer.field for reference in references}
        if get_verbatim_fields(job.benchmark) == answer_fields:
            return Prompt(outline(view), instructions)  # the whole reply is the answer

        shape = self._describe_json_reply(references)
        properties = {
            reference.answer.field: _build_answer_schema(reference) for reference in references
        }
        return Prompt(
            text=outline(view),
            instructions=instructions,
            shape=shape,
            schema=strict_object(properties) if all(properties.values()) else None,
            choices=choices,
        )

    def _describe_json_reply(self, references: Sequence[Reference]) -> str:
        """Return the instruction to reply with a JSON object that has each answer field."""
        lines = [
            f"- {show(reference.answer.field, 200)}: {self._describe_field(reference)}"
            for reference in references
        ]
        shape = "Reply with one JSON object and nothing else. It has:\n" + "\n".join(lines)

        prediction_schema = self._job.plugin.schemas.get("prediction")
        needs_schema = any(reference.answer.kind in (None, "mapping") for reference in references)
        if prediction_schema and needs_schema:
            document = prediction_schema.documents[prediction_schema.path]
            shape += f"\nIt must fit this JSON Schema: {as_text(document)}"
        return shape

    def _restrict_to_options(
        self, reference: Reference, options: Mapping[str, Choice]
    ) -> Reference:
        """Return `reference` with one case's `options` as its declared labels."""
        if reference.answer.field in self._choice.probabilities:
            return reference
        labels = Labels(map(self._choice.get_label, options))
        return structs.replace(reference, labels=labels, is_declared=True)

    def _describe_field(self, reference: Reference) -> str:
        """Return the prompt's description of the value that an answer field expects."""
        field = reference.answer.field
        if field not in self._choice.probabilities:
            return _describe_answer(reference)
        key = self._choice.probabilities[field]
        event = "your answer is right" if key is None else f"the answer is {show(key)}"
        return f"the probability that {event}, from 0 to 1"


def _add_option_keys(view: Data, fields: Sequence[str], options: Mapping[str, Choice]) -> Data:
    """Return `view` with the options as a mapping, keyed by what a reply must answer."""
    if all(key in (option.key, as_text(option.text)) for key, option in options.items()):
        return view
    if len(fields) > 1:
        return _replace_option_fields(view, fields, options)
    view = copy.deepcopy(view)
    assign_field(view, fields[0], {key: option.text for key, option in options.items()})
    return view


def _replace_option_fields(
    view: Data, fields: Sequence[str], options: Mapping[str, Choice]
) -> Data:
    """Return `view` with one field, `options`, instead of `fields`."""
    other_fields: Data = omit_fields(view, list(fields))
    return other_fields | {"options": {key: option.text for key, option in options.items()}}


def _index_by_default_key(options: Sequence[Choice]) -> dict[str, Choice]:
    return {option.key or option.letter or str(option.position + 1): option for option in options}


def _add_default_format(prompt: Prompt) -> Prompt:
    """Add the default reply format to a plugin's closed choice, unless it defines one."""
    if not prompt.choices:
        return prompt
    key_schema = {"type": "string", "enum": list(prompt.choices)}
    keys = as_text(key_schema["enum"])
    shape = f'Reply with {{"answer": KEY}} and nothing else. KEY is one of {keys}.'
    schema = prompt.schema or strict_object({CHOICE_ANSWER.field: key_schema})
    return replace(prompt, shape=prompt.shape or shape, schema=schema)


def _describe_answer(reference: Reference) -> str:
    """Describe an answer's type. Undeclared labels are omitted, because they would leak gold."""
    kind = reference.answer.kind
    value_kind = reference.cell_kind if kind in ("label", None) else kind
    type_description = _TYPE_DESCRIPTIONS.get(value_kind, "your answer")
    if not reference.is_declared:
        return type_description
    labels = ", ".join(json.dumps(label, ensure_ascii=False) for label in reference.labels)
    return f"one of {labels}" if kind == "label" else f"{type_description} of values from {labels}"


def _build_answer_schema(reference: Reference) -> Data | None:
    """Return the JSON Schema of an answer, or `None` if structured output cannot express it."""
    kind = reference.answer.kind
    item: Data = {"type": _JSON_TYPES.get(reference.cell_kind, "string")}
    if reference.is_declared and len(reference.labels) <= _MAX_ENUM_VALUES:
        item = {"type": _get_label_types(reference), "enum": list(reference.labels)}
    elif kind == "list" and len(reference.labels):
        item = {"type": _get_label_types(reference)}

    if not all(item.values()):
        return None
    if kind == "list":
        return {"type": "array", "items": item}
    if kind in ("label", "number"):
        return item
    return None


def _get_label_types(reference: Reference) -> str | list[str] | None:
    """Return the JSON Schema `type` of the labels, or `None` if one is not a scalar."""
    types = sorted({_JSON_TYPES.get(get_value_kind(label), "") for label in reference.labels})
    if "" in types:
        return None
    return types[0] if len(types) == 1 else types
