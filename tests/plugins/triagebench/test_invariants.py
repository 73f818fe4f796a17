"""Each invariant detects its violations, and names the offending case."""

from copy import deepcopy

import pytest

import benchrun
from benchrun_triagebench import domain_invariants
from benchrun_triagebench.ids import hash_content
from helpers import write_file
from plugins.triagebench.triagebench_helpers import (
    ASK,
    ASSESS,
    ASSESSMENT_TEXT,
    EXAMPLE,
    HEADACHE,
    KNEE,
    PLUGIN,
    build_cases,
    find_candidate,
    get_distractor,
    get_reference,
    index_by_name,
)


def set_field(name, path, value):
    """Return a function that sets one field of one case. A callable `value` receives all cases."""

    def mutate(cases):
        *keys, last_key = [int(key) if key.isdigit() else key for key in path.split(".")]
        container = cases[name]
        for key in keys:
            container = container[key]
        container[last_key] = value(cases) if callable(value) else value

    return mutate


def drop_cases(*names):
    return lambda cases: [cases.pop(name) for name in names]


def set_reference(name, select):
    def mutate(cases):
        action = select(cases[name])
        cases[name]["reference"] |= {key: action[key] for key in ("action_type", "candidate_id")}

    return mutate


def add_pair(first_name, second_name):
    return lambda cases: [
        cases[name]["pair_ids"].append("p-new") for name in (first_name, second_name)
    ]


def get_assessment(case):
    return find_candidate(case, ASSESSMENT_TEXT)


def select_ids(name, select):
    return lambda cases: [action["candidate_id"] for action in select(cases[name])]


