"""Loads and names the runs to compare, and rejects runs that are not comparable."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial

from benchrun.api.saved import load_report
from benchrun.comparison.limits import has_same_repeats
from benchrun.datatypes.findings import DataError, Finding, UsageError
from benchrun.datatypes.probe_scores import compare_probe_scores
from benchrun.datatypes.values import counted, listing, make_natural_key, show
from benchrun.readers.sources import PathLike
from benchrun.results.migrations import get_limits
from benchrun.results.report import Report

Mismatches = Iterator[tuple[str, str]]
"""A (check name, message) pair for each reason why two runs cannot be compared."""


def load_runs(
    sources: Sequence[Report | PathLike], common: bool, metric: str | None
) -> dict[str, Report]:
    """Load the runs by name, and raise `DataError` if they are not comparable.

    With `common`, the runs may differ in their gold and in the benchmark version. `metric`
    is the metric of the verdict, or `None` for the primary one.
    """
    if len(sources) < 2:
        raise UsageError("compare requires at least two reports")
    reports = [load_report(source) for source in sources]
    runs = dict(zip(_choose_run_names(sources, reports), reports, strict=True))
    (first_name, first), *others = runs.items()
    private_message = (
        "a private report has no per-case results for a paired test; score the run again with "
        "--show-private, keep that report private, and compare it (the comparison is redacted), "
        "or use `benchrun table`"
    )
    private_names = [name for name, report in runs.items() if report.settings.private]
    errors = [
        Finding(check="compare.private", message=private_message, path=name)
        for name in private_names
    ]
    for name, report in others:
        mismatches = list(
            iter_rule_mismatches(
                first, report, first_name, [metric or first.primary], any_version=common
            )
        )
        if not common and not any(check == "benchmark" for check, _ in mismatches):
            mismatches += iter_case_mismatches(first, report, first_name)
        for check, message in mismatches:
            errors.append(Finding(check=f"compare.{check}", message=message, path=name))
    if errors:
        raise DataError("these runs cannot be compared", errors)
    return runs


def _choose_run_names(sources: Sequence[Report | PathLike], reports: Sequence[Report]) -> list[str]:
    """Return the model names if they are unique, else the paths, numbered if they repeat."""
    paths = [
        source.inputs["predictions"].path if isinstance(source, Report) else str(source)
        for source in sources
    ]
    model_names = [report.meta.get("model", "") for report in reports]
    for names in (model_names, paths):
        if all(names) and len(set(names)) == len(names):
            return names
    return [f"{path} ({number})" for number, path in enumerate(paths, 1)]


def _describe_mismatch(first_name: str, subject: str, expected: object, actual: object) -> str:
    return f"its {subject} is {show(actual, 90)}, but that of {first_name} is {show(expected, 90)}"


def iter_rule_mismatches(
    a: Report, b: Report, first_name: str, metrics: Sequence[str], *, any_version: bool = False
) -> Mismatches:
    """Yield the differences in benchmark, scorer and options. `first_name` is the name of `a`.

    The number of repeats is a rule too, if any of `metrics` depends on it.
    """
    describe = partial(_describe_mismatch, first_name)
    keys = ["name"] if any_version else ["name", "version"]
    for key in keys:
        value_a = getattr(a.benchmark, key)
        value_b = getattr(b.benchmark, key)
        if value_a != value_b:
            yield "benchmark", describe(f"benchmark's {key}", value_a, value_b)
            return  # every other difference would follow from this one
    if a.benchmark.scorer_version != b.benchmark.scorer_version:
        versions = a.benchmark.scorer_version, b.benchmark.scorer_version
        yield "scorer", describe("scorer version", *versions)
    elif a.settings.probes and b.settings.probes:
        probes = compare_probe_scores(a.settings.probes, b.settings.probes)
        if probes.changed_count:
            message = (
                f"its scorer was edited under scorer version {a.benchmark.scorer_version}: "
                f"{probes.describe_changes()} than in {first_name}; score both with one scorer"
            )
            yield "scorer", message

    rules_a = a.settings.rules
    rules_b = b.settings.rules
    changed = [key for key in rules_a | rules_b if rules_a.get(key) != rules_b.get(key)]
    if changed:
        yield "scorer", f"its scoring rules differ from those of {first_name} in {listing(changed)}"
    for key in a.options | b.options:
        if a.options.get(key) != b.options.get(key):
            yield "options", describe(f"option {key}", a.options.get(key), b.options.get(key))
    if a.settings.exact != b.settings.exact:
        yield "options", describe("--exact", a.settings.exact, b.settings.exact)

    affected_metrics = [name for name in metrics if not has_same_repeats(a, b, name)]
    if affected_metrics:
        mismatch = describe("number of repeats", a.counts.repeats, b.counts.repeats)
        hint = "use equal repeats, or declare `k` for `combine: any` or `all`"
        yield "repeats", f"{mismatch}, and {listing(affected_metrics)} depends on it; {hint}"


def has_same_gold(a: Report, b: Report) -> bool:
    """Return whether the gold files are identical, or every case of `b` is unchanged in `a`."""
    hash_a = a.inputs["gold"].sha256
    hash_b = b.inputs["gold"].sha256
    if hash_a.startswith(hash_b) or hash_b.startswith(hash_a):  # a private report has a prefix
        return True
    if not (a.case_hashes and b.case_hashes):
        return False
    contents_a = _index_case_contents(a)
    contents_b = _index_case_contents(b)
    if is_partial(b):
        return contents_b.items() <= contents_a.items()
    return contents_a == contents_b


def _index_case_contents(report: Report) -> dict[str, object]:
    cases = zip(report.cases, report.case_hashes or [], strict=True)
    return {case.id: (content_hash, case.slices) for case, content_hash in cases}


def _describe_gold_mismatch(a: Report, b: Report, first_name: str) -> str:
    gold_a = a.inputs["gold"]
    gold_b = b.inputs["gold"]
    expected = f"{gold_a.path}, SHA-256 {gold_a.sha256[:12]}"
    actual = f"{gold_b.path}, SHA-256 {gold_b.sha256[:12]}"
    message = _describe_mismatch(first_name, "gold", expected, actual)
    if not (a.case_hashes and b.case_hashes):
        message += ", and a report has no case hashes to verify that the cases are identical"
    else:
        contents_a = _index_case_contents(a)
        contents_b = _index_case_contents(b)
        ids = [key for key in contents_a | contents_b if contents_a.get(key) != contents_b.get(key)]
        message += f". They differ in {counted(len(ids), 'case')}: {listing(ids)}"
    return f"{message}; score both against one file, or use --common for the unchanged cases"


def iter_case_mismatches(a: Report, b: Report, first_name: str) -> Mismatches:
    """Yield the differences in gold and in cases. `first_name` is the name of `a`."""
    describe = partial(_describe_mismatch, first_name)
    if not (has_same_gold(a, b) or has_same_gold(b, a)):
        yield "gold", _describe_gold_mismatch(a, b, first_name)
    elif unshared_ids := sorted(_get_excluded_ids(a) ^ _get_excluded_ids(b), key=make_natural_key):
        cases = counted(len(unshared_ids), "case")
        yield "cohort", f"only one of it and {first_name} has {cases}: {listing(unshared_ids)}"
    elif a.counts.cases != b.counts.cases:
        yield "cohort", describe("number of cases", a.counts.cases, b.counts.cases)
    elif _get_limit_messages(a) != _get_limit_messages(b):
        yield (
            "cohort",
            f"its sample of cases is not that of {first_name}; use one --sample and --seed",
        )
    elif a.cases and b.cases and _count_case_groups(a) != _count_case_groups(b):
        yield "cohort", f"its cases or their groups are not those of {first_name}"
    elif unpaired_metrics := [name for name in a.influence if not _can_pair(a, b, name)]:
        yield (
            "cohort",
            f"its groups or samples are not those of {first_name}, in {listing(unpaired_metrics)}",
        )


def _can_pair(a: Report, b: Report, metric: str) -> bool:
    """Return whether both runs have equal block counts, and equal resample counts if any."""
    influence_a = a.influence[metric]
    influence_b = b.influence.get(metric, influence_a)
    resample_counts = {len(influence_a.resampled), len(influence_b.resampled)} - {0}
    return len(influence_a.units) == len(influence_b.units) and len(resample_counts) < 2


def is_partial(report: Report) -> bool:
    """Return whether some gold cases were excluded from the score."""
    return bool(report.counts.excluded or _get_limit_messages(report))


def _get_excluded_ids(report: Report) -> set[str]:
    return {
        finding.case
        for finding in report.findings
        if finding.check == "cohort.excluded" and finding.case
    }


def _get_limit_messages(report: Report) -> list[str]:
    """Return the `cohort.limit` messages, which identify a sample of cases by its hash."""
    return [finding.message for finding in report.findings if finding.check == "cohort.limit"]


def _count_case_groups(report: Report) -> Counter[tuple[str, str]]:
    return Counter((case.id, case.group) for case in report.cases)


def iter_comparison_warnings(runs: dict[str, Report], metric: str) -> Iterator[Finding]:
    """Yield findings that do not prevent the comparison but may explain a difference."""
    conditions = {name: report.condition or "none" for name, report in runs.items()}
    repeats = {name: str(report.counts.repeats) for name, report in runs.items()}
    yield from _report_if_unequal("compare.condition", "blinding condition", conditions)
    yield from _report_if_unequal("compare.repeats", "number of repeats", repeats)
    structured = {
        name: report.meta["structured_output"]
        for name, report in runs.items()
        if "structured_output" in report.meta
    }
    yield from _report_if_unequal("compare.structured_output", "structured output", structured)
    for name, report in runs.items():
        for check, message in iter_run_warnings(report, metric, list(report.metrics)):
            yield Finding(check=f"compare.{check}", severity="warning", message=message, path=name)


def _report_if_unequal(check: str, subject: str, values: dict[str, str]) -> Iterator[Finding]:
    if len(set(values.values())) > 1:
        details = listing((f"{name} has {value}" for name, value in values.items()), 20)
        yield Finding(check=check, severity="note", message=f"the {subject} differs: {details}")


def iter_run_warnings(
    report: Report, metric: str, displayed_metrics: Sequence[str]
) -> Iterator[tuple[str, str]]:
    """Yield a (check name, message) pair for each warning about one run, and for its limits."""
    missing = report.counts.missing
    invalid = report.counts.invalid
    bound = report.metrics.get(report.primary, report.metrics[metric]).lower_bound
    if report.example:
        yield "example", "it is the bundled example, not a real model's result"
    if missing or invalid:
        yield "unanswered", f"{missing:,} missing and {invalid:,} invalid count as wrong"
    for limit in get_limits(report):
        is_notable = limit.may_inflate or limit.kind in ("partial", "ungraded")
        if is_notable and any(limit.applies_to(name) for name in displayed_metrics):
            yield limit.kind, limit.message
    if bound and bound.cases:
        yield "doubt", f"some cases could not be judged in full; see also {bound.metric}"
