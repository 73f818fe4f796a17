"""The format of `release.lock.json`, and the HMAC key that hides a private split's answers."""

import hmac
import json
import os
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import UNSET, UnsetType

from benchrun.datatypes.benchmark import LOCATIONS, ROW, Benchmark
from benchrun.datatypes.changes import VersionChanges
from benchrun.datatypes.checks import CoreCheck
from benchrun.datatypes.fields import freeze_key_order, omit_fields
from benchrun.datatypes.findings import DataError, UsageError, make_file_error
from benchrun.datatypes.probe_scores import (
    FAILED_PROBE,
    PROBE_HASH_LENGTH,
    ProbeScores,
    split_probe_hashes,
)
from benchrun.datatypes.values import Data, hash_content
from benchrun.readers.limits import MAX_SAVED_BYTES
from benchrun.readers.text import read_text_prefix

KEY_VARIABLE = "BENCHRUN_LOCK_KEY"
MIN_KEY_LENGTH = 16
LOCK_KEY_CHECK = CoreCheck(
    name="release.lock_key",
    summary="The key that verifies the locked private answers is set.",
    failure="the private answers were not compared with the lock file",
    scope="release",
    severity="warning",
    safe_for_private=True,
)
LOCK_CHECK = CoreCheck(
    name="release.lock",
    summary="The content is what was locked under this version.",
    failure="the content differs from the lock file",
    scope="release",
    severity="error",
    safe_for_private=True,
)
"""`score` also reports under this name, and must not import the function that `check` adds."""


@dataclass(frozen=True, slots=True)
class Hashes:
    input: str
    answer: str
    content: str


class LockKey:
    """The HMAC key for a private split's hashes, which prevents a brute-force search of answers."""

    def __init__(self, secret: str) -> None:
        self._secret = secret.encode("utf-8", "surrogateescape")
        self.id = self._compute_hmac("key id")

    def seal_hashes(self, hashes: Hashes, salt: str) -> Hashes:
        """Key the hashes that depend on the answer. `salt` hides that two answers are equal."""
        answer = self.hash_with_salt(hashes.answer, salt)
        content = self.hash_with_salt(hashes.content, salt)
        return Hashes(hashes.input, answer, content)

    def seal_probe_scores(self, scores: ProbeScores) -> ProbeScores:
        """Key the probes of a private split, whose hashes depend on its answers."""
        sealed = {}
        for key, text in scores.items():
            hashes = split_probe_hashes(text)
            for index, digest in enumerate(hashes):
                if digest != FAILED_PROBE:
                    sealed_digest = self.hash_with_salt(digest, f"{key} {index}")
                    hashes[index] = sealed_digest[:PROBE_HASH_LENGTH]
            sealed_key = self.hash_with_salt(key, "probe")[: len(key)]
            sealed[sealed_key] = "".join(hashes)
        return sealed

    def hash_with_salt(self, digest: str, salt: str) -> str:
        return self._compute_hmac(f"{salt}\0{digest}")

    def _compute_hmac(self, text: str) -> str:
        return hmac.digest(self._secret, text.encode("utf-8", "surrogatepass"), "sha256").hex()[:32]


def read_lock_key() -> LockKey | None:
    """Return the key from the environment, or `None` if it is not set."""
    secret = os.environ.get(KEY_VARIABLE, "").strip()
    if secret and len(secret) < MIN_KEY_LENGTH:
        raise UsageError(f"{KEY_VARIABLE} is too short; use {MIN_KEY_LENGTH} characters or more")
    return LockKey(secret) if secret else None


