"""`audit --against`, with fake scorers that share no code with benchrun."""

import itertools
import json
import os
import shlex
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

import benchrun
from benchrun.auditing import against, sanity
from benchrun.auditing.counterparts import Matcher
from benchrun.auditing.external_scorer import ExternalScorer, NoScoreError, ScorerTimeoutError
from benchrun.auditing.pairing import FileScores
from helpers import (
    ACCURACY,
    MACRO_F1,
    declare_benchmark,
    get_finding,
    make_gold,
    read_jsonl,
    to_flat_csv,
    write_file,
)

CASES = make_gold(*"aaaaaabbbbccd")
PYTHON = shlex.join([sys.executable, "-IS"])
SCORER_PREAMBLE = """
import json, sys
gold = {row["id"]: row["level"] for row in map(json.loads, open(sys.argv[1]))}
predictions = {row["id"]: row.get("answer") for row in map(json.loads, open(sys.argv[2]))}
correct = sum(gold[id] == answer for id, answer in predictions.items())
"""


@pytest.fixture(autouse=True)
def _skip_repeat_check(monkeypatch):
    monkeypatch.setattr(sanity.SanityChecks, "check_repeat", lambda *_: ())


def write_scorer(source, preamble=SCORER_PREAMBLE, files="{gold} {predictions} {output}"):
    write_file("external tools/scorer.py", preamble + textwrap.dedent(source))
    return f"{PYTHON} 'external tools/scorer.py' {files}"


def run_audit(command, cases=CASES, **keys):
    return benchrun.audit(declare_benchmark(**keys), cases, against=command, trials=1)


def get_statuses(result):
    return {agreement.metric: agreement.verdict for agreement in result.against}


def get_messages(result, severity):
    return [
        finding.message
        for finding in result.findings
        if (finding.check, finding.severity) == ("audit.against", severity)
    ]


def test_correct_scorer_agrees_and_absent_metric_has_no_counterpart(cli):
    command = write_scorer("""
        totals = {"hits": round(100 * correct / len(gold), 1)}
        totals["coverage"] = len(predictions) / len(gold)
        json.dump({"version": 1.0, "runs": [totals]}, open(sys.argv[3], "w"))
    """)
    plugin = declare_benchmark(metrics={"accuracy": ACCURACY, "macro_f1": MACRO_F1})
    files = ["--gold", write_file("my data/gold.jsonl", CASES), "--against", command]
    run = cli(f"audit --plugin {plugin} --output -", *files)
    result = json.loads(run.out)
    assert (run.code, result["checks"]["audit.against"]) == (0, "passed")
    assert [
        (agreement["verdict"], agreement["counterpart"], agreement["scale"])
        for agreement in result["against"]
    ] == [
        ("agrees", "runs.0.hits", 100),
        ("no counterpart", None, None),
    ]


def test_wrong_denominator_is_reported_in_every_format(cli):
    command = write_scorer(
        "print('Scoring {...}'); print(json.dumps({'result': correct / len(predictions)}))"
    )
    outputs = " ".join(f"--output a.{suffix}" for suffix in ("json", "md", "html", "xml", "sarif"))
    line = f"audit --plugin {declare_benchmark()} --gold {write_file('g.jsonl', CASES)} {outputs}"
    run = cli(f"{line} --save-differences kept --against", command)
    assert run.code == 1
    reopened = benchrun.report("a.json")
    (agreement,) = reopened.against
    (row,) = read_jsonl("kept/accuracy.jsonl")
    assert (agreement.verdict, agreement.difference.predictions) == ("differs", [row])
    assert (agreement.difference.ours, agreement.difference.theirs) == (pytest.approx(1 / 13), 1)
    assert json.dumps(row) in run.out
    texts = [Path(f"a.{suffix}").read_text() for suffix in ("md", "html", "xml", "sarif")]
    for text in (*texts, run.out, reopened.render("github")):
        assert "accuracy differs from result" in text

    files = "g.jsonl", "kept/accuracy.jsonl"
    external = subprocess.check_output(
        [sys.executable, "external tools/scorer.py", *files], text=True
    )
    assert external.endswith('{"result": 1.0}\n')
    assert benchrun.score("benchmark.yaml", *files).value == pytest.approx(1 / 13)


