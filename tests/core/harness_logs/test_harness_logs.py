"""Predictions read directly from the logs of other evaluation tools."""

import json
import os
import zipfile
from contextlib import suppress
from random import Random

import pytest

import benchrun
from helpers import (
    ACCURACY,
    declare_benchmark,
    declare_metric,
    get_finding,
    get_status_counts,
    make_gold,
    read_jsonl,
    write_file,
)


def get_warning_checks(report):
    return {finding.check for finding in report.findings if finding.severity != "note"}


def get_predicted_answers(report):
    return [case.predicted.get("answer") for case in report.cases]


def test_real_inspect_archive_is_scored(reference_data):
    targets = " Yes", " No", " Yes", " No", " Yes", " No", " Yes", " No", " Yes", " No"
    log = reference_data / "harness-logs/inspect-popularity.eval"
    report = benchrun.score(
        declare_benchmark(), make_gold(*targets, id=range(1, 11)), log, strict=True
    )
    assert get_predicted_answers(report) == [
        "Yes",
        "No",
        "No",
        "No",
        "Yes",
        "No",
        "No",
        "No",
        "Yes",
        "No",
    ]
    assert report.value == 0.8


def test_real_inspect_json_is_scored(reference_data):
    log = reference_data / "harness-logs/inspect-arc.json"
    report = benchrun.score(declare_benchmark(id="$row"), make_gold(*"ABD"), log, strict=True)
    assert (get_predicted_answers(report), report.value) == (["A", "D", "A"], 1 / 3)


@pytest.mark.parametrize("id_field", ["idx", "$row", "id"])
def test_real_lm_eval_samples_are_scored(reference_data, id_field):
    log = reference_data / "harness-logs/lm-eval-samples.jsonl"
    rows = read_jsonl(log)
    cases = [
        {"id": row["doc_id"], "idx": row["doc"]["idx"], "level": row["target"]} for row in rows
    ]
    report = benchrun.score(declare_benchmark(id=id_field), cases, log)
    assert get_predicted_answers(report)[:7] == [
        row["filtered_resps"][0].strip() for row in rows[:7]
    ]
    assert (report.value, report.counts.missing) == (0, 0)
    assert get_finding(report.findings, "predictions.score").severity == "note"


def make_sample(case_id, text, epoch=1, target="a", reason="stop", **extra_fields):
    output = {"choices": [{"message": {"content": text}, "stop_reason": reason}]}
    return {
        "id": case_id,
        "epoch": epoch,
        "input": "?",
        "target": target,
        "output": output,
    } | extra_fields


def write_archive(*samples, **header):
    with zipfile.ZipFile("log.eval", "w", zipfile.ZIP_ZSTANDARD) as file:
        file.writestr("header.json", json.dumps(header))
        for log_sample in samples:
            file.writestr(
                f"samples/{log_sample['id']}_epoch_{log_sample['epoch']}.json",
                json.dumps(log_sample),
            )
    return "log.eval"


def test_epochs_are_repeats_and_failures_are_invalid():
    parts = [{"type": "reasoning", "reasoning": "b"}, {"type": "text", "text": "Answer: a"}]
    log = write_archive(
        make_sample("c1", parts),
        make_sample("c1", "b", 2),
        make_sample("c2", "a", reason="max_tokens"),
        make_sample("c2", "", 2, error={"message": "boom"}),
    )
    report = benchrun.score(declare_benchmark(), make_gold("a", "a"), log)
    assert (report.value, report.counts.repeats, get_status_counts(report)) == (0.25, 2, (2, 0, 2))
    assert report.cases[1].notes == [
        "repeat 1: the reply was cut off",
        'repeat 2: the sample failed: "boom"',
    ]


def test_target_differing_from_gold_warns():
    log = write_archive(make_sample("c1", "b", target="b"), make_sample("c2", "b", target="b"))
    report = benchrun.score(declare_benchmark(), make_gold("a", "b"), log)
    assert get_finding(report.findings, "predictions.target").case == "c1"


