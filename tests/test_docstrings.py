"""Every public name is documented in full, and its example runs. docs/api.md is made from these."""

import doctest
import inspect
import re
import typing

import pytest

import benchrun
import benchrun.testing

PUBLIC = {
    name: getattr(module, name)
    for module in (benchrun, benchrun.testing)
    for name in module.__all__
}
FUNCTIONS = {name: value for name, value in PUBLIC.items() if inspect.isfunction(value)}
CLASSES = {name: value for name, value in PUBLIC.items() if inspect.isclass(value)}
METHODS = {
    f"{owner}.{name}": method
    for owner, cls in CLASSES.items()
    for name, method in inspect.getmembers(cls, inspect.isroutine)
    if not name.startswith("_") and (getattr(method, "__module__", "") or "").startswith("benchrun")
}
DOCUMENTED = FUNCTIONS | CLASSES | METHODS


def get_docstring(name):
    """Return the docstring of `name`. A method may inherit its docstring, but a class may not."""
    value = DOCUMENTED[name]
    text = value.__doc__ if name in CLASSES else inspect.getdoc(value)
    return inspect.cleandoc(text or "")


def get_section(name, *titles):
    """Return the indented text under the docstring headings `titles`."""
    pattern = rf"(?m)^(?:{'|'.join(titles)}):\n((?:    .*\n|\n)*)"
    return "".join(re.findall(pattern, get_docstring(name) + "\n")).strip("\n")


def get_parameter_names(value):
    try:
        names = inspect.signature(value).parameters
    except ValueError:  # an exception class that keeps the constructor of `Exception`
        return []
    return [name for name in names if name != "self" and not name.startswith("_")]


def iter_annotation_classes(annotation):
    if isinstance(annotation, list):  # the arguments of a `Callable`
        inner = annotation
    else:
        inner = typing.get_args(annotation)
        outer = typing.get_origin(annotation) or annotation
        if inspect.isclass(outer):
            yield outer
    for part in inner:
        yield from iter_annotation_classes(part)


@pytest.mark.parametrize("name", [name for name in DOCUMENTED if ">>>" in get_docstring(name)])
def test_docstring_example_passes_doctest(name):
    parser = doctest.DocTestParser()
    test = parser.get_doctest(get_docstring(name), {"benchrun": benchrun}, name, None, 0)
    output = []
    result = doctest.DocTestRunner(verbose=False).run(test, out=output.append)
    assert not result.failed, "".join(output)


@pytest.mark.parametrize("name", DOCUMENTED)
def test_docstring_has_required_sections(name):
    value = DOCUMENTED[name]
    documented = re.findall(r"(?m)^    \*{0,2}(\w+):", get_section(name, "Args", "Attributes"))
    missing = [
        f"Args: {parameter}"
        for parameter in get_parameter_names(value)
        if parameter not in documented
    ]
    if not get_docstring(name):
        missing.append("a summary")
    has_return_value = name not in CLASSES and value.__annotations__.get("return") is not None
    if has_return_value and not get_section(name, "Returns", "Yields"):
        missing.append("Returns")
    # The class example may cover its methods.
    if name not in METHODS and ">>>" not in get_section(name, "Example"):
        missing.append("Example")
    assert missing == []


@pytest.mark.parametrize("name", FUNCTIONS)
def test_return_types_are_exported(name):
    returned = typing.get_type_hints(FUNCTIONS[name], localns=PUBLIC)["return"]
    benchrun_classes = [
        cls for cls in iter_annotation_classes(returned) if cls.__module__.startswith("benchrun.")
    ]
    assert [cls.__name__ for cls in benchrun_classes if cls not in CLASSES.values()] == []
