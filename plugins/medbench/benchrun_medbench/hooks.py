"""MedBench's hooks. Command-specific modules are imported lazily to keep start-up fast."""

from collections.abc import Iterable, Sequence

import benchrun
from benchrun_medbench import conversion
from benchrun_medbench.details import build_details
from benchrun_medbench.gold import load_cases
from benchrun_medbench.invariants import INVARIANTS
from benchrun_medbench.layout import Data
from benchrun_medbench.metrics import build_statistics
from benchrun_medbench.predictions import load_predictions
from benchrun_medbench.release import open_release
from benchrun_medbench.scoring import score_case
from benchrun_medbench.views import build_views


@benchrun.hookimpl
def benchrun_load(
    source: benchrun.Source, context: benchrun.Context
) -> Iterable[benchrun.Record | benchrun.Finding]:
    if source.role == "inputs":
        from benchrun_medbench.inputs import load_views

        return load_views(source, context)
    if source.gold:  # only a predictions source has gold
        return load_predictions(source, open_release(source.gold, context), context)
    return load_cases(open_release(source, context))


@benchrun.hookimpl
def benchrun_dump(record: Data, role: str) -> Iterable[Data]:
    return (
        conversion.dump_requests(record) if role == "inputs" else conversion.dump_responses(record)
    )


@benchrun.hookimpl
def benchrun_validate() -> Iterable[benchrun.Invariant]:
    return INVARIANTS


@benchrun.hookimpl
def benchrun_blind(case: Data) -> Data:
    return conversion.blind_case(case)


@benchrun.hookimpl
def benchrun_template(view: Data) -> Data:
    return conversion.build_template(view)


@benchrun.hookimpl
def benchrun_score(case: Data, prediction: Data, context: benchrun.Context) -> benchrun.Score:
    return score_case(case, prediction, context)


@benchrun.hookimpl
def benchrun_aggregate(results: Sequence[benchrun.Result]) -> dict[str, benchrun.Statistic]:
    return build_statistics(results)


@benchrun.hookimpl
def benchrun_details(results: Sequence[benchrun.Result], context: benchrun.Context) -> Data:
    return build_details([result.keep for result in results], context)


@benchrun.hookimpl
def benchrun_views(report: benchrun.Report) -> Iterable[benchrun.View]:
    return build_views(report)


@benchrun.hookimpl
def benchrun_tables(report: benchrun.Report) -> Iterable[benchrun.TableEntry]:
    from benchrun_medbench.tables import build_table_entries

    return build_table_entries(report)


@benchrun.hookimpl
def benchrun_attainable(report: benchrun.Report) -> Data:
    return {"macro_f1": report.details["best_macro_f1"]}


@benchrun.hookimpl
def benchrun_explain(
    case: Data, prediction: Data, context: benchrun.Context
) -> Iterable[benchrun.Part]:
    from benchrun_medbench.explain import explain_case

    return explain_case(case, prediction, context)


@benchrun.hookimpl
def benchrun_prompt(view: Data) -> list[benchrun.Prompt]:
    from benchrun_medbench.prompts import build_prompt

    return [build_prompt(request) for request in view["requests"]]


@benchrun.hookimpl
def benchrun_parse(replies: Sequence[benchrun.Reply], view: Data) -> Data:
    from benchrun_medbench.prompts import parse_replies

    return parse_replies(replies, view)


@benchrun.hookimpl
def benchrun_baselines() -> Iterable[benchrun.Baseline]:
    from benchrun_medbench.baselines import BASELINES

    return BASELINES


@benchrun.hookimpl
def benchrun_build(
    source: benchrun.Source, context: benchrun.Context
) -> Iterable[benchrun.File | benchrun.Finding]:
    from benchrun_medbench.build import build_release

    return build_release(source, context)
