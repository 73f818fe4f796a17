"""Generates files from the source: spec/*.schema.json and the reference pages.

Run `python tools/generate.py` after changing a saved format, a hook or a public docstring. A test
fails until then.
"""

import ast
import importlib
import inspect
import itertools
import json
import re
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec

import benchrun
import benchrun.testing
from benchrun.cli.main import cli
from benchrun.config.lock_file import Lock
from benchrun.hooks import hookspec
from benchrun.hooks.manager import EXTENSION_HOOKS
from benchrun.releases.accepted import Accepted

ROOT = Path(__file__).resolve().parent.parent
FORMATS: dict[str, tuple[type, str]] = {
    "report": (benchrun.Report, "benchrun.report/1"),
    "comparison": (benchrun.Comparison, "benchrun.comparison/1"),
    "table": (benchrun.ScoreTable, "benchrun.table/1"),
    "findings": (benchrun.Validation, "benchrun.findings/1"),
    "check": (benchrun.ReleaseCheck, "benchrun.findings/1, as `check` writes it"),
    "audit": (benchrun.Audit, "benchrun.findings/1, as `audit` writes it"),
    "diff": (benchrun.Diff, "benchrun.diff/1"),
    "lock": (Lock, "benchrun.lock/1 and benchrun.lock/2"),
    "accepted": (Accepted, "benchrun.accepted/1"),
}
HOOKS_HEADER = """\
# Hooks

<!-- Made from core/benchrun/hooks/hookspec.py by tools/generate.py. -->
"""
API_HEADER = """\
# Python API

<!-- Made from the docstrings by tools/generate.py. -->

These names are public: those in `benchrun`, and the test kit in `benchrun.testing`. Each command
of the [command line](commands.md) is a function of the same name. Plugins implement
[hooks](hooks.md) with the types and helper functions. The examples assume `import benchrun`, and
write their files in the working directory.
"""
SECTIONS = ("Args", "Attributes", "Returns", "Yields", "Raises", "Example")


def generate_files() -> dict[str, str]:
    files = {f"spec/{name}.schema.json": render_schema(*kind) for name, kind in FORMATS.items()}
    for name in ("benchmark.schema.json", "release.schema.json"):
        files[f"spec/{name}"] = (ROOT / "core/benchrun/config" / name).read_text("utf-8")
    return files | {
        "docs/hooks.md": "\n".join(render_hook_reference()),
        "docs/api.md": "\n".join(render_api_reference()),
    }


def render_schema(cls: type, title: str) -> str:
    definitions = msgspec.json.schema(cls)["$defs"]
    for definition in definitions.values():
        if "description" in definition:  # the rest of a docstring is about the Python class
            definition["description"] = definition["description"].partition("\n\n")[0]
        for field in definition.get("properties", {}).values():
            if field.get("default") in ([], {}):  # only some versions of msgspec write these
                del field["default"]
    root = definitions.pop(cls.__name__) | {"title": title}
    for definition in definitions.values():
        del definition["title"]
    document = {"$schema": "https://json-schema.org/draft/2020-12/schema"} | root
    return format_schema(document | {"$defs": definitions}) + "\n"


def format_schema(value: Any, indent: str = "") -> str:
    """Serialize a schema as JSON with one line per property."""
    members = []
    for key, item in value.items():
        is_expanded = key in ("properties", "$defs") or (
            isinstance(item, dict) and "properties" in item
        )
        text = format_schema(item, indent + "  ") if is_expanded else json.dumps(item)
        members.append(f"{indent}  {json.dumps(key)}: {text}")
    return "{\n" + ",\n".join(members) + f"\n{indent}}}"


def render_hook_reference() -> Iterator[str]:
    module = ast.parse(Path(hookspec.__file__).read_text("utf-8"))
    yield HOOKS_HEADER
    yield f"{ast.get_docstring(module)}\n"
    for hook in module.body:
        if isinstance(hook, ast.FunctionDef):
            call = f"{hook.name}({ast.unparse(hook.args)}) -> {ast.unparse(hook.returns or hook)}"
            yield f"## {hook.name}\n"
            yield (
                "```python\n"
                + re.sub(r"\bData\b", "dict", call.replace("benchrun.", ""))
                + "\n```\n"
            )
            yield f"{ast.get_docstring(hook)}\n"
            if hook.name in EXTENSION_HOOKS:
                yield "An [extension](extensions.md) may have it.\n"


def render_api_reference() -> Iterator[str]:
    """Yield docs/api.md: every public name, with its signature and docstring."""
    groups = group_public_names()
    yield API_HEADER
    yield "| Section | Names |\n|---|---|"
    for title, names in groups.items():
        links = [f"[`{name}`](#{make_anchor(format_heading(name, names[name]))})" for name in names]
        yield f"| [{title}](#{make_anchor(title)}) | {', '.join(links)} |"
    yield ""
    for title, names in groups.items():
        yield f"## {title}\n"
        for name, value in names.items():
            yield f"### {format_heading(name, value)}\n"
            if inspect.isclass(value) or inspect.isfunction(value):
                yield from render_entry(name, value)
            else:
                yield from render_constant(name, value)
            if inspect.isclass(value):
                yield from render_members(value)


