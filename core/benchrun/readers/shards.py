"""Selects the files of a directory or a zip file that are shards of one data set."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import PurePosixPath

from benchrun.datatypes.findings import Finding
from benchrun.datatypes.records import (
    Source,
    get_inner_path,
    get_location,
    make_source_error,
    make_source_finding,
    replace_location,
)
from benchrun.datatypes.values import listing, show
from benchrun.readers.paths import get_path_sort_key, get_stem, get_suffix, list_files
from benchrun.readers.registry import (
    bind_readers,
    find_reader_by_suffix,
    get_data_suffixes,
    get_readers,
)
from benchrun.readers.shard_numbers import describe_missing_shards, list_missing_shards

_METADATA_FILE = re.compile(
    r"""
    (readme|licen[cs]e|notice|citation|changelog)(\.(txt|cff|md|rst|html|pdf))?
    | .*\.schema\.json | (benchmark|release)\.ya?ml
    | (dataset_infos?|dataset_dict|croissant|release\.(lock|accepted))\.json
    | ~\$.* | _success | thumbs\.db | desktop\.ini  # created by Excel, Spark and Windows
    """,
    re.IGNORECASE | re.VERBOSE,
)
_DOCUMENT_FILE = re.compile(
    r".*\.(md|rst|pdf|html|ya?ml|py|pyc|sh|ipynb|bib|png|jpg)", re.IGNORECASE
)
"""Such a file is not data, unless a reader has its suffix."""
_SETTINGS_FILE = re.compile(
    r"(config|info|manifest|meta|metadata|report|settings|state|stats|summary)\.json", re.IGNORECASE
)
"""Such a file is rarely a shard, but could be parsed as an object keyed by id."""
_SPLIT_NAME = re.compile(
    r"(?<![a-z])(train|dev|val|test)(?:ing|id|idation)?(?![a-z])", re.IGNORECASE
)


def list_shards(source: Source) -> list[Source]:
    """Return each file or directory that the user named, with the options of `source`."""
    shards = []
    for shard in get_location(source).shards:
        copy = replace(source, name=shard.name, path=shard.path)
        shards.append(replace_location(copy, shards=(), inner_path=get_inner_path(shard)))
    return shards or [source]


def iter_directory_shards(directory: Source) -> Iterator[Source | Finding]:
    """Yield the findings about a directory, then a source for each of its data files."""
    names = [name.as_posix() for name in list_files(directory.path, include_broken_links=True)]
    selected_names, findings = select_data_files(names, directory)
    yield from findings
    yield from map(directory.file, selected_names)


def is_hidden(name: str) -> bool:
    return any(part.startswith((".", "__MACOSX")) for part in PurePosixPath(name).parts)


def is_metadata_file(name: str, source: Source | None = None) -> bool:
    """Return whether a file only accompanies data, as a README does. `source` has the readers."""
    file_name = PurePosixPath(name).name
    if _METADATA_FILE.fullmatch(file_name):
        return True
    if _DOCUMENT_FILE.fullmatch(file_name):
        return find_reader_by_suffix(name, get_readers(source)) is None
    return False


def is_settings_file(name: str) -> bool:
    return bool(_SETTINGS_FILE.fullmatch(PurePosixPath(name).name))


def select_data_files(names: Iterable[str], source: Source) -> tuple[list[str], list[Finding]]:
    """Return the sorted `names` that are data files, and findings about the selection."""
    source = bind_readers(source)
    data_suffixes = get_data_suffixes(get_readers(source))
    visible_names = sorted((name for name in names if not is_hidden(name)), key=get_path_sort_key)
    candidates = [name for name in visible_names if not is_metadata_file(name, source)]
    preferred = [name for name in candidates if not is_settings_file(name)]
    selected = [name for name in preferred if get_suffix(name) in data_suffixes]
    if not selected:
        selected = preferred or candidates
    if not selected:
        raise make_source_error(source, "file", f"no data file; found {listing(visible_names)}")
    if missing_names := list_missing_shards(selected):
        raise make_source_error(source, "shards", describe_missing_shards(missing_names))
    hint = "name the files that you mean, as in " + _format_example_glob(source)
    findings = []
    if skipped := sorted(set(candidates) - set(selected)):
        message = f"not read as data: {listing(skipped)}. If that is wrong, {hint}"
        findings.append(make_source_finding(source, "shards", "note", message))
    if conflict := _describe_shard_conflict(selected):
        message = f"all its data files are read as one set, but {conflict}; {hint}"
        findings.append(make_source_finding(source, "shards", "warning", message))
    return selected, findings


def check_duplicate_stems(stems: Mapping[str, str], source: Source) -> Iterator[Finding]:
    """Warn if two files have the same `$file` value. `stems` maps each file name to it."""
    name_by_stem: dict[str, str] = {}
    for name, stem in stems.items():
        if name_by_stem.setdefault(stem, name) != name:
            message = f"$file is {show(stem)} for both {name_by_stem[stem]} and {name}; rename one"
            yield make_source_finding(source, "shards", "warning", message)
            return


def check_shard_order(predictions: Source) -> Iterator[Finding]:
    """Warn if sorting the listed files misaligned positional predictions with their cases."""
    gold = predictions.gold or predictions
    argument_order = get_location(predictions).argument_order
    if argument_order != get_location(gold).argument_order:
        reordered = predictions if argument_order else gold
        message = (
            "predictions are matched by position, and files are read in the order of their paths, "
            f"not as they were given: {reordered.name}. Give them in that order, or rename them"
        )
        yield make_source_finding(predictions, "shards", "warning", message)


def _format_example_glob(source: Source) -> str:
    separator = "/" if source.path.is_dir() else "#"
    return f"'{source.name.rstrip('/')}{separator}**/test*'"


def _describe_shard_conflict(names: list[str]) -> str | None:
    """Return why these files may not be shards of one data set, or `None`."""
    splits: dict[str, str] = {}
    names_by_stem = defaultdict(list)
    for name in names:
        if words := _SPLIT_NAME.findall(name):
            splits.setdefault(words[-1].lower(), name)
        names_by_stem[PurePosixPath(name).parent, get_stem(name)].append(name)
    if len(splits) > 1:
        return f"{listing(splits.values())} look like different splits"
    for copies in names_by_stem.values():
        if len(copies) > 1:
            return f"{listing(copies)} look like copies of each other"
    return None
