"""Write the result of a command to each of its outputs."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from benchrun.datatypes.renderer import DirectoryRenderer
from benchrun.hooks.manager import PluginManager
from benchrun.hooks.rendering import (
    ReportFallback,
    find_renderer,
    has_report_hook,
    list_formats,
    render_result,
)
from benchrun.output.guard import check_result_output
from benchrun.output.writing import plan_outputs, write_output
from benchrun.readers.sources import Outputs

type ResultWriter = Callable[[Any], None]
"""Takes a result, and writes it to each output of its command."""


def create_result_writer(
    manager: PluginManager,
    kind: str,
    output: Outputs,
    format: str | None,
    *inputs: object,
    force: bool,
    fallback: ReportFallback | None = None,
) -> ResultWriter:
    """Validate a command's outputs before its work starts, and return their writer.

    No output may replace one of `inputs`, or without `force` a file that may hold a user's work.
    """
    directory = _get_output_directory(output)
    renderer = find_renderer(manager, kind, format) if directory else None
    if directory and isinstance(renderer, DirectoryRenderer):

        def write_in_directory(result: Any) -> None:
            text = render_result(manager, result, renderer.name)
            path = str(renderer.get_output_path(directory, result, text))
            if not force:
                check_result_output(path, kind, renderer.name, text)
            write_output(path, [text])

        return write_in_directory

    has_undeclared_formats = kind == "report" and (fallback or has_report_hook(manager))
    known_formats = None
    # Listing the formats imports them all, which a command without outputs can skip.
    if (output or format) and not has_undeclared_formats:
        known_formats = list_formats(manager, kind)
    formats = plan_outputs(output, format, inputs, known_formats, default="json")
    guarded_formats = {} if force else formats
    # A `benchrun_report` hook may rewrite any format, so its outputs are checked once rendered.
    if not (kind == "report" and has_report_hook(manager)):
        for path, output_format in guarded_formats.items():
            check_result_output(path, kind, output_format)

    def write_result(result: Any) -> None:
        # Render everything first, so that no file is written if one format fails.
        texts = {path: render_result(manager, result, formats[path], fallback) for path in formats}
        for path, output_format in guarded_formats.items():  # a file may have appeared since
            check_result_output(path, kind, output_format, texts[path])
        for path, text in texts.items():
            write_output(path, [text])

    return write_result


def _get_output_directory(output: Outputs) -> Path | None:
    """Return the only output if it is a directory or ends in a slash."""
    paths = [output] if isinstance(output, str | os.PathLike) else list(output or [])
    if len(paths) != 1:
        return None
    name = os.fspath(paths[0])
    return Path(name) if name.endswith(("/", os.sep)) or Path(name).is_dir() else None
