"""The commands that make and gate releases of data."""

import sys
from typing import Any

import click

import benchrun
from benchrun.cli import options
from benchrun.cli.printing import print_blocks, print_findings, print_outcome, run_gated
from benchrun.datatypes.findings import ExitCode
from benchrun.datatypes.values import counted
from benchrun.datatypes.views import Block, Line

group = click.Group()

_directory_argument = click.argument("folder", metavar="[DIR]", default=".")
_plugin_override_option = options.single(
    "--plugin", metavar="NAME|PATH", help="In place of the release's own, such as a .py file."
)
_answer_option = options.single(
    "--answer", metavar="FIELD", help="With no release.yaml: the field of answers."
)
_output_directory_option = options.single(
    "--output", metavar="DIR", required=True, help="The release directory."
)


@group.command()
@options.plugin_option
@click.argument("source")
@_output_directory_option
@options.set_option
@options.force_option
def build(**arguments: Any) -> None:
    """Build a release from SOURCE, a file or a directory of source material."""
    _print_dataset(benchrun.build(**arguments), "Built")


@group.command()
@options.plugin_option
@click.argument("folder", metavar="DIR")
@options.single("--revision", metavar="REVISION", help="Default: the pinned one, else the newest.")
@options.force_option
def download(**arguments: Any) -> None:
    """Download a benchmark's published data into DIR, and validate it."""
    dataset = benchrun.download(**arguments)
    _print_dataset(dataset, f"Downloaded revision {dataset.revision} to")


@group.command()
@click.argument("path", metavar="[DIR | FILE...]", default=".")
@click.argument("more_paths", metavar="", nargs=-1)
@_plugin_override_option
@_answer_option
@options.single("--config", metavar="NAME", help="Check one configuration of a hub repository.")
@options.single("-k", "select", metavar="EXPRESSION", help="Run only the matching checks.")
@options.single("--accept", metavar="REASON", help="Accept the current findings.")
@click.option("--base", metavar="REF", help="Also compare with the release at this git revision.")
@click.option(
    "--allow-unfrozen", is_flag=True, help="With --base: a version with no lock there may change."
)
@click.option("--write-config", is_flag=True, help="Save the inferred YAML files beside the data.")
@options.findings_outputs
@options.strict_option
@click.option("--corpus", multiple=True, metavar="PATH", help="Outside text to scan. May repeat.")
@options.single(
    "--embeddings",
    metavar="MODEL",
    help="Also look for paraphrases, with a model such as Xenova/all-MiniLM-L6-v2.",
)
@options.grading_options
@options.allow_restricted_option
@options.worker_options
@options.privacy_options
def check(path: str, more_paths: tuple[str, ...], quiet: bool, **arguments: Any) -> ExitCode:
    """Check a release or any data set for defects, leakage and changes since its lock.

    DIR is a release, or a data directory such as a Hugging Face repository. Each FILE is a split,
    in order from training to test. Without a release.yaml, it says what it has assumed.
    """
    from benchrun.config.release_file import ACCEPTED_FILE  # keeps the readers out of `--help`

    code = run_gated(benchrun.check, quiet, arguments | {"folder": [path, *more_paths]})
    if arguments["accept"] and not quiet:
        print_blocks([f"Wrote {ACCEPTED_FILE}; commit it with the data."], sys.stderr)
    return code


@group.command()
@_directory_argument
@_plugin_override_option
def freeze(**arguments: Any) -> None:
    """Lock the content of the release in DIR under its version."""
    print_blocks([f"Wrote {benchrun.freeze(**arguments)}; commit it with the data."])


@group.command()
@click.argument("old", required=False)
@click.argument("new", required=False)
@options.single(
    "--base", metavar="REF", help="Compare one path, by default ., with this git revision."
)
@_plugin_override_option
@_answer_option
@options.single("--config", metavar="NAME", help="Compare one configuration of a hub repository.")
@options.make_output_options(".json, .html, .md or .txt", "json, html, markdown")
@options.privacy_options
def diff(quiet: bool, **arguments: Any) -> None:
    """Show what changed from OLD to NEW, each a release, a lock file, or plain data."""
    print_outcome(benchrun.diff(**arguments), [], quiet, arguments)


@group.command()
@options.plugin_option
@options.gold_option(required=True)
@_output_directory_option
@options.numbers(
    "--ratio", "ratios", metavar="SPLIT=SHARE", help="Default: train=0.8 validation=0.1 test=0.1."
)
@options.seed_option
@options.force_option
@options.privacy_options
def split(**arguments: Any) -> None:
    """Split gold so that each group, pair and set of duplicates stays in one split."""
    _print_dataset(benchrun.split(**arguments), "Wrote")


def _print_dataset(dataset: benchrun.Dataset, action: str) -> None:
    print_findings(dataset.findings, quiet=False)
    blocks: list[Block] = [f"{action} {dataset.folder}:"]
    for name, gold in dataset.splits.items():
        blocks.append(Line(f"{name}: {counted(dataset.cases[name], 'case')} in {gold}", "item"))
    print_blocks(blocks)
