"""The check `audit.shortcut`: finds rules that predict gold better than chance.

A shortcut is a rule that guesses gold without solving the case, such as "take the longest option".
"""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from math import fsum
from typing import Any, NamedTuple

import numpy as np

from benchrun.auditing.fields import FieldSurvey, Occurrence, iter_members
from benchrun.data_checks.option_bias import find_extreme_lengths
from benchrun.datatypes.benchmark import Benchmark
from benchrun.datatypes.choices import (
    NAMINGS,
    OPTION_NAME_PATTERN,
    Choice,
    Naming,
    find_collections,
    group_numbered_fields,
    match_options,
)
from benchrun.datatypes.findings import Finding
from benchrun.datatypes.records import Case
from benchrun.datatypes.values import (
    Data,
    assign_field,
    figure,
    iter_strings,
    lookup,
    make_hashable,
    show,
)
from benchrun.results.audit import Shortcut
from benchrun.stats.estimates import estimate_mean, rank_names

SHORTCUT_CHECK = "audit.shortcut"
_CHANCE_MARGIN = 0.05
"""How far a shortcut's interval must lie above chance, since it is the best of several rules."""
_MAX_OPTIONS = 255
"""A list or an object with more items is not treated as an option list."""
_MAX_QUOTED_LENGTH = 500
"""An answer is assumed to quote only values that are shorter than this."""
_MAX_UNMATCHED_FRACTION = 0.1
"""A field is not the option list if a larger fraction of the answers match none of its items."""

_Hits = list[tuple[str, float]]
"""One rule's results: for each case, its group and the credit for the guess, from 0 to 1."""


class _Option(NamedTuple):
    choices: list[Choice]
    """The option once for each of its short values, since an answer may quote any of them."""
    length: int


class ShortcutFeatures(NamedTuple):
    """The parts of a case that shortcut rules need, small enough to keep thousands in memory."""

    id: str
    group: str
    answers: Data
    options: dict[str, list[_Option]]
    """The options in each visible field that may be an option list."""


_Answered = list[tuple[ShortcutFeatures, list[Any]]]
"""Cases, each with the answers that one gold field accepts."""
_Located = list[tuple[ShortcutFeatures, set[int]]]
"""Cases, each with the positions of its correct options."""


def extract_features(
    case: Case, view: Data, oracle: Data, benchmark: Benchmark
) -> ShortcutFeatures:
    """Extract the gold answers of `case`, and the candidate options in its blinded `view`."""
    answers: Data = {}
    for answer in benchmark.answers:
        if not answer.gold:  # such as a confidence, or a grade that was given elsewhere
            continue
        gold = _freeze_list_answers(lookup(case.data, answer.gold), lookup(oracle, answer.field))
        assign_field(answers, answer.gold, gold)
    return ShortcutFeatures(case.id, case.group, answers, dict(_find_option_lists(view)))


def _freeze_list_answers(gold: Any, answer: Any) -> Any:
    """Return `gold` with a tuple for each list that is one answer, such as a tag sequence.

    Any other list holds alternative answers. The type of the oracle's `answer` distinguishes the
    two.
    """
    if isinstance(gold, dict) and isinstance(answer, dict):
        return {key: _freeze_list_answers(item, answer.get(key)) for key, item in gold.items()}
    if isinstance(gold, list) and isinstance(answer, list) and all(map(_is_atomic, gold)):
        return tuple(gold)
    return gold


def _is_atomic(value: Any) -> bool:
    return isinstance(value, str | int | float | tuple)


def _is_list_of_objects(value: Any) -> bool:
    return isinstance(value, list) and not all(map(_is_atomic, value))


def find_shortcuts(cases: Sequence[ShortcutFeatures], benchmark: Benchmark) -> Iterator[Shortcut]:
    """Yield, for each gold field, the best rule of each applicable family."""
    for field, occurrences in FieldSurvey([case.answers for case in cases]).occurrences.items():
        answered: _Answered = []
        for occurrence in occurrences:
            labels = _get_accepted_answers(occurrence)
            if labels:
                answered.append((cases[occurrence.record_index], labels))

        # Where lists hold objects, the empty ones alone would look like a constant answer.
        has_objects = any(_is_list_of_objects(occurrence.value) for occurrence in occurrences)
        if len(answered) < 2 or has_objects:
            continue

        options_field, located = _locate_answers(answered)
        if options_field:
            yield from _evaluate_option_rules(field, options_field, located)

        classes = {make_hashable(label) for _, accepted in answered for label in accepted}
        if len(classes) <= len(answered) / 2:  # answers recur, so they are classes
            declared_labels = benchmark.labels.get(field, ())
            class_count = max(2, len(classes), len(declared_labels))
            yield _evaluate_majority_rule(field, answered, class_count)
            label_sets = [(case, set(map(make_hashable, labels))) for case, labels in answered]
            yield _evaluate_id_rules(field, label_sets)
        elif options_field:
            yield _evaluate_id_rules(field, located)


