"""JSON layouts give identical records, and a malformed line invalidates only itself."""

import gzip
import io
import json
import sys
import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st

import benchrun
from benchrun.readers.records import read_batches
from benchrun.readers.sources import open_source
from helpers import (
    declare_benchmark,
    get_finding,
    get_status_counts,
    make_gold,
    make_predictions,
    to_jsonl,
    write_file,
)

GOLD = make_gold("home", "café", "clinic", "home")
PREDICTIONS = make_predictions("home", "café", "home", "home")


def join_with_commas(records):
    return ",\n".join(map(json.dumps, records))


SERIALIZERS = {
    "lines": to_jsonl,
    "array": json.dumps,
    "indented array": lambda records: json.dumps(records, indent=2),
    "array, one record per line": lambda records: f"[{join_with_commas(records)}]",
    "array, trailing comma": lambda records: f"[\n{join_with_commas(records)},\n]",
    "two arrays": lambda records: json.dumps(records[:2]) + "\n" + json.dumps(records[2:]),
    "pretty objects": lambda records: "\n".join(json.dumps(record, indent=4) for record in records),
    "pretty objects, no indent": lambda records: "\n".join(
        json.dumps(record, indent=0) for record in records
    ),
    "no line ends": lambda records: "".join(map(json.dumps, records)),
    "commas after lines": join_with_commas,
    "gzip": lambda records: gzip.compress(to_jsonl(records).encode()),
    "BOM": lambda records: to_jsonl(records).encode("utf-8-sig"),
    "files with BOMs joined": lambda records: b"".join(
        to_jsonl([record]).encode("utf-8-sig") for record in records
    ),
    "UTF-16": lambda records: to_jsonl(records).replace("\n", "\r\n").encode("utf-16"),
    "UTF-16 without a BOM": lambda records: to_jsonl(records).encode("utf-16-be"),
    "UTF-32": lambda records: to_jsonl(records).encode("utf-32"),
    "Windows-1252": lambda records: to_jsonl(records).encode("cp1252"),
    "CRLF": lambda records: to_jsonl(records).replace("\n", "\r\n"),
    "CR": lambda records: to_jsonl(records).replace("\n", "\r"),
    "blank lines": lambda records: "\n" + to_jsonl(records).replace("\n", "\n \t\n\n"),
    "no final newline": lambda records: to_jsonl(records).rstrip(),
    "code fence": lambda records: f"```json\n{to_jsonl(records)}```\n",
    "comment": lambda records: f"// run 3\n{to_jsonl(records)}",
    "line separators in text": lambda records: to_jsonl(
        [record | {"note": "a\u2028b\x85c\x0cd"} for record in records]
    ),
    "lone surrogate": lambda records: to_jsonl(records).replace("}", ', "note": "\\ud83d"}'),
    "NaN elsewhere": lambda records: to_jsonl(records).replace(
        "}", ', "p": NaN, "q": [1e400, -Infinity]}'
    ),
    "null padding": lambda records: to_jsonl(
        [record | {"extra": {"a": None}, "other": None} for record in records]
    ),
    "long records": lambda records: json.dumps(
        [record | {"note": 'x"' * 400_000} for record in records]
    ),
}


@pytest.mark.parametrize("serialize", SERIALIZERS.values(), ids=SERIALIZERS)
def test_json_layouts_score_identically(serialize):
    files = write_file("g.jsonl", serialize(GOLD)), write_file("p.jsonl", serialize(PREDICTIONS))
    for inputs in ((files[0], PREDICTIONS), (GOLD, files[1])):
        report = benchrun.score(
            declare_benchmark(), *inputs, strict=True, exact=True, output=["r.json", "r.md"]
        )
        assert [case.metrics["accuracy"] for case in report.cases] == [1, 1, 0, 1]


@pytest.mark.parametrize(
    "text",
    [
        to_jsonl(PREDICTIONS).replace("}", ",}"),
        "\n".join(map(repr, PREDICTIONS)),
        repr(PREDICTIONS),
    ],
)
def test_lenient_json_is_accepted_only_in_predictions(text):
    report = benchrun.score(declare_benchmark(), GOLD, write_file("p.jsonl", text), strict=True)
    assert report.value == 0.75
    with pytest.raises(benchrun.DataError, match="not valid JSON"):
        benchrun.score(
            declare_benchmark(), write_file("g.jsonl", text.replace("answer", "level")), PREDICTIONS
        )


def test_gold_is_read_from_stdin(cli, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(to_jsonl(GOLD).encode("utf-16"))))
    plugin = declare_benchmark()
    predictions = write_file("p", PREDICTIONS)
    run = cli(f"score --plugin {plugin} --gold - --predictions {predictions} --output -")
    assert json.loads(run.out)["metrics"]["accuracy"]["value"] == 0.75


