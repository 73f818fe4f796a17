"""The card as Croissant 1.0, MLCommons' JSON-LD format for data sets."""

import glob
import json
import re
from collections.abc import Sequence
from pathlib import Path

from benchrun.autodetect.field_types import FieldNode
from benchrun.cards.croissant_fields import Leaf, iter_leaves
from benchrun.cards.files import Part, SplitFiles
from benchrun.datatypes.findings import UsageError
from benchrun.datatypes.records import Source
from benchrun.datatypes.relative_paths import format_relative_path
from benchrun.datatypes.values import Data, counted, hash_content, listing, parse_json_or
from benchrun.readers.paths import get_suffix
from benchrun.readers.sources import sha256
from benchrun.results.card import CardContent

_TERMS = (
    *("citeAs", "column", "equivalentProperty", "extract", "field", "fileObject", "fileProperty"),
    *("fileSet", "format", "includes", "isLiveDataset", "jsonPath", "key", "md5", "parentField"),
    *("path", "recordSet", "references", "regex", "repeated", "replace", "samplingRate"),
    *("separator", "source", "subField", "transform"),
)
_CONTEXT = {
    "@language": "en",
    "@vocab": "https://schema.org/",
    "sc": "https://schema.org/",
    "cr": "http://mlcommons.org/croissant/",
    "rai": "http://mlcommons.org/croissant/RAI/",
    "dct": "http://purl.org/dc/terms/",
    "conformsTo": "dct:conformsTo",
    "data": {"@id": "cr:data", "@type": "@json"},
    "dataType": {"@id": "cr:dataType", "@type": "@vocab"},
    "examples": {"@id": "cr:examples", "@type": "@json"},
    **{term: f"cr:{term}" for term in _TERMS},
}
_PROPERTIES = {
    "license": "license",
    "homepage": "url",
    "citation": "citeAs",
    "available_since": "datePublished",
    "language": "inLanguage",
    "source": "rai:dataCollection",
    "limitations": "rai:dataLimitations",
}
_MEDIA_TYPES = {
    "csv": "text/csv",
    "tsv": "text/tab-separated-values",
    "json": "application/json",
    "jsonl": "application/jsonlines",
    "parquet": "application/x-parquet",
    "zip": "application/zip",
}
_SIGNATURE = "Written by benchrun card. Checksum: "


def build_croissant(
    content: CardContent, text: str, splits: Sequence[SplitFiles], directory: Path
) -> Data:
    """Build the Croissant document. `text` is the card; paths are relative to `directory`."""
    graph = _Graph(directory)
    for split in splits:
        graph.add(split)
    document: Data = {
        "@context": _CONTEXT,
        "@type": "sc:Dataset",
        "conformsTo": "http://mlcommons.org/croissant/1.0",
        "name": content.description.benchmark.name,
        "version": content.version,
        # Croissant has no terms for metrics, checks or baselines, so this is the whole card.
        "description": text,
    }
    for key, name in _PROPERTIES.items():
        if key in content.supplied:
            document[name] = content.supplied[key]
    document |= {"distribution": graph.distribution, "recordSet": graph.record_sets}
    return document | {"comment": _SIGNATURE + hash_content(document)[:16]}


def require_replaceable(name: str, existing: str) -> None:
    """Raise `UsageError` unless `existing` is benchrun's output, ignoring formatting."""
    document = parse_json_or(existing, None)
    comment = document.pop("comment", None) if isinstance(document, dict) else None
    hint = "move it away, or choose another --output"
    if not str(comment).startswith(_SIGNATURE):
        raise UsageError(f"{name} exists, and benchrun did not write it; {hint}")
    if comment != _SIGNATURE + hash_content(document)[:16]:
        raise UsageError(f"{name} was edited after benchrun wrote it; {hint}")


def dump_json(document: Data) -> str:
    return json.dumps(document, indent=2, ensure_ascii=False) + "\n"


