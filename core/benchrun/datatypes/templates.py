"""Compiles sandboxed Jinja templates, for the prompts of `run` and for graders."""

import json
from functools import cache, lru_cache
from typing import Any

from benchrun.datatypes.findings import UsageError
from benchrun.datatypes.values import Data, listing


@cache
def _create_environment() -> Any:
    import jinja2.sandbox  # slow to import, and most commands have no template

    environment = jinja2.sandbox.ImmutableSandboxedEnvironment(undefined=jinja2.StrictUndefined)
    # Jinja's own filter escapes HTML and sorts keys, neither of which suits a prompt.
    environment.filters["tojson"] = lambda value, indent=None: json.dumps(
        value, ensure_ascii=False, indent=indent
    )
    return environment


@lru_cache(maxsize=64)
def _compile_template(source: str) -> Any:
    return _create_environment().from_string(source)


def find_template_variables(source: str, name: str) -> set[str]:
    """Return the variables that a template reads. Raise `UsageError` for a syntax error."""
    import jinja2.meta

    try:
        _compile_template(source)
    except jinja2.TemplateSyntaxError as error:
        raise UsageError(f"{name}:{error.lineno}: {error.message}") from None
    return jinja2.meta.find_undeclared_variables(_create_environment().parse(source))


def render_template(source: str, name: str, variables: Data) -> str:
    """Render a template. Raise `UsageError`, with `name` as its location, if that fails."""
    import jinja2

    try:
        return str(_compile_template(source).render(variables))
    except jinja2.UndefinedError as error:
        hint = f"the available variables are {listing(variables, 30)}"
        raise UsageError(f"{name}: {error}; {hint}") from None
    except Exception as error:  # a template can raise any exception
        raise UsageError(f"{name}: {error}") from None
