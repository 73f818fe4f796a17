"""`check` without configuration on chat data and on the layouts of options."""

import json
from pathlib import Path

import pytest

import benchrun
from helpers import write_file

TOOLS = [{"type": "function", "function": {"name": "move", "parameters": {"type": "object"}}}]


def list_failures(result):
    return [
        (finding.check, finding.split, finding.case)
        for finding in result.findings
        if finding.severity in ("error", "warning")
    ]


def check_splits(**splits):
    for name, rows in splits.items():
        write_file(f"data/{name}.jsonl", rows)
    return benchrun.check("data")


def check_saved_config(result):
    """Save the inferred YAML, and return the failures of that release, except for its lock."""
    for name, text in result.assumed.files.items():
        write_file(name, text)
    return [item for item in list_failures(benchrun.check("data")) if item[0] != "release.lock"]


def make_turns(question, reply):
    return [{"role": "user", "content": question}, {"role": "assistant", "content": reply}]


def make_openai_row(question, reply):
    return {"messages": make_turns(question, reply)}


def make_sharegpt_row(question, reply):
    return {
        "conversations": [{"from": "human", "value": question}, {"from": "gpt", "value": reply}]
    }


def make_parts_row(question, reply):
    return make_openai_row([{"type": "text", "text": question}], [{"type": "text", "text": reply}])


def make_tool_row(question, reply):
    function = {"name": "move", "arguments": json.dumps({"to": reply})}
    turns = make_turns(question, None)
    turns[-1]["tool_calls"] = [{"id": f"call {question}", "function": function}]
    return {"messages": turns, "tools": TOOLS}


def make_transcript_row(question, reply):
    return {"text": f"\n\nHuman: {question}\n\nAssistant: {reply}"}


def make_completion_row(question, reply):
    prompt, completion = make_turns(question, reply)
    return {"prompt": [prompt], "completion": [completion]}


@pytest.mark.parametrize(
    "make_row",
    [
        make_openai_row,
        make_sharegpt_row,
        make_parts_row,
        make_tool_row,
        make_transcript_row,
        make_completion_row,
    ],
)
def test_chat_prompt_is_input_and_last_reply_is_answer(make_row):
    train = [make_row(f"Where is box {index}?", f"Shelf {index}") for index in range(12)]
    train.append(make_row("Where is box 0?", "Floor"))
    test = [make_row("Who left?", "Ann"), make_row("Where is box 3?", "Attic")]
    result = check_splits(train=train, test=test)
    expected = {("data.conflict", "train", "13"), ("leakage.exact", "test", "2")}
    assert set(list_failures(result)) == expected
    assert set(check_saved_config(result)) == expected


def test_chat_input_includes_earlier_assistant_turns():
    rows = [
        {"messages": make_turns("Hi", f"Hello {index}") + make_turns("Bye", f"Bye {index}")}
        for index in range(5)
    ]
    assert list_failures(check_splits(test=rows)) == []


def test_chat_without_assistant_turn_is_error():
    rows = [make_openai_row(f"Box {index}?", "Here") for index in range(5)]
    del rows[2]["messages"][1]
    assert list_failures(check_splits(test=rows)) == [("gold.extract", "test", "3")]


def test_chat_split_without_replies_is_checked_for_leakage():
    train = [make_openai_row(f"Box {index}?", f"Shelf {index}") for index in range(5)]
    result = check_splits(train=train, test=[{"messages": train[1]["messages"][:1]}])
    assert list_failures(result) == [("leakage.exact", "test", "1")]


def test_reworded_chat_reply_is_note():
    replies = [
        "I am sorry, but I cannot order a pizza for you",
        "Sadly I have no way to order food for you today",
    ]
    result = check_splits(test=[make_openai_row("Order a pizza", reply) for reply in replies])
    conflicts = [finding for finding in result.findings if finding.check == "data.conflict"]
    assert [finding.severity for finding in conflicts] == ["note"]


def test_labelled_conversation_is_one_input():
    rows = [
        make_openai_row("Hi", f"Reply {index}") | {"label": index % 2 == 0} for index in range(6)
    ]
    result = check_splits(test=rows)
    assert result.assumed.facts["answer"].startswith("label")
    assert list_failures(result) == []


def test_visible_conversation_with_extracted_reply_is_refused():
    result = check_splits(test=[make_openai_row("Hi", "Hello")])
    for name, text in result.assumed.files.items():
        write_file(name, text.replace("part: prompt", "verbatim: true"))
    with pytest.raises(benchrun.BenchrunError, match="messages"):
        benchrun.check("data")


