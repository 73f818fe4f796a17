"""A pytest plugin that runs the checks of a `release.yaml` as test items.

Every pytest run imports this module, so it imports benchrun lazily, and collects only a file that
is named on the command line or by the ini option `benchrun_releases`.
"""

import glob
import os
import re
import sys
from pathlib import Path

import pytest

_RELEASE_FILE = "release.yaml"
_CONFIGURED_RELEASES = pytest.StashKey[list[Path]]()


def pytest_addoption(parser: pytest.Parser) -> None:
    description = "Release directories or release.yaml files to collect. Globs are allowed."
    parser.addini("benchrun_releases", description, type="args")
    parser.getgroup("benchrun").addoption(
        "--benchrun-base",
        metavar="REF",
        default=os.environ.get("BENCHRUN_BASE") or None,
        help="Also compare each release with this git revision. Default: $BENCHRUN_BASE.",
    )


def pytest_configure(config: pytest.Config) -> None:
    """Add the configured releases to a run without path arguments, even outside `testpaths`."""
    releases = config.stash[_CONFIGURED_RELEASES] = _find_configured_releases(config)
    has_path_arguments = config.args_source == pytest.Config.ArgsSource.ARGS
    if not has_path_arguments and config.invocation_params.dir == config.rootpath:
        directories = [config.rootpath / argument for argument in config.args]
        for path in releases:
            if not any(path.is_relative_to(directory) for directory in directories):
                config.args.append(str(path))


@pytest.hookimpl(tryfirst=True)
def pytest_ignore_collect(collection_path: Path, config: pytest.Config) -> bool | None:
    """Enter a directory that holds a configured release, even if `norecursedirs` matches it."""
    if any(collection_path in path.parents for path in config.stash[_CONFIGURED_RELEASES]):
        ignored_paths = [Path(path).absolute() for path in config.getoption("ignore") or ()]
        return collection_path in ignored_paths
    return None


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    """Collect a configured release, or a named `release.yaml` that has `plugin` and `splits`."""
    if file_path not in parent.config.stash[_CONFIGURED_RELEASES]:
        if file_path.name != _RELEASE_FILE or not parent.session.isinitpath(file_path):
            return None
        text = file_path.read_bytes().replace(b"\0", b"")  # so that UTF-16 matches too
        if not all(re.search(rb"\b%s[\"']? *:" % key, text) for key in (b"plugin", b"splits")):
            return None
    from benchrun.releases.pytest_items import ReleaseFile

    collector: pytest.Collector = ReleaseFile.from_parent(parent, path=file_path)
    return collector


def pytest_collection_finish(session: pytest.Session) -> None:
    """Warn about invariants that were loaded, but apply to no collected release."""
    if "benchrun.datatypes.rules" in sys.modules:  # otherwise no invariant exists
        from benchrun.releases.pytest_extensions import warn_about_unused_extensions

        warn_about_unused_extensions(session.config)


def _find_configured_releases(config: pytest.Config) -> list[Path]:
    root = config.inipath.parent if config.inipath else config.rootpath
    releases = []
    for pattern in config.getini("benchrun_releases"):
        names = sorted(glob.glob(pattern, root_dir=root, recursive=True))  # noqa: PTH207
        paths = [Path(os.path.normpath(root / name)) for name in names]
        paths = [path / _RELEASE_FILE if path.is_dir() else path for path in paths]
        matches = [path for path in paths if path.name == _RELEASE_FILE and path.is_file()]
        if not matches:
            raise pytest.UsageError(
                f"benchrun_releases: {pattern!r} matches no {_RELEASE_FILE} in {root}"
            )
        releases += matches
    return list(dict.fromkeys(releases))
