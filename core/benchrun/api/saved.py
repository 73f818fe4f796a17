"""The `report` command, which opens a saved result."""

import json
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec

from benchrun.benchmarks.plugin import load_plugin
from benchrun.datatypes.findings import UsageError, make_file_error
from benchrun.datatypes.records import Source
from benchrun.datatypes.values import as_text, show
from benchrun.hooks.discovery import find_entry_points
from benchrun.hooks.manager import create_plugin_manager
from benchrun.hooks.rendering import call_benchmark_hook
from benchrun.readers.limits import MAX_SAVED_BYTES
from benchrun.readers.sources import Outputs, PathLike, open_source
from benchrun.readers.text import open_text
from benchrun.renderers.result_writer import create_result_writer
from benchrun.results import migrations
from benchrun.results.audit import Audit
from benchrun.results.comparison import Comparison
from benchrun.results.diff import Diff
from benchrun.results.integrity import find_integrity_errors
from benchrun.results.redaction.reports import redact_saved_report
from benchrun.results.release_check import ReleaseCheck
from benchrun.results.report import Report
from benchrun.results.score_table import ScoreTable
from benchrun.results.validation import Validation

_PREFIX_LENGTH = 65_536
"""The number of characters that are read to decide whether a file may be a JSON object."""
_RESULT_CLASSES = (Report, Comparison, ScoreTable, Validation, ReleaseCheck, Audit, Diff)
_CLASS_BY_KIND = {cls.kind: cls for cls in _RESULT_CLASSES}
_KIND_BY_FORMAT = {
    "benchrun.report/1": "report",
    "benchrun.comparison/1": "comparison",
    "benchrun.table/1": "table",
    "benchrun.findings/1": "validation",
    "benchrun.diff/1": "diff",
}


def report(
    path: PathLike,
    *,
    output: Outputs = None,
    format: str | None = None,
    force: bool = False,
    meta: Mapping[str, Any] | None = None,
    show_private: bool = False,
) -> Any:
    """Open a saved result, and optionally write it in other formats.

    It needs none of the files that the result was made from.

    Args:
        path: The JSON that `score`, `compare`, `table`, `validate`, `check`, `audit` or `diff`
            wrote, or the directory that `run` wrote.
        output: A file or several to write. Each suffix selects a format; `-` is standard output.
        format: The format for standard output, and for a file without a suffix.
        force: Replace an existing output even if it may hold a user's work.
        meta: Metadata to add to a score report, such as the model's name.
        show_private: Do not redact a report that holds the answers of private gold.

    Returns:
        What the command returned: a `Report`, `Comparison`, `ScoreTable`, `Validation`,
        `ReleaseCheck`, `Audit` or `Diff`. Its `kind` identifies the type.

    Raises:
        DataError: If the file is not a saved result, or is corrupt.
        UsageError: If a file cannot be opened or written, a format is unknown, or `meta` is given
            for a result that is not a score's report.

    Example:
        >>> _ = benchrun.new("quiz", yaml_only=True)
        >>> scored = benchrun.score("quiz", output="results/quiz.json")
        >>> opened = benchrun.report("results/quiz.json", output="results/quiz.md")
        >>> opened.kind, opened.value == scored.value
        ('report', True)
    """
    result = load_saved_result(path)
    if isinstance(result, Report):
        if not show_private:
            result = redact_saved_report(result)
        merged_meta = result.meta | {key: as_text(value) for key, value in (meta or {}).items()}
        result = replace(result, meta=dict(sorted(merged_meta.items())))
    elif meta:
        raise UsageError(f"--meta requires a score report, but {path} has kind {result.kind}")
    # The plugin comes after the built-in formats, so that it is imported only when it is needed.
    manager = create_plugin_manager()
    write = create_result_writer(
        manager, result.kind, output, format, path, force=force, fallback=_render_with_benchmark
    )
    write(result)
    return result


def load_report(source: Report | PathLike) -> Report:
    report = source if isinstance(source, Report) else load_saved_result(source)
    if not isinstance(report, Report):
        raise UsageError(f"{source} is not a score report")
    return report


def load_saved_result(path: PathLike) -> Any:
    """Read a saved result and check its integrity. `path` may be a run directory."""
    source = open_source(Path(path, "report.json") if Path(path).is_dir() else path, "report")
    data = _read_saved(source)
    if data["format"] not in _KIND_BY_FORMAT:
        message = f"the format {show(data['format'])} is not supported by this benchrun version"
        raise make_file_error("report.file", message, source.name)

    inferred_kind = migrations.infer_kind(data, _KIND_BY_FORMAT[data["format"]])
    kind = data.setdefault("kind", inferred_kind)
    if str(kind) not in _CLASS_BY_KIND:
        message = f"the kind {show(kind)} is not supported by this benchrun version"
        raise make_file_error("report.file", message, source.name)

    try:
        result: Any = msgspec.convert(data, _CLASS_BY_KIND[kind])
        error = next(find_integrity_errors(result), None)
    except ValueError as decode_error:
        error = str(decode_error)
    if error:
        raise make_file_error("report.file", f"the file is damaged: {error}", source.name)
    return result


def _render_with_benchmark(saved: Report, format: str) -> str | None:
    name = saved.benchmark.name
    if name not in find_entry_points():
        return None
    return call_benchmark_hook(load_plugin(name).manager, saved, format)


def _read_saved(source: Source) -> dict[str, Any]:
    """Return the JSON object of a saved result, whose `format` starts with `benchrun.`."""
    with open_text(source) as (stream, _):
        text = stream.read(_PREFIX_LENGTH)
        # A large file of another kind is rejected below, without being read in full.
        if text.lstrip().startswith("{"):
            text += stream.read(MAX_SAVED_BYTES)
    if len(text) > MAX_SAVED_BYTES:
        raise make_file_error("report.limit", "the file exceeds the limit of 1 GiB", source.name)

    hint = "write one with `benchrun score --output FILE.json`"
    try:
        data = json.loads(text, parse_constant=_reject_constant)
    except (ValueError, RecursionError) as error:
        message = f"not a saved report ({getattr(error, 'msg', error)}); {hint}"
        raise make_file_error(
            "report.file", message, source.name, getattr(error, "lineno", 1)
        ) from None
    if not (isinstance(data, dict) and str(data.get("format")).startswith("benchrun.")):
        raise make_file_error("report.file", f"not a saved report; {hint}", source.name, 1)
    return data


def _reject_constant(name: str) -> None:
    raise ValueError(f"invalid JSON constant {name}")
