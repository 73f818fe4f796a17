"""Findings without a case, which the release 45a9acc accepted by a hash of their messages."""

import json
import shutil
from pathlib import Path

import pytest

import benchrun
from helpers import ROOT, make_gold, write_file
from plugins.medbench import medbench_helpers as medbench
from plugins.triagebench import v02_helpers as triagebench
from release_helpers import write_release

SAMPLES = ROOT / "tests/formats/45a9acc/accepted"


def write_core_release():
    test = make_gold(*"abab", site=["North", "north", "South", "South"])
    write_release(["one question"], test, {"slices": ["site", "absent"]}, expect={"test": 5})
    return Path()


def write_invisible_release():
    write_release(["one question"], ["another question"], {"visible": []})
    return Path()


def write_medbench_release():
    medbench.build_gold(medbench.make_questions("A", "B"))
    medbench.edit_manifest(
        lambda manifest: manifest.update(dataset_count=2, contains_restricted=True)
    )
    answers = Path(medbench.EXAM, "answers.jsonl")
    answers.write_bytes(answers.read_bytes().replace(b"\n", b"\r\n"))
    requests = Path(medbench.EXAM, medbench.LETTERS, medbench.REQUESTS)
    requests.write_bytes(requests.read_bytes() + b"\n")
    return Path("gold")


def write_triagebench_release():
    triagebench.write_release(pairs=list(map(triagebench.make_pair_row, ["p1", "p2", "p2"])))
    manifest = json.loads(Path("r/manifest.json").read_text())
    manifest["counts"]["tasks"] = 7
    manifest["file_sha256"]["tasks.jsonl"] = "a" * 64
    write_file("r/manifest.json", json.dumps(manifest))
    settings = {"plugin": triagebench.PLUGIN, "version": "1", "splits": {"test": "tasks.jsonl"}}
    write_file("r/release.yaml", json.dumps(settings))
    return Path("r")


def write_triagebench_release_without_pairs():
    directory = write_triagebench_release()
    Path("r/matched-pairs.jsonl").unlink()
    return directory


WRITERS = {
    "core": write_core_release,
    "invisible": write_invisible_release,
    "medbench": write_medbench_release,
    "triagebench": write_triagebench_release,
    "triagebench-without-pairs": write_triagebench_release_without_pairs,
}


@pytest.mark.parametrize("name", WRITERS)
def test_accepted_findings_stay_accepted(name):
    directory = WRITERS[name]()
    sample = Path(shutil.copy(SAMPLES / f"{name}.json", directory / "release.accepted.json"))
    expected_keys = {record["key"] for record in json.loads(sample.read_text())["findings"]}
    result = benchrun.check(directory, strict=True)
    assert {finding.key for finding in result.waived} == expected_keys
    assert result.ok
