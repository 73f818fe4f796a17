"""The entry point of `triagebench-0.2`: the hooks that benchrun calls."""

from collections.abc import Iterable, Sequence

import benchrun
from benchrun_triagebench.protocol import build_details
from benchrun_triagebench.protocol_views import build_views
from benchrun_triagebench.task import Data
from benchrun_triagebench.v02 import scoring, views
from benchrun_triagebench.v02.baselines import BASELINES
from benchrun_triagebench.v02.invariants import INVARIANTS
from benchrun_triagebench.v02.loading import load_tasks
from benchrun_triagebench.v02.prompt import build_prompt, parse_reply
from benchrun_triagebench.versions import V01, reject_other_version


@benchrun.hookimpl
def benchrun_load(source: benchrun.Source) -> Iterable[benchrun.Record | benchrun.Finding] | None:
    reject_other_version(V01, source)
    if source.role == "gold":
        return load_tasks(source)
    return None


@benchrun.hookimpl
def benchrun_validate() -> Iterable[benchrun.Invariant]:
    return INVARIANTS


@benchrun.hookimpl
def benchrun_score(case: Data) -> benchrun.Score:
    # The core computes `accuracy`, and the other metrics are pooled from it.
    return benchrun.Score({}, keep=case["reference"]["required_action"])


@benchrun.hookimpl
def benchrun_slices(case: Data) -> Data:
    return {name: case["reference"][name] for name in ("required_action", "task_form")}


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
    return views.explain_choice(case, prediction, context)


@benchrun.hookimpl
def benchrun_prompt(view: Data) -> benchrun.Prompt:
    return build_prompt(view)


@benchrun.hookimpl
def benchrun_parse(replies: Sequence[benchrun.Reply]) -> Data:
    return parse_reply(replies[0])


@benchrun.hookimpl
def benchrun_baselines() -> Iterable[benchrun.Baseline]:
    return BASELINES


@benchrun.hookimpl
def benchrun_build(
    source: benchrun.Source, context: benchrun.Context
) -> Iterable[benchrun.File | benchrun.Finding]:
    # Imported here, so that the other commands start without the builder.
    from benchrun_triagebench.v02.build import build_release

    return build_release(source, context.options)
