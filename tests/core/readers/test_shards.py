"""Globs, directories, lists of paths, compressed files and zip files."""

import bz2
import gzip
import hashlib
import io
import json
import lzma
import subprocess
import sys
import zipfile
from compression import zstd
from pathlib import Path

import pandas as pd
import pytest

import benchrun
from helpers import (
    declare_benchmark,
    get_finding,
    get_status_counts,
    make_gold,
    make_predictions,
    read_jsonl,
    to_flat_csv,
    to_jsonl,
    write_file,
)

GOLD = make_gold(*"abcd")
PREDICTIONS = make_predictions(*"abcx")
COMPRESSORS = {"gz": gzip.compress, "zst": zstd.compress, "bz2": bz2.compress, "xz": lzma.compress}


def score_accuracy(gold, predictions=PREDICTIONS, **settings):
    """Score in strict mode, so that any warning fails, and return the accuracy."""
    report = benchrun.score(declare_benchmark(**settings), gold, predictions, strict=True)
    return report.metrics["accuracy"].value


def make_zip(members, method=zipfile.ZIP_DEFLATED):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", method) as archive:
        for name, content in members.items():
            archive.writestr(name, to_jsonl(content) if isinstance(content, list) else content)
    return file.getvalue()


def to_parquet(records):
    return pd.DataFrame(records).to_parquet()


@pytest.mark.parametrize("format", COMPRESSORS)
def test_compression_is_detected_by_content(format):
    compress = COMPRESSORS[format]
    multistream = compress(to_jsonl(GOLD[:1]).encode()) + compress(to_jsonl(GOLD[1:]).encode())
    table = write_file("p.gz", compress(to_flat_csv(PREDICTIONS).encode("utf-16")))
    assert score_accuracy(write_file("g", multistream), table) == 0.75
    assert score_accuracy(write_file(f"g.parquet.{format}", compress(to_parquet(GOLD)))) == 0.75
    with pytest.raises(benchrun.DataError, match="corrupt or truncated"):
        score_accuracy(write_file("g", multistream[:-5]))


def test_text_files_do_not_import_binary_format_libraries():
    declare_benchmark()
    write_file("plain", GOLD)
    write_file("packed", gzip.compress(to_jsonl(GOLD).encode()))
    program = """if True:
        import sys, benchrun
        for name in ("plain", "packed"):
            benchrun.validate(".", name)
        print(sorted({"xopen", "pyarrow", "openpyxl"} & sys.modules.keys()))
    """
    assert subprocess.check_output([sys.executable, "-c", program]).strip() == b"[]"


def test_macos_zip_yields_data_files_in_natural_order():
    members = {
        "set/": "",
        "set/part10.jsonl.gz": gzip.compress(to_jsonl(GOLD[3:]).encode()),
        "set/part2.parquet": to_parquet(GOLD[1:3]),
        "set/part1.csv": to_flat_csv(GOLD[:1]),
        "set/README.md": "# About",
        "set/.DS_Store": b"\0\0\0\1",
        "__MACOSX/set/._part1.csv": b"\0\5\x16\7",
    }
    name = write_file("g.zip", make_zip(members))
    assert score_accuracy(name, [{"answer": answer} for answer in "abcx"], id="$row") == 0.75
    assert benchrun.validate(declare_benchmark(), "g.zip#set/part2.parquet").cases == 2
    assert benchrun.validate(declare_benchmark(), "g.zip#**/part1*").cases == 2


def test_inner_path_selects_json_in_zip_member():
    splits = json.dumps({"train": GOLD[:1], "test": GOLD})
    assert score_accuracy(write_file("one.zip", make_zip({"d.json": splits})) + "#test") == 0.75
    write_file("two.zip", make_zip({"d.json": splits, "e.json": "{}"}))
    assert score_accuracy("two.zip#d.json#test") == 0.75


