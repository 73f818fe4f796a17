"""Step 3: parses a span with the grammar of its answer's type. A partial parse is no answer."""

import re
from typing import Any

from benchrun.datatypes.values import parse_json_or
from benchrun.extraction.expected import Expected
from benchrun.extraction.labels import parse_label, resolve_label
from benchrun.extraction.lists import parse_list
from benchrun.extraction.markup import MAX_SPAN_LENGTH, get_first_sentence, unwrap, unwrap_sentence
from benchrun.extraction.numbers import normalize_numbers, parse_number
from benchrun.extraction.vocabulary import define_pattern
from benchrun.readers.cells import read_cell
from benchrun.readers.limits import is_too_deep

NUMBER = re.compile(r"(?<![A-Za-z\d.])\.?\d++(?:[.,/]\d++| \d{3}\b)*+")

_BOLD_NUMBER = re.compile(r"\*\*([^*\d]{0,4}\d[^*]{0,40})\*\*")
_NON_RESULT = define_pattern(r"@refusals|@negations|@non_results|@alternatives|\?|\\boxed")
_SIGN = define_pattern(r"(?:(?<![\w)] )(?<![\w)])-|(?<=[^\W\d] )-|@minus ?)\Z")
# Before a number, these make it an operand, a bound or a part of a name.
_OPERAND_PREFIX = define_pattern(
    r"(?:@operators|@scales)(?: \w+){0,2} ?\Z|(?:[^\w\s:,=\]]|\\[a-z]+) ?\Z"
)
_FENCED = re.compile(r"```\w*\n(.*)\n```", re.DOTALL)
_PERCENT = re.compile(r"[%\uff05]|\bper ?cent\b|百分之")
_RATING = re.compile(r"(\d{1,9}(?:\.\d)?) ?(?:/|out of) ?(\d{1,9})\b")
_COMMON_SCALE_MAXIMA = (5, 10, 100)
_REASON = re.compile(r",? because\b|, (?:since|as|which)\b")


def parse_span(span: str, expected: Expected, context: str = "") -> Any:
    """Return the answer in `span`, or `None` if it has none or several. `context` is the reply."""
    span = span.strip()
    if not span:
        return None
    if fenced := _FENCED.fullmatch(span):
        span = fenced[1].strip()
    if expected.kind in ("list", None) and span.startswith("["):
        value = parse_json_or(span, None)
        if isinstance(value, list):
            return None if is_too_deep(value, span) else value
    if expected.scale_maximum and (rating := _RATING.search(span[:MAX_SPAN_LENGTH])):
        if int(rating[2]) == expected.scale_maximum:
            span = span.replace(rating[0], rating[1])
        elif _is_rating_on_other_scale(rating, expected):
            return None
    match expected.kind:
        case "mapping":
            value = read_cell(span, "mapping", {})
            return value if isinstance(value, dict) else None
        case "number":
            number = parse_number(get_first_sentence(span), context)
            is_percentage = expected.is_probability and _PERCENT.search(get_first_sentence(span))
            return number / 100 if number and is_percentage else number
        case "list":
            return parse_list(span, expected)
    return _parse_label_or_text(span, expected)


def _is_rating_on_other_scale(rating: re.Match[str], expected: Expected) -> bool:
    """Return whether `rating` is a grade such as `4/5`, and not a fraction such as `1/2`."""
    denominator = int(rating[2])
    if float(rating[1]) > denominator:
        return False
    return expected.is_grade or "out of" in rating[0] or denominator in _COMMON_SCALE_MAXIMA


def parse_sentence(sentence: str, expected: Expected, context: str) -> Any:
    """Return the only number in `sentence`, after its last equals sign or in bold type."""
    if len(sentence) > MAX_SPAN_LENGTH or not any(map(str.isnumeric, sentence)):
        return None
    if _NON_RESULT().search(sentence):
        return None
    if "=" in sentence:
        clause = re.split(r"(?<=[^\d\s])[,:\uff0c] ?", sentence, maxsplit=1)[-1]
        return parse_span(clause if "=" in clause else sentence, expected, context)
    if len(bold := _BOLD_NUMBER.findall(sentence)) == 1 and len(NUMBER.findall(sentence)) > 1:
        sentence = bold[0]
    text = normalize_numbers(sentence.replace("%", " percent"))
    numbers = list(NUMBER.finditer(re.sub(r"(?<=[a-z])\^[23]", "  ", text)))  # not `cm^2`
    if len(numbers) != 1:
        return None
    start = (_SIGN().search(text[: numbers[0].start()]) or numbers[0]).start()
    if _OPERAND_PREFIX().search(text[:start]):
        return None
    return parse_span(text[start:].rstrip("!") if start else text, expected, context)


def ends_on_other_number(text: str, value: Any, expected: Expected) -> bool:
    """Return whether the last number in `text` differs from `value`, apart from its sign."""
    numbers = NUMBER.findall(text)
    return bool(numbers) and parse_span(numbers[-1], expected, text) not in (value, -(value or 0))


def convert_answer(value: Any, expected: Expected) -> Any:
    """Return a delimited answer, such as `"1,250"` or `"B) Lisbon"`, as its expected type.

    Free text is returned unchanged, and so is text that cannot be parsed.
    """
    is_typed = expected.kind in ("number", "list", "mapping")
    if not isinstance(value, str) or not (is_typed or expected.closed or expected.options):
        return value
    if not is_typed and expected.labels.resolve_label(value) in expected.labels:
        return value
    answer = parse_span(value, expected)
    return value if answer is None else answer


def _parse_label_or_text(span: str, expected: Expected) -> Any:
    label = parse_label(span, expected) if expected.is_choice else resolve_label(span, expected)
    if label is None and expected.kind != "text" and not expected.is_choice:
        clause = _REASON.split(get_first_sentence(span), maxsplit=1)[0]
        label = resolve_label(clause, expected)
    if label is not None or expected.closed:
        return label
    text = unwrap(span)
    keeps_full_stop = expected.kind == "text" or text.endswith("..")
    return (text if keeps_full_stop else unwrap_sentence(text)) or None
