"""Samples whole groups of cases, in proportion to the slices."""

import hashlib
import math
from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import replace

from msgspec import Struct, structs

from benchrun.benchmarks.job import Job
from benchrun.datatypes.findings import UsageError
from benchrun.datatypes.values import as_text
from benchrun.validation.gold import Gold

_MAX_STRATIFIED_SIZE_RATIO = 4
"""If a group exceeds the mean size by this factor, stratifying by slice would bias the mean."""


class Group(Struct):
    name: str
    case_count: int = 0
    slice_values: Sequence[str] = ()
    """The value of its first case in each slice."""


def sample_groups(groups: list[Group], size: int, seed: int) -> set[str]:
    """Return the names of random groups that hold at least `size` cases, or else of all groups.

    The sample is a prefix of a seeded order, so a larger sample holds every smaller one. Its mean
    over cases is unbiased, as in Midzuno's design: the first group is drawn in proportion to its
    size, and the others with equal probability. The prefix ends before it would have `size` cases
    without its largest group, since a rule that depends on the last group would add a bias.
    """
    ordered_groups = []
    sizes = [group.case_count for group in groups]
    if len(set(sizes)) > 1:
        if max(sizes) * len(sizes) > _MAX_STRATIFIED_SIZE_RATIO * sum(sizes):
            groups = [structs.replace(group, slice_values=()) for group in groups]
        first = min(groups, key=lambda group: _draw_waiting_time(group, seed))
        ordered_groups.append(first)
        groups = [group for group in groups if group is not first]
    ordered_groups += _shuffle_stratified(groups, 0, str(seed))

    names = set()
    case_count = 0
    max_group_size = 0
    for group in ordered_groups:
        case_count += group.case_count
        max_group_size = max(max_group_size, group.case_count)
        if case_count - max_group_size >= size:
            break
        names.add(group.name)
    return names


def _draw_waiting_time(group: Group, seed: int) -> float:
    """Return an exponential variate. A group has the lowest in proportion to its size."""
    return -math.log1p(-_hash_to_fraction(f"{seed}\0first", group.name)) / group.case_count


def choose_sample(job: Job, gold: Gold, size: int | None, seed: int) -> Job:
    """Return `job` with the cases of `--sample`, unless that would be all of them."""
    if size is None:
        return job
    if size < 1:
        raise UsageError(f"--sample must be at least 1, not {size}")
    if gold.source.role == "inputs":
        raise UsageError("--sample needs the groups and slices of gold; use --limit with --inputs")
    if job.context.limit is not None:
        raise UsageError("use either --sample or --limit, not both")

    groups = _list_groups(job, gold)
    sampled_names = sample_groups(groups, size, seed)
    if len(sampled_names) == len(groups):
        return job

    cases = zip(gold.ids, gold.groups.get_names(range(len(gold))), strict=True)
    sample = frozenset(case_id for case_id, name in cases if name in sampled_names)
    return replace(job, context=replace(job.context, sample=sample))


def _list_groups(job: Job, gold: Gold) -> list[Group]:
    has_hook = job.plugin.implements("benchrun_slices")
    groups: dict[str, Group] = {}
    for row, case in enumerate(gold.read_cases()):
        if case.group not in groups:
            values = {name: list(names[codes[row]]) for name, (codes, names) in gold.slices.items()}
            if has_hook:
                values |= job.plugin.get_slices(case, job.context)
            slice_values = [as_text(value) for value in values.values()]
            groups[case.group] = Group(case.group, slice_values=slice_values)
        groups[case.group].case_count += 1
    return list(groups.values())


def _shuffle_stratified(groups: list[Group], depth: int, seed: str) -> list[Group]:
    """Interleave the values of the slice at `depth`, after ordering each by the later slices."""
    if len(groups) <= 1 or depth == len(groups[0].slice_values):
        return sorted(groups, key=lambda group: _hash_to_fraction(seed, group.name))

    strata: dict[Hashable, list[Group]] = defaultdict(list)
    for group in groups:
        strata[group.slice_values[depth]].append(group)

    keyed_groups: list[tuple[float, Group]] = []
    for value, members in strata.items():
        stratum_seed = f"{seed}/{value}"
        # A random offset gives a small stratum a proportional probability of being sampled.
        offset = _hash_to_fraction(stratum_seed, "")
        for index, group in enumerate(_shuffle_stratified(members, depth + 1, stratum_seed)):
            keyed_groups.append(((index + offset) / len(members), group))
    return [group for _, group in sorted(keyed_groups, key=lambda pair: pair[0])]


def _hash_to_fraction(seed: str, name: str) -> float:
    """Return a number from 0 to 1. Being a hash, it is the same in every version of Python."""
    digest = hashlib.sha256(f"{seed}\0{name}".encode("utf-8", "surrogatepass")).digest()
    return int.from_bytes(digest[:6]) / 2**48  # 6 bytes are 48 bits
