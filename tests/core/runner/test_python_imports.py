"""A run does not resume after an edit to a file that its `python:` function imports."""

import sys

import pytest

import benchrun
from helpers import declare_benchmark, make_gold, write_file

RETURN_ANSWER = "def f(prompt): return ANSWER"
LAYOUTS = {
    "direct": ("dep.py", {"entry.py": f"from dep import ANSWER\n{RETURN_ANSWER}"}),
    "transitive": (
        "dep.py",
        {"entry.py": f"from mid import *\n{RETURN_ANSWER}", "mid.py": "from dep import ANSWER"},
    ),
    "lazy": ("dep.py", {"entry.py": "def f(prompt):\n import dep\n return dep.ANSWER"}),
    "relative": (
        "pkg/dep.py",
        {
            "entry.py": "def f(prompt):\n from pkg import ANSWER\n return ANSWER",
            "pkg/__init__.py": "from .dep import ANSWER",
        },
    ),
    "namespace": (
        "pkg/sub/dep.py",
        {"entry.py": "def f(prompt):\n from pkg.sub import dep\n return dep.ANSWER"},
    ),
    "literal": (
        "dep.py",
        {"entry.py": "import importlib\ndef f(p): return importlib.import_module('dep').ANSWER"},
    ),
    "computed": (
        "dep.py",
        {"entry.py": "module = __import__('de' + 'p')\ndef f(prompt): return module.ANSWER"},
    ),
}


@pytest.fixture(autouse=True)
def _unload_modules():
    yield
    for name in list(sys.modules):
        if name.partition(".")[0] in ("entry", "dep", "mid", "pkg"):
            del sys.modules[name]


def run_function(output):
    return benchrun.run(declare_benchmark(), make_gold("a"), "python:entry.py:f", output)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_edited_import_is_refused_by_name(layout):
    edited_file, other_files = LAYOUTS[layout]
    for name, source in (other_files | {edited_file: "ANSWER = 'a'"}).items():
        write_file(name, source)
    assert run_function("out").value == 1
    write_file("unrelated.py", "ANSWER = 'c'")
    assert run_function("out").value == 1
    write_file(edited_file, "ANSWER = 'b'")
    with pytest.raises(benchrun.UsageError, match=f"{edited_file} has changed"):
        run_function("out")
    assert run_function("new").value == 0
    write_file(edited_file, "ANSWER = 'a'")
    assert run_function("out").value == 1


def test_circular_and_missing_imports_are_accepted():
    write_file("dep.py", "import entry, json\ndef g():\n import absent.module\n from . import x")
    write_file("entry.py", "import dep\ndef f(prompt): return 'a'")
    assert [run_function("out").value for _ in range(2)] == [1, 1]