@dataclass(frozen=True, kw_only=True)
class Lock:
    """The content hashes of a release at the time it was frozen."""

    format: Literal["benchrun.lock/1", "benchrun.lock/2"]
    """It is `benchrun.lock/2` only in a file that has `rows`."""
    benchmark: str
    version: str
    rules: dict[str, str]
    """The scorer version, and the hash of each key of the declaration and of each schema."""
    by_row: bool
    """Whether the case ids are row numbers."""
    private: list[str]
    key_id: str | None
    """Identifies the key, so that a wrong key is detected."""
    earlier: dict[str, str]
    """The hash of each version that was frozen before this one."""
    primary: str | UnsetType = UNSET
    """The primary metric. Older lock files do not have it."""
    files: dict[str, str] | UnsetType = UNSET
    """The SHA-256 of each public split, which lets `score` skip rereading unchanged gold."""
    changes: VersionChanges | UnsetType = UNSET
    """What changed since the previous version."""
    probes: ProbeScores | UnsetType = UNSET
    """The hashed scores of seeded predictions, if a plugin's code computes a metric."""
    splits: dict[str, dict[str, Hashes]]
    rows: dict[str, list[Hashes]] | UnsetType = UNSET
    """The cases of each split whose ids are 1, 2, 3 and so on by row, without those ids, so that
    an inserted row adds one line. Such a split is empty in the file's `splits`."""

    def omit_splits(self, names: Collection[str]) -> Lock:
        splits = {name: cases for name, cases in self.splits.items() if name not in names}
        return replace(self, splits=splits)

    def compute_digest(self) -> str:
        """Return the hash of this version's rules and cases, as `earlier` stores it."""
        content: list[object] = [self.rules, self.splits]
        if self.primary:
            content.append(self.primary)
        return hash_content(msgspec.to_builtins(content))

    def get_salt(self, case_id: str, hashes: Hashes) -> str:
        """Return the salt of a case. A row number is unsuitable, since insertions change it."""
        return hashes.input if self.by_row else case_id

    def seal_private_splits(self, private: Iterable[str], key: LockKey | None) -> Lock:
        """Return the lock with the hashes of its private splits keyed, ready to be saved."""
        names = sorted(private)
        if key is None or not names:
            return self
        splits = dict(self.splits)
        for name in names:
            sealed = {}
            for case_id, hashes in splits[name].items():
                sealed[case_id] = key.seal_hashes(hashes, self.get_salt(case_id, hashes))
            splits[name] = sealed
        return replace(self, private=names, key_id=key.id, splits=splits)


def read_lock(path: Path) -> Lock:
    """Read a lock file. Raise `UsageError` if it cannot be opened, or `DataError` if invalid."""
    try:
        lock = msgspec.convert(json.loads(read_text_prefix(path, MAX_SAVED_BYTES)), Lock)
    except OSError as error:
        raise UsageError(f"cannot open {path}: {error.strerror}") from error
    except (ValueError, RecursionError, msgspec.ValidationError) as error:
        message = f"invalid or unsupported lock file ({error}); restore it, or upgrade benchrun"
        line = getattr(error, "lineno", None)
        raise make_file_error("release.lock", message, str(path), line) from error
    numbered_splits = {name: number_rows(rows) for name, rows in (lock.rows or {}).items()}
    return replace(lock, splits=lock.splits | numbered_splits, rows=UNSET)


def number_rows(rows: Iterable[Hashes]) -> dict[str, Hashes]:
    return {str(number): hashes for number, hashes in enumerate(rows, 1)}


class LockHeader(msgspec.Struct):
    """The fields of a `Lock` that can be compared without its cases."""

    benchmark: str
    version: str
    rules: dict[str, str]
    files: dict[str, str]


def read_lock_header(path: Path) -> LockHeader | None:
    """Return the lock's header without decoding its cases, or `None` if it has none."""
    try:
        return msgspec.json.decode(read_text_prefix(path, MAX_SAVED_BYTES), type=LockHeader)
    except OSError, DataError, msgspec.DecodeError, RecursionError:
        return None  # an older lock has no `files`, and `read_lock` reports a corrupt one


def list_changed_rules(old_rules: dict[str, str], new_rules: dict[str, str]) -> list[str]:
    return [name for name in old_rules | new_rules if old_rules.get(name) != new_rules.get(name)]


class _LockPrivacy(msgspec.Struct):
    version: str
    private: list[str]


def read_locked_private_splits(path: Path, version: str) -> list[str]:
    """Return the lock's `private` if it is for `version`, without decoding its cases."""
    try:
        header = msgspec.json.decode(read_text_prefix(path, MAX_SAVED_BYTES), type=_LockPrivacy)
    except OSError, DataError, msgspec.DecodeError, RecursionError:
        return []  # `check` reports a lock that is absent or corrupt
    return header.private if header.version == version else []


def hash_record(data: Data, benchmark: Benchmark) -> str:
    """Return a case's `content` hash in the lock, which covers the whole record except its id."""
    content = omit_fields(data, [*benchmark.id_fields, ROW, LOCATIONS])
    return hash_content(freeze_key_order(content, benchmark.ordered))
