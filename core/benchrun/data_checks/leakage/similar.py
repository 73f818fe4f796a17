"""`leakage.similar`: an input that is a near duplicate of one in an earlier split."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

import numpy as np

from benchrun.data_checks.dataset import Dataset
from benchrun.data_checks.entries import Entry
from benchrun.data_checks.evidence import quote_pair
from benchrun.data_checks.leakage import lexical
from benchrun.data_checks.leakage.matches import MAX_NAMED_MATCHES
from benchrun.data_checks.leakage.preconditions import require_two_splits, require_visible_input
from benchrun.data_checks.tokenization import Indices, TokenizedInputs
from benchrun.datatypes.checks import Check, CoreCheck
from benchrun.datatypes.findings import SplitFinding
from benchrun.datatypes.values import listing
from benchrun.hooks.markers import hookimpl

_PairFinder = Callable[[TokenizedInputs, Indices], Iterable[tuple[int, int, float]]]


@hookimpl
def benchrun_checks() -> list[Check]:
    return [
        CoreCheck(
            name="leakage.similar",
            summary="No input is a near duplicate of one in an earlier split.",
            failure="similar inputs are in two splits",
            function=find_similar_inputs,
            scope="release",
            severity="note",
            order=150,
            run_order=125,
            safe_for_private=True,
            runs_when_disabled=True,
            has_method=True,
        ),
    ]


def find_similar_inputs(dataset: Dataset) -> Iterator[SplitFinding]:
    require_two_splits(dataset)
    require_visible_input(dataset)
    methods: dict[str, _PairFinder] = {"wording": lexical.find_similar_pairs}
    description = lexical.METHOD
    if dataset.embedder:
        methods["meaning"] = dataset.embedder.find_similar_pairs
        description += f"; {dataset.embedder.method}"
    else:
        dataset.coverage.not_checked["paraphrases"] = "--embeddings was not given"
    dataset.coverage.checked["leakage.similar"] = description
    yield from _find_near_duplicates(dataset, methods)


def _find_near_duplicates(
    dataset: Dataset, methods: dict[str, _PairFinder]
) -> Iterator[SplitFinding]:
    """Yield each input's near duplicates in earlier splits, by the first method that finds any."""
    words = dataset.words
    answers = dataset.answers
    split_ranks = {split: rank for rank, split in enumerate(dataset.split_names)}
    ranks = np.array([split_ranks[cases[0].split] for cases in words.inputs], np.intp)
    reported: set[int] = set()
    for aspect, find_pairs in methods.items():
        neighbors_by_input: dict[int, list[tuple[float, Entry]]] = defaultdict(list)
        for later, earlier, similarity in find_pairs(words, ranks):
            other = words.inputs[earlier][0]
            if (
                later not in reported
                and other.normalized_hash != words.inputs[later][0].normalized_hash
            ):
                neighbors_by_input[later].append((similarity, other))
        reported |= neighbors_by_input.keys()
        for later, neighbors in neighbors_by_input.items():
            neighbors.sort(key=lambda pair: -pair[0])
            others = [other for _, other in neighbors[:MAX_NAMED_MATCHES]]
            matches = tuple(other.to_match() for other in others)
            locations = listing(map(str, matches), MAX_NAMED_MATCHES)
            for entry in words.inputs[later]:
                if (entry.split, entry.id) in dataset.coverage.text_leaks:
                    continue
                is_private = entry.split in dataset.private or others[0].split in dataset.private
                conflict = not is_private and not answers.have_same_answers(entry, others[0])
                message = f"the {aspect} is similar ({neighbors[0][0]:.2f}) to {locations}"
                if conflict:
                    message += "; the closest match has a different answer"
                yield replace(
                    entry.make_finding(
                        "leakage.similar", message, "note", "remove one if they ask the same"
                    ),
                    matches=matches,
                    conflict=None if is_private else conflict,
                    evidence=quote_pair(entry, others[0], answers),
                )
