"""Loads a JSON Schema, and describes its violations. A remote `$ref` is never fetched."""

import copy
import json
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote, unquote, urlsplit

import jsonschema_rs

from benchrun.datatypes.benchmark import FILE, Kind
from benchrun.datatypes.findings import Finding, UsageError
from benchrun.datatypes.records import Role
from benchrun.datatypes.values import Data, format_unknown_name, is_finite, show
from benchrun.readers.limits import MAX_RECORD_BYTES
from benchrun.readers.text import read_text_prefix

_VALUE_PLACEHOLDER = "the value"
_KIND_BY_JSON_TYPE: dict[str, Kind] = {
    "string": "text",
    "integer": "number",
    "number": "number",
    "boolean": "boolean",
    "array": "list",
    "object": "mapping",
}


class Violation(NamedTuple):
    """One violation of a schema. Its string form is its field and its message.

    Args:
        place: The keys and list indices that lead to the invalid value.
        message: A description of the violation.
        absent: The missing key, for a violation of `required`.
        allowed: The allowed values, for a violation of `enum`.

    Example:
        >>> print(benchrun.Violation(("doses", 0), "the dose is negative"))
        doses.0: the dose is negative
    """

    place: tuple[str | int, ...]
    message: str
    absent: str | None = None
    allowed: tuple[Any, ...] = ()

    @property
    def field(self) -> str:
        return ".".join(map(str, self.place))

    def __str__(self) -> str:
        return f"{self.field}: {self.message}" if self.place else self.message


