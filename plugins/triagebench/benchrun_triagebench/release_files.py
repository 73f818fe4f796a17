"""Locate the files of one of the authors' releases, v0.1 or v0.2, and check its manifest.

Invariants receive only records, so file-level findings are stored in the first record's `$places`,
which the core never shows, hashes or scores. The invariants report them from there.

A message here is hashed into the key of an accepted finding, so it must not be reworded.
"""

import hashlib
import posixpath
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

import benchrun
from benchrun import Finding, Record, Source
from benchrun_triagebench.task import Data

MANIFEST_FILE = "manifest.json"
_LOCATIONS_KEY = "$places"


class ActualCount(NamedTuple):
    file_name: str
    value: int


def locate_release(source: Source, main_file_name: str) -> tuple[Source, Source] | None:
    """Return a release's directory and its main file, or `None` if `source` is neither."""
    if (source.path / main_file_name).is_file():
        return replace(source, fields={}), source.file(main_file_name)
    if source.path.name == main_file_name:
        parent = posixpath.dirname(Path(source.name).as_posix()) or "."
        return replace(source, name=parent, path=source.path.parent, fields={}), source
    return None


def attach_findings(records: Sequence[Record], findings: Mapping[str, Iterable[Finding]]) -> None:
    """Store the findings of each file-level invariant in the first record."""
    if records:
        records[0].data[_LOCATIONS_KEY] = {
            check: list(map(asdict, check_findings)) for check, check_findings in findings.items()
        }


def get_attached_findings(
    records: Iterator[Data], check: str, file_names: Sequence[str]
) -> Iterator[Finding]:
    """Return the stored findings of `check`. Raise `Skip` if the loader could not run it."""
    findings = next(records, {}).get(_LOCATIONS_KEY, {}).get(check)
    if findings is None:
        files = f"{', '.join(file_names)} and {MANIFEST_FILE}"
        raise benchrun.Skip(f"requires {files} in one directory, and a valid first task")
    return (Finding(**fields) for fields in findings)


def check_manifest(
    directory: Source,
    schema_path: Path,
    file_names: Sequence[str],
    counts: Mapping[str, ActualCount],
) -> dict[str, Iterable[Finding]]:
    """Return the findings of each invariant on the manifest, or `{}` if there is no manifest."""
    if not (directory.path / MANIFEST_FILE).is_file():
        return {}
    manifest = _Manifest(directory.file(MANIFEST_FILE), schema_path)
    findings: dict[str, Iterable[Finding]] = {"manifest_schema": manifest.errors}
    if not manifest.errors:
        findings["file_hashes"] = _check_file_hashes(manifest, directory, file_names)
        findings["manifest_counts"] = _check_counts(manifest, counts)
    return findings


class _Manifest:
    """The content of `manifest.json`. `data` is valid only if `errors` is empty."""

    def __init__(self, file: Source, schema_path: Path) -> None:
        self._file = file
        self.data: Data = {}
        records, self.errors = read_validated(file, schema_path)
        if len(records) == 1:
            self.data = records[0].data
        elif not self.errors:
            self.errors.append(Finding(message="it must hold one JSON object", path=file.name))

    def make_finding(self, section: str, key: str, message: str) -> Finding:
        """Return a finding at the line of one count or hash."""
        try:  # JSON is nearly a subset of YAML, whose reader knows the line of each value
            line = benchrun.read_yaml(self._file.path).lines.get((section, key))
        except benchrun.BenchrunError:
            line = None
        return Finding(message=message, path=self._file.name, line=line)


def _check_file_hashes(
    manifest: _Manifest, directory: Source, file_names: Sequence[str]
) -> Iterator[Finding]:
    for name in file_names:
        expected_hash = manifest.data["file_sha256"][name]
        if not (directory.path / name).is_file():
            message = f"{name} is not beside it; restore the file"
            yield manifest.make_finding("file_sha256", name, message)
            continue
        file = directory.file(name)
        actual_hash = benchrun.sha256(file)
        if actual_hash == expected_hash:
            continue
        # Ignore a BOM and CRLF, which git and editors on Windows add without changing a task.
        normalized_content = file.path.read_bytes().removeprefix(BOM_UTF8).replace(b"\r\n", b"\n")
        if hashlib.sha256(normalized_content).hexdigest() != expected_hash:
            message = (
                f"it gives {name} the SHA-256 {expected_hash[:12]}..., but the file's is "
                f"{actual_hash}; restore the file, or if the edit is meant, update the manifest"
            )
            yield manifest.make_finding("file_sha256", name, message)


def _check_counts(
    manifest: _Manifest, actual_counts: Mapping[str, ActualCount]
) -> Iterator[Finding]:
    for name, declared in manifest.data["counts"].items():
        actual = actual_counts.get(name)
        if actual and declared != actual.value:
            message = f"counts.{name} is {declared}, but {actual.file_name} has {actual.value}"
            yield manifest.make_finding("counts", name, message)


def read_validated(file: Source, schema_path: Path) -> tuple[list[Record], list[Finding]]:
    """Return a file's records, and an error for each malformed record or schema violation."""
    if file.path.stat().st_size == 0:  # a release without pairs has an empty pairs file
        return [], []
    try:
        records = [item for item in benchrun.read_records(file) if isinstance(item, Record)]
    except benchrun.DataError as error:
        return [], error.findings
    errors = []
    for record in records:
        if record.problem:
            errors.append(record.finding("", "error", record.problem))
            continue
        for violation in _load_schema(schema_path).violations(record.data):
            errors.append(record.finding("", "error", str(violation)))
    return records, errors


@cache
def _load_schema(path: Path) -> benchrun.Schema:
    return benchrun.Schema(path)
