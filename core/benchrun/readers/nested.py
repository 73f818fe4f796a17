"""Finds the records inside a JSON value: in a wrapper, at a `#` path, keyed by id, or bare."""

from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any, NamedTuple, TextIO

from benchrun.datatypes.benchmark import ROW, Kind
from benchrun.datatypes.findings import DataError, Finding
from benchrun.datatypes.records import (
    Batch,
    Batches,
    Record,
    Source,
    get_inner_path,
    get_options,
    make_source_error,
    make_source_finding,
    to_batches,
    to_records,
)
from benchrun.datatypes.values import (
    Data,
    as_id,
    assign_field,
    counted,
    has_field,
    listing,
    lookup,
    show,
)
from benchrun.readers import limits, naming
from benchrun.readers.json_locations import JsonPath, LineFinder, RepeatedKeys
from benchrun.readers.json_records import BARE_VALUE_KEY, JSON_LINES_SUFFIXES, JsonReader
from benchrun.readers.json_shapes import WILDCARD_KEY, Shape, detect_shape, find_list_paths
from benchrun.readers.paths import get_suffix
from benchrun.readers.text import open_text

Items = Iterator[Record | Finding]


class _Element(NamedTuple):
    """A JSON value that becomes one record."""

    value: Any
    json_path: JsonPath
    inherited: Data
    key: str | None = None
    """The record's id, if the parent object is keyed by id."""


def read_nested(reader: JsonReader, text: TextIO, source: Source) -> Batches:
    """Yield the batches of `reader`, replacing a single top-level container with its records."""
    items = reader.iter_batches()
    if not (get_options(source).unwrap_records or get_inner_path(source)):
        yield from items
        return
    first_items: list[Batch | Finding] = []
    try:
        first_items.extend(islice(items, 2))
    except DataError:
        yield from first_items  # keep the records that precede the error
        raise
    record = _get_single_record(first_items)
    if record is not None and not reader.has_array and _is_container(record.data, source):
        text.seek(0)
        line_finder = LineFinder(text.read(2 * limits.MAX_RECORD_BYTES), record.line or 1)
        extractor = _RecordExtractor(source, line_finder)
        yield from to_batches(extractor.extract_from_document(record))
    elif reader.allows_bare_values or get_inner_path(source):
        extractor = _RecordExtractor(source, _create_line_finder(source))
        records = to_records(chain(first_items, items))
        yield from to_batches(extractor.extract_from_records(records, is_array=reader.has_array))
    else:
        yield from chain(first_items, items)


def _get_single_record(items: list[Batch | Finding]) -> Record | None:
    """Return the record if `items` consist of exactly one well-formed record."""
    match items:
        case [Batch() as batch] if len(batch.rows) == 1 and not batch.problem:
            return batch.get_record(0)
        case _:
            return None


def _create_line_finder(source: Source) -> LineFinder | None:
    """Return a line finder if the records are nested in values that may span lines."""
    if not get_inner_path(source) or get_suffix(source.name) in JSON_LINES_SUFFIXES:
        return None
    with open_text(source) as (text, _):
        return LineFinder(text.read(2 * limits.MAX_RECORD_BYTES), 1)


def _is_container(data: Data, source: Source) -> bool:
    return (
        BARE_VALUE_KEY in data
        or bool(get_inner_path(source))
        or detect_shape(data, source).kind != "record"
    )


def apply_inner_path(items: Batches, source: Source) -> Batches:
    """Return the records at the source's `#` path, or `items` if it has no such path."""
    if not get_inner_path(source):
        return items
    return to_batches(_RecordExtractor(source).extract_from_records(to_records(items)))