class _Graph:
    """The files and the record sets, which refer to each other by ids."""

    def __init__(self, directory: Path) -> None:
        self.distribution: list[Data] = []
        self.record_sets: list[Data] = []
        self._directory = directory
        self._ids: set[str] = set()

    def add(self, split: SplitFiles) -> None:
        """Add one record set for `split` if its parts share a layout, or else one per part."""
        if not split.parts:
            for file in split.files:
                self._add_file(file, get_suffix(file.name)[1:])
            return
        first, *others = split.parts
        paths = [format_relative_path(self._directory, part.file) for part in split.parts]
        if not others:
            self._add_record_set(split.name, first, split.field_types, self._add_source(first))
        elif keys := _find_sibling_keys(split.parts):
            quoted_keys = ",".join(_quote_key(key) for key in keys)
            records_path = f"$[{quoted_keys}][*]"
            self._add_record_set(
                split.name, first, split.field_types, self._add_source(first), records_path
            )
        elif _are_shards(split.parts) and not any(path.startswith("../") for path in paths):
            file_set = self._create_node("cr:FileSet", f"{split.name}-files")
            file_set["encodingFormat"] = _MEDIA_TYPES[first.format]
            file_set["includes"] = [glob.escape(path) for path in paths]
            self.distribution.append(file_set)
            self._add_record_set(
                split.name, first, split.field_types, {"fileSet": _make_reference(file_set)}
            )
        else:
            for number, part in enumerate(split.parts, 1):
                self._add_record_set(
                    f"{split.name}-{number}", part, part.field_types, self._add_source(part)
                )

    def _create_node(self, kind: str, name: str, prefix: str = "") -> Data:
        """Create a node with a unique id. An id is an IRI, so unsafe characters are replaced."""
        base_id = prefix + re.sub(r"[^A-Za-z0-9_.-]+|^\.+", "_", name)
        node_id = base_id
        number = 1
        while node_id in self._ids:
            number += 1
            node_id = f"{base_id}-{number}"
        self._ids.add(node_id)
        return {"@type": kind, "@id": node_id, "name": name}

    def _add_file(self, file: Path, format: str) -> Data:
        node = self._create_node("cr:FileObject", file.name, "files/")
        node["contentUrl"] = format_relative_path(self._directory, file)
        node["contentSize"] = f"{file.stat().st_size} B"
        node["encodingFormat"] = _MEDIA_TYPES.get(format, "application/octet-stream")
        node["sha256"] = sha256(Source(role="gold", name=str(file), path=file))
        self.distribution.append(node)
        return node

    def _add_source(self, part: Part) -> Data:
        if part.member is None:
            return {"fileObject": _make_reference(self._add_file(part.file, part.format))}
        archive = self._add_file(part.file, "zip")
        member = self._create_node("cr:FileObject", part.member, "files/")
        member |= {"containedIn": _make_reference(archive), "contentUrl": part.member}
        member["encodingFormat"] = _MEDIA_TYPES[part.format]
        self.distribution.append(member)
        return {"fileObject": _make_reference(member)}

    def _add_record_set(
        self, name: str, part: Part, field_types: FieldNode, source: Data, records_path: str = ""
    ) -> None:
        """Add a record set. `records_path` overrides the JSONPath of the records in `part`."""
        node = self._create_node("cr:RecordSet", name)
        if not records_path:
            records_path = "$"
            for step in part.steps:
                records_path += "[*]" if step is None else f"[{_quote_key(step)}]"

        fields = []
        omitted_fields = []
        for leaf in iter_leaves(field_types):
            if leaf.type is None:
                omitted_fields.append(".".join(leaf.keys))
                continue
            field = self._create_node("cr:Field", ".".join(leaf.keys), f"{node['@id']}/")
            field["dataType"] = f"sc:{leaf.type}"
            if leaf.repeated:
                field["repeated"] = True
            field["source"] = source | _build_extraction(leaf, part, field_types, records_path)
            fields.append(field)
        node["description"] = f"{counted(field_types.count, 'case')}."
        if omitted_fields:
            names = listing(omitted_fields, 100)
            node["description"] += f" Left out, as always empty or of no one plain type: {names}."
        if fields:
            self.record_sets.append(node | {"field": fields})


def _build_extraction(leaf: Leaf, part: Part, field_types: FieldNode, records_path: str) -> Data:
    """Build a field's `extract` for its first key, and one `transform` per nested key."""
    first, *nested_keys = leaf.keys
    if part.format != "json":
        extract = {"column": first}
    elif part.columns:
        extract = {"jsonPath": f"{records_path}[{part.columns.index(first)}]"}
    elif field_types.properties[first].count == field_types.count:
        extract = {"jsonPath": f"{records_path}[{_quote_key(first)}]"}
    else:  # a path would skip the records that lack the key, and shift the values of the rest
        extract = {"jsonPath": records_path}
        nested_keys = list(leaf.keys)
    if not nested_keys:
        return {"extract": extract}
    return {
        "extract": extract,
        "transform": [{"jsonPath": f"$[{_quote_key(key)}]"} for key in nested_keys],
    }


def _are_shards(parts: Sequence[Part]) -> bool:
    layouts = {(part.format, part.steps, tuple(part.columns)) for part in parts}
    return len(layouts) == 1 and not any(part.member for part in parts)


def _find_sibling_keys(parts: Sequence[Part]) -> list[str]:
    """Return the parts' keys if all are top-level lists of one JSON object, or else []."""
    keys = [part.steps[0] for part in parts if part.steps[1:] == (None,) and part.steps[0]]
    is_single_file = len({(part.file, part.member, tuple(part.columns)) for part in parts}) == 1
    return keys if is_single_file and len(keys) == len(parts) else []


def _quote_key(key: str) -> str:
    return "'" + re.sub(r"['\\]", r"\\\g<0>", key) + "'"


def _make_reference(node: Data) -> Data:
    return {"@id": node["@id"]}
