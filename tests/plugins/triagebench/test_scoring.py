"""Each metric, on the two small families that `triagebench_helpers` describes."""

import pytest

import benchrun
from benchrun_triagebench import scoring
from helpers import get_finding, get_status_counts, write_file
from plugins.triagebench.triagebench_helpers import (
    ASK,
    ASSESS,
    ASSESSMENT_TEXT,
    HEADACHE,
    KNEE,
    PLUGIN,
    build_cases,
    find_candidate,
    get_distractor,
    get_metric_values,
    get_reference,
    index_by_name,
    make_prediction,
)


@pytest.fixture
def cases():
    return index_by_name(build_cases(HEADACHE, KNEE))


def make_predictions(cases, **choices):
    return [
        make_prediction(case, choices.get(name) or get_reference(case))
        for name, case in cases.items()
    ]


def score_cases(cases, predictions, **kwargs):
    return benchrun.score(PLUGIN, list(cases.values()), predictions, **kwargs)


@pytest.fixture
def mixed_predictions(cases):
    """Return predictions where hN assesses early, kYN asks late, and kNY asks a distractor."""
    return make_predictions(
        cases,
        hN=find_candidate(cases["hN"], ASSESSMENT_TEXT),
        kYN=get_distractor(cases["kYN"]),
        kNY=get_distractor(cases["kNY"]),
    )


def test_metrics_match_hand_computed_values(cases, mixed_predictions):
    report = score_cases(cases, mixed_predictions)
    assert get_metric_values(report.metrics) == pytest.approx(
        {
            "accuracy": 11 / 14,
            "action_type_accuracy": 12 / 14,
            "premature_assessment_rate": 1 / 6,
            "missed_assessment_rate": 1 / 8,
            "pair_accuracy": 1 / 3,  # kY-kN
            "route_accuracy": 3 / 8,  # hY, kYY, kNN
            "family_macro_accuracy": (4 / 5 + 7 / 9) / 2,
        }
    )
    assert [metric.n for metric in report.metrics.values()] == [14, 14, 6, 8, 3, 8, 2]
    # The jackknife: without one family, the mean is 7/9 = 11/14 - 1/126, or 4/5 = 11/14 + 1/70.
    assert report.metrics["accuracy"].stderr == pytest.approx(((126**-2 + 70**-2) / 2) ** 0.5)
    assert sorted(note for case in report.cases for note in case.notes)[-1] == (
        'assessed where the pathway asks "Do you have a fever?"'
    )


def test_slices_count_only_complete_pairs_and_routes(cases, mixed_predictions):
    def get_slice_metrics(name):
        metrics = {}
        for value, result in report.slices[name].items():
            pairs = result.metrics["pair_accuracy"]
            routes = result.metrics["route_accuracy"]
            metrics[value] = [(pairs.value, pairs.n), (routes.value, routes.n)]
        return metrics

    report = score_cases(cases, mixed_predictions)
    undefined = (None, 0)
    assert get_slice_metrics("family") == {
        "headache": [(0, 1), (1 / 3, 3)],
        "knee": [(1 / 2, 2), (2 / 5, 5)],
    }
    assert get_slice_metrics("depth") == {
        "0": [undefined, undefined],
        "1": [(1 / 2, 2), undefined],
        "2": [(0, 1), undefined],
        "3": [undefined, undefined],
    }
    assert get_slice_metrics("reference_type") == {
        ASK: [(1, 1), undefined],
        ASSESS: [undefined, undefined],
    }
    by_depth = [
        (result.n, result.metrics["accuracy"].value) for result in report.slices["depth"].values()
    ]
    assert by_depth == [(2, 1), (4, 3 / 4), (6, 4 / 6), (2, 1)]


def test_routes_with_missing_state_are_not_counted(cases):
    del cases["hN"]
    report = score_cases(cases, make_predictions(cases))
    assert (report.metrics["route_accuracy"].n, report.metrics["pair_accuracy"].n) == (6, 2)
    assert "turns_are_route_prefixes" in {finding.check for finding in report.findings}


def test_state_counts_in_each_of_its_pairs():
    cases = index_by_name(build_cases(KNEE.replace("No: swollen}", "No: swollen, Twice: scan}")))
    report = score_cases(cases, make_predictions(cases, kT=get_distractor(cases["kT"])))
    pairs = report.metrics["pair_accuracy"]
    assert (pairs.value, pairs.n) == (2 / 4, 4)  # kY-kT and kN-kT are incorrect


def test_missing_prediction_counts_against_both_rates(cases):
    predictions = make_predictions(
        {name: case for name, case in cases.items() if name not in ("h", "kNN")}
    )
    assert get_metric_values(score_cases(cases, predictions).metrics) == pytest.approx(
        {
            "accuracy": 12 / 14,
            "action_type_accuracy": 12 / 14,
            "premature_assessment_rate": 1 / 6,
            "missed_assessment_rate": 1 / 8,
            "pair_accuracy": 2 / 3,
            "route_accuracy": 4 / 8,
            "family_macro_accuracy": (4 / 5 + 8 / 9) / 2,
        }
    )


