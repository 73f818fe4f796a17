"""The extraction step: replaces each reply with the answers that it contains."""

from dataclasses import replace

from msgspec import Struct, field, structs

from benchrun.benchmarks.job import Job
from benchrun.datatypes.columns import MISSING_INDEX
from benchrun.datatypes.restricted import find_restriction
from benchrun.datatypes.values import Data
from benchrun.output.progress import track_progress
from benchrun.scoring.answer_column import Answers, AnswersBuilder
from benchrun.scoring.join import Join
from benchrun.scoring.predictions import Predictions
from benchrun.validation.gold import Gold
from benchrun.validation.predictions import PredictionChecker


class Replies(Struct, frozen=True, kw_only=True):
    """The results of extraction, indexed by prediction row.

    Attributes:
        rows: The rows that contain a reply.
        unanswered: The rows whose reply contains no answer.
        failed: The rows with a failure that has a separate warning, such as a refusal.
        texts: Each reply, if the report shows them.
        alternatives: The prediction with the first answers and with the last, where they differ.
        methods: The `extraction_method` of each prediction that has one.
        without_inferred: Each prediction with an inferred answer, as it is without that answer.
        unanswered_example: The unanswered reply whose case comes first in gold.
    """

    rows: list[int] = field(default_factory=list)
    unanswered: set[int] = field(default_factory=set)
    failed: set[int] = field(default_factory=set)
    texts: dict[int, str] = field(default_factory=dict)
    alternatives: dict[int, tuple[Data, Data]] = field(default_factory=dict)
    methods: dict[int, str] = field(default_factory=dict)
    without_inferred: dict[int, Data] = field(default_factory=dict)
    unanswered_example: str | None = None


def extract_answers(
    job: Job,
    gold: Gold,
    predictions: Predictions,
    join: Join,
    checker: PredictionChecker,
    keep_texts: bool,
) -> tuple[Answers, Replies]:
    """Return the answers of all predictions. Only one batch of replies is in memory at a time."""
    if not predictions.unextracted:
        return predictions.answers, Replies()

    from benchrun.replies.extractor import AnswerExtractor  # compiles many patterns on import

    extractor = AnswerExtractor(job, gold)
    if keep_texts and find_restriction(gold.findings):  # a reply may quote its question
        keep_texts = False

    builder = AnswersBuilder(job.plugin, checker)
    replies = Replies()
    first_unanswered: tuple[int, str] | None = None
    start = len(predictions.answers.codes)
    batches = predictions.unextracted
    for batch in track_progress(batches, "Extracting answers", len(batches)):
        rows = range(start, start + len(batch.rows))
        start = rows.stop
        if batch.problem:
            builder.add(batch)
            continue

        case_rows = join.case_rows[rows.start : rows.stop].tolist()
        extracted_rows = []
        for row, case_row, data in zip(rows, case_rows, batch.rows, strict=True):
            result = extractor.extract(data, case_row)
            extracted_rows.append(result.data)
            if result.method:
                replies.methods[row] = result.method
            if result.without_inferred is not None:
                replies.without_inferred[row] = result.without_inferred
            if result.reply is None:
                continue

            replies.rows.append(row)
            if keep_texts:
                replies.texts[row] = result.reply
            if result.alternatives:
                replies.alternatives[row] = result.alternatives
            if result.status == "failed":
                replies.failed.add(row)
            elif result.status == "unanswered":
                replies.unanswered.add(row)
                example = (case_row, result.reply)
                is_first = first_unanswered is None or example < first_unanswered
                if case_row != MISSING_INDEX and is_first:
                    first_unanswered = example
        builder.add(replace(batch, rows=extracted_rows, has_nulls=True))

    answers = predictions.answers.concatenate(builder.build())
    if first_unanswered:
        replies = structs.replace(replies, unanswered_example=first_unanswered[1])
    return answers, replies
