"""Finds the splits of data that has no `release.yaml`: in a Hugging Face README, or by name."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

from benchrun.config.yaml_file import raise_for_problems, read_config_file
from benchrun.datatypes.records import Source, is_inside
from benchrun.datatypes.values import show
from benchrun.readers.compression import read_first_bytes
from benchrun.readers.limits import MAX_YAML_BYTES
from benchrun.readers.paths import expand_path, get_stem, get_suffix, list_files
from benchrun.readers.registry import get_dataset_suffixes, get_readers
from benchrun.readers.shards import is_hidden, is_metadata_file, select_data_files
from benchrun.readers.sources import get_input_paths
from benchrun.readers.text import read_text_prefix

Splits = dict[str, list[Path]]
"""Each split's files, globs or `#` paths, from training to test."""

DEFAULT_CONFIG = "default"
"""The name of the only configuration of a repository that has one."""
_SPLIT_RANKS = {
    **dict.fromkeys(("train", "training"), 0),
    **dict.fromkeys(("validation", "valid", "val", "dev"), 1),
    **dict.fromkeys(("test", "testing", "eval", "evaluation"), 3),
}
"""The keywords that name a split, and that split's rank in the order from training to test."""
_DEFAULT_RANK = 2
"""A split with any other name sorts between validation and test."""
_TEXT_SUFFIX = ".txt"
_SNIFF_BYTES = 256
_JSON_OBJECT_START = re.compile(rb'(\xef\xbb\xbf)?[\s\[]*\{\s*"')
_SHARD_NUMBER = re.compile(r"-\d+-of-\d+(-[0-9a-f]+)?(?=\.|$)")
_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n.*?(?=^---[ \t]*$)", re.DOTALL | re.MULTILINE)


class Repository(NamedTuple):
    configs: dict[str, Splits]
    """The splits of each configuration. Configurations are independent data sets."""
    origin: str
    """The source of the split definitions, for display."""
    unread: list[str]
    """The data files that are in no split."""


def group_files_by_split(names: Sequence[str]) -> Splits:
    """Return one split per file, in order. Only numbered shards of one split are grouped."""
    groups: dict[str, list[Path]] = defaultdict(list)
    for name in dict.fromkeys(names):
        groups[_SHARD_NUMBER.sub("", name)].append(Path(name))
    labels = [_infer_split_name(paths[0]) for paths in groups.values()]
    counts = Counter(labels)

    splits: Splits = {}
    for label, paths in zip(labels, groups.values(), strict=True):
        split_name = label if counts[label] == 1 else str(paths[0])
        splits[split_name] = paths
    return splits


def _infer_split_name(path: Path) -> str:
    """Return `test` for `data/test.csv`, `all.json#test`, `test-*.parquet` and `test/*.json`."""
    file, inner_path = expand_path(str(path))[0]
    if inner_path and find_split_keyword(inner_path):
        return inner_path
    name = _SHARD_NUMBER.sub("", get_stem(str(path).removesuffix(f"#{inner_path}")))
    if Path(file).name != path.name.removesuffix(f"#{inner_path}"):  # `path` is a glob
        name = re.split(r"[*?[]", name)[0].strip("-_. ") or Path(file).parent.name
    return name if name.strip("-.") else "data"


def read_repository(directory: Path) -> Repository:
    """Return the configurations that README.md declares, or else infer them from file names."""
    if configs := dict(_read_declared_configs(directory)):
        return Repository(configs, "README.md", [])
    files = _list_data_files(directory)
    configs = _group_by_config(directory, files)
    used_files: set[Path] = set()
    for splits in configs.values():
        for paths in splits.values():
            used_files.update(paths)
    unread = [file.as_posix() for file in files if directory / file not in used_files]
    return Repository(configs, "the names of the files", unread)


def _read_declared_configs(directory: Path) -> Iterator[tuple[str, Splits]]:
    """Yield the name and splits of each configuration in the front matter of README.md."""
    readme = directory / "README.md"
    if not readme.is_file():
        return
    front_matter = _FRONT_MATTER.match(read_text_prefix(readme, MAX_YAML_BYTES))
    if not front_matter or not re.search(r"(?m)^[\"']?configs[\"']? *:", front_matter[0]):
        return
    file = read_config_file(readme, "hub_card.schema.json", front_matter[0])
    for index, config in enumerate(file.data["configs"] or ()):
        if isinstance(config, str):  # early cards list only the names
            continue
        relative_directory = config.get("data_dir", "")
        data_directory = directory / relative_directory
        patterns = _parse_data_files(config.get("data_files", []))
        for pattern in chain([relative_directory], *patterns.values()):
            if not _is_pattern_inside(directory, data_directory / pattern):
                message = f"{show(pattern, 200)} is outside the repository; move it inside"
                raise_for_problems(file, [(("configs", index), message)])
        splits = {
            name: [data_directory / _to_glob(pattern) for pattern in patterns[name]]
            for name in sorted(patterns, key=_get_split_rank)
        }
        if not splits:
            splits = _group_by_split(data_directory, _list_data_files(data_directory))
        if key := config.get("field"):  # the records are a list inside a JSON object
            splits = {name: [Path(f"{path}#{key}") for path in splits[name]] for name in splits}
        yield file.spellings.get(("configs", index, "config_name"), DEFAULT_CONFIG), splits


