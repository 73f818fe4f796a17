"""The command that sends cases to a model."""

import sys
from pathlib import Path
from typing import Any

import click

import benchrun
from benchrun.cli import options
from benchrun.cli.commands.records import gold_or_inputs
from benchrun.cli.printing import print_blocks, print_findings, print_result, print_written
from benchrun.datatypes.values import parse_json_or

group = click.Group()


@group.command()
@options.plugin_option
@gold_or_inputs
@options.single(
    "--model",
    metavar="PROVIDER:NAME",
    required=True,
    help="openai:NAME, systemone:NAME, openrouter:NAME, hf:NAME or python:MODULE:FUNCTION.",
)
@options.single("--output", metavar="DIR", help="The run directory. Rerun the command to resume.")
@options.single("--base-url", metavar="URL", help="The URL of a compatible server.")
@options.single("--api-key-env", metavar="NAME", help="The variable that holds the server's key.")
@options.single("--prompt", metavar="FILE", help="A Jinja template for each prompt.")
@click.option("--shots", type=int, default=0, metavar="N", help="Few-shot examples per prompt.")
@options.single("--shots-from", metavar="FILE", help="Default: the first split of gold's release.")
@options.seed_option
@click.option("--temperature", type=float, help="Default: the server's.")
@click.option("--max-tokens", type=int, metavar="N", help="Default: the server's.")
@options.assignments("--param", "parameters", help="An extra request field, as JSON or text.")
@click.option("--structured/--no-structured", default=True, help="Ask for structured output.")
@options.limit_option
@click.option("--sample", type=int, metavar="N", help="A seeded sample of N cases, by slice.")
@click.option("--repeats", type=int, default=1, metavar="N", help="Send each case N times.")
@click.option("--concurrency", type=int, metavar="N", help="Default: 8, or 1 for a function.")
@click.option("--rate-limit", type=float, metavar="N", help="Maximum requests per minute.")
@click.option("--timeout", type=float, default=300, metavar="SECONDS", help="Default: 300.")
@click.option("--retries", type=int, default=5, metavar="N", help="Default: 5.")
@options.single("--expect-model", metavar="VERSION", help="Abort if another version replies.")
@click.option("--allow-restricted", is_flag=True, help="Send inputs that are marked as restricted.")
@options.single("--price", metavar="IN,OUT", help="The cost of a million tokens of each kind.")
@click.option("--dry-run", is_flag=True, help="Show a request, and estimate tokens; send nothing.")
@options.grading_options
@options.labels_option
@options.worker_options
@options.set_option
@options.condition_option
@options.assignments("--meta", help="Extra metadata to record in the report.")
@options.quiet_option
@options.privacy_options
def run(quiet: bool, parameters: dict[str, str], **arguments: Any) -> None:
    """Send each case to a model, and score its replies."""
    parsed_parameters = {name: parse_json_or(text, text) for name, text in parameters.items()}
    result = benchrun.run(parameters=parsed_parameters, **arguments)
    if isinstance(result, benchrun.DryRun):
        print_result(result)
    elif quiet:
        print_findings(result.findings, quiet)
    elif isinstance(result, benchrun.Records):
        predictions = str(Path(arguments["output"], "predictions.jsonl"))
        print_written(result, "predictions", [predictions], quiet)
    else:
        print_result(result)
        print_blocks([f"The replies and the report are in {arguments['output']}."], sys.stderr)
