"""Fixtures and Hypothesis settings for all tests."""

import os
import sys
import textwrap
from pathlib import Path
from typing import NamedTuple

import pytest
from hypothesis import HealthCheck, settings

from benchrun.cli.main import main
from helpers import write_file

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=int(os.environ.get("BENCHRUN_EXAMPLES", 10)),
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("seeded")
REFERENCE_DATA = os.environ.get("BENCHRUN_REFERENCE_DATA")
REFERENCE_DIRECTORY = REFERENCE_DATA and Path(REFERENCE_DATA).resolve()


class CommandResult(NamedTuple):
    code: int
    out: str
    err: str


@pytest.fixture(autouse=True)
def _change_to_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def cli(capsys):
    """Run a command line. It is split at spaces, and extra arguments are passed unchanged."""

    def run_command(command_line, *extra_arguments):
        code = main([*command_line.split(), *extra_arguments])
        return CommandResult(code, *capsys.readouterr())

    return run_command


@pytest.fixture
def reference_data():
    if not REFERENCE_DIRECTORY:
        pytest.skip("BENCHRUN_REFERENCE_DATA is not set")
    return REFERENCE_DIRECTORY


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Install a plugin with a real entry point, from its source and its benchmark.yaml."""
    packages = []

    def install_plugin(name, source, declaration="", package=None, group="benchmarks"):
        package = package or f"plugin_{name}"
        site_directory = tmp_path / f"site-{package}"
        write_file(
            site_directory / package / "__init__.py", "import benchrun\n" + textwrap.dedent(source)
        )
        write_file(site_directory / package / "benchmark.yaml", textwrap.dedent(declaration))
        dist_info = site_directory / f"{package}-1.0.dist-info"
        write_file(
            dist_info / "METADATA", f"Metadata-Version: 2.1\nName: {package}\nVersion: 1.0\n"
        )
        write_file(dist_info / "entry_points.txt", f"[benchrun.{group}]\n{name} = {package}\n")
        monkeypatch.syspath_prepend(site_directory)
        packages.append(package)
        return name

    yield install_plugin
    for package in packages:
        sys.modules.pop(package, None)
