"""Options that several commands share."""

from collections.abc import Callable
from functools import partial
from typing import Any

import click

import benchrun
from benchrun.datatypes.values import parse_json_or

Decorator = Callable[[Any], Any]


def _enable_debug(context: click.Context, _: click.Parameter, value: bool) -> None:
    if value:
        context.ensure_object(dict)["debug"] = True


def _add_extensions(context: click.Context, _: click.Parameter, names: tuple[str, ...]) -> None:
    if names:
        context.with_resource(benchrun.extensions(*names))


def _parse_pairs(_: click.Context, __: click.Parameter, values: tuple[str, ...]) -> dict[str, str]:
    pairs: dict[str, str] = {}
    for text in values:
        key, equals, value = text.partition("=")
        if not (key.strip() and equals):
            raise click.BadParameter(f"{text!r} is not of the form NAME=VALUE")
        if pairs.setdefault(key.strip(), value) != value:
            raise click.BadParameter(f"{key!r} is given twice, with different values")
    return pairs


def _parse_numbers(context: click.Context, param: click.Parameter, values: Any) -> dict[str, float]:
    try:
        return {name: float(text) for name, text in _parse_pairs(context, param, values).items()}
    except ValueError:
        message = "VALUE must be a number; a rate is a fraction, as in 0.8"
        raise click.BadParameter(message) from None


def _parse_json_values(
    context: click.Context, param: click.Parameter, values: Any
) -> dict[str, Any]:
    pairs = _parse_pairs(context, param, values)
    return {name: parse_json_or(text, text) for name, text in pairs.items()}


def _add_grader_settings(context: click.Context, param: click.Parameter, values: Any) -> None:
    settings = context.params.setdefault("grader_settings", {})
    settings |= _parse_json_values(context, param, values)


def _add_grader_setting(context: click.Context, param: click.Parameter, value: Any) -> None:
    if value is not None and value is not False:
        context.params.setdefault("grader_settings", {})[param.name] = value


def _require_single_value(
    _: click.Context, __: click.Parameter, values: tuple[str, ...]
) -> str | None:
    if len(set(values)) > 1:
        raise click.BadParameter("given twice with different values; expected one value")
    return values[0] if values else None


def _unwrap_single_value(_: click.Context, __: click.Parameter, values: tuple[str, ...]) -> Any:
    distinct = list(dict.fromkeys(values))
    if not distinct:
        return None
    if len(distinct) == 1:
        return distinct[0]
    return distinct


shards = partial(click.option, multiple=True, metavar="FILE", callback=_unwrap_single_value)
"""An input that may repeat. The command gets its one path, or a list of several."""
single = partial(click.option, multiple=True, callback=_require_single_value)
"""An option that rejects a second value, where click would silently use the last."""
assignments = partial(click.option, multiple=True, metavar="KEY=VALUE", callback=_parse_pairs)
"""A repeatable KEY=VALUE option, given to the command as a dict of strings."""
numbers = partial(click.option, multiple=True, metavar="METRIC=VALUE", callback=_parse_numbers)
"""A repeatable NAME=NUMBER option, given to the command as a dict of floats."""


def make_output_options(files: str, formats: str) -> Decorator:
    """Return `--output`, `--format` and `--quiet`, with `files` and `formats` in their help."""
    help = f"Also write to a {files} file; - is standard output. May repeat."
    return combine_options(
        click.option("--output", multiple=True, metavar="FILE", help=help),
        click.option("--format", metavar="NAME", help=f"For standard output: {formats}."),
        force_option,
        quiet_option,
    )


def combine_options(*decorators: Decorator) -> Decorator:
    """Combine options into one decorator. The help lists them in the order given."""

    def decorate(command: Any) -> Any:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


