"""The provider `python`: a user's own function."""

import asyncio
import copy
import hashlib
import importlib
import inspect
import json
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from benchrun.datatypes.findings import UsageError
from benchrun.datatypes.prompts import ModelFunction, ModelSettings, Prompt, Reply
from benchrun.datatypes.providers import Provider
from benchrun.datatypes.values import Data, as_text, lookup, to_python_value
from benchrun.hooks.markers import hookimpl
from benchrun.providers.decisions import parse_decision
from benchrun.providers.python_imports import (
    find_source_files,
    hash_source_files,
    reload_edited_modules,
)
from benchrun.readers.python_values import to_json

_PROMPT_ATTRIBUTES = ("messages", "case", "schema", "choices", "body")
"""The attributes of a `Prompt` that a user's function can receive by naming them as arguments."""
_DECISION_KEYS = {"type", "choice", "probabilities", "noul", "confidence", "model"}
_import_directories: set[Path] = set()
"""The directories from which this process has imported a user's function."""


@hookimpl
def benchrun_providers() -> list[Provider]:
    provider = Provider(
        name="python",
        connect=connect,
        build_request=lambda _, prompt: {"prompt": _join_messages(prompt)},
        concurrency=1,  # a user's function may not be thread-safe
        compute_fingerprint=lambda settings: _UserFunction(settings).compute_fingerprint(),
        runs_in_process=True,
    )
    return [provider]


@contextmanager
def connect(settings: ModelSettings) -> Iterator[ModelFunction]:
    directory, module_name, _ = _parse_target(settings.name)
    _unload_shadowed_modules(Path(directory), module_name)
    sys.path.insert(0, directory)
    importlib.invalidate_caches()
    try:
        yield _UserFunction(settings).ask
    finally:
        sys.path.remove(directory)


def _unload_shadowed_modules(directory: Path, module_name: str) -> None:
    """Unload the modules that Python would reuse in place of same-named ones in `directory`.

    Otherwise a run of `b/model.py` after one of `a/model.py` would call the first function again.
    """
    target_name = module_name.partition(".")[0]
    for name, module in list(sys.modules.items()):
        file_name = vars(module).get("__file__") if inspect.ismodule(module) else None
        if "." in name or name == "__main__" or not file_name:
            continue
        file = Path(file_name)
        origin = file.parents[1] if file.stem == "__init__" else file.parent
        if name != target_name and origin not in _import_directories:
            continue
        candidates = (directory / f"{name}.py", directory / name / "__init__.py")
        if origin.resolve() == directory or not any(path.is_file() for path in candidates):
            continue
        if name in sys.stdlib_module_names:
            raise UsageError(f"{name} is also a module of the standard library; rename your file")
        for loaded_name in list(sys.modules):
            if loaded_name.partition(".")[0] == name:
                del sys.modules[loaded_name]
    _import_directories.add(directory)


class _UserFunction:
    """A user's function, named as `python:MODULE:FUNCTION`.

    It receives the prompt as text, the sampling parameters as keyword arguments, and any of
    `_PROMPT_ATTRIBUTES` that its signature names.
    """

    def __init__(self, settings: ModelSettings) -> None:
        """Import the function and check its signature now, so that an error is reported once."""
        self._settings = settings
        _, module_name, function_name = _parse_target(settings.name)
        try:
            self._module = importlib.import_module(module_name)
            reload_edited_modules(self._module)
            self._function: Any = getattr(self._module, function_name)
            signature = inspect.signature(self._function)
            self._attributes = [name for name in _PROMPT_ATTRIBUTES if name in signature.parameters]
            self._takes_text = next(iter(signature.parameters), "case") not in _PROMPT_ATTRIBUTES
            positional = [""] if self._takes_text else []
            signature.bind(*positional, **dict.fromkeys([*self._attributes, *settings.parameters]))
        except (Exception, SystemExit) as error:
            reason = f"{type(error).__name__}: {error}"
            raise UsageError(f"cannot use the function {settings.name}: {reason}") from error

    def ask(self, prompt: Prompt) -> Reply | str:
        if self._attributes == ["body"] and not self._takes_text and prompt.body is None:
            raise UsageError(
                f"{self._settings.name} takes only `body`, and this benchmark has no native "
                "requests; to receive the text, name the first parameter `prompt`"
            )
        # Copies, because the same prompt is used again for retries and repeats.
        keywords = {name: copy.deepcopy(getattr(prompt, name)) for name in self._attributes}
        positional = [_join_messages(prompt)] if self._takes_text else []
        result = self._function(*positional, **keywords, **self._settings.parameters)
        if inspect.iscoroutine(result):
            result = asyncio.run(result)
        if isinstance(result, str | Reply):
            return result
        if not isinstance(to_python_value(result), Mapping | list | int | float):
            raise TypeError(f"the function must return text or JSON, not {type(result).__name__}")
        return _convert_to_reply(result, prompt)

    def compute_fingerprint(self) -> Data | None:
        # A script that calls `run` also holds the run's arguments, so only its function counts.
        is_script = self._module.__name__ == "__main__"
        modules = dict.fromkeys([self._module, inspect.getmodule(self._function)])
        parts: list[Any] = [self._function] if is_script else list(modules)

        sources = []
        files = []
        for part in parts:
            with suppress(TypeError, OSError):  # it is compiled, or was defined interactively
                file = Path(inspect.getsourcefile(part) or "")
                sources.append(inspect.getsource(part).encode() if is_script else file.read_bytes())
                files.append(file.name)
        if not sources:
            return None
        digest = hashlib.sha256(b"\0".join(sources).replace(b"\r", b"")).hexdigest()
        imported_files = find_source_files(self._module)
        imported_files.pop(self._module.__name__, None)
        imports = hash_source_files(imported_files)

        fingerprint: Data = {"file": " or ".join(files), "hash": digest}
        if imports:
            fingerprint["imports"] = imports
        return fingerprint


def _parse_target(target: str) -> tuple[str, str, str]:
    """Return the directory to import from, the module's name and the function's name."""
    module, _, function_name = target.rpartition(":")
    if not (module and function_name):
        raise UsageError("--model is python:MODULE:FUNCTION, or python:FILE.py:FUNCTION")
    if module.endswith(".py"):
        return str(Path(module).parent.resolve()), Path(module).stem, function_name
    return str(Path().resolve()), module, function_name


def _join_messages(prompt: Prompt) -> str:
    return "\n\n".join(message["content"] for message in prompt.messages)


def _convert_to_reply(result: Any, prompt: Prompt) -> Reply | str:
    """Parse a System One response or answer as a decision, and return other JSON as text."""
    text = to_json(result)
    data = json.loads(text)  # without NumPy's types
    if not (prompt.choices and isinstance(data, dict)):
        return text
    question = next(iter(lookup(prompt.body, "questions") or ["decision"]))
    answer = lookup(data.get("answers"), question)
    if isinstance(answer, dict):
        return parse_decision(answer, data)
    if data.keys() <= _DECISION_KEYS:
        if as_text(data.get("choice")) in prompt.choices:
            return parse_decision(data | {"choice": as_text(data["choice"])}, data)
        if "noul" in data or data.get("type") == "refusal":
            return parse_decision(data, data)
    return text
