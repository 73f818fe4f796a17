"""Removes Markdown and LaTeX from a span, and splits text into sentences."""

import re

MAX_SPAN_LENGTH = 400
"""How much of a span the label and number grammars read, which keeps the time linear."""
SENTENCE_END = re.compile(r"(?<=[.!?])[*_]{0,2}\s|(?<=[。।])|\n")

_WRAPPERS = (
    *((mark, mark) for mark in ("**", "__", "*", "`", '"', "$$", "$")),
    *(("“", "”"), ("「", "」"), (r"\(", r"\)"), (r"\[", r"\]")),
    *((rf"\{name}{{", "}") for name in ("boxed", "text", "textbf", "mathrm", "mathbf")),
)
_ASCII_FORMS: dict[int, str | int] = {
    **{code: chr(code - 0xFEE0) for code in range(0xFF01, 0xFF5F)},  # full-width forms
    **{0x2460 + index: f"({index + 1})" for index in range(9)},  # circled digits
    **str.maketrans("【】\N{MINUS SIGN}\N{NON-BREAKING HYPHEN}", "[]--"),
    **str.maketrans(dict.fromkeys("\N{FULLWIDTH COMMA}、", ", ") | dict.fromkeys("。।", ". ")),
}
_LATEX_TEXT = re.compile(r"\\(?:boxed|text(?:bf|it|rm)?|math(?:rm|bf)|mbox) ?(?=\{)|\\q?quad|~")
_DECORATION = re.compile(
    r'\\[()\[\] ,;!]|\\(?:left|right|displaystyle)|\\?\$|[`"“”«»「」✅✔]|__|</?[a-z]{1,10}>'
)
_EMPHASIS = re.compile(r"(?<![\d*])\*++|\*++(?!\d)")


def strip_markup(text: str) -> str:
    """Return `text` with ASCII punctuation and single spaces, and without formatting."""
    if not text.isascii():
        text = text.translate(_ASCII_FORMS)
    text = _EMPHASIS.sub("", _DECORATION.sub("", _LATEX_TEXT.sub(" ", text)))
    return " ".join(text.replace("{", "").replace("}", "").split())


def unwrap(text: str) -> str:
    """Return `text` without the quotes, Markdown and LaTeX that enclose all of it."""
    for _ in range(4):  # wrappers nest in any order
        wrapped = text = text.strip()
        for opening, closing in _WRAPPERS:
            if text.startswith(opening) and text.endswith(closing):
                inside = text[len(opening) : -len(closing)]
                is_nested = closing == "}" and inside.find("{") < inside.find("}")
                if closing not in inside or is_nested:
                    text = inside.strip()
        if text == wrapped:
            break
    # The bold of `**Answer: B**` opens before the marker, so only its end is in the span.
    return text.removesuffix("**") if text.count("**") == 1 else text


def unwrap_sentence(text: str) -> str:
    """Return `text` without its wrappers and its final full stop."""
    return unwrap(unwrap(text).removesuffix(".").removesuffix("。"))


def get_first_sentence(text: str) -> str:
    """Return `text` up to the end of its first sentence or line."""
    return SENTENCE_END.split(text, maxsplit=1)[0]
