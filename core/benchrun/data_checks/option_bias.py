"""`data.cue`: a surface feature that predicts the correct option without the question."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from benchrun.data_checks.answers import AnswerResolver
from benchrun.data_checks.dataset import Dataset
from benchrun.data_checks.defects import Defect
from benchrun.data_checks.entries import Entry
from benchrun.data_checks.evidence import quote_options
from benchrun.data_checks.invalid_answers import select_answered_splits
from benchrun.datatypes.checks import Check, CoreCheck
from benchrun.datatypes.choices import Choice, get_option_fields, is_preference_benchmark
from benchrun.datatypes.values import as_text
from benchrun.hooks.markers import hookimpl

_MIN_GAIN = 0.2
"""The share of the gap between chance and perfect accuracy that a cue must close."""
_MAX_P_VALUE = 1e-4
"""The significance level for each cue. About twenty cues are tested."""
_STOCK_PHRASE = re.compile(
    r"(?i)\W{0,3}(?:(all|none) of (?:the above|these|them|the (?:other )?(?:options|answers))"
    r"|(both|neither|cannot be determined|not enough information)\b)"
)
_SHUFFLE_HINT = "shuffle the options"
_REWRITE_HINT = "write the wrong options as the right ones are written"


@dataclass
class _CueStatistics:
    """Counts over the cases in which exactly one option has the feature."""

    case_count: int = 0
    expected_hits: float = 0
    inputs: set[str | None] = field(default_factory=set)
    hits: list[Entry] = field(default_factory=list)
    first_hit_position: int = 0


@hookimpl
def benchrun_checks() -> list[Check]:
    return [
        CoreCheck(
            name="data.cue",
            summary="No surface feature, such as position or length, marks the right option.",
            failure="a surface feature marks the right option",
            function=find_option_bias,
            scope="split",
            severity="note",
            order=60,
            applies=lambda dataset: get_option_fields(dataset.benchmark),
            # Each finding is about the whole split, and differs from the others.
            terminal_limit=10,
        ),
    ]


def find_option_bias(dataset: Dataset) -> Iterator[Defect]:
    if dataset.answers.choice_answer:
        for split in select_answered_splits(dataset):
            yield from _find_in_split(
                split.cases_with_options, split.correct_options, dataset.answers
            )


def _find_in_split(
    cases: Sequence[Entry], correct_options: Sequence[list[Choice] | None], answers: AnswerResolver
) -> Iterator[Defect]:
    """Yield a defect for each significant cue. `correct_options` has one item per case."""
    statistics_by_cue = _count_cues(cases, correct_options)
    for (feature, hint), statistics in statistics_by_cue.items():
        hit_rate = len(statistics.hits) / statistics.case_count
        chance_rate = statistics.expected_hits / statistics.case_count
        # Duplicates are not independent evidence, so each input counts once.
        if _is_significant(hit_rate, chance_rate, len(statistics.inputs)):
            yield Defect(
                check="data.cue",
                case=statistics.hits[0],
                message=(
                    f"{feature} is right in {len(statistics.hits):,} of {statistics.case_count:,} "
                    f"cases that have one ({hit_rate:.1%}), where chance gives {chance_rate:.1%}"
                ),
                remedy=hint,
                others=statistics.hits[1:],
                evidence=(
                    quote_options(statistics.hits[0], [statistics.first_hit_position], answers),
                ),
                subject=feature,
                reveals_answers=True,
            )


def _count_cues(
    cases: Sequence[Entry], correct_options: Sequence[list[Choice] | None]
) -> dict[tuple[str, str], _CueStatistics]:
    """Count how often each (feature, hint) marks a correct option."""
    statistics_by_cue: dict[tuple[str, str], _CueStatistics] = defaultdict(_CueStatistics)
    # The preferred reply of a pair is always in the same field.
    is_order_fixed = bool(cases) and is_preference_benchmark(cases[0].benchmark)
    for case, correct in zip(cases, correct_options, strict=True):
        if not correct or len(case.options) < 2:
            continue
        chance_rate = len(correct) / len(case.options)
        for cue, index in _find_unique_features([as_text(option.text) for option in case.options]):
            if is_order_fixed and cue[1] == _SHUFFLE_HINT:
                continue
            statistics = statistics_by_cue[cue]
            statistics.case_count += 1
            statistics.expected_hits += chance_rate
            statistics.inputs.add(case.normalized_hash)
            if case.options[index] in correct:
                if not statistics.hits:
                    statistics.first_hit_position = case.options[index].position
                statistics.hits.append(case)
    return statistics_by_cue


def find_extreme_lengths(lengths: Sequence[int]) -> dict[str, list[int]]:
    """Return the indices of the `longest` and of the `shortest` options, including ties."""
    extremes = {"longest": max(lengths), "shortest": min(lengths)}
    return {
        name: [index for index, length in enumerate(lengths) if length == extreme]
        for name, extreme in extremes.items()
    }


def _find_unique_features(texts: list[str]) -> Iterator[tuple[tuple[str, str], int]]:
    """Yield ((feature, hint), option index) for each feature that exactly one option has."""
    for index in range(len(texts)):
        yield (f"option number {index + 1}", _SHUFFLE_HINT), index
    for extreme, indices in find_extreme_lengths(list(map(len, texts))).items():
        if len(indices) == 1:
            yield (f"the {extreme} option", _REWRITE_HINT), indices[0]
    indices_by_feature: dict[str, list[int]] = defaultdict(list)
    for index, text in enumerate(texts):
        if text[:1].isspace():
            indices_by_feature["starts with a space"].append(index)
        if text[-1:].isspace():
            indices_by_feature["ends with a space"].append(index)
        if "  " in text:
            indices_by_feature["has a double space"].append(index)
        if text.endswith("."):
            indices_by_feature["ends with a full stop"].append(index)
        else:
            indices_by_feature["has no full stop"].append(index)
        if match := _STOCK_PHRASE.match(text):
            phrase = f"{match[1]} of the above" if match[1] else match[2]
            indices_by_feature[f'says "{phrase.lower()}"'].append(index)
    for feature, indices in indices_by_feature.items():
        if len(indices) == 1:
            yield (f"the only option that {feature}", _REWRITE_HINT), indices[0]


def _is_significant(hit_rate: float, chance_rate: float, case_count: int) -> bool:
    """Test `hit_rate` with the Chernoff bound, which holds for small samples and unequal rates."""
    if chance_rate >= 1 or hit_rate - chance_rate < _MIN_GAIN * (1 - chance_rate):
        return False
    divergence = hit_rate * math.log(hit_rate / chance_rate)
    if hit_rate < 1:
        divergence += (1 - hit_rate) * math.log((1 - hit_rate) / (1 - chance_rate))
    return case_count * divergence > -math.log(_MAX_P_VALUE)
