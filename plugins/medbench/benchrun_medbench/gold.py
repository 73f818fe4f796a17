"""Build one case per parent, from its rows in all files of its dataset."""

from collections.abc import Iterator
from dataclasses import asdict

import benchrun
from benchrun_medbench.integrity import check_file_hashes, check_manifest_counts
from benchrun_medbench.layout import ANSWERS, LOCATIONS_KEY, MAPPINGS, REQUESTS, Data
from benchrun_medbench.release import Dataset, Release


def load_cases(release: Release) -> Iterator[benchrun.Record | benchrun.Finding]:
    """Yield a record for each parent in scope."""
    manifest = release.manifest
    if manifest.is_restricted:
        yield benchrun.Finding(
            check="gold.restricted",
            severity="note",
            # Hashed into the key of an accepted finding: do not reword.
            message="it has contains_restricted, so its inputs are kept out of reports",
            path=manifest.file.name,
        )
    # Invariants receive only cases, so file-level findings are attached to the first case. The
    # invariants `file_hashes` and `manifest_counts` report them.
    release_findings = {
        "file_hashes": [asdict(finding) for finding in check_file_hashes(release)],
        "manifest_counts": [asdict(finding) for finding in check_manifest_counts(release)],
    }
    for dataset in release.datasets:
        for parent in dataset.parents:
            case = _build_case(release, dataset, parent)
            case[LOCATIONS_KEY] |= release_findings
            release_findings = {}
            (answer,) = dataset.answers.parents[parent]
            yield benchrun.Record(case, dataset.answers.file.name, answer.line)


def _build_case(release: Release, dataset: Dataset, parent: str) -> Data:
    """Build a parent's case, with the location of each of its rows under `LOCATIONS_KEY`."""
    requests = []
    mappings = {}
    variant_references = {}
    locations: Data = {"folder": dataset.entry.directory.name}
    if release.manifest.is_restricted:
        locations["restricted"] = True
    for name in dataset.parents[parent]:
        variant = dataset.variants[name]
        lines: Data = {REQUESTS: {}, "has_answers": variant.answers is not None}
        locations[name] = lines
        # Sorted by id, so that reordering a file's lines does not change the case or its lock.
        for request in sorted(variant.requests.parents.get(parent, ())):
            requests.append(
                {
                    "variant": name,
                    "id": request.id,
                    "request_sha256": request.request_sha256,
                    "body": request.get_body(),
                }
            )
            lines[REQUESTS][request.id] = request.line
            if request.reference_fields:
                fields = list(request.reference_fields)
                lines.setdefault("references_in_rows", {})[request.id] = fields
        for row in variant.mappings.parents.get(parent, ()):
            mappings[name] = row.decode()
            lines[MAPPINGS] = row.line
        if variant.answers:
            for row in variant.answers.parents.get(parent, ()):
                variant_references[name] = row.decode()
                lines[ANSWERS] = row.line
    (answer,) = dataset.answers.parents[parent]
    return {
        "id": f"{dataset.entry.name}/{parent}",
        "scope": release.manifest.data["scope"],
        "dataset": dataset.entry.name,
        "parent_id": parent,
        "family": dataset.entry.family,
        "classes": list(dataset.classes),
        "variants": list(dataset.parents[parent]),
        "requests": requests,
        "reference": answer.decode(),
        "variant_references": variant_references,
        "mappings": mappings,
        LOCATIONS_KEY: locations,
    }
