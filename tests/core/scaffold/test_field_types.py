"""Field type inference, and the JSON Schemas, Croissant types and roles derived from it."""

import jsonschema
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchrun.auditing.fields import FieldSurvey
from benchrun.autodetect.field_types import infer_field_types
from benchrun.cards.croissant_fields import iter_leaves
from benchrun.scaffold.schemas import build_schema

JSON_VALUES = st.recursive(
    st.sampled_from([None, True, 1, 2.5, "a"]),
    lambda values: st.lists(values) | st.dictionaries(st.sampled_from("xyz"), values),
    max_leaves=8,
)


def test_values_are_retained_only_on_request():
    records = [{"tags": ["a"]}, {"tags": [None, "b"]}]
    items = infer_field_types(records).properties["tags"].items
    assert (items.type_counts, items.values) == ({"string": 2, "null": 1}, [])
    items = infer_field_types(records, retain_values=True).properties["tags"].items
    assert items.values == [((0, "tags", 0), "a"), ((1, "tags", 0), None), ((1, "tags", 1), "b")]


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([1, 2.5], {"type": "number"}),
        ([True, 1, None, []], {"type": ["array", "boolean", "integer", "null"]}),
        (
            [[1], "a"],
            {"anyOf": [{"type": "string"}, {"type": "array", "items": {"type": "integer"}}]},
        ),
        (
            [{"x": 1, "y": 1}, {"x": 2}],
            {
                "type": "object",
                "properties": {"x": {"type": "integer"}, "y": {"type": "integer"}},
                "required": ["x"],
            },
        ),
    ],
)
def test_schema_merges_types(values, expected):
    assert build_schema(infer_field_types(values)) == expected


@given(st.lists(JSON_VALUES, min_size=1, max_size=4))
def test_schema_accepts_its_source_values(values):
    validator = jsonschema.Draft202012Validator(build_schema(infer_field_types(values)))
    assert all(map(validator.is_valid, values))


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([1, 2.5, None], "Float"),
        (["2026-01-31", None], "Date"),
        (["2026-01-31", "soon"], "Text"),
        ([True, 1], "Text"),
        ([b"bytes", "a"], None),
        ([[1], 1], None),
        ([None], None),
    ],
)
def test_croissant_type_covers_all_values(values, expected):
    (leaf,) = iter_leaves(infer_field_types({"x": value} for value in values))
    assert leaf.type == expected


def test_survey_merges_entries_keyed_by_id():
    record = {"ids": ["p", "q"], "doses": {"p": {"mg": 1}, "q": {"mg": 2}}, "note": None}
    occurrences = FieldSurvey([record]).occurrences
    assert list(occurrences) == ["ids", "ids[]", "doses", "doses.*", "doses.*.mg"]
    paths = [occurrence.path for occurrence in occurrences["doses.*.mg"]]
    assert paths == [("doses", "p", "mg"), ("doses", "q", "mg")]