@pytest.mark.parametrize(("levels", "expected"), [((1, 0), [1, 1]), (("no", "yes"), ["no", "no"])])
def test_lm_eval_picks_highest_likelihood_option(levels, expected):
    arguments = {"gen_args_0": {"arg_1": " yes"}, "gen_args_1": {"arg_1": " no"}}
    row = {
        "doc": {},
        "arguments": arguments,
        "filtered_resps": [["-12.5", "False"], ["-2", "True"]],
    }
    rows = [row | {"doc_id": 0, "target": "1"}, row | {"doc_id": 1, "target": "0"}]
    report = benchrun.score(
        declare_benchmark(id="$row"), make_gold(*levels), write_file("s.jsonl", rows)
    )
    assert (get_predicted_answers(report), report.value) == (expected, 0.5)
    with pytest.raises(benchrun.DataError, match="--duplicates"):
        benchrun.score(declare_benchmark(id="$row"), make_gold(*levels), rows * 2)


def test_shuffled_numeric_log_warns():
    log = write_archive(
        make_sample(1, "7", target="7"),
        make_sample(2, "1250", target="So it makes, in the end, all of\nthem #### 1,250"),
    )
    benchmark = declare_benchmark(id="$row", metrics={"m": ACCURACY | {"type": "numeric_match"}})
    assert benchrun.score(benchmark, make_gold(7, 1250), log, strict=True).value == 1
    report = benchrun.score(benchmark, make_gold(1250, 7), log)
    assert {finding.check for finding in report.findings} >= {"predictions.target"}


def test_scorer_answer_is_used_only_if_independent_of_target():
    target_dependent = make_sample("c1", "Maybe a or b", scores={"match": {"answer": "a"}})
    report = benchrun.score(declare_benchmark(), make_gold("a"), write_archive(target_dependent))
    assert report.value == 0
    multi_answer = make_sample("c1", "x", target=["A", "C"], scores={"choice": {"answer": "A, C"}})
    report = benchrun.score(
        declare_metric("set_f1"), make_gold(["C", "A"]), write_archive(multi_answer)
    )
    assert report.value == 1


def test_lm_eval_mutual_info_contexts_digits_and_filters_are_handled():
    def make_row(texts, likelihoods, **extra_fields):
        arguments = {f"gen_args_{index}": {"arg_1": text} for index, text in enumerate(texts)}
        responses = [[str(value), "False"] for value in likelihoods]
        return {
            "doc_id": 0,
            "doc": {},
            "target": "1",
            "arguments": arguments,
            "filtered_resps": responses,
        } | extra_fields

    benchmark = declare_benchmark(id="$row")
    mutual = make_row("abab", [-9, -5, -1, -7], acc_mutual_info=1)
    assert benchrun.score(benchmark, make_gold("b"), [mutual], strict=True).value == 1
    contexts = make_row(["was tall."] * 2, [-9, -5])
    assert benchrun.score(benchmark, make_gold(1), [contexts], strict=True).value == 1
    report = benchrun.score(benchmark, make_gold("Jo"), [contexts])
    assert get_finding(report.findings, "predictions.target")
    digits = benchrun.score(benchmark, make_gold("1"), [make_row("123", [-1, -2, -3])])
    assert "options are numbers" in str(digits)
    filters = [make_row("ab", [-1, -2], filter="strict"), make_row("ab", [-2, -1], filter="loose")]
    with pytest.raises(benchrun.DataError, match="the filters strict, loose"):
        benchrun.score(benchmark, make_gold(1), filters)
    assert benchrun.score(benchmark, make_gold(1), filters, duplicates="last").value == 1


