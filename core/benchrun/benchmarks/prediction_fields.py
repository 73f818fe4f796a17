"""Implements `--field NAME=PATH`, which maps a path in the predictions to a benchmark's field."""

from collections.abc import Iterable, Mapping
from copy import deepcopy
from dataclasses import replace
from typing import Any

from benchrun.config.schemas import Schema
from benchrun.datatypes.benchmark import REPEAT, REPLY, Benchmark
from benchrun.datatypes.findings import Finding, UsageError
from benchrun.datatypes.records import Batches, Source, make_source_error
from benchrun.datatypes.values import (
    Data,
    as_text,
    assign_field,
    format_unknown_name,
    is_within,
    listing,
    lookup,
    show,
)


def resolve_field_paths(
    requested: Mapping[str, str] | None, benchmark: Benchmark, schema: Schema | None
) -> dict[str, str]:
    """Validate the `--field` arguments, and return the path for each field that scoring reads."""
    sources = {rule.field: rule.source for rule in benchmark.extract_prediction}
    names = [answer.field for answer in benchmark.answers]
    names += [*sources.values(), *benchmark.prediction_id_fields, benchmark.repeat or REPEAT, REPLY]
    if schema and requested:
        names += schema.kinds(depth=1)
    resolved_names = {"id": benchmark.prediction_id} | {name: name for name in names} | sources

    fields = {}
    for name, path in (requested or {}).items():
        if name not in resolved_names:
            message = format_unknown_name("prediction field", name, list(resolved_names))
            raise UsageError(f"--field: {message}")
        if not isinstance(path, str) or not path:
            raise UsageError(f"--field {name} needs the path of a field, not {show(path)}")
        fields[resolved_names[name]] = path
    return fields


def remap_fields(
    items: Batches, fields: Mapping[str, str], benchmark: Benchmark, source: Source
) -> Batches:
    """Yield the predictions with each field moved from its path to its name.

    Raise `DataError` if a path is absent from every prediction.
    """
    # An existing value under the name is dropped even if the path is absent: it may be from gold.
    dropped = {*fields, *fields.values()}
    if REPLY in fields:  # an existing answer would take precedence over the reply
        dropped |= {answer.field.partition(".")[0] for answer in benchmark.answers}
    unmatched = dict(fields)
    first_row = None
    for item in items:
        if isinstance(item, Finding):
            yield item
            continue
        rows = []
        for row in item.rows:
            remapped_row = {key: value for key, value in row.items() if key not in dropped}
            for name, path in fields.items():
                value = lookup(row, path, ...)
                if value is not ...:
                    unmatched.pop(name, None)
                set_field(remapped_row, name, None if value is ... else value)
            rows.append(remapped_row)
        if first_row is None and not item.problem:
            first_row = item.rows[0]
        keys = tuple(_remap_key(key, fields) for key in item.repeated_keys)
        yield replace(item, rows=rows, has_nulls=True, repeated_keys=keys)

    if unmatched and first_row is not None:
        name, path = next(iter(unmatched.items()))
        available = listing(_list_paths(first_row), 20)
        message = f"no prediction has {show(path)}, the --field path for {name}; found {available}"
        raise make_source_error(source, "fields", message)


def set_field(row: Data, field: str, value: Any) -> None:
    """Set `field` in a shallow copy of a row, without mutating the nested objects it shares."""
    head = field.partition(".")[0]
    if head != field and head in row:
        row[head] = deepcopy(row[head])
    assign_field(row, field, value)


def _remap_key(key: str, fields: Mapping[str, str]) -> str:
    """Return the field whose path overlaps the duplicate `key`, or else `key` itself."""
    for name, path in fields.items():
        if is_within(path, key) or is_within(key, path):
            return name
    return key


def _list_paths(data: Data) -> Iterable[str]:
    """Yield the dotted paths of `data`, down to the second level."""
    for key, value in data.items():
        if isinstance(value, dict) and value:
            yield from (f"{key}.{as_text(nested_key)}" for nested_key in value)
        else:
            yield key


def reads_answer_from_gold(benchmark: Benchmark, fields: Mapping[str, str]) -> bool:
    """Return whether a predicted answer is read from its gold field, if one file holds both."""
    gold_rules = {rule.field: rule for rule in benchmark.extract_gold}
    prediction_rules = {rule.field: rule for rule in benchmark.extract_prediction}
    for answer in benchmark.answers:
        rule = prediction_rules.get(answer.field)
        gold_rule = gold_rules.get(answer.gold)
        name = rule.source if rule else answer.field
        path = fields.get(name, fields.get(REPLY, name))
        if path == answer.gold or (name not in fields and answer.gold in answer.aliases):
            return True
        if rule and gold_rule and (path, rule.pattern) == (gold_rule.source, gold_rule.pattern):
            return True
    return not benchmark.answers