@pytest.mark.parametrize(
    ("content", "expected_error"),
    [
        pytest.param(make_zip({"README.md": "x"}), "no data file; found README.md", id="no data"),
        pytest.param(
            make_zip({"a.zip": make_zip({"a.jsonl": GOLD})}), "nested archive", id="nested"
        ),
        pytest.param(make_zip({"a.jsonl": GOLD}, zipfile.ZIP_BZIP2), "unzip it first", id="bzip2"),
        pytest.param(make_zip({"a.jsonl": GOLD})[:-30], "not a readable zip", id="truncated"),
        pytest.param(gzip.compress(b"data/a.csv".ljust(257, b"\0") + b"ustar"), "tar", id="tar"),
    ],
)
def test_unsupported_archive_is_rejected(content, expected_error):
    with pytest.raises(benchrun.DataError, match=expected_error):
        score_accuracy(write_file("g.zip", content))


def test_zip_member_name_cannot_escape_temporary_directory():
    outside = Path("escaped.jsonl").resolve()
    assert score_accuracy(write_file("g.zip", make_zip({str(outside): GOLD}))) == 0.75
    assert not outside.exists()


@pytest.fixture
def shards():
    write_file("d/part10.jsonl", GOLD[3:])
    write_file("d/part2.jsonl", GOLD[1:3])
    write_file("d/part1.jsonl", GOLD[:1])
    write_file("d/README.md", "# About")


@pytest.mark.parametrize(
    "gold",
    [
        "d",
        "d/*",
        "d/*.jsonl",
        "**/part*.jsonl",
        "d/**",
        ["d/part10.jsonl", "d/part1.jsonl", "d/part2.jsonl"],
        [Path("d/part1*.jsonl"), "d/part?.jsonl"],
    ],
    ids=["directory", "wildcard", "suffix", "any depth", "everything", "list", "overlapping globs"],
)
def test_row_numbers_continue_across_shards_in_natural_order(shards, gold):
    benchmark = declare_benchmark(id="$row", slices=["$file"])
    report = benchrun.score(benchmark, gold, [{"answer": answer} for answer in "abxd"])
    by_file = json.loads(report.render("json"))["slices"]["$file"]
    accuracy_by_file = {
        name: slice_result["metrics"]["accuracy"]["value"] for name, slice_result in by_file.items()
    }
    assert accuracy_by_file == {"part1": 1, "part2": 0.5, "part10": 1}


def test_gold_and_predictions_flags_are_repeatable(shards, cli):
    declare_benchmark()
    write_file("p1", PREDICTIONS[:2])
    write_file("p2", PREDICTIONS[2:])
    line = "score --plugin . --gold d/part1* --gold d/part2.jsonl --predictions p1 --predictions p2"
    report = json.loads(cli(line, "--strict", "--output=-").out)
    assert report["metrics"]["accuracy"]["value"] == 0.75
    assert report["inputs"]["gold"]["path"] == "d/part1*, d/part2.jsonl"


def test_findings_report_shard_path_and_line(shards):
    write_file("d/part10.jsonl", "\n" + to_jsonl(GOLD[2:3]))
    write_file("g.zip", make_zip({"a.jsonl": GOLD, "b.jsonl": "\n\n{"}))
    repeated = get_finding(benchrun.validate(declare_benchmark(), "d").findings, "gold.ids")
    assert (repeated.path, repeated.line) == ("d/part10.jsonl", 2)
    assert "d/part2.jsonl:2" in repeated.message
    validation = benchrun.validate(declare_benchmark(), "g.zip")
    malformed = get_finding(validation.findings, "gold.malformed")
    assert (malformed.path, malformed.line) == ("g.zip/b.jsonl", 3)


def test_file_field_can_identify_repeats():
    write_file("seed-1.jsonl", make_predictions(*"abcd"))
    write_file("seed-2.jsonl", make_predictions(*"abxx"))
    report = benchrun.score(
        declare_benchmark(), GOLD, "seed-*.jsonl", repeat_field="$file", strict=True
    )
    assert report.metrics["accuracy"].value == 0.75


