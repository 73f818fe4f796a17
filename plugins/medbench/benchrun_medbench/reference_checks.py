"""Warnings about incomplete or inconsistent references, and the variants' copies of them.

None of these problems changes a score by itself, but each indicates a corrupt export.
"""

import benchrun
from benchrun import listing, show
from benchrun_medbench.cases import (
    get_abstention_label,
    get_canonical_labels,
    get_canonical_mapping,
    get_choice_variants,
)
from benchrun_medbench.layout import ABSTAIN, ANSWERS, NONE, Data
from benchrun_medbench.locations import (
    Findings,
    get_locations,
    make_case_finding,
    make_file_finding,
)


@benchrun.invariant(severity="warning")
def scores_cover_options(case: Data) -> Findings:
    """`option_scores` has a score for each option."""
    scores = case["reference"].get("option_scores")
    if scores and (missing := sorted(get_canonical_labels(case) - scores.keys())):
        yield make_case_finding(
            f"option_scores lacks {listing(missing)}; every option needs a score"
        )


@benchrun.invariant(severity="warning")
def scores_agree(case: Data) -> Findings:
    """A variant's copy of `option_scores` gives each option the same score."""
    scores = case["reference"].get("option_scores")
    if not scores:
        return
    for variant in get_choice_variants(case):
        copied_scores = case["variant_references"].get(variant, {}).get("option_scores")
        if not copied_scores or variant == NONE:  # NONE is a different question
            continue
        to_canonical = get_canonical_mapping(case, variant)
        for display_label in sorted(to_canonical.keys() | copied_scores.keys()):
            label = to_canonical.get(display_label)
            if label is None:
                yield make_file_finding(
                    case,
                    variant,
                    ANSWERS,
                    f"option_scores has {show(display_label)}, which is not a displayed label",
                )
            elif variant == ABSTAIN and label == get_abstention_label(case):
                continue
            elif (actual := copied_scores.get(display_label)) != (expected := scores.get(label)):
                message = (
                    f"option {display_label} has {_describe_score(actual)}, but its canonical "
                    f"option {label} has {_describe_score(expected)} in the dataset's reference"
                )
                yield make_file_finding(case, variant, ANSWERS, message)


@benchrun.invariant(severity="warning")
def copies_complete(case: Data) -> Findings:
    """A choice variant's `answers.jsonl`, if there is one, has a row for each of its parents."""
    for variant in case["variants"]:
        if variant == NONE or variant in case["variant_references"]:
            continue  # variants_complete reports a missing NONE row as an error
        if get_locations(case, variant).get("has_answers"):
            yield make_file_finding(case, variant, ANSWERS, "the file has no row for this parent")


def _describe_score(score: float | None) -> str:
    return "no score" if score is None else f"the score {show(score)}"
