"""The plugin's entry point: the hooks that benchrun calls for CCIP."""

from collections.abc import Iterable, Sequence

import benchrun
from benchrun_ccip import scoring
from benchrun_ccip.baselines import BASELINES
from benchrun_ccip.explain import explain_plan
from benchrun_ccip.invariants import INVARIANTS
from benchrun_ccip.prompt import build_prompt
from benchrun_ccip.scenario import Data
from benchrun_ccip.views import build_violations_view


@benchrun.hookimpl
def benchrun_validate() -> Iterable[benchrun.Invariant]:
    return INVARIANTS


@benchrun.hookimpl
def benchrun_score(case: Data, prediction: Data, context: benchrun.Context) -> benchrun.Score:
    return scoring.score_plan(case, prediction, context)


@benchrun.hookimpl
def benchrun_aggregate(results: Sequence[benchrun.Result]) -> dict[str, benchrun.Mean]:
    return {"pair_consistency": scoring.compute_pair_consistency(results)}


@benchrun.hookimpl
def benchrun_details(results: Sequence[benchrun.Result]) -> Data:
    return {
        "plans_breaking_each_rule": scoring.count_plans_by_rule(results),
        "cases_breaking_each_rule": scoring.list_cases_by_rule(results),
    }


@benchrun.hookimpl
def benchrun_views(report: benchrun.Report) -> Iterable[benchrun.View]:
    return build_violations_view(report)


@benchrun.hookimpl
def benchrun_explain(
    case: Data, prediction: Data, context: benchrun.Context
) -> Iterable[benchrun.Part]:
    return explain_plan(case, prediction, context)


@benchrun.hookimpl
def benchrun_baselines() -> Iterable[benchrun.Baseline]:
    return BASELINES


@benchrun.hookimpl
def benchrun_prompt(view: Data, context: benchrun.Context) -> benchrun.Prompt:
    return build_prompt(view, context.benchmark.instructions)
