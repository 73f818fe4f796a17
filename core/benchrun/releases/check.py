"""The `check` command."""

import os
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

from msgspec import UNSET, UnsetType

from benchrun.api.validate import compute_outcomes
from benchrun.benchmarks.job import add_judge_settings
from benchrun.benchmarks.outputs import create_writer
from benchrun.benchmarks.plugin import PluginLike
from benchrun.config.release_file import ACCEPTED_FILE, LOCK_FILE, RELEASE_FILE, is_release_path
from benchrun.data_checks.embeddings import Embedder
from benchrun.datatypes.checks import Check
from benchrun.datatypes.findings import UsageError, filter_failures, sort_findings
from benchrun.hooks.checks import get_builtin_checks
from benchrun.hooks.manager import PluginManager
from benchrun.output.locking import lock_directory
from benchrun.output.writing import write_output
from benchrun.parallel.mapping import Workers
from benchrun.readers.sources import Outputs, PathLike, get_input_paths, list_corpus_files
from benchrun.releases.checker import CheckResults, ReleaseChecker
from benchrun.releases.git import resolve_revision
from benchrun.releases.open_release import OpenRelease
from benchrun.releases.selection import select_checks
from benchrun.results.redaction.scope import (
    protect_private_gold,
)
from benchrun.results.release_check import Assumed, Leakage, ReleaseCheck, ReleaseInfo


