"""The settings of one command, as hooks see them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from benchrun.datatypes.benchmark import Benchmark, Option
from benchrun.datatypes.findings import UsageError
from benchrun.datatypes.labels import Labels
from benchrun.datatypes.values import format_unknown_name, is_finite, is_number, listing, show

_BUILTIN_CONTAINERS = (dict, set, frozenset, list, tuple)
"""Types for which `in` finds an exact match faster than building a `Labels` index."""


@dataclass(frozen=True, kw_only=True)
class Context:
    """The benchmark, and the user's settings for this command. Hooks receive it as `context`.

    Args:
        benchmark: The declaration. Its attributes are the keys of `benchmark.yaml`.
        options: The value of each of the benchmark's options.
        condition: The condition under which cases are blinded, if one was selected.
        exact: Whether `--exact` has turned repairs off.
        limit: If set, only the first `limit` cases of gold are scored.
        sample: If set, the ids of the only cases that are scored.

    Example:
        >>> context = benchrun.Context(benchmark=None, options={})
        >>> context.repair(" Home ", ["home", "emergency"])
        'home'
    """

    benchmark: Benchmark
    options: Mapping[str, Any]
    condition: str | None = None
    exact: bool = False
    limit: int | None = None
    sample: frozenset[str] | None = None
    _repairs: set[str] = field(default_factory=set, repr=False)

    def repair(self, value: Any, labels: Iterable[Any]) -> Any:
        """Match a value to the label that it differs from only in spacing, case or Unicode form.

        The report counts these repairs, and `--exact` turns them off.

        Args:
            value: The predicted value.
            labels: The values that are allowed.

        Returns:
            The matching label, or `value` itself if no label or more than one matches.
        """
        if self.exact:
            return value
        if isinstance(value, str) and type(labels) in _BUILTIN_CONTAINERS and value in labels:
            return value

        label_set = labels if isinstance(labels, Labels) else Labels(labels)
        resolved = label_set.resolve_label(value)
        if resolved is not value:
            record_repair(self, value, resolved)
        return resolved


def record_repair(context: Context, raw_value: Any, resolved: Any) -> None:
    """Record that `raw_value` was repaired to `resolved`, for the notes of the current case."""
    context._repairs.add(f"read {show(raw_value)} as {show(resolved)}")


def pop_repairs(context: Context) -> tuple[str, ...]:
    """Return and clear the repairs that were recorded since the last call."""
    if not context._repairs:
        return ()
    repairs = tuple(sorted(context._repairs))
    context._repairs.clear()
    return repairs


def copy_without_repairs(context: Context) -> Context:
    """Return a copy of `context` whose repairs are recorded separately, and so not reported."""
    return replace(context, _repairs=set())


def resolve_option_values(
    declared: Mapping[str, Option], overrides: Mapping[str, Any]
) -> dict[str, Any]:
    """Return the value of each option: the validated override, or else the default."""
    values = {name: option.default for name, option in declared.items()}
    for name, value in overrides.items():
        if name not in values:
            raise UsageError(format_unknown_name("option", name, list(values)))
        try:
            values[name] = parse_option_value(declared[name], value)
        except ValueError as error:
            raise UsageError(f"the option {name} must be {error}, not {show(value)}") from None
    return values


def parse_option_value(option: Option, value: Any) -> Any:
    """Convert `value` to the type of the option's default.

    Raise `ValueError` if it is invalid. The message is the expected value, such as `at most 1`.
    """
    if isinstance(option.default, bool):
        value = {"true": True, "false": False}.get(str(value).lower())
        if value is None:
            raise ValueError("true or false")
    elif is_number(option.default):
        value = _parse_number(option, value)
    elif not isinstance(value, str):
        raise ValueError("text")
    if option.choices and value not in option.choices:
        raise ValueError(f"one of {listing(map(show, option.choices))}")
    return value


def _parse_number(option: Option, value: Any) -> float:
    is_integer = isinstance(option.default, int)
    try:
        number = int(str(value)) if is_integer else float(str(value))
    except ValueError:
        raise ValueError("an integer" if is_integer else "a number") from None
    low, high = option.range
    if not is_finite(number):
        raise ValueError("a finite number")
    if low is not None and number < low:
        raise ValueError(f"at least {low}")
    if high is not None and number > high:
        raise ValueError(f"at most {high}")
    return number