def group_public_names() -> dict[str, dict[str, Any]]:
    """Sort the public names by audience. The rules need no edit when a name is added."""
    public = {name: getattr(benchrun, name) for name in benchrun.__all__ if name != "__version__"}
    commands = {name: value for name, value in public.items() if name in cli.commands}
    return_types = " ".join(str(command.__annotations__["return"]) for command in commands.values())
    results = {}
    errors = {}
    types = {}
    helpers = {}
    for name, value in public.items():
        if name in commands:
            continue
        if inspect.isfunction(value):
            helpers[name] = value
        elif re.search(rf"\b{name}\b", return_types):
            results[name] = value
        elif inspect.isclass(value) and issubclass(value, benchrun.BenchrunError):
            errors[name] = value
        else:
            types[name] = value
    testing = {name: getattr(benchrun.testing, name) for name in benchrun.testing.__all__}
    return {
        "Commands": commands,
        "What commands return": results,
        "Errors": errors,
        "Types for plugins": types,
        "Helper functions": helpers,
        "benchrun.testing": testing,
    }


def format_heading(name: str, value: Any) -> str:
    """Return the heading. The `class` prefix gives `score` and `Score` distinct anchors."""
    return f"class {name}" if inspect.isclass(value) else name


def make_anchor(title: str) -> str:
    return re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-")


def render_entry(name: str, value: Any) -> Iterator[str]:
    yield f"```python\n{format_signature(name, value)}\n```\n"
    yield convert_to_markdown(inspect.getdoc(value) or "")


def render_members(cls: type) -> Iterator[str]:
    """Yield the public methods and properties of `cls` that benchrun defines."""
    for name, member in inspect.getmembers(cls):
        function = member.fget if isinstance(member, property) else member
        if name.startswith("_") or not inspect.isroutine(function):
            continue
        if not str(getattr(function, "__module__", "")).startswith("benchrun."):
            continue
        yield f"#### {cls.__name__}.{name}\n"
        if isinstance(member, property):
            yield f"```python\n{name}: {format_type(function.__annotations__['return'])}\n```\n"
            yield convert_to_markdown(inspect.getdoc(member) or "")
        else:
            yield from render_entry(name, member)


def render_constant(name: str, value: Any) -> Iterator[str]:
    """Yield the entry of an alias or constant, documented by the string after its assignment."""
    if type(value).__module__ in ("typing", "types"):
        yield f"```python\n{name} = {format_type(value)}\n```\n"
    package = Path(benchrun.__file__).parent
    for imported in ast.parse((package / "__init__.pyi").read_text("utf-8")).body:
        if name not in [alias.name for alias in imported.names]:
            continue
        module = importlib.import_module(f"benchrun.{imported.module}")
        for statement, following in itertools.pairwise(ast.parse(inspect.getsource(module)).body):
            if ast.unparse(statement).startswith(f"{name} =") and isinstance(following, ast.Expr):
                yield convert_to_markdown(inspect.cleandoc(ast.literal_eval(following.value)))


def format_signature(name: str, value: Any) -> str:
    """Format the signature on one line if it fits, else with one line per parameter."""
    try:
        full_signature = inspect.signature(value)
    except ValueError:  # an exception class that keeps the constructor of `Exception`
        return f"{name}(*args)"
    parts: list[str] = []
    for parameter in full_signature.parameters.values():
        if parameter.name == "self" or parameter.name.startswith("_"):
            continue
        if parameter.kind == parameter.KEYWORD_ONLY and not any(part[0] == "*" for part in parts):
            parts.append("*")
        parts.append(strip_module_names(str(parameter)))
    returns = (
        "" if inspect.isclass(value) else f" -> {format_type(full_signature.return_annotation)}"
    )
    one_line = f"{name}({', '.join(parts)}){returns}"
    if len(one_line) <= 100:
        return one_line
    return "\n".join([f"{name}(", *(f"    {part}," for part in parts), f"){returns}"])


def format_type(annotation: Any) -> str:
    if isinstance(annotation, str):
        return annotation
    return strip_module_names(inspect.formatannotation(annotation))


def strip_module_names(text: str) -> str:
    """Shorten `collections.abc.Mapping` to `Mapping`, which also hides benchrun's module layout."""
    text = re.sub(r"\b(?:[a-z_][a-z0-9_]*\.)+(?=[A-Z])", "", text)
    # Python versions differ in how they print an optional `Literal`.
    return re.sub(r"Optional\[(Literal\[[^]]*\])\]", r"\1 | None", text)


def convert_to_markdown(docstring: str) -> str:
    """Convert a Google-style docstring."""
    summary, *sections = re.split(rf"(?m)^({'|'.join(SECTIONS)}):\n", docstring)
    blocks = [summary.strip()]
    for title, indented in zip(sections[::2], sections[1::2], strict=True):
        text = textwrap.dedent(indented).strip()
        if title == "Example":
            # A doctest runs from its first prompt to the next blank line.
            text = re.sub(r"(?m)^>>> .*(?:\n.+)*", r"```pycon\n\g<0>\n```", text)
            text = re.sub(r"(?m)^<BLANKLINE>$| +# doctest: .*", "", text)
        elif title not in ("Returns", "Yields"):
            text = re.sub(r"(?m)^(\S+):", r"- `\1`:", text).replace("\n    ", "\n  ")
        blocks += [f"**{title}**", text]
    return "\n\n".join(blocks) + "\n"


if __name__ == "__main__":
    for name, text in generate_files().items():
        (ROOT / name).write_text(text, "utf-8", newline="\n")