def test_openai_batch_errors_are_invalid_predictions():
    def make_row(number, body, status=200):
        response = {"status_code": status, "body": body}
        return {"id": "batch_req", "custom_id": f"c{number}", "response": response, "error": None}

    def make_chat_body(reason="stop", **message_fields):
        return {"choices": [{"message": message_fields, "finish_reason": reason}]}

    text = [{"type": "output_text", "text": "a"}]
    rows = [
        make_row(2, make_chat_body(content='{"answer": "a"}')),
        make_row(1, {"status": "completed", "output": [{"type": "message", "content": text}]}),
        make_row(3, make_chat_body("length", content="a")),
        make_row(4, make_chat_body(content=None, refusal="No.")),
        make_row(5, {"error": {"message": "busy"}}, 500),
        {"custom_id": "c6", "response": None, "error": {"code": "batch_expired"}},
    ]
    report = benchrun.score(declare_benchmark(), make_gold(*"a" * 6), rows)
    assert (get_predicted_answers(report)[:2], get_status_counts(report)) == (["a", "a"], (2, 0, 4))
    assert report.cases[3].notes == ["the model refused"]


def test_structured_answer_is_extracted_from_reply():
    example = benchrun.example("ccip", "ex")
    samples = [
        make_sample(row.pop("scenario_id"), f"```json\n{json.dumps(row)}\n```", target="")
        for row in read_jsonl(example.predictions)
    ]
    report = benchrun.score("ccip", example.gold, write_archive(*samples))
    assert report.value == pytest.approx(0.765, abs=5e-4)


# Inspect


def make_scored_sample(case_id, text, scorer, answer, value, **extra_fields):
    return make_sample(
        case_id, text, scores={scorer: {"value": value, "answer": answer}}, **extra_fields
    )


def test_inspect_completion_overrides_message():
    agent = make_sample("c1", "Let me look that up.", reason="tool_calls")
    agent["output"]["completion"] = "a"
    report = benchrun.score(declare_benchmark(), make_gold("a"), write_archive(agent), strict=True)
    assert report.value == 1


@pytest.mark.parametrize(
    ("scorer", "answer"), [("choice", ""), ("pattern", None), ("answer1", None)]
)
def test_reply_rejected_by_scorer_is_not_reparsed(scorer, answer):
    log = write_archive(
        make_scored_sample("c1", "a", scorer, answer, "I"),
        make_scored_sample("c2", "?", scorer, "a", "C"),
    )
    report = benchrun.score(declare_benchmark(), make_gold("a", "a"), log)
    assert (report.value, get_status_counts(report)) == (0.5, (1, 0, 1))
    assert report.cases[0].notes == [f"Inspect's {scorer} scorer found no answer in the reply"]
    assert "predictions.score" not in get_warning_checks(report)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"pattern": r"(\w) or \w"}, 1),
        ({"pattern": r"(\w) or (\w)"}, 0),
        ({"pattern": r"(\w) or \w", "match_all": True}, 0),
    ],
    ids=["one group", "two groups", "match_all"],
)
def test_pattern_scorer_answer_requires_single_group(options, expected):
    header = {"scorers": [{"name": "pattern", "options": options}]}
    log = write_archive(make_scored_sample("c1", "Maybe a or b", "pattern", "a", "C"), eval=header)
    assert benchrun.score(declare_benchmark(), make_gold("a"), log).value == expected


def test_benchmark_pattern_overrides_scorer_answer():
    log = write_archive(make_scored_sample("c1", "First b. So: a", "pattern", "b", "I"))
    report = benchrun.score(
        declare_benchmark(extract={"prediction": {"answer": {"pattern": "So: (.)"}}}),
        make_gold("a"),
        log,
    )
    assert (report.value, get_warning_checks(report)) == (1, {"predictions.score"})


TREES = ["oak", "elm", "yew"]


def write_shuffled_log():
    """Write a log whose correct answers are oak and yew, and whose model picks oak twice."""
    return write_archive(
        make_scored_sample(
            "c1", "ANSWER: C", "choice", "C", "C", target="C", choices=["elm", "yew", "oak"]
        ),
        make_scored_sample(
            "c2", "ANSWER: B", "choice", "B", "I", target="A", choices=["yew", "oak", "elm"]
        ),
    )


