"""The invariants that benchrun adds to the authors', and the list of all invariants."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import combinations

import benchrun
from benchrun_triagebench import domain_invariants, ids
from benchrun_triagebench.family import (
    Family,
    Findings,
    find_outliers,
    group_by_parent_dialogue,
    make_case_finding,
    skip_if_pack,
)
from benchrun_triagebench.task import (
    ASSESS,
    Data,
    get_accepted_ids,
    get_candidates,
    get_depth,
    get_reference_text,
    get_turns,
    normalize_text,
    quote_text,
)

# The fields that describe the whole family, so that all its cases must agree on them.
_FAMILY_FIELDS = {
    "provenance": ("source_type", "author", "licence", "pathway_id", "source_sha256", "derivation"),
    "release": ("split", "status", "geography", "language"),
}


@benchrun.invariant()
def turns_alternate(case: Data) -> Iterator[str]:
    """The assistant speaks first, the two take turns, and the patient speaks last."""
    roles = [turn["role"] for turn in case["dialogue_prefix"]]
    for number, role in enumerate(roles, 1):
        expected = "assistant" if number % 2 == 1 else "patient"
        if role != expected:
            yield f"turn {number} is the {role}'s, and should be the {expected}'s"
            return  # one missing turn shifts all that follow
    if len(roles) % 2 == 1:
        yield "the dialogue ends with a question that has no answer"


@benchrun.invariant()
def candidates_are_distinct(case: Data) -> Iterator[str]:
    """No two candidates share an id or a text, and exactly one returns the assessment."""
    candidates = case["candidate_actions"]
    # Normalize ids too, because the repair of a predicted id ignores letter case and whitespace.
    for field in ("candidate_id", "content"):
        counts = Counter(normalize_text(candidate[field]) for candidate in candidates)
        for value, count in counts.items():
            if count > 1:
                yield f"{count} candidates have the {field} {quote_text(value)}"
    assessment_count = sum(candidate["action_type"] == ASSESS for candidate in candidates)
    if assessment_count != 1:
        yield f"{assessment_count} candidates return the assessment; exactly one should"


@benchrun.invariant()
def alternatives_are_offered(case: Data) -> Iterator[str]:
    """Each alternative is a candidate other than the reference, and some candidate is wrong."""
    reference, *alternatives = get_accepted_ids(case)
    candidates = get_candidates(case)
    for alternative in alternatives:
        if alternative == reference:
            yield f"the alternative {alternative} is the reference itself"
        elif alternative not in candidates:
            yield f"the alternative {alternative} is not among the candidates"
    if candidates.keys() <= {reference, *alternatives}:
        yield "every candidate is accepted, so no choice can be wrong"


@benchrun.invariant()
def pathway_matches_dialogue(case: Data) -> Iterator[str]:
    """`pathway_so_far` has a node for each answered question, and ends at the task's node."""
    reference = case["reference"]
    node_id = case["provenance"]["node_id"]
    nodes = reference["pathway_so_far"]
    expected_length = get_depth(case) + 1
    if len(nodes) != expected_length:
        yield f"pathway_so_far has length {len(nodes)}, but the dialogue needs {expected_length}"
    if nodes[-1] != node_id:
        yield f"pathway_so_far ends at {nodes[-1]}, but provenance.node_id is {node_id}"
    if "assessment" in reference and reference["action_type"] != ASSESS:
        yield "the reference asks a question, but has an assessment"


@benchrun.invariant(scope="group")
def states_are_unique(family: Family) -> Findings:
    """No two tasks of a family have the same dialogue."""
    first_by_dialogue: dict[tuple[str, ...], Data] = {}
    for case in family:
        first = first_by_dialogue.setdefault(get_turns(case), case)
        if first is not case:
            yield make_case_finding(case, f"same dialogue as {first['case_id']}; remove one case")


