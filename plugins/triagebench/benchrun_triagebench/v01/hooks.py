"""The hooks that benchrun calls for `triagebench` on files in the authors' layout."""

from collections.abc import Iterable, Sequence

import benchrun
from benchrun_triagebench.protocol import build_details
from benchrun_triagebench.protocol_views import build_views
from benchrun_triagebench.task import Data
from benchrun_triagebench.v01 import adapter, scoring, views
from benchrun_triagebench.v01.invariants import INVARIANTS
from benchrun_triagebench.v01.loading import load_cases
from benchrun_triagebench.versions import V02, reject_other_version


@benchrun.hookimpl
def benchrun_load(source: benchrun.Source) -> Iterable[benchrun.Record | benchrun.Finding] | None:
    reject_other_version(V02, source)
    if source.role == "gold":
        return load_cases(source)
    return None


@benchrun.hookimpl
def benchrun_validate() -> Iterable[benchrun.Invariant]:
    return INVARIANTS


@benchrun.hookimpl
def benchrun_score(case: Data, prediction: Data, context: benchrun.Context) -> benchrun.Score:
    return scoring.score_choice(case, scoring.read_choice(case, prediction, context))


@benchrun.hookimpl
def benchrun_slices(case: Data) -> Data:
    return scoring.get_slices(case)


@benchrun.hookimpl
def benchrun_aggregate(results: Sequence[benchrun.Result]) -> dict[str, benchrun.Mean]:
    return scoring.compute_metrics(results)


@benchrun.hookimpl
def benchrun_details(results: Sequence[benchrun.Result]) -> Data:
    return build_details(results, scoring.compute_protocol)


@benchrun.hookimpl
def benchrun_views(report: benchrun.Report) -> Iterable[benchrun.View]:
    return build_views(report, views.build_protocol_table)


@benchrun.hookimpl
def benchrun_explain(
    case: Data, prediction: Data, context: benchrun.Context
) -> Iterable[benchrun.Part]:
    return views.explain_choice(case, scoring.read_choice(case, prediction, context))


@benchrun.hookimpl
def benchrun_prompt(view: Data) -> benchrun.Prompt:
    return adapter.build_prompt(view)


@benchrun.hookimpl
def benchrun_parse(replies: Sequence[benchrun.Reply], view: Data) -> Data | None:
    return adapter.parse_reply(replies[0], view)


@benchrun.hookimpl
def benchrun_baselines() -> Iterable[benchrun.Baseline]:
    return adapter.BASELINES
