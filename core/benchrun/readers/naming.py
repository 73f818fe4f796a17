"""Assigns field names to unnamed values: headerless rows and bare answers."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from benchrun.datatypes.benchmark import FILE, ROW
from benchrun.datatypes.findings import DataError, Finding
from benchrun.datatypes.records import Source, get_options, make_source_error, make_source_finding
from benchrun.datatypes.values import Data, has_field, listing
from benchrun.readers.columns import count_known_columns, normalize_column_name

_NUMBER = re.compile(r"\s*[-+]?[\d.,]*\d\s*")
_DIGIT_OR_SPACE = re.compile(r"[\d\s]")
_WORD = re.compile(r"[^\d\s]{2,}")
_MAX_HEADER_WORDS = 5
_MIN_ROWS_TO_DETECT_HEADER = 5
"""With fewer rows, a header cannot be distinguished from data."""


def is_draft(source: Source) -> bool:
    """Return whether the file is read to draft a benchmark, so that no field is known yet."""
    options = get_options(source)
    return options.unwrap_records and options.benchmark is None


def get_id_field(source: Source) -> str:
    benchmark = get_options(source).benchmark
    if benchmark is None:
        return "id"
    return benchmark.prediction_id if source.role == "predictions" else benchmark.id


def has_composite_id(source: Source, data: Data) -> bool:
    """Return whether the benchmark has a composite id, and `data` has all of its fields."""
    benchmark = get_options(source).benchmark
    if benchmark is None:
        return False
    is_prediction = source.role == "predictions"
    fields = benchmark.composite_prediction_id if is_prediction else benchmark.composite_id
    return bool(fields) and all(has_field(data, field) for field in fields)


def get_answer_fields(source: Source) -> list[str]:
    """Return the fields of `source` that the benchmark reads its answers from."""
    benchmark = get_options(source).benchmark
    if benchmark is None:
        return ["answer"]
    if source.role == "inputs":  # inputs have no answers, so use the visible fields
        return list(benchmark.visible)
    if source.role == "gold":
        scored_fields = [answer.gold for answer in benchmark.answers]
        rules = benchmark.extract_gold
    else:
        scored_fields = [answer.field for answer in benchmark.answers]
        rules = benchmark.extract_prediction
    source_fields = {rule.field: rule.source for rule in rules}
    return list(dict.fromkeys(source_fields.get(field, field) for field in scored_fields))


def get_uninherited_keys(source: Source) -> set[str]:
    """Return the keys that a nested record does not inherit from its enclosing JSON objects.

    Only predictions have any: the keys under which an enclosing object may hold a gold answer.
    """
    benchmark = get_options(source).benchmark
    if benchmark is None or source.role != "predictions":
        return set()
    keys = {rule.source for rule in (*benchmark.extract_gold, *benchmark.extract_prediction)}
    for answer in benchmark.answers:
        keys |= {answer.field, answer.gold, *answer.aliases}
    return keys - {*benchmark.prediction_id_fields, benchmark.repeat}


def get_single_answer_field(source: Source) -> str | None:
    fields = get_answer_fields(source)
    return fields[0] if len(fields) == 1 else None


def get_bare_value_field(source: Source) -> str | None:
    """Return the field for a bare line or scalar: the only column, or the only answer field."""
    if source.role != "predictions":
        columns = get_declared_columns(source)
        return columns[0] if len(columns) == 1 else None
    if get_options(source).unwrap_records and get_id_field(source) == ROW:
        return get_single_answer_field(source)
    return None


def get_declared_columns(source: Source) -> tuple[str, ...]:
    benchmark = get_options(source).benchmark
    return benchmark.columns if benchmark else ()


def needs_file_field(source: Source) -> bool:
    """Return whether records need `$file`. Adding it otherwise would change hashes in locks."""
    if FILE in source.fields:
        return True
    benchmark = get_options(source).benchmark
    if benchmark is None or source.role == "predictions":
        return False
    return any(rule.source == FILE for rule in benchmark.extract_gold)


def is_header(cells: Sequence[str], source: Source, *, is_first_row: bool) -> bool:
    """Return whether a row is certainly a header that names the benchmark's fields."""
    if get_options(source).benchmark is None:
        return bool(source.fields and count_known_columns(cells, source))
    answer_names = get_answer_fields(source)
    if source.role == "predictions":  # an alias or a `--field` may name the answer
        answer_names += [field for field, kind in source.fields.items() if kind != "id"]
    if not answer_names:
        return True
    expected_fields = {field: source.fields.get(field, "text") for field in answer_names}
    top_level_keys = {normalize_column_name(field.partition(".")[0]) for field in answer_names}
    if not count_known_columns(cells, replace(source, fields=expected_fields)):
        return not top_level_keys.isdisjoint(map(normalize_column_name, cells))
    columns = get_declared_columns(source)
    if not columns:
        return True
    # A data row can match a field name by chance, such as the label `answer` or the option `A`.
    known_count = count_known_columns(cells, source)
    if source.role == "predictions":
        return is_first_row or known_count > 1
    majority_count = count_known_columns(columns, source) // 2 + 1
    return known_count >= majority_count


