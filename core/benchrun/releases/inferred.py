"""Opens data that has no `release.yaml`, and reports the inferred configuration."""

import io
import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from ruamel.yaml import YAML

from benchrun.autodetect.draft import Draft, has_renamed_answer, infer_draft
from benchrun.autodetect.inputs import infer_visibility
from benchrun.autodetect.layouts import Layout, detect_layout
from benchrun.autodetect.repository import (
    Splits,
    find_split_keyword,
    group_files_by_split,
    read_repository,
)
from benchrun.autodetect.sample import read_sample
from benchrun.benchmarks.gold import load_gold
from benchrun.benchmarks.job import create_job
from benchrun.benchmarks.plugin import PluginLike, load_plugin
from benchrun.config.release_file import RELEASE_FILE, Release
from benchrun.data_checks.leakage.text import TEXT_CHECK
from benchrun.data_checks.text_fields import find_text_fields
from benchrun.datatypes.benchmark import ROW
from benchrun.datatypes.fields import select_fields
from benchrun.datatypes.findings import UsageError
from benchrun.datatypes.values import Data, format_unknown_name, listing, lookup, show
from benchrun.hooks.discovery import find_entry_points
from benchrun.readers.paths import expand_path, list_files
from benchrun.readers.shards import select_data_files
from benchrun.readers.sources import open_source
from benchrun.releases.open_release import OpenRelease
from benchrun.results.redaction.scope import (
    must_redact,
    resolve_privacy,
)
from benchrun.results.release_check import Assumed
from benchrun.validation.gold import Gold

BENCHMARK_FILE = "benchmark.yaml"


class InferredRelease(OpenRelease):
    """A release built from data files. If `plugin` is `None`, the benchmark is inferred too.

    `prefix` is prepended to each split name, to distinguish the splits of different configurations.
    """

    def __init__(
        self, splits: Splits, plugin: PluginLike | None, answer: str | None, prefix: str
    ) -> None:
        self._prefix = prefix
        self.facts: dict[str, str] = {}
        self.declaration: Data = {}
        self._unlabelled_splits: list[str] = []
        self._checks: Data = {}
        paths = {prefix + name: tuple(split_paths) for name, split_paths in splits.items()}
        self.directory = _find_common_directory(
            [path for split_paths in paths.values() for path in split_paths]
        )
        for split_paths in paths.values():
            resolve_privacy(split_paths)
        if plugin is None:
            plugin = self._infer_declaration(paths, answer)
        file = self.directory / RELEASE_FILE
        release = Release(file=file, plugin="", version="", splits=tuple(paths), paths=paths)
        release = replace(release, checks=self._checks)
        super().__init__(release, plugin)

    def _infer_declaration(self, paths: dict[str, tuple[Path, ...]], answer: str | None) -> Data:
        samples = {
            name: read_sample(open_source(split_paths, "gold"))
            for name, split_paths in paths.items()
        }
        layout = detect_layout(list(samples.values()), answer)
        if layout:
            samples = {name: layout.apply(sample) for name, sample in samples.items()}
            draft = layout.infer_draft(list(samples.values()))
        else:
            draft = infer_draft(list(samples.values()), answer)

        visible, hidden = infer_visibility(draft)
        if layout:
            visible = list(dict.fromkeys([*layout.visible, *visible]))
            hidden = {name: hidden[name] for name in hidden if name not in visible} | layout.hidden

        self._unlabelled_splits = []
        for name, sample in samples.items():
            answers = (lookup(record, draft.answer) for record in sample.records)
            has_no_answers = all(value in (None, []) for value in answers)
            if has_no_answers and not has_renamed_answer(sample, draft):
                self._unlabelled_splits.append(name)

        if len(paths) > 1 and _has_long_and_short_fields(draft, visible):
            self._checks[TEXT_CHECK] = "error"
        # The files may be different tasks, one with `Yes` and one with `yes`.
        if draft.has_shards:
            self._checks["gold.labels"] = "note"
        self.declaration = _build_declaration(_infer_benchmark_name(self.directory), draft, visible)
        self.facts = dict(
            _describe_draft(draft, layout, visible, hidden, is_answer_explicit=answer is not None)
        )
        return self.declaration

    def copy_declaration(self, other: InferredRelease) -> None:
        """Take the inferred declaration of `other`, so that its unlabelled splits load here too."""
        self.declaration = other.declaration
        self._unlabelled_splits = other._unlabelled_splits

    def load_gold(self, split: str) -> Gold:
        """Load `split`. If it has no answers, as is common for test splits, load only inputs."""
        if split not in self._unlabelled_splits:
            return super().load_gold(split)
        answer = self.job.benchmark.answers[0].gold
        rules = self.declaration.get("extract", {}).get("gold", {})
        rules = {field: rule for field, rule in rules.items() if field != answer}
        declaration = self.declaration | {
            "metrics": {"grade": {"type": "value", "prediction": "grade"}},
            "extract": {"gold": rules},
        }
        return load_gold(create_job(declaration), open_source(self.release.paths[split], "gold"))

    def render_config_files(self) -> dict[str, str]:
        """Return the YAML files that would declare this release, as text by path."""
        directory = self.directory
        files = {}
        plugin = BENCHMARK_FILE
        if self.declaration:
            files[str(directory / BENCHMARK_FILE)] = _dump_yaml(self.declaration)
        elif self.job.plugin.name in find_entry_points():
            plugin = self.job.plugin.name
        else:
            plugin = _to_relative_path(self.job.benchmark.file, directory)

        splits = self._build_split_settings()
        settings: Data = {"plugin": plugin, "version": "1", "splits": splits}
        if private := [name for name in self.release.splits if name in self.redacted_splits]:
            private = [name.removeprefix(self._prefix) for name in private]
            settings["private"] = [name for name in private if name in splits]
        if self._checks:
            settings["checks"] = self._checks
        text = _dump_yaml(settings)
        if self._unlabelled_splits:
            text += (
                f"# Left out, since a release needs answers: {show(self._unlabelled_splits, 200)}\n"
            )
        files[str(self.release.file)] = text
        return files

    def _build_split_settings(self) -> Data:
        """Return `splits` for `release.yaml`: the relative paths of each split with answers."""
        splits: Data = {}
        for name, paths in self.release.paths.items():
            if name in self._unlabelled_splits:
                continue
            split = name.removeprefix(self._prefix)
            split_paths = _collapse_to_directory(split, paths, self.directory)
            names = [_to_relative_path(path, self.directory) for path in split_paths]
            splits[split] = names if len(names) > 1 else names[0]
        return splits


