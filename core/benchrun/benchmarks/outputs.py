"""Creates the writer of a command's result, and the record of its inputs in that result."""

from benchrun.benchmarks.plugin import Plugin
from benchrun.datatypes.records import Source
from benchrun.readers.sources import Outputs, sha256
from benchrun.renderers.result_writer import ResultWriter, create_result_writer
from benchrun.results.base import InputInfo


def create_writer(
    plugin: Plugin, kind: str, output: Outputs, format: str | None, *inputs: object, force: bool
) -> ResultWriter:
    """Return a writer that never overwrites `inputs` or the plugin's files."""
    return create_result_writer(
        plugin.manager, kind, output, format, *inputs, *plugin.list_files(), force=force
    )


def describe_input(source: Source) -> InputInfo:
    """Return the path and the hash of `source`, as a result records them."""
    return InputInfo(path=source.name, sha256=sha256(source))
