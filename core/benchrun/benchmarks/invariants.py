"""Collects the invariants of the benchmark and of the extensions."""

import copy
from collections.abc import Iterator
from dataclasses import replace
from functools import wraps
from typing import Any

from benchrun.datatypes.context import Context
from benchrun.datatypes.findings import BenchrunError, Finding
from benchrun.datatypes.rules import Invariant, Skip
from benchrun.hooks import contracts
from benchrun.hooks.manager import PluginManager
from benchrun.hooks.registration import RegisteredPlugin

_HOOK_NAME = "benchrun_validate"


def collect_invariants(manager: PluginManager, context: Context) -> list[Invariant]:
    """Return the benchmark's invariants, followed by those of each extension."""
    invariants: list[Invariant] = []
    for plugin in manager.get_implementers(_HOOK_NAME):
        added = plugin.invariants or manager.collect_from(
            plugin, _HOOK_NAME, Invariant, invariants, context=context
        )
        with plugin.wrap_errors(f"in {_HOOK_NAME}"):
            invariants_by_name = contracts.index_by_name([added], Invariant)
        invariants += [_wrap_invariant(plugin, item) for item in invariants_by_name.values()]
    return invariants


def _wrap_invariant(plugin: RegisteredPlugin, invariant: Invariant) -> Invariant:
    """Check what an invariant yields, and attribute a crash to `plugin`.

    An extension's invariant is prefixed with the extension's name, and gets a copy of gold, so
    that it cannot change what is scored.
    """
    is_extension = plugin.kind == "extension"

    @wraps(invariant.function)  # keeps the pytest marks
    def run_invariant(subject: Any) -> Iterator[str | Finding]:
        if is_extension:
            is_stream = invariant.scope == "set"
            subject = map(copy.deepcopy, subject) if is_stream else copy.deepcopy(subject)
        try:
            for message in contracts.check_invariant_result(invariant.function(subject)):
                yield contracts.check_type(message, str, Finding)
        except BenchrunError, Skip, AssertionError, GeneratorExit, KeyboardInterrupt:
            raise
        except BaseException as error:  # including `pytest.skip`, which would skip every check
            raise plugin.build_error(f"in the invariant {invariant.name}", None, error) from error

    name = f"{plugin.name}.{invariant.name}" if is_extension else invariant.name
    return replace(invariant, name=name, function=run_invariant)
