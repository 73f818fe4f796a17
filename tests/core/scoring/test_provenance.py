"""Predictions are tied to the inputs that they answer, and take nothing from gold."""

import json
from pathlib import Path
from random import Random

import pytest

import benchrun
from helpers import (
    ACCURACY,
    declare_benchmark,
    get_finding,
    get_status_counts,
    make_gold,
    make_predictions,
    read_jsonl,
    to_flat_csv,
    write_file,
)

TEST_QUESTIONS = [f"What is the capital of {name}?" for name in ("Peru", "Mali", "Laos", "Fiji")]
DEV_QUESTIONS = [f"What is the capital of {name}?" for name in ("Chad", "Cuba", "Iran", "Togo")]
GOLD = make_gold(*"abab", text=TEST_QUESTIONS)
SAME_NAME = {"accuracy": ACCURACY | {"prediction": "level"}}


def get_error(check, gold, predictions, benchmark=None, **arguments):
    with pytest.raises(benchrun.DataError) as caught:
        benchrun.score(benchmark or declare_benchmark(), gold, predictions, **arguments)
    return get_finding(caught.value.findings, check)


def make_plain_rows(texts):
    rows = make_predictions(*"aaaa")
    return [row | {"text": text} for row, text in zip(rows, texts, strict=True)]


def write_csv(texts):
    return write_file("p.csv", to_flat_csv(make_plain_rows(texts)))


def make_inspect_rows(texts):
    output = {"choices": [{"message": {"content": "a"}, "stop_reason": "stop"}]}
    sample = {"epoch": 1, "target": "", "output": output}
    return [
        sample | {"id": f"c{number}", "input": [{"role": "user", "content": text}]}
        for number, text in enumerate(texts, 1)
    ]


def make_lm_eval_rows(texts):
    return [
        {"doc_id": index, "doc": {"id": f"c{index + 1}", "text": text}, "filtered_resps": ["a"]}
        for index, text in enumerate(texts)
    ]


def write_run(texts):
    write_file("constant_model.py", "def answer(prompt):\n    return 'a'\n")
    gold = write_file("dev.jsonl", make_gold(*"abab", text=texts))
    model = "python:constant_model:answer"
    benchrun.run(declare_benchmark(), gold, model=model, output="run")
    return "run"


def write_run_file(texts):
    return f"{write_run(texts)}/predictions.jsonl"


TEXT_ROUTES = [make_plain_rows, write_csv, make_inspect_rows, make_lm_eval_rows]
each_route = pytest.mark.parametrize("route", [*TEXT_ROUTES, write_run, write_run_file])


@each_route
def test_predictions_for_another_split_are_rejected(route):
    finding = get_error("predictions.changed", GOLD, route(DEV_QUESTIONS))
    assert (finding.case, "4 cases" in finding.message) == ("c1", True)
    assert "capital" not in finding.message


@each_route
def test_one_changed_input_is_rejected_unless_outside_limit(route):
    predictions = route([*TEST_QUESTIONS[:2], DEV_QUESTIONS[2], TEST_QUESTIONS[3]])
    assert get_error("predictions.changed", GOLD, predictions).case == "c3"
    assert benchrun.score(declare_benchmark(), GOLD, predictions, limit=2).value == 0.5


@each_route
def test_spacing_and_corrected_label_are_accepted(route):
    predictions = route([f" {text.replace(' ', '  ')}\r\n" for text in TEST_QUESTIONS])
    corrected_gold = make_gold(*"aaab", text=TEST_QUESTIONS)
    assert benchrun.score(declare_benchmark(), corrected_gold, predictions).value == 0.75


@pytest.mark.parametrize("route", TEXT_ROUTES)
def test_prompt_around_input_is_accepted(route):
    predictions = route([f"Question: {text}\nAnswer:" for text in TEST_QUESTIONS])
    assert benchrun.score(declare_benchmark(), GOLD, predictions).value == 0.5


def test_one_extended_input_is_rejected():
    texts = [TEST_QUESTIONS[0] + " Name its former one.", *TEST_QUESTIONS[1:]]
    assert get_error("predictions.changed", GOLD, make_plain_rows(texts)).case == "c1"


