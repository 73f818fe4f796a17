"""The grade cache: the result of each request, in an SQLite file that processes can share.

A request is not stored. Its result, which may quote a private answer, is encrypted with a key
stream derived from the request, so only someone who already has the request can read it.
"""

import hashlib
import json
import os
import sqlite3
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from benchrun.datatypes.findings import UsageError
from benchrun.grading.cache_paths import CACHE_FILE_NAME

_BUSY_TIMEOUT_SECONDS = 60
_NONCE_BYTES = 16
_SCHEMA = """
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
CREATE TABLE IF NOT EXISTS results (key TEXT PRIMARY KEY, nonce BLOB, ciphertext BLOB);
CREATE TABLE IF NOT EXISTS claims (key TEXT PRIMARY KEY, owner TEXT);
"""


def hash_request(scope: Any, request: Any) -> str:
    """Return the digest of a request. `scope` is everything else that determines its result."""
    return hashlib.sha256(json.dumps([scope, request], sort_keys=True).encode()).hexdigest()


def _derive_key(digest: str) -> str:
    """Return the stored key. The digest itself decrypts the result, so it is never stored."""
    return hashlib.sha256(digest.encode()).hexdigest()


def _apply_key_stream(data: bytes, digest: str, nonce: bytes) -> bytes:
    key_stream = hashlib.shake_256(digest.encode() + nonce).digest(len(data))
    return (int.from_bytes(data) ^ int.from_bytes(key_stream)).to_bytes(len(data))


class GradeCache:
    """Stores results by the digest of their request. Each write is a transaction of its own."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory
        with self._wrap_errors():
            with suppress(FileExistsError):  # a directory of the user's must stay visible to git
                directory.mkdir(parents=True)
                (directory / ".gitignore").write_text("*\n", encoding="utf-8")
            # SQLite does not wait for a busy database while it changes the journal mode.
            with FileLock(directory / "grades.lock"):
                self._database = sqlite3.connect(
                    directory / CACHE_FILE_NAME,
                    timeout=_BUSY_TIMEOUT_SECONDS,
                    check_same_thread=False,
                )
                try:
                    self._database.executescript(_SCHEMA)
                except sqlite3.Error:
                    self.close()
                    raise

    def close(self) -> None:
        self._database.close()

    def read_results(self, digests: Iterable[str]) -> dict[str, Any]:
        """Return the result of each of `digests` that is cached."""
        results = {}
        query = "SELECT nonce, ciphertext FROM results WHERE key = ?"
        with self._wrap_errors():
            for digest in digests:
                for nonce, ciphertext in self._database.execute(query, [_derive_key(digest)]):
                    results[digest] = json.loads(_apply_key_stream(ciphertext, digest, nonce))
        return results

    def write_result(self, digest: str, result: Any) -> Any:
        """Save `result`, and return it as a later read will."""
        text = json.dumps(result, allow_nan=False)
        nonce = os.urandom(_NONCE_BYTES)
        row = _derive_key(digest), nonce, _apply_key_stream(text.encode(), digest, nonce)
        with self._wrap_errors(), self._database:
            self._database.execute("REPLACE INTO results VALUES (?, ?, ?)", row)
        return json.loads(text)

    @contextmanager
    def claim_requests(self, digests: Iterable[str]) -> Iterator[list[str]]:
        """Reserve and yield those of `digests` that have no result and no other running owner.

        An owner holds a file lock, which the operating system releases if the process is killed.
        """
        owner = uuid.uuid4().hex
        database = self._database
        insert = (
            "INSERT OR IGNORE INTO claims SELECT :key, :owner "
            "WHERE NOT EXISTS (SELECT 1 FROM results WHERE key = :key)"
        )
        with self._wrap_errors():
            lock = FileLock(self._get_lock_path(owner))
            lock.acquire()
        try:
            with self._wrap_errors(), database:
                database.execute("BEGIN IMMEDIATE")
                for (other,) in database.execute("SELECT DISTINCT owner FROM claims").fetchall():
                    if not self._is_running(other):
                        self._delete_claims(other)

                claimed_digests: list[str] = []
                for digest in digests:
                    cursor = database.execute(insert, {"key": _derive_key(digest), "owner": owner})
                    if cursor.rowcount:
                        claimed_digests.append(digest)
            yield claimed_digests
        finally:
            lock.release()
            with self._wrap_errors(), database:
                self._delete_claims(owner)

    def _is_running(self, owner: str) -> bool:
        try:
            with FileLock(self._get_lock_path(owner), blocking=False):
                return False
        except Timeout:
            return True

    def _delete_claims(self, owner: str) -> None:
        self._database.execute("DELETE FROM claims WHERE owner = ?", [owner])
        self._get_lock_path(owner).unlink(missing_ok=True)

    def _get_lock_path(self, owner: str) -> Path:
        return self._directory / f"{uuid.UUID(owner).hex}.lock"

    @contextmanager
    def _wrap_errors(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.Error, ValueError) as error:
            hint = f"pass another directory as --grades, or delete a corrupt {CACHE_FILE_NAME}"
            message = f"cannot use the grade cache in {self._directory}: {error}; {hint}"
            raise UsageError(message) from error
