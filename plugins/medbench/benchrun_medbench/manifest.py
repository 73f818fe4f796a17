"""Read a release's manifest, and restrict it to the scope that the user selected."""

import difflib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import benchrun
from benchrun import listing, show
from benchrun_medbench.layout import ANSWERS, MANIFEST, ROOT, VARIANTS, Data, load_schema
from benchrun_medbench.messages import make_data_error, make_error

KeyPath = tuple[str | int, ...]
"""The keys and list indices that lead to a value in the manifest."""


@dataclass(frozen=True)
class DatasetEntry:
    """One dataset of the manifest."""

    name: str
    family: str
    directory: benchrun.Source
    data: Data
    key_path: KeyPath
    variants: tuple[str, ...]
    """The variants in scope, in the protocol's order."""

    def get_declared_variants(self) -> dict[str, tuple[KeyPath, Data]]:
        """Return the key path and content of each variant in the manifest, in scope or not."""
        return {
            item["variant"]: ((*self.key_path, "variants", index), item)
            for index, item in enumerate(self.data["variants"])
        }

    @cached_property
    def file_hashes(self) -> list[tuple[benchrun.Source, str]]:
        """Each of the dataset's files in scope, with its expected SHA-256."""
        hashes = {ANSWERS: self.data["answers_file_sha256"]}
        for item in self.data["variants"]:
            if item["variant"] in self.variants:
                for name, expected_hash in item["file_sha256"].items():
                    hashes[f"{item['variant']}/{name}"] = expected_hash
        return [
            (self.directory.file(name), expected_hash) for name, expected_hash in hashes.items()
        ]


@dataclass(frozen=True)
class Manifest:
    file: benchrun.Source
    data: Data
    entries: list[DatasetEntry]
    """The datasets in scope."""

    @property
    def is_restricted(self) -> bool:
        """Whether the release contains credentialed patient records."""
        return bool(self.data.get("contains_restricted"))

    def make_finding(self, check: str, key_path: KeyPath, message: str) -> benchrun.Finding:
        """Return an error at the line of `key_path`, or of its nearest existing ancestor."""
        while key_path and key_path not in self._lines:
            key_path = key_path[:-1]
        return make_error(check, message, self.file.name, self._lines.get(key_path))

    @cached_property
    def _lines(self) -> Mapping[KeyPath, int]:
        # JSON is nearly a subset of YAML, whose reader knows the line of each value.
        try:
            return benchrun.read_yaml(self.file.path).lines
        except benchrun.BenchrunError:
            return {}


def read_manifest(source: benchrun.Source, options: Mapping[str, Any]) -> Manifest:
    """Read the manifest of the release in `source`, restricted to the scope in `options`."""
    root = _find_root(source)
    file = root.file(MANIFEST)
    data = read_json_object(file)
    manifest = Manifest(file, data, [])
    errors = [
        manifest.make_finding("gold.schema", violation.place, str(violation))
        for violation in load_schema("manifest").violations(data)
    ]
    if not errors:  # this check assumes that the schema holds
        errors = list(_check_duplicate_names(manifest))
    if errors:
        raise make_data_error(source, *errors)
    entries = [_make_entry(root, item, index) for index, item in enumerate(data["datasets"])]
    return replace(manifest, entries=_apply_scope(entries, options))


def read_json_object(file: benchrun.Source) -> Data:
    """Read a file that must contain exactly one JSON object."""
    items = benchrun.read_records(replace(file, fields={}))
    records = [item for item in items if isinstance(item, benchrun.Record)]
    check = f"{file.role}.malformed"
    for record in records:
        if record.problem:
            raise make_data_error(file, make_error(check, record.problem, file.name, record.line))
        if record.repeated_keys:
            message = f"duplicate key {show(record.repeated_keys[0])}; remove one occurrence"
            raise make_data_error(file, make_error(check, message, file.name, record.line))
    if len(records) != 1:
        raise make_data_error(
            file, make_error(check, "expected exactly one JSON object", file.name)
        )
    return records[0].data


def _find_root(source: benchrun.Source) -> benchrun.Source:
    """Return the directory that contains the manifest."""
    if source.path.is_dir():
        if (source.path / MANIFEST).is_file():
            return source
        if (source.path / ROOT / MANIFEST).is_file():
            return source.file(ROOT)
    message = f"gold must be the directory that contains {MANIFEST} or {ROOT}"
    if source.path.is_file():
        message += ". To use a file of requests, pass it to `run` or `template` as --inputs"
    raise make_data_error(source, make_error("gold.file", message, source.name))


def _check_duplicate_names(manifest: Manifest) -> Iterator[benchrun.Finding]:
    data = manifest.data
    named_lists: list[tuple[KeyPath, str, list[Data]]] = [
        (("datasets",), "dataset", data["datasets"])
    ]
    for index, item in enumerate(data["datasets"]):
        named_lists.append((("datasets", index, "variants"), "variant", item["variants"]))
    for key_path, key, items in named_lists:
        names = [item[key] for item in items]
        for index, name in enumerate(names):
            if name in names[:index]:
                message = f"duplicate {key} {show(name)}; remove one entry"
                yield manifest.make_finding("gold.ids", (*key_path, index, key), message)


def _make_entry(root: benchrun.Source, item: Data, index: int) -> DatasetEntry:
    declared_variants = {variant["variant"] for variant in item["variants"]}
    return DatasetEntry(
        name=item["dataset"],
        family=item["category"][0].replace("E", "D"),  # the protocol counts E as D
        directory=root.file(item["path"]),
        data=item,
        key_path=("datasets", index),
        variants=tuple(variant for variant in VARIANTS if variant in declared_variants),
    )


def _apply_scope(entries: list[DatasetEntry], options: Mapping[str, Any]) -> list[DatasetEntry]:
    """Restrict `entries` to the `datasets` and `variants` options."""
    names = parse_name_list("dataset", options["datasets"], [entry.name for entry in entries])
    entries = [entry for entry in entries if entry.name in names]
    available_variants = [
        name for name in VARIANTS if any(name in entry.variants for entry in entries)
    ]
    variants = parse_name_list("variant", options["variants"], available_variants)
    scoped_entries = (
        replace(entry, variants=tuple(name for name in entry.variants if name in variants))
        for entry in entries
    )
    return [entry for entry in scoped_entries if entry.variants]


def parse_name_list(kind: str, text: str, available: Sequence[str]) -> Sequence[str]:
    """Parse a comma-separated option value. Return all `available` names if it is empty."""
    names = [name.strip() for name in text.split(",") if name.strip()]
    for name in names:
        if name not in available:
            close_matches = difflib.get_close_matches(name, available, n=1)
            hint = f"; did you mean {show(close_matches[0])}?" if close_matches else ""
            raise benchrun.UsageError(
                f"unknown {kind} {show(name)}; expected one of {listing(available, 20)}{hint}"
            )
    return names or available
