"""Step 3 for numbers: parses a span such as `$1,250.`, `3/4 cup` or `13 Millionen`."""

import re
import unicodedata
from fractions import Fraction

from benchrun.extraction.markup import MAX_SPAN_LENGTH, strip_markup
from benchrun.extraction.vocabulary import define_pattern, detect_language, load_languages

_MAX_MAGNITUDE = 10**300
_MAX_CONTEXT_LENGTH = 2000
_REWRITES = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r",\\!", ","),
        (r"\\[dt]?frac ?(?:\{(-?\d+)\}|(\d)) ?(?:\{(\d+)\}|(\d))", r" \1\2/\3\4"),
        (r"\^\{?\\circ\}?|\\?[%°€£¥₹₽₩]", " "),
        (r"\\approx|≈", "="),
        (r"\\times|\\cdot|[\u00d7·]|(?<=\d) ?\* ?(?=\d)", "\u00d7"),
        (r"\u2013(?=\d)", "-"),
        (r"[⁻⁰¹²³⁴-⁹]+", lambda match: "^" + unicodedata.normalize("NFKC", match[0])),
        (r"[¼-¾⅐-⅞]", lambda match: " " + unicodedata.normalize("NFKC", match[0])),
        (r"\u2044", "/"),
        (r"[^\D0-9]", lambda match: str(int(match[0]))),  # the digits of other scripts
    )
]
_PLAIN_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]{0,17})")
_AMBIGUOUS = re.compile(r"\A- [\d$*]|\d\.\.")  # a bullet or a minus sign; a repeating decimal
_COMMENT = define_pattern(
    r"(?P<reason>,? ?@reasons)|,? @conditions|[,;] |: (?=[^\W\d]{2})| [\u2013—] (?=\D)"
    r"| ?\((?=[^()]*(?:[^\W\d_]{2}|=))"
)
_SECOND_VALUE = define_pattern(
    r"^\W*(?:@alternatives|@scales|@operators)|(?:@alternatives|@conjunctions|[,;] )\W*\d"
    r"|^[,;] (?!@negations|@conditions).*\d"
    r"|^(?! ?\([^()]*\)\W*$).*[-+\u00d7÷/].*="  # `5 (lunch) + 3 = 8` is a calculation
)
_NOT_A_DEFINITION = define_pattern(
    r"@alternatives|@conjunctions|@negations|[<>≤≥≠!;]|\\[lgn]eq?\b|=.*,(?!\d{3})|[a-z]\^.*[+-]"
    r"|\||^[^-+\u00d7÷/]*(?<![\w^])\d[^-+\u00d7÷/^]*$"  # `9 at t = 3` does not define its number
)
_DIGITS = r"(?:\d{1,3}(?:[ '\u2019]\d{3}(?!\d))+(?:[.,]\d+)?|\d+(?:[.,]\d+)*|\.\d+)"
_NUMBER = define_pattern(
    r"(?:(?:@lead_ins|@approximations),? ?){0,4}[(\[]?(?P<sign>[-+]|@minus)? ?"
    r"(?:(?:(?P<whole>\d+) )?(?P<numerator>-?\d+) ?/ ?(?P<denominator>[1-9]\d*)"
    rf"|(?P<digits>{_DIGITS})(?:(?:[eE]| ?[\u00d7x] ?10\^)(?P<power>[-+]?\d\d?))?)"
    rf"(?P<scaled>(?: ?@scales(?: ?{_DIGITS})?){{0,8}})[)\]]?(?P<unit>.*)"
)
_TERM = define_pattern(rf"(?P<digits>{_DIGITS})|@scales")
_NUMERAL = define_pattern("@numerals")
_NUMERALS_ONLY = define_pattern(r"(?:@minus ?)?(?: ?@numerals| ?@scales){1,12}")
# The words after a number, such as `m/s^2` or `eggs at the farmers' market`
_UNIT = re.compile(r"(?:(?:['\u2019]? |[/'\u2019-])?(?:[^\W\d_]|[\u0900-\u0e7f])++(?:\^[23])?)*+")
_NOT_A_UNIT = define_pattern(
    r"@alternatives|@conjunctions|@negations|@operators|^(?: \w+)? @scales|[\u03b1-λ\u03bd-ω]|^-"
    # A letter is a variable or a multiplier, as in `2x` and `5k`, but not in `$5 a day`.
    r"|^(?! a \w\w) [abeiknxyzBKM]\b"
    r"|^(?!(?i:[kmc]?g|[kmc][ml]|(?-i:L)|ms|h|hrs?|min|ft|in|lbs?|oz|mph|[kmg]b|st|nd|rd|th)\b)[a-zA-Z]"
)
_UNAMBIGUOUS_DECIMAL = re.compile(r"(?<![\d.,])\d++([.,])\d\d?(?![.,]?\d)")


