"""benchrun runs outside the source tree after installation from a wheel or a git URL."""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from helpers import ROOT, write_file

pytestmark = pytest.mark.install


def run_command(*command, cwd="."):
    result = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def install_benchrun(origin):
    """Install benchrun in a new environment, and return a function that runs commands in it."""
    source = Path("source").resolve()
    shutil.copytree(ROOT, source, ignore=shutil.ignore_patterns(".*", "__pycache__", "dist"))
    run_command(sys.executable, "-m", "venv", "env")
    scripts = Path("env", "Scripts" if sys.platform == "win32" else "bin").resolve()
    if origin == "wheel":
        run_command(scripts / "pip", "wheel", "--no-deps", "--wheel-dir", "dist", source)
        (requirement,) = Path("dist").glob("benchrun_eval-*.whl")
    else:
        identity = ("-c", "user.name=test", "-c", "user.email=test@example.com")
        for command in (("init",), ("add", "."), ("commit", "--no-gpg-sign", "-m", "Add all")):
            run_command("git", *identity, *command, cwd=source)
        requirement = f"git+{source.as_uri()}"
    run_command(scripts / "pip", "install", "--no-compile", requirement)
    source.rename("moved")
    Path("elsewhere").mkdir()

    def run_in_environment(line):
        program, *arguments = shlex.split(line)
        return run_command(scripts / program, *arguments, cwd="elsewhere")

    assert "score 0.765" in run_in_environment("benchrun score --plugin ccip")
    run_in_environment("benchrun example --plugin ccip ex")
    assert "model-written" in Path("elsewhere/ex/README.md").read_text()
    return run_in_environment


@pytest.mark.slow
def test_scaffolded_project_installs_and_scores():
    run_in_environment = install_benchrun("git")
    run_in_environment("benchrun new demo")
    run_in_environment("pip install --no-compile ./demo")
    assert "accuracy 0.667" in run_in_environment(
        "benchrun score --plugin demo"
    )  # 4 of 12 answers are wrong


def test_tutorial_runs_on_installed_wheel():
    run_in_environment = install_benchrun("wheel")
    page = (ROOT / "docs/tutorial.md").read_text("utf-8")
    output = ""
    for name, text in re.findall(r"(?s)(?:Save as `([^`]+)`:\n\n)?```\w+\n(.*?)```", page):
        if name:
            write_file(f"elsewhere/{name}", text)
        else:
            output += "".join(map(run_in_environment, text.splitlines()))
    assert "dose: another legal value was not detected in 8 of 8" in output
    assert "12 passed" in output
    assert "The release passes" in output
