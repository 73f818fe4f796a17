"""The commands that check and score predictions."""

from typing import Any

import click

import benchrun
from benchrun.cli import options
from benchrun.cli.printing import print_result, print_written, run_gated
from benchrun.datatypes.findings import ExitCode, UsageError

group = click.Group()

# The arguments of `score` that `--validate-only` passes on to `validate`.
_VALIDATION_ARGUMENTS = (
    *("plugin", "gold", "predictions", "output", "format", "force", "options", "fields"),
    *("exact", "duplicates", "repeat_field", "repeats", "jobs", "scheduler"),
    *("private", "show_private"),
)

_field_option = options.assignments(
    "--field",
    "fields",
    metavar="NAME=PATH",
    help="Where the predictions keep an answer or their id. May repeat.",
)


@group.command()
@options.plugin_option
@options.gold_option(required=True)
@options.predictions_option
@_field_option
@options.findings_outputs
@options.strict_option
@options.set_option
@options.join_options
@options.worker_options
@options.privacy_options
def validate(quiet: bool, **arguments: Any) -> ExitCode:
    """Check gold, and optionally predictions, without scoring."""
    return run_gated(benchrun.validate, quiet, arguments)


@group.command()
@options.plugin_option
@options.gold_option(required=False)
@options.predictions_option
@_field_option
@options.single("--explain", metavar="CASE", help="Show one case against its reference.")
@options.report_outputs
@options.strict_option
@options.numbers(
    "--fail-under",
    help="Fail if a metric is under this value, or has none. --sample tests the 95% interval.",
)
@options.numbers(
    "--fail-over",
    help="Fail if a metric is over this value, or has none. --sample tests the 95% interval.",
)
@options.set_option
@options.condition_option
@options.assignments("--meta", help="Record a fact about the run, such as the model.")
@options.join_options
@options.limit_option
@click.option("--sample", type=int, metavar="N", help="Only the sample that `run --sample` draws.")
@options.seed_option
@options.grading_options
@options.labels_option
@options.allow_restricted_option
@click.option("--dry-run", is_flag=True, help="Estimate the cost of grading; send nothing.")
@options.worker_options
@click.option("--no-scenario-details", is_flag=True, help="Leave each case out of the report.")
@options.privacy_options
@click.option(
    "--strict-validation", is_flag=True, help="Give no score if gold has any error or warning."
)
@click.option("--validate-only", is_flag=True, help="Only validate, like `benchrun validate`.")
@click.option("--write-template", metavar="FILE", help="Write blank predictions.")
def score(
    quiet: bool, validate_only: bool, write_template: str | None, **arguments: Any
) -> ExitCode:
    """Score predictions against gold.

    With neither --gold nor --predictions, it scores the benchmark's bundled example.
    """
    # --validate-only and --write-template stand for the commands `validate` and `template`.
    only_template = write_template and not (validate_only or arguments["predictions"])
    if validate_only or write_template:
        _check_shortcut_arguments(arguments, computes_score=not (validate_only or only_template))
    if write_template:
        _write_template(write_template, arguments, quiet)
        quiet = quiet or write_template == "-"

    strict = arguments["strict"] or arguments["strict_validation"]
    if validate_only or (only_template and (strict or arguments["output"])):
        validation_arguments = {name: arguments[name] for name in _VALIDATION_ARGUMENTS}
        return run_gated(benchrun.validate, quiet, validation_arguments | {"strict": strict})
    if only_template:
        return ExitCode.OK

    arguments["case_details"] = False if arguments.pop("no_scenario_details") else None
    if arguments["dry_run"]:
        print_result(benchrun.score(**arguments))
        return ExitCode.OK
    return run_gated(benchrun.score, quiet, arguments)


def _check_shortcut_arguments(arguments: dict[str, Any], *, computes_score: bool) -> None:
    """Raise `UsageError` if `arguments` conflict with `--validate-only` or `--write-template`."""
    if arguments["gold"] is None:
        raise UsageError("--validate-only and --write-template need --gold")
    if computes_score:
        return
    for name in ("fail_under", "fail_over", "explain", "labels"):
        if arguments[name]:
            raise UsageError(f"--{name.replace('_', '-')} needs a score, but none is computed")


def _write_template(name: str, arguments: dict[str, Any], quiet: bool) -> None:
    from benchrun.output.writing import check_targets

    inputs = [arguments["predictions"]] if arguments["predictions"] else []
    check_targets([name, *arguments["output"]], inputs)
    keys = ("plugin", "gold", "options", "condition", "force", "private", "show_private")
    template_arguments = {key: arguments[key] for key in keys}
    print_written(
        benchrun.template(output=name, **template_arguments), "blank predictions", [name], quiet
    )
