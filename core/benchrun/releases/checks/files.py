"""`release.files`: a data file that is beside the files of a split, but in no split."""

from collections.abc import Iterator
from pathlib import Path

from benchrun.datatypes.checks import Check, CoreCheck
from benchrun.datatypes.findings import BenchrunError, SplitFinding
from benchrun.hooks.markers import hookimpl
from benchrun.readers.paths import expand_path, get_suffix, list_files
from benchrun.readers.registry import get_dataset_suffixes, get_readers
from benchrun.readers.shards import is_metadata_file, is_settings_file
from benchrun.readers.sources import open_source
from benchrun.releases.release_data import ReleaseData

_CHECK_NAME = "release.files"
_HEADER_BYTES = 64


@hookimpl
def benchrun_checks() -> list[Check]:
    return [
        CoreCheck(
            name=_CHECK_NAME,
            summary="Every data file in a split's directory belongs to a split.",
            failure="a data file is in no split",
            function=find_unlisted_files,
            scope="release",
            safe_for_private=True,
            order=245,
            applies=lambda data: data.is_versioned,
        )
    ]


def find_unlisted_files(data: ReleaseData) -> Iterator[SplitFinding]:
    release = data.opened.release
    root = release.file.parent
    split_by_path: dict[Path, str] = {}
    for split, patterns in release.paths.items():
        for pattern in patterns:
            for file, _ in expand_path(str(pattern)):
                split_by_path[Path(file)] = split

    listed_paths = {path.resolve() for path in split_by_path}
    split_files = [path for path in split_by_path if path.is_file()]
    for directory in dict.fromkeys(path.parent for path in split_files):
        siblings = [path for path in split_files if path.parent == directory]
        splits = {split_by_path[path] for path in siblings}
        # The release's own directory also holds outputs and sources, so a file there must have
        # the format and the fields of a split.
        suffixes = {get_suffix(path.name) for path in siblings}
        if directory != root:
            suffixes.update(get_dataset_suffixes(get_readers()))
        is_split_directory = directory != root and directory.name in splits
        for path in _list_paths(directory, is_recursive=is_split_directory):
            if get_suffix(path.name) not in suffixes or not _may_hold_cases(path):
                continue
            resolved_path = path.resolve()
            is_unlisted = listed_paths.isdisjoint([resolved_path, *resolved_path.parents])
            if is_unlisted and (directory != root or _has_same_fields(path, siblings[-1])):
                listed_paths.add(resolved_path)  # report it once
                name = path.relative_to(root).as_posix()
                message = (
                    f"no split includes {name}, so it is neither checked nor locked; add it to a "
                    "split, or move it to another directory"
                )
                yield SplitFinding(
                    check=_CHECK_NAME, severity="warning", message=message, path=str(path), key=name
                )


def _list_paths(directory: Path, *, is_recursive: bool) -> list[Path]:
    if is_recursive:
        return [directory / name for name in list_files(directory)]
    return sorted(path for path in directory.glob("[!.]*") if path.is_file())


def _has_same_fields(path: Path, split_file: Path) -> bool:
    """Return whether a record of `path` has every field that all records of `split_file` have."""
    from benchrun.autodetect.sample import read_sample  # most releases have no unlisted file

    try:
        records = read_sample(open_source(path, "gold")).records
        cases = read_sample(open_source(split_file, "gold")).records
    except BenchrunError:
        return False
    fields = set.intersection(*map(set, cases))
    return any(fields <= record.keys() for record in records)


def _may_hold_cases(path: Path) -> bool:
    """Return `False` for metadata, predictions, and the results that benchrun saves."""
    if is_metadata_file(path.name) or is_settings_file(path.name) or "predict" in path.name.lower():
        return False
    with path.open("rb") as file:
        return b'"format": "benchrun.' not in file.read(_HEADER_BYTES)
