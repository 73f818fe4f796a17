"""Reads the files of a git commit, without changing the repository or running its hooks."""

import os
import subprocess
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory

from benchrun.datatypes.findings import UsageError
from benchrun.datatypes.values import show

_HOOK_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_PREFIX")
"""git sets these for a hook. They would override the repository that contains the release."""
_YAML_PATHSPECS = ("*.yaml", "*.yml")


@dataclass(frozen=True)
class Revision:
    """A commit of the repository at `root`. `commit` is `None` before the first commit."""

    root: Path
    ref: str
    commit: str | None

    @property
    def label(self) -> str:
        """The ref as the user gave it, or the abbreviation of a full hash."""
        return self.ref[:12] if self.ref == self.commit else self.ref

    @cached_property
    def files(self) -> list[PurePosixPath]:
        if self.commit is None:
            return []
        output = _read_output(self.root, "ls-tree", "-r", "-z", "--name-only", self.commit)
        return [PurePosixPath(name) for name in output.split("\0") if name]

    def to_relative_path(self, path: Path) -> PurePosixPath:
        """Return the name that git has for `path` of the working tree."""
        return PurePosixPath(path.resolve().relative_to(self.root).as_posix())

    def extract_files(self, files: Iterable[PurePosixPath], output_directory: Path) -> None:
        """Write `files` under `output_directory`, as a checkout would. Python files are omitted."""
        names = "".join(f"{file}\0" for file in files if file.suffix.lower() not in (".py", ".pyc"))
        if not (self.commit and names):
            return
        # Unlike `git archive`, a checkout from a temporary index ignores `export-ignore`.
        with TemporaryDirectory() as directory:
            index = {"GIT_INDEX_FILE": str(Path(directory, "index"))}
            _read_output(self.root, "read-tree", self.commit, variables=index)
            arguments = ["--force", "-z", "--stdin", f"--prefix={output_directory.as_posix()}/"]
            _read_output(self.root, "checkout-index", *arguments, stdin=names, variables=index)

    def is_new_yaml_text(self, text: str, file: Path) -> bool:
        """Return whether `text`, which was read from `file`, was added to the repository since.

        `file` may be an installed copy of a file in the repository.
        """
        search = ("grep", "--quiet", "--fixed-strings", "-e", text)
        if self.commit and _succeeds(self.root, *search, self.commit, "--", *_YAML_PATHSPECS):
            return False
        is_tracked = _succeeds(self.root, "ls-files", "--error-unmatch", "--", str(file.resolve()))
        return is_tracked or _succeeds(self.root, *search, "--untracked", "--", *_YAML_PATHSPECS)


def resolve_revision(ref: str, directory: Path) -> Revision:
    """Find `ref` in the repository that contains `directory`. Raise `UsageError` if it is not."""
    root = Path(_read_output(directory, "rev-parse", "--show-toplevel").rstrip("\r\n")).resolve()
    result = _run_git(
        root, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{ref}^{{commit}}"
    )
    if result.returncode == 0:
        return Revision(root, ref, result.stdout.decode().strip())
    if ref == "HEAD" and not _read_output(root, "rev-list", "--all", "--max-count=1"):
        return Revision(root, ref, None)
    raise UsageError(
        f"--base {show(ref, 200)} is not a commit of the repository {root}; check its name, "
        "or fetch it if the clone is shallow: `git fetch --depth=1 origin REF`"
    )


def _succeeds(directory: Path, *arguments: str) -> bool:
    return _run_git(directory, *arguments).returncode == 0


def _read_output(
    directory: Path, *arguments: str, stdin: str = "", variables: dict[str, str] | None = None
) -> str:
    result = _run_git(directory, *arguments, stdin=stdin, variables=variables)
    if result.returncode:
        reason = os.fsdecode(result.stderr).strip()
        raise UsageError(f"--base cannot read a git repository at {directory}: {reason}")
    return os.fsdecode(result.stdout)


def _run_git(
    directory: Path, *arguments: str, stdin: str = "", variables: dict[str, str] | None = None
) -> subprocess.CompletedProcess[bytes]:
    environment = {name: os.environ[name] for name in os.environ if name not in _HOOK_VARIABLES}
    settings = ["-c", f"core.hooksPath={os.devnull}", "-c", "core.fsmonitor=false"]
    try:
        return subprocess.run(
            ["git", "-C", str(directory), *settings, *arguments],
            input=os.fsencode(stdin),
            env=environment | (variables or {}),
            capture_output=True,
            check=False,
        )
    except OSError as error:
        raise UsageError(f"--base requires git, which cannot be run: {error.strerror}") from error
