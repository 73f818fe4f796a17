"""The plugin's entry point: the hooks that benchrun calls for CMESI."""

from collections.abc import Iterable

import benchrun
from benchrun_cmesi import views
from benchrun_cmesi.baselines import BASELINES
from benchrun_cmesi.explain import explain_paths
from benchrun_cmesi.invariants import INVARIANTS
from benchrun_cmesi.prompt import build_prompt
from benchrun_cmesi.scenario import Data, read_scenario
from benchrun_cmesi.scoring import score_scenario
from benchrun_cmesi.slices import list_diagnostic_slices
from benchrun_cmesi.template import build_blank_prediction


@benchrun.hookimpl
def benchrun_validate() -> Iterable[benchrun.Invariant]:
    return INVARIANTS


@benchrun.hookimpl
def benchrun_template(view: Data) -> Data:
    return build_blank_prediction(view)


@benchrun.hookimpl
def benchrun_score(case: Data, prediction: Data, context: benchrun.Context) -> benchrun.Score:
    return score_scenario(case, prediction, context)


@benchrun.hookimpl
def benchrun_slices(case: Data) -> Data:
    return {"diagnostic": list_diagnostic_slices(read_scenario(case))}


@benchrun.hookimpl
def benchrun_views(report: benchrun.Report) -> Iterable[benchrun.View]:
    return views.build_floor_view(report), views.build_reporting_form_view(report)


@benchrun.hookimpl
def benchrun_explain(
    case: Data, prediction: Data, context: benchrun.Context
) -> Iterable[benchrun.Part]:
    return explain_paths(case, prediction, context)


@benchrun.hookimpl
def benchrun_baselines() -> Iterable[benchrun.Baseline]:
    return BASELINES


@benchrun.hookimpl
def benchrun_prompt(view: Data, context: benchrun.Context) -> benchrun.Prompt:
    return build_prompt(view, context.benchmark.instructions)
