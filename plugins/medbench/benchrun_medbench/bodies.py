"""Read request bodies without parsing the same text twice.

Bodies are nearly all of a release's 450 MB and are highly repetitive, so each is split in two:

- The *evidence* is the value of `state.context`. All requests of a parent share it.
- The *frame* is the text before and after the evidence. It has the task, the options and the
  question, and is often identical across a dataset's parents.

Each distinct evidence and frame is stored, parsed and hashed once. A body without `state.context`
consists of a frame only.
"""

import hashlib
import json
import math
import os
import re
from collections.abc import Iterable, Iterator
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import msgspec

import benchrun

_REFERENCE_KEYS = (
    "gold",
    "gold_label",
    "acceptable_labels",
    "option_scores",
    "correct_answer",
    "correct_option",
)
# In nested evidence, "label" may be a drug label and "answer" a patient's answer. These two keys
# therefore count as references only in the body, its `state` and its question.
_TOP_LEVEL_REFERENCE_KEYS = (*_REFERENCE_KEYS, "label", "answer")
_ANY_REFERENCE_KEY = frozenset(_TOP_LEVEL_REFERENCE_KEYS)

_EVIDENCE_KEY = re.compile(r'"context"\s*:\s*')
_EVIDENCE_PATH = ("body", "state", "context")
# Replaces the evidence while a frame is parsed. It is random so that no body contains it.
_PLACEHOLDER = f'"{os.urandom(16).hex()}"'
_PARSE_ERRORS = (ValueError, RecursionError, msgspec.DecodeError)
_raw_decode = json.JSONDecoder().raw_decode


class Question(msgspec.Struct, frozen=True):
    """A body's `questions.decision`."""

    type: str = ""
    instructions: str = ""
    criteria: dict[str, str] = {}


class BodyInspection(NamedTuple):
    """The properties of a body that the invariants check."""

    sha256: str | None
    """The hash of `json.dumps(body, ensure_ascii=False)`, or `None` if the body is invalid."""
    reference_fields: tuple[str, ...]
    """The dotted paths of the fields that are named like a reference."""


class Frame:
    """The text of a body before and after its evidence."""

    def __init__(self, before: str, after: str | None) -> None:
        """Create a frame. For a body without evidence, `before` is the body and `after` is None."""
        self.before = before
        self.after = after or ""
        self._has_evidence = after is not None

    def insert_evidence(self, evidence: str) -> str:
        """Return the complete body, with `evidence` between `before` and `after`."""
        return f"{self.before}{evidence}{self.after}"

    def get_placeholder_json(self) -> str:
        """Return the body as JSON text, with a placeholder for its evidence."""
        return self.insert_evidence(_PLACEHOLDER if self._has_evidence else "")

    @cached_property
    def encloses_state_context(self) -> bool:
        """Whether the placeholder is the value of `state.context`, not of another `context` key."""
        try:
            return _decode_state(self.get_placeholder_json()).state.context == _PLACEHOLDER.strip(
                '"'
            )
        except _PARSE_ERRORS:
            return False

    @cached_property
    def canonical_parts(self) -> tuple[bytes, bytes, bool]:
        """`before` and `after` as canonical JSON, and whether they contain a reference field."""
        value = _decode_keeping_floats(self.get_placeholder_json())
        before, _, after = _encode_canonical_json(value).partition(_PLACEHOLDER.encode())
        return before, after, any(_find_reference_fields(value, ("body",)))


# The cache must hold the frames of one parent's requests, and all 120 shuffles of five options.
_get_shared_frame = lru_cache(maxsize=256)(Frame)


def split_body(body: str, evidence_hint: str = "") -> tuple[Frame, str]:
    """Return a body's frame and evidence. Parsing is skipped if `evidence_hint` matches."""
    if key_match := _EVIDENCE_KEY.search(body):
        start = key_match.end()
        if evidence_hint and body.startswith(evidence_hint, start):
            evidence = evidence_hint
        else:
            evidence = body[start : _find_value_end(body, start)]
        frame = _get_shared_frame(body[:start], body[start + len(evidence) :])
        if evidence and frame.encloses_state_context:
            return frame, evidence
    return Frame(body, None), ""


