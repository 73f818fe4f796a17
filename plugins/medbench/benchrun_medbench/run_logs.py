"""Read the rows of a predictions file, or of the logs in a run directory."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

import benchrun
from benchrun import listing
from benchrun_medbench.layout import NOUL_FROM_CHOICE, Data
from benchrun_medbench.manifest import read_json_object
from benchrun_medbench.messages import make_data_error, make_error

_EVENTS_FILE = "events.jsonl"
_CONFIG_FILE = "run_config.json"
# The shards of one run have the same config, apart from these keys.
_SHARD_KEYS = {"run_hash", "input_sha256"}
# The column types, for predictions in a tabular format such as CSV.
_FIELDS: Mapping[str, Literal["id", "text", "number", "boolean", "mapping"]] = {
    "dataset": "id",
    "variant": "id",
    "id": "id",
    "request_sha256": "text",
    "model": "text",
    "response": "mapping",
    "choice": "text",
    "probabilities": "mapping",
    "probabilities.*": "number",
    "noul": "number",
    NOUL_FROM_CHOICE: "boolean",
    "response.answers.decision.probabilities.*": "number",
    "response.answers.decision.noul": "number",
    "status": "text",
    "error_kind": "text",
}


@dataclass(frozen=True)
class RunLog:
    """One file of responses."""

    file: benchrun.Source
    config: Data = field(default_factory=dict)
    """What the runner recorded about the run."""
    path_fields: Data = field(default_factory=dict)
    """The dataset and variant implied by the file's path, for rows that omit them."""

    def read_rows(self) -> Iterator[benchrun.Record | benchrun.Finding]:
        return benchrun.read_records(replace(self.file, fields=_FIELDS))


def find_logs(source: benchrun.Source) -> list[RunLog]:
    """Return the files with a run's responses: `source` itself, or the logs in that directory."""
    if not source.path.is_dir():
        return [RunLog(source)]
    logs = _find_shard_logs(source) or _find_variant_logs(source)
    if not logs:
        message = (
            f"found neither DATASET/VARIANT/{_EVENTS_FILE} nor runs/shardNN/{_EVENTS_FILE}; "
            "pass a run directory or a file of responses"
        )
        raise make_data_error(source, make_error("predictions.file", message, source.name))
    # An interrupted runner may leave an empty log, which is not an error by itself.
    return [log for log in logs if log.file.path.stat().st_size]


def _find_shard_logs(source: benchrun.Source) -> list[RunLog]:
    """Return the logs in the layout `runs/shardNN/events.jsonl`."""
    logs = [
        RunLog(source.file(name), _read_config(source, name.replace(_EVENTS_FILE, "config.json")))
        for name in _glob_files(source, f"runs/shard*/{_EVENTS_FILE}")
    ]
    for log in logs[1:]:
        config = log.config
        first_config = logs[0].config
        keys = sorted((config.keys() | first_config.keys()) - _SHARD_KEYS)
        differing_keys = [key for key in keys if config.get(key) != first_config.get(key)]
        if differing_keys:
            message = (
                f"config.json differs in {listing(differing_keys)} from the config of "
                f"{logs[0].file.name}; the shards are from different runs"
            )
            raise make_data_error(source, make_error("predictions.models", message, log.file.name))
    return logs


def _find_variant_logs(source: benchrun.Source) -> list[RunLog]:
    """Return the logs in the layout `DATASET/VARIANT/events.jsonl`."""
    config = _read_config(source, _CONFIG_FILE)
    logs = []
    for name in _glob_files(source, f"*/*/{_EVENTS_FILE}"):
        dataset, variant, _ = name.split("/")
        if (dataset, variant) != ("runs", "pilot"):  # the runner's trial before the real run
            logs.append(RunLog(source.file(name), config, {"dataset": dataset, "variant": variant}))
    return logs


def _glob_files(source: benchrun.Source, pattern: str) -> list[str]:
    return sorted(path.relative_to(source.path).as_posix() for path in source.path.glob(pattern))


def _read_config(source: benchrun.Source, name: str) -> Data:
    file = source.file(name)
    return read_json_object(file) if file.path.exists() else {}
