"""The commands about benchmarks themselves."""

import shlex
from typing import Any

import click

import benchrun
from benchrun.cli import options
from benchrun.cli.printing import (
    print_blocks,
    print_result,
    run_gated,
)
from benchrun.datatypes.findings import ExitCode
from benchrun.datatypes.values import listing, show
from benchrun.datatypes.views import Block, Line

group = click.Group()


@group.command()
def plugins() -> None:
    """List the installed benchmarks and extensions."""
    from benchrun.renderers.layouts.plugins import build_plugin_list

    print_blocks(build_plugin_list(benchrun.plugins()))


@group.command()
@options.plugin_option
@click.option("--format", type=click.Choice(["terminal", "json", "markdown"]), default="terminal")
def describe(plugin: str, format: str) -> None:
    """Show a benchmark's fields, metrics, checks and options."""
    from benchrun.output.writing import STDOUT, write_output

    description = benchrun.describe(plugin)
    if format == "terminal":
        print_result(description)
    else:
        write_output(STDOUT, [description.render(format)])


@group.command()
@options.plugin_option
@click.argument("directory", metavar="DIR")
def example(plugin: str, directory: str) -> None:
    """Copy a benchmark's bundled example into DIR."""
    copied = benchrun.example(plugin, directory)
    files = ["--gold", str(copied.gold), "--predictions", str(copied.predictions)]
    command = shlex.join(["benchrun", "score", "--plugin", plugin, *files])
    message = f"Copied the example to {directory}. Score it with:"
    print_blocks([message, Line(command, "item")])


@group.command()
@click.argument("name")
@options.shards(
    "--from", "data", metavar="DATA", help="Draft the fields from this gold. May repeat."
)
@options.single("--answer", metavar="FIELD", help="The field of DATA to score. Default: a guess.")
@click.option("--yaml-only", is_flag=True, help="Write no Python.")
@options.show_private_option
def new(**arguments: Any) -> None:
    """Start a benchmark in the directory NAME."""
    project = benchrun.new(**arguments)
    blocks: list[Block] = [f"Wrote a benchmark in {project.folder}."]
    if arguments["data"]:
        hidden_fields = listing(map(show, project.hidden)) or "no input"
        blocks += [
            f"It scores {show(project.answer)} by {project.metric}. The id is {show(project.id)}.",
            *(Line(f"{warning}.", "warning") for warning in project.doubts),
            f"Hidden from a model: {hidden_fields}. Name what it may see "
            f"under `visible` in {project.declaration}.",
            Line("Its example holds real cases; replace them if they are private.", "warning"),
        ]
    print_blocks([*blocks, "Try it:", *(Line(c, "item") for c in project.commands)])


@group.command()
@options.plugin_option
@options.gold_option(required=False)
@options.findings_outputs
@options.strict_option
@options.set_option
@options.seed_option
@click.option("--trials", type=int, default=20, help="Trials per field and change. Default: 20.")
@click.option("--time-limit", type=float, default=120, metavar="SECONDS", help="Default: 120.")
@options.single(
    "--against",
    metavar="COMMAND",
    help="Compare with another scorer, as in 'python scorer.py {gold} {predictions} {output}'.",
)
@options.assignments(
    "--map",
    "metric_paths",
    metavar="METRIC=PATH",
    help="Pair a metric with the value at a dotted path of the other scorer's JSON.",
)
@options.single(
    "--save-differences", metavar="DIR", help="Keep the predictions on which the scorers differ."
)
@options.grading_options
@options.allow_restricted_option
@options.privacy_options
def audit(quiet: bool, **arguments: Any) -> ExitCode:
    """Test the benchmark itself: its scorer, validator, blinding and shortcuts.

    Without --gold, it uses the benchmark's bundled example.
    """
    return run_gated(benchrun.audit, quiet, arguments)
