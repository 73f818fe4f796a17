"""`data.text` and `data.personal`: damaged text, and text that should not be published.

Every field is searched, visible or not, since all of them are released.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from benchrun.data_checks.dataset import Dataset
from benchrun.data_checks.defects import Defect
from benchrun.data_checks.entries import Entry
from benchrun.data_checks.evidence import Span, quote_text
from benchrun.data_checks.keys import hash_entries
from benchrun.datatypes.benchmark import FILE, LOCATIONS
from benchrun.datatypes.checks import Check, CoreCheck
from benchrun.datatypes.values import show
from benchrun.hooks.markers import hookimpl

_CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]")
_MONTH = "(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)"
_SPREADSHEET_DATE = re.compile(
    rf"\d\d?-{_MONTH}(?:-\d\d)?|{_MONTH}-\d\d|\d{{4}}-\d\d-\d\d[T ]00:00:00"
)
_MAX_DATE_LENGTH = 19
"""The length of the longest date above, such as `2024-01-02 00:00:00`."""
_EMAIL = re.compile(
    r"(?<![\w.+-])[\w.+-]{1,64}@(?:[A-Za-z0-9-]{1,63}\.){1,8}[A-Za-z]{2,24}\b(?![(\[]|:\w)"
)
_PHONE = re.compile(
    r"(?<![\w.,/=+*^$-])(?:"
    r"(?:\+?1[-. ])?(?:\([2-9]\d\d\) ?\d{3}[-. ]|[2-9]\d\d(?:-\d{3}-|\.\d{3}\.))\d{4}"
    r"|(?<![\d)] )\+[1-9]\d{0,2}[ -](?=(?:[ ()-]{0,2}\d){8})(?:\(?\d{1,5}\)?[ -]){1,4}\d{2,8}"
    r")(?![\w-]|[.,]\d)"
)
_PHONE_HINT = re.compile(r"[-.+)] ?\d")
_SECRET_KEY = re.compile(
    r"(?<![\w-])(?:AKIA[0-9A-Z]{16}|AIza[\w-]{35}|gh[pousr]_[A-Za-z0-9]{36}|github_pat_\w{40,200}"
    r"|hf_[A-Za-z0-9]{30,60}|sk[-_](?=[a-z_-]{0,40}[A-Z0-9])[\w-]{20,200}|xox[abprs]-[\w-]{20,200}"
    r"|-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----[^-]*)"
)
_MIN_KEY_LENGTH = 20
"""The length of the shortest key above: `AKIA` and 16 characters."""
_UNMASKED_PREFIX_LENGTH = 6
_HINTS = {
    "data.text": "restore it from the source",
    "data.personal": "remove or replace it, unless it is made up or meant to be public",
}

_TextMatch = tuple[str, str, Span]
"""The check's name, a description of the match, and its span."""


@hookimpl
def benchrun_checks() -> list[Check]:
    return [
        CoreCheck(
            name="data.text",
            summary="No text has mojibake, control characters or a spreadsheet's damage.",
            failure="some text looks damaged",
            function=lambda dataset: dataset.select_results(find_text_defects, "data.text"),
            scope="case",
            severity="note",
            order=70,
        ),
        CoreCheck(
            name="data.personal",
            summary="No text holds an email address, a phone number or a key.",
            failure="some text looks like personal data or a secret",
            function=lambda dataset: dataset.select_results(find_text_defects, "data.personal"),
            scope="case",
            severity="note",
            order=80,
            is_quotable=False,
        ),
    ]


def find_text_defects(dataset: Dataset) -> Iterator[Defect]:
    for split in dataset.splits:
        yield from _find_in_split(split.cases)


def _find_in_split(cases: Sequence[Entry]) -> Iterator[Defect]:
    """Yield at most one defect of each kind per case."""
    dates: list[tuple[Entry, str, str]] = []
    for case in cases:
        seen_descriptions = set()
        for field, text in _collect_strings(case.data, "", []):
            if len(text) < _MIN_KEY_LENGTH and text.isalnum() and text.isascii():
                continue  # an id or a label, which nothing below could match
            for match in _search_text(text):
                if match[1] not in seen_descriptions:
                    seen_descriptions.add(match[1])
                    yield _make_defect(case, field, text, match)
            if len(text) <= _MAX_DATE_LENGTH and "-" in text and _SPREADSHEET_DATE.fullmatch(text):
                dates.append((case, field, text))
    yield from _find_spreadsheet_dates(dates, cases)


