"""Converts each case to the entry that checks, locks and splitting work on."""

import hashlib
import re
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from msgspec import UNSET, Struct, UnsetType

from benchrun.benchmarks.job import Job
from benchrun.config.lock_file import hash_record
from benchrun.data_checks.normalization import normalize_value
from benchrun.datatypes.benchmark import LOCATIONS, Benchmark
from benchrun.datatypes.choices import (
    Choice,
    get_case_options,
    get_option_fields,
    is_preference_benchmark,
    parse_option_labels,
)
from benchrun.datatypes.fields import freeze_key_order, omit_fields, select_fields
from benchrun.datatypes.findings import Match, Severity, SplitFinding
from benchrun.datatypes.labels import normalize_integer_text
from benchrun.datatypes.records import Case
from benchrun.datatypes.values import Data, as_text, hash_content, iter_strings, lookup
from benchrun.readers.cells import parse_json_cell

_OPTIONS_KEY = "$options"
_OPTION_PREFIX = re.compile(r"[(\[]?\w[)\].:] ?")


class Entry(Struct, kw_only=True, gc=False):
    """One case of a release. The hashes for a lock are computed lazily."""

    benchmark: Benchmark
    case: Case
    split: str
    id: str
    path: str
    line: int | None
    position: int | UnsetType
    """The 1-based index of the record in its file, if known."""
    is_hidden: bool
    """No finding may quote the case, because its split is private or its gold is restricted."""
    is_private: bool
    """Its split is private, even if `show_private` lets findings quote it."""
    group: str | None
    pair: str | None
    data: Data
    view: Data
    """The blinded view that a model receives."""
    visible_input: Data
    """The view without its identifier fields."""
    options: Sequence[Choice]
    normalized_hash: str | None
    """The hash of the normalized `visible_input`, independent of option order.

    It is `None` if the input has no text.
    """
    texts: tuple[str, ...]
    """The distinct normalized strings in `visible_input`."""

    @property
    def answers(self) -> list[Any]:
        return [lookup(self.data, answer.gold) for answer in self.benchmark.answers]

    @property
    def input_hash(self) -> str:
        """The hash of the view, without the id."""
        view = self.view
        if view is not self.visible_input:  # otherwise the view has no id to omit
            view = omit_fields(view, [*self.benchmark.id_fields, LOCATIONS])
        return hash_content(freeze_key_order(view, self.benchmark.ordered))

    @property
    def answer_hash(self) -> str:
        answers = self.answers
        if all(isinstance(answer, str) for answer in answers):
            return _hash_labels(*answers)
        return hash_content(answers)

    @property
    def content_hash(self) -> str:
        return hash_record(self.data, self.benchmark)

    @property
    def exact_hash(self) -> str | None:
        """The hash of `visible_input`, or `None` if that has no text."""
        return hash_content(self.visible_input) if self.texts else None

    def to_match(self) -> Match:
        return Match(
            split=self.split, case=self.id, path=self.path, line=self.line, position=self.position
        )

    def make_finding(
        self, check: str, message: str, severity: Severity = "error", remedy: str = ""
    ) -> SplitFinding:
        return SplitFinding(
            check=check,
            severity=severity,
            message=f"{message}; {remedy}" if remedy else message,
            remedy=remedy or UNSET,
            split=self.split,
            case=self.id,
            path=self.path,
            line=self.line,
            position=self.position,
        )


@lru_cache(maxsize=4096)
def _hash_labels(*labels: str) -> str:
    return hash_content(labels)


