"""Build a few-shot example's reply for a benchmark that parses replies with `extract` patterns."""

import regex

from benchrun.datatypes.benchmark import Benchmark, Extraction
from benchrun.datatypes.findings import UsageError
from benchrun.datatypes.records import Case
from benchrun.datatypes.values import as_text, is_within, lookup, show
from benchrun.extraction.patterns import Pattern, compile_pattern

_FIRST_GROUP = regex.compile(
    r"""(?<!\\) \( (?: \?P?<\w+> | (?!\?) )          # the start of a capturing group
    ( (?: \\. | \[ (?: \\. | [^\]] )*+ \] | [^()] | \( (?1) \) )*+ ) \)""",
    regex.VERBOSE,
)
# Applied in order, these turn the rest of a pattern into literal text that it matches.
_SIMPLIFICATIONS = (
    (r"\(\?[a-zA-Z]+\)", ""),  # flags
    (r"\(\?:[^()]*\)[?*]", ""),  # an optional group
    (r"\(\?(?::|<=|=)([^()|]*)[^()]*\)", r"\1"),  # an alternation: keep the first branch
    (r"(?:\\s| )[*+?]\??|\\s", " "),
    (r"(?<!\\)(?:\\.|\[[^\]]*\]|[^\\])[?*]\??", ""),  # an optional character
    (r"(?<!\\)\[(\\?.)[^\]]*\]", r"\1"),  # a character class: keep the first character
    (r"(?<!\\)(?:[$^+]|\\[bAZ])", ""),  # anchors, and "one or more"
    (r"\\n", "\n"),
    (r"\\(\W)", r"\1"),
)


def build_example_reply(benchmark: Benchmark, rule: Extraction, case: Case, answer: object) -> str:
    """Return a reply from which `rule` extracts `answer`, with gold's worked solution if any."""
    values = answer if isinstance(answer, list) else [answer]
    items = [as_text(value) for value in values]
    if rule.match != "all":
        items = [", ".join(items)]
    statement = "\n".join(_build_statement(rule.pattern or "", item) for item in items)
    pattern = Pattern(rule, benchmark)
    for text in [*_list_solution_texts(benchmark, rule, case, statement), statement]:
        matches = [match.strip() for match in pattern.find_matches(text)]
        extracted = {"first": matches[:1], "last": matches[-1:], "all": matches}[rule.match]
        if extracted == items:
            return text
    raise UsageError(
        f"--shots cannot format the answer of the example {case.id} so that it matches the "
        f"`extract` pattern for {show(rule.field)}; put worked examples in a --prompt template"
    )


def _build_statement(pattern: str, answer: str) -> str:
    """Return text that matches `pattern`, with `answer` as its first group."""
    group = _FIRST_GROUP.search(pattern)
    if group is None:
        return answer
    before = pattern[: group.start()]
    after = pattern[group.end() :]
    return f"{_convert_to_literal(before)}{answer}{_convert_to_literal(after)}".strip()


def _convert_to_literal(pattern: str) -> str:
    """Return literal text that the regex fragment `pattern` matches."""
    for syntax, replacement in _SIMPLIFICATIONS:
        pattern = regex.sub(syntax, replacement, pattern)
    return pattern


def _list_solution_texts(
    benchmark: Benchmark, rule: Extraction, case: Case, statement: str
) -> list[str]:
    """Return gold's worked solution with `statement` replacing its answer, and appended to it.

    The list is empty if gold has no solution, or if the same field also holds the question.
    """
    gold_field = next(
        candidate.gold for candidate in benchmark.answers if candidate.field == rule.field
    )
    gold_rule = next(
        (candidate for candidate in benchmark.extract_gold if candidate.field == gold_field), None
    )
    if gold_rule is None:
        return []
    solution = lookup(case.original, gold_rule.source)
    contains_question = any(
        candidate.source == gold_rule.source and is_within(candidate.field, name)
        for candidate in benchmark.extract_gold
        for name in benchmark.visible
    )
    if contains_question or not isinstance(solution, str):
        return []
    texts = [f"{solution}\n{statement}"]
    if not gold_rule.pattern:
        return texts

    matches = list(compile_pattern(gold_rule.pattern).finditer(solution))
    if matches:
        start, end = matches[-1].span()
        texts.insert(0, solution[:start] + statement + solution[end:])
    return texts
