"""Finds inputs that share most of their words, in time that grows about linearly.

MinHash proposes candidate pairs, whose exact Jaccard similarity is then computed. It is written
with NumPy over all inputs at once, because datasketch works on one input at a time: on 20,000
inputs it takes ten times as long, and it imports SciPy, which is 140 MB and half a second more.
"""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from benchrun.data_checks.tokenization import (
    SEPARATOR,
    Hashes,
    Indices,
    TokenizedInputs,
    deduplicate_hashes,
    hash_ngrams,
)

THRESHOLD = 0.7
METHOD = f"a Jaccard similarity of {THRESHOLD} or more over words and pairs of words"
_BANDS, _ROWS = 20, 4  # MinHash then misses 0.4% of the pairs at the threshold, and fewer above it
_MAX_BUCKET_COMPARISONS = 10
"""The limit on comparisons per input and bucket, which bounds the cost of a large bucket."""
_PAIR_BATCH_SIZE = 100_000
"""How many pairs of signatures are compared at a time, to bound memory."""
_HASH_MULTIPLIERS = np.random.RandomState(0).randint(0, 2**31, _BANDS * _ROWS, np.uint32) * 2 + 1
"""Multiplying by an odd number permutes 32-bit hashes, so each of these is a hash function."""
_BAND_WEIGHTS = np.random.RandomState(1).randint(0, 2**63, (_ROWS, 1), np.uint64)

Signatures = NDArray[np.uint32]
"""A row for each hash function, and a column for each input."""


def find_similar_pairs(words: TokenizedInputs, ranks: Indices) -> Iterator[tuple[int, int, float]]:
    """Yield the index of an input, the index of a similar earlier input, and their similarity.

    `ranks` gives the position of each input's split among the splits.
    """
    blocks = [
        _compute_signatures(*_hash_features(word_ids, input_indices))
        for word_ids, input_indices in words.iter_blocks()
    ]
    inputs = np.concatenate([input_indices for input_indices, _ in blocks])
    signatures = np.concatenate([block_signatures for _, block_signatures in blocks], axis=1)
    bounds = np.searchsorted(words.input_indices, np.arange(len(words.inputs) + 1))

    def get_features(input_index: int) -> set[object]:
        word_ids = words.word_ids[bounds[input_index] : bounds[input_index + 1]].tolist()
        bigrams = [pair for pair in pairwise(word_ids) if SEPARATOR not in pair]
        return {*word_ids, *bigrams} - {SEPARATOR}

    for pair in _find_candidate_pairs(signatures, ranks[inputs]):
        later, earlier = (int(inputs[index]) for index in pair)
        features = get_features(later)
        other_features = get_features(earlier)
        similarity = len(features & other_features) / len(features | other_features)
        if similarity >= THRESHOLD:
            yield later, earlier, similarity


def _hash_features(word_ids: Hashes, input_indices: Indices) -> tuple[Hashes, Indices]:
    """Return the hashes of each input's unigrams and bigrams, and the input index of each."""
    ngrams = [hash_ngrams(word_ids, length) for length in (1, 2)]
    return deduplicate_hashes(
        np.concatenate([hashes for hashes, _ in ngrams]),
        np.concatenate([input_indices[starts] for _, starts in ngrams]),
    )


def _compute_signatures(features: Hashes, input_indices: Indices) -> tuple[Indices, Signatures]:
    """Return the indices of the inputs that have any feature, and their MinHash signatures."""
    starts = np.flatnonzero(np.diff(input_indices, prepend=-1))
    short_hashes = (features >> np.uint64(32)).astype(np.uint32)
    return input_indices[starts], np.stack(
        [np.minimum.reduceat(short_hashes * multiplier, starts) for multiplier in _HASH_MULTIPLIERS]
    )


def _find_candidate_pairs(signatures: Signatures, ranks: Indices) -> Iterator[tuple[int, int]]:
    """Yield (later, earlier) pairs from different splits whose signatures match in any band."""
    input_count = len(ranks)
    encoded_pairs = []
    for band in np.split(signatures, _BANDS):
        keys = (band * _BAND_WEIGHTS).sum(axis=0)
        # Most inputs are alone in their bucket, and only the others need a stable sort.
        order = np.argsort(keys)
        is_repeat = keys[order[1:]] == keys[order[:-1]]
        colliding = np.union1d(order[1:][is_repeat], order[:-1][is_repeat])
        # Inputs are in the order of their splits, so a bucket's first members are its earliest.
        order = colliding[np.argsort(keys[colliding], kind="stable")]
        bucket_starts = np.searchsorted(keys[order], keys[order])
        for offset in range(_MAX_BUCKET_COMPARISONS):
            partners = order[np.minimum(bucket_starts + offset, np.arange(len(order)))]
            is_cross_split = ranks[partners] < ranks[order]
            # Encode each pair as one number, so that `np.unique` can deduplicate them.
            encoded_pairs.append(order[is_cross_split] * input_count + partners[is_cross_split])

    pairs = np.unique(np.concatenate(encoded_pairs))
    for start in range(0, len(pairs), _PAIR_BATCH_SIZE):
        later, earlier = np.divmod(pairs[start : start + _PAIR_BATCH_SIZE], input_count)
        # Signatures only estimate the similarity, so leave a wide margin for the exact test.
        estimates = (signatures[:, later] == signatures[:, earlier]).mean(axis=0)
        is_candidate = estimates > THRESHOLD - 0.2
        yield from zip(later[is_candidate].tolist(), earlier[is_candidate].tolist(), strict=True)
