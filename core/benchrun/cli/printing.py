"""Print results, findings and errors to the terminal.

Every command's module imports this one, so the renderers are imported only when something is
printed. `benchrun --help` needs none of them.
"""

import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TextIO

import click

from benchrun.datatypes.findings import BenchrunError, ExitCode, Finding, GateError, filter_failures
from benchrun.datatypes.values import counted
from benchrun.datatypes.views import Block, Line

if TYPE_CHECKING:
    from benchrun.api.records import Records
    from benchrun.renderers.layouts.components.blocks import Browser
    from benchrun.results.base import CommandResult


def print_blocks(blocks: Iterable[Block | Browser], stream: TextIO | None = None) -> None:
    """Print to standard output by default, and escape what its encoding cannot hold."""
    from benchrun.output.pipes import ignore_closed_pipe
    from benchrun.renderers.plain_text import render_blocks

    stream = stream or sys.stdout
    encoding = stream.encoding or "utf-8"
    text = render_blocks(blocks, stream).encode(encoding, "backslashreplace").decode(encoding)
    try:
        click.echo(text, stream, nl=False)
    except BrokenPipeError:
        ignore_closed_pipe(stream)


def print_result(result: CommandResult) -> None:
    from benchrun.datatypes.relative_paths import make_paths_relative
    from benchrun.renderers.layouts.dispatch import build_layout

    print_blocks(build_layout(make_paths_relative(result), "terminal"))


def print_outcome(
    result: CommandResult, findings: Sequence[Finding], quiet: bool, arguments: Mapping[str, Any]
) -> None:
    """Print the result, or only its warnings and errors if standard output is not free for it."""
    output = arguments["output"]
    if quiet or "-" in output or "/dev/stdout" in output or (arguments["format"] and not output):
        print_findings(findings, quiet=True)
    else:
        print_result(result)


def print_findings(findings: Sequence[Finding], quiet: bool) -> None:
    """Print findings on standard error. With `quiet`, print only the warnings and errors."""
    from benchrun.renderers.layouts.components.findings import build_finding_blocks

    shown = filter_failures(findings, strict=True) if quiet else findings
    if shown:
        print_blocks(build_finding_blocks(shown, max_per_check=3), sys.stderr)


def print_error(error: BenchrunError, *, offer_debug: bool) -> None:
    from benchrun.renderers.layouts.components.findings import build_finding_blocks

    first_line, *other_lines = error.message.split("\n")
    blocks: list[Block] = [Line(f"benchrun: {first_line}", "error")]
    blocks += [Line(line, "item") for line in other_lines]
    blocks += build_finding_blocks(error.findings, max_per_check=10)
    if offer_debug:
        blocks.append("Run again with --debug for the traceback.")
    print_blocks(blocks, sys.stderr)


def run_gated(function: Callable[..., Any], quiet: bool, arguments: dict[str, Any]) -> ExitCode:
    """Run a command whose result can fail a check or a gate. The result is printed either way."""
    try:
        result = function(**arguments)
        passed = getattr(result, "ok", True)  # a report has no `ok`; its gates raise
    except GateError as error:
        result = error.report
        passed = False
    print_outcome(result, result.findings, quiet, arguments)
    return ExitCode.OK if passed else ExitCode.FAILED


def print_written(rows: Records, noun: str, output: Sequence[str], quiet: bool) -> None:
    """Report on standard error, because the rows themselves may be on standard output."""
    print_findings(rows.findings, quiet)
    files = [name for name in output if name != "-"]
    if files and not quiet:
        summary = f"{noun} for {counted(rows.cases, 'case')}"
        print_blocks([f"Wrote {summary} to {' and '.join(files)}."], sys.stderr)
