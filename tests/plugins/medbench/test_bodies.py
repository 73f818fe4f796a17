"""Splitting a body into frame and evidence agrees with the standard library's JSON parser."""

import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import benchrun
from benchrun_medbench.bodies import inspect_bodies, parse_question
from benchrun_medbench.rows import read_requests
from helpers import write_file
from plugins.medbench.medbench_helpers import hash_bytes

QUESTION = {"type": "choice", "instructions": "Which?", "criteria": {"A": "apple"}}
DECOY_STATE = {"a": 1, "questions": {"decision": QUESTION | {"type": "noul"}}}
STATE = {"a": 1e-05, "context": {"c": [12, "µg"]}, "b": ["°C"]}
BODY = {"model": "m", "state": STATE, "questions": {"decision": QUESTION}}
BODY_JSON = json.dumps(BODY, ensure_ascii=False)
KEYS = st.sampled_from(["a", "context", "gold", "decision", "questions", '"}', 'x"context'])
VALUES = st.recursive(
    st.sampled_from([None, 1, 12, 1e-05, 1e16, 10**30, "", '"context": ', ', "questions": '])
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=5,
)


def compute_protocol_hash(text):
    return hash_bytes(json.dumps(json.loads(text), ensure_ascii=False).encode())


def find_gold_fields(value, path="body"):
    """Return the dotted path of every key named gold."""
    if isinstance(value, list):
        value = dict(enumerate(value))
    if not isinstance(value, dict):
        return set()
    nested = [find_gold_fields(item, f"{path}.{key}") for key, item in value.items()]
    return {f"{path}.gold" for key in value if key == "gold"}.union(*nested)


@given(
    st.lists(st.tuples(st.dictionaries(KEYS, VALUES, max_size=2), VALUES), max_size=4),
    st.booleans(),
    st.sampled_from([(", ", ": "), (",", ":"), (" , ", " : ")]),
)
def test_inspect_bodies_matches_stdlib_hashes_and_reference_fields(
    changes, ensure_ascii, separators
):
    bodies = [
        BODY | {"state": STATE | state, "questions": questions} for state, questions in changes
    ]
    texts = tuple(
        json.dumps(body, ensure_ascii=ensure_ascii, separators=separators) for body in bodies
    )
    actual = [
        (inspection.sha256, set(inspection.reference_fields))
        for inspection in inspect_bodies(texts)
    ]
    assert actual == [
        (compute_protocol_hash(text), find_gold_fields(json.loads(text))) for text in texts
    ]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        pytest.param("1e-05", "0.00001", id="float-in-the-frame"),
        pytest.param("12", "1.20e1", id="float-in-the-evidence"),
        pytest.param("µ", "\\u00b5", id="escape-in-the-evidence"),
        pytest.param('"context"', '"\\u0063ontext"', id="escape-in-the-key"),
        pytest.param('"b"', '"a"', id="key-before-and-after-the-evidence"),
        pytest.param('"b"', '"context"', id="evidence-twice"),
        pytest.param('"questions"', '"state"', id="state-twice"),
        pytest.param('"m"', '{"context": 1}', id="context-outside-the-state"),
        pytest.param("1e-05", '{"context": 1}', id="context-deeper-in-the-state"),
        pytest.param("}}}}", "}}} }", id="space"),
    ],
)
def test_body_hash_ignores_json_formatting(old, new):
    text = BODY_JSON.replace(old, new)
    assert text != BODY_JSON
    hashes = [inspection.sha256 for inspection in inspect_bodies((BODY_JSON, text, BODY_JSON))]
    assert hashes == [
        hash_bytes(BODY_JSON.encode()),
        compute_protocol_hash(text),
        hash_bytes(BODY_JSON.encode()),
    ]


