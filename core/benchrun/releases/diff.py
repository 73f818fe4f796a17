"""The `diff` command, which lists the changes between two releases with their values."""

from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from benchrun.benchmarks.plugin import PluginLike
from benchrun.config.lock_file import read_lock
from benchrun.config.release_file import LOCK_FILE, is_release_path
from benchrun.datatypes.findings import DataError, UsageError
from benchrun.hooks.manager import create_plugin_manager
from benchrun.readers.paths import expand_path
from benchrun.readers.sources import Outputs, PathLike
from benchrun.releases.base_release import open_base_release
from benchrun.releases.diff_sides import DiffSide, diff_sides, diff_with_base
from benchrun.releases.git import resolve_revision
from benchrun.releases.inferred import InferredRelease, infer_releases
from benchrun.releases.lock import build_lock
from benchrun.releases.open_release import OpenRelease
from benchrun.renderers.result_writer import create_result_writer
from benchrun.results.diff import Diff
from benchrun.results.redaction.scope import protect_private_gold, resolve_privacy

_HEADER_BYTES = 4096


@protect_private_gold
def diff(
    old: PathLike | None = None,
    new: PathLike | None = None,
    *,
    base: str | None = None,
    plugin: PluginLike | None = None,
    answer: str | None = None,
    config: str | None = None,
    output: Outputs = None,
    format: str | None = None,
    force: bool = False,
    private: bool = False,
    show_private: bool = False,
) -> Diff:
    """List what changed between two releases: rules, answers, inputs and the set of cases.

    Args:
        old: The earlier release, as its directory or its lock file; or a data file or directory,
            whose benchmark is inferred as in `check`.
        new: The later release, likewise.
        base: A git revision to use as the earlier side. Then pass one path, or none for `.`.
        plugin: A benchmark to use instead of the declared one, such as a `.py` file.
        answer: The field that holds the answers, in data that has no `release.yaml`.
        config: The configuration of a Hugging Face repository to compare.
        output: A file or several to write. Each suffix selects a format; `-` is standard output.
        format: The format for standard output, and for a file without a suffix.
        force: Replace an existing output even if it may hold a user's work.
        private: Treat every split as private, even if no `release.yaml` says so.
        show_private: Do not redact private gold.

    Returns:
        The changes, with the values from each side that is a directory, except in private splits.
        Comparing a private split's lock with a directory needs `BENCHRUN_LOCK_KEY`; without it,
        those cases are counted as `uncompared`.

    Raises:
        DataError: If a split or a lock cannot be read.
        UsageError: If a file cannot be opened or written, or `base` is not a commit.

    Example:
        >>> from pathlib import Path
        >>> _ = benchrun.new("demo", yaml_only=True)
        >>> lock = benchrun.freeze("demo/example")
        >>> test = Path("demo/example/data/test.jsonl")
        >>> _ = test.write_bytes(b"".join(test.read_bytes().splitlines(keepends=True)[:-2]))
        >>> [change.kind for change in benchrun.diff(lock, "demo/example").changes]
        ['removed', 'removed']
    """
    paths = [Path(path) for path in (old, new) if path is not None]
    has_valid_paths = len(paths) == 2 if base is None else len(paths) <= 1
    if not has_valid_paths:
        raise UsageError("diff takes OLD and NEW, or --base REF and at most one path")
    if not paths:
        paths = [Path()]

    input_paths: list[Path] = []
    for path in paths:
        if path.is_dir() and is_release_path(path):
            input_paths.append(path / LOCK_FILE)
        else:
            input_paths.append(path)
    write_outputs = create_result_writer(
        create_plugin_manager(), Diff.kind, output, format, *input_paths, force=force
    )

    opener = _SideOpener(plugin, answer, config)
    if base is None:
        result = opener.diff_paths(*paths)
    else:
        result = opener.diff_with_revision(base, paths[0])
    write_outputs(result)
    return result


class _SideOpener:
    """Opens the sides of a diff, with the arguments of the command."""

    def __init__(self, plugin: PluginLike | None, answer: str | None, config: str | None) -> None:
        self._plugin = plugin
        self._answer = answer
        self._config = config

    def diff_paths(self, old: Path, new: Path) -> Diff:
        # Plain data is read by the other side's benchmark, since two inferences could disagree.
        if _is_plain_data(old):
            after = self._open_side(new)
            return diff_sides(self._open_side(old, after), after)
        before = self._open_side(old)
        return diff_sides(before, self._open_side(new, before))

    def diff_with_revision(self, ref: str, path: Path) -> Diff:
        after = self._open_side(path)
        if after.opened is None:
            raise UsageError(f"--base takes a release or its data, but {path} is a lock file")
        revision = resolve_revision(ref, after.opened.release.file.parent)
        if _is_plain_data(path):
            names = [revision.to_relative_path(Path(file)) for file, _ in expand_path(str(path))]
            files = [file for file in revision.files if any(map(file.is_relative_to, names))]
            if files:
                with TemporaryDirectory() as directory:
                    revision.extract_files(files, Path(directory))
                    old_path = Path(directory, revision.to_relative_path(path))
                    return diff_sides(self._open_side(old_path, after), after)
        else:
            with open_base_release(revision, after.opened, after.lock) as base:
                if base:
                    if result := diff_with_base(base, after, absent=()):
                        return result
                    raise DataError(f"{base.path} has no lock at {ref}, and cannot be read there")
        return diff_sides(DiffSide(replace(after.lock, version="", splits={}), set()), after)

    def _open_side(self, path: Path, other: DiffSide | None = None) -> DiffSide:
        """Open a saved lock, or the current content of a release or of plain data."""
        if _is_lock_file(path):
            lock = read_lock(path)
            is_redacted = resolve_privacy(None, is_listed=bool(lock.private))
            return DiffSide(lock, set(lock.private) if is_redacted else set())
        if is_release_path(path):
            if self._answer is not None or self._config is not None:
                raise UsageError(
                    f"--answer and --config are for plain data, but {path} is a release"
                )
            opened = OpenRelease(path, self._plugin)
        else:
            opened = self._open_plain_data(path, other)
        return DiffSide(build_lock(opened, opened.iter_entries()), opened.redacted_splits, opened)

    def _open_plain_data(self, path: Path, other: DiffSide | None) -> OpenRelease:
        if not Path(expand_path(str(path))[0].file).exists():
            raise UsageError(f"cannot open {path}: no such file or directory")
        template = other.opened if other else None
        plugin = template.plugin if template else self._plugin
        answer = None if template else self._answer
        (release, *others), _ = infer_releases([str(path)], plugin, answer, self._config)
        if others:
            raise UsageError(f"{path} has several configurations; select one with --config NAME")
        splits = {name: list(paths) for name, paths in release.release.paths.items()}
        if other and len(splits) == len(other.lock.splits) == 1:  # such as old.csv and new.csv
            splits = dict(zip(other.lock.splits, splits.values(), strict=True))
            release = InferredRelease(splits, release.plugin, None, "")
        if isinstance(template, InferredRelease):
            release.copy_declaration(template)
        return release


def _is_plain_data(path: Path) -> bool:
    return not (_is_lock_file(path) or is_release_path(path))


def _is_lock_file(path: Path) -> bool:
    """Return whether `path` is a lock. Any other `.json` file is data."""
    if path.name.endswith("lock.json"):
        return True
    if path.suffix != ".json" or not path.is_file():
        return False
    with path.open("rb") as file:
        return b'"benchrun.lock/' in file.read(_HEADER_BYTES)
