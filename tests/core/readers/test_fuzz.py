"""Fuzz tests: any input gives a result or a user error, and limits bound the resource usage.

BENCHRUN_FUZZ sets the number of iterations for each file format.
"""

import bz2
import gzip
import io
import json
import lzma
import os
import subprocess
import sys
import zipfile
from compression import zstd
from contextlib import suppress
from pathlib import Path
from random import Random

import pandas as pd
import pytest

import benchrun
from benchrun.readers.records import read_batches
from benchrun.readers.sources import open_source
from helpers import ACCURACY, ROOT, declare_benchmark, make_gold, to_flat_csv, to_jsonl, write_file

ITERATIONS = int(os.environ.get("BENCHRUN_FUZZ", 20))
FORMATS = ROOT / "tests/formats"
TOKENS = [
    *(bytes([byte]) for byte in b"\"'{}[],:;\t\n\r\\\0\xff\x80 -=#|&*!<"),
    *(b"null", b"NaN", b"1e999", b"9" * 5000, b"\\ud800", b"\xef\xbb\xbf", b"[" * 300, b"true"),
    *(b"</think>", b"Answer:", b"```", b"{}", b"[]", b'""', b"-1", b"0"),
]
VALUES = [None, True, -1, 10**400, 1e308, "", "x", "\ud800", [], [None], [[]], {}, {"": {}}]
METRICS = {
    "m": ACCURACY,
    "s": {"type": "set_f1", "gold": "tags", "prediction": "tags"},
    "n": {"type": "numeric_match", "gold": "dose", "prediction": "dose"},
}
CASES = make_gold(*"aba", tags=[["x"], ["x", "y"], ["y"]], dose=[1, 2.5, 3], ward="ppq")
RECORDS = [case | {"answer": "a"} for case in CASES]
OUTPUT = {"choices": [{"message": {"content": '{"answer": "a"}'}, "stop_reason": "stop"}]}
SAMPLE = {"id": "c1", "epoch": 1, "input": "", "target": "a", "output": OUTPUT, "scores": {"m": {}}}
LOGS = {
    "inspect": {"version": 2, "status": "success", "eval": {}, "samples": [SAMPLE]},
    "lm-eval": {"doc_id": 0, "doc": {"id": "c1"}, "target": 0, "filtered_resps": [["-1"], ["-2"]]},
    "batch": {"custom_id": "c1", "error": None, "response": {"status_code": 200, "body": OUTPUT}},
}


def mutate_bytes(data, random):
    data = bytearray(data)
    for _ in range(random.choice([1, 1, 2, 5])):
        offset = random.randrange(len(data) + 1)
        size = random.choice([0, 0, 1, 3, 20, 10**6])
        noise = random.choice(
            [random.choice(TOKENS), random.randbytes(2), data[-offset:][:30], b""]
        )
        data[offset : offset + size] = noise
    return bytes(data)


def mutate_json(value, random):
    """Return valid JSON data in which one value has another type."""
    if not isinstance(value, dict | list) or not value or random.random() < 0.15:
        return random.choice(VALUES)
    copy = value.copy()
    key = random.choice(list(copy) if isinstance(copy, dict) else range(len(copy)))
    copy[key] = mutate_json(copy[key], random)
    return copy


def make_table_bytes(method):
    file = io.BytesIO()
    frame = pd.DataFrame(RECORDS)
    if method == "to_excel":
        frame = frame.astype({"tags": str})
    getattr(frame, method)(file, index=False)
    return file.getvalue()


def make_inspect_archive():
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as zip_file:
        for name, content in (("header.json", {}), ("samples/c1_epoch_1.json", SAMPLE)):
            zip_file.writestr(zipfile.ZipInfo(name), json.dumps(content))
    return file.getvalue()


def make_zip(*members):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as zip_file:
        for index, content in enumerate(members):
            zip_file.writestr(zipfile.ZipInfo(f"{index}.jsonl"), content, zipfile.ZIP_DEFLATED)
    return file.getvalue()


FILES = {
    "jsonl": lambda: to_jsonl(RECORDS).encode(),
    "json": lambda: json.dumps(RECORDS, indent=1).encode(),
    "csv": lambda: to_flat_csv(RECORDS).encode(),
    "utf-16": lambda: to_flat_csv(RECORDS).replace(",", "\t").encode("utf-16"),
    "gzip": lambda: gzip.compress(to_jsonl(RECORDS).encode(), mtime=0),
    "zip": lambda: make_zip(
        to_jsonl(RECORDS[:1]), gzip.compress(to_jsonl(RECORDS[1:]).encode(), mtime=0)
    ),
    "parquet": lambda: make_table_bytes("to_parquet"),
    "xlsx": lambda: make_table_bytes("to_excel"),
    "eval": make_inspect_archive,
}
SLOW_FILES = {
    "bzip2": lambda: bz2.compress(to_jsonl(RECORDS).encode()),
    "xz": lambda: lzma.compress(to_jsonl(RECORDS).encode()),
    "zstd": lambda: zstd.compress(to_jsonl(RECORDS).encode()),
}