class _RecordExtractor:
    """Converts the JSON values at a source's `#` path to records."""

    def __init__(self, source: Source, line_finder: LineFinder | None = None) -> None:
        self._source = source
        self._inner_path = get_inner_path(source)
        self._line_finder = line_finder
        self._root_path: JsonPath = ()
        """The path of the current parent record, in a file that is an array."""
        self._uninherited_keys = naming.get_uninherited_keys(source)
        self._columns: list[str] | None = None
        self._record_count = 0
        self._missing_key_count = 0
        """The number of traversed objects that lack the next key of the path."""
        self._is_path_found = False
        self._findings: dict[str, Finding] = {}

    def extract_from_document(self, document: Record) -> Items:
        """Yield the records of a file that consists of one JSON value."""
        value = document.data.get(BARE_VALUE_KEY, document.data)
        is_single_row = isinstance(value, list) and _is_single_row(value, self._source)
        if is_single_row and not self._inner_path:
            yield from self._build_records([_Element(value, (), {})], document)
        else:
            elements = self._follow_path(value, self._inner_path, (), {})
            yield from self._build_records(elements, document)
        yield from self._finish(document)

    def extract_from_records(
        self, items: Iterable[Record | Finding], *, is_array: bool = False
    ) -> Items:
        """Yield the records of a file that has many values, such as JSON Lines."""
        first_record = None
        index = -1
        for item in items:
            if isinstance(item, Record):
                index += 1
            if isinstance(item, Finding) or item.problem:
                yield item
                continue

            if not first_record:
                first_record = item
            if is_array:
                self._root_path = (index,)
            elif self._line_finder:
                self._line_finder.set_root(item.line or 1)
            value = item.data.get(BARE_VALUE_KEY, item.data)
            if self._inner_path:
                elements = self._follow_path(value, self._inner_path, (), {}, is_item=True)
                yield from self._build_records(elements, item)
            else:
                yield from self._build_records([_Element(value, (), {})], item)

        if first_record:
            yield from self._finish(first_record)

    def _follow_path(
        self, value: Any, path: str, json_path: JsonPath, inherited: Data, *, is_item: bool = False
    ) -> Iterator[_Element]:
        """Yield the elements at `path`. `is_item` is true below a list or a wildcard."""
        head, _, rest = path.partition(".")
        if not path:
            self._is_path_found = True
            yield from self._iter_elements(value, json_path, inherited, is_item=is_item)
        elif isinstance(value, list) and head.isdecimal() and head in map(str, range(len(value))):
            index = int(head)
            yield from self._follow_path(
                value[index], rest, (*json_path, index), inherited, is_item=is_item
            )
        elif isinstance(value, list):
            for index, item in enumerate(value):
                yield from self._follow_path(
                    item, path, (*json_path, index), inherited, is_item=True
                )
        elif isinstance(value, dict) and (key := _find_next_key(value, path)) is not None:
            child_path = (*json_path, key)
            rest = path[len(key) + 1 :]
            inherited = self._inherit_scalars(inherited, value, key)
            yield from self._follow_path(value[key], rest, child_path, inherited, is_item=is_item)
        elif isinstance(value, dict) and head == WILDCARD_KEY:
            for name, item in value.items():
                yield from self._follow_path(
                    item, rest, (*json_path, name), inherited, is_item=True
                )
        else:
            self._missing_key_count += 1

    def _inherit_scalars(self, inherited: Data, parent: Data, child_key: str) -> Data:
        """Return `inherited` with the scalars of `parent` that the records at `child_key` get."""
        scalars = {
            name: item
            for name, item in parent.items()
            if _is_scalar(item) and name != child_key and name not in self._uninherited_keys
        }
        inherited = inherited | scalars
        if len(inherited) > limits.MAX_INHERITED:  # each record would get a copy of them all
            message = (
                "the records would inherit over the limit of 1,000 values; "
                "save them in a separate file"
            )
            raise make_source_error(self._source, "limit", message)
        return inherited

    def _iter_elements(
        self, value: Any, json_path: JsonPath, inherited: Data, *, is_item: bool
    ) -> Iterator[_Element]:
        """Yield the elements of the value at the end of the path."""
        shape = Shape("record")
        if isinstance(value, dict) and not is_item and get_options(self._source).unwrap_records:
            shape = detect_shape(value, self._source)
        if shape.kind == "wrapper":
            self._add_draft_note("wrapper", f"its records are those in {'.'.join(shape.keys)}")
            for key in shape.keys:
                value = value[key]
                json_path = (*json_path, key)
        if shape.kind == "keyed":
            self._add_draft_note(
                "keyed", "it is an object keyed by id, so each key is a record's `id`"
            )
            for key, item in value.items():
                yield _Element(item, (*json_path, key), inherited, key)
        elif isinstance(value, list):
            for index, item in enumerate(value):
                yield _Element(item, (*json_path, index), inherited)
        else:
            yield _Element(value, json_path, inherited)

    def _build_records(self, elements: Iterable[_Element], parent: Record) -> Items:
        repeated_keys = RepeatedKeys(parent.repeated_keys)
        for element in elements:
            if self._record_count == 0 and self._columns is None and self._detect_columns(element):
                continue
            self._record_count += 1
            line = None
            if self._line_finder:
                line = self._line_finder.find_line((*self._root_path, *element.json_path))

            record = Record({}, parent.path, line or parent.line, untyped=parent.untyped)
            record.repeated_keys = repeated_keys.match_descendants(element.json_path)
            self._populate_record(record, element)
            if element.key is not None:
                self._assign_id(record, element.key)
                if repeated_keys.match_exact(element.json_path):
                    record.problem = f"the id {show(element.key)} is given twice; keep one"
            if record.problem and self._line_finder and not line:  # the line does not identify it
                record.problem = f"record {self._record_count:,}: {record.problem}"
            if element.inherited and not record.problem:
                data = record.data
                record.data = data | {
                    key: value for key, value in element.inherited.items() if data.get(key) is None
                }
            yield record
        for key in repeated_keys.unmatched_paths:
            message = f"the key {show(key)} is given twice, so a value would be lost; keep one"
            yield parent.finding(f"{self._source.role}.repeated_keys", "error", message)

    def _detect_columns(self, element: _Element) -> bool:
        """Set the column names from the first array row. Return whether that row is a header."""
        source = self._source
        row = element.value
        if not isinstance(row, list) or element.key is not None:
            return False
        self._columns = list(naming.get_declared_columns(source))
        if naming.is_draft(source):
            self._columns = naming.make_placeholder_names(len(row))
            self._add_draft_note(
                "header", f"it has no header, so its columns are {listing(self._columns)}"
            )
        is_header = row == self._columns or (
            all(isinstance(cell, str) for cell in row)
            and len(source.fields.keys() & set(row)) > 1
            and not set(naming.get_answer_fields(source)).isdisjoint(row)
        )
        if is_header:
            self._columns = row
        return is_header and bool(row)

    def _populate_record(self, record: Record, element: _Element) -> None:
        """Set `record.data` from `element`, or set `record.problem`."""
        source = self._source
        value = element.value
        is_keyed = element.key is not None
        if is_keyed:
            field = naming.get_single_answer_field(source)
        else:
            field = naming.get_bare_value_field(source)
        kind = source.fields.get(field or "")
        is_mapping_answer = is_keyed and kind == "mapping" and not has_field(value, field or "")
        if isinstance(value, dict) and not is_mapping_answer:
            record.data = value
        elif isinstance(value, list) and not is_keyed and not self._is_list_answer(value, kind):
            self._populate_from_row(record, value)
        elif field:
            assign_field(record.data, field, value)
            record.repeated_keys = tuple(f"{field}.{key}" for key in record.repeated_keys)
        elif source.role == "corpus":
            record.data = {"text": value}
        else:
            record.problem = f"expected a JSON object such as {{...}}, found {show(value, 40)}"

    def _is_list_answer(self, values: list[Any], kind: Kind | None) -> bool:
        """Return whether an array is one list answer. A row with such an answer contains a list."""
        is_row = len(values) == len(self._columns or ()) and list in map(type, values)
        return self._source.role == "corpus" or (kind == "list" and not is_row)

    def _populate_from_row(self, record: Record, row: list[Any]) -> None:
        if self._columns and len(row) == len(self._columns):
            record.data = dict(zip(self._columns, row, strict=True))
        elif self._columns:
            record.problem = f"the row has {counted(len(row), 'value')}, not {len(self._columns)}"
        elif self._record_count == 1:
            raise naming.make_missing_header_error(self._source, len(row), row, record.line)
        else:
            record.problem = f"expected no array here, found {show(row, 40)}"

    def _assign_id(self, record: Record, key: str) -> None:
        """Use `key` as the record's id, unless the record already has one."""
        if naming.has_composite_id(self._source, record.data):
            return
        field = naming.get_id_field(self._source)
        record_id = lookup(record.data, field)
        if field == ROW and self._source.role != "predictions" and not key.isdecimal():
            return  # gold rows are numbered in file order
        if record_id is None:
            id_data: Data = {}
            assign_field(id_data, field, key)
            record.data = id_data | record.data
            assign_field(record.data, field, key)
            return
        # Sequential keys, as pandas writes them, do not conflict with an id.
        is_sequential = key in (str(self._record_count - 1), str(self._record_count))
        if as_id(record_id) != key and not is_sequential:
            message = (
                f"its key is {show(key)}, but its {show(field)} is {show(record_id)}, "
                "which is used as its id; make them agree, or declare another id field"
            )
            finding = record.finding(f"{self._source.role}.ids", "warning", message)
            self._findings.setdefault("ids", finding)

    def _add_draft_note(self, check: str, message: str) -> None:
        if naming.is_draft(self._source):
            self._findings[check] = make_source_finding(self._source, check, "note", message)

    def _finish(self, first_record: Record) -> Iterator[Finding]:
        """Yield the accumulated findings. Raise `DataError` if the `#` path matched nothing."""
        source = self._source
        if self._inner_path and not self._is_path_found:
            value = first_record.data.get(BARE_VALUE_KEY, first_record.data)
            top_level_keys = first_record.data.keys() - {BARE_VALUE_KEY}
            paths = list(find_list_paths(value)) or list(top_level_keys)
            message = f"no value at #{self._inner_path}; the file has {listing(sorted(paths))}"
            raise make_source_error(source, "path", message)
        if self._missing_key_count:
            message = (
                f"#{self._inner_path} finds nothing in {counted(self._missing_key_count, 'place')}"
            )
            yield make_source_finding(source, "path", "warning", message + " on its way")
        yield from self._findings.values()


def _find_next_key(value: Data, path: str) -> str | None:
    """Return the longest prefix of `path` that is a key of `value`. Keys may contain dots."""
    while path and value.get(path) is None:
        path = path.rpartition(".")[0]
    return path or None


def _is_scalar(value: Any) -> bool:
    return value is not None and not isinstance(value, dict | list)


def _is_single_row(values: list[Any], source: Source) -> bool:
    """Return whether a top-level array is the only row of gold, rather than a list of records."""
    width = len(naming.get_declared_columns(source))
    return source.role != "predictions" and len(values) == width and any(map(_is_scalar, values))