def test_truncated_inputs_are_accepted():
    texts = [f"{text} Think carefully, and give only its name." for text in TEST_QUESTIONS]
    predictions = make_plain_rows([text[:50] for text in texts])
    gold = make_gold(*"abab", text=texts)
    assert benchrun.score(declare_benchmark(), gold, predictions).value == 0.5


def test_table_types_are_accepted_and_reordered_options_are_rejected():
    inputs = {"dose": 2.0, "urgent": True, "options": ["it's 1", "2"], "unit": {"name": "mg"}}
    benchmark = declare_benchmark(visible=list(inputs))
    gold = [make_gold("a")[0] | inputs]
    header = "id,answer,dose,urgent,options,unit.name\n"
    table = write_file("p.csv", header + 'c1,a,2.00,True,"[""it\'s 1"", \'2\']",mg\n')
    assert benchrun.score(benchmark, gold, table, strict=True).value == 1
    reordered = make_predictions("a", options=["2", "it's 1"])
    assert "options" in get_error("predictions.changed", gold, reordered, benchmark).message


def test_run_without_field_hashes_is_compared_by_view_hash():
    log = Path(write_run(DEV_QUESTIONS), "log.jsonl")
    write_file(log, [event | {"inputs": None} for event in read_jsonl(log)])
    assert get_error("predictions.changed", GOLD, "run").case == "c1"
    assert benchrun.score(declare_benchmark(), "dev.jsonl", "run").value == 0.5


def test_resumed_run_is_accepted_after_edit_of_field_that_prompt_omits():
    write_file("constant_model.py", "def answer(prompt):\n    return 'a'\n")
    benchmark = declare_benchmark(visible=["text", "topic"])
    template = write_file("t.txt", "{{ text }}")
    for topic in ("geography", "capitals"):
        gold = write_file("gold.jsonl", make_gold("a", topic=[topic]))
        model = "python:constant_model:answer"
        benchrun.run(benchmark, gold, model=model, output="run", prompt=template)
        assert benchrun.score(benchmark, gold, "run").value == 1


@pytest.mark.parametrize("seed", range(12))
def test_random_edit_of_input_is_located(seed):
    random = Random(seed)
    template = random.choice(["What is {} + {}?", "{}加{}等于多少", "Сложите {} и {}"])
    operands = random.sample(range(100, 999), 8)
    texts = [template.format(*operands[index : index + 2]) for index in range(0, 8, 2)]
    gold = make_gold(*"abab", text=texts)
    route = TEXT_ROUTES[seed % len(TEXT_ROUTES)]
    assert benchrun.score(declare_benchmark(), gold, route(texts)).value == 0.5
    index = random.randrange(4)
    texts[index] = template.format(operands[2 * index], f"{operands[2 * index + 1]}0")
    assert get_error("predictions.changed", gold, route(texts)).case == f"c{index + 1}"


@pytest.mark.parametrize("file_format", ["jsonl", "csv"])
@pytest.mark.parametrize(
    ("field", "copied_fields"),
    [
        ("prediction", ["id", "text", "level"]),
        ("gpt", ["id", "text", "level"]),
        ("gpt", ["id", "level"]),
    ],
)
def test_gold_rows_with_unused_answer_are_rejected(field, copied_fields, file_format):
    rows = [
        {name: case[name] for name in copied_fields} | {field: answer}
        for case, answer in zip(GOLD, "abba", strict=True)
    ]
    path = write_file(f"p.{file_format}", rows if file_format == "jsonl" else to_flat_csv(rows))
    benchmark = declare_benchmark(metrics=SAME_NAME)
    assert (
        f"--field level={field}" in get_error("predictions.fields", GOLD, path, benchmark).message
    )
    assert benchrun.score(benchmark, GOLD, path, fields={"level": field}).value == 0.5
    assert benchrun.score(benchmark, GOLD, path, fields={"level": "level"}).value == 1


def test_perfect_model_with_metadata_is_accepted():
    rows = [case | {"model": "m", "latency": index / 10} for index, case in enumerate(GOLD)]
    assert benchrun.score(declare_benchmark(metrics=SAME_NAME), GOLD, rows, strict=True).value == 1


