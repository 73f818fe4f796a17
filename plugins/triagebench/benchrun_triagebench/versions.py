"""Detect which TriageBench version and layout a file belongs to."""

from typing import NamedTuple

import benchrun


class Version(NamedTuple):
    """A benchmark version, and the fields that identify its records."""

    plugin: str
    title: str
    id_field: str
    marker_fields: tuple[str, ...]
    """Every task and prediction of this version has one of these fields besides its id."""


V01 = Version(
    "triagebench",
    "v0.1",
    "case_id",
    ("candidate_actions", "candidate_id", "candidates", "target_node_id"),
)
V02 = Version("triagebench-0.2", "v0.2", "task_id", ("model_input", "selected_option_id"))


def reject_other_version(other_version: Version, source: benchrun.Source) -> None:
    """Raise `DataError` if the source's first record belongs to `other_version`."""
    record = _read_first_record(source)
    if record is None or other_version.id_field not in record.data:
        return
    # A file that was converted from the other version may have kept its old fields.
    if V01.id_field in record.data and V02.id_field in record.data:
        return
    if any(field in record.data for field in other_version.marker_fields):
        message = (
            f"this is a record of TriageBench {other_version.title}; "
            f"use --plugin {other_version.plugin}"
        )
        finding = record.finding(f"{source.role}.file", "error", message)
        raise benchrun.DataError(
            f"{source.name} is for the benchmark {other_version.plugin}", [finding]
        )


def has_authors_layout(source: benchrun.Source) -> bool:
    """Return whether `source` holds v0.1 cases in the authors' layout, blinded or not."""
    record = _read_first_record(source)
    if record is None or "candidate_actions" in record.data:
        return False
    return V01.id_field in record.data and ("candidates" in record.data or "pathway" in record.data)


def _read_first_record(source: benchrun.Source) -> benchrun.Record | None:
    try:
        for name in ("tasks.jsonl", "cases.jsonl"):  # the directory of one of the authors' releases
            if (source.path / name).is_file():
                source = source.file(name)
        items = benchrun.read_records(source)
        return next((item for item in items if isinstance(item, benchrun.Record)), None)
    except benchrun.DataError, benchrun.UsageError:
        return None  # the full read hits the same error, and reports it
