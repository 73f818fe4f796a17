"""`details.by_case`: per-case values, from which `benchrun table` computes intervals.

Each list has one entry per scored case, in the order of the report's cases. An entry is `None` if
the case lacks the variant or its probabilities.
"""

from collections.abc import Sequence

from benchrun_medbench.averages import filter_by_variants
from benchrun_medbench.layout import ABSTAIN, LETTERS, NONE, REFORMATTED_VARIANTS, VARIANTS, Data
from benchrun_medbench.scoring import Outcome
from benchrun_medbench.selection import Rankings, get_rank_key

_DECIMAL_PLACES = 8


def build_by_case(outcomes: Sequence[Outcome], rankings: Rankings) -> Data:
    def get_verdict_values(variant: str, field: str) -> list[object]:
        return [
            _compact_value(getattr(outcome.verdicts.get(variant), field, None))
            for outcome in outcomes
        ]

    def get_shift_values(variant: str, field: str) -> list[object]:
        return [
            _compact_value(getattr(outcome.shifts.get(variant), field, None))
            for outcome in outcomes
        ]

    present_variants = [variant for variant in VARIANTS if filter_by_variants(outcomes, variant)]
    reformatted_variants = [
        variant for variant in REFORMATTED_VARIANTS if variant in present_variants
    ]
    return {
        "decided": get_verdict_values(LETTERS, "label"),
        "right": {
            variant: get_verdict_values(variant, "is_correct") for variant in present_variants
        },
        "abstained": get_verdict_values(ABSTAIN, "abstained"),
        "flipped": {
            variant: [_compact_value(outcome.flips.get(variant)) for outcome in outcomes]
            for variant in (*REFORMATTED_VARIANTS, NONE)
            if variant in present_variants
        },
        "tv": {variant: get_shift_values(variant, "tv") for variant in reformatted_variants},
        "js_bits": {
            variant: get_shift_values(variant, "js_bits") for variant in reformatted_variants
        },
        "rank": {
            name: _compute_ranks(outcomes, name) for name, ranked in rankings.items() if ranked
        },
    }


def _compact_value(value: object) -> object:
    """Shorten a value for JSON: convert a boolean to 0 or 1, and round a float."""
    if isinstance(value, bool):
        return int(value)
    return round(value, _DECIMAL_PLACES) if isinstance(value, float) else value


def _compute_ranks(outcomes: Sequence[Outcome], variant: str) -> list[int | None]:
    """Return each case's zero-based rank by confidence, or `None` if it lacks `variant`."""
    indices = [index for index, outcome in enumerate(outcomes) if variant in outcome.verdicts]
    indices.sort(key=lambda index: get_rank_key(outcomes[index], variant))
    rank_by_index = {index: rank for rank, index in enumerate(indices)}
    return [rank_by_index.get(index) for index in range(len(outcomes))]
