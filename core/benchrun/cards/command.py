"""The `card` command."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from benchrun.benchmarks.plugin import PluginLike
from benchrun.cards import croissant, readme
from benchrun.cards.content import collect_content
from benchrun.cards.files import SplitFiles, inspect_split, list_split_files
from benchrun.config.release_file import RELEASE_FILE
from benchrun.datatypes.findings import Finding, UsageError
from benchrun.datatypes.values import listing
from benchrun.output.guard import read_existing
from benchrun.output.writing import STDOUT, check_targets, plan_outputs, write_output
from benchrun.readers.shards import is_metadata_file
from benchrun.readers.sources import Outputs, PathLike, open_source
from benchrun.releases.check import check
from benchrun.releases.open_release import OpenRelease
from benchrun.results.card import CardContent
from benchrun.results.redaction.scope import (
    protect_private_gold,
)


@dataclass(frozen=True, kw_only=True)
class Card:
    """A benchmark card, in both formats. Paths in it are relative to the release directory.

    Args:
        readme: The text of a Hugging Face `README.md`.
        croissant: The Croissant document.
        missing: The keys that the maintainer has not supplied, such as `"license"`.
        findings: What the maintainer should know before publishing the card.

    Example:
        >>> _ = benchrun.new("demo", yaml_only=True)
        >>> benchrun.card("demo/example").croissant["recordSet"][0]["name"]
        'test'
    """

    readme: str = field(repr=False)
    croissant: dict[str, Any] = field(repr=False)
    missing: list[str]
    findings: list[Finding]


@protect_private_gold
def card(
    folder: PathLike = ".",
    *,
    plugin: PluginLike | None = None,
    output: Outputs = None,
    force: bool = False,
    corpus: PathLike | Sequence[PathLike] = (),
    embeddings: str | None = None,
) -> Card:
    """Make a release's benchmark card, with the findings of `check`, baselines and resolution.

    If the release fails `check`, the card states that.

    Args:
        folder: The release directory, or its `release.yaml`.
        plugin: A benchmark to use instead of the one in `release.yaml`, such as a `.py` file.
        output: A file or several to write: `.md` for a Hugging Face README, and `.json` or
            `.jsonld` for Croissant. `-` writes the README to standard output.
        force: Replace an existing output even if it may hold a user's work.
        corpus: External text to search for leaks, as in `check`.
        embeddings: An embedding model for finding paraphrases, as in `check`.

    Returns:
        The card, and what is missing from it.

    Raises:
        DataError: If a split is invalid.
        UsageError: If an output would replace anything that benchrun did not write. No file is
            written in that case.

    Example:
        >>> _ = benchrun.new("demo", yaml_only=True)
        >>> result = benchrun.card("demo/example", output="demo/example/croissant.json")
        >>> "license" in result.missing, "## Baselines" in result.readme
        (True, True)
    """
    release_path = _resolve_release_path(folder)
    open_release = OpenRelease(release_path, plugin)
    private_splits = [
        name for name in open_release.release.splits if name in open_release.private_splits
    ]
    open_release.release = replace(open_release.release, private=tuple(private_splits))
    release_directory = open_release.release.file.parent

    outputs = _plan_outputs(open_release, output)
    existing = {name: _read_existing(name, format, force=force) for name, format in outputs.items()}

    check_result = check(release_path, plugin=plugin, corpus=corpus, embeddings=embeddings)
    content = collect_content(open_release, check_result)
    splits = list(_iter_public_splits(open_release, content))
    text = readme.render_card(content)
    findings = list(_iter_findings(content, splits))

    # Render every output first, so that no file is written if one is rejected.
    texts = {}
    for name, format in outputs.items():
        base_directory = release_directory if name == STDOUT else Path(name).parent.resolve()
        if format != "markdown":
            document = croissant.build_croissant(content, text, splits, base_directory)
            texts[name] = croissant.dump_json(document)
            continue
        # The hub cannot follow a path out of a repository.
        if not release_directory.is_relative_to(base_directory):
            base_directory = release_directory
            message = f"paths are relative to the release directory, so publish it from {folder}"
            findings.append(_make_note("paths", message, name))
        keys = readme.build_front_matter(content, splits, base_directory)
        texts[name], conflicting_keys = readme.merge_readme(keys, text, name, existing[name])
        if conflicting_keys:
            message = f"kept the existing {listing(conflicting_keys)} in the front matter; "
            findings.append(_make_note("keys", message + "delete it to use benchrun's value", name))
    for name, output_text in texts.items():
        write_output(name, [output_text])

    front_matter = readme.build_front_matter(content, splits, release_directory)
    readme_text, _ = readme.merge_readme(front_matter, text)
    return Card(
        readme=readme_text,
        croissant=croissant.build_croissant(content, text, splits, release_directory),
        missing=list(content.missing),
        findings=findings,
    )


def _resolve_release_path(path: PathLike) -> Path:
    """Return `path` as an absolute path. Raise if it is a directory without a `release.yaml`."""
    release_path = Path(path)
    if not release_path.is_dir():
        return release_path.parent.resolve() / release_path.name
    if not (release_path / RELEASE_FILE).exists():
        hint = f"`benchrun check {path} --write-config` saves one to start from"
        raise UsageError(f"{path} has no {RELEASE_FILE}, which a card requires; {hint}")
    return release_path.resolve()


def _plan_outputs(open_release: OpenRelease, output: Outputs) -> dict[str, str]:
    release = open_release.release
    input_files = [release.file, open_release.lock_file, *open_release.job.plugin.list_files()]
    outputs = plan_outputs(output, None, input_files, ["markdown", "json", "jsonld"], "markdown")
    # A README.md or a croissant.json may be next to a split's shards, and is never read as one.
    check_targets([name for name in outputs if not is_metadata_file(name)], release.paths.values())
    return outputs


def _read_existing(name: str, format: str, *, force: bool) -> str:
    """Return the text to merge an output into. `force` discards text that it cannot keep."""
    try:
        return _read_replaceable(name, format)
    except UsageError as error:
        if force:
            return ""
        raise UsageError(f"{error.message}\nTo replace the whole file, use --force.") from error


def _read_replaceable(name: str, format: str) -> str:
    """Return the text that an output would replace. Raise if benchrun may not replace it."""
    text = read_existing(name)
    if text is None:
        raise UsageError(f"{name} exists, and is not UTF-8; choose another name")
    if format == "markdown":
        readme.merge_readme({}, "", name, text)
    elif text.strip():
        croissant.require_replaceable(name, text)
    return text


def _iter_public_splits(open_release: OpenRelease, content: CardContent) -> Iterator[SplitFiles]:
    """Yield the files of each public split that shares no file with a non-public split."""
    release = open_release.release
    present_splits = [
        split for split in content.splits if not release.find_missing_paths(split.name)
    ]
    sources = {
        split.name: open_source(release.paths[split.name], "gold") for split in present_splits
    }

    files: dict[str, set[Path]] = {}
    for name, source in sources.items():
        files[name] = {file.resolve() for file in list_split_files(source)}

    non_public_files: set[Path] = set()
    for split in present_splits:
        if split.access != "public":
            non_public_files.update(files[split.name])

    for split in present_splits:
        if non_public_files.isdisjoint(files[split.name]):
            yield inspect_split(
                split.name, sources[split.name], split.cases or 0, open_release.job.benchmark
            )


def _iter_findings(content: CardContent, splits: Sequence[SplitFiles]) -> Iterator[Finding]:
    if not content.ok:
        message = "the release fails the gate, and the card states that; run `benchrun check`"
        yield Finding(check="card.gate", severity="warning", message=message)
    if content.missing:
        yield _make_note("missing", f"the card lists as missing: {listing(content.missing)}")
    public_splits = {split.name: split for split in splits}
    for split in content.splits:
        if split.name not in public_splits and split.resolution:
            message = f"{split.name} has files with private or restricted cases, so the card "
            yield _make_note("files", message + "omits them; do not upload them")
    for name, files in public_splits.items():
        if not files.parts:
            message = f"the files of {name} do not have one portable record per case, so it has "
            yield _make_note("files", message + "no config and no record set")
        elif not readme.has_config(files):
            yield _make_note(
                "files", f"the hub cannot load the records of {name}, so it has no config"
            )


def _make_note(name: str, message: str, path: str | None = None) -> Finding:
    return Finding(check=f"card.{name}", severity="note", message=message, path=path)