def test_evidence_with_common_prefix_is_not_reused():
    texts = tuple(json.dumps({"state": {"context": number}}) for number in (1, 12, 12.5))
    assert [inspection.sha256 for inspection in inspect_bodies(texts)] == [
        hash_bytes(text.encode()) for text in texts
    ]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        pytest.param("1e-05", "NaN", id="nan-in-the-frame"),
        pytest.param("12", "NaN", id="nan-in-the-evidence"),
        pytest.param("12", "1e999", id="infinity"),
        pytest.param("µ", "\\ud800", id="lone-surrogate"),
        pytest.param('"b"', "1", id="number-as-key"),
        pytest.param("}}}}", "}}}", id="truncated"),
    ],
)
def test_non_strict_json_body_has_no_hash(old, new):
    hashes = [
        inspection.sha256
        for inspection in inspect_bodies((BODY_JSON, BODY_JSON.replace(old, new), BODY_JSON))
    ]
    assert hashes == [hash_bytes(BODY_JSON.encode()), None, hash_bytes(BODY_JSON.encode())]


@pytest.mark.parametrize(
    ("old", "new", "fields"),
    [
        pytest.param('"b"', '"g\\u006fld"', ("body.state.gold",), id="escaped"),
        pytest.param('"type"', '"answer"', ("body.questions.decision.answer",), id="question"),
        pytest.param('"model"', '"label"', ("body.label",), id="top-level"),
        pytest.param('"c"', '"gold"', ("body.state.context.gold",), id="evidence"),
        pytest.param('"c"', '"label"', (), id="a-drugs-label-in-the-evidence"),
    ],
)
def test_inspect_bodies_finds_reference_fields(old, new, fields):
    inspections = inspect_bodies((BODY_JSON, BODY_JSON.replace(old, new), BODY_JSON))
    assert [inspection.reference_fields for inspection in inspections] == [(), fields, ()]


@pytest.mark.parametrize(
    "body",
    [
        pytest.param(BODY | {"state": DECOY_STATE}, id="decoy-before"),
        pytest.param({"questions": BODY["questions"], "state": DECOY_STATE}, id="decoy-after"),
        pytest.param(BODY | {"more": DECOY_STATE}, id="decoy-in-another-field"),
        pytest.param(BODY | {'x"questions': DECOY_STATE["questions"]}, id="decoy-in-a-key"),
    ],
)
def test_parse_question_ignores_nested_questions_key(body):
    assert parse_question(json.dumps(body)).type == "choice"


def read_request_lines(*lines):
    write_file("rows.jsonl", "".join(f"{line}\n" for line in lines))
    return read_requests(benchrun.Source(role="gold", name="rows", path=Path("rows.jsonl")), {})


def make_request_line(body, request_id="q", before="", after=""):
    id_fields = f'"id": "{request_id}", "parent_id": "q", "request_sha256": "{"0" * 64}"'
    return f'{{{id_fields}, {before}"body": {body}{after}}}'


@pytest.mark.parametrize("field", ['"x": "{"', '"x": "}"', '"x": {"body": {}}'])
def test_request_body_is_preserved_verbatim(field):
    reformatted = (
        BODY_JSON.replace("1e-05", "0.00001").replace('": ', '" :').replace("µ", "\\u00b5")
    )
    rows = read_request_lines(
        make_request_line(BODY_JSON, "a", before=f"{field}, "),
        make_request_line(reformatted, "b", after=f", {field}"),
    )
    assert [row.get_body() for row in rows.parents["q"]] == [BODY_JSON, reformatted]


def test_requests_of_parent_share_evidence_object():
    other_body = BODY_JSON.replace("Which?", "What?")
    first, second = read_request_lines(
        make_request_line(BODY_JSON, "a"), make_request_line(other_body, "b")
    ).parents["q"]
    assert first.evidence == '{"c": [12, "µg"]}'.encode()
    assert second.evidence is first.evidence


@pytest.mark.parametrize(
    "body", ["[]", "null", json.dumps(BODY_JSON)], ids=["list", "null", "text"]
)
def test_non_object_body_is_schema_error(body):
    (error,) = read_request_lines(make_request_line(body, before=f'"x": {BODY_JSON}, ')).errors
    assert (error.check, error.message[:5]) == ("gold.schema", "body:")