def infer_releases(
    paths: Sequence[str], plugin: PluginLike | None, answer: str | None, config: str | None
) -> tuple[list[InferredRelease], Assumed]:
    """Return a release for each configuration in `paths`, and a summary of the inference."""
    if plugin is not None and answer is not None:
        raise UsageError(
            "--answer cannot be combined with --plugin, which declares the answer field"
        )
    for name in paths:
        if name == "-" or Path(name).is_fifo():
            raise UsageError(f"{name} can be read only once; save it to a file, and check that")

    directory = Path(paths[0])
    # A plugin's loader defines the layout of its directory.
    has_loader = plugin is not None and load_plugin(plugin).implements("benchrun_load")
    if len(paths) > 1 or has_loader or not directory.is_dir():
        if config is not None:
            raise UsageError("--config requires a single directory that declares configurations")
        configs = {"": group_files_by_split(paths)}
        facts = {"splits": "each argument is one, in order"}
    else:
        configs, facts = _select_configs(directory, config)
        if plugin is None and answer is None and (directory / BENCHMARK_FILE).is_file():
            plugin = directory / BENCHMARK_FILE
            facts["benchmark"] = str(plugin)
    releases = {
        name: InferredRelease(splits, plugin, answer, f"{name}/" if len(configs) > 1 else "")
        for name, splits in configs.items()
    }
    first, *others = releases
    facts |= _merge_facts(releases)
    if others:
        facts["the YAML below"] = f"it is for {first}; --config NAME gives that of another"
    assumed = Assumed(facts=facts, files=releases[first].render_config_files())
    return list(releases.values()), assumed


def _select_configs(
    directory: Path, config_name: str | None
) -> tuple[dict[str, Splits], dict[str, str]]:
    """Return the configurations whose files exist, and the facts to report about them."""
    configs, origin, unread = read_repository(directory)
    if config_name is not None:
        if config_name not in configs:
            raise UsageError(format_unknown_name("configuration", config_name, list(configs)))
        configs = {config_name: configs[config_name]}
        unread = []
    # Users often download only some configurations of a large repository.
    present = {name: splits for name, splits in configs.items() if _has_existing_file(splits)}
    if not present:
        hint = "pass a release directory, or data files such as JSON, CSV or Parquet"
        raise UsageError(f"{directory} has no {RELEASE_FILE}, and no data file; {hint}")
    facts = {"splits": f"from {origin}"}
    if len(configs) > 1:
        facts["configurations"] = f"{listing(present)}, each checked on its own"
    missing = [name for name in configs if name not in present]
    for name, splits in present.items():
        for split, paths in list(splits.items()):
            if _has_existing_file({split: paths}):
                continue
            missing.append(f"{name}/{split}" if len(configs) > 1 else split)
            del splits[split]
    if missing:
        facts["not checked, since their files are absent"] = listing(missing)
    if unread:
        facts["not read"] = listing(unread)
    return present, facts


