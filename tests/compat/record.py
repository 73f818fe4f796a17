"""Records a release's API surface, examples and reports as the baseline for test_releases.py.

Run it with the Python of an environment in which that release is installed:

    PYTHONPATH=tests python -m compat.record NAME
"""

import contextlib
import gzip
import json
import shutil
import sys
import tempfile
from pathlib import Path

import benchrun
from compat.flat_inputs import SCENARIOS, write_scenario
from compat.surface import describe_surface

EXAMPLES = ["ccip", "cmesi", "medbench", "triagebench"]


def record_release(output_directory):
    output_directory.mkdir()
    with tempfile.TemporaryDirectory() as temp_directory, contextlib.chdir(temp_directory):
        (output_directory / "surface.json").write_text(
            json.dumps(describe_surface(), sort_keys=True) + "\n"
        )
        reports = {name: benchrun.score(name).to_dict() for name in EXAMPLES}
        for name in EXAMPLES:
            benchrun.example(name, f"examples/{name}")
        shutil.make_archive(str(output_directory / "examples"), "zip", "examples")
        for name, traits in SCENARIOS.items():
            reports[name] = benchrun.score(**write_scenario(traits)).to_dict()
    (output_directory / "reports.json.gz").write_bytes(
        gzip.compress(json.dumps(reports).encode(), mtime=0)
    )


if __name__ == "__main__":
    record_release(Path(__file__).resolve().with_name(sys.argv[1]))
