"""Converts each distinct input to word ids, without boilerplate such as instructions."""

import re
from array import array
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, count

import numpy as np
from numpy.typing import NDArray

from benchrun.data_checks.entries import Entry

Hashes = NDArray[np.uint64]
Indices = NDArray[np.intp]

SEPARATOR = 0
"""The word id between two strings, and of any word that is not in the vocabulary."""
BOILERPLATE_NGRAM_LENGTH = 5
"""An n-gram of this length is boilerplate if many inputs contain it."""
_BLOCK_SIZE = 1000
_CJK = "\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"[{_CJK}]|[^\W{_CJK}]+")
_PUNCTUATION_TO_SPACE = bytes(code if _WORD.match(chr(code)) else ord(" ") for code in range(256))
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
"""2**64 divided by the golden ratio, the usual constant of multiplicative hashing."""


def split_words(text: str) -> list[str]:
    """Split `text` into words. Each Chinese or Japanese character counts as one word."""
    if text.isascii():  # the same words, four times as fast
        return text.encode().translate(_PUNCTUATION_TO_SPACE).decode().split()
    return _WORD.findall(text)


def hash_ngrams(word_ids: Hashes, length: int) -> tuple[Hashes, Indices]:
    """Return the hash and start index of each n-gram of `length` words without a separator."""
    ngram_count = max(len(word_ids) - length + 1, 0)
    hashes = np.zeros(ngram_count, np.uint64)
    is_valid = np.ones(ngram_count, bool)
    for offset in range(length):
        window = word_ids[offset : offset + ngram_count]
        hashes += window
        hashes *= _MULTIPLIER
        hashes ^= hashes >> np.uint64(29)
        is_valid &= window != SEPARATOR
    return hashes[is_valid], np.flatnonzero(is_valid)


def deduplicate_hashes(hashes: Hashes, input_indices: Indices) -> tuple[Hashes, Indices]:
    """Remove duplicate hashes within each input, and sort the rest by input index."""
    # Sorting by one key, with the input index in its high bits, is far faster than by two.
    bits = int(input_indices.max(initial=1)).bit_length()
    keys = (input_indices.astype(np.uint64) << np.uint64(64 - bits)) | (hashes >> np.uint64(bits))
    order = np.argsort(keys)
    keys = keys[order]
    is_first = np.ones(len(keys), bool)
    is_first[1:] = keys[1:] != keys[:-1]
    kept = order[is_first]
    return hashes[kept], input_indices[kept]


@dataclass(frozen=True)
class TokenizedInputs:
    """The distinct inputs of a release, as flat arrays of word ids."""

    inputs: list[list[Entry]]
    """The cases of each distinct input of each split."""
    vocabulary: dict[str, int]
    """The id of each word, starting at 1."""
    word_ids: Hashes
    """The word ids of all inputs, concatenated."""
    input_indices: Indices
    """For each word, its index in `inputs`."""

    def iter_blocks(self) -> Iterator[tuple[Hashes, Indices]]:
        """Return views of `word_ids` and `input_indices` in blocks that fit the CPU cache."""
        block_starts = np.arange(_BLOCK_SIZE, len(self.inputs), _BLOCK_SIZE)
        bounds = np.searchsorted(self.input_indices, block_starts)
        return zip(
            np.split(self.word_ids, bounds), np.split(self.input_indices, bounds), strict=True
        )

    def to_texts(self) -> list[str]:
        """Return each input as text, without its boilerplate."""
        words_by_id = ["", *self.vocabulary]
        bounds = np.searchsorted(self.input_indices, np.arange(1, len(self.inputs)))
        parts = np.split(self.word_ids, bounds)
        return [
            " ".join(words_by_id[word_id] for word_id in part.tolist() if word_id != SEPARATOR)
            for part in parts
        ]


def tokenize_inputs(entries: Iterable[Entry]) -> TokenizedInputs:
    """Tokenize `entries`, removing boilerplate: first entire field values, then n-grams."""
    grouped: dict[tuple[str, str | None], list[Entry]] = {}
    for entry in entries:
        if entry.texts:
            grouped.setdefault((entry.split, entry.normalized_hash), []).append(entry)
    inputs = list(grouped.values())
    texts_by_hash = {cases[0].normalized_hash: cases[0].texts for cases in inputs}
    # Text is boilerplate if over 20 inputs and over 5% of them share it, or half of a small set.
    limit = max(2, min(len(texts_by_hash) // 2, max(20, len(texts_by_hash) // 20)))
    text_counts = Counter(chain.from_iterable(texts_by_hash.values()))
    vocabulary: dict[str, int] = defaultdict(count(1).__next__)  # a new word gets the next id
    get_word_id = vocabulary.__getitem__
    buffer = array("Q")
    bounds = [0]
    for cases in inputs:
        for text in cases[0].texts:
            if text_counts[text] <= limit:
                buffer.fromlist([*map(get_word_id, split_words(text)), SEPARATOR])
        bounds.append(len(buffer))
    word_ids = np.frombuffer(buffer, np.uint64)
    input_indices = np.repeat(np.arange(len(inputs)), np.diff(bounds))
    words = TokenizedInputs(inputs, dict(vocabulary), word_ids, input_indices)
    _remove_boilerplate_ngrams(words, limit)
    return words


def _remove_boilerplate_ngrams(words: TokenizedInputs, limit: int) -> None:
    """Overwrite with separators each n-gram that occurs in more than `limit` inputs."""
    block_hashes = [np.zeros(0, np.uint64)]
    for word_ids, input_indices in words.iter_blocks():
        hashes, starts = hash_ngrams(word_ids, BOILERPLATE_NGRAM_LENGTH)
        block_hashes.append(deduplicate_hashes(hashes, input_indices[starts])[0])
    ngrams = np.concatenate(block_hashes)
    ngrams.sort()
    boilerplate = np.unique(ngrams[limit:][ngrams[limit:] == ngrams[:-limit]])
    if len(boilerplate) == 0:
        return

    for word_ids, _ in words.iter_blocks():
        hashes, starts = hash_ngrams(word_ids, BOILERPLATE_NGRAM_LENGTH)
        boilerplate_starts = starts[np.isin(hashes, boilerplate)]
        for offset in range(BOILERPLATE_NGRAM_LENGTH):
            word_ids[boilerplate_starts + offset] = SEPARATOR