@protect_private_gold
def check(
    folder: PathLike | Sequence[PathLike] = ".",
    *,
    plugin: PluginLike | None = None,
    answer: str | None = None,
    config: str | None = None,
    select: str | None = None,
    accept: str | None = None,
    base: str | None = None,
    allow_unfrozen: bool = False,
    write_config: bool = False,
    output: Outputs = None,
    format: str | None = None,
    force: bool = False,
    corpus: PathLike | Sequence[PathLike] = (),
    embeddings: str | None = None,
    strict: bool = False,
    judge: str | None = None,
    judge_base_url: str | None = None,
    judge_parameters: Mapping[str, Any] | None = None,
    judge_api_key_env: str | None = None,
    grades: PathLike | None = None,
    grader_settings: Mapping[str, Any] | None = None,
    sandbox: str | None = None,
    jobs: int = 1,
    scheduler: str | None = None,
    private: bool = False,
    show_private: bool = False,
) -> ReleaseCheck:
    """Run every check of a release: its gold, defects in its data, leakage, and its lock.

    A defect in the data is a finding and not an exception, so test the result's `ok`. Data that
    has no `release.yaml` is checked too, and the result's `assumed` lists the inferred settings.

    Args:
        folder: The release directory or its `release.yaml`; a data directory, such as a Hugging
            Face repository; or a data file, or a list with one file for each split, in order.
        plugin: A benchmark to use instead of the declared or inferred one.
        answer: The field that holds the answers, in data that has no `release.yaml`.
        config: The only configuration of a Hugging Face repository to check. By default, all are.
        select: An expression over the names of the checks to run, such as `"leakage and not
            similar"`, as for `-k`. The other checks are listed as not checked.
        accept: A reason. The current findings are recorded with it in `release.accepted.json`, and
            no longer fail.
        base: A git revision. A case, a rule or the lock that changed since then fails, and so does
            a weakened `release.yaml`, unless the version rose.
        allow_unfrozen: With `base`, allow changes to a version that has no lock there.
        write_config: Save the inferred `benchmark.yaml` and `release.yaml` beside the data.
        output: A file or several to write. Each suffix selects a format; `-` is standard output.
        format: The format for standard output, and for a file without a suffix.
        force: Replace an existing output even if it may hold a user's work.
        corpus: Files, globs or directories of external text to search for the cases' wording.
        embeddings: A sentence-embedding model in ONNX format, as a directory or a hub repository,
            for detecting paraphrases. It needs the `embeddings` extra.
        strict: Fail on warnings too.
        judge: The model that grades `judge`, `rubric` and `pairwise` metrics, as `PROVIDER:MODEL`.
        judge_base_url: The URL of the judge's server.
        judge_parameters: Extra fields for each request to the judge, such as `temperature`.
        judge_api_key_env: The environment variable that holds the key of the judge's server.
        grades: The directory of the grade cache. By default, `.benchrun_cache`.
        grader_settings: The command-level settings of graders, by name.
        sandbox: Where `code_tests` runs programs: `bubblewrap`, `wasm`, or `none` for no isolation.
            By default, the first of `bubblewrap` and `wasm` that works.
        jobs: The number of processes that scan the corpus.
        scheduler: The address of a Dask scheduler whose workers scan it instead.
        private: Treat every split as private, even if no `release.yaml` says so.
        show_private: Do not redact private gold.

    Returns:
        The findings, the outcome of each check, and which kinds of leakage were looked for.

    Raises:
        UsageError: If `release.yaml` is invalid, a file cannot be opened or written, or `base` is
            not a commit.
        DataError: If a file of the corpus cannot be read as text, if no benchmark can be
            inferred, or if `accept` is set and a record is invalid.

    Example:
        >>> _ = benchrun.new("demo", yaml_only=True)
        >>> result = benchrun.check("demo/example")
        >>> result.ok, result.release.splits
        (True, {'test': 12})
    """
    workers = Workers(jobs, scheduler)
    paths = get_input_paths(folder)
    if accept is not None:
        _check_accept_arguments(accept, private=private, show_private=show_private)

    releases, assumed = _open_releases(paths, plugin, answer, config, accept)
    grader_settings = add_judge_settings(
        grader_settings, judge, judge_base_url, judge_parameters, judge_api_key_env
    )
    for opened in releases:
        opened.job = opened.job.configure_grading(grades, grader_settings, sandbox=sandbox)
    release = releases[0].release
    job = releases[0].job
    revision = None if base is None else resolve_revision(base, release.file.parent)
    if write_config:
        _check_config_targets(assumed, len(releases), force=force)

    corpus_paths = [corpus] if isinstance(corpus, str | os.PathLike) else corpus
    corpus_sources = [file for path in corpus_paths for file in list_corpus_files(path)]
    config_files = [
        release.file.with_name(name) for name in (release.file.name, LOCK_FILE, ACCEPTED_FILE)
    ]
    split_paths = [paths for opened in releases for paths in opened.release.paths.values()]
    write = create_writer(
        job.plugin,
        ReleaseCheck.kind,
        output,
        format,
        *config_files,
        *split_paths,
        *(source.path for source in corpus_sources),
        force=force,
    )

    embedder = Embedder(embeddings) if embeddings else None
    # A concurrent `freeze` must not end between reading the lock and accepting "no lock yet".
    with lock_directory(release.file.parent) if accept else nullcontext():
        checkers = [
            ReleaseChecker(
                opened,
                corpus_sources,
                embedder,
                workers,
                base_revision=revision,
                allow_unfrozen=allow_unfrozen,
            )
            for opened in releases
        ]
        if select:
            _apply_selection(select, checkers)
        results = _merge_results([checker.run(accept) for checker in checkers])
    outcomes = compute_outcomes(results.checks, results.findings, results.is_complete)
    if write_config and assumed:
        for name, text in assumed.files.items():
            write_output(name, [text])
        assumed = replace(assumed, is_written=True)

    result = ReleaseCheck(
        format="benchrun.findings/1",
        benchmark=job.info,
        extensions=job.plugin.manager.extension_labels,
        inputs=results.inputs,
        ok=not filter_failures(results.findings, strict=strict),
        strict=strict,
        cases=sum(results.sizes.values()),
        checks=compute_outcomes(results.deselected, [], is_complete=False) | outcomes,
        findings=results.findings,
        release=ReleaseInfo(
            path=paths[0] if assumed else str(release.file),
            version=release.version,
            splits=results.sizes,
        ),
        waived=results.waived,
        leakage=results.leakage,
        assumed=assumed,
        base=results.base or UNSET,
        summaries=_get_plugin_summaries(job.plugin.manager) or UNSET,
    )
    write(result)
    return result