def test_file_field_is_added_only_when_used(shards):
    benchrun.split(declare_benchmark(), "d", "plain", ratios={"a": 1, "b": 1})
    assert not any("$file" in case for case in read_jsonl("plain/a.jsonl"))
    benchrun.split(declare_benchmark(slices=["$file"]), "d", "sliced", ratios={"a": 1, "b": 1})
    report = benchrun.score(".", "sliced/*.jsonl", PREDICTIONS)
    assert set(report.slices["$file"]) == {"part1", "part2", "part10"}


def test_closed_schema_allows_file_field(shards):
    properties = {name: {"type": "string"} for name in GOLD[0]}
    write_file("s.json", json.dumps({"properties": properties, "additionalProperties": False}))
    assert score_accuracy("d", slices=["$file"], schemas={"gold": "s.json"}) == 0.75


def test_hub_directory_yields_only_parquet_shards():
    write_file("hub/data/test-00001-of-00002.parquet", to_parquet(GOLD[2:]))
    write_file("hub/data/test-00000-of-00002.parquet", to_parquet(GOLD[:2]))
    for name in ("README.md", ".gitattributes", "dataset_infos.json", ".cache/x.json", "LICENSE"):
        write_file(f"hub/{name}", '{"a": "b"}')
    write_file("hub/config.json", '{"name": "x"}')
    report = benchrun.score(declare_benchmark(), "hub", PREDICTIONS, strict=True)
    assert get_status_counts(report) == (4, 0, 0)
    assert "not read as data: config.json" in get_finding(report.findings, "gold.shards").message


def test_data_file_named_like_license_is_read():
    write_file("d/citation_intent.jsonl", GOLD[:2])
    write_file("d/license.jsonl", GOLD[2:])
    assert score_accuracy("d") == 0.75


@pytest.mark.parametrize(
    ("names", "expected_text"),
    [
        (["train-0.jsonl", "test-0.jsonl"], "different splits"),
        (["all.json", "all.jsonl"], "copies of each other"),
        (["de/all.jsonl", "en/all.jsonl"], '$file is "all" for both'),
    ],
    ids=["splits", "formats", "stems"],
)
def test_conflicting_shards_warn(names, expected_text):
    write_file(f"d/{names[0]}", GOLD[:2])
    write_file(f"d/{names[1]}", GOLD[2:])
    findings = benchrun.validate(declare_benchmark(slices=["$file"]), "d").findings
    assert [finding.severity for finding in findings if expected_text in finding.message] == [
        "warning"
    ]


def test_reordered_shards_warn_for_positional_predictions():
    write_file("test", GOLD[:2])
    write_file("dev", GOLD[2:])
    write_file("p-test", "a\nb\n")
    write_file("p-dev", "c\nx\n")
    assert score_accuracy(["test", "dev"], ["p-test", "p-dev"], id="$row") == 0.75
    report = benchrun.score(".", ["test", "dev"], write_file("p", "a\nb\nc\nx\n"))
    assert "dev, test" in get_finding(report.findings, "predictions.shards").message


@pytest.mark.parametrize("name", ["a#b.jsonl", "a[1].jsonl", "a*.jsonl", "v[1]/c#/g.jsonl"])
def test_existing_file_is_not_treated_as_glob(name):
    write_file("a", GOLD[:1])
    write_file("a1.jsonl", GOLD[:1])
    assert score_accuracy(write_file(name, GOLD)) == 0.75
    assert score_accuracy(write_file(name, json.dumps({"x": GOLD, "y": GOLD[:1]})) + "#x") == 0.75


def test_glob_works_in_directory_with_brackets():
    write_file("v[1]/a.jsonl", GOLD[:2])
    write_file("v[1]/b.jsonl", GOLD[2:])
    assert score_accuracy("v[1]/*.jsonl") == 0.75
    with pytest.raises(benchrun.UsageError, match="no file matches"):
        score_accuracy("v[1]/*.csv")


