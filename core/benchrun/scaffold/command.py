"""The `new` command: writes a benchmark's directory from templates."""

import json
import re
import shlex
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from random import Random
from typing import Any

import jinja2

from benchrun.api.data import write_file
from benchrun.autodetect.code_tasks import draft_code_tests
from benchrun.autodetect.draft import Draft, infer_draft
from benchrun.autodetect.judged_draft import JUDGED_TYPES, draft_judged_metric
from benchrun.autodetect.sample import read_sample
from benchrun.autodetect.task_kinds import TaskKind, detect_task, find_problem_fields
from benchrun.datatypes.findings import DataError, UsageError
from benchrun.datatypes.records import File
from benchrun.datatypes.values import Data, show
from benchrun.hooks.discovery import find_entry_points
from benchrun.output.writing import copy_directory
from benchrun.readers.sources import Input, PathLike, open_source
from benchrun.results.redaction.scope import (
    build_disclosure_error,
    protect_private_gold,
    resolve_privacy,
)
from benchrun.scaffold.schemas import infer_schemas

EXAMPLE_CASES = 20
_TEMPLATES = Path(__file__).with_name("templates")
_NAME = re.compile(r"[A-Za-z][A-Za-z0-9]*([-_][A-Za-z0-9]+)*")
_TASK_DESCRIPTIONS: dict[TaskKind, str] = {
    "code": "{field} holds tests, in a layout for which code_tests needs your own `program`",
    "rubric": "{field} holds a rubric, but the type rubric needs a list of {{criterion, points}}",
    "function_calls": "{field} holds function calls or definitions, which need their own scorer",
    "free_text": "{field} holds free text; rouge_l, chrf and bleu measure only its word overlap",
    "no_reference": "it has no reference answer; the best candidate is {field}",
}


@dataclass(frozen=True, kw_only=True)
class Project:
    """A new benchmark's directory, its inferred settings, and the commands to try it with.

    Args:
        folder: The directory that was written.
        declaration: The path of its `benchmark.yaml`.
        id: The field that identifies a case, or `$row` if none does.
        answer: The field of gold that is scored.
        metric: The type of the metric that scores it.
        doubts: Warnings about the data and the inferred settings.
        hidden: The fields that a model will not see until they are listed under `visible`.
        commands: Shell commands that install, score and audit the benchmark.

    Example:
        >>> project = benchrun.new("tickets", yaml_only=True)
        >>> project.commands
        ['benchrun score --plugin ./tickets', 'benchrun audit --plugin ./tickets']
    """

    folder: Path
    declaration: Path
    id: str
    answer: str
    metric: str
    doubts: list[str]
    hidden: list[str]
    commands: list[str]


@protect_private_gold
def new(
    name: PathLike,
    *,
    data: Input | None = None,
    answer: str | None = None,
    yaml_only: bool = False,
    show_private: bool = False,
) -> Project:
    """Write a new benchmark, either around a small example or drafted from your own data.

    Args:
        name: The output directory, which must be absent or empty. It also names the benchmark.
        data: Gold to draft from, as a path or an iterable of dicts. The id, the answer, the metric
            and the schemas are inferred from its first 100,000 records.
        answer: The field of `data` to score, if it should not be inferred.
        yaml_only: Write a benchmark that needs no Python and no installing.
        show_private: Allow `data` to be private gold, of which the example gets a copy.

    Returns:
        The directory, the inferred settings, and the commands to try next.

    Raises:
        UsageError: If the name cannot be used, or `answer` is not a field of `data`. Also if
            no built-in metric suits `data`, unless `answer` is given.
        DataError: If `data` cannot be read, or has no answers.

    Example:
        >>> cases = [{"id": 1, "label": "yes"}, {"id": 2, "label": "no"}]
        >>> project = benchrun.new("demo", data=cases, yaml_only=True)
        >>> project.id, project.answer, project.metric
        ('id', 'label', 'exact_match')
    """
    directory = Path(name)
    _check_name(directory)
    if answer is not None and data is None:
        raise UsageError("--answer requires --from")
    if resolve_privacy(data):
        raise build_disclosure_error("copying cases from --from into the example")
    source = open_source(_TEMPLATES / "tickets.jsonl" if data is None else data, "gold")
    sample = read_sample(source)
    if sample.errors:
        raise DataError(f"cannot draft a benchmark from {source.name}", sample.errors)
    draft = draft_code_tests(sample, answer)
    if draft is None:
        draft = infer_draft([sample], answer or ("priority" if data is None else None))
        draft = _check_task(draft, source.name, is_answer_explicit=answer is not None)
    package = "benchrun_" + directory.name.lower().replace("-", "_")
    package_prefix = "" if yaml_only else f"src/{package}/"
    template_variables = {
        "name": directory.name,
        "package": package,
        "package_prefix": package_prefix,
        "python": not yaml_only,
        "draft": draft,
        "is_judged": draft.metric_type in JUDGED_TYPES,
        "has_user_data": data is not None,
    }
    with tempfile.TemporaryDirectory(prefix="benchrun-") as staging_directory:
        schemas = _iter_schema_files(infer_schemas(sample.records, draft), package_prefix)
        example = _iter_example_files(draft, package_prefix, has_user_data=data is not None)
        for file in (*_render_templates(template_variables), *schemas, *example):
            write_file(Path(staging_directory), file)
        copy_directory(Path(staging_directory), directory)
    return Project(
        folder=directory,
        declaration=directory / package_prefix / "benchmark.yaml",
        id=draft.id,
        answer=draft.answer,
        metric=draft.metric_type,
        doubts=draft.warnings,
        hidden=[] if data is None else [key for key in draft.inputs if key not in draft.visible],
        commands=_list_next_commands(directory, draft, yaml_only=yaml_only),
    )


