"""Exposes release checks as pytest items. The checks run once per process, during collection."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import pytest

from benchrun.datatypes.checks import compares_splits, is_leakage_check
from benchrun.datatypes.findings import BenchrunError, DataError, Finding, filter_failures
from benchrun.datatypes.rules import Invariant
from benchrun.hooks.checks import get_core_check
from benchrun.hooks.extensions import ExtensionSpec, provide_extensions
from benchrun.readers.sources import get_source_size, open_source
from benchrun.releases.check import check
from benchrun.releases.checker import ReleaseChecker
from benchrun.releases.git import resolve_revision
from benchrun.releases.open_release import OpenRelease
from benchrun.releases.pytest_extensions import find_release_extensions
from benchrun.renderers.layouts.components.findings import build_finding_blocks
from benchrun.renderers.plain_text import escape_controls, render_blocks
from benchrun.results.release_check import ReleaseCheck

MAX_CASES = 200
MAX_BYTES = 5_000_000
"""A split over either limit gets no item for each passing case, only one for each check."""
_FALLBACK_ITEM = "other"
"""The item that receives the findings that match no other item."""

_ItemKey = tuple[str | None, str, str | None]
"""Identifies an item by its split, check and case. `None` stands for all splits or cases."""


class ReleaseFile(pytest.File):
    """Collects the items of a `release.yaml`, and holds the result that they share."""

    def collect(self) -> Iterator[pytest.Item | pytest.Collector]:
        for split in dict.fromkeys(key[0] for key in self.keys if key[0] is not None):
            yield SplitCollector.from_parent(self, name=split)
        yield from self.collect_items(self, None)

    def collect_items(self, parent: pytest.Collector, split: str | None) -> Iterator[pytest.Item]:
        """Yield the items of `split`, or the release-wide items if `split` is `None`."""
        failing_checks = {name for _, name in self._failing_cases}
        for key in self.keys:
            item_split, check_name, case_id = key
            if item_split != split:
                continue
            name = check_name if case_id is None else f"{check_name}[{escape_controls(case_id)}]"
            # pytest 9.2 parses the brackets only in an explicit id, and `--lf` compares parsed ids.
            node_id = f"{parent.nodeid}::{name}"
            item = CheckItem.from_parent(parent, name=name, nodeid=node_id, release=self, key=key)
            for mark in self._get_marks(check_name):
                # An invariant that is expected to fail still holds for most cases.
                is_xfail = mark.name == "xfail" and check_name in failing_checks
                if not is_xfail or filter_failures(self.get_findings(key)):
                    item.add_marker(getattr(pytest.mark, mark.name)(*mark.args, **mark.kwargs))
            yield item

    def _get_marks(self, check_name: str) -> list[pytest.Mark]:
        invariant = self._invariants.get(check_name)
        return getattr(invariant.function, "pytestmark", []) if invariant else []

    @cached_property
    def _extensions(self) -> list[ExtensionSpec]:
        return find_release_extensions(self.config, self.path)

    @cached_property
    def _opened(self) -> OpenRelease:
        with provide_extensions(self._extensions):
            return OpenRelease(self.path)

    @cached_property
    def _invariants(self) -> dict[str, Invariant]:
        job = self._opened.job
        return {invariant.name: invariant for invariant in job.plugin.get_invariants(job.context)}

    @cached_property
    def _failing_cases(self) -> dict[tuple[str | None, str], dict[str | None, None]]:
        """The ids of the failing cases, by split and check. `None` is a failure of no one case."""
        cases: dict[tuple[str | None, str], dict[str | None, None]] = defaultdict(dict)
        if isinstance(self.result, ReleaseCheck):
            for finding in filter_failures(self.result.findings):
                cases[getattr(finding, "split", None), finding.check][finding.case] = None
        return dict(cases)

    @cached_property
    def _requested_cases(self) -> dict[tuple[str, str], list[str]]:
        """The cases that failed in the last run or are named as arguments, by split and check.

        They keep their items once they pass, so that `--lf` and a node id still select them.
        """
        cache = getattr(self.config, "cache", None)
        node_ids = list(cache.get("cache/lastfailed", {})) if cache else []
        for argument in self.config.args:
            path, _, item_name = argument.partition("::")
            if (self.config.invocation_params.dir / path).resolve() == self.path.resolve():
                node_ids.append(f"{self.nodeid}::{item_name}")
        cases = defaultdict(list)
        for node_id in node_ids:
            if match := re.fullmatch(rf"{re.escape(self.nodeid)}::(.+?)::(.+?)\[(.+)]", node_id):
                cases[match[1], match[2]].append(match[3])
        return cases

    def _list_item_cases(self, split: str, name: str, all_ids: list[str]) -> list[str | None]:
        """Return the cases with an item for one check. `None` is the item for all the others."""
        failing_ids = self._failing_cases.get((split, name), {})
        case_ids: list[str | None] = [*all_ids, *failing_ids]
        if not all_ids:
            case_ids = [*case_ids, *self._requested_cases.get((split, name), ())]
            if not failing_ids or (None, name) in self._failing_cases:
                case_ids.append(None)
        return case_ids

    @cached_property
    def keys(self) -> dict[_ItemKey, None]:
        """The key of every item, as an ordered set."""
        try:
            opened = self._opened
            per_case_checks = {"gold.schema"} | {
                name for name, invariant in self._invariants.items() if invariant.scope == "case"
            }
            ref = self.config.getoption("benchrun_base")
            revision = None if ref is None else resolve_revision(ref, self.path.parent)
            checker = ReleaseChecker(opened, base_revision=revision)
            names = checker.enabled_names
            release_wide = {
                descriptor.name
                for descriptor in checker.checks
                if descriptor.scope == "release" and not compares_splits(descriptor)
            }
            keys: list[_ItemKey] = []
            for split in opened.release.splits:
                case_ids = _list_case_ids(opened, split) or []
                for name in names:
                    if name in release_wide:
                        continue
                    all_ids = case_ids if name in per_case_checks else []
                    keys += [
                        (split, name, case) for case in self._list_item_cases(split, name, all_ids)
                    ]
        except BenchrunError as error:
            raise self.CollectError(str(error)) from None
        release_wide_names = [name for name in names if name in release_wide] + [_FALLBACK_ITEM]
        return dict.fromkeys(keys + [(None, name, None) for name in release_wide_names])

    @cached_property
    def result(self) -> ReleaseCheck | BenchrunError:
        try:
            with provide_extensions(self._extensions):
                return check(self.path, base=self.config.getoption("benchrun_base"))
        except BenchrunError as error:
            return error

    def get_findings(self, key: _ItemKey) -> list[Finding]:
        """Return an item's findings. An item blocked by invalid records is skipped, not passed."""
        if isinstance(self.result, BenchrunError):
            pytest.fail(str(self.result), pytrace=False)
        split, name, case = key
        if split in self._skipped_splits:
            return [self._skipped_splits[split]]

        findings = list(self._findings_by_item[key])
        if split:
            findings += self._findings_by_item[None, name, None]
        has_run = name == _FALLBACK_ITEM or (
            get_core_check(name).is_fatal and self.result.release.splits[split or ""]
        )
        if findings or has_run:
            return findings

        splits = self.result.release.splits if is_leakage_check(name) else [split]
        if any((split_name, case) in self._invalid_cases for split_name in splits):
            return [Finding(severity="skipped", message="skipped because some records are invalid")]
        return []

    @cached_property
    def _skipped_splits(self) -> dict[str | None, Finding]:
        """The finding for each skipped split, such as a private one in a public checkout."""
        skipped = (finding for finding in self.result.findings if finding.severity == "skipped")
        return {
            getattr(finding, "split", ""): finding
            for finding in skipped
            if finding.check == "gold.file"
        }

    @cached_property
    def _invalid_cases(self) -> set[tuple[str | None, str | None]]:
        """The split and id of each invalid case. The id `None` marks a split that has any."""
        cases: set[tuple[str | None, str | None]] = set()
        for finding in filter_failures(self.result.findings):
            if get_core_check(finding.check).is_fatal:
                split = getattr(finding, "split", None)
                cases.add((split, finding.case))
                cases.add((split, None))
        return cases

    @cached_property
    def _findings_by_item(self) -> dict[_ItemKey, list[Finding]]:
        """The findings of each item. Unmatched findings go to `other`, so that none is lost."""
        by_item: dict[_ItemKey, list[Finding]] = defaultdict(list)
        for finding in self.result.findings:
            split = getattr(finding, "split", None)
            name = finding.check
            candidate_keys = [(split, name, finding.case), (split, name, None), (None, name, None)]
            key = next((key for key in candidate_keys if key in self.keys), None)
            if key or split is None:  # a finding without a split appears in every split
                by_item[key or candidate_keys[-1]].append(finding)
            elif finding.severity != "skipped":
                by_item[None, _FALLBACK_ITEM, None].append(finding)
        return by_item


