"""Opens a release: loads its benchmark, and reads the gold of each split."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from benchrun.benchmarks.gold import load_gold
from benchrun.benchmarks.job import create_job
from benchrun.benchmarks.plugin import PluginLike
from benchrun.config.private_gold import list_private_splits
from benchrun.config.release_file import LOCK_FILE, Release, read_release
from benchrun.data_checks.entries import Entry, EntryBuilder
from benchrun.datatypes.findings import DataError
from benchrun.hooks.discovery import find_entry_points
from benchrun.readers.sources import PathLike, open_source
from benchrun.results.redaction.errors import redact_errors
from benchrun.results.redaction.scope import (
    resolve_privacy,
)
from benchrun.validation.gold import Gold


class OpenRelease:
    """A release with its benchmark loaded, from which each split's gold can be read."""

    def __init__(self, source: PathLike | Release, plugin: PluginLike | None = None) -> None:
        """Load the benchmark. `plugin` overrides the one that `release.yaml` names."""
        release = source if isinstance(source, Release) else read_release(Path(source))
        self.release = release
        self.lock_file = release.file.with_name(LOCK_FILE)
        # `plugin` is a name or a path. A bare word that is neither installed nor a file is taken
        # as a name, so that the error lists the installed benchmarks.
        name = release.plugin
        plugin_path = release.file.parent / release.plugin
        is_name = name in find_entry_points() or (
            name == plugin_path.stem and not plugin_path.exists()
        )
        self.plugin: PluginLike = plugin or (name if is_name else plugin_path)
        self.job = create_job(self.plugin, cases=next(iter(release.paths.values()), None))
        self.private_splits = list_private_splits(release)
        self.redacted_splits = {
            split
            for split, paths in release.paths.items()
            if resolve_privacy(paths, is_listed=split in self.private_splits)
        }
        """The private splits, and any that shares their files. `show_private` leaves it empty."""

    def load_gold(self, split: str) -> Gold:
        return load_gold(self.job, open_source(self.release.paths[split], "gold"))

    def iter_entries(self, splits: Sequence[str] | None = None) -> Iterator[Entry]:
        """Yield the entries of `splits`, by default all. Raise if a record is invalid."""
        for split in self.release.splits if splits is None else splits:
            with redact_errors(split in self.redacted_splits):
                gold = self.load_gold(split)
                if gold.fatal_errors:
                    raise DataError(f"the split {split} cannot be used", gold.fatal_errors)
                yield from map(EntryBuilder(self.job, split), gold.read_cases())