@pytest.mark.parametrize(
    ("levels", "columns", "settings"),
    [
        (("A", "C"), {"options": [TREES] * 2}, {"choices": "options"}),
        (("A", "C"), {"options": [{"text": TREES}] * 2}, {}),
        (("(A)", "(C)"), {"options": [TREES] * 2}, {}),
        ((0, 2), {"options": [TREES] * 2}, {}),
        ((1, 3), {"options": [TREES] * 2}, {}),
        (("x", "z"), {"options": [dict(zip("xyz", TREES, strict=True))] * 2}, {}),
        (
            ("p", "r"),
            {key: [value] * 2 for key, value in zip("pqr", TREES, strict=True)},
            {"choices": [*"pqr"]},
        ),
        (("oak", "yew"), {}, {}),
    ],
    ids=["letter", "undeclared", "brackets", "from 0", "from 1", "key", "columns", "text"],
)
def test_shuffled_options_are_mapped_to_gold_order(levels, columns, settings):
    report = benchrun.score(
        declare_benchmark(**settings),
        make_gold(*levels, **columns),
        write_shuffled_log(),
        strict=True,
    )
    assert (get_predicted_answers(report), report.value) == ([levels[0]] * 2, 0.5)


def test_shuffled_options_missing_from_gold_warn():
    report = benchrun.score(declare_benchmark(), make_gold("A", "C"), write_shuffled_log())
    assert get_warning_checks(report) >= {"predictions.target", "predictions.score"}


def test_shuffled_reply_without_extracted_answer_warns():
    log = write_archive(make_sample("c1", "A", target="C", choices=["elm", "yew", "oak"]))
    report = benchrun.score(declare_benchmark(), make_gold("A", options=[TREES]), log)
    assert "predictions.target" in get_warning_checks(report)


def test_gold_may_mix_option_namings():
    rows = [
        make_scored_sample(f"c{index}", "", "choice", "B", "C", target="B", choices=TREES)
        for index in (1, 2, 3)
    ]
    report = benchrun.score(
        declare_benchmark(), make_gold("B", "2", "B"), write_archive(*rows), strict=True
    )
    assert report.value == 1


def test_json_log_is_not_treated_as_wrapper():
    log = {"version": 2, "status": "success", "eval": {}, "samples": [make_sample("c1", "a")]}
    for extra_fields in ({}, {"reductions": [{"scorer": "match"}]}):
        path = write_file("log.json", json.dumps(log | extra_fields, indent=1))
        assert benchrun.score(declare_benchmark(), make_gold("a"), path, strict=True).value == 1


def test_log_without_samples_error_names_flag():
    with pytest.raises(benchrun.DataError, match="--no-log-samples"):
        benchrun.score(declare_benchmark(), make_gold("a"), write_archive())
    with pytest.raises(benchrun.DataError, match="--log_samples"):
        benchrun.score(
            declare_benchmark(), make_gold("a"), write_file("results.json", json.dumps(SUMMARY))
        )


# Comparison with the logged score


def test_score_mismatch_warning_reports_both_scores():
    log = write_archive(
        make_scored_sample("c1", "a", "includes", "a", "C"),
        make_scored_sample("c2", "a or b", "includes", "a or b", "C"),
        make_scored_sample("c3", "b", "includes", "b", "I"),
        make_scored_sample("c4", "b", "includes", "b", "I"),
    )
    report = benchrun.score(declare_benchmark(), make_gold(*"aaaa"), log)
    warning = get_finding(report.findings, "predictions.score")
    assert (warning.severity, warning.case, warning.line) == ("warning", "c2", 2)
    assert "(includes) is 0.500, and benchrun's accuracy is 0.250" in warning.message


