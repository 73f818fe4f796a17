"""The built-in benchmarks pass the suite that any plugin gets, and their audit."""

import re

import pytest

import benchrun
from benchrun.testing import conformance
from helpers import ROOT

TestCcip = conformance("ccip")
TestCmesi = conformance("cmesi")
TestMedbench = conformance("medbench")
TestTriagebench = conformance("triagebench")
TestTriagebench02 = conformance("triagebench-0.2")


@pytest.mark.slow
@pytest.mark.parametrize("plugin", ["ccip", "cmesi", "medbench", "triagebench", "triagebench-0.2"])
def test_audit_matches_documented_detection_counts(plugin):
    audit = benchrun.audit(plugin, time_limit=600)
    assert audit.ok
    assert audit.caught["structural"].share >= 0.95
    row = re.search(rf"(?m)^\| `{plugin}` .*", (ROOT / "docs/audit.md").read_text("utf-8"))[0]
    detection_counts = [f"{tally.noticed} of {tally.tried}" for tally in audit.caught.values()]
    assert re.findall(r"\d+ of \d+", row) == detection_counts
