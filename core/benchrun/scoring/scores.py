"""The scoring step: applies the declared metrics first, and then the plugin's hooks."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import batched, zip_longest
from typing import Any

import numpy as np
from msgspec import structs

from benchrun.benchmarks.job import Job
from benchrun.datatypes.columns import Codes, Column
from benchrun.datatypes.findings import DataError, Finding
from benchrun.datatypes.values import Data
from benchrun.output.progress import track_progress
from benchrun.parallel.mapping import Workers
from benchrun.scoring.answer_column import Answers
from benchrun.scoring.grades import GradeTable
from benchrun.scoring.join import Join
from benchrun.scoring.result_table import Outcome, ResultTable, get_tag_slice_name
from benchrun.scoring.scorer import Scorer
from benchrun.scoring.shards import (
    CaseItem,
    CaseWork,
    DistinctPair,
    score_distinct,
    split_into_shards,
)
from benchrun.validation.gold import Gold
from benchrun.validation.grouping import Slice, build_slice, check_case_variants
from benchrun.validation.invariants import UnitCollector, locate_findings
from benchrun.validation.strata import check_strata


def score_answers(
    job: Job,
    gold: Gold,
    join: Join,
    answers: Answers,
    grades: GradeTable,
    scorer: Scorer,
    workers: Workers,
    run_invariants: bool,
) -> tuple[ResultTable, list[Finding]]:
    """Return each case's outcome in each repeat, and the hooks' findings about gold.

    The invariants run in this step, so that gold is read again only once for all hooks.
    """
    outcomes, codes = _score_declared_metrics(job, gold, join, answers, grades, scorer, workers)

    work = CaseWork(job, scorer, run_invariants)
    gold_findings: list[Finding] = []
    kept_values: list[Any] = []
    slice_values: list[Data] = []
    if work.invariants or scorer.has_hook or job.plugin.implements("benchrun_slices"):
        units = UnitCollector(gold, work.invariants)
        attempts = _iter_attempts(join, answers, scorer, outcomes, codes)
        items = _iter_items(gold, units, attempts, len(join.repeats))
        hook_outcomes: Column[Outcome] = Column()
        for results in workers.map(work, split_into_shards(items, gold)):
            gold_findings += locate_findings(results.findings, gold)
            hook_outcomes.extend_by_key(results.outcomes, results.outcomes.__getitem__)
            kept_values += results.kept_values
            slice_values += results.slices
        gold_findings += units.finish()
        if scorer.has_hook:
            outcomes = hook_outcomes.distinct
            codes = hook_outcomes.codes.reshape(codes.shape)

    slices, slice_findings = _apply_slice_values(gold, slice_values)
    gold_findings += slice_findings
    if errors := check_strata(job.benchmark, gold, slices):
        raise DataError(f"the gold in {gold.source.name} cannot be used", errors)
    slices |= {get_tag_slice_name(name): tags for name, tags in grades.tags.items()}

    if join.unsampled.any():
        # Append an excluded copy of each outcome, and point the unsampled cases at the copies.
        codes = codes + len(outcomes) * join.unsampled[:, None]
        outcomes = outcomes + [
            structs.replace(outcome, excluded="unsampled", findings=()) for outcome in outcomes
        ]

    table = ResultTable(
        benchmark=job.benchmark,
        ids=gold.ids,
        groups=gold.groups,
        pairs=gold.pairs,
        repeats=join.repeats,
        outcomes=outcomes,
        codes=codes,
        kept_values=kept_values,
        slices=slices,
        has_unlabelled_repeats=join.has_unlabelled_repeats,
        tag_values=grades.collect_tag_values(),
    )
    return table, gold_findings


def _score_declared_metrics(
    job: Job,
    gold: Gold,
    join: Join,
    answers: Answers,
    grades: GradeTable,
    scorer: Scorer,
    workers: Workers,
) -> tuple[list[Outcome], Codes]:
    """Score each distinct pair of gold answer and predicted answer once.

    Return the distinct outcomes, and an index into them for each case and repeat.
    """
    records = [*answers.records, None]  # the code `MISSING_INDEX` selects the last item
    answer_codes = answers.get_codes(join.rows)
    gold_codes = gold.answers.codes[: len(answer_codes)]
    if not any(answer.kind for answer in job.benchmark.answers):
        gold_codes[:] = 0  # with no declared metric, gold makes no difference

    # Encode each pair of codes as one integer. Adding 1 makes `MISSING_INDEX` non-negative.
    pairs = gold_codes[:, None] * len(records) + answer_codes + 1
    if grades.cells:  # a grade may depend on any field of the case, so no two cells are alike
        pairs = np.arange(pairs.size)
    _, first_cells, pair_codes = np.unique(pairs.ravel(), return_index=True, return_inverse=True)

    def iter_distinct_pairs() -> Iterator[DistinctPair]:
        rows, columns = np.divmod(first_cells, answer_codes.shape[1])
        cells = zip(rows, columns, gold_codes[rows], answer_codes.flat[first_cells], strict=True)
        for row, column, gold_code, answer_code in cells:
            cell_grades = (
                grades.cells[row, column] if grades.cells and not join.unsampled[row] else None
            )
            yield gold.ids[row], gold.answers.distinct[gold_code], records[answer_code], cell_grades

    outcomes: Column[Outcome] = Column()
    shards = split_into_shards(
        track_progress(iter_distinct_pairs(), "Scoring", len(first_cells)), gold
    )
    for shard_outcomes in workers.map(partial(score_distinct, scorer), shards):
        outcomes.extend_by_key(shard_outcomes, shard_outcomes.__getitem__)
    return outcomes.distinct, outcomes.codes[pair_codes].reshape(answer_codes.shape)


def _iter_attempts(
    join: Join, answers: Answers, scorer: Scorer, outcomes: list[Outcome], codes: Codes
) -> Iterator[tuple[Data, Outcome]]:
    """Yield each prediction as the hook receives it, with its outcome in the declared metrics."""
    for row, code in zip(join.rows.ravel().data, codes.ravel().data, strict=True):
        outcome = outcomes[code]
        if not scorer.has_hook:
            yield {}, outcome
        elif outcome.is_unmodified:
            yield answers.get_content(row), outcome
        else:
            yield scorer.get_valid_content(answers.get_record(row)), outcome


def _iter_items(
    gold: Gold, units: UnitCollector, attempts: Iterator[tuple[Data, Outcome]], repeat_count: int
) -> Iterator[CaseItem]:
    """Read gold again, and yield each case with its `repeat_count` attempts."""
    cases = track_progress(gold.read_cases(), "Scoring", len(gold))
    for case, case_attempts in zip_longest(cases, batched(attempts, repeat_count, strict=True)):
        yield case, units.add_case(case), case_attempts or ()  # none past `--limit`


def _apply_slice_values(
    gold: Gold, slice_values: Sequence[Data]
) -> tuple[dict[str, Slice], list[Finding]]:
    """Return gold's slices with the values of `benchrun_slices`, and the findings about those."""
    names: dict[str, None] = {}  # an ordered set
    for values in slice_values:
        for name in values:
            names[name] = None

    slices = dict(gold.slices)
    findings: list[Finding] = []
    for name in names:
        slices[name] = _override_slice(slices[name], name, slice_values)
        findings += check_case_variants(slices[name].list_names(), name, "slice", gold.source.name)
    return slices, findings


def _override_slice(gold_slice: Slice, name: str, slice_values: Sequence[Data]) -> Slice:
    """Apply the values of `benchrun_slices`. A case without one keeps that of gold's field."""
    codes, gold_values = gold_slice
    column = Column[Any]()
    column.extend(
        [values.get(name, gold_values[codes[row]]) for row, values in enumerate(slice_values)]
    )
    return build_slice(column)
