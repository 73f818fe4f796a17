"""The options of a multiple-choice case, and how gold names them: by key, letter, text or index."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import islice
from string import ascii_uppercase
from typing import Any, NamedTuple

from benchrun.datatypes.benchmark import Benchmark
from benchrun.datatypes.labels import fold_label, get_answer_labels
from benchrun.datatypes.values import Data, as_text, lookup

_MAX_SAMPLED_CASES = 500
_DEFAULT_OPTION_FIELDS = ("options", "choices")
OPTION_NAME_PATTERN = re.compile(
    r"(?i)choice|option|ending|candidate|^op|^sol|^answer|^ans[ _]?[a-j0-9]$|^alternative|^[a-j]$"
)
"""Matches the name of a field that probably holds options."""
_NUMBERED_NAME = re.compile(r"(?i)(.*?)([a-j]|(?<![0-9])[0-9]+)")
_LETTER_AND_TEXT = re.compile(r"[(\[]?([A-Za-z])[)\].:](.*)", re.DOTALL)
_LABELLED_TEXT = re.compile(
    r"\s*[(\[\uff08]?(?P<label>[A-Za-z]) ?"
    r"(?P<delimiter>[)\].:\uff09\uff0e\u3001])\s*(?P<content>.*)",
    re.DOTALL,
)
_NUMBER_LIST = re.compile(r"[0-9]{1,2}(?:[,;|] ?[0-9]{1,2}){1,25}")
_LETTER_LIST = re.compile(r"[A-Z](?:[,;| ]{0,2}[A-Z]){1,25}")


class Choice(NamedTuple):
    """One option of a case."""

    position: int
    key: str | None
    """The option's key in an object of options, or the name of its field."""
    text: Any
    label: str | None = None
    """The letter that `text` starts with, as in `(B) Paris`. Only `parse_option_labels` sets it."""

    @property
    def content(self) -> Any:
        """The text without its label."""
        match = _LABELLED_TEXT.fullmatch(self.text) if self.label else None
        return match["content"] if match else self.text

    @property
    def letter(self) -> str | None:
        if self.label:
            return self.label
        return ascii_uppercase[self.position] if self.position < len(ascii_uppercase) else None


Naming = Callable[[Choice], Any]
NAMINGS: dict[str, Naming] = {
    "key": lambda option: option.key,
    "letter": lambda option: option.letter,
    "letter in brackets": lambda option: f"({option.letter})" if option.letter else option.letter,
    "text": lambda option: option.text,
    "index from 0": lambda option: option.position,
    "index from 1": lambda option: option.position + 1,
}
_INDEX_NAMINGS = (NAMINGS["index from 0"], NAMINGS["index from 1"])


def get_option_fields(benchmark: Benchmark) -> tuple[str, ...]:
    """Return the declared `choices`, or else a visible field named `options` or `choices`."""
    if benchmark.choices:
        return benchmark.choices
    for name in _DEFAULT_OPTION_FIELDS:
        if name in benchmark.visible:
            return (name,)
    return ()


