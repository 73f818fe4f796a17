"""The input of the built-in checks: the entries of every split, and the options of the run."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby
from operator import attrgetter
from typing import Any

from benchrun.data_checks.answers import AnswerResolver
from benchrun.data_checks.embeddings import Embedder
from benchrun.data_checks.entries import Entry
from benchrun.data_checks.tokenization import TokenizedInputs, tokenize_inputs
from benchrun.datatypes.benchmark import Benchmark
from benchrun.datatypes.choices import Choice
from benchrun.datatypes.records import Source
from benchrun.parallel.mapping import Workers


@dataclass
class Split:
    """The entries of one split, of which there is at least one."""

    name: str
    cases: list[Entry]
    answers: AnswerResolver

    @cached_property
    def cases_with_options(self) -> list[Entry]:
        # A field that is only named like options holds some if the answers name them.
        if not (self.cases[0].benchmark.choices or self.answers.choice_answer):
            return []
        return [case for case in self.cases if case.options]

    @cached_property
    def correct_options(self) -> list[list[Choice] | None]:
        """For each of `cases_with_options`, the options that its answer names."""
        return [self.answers.get_correct_options(case) for case in self.cases_with_options]


@dataclass
class Coverage:
    """The record of which checks ran, and how completely."""

    checked: dict[str, str] = field(default_factory=dict)
    """The method of each leakage check that ran."""
    not_checked: dict[str, str] = field(default_factory=dict)
    """Why a check, or a part of one, did not run."""
    incomplete: set[str] = field(default_factory=set)
    """The checks that may have missed a finding of an earlier run, which then stays accepted."""
    text_leaks: set[tuple[str, str]] = field(default_factory=set)
    """The split and case id of each finding of `leakage.text`, which is not also `similar`."""
    superseded: set[tuple[str, str | None, str | None]] = field(default_factory=set)
    """The check, split and case id of each finding of gold that a later finding explains."""


@dataclass(kw_only=True)
class Dataset:
    """The cases to check. The cached properties must not be read until `entries` is complete."""

    benchmark: Benchmark
    split_names: Sequence[str]
    has_input: bool
    """The benchmark shows a model more than identifier fields."""
    workers: Workers
    corpus: Sequence[Source] = ()
    embedder: Embedder | None = None
    private: Collection[str] = ()
    is_inferred: bool = False
    """The data has no `release.yaml`."""
    configured_checks: Collection[str] = ()
    """The checks whose severity the release sets."""
    entries: list[Entry] = field(default_factory=list)
    """In the order of their splits."""
    coverage: Coverage = field(default_factory=Coverage)
    _results: dict[object, list[Any]] = field(default_factory=dict)

    @cached_property
    def answers(self) -> AnswerResolver:
        return AnswerResolver(self.benchmark, self.entries)

    @cached_property
    def splits(self) -> list[Split]:
        """The splits that have any usable case."""
        groups = groupby(self.entries, attrgetter("split"))
        return [Split(name, list(cases), self.answers) for name, cases in groups]

    @cached_property
    def words(self) -> TokenizedInputs:
        return tokenize_inputs(self.entries)

    def select_results(self, search: Callable[[Dataset], Iterable[Any]], name: str) -> list[Any]:
        """Return the results of `search` for the check `name`. Checks that share it run it once."""
        if search not in self._results:
            self._results[search] = list(search(self))
        return [result for result in self._results[search] if result.check == name]