def test_scorer_rejecting_partial_files_is_compared_on_complete_files():
    result = run_audit(
        write_scorer("""
        if len(predictions) < len(gold):
            sys.exit(f"{sys.argv[2]} is incomplete")
        lenient = sum(gold[id] == "c" and answer == "a" for id, answer in predictions.items())
        print(json.dumps({"accuracy": (correct + lenient) / len(gold)}))
    """)
    )
    difference = result.against[0].difference
    pairs = zip(CASES, difference.predictions, strict=True)
    wrong = [
        (case["level"], row["answer"]) for case, row in pairs if case["level"] != row["answer"]
    ]
    assert (wrong, difference.ours, difference.theirs) == ([("c", "a")], pytest.approx(12 / 13), 1)
    (note,) = get_messages(result, "note")
    assert "with cases left out could not be compared" in note
    assert note.endswith(
        'exited with code 1, and its last line was "predictions.jsonl is incomplete"'
    )


@pytest.mark.parametrize("id_field", ["id", "$row"])
def test_difference_shrinks_to_causing_case(monkeypatch, id_field):
    def score(self, gold, predictions, seconds):
        correct = 0
        for row in read_jsonl(predictions):
            number = row.get("$row") or int(row["id"][1:])
            accepted = "abcd" if number == 7 else CASES[number - 1]["level"]
            correct += row.get("answer") in list(accepted)
        return {("accuracy",): correct / len(CASES)}

    monkeypatch.setattr(against.ExternalScorer, "score", score)
    *before, last = run_audit(write_scorer(""), id=id_field).against[0].difference.predictions
    assert (last[id_field] in ("c7", 7), last.get("answer") == "b") == (True, False)
    # By position, the cases before it must stay, but their answers are correct.
    assert [row["answer"] for row in before] == {"id": [], "$row": ["a"] * 6}[id_field]


def test_csv_predictions_joined_by_position():
    preamble = "import csv, sys\n"
    preamble += "gold, predictions = (list(csv.DictReader(open(f))) for f in sys.argv[1:])\n"
    source = (
        "print(sum(g['level'] == p.get('answer') for g, p in zip(gold, predictions)) / len(gold))"
    )
    command = write_scorer(source, preamble, "{gold} {predictions:csv}")
    result = run_audit(command, write_file("gold.csv", to_flat_csv(CASES)), id="$row")
    assert (get_statuses(result), result.ok) == ({"accuracy": "agrees"}, True)


def test_probe_kind_is_skipped_after_timeout(monkeypatch):
    calls = []

    def score(self, gold, predictions, seconds):
        rows = read_jsonl(predictions)
        calls.append(len(rows))
        if len(rows) < len(CASES):
            raise ScorerTimeoutError("did not finish")
        correct = [
            row.get("answer") == case["level"] for row, case in zip(rows, CASES, strict=True)
        ]
        return {("accuracy",): sum(correct) / len(correct)}

    monkeypatch.setattr(against.ExternalScorer, "score", score)
    result = run_audit(write_scorer(""))
    assert (get_statuses(result), sum(size < len(CASES) for size in calls)) == (
        {"accuracy": "agrees"},
        1,
    )
    assert "cases left out could not be compared" in get_messages(result, "warning")[0]


def test_scorer_error_on_oracle_fails_audit():
    result = run_audit(write_scorer("raise KeyError('prediction')"))
    assert (result.ok, result.against) == (False, [])
    assert "KeyError: 'prediction'" in get_finding(result.findings, "audit.against").message


