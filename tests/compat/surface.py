"""Describes the public API surface of the installed benchrun: names, arguments and flags."""

import dataclasses
import inspect
from pathlib import Path

import click

import benchrun
import benchrun.testing
from benchrun.cli.main import cli
from benchrun.hooks import hookspec

SPY_EXTENSION = """
import benchrun

@benchrun.hookimpl
def benchrun_validate(context):
    benchrun.SEEN = context.benchmark
"""


def describe_parameters(function):
    """Return each public parameter's kind, position and default."""
    try:
        signature = inspect.signature(function)
    except ValueError:  # an exception class that keeps the constructor of `Exception`
        return {}
    described = {}
    for index, parameter in enumerate(signature.parameters.values()):
        if parameter.name.startswith("_"):
            continue
        described[parameter.name] = {
            "kind": parameter.kind.name,
            "position": None if parameter.kind == parameter.KEYWORD_ONLY else index,
            "default": None if parameter.default is parameter.empty else repr(parameter.default),
        }
    return described


def describe_members(cls):
    """Return the public attributes of `cls`, with the parameters of its methods."""
    names = {name for name in dir(cls) if name not in dir(Exception) and name not in dir(tuple)}
    if dataclasses.is_dataclass(cls):
        names |= {field.name for field in dataclasses.fields(cls)}
    described = {}
    for name in sorted(name for name in names if not name.startswith("_")):
        member = getattr(cls, name, None)
        described[name] = describe_parameters(member) if inspect.isfunction(member) else {}
    return described


def describe_public_names():
    described = {}
    for module in (benchrun, benchrun.testing):
        for name in module.__all__:
            value = getattr(module, name)
            entry = {}
            if inspect.isfunction(value) or inspect.isclass(value):
                entry["parameters"] = describe_parameters(value)
            if inspect.isclass(value):
                entry["members"] = describe_members(value)
            described[f"{module.__name__}.{name}"] = entry
    return described


def describe_hooks():
    names = [name for name in vars(hookspec) if name.startswith("benchrun_")]
    return {
        name: dict.fromkeys(describe_parameters(getattr(hookspec, name)), True) for name in names
    }


def describe_flags():
    context = click.Context(cli)
    commands = {name: cli.get_command(context, name) for name in cli.list_commands(context)}
    described = {}
    for name, command in {"benchrun": cli, **commands}.items():
        described[name] = {}
        arguments = [param for param in command.params if isinstance(param, click.Argument)]
        for index, argument in enumerate(arguments, 1):
            described[name][f"argument {index}"] = {"values": argument.nargs}
        for option in (param for param in command.params if isinstance(param, click.Option)):
            for flag in (*option.opts, *option.secondary_opts):
                described[name][flag] = {"is_flag": option.is_flag}
    return described


def describe_context():
    """Return the attributes of `context.benchmark` that a hook can read."""
    Path("spy.py").write_text(SPY_EXTENSION)
    with benchrun.extensions("spy.py"):
        benchrun.describe("ccip")
    benchmark = vars(benchrun).pop("SEEN")
    parts = {
        "benchmark": benchmark,
        "metric": benchmark.metrics[benchmark.primary],
        "answer": benchmark.answers[0],
    }
    return {
        part: dict.fromkeys(describe_members(type(value)), True) for part, value in parts.items()
    }


def describe_surface():
    return {
        "names": describe_public_names(),
        "hooks": describe_hooks(),
        "flags": describe_flags(),
        "context": describe_context(),
    }