# The check, a mutation that violates it, the reported case, and part of the expected message.
VIOLATIONS = [
    ("gold.schema", set_field("hN", "provenance", None), "hN", "provenance"),
    ("gold.schema", set_field("hN", "reference.action_type", "refer"), "hN", '"refer"'),
    (
        "hashes_are_sha256",
        set_field("hN", "provenance.source_sha256", "ABC"),
        "hN",
        '"ABC", not 64',
    ),
    (
        "dialogue_has_both_roles",
        set_field("h", "dialogue_prefix.1.role", "assistant"),
        "h",
        "the patient",
    ),
    (
        "starts_with_complaint",
        set_field("hY", "dialogue_prefix.1.content", "Ouch."),
        "hY",
        "/ Ouch.",
    ),
    ("starts_with_complaint", drop_cases("h"), "hN", "just after the complaint"),
    (
        "transitions_follow_pathway",
        set_reference("hN", get_distractor),
        "hN",
        'continues with "Do you have',
    ),
    ("transitions_follow_pathway", drop_cases("hN"), "hNY", "no task has the dialogue prefix"),
    (
        "transitions_follow_pathway",
        set_field("hY", "reference.pathway_so_far.0", "x"),
        "hY",
        "not extend",
    ),
    (
        "transitions_follow_pathway",
        set_field("kYN", "reference.pathway_so_far.2", "x"),
        "kYN",
        "leads to x",
    ),
    ("routes_end_in_assessment", drop_cases("hNN"), "hN", "ends here, without an assessment"),
    (
        "routes_end_in_assessment",
        set_reference("hY", get_distractor),
        "hY",
        "no task answers",
    ),
    (
        "routes_end_in_assessment",
        set_reference("hN", get_assessment),
        "hN",
        "the dialogue continues",
    ),
    ("turns_are_route_prefixes", set_field("hY", "route_ids", []), "hY", "route_ids is empty"),
    ("turns_are_route_prefixes", set_field("h", "route_ids", []), "hY", "no state at depth 0"),
    (
        "turns_are_route_prefixes",
        set_field("hY", "route_ids", lambda cases: cases["h"]["route_ids"]),
        "hY",
        "not a prefix",
    ),
    (
        "turns_are_route_prefixes",
        lambda cases: cases["hY"]["route_ids"].append("r"),
        "hY",
        "counts twice",
    ),
    ("pairs_are_siblings", set_field("hY", "pair_ids", []), "hN", "two cases in its family, not 1"),
    ("pairs_are_siblings", add_pair("h", "hY"), "hY", "differs before the last answer"),
    (
        "pairs_are_siblings",
        set_field("hY", "dialogue_prefix.3.content", "no"),
        "hY",
        "same last answer",
    ),
    ("pairs_are_siblings", add_pair("hNN", "hNY"), "hNY", "the same reference"),
    (
        "reference_scores_best",
        set_field("hY", "reference.candidate_id", "c-0"),
        "hY",
        "not offered",
    ),
    (
        "reference_scores_best",
        set_field("hY", "reference.action_type", ASK),
        "hY",
        f"{ASSESS}, not {ASK}",
    ),
    (
        "turns_alternate",
        set_field("hN", "dialogue_prefix.2.role", "patient"),
        "hN",
        "turn 3 is the",
    ),
    ("turns_alternate", lambda cases: cases["hY"]["dialogue_prefix"].pop(), "hY", "has no answer"),
    (
        "candidates_are_distinct",
        lambda cases: get_distractor(cases["h"]).update(get_reference(cases["h"])),
        "h",
        "2 candidates have",
    ),
    (
        "candidates_are_distinct",
        lambda cases: get_assessment(cases["h"]).update(action_type=ASK),
        "h",
        "0 candidates return",
    ),
    (
        "alternatives_are_offered",
        set_field("h", "reference.alternatives", ["c-0"]),
        "h",
        "not among",
    ),
    (
        "alternatives_are_offered",
        set_field(
            "h", "reference.alternatives", select_ids("h", lambda case: [get_reference(case)])
        ),
        "h",
        "itself",
    ),
    (
        "alternatives_are_offered",
        set_field(
            "h", "reference.alternatives", select_ids("h", lambda case: case["candidate_actions"])
        ),
        "h",
        "no choice can be wrong",
    ),
    (
        "pathway_matches_dialogue",
        set_field("hY", "reference.pathway_so_far", ["urgent"]),
        "hY",
        "needs 2",
    ),
    (
        "pathway_matches_dialogue",
        set_field("hY", "provenance.node_id", "rest"),
        "hY",
        "node_id is rest",
    ),
    (
        "pathway_matches_dialogue",
        set_field("h", "reference.assessment", "Rest."),
        "h",
        "has an assessment",
    ),
    (
        "states_are_unique",
        lambda cases: cases.update(copy=cases["hY"] | {"case_id": "x"}),
        "copy",
        "same dialogue",
    ),
    ("nodes_are_consistent", drop_cases("kYN"), "kY", 'the node walk has the answers "Yes" here'),
    (
        "nodes_are_consistent",
        set_field("kNN", "reference.assessment", "Run."),
        "kNN",
        '"Run." here',
    ),
    ("pairs_are_complete", set_field("hY", "pair_ids", []), "hY", "in common, not 0"),
    ("pairs_are_complete", add_pair("hY", "hN"), "hY", "in common, not 2"),
    (
        "family_is_uniform",
        set_field("h", "release.split", "validation"),
        "h",
        'split is "validation"',
    ),
    (
        "family_is_uniform",
        lambda cases: cases["h"]["candidate_actions"].remove(get_distractor(cases["h"])),
        "h",
        "has 3 candidates",
    ),
    ("ids_follow_history", set_field("hY", "case_id", "row-5"), "hY", "history give the id tb-"),
    (
        "ids_follow_history",
        lambda cases: get_distractor(cases["h"]).update(content="Eh?"),
        "h",
        "the text of",
    ),
    (
        "ids_follow_history",
        lambda cases: cases["h"]["candidate_actions"].reverse(),
        "h",
        "not sorted",
    ),
    ("content_hash_matches", set_field("hY", "reference.assessment", "Wait."), "hY", "build again"),
]


