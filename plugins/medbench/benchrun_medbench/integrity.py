"""Compare a release's files with the hashes and counts in its manifest.

A message here is hashed into the key of an accepted finding, so it must not be reworded.
"""

import hashlib
from collections.abc import Iterator
from typing import Any, NamedTuple

import benchrun
from benchrun_medbench.manifest import KeyPath
from benchrun_medbench.messages import make_error
from benchrun_medbench.release import Release
from benchrun_medbench.rows import RowFile


class _CountComparison(NamedTuple):
    key_path: KeyPath
    """The location of the declared count in the manifest."""
    declared: int
    actual: int
    description: str


def check_file_hashes(release: Release) -> Iterator[benchrun.Finding]:
    """Yield a finding for each file in scope whose SHA-256 differs from the manifest's."""
    for entry in release.manifest.entries:
        for file, expected_hash in entry.file_hashes:
            if message := _describe_hash_mismatch(file, expected_hash):
                yield make_error("", message, file.name)


def _describe_hash_mismatch(file: benchrun.Source, expected_hash: str) -> str | None:
    """Return why `file` does not have `expected_hash`, or `None` if it does."""
    if not file.path.is_file():
        return "the manifest lists this file, but it is not there; download it again"
    actual_hash = benchrun.sha256(file)
    if actual_hash == expected_hash:
        return None
    # Detect the most common cause: a git checkout on Windows that converted the line endings.
    lf_hash = hashlib.sha256()
    with file.path.open("rb") as stream:
        for line in stream:
            lf_hash.update(line.replace(b"\r\n", b"\n"))
    if lf_hash.hexdigest() == expected_hash:
        return (
            "its hash differs only because its line ends were changed to CRLF; convert them to LF, "
            "or check it out again with core.autocrlf=false"
        )
    return (
        f"its SHA-256 starts {actual_hash[:12]} and the manifest's starts {expected_hash[:12]}, "
        "so it was changed; download or build it again"
    )


def check_manifest_counts(release: Release) -> Iterator[benchrun.Finding]:
    """Yield a finding for each count in the manifest that differs from the actual count."""
    for key_path, declared, actual, description in _iter_counts(release):
        if declared != actual:
            message = f"{key_path[-1]} is {declared:,}, but {description} is {actual:,}"
            yield release.manifest.make_finding("", key_path, message)


def _iter_counts(release: Release) -> Iterator[_CountComparison]:
    manifest = release.manifest.data
    datasets = manifest["datasets"]
    request_count = sum(
        variant["request_count"] for item in datasets for variant in item["variants"]
    )
    for key, actual, description in (
        ("dataset_count", len(datasets), "the number of datasets"),
        ("unique_case_count", sum(item["count"] for item in datasets), "the datasets' total"),
        ("request_count", request_count, "the variants' total"),
    ):
        yield _CountComparison((key,), manifest[key], actual, description)
    for dataset in release.datasets:
        entry = dataset.entry
        answers = dataset.answers
        for key, actual, description in (
            ("count", answers.count_rows(), f"the number of rows in {answers.file.name}"),
            ("classes", len(dataset.classes), f"the number of labels in {entry.name}"),
        ):
            yield _CountComparison((*entry.key_path, key), entry.data[key], actual, description)
        for name, variant in dataset.variants.items():
            key_path, item = entry.get_declared_variants()[name]
            files: dict[str, RowFile[Any]] = {
                "parent_case_count": variant.mappings,
                "request_count": variant.requests,
            }
            for key, rows in files.items():
                description = f"the number of rows in {rows.file.name}"
                yield _CountComparison((*key_path, key), item[key], rows.count_rows(), description)