def mock_scorer(monkeypatch, build_output):
    """Replace the scorer's process. `build_output` receives the accuracy over all cases."""
    levels = {case["id"]: case["level"] for case in CASES}

    def score(self, gold, predictions, seconds):
        correct = sum(levels[row["id"]] == row.get("answer") for row in read_jsonl(predictions))
        return build_output(correct / len(CASES))

    monkeypatch.setattr(against.ExternalScorer, "score", score)
    return write_scorer("")


@pytest.mark.parametrize(("factor", "verdict"), [(1, "inconclusive"), (0.5, "differs")])
def test_time_limit_makes_agreement_inconclusive(monkeypatch, factor, verdict):
    def iterate(self, items, check, fraction=1):
        if check != against.AGAINST_CHECK:
            yield from items
            return
        yield from itertools.islice(items, 5)
        self.record_timeout(check, "after 5 trials")

    monkeypatch.setattr(against.TimeLimit, "iterate", iterate)
    result = run_audit(mock_scorer(monkeypatch, lambda value: {("accuracy",): factor * value}))
    assert (get_statuses(result), result.complete) == ({"accuracy": verdict}, False)
    assert result.checks["audit.against"] != "passed"
    assert verdict in result.render("markdown")


def test_correlated_number_gets_warning_and_no_pairing(monkeypatch):
    command = mock_scorer(monkeypatch, lambda value: {("mean_confidence",): 0.1 + 0.8 * value})
    result = run_audit(command)
    assert (get_statuses(result), result.ok) == ({"accuracy": "no counterpart"}, True)
    assert any("--map accuracy=mean_confidence" in text for text in get_messages(result, "warning"))


@pytest.mark.parametrize(
    ("option", "exit_code", "expected"),
    [
        ("accuracy=at.0.9.hits", 0, "agrees"),
        ("accuracy=other", 1, "accuracy differs from other"),
        ("accuracy=at.0.9.hit", 2, "at.0.9.hits"),
        ("acuracy=other", 2, "accuracy"),
    ],
)
def test_map_overrides_automatic_pairing(monkeypatch, cli, option, exit_code, expected):
    def build_output(value):
        return {("accuracy",): value / 2, ("at", "0.9", "hits"): 100 * value, ("other",): 1 - value}

    line = f"audit --plugin {declare_benchmark()} --gold {write_file('g.jsonl', CASES)} --trials 1"
    run = cli(f"{line} --map {option} --against", mock_scorer(monkeypatch, build_output))
    assert (run.code, expected in run.out + run.err) == (exit_code, True)


def test_map_requires_against():
    with pytest.raises(benchrun.UsageError, match="--against"):
        benchrun.audit(declare_benchmark(), CASES, metric_paths={"accuracy": "x"})


