"""Renders the card as a Hugging Face README, and merges it into an existing one.

benchrun manages the text between its two markers, and the front matter keys that the first marker
lists. That marker also has a checksum of both, so a manual edit is never overwritten. The rest of
the file belongs to the maintainer, and is preserved.
"""

import glob
import io
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError
from ruamel.yaml.scalarstring import DoubleQuotedScalarString

from benchrun.cards.files import SplitFiles
from benchrun.datatypes.findings import UsageError
from benchrun.datatypes.relative_paths import format_relative_path
from benchrun.datatypes.values import Data, hash_content
from benchrun.renderers.plain_text import escape_ci_commands, escape_controls
from benchrun.results.card import CardContent

PLACEHOLDER = "<!-- benchrun card -->"
_START_MARKER = (
    "<!-- benchrun card: start. Write above or below, not inside. keys={} checksum={} -->"
)
_END_MARKER = "<!-- benchrun card: end -->"
_CARD_BLOCK = re.compile(
    rf"^<!-- benchrun card: start[^\n]* keys=(?P<keys>\S*) checksum=(?P<checksum>\w+) -->$"
    rf"(?P<text>.*?)^{_END_MARKER}$|^{PLACEHOLDER}(?=[ \t]*$)",
    re.MULTILINE | re.DOTALL,
)
_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?)^---[ \t]*$\n?", re.MULTILINE | re.DOTALL)
_HUB_LICENSES = re.compile(
    r"""
    mit | apache-2\.0 | bsd(-[23]-clause)? | isc | unlicense | mpl-2\.0 | afl-3\.0 | artistic-2\.0
    | cc0-1\.0 | cc-by-(2\.[05]|[34]\.0) | cc-by-(sa|nc-nd)-[34]\.0 | cc-by-nc(-sa)?-[234]\.0
    | cc-by-nd-4\.0 | odc-by | odbl | pddl | c-uda | cdla-(sharing-1|permissive-[12])\.0
    | gpl-[23]\.0 | agpl-3\.0 | lgpl-(2\.1|3\.0) | openrail | other | unknown
    """,
    re.VERBOSE,
)
"""The data licenses that the hub accepts. It rejects an upload with an unknown identifier."""
_URL = re.compile(r"https?://[!#-;=?-\[\]-~]+")


def render_card(content: CardContent) -> str:
    """Render the card in Markdown. Verbatim text is indented, since it could close a fence."""
    text = content.render("markdown")
    homepage = content.supplied.get("homepage", "").strip()
    verbatim = {
        "Instructions to the model": content.description.instructions,
        "Homepage": homepage,
        "Citation": content.supplied.get("citation", ""),
    }
    for title, content_text in verbatim.items():
        if title == "Homepage" and _URL.fullmatch(content_text):
            text += f"\n## {title}\n\n<{content_text}>\n"
        elif content_text:
            lines = content_text.strip().expandtabs(4).split("\n")
            text += f"\n## {title}\n\n"
            text += "".join(f"    {escape_controls(line)}".rstrip() + "\n" for line in lines)
    return escape_ci_commands(text)


def build_front_matter(content: CardContent, splits: Sequence[SplitFiles], directory: Path) -> Data:
    """Build the front matter. Paths are relative to `directory`."""
    keys: Data = {"pretty_name": content.description.benchmark.name}
    if license_name := content.supplied.get("license"):
        identifier = "-".join(license_name.lower().split())
        if _HUB_LICENSES.fullmatch(identifier):
            keys["license"] = identifier
        else:
            keys |= {"license": "other", "license_details": license_name}

    # The hub takes only a bare code, such as the `en` of `en-GB`.
    codes: list[str] = []
    for tag in content.languages:
        match = re.fullmatch(r"([a-z]{2,3})(-.+)?", tag.lower())
        if match and match[1] not in codes:
            codes.append(match[1])
    if codes:
        keys["language"] = codes
    if configs := _build_configs(splits, directory):
        keys["configs"] = configs
    return keys