def _is_pattern_inside(directory: Path, pattern: Path) -> bool:
    # The pattern is checked first, so that no search starts outside the directory.
    if not is_inside(directory, pattern):
        return False
    return all(is_inside(directory, Path(file)) for file, _ in expand_path(str(pattern)))


def _parse_data_files(declared: Any) -> dict[str, list[str]]:
    """Return each split's patterns. Files without a split belong to `train`, as on the hub."""
    if isinstance(declared, dict):
        return {name: get_input_paths(paths) for name, paths in declared.items()}
    patterns = defaultdict(list)
    items = [declared] if isinstance(declared, str) else declared
    for item in items:
        if isinstance(item, str):
            patterns["train"].append(item)
        else:
            patterns[str(item["split"])] += get_input_paths(item["path"])
    return patterns


def _to_glob(pattern: str) -> str:
    """Convert a hub pattern, in which `**` may be part of a name (`**.csv`), to a glob."""
    return re.sub(r"(?<![^/])\*\*(?=[^/])", "**/*", pattern)


def _list_data_files(directory: Path) -> list[Path]:
    names = [name.as_posix() for name in list_files(directory)]
    if all(map(is_metadata_file, names)):
        return []
    selected_names, _ = select_data_files(
        names, Source(role="gold", name=str(directory), path=directory)
    )
    dataset_suffixes = get_dataset_suffixes(get_readers())
    files = [Path(name) for name in selected_names if get_suffix(name) in dataset_suffixes]
    files = [file for file in files if is_inside(directory, directory / file)]
    return files + [Path(name) for name in sorted(names) if _is_json_text_file(directory, name)]


def _is_json_text_file(directory: Path, name: str) -> bool:
    """Return whether the file `name` has the suffix `.txt` and starts with a JSON object."""
    path = directory / name
    if path.suffix.lower() != _TEXT_SUFFIX or is_hidden(name) or is_metadata_file(name):
        return False
    if not is_inside(directory, path):
        return False
    start = read_first_bytes(Source(role="gold", name=str(path), path=path), _SNIFF_BYTES)
    return _JSON_OBJECT_START.match(start) is not None


def _group_by_config(directory: Path, files: Sequence[Path]) -> dict[str, Splits]:
    """Infer configurations from paths: `en/test.csv` and `fr/test.csv` are two of them."""
    files_by_parent: dict[Path, list[Path]] = defaultdict(list)
    for file in files:
        if location := _parse_split_path(file):
            files_by_parent[location[1]].append(file)
    splits = {
        parent: _group_by_split(directory, members) for parent, members in files_by_parent.items()
    }
    names = [name for members in splits.values() for name in members]
    if len(set(names)) < len(names):
        return {
            parent.as_posix() if parent.parts else DEFAULT_CONFIG: members
            for parent, members in splits.items()
        }
    return {DEFAULT_CONFIG: _group_by_split(directory, files)} if files else {}


def _group_by_split(directory: Path, files: Iterable[Path]) -> Splits:
    """Group `files` by split. If no path names a split, all files form the split `data`."""
    files = list(files)
    splits = defaultdict(list)
    for file in files:
        if location := _parse_split_path(file):
            splits[location[0]].append(file)
    if files and not splits:
        splits["data"] = files

    paths_by_split: Splits = {}
    for name in sorted(splits, key=_get_split_rank):
        paths_by_split[name] = [directory / file for file in _select_majority_format(splits[name])]
    return paths_by_split


def _select_majority_format(files: list[Path]) -> list[Path]:
    """Keep the files in the most common format. The others are copies or unrelated data."""
    counts = Counter(get_suffix(file.name) for file in files)
    suffixes = [*get_dataset_suffixes(get_readers()), _TEXT_SUFFIX]
    majority_suffix = max(suffixes, key=counts.__getitem__)
    return [file for file in files if get_suffix(file.name) == majority_suffix]


def _parse_split_path(file: Path) -> tuple[str, Path] | None:
    """Return the split that the path names, and the directory that contains its sibling splits."""
    for directory in reversed(file.parents):
        if keyword := find_split_keyword(directory.name):
            return keyword, directory.parent
    name = get_stem(file.name)
    if _SHARD_NUMBER.search(name):
        return _SHARD_NUMBER.sub("", name), file.parent
    keyword = find_split_keyword(name)
    return (keyword, file.parent) if keyword else None


def find_split_keyword(name: str) -> str | None:
    """Return the last split keyword: `dev` for `anatomy_dev`. `dev` and `val` stay distinct."""
    words = [word for word in re.split(r"[^a-z]+", name.lower()) if word in _SPLIT_RANKS]
    return words[-1] if words else None


def _get_split_rank(split: str) -> int:
    return _SPLIT_RANKS.get(find_split_keyword(split) or "", _DEFAULT_RANK)
