"""`details.beyond_protocol`: the reliability table and the risk-coverage curve."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import accumulate

from benchrun_medbench.averages import mean
from benchrun_medbench.layout import Data
from benchrun_medbench.selection import ROUNDING_TOLERANCE, RankedDecision, Rankings

BIN_COUNT = 10
_COVERAGE_PERCENTS = range(5, 101, 5)


def get_bin_index(confidence: float) -> int:
    """Return the zero-based bin of `confidence`.

    A value that is below a bin edge only by rounding error, as 0.1 + 0.7 is below 0.8, belongs to
    the bin that starts at that edge.
    """
    return min(BIN_COUNT - 1, int(BIN_COUNT * (confidence + ROUNDING_TOLERANCE)))


def compute_calibration(rankings: Rankings) -> Data:
    reliability, risk_coverage = {}, {}
    for variant, ranked in rankings.items():
        reliability[variant] = _compute_reliability(ranked) if ranked else None
        risk_coverage[variant] = _compute_risk_coverage(ranked) if ranked else None
    return {"reliability": reliability, "risk_coverage": risk_coverage}


def _compute_reliability(ranked: Sequence[RankedDecision]) -> list[Data]:
    """Return the size, mean confidence and accuracy of each bin."""
    bins = defaultdict(list)
    for decision in ranked:
        bins[get_bin_index(decision.confidence)].append(decision)
    return [
        {
            "from": index / BIN_COUNT,
            "to": (index + 1) / BIN_COUNT,
            "n": len(bins[index]),
            "confidence": mean(decision.confidence for decision in bins[index]),
            "accuracy": mean(decision.is_correct for decision in bins[index]),
        }
        for index in range(BIN_COUNT)
    ]


def _compute_risk_coverage(ranked: Sequence[RankedDecision]) -> list[Data]:
    """Return the error rate among the most confident 5%, 10%, ... of the decisions."""
    cumulative_errors = list(accumulate(int(not decision.is_correct) for decision in ranked))
    sizes = sorted({len(ranked) * percent // 100 for percent in _COVERAGE_PERCENTS} - {0})
    return [
        {
            "n": size,
            "coverage": size / len(ranked),
            "confidence": ranked[size - 1].confidence,
            "risk": cumulative_errors[size - 1] / size,
        }
        for size in sizes
    ]
