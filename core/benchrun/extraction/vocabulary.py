"""Loads the word tables in `languages/`, and compiles the patterns that refer to them."""

import re
from collections.abc import Callable
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

type Language = dict[str, Any]

_PLACEHOLDER = re.compile(r"@([a-z_]+)")


@cache
def load_languages() -> list[Language]:
    """Return every language's table, English first."""
    import tomllib

    paths = Path(__file__).with_name("languages").glob("*.toml")
    ordered = sorted(paths, key=lambda path: (path.stem != "en", path.stem))
    return [tomllib.loads(path.read_text(encoding="utf-8")) for path in ordered]


def join_words(key: str, *, has_spaces: bool | None = None) -> str:
    """Return the alternation of `key` over all languages, or over those with that `has_spaces`."""
    alternatives = []
    for language in load_languages():
        if key in language and has_spaces in (None, language.get("has_spaces", True)):
            words = language[key]
            alternatives.append(words if isinstance(words, str) else "|".join(words))
    return "|".join(alternatives) or "(?!)"


def define_pattern(template: str) -> Callable[[], re.Pattern[str]]:
    """Return a function that compiles `template` on first use. `@key` is that key's words."""
    return cache(lambda: re.compile(_PLACEHOLDER.sub(_expand_placeholder, template)))


def _expand_placeholder(placeholder: re.Match[str]) -> str:
    spaced = join_words(placeholder[1], has_spaces=True)
    unspaced = join_words(placeholder[1], has_spaces=False)
    return rf"(?:(?<![^\W\d_])(?i:{spaced})(?![^\W\d_])|{unspaced})"


@lru_cache(maxsize=1)
def detect_language(text: str) -> Language:
    """Return the language with the most `common_words` in `text`. A tie goes to English."""
    words = re.findall(r"[^\W\d_]+", text.lower())

    def count_common_words(language: Language) -> int:
        pattern = re.compile(language.get("common_words", "(?!)"))
        return sum(1 for word in words if pattern.fullmatch(word))

    return max(load_languages(), key=count_common_words)
