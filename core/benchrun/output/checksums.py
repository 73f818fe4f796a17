"""End a document with its checksum, so that a later command can tell whether a user edited it."""

import hashlib
import re

_COMMENT = re.compile(r"^(?:<!--|%) benchrun (\w+) ([0-9a-f]{16})(?: -->)?$", re.MULTILINE)


def append_checksum(text: str, kind: str, comment_template: str) -> str:
    """Return `text` and a last line: `comment_template` filled with `kind` and the checksum."""
    return text + comment_template.format(f"benchrun {kind} {_compute_checksum(text)}") + "\n"


def has_checksum(text: str) -> bool:
    return bool(_COMMENT.search(text))


def is_unedited(text: str, kind: str) -> bool:
    """Return whether `text` has the checksum that benchrun gave it as a result of `kind`."""
    match = _COMMENT.search(text)
    content = _COMMENT.sub("", text, count=1)
    return match is not None and match.groups() == (kind, _compute_checksum(content))


def _compute_checksum(text: str) -> str:
    # Git may convert line endings, and editors may trim the end of a file.
    content = text.replace("\r\n", "\n").rstrip().encode("utf-8", "backslashreplace")
    return hashlib.sha256(content).hexdigest()[:16]
