"""Format intervals, counts, costs and paths for display."""

import math
from collections.abc import Sequence
from pathlib import PureWindowsPath

from benchrun.datatypes.results import Counts
from benchrun.datatypes.values import Data, as_text, counted, figure
from benchrun.renderers.layouts.components.blocks import Medium

_DEFAULT_DECIMALS = 3
_MAX_DECIMALS = 8


def format_interval(ci95: tuple[float, float] | None) -> str:
    """Format `ci95` with enough decimals to distinguish its two bounds."""
    if not ci95:
        return "-"
    low = ci95[0]
    high = ci95[1]
    decimals = _choose_decimals(high - low)
    return f"{low:z.{decimals}f} to {high:z.{decimals}f}"


def _choose_decimals(width: float) -> int:
    """Return the fewest decimals that resolve `width`, or the default if none do."""
    for decimals in range(_DEFAULT_DECIMALS, _MAX_DECIMALS + 1):
        if width >= 10**-decimals:
            return decimals
    return _DEFAULT_DECIMALS


def format_case_count(counts: Counts, unit: str) -> str:
    """Format the number of cases, and of the groups or pairs that they form."""
    cases = counted(counts.cases, "case")
    return cases if counts.groups == counts.cases else f"{cases} in {counted(counts.groups, unit)}"


def get_display_name(path: str) -> str:
    """Return the file name of a `path` outside the working directory, or else `path`."""
    parsed = PureWindowsPath(path)  # accepts both forward slashes and backslashes
    return parsed.name if _is_external(parsed) else path


def _is_external(path: PureWindowsPath) -> bool:
    return bool(path.name) and (bool(path.root) or path.parts[0] == "..")


def shorten_paths(names: Sequence[str]) -> list[str]:
    """Shorten each external path to the fewest trailing parts that keep `names` distinct."""
    paths = [PureWindowsPath(name) for name in names]
    max_part_count = max((len(path.parts) for path in paths), default=0)
    for depth in range(1, max_part_count):
        candidates: list[str] = []
        for name, path in zip(names, paths, strict=True):
            if _is_external(path):
                parts_after_root = path.parts[1:]
                candidates.append("/".join(parts_after_root[-depth:]))
            else:
                candidates.append(name)
        if len(set(candidates)) == len(set(names)):
            return candidates
    return list(names)


def format_title_path(path: str, medium: Medium) -> str:
    """Return `path` for a terminal. Documents are shared, so hide outside directories there."""
    return path if medium == "terminal" else get_display_name(path)


def format_cost(amount: float) -> str:
    """Format a cost with two decimals, or with two significant digits if it is below 0.1."""
    if amount >= 0.1 or amount == 0:
        return f"{amount:.2f}"
    decimals = 1 - math.floor(math.log10(amount))
    return f"{amount:.{decimals}f}".rstrip("0")


def format_assignments(values: Data) -> str:
    """Return `name=value` for each item, with floats rounded as other figures are."""
    assignments: list[str] = []
    for name, value in values.items():
        text = figure(value) if isinstance(value, float) else as_text(value)
        assignments.append(f"{name}={text}")
    return ", ".join(assignments)