def parse_number(span: str, context: str = "") -> float | None:
    """Return the number that all of `span` states, or `None`.

    A currency, a percent sign, a unit and a trailing comment are dropped. An equation gives its
    right-hand side. `context` is the reply, whose language decides what `1.250` means.
    """
    if _PLAIN_NUMBER.fullmatch(span):
        return int(span)
    if _AMBIGUOUS.search(span):
        return None
    context = context[-_MAX_CONTEXT_LENGTH:] or span[:MAX_SPAN_LENGTH]
    text = normalize_numbers(span[:MAX_SPAN_LENGTH])
    if comment := _COMMENT().search(text, 1):
        if not comment["reason"] and _SECOND_VALUE().search(text[comment.start() :]):
            return None
        text = text[: comment.start()]
    elif len(span) > MAX_SPAN_LENGTH:
        return None
    left_side, _, right_side = text.rpartition("=")
    if left_side and _NOT_A_DEFINITION().search(left_side):
        return None
    value = _parse_quantity(_convert_numerals(right_side.strip(" ").rstrip(" .,;")), context)
    if value is None or abs(value) >= _MAX_MAGNITUDE:
        return None
    return int(value) if value.denominator == 1 else float(value)


def normalize_numbers(text: str) -> str:
    """Return `text` without markup, and with its numbers in plain notation."""
    for pattern, replacement in _REWRITES:
        text = pattern.sub(replacement, text)
    return strip_markup(text)


def _convert_numerals(text: str) -> str:
    """Return `text` in digits if it has only number words, such as `eight` or `三十五`."""
    if text[:1].isdigit() or not _NUMERALS_ONLY().fullmatch(text):
        return text
    for language in load_languages():
        for value, word in enumerate(language.get("numerals", ())):
            if word in _NUMERAL().findall(text.lower()):
                text = text.lower().replace(word, f" {value}")
    return text.strip() if not text.startswith("十") else f"1{text}"


def _parse_quantity(text: str, context: str) -> Fraction | None:
    match = _NUMBER().fullmatch(text)
    if not match:
        return None
    if (unit := match["unit"]) and (not _UNIT.fullmatch(unit) or _NOT_A_UNIT().search(unit)):
        return None
    if match["digits"]:
        value = _parse_digits(match["digits"], context)
    else:
        fraction = Fraction(int(match["numerator"]), int(match["denominator"]))
        value = int(match["whole"] or 0) + fraction
    if value is not None and match["scaled"]:
        value = _apply_scales(value, match["scaled"], context)
    if value is None:
        return None
    value *= Fraction(10) ** int(match["power"] or 0)
    return value if match["sign"] in (None, "+") else -value


def _apply_scales(first: Fraction, text: str, context: str) -> Fraction | None:
    """Return the value of `first` followed by scale words and further terms, as in `1억 2천만`."""
    terms = [first]
    scale = 1
    for token in _TERM().finditer(text):
        if token["digits"]:
            term = _parse_digits(token["digits"], context)
            if term is None or term >= scale:
                return None
            terms.append(term)
            continue
        scale = _get_scale(token[0], context)
        multiplicand = terms.pop()
        while terms and terms[-1] < scale:
            multiplicand += terms.pop()
        terms.append(multiplicand * scale)
    is_abbreviated = text[-1].isdigit() and terms[-1] * 10 < scale  # `3万5` is 30,005 or 35,000
    return None if is_abbreviated else sum(terms, Fraction())


def _get_scale(word: str, context: str) -> int:
    """Return the value of a scale word. The reply's language comes first: see "billion"."""
    powers: list[int] = []
    for language in (detect_language(context), *load_languages()):
        scales = language.get("scales", {}).items()
        powers += [power for pattern, power in scales if re.fullmatch(pattern, word.lower())]
    return int(10 ** powers[0]) if powers else 0


def _parse_digits(digits: str, context: str) -> Fraction | None:
    """Return the value of digits with separators, or `None` if they have two readings."""
    digits = re.sub("[ '\u2019]", "", digits)
    separators = re.findall("[.,]", digits)
    if not separators:
        return Fraction(digits)
    whole, last, decimals = digits.rpartition(separators[-1])
    if len(separators) > 1:
        is_decimal: bool | None = separators[0] != last
    elif len(decimals) == 3 and re.fullmatch(r"[1-9]\d{0,2}", whole):
        is_decimal = _is_decimal_mark(last, decimals, context)
    else:
        is_decimal = last == "." or detect_language(context).get("decimal_mark") == "," or None
    if not is_decimal:
        whole = digits
        decimals = ""
    is_grouped = re.fullmatch(r"\d*|[1-9]\d{0,2}(?:(?:,\d\d)*(?:,\d{3})+|(?:\.\d{3})+)", whole)
    if is_decimal is None or not is_grouped:
        return None
    return Fraction(f"0{re.sub('[.,]', '', whole)}.{decimals}0")


def _is_decimal_mark(separator: str, decimals: str, context: str) -> bool | None:
    """Return whether the separator of `1.250` or `1,250` is a decimal mark; `None` if unclear.

    Models often keep English conventions in other languages, so a decimal comma needs evidence.
    """
    language = detect_language(context)
    if language.get("decimal_mark", ".") == ".":
        return separator == "."
    if decimals == "000":
        return False
    marks_in_use = set(_UNAMBIGUOUS_DECIMAL.findall(context.replace("{,}", ",")))
    if separator in language.get("group_marks", ""):
        return None if separator in marks_in_use else False
    return separator in marks_in_use if len(marks_in_use) == 1 else None