def _collect_strings(
    value: Any, field: str, strings: list[tuple[str, str]]
) -> list[tuple[str, str]]:
    """Append (field path, string) to `strings` for each string in a list or an object."""
    is_object = isinstance(value, dict)
    children = value.items() if is_object else enumerate(value)
    for key, item in children:
        name = field
        if is_object:
            name = f"{field}.{key}" if field else str(key)
        if isinstance(item, str):
            if key != FILE:
                strings.append((name, item))
        elif isinstance(item, dict | list) and key != LOCATIONS:
            _collect_strings(item, name, strings)
    return strings


def _search_text(text: str) -> list[_TextMatch]:
    # The cheap tests before each pattern keep ordinary text fast.
    matches: list[_TextMatch] = []
    if not text.isascii() and (damage := _find_encoding_error(text)):
        matches.append(damage)
    elif not text.isprintable() and (match := _CONTROL_CHARACTER.search(text)):
        matches.append(("data.text", f"the control character U+{ord(match[0]):04X}", match.span()))
    if "@" in text and (match := _EMAIL.search(text)):
        matches.append(("data.personal", "an email address", match.span()))
    may_hold_phone = "-" in text or "+" in text or ") " in text or text.count(".") > 1
    if may_hold_phone and _PHONE_HINT.search(text) and (match := _PHONE.search(text)):
        matches.append(("data.personal", "what looks like a phone number", match.span()))
    may_hold_key = "-" in text or "_" in text or "AKIA" in text or "AIza" in text
    if may_hold_key and (match := _SECRET_KEY.search(text)):
        matches.append(("data.personal", "what looks like a secret key", match.span()))
    return matches


def _find_encoding_error(text: str) -> _TextMatch | None:
    from ftfy import fix_encoding  # it is slow to import, and ASCII text never needs it
    from ftfy.badness import is_bad
    from rapidfuzz.distance import Postfix, Prefix

    if is_bad(text) and (fixed := fix_encoding(text)) != text:
        start = Prefix.similarity(text, fixed)
        end = max(start + 1, len(text) - Postfix.similarity(text, fixed))
        return "data.text", "mojibake, which is text read in the wrong encoding", (start, end)
    if (index := text.find("\N{REPLACEMENT CHARACTER}")) >= 0:
        return "data.text", "U+FFFD, which stands for a character that was lost", (index, index + 1)
    return None


def _find_spreadsheet_dates(
    dates: list[tuple[Entry, str, str]], cases: Sequence[Entry]
) -> Iterator[Defect]:
    """Yield the cells that are dates, in fields where most values are not dates."""
    if not dates:
        return
    value_counts = Counter(
        field for case in cases for field, _ in _collect_strings(case.data, "", [])
    )
    date_counts = Counter(field for _, field, _ in dates)
    reported = set()
    for case, field, text in dates:
        if 2 * date_counts[field] < value_counts[field] and case.id not in reported:
            reported.add(case.id)
            description = "a date that a spreadsheet may have made of a fraction, a range or a name"
            yield _make_defect(case, field, text, ("data.text", description, (0, len(text))))


def _make_defect(case: Entry, field: str, text: str, match: _TextMatch) -> Defect:
    check, description, span = match
    return Defect(
        check=check,
        case=case,
        message=f"{show(field)} has {description}",
        remedy=_HINTS[check],
        evidence=(quote_text(case, _SECRET_KEY.sub(_mask_key, text), [span]),),
        subject=f"{description} in {hash_entries([case])}",
    )


def _mask_key(key: re.Match[str]) -> str:
    """Mask a secret key, because CI logs have a wider audience than the data."""
    return key[0][:_UNMASKED_PREFIX_LENGTH].ljust(len(key[0]), "*")