@pytest.mark.parametrize("is_prompt_implicit", [True, False])
def test_preference_pairs(is_prompt_implicit):
    def make_pair(prompt, chosen, rejected):
        if is_prompt_implicit:
            return {"chosen": make_turns(prompt, chosen), "rejected": make_turns(prompt, rejected)}
        return {"prompt": prompt, "chosen": chosen, "rejected": rejected}

    train = [make_pair(f"Box {index}?", f"yes {index}", f"not {index}") for index in range(40)]
    train += [
        make_pair("Box 0?", "maybe", "never"),
        make_pair("Box 1?", "not 1", "yes 1"),
        make_pair("Box 2?", "yes 2", "not 2"),
        make_pair("Crate?", "same", "same"),
    ]
    result = check_splits(train=train, test=[make_pair("Box 5?", "up", "down")])
    expected = {
        ("data.conflict", "train", "42"),
        ("data.duplicate", "train", "43"),
        ("data.choices", "train", "44"),
        ("leakage.exact", "test", "1"),
    }
    assert set(list_failures(result)) == set(check_saved_config(result)) == expected
    assert "data.cue" not in [finding.check for finding in result.findings]


def make_quiz(template="{1}", count=12):
    return [
        {
            "question": f"Which is number {index}?",
            "options": [
                template.format(letter, 10 * index + offset) for offset, letter in enumerate("ABC")
            ],
            "label": "ABC"[index % 3],
        }
        for index in range(count)
    ]


@pytest.mark.parametrize("template", ["({}){}", "{}. {}", "{}) {}"])
@pytest.mark.parametrize(
    ("labels", "texts"),
    [("ABC", ["4", "5", "4"]), ("ABC", ["5", "", "6"]), ("ABC", ["5", "6", ""]), ("ABD", "123")],
)
def test_labelled_option_defect(template, labels, texts):
    rows = make_quiz(template)
    rows[0]["options"] = list(map(template.format, labels, texts, strict=True))
    assert list_failures(check_splits(test=rows)) == [("data.choices", "test", "1")]


def test_skipped_option_label():
    rows = make_quiz("({}){}")
    rows[0]["options"] = ["(A)1", "(C)2", "(D)3"]
    assert list_failures(check_splits(test=rows)) == [("data.choices", "test", "1")]


@pytest.mark.parametrize(
    "options", [["A. thaliana", "C. elegans", "E. coli"], ["(a) and (b)", "(c) and (b)", "(c)"]]
)
def test_option_that_only_resembles_label_is_valid(options):
    rows = make_quiz()
    rows[0]["options"] = options
    assert list_failures(check_splits(test=rows)) == []


def test_reordered_labelled_options_are_leakage():
    train = make_quiz("({}){}")
    leaked = train[1] | {"options": ["(A)12", "(B)10", "(C)11"], "label": "C"}
    result = check_splits(train=train, test=[leaked])
    assert list_failures(result) == [("leakage.normalised", "test", "1")]
    assert [item.conflict for item in result.findings if item.severity == "error"] == [False]


@pytest.mark.parametrize(("short_count", "expected_cases"), [(1, ["1"]), (4, [])])
def test_missing_option_is_reported_only_if_rare(short_count, expected_cases):
    rows = make_quiz()
    for row in rows[short_count:]:
        row["options"].append("none")
    assert list_failures(check_splits(test=rows)) == [
        ("data.choices", "test", case) for case in expected_cases
    ]


def test_numbered_option_columns():
    rows = [
        {"question": row["question"], "label": index % 3}
        | {f"ans{position}": text for position, text in enumerate(row["options"])}
        for index, row in enumerate(make_quiz())
    ]
    rows[4]["label"] = 7
    result = check_splits(test=rows)
    assert list_failures(result) == [("data.answer", "test", "5")]
    assert "options" not in result.leakage.not_checked


def test_options_that_are_keys():
    rows = [
        {"input": f"Double {index}", "target_scores": {f"{2 * index}": 1, f"{2 * index + 1}": 0}}
        for index in range(12)
    ]
    rows[3]["target_scores"] = {"6": 0, "7": 0}
    rows[4]["target_scores"] = {"8": 1, "8 ": 0}
    rows.append({"input": "Double 1", "target_scores": {"3": 1, "2": 0}})
    result = check_splits(test=rows)
    expected = {
        ("gold.extract", "test", "4"),
        ("data.choices", "test", "5"),
        ("data.conflict", "test", "13"),
    }
    assert set(list_failures(result)) == set(check_saved_config(result)) == expected