@pytest.mark.parametrize(
    ("change", "expected_message"),
    [
        pytest.param({"reasoning": "because"}, 'unknown key "reasoning"', id="extra field"),
        pytest.param(
            {"candidate_id": "c-0"},
            'the candidate "c-0" was not offered',
            id="candidate not offered",
        ),
        pytest.param(
            {"action_type": ASSESS},
            "is ask_question, not return_assessment",
            id="type is not the candidate's",
        ),
        pytest.param({"action_type": "ask"}, 'unknown value "ask"', id="unknown type"),
        pytest.param({"action_type": None}, "action_type", id="null type"),
        pytest.param({"candidate_id": ""}, "candidate_id has no answer", id="empty id"),
        pytest.param({"candidate_id": ["c-0"]}, 'is not of type "string"', id="id is a list"),
    ],
)
def test_invalid_prediction_is_scored_wrong_and_reported(cases, change, expected_message):
    predictions = make_predictions(cases)
    index = list(cases).index("hN")
    predictions[index] |= change
    report = score_cases(cases, write_file("p.jsonl", predictions))
    finding = get_finding(report.findings, "predictions.invalid")
    assert (finding.path, finding.line) == ("p.jsonl", index + 1)
    assert expected_message in finding.message
    assert get_status_counts(report) == (13, 0, 1)
    metrics = get_metric_values(report.metrics)
    assert metrics["action_type_accuracy"] == 13 / 14
    assert metrics["premature_assessment_rate"] == 1 / 6
    assert (metrics["missed_assessment_rate"], report.metrics["missed_assessment_rate"].n) == (0, 8)


def test_case_and_whitespace_are_repaired_unless_exact(cases):
    predictions = make_predictions(cases)
    predictions[0] |= {
        key: f" {predictions[0][key].upper()}" for key in ("action_type", "candidate_id")
    }
    report = score_cases(cases, predictions)
    assert (report.value, report.counts.repaired) == (1, 2)
    assert score_cases(cases, predictions, exact=True).value == 13 / 14


def test_alternative_is_scored_as_correct(cases):
    question = get_distractor(cases["h"])
    assessment = find_candidate(cases["hN"], ASSESSMENT_TEXT)
    cases["h"]["reference"]["alternatives"] = [question["candidate_id"]]
    cases["hN"]["reference"]["alternatives"] = [assessment["candidate_id"]]
    report = score_cases(cases, make_predictions(cases, h=question, hN=assessment))
    assert list(get_metric_values(report.metrics).values()) == [1, 1, 0, 0, 1, 1, 1]
    assert report.metrics["premature_assessment_rate"].n == 5  # hN may do either


def test_pairs_and_routes_are_scored_per_repeat():
    """hY is wrong in the first run, and hN in the second."""
    cases = index_by_name(build_cases(HEADACHE))
    results = []
    for wrong_name in ("hY", "hN"):
        for name, case in cases.items():
            score = scoring.score_choice(
                case, (get_distractor if name == wrong_name else get_reference)(case)
            )
            results.append(
                benchrun.Result(name, "h", None, wrong_name, "scored", score.metrics, score.keep)
            )
    assert [value for _, value in scoring.compute_pair_accuracy(results).units] == [0, 0]
    routes = [
        (members[-1].repeat, members[-1].id)
        for members, is_correct in scoring.compute_route_accuracy(results).units
        if is_correct
    ]
    assert sorted(routes) == [("hN", "hY"), ("hY", "hNN"), ("hY", "hNY")]


def test_explain_shows_dialogue_and_candidates(cases, mixed_predictions):
    text = score_cases(cases, mixed_predictions, explain=cases["hN"]["case_id"]).render()
    lines = [" ".join(line.split()) for line in text.splitlines()]
    assert "patient I have had a headache since this morning." in lines
    options = [line[3:] for line in lines]
    assert (
        f"Do you have a fever? ({get_reference(cases['hN'])['candidate_id']}) reference" in options
    )
    assessment_id = find_candidate(cases["hN"], ASSESSMENT_TEXT)["candidate_id"]
    assert f"{ASSESSMENT_TEXT} ({assessment_id}) chosen, wrong" in options
    assert "Pathway headache: onset -> fever" in lines


def test_case_drawing_marks_roles_for_any_prediction(cases, mixed_predictions):
    predictions = dict(zip(cases, mixed_predictions, strict=True))
    predictions["hY"]["action_type"] = ASK
    predictions["k"]["candidate_id"] = ["no", "text"]
    del predictions["kY"]
    drawings = score_cases(cases, list(predictions.values())).drawings

    def get_marks(name):
        dialogue, _, table, *_ = drawings[cases[name]["case_id"]]
        assert dialogue.steps[1].label == "patient"
        return {role.text: role.mark for _, role in table.rows if role.text}

    assert get_marks("h") == {"reference, chosen": "good"}
    assert get_marks("hN") == {"reference": "good", "chosen, wrong": "bad"}
    assert get_marks("hY") == {"reference, chosen without its type": "bad"}
    assert get_marks("k") == get_marks("kY") == {"reference": "good"}


def test_blind_and_template_expose_only_visible_fields(cases):
    gold = [case | {"note": "Seek urgent care."} for case in cases.values()]
    views = list(benchrun.blind(PLUGIN, gold))
    fields = ("case_id", "dialogue_prefix", "candidate_actions")
    assert views == [{field: case[field] for field in fields} for case in gold]
    assert "urgent" not in str(views)
    blank = {"case_id": gold[0]["case_id"], "action_type": None, "candidate_id": None}
    assert next(iter(benchrun.template(PLUGIN, gold))) == blank


def test_blind_rejects_unknown_candidate_field(cases):
    get_reference(cases["h"])["is_right"] = True
    with pytest.raises(benchrun.DataError, match="is_right"):
        benchrun.blind(PLUGIN, list(cases.values()))