@pytest.mark.parametrize(
    ("malformed_line", "counts"),
    [
        ('{"id": "c2", "answer": ', (3, 0, 1)),
        ('{"id": "c2", "answer": "caf', (3, 0, 1)),
        ('{"id": "c2", "answer": "a "b" c"}', (3, 0, 1)),
        ('{"id": "c2", "answer": [', (3, 0, 1)),
        ('{"id": "c', (3, 1, 0)),
        ("[INFO] retrying", (3, 1, 0)),
        ("42 requests failed", (3, 1, 0)),
        ("null", (3, 1, 0)),
        ('{"answer": "home"}', (3, 1, 0)),
        ('{"id": "c2", "id": "c3", "answer": "clinic"}', (3, 1, 0)),
    ],
)
@pytest.mark.parametrize("line", [1, 2, 4])
def test_malformed_line_invalidates_only_itself(malformed_line, counts, line):
    lines = [json.dumps(record) for record in PREDICTIONS if record["id"] != "c2"]
    lines.insert(line - 1, malformed_line)
    report = benchrun.score(
        declare_benchmark(), GOLD, write_file("p.jsonl", "\n".join(lines) + "\n")
    )
    finding = get_finding(report.findings, "predictions.malformed")
    assert (report.value, get_status_counts(report)) == (0.5, counts)
    assert (finding.path, finding.line, finding.severity) == ("p.jsonl", line, "warning")


def test_malformed_multiline_object_is_reported_at_first_line():
    text = json.dumps(PREDICTIONS, indent=2).replace('"c2",', '"c2"')
    report = benchrun.score(declare_benchmark(), GOLD, write_file("p.json", text))
    assert (report.value, get_finding(report.findings, "predictions.malformed").line) == (0.5, 6)


def test_truncated_gold_array_is_rejected():
    with pytest.raises(benchrun.DataError, match="never closed"):
        benchrun.score(
            declare_benchmark(), write_file("g.json", json.dumps(GOLD)[:-1]), PREDICTIONS
        )


def test_line_numbers_are_correct_across_buffers():
    cases = make_gold(*["home"] * 3000)
    text = json.dumps([*cases, cases[0]], indent=1)
    validation = benchrun.validate(declare_benchmark(), write_file("g.json", text))
    finding = get_finding(validation.findings, "gold.ids")
    assert finding.line == 2 + 5 * 3000


@pytest.mark.parametrize(
    ("content", "expected_error"),
    [
        ("version https://git-lfs.github.com/spec/v1\noid sha256:ab\nsize 9\n", "Git LFS pointer"),
        ("<!DOCTYPE html>\n<html><script>\n{a}\n</script>404</html>", "HTML page"),
        ("", "empty"),
        ("\ufeff \n\n", "empty"),
        (gzip.compress(to_jsonl(GOLD).encode(), mtime=0)[:-12], "gzip data is corrupt"),
        (b"\x28\xb5\x2f\xfd\x04\x00\x01", "Zstandard data is corrupt"),
        (b"PK\x03\x04 and no more", "not a readable zip"),
        (b"PAR1\x15 and no more", "not a readable Parquet"),
    ],
)
def test_non_data_file_error_names_content_type(content, expected_error):
    for inputs in ((write_file("f.jsonl", content), PREDICTIONS), (GOLD, "f.jsonl")):
        with pytest.raises(benchrun.DataError, match=rf"f\.jsonl.*{expected_error}"):
            benchrun.score(declare_benchmark(), *inputs)


@pytest.mark.parametrize("number", ["NaN", "Infinity", "1e400"])
def test_scored_field_must_be_finite(number):
    report = benchrun.score(
        declare_benchmark(),
        GOLD,
        write_file("p", to_jsonl(PREDICTIONS).replace('"café"', number)),
        output="r.json",
    )
    assert (report.value, get_status_counts(report)) == (0.5, (3, 0, 1))
    assert get_finding(report.findings, "predictions.invalid").line == 2
    with pytest.raises(benchrun.DataError, match=r"g:2: case c2: .*NaN or an infinity"):
        benchrun.score(
            declare_benchmark(),
            write_file("g", to_jsonl(GOLD).replace('"café"', number)),
            PREDICTIONS,
        )


