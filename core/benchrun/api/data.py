"""The commands that write a release directory: `build` and `download`."""

import shutil
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from benchrun.api.validate import validate
from benchrun.benchmarks.job import Job, create_job
from benchrun.benchmarks.plugin import PluginLike
from benchrun.config.release_file import RELEASE_FILE, read_release
from benchrun.datatypes.benchmark import Published
from benchrun.datatypes.findings import (
    DataError,
    Finding,
    PluginError,
    UsageError,
    filter_failures,
    sort_findings,
)
from benchrun.datatypes.records import File, is_inside
from benchrun.datatypes.relative_paths import format_relative_path
from benchrun.datatypes.values import show
from benchrun.extras import import_optional
from benchrun.hooks.discovery import find_entry_points
from benchrun.output.data_files import dump_compact_json, render_json, serialize_records
from benchrun.output.writing import check_targets, copy_directory, write_output
from benchrun.readers.sources import Input, PathLike, open_source

DOWNLOAD_FILE = "download.json"


@dataclass(frozen=True, kw_only=True)
class Dataset:
    """A release directory that `build`, `download` or `split` has written.

    Args:
        folder: The directory, which contains a `release.yaml`.
        splits: The path of each split's gold.
        cases: The number of cases in each split.
        findings: Warnings and notes from validating the splits.
        revision: The commit that was downloaded, for `download`.

    Example:
        >>> from pathlib import Path
        >>> _ = Path("benchmark.yaml").write_text('''
        ... name: sums
        ... version: "1"
        ... visible: [question]
        ... metrics: {accuracy: {type: numeric_match, gold: sum, prediction: answer}}
        ... ''')
        >>> gold = [{"id": n, "question": f"{n} + 1", "sum": n + 1} for n in range(10)]
        >>> halves = {"train": 0.5, "test": 0.5}
        >>> benchrun.split("benchmark.yaml", gold, "release", ratios=halves).cases
        {'train': 5, 'test': 5}
    """

    folder: Path
    splits: dict[str, Path]
    cases: dict[str, int]
    findings: list[Finding]
    revision: str | None = None


def build(
    plugin: PluginLike,
    source: Input,
    output: PathLike,
    *,
    options: Mapping[str, Any] | None = None,
    force: bool = False,
) -> Dataset:
    """Build a release from source material, with the plugin's hook `benchrun_build`.

    Args:
        plugin: An installed benchmark's name, or the path of a `benchmark.yaml` or its directory.
        source: The source material, as a file, a directory or an iterable of dicts.
        output: The release directory to write.
        options: Values for the benchmark's `build_options`.
        force: Replace existing files whose content differs.

    Returns:
        The release that was written.

    Raises:
        DataError: The source or the result is not valid. Nothing is written.
        UsageError: The benchmark cannot be built, or a file exists and `force` is false.

    Example:
        This needs an installed plugin that has the hook, and its source material.

        >>> dataset = benchrun.build("my-benchmark", "source/", "release")  # doctest: +SKIP
        >>> benchrun.validate("my-benchmark", dataset.splits["test"]).ok  # doctest: +SKIP
        True

        A benchmark without the hook raises an error.

        >>> _ = benchrun.new("demo", yaml_only=True)
        >>> try:
        ...     benchrun.build("./demo", "source/", "release")
        ... except benchrun.UsageError as error:
        ...     print(error)
        demo is not built from source material
    """
    job = create_job(plugin, options, building=True)
    if not job.plugin.implements("benchrun_build"):
        raise UsageError(f"{job.benchmark.name} is not built from source material")
    source_input = open_source(source, "source")
    output_directory = Path(output)
    # Build in a temporary directory, so that a failed build leaves the output untouched.
    with tempfile.TemporaryDirectory(prefix="benchrun-") as staging_directory:
        findings = []
        names = []
        for item in job.plugin.build_release(source_input, job.context):
            if isinstance(item, Finding):
                findings.append(item)
            elif not filter_failures(findings):
                names.append(item.name)
                write_file(Path(staging_directory), item)
        if errors := filter_failures(findings):
            raise DataError(f"cannot build from {source_input.name}", errors)
        if RELEASE_FILE not in names:
            raise PluginError(f"the plugin {job.plugin.name} built no {RELEASE_FILE}")
        dataset = validate_dataset(plugin, Path(staging_directory), output_directory)
        if errors := filter_failures(dataset.findings):
            raise DataError(f"the release built from {source_input.name} is not valid", errors)

        for name in names:
            target = output_directory / name
            check_targets([str(target)] if target.exists() else [], [source_input.path])
        copy_directory(Path(staging_directory), output_directory, force=force)
    return replace(dataset, findings=sort_findings(findings + dataset.findings))


