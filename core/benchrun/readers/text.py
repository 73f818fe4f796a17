"""Opens a possibly compressed file as text. charset-normalizer detects the encoding."""

import codecs
import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO, TextIO

from benchrun.datatypes.findings import Finding, Severity
from benchrun.datatypes.records import Source, make_source_error, make_source_finding
from benchrun.readers.compression import open_bytes, read_first_bytes

# Latin-1 stands for Windows-1252, which the library would reject for any of its five unused bytes.
_CODECS = {"utf_8": "utf-8-sig", "utf_16": "utf-16", "utf_32": "utf-32", "latin_1": "cp1252"}
"""The encodings that the library may choose from, and the codec that decodes each."""
_UTF_16_WITHOUT_BOM = re.compile(rb"(?P<utf_16_le>([^\0]\0){2})|(?P<utf_16_be>(\0[^\0]){2})")
"""The library cannot distinguish these from Windows-1252: almost any bytes are valid UTF-16."""
HEAD_CHARACTERS = 1 << 18
"""How much of a text file is examined to detect its format."""
_BLOCK_BYTES = 1 << 16
_NOT_WESTERN = re.compile(rb"[\x80-\x9f\xa1-\xff]{3}|[\xc2-\xc5][\x80-\xbf]")
"""Three consecutive non-ASCII bytes, as in Cyrillic or Chinese text, or a UTF-8 accent."""
_NOT_UTF_8_MESSAGE = "not UTF-8, so read as Windows-1252; if that is wrong, save it as UTF-8"


@contextmanager
def open_text(source: Source) -> Iterator[tuple[TextIO, Finding | None]]:
    """Yield the text stream with `\\n` line endings, and a finding if it is not Unicode."""
    with open_bytes(source) as stream:
        sample = _read_sample(stream)
        encoding = _detect_encoding(sample)
        severity: Severity = "warning" if _NOT_WESTERN.search(sample) else "note"
        finding = make_source_finding(source, "encoding", severity, _NOT_UTF_8_MESSAGE)
        stream.seek(0)
        try:
            with io.TextIOWrapper(stream, _CODECS.get(encoding, encoding), "benchrun") as text:
                yield text, finding if encoding == "latin_1" else None
        except UnicodeDecodeError as error:
            raise make_source_error(
                source, "encoding", "the file mixes encodings; save it as UTF-8"
            ) from error


def read_head(source: Source) -> str:
    """Return the start of a file as text. Unlike `open_text`, do not scan the whole file."""
    stream = io.BytesIO(read_first_bytes(source, 4 * HEAD_CHARACTERS))
    encoding = _detect_encoding(_read_sample(stream))
    stream.seek(0)
    with io.TextIOWrapper(stream, _CODECS.get(encoding, encoding), "replace") as text:
        return text.read(HEAD_CHARACTERS)


def read_text_prefix(path: Path, size: int) -> str:
    """Return up to `size` characters of a configuration file, such as YAML, a schema or a lock."""
    with open_text(Source(role="source", name=str(path), path=path)) as (text, _):
        return text.read(size)


def _detect_encoding(sample: bytes) -> str:
    if match := _UTF_16_WITHOUT_BOM.match(sample):
        return str(match.lastgroup)
    if sample.isascii():
        return "utf_8"
    from charset_normalizer import from_bytes  # slow to import, and most files are ASCII

    # With `chunk_size=0` the library uses only validity and the byte order mark. Otherwise it
    # scores the text as prose, and misreads valid UTF-8 such as `"°C"`.
    matches = from_bytes(
        sample, steps=1, chunk_size=0, cp_isolation=list(_CODECS), preemptive_behaviour=False
    )
    return matches[0].encoding


def _read_sample(stream: BinaryIO) -> bytes:
    """Return the first block, and up to 4 MiB of the later blocks that are not pure ASCII."""
    blocks = iter(lambda: stream.read(_BLOCK_BYTES), b"")
    first_block = next(blocks, b"")
    sample = first_block + b"".join(islice((block for block in blocks if not block.isascii()), 64))
    # A truncated multi-byte character would exclude the correct encoding, so end on ASCII.
    ends = range(len(sample) // 4 * 4, 0, -4)
    trimmed = sample[: next((end for end in ends if sample[end - 2 : end].isascii()), 0)]
    return sample if trimmed.isascii() else trimmed


def _handle_decode_error(error: Any) -> tuple[str, int]:
    """Replace an undecodable character. In UTF-8, allow only a truncated final character."""
    if error.encoding == "utf-8" and error.reason != "unexpected end of data":
        raise error
    return "\ufffd", error.end


codecs.register_error("benchrun", _handle_decode_error)
