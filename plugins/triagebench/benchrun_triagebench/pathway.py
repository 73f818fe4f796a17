"""Read one pathway file, and validate its schema and each of its nodes."""

import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import benchrun
from benchrun_triagebench import ids
from benchrun_triagebench.task import Data, normalize_text, quote_text

KeyPath = tuple[str | int, ...]
"""The keys that lead to a value in the file, such as `("nodes", "onset", "answers", "Yes")`."""

QualityNote = str | Mapping[str, str]
"""A conflict or a correction: a sentence, or named fields such as a date and a reason."""

MAX_ANSWERS = 50
"""The maximum number of answers to one question. The number of pairs is quadratic in it."""


class PathwayProblem(NamedTuple):
    """A problem in a pathway file. `PathwayFile.make_finding` adds the file name and the line."""

    check: str
    key_path: KeyPath
    message: str


@dataclass(frozen=True, kw_only=True)
class Node:
    """A question or an assessment."""

    text: str
    answers: Mapping[str, str]
    """The name of the node that each answer leads to. It is empty for an assessment."""
    label: str | None
    alternatives: Sequence[str]
    """The names of other nodes whose action is also correct when this node is next."""
    known_ambiguity: str | None
    conflicts: Sequence[QualityNote]
    """The family's conflicts, followed by the node's. `corrections` has the same order."""
    corrections: Sequence[QualityNote]


@dataclass(frozen=True, kw_only=True)
class Pathway:
    """The decision graph for one complaint, from which one family of tasks is built."""

    family: str
    complaint: str
    start: str
    nodes: Mapping[str, Node]
    metadata: Mapping[str, str]
    """The provenance, geography, language and review status, where the file specifies them."""
    sha256: str
    """A hash of the parsed content, independent of line endings, comments and key order."""
    file: PathwayFile


class PathwayFile:
    """A parsed pathway file, which can also give the line of each value."""

    def __init__(self, source: benchrun.Source) -> None:
        self.name = source.name
        self._yaml = benchrun.read_yaml(source.path)
        self.data = self._restore_text(self._yaml.data, ())

    def make_finding(self, problem: PathwayProblem) -> benchrun.Finding:
        return benchrun.Finding(
            check=f"pathway.{problem.check}",
            message=problem.message,
            path=self.name,
            line=self.get_line(problem.key_path),
        )

    def get_line(self, key_path: KeyPath) -> int | None:
        """Return the line of the value at `key_path`."""
        # A `Node` stores its answers with normalized whitespace, so they may differ from the file's
        # keys. An answer's key path is ("nodes", name, "answers", answer).
        is_answer = len(key_path) == 4 and key_path[2] == "answers"
        if is_answer and key_path not in self._yaml.lines:
            for raw_path in self._yaml.lines:
                if (
                    raw_path[:-1] == key_path[:-1]
                    and _normalize_whitespace(str(raw_path[-1])) == key_path[-1]
                ):
                    key_path = raw_path
                    break
        return self._yaml.finding(key_path, "").line

    def _restore_text(self, value: Any, key_path: KeyPath) -> Any:
        """Convert each number and boolean back to its source text, and blank text to `None`.

        Every value in a pathway is text. An answer such as `1.50` must not reach a model as `1.5`.
        """
        if isinstance(value, dict):
            return {key: self._restore_text(item, (*key_path, key)) for key, item in value.items()}
        if isinstance(value, list):
            return [
                self._restore_text(item, (*key_path, index)) for index, item in enumerate(value)
            ]
        if value is None:
            return None  # the schema rejects it
        if not isinstance(value, str):
            value = self._yaml.spellings.get(key_path, str(value))
        if not value.strip():
            return None
        return value


