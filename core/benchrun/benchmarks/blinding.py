"""Builds the blinded view of a case: the fields that a model may see."""

from benchrun.benchmarks.job import Job
from benchrun.benchmarks.record_ids import get_typed_id, prepend_ids
from benchrun.datatypes.benchmark import LOCATIONS, ROW
from benchrun.datatypes.fields import omit_fields
from benchrun.datatypes.records import Case
from benchrun.datatypes.values import Data


def build_view(job: Job, case: Case) -> Data:
    """Return the blinded view of `case`, with its id."""
    benchmark = job.benchmark
    view = job.plugin.blind_case(case, job.context)
    if benchmark.id == ROW:
        return prepend_ids(view, {benchmark.prediction_id: get_typed_id(case, ROW)})
    return prepend_ids(view, {field: get_typed_id(case, field) for field in benchmark.id_fields})


def build_prompt_view(job: Job, case: Case) -> Data:
    """Return the blinded view of `case` without its ids. Prompts are made from it."""
    benchmark = job.benchmark
    # The group field counts as an id only if it is named like one, because it may be a real
    # input, such as a passage that several questions share.
    group_ids = [name for name in benchmark.group_fields if name.lower().endswith("id")]
    ids = (*benchmark.non_input_id_fields, *group_ids, benchmark.pair, ROW, LOCATIONS)
    id_fields = [name for name in (*ids, *benchmark.other_ids) if name]
    view: Data = omit_fields(job.plugin.blind_case(case, job.context), id_fields)
    return view
