"""`label` and `--labels`, through the command line and the API."""

import csv
import json
from pathlib import Path

import pytest

import benchrun
from helpers import (
    declare_benchmark,
    declare_metric,
    get_finding,
    make_gold,
    make_predictions,
    read_code_blocks,
    write_file,
)

VALUE = {"type": "value", "prediction": "answer", "range": [0, 1], "better": "higher"}
VERDICTS = [1, 1, 1, 0, 1, 1, 0, 0, 1, 0]
LABELS = "id,correct\nc1,1\nc2,1\nc3,0\nc4,0\n"
CORRECTED_VALUE = 55 / 128  # calculated in test_prediction_powered.py


def make_labels(*values, metric="correct"):
    return [{"id": f"c{number}", metric: value} for number, value in enumerate(values, 1)]


def score_verdicts(labels, verdicts=VERDICTS, **arguments):
    benchmark = declare_benchmark(metrics={"correct": VALUE})
    if isinstance(labels, str):
        labels = write_file("labels.csv", labels)
    gold = make_gold(*"a" * len(verdicts))
    predictions = make_predictions(*verdicts)
    return benchrun.score(benchmark, gold, predictions, labels=labels, **arguments)


def read_csv(path, delimiter=","):
    with Path(path).open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file, delimiter=delimiter))


@pytest.mark.parametrize(
    "labels",
    [
        LABELS,
        "id,correct,note\nc1,TRUE,\nc2, Yes ,sure\nc3,n,\nc4,false,\n,,\n",
        "\ufeffID;Correct\r\nc4;0,0\r\nc3;0\r\nc2;1,0\r\nc1;1\r\n",
        make_labels(True, "yes", 0, False),
    ],
)
def test_labels_correct_score(labels):
    report = score_verdicts(labels, case_details=False)
    corrected = report.metrics["correct"].corrected
    assert (report.value, report.cases, report.findings) == (0.6, [], [])
    assert corrected.value == pytest.approx(CORRECTED_VALUE)
    assert (corrected.label_count, corrected.agreement, corrected.kappa) == (4, 0.75, 0.5)


def test_blank_label_is_warning():
    report = score_verdicts(LABELS + "c5,\n")
    assert get_finding(report.findings, "labels.blank").line == 6
    assert report.metrics["correct"].corrected.value == pytest.approx(CORRECTED_VALUE)


@pytest.mark.parametrize(
    ("labels", "check", "line"),
    [
        (LABELS + "c99,1\n", "unknown_id", 6),
        (LABELS + "c2,1\n", "duplicate", 6),
        (LABELS + "c5,2\n", "value", 6),
        (LABELS + "c5,nan\n", "value", 6),
        (LABELS + "c5,maybe\n", "value", 6),
        (LABELS + ",1\n", "id", 6),
        ("id,correct\nc1,\n", "empty", None),
        ("id,human\nc1,1\n", "empty", None),
        ("id,correct\nc1,1\n", "count", None),
    ],
)
def test_invalid_labels_are_located(labels, check, line):
    with pytest.raises(benchrun.DataError) as raised:
        score_verdicts(labels)
    finding = get_finding(raised.value.findings, f"labels.{check}")
    assert (finding.path, finding.line) == ("labels.csv", line)


def test_missing_predictions_keep_worst_value():
    report = score_verdicts(LABELS + "c11,1\n", [*VERDICTS, None, None])
    assert report.metrics["correct"].corrected.value == pytest.approx(CORRECTED_VALUE * 10 / 12)
    assert get_finding(report.findings, "labels.unused").line == 6
    assert len(benchrun.label(report)) == 10


def test_pooled_metric_is_rejected():
    arguments = declare_metric("macro_f1"), make_gold(*"ab"), make_predictions(*"ab")
    with pytest.raises(benchrun.UsageError, match="--metric"):
        benchrun.label(benchrun.score(*arguments))
    with pytest.raises(benchrun.DataError) as raised:
        benchrun.score(*arguments, labels=make_labels(1, 1, metric="m"))
    assert get_finding(raised.value.findings, "labels.metric")


def score_with_judge(verdicts, labels):
    write_file("first_verdict.py", "def judge(prompt): return 'Verdict: 1'")
    benchmark = declare_metric("judge", verdicts=verdicts)
    gold = make_gold(*"abcd")
    predictions = make_predictions(*"abcx")
    labels = make_labels(*labels, metric="m")
    return benchrun.score(
        benchmark, gold, predictions, judge="python:first_verdict:judge", labels=labels
    )


