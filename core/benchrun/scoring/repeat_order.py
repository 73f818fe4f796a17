"""Orders repeats that no field labels, so that a score does not depend on the order of lines."""

import numpy as np
from msgspec import structs

from benchrun.benchmarks.job import Job
from benchrun.datatypes.values import hash_content
from benchrun.scoring.answer_column import Answers
from benchrun.scoring.join import Join
from benchrun.validation.gold import Gold


def shuffle_unlabelled_repeats(job: Job, gold: Gold, join: Join, answers: Answers) -> Join:
    """Return `join` with each case's predictions in an order that depends only on their content.

    Only `benchrun_aggregate` needs this, because it combines cases within a repeat. Sorting alone
    would put similar answers into one repeat, so a permutation that is seeded by the id follows.
    """
    if not (join.has_unlabelled_repeats and job.plugin.implements("benchrun_aggregate")):
        return join

    def hash_prediction(row: int) -> str:
        record = answers.get_record(row)
        return hash_content([record.data, bool(record.problem)]) if record else ""

    rows = np.empty_like(join.rows)
    for case_row, prediction_rows in enumerate(join.rows.tolist()):
        keys = [hash_content([gold.ids[case_row], index]) for index in range(len(join.repeats))]
        rows[case_row, np.argsort(keys)] = sorted(prediction_rows, key=hash_prediction)
    return structs.replace(join, rows=rows)