def _find_value_end(text: str, start: int) -> int:
    """Return the end index of the JSON value at `start`, or `start` if it is invalid."""
    try:
        return _raw_decode(text, start)[1]
    except _PARSE_ERRORS:
        return start


def inspect_bodies(bodies: Iterable[str]) -> Iterator[BodyInspection]:
    """Yield the hash and the reference fields of each body of one parent."""
    evidence = ""
    # Reuse the hash state at the end of the evidence: consecutive bodies usually share that prefix.
    hashed_prefix = None
    prefix_hash = hashlib.sha256()
    evidence_has_reference = False
    for body in bodies:
        frame, evidence = split_body(body, evidence)
        try:
            before, after, frame_has_reference = frame.canonical_parts
            if hashed_prefix != (before, evidence):
                canonical_evidence, evidence_has_reference = _canonicalize_evidence(evidence)
                hashed_prefix = (before, evidence)
                prefix_hash = hashlib.sha256(before + canonical_evidence)
            digest = prefix_hash.copy()
            digest.update(after)
            fields: tuple[str, ...] = ()
            if frame_has_reference or evidence_has_reference:
                fields = tuple(_find_reference_fields(_decode_keeping_floats(body), ("body",)))
            yield BodyInspection(digest.hexdigest(), fields)
        except _PARSE_ERRORS:
            yield BodyInspection(None, ())


def _canonicalize_evidence(evidence: str) -> tuple[bytes, bool]:
    """Return the evidence as canonical JSON, and whether it contains a reference field."""
    if not evidence:
        return b"", False
    value = _decode_keeping_floats(evidence)
    return _encode_canonical_json(value), any(_find_reference_fields(value, _EVIDENCE_PATH))


def _format_python_float(text: str) -> msgspec.Raw:
    """Format a float as Python does: `1e-05`, where msgspec would write `0.00001`."""
    number = float(text)
    if not math.isfinite(number):
        raise ValueError(f"{text} is too large for a float")
    return msgspec.Raw(repr(number))


_decode_keeping_floats = msgspec.json.Decoder(float_hook=_format_python_float).decode


def _encode_canonical_json(value: Any) -> bytes:
    """Return the bytes of `json.dumps(value, ensure_ascii=False)`, several times faster."""
    return msgspec.json.format(msgspec.json.encode(value), indent=0)


def _find_reference_fields(value: Any, path: tuple[str, ...]) -> Iterator[str]:
    """Yield the dotted path of each field in `value` that is named like a reference."""
    if isinstance(value, dict):
        if not _ANY_REFERENCE_KEY.isdisjoint(value):
            is_top_level = len(path) <= 2 or path == ("body", "questions", "decision")
            keys = _TOP_LEVEL_REFERENCE_KEYS if is_top_level else _REFERENCE_KEYS
            yield from (".".join((*path, key)) for key in keys if key in value)
        children: Any = value.items()
    elif isinstance(value, list):
        children = enumerate(value)
    else:
        return
    for key, child in children:
        if type(child) is dict or type(child) is list:
            yield from _find_reference_fields(child, (*path, str(key)))


# `lru_cache` would read the whole body to hash it, whereas this cache is keyed by identity.
@benchrun.cache_per_case
def parse_question(body: str) -> Question:
    """Return the question in `body`. An invalid question has no type and no criteria."""
    # `questions` is usually the last key, so first try to parse only the text from that key on.
    start = body.rfind(', "questions": ') + len(",")
    for text in ("{" + body[start:], body):
        try:
            return _decode_questions(text).questions.decision
        except _PARSE_ERRORS:
            continue
    return Question()


class _Questions(msgspec.Struct):
    decision: Question


class _BodyWithQuestions(msgspec.Struct):
    questions: _Questions


class _State(msgspec.Struct):
    context: str


class _BodyWithState(msgspec.Struct):
    state: _State


_decode_questions = msgspec.json.Decoder(_BodyWithQuestions).decode
_decode_state = msgspec.json.Decoder(_BodyWithState).decode