class SplitCollector(pytest.Collector):
    def collect(self) -> Iterator[pytest.Item]:
        release = self.getparent(ReleaseFile)
        return release.collect_items(self, self.name) if release else iter(())


class CheckItem(pytest.Item):
    def __init__(self, *, release: ReleaseFile, key: _ItemKey, **arguments: Any) -> None:
        super().__init__(**arguments)
        self._release = release
        self._key = key

    def runtest(self) -> None:
        findings = self._release.get_findings(self._key)
        if filter_failures(findings):
            pytest.fail(
                render_blocks(build_finding_blocks(findings, max_per_check=20)), pytrace=False
            )
        for warning in filter_failures(findings, strict=True)[:5]:
            self.warn(pytest.PytestWarning(escape_controls(str(warning))))
        if skipped := [finding for finding in findings if finding.severity == "skipped"]:
            pytest.skip(escape_controls(skipped[0].message))

    def reportinfo(self) -> tuple[Path, int, str]:
        # The brackets stop pytest from rewriting the dots in a name that ends the node id.
        return self.path, 0, f"[{self.nodeid.partition('::')[2]}]"


def _list_case_ids(opened: OpenRelease, split: str) -> list[str] | None:
    """Return the cases that get separate items, or `None` if the split is large or unreadable."""
    release = opened.release
    if (
        release.find_missing_paths(split)
        or get_source_size(open_source(release.paths[split], "gold")) > MAX_BYTES
    ):
        return None
    try:
        ids = list(opened.load_gold(split).row_by_id)
    except DataError:
        return None
    return ids if len(ids) <= MAX_CASES else None