def check_shortcuts(shortcuts: Sequence[Shortcut]) -> Iterator[Finding]:
    """Warn about each shortcut that is clearly more accurate than chance."""
    for shortcut in shortcuts:
        if shortcut.ci95 and shortcut.ci95[0] > shortcut.chance + _CHANCE_MARGIN:
            baseline = "the majority answer" if shortcut.kind == "id" else "chance"
            comparison = (
                f"{figure(shortcut.accuracy)}, against {figure(shortcut.chance)} by {baseline}"
            )
            message = f"{shortcut.field}: {shortcut.rule} has accuracy {comparison}"
            yield Finding(check=SHORTCUT_CHECK, severity="warning", message=message)


def _get_accepted_answers(gold: Occurrence) -> list[Any]:
    """Return the answers that `gold` accepts. List items are handled with their parent list."""
    values = gold.value if isinstance(gold.value, list) else [gold.value]
    if gold.role == "item" or not all(_is_atomic(value) for value in values):
        return []
    return values


def _find_option_lists(view: Data) -> Iterator[tuple[str, list[_Option]]]:
    """Yield what may be options in `view`: any list or object, and columns such as `option_a`."""
    for path, value in [("", view), *find_collections(view)]:
        if path and 1 < len(value) <= _MAX_OPTIONS:
            yield path, _summarize_options(iter_members(value))
        if isinstance(value, dict):
            for stem, names in group_numbered_fields(value).items():
                # Fields such as `response_a` may be options, but `sentence1` is not one.
                if OPTION_NAME_PATTERN.search(names[0]) or not stem[-1:].isalnum():
                    columns = ((name.removeprefix(stem), value[name]) for name in names)
                    paths = [f"{path}.{name}".lstrip(".") for name in names]
                    yield ", ".join(paths), _summarize_options(columns)


def _summarize_options(items: Iterable[tuple[Any, Any]]) -> list[_Option]:
    options = []
    for position, (key, item) in enumerate(items):
        name = key if isinstance(key, str) else None
        texts = _get_short_values(item)
        if not texts:
            texts = [None]  # an answer can still name the option by position or key
        choices = [Choice(position, name, text) for text in texts]
        length = sum(len(text) for text in iter_strings(item))
        options.append(_Option(choices, length))
    return options


def _get_short_values(option: Any) -> list[Any]:
    """Return the values of `option` that are short enough for an answer to quote."""
    values = option.values() if isinstance(option, dict) else [option]
    short_values: list[Any] = []
    for value in values:
        if not isinstance(value, dict | list) and len(str(value)) < _MAX_QUOTED_LENGTH:
            short_values.append(value)
    return short_values


def _locate_answers(answered: _Answered) -> tuple[str | None, _Located]:
    """Find the visible field whose options most answers name, and the options that they name."""
    fields = dict.fromkeys(field for case, _ in answered for field in case.options)
    # If options are letters or numbers, their text takes precedence over their position.
    namings = dict.fromkeys([NAMINGS["text"], *NAMINGS.values()])

    best_field: str | None = None
    best_located: _Located = []
    for naming in namings:
        for field in fields:
            located = _locate_in_field(answered, field, naming)
            if len(located) > len(best_located):
                best_field = field
                best_located = located
    return best_field, best_located


def _locate_in_field(answered: _Answered, field: str, naming: Naming) -> _Located:
    """Return the cases whose answers each name one option in `field`, unless too few do."""
    located = []
    unmatched_count = 0
    for case, labels in answered:
        choices = [choice for option in case.options.get(field, ()) for choice in option.choices]
        named: list[set[int]] = []
        for label in labels:
            matches = match_options(label, choices, naming)
            named.append({choice.position for choice in matches})

        if all(len(positions) == 1 for positions in named):
            located.append((case, set().union(*named)))
            continue
        unmatched_count += 1
        if unmatched_count > _MAX_UNMATCHED_FRACTION * len(answered):
            return []
    return located


