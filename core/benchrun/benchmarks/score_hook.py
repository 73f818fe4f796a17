"""Calls `benchrun_score`: directly if possible, and through pluggy if it has a wrapper."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import pluggy

from benchrun.benchmarks.defaults import DECLARED_VALUES
from benchrun.datatypes.benchmark import Benchmark
from benchrun.datatypes.context import Context
from benchrun.datatypes.results import Score
from benchrun.datatypes.values import Data
from benchrun.hooks import contracts
from benchrun.hooks.manager import PluginManager, has_wrapper
from benchrun.hooks.registration import RegisteredPlugin

ScoreHook = Callable[[Data, Data, Context, Sequence[float | None]], Any]
"""Takes the hook's arguments, and the case's value of each metric that has a `type`."""

_ARGUMENT_NAMES = ("case", "prediction", "context")


def bind_score_hook(
    manager: PluginManager, plugin: RegisteredPlugin, benchmark: Benchmark
) -> ScoreHook:
    """Return the fastest way to call the hook: pluggy's dispatch is slower than a scorer."""
    caller = manager.get_caller("benchrun_score", plugin)
    if has_wrapper(caller):
        metrics = benchmark.metrics.values()
        names = [metric.name for metric in metrics if metric.type and metric.over == "case"]
        return partial(_call_with_default, manager.hook.benchrun_score, names)

    implementation, *others = caller.get_hookimpls()
    function = implementation.function
    if not others and implementation.argnames == _ARGUMENT_NAMES:
        return lambda case, prediction, context, _: function(case, prediction, context)
    if not others and implementation.argnames == _ARGUMENT_NAMES[:2]:
        return lambda case, prediction, _context, _values: function(case, prediction)
    return lambda case, prediction, context, _: caller(
        case=case, prediction=prediction, context=context
    )


def _call_with_default(
    caller: pluggy.HookCaller,
    declared_names: Sequence[str],
    case: Data,
    prediction: Data,
    context: Context,
    declared_values: Sequence[float | None],
) -> Score:
    """Call the hook with the core's default, and return only the plugin's metrics."""
    declared = dict(zip(declared_names, declared_values, strict=True))
    with DECLARED_VALUES.set(declared):
        result = caller(case=case, prediction=prediction, context=context)
    score: Score = contracts.check_type(result, Score)
    return replace(score, metrics=_remove_declared(score.metrics, declared))


def _remove_declared(
    metrics: Mapping[str, float | None], declared: Mapping[str, float | None]
) -> dict[str, float | None]:
    """Return `metrics` without those in `declared`. Raise if the value of one has changed."""
    plugin_metrics = dict(metrics)
    for name, expected in declared.items():
        actual = plugin_metrics.pop(name, expected)
        if actual != expected:
            raise contracts.HookContractError(
                f"a wrapper changed the declared metric {name} from {expected!r} to {actual!r}; "
                "return it unchanged or omit it, and declare a new metric for the new value"
            )
    return plugin_metrics
