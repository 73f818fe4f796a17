"""The documented limits on input size, and the errors for exceeding them."""

from typing import Any

from benchrun.datatypes.findings import DataError
from benchrun.datatypes.records import Source, make_source_error

MAX_RECORD_BYTES = 64 * 1024 * 1024
MAX_DEPTH = 200
MAX_INHERITED = 1000
"""The number of values that a nested record may inherit from the objects around it."""
MAX_UNPACKED_BYTES = 512 * 1024 * 1024
"""Up to this expanded size, a file is accepted whatever its compression ratio."""
MAX_UNPACKED_RATIO = 10_000
"""For Parquet files and workbooks, which store a repeated value only once."""
MAX_COMPRESSION_RATIO = 200
"""For compressed and zip files. Deflate can reach 1,000:1, but real data stays far below."""
MAX_SAVED_BYTES = 1024**3
"""For the files that benchrun saves: reports, locks and accepted findings."""
MAX_YAML_BYTES = 1024 * 1024
MAX_YAML_VALUES = 100_000
"""The number of values in a YAML file, with its aliases expanded."""


def make_record_size_error(source: Source, line: int) -> DataError:
    message = "this record is over the limit of 64 MiB; look for an unclosed quote or bracket"
    return make_source_error(source, "limit", message, line)


def make_depth_error(source: Source, line: int) -> DataError:
    message = f"this record is nested over the limit of {MAX_DEPTH} levels; flatten it"
    return make_source_error(source, "limit", message, line)


def is_too_large(text: str) -> bool:
    """Return whether `text` exceeds `MAX_RECORD_BYTES` in UTF-8 (1 to 4 bytes per character)."""
    if len(text) * 4 <= MAX_RECORD_BYTES or text.isascii():
        return len(text) > MAX_RECORD_BYTES
    return len(text.encode("utf-8", "surrogatepass")) > MAX_RECORD_BYTES


def is_too_deep(value: Any, text: str) -> bool:
    """Return whether `value`, which was parsed from `text`, is nested deeper than `MAX_DEPTH`."""
    # Each level needs a bracket, and counting brackets is much faster than traversing the value.
    if len(text) <= MAX_DEPTH or text.count("{") + text.count("[") <= MAX_DEPTH:
        return False
    containers = [value]
    for _ in range(MAX_DEPTH):
        nested_containers = []
        for parent in containers:
            children = parent.values() if isinstance(parent, dict) else parent
            for child in children:
                if isinstance(child, dict | list):
                    nested_containers.append(child)
        if not nested_containers:
            return False
        containers = nested_containers
    return True


def get_max_decompressed_size(source: Source) -> int:
    return max(MAX_UNPACKED_BYTES, MAX_COMPRESSION_RATIO * source.path.stat().st_size)


def check_decompressed_size(size: int, source: Source) -> None:
    """Raise `DataError` if `size` bytes exceed the limit for a compressed or zip file."""
    if size > get_max_decompressed_size(source):
        message = (
            f"this file unpacks to over the limit of 512 MiB and {MAX_COMPRESSION_RATIO} times its "
            "own size; if you trust it, unpack it first"
        )
        raise make_source_error(source, "limit", message)


def check_unpacked_size(size: int, source: Source, max_ratio: int = MAX_UNPACKED_RATIO) -> None:
    """Raise `DataError` if a small Parquet file or workbook expands to too many bytes."""
    if size > MAX_UNPACKED_BYTES and size > max_ratio * source.path.stat().st_size:
        message = (
            f"this file unpacks to over the limit of 512 MiB and {max_ratio:,} times its own size; "
            "look for a very long value that is repeated, or save it as JSON Lines"
        )
        raise make_source_error(source, "limit", message)
