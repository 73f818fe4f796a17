"""Generate the rows of each variant of a question, for `benchrun build`."""

from collections.abc import Iterator
from string import ascii_uppercase
from typing import NamedTuple

from benchrun_medbench.cases import get_accepted_labels
from benchrun_medbench.layout import (
    ABSTAIN,
    ABSTENTION_FAMILY,
    LETTERS,
    MIN_OPTIONS_FOR_NONE,
    NONE,
    NUMBERS,
    OBS,
    SHUFFLED,
    Data,
    encode_json,
    hash_text,
)
from benchrun_medbench.questions import SourceQuestion

NONE_TEXT = "None of the other options is right."
ABSTAIN_TEXT = "Abstain: make no decision on this case."


class VariantRows(NamedTuple):
    """The rows that one parent adds to the three files of one variant."""

    requests: list[Data]
    answers: list[Data]
    mapping: Data


def generate_variants(
    question: SourceQuestion, model: str, seed: int
) -> Iterator[tuple[str, VariantRows]]:
    """Yield the name and rows of every variant for which the question is eligible."""
    options = question.options
    identity = {label: label for label in options}
    numbered = {str(number): label for number, label in enumerate(options, 1)}
    shuffled = dict(zip(options, _shuffle_labels(question, seed), strict=True))
    yield LETTERS, _build_choice_rows(question, model, identity, options)
    yield NUMBERS, _build_choice_rows(question, model, numbered, options)
    yield SHUFFLED, _build_choice_rows(question, model, shuffled, options)
    yield OBS, _build_obs_rows(question, model)
    if question.family != ABSTENTION_FAMILY:
        return
    accepted_labels = get_accepted_labels(question.reference)
    if len(options) >= MIN_OPTIONS_FOR_NONE and len(accepted_labels) == 1:
        rows = _build_choice_rows(
            question, model, identity, options | {accepted_labels[0]: NONE_TEXT}
        )
        yield (
            NONE,
            rows._replace(answers=[{"id": question.id, "gold": {"label": accepted_labels[0]}}]),
        )
    abstain_label = ascii_uppercase[len(options)]
    rows = _build_choice_rows(
        question,
        model,
        identity | {abstain_label: abstain_label},
        options | {abstain_label: ABSTAIN_TEXT},
    )
    yield ABSTAIN, rows._replace(mapping=rows.mapping | {"none_id": abstain_label})


def _shuffle_labels(question: SourceQuestion, seed: int) -> list[str]:
    """Return the canonical labels in an order other than the original.

    Sorting by a hash, unlike `random`, depends neither on other questions nor on the Python
    version.
    """
    labels = list(question.options)
    attempt = 0
    while True:
        salt = [seed, question.dataset, question.id, attempt]
        sort_keys = {label: hash_text(encode_json([*salt, label])) for label in labels}
        shuffled = sorted(labels, key=sort_keys.__getitem__)
        if shuffled != labels:
            return shuffled
        attempt += 1


def _build_choice_rows(
    question: SourceQuestion, model: str, to_canonical: dict[str, str], texts: dict[str, str]
) -> VariantRows:
    """Build a choice variant. `texts` is keyed by canonical label."""
    to_display = {label: display_label for display_label, label in to_canonical.items()}
    criteria = {display_label: texts[label] for display_label, label in to_canonical.items()}
    decision = {"type": "choice", "instructions": question.text, "criteria": criteria}
    return VariantRows(
        [_build_request(question, question.id, model, criteria, decision)],
        [{"id": question.id, "gold": _relabel_reference(question.reference, to_display)}],
        {
            "parent_id": question.id,
            "display_to_canonical": to_canonical,
            "canonical_to_display": dict(sorted(to_display.items())),
        },
    )


def _build_obs_rows(question: SourceQuestion, model: str) -> VariantRows:
    """Build the OBS variant: one true-or-false query for each option."""
    query_ids = {label: f"{question.id}::option={label}" for label in question.options}
    rows = VariantRows([], [], {"parent_id": question.id, "option_to_query_id": query_ids})
    for label, text in question.options.items():
        decision = {
            "type": "noul",
            "instructions": f"{question.text}\nJudge only this option: {text}",
            "criteria": {
                "true": f"This option is a right answer: {text}",
                "false": f"This option is not a right answer: {text}",
            },
        }
        gold = {"label": encode_json(label in get_accepted_labels(question.reference))}
        rows.requests.append(
            _build_request(question, query_ids[label], model, question.options, decision)
        )
        rows.answers.append({"id": query_ids[label], "parent_id": question.id, "gold": gold})
    return rows


def _build_request(
    question: SourceQuestion, request_id: str, model: str, options: Data, decision: Data
) -> Data:
    evidence = {} if question.context is None else {"context": question.context}
    state = {"task": question.text, **evidence, "options": options}
    body = {"model": model, "state": state, "questions": {"decision": decision}}
    digest = hash_text(encode_json(body))
    return {"id": request_id, "parent_id": question.id, "body": body, "request_sha256": digest}


def _relabel_reference(reference: Data, to_display: dict[str, str]) -> Data:
    """Convert a reference from canonical labels to displayed labels."""
    ((form, value),) = reference.items()
    if form == "label":
        return {form: to_display[value]}
    if form == "option_scores":
        return {
            form: {
                display_label: value[label]
                for label, display_label in to_display.items()
                if label in value
            }
        }
    return {form: [to_display[label] for label in value]}
