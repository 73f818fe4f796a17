"""The commands that read saved reports."""

import sys
from functools import partial
from typing import Any

import click

import benchrun
from benchrun.cli import options
from benchrun.cli.printing import print_blocks, print_outcome, run_gated
from benchrun.datatypes.findings import ExitCode
from benchrun.datatypes.values import counted

group = click.Group()


@group.command()
@click.argument("path", metavar="REPORT.json")
@options.report_outputs
@options.assignments("--meta", help="Add a fact about the run, such as the model.")
@options.show_private_option
def report(quiet: bool, **arguments: Any) -> None:
    """Show a saved JSON report again, in any format."""
    print_outcome(benchrun.report(**arguments), [], quiet, arguments)


@group.command()
@click.argument("reports", metavar="A.json B.json ...", nargs=-1, required=True)
@options.make_output_options(
    ".json, .html, .md, .csv or .txt", "json, html, markdown, csv, terminal"
)
@options.single("--metric", metavar="NAME", help="The metric to rank by. Default: the primary.")
@click.option(
    "--fail-on-regression",
    is_flag=True,
    help="Fail if the first run, the candidate, is significantly worse than a later one.",
)
@click.option(
    "--common",
    is_flag=True,
    help="Compare runs on different versions of gold, on the cases that did not change.",
)
@options.show_private_option
def compare(reports: tuple[str, ...], quiet: bool, **arguments: Any) -> ExitCode:
    """Test whether runs differ by more than noise. Each difference is A minus B."""
    return run_gated(partial(benchrun.compare, *reports), quiet, arguments)


@group.command()
@click.argument("reports", metavar="REPORT.json ...", nargs=-1, required=True)
@options.make_output_options(
    ".md, .tex, .csv, .html, .json or .txt", "markdown, tex, csv, html, json, terminal"
)
@click.option(
    "--metric",
    "metrics",
    multiple=True,
    metavar="NAME",
    help="Give this metric a column. May repeat. Default: each benchmark's primary.",
)
@click.option(
    "--slice",
    "slices",
    multiple=True,
    metavar="NAME[=VALUE]",
    help="Add a column for each value of this slice, or for one. May repeat.",
)
@options.show_private_option
def table(reports: tuple[str, ...], quiet: bool, **arguments: Any) -> None:
    """Put several models' scores into one table, with the best in bold."""
    result = benchrun.table(*reports, **arguments)
    print_outcome(result, result.findings, quiet, arguments)


@group.command()
@click.argument("report", metavar="REPORT.json")
@options.single("--metric", metavar="NAME", help="The metric to label. Default: the primary.")
@click.option("--sample", type=int, default=100, metavar="N", help="Whole groups. Default: 100.")
@options.seed_option
@click.option(
    "--output",
    multiple=True,
    default=["-"],
    metavar="FILE",
    help="A .csv, .tsv, .jsonl or .json file. Default: -, standard output.",
)
@click.option("--format", metavar="NAME", help="For standard output: csv, tsv, jsonl, json.")
@options.force_option
@options.show_private_option
@options.quiet_option
def label(quiet: bool, **arguments: Any) -> None:
    """Write a random sample of answers for a person to label, for `score --labels`."""
    rows = benchrun.label(**arguments)
    lines = [
        f"The report has no {column} text; add it to the rows by id before labelling."
        for column in ("question", "answer")
        if all(row.get(column) == "" for row in rows)
    ]
    files = [name for name in arguments["output"] if name != "-"]
    if files and not quiet:
        lines.append(
            f"Wrote {counted(len(rows), 'row')} to {' and '.join(files)}. "
            "Fill in the metric's column, then score with --labels."
        )
    print_blocks(lines, sys.stderr)