def test_offsetting_case_differences_warn():
    log = write_archive(
        make_scored_sample("c1", "a", "judge", "", "I"),
        make_scored_sample("c2", "b", "judge", "", "C"),
    )
    report = benchrun.score(declare_benchmark(), make_gold(*"aa"), log)
    warning = get_finding(report.findings, "predictions.score")
    assert "they differ in 2 cases" in warning.message


def test_case_excluded_from_logged_score_warns():
    log = write_archive(
        make_scored_sample("c1", "a", "match", "a", "C"),
        make_sample("c2", "", error={"message": "x"}),
    )
    report = benchrun.score(declare_benchmark(), make_gold(*"aa"), log)
    warning = get_finding(report.findings, "predictions.score")
    assert (warning.severity, warning.case) == ("warning", "c2")
    assert "is 1.000, and benchrun's accuracy is 0.500" in warning.message


def test_max_epoch_reducer_warns():
    epochs = (
        make_scored_sample("c1", "a", "match", "a", "C"),
        make_scored_sample("c1", "b", "match", "b", "I", epoch=2),
    )
    results = {"scores": [{"reducer": "max", "metrics": {"accuracy": {"value": 1.0}}}]}
    report = benchrun.score(
        declare_benchmark(), make_gold("a"), write_archive(*epochs, results=results)
    )
    warning_text = get_finding(report.findings, "predictions.score").message
    assert "is 1.000, and benchrun's accuracy is 0.500" in warning_text
    assert "by max" in warning_text


def test_continuous_logged_score_is_not_compared():
    log = write_archive(
        make_scored_sample("c1", "a", "rouge", "a", 0.7),
        make_scored_sample("c2", "a", "rouge", "a", 0.2, target="b"),
    )
    assert benchrun.score(declare_benchmark(), make_gold(*"ab"), log, strict=True).value == 0.5


def test_single_agreeing_scorer_suppresses_warning():
    both = make_sample("c1", "a", scores={"judge": {"value": "I"}, "match": {"value": "C"}})
    report = benchrun.score(declare_benchmark(), make_gold("a"), write_archive(both), strict=True)
    assert "own match agrees" in get_finding(report.findings, "predictions.score").message


# lm-eval

SUMMARY = {"results": {"t": {}}, "configs": {"t": {}}, "n-shot": {"t": 0}}


def make_ranked_row(doc_id, likelihoods, target, options=TREES, contexts=None, **extra_fields):
    pairs = zip(contexts or ["Which?"] * len(options), options, strict=True)
    return {
        "doc_id": doc_id,
        "doc": {},
        "target": target,
        "arguments": {
            f"gen_args_{index}": {"arg_0": context, "arg_1": f" {option}"}
            for index, (context, option) in enumerate(pairs)
        },
        "filtered_resps": [[str(value), "False"] for value in likelihoods],
    } | extra_fields


def make_generated_row(doc_id, replies, filtered, target="a", **extra_fields):
    row = {"doc_id": doc_id, "doc": {}, "target": target}
    return row | {"resps": [replies], "filtered_resps": [filtered]} | extra_fields


@pytest.mark.parametrize("levels", [("B", "C"), (1, 2), ("2", "3"), ("elm", "yew")], ids=str)
def test_option_index_is_converted_to_gold_naming(levels):
    rows = [
        make_ranked_row(0, [-3, -1, -2], "1", acc=1.0),
        make_ranked_row(1, [-3, -1, -2], "2", acc=0.0),
    ]
    report = benchrun.score(declare_benchmark(id="$row"), make_gold(*levels), rows, strict=True)
    assert (get_predicted_answers(report), report.value) == ([levels[0]] * 2, 0.5)


def test_ranked_letters_map_to_gold_options():
    cases = make_gold("yew", options=[TREES])
    rows = [make_ranked_row(0, [-3, -2, -1], "2", "ABC")]
    report = benchrun.score(
        declare_benchmark(id="$row", choices="options"), cases, rows, strict=True
    )
    assert report.value == 1