_SOURCES = "a file, directory, 'glob' or FILE#path; - is standard input. May repeat."
gold_option = partial(shards, "--gold", help=f"The cases with their answers: {_SOURCES}")
debug_option = click.option(
    "--debug",
    is_flag=True,
    is_eager=True,
    expose_value=False,
    callback=_enable_debug,
    help="Show the traceback of an error.",
)
extension_option = click.option(
    "-p",
    "--extension",
    multiple=True,
    metavar="MODULE|FILE",
    expose_value=False,
    callback=_add_extensions,
    help="Add an extension for this run, or drop one with no:NAME. May repeat.",
)
plugin_option = single(
    "--plugin",
    metavar="NAME|PATH",
    required=True,
    help="An installed benchmark, a benchmark.yaml or its directory, or a .py file beside one.",
)
predictions_option = shards("--predictions", help=f"A model's answers: {_SOURCES}")
set_option = assignments("--set", "options", help="Set one of the benchmark's options.")
condition_option = single("--condition", metavar="NAME", help="A blinding condition.")
strict_option = click.option("--strict", is_flag=True, help="Fail on any warning.")
force_option = click.option("--force", is_flag=True, help="Replace files that may hold your work.")
limit_option = click.option("--limit", type=int, metavar="N", help="Only the first N cases.")
seed_option = click.option("--seed", type=int, default=0, help="Default: 0.")
join_options = combine_options(
    click.option("--exact", is_flag=True, help="Do not repair spacing, case or Unicode form."),
    click.option(
        "--duplicates",
        type=click.Choice(["first", "last"]),
        help="Which prediction to score if a case has several.",
    ),
    click.option("--repeat-field", metavar="FIELD", help="The field that identifies a repeat."),
    click.option("--repeats", type=int, metavar="N", help="The number of repeats per case."),
)
worker_options = combine_options(
    click.option("--jobs", type=int, default=1, metavar="N", help="Processes for large work."),
    single("--scheduler", metavar="ADDRESS", help="Use this Dask cluster instead."),
)
show_private_option = click.option(
    "--show-private", is_flag=True, help="Show the answers of private gold."
)
privacy_options = combine_options(
    click.option("--private", is_flag=True, help="Treat gold as private: reveal no answer."),
    show_private_option,
)
_grader_setting = partial(click.option, expose_value=False, callback=_add_grader_setting)
"""An option that is short for the `--grader-setting` with its name."""
allow_restricted_option = _grader_setting(
    "--allow-restricted", is_flag=True, help="Send restricted inputs to the judge."
)
grading_options = combine_options(
    single("--judge", metavar="PROVIDER:MODEL", help="The model that grades judged metrics."),
    single("--judge-base-url", metavar="URL", help="The URL of the judge's server."),
    assignments(
        "--judge-param",
        "judge_parameters",
        callback=_parse_json_values,
        help="A request field for the judge, as JSON or text.",
    ),
    single("--judge-api-key-env", metavar="NAME", help="The variable that holds the judge's key."),
    _grader_setting("--judge-price", metavar="IN,OUT", help="The cost of a million tokens."),
    _grader_setting("--judge-concurrency", type=int, metavar="N", help="Default: the provider's."),
    _grader_setting(
        "--judge-allow-private", is_flag=True, help="Send private gold to a remote judge."
    ),
    single("--grades", metavar="DIR", help="The directory of the grade cache."),
    single("--sandbox", metavar="NAME", help="Where programs run: bubblewrap, wasm or none."),
    assignments(
        "--grader-setting",
        expose_value=False,
        callback=_add_grader_settings,
        help="A setting of a grader, as JSON or text. May repeat.",
    ),
)
labels_option = shards("--labels", help="Human labels of a sample, to correct a metric.")
quiet_option = click.option("--quiet", is_flag=True, help="Print only warnings and errors.")
findings_outputs = make_output_options(
    ".json, .html, .md, .xml (JUnit) or .sarif", "json, html, markdown, junit, sarif, github"
)
report_outputs = make_output_options(
    ".json, .html, .md, .csv, .txt or .eee.json", "json, html, markdown, csv, terminal, eee"
)