def _build_configs(splits: Sequence[SplitFiles], directory: Path) -> list[Data]:
    """Build one config per combination of file format and top-level JSON key."""
    files: dict[tuple[str, str], dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for split in splits:
        if not has_config(split):
            continue
        for part in split.parts:
            format = part.format.replace("jsonl", "json")
            key = "".join(step for step in part.steps if step)
            name = re.sub(r"\W", "_", split.name)  # the hub allows no other characters
            path = format_relative_path(directory, part.file)
            files[format, key][name].append(glob.escape(path))

    configs = []
    for (format, key), by_split in files.items():
        name = "default" if len(files) == 1 else re.sub(r"\W", "_", key or format)
        data_files = []
        for split_name, paths in by_split.items():
            first, *others = dict.fromkeys(paths)
            data_files.append({"split": split_name, "path": [first, *others] if others else first})
        config: Data = {"config_name": name, "data_files": data_files}
        if key:
            config["field"] = key
        configs.append(config)
    return configs


def has_config(split: SplitFiles) -> bool:
    """Return whether the hub can load the split. It cannot load deeply nested records."""
    return bool(split.parts) and all(part.steps[1:] in ((), (None,)) for part in split.parts)


def merge_readme(
    keys: Data, text: str, name: str = "", existing: str = ""
) -> tuple[str, list[str]]:
    """Return the README, and the `keys` for which the maintainer's different value was kept.

    `existing` is the current text of the file `name`.
    """
    existing = existing if existing.strip() else f"\n{PLACEHOLDER}\n"
    header = ""
    body = existing
    if front_match := _FRONT_MATTER.match(existing):
        header = front_match[1]
        body = existing[front_match.end() :]
    block = _CARD_BLOCK.search(body)
    if not block:
        raise UsageError(
            f"{name} exists, and benchrun did not write it; choose another name, or add the line "
            f"{PLACEHOLDER} where the card should go, and the rest will be kept"
        )

    existing_keys = _parse_front_matter(header, name)
    managed_keys = block["keys"].split(",") if block["keys"] else []
    managed_values = {key: existing_keys.get(key) for key in managed_keys}
    is_placeholder = block["checksum"] is None
    if not is_placeholder and block["checksum"] != _compute_checksum(managed_values, block["text"]):
        raise UsageError(
            f"{name} was edited between benchrun's markers, or in the front matter keys "
            f"{', '.join(managed_keys)}. Move your edits outside the markers or into release.yaml, "
            f"and then replace the markers and the text between them with the line {PLACEHOLDER}"
        )

    user_keys = {key: value for key, value in existing_keys.items() if key not in managed_keys}
    generated_keys = {key: value for key, value in keys.items() if key not in user_keys}
    header = _dump_front_matter(generated_keys) + _remove_keys(header, managed_keys)
    if _parse_front_matter(header, name) != generated_keys | user_keys:
        raise UsageError(f"cannot add to the front matter of {name}; give each key its own line")

    start = _START_MARKER.format(",".join(generated_keys), _compute_checksum(generated_keys, text))
    body = f"{body[: block.start()]}{start}\n\n{text}\n{_END_MARKER}{body[block.end() :]}"
    conflicting_keys = [key for key in keys if key in user_keys and user_keys[key] != keys[key]]
    return f"---\n{header}---\n{body}", conflicting_keys


def _compute_checksum(keys: Data, text: str | None) -> str:
    """Hash `keys` and `text`, ignoring whitespace, which editors and formatters change."""
    return hash_content([keys, (text or "").split()])[:16]


def _parse_front_matter(header: str, name: str) -> Data:
    try:
        keys = YAML(typ="safe", pure=True).load(header) or {}
    except (YAMLError, ValueError) as error:
        reason = " ".join(str(error).split())
        raise UsageError(f"the front matter of {name} is not valid YAML: {reason}") from error
    if not isinstance(keys, dict):
        raise UsageError(f"the front matter of {name} must be a YAML mapping")
    return keys


def _remove_keys(header: str, keys: Sequence[str]) -> str:
    """Remove the lines of `keys` from the front matter `header`, preserving comments."""
    kept = []
    is_dropped = False
    for line in re.findall(r".*\n", header):
        if key := re.match(r"""["']?([^\s#-][^:]*?)["']?\s*:""", line):
            is_dropped = key[1] in keys
        if not is_dropped or line.lstrip().startswith("#"):
            kept.append(line)
    return "".join(kept)


def _dump_front_matter(keys: Data) -> str:
    if not keys:
        return ""
    yaml = YAML()
    stream = io.StringIO()
    yaml.width = 1 << 20  # do not wrap long lines
    yaml.dump(_quote_strings(keys), stream)
    return stream.getvalue()


def _quote_strings(value: Any) -> Any:
    """Quote every string, since the hub's YAML 1.1 reads `no` as false and `1:30` as 90."""
    if isinstance(value, dict):
        return {key: _quote_strings(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_quote_strings(item) for item in value]
    return DoubleQuotedScalarString(value)
