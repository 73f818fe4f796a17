"""The rules that a plugin supplies as functions: its invariants and its baselines."""

import inspect
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Literal

from benchrun.datatypes.assertions import rewrite_assertions
from benchrun.datatypes.findings import Finding
from benchrun.datatypes.values import Data

Scope = Literal["case", "pair", "group", "set"]
CheckFunction = Callable[[Any], Iterable[str | Finding] | None]


class Skip(Exception):
    """Raise this in an invariant that cannot check its input. The check is reported as skipped.

    Pass the reason as the only argument.

    Example:
        >>> @benchrun.invariant()
        ... def dose_follows_weight(case):
        ...     if "kg" not in case:
        ...         raise benchrun.Skip("the case has no weight")
        ...     if case["dose"] != 5 * case["kg"]:
        ...         yield "the dose is not 5 mg per kg"
        >>> try:
        ...     list(dose_follows_weight.function({"dose": 50}))
        ... except benchrun.Skip as reason:
        ...     print(reason)
        the case has no weight
    """


@dataclass(frozen=True)
class Invariant:
    """A named check of gold. The decorator `invariant` makes one from a function.

    Args:
        name: The check's name in findings and reports.
        description: What must hold, in one sentence.
        scope: The function's argument: a `case`, a `pair`, a `group` or the whole `set`.
        severity: `error` or `warning`, for the violations that it finds.
        function: Uses `assert`, or yields a message or a `Finding` for each violation.
        blocks_scoring: Whether an error means that there is no score.

    Example:
        >>> def check(case):
        ...     if not case["text"]:
        ...         yield "the text is empty"
        >>> rule = benchrun.Invariant("has_text", "Each case has text.", "case", "error", check)
        >>> list(rule.function({"text": ""}))
        ['the text is empty']
    """

    name: str
    description: str
    scope: Scope
    severity: Literal["error", "warning"]
    function: CheckFunction
    blocks_scoring: bool = False

    def __post_init__(self) -> None:
        rewrite_assertions(self.function)


def invariant(
    *,
    scope: Scope = "case",
    severity: Literal["error", "warning"] = "error",
    blocks_scoring: bool = False,
) -> Callable[[CheckFunction], Invariant]:
    """Turn a function into an invariant of gold.

    A failed `assert` is a finding that shows the compared values. To report several violations,
    yield a message for each. The function's name becomes the check's name, and its docstring's
    first paragraph the description. The invariants of a plugin's module are discovered, unless it
    implements the hook `benchrun_validate`.

    Args:
        scope: What the function receives: one gold record for `case`, a list of records for `pair`
            and `group`, or an iterator over all of them for `set`. With several records, it may
            yield a `Finding` instead of a message, to identify the invalid case.
        severity: `error` fails validation. `warning` fails it only under `--strict`.
        blocks_scoring: Whether `score` and `run` refuse gold with an error from this invariant.
            By default they only warn, so that published data with a known error can be scored.

    Returns:
        A decorator that returns an `Invariant`.

    Raises:
        ValueError: If `scope` or `severity` is unknown.

    Example:
        >>> @benchrun.invariant(severity="warning")
        ... def dose_is_positive(case):
        ...     '''Every dose is above zero.'''
        ...     if case["dose"] <= 0:
        ...         yield f"the dose is {case['dose']}"
        >>> dose_is_positive.name, dose_is_positive.description
        ('dose_is_positive', 'Every dose is above zero.')
        >>> list(dose_is_positive.function({"dose": 0}))
        ['the dose is 0']
    """
    if scope not in ("case", "pair", "group", "set") or severity not in ("error", "warning"):
        raise ValueError(
            f"invalid invariant: scope={scope!r}, severity={severity!r}; expected a scope of "
            "case, pair, group or set, and a severity of error or warning"
        )

    def decorate(function: CheckFunction) -> Invariant:
        description = get_docstring_summary(function)
        return Invariant(function.__name__, description, scope, severity, function, blocks_scoring)

    return decorate


def get_docstring_summary(documented: object) -> str:
    """Return the first paragraph of an object's docstring, on one line."""
    return " ".join((inspect.getdoc(documented) or "").split("\n\n")[0].split())


@dataclass(frozen=True)
class Baseline:
    """A rule that predicts without a model, to show what a trivial strategy scores.

    A plugin returns its baselines from the hook `benchrun_baselines`. `benchrun describe` lists
    them, and `benchrun baseline --name NAME` writes one's predictions, which are scored like any
    model's. Every benchmark also has `oracle`, which copies the answers from gold. Give a baseline
    that name to replace it, as you must if the answers are not plain copies of gold's fields.

    Args:
        name: The name to pass to `--name`.
        predict: A function from one case to its prediction. It receives a dict of the case's id
            and visible fields, which is all that a model would see. It returns a dict with the
            benchmark's prediction fields, and benchrun adds the id. It should give the same
            result each time, so seed any randomness from the case.
        description: One sentence, shown by `benchrun describe`.
        reads_gold: Pass `predict` the whole gold record, answers included. Such a baseline is an
            ablation of the reference, and is labelled so that it is not mistaken for a model.

    Example:
        This benchmark shows a model `text`. It compares the prediction's `answer` with the hidden
        field `label`.

        >>> from pathlib import Path
        >>> _ = Path("benchmark.yaml").write_text('''
        ... name: spam
        ... version: "1"
        ... visible: [text]
        ... metrics: {accuracy: {type: exact_match, gold: label, prediction: answer}}
        ... ''')
        >>> gold = [
        ...     {"id": 1, "text": "Win a free cruise", "label": "spam"},
        ...     {"id": 2, "text": "Minutes of the meeting", "label": "ham"},
        ...     {"id": 3, "text": "Are you free at noon?", "label": "ham"},
        ...     {"id": 4, "text": "Claim your free prize", "label": "spam"},
        ... ]

        A keyword baseline reads the visible field and returns the prediction field.

        >>> def predict_by_keyword(view):
        ...     return {"answer": "spam" if "free" in view["text"] else "ham"}
        >>> baseline = benchrun.Baseline("keyword", predict_by_keyword, "Spam if it has 'free'.")

        Return it from the hook, in the plugin's `hooks.py`.

        >>> @benchrun.hookimpl
        ... def benchrun_baselines():
        ...     return [baseline]

        Once the plugin is installed, `benchrun.baseline("spam", gold, "keyword")` makes its
        predictions. These lines do the same by hand. It gets case 3 wrong.

        >>> views = benchrun.blind("benchmark.yaml", gold)
        >>> predictions = [{"id": view["id"], **baseline.predict(view)} for view in views]
        >>> predictions[2]
        {'id': 3, 'answer': 'spam'}
        >>> benchrun.score("benchmark.yaml", gold, predictions).value
        0.75
    """

    name: str
    predict: Callable[[Data], Data]
    description: str = ""
    reads_gold: bool = False
