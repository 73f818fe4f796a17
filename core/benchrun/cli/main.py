"""The `benchrun` command, and the mapping from errors to exit codes."""

import os
import sys
from collections.abc import Sequence

import click

from benchrun.cli.commands import benchmarks, card, records, releases, running, saved, scoring
from benchrun.cli.options import debug_option, extension_option
from benchrun.cli.printing import print_error
from benchrun.datatypes.findings import BenchrunError, ExitCode, UsageError
from benchrun.version import __version__


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, message="benchrun %(version)s")
@extension_option
@debug_option
@click.pass_context
def cli(context: click.Context) -> None:
    """Validate, blind and score benchmarks, and never give a wrong score silently.

    Start with `benchrun plugins`, then `benchrun score --plugin NAME`.
    """
    # Importing NumPy starts a busy BLAS thread for each core, which can double its import time.
    # Only the gate (embeddings) and `run` (a user's model) may multiply large matrices.
    if context.invoked_subcommand not in ("card", "check", "run"):
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


for _module in (benchmarks, card, records, releases, running, saved, scoring):
    for _command in _module.group.commands.values():
        # These two options are accepted both before and after the command's name.
        cli.add_command(debug_option(extension_option(_command)))


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command line, by default `sys.argv`, and return its exit code."""
    if sys.stdout is None:
        click.echo("benchrun: standard output is closed; redirect it to a file", err=True)
        return ExitCode.USAGE_ERROR
    state = {"debug": False}
    try:
        return int(cli.main(arguments, "benchrun", standalone_mode=False, obj=state) or 0)
    except click.ClickException as error:
        error.show()
        return ExitCode.USAGE_ERROR
    except click.Abort, KeyboardInterrupt:
        click.echo("benchrun: interrupted", err=True)
        return ExitCode.INTERRUPTED
    except Exception as error:
        if state["debug"]:
            import traceback

            traceback.print_exc(file=sys.stderr)
        failure = _as_benchrun_error(error)
        print_error(
            failure, offer_debug=failure.exit_code == ExitCode.INTERNAL_ERROR and not state["debug"]
        )
        return failure.exit_code


def _as_benchrun_error(error: Exception) -> BenchrunError:
    if isinstance(error, BenchrunError):
        return error
    if isinstance(error, OSError):
        return UsageError(f"{error.filename or 'input or output'}: {error.strerror or error}")
    return BenchrunError(f"internal error in benchrun: {type(error).__name__}: {error}")