def test_sha256_depends_on_content_and_inner_path(shards):
    def hash_gold(gold):
        return benchrun.validate(declare_benchmark(), gold).inputs["gold"].sha256

    assert hash_gold("d/part2*") == hashlib.sha256(to_jsonl(GOLD[1:3]).encode()).hexdigest()
    before = hash_gold("d/*.jsonl")
    assert hash_gold(["d/part2.jsonl", "d/part1*"]) == before
    write_file("d/part10.jsonl", GOLD[:1])
    assert hash_gold("d/*.jsonl") != before
    write_file("g", json.dumps({"x": GOLD, "y": GOLD[:1]}))
    assert hash_gold("g#x") != hash_gold("g#y")


@pytest.mark.parametrize(
    ("gold", "output"),
    [
        ("d/*.json", "d/b.json"),
        ("d/*.json", "d/new.json"),
        ("**/?.json#cases", "d/e/c.json"),
        ("d/b.json#cases", "d/b.json"),
        (["d/a.json", "d/b.json"], "d/b.json"),
        ("d", "d/b.json"),
    ],
    ids=["shard", "future shard", "recursive glob", "inner path", "list", "directory"],
)
def test_output_cannot_overwrite_or_match_input_shards(gold, output):
    content = json.dumps({"cases": GOLD[2:]})
    write_file("d/a.json", json.dumps({"cases": GOLD[:2]}))
    write_file("d/b.json", content)
    with pytest.raises(benchrun.UsageError, match="the input"):
        benchrun.score(declare_benchmark(), gold, PREDICTIONS, output=output)
    assert Path("d/b.json").read_text() == content


def write_release(**splits):
    declare_benchmark()
    write_file(
        "release.yaml", json.dumps({"plugin": "benchmark.yaml", "version": 1, "splits": splits})
    )


def test_release_split_accepts_glob_inner_path_and_list(shards):
    cases = make_gold(*"abcdefg")
    write_file("all.json", json.dumps({"x": cases[4:5], "y": cases[5:]}))
    write_release(train="d/*.jsonl", test=["all.json#y", "all.json#x"])
    benchrun.freeze()
    result = benchrun.check(strict=True)
    assert (result.ok, result.release.splits) == (True, {"train": 4, "test": 3})
    with pytest.raises(benchrun.UsageError, match="is the input"):
        benchrun.check(output="all.json")
    write_release(test=["all.json#x", "none/*.json"])
    assert "there is no none/*.json" in get_finding(benchrun.check().findings, "gold.file").message


def test_glob_cannot_escape_release_directory(tmp_path, monkeypatch):
    write_file("secret.jsonl", GOLD)
    write_file("r/d/a.jsonl", GOLD)
    monkeypatch.chdir("r")
    Path("d/b.jsonl").symlink_to(tmp_path / "secret.jsonl")
    for split in ("d/*.jsonl", "../*.jsonl", ["d/a.jsonl", "../secret.jsonl#x"]):
        write_release(test=split)
        with pytest.raises(benchrun.UsageError, match="outside its directory"):
            benchrun.check()


SENTENCE = "the quick brown fox jumps over the lazy dog by the river"


@pytest.mark.parametrize(
    ("corpus", "expected_location"),
    [("c/*.txt.zst", "c/b.txt.zst:2"), ("c.zip", "c.zip/notes.md:2"), ("c.json#b", "c.json:1")],
    ids=["glob", "zip", "# path"],
)
def test_corpus_accepts_glob_zip_and_inner_path(corpus, expected_location):
    write_release(test=write_file("test.jsonl", make_gold("a", text=[SENTENCE])))
    write_file("c/a.txt.zst", zstd.compress(b"other"))
    write_file("c/b.txt.zst", zstd.compress(f"\n{SENTENCE}".encode()))
    write_file("c.zip", make_zip({"a.jsonl": GOLD, "notes.md": f"\n{SENTENCE}"}))
    write_file("c.json", json.dumps({"a": ["other"], "b": [SENTENCE]}))
    assert (
        expected_location
        in get_finding(benchrun.check(corpus=corpus).findings, "leakage.external").message
    )
    assert not [
        finding
        for finding in benchrun.check(corpus="c.json#a").findings
        if "external" in finding.check
    ]
