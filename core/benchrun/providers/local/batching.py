"""Group token sequences into batches."""

from collections.abc import Iterator, Sequence

_TOKENS_PER_ROW = 256
"""A batch holds at most `batch_size` times this many tokens, so long prompts run unbatched."""

Tokens = tuple[int, ...]
Row = tuple[int, Tokens]
"""The index of a prompt, and one of its input sequences."""


def get_common_prefix_length(sequences: Sequence[Tokens]) -> int:
    """Return the length of the common prefix, leaving at least one token of each sequence."""
    first = min(sequences)
    last = max(sequences)
    max_length = min(map(len, sequences)) - 1
    return next((index for index in range(max_length) if first[index] != last[index]), max_length)


def iter_batches(
    rows: list[Row], batch_size: int, *, can_share_prefix: bool
) -> Iterator[list[Row]]:
    """Yield batches of similar length, longest first, so that out-of-memory errors come early."""
    rows = sorted(rows, key=lambda row: -len(row[1]))
    start = 0
    while start < len(rows):
        sequences = [tokens for _, tokens in rows[start : start + batch_size]]
        prefix_length = get_common_prefix_length(sequences) if can_share_prefix else 0
        max_length = len(sequences[0]) - prefix_length
        # A row that is much shorter than the first would be mostly padding.
        max_padding = max_length // 8 + 8
        similar_count = sum(len(sequences[0]) - len(tokens) <= max_padding for tokens in sequences)
        row_count = max(1, min(similar_count, batch_size * _TOKENS_PER_ROW // max_length))
        yield rows[start : start + row_count]
        start += row_count
