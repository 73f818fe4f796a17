"""Pairs the files of positional predictions with the files of gold."""

import re
from collections import Counter
from functools import reduce
from operator import and_
from pathlib import PurePath

import numpy as np

from benchrun.datatypes.columns import Codes
from benchrun.datatypes.records import Source, make_source_error
from benchrun.datatypes.values import counted, listing
from benchrun.readers.paths import get_stem

_WORD = re.compile(r"[^\W\d_]+|\d+")
_NUMBER = re.compile(r"\d+")


def match_shards(source: Source, paths: list[str], gold_paths: list[str]) -> Codes:
    """Return the gold row of each prediction of one repeat. The lists have each row's file.

    Files are paired by name. Numbered files that no name pairs are read in order. Raise `DataError`
    if neither applies, or if paired files have different numbers of rows.
    """
    sizes = Counter(paths)
    gold_sizes = Counter(gold_paths)
    if len(sizes) < 2 or len(gold_sizes) < 2:
        return np.arange(len(paths))

    gold_path_by_path = _pair_by_name(list(sizes), list(gold_sizes))
    if gold_path_by_path is None:
        if len({_NUMBER.sub("0", path) for path in sizes}) > 1:
            message = (
                f"predictions are matched by position, but the names of {listing(sizes, 4)} do not "
                f"pair them with {listing(gold_sizes, 4)}; name each file after its gold file"
            )
            raise make_source_error(source, "shards", message)
        if len(sizes) != len(gold_sizes):  # chunks of another size
            return np.arange(len(paths))
        gold_path_by_path = dict(zip(sizes, gold_sizes, strict=True))
    _check_shard_sizes(source, sizes, gold_sizes, gold_path_by_path)

    index_by_gold_path = {path: index for index, path in enumerate(gold_sizes)}
    indexes = [index_by_gold_path[gold_path_by_path[path]] for path in paths]
    gold_indexes = [index_by_gold_path[path] for path in gold_paths]
    case_rows = np.empty(len(paths), dtype=np.intp)
    case_rows[np.argsort(indexes, kind="stable")] = np.argsort(gold_indexes, kind="stable")
    return case_rows


def _check_shard_sizes(
    source: Source, sizes: Counter[str], gold_sizes: Counter[str], gold_path_by_path: dict[str, str]
) -> None:
    """Raise `DataError` if a gold file and its paired files have different numbers of rows."""
    for gold_path, gold_size in gold_sizes.items():
        paired_paths = [path for path in sizes if gold_path_by_path[path] == gold_path]
        size = sum(sizes[path] for path in paired_paths)
        if size != gold_size:
            message = (
                f"{counted(size, 'prediction')} in {listing(paired_paths, 4)} cannot be matched by "
                f"position to {counted(gold_size, 'case')} in {gold_path}; give one for each case, "
                "or concatenate the predictions in gold's order"
            )
            raise make_source_error(source, "shards", message)


def _pair_by_name(paths: list[str], gold_paths: list[str]) -> dict[str, str] | None:
    """Pair each file with the gold file whose distinguishing words it has, preferring the most.

    Return `None` if that is ambiguous, or leaves a file on either side without a partner.
    """
    gold_words = _get_distinguishing_words(gold_paths)
    pairs = {}
    for path, words in _get_distinguishing_words(paths).items():
        word_counts = {
            gold_path: required_words.total()
            for gold_path, required_words in gold_words.items()
            if required_words <= words
        }
        max_count = max(word_counts.values(), default=0)
        matches = [gold_path for gold_path, count in word_counts.items() if count == max_count]
        if len(matches) != 1:
            return None
        pairs[path] = matches[0]
    return pairs if len(set(pairs.values())) == len(gold_paths) else None


def _get_distinguishing_words(paths: list[str]) -> dict[str, Counter[str]]:
    """Return the words and numbers in each path, without those that all paths share."""
    words_by_path = {}
    for path in paths:
        words = _WORD.findall(f"{PurePath(path).parent}/{get_stem(path)}".casefold())
        words_by_path[path] = Counter(word.lstrip("0") or "0" for word in words)
    shared_words = reduce(and_, words_by_path.values())
    return {path: words - shared_words for path, words in words_by_path.items()}
