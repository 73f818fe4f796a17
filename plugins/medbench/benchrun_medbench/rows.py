"""Read one file of a release, validate each row against its schema, and group rows by parent."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any, NamedTuple

import msgspec

import benchrun
from benchrun import show
from benchrun_medbench.bodies import Frame, split_body
from benchrun_medbench.layout import REFERENCE_FORMS, Data, encode_json, load_schema
from benchrun_medbench.messages import make_error

_MAX_ERRORS_PER_FILE = 100
_MAPPING_KEYS = (
    "display_to_canonical",
    "canonical_to_display",
    "option_to_query_id",
    "none_id",
    "none_display_id",
)
_REFERENCE_KEYS = ("gold", *REFERENCE_FORMS)
_decode_members = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


# A parent's requests are consecutive, so its evidence is decoded once for all of them.
_decode_evidence = lru_cache(maxsize=1)(bytes.decode)


class Evidence(NamedTuple):
    """One parent's evidence, while its dataset is being read."""

    text: str = ""
    encoded: bytes = b""


_NO_EVIDENCE = Evidence()


class JsonRow(NamedTuple):
    """A mapping or a reference."""

    line: int | None
    encoded: bytes

    def decode(self) -> Data:
        """Return a new copy of the content, so that separate loads share no mutable state."""
        decoded: Data = msgspec.json.decode(self.encoded)
        return decoded


class RequestRow(NamedTuple):
    id: str
    line: int | None
    request_sha256: str
    frame: Frame
    evidence: bytes
    """UTF-8 bytes. In a `str`, one dash or Greek letter would double the memory use."""
    reference_fields: tuple[str, ...]
    """The top-level fields of the row that are named like a reference."""

    def get_body(self) -> str:
        """Return the body's text, exactly as it appears in the file."""
        return self.frame.insert_evidence(_decode_evidence(self.evidence))


@dataclass
class RowFile[Row: (JsonRow, RequestRow)]:
    """The rows of one file, and the errors found in it."""

    file: benchrun.Source
    parents: dict[str, list[Row]] = field(default_factory=dict)
    """The rows of each parent. Only a file of requests can have several."""
    errors: list[benchrun.Finding] = field(default_factory=list)

    def count_rows(self) -> int:
        return sum(map(len, self.parents.values()))

    def add_error(self, check: str, message: str, line: int | None = None) -> None:
        self.errors.append(make_error(f"gold.{check}", message, self.file.name, line))


def read_mappings(file: benchrun.Source) -> RowFile[JsonRow]:
    def select_mapping_fields(row: Data) -> Data:
        return {key: row[key] for key in _MAPPING_KEYS if key in row}

    return _read_json_rows(file, "mapping", select_mapping_fields)


def read_references(file: benchrun.Source) -> RowFile[JsonRow]:
    return _read_json_rows(file, "reference", lambda row: row["gold"])


def _read_json_rows(
    file: benchrun.Source, schema_name: str, get_content: Callable[[Data], Data]
) -> RowFile[JsonRow]:
    result: RowFile[JsonRow] = RowFile(file)
    row_schema = load_schema(schema_name)
    for record in _read_valid_records(result):
        row = record.data
        line = record.line
        # A `null` field counts as absent. Few rows have one, so validate the unmodified row first.
        violations = row_schema.violations(row)
        if violations:
            violations = row_schema.violations(drop_nulls(row))
        if violations:
            for violation in violations:
                result.add_error("schema", str(violation), line)
            continue
        try:
            encoded = _encode_strict_json(get_content(row))
        except ValueError:
            result.add_error(
                "malformed", "the row contains NaN, infinity or a lone surrogate", line
            )
            continue
        parent = row.get("parent_id") or row["id"]
        if parent in result.parents:
            first_line = result.parents[parent][0].line
            result.add_error("ids", _describe_duplicate_id(parent, first_line), line)
        else:
            result.parents[parent] = [JsonRow(line, encoded)]
    return result