def download(
    plugin: PluginLike, folder: PathLike, *, revision: str | None = None, force: bool = False
) -> Dataset:
    """Download a benchmark's published data, record its revision and validate it.

    This needs the `hub` extra.

    Args:
        plugin: An installed benchmark's name, or the path of a `benchmark.yaml` or its directory.
        folder: The release directory to write.
        revision: A commit, branch or tag. By default, the benchmark's pinned one, else the newest.
        force: Replace existing files whose content differs.

    Returns:
        The release that was written, with the commit as its `revision`.

    Raises:
        DataError: The data is not valid. The files are kept, and may still be scored.
        UsageError: The benchmark declares no published data, or the download failed.

    Example:
        This needs the network, and a benchmark that declares where it is `published`.

        >>> dataset = benchrun.download("my-benchmark", "data")  # doctest: +SKIP
        >>> benchrun.validate("my-benchmark", dataset.splits["test"]).ok  # doctest: +SKIP
        True

        Any other benchmark raises an error.

        >>> _ = benchrun.new("demo", yaml_only=True)
        >>> try:
        ...     benchrun.download("./demo", "data")
        ... except benchrun.UsageError as error:
        ...     print(error)
        demo declares no published data
    """
    job = create_job(plugin)
    target = Path(folder)
    published = job.benchmark.published
    if published is None:
        raise UsageError(f"{job.benchmark.name} declares no published data")
    with tempfile.TemporaryDirectory(prefix="benchrun-") as staging_directory:
        staging_path = Path(staging_directory)
        commit = _download_snapshot(published, revision or published.revision, staging_path)
        record = {
            "format": "benchrun.download/1",
            "repository": published.repository,
            "revision": commit,
        }
        write_file(staging_path, File(DOWNLOAD_FILE, render_json(record)))
        write_file(staging_path, make_release_file(job, target, published.splits))
        copy_directory(staging_path, target, force=force)

    dataset = replace(validate_dataset(plugin, target, target), revision=commit)
    if errors := filter_failures(dataset.findings):
        raise DataError(f"revision {commit} is now in {target}, but it is not valid", errors)
    return dataset


def make_release_file(
    job: Job,
    directory: Path,
    splits: Mapping[str, str],
    expect: Mapping[str, int] | None = None,
    *,
    is_private: bool = False,
) -> File:
    """Make the `release.yaml` for `directory`. An uninstalled benchmark is referenced by path."""
    plugin = job.plugin.name
    if not job.benchmark.file.exists():
        raise UsageError("a release must name its benchmark; save the dict as a benchmark.yaml")
    if plugin not in find_entry_points():
        plugin = format_relative_path(directory.resolve(), job.benchmark.file.resolve())
    keys: dict[str, object] = {
        "plugin": plugin,
        "version": job.benchmark.version,
        "splits": splits,
        "expect": expect,
    }
    keys["private"] = list(splits) if is_private else None

    # JSON is valid YAML.
    lines = [f"{key}: {dump_compact_json(value)}\n" for key, value in keys.items() if value]
    return File(RELEASE_FILE, "".join(lines))


def write_file(directory: Path, file: File) -> None:
    path = directory / file.name
    content = file.content
    if isinstance(content, str):
        write_output(str(path), [content])
    else:
        write_output(str(path), serialize_records(content, "jsonl"))


def validate_dataset(
    plugin: PluginLike, directory: Path, final_directory: Path, *, show_private: bool = False
) -> Dataset:
    """Validate the release in `directory`, reporting paths as if it were in `final_directory`."""
    splits = {}
    case_counts = {}
    findings = []
    release = read_release(directory)
    for name, gold in release.paths.items():
        splits[name] = final_directory / gold[0].relative_to(directory)
        if release.find_missing_paths(name):
            message = f"file of the split {name} not found"
            findings.append(Finding(check="gold.file", message=message, path=str(splits[name])))
            continue
        validation = validate(plugin, gold, show_private=show_private)
        case_counts[name] = validation.cases
        for finding in validation.findings:
            path = finding.path
            if path:
                path = path.replace(str(directory), str(final_directory), 1)
            findings.append(replace(finding, path=path))
    return Dataset(
        folder=final_directory, splits=splits, cases=case_counts, findings=sort_findings(findings)
    )


def _download_snapshot(published: Published, revision: str | None, directory: Path) -> str:
    """Copy one commit's files into `directory`, and return the commit hash.

    The files go through the hub's cache, so that an interrupted download resumes.
    """
    hub = import_optional("huggingface_hub", "hub", "downloading")
    repository = published.repository
    try:
        api = hub.HfApi()
        info = api.dataset_info(repository, revision=revision)
        # `info.siblings` may be empty or truncated for a large repository. The tree is paged.
        all_names = api.list_repo_files(repository, repo_type="dataset", revision=info.sha)
        names = list(
            hub.utils.filter_repo_objects(all_names, allow_patterns=published.files or None)
        )
        for name in names:
            if not is_inside(directory, directory / name):
                raise DataError(
                    f"{repository} lists {show(name, 200)}, which is outside the output directory"
                )
        for name in names:
            cached = hub.hf_hub_download(repository, name, repo_type="dataset", revision=info.sha)
            (directory / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(cached, directory / name)
    except DataError:
        raise
    except Exception as error:  # the client's errors share no narrower base
        reason = " ".join(str(error).split()) or type(error).__name__
        revision_suffix = f" at {revision}" if revision else ""
        raise UsageError(f"cannot download {repository}{revision_suffix}: {reason}") from error
    return str(info.sha)
