"""Tells the cases that a benchmark excludes for every model from those that one run excludes."""

import numpy as np

from benchrun.datatypes.columns import find_rows
from benchrun.datatypes.findings import BenchrunError
from benchrun.scoring.evaluation import Evaluation
from benchrun.scoring.report.coverage import rescore_with_oracle


def has_model_dependent_exclusions(evaluation: Evaluation) -> bool:
    """Return whether a hook excludes a case that it would include with the reference answer."""
    table = evaluation.table
    is_excluded = ~evaluation.join.unsampled
    is_excluded[table.cohort] = False
    if not is_excluded.any():
        return False
    # An included case is the control, since a hook might exclude every prediction of the oracle.
    control_row = int(table.cohort[0])
    rows = sorted([*find_rows(is_excluded), control_row])
    try:
        oracle_table = rescore_with_oracle(
            evaluation.job, evaluation.gold, evaluation.scorer, table, rows
        )
    except BenchrunError:
        return True
    return not np.array_equal(oracle_table.cohort, table.cohort)
