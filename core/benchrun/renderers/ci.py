"""Group findings and resolve their paths, for the formats that CI systems read."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import groupby
from pathlib import Path

from benchrun.datatypes.findings import Finding
from benchrun.datatypes.values import counted
from benchrun.readers.paths import expand_path
from benchrun.renderers.plain_text import escape_controls


def group_by_check(findings: Iterable[Finding]) -> list[list[Finding]]:
    """Group consecutive `findings` that have the same severity and check."""
    groups = groupby(findings, key=lambda finding: (finding.severity, finding.check))
    return [list(group) for _, group in groups]


def format_messages(shown: list[Finding], total: int) -> Iterator[tuple[Finding, str]]:
    """Yield each finding and its message. The last message counts the omitted rest of `total`."""
    for number, finding in enumerate(shown, 1):
        message = str(replace(finding, path=None, line=None))  # they have fields of their own
        is_last = number == len(shown)
        if is_last and total > len(shown):
            message += f" (and {counted(total - number, 'more finding')})"
        yield finding, escape_controls(message)


def find_repository_root() -> Path:
    """Return the root of the checkout, to which GitHub requires paths to be relative."""
    cwd = Path.cwd()
    workspace = os.environ.get("GITHUB_WORKSPACE")  # a checkout made without Git has no .git
    for directory in (cwd, *cwd.parents):
        if (directory / ".git").exists():
            return directory
        if workspace and directory == Path(workspace).resolve():
            return directory
    return cwd


def get_repository_path(name: str, root: Path) -> Path:
    """Return the file of `name` without any `#` suffix, relative to `root` if it is inside."""
    file = Path(expand_path(name)[0].file)
    path = file.parent.resolve() / file.name  # a file that is a link keeps its own name
    return path.relative_to(root) if path.is_relative_to(root) else path
