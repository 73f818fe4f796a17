"""`new --from` drafts the field that states a problem as visible, and no solution or test."""

import pytest

import benchrun

MATH = {"problem": "Halve 1.", "solution": "Divide by 2.", "answer": r"\frac{1}{2}"}
CODE = {"text": "Define f.", "code": "def f(): return 1", "test_list": ["assert f() == 1"]}


@pytest.mark.parametrize(("record", "expected"), [(MATH, ["problem"]), (CODE, ["text"])])
def test_problem_field_is_visible(record, expected):
    records = [{"id": f"c{index}", **record} for index in range(4)]
    project = benchrun.new("demo", data=records, yaml_only=True)
    assert benchrun.describe(project.declaration).visible == expected
