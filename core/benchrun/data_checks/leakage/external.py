"""`leakage.external`: scans an external corpus for the cases' word n-grams, in bounded memory."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from benchrun.data_checks.dataset import Dataset
from benchrun.data_checks.leakage.preconditions import require_visible_input
from benchrun.data_checks.normalization import normalize_string
from benchrun.data_checks.tokenization import (
    SEPARATOR,
    Hashes,
    TokenizedInputs,
    deduplicate_hashes,
    hash_ngrams,
    split_words,
)
from benchrun.datatypes.checks import Check, CoreCheck
from benchrun.datatypes.findings import SplitFinding
from benchrun.datatypes.records import Record, Source, get_inner_path, make_source_error
from benchrun.datatypes.rules import Skip
from benchrun.datatypes.values import counted, iter_strings
from benchrun.hooks.markers import hookimpl
from benchrun.output.progress import track_progress
from benchrun.parallel.mapping import Workers
from benchrun.readers.compression import is_compressed
from benchrun.readers.formats.zip_archive import read_archive, unpack_archive
from benchrun.readers.records import read_records
from benchrun.readers.registry import select_non_text_reader
from benchrun.readers.text import open_text
from benchrun.readers.text_formats import describe_non_data
from benchrun.readers.unpacking import decompress_file

MIN_NGRAM_LENGTH = 5
MAX_NGRAM_LENGTH = 8
"""The range of n-gram lengths, in words."""
_MIN_MATCH_RATE = 0.5
_MIN_MATCH_COUNT = 20
METHOD = (
    f"half of a case's runs of {MAX_NGRAM_LENGTH} words, or {_MIN_MATCH_COUNT} of them; "
    f"shorter runs for a case of {MIN_NGRAM_LENGTH} words or more"
)
_MAX_LINE_LENGTH = 1 << 22
"""A longer line of the corpus is read in parts, each with the same line number."""
_SHARD_CHARACTERS = 1 << 21
"""The amount of text that a worker searches at a time."""
_OVERLAP_CHARACTERS = 200
"""How much of the end of each of its last lines a shard repeats in the next."""
_SNIFF_LENGTH = 1 << 12
"""How many characters are read to decide whether a file is text."""

Location = tuple[str, int]
"""The path of a corpus file, and a line number."""
Locations = dict[int, Location]
"""The first location of each n-gram, by hash."""


Shard = tuple[str, list[tuple[int, str]]]
"""The path of a corpus file, and consecutive lines with their line numbers."""


@hookimpl
def benchrun_checks() -> list[Check]:
    return [
        CoreCheck(
            name="leakage.external",
            summary="No case's wording occurs in the outside corpus.",
            failure="a case is in the corpus",
            function=find_corpus_leaks,
            scope="release",
            severity="note",
            order=160,
            applies=lambda dataset: dataset.corpus,
            safe_for_private=True,
            runs_when_disabled=True,
            # Its findings name files that are not part of the release.
            is_quotable=False,
            has_method=True,
        ),
    ]


def find_corpus_leaks(dataset: Dataset) -> list[SplitFinding]:
    coverage = dataset.coverage
    if not dataset.corpus:
        coverage.incomplete.add("leakage.external")
    require_visible_input(dataset)
    if not dataset.corpus:
        raise Skip("--corpus was not given")
    findings, short_count = scan_corpus(dataset.words, list(dataset.corpus), dataset.workers)
    coverage.checked["leakage.external"] = f"{counted(len(dataset.corpus), 'file')}, for {METHOD}"
    if short_count:
        reason = f"{counted(short_count, 'case')} too short to seek in the corpus"
        coverage.not_checked["short inputs"] = reason
    return findings


def scan_corpus(
    words: TokenizedInputs, corpus: list[Source], workers: Workers
) -> tuple[list[SplitFinding], int]:
    """Return a finding for each case in `corpus`, and the count of cases too short to match."""
    lengths, ngrams, input_indices = _collect_ngrams(words)
    search = partial(_search_shard, words.vocabulary, lengths, np.unique(ngrams))
    locations: Locations = {}
    for shard_locations in track_progress(
        workers.map(search, _iter_shards(corpus)), "Scanning the corpus"
    ):
        for ngram, location in shard_locations.items():
            locations.setdefault(ngram, location)
    ngram_counts = np.bincount(input_indices, minlength=len(words.inputs))
    hits: dict[int, list[Location]] = defaultdict(list)
    matched_ngrams = np.fromiter(locations, np.uint64, len(locations))
    for index in np.flatnonzero(np.isin(ngrams, matched_ngrams)):
        hits[int(input_indices[index])].append(locations[int(ngrams[index])])
    findings = []
    for input_index, matches in hits.items():
        if len(matches) >= min(_MIN_MATCH_RATE * ngram_counts[input_index], _MIN_MATCH_COUNT):
            path, line = min(matches)
            match_rate = len(matches) / ngram_counts[input_index]
            message = f"{match_rate:.0%} of its wording is in the corpus, from {path}:{line}"
            for entry in words.inputs[input_index]:
                findings.append(entry.make_finding("leakage.external", message, "note"))

    short_indices = np.flatnonzero(ngram_counts == 0)
    short_count = sum(len(words.inputs[index]) for index in short_indices)
    return findings, short_count


def _search_shard(
    vocabulary: dict[str, int], lengths: list[int], ngrams: Hashes, shard: Shard
) -> Locations:
    """Locate the sorted `ngrams` in `shard`. An n-gram may span lines."""
    path, texts = shard
    get_word_id = vocabulary.get
    rows = [
        [get_word_id(word, SEPARATOR) for word in split_words(normalize_string(text))]
        for _, text in texts
    ]
    word_ids = np.array([word for row in rows for word in row], np.uint64)
    lines = np.repeat([line for line, _ in texts], [len(row) for row in rows])
    locations = {}
    for length in lengths:
        hashes, starts = hash_ngrams(word_ids, length)
        nearest = np.minimum(np.searchsorted(ngrams, hashes), len(ngrams) - 1)
        hits = np.flatnonzero(ngrams[nearest] == hashes)
        matched, first_indices = np.unique(hashes[hits], return_index=True)
        first_lines = lines[starts[hits[first_indices]]]
        for ngram, line in zip(matched.tolist(), first_lines.tolist(), strict=True):
            locations[ngram] = (path, line)
    return locations


def _collect_ngrams(words: TokenizedInputs) -> tuple[list[int], Hashes, NDArray[np.intp]]:
    """Return the n-gram lengths in use, the hash of each n-gram, and the index of its input.

    Each input contributes only n-grams of the greatest length that it has.
    """
    lengths = []
    hashes = []
    input_indices = []
    is_pending = np.ones(len(words.inputs), bool)
    for length in range(MAX_NGRAM_LENGTH, MIN_NGRAM_LENGTH - 1, -1):
        ngrams, starts = hash_ngrams(words.word_ids, length)
        is_selected = is_pending[words.input_indices[starts]]
        hashes.append(ngrams[is_selected])
        input_indices.append(words.input_indices[starts[is_selected]])
        is_pending[input_indices[-1]] = False
        if is_selected.any():
            lengths.append(length)
    return lengths, *deduplicate_hashes(np.concatenate(hashes), np.concatenate(input_indices))


def _iter_shards(corpus: Iterable[Source]) -> Iterator[Shard]:
    """Split the corpus into shards, which overlap so that no n-gram is lost at a boundary."""
    for source in _iter_unpacked_sources(corpus):
        lines: list[tuple[int, str]] = []
        size = 0
        for line in read_corpus_lines(source):
            lines.append(line)
            size += len(line[1]) + 1
            if size > _SHARD_CHARACTERS:
                yield source.name, lines
                last_lines = lines[-MAX_NGRAM_LENGTH:]
                lines = [(number, text[-_OVERLAP_CHARACTERS:]) for number, text in last_lines]
                size = 0
        yield source.name, lines


def _iter_unpacked_sources(corpus: Iterable[Source]) -> Iterator[Source]:
    """Yield each file of the corpus, replacing an archive with its members."""
    for source in corpus:
        reader = select_non_text_reader(source)
        if reader and is_compressed(source):
            with decompress_file(source) as decompressed_source:
                yield decompressed_source
        elif reader and reader.read is read_archive:
            yield from (item for item in unpack_archive(source) if isinstance(item, Source))
        else:
            yield source


def read_corpus_lines(source: Source) -> Iterator[tuple[int, str]]:
    """Yield each line's number and text. A record yields its strings without JSON escapes."""
    if get_inner_path(source) or select_non_text_reader(source):
        for record in (item for item in read_records(source) if isinstance(item, Record)):
            if record.problem and get_inner_path(source):  # it may be the whole file
                raise make_source_error(source, "malformed", record.problem, record.line)
            yield record.line or 0, " ".join(iter_strings(record.data))
        return
    with open_text(source) as (text, finding):
        # An empty file or an HTML page is invalid as a data set, but valid in a corpus.
        problem = describe_non_data(text.read(_SNIFF_LENGTH))
        if problem and not re.search("empty|HTML", problem):
            raise make_source_error(source, "file", problem, 1)
        # Incorrectly decoded words would silently match no case.
        if finding and finding.severity == "warning":
            raise make_source_error(
                source, "encoding", "the file is not all UTF-8; save it as UTF-8"
            )
        text.seek(0)
        line_number = 1
        while line := text.readline(_MAX_LINE_LENGTH):
            yield line_number, _unescape_json_line(line) if "\\" in line else line
            line_number += line.endswith("\n")


def _unescape_json_line(line: str) -> str:
    """Return the strings in a line of JSON: a record, or one member of a pretty-printed record."""
    stripped = line.strip().removesuffix(",")
    for candidate in (stripped, f"{{{stripped}}}"):
        try:
            value: Any = msgspec.json.decode(candidate)
        except msgspec.DecodeError, RecursionError, UnicodeError:
            continue
        return " ".join(iter_strings(value))
    return line.replace("\\n", " ")