def test_verdict_names_are_labels():
    report = score_with_judge({"1": 1, "PARTLY": 0.5, "BAD": 0}, ["partly", "Bad", 1, "yes"])
    assert report.metrics["m"].corrected.value == 2.5 / 4


def test_numeric_verdicts_exclude_plain_numbers():
    assert score_with_judge({"1": 0, "5": 1}, [5, 5, "5", 1]).metrics["m"].corrected.value == 0.75
    with pytest.raises(benchrun.DataError) as raised:
        score_with_judge({"1": 0, "5": 1}, [1, 1, 0])
    assert get_finding(raised.value.findings, "labels.value").case == "c3"


def test_sample_has_whole_groups_and_is_seeded():
    gold = make_gold(*"a" * 60, topic=[index % 20 for index in range(60)])
    report = benchrun.score(declare_benchmark(group="topic"), gold, make_predictions(*"ab" * 30))
    rows = benchrun.label(report, sample=4)
    assert (len(rows), len({int(row["id"][1:]) % 20 for row in rows})) == (12, 4)
    assert rows == benchrun.label(report, sample=9)[:12] != benchrun.label(report, sample=4, seed=1)


def test_sheet_hides_verdicts(cli):
    score_verdicts(None, output="report.json")
    result = cli("label report.json --output sheet.csv")
    rows = read_csv("sheet.csv")
    assert "no answer" in result.err
    assert len({(row["answer"], row["correct"], row["answer_hash"]) for row in rows}) == 1


def test_sheet_round_trip_escapes_formulas_and_rejects_other_predictions(cli):
    benchmark = declare_benchmark()
    gold = make_gold("=A1", "b", "c", id=["@1", "c2", "c3"])
    predictions = make_predictions("=A1", "c", "c")
    predictions[0]["id"] = "@1"
    benchrun.score(benchmark, gold, predictions, output="report.json")
    assert cli("label report.json --output sheet.csv").code == 0
    text = Path("sheet.csv").read_text("utf-8")
    assert "\n'@1,text 1,'=A1,'=A1,," in text
    write_file("sheet.csv", filled_text := text.replace(",,h", ",yes,h"))
    assert cli("label report.json --output sheet.csv").code == 2
    assert Path("sheet.csv").read_text("utf-8") == filled_text
    report = benchrun.score(benchmark, gold, predictions, labels="sheet.csv")
    assert report.metrics["accuracy"].corrected.value == 1
    predictions[1]["answer"] = "b"
    with pytest.raises(benchrun.DataError) as raised:
        benchrun.score(benchmark, gold, predictions, labels="sheet.csv")
    assert get_finding(raised.value.findings, "labels.other_predictions").case == "c2"


def test_repeats_are_labelled_separately():
    predictions = make_predictions(*"ab", run=1) + make_predictions(*"bb", run=2)
    arguments = declare_benchmark(), make_gold(*"ab"), predictions
    rows = benchrun.label(benchrun.score(*arguments, repeat_field="run"))
    labels = [row | {"accuracy": row["repeat"] == "1"} for row in rows]
    report = benchrun.score(*arguments, repeat_field="run", labels=labels)
    corrected = report.metrics["accuracy"].corrected
    assert (corrected.value, corrected.label_count, corrected.agreement) == (0.5, 4, 0.75)
    with pytest.raises(benchrun.DataError) as raised:
        benchrun.score(*arguments, repeat_field="run", labels=make_labels(1, metric="accuracy"))
    assert get_finding(raised.value.findings, "labels.repeat")


def test_run_accepts_labels(cli):
    write_file("constant_model.py", "def answer(prompt): return 'a'")
    write_file("gold.jsonl", make_gold(*"abab"))
    write_file("labels.jsonl", make_labels(1, 1, 1, 0, metric="accuracy"))
    command = f"run --plugin {declare_benchmark()} --gold gold.jsonl --output run"
    result = cli(command, "--model", "python:constant_model:answer", "--labels", "labels.jsonl")
    assert result.code == 0
    assert benchrun.report("run").metrics["accuracy"].corrected.value == 0.75


@pytest.mark.parametrize("format", ["terminal", "markdown", "html", "json", "csv", "eee"])
def test_report_formats_show_corrected_value(format):
    score_verdicts(LABELS, output="report.json", meta={"model": "m"})
    expected = "0.4296875" if format in ("json", "csv", "eee") else "0.430"
    assert expected in benchrun.report("report.json").render(format)


def test_output_never_replaces_labels():
    with pytest.raises(benchrun.UsageError):
        score_verdicts(LABELS, output="labels.csv", force=True)
    assert Path("labels.csv").read_text("utf-8") == LABELS


