"""Write files atomically, and never overwrite an input."""

import contextlib
import filecmp
import gzip
import os
import shutil
import stat
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import IO

from benchrun.datatypes.findings import UsageError
from benchrun.datatypes.renderer import FORMAT_BY_SUFFIX
from benchrun.datatypes.values import listing
from benchrun.output.pipes import ignore_closed_pipe
from benchrun.output.termination import remove_on_termination
from benchrun.readers.paths import expand_path, would_match
from benchrun.readers.sources import Outputs, get_input_paths

STDOUT = "-"

Formats = Sequence[str] | None
"""The formats that a command can write. `None` if a hook may accept any format."""


def plan_outputs(
    output: Outputs,
    format: str | None,
    inputs: Iterable[object],
    known_formats: Formats,
    default: str,
) -> dict[str, str]:
    """Return the format of each output, or raise `UsageError` before any work is done.

    Only the `inputs` that are paths are protected. Among them, `-` is standard input.
    """
    outputs = [output] if isinstance(output, str | os.PathLike) else output
    names = [os.fspath(name) for name in outputs or []]
    paths = [path for source in inputs for path in get_input_paths(source)]
    if sum(path.partition("#")[0] == "-" for path in paths) > 1:
        raise UsageError("only one input can come from standard input")
    check_targets(names, paths)

    if format and not names:
        names = [STDOUT]
    return {name: _select_format(name, format, known_formats, default) for name in names}


def _select_format(name: str, format: str | None, known_formats: Formats, default: str) -> str:
    """Return the format that the suffix of `name` implies, or else `format` or `default`."""
    suffix = Path(name.lower().removesuffix(".gz")).suffix[1:]
    selected = FORMAT_BY_SUFFIX.get(suffix, suffix)
    if ".eee.json" in Path(name).name.lower():
        selected = "eee"

    is_unknown = known_formats is not None and selected not in known_formats
    if not selected or (format and is_unknown):
        requested = format or default
        selected = FORMAT_BY_SUFFIX.get(requested, requested)

    if known_formats is not None and selected not in known_formats:
        expected = listing(known_formats, len(known_formats))
        raise UsageError(f"cannot write {name} as {selected}; the formats are {expected}")
    return selected


def check_targets(names: Sequence[str], inputs: Iterable[object]) -> None:
    """Raise `UsageError` if an output would overwrite an input or output, or cannot be a file."""
    if not names:
        return

    paths = [path for source in inputs for path in get_input_paths(source)]
    files = [file for path in paths for file, _ in expand_path(path)]
    targets = [name if name == STDOUT else os.path.realpath(name) for name in names]
    for name, target in zip(names, targets, strict=True):
        if targets.count(target) > 1:
            raise UsageError(f"two outputs go to {name}; give each its own file")
        if any(Path(target) in Path(other).parents for other in targets):
            raise UsageError(f"the output {name} is the parent directory of another output")
        if name != STDOUT:
            _check_target(name, Path(target), files)
            for path in paths:
                if would_match(path, Path(target)):  # the next run would read it as a shard
                    raise UsageError(f"the output {name} matches the input {path}; choose another")


def _check_target(name: str, target: Path, inputs: Sequence[str | Path]) -> None:
    for source in inputs:
        inside = source != STDOUT and Path(source).resolve() in target.parents
        if inside or Path(source).resolve() == target or _is_same_file(target, source):
            relation = "is inside the input" if inside else "is the input"
            raise UsageError(f"the output {name} {relation} {source}; choose another name")
    if target.is_dir():
        raise UsageError(f"the output {name} is a directory; name a file")
    existing_parent = next(parent for parent in target.parents if parent.exists())
    if not existing_parent.is_dir():
        raise UsageError(f"cannot write {name}: {existing_parent.name} is a file, not a directory")


def _is_same_file(target: Path, source: str | Path) -> bool:
    """Return whether `target` is `source` through a hard link or redirected standard input."""
    try:
        status = os.fstat(sys.stdin.fileno()) if source == STDOUT else Path(source).stat()
        return stat.S_ISREG(status.st_mode) and os.path.samestat(target.stat(), status)
    except OSError, ValueError:
        return False


def write_output(name: str, chunks: Iterable[str]) -> None:
    """Write `chunks` to standard output or to the file `name`, creating its parent directories."""
    encoded = (chunk.encode("utf-8", "backslashreplace") for chunk in chunks)
    try:
        if name == STDOUT and not hasattr(sys.stdout, "buffer"):  # as in a notebook
            for data in encoded:
                sys.stdout.write(data.decode())
        elif name == STDOUT:
            sys.stdout.flush()
            sys.stdout.buffer.writelines(encoded)
            sys.stdout.flush()
        elif Path(name).exists() and not Path(name).is_file():  # a device or a pipe
            with Path(name).open("wb") as file:
                file.writelines(encoded)
        elif name.lower().endswith(".gz"):
            # Without a name or a time in the header, the same text gives the same bytes.
            with (
                _open_atomic(name) as raw,
                gzip.GzipFile("", "wb", fileobj=raw, mtime=0) as compressed,
            ):
                compressed.writelines(encoded)
        else:
            with _open_atomic(name) as raw:
                raw.writelines(encoded)
    except BrokenPipeError:
        ignore_closed_pipe(sys.stdout)
    except OSError as error:
        raise UsageError(f"cannot write {name}: {error.strerror or error}") from error


@contextlib.contextmanager
def _open_atomic(name: str | Path) -> Iterator[IO[bytes]]:
    """Yield a temporary file, and rename it to `name` once it is complete.

    Parent directories are created only then, so that a failure leaves none behind.
    """
    target = Path(os.path.realpath(name))  # so that a link stays a link
    existing_parent = next(parent for parent in target.parents if parent.exists())
    temporary = existing_parent / f".benchrun-{os.urandom(6).hex()}.partial"
    try:
        with remove_on_termination(temporary):
            with temporary.open("xb") as file:
                if target.exists():
                    shutil.copymode(target, temporary)
                yield file
                file.flush()
                os.fsync(file.fileno())
            target.parent.mkdir(parents=True, exist_ok=True)
            temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)


def copy_directory(source: Path, destination: Path, *, force: bool | None = None) -> None:
    """Copy every file, or raise `UsageError` if one would replace a file with other content.

    `force` is `None` if the command has no `--force` flag.
    """
    paths = filter(Path.is_file, source.rglob("*"))
    files = {path: destination / path.relative_to(source) for path in paths}
    try:
        for path, target in files.items():
            if not force and target.exists() and not filecmp.cmp(path, target, shallow=False):
                hint = "choose another directory"
                if force is not None:
                    hint += ", or use --force"
                raise UsageError(f"{target} exists, with other content; {hint}")
        for path, target in files.items():
            with _open_atomic(target) as file, path.open("rb") as original:
                shutil.copyfileobj(original, file)
    except OSError as error:
        raise UsageError(f"cannot write {destination}: {error.strerror}") from error