@pytest.mark.parametrize(
    ("members", "key"), [('"level" : "a"', "level"), ('"x": [{"k": "a:b", "k": 2}]', "x.0.k")]
)
def test_repeated_gold_key_is_reported(members, key):
    name = write_file("g", to_jsonl(GOLD).replace('"id": "c3"', f'"id": "c3", {members}'))
    validation = benchrun.validate(declare_benchmark(), name)
    finding = get_finding(validation.findings, "gold.repeated_keys")
    assert (finding.line, finding.severity, f'"{key}"' in finding.message) == (3, "error", True)
    report = benchrun.score(declare_benchmark(), name, PREDICTIONS)
    assert get_finding(report.findings, "gold.repeated_keys").severity == "warning"


@pytest.mark.parametrize(("first", "value"), [("clinic", 0.5), ("home", 0.75)])
def test_repeated_answer_key_is_valid_only_if_values_agree(first, value):
    text = to_jsonl(PREDICTIONS).replace('"id": "c1"', f'"id": "c1", "answer": "{first}"')
    assert benchrun.score(declare_benchmark(), GOLD, write_file("p", text)).value == value


@pytest.mark.parametrize("depth", [200, 201, 100_000])
def test_nesting_beyond_max_depth_is_rejected(depth):
    nested = "[" * (depth - 1) + "]" * (depth - 1)
    name = write_file("g", to_jsonl(GOLD).replace('"id": "c2"', f'"id": "c2", "x": {nested}'))
    if depth == 200:
        assert benchrun.score(declare_benchmark(), name, PREDICTIONS).value == 0.75
    else:
        with pytest.raises(benchrun.DataError, match=r"g:2: .*200 levels"):
            benchrun.score(declare_benchmark(), name, PREDICTIONS)


@pytest.mark.parametrize("start", [b'\n{"id": "', b'id,answer\nc1,"'])
@pytest.mark.slow
def test_unterminated_record_is_rejected_in_bounded_memory(start):
    mebibyte = gzip.compress(b"x" * 2**20)
    name = write_file("p.gz", gzip.compress(start) + mebibyte * 2000)
    tracemalloc.start()
    try:
        with pytest.raises(benchrun.DataError, match=r"p\.gz:2: .*64 MiB"):
            benchrun.score(declare_benchmark(), GOLD, name)
        assert tracemalloc.get_traced_memory()[1] < 300 * 2**20
    finally:
        tracemalloc.stop()


@given(st.data())
def test_corrupt_predictions_give_findings_without_crash(data):
    table = 'id,answer\nc1,home\nc2,"café"\nc3,home\n'
    content = bytearray(
        data.draw(st.sampled_from([to_jsonl(PREDICTIONS), json.dumps(PREDICTIONS), table])), "utf-8"
    )
    for _ in range(3):
        offset = data.draw(st.integers(0, len(content)))
        content[offset : offset + data.draw(st.integers(0, 4))] = data.draw(
            st.binary(max_size=2) | st.sampled_from([b'"', b"{", b"[", b"]", b"\n", b",", b"\\"])
        )
    validation = benchrun.validate(declare_benchmark(), GOLD, write_file("p", bytes(content)))
    assert all(finding.path == "p" for finding in validation.findings)


@pytest.mark.parametrize("colon", [":", "\\u003a", "\\u003A"])
def test_escaped_colon_does_not_hide_repeated_key(colon):
    predictions = write_file(
        "p", f'{{"id": "c1", "note": "{colon}", "answer": "b", "answer": "a"}}\n'
    )
    report = benchrun.score(declare_benchmark(), make_gold("a"), predictions)
    assert (report.value, report.counts.invalid) == (0, 1)


MANY_RECORDS = [
    {"id": index, "text": "a: é}, {", "items": [{"k": index}, {"k": 2}]} for index in range(3000)
]
LAYOUTS = {
    # Each value is (serializer, line of the first record, lines per record).
    "lines": (to_jsonl, 1, 1),
    "CRLF": (lambda records: to_jsonl(records).replace("\n", "\r\n"), 1, 1),
    "a blank line after each": (lambda records: to_jsonl(records).replace("\n", "\n\n"), 1, 2),
    "a comment before each": (
        lambda records: "".join(f"# {record['id']}\n{to_jsonl([record])}" for record in records),
        2,
        2,
    ),
    "array on one line": (json.dumps, 1, 0),
    "array, one record per line": (lambda records: f"[\n{join_with_commas(records)}\n]", 2, 1),
    "indented array": (lambda records: json.dumps(records, indent=2), 2, 12),
}


def read_json_batches(content):
    return list(read_batches(open_source(write_file("f.json", content), "gold")))


@pytest.mark.parametrize(("serialize", "first", "step"), LAYOUTS.values(), ids=LAYOUTS)
def test_layouts_are_batched_with_exact_line_numbers(serialize, first, step):
    batches = read_json_batches(serialize(MANY_RECORDS))
    assert [row for batch in batches for row in batch.rows] == MANY_RECORDS
    lines = [line for batch in batches for line in batch.lines]
    assert lines == [first + step * index for index in range(3000)]
    assert 3 < len(batches) < 30