@benchrun.invariant(scope="group")
def nodes_are_consistent(family: Family) -> Findings:
    """A node has the same reference and the same answers, whichever history leads to it."""
    skip_if_pack(family)
    children_by_dialogue = group_by_parent_dialogue(family)
    # Maps (node, attribute) to the cases at that node, each with its value of the attribute.
    values = defaultdict(list)
    for case in family:
        node = case["provenance"]["node_id"]
        # A node's answers are not stored, but each is the last turn of one of its children.
        children = children_by_dialogue.get(get_turns(case), ())
        answers = sorted(turns[-1] for turns in map(get_turns, children) if turns)
        values[node, "reference"].append((case, quote_text(get_reference_text(case))))
        values[node, "assessment"].append((case, quote_text(case["reference"].get("assessment"))))
        values[node, "answers"].append((case, ", ".join(map(quote_text, answers)) or "none"))
    for (node, attribute), cases_and_values in values.items():
        for case, value, expected in find_outliers(cases_and_values):
            message = f"the node {node} has the {attribute} {value} here, and {expected} elsewhere"
            yield make_case_finding(case, message)


@benchrun.invariant(scope="group")
def pairs_are_complete(family: Family) -> Findings:
    """Any two sibling states with different references are in exactly one pair together."""
    for siblings in group_by_parent_dialogue(family).values():
        with_references = [
            (case, normalize_text(get_reference_text(case) or "")) for case in siblings
        ]
        for (first, first_text), (second, second_text) in combinations(with_references, 2):
            shared_pairs = set(first["pair_ids"]) & set(second["pair_ids"])
            if first_text != second_text and len(shared_pairs) != 1:
                yield make_case_finding(
                    second,
                    f"sibling {first['case_id']} has a different reference, "
                    f"so they need one pair id in common, not {len(shared_pairs)}",
                )


@benchrun.invariant(scope="group")
def family_is_uniform(family: Family) -> Findings:
    """A family's tasks have one source, one split and one number of candidates."""
    for section, fields in _FAMILY_FIELDS.items():
        for field in fields:
            for case, value, expected in find_outliers(
                (case, case[section][field]) for case in family
            ):
                yield make_case_finding(
                    case,
                    f'{section}.{field} is "{value}", but "{expected}" in the rest of its family',
                )
    # A varying number of candidates could reveal the correct action type.
    for case, count, expected in find_outliers(
        (case, len(case["candidate_actions"])) for case in family
    ):
        message = f"the task has {count} candidates, but the rest of its family has {expected}"
        yield make_case_finding(case, message)


@benchrun.invariant(scope="group")
def ids_follow_history(family: Family) -> Findings:
    """A built task's ids, and the order of its candidates, are those that the builder gives."""
    _skip_unless_built_by_benchrun(family)
    for case in family:
        # The patient's turns after the complaint. The last node is not answered, so zip drops it.
        answers = get_turns(case)[3::2]
        history = list(zip(case["reference"]["pathway_so_far"], answers, strict=False))
        expected_id = ids.make_case_id(case["family_id"], history)
        if case["case_id"] != expected_id:
            yield make_case_finding(case, f"the family and history give the id {expected_id}")

        candidates = get_candidates(case)
        for candidate_id, candidate in candidates.items():
            expected_id = ids.make_candidate_id(case["case_id"], candidate["content"])
            if candidate_id != expected_id:
                message = f"the text of candidate {candidate_id} gives the id {expected_id}"
                yield make_case_finding(case, message)
        if list(candidates) != sorted(candidates):
            yield make_case_finding(case, "the candidates are not sorted by id")


@benchrun.invariant(scope="group")
def content_hash_matches(family: Family) -> Findings:
    """A built task's dialogue, candidates and reference are those that were hashed."""
    _skip_unless_built_by_benchrun(family)
    for case in family:
        actual = ids.hash_content(case)
        if case["provenance"]["content_sha256"] != actual:
            hint = f"build again, or if the edit is intended, set content_sha256 to {actual}"
            yield make_case_finding(case, f"the dialogue, candidates or reference changed; {hint}")


def _skip_unless_built_by_benchrun(family: Family) -> None:
    """Skip the running invariant for data from another tool, whose ids and hashes may differ."""
    if all(case["provenance"]["derivation"] != ids.DERIVATION for case in family):
        raise benchrun.Skip("the family was not built by `benchrun build`")


# In the order of the tables under "Checks" in `spec/triagebench.md`.
INVARIANTS = (
    *domain_invariants.INVARIANTS,
    turns_alternate,
    candidates_are_distinct,
    alternatives_are_offered,
    pathway_matches_dialogue,
    states_are_unique,
    nodes_are_consistent,
    pairs_are_complete,
    family_is_uniform,
    ids_follow_history,
    content_hash_matches,
)
