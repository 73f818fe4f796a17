"""Text is decoded correctly in every supported encoding."""

import gzip
import hashlib
import pickle
from pathlib import Path

import pytest

import benchrun
from benchrun.data_checks.leakage.external import read_corpus_lines
from benchrun.readers.sources import hash_in_background, open_source
from benchrun.readers.text import open_text, read_text_prefix
from helpers import write_file

WESTERN = ["café", "Größe", "€5", "°C", "µg", "½", "“it’s”", "Ÿ", "«\xa0thé\xa0»"]  # noqa: RUF001
NON_WESTERN = ["грипп", "感冒了", "독감", "إنفلونزا", "फ्लू", "zażółć", "😀", "cafÃ©", "\x1b[0m"]
DOCUMENTS = {
    "JSON": '{{"id": 1, "a": "{0}"}}\n',
    "YAML": "a: {0}\n",
    "no final line end": "id,a\n1,{0}",
    "dense": "id,a\n1," + "{0}é " * 9000,
    "declares another charset": 'id,a\n1,<meta charset="latin-1">{0}\n',
    "padded with NUL": '{{"a": "{0}"}}\n' + "\0" * 300,
}
UNICODE_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]


def decode_file(content, name="f"):
    """Return the decoded text, and the severity of the encoding finding (or `None`)."""
    source = open_source(write_file(name, content), "gold")
    with open_text(source) as (text, finding):
        return text.read(), finding and finding.severity


@pytest.mark.parametrize("encoding", UNICODE_ENCODINGS)
@pytest.mark.parametrize("document", DOCUMENTS.values(), ids=DOCUMENTS)
def test_unicode_is_read_without_a_finding(document, encoding):
    for word in ["plain", *WESTERN, *NON_WESTERN]:
        text = document.format(word)
        assert decode_file(text.encode(encoding)) == (text, None)


@pytest.mark.parametrize("document", DOCUMENTS.values(), ids=DOCUMENTS)
def test_windows_1252_is_read_with_a_note(document):
    for word in WESTERN:
        text = document.format(word)
        assert decode_file(text.encode("cp1252")) == (text, "note")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-32"])
def test_bom_may_precede_any_character(encoding):
    for word in ["", "一", *NON_WESTERN]:
        assert decode_file(word.encode(encoding)) == (word, None)


@pytest.mark.parametrize("start", ["°", "\u200b", "\x1b", "\x85", "½", "😀"], ids=ascii)
def test_utf_8_is_detected_for_any_first_character(start):
    assert decode_file(f"{start}a,café\n".encode()) == (f"{start}a,café\n", None)


@pytest.mark.parametrize("compress", [bytes, gzip.compress], ids=["plain", "gzip"])
@pytest.mark.parametrize(("encoding", "severity"), [("utf-8", None), ("cp1252", "note")])
@pytest.mark.parametrize("length", [2**21 - 1, 2**21], ids=["across blocks", "in a new block"])
def test_non_ascii_at_end_of_large_file_is_detected(length, encoding, severity, compress):
    text = "a" * length + "é"
    assert decode_file(compress(text.encode(encoding))) == (text, severity)


def test_utf_8_truncated_mid_character_stays_utf_8():
    text = '{"a": "café"}\n{"a": "感冒'
    assert decode_file(text.encode()[:-1]) == (text[:-1] + "\ufffd", None)


@pytest.mark.parametrize("shift", range(4), ids=lambda shift: f"after {shift} bytes")
def test_multibyte_character_may_span_blocks(shift):
    text = "a" * shift + "😀" * 200_000
    assert decode_file(text.encode()) == (text, None)


@pytest.mark.parametrize(
    ("word", "encoding", "severity"),
    [
        ("hyvää päivää", "cp1252", "note"),
        ("грипп", "cp1251", "warning"),
        ("感冒了", "gbk", "warning"),
        ("インフルエンザ", "shift_jis", "warning"),
    ],
    ids=["Finnish", "Russian", "Chinese", "Japanese"],
)
def test_non_western_text_warns_and_western_text_notes(word, encoding, severity):
    assert decode_file(f"id,a\n1,{word}\n".encode(encoding))[1] == severity


@pytest.mark.parametrize("text", ["\0abc", "a\0bc", "ab\0\0"], ids=["first", "second", "two"])
def test_isolated_nul_is_not_detected_as_utf_16(text):
    assert decode_file(text.encode()) == (text, None)


def test_mixed_encodings_are_reported():
    utf_8 = "café\n".encode()
    legacy = "café\n".encode("cp1252")
    assert decode_file(legacy + utf_8 + b"the end") == ("café\ncafÃ©\nthe end", "warning")
    assert decode_file(utf_8 * 50_000 + legacy + b"end\n" * 3)[1] == "warning"
    with pytest.raises(benchrun.DataError, match="mixes encodings"):
        decode_file(utf_8 * 1_000_000 + legacy)  # beyond the sample


def test_corpus_with_mixed_encodings_is_rejected():
    with pytest.raises(benchrun.DataError, match="not all UTF-8"):
        list(
            read_corpus_lines(
                open_source(write_file("c.txt", b"\x92\n" + "café au lait".encode()), "corpus")
            )
        )


def test_corpus_is_rewound_after_encoding_detection():
    content = gzip.compress("one\ntwo\n".encode("utf-16"))
    lines = read_corpus_lines(open_source(write_file("c.gz", content), "corpus"))
    assert list(lines) == [(1, "one\n"), (2, "two\n")]


def test_config_file_may_be_windows_1252():
    text = "# ———\na: café\n"
    assert read_text_prefix(Path(write_file("s.yaml", text.encode("cp1252"))), 100) == text


def test_compression_detection_ignores_suffix():
    assert decode_file(b"a\n", "unpacked.gz") == ("a\n", None)
    assert decode_file(gzip.compress(b"a\n"), "packed.jsonl") == ("a\n", None)


@pytest.mark.parametrize(
    "offset", [3, 10, 14, -6], ids=["header", "block type", "data", "checksum"]
)
def test_corrupt_gzip_is_rejected(offset):
    content = bytearray(gzip.compress(b"some text\n" * 100))
    content[offset] ^= 0xFF
    with pytest.raises(benchrun.DataError, match="gzip data is corrupt"):
        decode_file(bytes(content))


def test_background_hash_is_computed_once(monkeypatch):
    content = b"x" * 10_000_000
    expected = hashlib.sha256(content).hexdigest()
    source = open_source(write_file("f", content), "gold")
    calls = []
    digest = hashlib.file_digest
    monkeypatch.setattr(hashlib, "file_digest", lambda *args: calls.append(1) or digest(*args))
    hash_in_background(source)
    copy = pickle.loads(pickle.dumps(source))
    assert (benchrun.sha256(source), benchrun.sha256(source), calls) == (expected, expected, [1])
    assert benchrun.sha256(copy) == expected