def test_gold_rows_with_overwritten_answers_are_accepted():
    rows = [case | {"level": "a", "response": f"So a, {case['id']}"} for case in GOLD]
    assert benchrun.score(declare_benchmark(metrics=SAME_NAME), GOLD, rows).value == 0.5


@pytest.mark.parametrize("output", [{"level": None}, {"error": "timeout"}], ids=["null", "absent"])
def test_nested_prediction_does_not_inherit_answer(output):
    outputs = [output, {"level": "b"}]
    rows = [case | {"outputs": [item]} for case, item in zip(GOLD, outputs, strict=False)]
    path = write_file("both.json", json.dumps(rows))
    report = benchrun.score(declare_benchmark(metrics=SAME_NAME), path, f"{path}#outputs")
    assert (report.value, get_status_counts(report)) == (0.5, (1, 0, 1))


def write_shards(gold_shards, prediction_shards):
    for name, levels in gold_shards.items():
        write_file(f"gold/{name}.jsonl", [{"text": "?", "level": level} for level in levels])
    for name, answers in prediction_shards.items():
        write_file(f"out/{name}.jsonl", [{"answer": answer} for answer in answers])
    return declare_benchmark(id="$row")


@pytest.mark.parametrize(
    "prediction_shards",
    [
        {"math_preds": "ab", "math_hard_preds": "cd"},
        {"math/samples": "ab", "math_hard/samples": "cd"},
        {"math_run": "ab", "math_hard_run_1": "c", "math_hard_run_2": "d"},
        {"part-1": "ab", "part-2": "cd"},
        {"all": "abcd"},
    ],
    ids=lambda shards: next(iter(shards)),
)
def test_positional_shards_join_by_name(prediction_shards):
    benchmark = write_shards({"math": "ab", "math_hard": "cd"}, prediction_shards)
    assert benchrun.score(benchmark, "gold", "out").value == 1


@pytest.mark.parametrize(
    "prediction_shards",
    [{"math": "a", "physics": "bcd"}, {"0": "a", "1": "bcd"}, {"x": "cd", "y": "ab"}],
    ids=["named", "numbered", "unrelated names"],
)
def test_unpaired_positional_shards_are_rejected(prediction_shards):
    benchmark = write_shards({"math": "ab", "physics": "cd"}, prediction_shards)
    assert "gold/math.jsonl" in get_error("predictions.shards", "gold", "out", benchmark).message


@pytest.mark.parametrize("seed", range(8))
def test_random_shard_names_never_join_crosswise(seed):
    random = Random(seed)
    names = random.sample(["law", "law_eu", "law_eu_2", "art", "art-history", "law_us"], 3)
    gold_shards = {name: [name] * 2 for name in names}
    template = random.choice(["{}_preds", "gpt-4_{}", "{}.out", "{}/z", "{}-answers"])
    benchmark = write_shards(gold_shards, {template.format(name): [name] * 2 for name in names})
    assert benchrun.score(benchmark, "gold/*.jsonl", "out").value == 1


@pytest.mark.parametrize(
    ("field", "order"),
    [
        ("sample_no", [1, 0]),
        ("Nr.", [2, 1, 0]),
        ("序号", [3, 2, 1, 0]),
        ("step", [0, 1, 2, 4, 3, 5, 6, 7]),
    ],
)
def test_out_of_order_counter_is_rejected_under_any_name(field, order):
    benchmark = declare_benchmark(id="$row")
    gold = make_gold(*"abcdefgh"[: len(order)])
    rows = [{"answer": case["level"], field: number} for number, case in enumerate(gold, 1)]
    assert benchrun.score(benchmark, gold, rows, strict=True).value == 1
    reordered = [rows[index] for index in order]
    assert field in get_error("predictions.ids", gold, reordered, benchmark).message


def test_shuffled_counter_that_gold_shares_is_accepted():
    numbers = [4, 2, 0, 7, 5, 1, 3, 6]
    gold = make_gold(*"abcdefgh", origin=numbers)
    rows = [{"answer": case["level"], "origin": case["origin"]} for case in gold]
    assert benchrun.score(declare_benchmark(id="$row"), gold, rows, strict=True).value == 1
