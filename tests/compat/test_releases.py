"""Checks the current code against the baseline that record.py saved for each release."""

import gzip
import json
import math
import shutil
from collections import Counter
from functools import cache
from pathlib import Path

import pytest

import benchrun
from compat.flat_inputs import SCENARIOS, write_scenario
from compat.record import EXAMPLES
from compat.surface import describe_surface
from helpers import write_file

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/surface.json"))
parametrize_releases = pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)


@cache
def load_released_reports(release):
    return json.loads(gzip.decompress((release / "reports.json.gz").read_bytes()))


def iter_differences(released, current, location="report"):
    """Yield each removed or changed value. New keys and reworded messages are compatible."""
    if isinstance(released, dict) and isinstance(current, dict):
        for key in released.keys() - {"benchrun_version", "message"}:
            if key in current:
                yield from iter_differences(released[key], current[key], f"{location}.{key}")
            else:
                yield f"{location}.{key} was removed"
    elif isinstance(released, list) and isinstance(current, list) and len(released) == len(current):
        for index, pair in enumerate(zip(released, current, strict=True)):
            yield from iter_differences(*pair, f"{location}[{index}]")
    elif isinstance(released, float) and isinstance(current, float):
        if not math.isclose(released, current, rel_tol=1e-12, abs_tol=1e-15):
            yield f"{location} was {released}, and is {current}"
    elif released != current:
        yield f"{location} was {released!r:.200}, and is {current!r:.200}"


def drop_corrected_errors(released, cases):
    """Drop the errors and intervals that the releases got wrong.

    They underestimated `stderr` for unequal group sizes. Every `ci95` now has a correction for
    small counts, which test_interval_calibration.py checks against independent values.
    """
    released = json.loads(json.dumps(released))
    scopes = [(released["metrics"], cases)]
    for name, values in released["slices"].items():
        for value, part in values.items():
            scopes.append((part["metrics"], [case for case in cases if value in case.slices[name]]))
    for estimates, members in scopes:
        for metric, estimate in estimates.items():
            if estimate["stderr"] is not None and has_unequal_groups(metric, estimate, members):
                del estimate["stderr"]
            if estimate["ci95"] is not None:
                del estimate["ci95"]
    return released


def drop_corrected_macro_f1(released, report):
    """Drop `macro_f1` if an answer is missing or no label: the release scored that above wrong."""
    if "macro_f1" not in released["metrics"]:
        return released
    has_unknown_label = any(finding.check == "predictions.label" for finding in report.findings)
    if report.counts.missing or report.counts.invalid or has_unknown_label:
        del released["metrics"]["macro_f1"]
        released["influence"].pop("macro_f1", None)
        for values in released["slices"].values():
            for part in values.values():
                del part["metrics"]["macro_f1"]
    return released


def has_unequal_groups(metric, estimate, cases):
    if estimate["n"] % estimate["groups"]:
        return True
    sizes = Counter(case.group for case in cases if case.metrics.get(metric, 0) is not None)
    return estimate["n"] > estimate["groups"] and len(set(sizes.values())) > 1


def test_iter_differences_detects_removed_key_changed_number_and_new_finding():
    released = {"a": 1, "b": 0.5, "findings": []}
    assert len(list(iter_differences(released, {"b": 0.5001, "findings": [{}], "new": 1}))) == 3


@parametrize_releases
@pytest.mark.parametrize("part", ["names", "hooks", "flags", "context"])
def test_public_api_is_backward_compatible(release, part):
    released = json.loads((release / "surface.json").read_text())
    changes = iter_differences(released[part], describe_surface()[part], part)
    # A required argument may become optional.
    assert [change for change in changes if ".default was None, and is" not in change] == []


@parametrize_releases
def test_released_callables_have_no_new_required_arguments(release):
    released = json.loads((release / "surface.json").read_text())["names"]
    current = describe_surface()["names"]
    required = [
        f"{name}({argument})"
        for name, entry in released.items()
        for argument, described in current[name].get("parameters", {}).items()
        if argument not in entry["parameters"] and described["default"] is None
    ]
    assert required == []


@parametrize_releases
@pytest.mark.parametrize("plugin", EXAMPLES)
def test_released_examples_keep_report_and_lock(release, plugin):
    shutil.unpack_archive(release / "examples.zip")
    released = load_released_reports(release)[plugin]
    paths = [released["inputs"][role]["path"] for role in ("gold", "predictions")]
    current = benchrun.score(plugin, *(path.replace("<example>", plugin) for path in paths))
    renamed = json.loads(current.render("json").replace(f'"{plugin}/', '"<example>/'))
    if plugin == "medbench":  # its sections are rearranged, and `details` holds their numbers
        renamed["views"] = released["views"]
    expected = drop_corrected_errors(released, current.cases)
    assert list(iter_differences(expected, renamed | {"example": True})) == []
    compared = benchrun.compare(
        write_file("released.json", json.dumps(released)), current
    ).to_dict()
    assert compared["pairs"][0]["difference"] == pytest.approx(0)
    checked = benchrun.check(plugin)
    assert [
        finding.message for finding in checked.findings if finding.check == "release.lock"
    ] == []
    assert checked.ok


@parametrize_releases
@pytest.mark.parametrize("scenario", SCENARIOS)
def test_flat_input_reproduces_released_report(release, scenario):
    arguments = write_scenario(SCENARIOS[scenario])
    report = benchrun.score(**arguments)
    with_cases = {"private": False, "case_details": True}
    cases = report.cases or benchrun.score(**arguments | with_cases).cases
    expected = drop_corrected_errors(load_released_reports(release)[scenario], cases)
    expected = drop_corrected_macro_f1(expected, report)
    if arguments["private"]:  # a slice by an answer field revealed the private answers
        del expected["slices"]["tests"]
        gold = expected["inputs"]["gold"]  # and they could be brute-forced from the whole hash
        gold["sha256"] = gold["sha256"][:4]
    assert list(iter_differences(expected, report.to_dict())) == []
