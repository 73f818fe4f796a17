"""Properties that must hold for any generated pathway."""

import json
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import benchrun
from plugins.triagebench.triagebench_helpers import (
    PLUGIN,
    build_cases,
    generate_pathways,
    get_metric_values,
    get_reference,
    make_prediction,
)

# The best value of each metric, in the order of benchmark.yaml. For the two rates it is 0.
BEST_VALUES = [1, 1, 0, 0, 1, 1, 1]
seeds = st.integers(0, 10_000)
few_examples = settings(max_examples=5)


def shuffle_keys(value, rng):
    if not isinstance(value, dict):
        return value
    return {key: shuffle_keys(value[key], rng) for key in rng.sample(list(value), len(value))}


def list_routes(pathway, name=None):
    """Return each route as a tuple of its questions and answers."""
    node = pathway["nodes"][name or pathway["start"]]
    if "assessment" in node:
        return [()]
    steps = node["answers"].items()
    return [
        (node["question"], answer, *rest)
        for answer, target in steps
        for rest in list_routes(pathway, target)
    ]


@few_examples
@given(seeds, st.integers(2, 10))
def test_oracle_scores_best_and_blank_template_scores_worst(seed, candidates):
    gold = build_cases(*generate_pathways(seed), candidates=candidates)
    assert {len(case["candidate_actions"]) for case in gold} == {candidates}
    oracle = benchrun.score(PLUGIN, gold, benchrun.baseline(PLUGIN, gold, "oracle"), strict=True)
    blank = benchrun.score(PLUGIN, gold, benchrun.template(PLUGIN, gold))
    assert list(get_metric_values(oracle.metrics).values()) == BEST_VALUES
    assert list(get_metric_values(blank.metrics).values()) == [1 - best for best in BEST_VALUES]


@few_examples
@given(seeds)
def test_tasks_and_route_accuracy_match_graph_traversal(seed):
    (pathway,), rng = generate_pathways(seed, families=1), random.Random(seed)
    gold = build_cases(pathway)
    routes = list_routes(pathway)
    states = {tuple(turn["content"] for turn in case["dialogue_prefix"][2:]): case for case in gold}
    prefixes = [{route[:length] for length in range(0, len(route) + 1, 2)} for route in routes]
    assert (states.keys(), len(gold)) == (set().union(*prefixes), len(states))
    unanswered = set(rng.sample(sorted(states), 3))
    predictions = [
        make_prediction(case, get_reference(case))
        for state, case in states.items()
        if state not in unanswered
    ]
    expected = sum(not route & unanswered for route in prefixes) / len(routes)
    report = benchrun.score(PLUGIN, gold, predictions)
    assert report.metrics["route_accuracy"].value == pytest.approx(expected)


@few_examples
@given(seeds)
def test_scores_are_independent_of_row_order(seed):
    gold = build_cases(*generate_pathways(seed))
    rng = random.Random(seed)
    predictions = [
        make_prediction(case, rng.choice([*case["candidate_actions"], *[get_reference(case)] * 8]))
        for case in gold
    ]
    before = benchrun.score(PLUGIN, gold, predictions)
    after = benchrun.score(
        PLUGIN, rng.sample(gold, len(gold)), rng.sample(predictions, len(predictions))
    )
    assert (after.metrics, after.slices, after.findings) == (before.metrics, before.slices, [])


@few_examples
@given(seeds)
def test_build_is_independent_of_key_and_file_order(seed):
    pathways = generate_pathways(seed)
    rng = random.Random(seed)
    rebuilt = build_cases(*(shuffle_keys(pathway, rng) for pathway in reversed(pathways)))
    assert json.dumps(rebuilt) == json.dumps(build_cases(*pathways))


@few_examples
@given(seeds)
def test_ids_are_stable_when_branch_is_added(seed):
    (pathway,) = generate_pathways(seed, families=1)
    before = build_cases(pathway)
    node = random.Random(seed).choice(
        [node for node in pathway["nodes"].values() if "answers" in node]
    )
    node["answers"] = {"A little": "new"} | node["answers"]
    pathway["nodes"]["new"] = {"question": "Anything else?", "answers": {"No": "end"}}
    pathway["nodes"]["end"] = {"assessment": "Done."}
    after = {case["case_id"]: case for case in build_cases(pathway)}
    assert len(after) > len(before)
    for old in before:
        new = after[old["case_id"]]
        assert new["dialogue_prefix"] == old["dialogue_prefix"]
        assert new["reference"] == old["reference"]
        assert {*old["route_ids"], *old["pair_ids"]} <= {*new["route_ids"], *new["pair_ids"]}
