"""Ids, hashes and deterministic pseudo-random numbers.

An id is a content hash. It never depends on a position in a file, so it survives reordering. It
never depends on which candidate is correct, so it cannot reveal the answer.
"""

import hashlib
import json
from collections.abc import Sequence

from benchrun_triagebench.task import Data

DERIVATION = "benchrun.triagebench.build/1"
"""The `provenance.derivation` of a record whose ids and hashes were made by this module."""

History = Sequence[tuple[str, str]]
"""The name of each node whose question was asked, with the patient's answer."""

# Sorted keys and fixed separators give equal values the same text, and so the same hash.
_canonical_json = json.JSONEncoder(sort_keys=True, separators=(",", ":")).encode


def hash_json(value: object) -> str:
    return hashlib.sha256(_canonical_json(value).encode()).hexdigest()


def make_case_id(family: str, history: History) -> str:
    """Hash the node names and not their questions, so that rewording a question keeps the id."""
    return f"tb-{hash_json([family, history])[:16]}"


def make_candidate_id(case_id: str, content: str) -> str:
    """Hash the text with `case_id`, so that a question has an unrelated id in each case."""
    return f"c-{_hash_parts(case_id, content)[:8]}"


def make_route_id(last_case_id: str) -> str:
    """Hash the id of the route's last state, whose history is the complete route."""
    return f"r-{_hash_parts('route', last_case_id)}"


def make_pair_id(first_case_id: str, second_case_id: str) -> str:
    return f"p-{_hash_parts('pair', *sorted((first_case_id, second_case_id)))}"


def hash_content(case: Data) -> str:
    return hash_json([case["dialogue_prefix"], case["candidate_actions"], case["reference"]])


def draw_stable_index(size: int, *key: str) -> int:
    """Return a pseudo-random integer from 0 to `size - 1` that depends only on `key`.

    With a seeded generator, each draw would depend on the number of earlier draws.
    """
    return int(_hash_parts("draw", *key), 16) % size


def _hash_parts(*parts: str) -> str:
    # The separator distinguishes ("ab", "c") from ("a", "bc"). JSON text may contain a lone
    # surrogate, which strict UTF-8 cannot encode.
    return hashlib.sha256("\0".join(parts).encode("utf-8", "surrogatepass")).hexdigest()[:16]