def _list_next_commands(directory: Path, draft: Draft, *, yaml_only: bool) -> list[str]:
    """Return the shell commands that install, score and audit the benchmark in `directory`."""
    path = directory.as_posix() if directory.is_absolute() else f"./{directory.as_posix()}"
    plugin = path if yaml_only else directory.name
    commands = [["benchrun", command, "--plugin", plugin] for command in ("score", "audit")]
    if draft.metric_type in JUDGED_TYPES:
        commands[0] += ["--judge", "PROVIDER:MODEL"]
    if not yaml_only:
        commands.insert(0, ["pip", "install", "-e", path])
    return [shlex.join(command) for command in commands]


def _check_task(draft: Draft, source_name: str, *, is_answer_explicit: bool) -> Draft:
    """Raise `UsageError` if no metric suits `draft`. With an explicit answer, add a warning."""
    task = detect_task(draft)
    if task is None or (is_answer_explicit and task.kind == "no_reference"):
        return draft
    if task.kind == "mathematics":
        visible = find_problem_fields(draft.inputs)
        return replace(draft, metric_type="math_match", labels=[], visible=visible)
    if judged_draft := draft_judged_metric(draft, task):
        return judged_draft
    reason = _TASK_DESCRIPTIONS[task.kind].format(field=show(task.field))
    message = f"there is no suitable metric for {source_name}: {reason}"
    if not is_answer_explicit:
        raise UsageError(
            f"{message}. To draft the other settings and declare a metric yourself, or to score "
            "another field, pass --answer FIELD"
        )
    warning = f"{message}. Replace {draft.metric_type} in benchmark.yaml if it does not apply"
    return replace(draft, warnings=[*draft.warnings, warning])


def _check_name(directory: Path) -> None:
    if not _NAME.fullmatch(directory.name):
        hint = "start with a letter, and use only letters, digits, - and _"
        raise UsageError(f"invalid benchmark name {show(directory.name)}; {hint}")
    is_reserved = directory.name.lower() == "eval"  # benchrun-eval is benchrun's distribution
    if is_reserved or directory.name in find_entry_points():
        raise UsageError(
            f"the name {directory.name} is taken by an installed package; choose another"
        )
    is_empty = directory.is_dir() and all(path.name == ".git" for path in directory.iterdir())
    if directory.exists() and not is_empty:
        raise UsageError(f"{directory} exists, and is not an empty directory; choose another name")


def _render_templates(template_variables: dict[str, Any]) -> Iterator[File]:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_TEMPLATES),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["json"] = _dump_json
    package_prefix = template_variables["package_prefix"]
    prefix_by_name = {
        "README.md": "",
        "benchmark.yaml": package_prefix,
        "release.yaml": f"{package_prefix}example/",
    }
    if template_variables["python"]:
        prefix_by_name |= dict.fromkeys(
            ("__init__.py", "hooks.py", "invariants.py", "scoring.py"), package_prefix
        )
        prefix_by_name |= {"pyproject.toml": "", "test_benchmark.py": "tests/"}
    for name, prefix in prefix_by_name.items():
        template = environment.get_template(f"{name}.jinja")
        yield File(prefix + name, template.render(template_variables))


def _iter_schema_files(schemas: dict[str, Data], package_prefix: str) -> Iterator[File]:
    for role, schema in schemas.items():
        yield File(
            f"{package_prefix}schemas/{role}.schema.json", _dump_json(schema, indent=2) + "\n"
        )


def _iter_example_files(
    draft: Draft, package_prefix: str, *, has_user_data: bool
) -> Iterator[File]:
    most_common_answer = draft.most_common_answer
    indices = range(len(draft.records))
    sampled_indices = sorted(Random(0).sample(indices, min(EXAMPLE_CASES, len(indices))))
    cases = [draft.records[index] for index in sampled_indices]
    predictions = []
    for row, case in enumerate(cases, 1):
        # The built-in example is mostly correct, so that its first report has something to show.
        predicted = most_common_answer if has_user_data or row % 3 == 0 else case[draft.answer]
        predictions.append({draft.id: case.get(draft.id, row), "answer": predicted})
    yield File(f"{package_prefix}example/data/test.jsonl", cases)
    yield File(f"{package_prefix}example/predictions.jsonl", predictions)


def _dump_json(value: Any, indent: int | None = None) -> str:
    """Serialize `value` for a template. Control characters are escaped for YAML and Python."""
    text = json.dumps(value, ensure_ascii=False, indent=indent)
    return re.sub("[\x7f-\x9f\u2028\u2029\ufeff]", lambda char: f"\\u{ord(char[0]):04x}", text)