def infer_column_names(
    header: Sequence[str], rows: Sequence[Sequence[str]], source: Source
) -> list[str]:
    """Return the column names for a headerless table, or `[]` if the table has a header.

    `rows` are the table's first rows, and `header` is the best header candidate among them.
    """
    columns = get_declared_columns(source)
    if not (rows and (columns or get_options(source).unwrap_records)):
        return []
    is_first_row = list(header) == list(rows[0])
    if is_header(header, source, is_first_row=is_first_row):
        return []

    width_counts = Counter(len(row) for row in rows)
    width, _ = width_counts.most_common(1)[0]
    if is_draft(source):
        data_rows = [row for row in rows if len(row) >= min(width, 2)]  # skip title rows
        return make_placeholder_names(width) if _starts_with_data(data_rows) else []
    used_width = max(len(row) - _count_trailing_blanks(row) for row in rows if len(row) == width)
    columns_fit_rows = used_width <= len(columns) <= width  # trailing blanks need no name
    if columns_fit_rows:
        return list(columns)
    if width == 1 and (answer_field := get_bare_value_field(source)):
        return [answer_field]
    # A data row can match a field name by chance: the answer `A` matches the option `A`.
    is_at_top = is_first_row or len(rows[0]) - _count_trailing_blanks(rows[0]) < width
    has_names = (count_known_columns(header, source) and is_at_top) or _starts_with_header(rows)
    if _starts_with_data(rows) or not has_names:
        raise make_missing_header_error(source, width, rows[0])
    return []  # a header with the wrong names, which validation reports


def make_missing_header_error(
    source: Source, width: int, first_row: Sequence[str], line: int | None = 1
) -> DataError:
    columns = get_declared_columns(source)
    fields = listing(get_answer_fields(source))
    hint = "add one, or name the columns in benchmark.yaml, as in `columns: [text, label]`"
    if columns:
        hint = f"`columns` in benchmark.yaml names {len(columns)}, but the rows have {width}"
    actual = listing((str(cell)[:30] for cell in first_row), 12)
    message = f"the header is missing, or lacks {fields}: found {actual}; {hint}"
    return make_source_error(source, "header", message, line)


def make_placeholder_names(width: int) -> list[str]:
    return [f"column_{number}" for number in range(1, width + 1)]


def check_headerless_table(rows: Sequence[Sequence[str]], source: Source) -> list[Finding]:
    """Return the findings about a table that is read as headerless."""
    if is_draft(source):
        message = (
            f"it has no header, so its columns are {listing(make_placeholder_names(len(rows[0])))}"
        )
        return [make_source_finding(source, "header", "note", message)]
    if len(rows) >= _MIN_ROWS_TO_DETECT_HEADER and len(rows[0]) > 1 and _starts_with_header(rows):
        message = (
            f"the first row ({listing(rows[0])}) is read as data, but looks like a header; if it "
            "is one, remove it or give it the names in `columns`"
        )
        return [make_source_finding(source, "header", "warning", message, 1)]
    return []


def _count_trailing_blanks(row: Sequence[str]) -> int:
    for count, cell in enumerate(reversed(row)):
        if cell.strip():
            return count
    return len(row)


def _starts_with_data(rows: Sequence[Sequence[str]]) -> bool:
    """Return whether the first row has a sentence, a number, or a value repeated in its column."""
    first_row, *other_rows = rows
    if len(first_row) > 1 and not first_row[0].strip():  # the header of a data frame's index
        return False
    has_name = False
    has_number = False
    for index, cell in enumerate(first_row):
        column_values = [
            row[index] for row in other_rows if index < len(row) and list(row) != list(first_row)
        ]
        if len(cell.split()) > _MAX_HEADER_WORDS or (cell.strip() and cell in column_values):
            return True
        if column_values and all(map(_NUMBER.fullmatch, column_values)):
            if _NUMBER.fullmatch(cell):
                has_number = True
            else:
                has_name = True
    return has_number and not has_name


def _starts_with_header(rows: Sequence[Sequence[str]]) -> bool:
    """Return whether each cell of the first row is one word, unlike the rest of its column."""
    first_row, *other_rows = rows
    for index, cell in enumerate(first_row):
        column_values = [row[index].strip() for row in other_rows if index < len(row)]
        has_few_distinct_values = 2 * len(set(column_values)) <= len(column_values)
        has_single_characters = max(map(len, column_values), default=0) == 1
        is_categorical = has_few_distinct_values or has_single_characters
        has_digits_or_spaces = all(map(_DIGIT_OR_SPACE.search, column_values))
        is_word = _WORD.fullmatch(cell.strip()) and cell.strip() not in column_values
        if not (column_values and is_word and (is_categorical or has_digits_or_spaces)):
            return False
    return True