class EntryBuilder:
    """Builds the entries of one split. Call it with the cases in file order.

    Pass `counts_positions=False` if any record is skipped, because positions would be wrong.
    """

    def __init__(
        self,
        job: Job,
        split: str,
        *,
        is_hidden: bool = False,
        is_private: bool = False,
        counts_positions: bool = True,
    ) -> None:
        self._job = job
        self._split = split
        self._is_hidden = is_hidden
        self._counts_positions = counts_positions
        self._is_private = is_private
        benchmark = job.benchmark
        id_fields = (
            *(name for name in benchmark.id_fields if name in benchmark.non_input_id_fields),
            LOCATIONS,
            *benchmark.group_fields,
            benchmark.pair,
            *benchmark.incidental,
        )
        self._id_fields = [name for name in id_fields if name]
        self._option_fields = get_option_fields(benchmark)
        has_blind_hook = job.plugin.implements("benchrun_blind")
        self._shows_visible_fields = not has_blind_hook and job.context.condition is None
        roots = {name.partition(".")[0] for name in self._id_fields}
        self._may_show_ids = not self._shows_visible_fields or any(
            name.partition(".")[0] in roots for name in benchmark.visible
        )
        self._record_counts: Counter[str] = Counter()

    def __call__(self, case: Case) -> Entry:
        job = self._job
        benchmark = self._job.benchmark
        if self._shows_visible_fields:  # calling the default hook would take five times as long
            view = select_fields(case.data, benchmark.visible)
        else:
            view = job.plugin.blind_case(case, job.context)
        visible_input = omit_fields(view, self._id_fields) if self._may_show_ids else view
        options: Sequence[Choice] = ()
        if fields := self._option_fields:
            parsed_cells = {
                field: parse_json_cell(lookup(case.data, field), lenient=True) for field in fields
            }
            options = parse_option_labels(get_case_options(case.data | parsed_cells, fields))
        normalized_input = normalize_input(visible_input, options, benchmark)
        non_empty_texts = [text for text in iter_strings(normalized_input) if text]
        texts = tuple(dict.fromkeys(non_empty_texts))
        normalized_hash = None
        if texts:
            normalized_hash = hashlib.sha256(repr(normalized_input).encode()).hexdigest()

        # A case that lacks its group has its own id as `case.group`, which must not match another.
        has_group = any(lookup(case.data, name) is not None for name in benchmark.group_fields)
        self._record_counts[case.path] += 1
        return Entry(
            benchmark=benchmark,
            case=case,
            split=self._split,
            id=case.id,
            path=case.path,
            line=case.line,
            position=self._record_counts[case.path] if self._counts_positions else UNSET,
            is_hidden=self._is_hidden,
            is_private=self._is_private,
            group=normalize_integer_text(case.group) if has_group else None,
            pair=normalize_integer_text(case.pair) if case.pair else case.pair,
            data=case.data,
            view=view,
            visible_input=visible_input,
            options=options,
            normalized_hash=normalized_hash,
            texts=texts,
        )


def build_entry(job: Job, split: str, case: Case) -> Entry:
    """Return the entry of a single case, without a position."""
    return EntryBuilder(job, split, counts_positions=False)(case)


def normalize_input(
    visible_input: Data,
    options: Sequence[Choice],
    benchmark: Benchmark,
    *,
    strip_only: bool = False,
) -> Data:
    """Return the normalized input, with its options sorted and without their keys and letters."""
    # The input of a preference pair is its prompt, which leaks whichever replies it has.
    if not options or is_preference_benchmark(benchmark):
        normalized: Data = normalize_value(visible_input, strip_only=strip_only)
        return normalized
    fields = get_option_fields(benchmark)
    texts = [as_text(option.text).strip() for option in options]
    omitted_fields = list(fields)
    if options[0].key and fields[0].endswith(".text"):  # as in ARC, the keys are a field too
        omitted_fields.append(fields[0].removesuffix("text") + "label")
    other_fields = omit_fields(visible_input, omitted_fields)
    for rule in benchmark.extract_gold:
        if rule.field in fields and isinstance(other_fields.get(rule.source), str):
            other_fields = other_fields | {
                rule.source: _remove_option_lines(other_fields[rule.source], set(texts))
            }
    normalized_input: Data = normalize_value(other_fields, strip_only=strip_only)
    normalized_options = [
        normalize_value(option.content, strip_only=strip_only) for option in options
    ]
    normalized_input[_OPTIONS_KEY] = sorted(normalized_options, key=repr)
    return normalized_input


def _remove_option_lines(text: str, options: set[str]) -> str:
    def is_option(line: str) -> bool:
        prefix = _OPTION_PREFIX.match(line)
        return prefix is not None and line[prefix.end() :].strip() in options

    return "\n".join(line for line in text.splitlines() if not is_option(line))


def has_visible_input(job: Job) -> bool:
    """Return whether the benchmark shows a model any field other than identifiers."""
    benchmark = job.benchmark
    ids = {
        *benchmark.non_input_id_fields,
        *benchmark.group_fields,
        benchmark.pair,
        *benchmark.incidental,
    }
    return job.plugin.implements("benchrun_blind") or not ids.issuperset(benchmark.visible)