@pytest.mark.parametrize(
    ("check", "mutate", "case_name", "expected_message"),
    VIOLATIONS,
    ids=[f"{check}: {expected_message}" for check, _, _, expected_message in VIOLATIONS],
)
def test_violation_is_reported_with_path_line_and_message(
    check, mutate, case_name, expected_message
):
    cases = index_by_name(build_cases(HEADACHE, KNEE))
    mutate(cases)
    validation = benchrun.validate(PLUGIN, write_file("gold.jsonl", list(cases.values())))
    expected = (check, "error", "gold.jsonl", list(cases).index(case_name) + 1)
    messages = [
        finding.message
        for finding in validation.findings
        if (finding.check, finding.severity, finding.path, finding.line) == expected
    ]
    assert any(expected_message in message for message in messages), validation.findings


def test_invariants_all_have_violation_tests():
    checks = {name for name in benchrun.describe(PLUGIN).checks if "." not in name}
    assert checks | {"gold.schema"} == {check for check, *_ in VIOLATIONS}


def test_foreign_derivation_skips_only_id_and_hash_checks():
    cases = build_cases(HEADACHE)
    for number, case in enumerate(cases):
        case["case_id"] = f"own-{number}"
        case["provenance"] |= {"derivation": "another tool", "content_sha256": "0" * 64}
    checks = benchrun.validate(PLUGIN, cases, strict=True).checks
    assert {name: outcome for name, outcome in checks.items() if outcome != "passed"} == {
        "ids_follow_history": "skipped",
        "content_hash_matches": "skipped",
    }


@pytest.mark.parametrize(
    ("name", "check"),
    [
        ("required_fields", "gold.schema"),
        ("action_types", "gold.schema"),
        *((invariant.name, invariant.name) for invariant in domain_invariants.INVARIANTS),
    ],
)
def test_bundled_invalid_example_fails_its_check(name, check):
    assert benchrun.validate(PLUGIN, EXAMPLE / f"invalid/{name}.jsonl").checks[check] == "failed"


def test_bundled_invalid_prediction_is_reported():
    gold = EXAMPLE / "invalid/valid.jsonl"
    predictions = EXAMPLE / "invalid/prediction_fields.jsonl"
    (finding,) = benchrun.validate(PLUGIN, gold, predictions).findings
    assert (finding.check, finding.line) == ("predictions.invalid", 1)


def generate_corruptions(value, seen_values, field=""):
    """Yield copies of `value` with one element removed, or one string replaced.

    The replacement is an unknown word, or another value of the same field from `seen_values`.
    """
    if isinstance(value, str):
        others = sorted(seen_values.setdefault(field, set()) - {value})
        seen_values[field].add(value)
        yield from ["dangling", *others[:1]]
        return
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        changed = value.copy()
        del changed[key]
        yield changed
        for corrupted in generate_corruptions(
            item, seen_values, key if isinstance(key, str) else field
        ):
            changed = value.copy()
            changed[key] = corrupted
            yield changed


@pytest.mark.slow
def test_corruptions_are_detected_without_content_hash():
    fields = (
        "family_id",
        "dialogue_prefix",
        "candidate_actions",
        "reference",
        "route_ids",
        "pair_ids",
    )
    cases = build_cases(HEADACHE)
    seen_values = {}
    undetected = []
    attempt_count = 0
    for index, case in list(enumerate(cases))[:3]:
        for field in fields:
            for corrupted in generate_corruptions(case[field], seen_values, field):
                corrupted_case = deepcopy(case) | {field: corrupted}
                corrupted_case["provenance"]["content_sha256"] = hash_content(corrupted_case)
                attempt_count += 1
                if benchrun.validate(
                    PLUGIN, [*cases[:index], corrupted_case, *cases[index + 1 :]]
                ).ok:
                    undetected.append((field, corrupted))
    assert attempt_count > 200
    assert [field for field, _ in undetected] == ["reference"] * 2  # the unscored assessment text