def find_collections(data: Data, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Yield the path and value of each list or object in `data`, since any may hold options."""
    for key, value in data.items():
        if isinstance(value, list | dict):
            yield prefix + key, value
        if isinstance(value, dict):
            yield from find_collections(value, f"{prefix}{key}.")


def group_numbered_fields(names: Iterable[str]) -> dict[str, list[str]]:
    """Group names that differ in a final letter or number, such as `ending0`, by their stem."""
    names_by_stem = defaultdict(list)
    for name in names:
        match = _NUMBERED_NAME.fullmatch(name)
        if match:
            names_by_stem[match[1]].append(name)
    return {stem: members for stem, members in names_by_stem.items() if len(members) > 1}


def get_case_options(case: Data, fields: Sequence[str]) -> list[Choice]:
    """Return the options in `fields` of `case`. The list may be empty."""
    if len(fields) == 1:
        labelled_options = _get_labelled_options(case, fields[0])
        if labelled_options:
            return labelled_options

    values_by_field = {field: lookup(case, field) for field in fields}
    options = values_by_field[fields[0]] if len(fields) == 1 else values_by_field
    if isinstance(options, list):
        return [Choice(index, None, text) for index, text in enumerate(options)]
    if not isinstance(options, dict):
        return []
    entries = enumerate(options.items())
    return [Choice(index, key, text) for index, (key, text) in entries if text is not None]


def _get_labelled_options(case: Data, field: str) -> list[Choice]:
    """Return options that have a `label` and a `text`, in a list of objects or parallel lists."""
    parent = lookup(case, field.removesuffix(".text"))
    if isinstance(parent, list) and not (parent and isinstance(parent[0], dict)):
        return []  # fast path for the common case, a list of strings
    keys = lookup(parent, "label")
    texts = lookup(parent, "text")
    if not (isinstance(keys, list) and isinstance(texts, list)):
        return []
    # Duplicate or non-string labels are correctness flags, not keys.
    are_unique_keys = all(isinstance(key, str) for key in keys) and len(set(keys)) == len(keys)
    if not are_unique_keys or len(keys) != len(texts):
        return []
    return [Choice(index, key, texts[index]) for index, key in enumerate(keys)]


def parse_option_labels(options: list[Choice]) -> list[Choice]:
    """Return `options` with `label` set, if every text starts with a letter such as `(A)`."""
    matches = []
    for option in options:
        match = _LABELLED_TEXT.fullmatch(option.text) if isinstance(option.text, str) else None
        if match is None:
            return options
        matches.append(match)
    if len(matches) < 2 or not any(match["content"] for match in matches):
        return options  # bare letters refer to the parts of a question or a figure
    labels = [match["label"].upper() for match in matches]
    if not is_label_sequence(labels):
        # Tell a wrong label from an initial, as in "A. thaliana" and "C. elegans".
        has_brackets = all(match["delimiter"] in ")]\uff09" for match in matches)
        if labels[:2] != ["A", "B"] and not (has_brackets and len(set(labels)) > 1):
            return options
    return [option._replace(label=label) for option, label in zip(options, labels, strict=True)]


def is_label_sequence(labels: Sequence[str]) -> bool:
    """Return whether `labels` are the first letters of the alphabet, in any order."""
    return "".join(sorted(labels)) == ascii_uppercase[: len(labels)]


def has_chat_answer(benchmark: Benchmark) -> bool:
    """Return whether the answer is the reply of a conversation."""
    return any(rule.part == "reply" for rule in benchmark.extract_gold)


def is_preference_benchmark(benchmark: Benchmark) -> bool:
    """Return whether the answer is always the reply in one of the option fields."""
    return any(
        rule.part == "reply" and rule.field != rule.source and rule.source in benchmark.choices
        for rule in benchmark.extract_gold
    )


def names_any_option(labels: Collection[str], options: Iterable[Choice], naming: Naming) -> bool:
    """Return whether any of the folded `labels` is the name of an option under `naming`."""
    return any(name is not None and fold_label(name) in labels for name in map(naming, options))


def match_options(label: Any, options: Sequence[Choice], naming: Naming) -> list[Choice]:
    """Return the options whose name under `naming` is `label`.

    An exact match takes precedence, since options such as CO and Co may differ only in case.
    """
    names: list[tuple[Choice, Any]] = []
    for option in options:
        name = naming(option)
        if name is not None:
            names.append((option, name))

    exact_matches = [
        option for option, name in names if type(name) is type(label) and name == label
    ]
    if exact_matches:
        return exact_matches
    folded = _fold_name(label)
    return [option for option, name in names if _fold_name(name) == folded]


def find_named_options(
    label: Any, options: Sequence[Choice], default_naming: Naming | None
) -> list[Choice]:
    """Return the options that `label` names, trying `default_naming` before the other namings."""
    for option in options:
        if default_naming and default_naming(option) == label:
            return [option]

    # If the default is an index or the text, an unmatched number must not be retried as an index.
    allows_indices = default_naming not in (*_INDEX_NAMINGS, NAMINGS["text"])
    other_namings = [
        naming for naming in NAMINGS.values() if allows_indices or naming not in _INDEX_NAMINGS
    ]
    for naming in (default_naming, *other_namings):
        if naming is None:
            continue
        matches = match_options(label, options, naming)
        if matches:
            return matches[:1]

    text = as_text(label).strip()
    folded = _fold_name(label)
    for option in options:  # the text may have a letter prefix, as in "B) Paris"
        match = _LETTER_AND_TEXT.fullmatch(as_text(option.text))
        if match and _fold_name(match[2]) == folded:
            return [option]

    if default_naming != NAMINGS["text"] and _NUMBER_LIST.fullmatch(text):
        parts = [
            find_named_options(number, options, default_naming)
            for number in re.findall("[0-9]+", text)
        ]
        return [part[0] for part in parts] if all(parts) else []
    return _find_options_by_letters(text, options)


def _find_options_by_letters(text: str, options: Sequence[Choice]) -> list[Choice]:
    """Return the options that `text` names as in `B) Paris` or `A, C`, or [] if any is unknown."""
    letters = []
    match = _LETTER_AND_TEXT.fullmatch(text)
    if match and match[2][:1] in ("", " "):
        letters = [match[1].upper()]
    elif _LETTER_LIST.fullmatch(text):
        letters = [character for character in text if character.isalpha()]
    selected = [option for option in options if option.letter in letters]
    return selected if len(selected) == len(letters) else []


def _fold_name(name: Any) -> str:
    return fold_label(name).removesuffix(".")


def infer_naming(cases: Iterable[tuple[Sequence[Choice], Any]]) -> Naming | None:
    """Infer how gold names options, from the options and the answer of each case.

    Return `None` if no naming matches a majority of cases, or if 0-based and 1-based indices match
    equally often.
    """
    match_counts: Counter[str] = Counter()
    case_count = 0
    cases_with_options = ((options, answer) for options, answer in cases if options)
    for options, answer in islice(cases_with_options, _MAX_SAMPLED_CASES):
        case_count += 1
        correct_labels = {fold_label(label) for label in get_answer_labels(answer, "label")}
        for name, naming in NAMINGS.items():
            match_counts[name] += names_any_option(correct_labels, options, naming)

    best_name = max(NAMINGS, key=lambda name: match_counts[name])
    is_ambiguous = (
        best_name == "index from 0" and match_counts[best_name] == match_counts["index from 1"]
    )
    has_majority = 2 * match_counts[best_name] > case_count
    if is_ambiguous or not has_majority:
        return None
    return NAMINGS[best_name]


class OptionResolver:
    """Maps an option's text, letter or key, as a reply gives it, to the name that gold uses."""

    def __init__(self, options: Sequence[Choice], naming: Naming) -> None:
        self._options = options
        self._naming = naming

    def resolve_name(self, alias: str) -> Any:
        """Return gold's name for `alias`, or `None` if `alias` is unknown or ambiguous."""
        return self._names_by_alias.get(fold_label(alias))

    @cached_property
    def _names_by_alias(self) -> dict[str, Any]:
        names: dict[str, Any] = {}
        for option in self._options:
            name = self._naming(option)
            text = as_text(option.text).strip()
            aliases = {text, text.removesuffix("."), option.letter, option.key}
            for alias in aliases:
                if not alias:
                    continue
                folded = fold_label(alias)
                if names.get(folded, name) == name:
                    names[folded] = name
                else:  # two options share the alias
                    names[folded] = None
        return names
