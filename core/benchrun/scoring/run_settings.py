"""Takes the model and the condition of predictions from their run directory."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from benchrun.datatypes.findings import UsageError
from benchrun.datatypes.values import Data, as_text, parse_json_or, show
from benchrun.readers.run_log import PREDICTIONS_FILE_NAME, SETTINGS_FILE_NAME, is_run_directory
from benchrun.readers.sources import Input, get_input_paths


def resolve_run_condition(predictions: Input | None, condition: str | None) -> str | None:
    """Return the run's condition, and raise `UsageError` if `condition` contradicts it."""
    settings = _load_run_settings(predictions)
    saved_condition = settings.get("condition")
    # `blind --condition` may have selected the fields of `--inputs`, which the run cannot see.
    if not settings or (saved_condition is None and "inputs_sha256" in settings):
        return condition
    if condition not in (None, saved_condition):
        raise UsageError(
            f"--condition is {show(condition)}, but the run's {SETTINGS_FILE_NAME} has "
            f"{show(saved_condition)}; remove --condition"
        )
    return None if saved_condition is None else as_text(saved_condition)


def add_run_meta(predictions: Input | None, meta: Mapping[str, Any] | None) -> Data:
    """Return `meta`, with the run's `model` and `provider` as defaults."""
    settings = _load_run_settings(predictions)
    provider, _, model = as_text(settings.get("model", "")).partition(":")
    run_meta = {"model": model, "provider": provider} if model else {}
    return run_meta | dict(meta or {})


def _load_run_settings(predictions: Input | None) -> Data:
    """Return the settings if `predictions` is a run directory or its predictions file, or `{}`."""
    paths = get_input_paths(predictions)
    if len(paths) != 1:
        return {}
    path = Path(paths[0])
    directory = path.parent if path.name == PREDICTIONS_FILE_NAME else path
    if not is_run_directory(directory):
        return {}
    settings: Data = parse_json_or((directory / SETTINGS_FILE_NAME).read_bytes(), {})
    return settings