def test_extract_pattern_is_not_applied_to_ranked_option():
    benchmark = declare_benchmark(
        id="$row", extract={"prediction": {"answer": {"pattern": "So: (.)"}}}
    )
    report = benchrun.score(benchmark, make_gold("B"), [make_ranked_row(0, [-3, -1, -2], "1")])
    assert report.value == 1


def test_acc_norm_ranks_options_when_acc_is_absent():
    row = make_ranked_row(
        0, [-4, -6], "1", ["ox", "badger"], acc_norm=1.0
    )  # -2 and -1 for each character
    report = benchrun.score(declare_benchmark(id="$row"), make_gold("B"), [row], strict=True)
    assert report.value == 1
    report = benchrun.score(declare_benchmark(id="$row"), make_gold("B"), [row | {"acc": 0.0}])
    assert report.value == 0


def test_list_target_is_parsed():
    benchmark = declare_benchmark(id="$row")
    texts = [make_generated_row(0, ["NYC"], "NYC", "['New York', 'NYC']")]
    assert benchrun.score(benchmark, make_gold(["NYC", "New York"]), texts, strict=True).value == 1
    indexes = [make_ranked_row(0, [-3, -2, -1], "[0, 2]")]
    assert benchrun.score(benchmark, make_gold(["A", "C"]), indexes, strict=True).value == 1


@pytest.mark.parametrize("levels", [("1", "2"), ("Jo", "Al")], ids=str)
def test_options_are_recovered_from_varying_contexts(levels):
    task = {"options": ["won."] * 2, "contexts": ["So Jo", "So Al"], "doc": {"x": "Jo", "y": "Al"}}
    rows = [
        make_ranked_row(index, [-1, -2], "won.", acc=acc, **task)
        for index, acc in enumerate([1.0, 0.0])
    ]
    report = benchrun.score(declare_benchmark(id="$row"), make_gold(*levels), rows, strict=True)
    assert (get_predicted_answers(report), report.value) == ([levels[0]] * 2, 0.5)


def test_filter_without_take_first_is_read():
    benchmark = declare_benchmark(id="$row")
    single_reply_rows = [
        make_generated_row(0, ["I pick a"], ["a"]),
        make_generated_row(1, ["a"], ["[invalid]"]),
    ]
    report = benchrun.score(benchmark, make_gold("a", "a"), single_reply_rows)
    assert (report.value, get_status_counts(report)) == (0.5, (1, 0, 1))
    repeats_report = benchrun.score(
        benchmark, make_gold("a"), [make_generated_row(0, ["So a", "So b"], ["a", "b"])]
    )
    assert (repeats_report.value, repeats_report.counts.repeats) == (0.5, 2)
    nested = make_ranked_row(0, [0, 0, 0], "1")
    nested["filtered_resps"] = [[[value, "False"]] for value in ("-3", "-1", "-2")]
    assert benchrun.score(benchmark, make_gold("B"), [nested], strict=True).value == 1


def test_filtered_answer_is_parsed_as_number():
    benchmark = declare_benchmark(id="$row", metrics={"m": ACCURACY | {"type": "numeric_match"}})
    rows = [make_generated_row(0, ["It costs $1,250. Then 3 more"], "$1,250.", "Add.\n#### 1,250")]
    assert benchrun.score(benchmark, make_gold(1250), rows, strict=True).value == 1


def test_targets_in_different_notation_do_not_warn():
    rows = [
        make_generated_row(0, ["no"], "no", target="0", exact_match=1.0),
        make_generated_row(1, ["no"], "no", target="1", exact_match=0.0),
    ]
    report = benchrun.score(declare_benchmark(id="$row"), make_gold("no", "yes"), rows, strict=True)
    assert report.value == 0.5


def write_task(name, *answers):
    rows = [
        make_generated_row(index, [answer], answer, answer) for index, answer in enumerate(answers)
    ]
    return write_file(f"out/samples_{name}_2026-01-02T03-04-05.678.jsonl", rows)