def read_pathway(source: benchrun.Source) -> Pathway:
    """Read a pathway, or raise `DataError`. `check_graph` validates the links between nodes."""
    file = PathwayFile(source)
    data = file.data
    errors = list(_check_schema(data))
    # The node checks assume that the data matches the schema.
    if not errors:
        for name, node in data["nodes"].items():
            errors += _check_node(name, node)
    if errors:
        raise benchrun.DataError(f"cannot use {source.name}", map(file.make_finding, errors))

    nodes = {name: _read_node(node, data) for name, node in data["nodes"].items()}
    metadata = {
        key: _normalize_whitespace(data[key])
        for key in ("geography", "language", "review_status")
        if key in data
    }
    metadata |= {
        key: _normalize_whitespace(text) for key, text in data.get("provenance", {}).items()
    }
    family = _normalize_whitespace(data["family"])
    complaint = _normalize_whitespace(data["complaint"])
    start = data["start"]
    graph = {name: _serialize_for_hash(node) for name, node in nodes.items()}
    return Pathway(
        family=family,
        complaint=complaint,
        start=start,
        nodes=nodes,
        metadata=metadata,
        sha256=ids.hash_json([family, complaint, start, graph, metadata]),
        file=file,
    )


def _read_node(node: Data, family: Data) -> Node:
    answers = {
        _normalize_whitespace(answer): target for answer, target in node.get("answers", {}).items()
    }
    text = _normalize_whitespace(node.get("question") or node["assessment"])
    return Node(
        text=text,
        # These two are sorted so that their order in the file cannot change what is built.
        answers=dict(sorted(answers.items())),
        alternatives=sorted(node.get("alternatives", [])),
        label=_normalize_whitespace(node.get("label", "")) or None,
        known_ambiguity=node.get("known_ambiguity"),
        conflicts=[*family.get("conflicts", []), *node.get("conflicts", [])],
        corrections=[*family.get("corrections", []), *node.get("corrections", [])],
    )


def _serialize_for_hash(node: Node) -> Data:
    """Return the fields to hash. Renaming or adding a key changes every `source_sha256`."""
    fields: Data = {
        "text": node.text,
        "answers": node.answers,
        "known_ambiguity": node.known_ambiguity,
    }
    for key in ("label", "alternatives", "conflicts", "corrections"):
        if value := getattr(node, key):
            fields[key] = value
    return fields


def _normalize_whitespace(text: str) -> str:
    """Normalize whitespace and Unicode form. A stray line break could reveal a candidate."""
    return " ".join(unicodedata.normalize("NFC", text).split())


@cache
def _load_schema() -> benchrun.Schema:
    return benchrun.Schema(Path(__file__).with_name("schemas") / "pathway.schema.json")


def _check_schema(data: Any) -> Iterator[PathwayProblem]:
    for violation in _load_schema().violations(data):
        message = str(violation)
        value = data
        for key in violation.place:
            value = value[int(key)] if isinstance(value, list) else value.get(str(key))
        # Replace the unhelpful "null is not of type string". The usual cause is unquoted YAML text
        # that a comma or a # has truncated.
        if value is None and violation.place and "is not of type" in message:
            message = f"{violation.field} has no value; add one, and quote text containing , or #"
        yield PathwayProblem("schema", violation.place, message)


def _check_node(name: str, node: Data) -> Iterator[PathwayProblem]:
    key_path = ("nodes", name)
    answers = node.get("answers", {})
    if not name.strip():
        yield PathwayProblem("schema", key_path, "a node's name is blank; name the node")
    if "assessment" in node and node.keys() & {"question", "answers"}:
        message = f"{name} has an assessment and also asks; split it into two nodes"
        yield PathwayProblem("schema", key_path, message)
    elif "assessment" not in node and not answers:
        message = f"routes stop at {name} without an assessment; add answers or an assessment"
        yield PathwayProblem("no_assessment", key_path, message)
    elif answers and "question" not in node:
        yield PathwayProblem("schema", key_path, f"{name} has answers but no question; add one")
    if name in node.get("alternatives", []):
        message = f"{name} is among its own alternatives; list only other nodes"
        yield PathwayProblem("schema", (*key_path, "alternatives"), message)
    if len(answers) > MAX_ANSWERS:
        message = f"{name} has {len(answers)} answers, over the limit of {MAX_ANSWERS}; merge some"
        yield PathwayProblem("limit", key_path, message)
    first_spelling: dict[str, str] = {}
    for answer in answers:
        answer_path = (*key_path, "answers", answer)
        if not answer.strip():
            message = f"{name} has a blank answer; write what the patient says"
            yield PathwayProblem("schema", answer_path, message)
            continue
        first = first_spelling.setdefault(normalize_text(answer), answer)
        if first != answer:
            message = f"{name} has duplicate answers {quote_text(first)} and {quote_text(answer)}"
            yield PathwayProblem("repeated_answer", answer_path, message)
