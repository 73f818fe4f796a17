"""The commands that write a record for each case."""

from typing import Any

import click

import benchrun
from benchrun.cli import options
from benchrun.cli.printing import print_written

group = click.Group()

_OUTPUT_HELP = "A .jsonl, .json, .csv or .tsv file. Default: -, standard output."
_plugin_and_gold_options = options.combine_options(
    options.plugin_option, options.gold_option(required=True)
)
gold_or_inputs = options.combine_options(
    options.gold_option(),
    options.single("--inputs", metavar="FILE", help="What `blind` wrote, in place of --gold."),
)
_record_options = options.combine_options(
    click.option("--output", multiple=True, default=["-"], metavar="FILE", help=_OUTPUT_HELP),
    click.option("--format", metavar="NAME", help="For standard output: jsonl, json, csv, tsv."),
    options.force_option,
    options.set_option,
    options.condition_option,
    options.privacy_options,
    options.quiet_option,
)


@group.command()
@_plugin_and_gold_options
@_record_options
def blind(quiet: bool, **arguments: Any) -> None:
    """Write what a model may see of each case."""
    print_written(benchrun.blind(**arguments), "inputs", arguments["output"], quiet)


@group.command()
@options.plugin_option
@gold_or_inputs
@_record_options
def template(quiet: bool, **arguments: Any) -> None:
    """Write a blank prediction for each case."""
    print_written(benchrun.template(**arguments), "blank predictions", arguments["output"], quiet)


@group.command()
@_plugin_and_gold_options
@_record_options
@options.single("--name", metavar="NAME", required=True, help="oracle, or one from `describe`.")
def baseline(quiet: bool, **arguments: Any) -> None:
    """Write a baseline's predictions."""
    print_written(benchrun.baseline(**arguments), "predictions", arguments["output"], quiet)
