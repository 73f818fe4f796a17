"""`download`, against the mock hub of the core's download tests."""

from pathlib import Path

import benchrun
from core.api.test_download import NEW_COMMIT, download  # noqa: F401 - a fixture
from plugins.triagebench.triagebench_helpers import read_files
from plugins.triagebench.v02_helpers import PLUGIN, write_release


def test_download_fetches_release_files_and_licence_only(download):  # noqa: F811
    files = read_files(write_release()) | {"DATA_LICENSE": b"A licence."}
    hub = {"logarith-ms/triage-bench": {NEW_COMMIT: files | {"leaderboard.csv": b"rank\n"}}}
    result = download(hub, PLUGIN)
    assert result.returncode == 0, result.stderr
    assert read_files("out").items() >= files.items()
    assert not Path("out/leaderboard.csv").exists()
    assert set(benchrun.validate(PLUGIN, "out").checks.values()) == {"passed"}
