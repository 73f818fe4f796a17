"""The `split` command, which divides gold into splits that do not leak into each other."""

import re
import tempfile
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from benchrun.api.data import Dataset, make_release_file, validate_dataset, write_file
from benchrun.benchmarks.gold import load_valid_gold
from benchrun.benchmarks.job import create_job
from benchrun.benchmarks.plugin import PluginLike
from benchrun.benchmarks.repeated_gold import iter_later_repeats
from benchrun.data_checks.entries import Entry, build_entry
from benchrun.datatypes.benchmark import LOCATIONS, ROW
from benchrun.datatypes.fields import omit_fields
from benchrun.datatypes.findings import DataError, Finding, UsageError
from benchrun.datatypes.records import File
from benchrun.datatypes.values import Data, counted, is_finite, is_number, show
from benchrun.output.writing import check_targets, copy_directory
from benchrun.readers.sources import Input, PathLike, open_source
from benchrun.results.redaction.scope import (
    has_private_gold,
    protect_private_gold,
    resolve_privacy,
)
from benchrun.stats.partition import partition
from benchrun.validation.connected_groups import find_components

_RATIO_TOLERANCE = 0.05
"""A split whose share of the cases is further than this from its ratio gets a warning."""


@protect_private_gold
def split(
    plugin: PluginLike,
    gold: Input,
    output: PathLike,
    *,
    ratios: Mapping[str, float] | None = None,
    seed: int = 0,
    force: bool = False,
    private: bool = False,
    show_private: bool = False,
) -> Dataset:
    """Split gold into a release, keeping related cases together.

    Cases that are connected by a group, a pair or a duplicate input go to the same split, so a
    split's size may differ from its ratio. If any of gold is private, every new split is.

    Args:
        plugin: An installed benchmark's name, or the path of a `benchmark.yaml` or its directory.
        gold: The cases, as a file or an iterable of dicts.
        output: The release directory to write.
        ratios: The relative size of each split, in order from training to test. By default,
            `train` gets 0.8, and `validation` and `test` 0.1 each.
        seed: Selects one of the possible assignments. The same seed gives the same splits.
        force: Replace existing files whose content differs.
        private: Treat gold as private, even if no `release.yaml` says so.
        show_private: Do not redact the messages about private gold. Its splits stay private.

    Returns:
        The release that was written, with a warning for each split that is far from its ratio.

    Raises:
        DataError: If gold is not valid, or has fewer clusters of connected cases than splits.
        UsageError: If a ratio is invalid, or a file exists and `force` is false.

    Example:
        >>> _ = benchrun.new("demo", yaml_only=True)
        >>> ratios = {"train": 0.75, "test": 0.25}
        >>> benchrun.split("./demo", "demo/example/data/test.jsonl", "v2", ratios=ratios).cases
        {'train': 9, 'test': 3}
    """
    ratios = ratios or {"train": 0.8, "validation": 0.1, "test": 0.1}
    _check_ratios(ratios)
    job = create_job(plugin, cases=gold)
    output_directory = Path(output)
    resolve_privacy(gold)
    source = open_source(gold, "gold")
    if source.path.is_dir() and job.plugin.implements("benchrun_load"):
        raise UsageError(f"{source.name} is a directory; split requires a file of records")

    valid_gold = load_valid_gold(job, source)
    clusters = _find_clusters([build_entry(job, "", case) for case in valid_gold.read_cases()])
    cluster_sizes = Counter(clusters.values())
    if len(cluster_sizes) < len(ratios):
        description = f"{counted(len(cluster_sizes), 'connected cluster')}"
        raise DataError(f"the cases form {description}, too few for {len(ratios)} splits")

    split_by_cluster = partition(cluster_sizes, ratios, seed)
    counts = Counter(split_by_cluster[cluster] for cluster in clusters.values())
    expect = {name: counts[name] for name in ratios}
    files = {name: f"{name}.jsonl" for name in ratios}
    all_rows = job.plugin.read_batches(valid_gold.source, job.context)
    later_repeats = list(iter_later_repeats(all_rows, valid_gold))

    def iter_records(name: str) -> Iterator[Data]:
        for case in valid_gold.read_cases():
            if split_by_cluster[clusters[case.id]] == name:
                # Where ids are row numbers, a case keeps the number that it had before the split.
                row_field = {ROW: int(case.id)} if job.benchmark.id == ROW else {}
                yield row_field | omit_fields(case.original, [LOCATIONS])
        for case_id, row in later_repeats:
            if split_by_cluster[clusters[case_id]] == name:
                yield omit_fields(row, [LOCATIONS])

    check_targets([str(output_directory / file) for file in files.values()], [gold])
    # Write to a temporary directory first, so that a failure leaves the output untouched.
    with tempfile.TemporaryDirectory(prefix="benchrun-") as temporary_directory:
        for name, file in files.items():
            write_file(Path(temporary_directory), File(file, iter_records(name)))
        write_file(
            Path(temporary_directory),
            make_release_file(job, output_directory, files, expect, is_private=has_private_gold()),
        )
        copy_directory(Path(temporary_directory), output_directory, force=force)

    dataset = validate_dataset(
        plugin, output_directory, output_directory, show_private=show_private
    )
    warnings = _find_ratio_warnings(counts, ratios, max(cluster_sizes.values()))
    return replace(dataset, findings=[*warnings, *dataset.findings])


def _check_ratios(ratios: Mapping[str, float]) -> None:
    for name, ratio in ratios.items():
        if not re.fullmatch(r"\w[\w.-]*", name):
            raise UsageError(f"invalid split name {show(name)}; use letters and digits")
        if not (is_number(ratio) and is_finite(ratio) and ratio > 0):
            raise UsageError(f"the ratio of {name} must be above 0, not {show(ratio)}")
    if len(ratios) < 2:
        raise UsageError("expected 2 or more ratios, as in --ratio train=0.8 --ratio test=0.2")


def _find_clusters(entries: Sequence[Entry]) -> dict[str, str]:
    """Map each case id to the smallest id in its connected component."""
    first_ids: dict[tuple[int, str], str] = {}
    linked_ids = []
    for entry in entries:
        case_ids = [entry.id]
        for link_type, value in enumerate((entry.group, entry.pair, entry.normalized_hash)):
            if value is not None:
                case_ids.append(first_ids.setdefault((link_type, value), entry.id))
        linked_ids.append(case_ids)
    return find_components(linked_ids)


def _find_ratio_warnings(
    counts: Counter[str], ratios: Mapping[str, float], max_cluster_size: int
) -> Iterator[Finding]:
    """Yield a warning for each split whose share of the cases is far from its ratio."""
    for name, ratio in ratios.items():
        share = counts[name] / counts.total()
        expected_share = ratio / sum(ratios.values())
        if abs(share - expected_share) > _RATIO_TOLERANCE:
            message = (
                f"{name} has {share:.0%} of the cases, not {expected_share:.0%}: connected "
                f"cases stay together, and the largest cluster has {max_cluster_size:,}"
            )
            yield Finding(check="split.ratios", severity="warning", message=message)
