"""The names and schemas of the published layout.

The terms are the authors'. A *parent* is one question, which is one benchrun case. A *variant* is
one way of asking it, and a *request* is one call to the model. OBS asks a true-or-false *query*
about each option. Its answer is a `noul`: the probability that the option is true.
"""

import hashlib
import json
from functools import cache
from pathlib import Path
from typing import Any

import benchrun

Data = dict[str, Any]

LETTERS = "choice_letters"
NUMBERS = "choice_numbers"
SHUFFLED = "choice_shuffled"
OBS = "binary_ovr"
NONE = "choice_none"
ABSTAIN = "choice_abstain"
REFORMATTED_VARIANTS = (NUMBERS, SHUFFLED, OBS)
"""The variants that robustness compares with letters."""
FORMAT_VARIANTS = (LETTERS, *REFORMATTED_VARIANTS)
"""The variants that ask the same question, and that every parent has."""
VARIANTS = (*FORMAT_VARIANTS, NONE, ABSTAIN)

FAMILIES = ("A", "B", "C", "D")
ABSTENTION_FAMILY = "B"
MIN_OPTIONS_FOR_NONE = 4

ROOT = "data/jev"
MANIFEST = "manifest.json"
REQUESTS = "jev_requests.jsonl"
ANSWERS = "answers.jsonl"
MAPPINGS = "mappings.jsonl"
REFERENCE_FORMS = ("label", "acceptable_labels", "option_scores")

NOUL_FROM_CHOICE = "noul_from_choice"
"""Marks a response whose `noul` is 1 or 0 only because the model said true or false."""
LOCATIONS_KEY = "$places"
"""The key for the files and lines of a case's or prediction's rows. Locks and reports omit it."""


@cache
def load_schema(name: str) -> benchrun.Schema:
    return benchrun.Schema(Path(__file__).with_name("schemas") / f"{name}.schema.json")


encode_json = json.JSONEncoder(ensure_ascii=False, allow_nan=False, check_circular=False).encode
"""`json.dumps(value, ensure_ascii=False)`: the serialization that `request_sha256` hashes."""


def hash_text(text: str) -> str:
    """Return the SHA-256 of `text` as hexadecimal digits."""
    return hashlib.sha256(text.encode("utf-8", "surrogatepass")).hexdigest()
