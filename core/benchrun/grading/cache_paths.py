"""The location of the grade cache. Unlike `cache`, this module is fast to import."""

import os
from pathlib import Path

CACHE_FILE_NAME = "grades.sqlite"
RUN_CACHE_NAME = "grades"
"""The subdirectory of a run directory that holds its cache."""


def find_run_cache(predictions: object) -> Path | None:
    """Return the cache of the run, if `predictions` is a run directory or a file in one."""
    if isinstance(predictions, str | os.PathLike):
        for directory in (Path(predictions), Path(predictions).parent):
            if os.path.isfile(directory / RUN_CACHE_NAME / CACHE_FILE_NAME):  # noqa: PTH113 - never raises
                return directory / RUN_CACHE_NAME
    return None