TRIAGE_SCORER = """
import json, sys
tasks = list(map(json.loads, open(sys.argv[1])))
predictions = {row["case_id"]: row for row in map(json.loads, open(sys.argv[2]))}
families, types = {}, 0
for task in tasks:
    row, reference = predictions.get(task["case_id"], {}), task["reference"]
    actions = task["candidate_actions"]
    offered = {action["candidate_id"]: action["action_type"] for action in actions}
    choice = row.get("candidate_id")
    valid = choice in offered and offered[choice] == row.get("action_type")
    accepted = [reference["candidate_id"], *reference["alternatives"]]
    families.setdefault(task["family_id"], []).append(valid and choice in accepted)
    types += valid and offered[choice] in [offered[key] for key in accepted]
correct = sum(map(sum, families.values()))
by_family = {name: sum(hits) / len(hits) for name, hits in families.items()}
report = {"top1": correct / DENOMINATOR, "kind": types / len(tasks), "families": by_family}
report["balanced"] = sum(by_family.values()) / len(by_family)
json.dump(report, open(sys.argv[3], "w"))
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("denominator", "verdict"), [("len(tasks)", "agrees"), ("len(predictions)", "differs")]
)
def test_triagebench_against_independent_scorer(denominator, verdict):
    command = write_scorer(TRIAGE_SCORER.replace("DENOMINATOR", denominator), preamble="")
    result = benchrun.audit("triagebench", against=command, trials=1)
    assert {
        agreement.metric: (agreement.verdict, agreement.counterpart)
        for agreement in result.against
        if agreement.files
    } == {
        "accuracy": (verdict, "top1"),
        "action_type_accuracy": ("agrees", "kind"),
        "family_macro_accuracy": ("agrees", "balanced"),
    }


class TestExternalScorer:
    def run_scorer(self, source, seconds=60):
        command = write_scorer(source, "import json, os, sys\n", "--out={output} {predictions}")
        return ExternalScorer(command).score(
            [Path("gold")], Path(write_file("call/p.jsonl", "")), seconds
        )

    @pytest.mark.parametrize(
        ("printed", "expected"),
        [
            ('[INFO] go\n{\n "a": {\n  "b": 0.5\n }\n}\n3 files done', {("a", "b"): 0.5}),
            ('Result: {"a": "66.7%", "b": NaN, "c": true}', {("a",): 66.7, ("b",): None}),
            ('{"v": 1}\n{"v": 2}', {("v",): 2, (-2, "v"): 1}),
            ("[0.5, 1]", {(0,): 0.5, (1,): 1}),
        ],
        ids=["amid a log", "text and NaN", "several lines", "a list"],
    )
    def test_numbers_are_parsed_from_stdout(self, printed, expected):
        assert self.run_scorer(f"print({printed!r})") == expected

    def test_output_directory_is_searched_for_json(self):
        source = "os.mkdir(to := sys.argv[1][6:]); print([0.5], file=open(to + '/m.json', 'w'))"
        assert self.run_scorer(source) == {("m.json", 0): 0.5}

    def test_gold_argument_is_repeated_per_file(self):
        source = "print([sys.argv[1:3] == ['-g=a b', '-g=c'] and 1])"
        command = write_scorer(source, "import sys\n", "-g={gold} {predictions}")
        files = [Path("a b"), Path("c")], Path(write_file("call/p.jsonl", ""))
        assert ExternalScorer(command).score(*files, 60) == {(0,): 1}

    def test_mapped_path_is_read_past_number_limit(self):
        source = "print(json.dumps({'rows': [1] * 6000, 'a': {'b': {'c': 0.5, 'd': 1}}}))"
        command = write_scorer(source, "import json\n", "{predictions}")
        files = [Path("gold")], Path(write_file("call/p.jsonl", ""))
        numbers = ExternalScorer(command, {"m": "a.b.c"}).score(*files, 60)
        assert (numbers["a", "b", "c"], len(numbers)) == (0.5, 5001)

    def test_output_without_json_raises_no_score_error(self):
        with pytest.raises(NoScoreError, match="wrote no JSON") as raised:
            self.run_scorer("print('accuracy: 0.5')")
        assert raised.value.last_line == "accuracy: 0.5"

    @pytest.mark.skipif(os.name == "nt", reason="it needs fork and flock")
    def test_timeout_kills_process_group(self):
        import fcntl

        source = """
            import fcntl, time
            fcntl.flock(held := open("lock", "w"), fcntl.LOCK_EX)
            os.fork()
            time.sleep(600)
        """
        with pytest.raises(ScorerTimeoutError):
            self.run_scorer(source, seconds=0.5)
        with Path("lock").open("w") as file:
            fcntl.flock(file, fcntl.LOCK_EX)  # blocks if a child process survived

    @pytest.mark.parametrize(
        ("command", "expected_message"),
        [
            ("", "requires {predictions}"),
            (f"{PYTHON} s.py {{prediction}}", "requires {predictions}"),
            (f"{PYTHON} s.py {{predictions:xml}}", "takes one of jsonl"),
            (f"{PYTHON} s.py {{predictions}} > {{output}}", "uses no shell"),
            (f"{PYTHON} 's.py {{predictions}}", "No closing quotation"),
            (["./absent", "{predictions}"], "not found"),
        ],
        ids=["empty", "misspelled", "format", "redirection", "quote", "absent"],
    )
    def test_invalid_command_raises_usage_error(self, command, expected_message):
        with pytest.raises(benchrun.UsageError, match=expected_message):
            run_audit(command)


class TestMatching:
    """Each series has five complete files, the oracle first, and then two partial ones."""

    ACCURACIES = (1.0, 2 / 3, 1 / 3, 5 / 6, 0.0, 1 / 6, 0.5)
    ATTEMPTED = (*ACCURACIES[:5], 1.0, 0.75)
    F1 = (1.0, 0.61, 0.29, 0.8, 0.0, 0.25, 0.58)
    COVERAGE = (1.0, 1.0, 1.0, 1.0, 1.0, 1 / 6, 2 / 3)

    def match(self, metrics, external):
        scores = [
            FileScores(
                {name: values[n] for name, values in metrics.items()},
                {tuple(name.split(".")): values[n] for name, values in external.items()},
                is_complete=n < 5,
            )
            for n in range(7)
        ]
        return Matcher(list(metrics), next(iter(metrics)), scores).match_metrics()

    def summarize_matches(self, metrics, external):
        matches = self.match(metrics, external).values()
        return [(match.status, match.pairing and match.pairing.series.name) for match in matches]

    @pytest.mark.parametrize(
        "round_value",
        [lambda x: round(x, 2), lambda x: round(100 * x), lambda x: float(f"{x / 100:.3g}")],
        ids=["two decimals", "whole percent", "three digits of a hundredth"],
    )
    def test_rounded_values_agree(self, round_value):
        external = {"x": list(map(round_value, self.ACCURACIES))}
        assert self.summarize_matches({"m": self.ACCURACIES}, external) == [("agrees", "x")]

    def test_last_digit_difference_is_not_rounding(self):
        external = {"x": (1.0, 0.6667, 0.3333, 0.8334, 0.0, 0.1667, 0.5)}
        assert self.summarize_matches({"m": self.ACCURACIES}, external) == [("differs", "x")]

    @pytest.mark.parametrize(
        "values", [(1.0,) * 7, (1.0, 0.0) * 3 + (0.0,), COVERAGE], ids=["one", "two", "coverage"]
    )
    def test_coincidental_equality_is_not_agreement(self, values):
        assert self.summarize_matches({"safety": values}, {"x": values}) == [
            ("no counterpart", None)
        ]

    def test_count_of_100_cases_does_not_hide_difference(self):
        metrics = (1.0, 0.66, 0.33, 0.83, 0.0, 0.16, 0.5)
        external = {"correct": (100, 66, 33, 83, 0, 16, 50), "x": (*metrics[:5], 1.0, 0.75)}
        assert self.summarize_matches({"m": metrics}, external) == [("differs", "x")]

    def test_series_is_not_assigned_to_similar_metric(self):
        matches = self.summarize_matches(
            {"f1": self.F1, "m": self.ACCURACIES}, {"x": self.ATTEMPTED}
        )
        assert matches == [("no counterpart", None), ("differs", "x")]

    def test_primary_metric_wins_tie_within_float_error(self):
        external = {"x": (1.0, 0.7, *self.ACCURACIES[2:])}
        over_pairs = (1.0, 2 / 3 + 1e-15, *self.ACCURACIES[2:])
        matches = self.summarize_matches({"m": self.ACCURACIES, "over_pairs": over_pairs}, external)
        assert matches == [("differs", "x"), ("no counterpart", None)]

    def test_answered_only_metric_is_distinguished_from_overall(self):
        metrics = {"m": self.ACCURACIES, "answered": self.ATTEMPTED}
        assert self.summarize_matches(metrics, {"x": self.ACCURACIES}) == [
            ("agrees", "x"),
            ("no counterpart", None),
        ]
        assert self.summarize_matches(metrics, {"x": self.ATTEMPTED}) == [
            ("differs", "x"),
            ("agrees", "x"),
        ]

    def test_count_or_slice_is_not_matched_to_absent_metric(self):
        overall = (1.0, 0.66, 0.33, 0.83, 0.0, 0.16, 0.5)
        attempted = (*overall[:5], 1.0, 0.75)
        external = {"all": overall, "correct": (100, 66, 33, 83, 0, 16, 50)}
        matches = self.summarize_matches({"all": overall, "tried": attempted}, external)
        assert matches == [("agrees", "all"), ("no counterpart", None)]
        matches = self.summarize_matches(
            {"all": overall, "tried": attempted}, {"tried": attempted, "a.x": self.F1}
        )
        assert matches == [("no counterpart", None), ("agrees", "tried")]

    def test_identical_metrics_are_distinguished_by_name(self):
        matches = self.summarize_matches(
            {"f1": self.ACCURACIES, "exact": self.ACCURACIES}, {"exact": self.ACCURACIES}
        )
        assert matches == [("no counterpart", None), ("agrees", "exact")]

    def test_different_formula_is_matched_by_name_ignoring_weights(self):
        external = {
            "x": self.ACCURACIES,
            "weights.macroF1": (0.2,) * 7,
            "parts.macroF1": self.F1[::-1],
        }
        matches = self.summarize_matches({"m": self.ACCURACIES, "f1_macro": self.F1}, external)
        assert matches == [("agrees", "x"), ("differs", "parts.macroF1")]

    def test_different_formula_for_primary_metric_needs_no_name(self):
        external = {"x": [0.9 * value for value in self.ACCURACIES], "coverage": self.COVERAGE}
        assert self.summarize_matches({"m": self.ACCURACIES}, external) == [("differs", "x")]

    @pytest.mark.parametrize(
        ("names", "verdict"),
        [
            (["acc"], "differs"),
            (["final_score"], "differs"),
            (["confidence"], "no counterpart"),
            (["balanced_accuracy"], "no counterpart"),
            (["easy.accuracy", "hard.accuracy"], "no counterpart"),
        ],
    )
    def test_correlation_requires_compatible_name(self, names, verdict):
        external = {name: [0.9 * value for value in self.ACCURACIES] for name in names}
        assert self.match({"accuracy": self.ACCURACIES}, external)["accuracy"].status == verdict

    def test_mostly_equal_number_with_other_name_is_not_paired(self):
        external = {
            "f1": self.F1,
            "confidence.mean": (*self.ACCURACIES[:4], 0.3, *self.ACCURACIES[5:]),
        }
        matches = self.summarize_matches(
            {"f1": self.F1, "case_accuracy": self.ACCURACIES}, external
        )
        assert matches == [("agrees", "f1"), ("no counterpart", None)]

    def test_mapped_constant_is_inconclusive(self):
        scores = [FileScores({"m": 1.0}, {("x",): 1.0}, is_complete=True)] * 3
        assert Matcher(["m"], "m", scores, {"m": "x"}).match_metrics()["m"].status == "inconclusive"

    def test_swapped_names_produce_note(self):
        metrics = {"precision": self.ACCURACIES, "recall": self.F1}
        match = self.match(metrics, {"precision": self.F1, "recall": self.ACCURACIES})["precision"]
        assert match.note == "it equals recall, but not precision, which has the same name"

    @pytest.mark.parametrize(
        ("external", "verdict"), [(None, "agrees"), (0, "agrees"), (2, "differs")]
    )
    def test_undefined_value_equals_null_or_zero(self, external, verdict):
        matches = self.summarize_matches(
            {"m": (*self.ACCURACIES[:6], None)}, {"x": (*self.ACCURACIES[:6], external)}
        )
        assert matches == [(verdict, "x")]
