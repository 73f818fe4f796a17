"""Finds the fields of an input that hold long text."""

from collections.abc import Sequence
from itertools import chain
from statistics import mean

from benchrun.data_checks.tokenization import split_words
from benchrun.datatypes.values import Data, is_within, iter_strings

_SAMPLE_SIZE = 200
_MIN_MEAN_WORD_COUNT = 5


def find_text_fields(inputs: Sequence[Data], option_fields: Sequence[str]) -> list[str]:
    """Return the top-level fields that hold options, or strings of several words on average."""
    sample = inputs[:: len(inputs) // _SAMPLE_SIZE + 1]
    fields = []
    for name in dict.fromkeys(chain.from_iterable(sample)):
        word_counts = [
            max((len(split_words(text)) for text in iter_strings(data[name])), default=0)
            for data in sample
            if name in data
        ]
        has_options = any(is_within(path, name) for path in option_fields)
        if has_options or mean(word_counts) >= _MIN_MEAN_WORD_COUNT:
            fields.append(name)
    return fields
