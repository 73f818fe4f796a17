"""The step after the join that runs each check of this package."""

from collections.abc import Iterator

from benchrun.benchmarks.job import Job
from benchrun.datatypes.findings import Finding
from benchrun.datatypes.records import Batch
from benchrun.readers.run_log import is_run_directory
from benchrun.scoring.join import Join
from benchrun.scoring.join_rules import JoinRules
from benchrun.scoring.prediction_sources import read_prediction_batches
from benchrun.scoring.predictions import Predictions
from benchrun.scoring.provenance.gold_copies import check_not_gold_copy
from benchrun.scoring.provenance.logged_inputs import check_logged_inputs
from benchrun.scoring.provenance.repeated_inputs import check_repeated_inputs
from benchrun.scoring.provenance.run_inputs import check_run_inputs
from benchrun.validation.gold import Gold


def check_provenance(
    job: Job, gold: Gold, predictions: Predictions, join: Join, rules: JoinRules
) -> list[Finding]:
    """Raise `DataError` if the predictions answer other inputs, or copy gold. Return warnings."""

    def read_again() -> Iterator[Batch]:
        for item in read_prediction_batches(job, predictions.source, gold, rules):
            if isinstance(item, Batch):
                yield item

    check_run_inputs(job, gold, predictions, join)
    check_logged_inputs(job, gold, predictions, join)
    warnings = list(check_repeated_inputs(job, gold, predictions, join, read_again()))
    # The answers of a log or a run come from its replies.
    if not (predictions.targets or is_run_directory(predictions.source.path)):
        check_not_gold_copy(job, gold, predictions, join, rules, read_again())
    return warnings
