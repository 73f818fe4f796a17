"""Open a release: read its manifest and each file in scope once."""

import weakref
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import benchrun
from benchrun import show
from benchrun_medbench.bodies import parse_question
from benchrun_medbench.layout import (
    ANSWERS,
    FORMAT_VARIANTS,
    MAPPINGS,
    NONE,
    OBS,
    REQUESTS,
    VARIANTS,
)
from benchrun_medbench.manifest import DatasetEntry, Manifest, read_manifest
from benchrun_medbench.messages import make_data_error, make_error
from benchrun_medbench.rows import (
    Evidence,
    JsonRow,
    RequestRow,
    RowFile,
    drop_nulls,
    read_mappings,
    read_references,
    read_requests,
)


@dataclass(frozen=True)
class VariantFiles:
    """The files of one variant of one dataset."""

    mappings: RowFile[JsonRow]
    requests: RowFile[RequestRow]
    answers: RowFile[JsonRow] | None

    def get_files(self) -> list[RowFile[Any]]:
        required: list[RowFile[Any]] = [self.mappings, self.requests]
        return [*required, self.answers] if self.answers else required


@dataclass(frozen=True)
class Dataset:
    entry: DatasetEntry
    classes: list[str]
    answers: RowFile[JsonRow]
    variants: dict[str, VariantFiles]
    """The variants in scope, in the protocol's order."""
    parents: dict[str, list[str]]
    """The names of each parent's variants. A parent with no variant in scope is omitted."""


@dataclass(frozen=True)
class Release:
    manifest: Manifest
    datasets: list[Dataset]


_open_releases: dict[tuple[int, str, str], Release] = {}


def open_release(source: benchrun.Source, context: benchrun.Context) -> Release:
    """Return the release in `source`. Raise `DataError` if any of its rows is invalid."""
    # A command loads its gold several times, so cache the result for the lifetime of `source`.
    key = (id(source), context.options["datasets"], context.options["variants"])
    if key not in _open_releases:
        # Pass a copy: a cached reference to the original would keep it from being collected.
        manifest = read_manifest(replace(source), context.options)
        datasets = [_read_dataset(entry) for entry in manifest.entries]
        errors = [error for dataset in datasets for error in _collect_errors(dataset)]
        if errors:
            if manifest.is_restricted:
                errors = [_redact_error(error) for error in errors]
            raise make_data_error(source, *errors)
        _open_releases[key] = Release(manifest, datasets)
        weakref.finalize(source, _open_releases.pop, key)
    return _open_releases[key]


def _redact_error(error: benchrun.Finding) -> benchrun.Finding:
    """Replace a message that may quote a malformed request from a restricted release."""
    if error.check in ("gold.schema", "gold.malformed") and (error.path or "").endswith(REQUESTS):
        return replace(error, message="invalid request; its content is [restricted]")
    return error


def _read_dataset(entry: DatasetEntry) -> Dataset:
    evidence_by_parent: dict[str, Evidence] = {}
    variants = {name: _read_variant(entry, name, evidence_by_parent) for name in entry.variants}
    answers = read_references(entry.directory.file(ANSWERS))
    # Every parent has the four formats. NONE and ABSTAIN have only the parents in their files.
    parents_by_variant = {
        name: {parent for file in variant.get_files() for parent in file.parents}
        for name, variant in variants.items()
        if name not in FORMAT_VARIANTS
    }
    parents = {}
    for parent in answers.parents:
        names = [
            name
            for name in variants
            if name in FORMAT_VARIANTS or parent in parents_by_variant[name]
        ]
        if names:
            parents[parent] = names
    return Dataset(entry, _read_classes(entry, variants), answers, variants, parents)


def _read_variant(
    entry: DatasetEntry, name: str, evidence_by_parent: dict[str, Evidence]
) -> VariantFiles:
    directory = entry.directory.file(name)
    answers = directory.file(ANSWERS)
    # NONE is scored against its own references. The other variants' copies are optional. The format
    # of the OBS copy is unpublished, so that file is only hashed.
    reads_answers = name == NONE or (name != OBS and answers.path.exists())
    return VariantFiles(
        mappings=read_mappings(directory.file(MAPPINGS)),
        requests=read_requests(directory.file(REQUESTS), evidence_by_parent),
        answers=read_references(answers) if reads_answers else None,
    )


def _read_classes(entry: DatasetEntry, variants: dict[str, VariantFiles]) -> list[str]:
    """Return a dataset's canonical labels.

    They come from its first variant even if that is out of scope, so that restricting the scope
    does not change macro-F1.
    """
    first_variant = next(name for name in VARIANTS if name in entry.get_declared_variants())
    directory = entry.directory.file(first_variant)
    loaded_variant = variants.get(first_variant)
    mappings = (
        loaded_variant.mappings if loaded_variant else read_mappings(directory.file(MAPPINGS))
    )
    errors = list(mappings.errors)
    labels: set[str] = set()
    unmapped = []
    for parent, (row,) in mappings.parents.items():
        mapping = drop_nulls(row.decode())
        mapped_labels = (
            mapping.get("canonical_to_display")
            or mapping.get("option_to_query_id")
            or mapping.get("display_to_canonical", {}).values()
        )
        labels.update(mapped_labels)
        if not mapped_labels:
            unmapped.append(parent)
    if unmapped:  # an empty mapping is the identity, so the request has the labels
        requests = (
            loaded_variant.requests
            if loaded_variant
            else read_requests(directory.file(REQUESTS), {})
        )
        errors += requests.errors
        for parent in unmapped:
            for request in requests.parents.get(parent, ()):
                labels.update(parse_question(request.get_body()).criteria)
    if errors and not loaded_variant:
        raise make_data_error(directory, *errors)
    return sorted(labels)


def _collect_errors(dataset: Dataset) -> Iterator[benchrun.Finding]:
    """Yield the errors in a dataset's files, and one for each parent that has no reference."""
    answers = dataset.answers
    yield from answers.errors
    for variant in dataset.variants.values():
        for file in variant.get_files():
            yield from file.errors
            if answers.errors:
                continue  # a parent may appear unknown only because its reference is malformed
            for parent, rows in file.parents.items():
                if parent not in answers.parents:
                    message = f"the parent {show(parent)} is not in {answers.file.name}"
                    yield make_error("gold.ids", message, file.file.name, rows[0].line)
