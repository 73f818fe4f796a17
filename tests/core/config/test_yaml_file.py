"""`benchrun.read_yaml`."""

import json
from pathlib import Path

import pytest

import benchrun
from helpers import write_file


def test_json_surrogate_pair_is_decoded():
    data = {"\N{THERMOMETER}": ["Fever \N{FACE WITH THERMOMETER}?"]}
    assert benchrun.read_yaml(Path(write_file("a.json", json.dumps(data)))).data == data


@pytest.mark.parametrize(
    ("name", "text", "reason"),
    [
        ("a.json", '{"a": 1,\n"b": "\\ud83e"}', "lone surrogate"),
        ("a.json", '{"a": 1\n"b": 2}', "not valid JSON"),
        ("a.yaml", "a: 1\n---\na: 2\n", "a second document"),
    ],
)
def test_parse_error_reports_line_and_reason(name, text, reason):
    with pytest.raises(benchrun.DataError) as caught:
        benchrun.read_yaml(Path(write_file(name, text)))
    (finding,) = caught.value.findings
    assert finding.line == 2
    assert reason in finding.message
