"""Assign whole families to splits, and report splits that are too small or that leak.

A family is never divided, because its longer dialogues contain the answers to its shorter ones.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import Any

import benchrun
from benchrun_triagebench.pathway import Pathway, PathwayProblem
from benchrun_triagebench.task import Data, get_turns, normalize_text

SPLITS = ("train", "validation", "test")


def compute_target_shares(options: Mapping[str, Any]) -> dict[str, float]:
    """Return the fraction of tasks for each requested split, in order of priority."""
    test = options["test_share"]
    validation = options["validation_share"]
    # Rounded so that shares which add up to 1 leave exactly 0, whatever the floating-point error.
    train = round(1 - test - validation, 9)
    if train < 0:
        raise benchrun.UsageError("validation_share and test_share add up to more than 1")
    shares = {"train": train, "test": test, "validation": validation}
    return {split: share for split, share in shares.items() if share > 0}


def assign_splits(
    task_counts: Mapping[str, int], shares: Mapping[str, float], seed: int
) -> dict[str, str]:
    """Return the split of each family, given the number of tasks in each family."""
    # With fewer families than splits, only the most important splits are filled.
    fillable_shares = dict(islice(shares.items(), len(task_counts)))
    return benchrun.partition(task_counts, fillable_shares, seed)


def describe_small_splits(
    split_by_family: Mapping[str, str], shares: Mapping[str, float]
) -> Iterator[str]:
    """Yield a message for each requested split that has fewer than two families."""
    family_counts = Counter(split_by_family.values())
    for split in shares:
        if family_counts[split] == 0:
            yield f"no family is left for {split}, so there is no such split; add families"
        elif family_counts[split] == 1:
            hint = "add families"
            if split != "train":  # train has no option, since it gets the rest
                hint += f", or raise {split}_share"
            yield f"{split} has one family, and an error bar needs at least two; {hint}"


def check_leakage(
    pathways: Sequence[Pathway], cases_by_family: Mapping[str, Sequence[Data]]
) -> Iterator[benchrun.Finding]:
    """Yield an error for each family with a task whose input also occurs in another split."""
    complaint_counts = Counter(normalize_text(pathway.complaint) for pathway in pathways)
    first_by_input: dict[object, Data] = {}
    for pathway in pathways:
        # Every dialogue starts with the complaint, so a unique complaint rules out a match.
        if complaint_counts[normalize_text(pathway.complaint)] == 1:
            continue
        for case in cases_by_family[pathway.family]:
            first = first_by_input.setdefault(_get_visible_input(case), case)
            split = case["release"]["split"]
            other_split = first["release"]["split"]
            if split != other_split:
                message = (
                    f"a task of {pathway.family}, in {split}, looks the same as one of "
                    f"{first['family_id']}, in {other_split}; merge them, or change a complaint"
                )
                yield pathway.file.make_finding(
                    PathwayProblem("shared_input", ("complaint",), message)
                )
                break  # one error for each family is enough


def _get_visible_input(case: Data) -> tuple[tuple[str, ...], frozenset[str]]:
    """Return the input that a model sees, ignoring the candidates' ids and order."""
    dialogue = tuple(normalize_text(turn) for turn in get_turns(case))
    candidates = frozenset(
        normalize_text(action["content"]) for action in case["candidate_actions"]
    )
    return dialogue, candidates