def mark_slow(names):
    return [pytest.param(name, marks=pytest.mark.slow) for name in names]


def assert_no_crash(function, *arguments):
    """Assert that `function` raises only user errors, and that its result can be rendered."""
    with suppress(benchrun.DataError, benchrun.UsageError):
        result = function(*arguments)
        for format in ("json", "markdown", "html"):
            result.render(format)


@pytest.mark.parametrize("kind", [*FILES, *mark_slow(SLOW_FILES)])
def test_corrupt_files_do_not_crash(kind):
    random = Random(kind)
    valid_content = (FILES | SLOW_FILES)[kind]()
    benchmark = declare_benchmark(metrics=METRICS, group="ward", slices=["tags"])
    write_file("g", CASES)
    write_file("p", RECORDS)
    for iteration in range(ITERATIONS):
        name = write_file("fuzzed", mutate_bytes(valid_content, random))
        assert_no_crash(
            benchrun.score, benchmark, *((name, "p") if iteration % 3 == 0 else ("g", name))
        )


@pytest.mark.parametrize("kind", [*LOGS, "records"])
def test_mutated_records_do_not_crash(kind):
    random = Random(kind)
    benchmark = declare_benchmark(metrics=METRICS if kind == "records" else {"m": ACCURACY})
    for iteration in range(ITERATIONS):
        mutated_value = mutate_json(LOGS.get(kind, RECORDS), random)
        name = write_file("fuzzed", json.dumps(mutated_value))
        as_gold = kind == "records" and iteration % 2
        assert_no_crash(benchrun.score, benchmark, *((name, RECORDS) if as_gold else (CASES, name)))


ROWS = [[case["text"], case["level"]] for case in CASES]
ROW_ID_SETTINGS = {"id": "$row", "columns": ["text", "level"], "slices": ["$file"]}
# Each value is (content, `#` path, benchmark settings).
LAYOUTS = {
    "wrapper": ({"name": "x", "rows": RECORDS}, "", {}),
    "path": ({"v": 1, "a": [{"t": "x", "b": RECORDS[:1]}, {"b": RECORDS[1:]}]}, "#a.b", {}),
    "keyed records": ({record["id"]: record for record in RECORDS}, "", {}),
    "keyed answers": ({"c1": "a", "c2": "b", "c3": "a"}, "", {}),
    "arrays": (ROWS, "", ROW_ID_SETTINGS),
    "answers": (["a", "b", "a"], "", {"id": "$row"}),
    "no header": ("".join(f'"{text}",{level}\n' for text, level in ROWS), "", ROW_ID_SETTINGS),
    "lines": ("a\n\nb\n", "", {"id": "$row"}),
}


