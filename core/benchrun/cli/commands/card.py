"""The `card` command, which describes a release to its users."""

import sys
from typing import Any

import click

import benchrun
from benchrun.cli import options
from benchrun.cli.printing import print_blocks, print_findings

group = click.Group()


@group.command()
@click.argument("folder", metavar="[DIR]", default=".")
@options.single(
    "--plugin", metavar="NAME|PATH", help="In place of the release's own, such as a .py file."
)
@click.option(
    "--output",
    multiple=True,
    metavar="FILE",
    help="A .md file for a Hugging Face README, or a .json file for Croissant. May repeat. "
    "Default: the README, on standard output.",
)
@click.option("--corpus", multiple=True, metavar="PATH", help="Outside text for the gate to scan.")
@options.single("--embeddings", metavar="MODEL", help="A model for the gate to find paraphrases.")
@options.force_option
@options.quiet_option
def card(quiet: bool, output: tuple[str, ...], **arguments: Any) -> None:
    """Write the benchmark card of the release in DIR, as a README and as Croissant."""
    result = benchrun.card(output=output or "-", **arguments)
    print_findings(result.findings, quiet)
    files = [name for name in output if name != "-"]
    if files and not quiet:
        print_blocks([f"Wrote {' and '.join(files)}."], sys.stderr)
