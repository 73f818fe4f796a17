"""Collects the log formats of all plugins, and finds the one that a record belongs to."""

import copy
from collections.abc import Iterator, Sequence
from dataclasses import replace

from benchrun.datatypes.benchmark import REPLY, ROW, Benchmark
from benchrun.datatypes.log_format import LogFormat, LogSample
from benchrun.datatypes.records import Record
from benchrun.datatypes.values import Data, has_field
from benchrun.hooks import contracts
from benchrun.hooks.manager import PluginManager
from benchrun.hooks.registration import BUILTIN, RegisteredPlugin


def collect_log_formats(manager: PluginManager, benchmark: Benchmark) -> list[LogFormat]:
    """Return the log formats of all plugins, built-in ones first."""
    log_formats = []
    for log_format in manager.collect("benchrun_log_formats", LogFormat):
        owner = manager.get_owner(log_format)
        log_formats.append(
            log_format if owner is BUILTIN else _wrap_plugin_format(log_format, owner, benchmark)
        )
    return log_formats


def find_log_format(log_formats: Sequence[LogFormat], data: Data) -> LogFormat | None:
    """Return the first format that recognises a record."""
    for log_format in log_formats:
        if log_format.recognize(data):
            return log_format
    return None


def is_log_record(log_formats: Sequence[LogFormat], data: Data) -> bool:
    return find_log_format(log_formats, data) is not None


def _wrap_plugin_format(
    log_format: LogFormat, plugin: RegisteredPlugin, benchmark: Benchmark
) -> LogFormat:
    """Return a format that cannot alter ordinary predictions, and whose errors name `plugin`."""
    where = f"in the log format {log_format.name}"

    def recognize(data: Data) -> bool:
        if _is_prediction(data, benchmark):
            return False
        with plugin.wrap_errors(where):
            return bool(log_format.recognize(copy.deepcopy(data)))

    def read(record: Record, id_field: str) -> Iterator[LogSample]:
        with plugin.wrap_errors(f"{where}, on {record.path}:{record.line}"):
            for sample in log_format.read(record, id_field):
                yield contracts.check_type(sample, LogSample)

    return replace(log_format, recognize=recognize, read=read)


def _is_prediction(data: Data, benchmark: Benchmark) -> bool:
    """Return whether a record has the benchmark's id field and one of its answer fields."""
    if not all(name == ROW or has_field(data, name) for name in benchmark.prediction_id_fields):
        return False
    if not benchmark.answers:  # only the plugin's scorer knows the answer fields
        return True
    fields = [REPLY, *(rule.source for rule in benchmark.extract_prediction)]
    for answer in benchmark.answers:
        fields += [answer.field, *answer.aliases]
    return any(has_field(data, field) for field in fields)