class Schema:
    """A JSON Schema file, for a plugin that validates additional files.

    Args:
        path: The file. Its `$ref` values may name local files, but not remote ones.

    Raises:
        UsageError: If it cannot be opened, or is not a valid schema.

    Example:
        >>> from pathlib import Path
        >>> _ = Path("row.json").write_text('{"required": ["id"]}')
        >>> [str(error) for error in benchrun.Schema(Path("row.json")).violations({})]
        ['the field "id" is required']
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.documents = {path: _load_schema(path)}
        self._base_uri = _make_file_uri(path)
        self._validator = self._compile()

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_validator": None}  # a validator cannot be pickled

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Compile from `documents` again, since a worker may not have the files."""
        vars(self).update(state)
        self._validator = self._compile()

    def _compile(self) -> Any:
        try:
            return jsonschema_rs.validator_for(
                self.documents[self.path],
                validate_formats=True,
                mask=_VALUE_PLACEHOLDER,
                base_uri=self._base_uri,
                retriever=self._retrieve,
            )
        except ValueError as error:
            reason = getattr(error, "message", error)
            raise UsageError(f"{self.path}: invalid JSON Schema: {reason}") from error

    def violations(self, value: Any) -> list[Violation]:
        """Validate a value. NaN and the infinities are left to the checks of scored fields.

        Args:
            value: Any JSON value.

        Returns:
            The violations, or an empty list if `value` is valid.
        """
        with suppress(ValueError):  # the validator rejects a lone surrogate
            if self._validator.is_valid(value):
                return []
        value = json.loads(json.dumps(value, ensure_ascii=False).encode("utf-8", "replace"))
        errors = self._validator.iter_errors(value)
        return [violation for error in errors for violation in self._describe_error(error, value)]

    def kinds(self, depth: int = 1) -> dict[str, Kind]:
        """Return the type of each field in the schema, in the form of `Source.fields`.

        Args:
            depth: How many levels of nested objects to describe.

        Returns:
            The type of each dotted field.
        """
        return dict(self._iter_kinds(self.documents[self.path], "", depth))

    def unchecked_formats(self) -> list[str]:
        """Find the values of `format` that the validator does not know.

        Returns:
            Their names, sorted.
        """
        root = self.documents[self.path]
        draft = {"$schema": root["$schema"]} if isinstance(root, dict) and "$schema" in root else {}
        unchecked = []
        for name in sorted(set(_iter_formats(list(self.documents.values())))):
            try:
                jsonschema_rs.validator_for(
                    draft | {"format": name},
                    validate_formats=True,
                    ignore_unknown_formats=False,
                    retriever=self._retrieve,
                )
            except ValueError:
                unchecked.append(name)
        return unchecked

    def _retrieve(self, uri: str) -> Any:
        parts = urlsplit(uri)
        if parts.scheme != "file" or parts.netloc:
            raise ValueError("a remote $ref is not supported; save its target as a local file")
        name = unquote(parts.path)
        path = Path(name[1:] if name[2:3] == ":" else name)  # /C:/... on Windows
        if path not in self.documents:
            self.documents[path] = _load_schema(path)
        return self.documents[path]

    def _iter_branches(self, schema: Any, max_depth: int = 5) -> Iterator[dict[str, Any]]:
        """Yield `schema`, and each subschema that it references or combines."""
        if not (isinstance(schema, dict) and max_depth):
            return
        yield schema

        subschemas: list[Any] = []
        for key in ("allOf", "anyOf", "oneOf"):
            subschemas.extend(schema.get(key, ()))
        if str(schema.get("$ref")).startswith("#/"):
            key_path = schema["$ref"].split("/")[1:]
            subschemas.append(_get_nested(self.documents[self.path], key_path))

        for branch in subschemas:
            yield from self._iter_branches(branch, max_depth - 1)

    def _iter_kinds(self, schema: Any, prefix: str, depth: int) -> Iterator[tuple[str, Kind]]:
        """Yield each dotted field with its kind, which is `label` unless it has a single type."""
        if not depth:
            return

        properties: dict[str, list[Any]] = {}
        for branch in self._iter_branches(schema):
            for name, subschema in branch.get("properties", {}).items():
                properties.setdefault(prefix + name, []).append(subschema)
            additional = branch.get("additionalProperties")
            if prefix and isinstance(additional, dict):
                properties.setdefault(prefix + "*", []).append(additional)

        for field, schemas in properties.items():
            combined_schema = {"allOf": schemas}
            yield field, self._infer_kind(combined_schema)
            yield from self._iter_kinds(combined_schema, field + ".", depth - 1)

    def _infer_kind(self, schema: Any) -> Kind:
        json_types: set[str] = set()
        for branch in self._iter_branches(schema):
            types = branch.get("type")
            if not types:
                types = [_get_json_type(item) for item in branch.get("enum", [])]
            if isinstance(types, str):
                json_types.add(types)
            else:
                json_types.update(types)

        kinds = {_KIND_BY_JSON_TYPE[name] for name in json_types & _KIND_BY_JSON_TYPE.keys()}
        return kinds.pop() if len(kinds) == 1 else "label"

    def _describe_error(self, error: Any, value: Any) -> Iterator[Violation]:
        """Convert a validator's `error` to violations with messages that name the value."""
        key_path = tuple(error.instance_path)
        root = self.documents[self.path]
        value = _get_nested(value, key_path)
        needs_container = error.kind.name == "type" and {"array", "object"} & {*error.kind.types}
        if isinstance(value, float) and not is_finite(value) and not needs_container:
            return
        options = error.kind.options if error.kind.name == "enum" else None
        if error.kind.name == "required":
            key = error.kind.property
            yield Violation(key_path, f"the field {show(key)} is required", key)
        elif error.kind.name == "additionalProperties":
            known_keys = list(_get_nested(root, [*error.schema_path[:-1], "properties"]))
            for key in error.kind.unexpected:
                yield Violation((*key_path, key), format_unknown_name("key", key, known_keys))
        elif options and all(isinstance(item, str) for item in (value, *options)):
            message = format_unknown_name("value", value, options)
            yield Violation(key_path, message, allowed=tuple(options))
        else:
            yield Violation(key_path, error.message.replace(_VALUE_PLACEHOLDER, show(value), 1))


