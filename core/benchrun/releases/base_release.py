"""Finds a release in the base revision, even if it has moved, and reads it as data."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory

from benchrun.benchmarks.plugin import PluginLike
from benchrun.config.lock_file import Lock, read_lock
from benchrun.config.release_file import LOCK_FILE, RELEASE_FILE, Release, read_release
from benchrun.config.yaml_file import read_yaml
from benchrun.datatypes.findings import BenchrunError, DataError, UsageError
from benchrun.datatypes.values import Data
from benchrun.releases.git import Revision
from benchrun.releases.lock import build_lock
from benchrun.releases.open_release import OpenRelease
from benchrun.releases.versions import is_same_version


class BaseRelease:
    """A release as the base revision has it. Its data is extracted only if it is needed.

    Attributes:
        path: The path of its `release.yaml` in the repository.
        release: The content of that file, or `None` if it is invalid.
        saved_lock: Its lock, which may be for another version.
    """

    def __init__(
        self, revision: Revision, path: PurePosixPath, checkout: Path, current: OpenRelease
    ) -> None:
        self.revision = revision
        self.path = path
        self._checkout = checkout
        self._current = current
        self.release: Release | None = None
        self.saved_lock: Lock | None = None
        with suppress(UsageError):  # another tool's file, or one that the change repairs
            self.release = read_release(checkout / path)
        with suppress(UsageError, DataError):  # without a lock, the data itself is compared
            self.saved_lock = read_lock(checkout / path.with_name(LOCK_FILE))

    @property
    def version(self) -> str:
        """The version, or `""` if neither `release.yaml` nor a lock is valid."""
        source = self.release or self.saved_lock
        return source.version if source else ""

    @property
    def is_frozen(self) -> bool:
        return bool(self.saved_lock and self.saved_lock.version == self.version)

    @property
    def is_removed(self) -> bool:
        """Whether the working tree has no other release at this path."""
        file = self.revision.root / self.path
        return not file.is_file() or file.resolve() == self._current.release.file.resolve()

    @cached_property
    def lock(self) -> Lock | None:
        """The frozen content, or else the content of the files. `None` if that is unreadable."""
        if self.is_frozen:
            return self.saved_lock
        with suppress(BenchrunError):
            if self.opened:
                return build_lock(self.opened, self.opened.iter_entries())
        return None

    @cached_property
    def declaration(self) -> Data | None:
        """The base's version of the current `benchmark.yaml`, or `None` if git has no valid one."""
        file = self._current.job.benchmark.file.resolve()
        if not file.is_relative_to(self.revision.root):
            return None
        path = self.revision.to_relative_path(file)
        if path not in self.revision.files:
            return None
        self.revision.extract_files([path], self._checkout)
        with suppress(BenchrunError):
            data = read_yaml(self._checkout / path).data
            return data if isinstance(data, dict) else None
        return None

    @cached_property
    def opened(self) -> OpenRelease | None:
        """The release with those of its splits that git has, or `None` if it cannot be opened."""
        if self.release is None:
            return None
        plugin_path = PurePosixPath(os.path.normpath(self.path.parent / self.release.plugin))
        if plugin_path / "benchmark.yaml" in self.revision.files:
            plugin_path /= "benchmark.yaml"
        files: list[PurePosixPath] = []
        for file in self.revision.files:
            is_in_release = file.is_relative_to(self.path.parent)
            is_beside_plugin = file.is_relative_to(plugin_path.parent)
            if is_in_release or (is_beside_plugin and _is_declaration_file(file)):
                files.append(file)
        self.revision.extract_files(files, self._checkout)

        # Only the working tree's Python runs. The base contributes a declaration at most.
        plugin: PluginLike = self._current.plugin
        is_declared = plugin_path in files and _is_declaration_file(plugin_path)
        if is_declared and not self._current.job.plugin.has_python:
            plugin = self._checkout / plugin_path
        try:
            release = read_release(self.release.file)  # its links can now be validated
            splits = [name for name in release.splits if not release.find_missing_paths(name)]
            if set(release.splits) - {*splits, *release.private}:
                return None
            return OpenRelease(replace(release, splits=tuple(splits)), plugin)
        except BenchrunError:
            return None


def _is_declaration_file(file: PurePosixPath) -> bool:
    return file.suffix.lower() in (".yaml", ".yml", ".json")


@contextmanager
def open_base_release(
    revision: Revision, current: OpenRelease, current_lock: Lock
) -> Iterator[BaseRelease | None]:
    """Yield the release that `current` continues, or `None` if `current` is new."""
    file = current.release.file
    current_path = revision.to_relative_path(file.parent) / file.name
    paths = [path for path in revision.files if path.name in (RELEASE_FILE, file.name)]
    lock_paths = {path.with_name(LOCK_FILE) for path in paths}.intersection(revision.files)
    with TemporaryDirectory() as directory:
        checkout = Path(directory).resolve()
        revision.extract_files([*paths, *lock_paths], checkout)
        same_path = None
        if current_path in paths:
            paths.remove(current_path)
            same_path = BaseRelease(revision, current_path, checkout, current)
        if same_path and is_same_version(same_path.version, current_lock.version):
            yield same_path
        else:
            others = [BaseRelease(revision, path, checkout, current) for path in paths]
            yield _select_predecessor(same_path, others, current_lock)


def _select_predecessor(
    same_path: BaseRelease | None, others: list[BaseRelease], current: Lock
) -> BaseRelease | None:
    """Return the release that was moved or copied to the current path, or else `same_path`."""
    ranked = []
    for base in others:
        has_same_version = is_same_version(base.version, current.version)
        if same_path and not (base.is_removed and has_same_version):
            continue
        if not (base.is_removed or has_same_version) or base.lock is None:
            continue
        overlap = _compute_overlap(base.lock, current)
        has_same_name = base.lock.benchmark == current.benchmark
        if base.is_removed and not same_path:
            is_related = has_same_name or overlap > 0
        else:  # a subset or a translation of another release may have the same version
            is_related = has_same_name and overlap > 1 / 2
        if is_related:
            ranked.append(((has_same_version and overlap > 0, base.is_removed, overlap), base))
    if not ranked:
        return same_path
    _, predecessor = max(ranked, key=lambda pair: pair[0])
    return predecessor


def _compute_overlap(old: Lock, new: Lock) -> float:
    """Return the share of the cases of `old` whose input or content is in `new`."""
    new_cases = [hashes for cases in new.splits.values() for hashes in cases.values()]
    known_hashes = {case.input for case in new_cases} | {case.content for case in new_cases}
    old_cases = [hashes for cases in old.splits.values() for hashes in cases.values()]
    shared = [case for case in old_cases if known_hashes & {case.input, case.content}]
    return len(shared) / max(len(old_cases), 1)