@pytest.mark.parametrize(
    ("irregular", "is_isolated"),
    [('{"id": NaN}', False), ('{"id": ', True), ('{"id": 1, "id": 2}', True), ("done", True)],
    ids=["NaN", "truncated", "repeated key", "log line"],
)
def test_batching_resumes_after_irregular_line(irregular, is_isolated):
    batches = read_json_batches(
        f"{to_jsonl(MANY_RECORDS[:700])}{irregular}\n{to_jsonl(MANY_RECORDS[700:])}"
    )
    assert [line for batch in batches for line in batch.lines] == list(range(1, 3002))
    isolated_lines = [
        list(batch.lines) for batch in batches if batch.problem or batch.repeated_keys
    ]
    assert isolated_lines == ([[701]] if is_isolated else [])
    assert len(batches) < 20


@pytest.mark.parametrize("line", ['{"a": [null]}', '{"a": null, "b": NaN}', "{'a': None}"])
def test_batch_has_nulls_flag_tracks_json_nulls(line):
    name = write_file("p", f"{to_jsonl(MANY_RECORDS[:700])}{line}\n{to_jsonl(MANY_RECORDS[700:])}")
    batches = list(read_batches(open_source(name, "predictions")))
    assert [batch.has_nulls for batch in batches if 701 in batch.lines] == [True]
    assert [batch.has_nulls for batch in batches if 2000 in batch.lines] == [False]


def test_long_log_line_is_one_malformed_record():
    batches = read_json_batches(f'{{"id": 1}}\n42 {"x" * 200_000}\n{{"id": 2}}\n')
    assert [(list(batch.lines), bool(batch.problem)) for batch in batches] == [
        ([1], False),
        ([2], True),
        ([3], False),
    ]


def read_unparsed(text):
    return list(
        benchrun.read_records(open_source(write_file("g.json", text), "gold"), unparsed="body")
    )


@pytest.mark.parametrize(
    "body",
    [
        pytest.param('{"b" :1.0e0, "a": "\\u00b5 °C"}', id="formatting"),
        pytest.param('{"a": 1, "a": 2}', id="repeated-key"),
        pytest.param("null", id="null"),
        pytest.param("1", id="same-text-as-the-id"),
        pytest.param("[" * 300 + "]" * 300, id="deeply-nested"),
    ],
)
@pytest.mark.parametrize(
    "layout",
    ["{0}\n{0}\n", "\ufeff{0}\r\n\r\n{0}", "[{0}, {0}]"],
    ids=["lines", "from-windows", "array"],
)
def test_unparsed_field_is_raw_json_text(layout, body):
    records = read_unparsed(layout.format(f'{{"id": 1, "body": {body}, "x": {{"body": [2]}}}}'))
    expected = {"id": 1, "body": body, "x": {"body": [2]}}
    assert [(record.data, record.repeated_keys) for record in records] == [(expected, ())] * 2


def test_unparsed_field_does_not_disable_record_checks():
    lines = [
        '{"id": 1}',
        '{"id": 2, "id": 3, "body": {"a": 1}}',
        '{"body": 1, "body": 2}',
        '{"body": {"a": NaN}}',
        '{"body": {"a" 1}}',
        '{"body": []}',
    ]
    records = read_unparsed("\n".join(lines))
    assert [
        (record.line, record.data, record.repeated_keys, bool(record.problem)) for record in records
    ] == [
        (1, {"id": 1}, (), False),
        (2, {"id": 3, "body": '{"a": 1}'}, ("id",), False),
        (3, {"body": "2"}, ("body",), False),
        (4, {}, (), True),
        (5, {}, (), True),
        (6, {"body": "[]"}, (), False),
    ]
    with pytest.raises(benchrun.DataError, match="nested"):
        read_unparsed('{"body": 1, "x": ' + "[" * 300 + "]" * 300 + "}")


def test_unparsed_field_requires_utf_8():
    (record,) = read_unparsed('{"body": "café"}'.encode("cp1252"))
    assert (record.data, record.problem) == ({}, "not UTF-8; save the file as UTF-8")


def test_unparsed_field_respects_record_size_limit(monkeypatch):
    monkeypatch.setattr("benchrun.readers.limits.MAX_RECORD_BYTES", 20)
    with pytest.raises(benchrun.DataError, match="over the limit") as caught:
        read_unparsed('{"body": 1}\n{"body": "' + "x" * 20 + '"}\n')
    assert caught.value.findings[0].line == 2