def _evaluate_option_rules(field: str, options: str, located: _Located) -> Iterator[Shortcut]:
    """Yield the best rules that guess by position and by length in the field `options`."""
    by_position: dict[str, _Hits] = defaultdict(list)
    by_length: dict[str, _Hits] = defaultdict(list)
    max_option_count = max(len(case.options[options]) for case, _ in located)
    for case, correct_positions in located:
        lengths = [option.length for option in case.options[options]]
        for index in range(max_option_count):
            option_name = f"option {index + 1}" if index + 1 < max_option_count else "the last"
            rule = f"{option_name} of {options}"
            guess = min(index, len(lengths) - 1)  # a case with fewer options gets its last
            by_position[rule].append((case.group, float(guess in correct_positions)))
        for extreme, tied_positions in find_extreme_lengths(lengths).items():
            # Options of equal length share the guess.
            credit = len(correct_positions.intersection(tied_positions)) / len(tied_positions)
            by_length[f"the {extreme} of {options}"].append((case.group, credit))

    case_chances = [len(positions) / len(case.options[options]) for case, positions in located]
    chance = fsum(case_chances) / len(located)
    yield _select_best_rule(field, "position", by_position, chance)
    yield _select_best_rule(field, "length", by_length, chance)


def _evaluate_majority_rule(field: str, answered: _Answered, class_count: int) -> Shortcut:
    """Evaluate the rule that always guesses the most common answer."""
    labels: dict[Hashable, Any] = {}
    counts: Counter[Hashable] = Counter()
    for _, accepted in answered:
        case_labels = {make_hashable(label): label for label in accepted}
        labels.update(case_labels)
        counts.update(case_labels.keys())

    label = labels[_find_most_common(counts)]
    hits = [(case.group, float(label in accepted)) for case, accepted in answered]
    chance = counts.total() / len(answered) / class_count
    return _select_best_rule(field, "majority", {f"always {show(label)}": hits}, chance)


def _evaluate_id_rules(field: str, rows: Sequence[tuple[ShortcutFeatures, set[Any]]]) -> Shortcut:
    """Evaluate guessing the most common answer among the cases that share an id feature."""
    ids = dict.fromkeys(case.id for case, _ in rows)
    features = {
        case_id: _extract_id_features(case_id, index, len(ids)) for index, case_id in enumerate(ids)
    }
    rules = {}
    for name in features[rows[0][0].id]:
        keyed_rows = [(features[case.id][name], case.group, accepted) for case, accepted in rows]
        rules[f"a guess from the id's {name}"] = _guess_from_feature(keyed_rows)

    label_counts = Counter(label for _, accepted in rows for label in accepted)
    majority_count = max(label_counts.values())
    return _select_best_rule(field, "id", rules, majority_count / len(rows))


def _guess_from_feature(rows: list[tuple[str, str, set[Any]]]) -> _Hits:
    """Guess the most common answer among the rows that have the same feature value.

    Each row holds a case's feature value, its group and its accepted answers.
    """
    total_counts: dict[str, Counter[Hashable]] = defaultdict(Counter)
    counts_by_group: dict[tuple[str, str], Counter[Hashable]] = defaultdict(Counter)
    for value, group, accepted in rows:
        total_counts[value].update(accepted)
        counts_by_group[value, group].update(accepted)

    # Learn only from other groups, or a feature that is unique would always be correct.
    guesses: dict[tuple[str, str], Hashable] = {}
    for (value, group), group_counts in counts_by_group.items():
        guesses[value, group] = _find_most_common(total_counts[value] - group_counts)

    hits: _Hits = []
    for value, group, accepted in rows:
        is_correct = guesses[value, group] in accepted
        hits.append((group, float(is_correct)))
    return hits


def _extract_id_features(case_id: str, position: int, case_count: int) -> dict[str, str]:
    """Return features of `case_id` that may leak the answer. `position` is its index in gold."""
    parts = re.split(r"[\W_]+", case_id)
    numbers = re.findall(r"[0-9]{1,18}", case_id)
    features = {"first character": case_id[:1], "last character": case_id[-1:]}
    features |= {"first part": parts[0], "last part": parts[-1]}
    features["letters"] = re.sub(r"[0-9]+", "", case_id)
    for divisor in (2, 3, 4, 5):
        features[f"number modulo {divisor}"] = str(int(numbers[-1]) % divisor) if numbers else ""
    features["place in the file"] = str(10 * position // case_count)  # which tenth
    return features


def _find_most_common(counts: Counter[Hashable]) -> Hashable:
    """Return the most common label. Ties are broken by label, so case order has no effect."""
    return max(counts, key=lambda label: (counts[label], repr(label)), default=None)


def _select_best_rule(field: str, family: Any, rules: dict[str, _Hits], chance: float) -> Shortcut:
    """Return the most accurate rule of `family`, with an interval that accounts for groups."""
    rule = max(rules, key=lambda name: fsum(hit for _, hit in rules[name]))
    groups = [group for group, _ in rules[rule]]
    hits = [hit for _, hit in rules[rule]]
    mean = estimate_mean(rank_names(groups), np.array(hits), (0, 1))
    accuracy = mean.value or 0.0
    ci95 = mean.ci95
    return Shortcut(
        field=field, kind=family, rule=rule, accuracy=accuracy, ci95=ci95, chance=chance, n=mean.n
    )
