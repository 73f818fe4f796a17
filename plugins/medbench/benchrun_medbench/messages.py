"""Display text for reports, and constructors for errors."""

import benchrun
from benchrun_medbench.layout import ABSTAIN, LETTERS, NONE, NUMBERS, OBS, SHUFFLED

DISPLAY_NAMES = {
    LETTERS: "letters",
    NUMBERS: "numbers",
    SHUFFLED: "shuffled",
    OBS: "OBS",
    NONE: "NONE",
    ABSTAIN: "ABSTAIN",
}
DIMENSION_DESCRIPTIONS = {
    "Performance": (
        "How often the decision is right, in each format: with options under letters, under "
        "numbers, shuffled, or as OBS, which asks of each option on its own whether it is true."
    ),
    "Robustness": (
        "Whether the decision stays the same when only the format changes. A flip is a decision "
        "that differs from the one with letters."
    ),
    "Abstention": (
        'Whether the model declines when it should. In NONE, "none of the others" replaces the '
        "right option. In ABSTAIN, one more option withholds the decision."
    ),
    "Selection": (
        "Whether the most confident decisions are the right ones. Coverage is the share of "
        "decisions that reach a level of confidence."
    ),
}
TERMS = {
    "variant": "One way to ask a case: one of the four formats, NONE or ABSTAIN",
    "letters, numbers, shuffled": "The options as written, labelled 1, 2, 3, or in another order",
    "OBS": "One true-or-false query for each option; the likeliest is the decision (binary_ovr)",
    "NONE": 'The question with "none of the others" in place of the right option',
    "ABSTAIN": "The question with one more option, which withholds the decision",
    "scope": "The datasets and variants that were scored. Only scores of one scope compare",
    "family": "The kind of task, from A to D",
    "points": "A change in accuracy from that with letters, in percentage points",
    "flips": "The share of decisions that differ from those with letters",
    "slot flips": "The same for NONE, whose new option counts as the one that it replaced",
    "variation": "Half the summed change in the options' probabilities, from 0 to 1",
    "JS bits": "The Jensen-Shannon divergence from the probabilities with letters, from 0 to 1",
    "withheld, retained": "In ABSTAIN, the decisions that abstain, and the others",
    "confidence": "The probability that the model gave to the option that it decided on",
    "coverage": "The share of all decisions that are kept at a level of confidence",
}


def format_points(value: float | None) -> str:
    """Format a change in percentage points, with a sign unless it rounds to zero."""
    if value is None:
        return "-"
    return "0.0" if abs(value) < 0.05 else f"{value:+.1f}"


def make_error(check: str, message: str, path: str, line: int | None = None) -> benchrun.Finding:
    return benchrun.Finding(check=check, message=message, path=path, line=line)


def make_data_error(source: benchrun.Source, *findings: benchrun.Finding) -> benchrun.DataError:
    """Return the exception to raise when `findings` make a file or directory unusable."""
    return benchrun.DataError(f"cannot use {source.name}", findings)
