"""The invariants of a release, in the order of the table "Invariants" in spec/medbench.md.

Each docstring is shown to users as the invariant's description.
"""

from itertools import permutations

import benchrun
from benchrun import listing, show
from benchrun_medbench.cases import (
    get_abstention_label,
    get_accepted_labels,
    get_canonical_labels,
    get_canonical_mapping,
    get_choice_variants,
    get_displayed_options,
    get_question,
    get_requests,
    get_variant_labels,
)
from benchrun_medbench.file_checks import (
    file_hashes,
    manifest_counts,
    no_reference_in_requests,
    request_hashes,
)
from benchrun_medbench.layout import (
    ABSTAIN,
    ABSTENTION_FAMILY,
    ANSWERS,
    LETTERS,
    MAPPINGS,
    MIN_OPTIONS_FOR_NONE,
    NONE,
    NUMBERS,
    OBS,
    REQUESTS,
    Data,
)
from benchrun_medbench.locations import (
    Findings,
    make_case_finding,
    make_file_finding,
    make_request_finding,
    quote_input,
)
from benchrun_medbench.reference_checks import copies_complete, scores_agree, scores_cover_options


@benchrun.invariant()
def variants_complete(case: Data) -> Findings:
    """A parent has a mapping in each of its variants, and one choice request in all but OBS."""
    for variant in case["variants"]:
        requests = get_requests(case, variant)
        if variant not in case["mappings"]:
            yield make_file_finding(
                case, variant, MAPPINGS, "the file has no mapping for this parent"
            )
        if variant == NONE and NONE not in case["variant_references"]:
            yield make_file_finding(
                case, variant, ANSWERS, "the file has no reference for this parent"
            )
        if not requests:
            yield make_file_finding(
                case, variant, REQUESTS, "the file has no request for this parent"
            )
        elif variant != OBS and len(requests) > 1:
            yield make_request_finding(
                case, requests[1], "duplicate request for this parent; remove it"
            )
        elif variant != OBS and get_question(requests[0]).type != "choice":
            yield make_request_finding(case, requests[0], "the question must be of type choice")
    present_variants = {request["variant"] for request in case["requests"]}.union(case["mappings"])
    for variant in sorted(present_variants.difference(case["variants"])):
        yield make_file_finding(
            case, variant, MAPPINGS, f"{variant} is not among the parent's variants"
        )


@benchrun.invariant()
def mappings_one_to_one(case: Data) -> Findings:
    """Each mapping pairs the displayed options with the canonical ones."""
    canonical_labels = get_canonical_labels(case)
    for variant in get_choice_variants(case):
        to_canonical = get_canonical_mapping(case, variant)
        options = get_displayed_options(case, variant)
        labels = set(to_canonical.values())
        offered = get_variant_labels(case, variant) if variant == ABSTAIN else labels
        if to_canonical.keys() != options.keys():
            message = (
                f"the mapping has {listing(to_canonical)}, but the request shows {listing(options)}"
            )
        elif len(labels) < len(to_canonical):
            message = f"duplicate canonical label in the mapping: {show(to_canonical, 120)}"
        elif variant == ABSTAIN and get_abstention_label(case) not in labels:
            message = f"none_id or none_display_id must name one of {listing(options)}"
        elif offered != canonical_labels:
            expected = listing(sorted(canonical_labels))
            message = f"the canonical labels are {listing(sorted(offered))}, not {expected}"
        elif unknown := canonical_labels.difference(case["classes"]):
            message = f"the dataset's classes lack {listing(sorted(unknown))}"
        else:
            continue
        yield make_file_finding(case, variant, MAPPINGS, message)


@benchrun.invariant()
def mappings_invert(case: Data) -> Findings:
    """`canonical_to_display` is the inverse of `display_to_canonical`."""
    for variant in get_choice_variants(case):
        inverse = {
            label: display_label
            for display_label, label in get_canonical_mapping(case, variant).items()
        }
        declared = case["mappings"][variant].get("canonical_to_display", inverse)
        if declared == inverse:
            continue
        labels = sorted(get_variant_labels(case, variant) | declared.keys())
        mismatched = [label for label in labels if declared.get(label) != inverse.get(label)]
        if mismatched:
            message = (
                f"canonical_to_display and display_to_canonical differ on {listing(mismatched)}"
            )
            yield make_file_finding(case, variant, MAPPINGS, message)


@benchrun.invariant()
def options_aligned(case: Data) -> Findings:
    """An option has the same text in every variant, apart from the one that NONE replaces."""
    variants = get_choice_variants(case)
    if not variants:
        return
    original = _get_option_texts(case, variants[0])
    for variant in variants[1:]:
        if (texts := _get_option_texts(case, variant)) == original:
            continue
        replaced = get_accepted_labels(case["reference"]) if NONE in (variant, variants[0]) else []
        for label in original:
            if texts.get(label, original[label]) != original[label] and label not in replaced:
                message = (
                    f"the option {label} is {quote_input(case, original[label])} in {variants[0]}, "
                    f"but is mapped to {quote_input(case, texts[label])}"
                )
                yield make_file_finding(case, variant, MAPPINGS, message)


@benchrun.invariant()
def numbers_from_one(case: Data) -> Findings:
    """Numeric labels run 1, 2, 3, in order."""
    for request in get_requests(case, NUMBERS):
        labels = list(get_question(request).criteria)
        if labels != [str(index + 1) for index in range(len(labels))]:
            yield make_request_finding(
                case, request, f"expected 1, 2, 3, ..., found {listing(labels)}"
            )