@pytest.mark.parametrize("kind", LAYOUTS)
def test_mutated_layouts_do_not_crash(kind):
    random, (content, path, settings) = Random(kind), LAYOUTS[kind]
    benchmark = declare_benchmark(**settings)
    write_file("g", CASES)
    write_file("p", RECORDS)
    for iteration in range(ITERATIONS // 4):
        value = random.choice([content, mutate_json(content, random)])
        text = (
            value if isinstance(content, str) else json.dumps(value, indent=iteration % 2 or None)
        )
        data = str(text).encode("utf-8", "replace")
        name = write_file("fuzzed", mutate_bytes(data, random) if value is content else data) + path
        assert_no_crash(
            benchrun.score, benchmark, *((name, "p") if iteration % 3 == 0 else ("g", name))
        )
        if iteration % 10 == 0:
            with suppress(benchrun.DataError, benchrun.UsageError):
                list(read_batches(open_source(name, "gold")))  # as a draft reads it


def test_corrupt_yaml_does_not_crash():
    random = Random(0)
    declaration = (FORMATS / "benchmark-1.yaml").read_bytes()
    for _ in range(ITERATIONS):
        assert_no_crash(benchrun.describe, write_file("b.yaml", mutate_bytes(declaration, random)))


def iter_mutations(value):
    """Yield each variant of `value` with one member dropped or one scalar changed."""
    if isinstance(value, dict):
        for key, member in value.items():
            yield {name: other for name, other in value.items() if name != key}
            yield from (value | {key: changed} for changed in iter_mutations(member))
    elif isinstance(value, list):
        yield from ([], value[1:], value * 2)
        for index, member in enumerate(value[:2]):
            yield from (
                [*value[:index], changed, *value[index + 1 :]] for changed in iter_mutations(member)
            )
    else:
        yield from ["x"] if isinstance(value, str) else [0, 1e308, 10**400]


@pytest.mark.parametrize("path", sorted(FORMATS.glob("*.json")), ids=lambda path: path.stem)
@pytest.mark.slow
def test_corrupt_reports_do_not_crash(path):
    random = Random(0)
    saved = json.loads(path.read_text())
    for corrupt_report in [
        *iter_mutations(saved),
        *(mutate_json(saved, random) for _ in range(ITERATIONS)),
    ]:
        name = write_file("r.json", json.dumps(corrupt_report))
        assert_no_crash(benchrun.report, name)
        assert_no_crash(benchrun.compare, name, FORMATS / "report-1.json")


def make_unterminated_gzip(prefix, chunk):
    """Return 2 MiB of gzip data that decompresses to 2 GiB."""
    return gzip.compress(prefix) + gzip.compress(chunk * (2**24 // len(chunk))) * 128


def make_compression_bomb(compress):
    """Return compressed data with 640 MiB of records, each within the record limits."""
    return compress(b"{}\n\n" * 2**20) * 160


def overstate_member_size(content):
    """Patch a zip file's central directory to claim a 4 GB member."""
    offset = content.rindex(b"PK\1\2") + 24
    return content[:offset] + b"\xfe\xff\xff\xef" + content[offset + 4 :]


YAML_BOMB = "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}, *a{n}, *a{n}]\n" for n in range(30))
LIMITS = {
    "unterminated line": (
        "p",
        lambda: make_unterminated_gzip(b'{"id": "c1", "answer": "', b"x"),
        "64 MiB",
    ),
    "unterminated cell": ("p", lambda: make_unterminated_gzip(b"id,answer\nc1,", b"x"), "64 MiB"),
    "unbounded nesting": ("p", lambda: gzip.compress(b'{"id": ' + b"[" * 2**24), "200 levels"),
    "gzip bomb": ("g", lambda: make_compression_bomb(gzip.compress), "512 MiB"),
    "zstd bomb": ("g", lambda: make_compression_bomb(zstd.compress), "512 MiB"),
    "oversized zip": ("g", lambda: overstate_member_size(make_zip(b"{}")), "512 MiB"),
    "depth 201": ("p", lambda: b'{"id": ' + b"[" * 201 + b"]" * 201 + b"}\n", "200 levels"),
    "oversized YAML": ("benchmark.yaml", lambda: b"a: b\n" * 10**6, "1 MiB"),
    "YAML alias bomb": ("benchmark.yaml", lambda: f"a0: &a0 x\n{YAML_BOMB}".encode(), "100,000"),
}


SLOW_LIMITS = {
    "bzip2 bomb": ("g", lambda: make_compression_bomb(bz2.compress), "512 MiB"),
    "xz bomb": ("g", lambda: make_compression_bomb(lzma.compress), "512 MiB"),
    "zip with many members": ("g", lambda: make_zip(*[b"{}\n" * 2**20] * 200), "512 MiB"),
    "bombs in a zip": ("g", lambda: make_zip(*[gzip.compress(b"{}\n" * 2**23)] * 99), "512 MiB"),
    "compressed binary": ("g", lambda: make_unterminated_gzip(b"PAR1\x15", b"\0"), "512 MiB"),
}


@pytest.mark.skipif(sys.platform != "linux", reason="ulimit -v requires Linux")
@pytest.mark.parametrize("name", [*LIMITS, *mark_slow(SLOW_LIMITS)])
@pytest.mark.slow
def test_limits_hold_under_ulimit(name):
    file, content, expected_limit = (LIMITS | SLOW_LIMITS)[name]
    declare_benchmark()
    write_file("g", CASES)
    write_file("p", RECORDS)
    write_file(file, content())
    ulimit_script = 'ulimit -v 1048576 -t 30; exec "$@"'  # 1 GiB, and 30 s of CPU time
    command = [sys.executable, "-m", "benchrun", "score", "--plugin", Path.cwd()]
    process = subprocess.run(
        ["bash", "-c", ulimit_script, "-", *command, "--gold", "g", "--predictions", "p"],
        capture_output=True,
        text=True,
    )
    assert process.returncode in (1, 2), process.stderr
    assert expected_limit in process.stderr