def test_thresholds_test_corrected_value():
    assert score_verdicts(LABELS, fail_over={"correct": 0.5}).value == 0.6
    with pytest.raises(benchrun.GateError) as raised:
        score_verdicts(LABELS, fail_under={"correct": 0.5})
    assert "0.42968" in get_finding(raised.value.findings, "gate.fail_under").message


def test_private_report_withholds_correction_from_few_labels():
    assert not score_verdicts(LABELS, private=True).metrics["correct"].corrected
    report = score_verdicts(LABELS + "c5,1\n", private=True)
    assert (report.metrics["correct"].corrected.label_count, report.cases) == (5, [])


@pytest.fixture
def runs():
    """Return two runs whose order the labels reverse, and a run without labels."""
    return [
        score_verdicts(make_labels(*[1, 0, 0, 0] * 10), [1] * 80, meta={"model": "verbose"}),
        score_verdicts(make_labels(*[1, 1, 1, 0] * 10), [0] * 80, meta={"model": "terse"}),
        score_verdicts(None, [1, 0] * 40, meta={"model": "unlabelled"}),
    ]


@pytest.mark.parametrize("common", [False, True])
def test_compare_uses_corrected_values(runs, common):
    comparison = benchrun.compare(*runs[:2], common=common, output=["c.json", "c.html", "c.csv"])
    (pair,) = benchrun.report("c.json").pairs
    # The 40 differences are 0 and -1 in equal numbers.
    assert (pair.difference, pair.stderr) == pytest.approx((-0.5, (0.25 / 39) ** 0.5))
    assert (pair.corrected, pair.p_value < 0.001) == (True, True)
    assert [standing.value for standing in comparison.leaderboard] == [0.75, 0.25]
    assert "corrected" in comparison.verdict
    assert get_finding(comparison.findings, "compare.corrected").severity == "note"


def test_table_uses_corrected_values(runs):
    table = benchrun.table(*runs[:2])
    cells = [row.cells[0] for row in table.tables[0].rows]
    assert [(cell.value, cell.bold, cell.marks) for cell in cells] == [
        (0.25, False, ["corrected"]),
        (0.75, True, ["corrected"]),
    ]
    assert "corrected by human labels" in table.render("tex")


def test_run_without_labels_disables_correction(runs):
    comparison = benchrun.compare(*runs)
    table = benchrun.table(*runs)
    assert comparison.pairs[0].difference == 1
    assert [row.cells[0].value for row in table.tables[0].rows] == [1, 0, 0.5]
    assert "unlabelled" in get_finding(comparison.findings, "compare.corrected").message
    assert get_finding(table.findings, "table.corrected").severity == "warning"


def test_documented_example_matches_output(cli):
    declare_benchmark(metrics={"correct": VALUE})
    write_file("gold.jsonl", make_gold(*"a" * 1000))
    write_file("predictions.jsonl", make_predictions(*[1, 1, 1, 1, 0] * 200))
    for command in read_code_blocks("docs/labels.md", "sh")[0].splitlines():
        assert cli(command.removeprefix("benchrun")).code == 0
    numbers = [int(row["id"][1:]) for row in read_csv("labels.csv")]
    lines = [f"c{number},{number % 10 not in (0, 1, 5)}\n" for number in numbers]
    write_file("labels.csv", "id,correct\n" + "".join(lines))
    command, _, output = read_code_blocks("docs/labels.md", "console")[0].partition("\n")
    assert cli(command.removeprefix("$ benchrun")).out.startswith(output.removesuffix("...\n"))


def test_nq301_agreement(reference_data):
    judged, labelled = (
        [row["Acceptable?"] for row in read_csv(reference_data / f"nq301/NQ301_{name}.tsv", "\t")]
        for name in ("gpt-4", "human")
    )
    # The judge replays GPT-4's verdicts. Two of its replies have none, and are ungraded.
    write_file("echo_judge.py", "def judge(prompt): return str(prompt)")
    metric = {"type": "judge", "prediction": "answer", "prompt": "Verdict: {{ prediction }}"}
    report = benchrun.score(
        declare_benchmark(metrics={"correct": metric | {"verdicts": {"Yes": 1, "No": 0}}}),
        make_gold(*"a" * len(judged)),
        make_predictions(*[text or "unsure" for text in judged]),
        judge="python:echo_judge:judge",
        labels=make_labels(*labelled),
    )
    corrected = json.loads(report.render("json"))["metrics"]["correct"]["corrected"]
    assert corrected["value"] == pytest.approx(816 / 1490)
    assert corrected["agreement"] == pytest.approx(1262 / 1490)
    assert corrected["kappa"] == pytest.approx(0.693, abs=5e-4)