@benchrun.invariant()
def one_query_per_option(case: Data) -> Findings:
    """Each option has one OBS query of its own, with both criteria."""
    requests = get_requests(case, OBS)
    for request in requests:
        question = get_question(request)
        criteria = question.criteria
        has_both_criteria = criteria.keys() == {"true", "false"} and all(
            map(str.strip, criteria.values())
        )
        if question.type != "noul" or not has_both_criteria:
            message = 'expected a noul question with text for the criteria "true" and "false"'
            yield make_request_finding(case, request, message)
    if not requests or OBS not in case["mappings"]:
        return
    queries = case["mappings"][OBS].get("option_to_query_id", {})
    ids = sorted([request["id"] for request in requests])
    if sorted(queries.values()) != ids:
        message = f"option_to_query_id must name each of these queries once: {listing(ids)}"
        yield make_file_finding(case, OBS, MAPPINGS, message)
    elif queries.keys() != get_canonical_labels(case):
        message = (
            f"the mapping has queries for {listing(queries)}, "
            f"not {listing(sorted(get_canonical_labels(case)))}"
        )
        yield make_file_finding(case, OBS, MAPPINGS, message)


@benchrun.invariant()
def references_name_options(case: Data) -> Findings:
    """A reference names only options that the parent has."""
    labels = get_canonical_labels(case)
    if not labels:
        raise benchrun.Skip("the case has no options")
    references = {None: case["reference"], NONE: case["variant_references"].get(NONE)}
    for variant, reference in references.items():
        if not reference:
            continue
        referenced_labels = {*get_accepted_labels(reference), *reference.get("option_scores", ())}
        if unknown := sorted(referenced_labels - labels):
            message = (
                f"the reference names {listing(map(show, unknown))}, but the options are "
                f"{listing(sorted(labels))}"
            )
            yield (
                make_file_finding(case, variant, ANSWERS, message)
                if variant
                else make_case_finding(message)
            )


@benchrun.invariant()
def references_agree(case: Data) -> Findings:
    """A variant's copy of the reference accepts the same options, in displayed labels."""
    accepted_labels = get_accepted_labels(case["reference"])
    for variant in get_choice_variants(case):
        if variant not in case["variant_references"]:
            continue
        to_canonical = get_canonical_mapping(case, variant)
        expected = sorted(
            [
                display_label
                for display_label, label in to_canonical.items()
                if label in accepted_labels
            ]
        )
        if (actual := get_accepted_labels(case["variant_references"][variant])) != expected:
            message = (
                f"the row accepts {listing(actual)}, but the dataset's reference, "
                f"{listing(accepted_labels)}, is displayed as {listing(expected)}"
            )
            yield make_file_finding(case, variant, ANSWERS, message)


@benchrun.invariant()
def none_eligible(case: Data) -> Findings:
    """NONE replaces the text of the one accepted option, among more than three."""
    for request in get_requests(case, NONE):
        accepted_labels = get_accepted_labels(case["reference"])
        correct_text = _get_option_texts(case, LETTERS).get(accepted_labels[0])
        option_count = len(get_question(request).criteria)
        if option_count < MIN_OPTIONS_FOR_NONE:
            message = f"NONE requires more than three options; the request has {option_count}"
        elif len(accepted_labels) > 1:
            message = f"NONE requires one accepted label, found {len(accepted_labels)}"
        elif correct_text and correct_text in _get_option_texts(case, NONE).values():
            message = f"the correct option, {quote_input(case, correct_text)}, is still offered"
        else:
            continue
        yield make_request_finding(case, request, message)


@benchrun.invariant()
def abstention_in_family_b(case: Data) -> Findings:
    """NONE and ABSTAIN occur only in family B."""
    for request in case["requests"]:
        if request["variant"] in (NONE, ABSTAIN) and case["family"] != ABSTENTION_FAMILY:
            message = f"{request['variant']} is for family B, not {case['family']}"
            yield make_request_finding(case, request, message)


@benchrun.invariant(severity="warning")
def mappings_state_both_ways(case: Data) -> Findings:
    """A mapping that is not the identity gives both of its directions."""
    for variant in get_choice_variants(case):
        mapping = case["mappings"][variant]
        if "display_to_canonical" in mapping and "canonical_to_display" in mapping:
            continue
        for present_key, missing_key in permutations(
            ("display_to_canonical", "canonical_to_display")
        ):
            is_identity = all(key == value for key, value in mapping.get(present_key, {}).items())
            if missing_key not in mapping and not is_identity:
                message = (
                    f"the mapping has no {missing_key}: benchrun inverts {present_key}, but the "
                    "protocol assumes the identity; specify both directions"
                )
                yield make_file_finding(case, variant, MAPPINGS, message)


INVARIANTS = (
    file_hashes,
    manifest_counts,
    request_hashes,
    no_reference_in_requests,
    variants_complete,
    mappings_one_to_one,
    mappings_invert,
    options_aligned,
    numbers_from_one,
    one_query_per_option,
    references_name_options,
    references_agree,
    none_eligible,
    abstention_in_family_b,
    mappings_state_both_ways,
    scores_cover_options,
    scores_agree,
    copies_complete,
)
SCORING_INVARIANTS = (
    variants_complete,
    mappings_one_to_one,
    one_query_per_option,
    references_name_options,
)
"""The invariants that scoring requires (starred in the spec). If one fails, there is no score."""


def _get_option_texts(case: Data, variant: str) -> dict[str, str]:
    """Return the text of each option of a choice variant, by canonical label."""
    options = get_displayed_options(case, variant)
    pairs = get_canonical_mapping(case, variant).items()
    return {label: options[display] for display, label in pairs if display in options}