def _has_existing_file(splits: Splits) -> bool:
    patterns = (str(path) for paths in splits.values() for path in paths)
    return any(Path(expand_path(pattern)[0].file).exists() for pattern in patterns)


def _merge_facts(releases: dict[str, InferredRelease]) -> dict[str, str]:
    """Return each fact once, qualified by its configurations unless it applies to all."""
    configs_by_fact: dict[tuple[str, str], list[str]] = defaultdict(list)
    for config, release in releases.items():
        for fact in release.facts.items():
            configs_by_fact[fact].append(config)

    facts: dict[str, str] = {}
    for (name, value), configs in configs_by_fact.items():
        if len(configs) == len(releases):
            facts[name] = value
        else:
            facts[f"{name} in {listing(configs, 3)}"] = value
    return facts


def _build_declaration(name: str, draft: Draft, visible: list[str]) -> Data:
    # Repeated integers are classes, whose checks need a metric that compares labels.
    metric = "exact_match" if draft.labels else draft.metric_type
    declaration = {
        "name": name,
        "version": "1",
        "columns": draft.columns,
        "id": draft.id,
        "visible": visible,
        "choices": draft.choices[0] if len(draft.choices) == 1 else draft.choices,
        "extract": {"gold": draft.extract_gold} if draft.extract_gold else {},
        "metrics": {"score": {"type": metric, "gold": draft.answer, "prediction": "answer"}},
    }
    return {key: value for key, value in declaration.items() if value}


def _has_long_and_short_fields(draft: Draft, visible: list[str]) -> bool:
    inputs = [select_fields(record, visible) for record in draft.records]
    return 0 < len(find_text_fields(inputs, draft.choices)) < len(visible)


def _describe_draft(
    draft: Draft,
    layout: Layout | None,
    visible: list[str],
    hidden: dict[str, str],
    *,
    is_answer_explicit: bool,
) -> Iterator[tuple[str, str]]:
    """Yield the name and description of each inferred setting."""
    yield "id", "the row number" if draft.id == ROW else draft.id
    answer = draft.answer
    if layout:
        answer = layout.answer_description
    elif answer in draft.extract_gold:
        answer = f"what {answer} ends in"
    if not is_answer_explicit:
        answer += " (a guess; --answer FIELD names another)"
    yield "answer", answer
    choices = listing(draft.choices, 26)
    if layout and layout.choices:
        choices = layout.choices_description
    elif draft.choices and (rule := draft.extract_gold.get(draft.choices[0])):
        choices = f"the lettered lines of {rule['from']}"
    yield "choices", choices
    yield "visible", listing(visible, 50)
    if hidden:
        yield "hidden", listing((f"{field} ({reason})" for field, reason in hidden.items()), 50)
    if draft.warnings and not must_redact():  # a warning may quote an answer
        yield "doubts", listing(dict.fromkeys(draft.warnings), 2)


def _collapse_to_directory(split: str, paths: Sequence[Path], root: Path) -> Sequence[Path]:
    """Return the split's own directory if it reads exactly `paths`, so that new files are read."""
    for directory in paths[0].parents:
        if directory == root or not directory.is_relative_to(root):
            break
        if find_split_keyword(directory.name) == split or directory.name == split:
            names = [name.as_posix() for name in list_files(directory)]
            selected_names, _ = select_data_files(names, open_source(directory, "gold"))
            if {directory / name for name in selected_names} == set(paths):
                return [directory]
    return paths


def _find_common_directory(paths: Sequence[Path]) -> Path:
    """Return the deepest common directory, absolute only if the first path is absolute."""

    def get_directory(path: Path) -> Path:
        file, inner_path = expand_path(str(path))[0]
        parents = Path(str(path).removesuffix(f"#{inner_path}") if inner_path else path).parents
        for parent in parents:
            if parent.is_dir():
                return parent
        return Path(file).parent

    directories = list(map(get_directory, paths))
    common = os.path.commonpath([directory.absolute() for directory in directories])
    return Path(common if directories[0].is_absolute() else os.path.relpath(common))


def _infer_benchmark_name(directory: Path) -> str:
    for name in reversed(directory.absolute().parts[1:]):
        if name not in ("data", ".."):
            return name
    return "data"


def _to_relative_path(path: Path, directory: Path) -> str:
    return Path(os.path.relpath(path, directory)).as_posix()


def _dump_yaml(data: Data) -> str:
    yaml = YAML(typ="safe", pure=True)
    stream = io.StringIO()
    yaml.default_flow_style = None
    yaml.width = 10_000  # never wrap a line
    yaml.representer.sort_base_mapping_type_on_output = False
    yaml.dump(data, stream)
    return stream.getvalue()