@pytest.mark.parametrize("log_path", ["out", "out/samples_*.jsonl"])
def test_row_numbers_continue_across_tasks(log_path):
    write_file("out/results_2026-01-02T03-04-05.678.json", json.dumps(SUMMARY, indent=1))
    write_task("first", "a", "b")
    write_task("second", "c")
    report = benchrun.score(declare_benchmark(id="$row"), make_gold(*"abc"), log_path, strict=True)
    assert report.value == 1


def test_task_is_matched_to_gold_file_by_name():
    write_file("gold/law.jsonl", make_gold("a", "b"))
    write_file("gold/tax_law.jsonl", make_gold("c", "d"))
    write_task("exam_tax_law", "c", "d")
    write_task("exam_law", "a")
    report = benchrun.score(declare_benchmark(id="$row"), "gold", "out")
    assert (report.value, get_warning_checks(report)) == (0.75, {"predictions.missing"})


def test_tasks_with_different_metrics_are_compared_together():
    first = make_ranked_row(0, [-1, -2, -3], "0", doc={"id": "c1"}, acc=1.0)
    for logged_score, severity in ((0.0, "note"), (1.0, "warning")):
        second = make_generated_row(1, ["A"], "A", "B", doc={"id": "c2"}, exact_match=logged_score)
        report = benchrun.score(declare_benchmark(), make_gold("A", "B"), [first, second])
        assert get_finding(report.findings, "predictions.score").severity == severity


def test_repeated_runs_of_task_are_duplicates():
    rows = [make_generated_row(0, ["a"], "a"), make_generated_row(1, ["a"], "a")]
    write_file("out/one.jsonl", rows)
    write_file("out/two.jsonl", rows)
    with pytest.raises(benchrun.DataError, match="--duplicates"):
        benchrun.score(declare_benchmark(id="$row"), make_gold("a", "a"), "out")


# OpenAI's batch service


def make_message(text, **extra_fields):
    return {"type": "message", "content": [{"type": "output_text", "text": text}]} | extra_fields


def make_batch_row(body):
    return {"custom_id": "c1", "response": {"status_code": 200, "body": body}, "error": None}


REFUSAL = {"type": "message", "content": [{"type": "refusal", "refusal": "a"}]}
BODIES = {
    "commentary": (
        {
            "output": [
                make_message("Answer: b", phase="commentary"),
                make_message("a", phase="final_answer"),
            ]
        },
        [],
    ),
    "completion": ({"choices": [{"text": " a", "finish_reason": "stop"}]}, []),
    "refusal": ({"status": "completed", "output": [REFUSAL]}, ["the model refused"]),
    "filtered": (
        {"status": "incomplete", "incomplete_details": {"reason": "content_filter"}},
        ["the model refused"],
    ),
    "truncated": (
        {"status": "incomplete", "output": [make_message("a")]},
        ["the reply was cut off"],
    ),
    "failed": (
        {"status": "failed", "error": {"code": "server_error"}, "output": [make_message("a")]},
        ['the request failed: {"code": "server_error"}'],
    ),
    "cancelled": (
        {"status": "cancelled", "output": [make_message("a")]},
        ['the request failed: its status is "cancelled"'],
    ),
}


@pytest.mark.parametrize("name", BODIES)
def test_batch_body_status_sets_score_and_notes(name):
    body, notes = BODIES[name]
    report = benchrun.score(declare_benchmark(), make_gold("a"), [make_batch_row(body)])
    assert (report.value, report.cases[0].notes) == (0 if notes else 1, notes)


def test_multiple_completions_are_repeats():
    body = {"choices": [{"message": {"content": text}} for text in "ab"]}
    report = benchrun.score(declare_benchmark(), make_gold("a"), [make_batch_row(body)])
    assert (report.value, report.counts.repeats) == (0.5, 2)


