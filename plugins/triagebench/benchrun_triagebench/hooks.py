"""The plugin's entry point: the hooks that benchrun calls for TriageBench."""

from collections.abc import Iterable, Sequence
from types import ModuleType

import benchrun
from benchrun_triagebench import scoring
from benchrun_triagebench.baselines import BASELINES
from benchrun_triagebench.build import build_release
from benchrun_triagebench.explain import explain_choice
from benchrun_triagebench.invariants import INVARIANTS
from benchrun_triagebench.prompt import build_prompt, parse_reply
from benchrun_triagebench.task import Data
from benchrun_triagebench.versions import V02, has_authors_layout, reject_other_version


@benchrun.hookimpl
def benchrun_variant(source: benchrun.Source) -> ModuleType | None:
    if not has_authors_layout(source):
        return None
    # Imported here, so that commands on other files start without it.
    from benchrun_triagebench.v01 import hooks

    return hooks


@benchrun.hookimpl
def benchrun_load(source: benchrun.Source) -> None:
    # Return None, so that the core reads the source.
    reject_other_version(V02, source)
    if source.role == "gold" and has_authors_layout(source):
        raise benchrun.UsageError(
            f"{source.name} is in the authors' v0.1 layout, which cannot be read from a stream "
            "or mixed with another layout; pass its directory or its cases.jsonl"
        )


@benchrun.hookimpl
def benchrun_validate() -> Iterable[benchrun.Invariant]:
    return INVARIANTS


@benchrun.hookimpl
def benchrun_score(case: Data, prediction: Data, context: benchrun.Context) -> benchrun.Score:
    return scoring.score_choice(case, scoring.repair_choice(case, prediction, context))


@benchrun.hookimpl
def benchrun_slices(case: Data) -> Data:
    return scoring.get_slices(case)


@benchrun.hookimpl
def benchrun_aggregate(results: Sequence[benchrun.Result]) -> dict[str, benchrun.Mean]:
    return {
        "pair_accuracy": scoring.compute_pair_accuracy(results),
        "route_accuracy": scoring.compute_route_accuracy(results),
    }


@benchrun.hookimpl
def benchrun_explain(
    case: Data, prediction: Data, context: benchrun.Context
) -> Iterable[benchrun.Part]:
    return explain_choice(case, scoring.repair_choice(case, prediction, context))


@benchrun.hookimpl
def benchrun_prompt(view: Data) -> benchrun.Prompt:
    return build_prompt(view)


@benchrun.hookimpl
def benchrun_parse(replies: Sequence[benchrun.Reply], view: Data) -> Data | None:
    return parse_reply(replies[0], view)


@benchrun.hookimpl
def benchrun_baselines() -> Iterable[benchrun.Baseline]:
    return BASELINES


@benchrun.hookimpl
def benchrun_build(
    source: benchrun.Source, context: benchrun.Context
) -> Iterable[benchrun.File | benchrun.Finding]:
    return build_release(source, context.options)
