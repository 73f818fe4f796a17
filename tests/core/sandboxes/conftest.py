import importlib.util
import shutil
import subprocess
from functools import cache

import pytest


@cache
def find_missing_requirement(name):
    if name == "wasm" and not importlib.util.find_spec("eryx"):
        return "pyeryx is not installed"
    if name == "bubblewrap":
        if not shutil.which("bwrap"):
            return "bubblewrap is not installed"
        command = ["bwrap", "--unshare-all", "--ro-bind", "/", "/", "--proc", "/proc", "true"]
        if subprocess.run(command, capture_output=True).returncode:
            return "this system forbids the namespaces that bubblewrap needs"
    return None


@pytest.fixture
def sandbox(request):
    """The name of a working sandbox: bubblewrap, unless the test is parametrized."""
    name = getattr(request, "param", "bubblewrap")
    if reason := find_missing_requirement(name):
        pytest.skip(reason)
    return name