@pytest.mark.parametrize("log_format", ["inspect", "lm-eval", "batch"])
def test_reply_is_extracted_and_kept_for_each_log_format(log_format):
    reply = "It is not b.\nThe answer is (a)."
    logs = {
        "inspect": make_sample("c1", reply),
        "lm-eval": make_generated_row(0, [reply], reply, doc={"id": "c1"}),
        "batch": make_batch_row({"output": [make_message(reply)]}),
    }
    report = benchrun.score(
        declare_benchmark(labels=["a", "b"]), make_gold("a"), [logs[log_format]], strict=True
    )
    assert (report.value, report.cases[0].reply) == (1, reply)


# Fuzzing

FUZZ_SEEDS = {
    "inspect": {
        "version": 2,
        "status": "success",
        "eval": {"task": "t", "scorers": [{"name": "pattern", "options": {"pattern": "(.)"}}]},
        "results": {"scores": [{"reducer": "max", "metrics": {"accuracy": {"value": 0.5}}}]},
        "samples": [
            make_scored_sample(
                "c1", "ANSWER: C", "pattern", "C", "C", target=["C"], choices=TREES[::-1]
            ),
            make_scored_sample("c2", [{"type": "text", "text": "A"}], "match", "A", {"f1": 0.5}),
        ],
    },
    "ranked": make_ranked_row(
        0, [-3, -1, -2], "[0, 1]", doc={"id": "c1"}, metrics=["acc_norm"], acc_norm=1
    ),
    "contexts": make_ranked_row(
        0, [-1, -2] * 2, "x", "xxxx", "abab", doc={"id": "c1"}, acc_mutual_info=1
    ),
    "generated": make_generated_row(
        0, ["A", "So B"], ["A", "B"], doc={"id": "c1"}, exact_match=0.5
    ),
    "responses": make_batch_row({"status": "completed", "output": [make_message("A"), REFUSAL]}),
    "chat": make_batch_row({"choices": [{"message": {"content": "A"}, "finish_reason": "stop"}]}),
}
INVALID_VALUES = [
    None,
    True,
    -1,
    10**400,
    1e308,
    "",
    "nan",
    "[",
    "\ud800",
    [],
    [None],
    [[]],
    {"": {}},
]


def iter_mutations(value):
    """Yield each variant of `value` in which one nested value has another type."""
    yield from INVALID_VALUES
    if isinstance(value, dict):
        for key, member in value.items():
            yield from (value | {key: changed} for changed in iter_mutations(member))
    elif isinstance(value, list):
        for index, member in enumerate(value):
            yield from (
                [*value[:index], changed, *value[index + 1 :]] for changed in iter_mutations(member)
            )


@pytest.mark.parametrize("name", FUZZ_SEEDS)
def test_mutated_log_gives_score_or_data_error(name):
    """BENCHRUN_FUZZ sets the number of iterations."""
    mutations = list(iter_mutations(FUZZ_SEEDS[name]))
    iterations = int(os.environ.get("BENCHRUN_FUZZ", 10))
    cases = write_file("gold.jsonl", make_gold("A", "B", options=[TREES] * 2))
    values = []
    for iteration, log in enumerate(
        Random(name).sample(mutations, min(iterations, len(mutations)))
    ):
        benchmark = declare_benchmark(id="$row" if iteration % 3 == 0 else "id")
        with suppress(benchrun.DataError):
            report = benchrun.score(benchmark, cases, write_file("log", json.dumps(log)))
            values.append(json.loads(report.render("json"))["metrics"]["accuracy"]["value"])
    assert values
    assert all(0 <= value <= 1 for value in values)


def test_oversized_archive_sample_is_rejected():
    with zipfile.ZipFile("log.eval", "w", zipfile.ZIP_ZSTANDARD) as file:
        file.writestr("header.json", "{}")
        file.writestr("samples/1_epoch_1.json", b" " * (2**26 + 1))
    with pytest.raises(benchrun.DataError, match="64 MiB"):
        benchrun.score(declare_benchmark(), make_gold("a"), "log.eval")
