import pytest

import benchrun
from plugins.medbench.medbench_helpers import (
    ABSTAIN,
    LETTERS,
    NONE,
    NUMBERS,
    OBS,
    SHUFFLED,
    build_gold,
    make_choice_row,
    make_questions,
    replace_answer,
    run_baseline,
    score_rows,
)


def get_charts(report):
    chart_types = benchrun.Bars | benchrun.Curves
    return {
        view.title: part
        for view in report.views
        for part in view.parts
        if isinstance(part, chart_types)
    }


@pytest.fixture
def rows():
    """Return the oracle's rows, except that letters has q1 correct at 0.8 and q2 wrong at 0.6."""
    build_gold(make_questions("A", "A"))
    letters_rows = [
        make_choice_row(LETTERS, "q1", "A", 0.8, 0.2, 0, 0),
        make_choice_row(LETTERS, "q2", "B", 0.4, 0.6, 0, 0),
    ]
    return letters_rows + [row for row in run_baseline() if row["variant"] != LETTERS]


def test_views_have_bar_charts_and_confidence_curves(rows):
    parts = [part for view in score_rows(rows).views for part in view.parts]
    bars = [part for part in parts if isinstance(part, benchrun.Bars)]
    reliability, risk = (part for part in parts if isinstance(part, benchrun.Curves))
    assert [[bar.value for bar in chart.bars] for chart in bars] == [
        [0.5, 1, 1, 1],
        [0.5, 0.5, 0.5],
        [0.5, 1, 0.5, 1],
        [1, 1, 1, None, None, 1, 1, 1, 1, 1],
    ]
    assert reliability.diagonal
    assert reliability.lines == {"letters": [(0.6, 0), (0.8, 1)], "OBS": [(1, 1)]}
    assert risk.lines == {"letters": [(0.5, 0), (1, 0.5)], "OBS": [(0.5, 0), (1, 0)]}


def test_markdown_has_dimension_sections_and_defines_obs(rows):
    text = score_rows(rows).render("markdown")
    titles = [line[3:] for line in text.splitlines() if line.startswith("## ")]
    assert titles[2:6] == ["Performance", "Robustness", "Abstention", "Selection"]
    assert "| OBS | One true-or-false query for each option" in text


def test_filters_include_case_that_fails_only_non_letters_variant(rows):
    report = score_rows(replace_answer(rows, NUMBERS, "q1", choice="no option"), unanswered="wrong")
    assert report.cases[0].metrics["case_accuracy"] == 1
    assert report.views[0].filters == {
        "outcome": {"lost points": ["exam/q1", "exam/q2"]},
        "wrong with": {"numbers": ["exam/q1"], "letters": ["exam/q2"]},
    }


def test_charts_omit_undefined_metrics():
    build_gold(make_questions("A"))
    report = score_rows([make_choice_row(LETTERS, "q1", "A")], variants=LETTERS)
    assert list(get_charts(report)) == ["Performance"]


def test_case_drawing_marks_verdicts(rows):
    rows = replace_answer(rows, NUMBERS, "q2", choice=["no", "text"])
    rows = replace_answer(rows, ABSTAIN, "q2", choice="E")
    parts = score_rows(rows, unanswered="wrong").drawings["exam/q2"]
    options, decisions, heat_map = (part.rows for part in parts if isinstance(part, benchrun.Table))
    assert "Question 2?" in parts
    assert options[0] == ["A. apple", benchrun.Cell("yes", "good")]
    assert [(row[1].text, row[1].mark) for row in decisions] == [
        ("wrong", "bad"),
        ("unanswered", "bad"),
        *[("right", "good")] * 3,
        ("abstained", "doubt"),
    ]
    assert heat_map[0][1:3] == [
        benchrun.Cell("0.400", None, 0.4),
        benchrun.Cell("0.600", "bad", 0.6),
    ]


@pytest.mark.parametrize("variant", [LETTERS, NUMBERS, SHUFFLED, OBS, NONE, ABSTAIN])
def test_case_without_prediction_is_drawn_for_each_variant(variant):
    build_gold([row | {"context": "one\n" + "x" * 7000} for row in make_questions("A", "A")])
    predictions = [row for row in run_baseline() if row["id"].startswith("q1")]
    parts = score_rows(predictions, unanswered="wrong", variants=variant).drawings["exam/q2"]
    assert "context: one" in parts
    assert "x" * 7000 in parts
    assert parts[-1].rows[0][1].text == "unanswered"