def get_dotted_keys(schema: Schema | None) -> frozenset[str]:
    """Return the schema's keys that contain a dot, if it requires a table to keep them flat.

    Otherwise such columns are read as nested objects, which is the form that lock files hash.
    """
    branches = list(schema._iter_branches(schema.documents[schema.path])) if schema else []
    required = {key for branch in branches for key in branch.get("required", ())}
    keys = required.union(*(branch.get("properties", ()) for branch in branches))
    dotted_keys = frozenset(key for key in keys if "." in key)
    is_closed = any(branch.get("additionalProperties") is False for branch in branches)
    has_conflict = any(key in required or key.partition(".")[0] in keys for key in dotted_keys)
    return dotted_keys if is_closed or has_conflict else frozenset()


def find_invalid_rows(schema: Schema | None, rows: list[Data]) -> list[int]:
    """Return the indices of the rows that may violate `schema`. It is faster than `violations`."""
    if schema is None:
        return []
    with suppress(ValueError):  # a lone surrogate, which `violations` handles
        validity = list(map(schema._validator.is_valid, rows))
        if all(validity):
            return []
        return [index for index, is_valid in enumerate(validity) if not is_valid]
    return list(range(len(rows)))


def find_record_violations(schema: Schema | None, data: Data, padded: Data) -> list[Violation]:
    """Return a record's violations, ignoring the `null` padding of columnar exports.

    `data` is `padded` without its nulls. The null of a required field is restored.
    """
    if FILE in data:  # benchrun adds it, so a schema of the file need not allow it
        data = {key: value for key, value in data.items() if key != FILE}
    violations = schema.violations(data) if schema else []
    required_nulls = [
        violation
        for violation in violations
        if violation.absent and violation.absent in _get_nested(padded, violation.place)
    ]
    if not (schema and required_nulls):
        return violations
    restored = copy.deepcopy(data)
    for violation in required_nulls:
        _get_nested(restored, violation.place)[violation.absent] = None
    return schema.violations(restored)


def report_unchecked_formats(schema: Schema | None, role: Role) -> list[Finding]:
    """Return a finding for each unknown `format`, which the validator would silently accept."""
    if schema is None:
        return []
    return [
        Finding(
            check=f"{role}.format",
            severity="skipped",
            message=f"the schema's format {show(name)} is unchecked; use a `pattern` instead",
            path=schema.path.name,
        )
        for name in schema.unchecked_formats()
    ]


def _get_nested(value: Any, key_path: Iterable[str | int]) -> Any:
    """Return the part of a value or a schema at `key_path`, or `{}` if there is none."""
    try:
        for key in key_path:
            value = value[str(key) if isinstance(value, dict) else key]
    except LookupError, TypeError:
        return {}
    return value


def _make_file_uri(path: Path) -> str:
    """Return the URI of `path`. `Path.as_uri` is slow, as it imports `http.client` and `ssl`."""
    absolute_path = path.resolve().as_posix().removeprefix("/")
    return "file:///" + quote(os.fsencode(absolute_path), safe="/:")


def _load_schema(path: Path) -> Any:
    try:
        return json.loads(read_text_prefix(path, MAX_RECORD_BYTES))
    except OSError as error:
        raise UsageError(f"cannot open the schema {path}: {error.strerror}") from error
    except json.JSONDecodeError as error:
        raise UsageError(f"{path}:{error.lineno}: not valid JSON: {error.msg}") from error
    except RecursionError:
        raise UsageError(f"{path}: the schema is nested too deeply") from None


def _get_json_type(value: Any) -> str:
    return {str: "string", bool: "boolean", int: "number", float: "number"}.get(type(value), "")


def _iter_formats(schema: Any) -> Iterator[str]:
    """Yield each value of the keyword `format` in `schema`, at any depth."""
    if isinstance(schema, list):
        for item in schema:
            yield from _iter_formats(item)
    elif isinstance(schema, dict):
        if isinstance(schema.get("format"), str):
            yield schema["format"]
        for key, item in schema.items():
            if key in ("properties", "$defs", "definitions") and isinstance(item, dict):
                yield from _iter_formats(list(item.values()))
            elif key not in ("const", "default", "enum", "examples"):
                yield from _iter_formats(item)