def _check_accept_arguments(reason: str, *, private: bool, show_private: bool) -> None:
    """Raise `UsageError` if `--accept` has no reason, or is combined with a privacy option."""
    if not reason.strip():
        raise UsageError("--accept requires a non-empty reason, which is saved with the findings")
    if private or show_private:
        raise UsageError("--accept cannot be combined with --private or --show-private")


def _apply_selection(expression: str, checkers: Sequence[ReleaseChecker]) -> None:
    names = dict.fromkeys(name for checker in checkers for name in checker.enabled_names)
    selected_names = select_checks(expression, list(names))
    for checker in checkers:
        checker.deselect_checks(selected_names)


def _check_config_targets(assumed: Assumed | UnsetType, config_count: int, *, force: bool) -> None:
    """Raise `UsageError` unless `--write-config` has one configuration and replaces no file."""
    if not assumed:
        raise UsageError(
            f"--write-config is for data with no {RELEASE_FILE}, but this is a release"
        )
    if config_count > 1:
        raise UsageError(
            f"--write-config saves one configuration of {config_count}; add --config NAME"
        )
    for name in assumed.files:
        if os.path.lexists(name) and not force:
            raise UsageError(f"--write-config would replace {name}; move it, or pass --force")


def _get_plugin_summaries(manager: PluginManager) -> dict[str, str]:
    """Return the summaries that a renderer could not look up, as for a saved result."""
    checks = manager.collect("benchrun_checks", Check)
    return {check.name: check.summary for check in checks if check.name not in get_builtin_checks()}


def _open_releases(
    paths: list[str],
    plugin: PluginLike | None,
    answer: str | None,
    config: str | None,
    accept: str | None,
) -> tuple[list[OpenRelease], Assumed | UnsetType]:
    """Open the release, or infer one for each configuration of data without a `release.yaml`."""
    if not paths:
        raise UsageError("expected a directory or data files, got no paths")
    if len(paths) == 1 and is_release_path(Path(paths[0])):
        if answer is not None or config is not None:
            hint = "to ignore that file, pass the data files directly"
            raise UsageError(f"--answer and --config are for data with no {RELEASE_FILE}; {hint}")
        return [OpenRelease(paths[0], plugin)], UNSET
    if accept is not None:
        hint = "first save the YAML with `check --write-config`"
        raise UsageError(f"--accept records findings beside a {RELEASE_FILE}; {hint}")
    # Imported lazily, because a declared release needs no inference.
    from benchrun.releases.inferred import infer_releases

    releases, assumed = infer_releases(paths, plugin, answer, config)
    return list(releases), assumed


def _merge_results(results: list[CheckResults]) -> CheckResults:
    """Merge the results of all configurations of a repository."""
    if len(results) == 1:
        return results[0]

    checked: dict[str, str] = {}
    reasons: dict[str, str] = {}
    check_names: list[str] = []
    for result in results:
        checked.update(result.leakage.checked)
        reasons.update(result.leakage.not_checked)
        check_names.extend(result.checks)

    # A leakage check that ran in any configuration is not reported as skipped.
    findings = []
    for result in results:
        for finding in result.findings:
            if finding.severity != "skipped" or finding.check not in checked:
                findings.append(finding)

    return CheckResults(
        checks=list(dict.fromkeys(check_names)),
        findings=sort_findings(findings),
        sizes={split: size for result in results for split, size in result.sizes.items()},
        inputs={split: info for result in results for split, info in result.inputs.items()},
        leakage=Leakage(
            checked=checked,
            not_checked={name: reason for name, reason in reasons.items() if name not in checked},
        ),
        deselected=[name for result in results for name in result.deselected],
        is_complete=all(result.is_complete for result in results),
    )
