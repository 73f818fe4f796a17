"""Refuse an output that would destroy a user's work.

An output may replace an empty file, or a file of its own kind that a user has not filled in or
edited. Any other file needs `--force`.
"""

import csv
import gzip
import io
import json
import re
import zlib
from collections import Counter
from collections.abc import Callable, Collection, Iterable
from pathlib import Path

from benchrun.datatypes.findings import UsageError
from benchrun.datatypes.values import Data, hash_content, iter_strings
from benchrun.output.signatures import has_signature, is_saved_result
from benchrun.output.writing import STDOUT

type RecordTest = Callable[[list[Data], list[Data]], bool]
"""Takes the existing records and the new ones. Returns whether the former may be replaced."""

_MIN_SIMILARITY = 80
"""The `rapidfuzz` ratio, from 0 to 100, at which two texts count as the same kind of output."""
_COMPARED_LENGTH = 2000
"""The number of leading characters that are compared."""


def require_replaceable(name: str, description: str, is_replaceable: Callable[[str], bool]) -> None:
    """Raise `UsageError` if the file `name` has text for which `is_replaceable` is false.

    `description` names the output's own kind of file, such as "a blank template".
    """
    text = read_existing(name)
    if text is None or (text.strip() and not is_replaceable(text)):
        raise UsageError(
            f"{name} exists and may hold your work: it is not {description}; "
            "choose another output, or use --force to replace it"
        )


def read_existing(name: str) -> str | None:
    """Return the text that an output to `name` would replace, or `None` if it is not UTF-8 text."""
    if name == STDOUT or _is_descriptor(name) or not Path(name).is_file():
        return ""
    try:
        content = Path(name).read_bytes()
        if name.lower().endswith(".gz"):
            content = gzip.decompress(content)
        return content.decode("utf-8-sig").replace("\r\n", "\n")
    except ValueError, EOFError, zlib.error, gzip.BadGzipFile:
        return None
    except OSError as error:
        raise UsageError(f"cannot read {name} before replacing it: {error.strerror}") from error


def choose_free_path(path: Path, new_text: str) -> str:
    """Return `path`, numbered if it has other text. It is for a file that the user did not name."""
    candidate = path
    number = 1
    while read_existing(str(candidate)) not in ("", new_text.replace("\r\n", "\n")):
        number += 1
        candidate = path.with_stem(f"{path.stem}-{number}")
    return str(candidate)


def _is_descriptor(name: str) -> bool:
    """Return whether `name` is a stream that the shell has opened, perhaps on a file."""
    return name in ("/dev/stdout", "/dev/stderr") or name.startswith("/dev/fd/")


def check_result_output(name: str, kind: str, format: str, new_text: str | None = None) -> None:
    """Raise `UsageError` unless `name` may be replaced by a result of `kind` in `format`.

    A plugin's text has no known signature, so the existing file must resemble its `new_text`.
    Without `new_text`, a format that a plugin adds is not checked.
    """
    if new_text is None and not has_signature(kind, format):
        return

    def is_replaceable(text: str) -> bool:
        if is_saved_result(text, kind, format):
            return True
        if new_text is None:
            return False
        if text == new_text.replace("\r\n", "\n"):
            return True
        return not is_saved_result(new_text, kind, format) and _is_similar(text, new_text)

    description = f"an unedited {kind.replace('_', ' ')} that benchrun wrote as {format}"
    require_replaceable(name, description, is_replaceable)


def _is_similar(text: str, other_text: str) -> bool:
    """Return whether two texts start alike, apart from their numbers."""
    from rapidfuzz.fuzz import ratio

    heads = [re.sub(r"-?\d[\d.,]*", "0", side[:_COMPARED_LENGTH]) for side in (text, other_text)]
    return ratio(heads[0], heads[1]) >= _MIN_SIMILARITY


def check_records_output(
    name: str, format: str, new_text: str, description: str, test: RecordTest
) -> None:
    """Raise `UsageError` unless `name` has the text `new_text`, or records that pass `test`."""
    new_text = new_text.replace("\r\n", "\n")

    def is_replaceable(text: str) -> bool:
        if text == new_text:
            return True
        records = _parse_records(text, format)
        return bool(records) and test(records, _parse_records(new_text, format))

    require_replaceable(name, description, is_replaceable)


def are_blank(records: list[Data], new_records: list[Data], id_fields: Collection[str]) -> bool:
    """Return whether each of `records` is among `new_records`, or has only ids and blank values."""
    new_hashes = set(map(hash_content, new_records))
    for record in records:
        values = [value for field, value in record.items() if field not in id_fields]
        is_blank = bool(values) and all(map(_is_blank, values))
        if not is_blank and hash_content(record) not in new_hashes:
            return False
    return True


def are_same_inputs(
    records: list[Data], new_records: list[Data], id_fields: Collection[str], visible: Iterable[str]
) -> bool:
    """Return whether `records` have only visible fields, and are mostly cases of `new_records`.

    A case is recognized by its rarest text, because two splits may share ids and instructions.
    """
    known_fields = {*visible, *id_fields, *(field for record in new_records for field in record)}
    if not all(record.keys() <= known_fields for record in records):
        return False

    text_counts = Counter(iter_strings(records))
    new_texts = set(iter_strings(new_records))
    new_hashes = set(map(hash_content, new_records))
    shared_count = 0
    for record in records:
        values = [value for field, value in record.items() if field not in id_fields]
        rarest_text = min(
            iter_strings(values), key=lambda text: (text_counts[text], -len(text)), default=None
        )
        if rarest_text in new_texts or hash_content(record) in new_hashes:
            shared_count += 1
    return 2 * shared_count >= len(records)


def _is_blank(value: object) -> bool:
    if isinstance(value, dict):
        return all(map(_is_blank, value.values()))
    return value in (None, "", [])


def _parse_records(text: str, format: str) -> list[Data]:
    """Parse the output of `serialize_records`. Return no records for any other text."""
    try:
        if format == "jsonl":
            records = [json.loads(line) for line in text.split("\n") if line.strip()]
        elif format == "json":
            records = json.loads(text)
        else:
            csv.field_size_limit(max(csv.field_size_limit(), len(text)))
            delimiter = "\t" if format == "tsv" else ","
            records = list(csv.DictReader(io.StringIO(text), delimiter=delimiter, restkey=""))
    except ValueError, RecursionError, csv.Error:
        return []
    is_valid = isinstance(records, list) and all(isinstance(record, dict) for record in records)
    return records if is_valid else []
