"""The modules that a short command must not import, since imports are most of its duration."""

import subprocess
import sys
from pathlib import Path

import benchrun

LIST_MODULES = """
import pathlib, sys
from benchrun.cli.main import main
exit_code = main(sys.argv[1:])
pathlib.Path("modules.txt").write_text(" ".join(sys.modules))
sys.exit(exit_code)
"""
UNUSED_BY_SCORE = {
    *("charset_normalizer", "filelock", "jinja2", "openpyxl", "pyarrow", "rapidfuzz", "rich"),
    *("http.client", "logging", "sqlite3", "ssl", "traceback", "urllib.request"),
    "benchrun.data_checks",
    "benchrun.graders",
    "benchrun.grading.metric_grader",
    "benchrun.human_labels",
    "benchrun.providers",
    "benchrun.results.redaction.reports",
    "benchrun.runner",
}
UNUSED_BY_HELP = UNUSED_BY_SCORE | {
    *("importlib.metadata", "jsonschema_rs", "numpy", "pluggy", "ruamel.yaml"),
    "benchrun.hooks",
    "benchrun.output",
    "benchrun.readers",
    "benchrun.renderers",
    "benchrun.results",
    "benchrun_ccip",
}


def list_imported_modules(*arguments):
    command = [sys.executable, "-c", LIST_MODULES, *arguments]
    subprocess.run(command, check=True, capture_output=True)
    return set(Path("modules.txt").read_text().split())


def test_help_imports_no_reader_renderer_or_plugin_manager():
    assert list_imported_modules("--help") & UNUSED_BY_HELP == set()


def test_small_score_imports_no_unused_feature():
    benchrun.new("tickets", yaml_only=True)
    modules = list_imported_modules("score", "--plugin", "./tickets")
    assert "benchrun.scoring.pipeline" in modules
    assert modules & UNUSED_BY_SCORE == set()
