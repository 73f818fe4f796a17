"""The default implementation of each hook. This module is a plugin that is called last."""

from collections.abc import Iterable, Mapping
from contextvars import ContextVar

from benchrun.datatypes.benchmark import Answer, Condition
from benchrun.datatypes.context import Context
from benchrun.datatypes.fields import omit_fields, select_fields
from benchrun.datatypes.findings import Finding
from benchrun.datatypes.records import Record, Source, to_records
from benchrun.datatypes.results import Score
from benchrun.datatypes.rules import Baseline
from benchrun.datatypes.values import Data, assign_field
from benchrun.hooks.markers import hookimpl
from benchrun.metrics.kinds import get_reference_answer
from benchrun.readers.records import read_shard

DECLARED_VALUES: ContextVar[Mapping[str, float | None]] = ContextVar("declared_values")
"""The declared metrics of the case being scored. The core computes them before it calls the hook,
once for each distinct pair of answers."""


@hookimpl(trylast=True)
def benchrun_load(source: Source) -> Iterable[Record | Finding]:
    return to_records(read_shard(source))


@hookimpl(trylast=True)
def benchrun_blind(case: Data, context: Context) -> Data:
    benchmark = context.benchmark
    condition = benchmark.conditions.get(context.condition or "", Condition())
    shown = select_fields(case, benchmark.visible + condition.show)
    view: Data = omit_fields(shown, list(condition.hide))
    return view


@hookimpl(trylast=True)
def benchrun_template(context: Context) -> Data:
    template: Data = {}
    for answer in context.benchmark.answers:
        assign_field(template, answer.field, None)
    return template


@hookimpl(trylast=True)
def benchrun_score() -> Score:
    return Score(dict(DECLARED_VALUES.get()))


@hookimpl(trylast=True)
def benchrun_baselines(context: Context) -> Iterable[Baseline]:
    def has_reference(answer: Answer) -> bool:
        metrics = context.benchmark.metrics_of(answer)
        return any(not metric.grading or metric.grading.reference_field for metric in metrics)

    # Several metrics may score one field. The last assignment wins, so references come last.
    answers = context.benchmark.answers
    if context.benchmark.graded_metrics:
        answers = tuple(sorted(answers, key=has_reference))

    def predict_oracle(case: Data) -> Data:
        prediction: Data = {}
        for answer in answers:
            assign_field(
                prediction, answer.field, get_reference_answer(context.benchmark, answer, case)
            )
        return prediction

    return [Baseline("oracle", predict_oracle, "The reference answers.", reads_gold=True)]