def test_unrecognized_options_are_listed_as_not_checked():
    rows = [
        {"question": f"Item {index}", "left": "a", "right": "b", "label": index % 2}
        for index in range(6)
    ]
    result = check_splits(test=rows)
    assert result.leakage.not_checked["options"] in result.render()


@pytest.mark.parametrize("codes", ["ABC", [0, 1, 2], [1, 2, 3]])
def test_answer_index_disagrees_with_answer_text(codes):
    rows = make_quiz()
    for index, row in enumerate(rows):
        del row["label"]
        row |= {"answer": row["options"][index % 3], "answer_idx": codes[index % 3]}
    assert list_failures(check_splits(test=rows)) == []
    rows[4]["answer_idx"] = codes[0]
    assert list_failures(check_splits(test=rows)) == [("data.answer_fields", "test", "5")]


def test_answer_index_is_not_matched_with_numeric_option_text():
    rows = [row | {"answer_index": index % 3} for index, row in enumerate(make_quiz(count=120))]
    rows[1]["options"] = ["1", "2", "3"]
    rows[2]["options"] = ["(C) up", "(A) down", "(B) level"]  # labels from before a shuffle
    assert list_failures(check_splits(test=rows)) == []


@pytest.mark.parametrize(("name", "count"), [("label_text", 1), ("original_label", 0)])
def test_class_name_disagrees_with_class_number(name, count):
    rows = [
        {"text": f"Review {index}", "label": index % 2, name: ["bad", "good"][index % 2]}
        for index in range(12)
    ]
    rows[4][name] = "good"
    assert list_failures(check_splits(test=rows)) == [("data.answer_fields", "test", "5")] * count


def make_calculation(index, answer, unit="kg"):
    return {
        "note": f"Patient {index} came to ward {index * 7} with a fever and a cough",
        "unit": unit,
        "answer": answer,
        "Lower Limit": answer * 0.95,
        "Upper Limit": answer * 1.05,
    }


def test_same_long_text_is_leakage_despite_short_fields():
    train = [make_calculation(index, 100 + index) for index in range(12)]
    test = [make_calculation(1, 500), make_calculation(2, 600, "lb"), make_calculation(50, 7)]
    result = check_splits(train=train, test=test)
    assert result.assumed.facts["visible"] == "note, unit"
    expected = [("leakage.exact", "test", "1"), ("leakage.text", "test", "2")]
    assert list_failures(result) == check_saved_config(result) == expected
    config = Path("data/release.yaml")
    config.write_text(config.read_text().partition("checks:")[0])
    assert "leakage.text" not in benchrun.check("data").checks


def test_shared_passage_is_not_text_leakage():
    rows = [
        {
            "passage": f"Review {index // 3} praises the soup but not the slow waiter",
            "aspect": "xyz"[index % 3],
            "label": index % 2,
        }
        for index in range(13)
    ]
    assert list_failures(check_splits(train=rows[:11], test=rows[11:])) == []


@pytest.mark.parametrize("names", [("a", "b", "c"), ("train", "dev", "test")])
def test_renamed_answer_field_is_one_finding(names):
    files = {
        name: [{"text": f"{name} {index}", key: "ab"[index % 2]} for index in range(8)]
        for name, key in zip(names, ("label", "label", "answer"), strict=True)
    }
    (error,) = (item for item in check_splits(**files).findings if item.severity == "error")
    assert (error.check, Path(error.path).stem) == ("gold.schema", names[-1])
    assert all(value in error.message for value in ("8", "label", "answer"))


def test_prose_in_text_file_is_one_finding():
    lines = ["First, a title", *["A plain line", "Another line", "One, two, three"] * 10]
    write_file("notes.txt", "\n".join(lines))
    with pytest.raises(benchrun.DataError) as raised:
        benchrun.check("notes.txt")
    assert [finding.check for finding in raised.value.findings] == ["gold.file"]


def test_json_lines_in_text_files_of_directory():
    rows = [json.dumps(row) + "\n" for row in make_quiz()]
    write_file("data/train.txt", "".join(rows))
    write_file("data/test.txt", rows[0])
    write_file("data/test_notes.txt", "Not data")
    assert list_failures(benchrun.check("data")) == [("leakage.exact", "test", "1")]


def test_card_names_option_columns():
    rows = [
        {"question": row["question"], "answer": row["label"]}
        | dict(zip("ABC", row["options"], strict=True))
        for row in make_quiz()
    ]
    assert check_saved_config(check_splits(test=rows)) == []
    assert " of A, B, C" in benchrun.card("data").readme
