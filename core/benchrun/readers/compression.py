"""Opens a file's bytes, and decompresses them if they are compressed."""

import re
from collections.abc import Callable, Iterator
from compression import bz2, gzip, lzma, zstd
from contextlib import contextmanager
from typing import IO, Any, BinaryIO, NamedTuple, cast

from benchrun.datatypes.records import Source, make_source_error
from benchrun.readers import limits


class Codec(NamedTuple):
    name: str
    open: Callable[..., Any]
    magic: re.Pattern[bytes]


# The suffix is unreliable: a browser decompresses a download and keeps its `.gz`.
_CODECS = (
    Codec("gzip", gzip.open, re.compile(rb"\x1f\x8b")),
    Codec("Zstandard", zstd.open, re.compile(rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18")),
    Codec("bzip2", bz2.open, re.compile(rb"BZh[1-9](1AY|\x17rE)")),
    Codec("xz", lzma.open, re.compile(rb"\xfd7zXZ\x00")),
)
_MAGIC_BYTES = 8
BLOCK_BYTES = 1 << 20


@contextmanager
def open_bytes(source: Source) -> Iterator[BinaryIO]:
    """Open the decompressed content. Raise `DataError` first if it is corrupt or too large."""
    with source.path.open("rb") as file:
        if codec := _detect_codec(file):
            _check_size(file, source)
            file.seek(0)
        with _open_stream(file, codec) as stream:
            yield stream


def _check_size(file: IO[bytes], source: Source) -> None:
    """Check the decompressed size in a streaming pass, before records can exhaust the memory."""
    size, line, line_start = 0, 1, 0
    max_size = limits.get_max_decompressed_size(source)
    for block in iter_decompressed(file, source):
        if b"\n" in block:
            line = line + block.count(b"\n")
            line_start = size + block.rindex(b"\n")
        size += len(block)
        if size > max_size and size - line_start > limits.MAX_RECORD_BYTES:
            raise limits.make_record_size_error(source, line)
        limits.check_decompressed_size(size, source)


def iter_decompressed(
    file: IO[bytes], source: Source, block_size: int = BLOCK_BYTES
) -> Iterator[bytes]:
    """Yield the content of `file` in blocks, decompressing it if necessary."""
    codec = _detect_codec(file)
    if codec is None:
        yield from iter(lambda: file.read(block_size), b"")
        return
    try:
        with _open_stream(file, codec) as stream:
            yield from iter(lambda: stream.read(block_size), b"")
    except Exception as error:  # the decompressors' errors share no narrower base
        message = f"the {codec.name} data is corrupt or truncated ({error}); copy the file again"
        raise make_source_error(source, "file", message) from error


def read_first_bytes(source: Source, size: int = _MAGIC_BYTES) -> bytes:
    """Return up to `size` decompressed bytes, for format detection."""
    with source.path.open("rb") as file:
        return next(iter_decompressed(file, source, size), b"")


def is_compressed(source: Source) -> bool:
    with source.path.open("rb") as file:
        return _detect_codec(file) is not None


def _detect_codec(file: IO[bytes]) -> Codec | None:
    start = file.read(_MAGIC_BYTES)
    file.seek(0)
    return next((codec for codec in _CODECS if codec.magic.match(start)), None)


def _open_stream(file: IO[bytes], codec: Codec | None) -> BinaryIO:
    return cast(BinaryIO, codec.open(file, "rb") if codec else file)