def read_requests(
    file: benchrun.Source, evidence_by_parent: dict[str, Evidence]
) -> RowFile[RequestRow]:
    """Read a variant's requests.

    `evidence_by_parent` is shared by a dataset's variants and updated here, so that a parent's
    evidence is stored once and not once per request.
    """
    result: RowFile[RequestRow] = RowFile(file)
    row_schema = load_schema("request")
    line_by_id: dict[str, int | None] = {}
    for record in _read_valid_records(result, unparsed="body"):
        row = record.data
        line = record.line
        parent = row.get("parent_id")
        body = row.get("body")
        evidence = evidence_by_parent.get(str(parent), _NO_EVIDENCE)
        frame, evidence_text = split_body(body or "null", evidence.text)
        try:
            if "body" in row:
                row["body"] = _parse_body_without_state(frame)
        except (ValueError, RecursionError, msgspec.DecodeError) as error:
            result.add_error("malformed", f"invalid body: {error}", line)
            continue
        if violations := row_schema.violations(row):
            for violation in violations:
                result.add_error("schema", str(violation), line)
            continue
        request_id = row["id"]
        parent = row["parent_id"]
        if request_id in line_by_id:
            result.add_error(
                "ids", _describe_duplicate_id(request_id, line_by_id[request_id]), line
            )
            continue
        line_by_id[request_id] = line
        if evidence_text != evidence.text:
            evidence = evidence_by_parent[parent] = Evidence(evidence_text, evidence_text.encode())
        reference_fields = tuple(filter(row.__contains__, _REFERENCE_KEYS))
        result.parents.setdefault(parent, []).append(
            RequestRow(
                request_id, line, row["request_sha256"], frame, evidence.encoded, reference_fields
            )
        )
    return result


def _read_valid_records(
    result: RowFile[Any], unparsed: str | None = None
) -> Iterator[benchrun.Record]:
    """Yield the valid records of `result.file`, and add the others to `result.errors`."""
    if not result.file.path.is_file():
        message = "the manifest lists this file, but it is missing; download it again"
        result.add_error("file", message)
        return
    try:
        for item in benchrun.read_records(replace(result.file, fields={}), unparsed=unparsed):
            if len(result.errors) >= _MAX_ERRORS_PER_FILE:
                return
            if isinstance(item, benchrun.Finding):
                result.errors.append(_escalate_to_error(item))
            elif item.problem:
                result.add_error("malformed", item.problem, item.line)
            elif item.repeated_keys:
                message = f"duplicate key {show(item.repeated_keys[0])}; remove one occurrence"
                result.add_error("malformed", message, item.line)
            else:
                yield item
    except benchrun.DataError as error:  # continue, to report all files at once
        result.errors += error.findings
    if not result.parents and not result.errors:
        result.add_error("file", "the file is empty; check the step that wrote it")


def _escalate_to_error(finding: benchrun.Finding) -> benchrun.Finding:
    """Convert a reader's finding to an error. For example, a release must be UTF-8."""
    if finding.check == "gold.encoding":
        message = "the file is not UTF-8; download it again, or save it as UTF-8"
        finding = replace(finding, check="gold.malformed", message=message)
    return replace(finding, severity="error")


def _describe_duplicate_id(key: str, first_line: int | None) -> str:
    return f"the id {show(key)} is also at line {first_line}; remove the duplicate"


@lru_cache(maxsize=256)
def _parse_body_without_state(frame: Frame) -> Any:
    """Parse the body for schema validation, skipping `state`, which may have any shape."""
    text = frame.get_placeholder_json()
    if not text.startswith("{"):
        return json.loads(text)
    return {
        key: None if key == "state" else _parse_with_unique_keys(str(value, "utf-8"))
        for key, value in _decode_members(text).items()
    }


def _reject_duplicate_keys(pairs: list[tuple[str, Any]]) -> Data:
    """Build an object with unique keys. A duplicate option would be sent twice but scored once."""
    members: Data = {}
    for key, value in pairs:
        if key in members:
            raise ValueError(f"duplicate key {show(key)}")
        members[key] = value
    return members


_parse_with_unique_keys = json.JSONDecoder(object_pairs_hook=_reject_duplicate_keys).decode


def _encode_strict_json(value: Data) -> bytes:
    """Encode `value` as JSON. Raise `ValueError` if it contains NaN or an infinity."""
    encoded = msgspec.json.encode(value)
    if b"null" in encoded:
        encode_json(value)  # msgspec writes NaN as null, and this raises `ValueError` for it
    return encoded


def drop_nulls(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: drop_nulls(item) for key, item in value.items() if item is not None}
    return value
