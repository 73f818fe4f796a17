"""Checks that each case has a value in every slice that a metric averages over."""

from collections.abc import Mapping

import numpy as np

from benchrun.datatypes.benchmark import Benchmark, get_strata_fields
from benchrun.datatypes.columns import find_rows
from benchrun.datatypes.findings import Finding
from benchrun.datatypes.values import show
from benchrun.validation.gold import Gold
from benchrun.validation.grouping import NO_VALUE, Slice


def check_strata(benchmark: Benchmark, gold: Gold, slices: Mapping[str, Slice]) -> list[Finding]:
    """Return an error for each case without a stratum, which would form a stratum of its own."""
    errors = []
    for name in dict.fromkeys(get_strata_fields(benchmark.metrics)):
        codes, values = slices[name]
        is_blank = np.array([_has_blank_value(texts) for texts in values], dtype=bool)
        message = (
            f"{show(name)} is missing or blank, but a metric with `over: slice` gives each of its "
            "values equal weight; add the value, or remove the case"
        )
        error = Finding(check="gold.fields", message=message)
        for row in find_rows(is_blank[codes]):
            errors.append(gold.locate(error, gold.ids[row]))
    return errors


def _has_blank_value(texts: list[str]) -> bool:
    return any(text.strip() in (NO_VALUE, "") for text in texts)
