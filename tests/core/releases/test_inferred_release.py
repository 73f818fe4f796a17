"""`check` on data that has no release.yaml."""

import json
from pathlib import Path

import pytest

import benchrun
from helpers import write_file
from release_helpers import write_release


def make_quiz(count, start=0, **columns):
    """Return distinct questions. Each of `columns` is a function of the row index."""
    return [
        {
            "question": f"Which is item {index}?",
            "options": [f"{word} {index}" for word in ("red", "tan", "sky")],
            "answer": "ABC"[index % 3],
        }
        | {name: column(index) for name, column in columns.items()}
        for index in range(start, start + count)
    ]


def list_failures(result):
    return [
        (finding.check, finding.split, finding.case)
        for finding in result.findings
        if finding.severity in ("error", "warning")
    ]


def test_printed_yaml_reproduces_inferred_splits(cli):
    write_file("data/a.jsonl", make_quiz(12))
    write_file("data/b.jsonl", make_quiz(3, start=11))
    before = sorted(Path().rglob("*"))
    run = cli("check data/a.jsonl data/b.jsonl --answer answer")
    assert (run.code, sorted(Path().rglob("*"))) == (1, before)
    for fact in ("id: the row number", "choices: options", "visible: question, options"):
        assert fact in run.out
    inferred = benchrun.check(["data/a.jsonl", "data/b.jsonl"])
    assert list_failures(inferred) == [("leakage.exact", "b", "1")]
    for name, text in inferred.assumed.files.items():
        assert text in run.out
        write_file(name, text)
    assert list_failures(benchrun.check("data")) == [
        *list_failures(inferred),
        ("release.lock", None, None),
    ]


@pytest.mark.parametrize(
    ("name", "column"),
    [
        ("answer_index", lambda index: index % 3),
        ("z", lambda index: ["first", "second", "third"][index % 3]),
        ("pick", lambda index: f"{['red', 'tan', 'sky'][index % 3]} {index % 30}"),
        ("generated_text", lambda index: f"Reply {index}: the answer is (A)"),
        ("explanation", lambda index: f"Because of {index}"),
        ("sourceId", lambda index: index // 2),
        ("Unnamed: 0", lambda index: index),
        ("ref", lambda index: f"x-{index * 7919 % 1000}"),
        ("category", lambda index: f"group {index // 8}"),
        ("run_7b", lambda index: {"solution": f"so {index}", "is_correct": True}),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_non_input_field_is_hidden_and_duplicate_is_detected(name, column):
    rows = make_quiz(31, **{name: column})
    rows[30] |= make_quiz(1)[0]
    result = benchrun.check(write_file("test.jsonl", rows))
    assert result.assumed.facts["visible"] == "question, options"
    assert [check for check, *_ in list_failures(result)] == ["data.duplicate"]


@pytest.mark.parametrize("name", ["answer", "topic", "aspect"])
def test_field_that_resolves_conflicts_is_visible(name):
    rows = [
        {
            "text": f"claim {index // 2}",
            name: ["north", "south"][index % 2],
            "label": (index + index // 2) % 2,
        }
        for index in range(40)
    ]
    result = benchrun.check(write_file("test.jsonl", rows), answer="label")
    assert (result.assumed.facts["visible"], list_failures(result)) == (f"text, {name}", [])


@pytest.mark.parametrize("withheld", [None, "", -1])
def test_unlabelled_split_is_checked_for_leakage(withheld):
    rows = make_quiz(12, answer=lambda index: index % 3)
    write_file("train.jsonl", rows)
    write_file("test.jsonl", make_quiz(6, start=11, answer=lambda _: withheld))
    checks = [check for check, *_ in list_failures(benchrun.check("."))]
    assert checks == ["leakage.exact", "data.answer"]


def test_json_options_in_csv_cell_are_checked():
    lines = [
        f'Which is {index}?,"[""a{index}"", ""b{index}""]",{"AB"[index % 2]}' for index in range(12)
    ]
    lines[4] = 'Which is 4?,"[""same"", ""same""]",A'
    write_file("test.csv", "\n".join(["question,options,answer", *lines]))
    assert list_failures(benchrun.check("test.csv")) == [("data.choices", "test", "5")]


def test_malformed_line_does_not_stop_other_checks():
    lines = [*map(json.dumps, [*make_quiz(5), *make_quiz(1)]), '{"question": ']
    failures = list_failures(benchrun.check(write_file("test.jsonl", "\n".join(lines))))
    assert [check for check, *_ in failures] == ["gold.malformed", "data.duplicate"]


@pytest.mark.parametrize(
    ("names", "sizes"),
    [
        (["x_test.jsonl", "x_train.jsonl", "other.jsonl"], {"train": 3, "test": 3}),
        (["dev/a.jsonl", "dev/b.jsonl", "test/a.jsonl"], {"dev": 6, "test": 3}),
        (
            [
                "data/hard-00000-of-00001.jsonl",
                "data/train-00000-of-00002.jsonl",
                "data/train-00001-of-00002.jsonl",
            ],
            {"train": 6, "hard": 3},
        ),
        (["en/test.jsonl", "fr/test.jsonl"], {"en/test": 3, "fr/test": 3}),
        (["a.jsonl", "latest.jsonl"], {"data": 6}),
    ],
    ids=["names", "directories", "numbered shards", "directory per language", "no split keyword"],
)
def test_splits_are_inferred_from_file_names(names, sizes):
    for number, name in enumerate(names):
        write_file(f"repo/{name}", make_quiz(3, start=3 * number))
    write_file("repo/README.md", "---\nlicense: mit\n---\n# A quiz")
    assert list(benchrun.check("repo").release.splits.items()) == list(sizes.items())


def test_numbered_shard_arguments_form_one_split():
    names = [f"{name}-of-00002.jsonl" for name in ("train-00000", "train-00001", "test-00000")]
    files = [write_file(name, make_quiz(3, start=3 * number)) for number, name in enumerate(names)]
    assert benchrun.check(files).release.splits == {"train": 6, "test": 3}


README = """---
configs:
- config_name: main
  data_files:
  - {split: test, path: main/held-*}
  - {split: train, path: [main/one.jsonl]}
- config_name: reworded
  data_files: reworded/**.json
  field: rows
- config_name: not_downloaded
  data_files: big/*
---
# A quiz
"""


def test_readme_configs_are_checked_independently():
    write_file("README.md", README.replace("\n", "\r\n"))
    write_file("main/one.jsonl", make_quiz(4))
    write_file("main/held-0.jsonl", make_quiz(3, start=3))
    write_file("reworded/all.json", json.dumps({"rows": make_quiz(4), "others": make_quiz(1)}))
    result = benchrun.check()
    assert result.release.splits == {"main/train": 4, "main/test": 3, "reworded/train": 4}
    assert list_failures(result) == [("leakage.exact", "main/test", "1")]
    assert "not_downloaded" in result.render()
    assert benchrun.check(config="reworded").release.splits == {"train": 4}
    with pytest.raises(benchrun.UsageError, match='did you mean "main"'):
        benchrun.check(config="mian")


def test_readme_path_traversal_is_rejected():
    write_file("secret.jsonl", make_quiz(3))
    write_file("repo/README.md", "---\nconfigs:\n- data_files: ../*.jsonl\n---\n")
    with pytest.raises(benchrun.UsageError, match=r"README.md:3: .*\.\./\*\.jsonl"):
        benchrun.check("repo")


def test_lock_without_release_yaml_disables_inference():
    write_release(["x"], ["y"])
    benchrun.freeze()
    Path("release.yaml").unlink()
    with pytest.raises(benchrun.UsageError, match=r"release\.yaml"):
        benchrun.check()


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        ("empty", "no data file"),
        ("test.jsonl --answer answr", 'did you mean "answer"'),
        ("test.jsonl --accept known", "save the YAML"),
        ("test.jsonl --output test.jsonl --format json", "is the input"),
        ("absent.jsonl", "cannot open"),
        ("-", "only once"),
    ],
)
def test_usage_error_states_reason(cli, arguments, reason):
    write_file("test.jsonl", make_quiz(3))
    Path("empty").mkdir()
    run = cli(f"check {arguments}")
    assert (run.code, reason in run.err) == (2, True)


def test_gsm8k_has_no_failures_without_config(reference_data):
    assert list_failures(benchrun.check(reference_data / "gsm8k/test.jsonl", strict=True)) == []


def test_plugin_loader_receives_directory():
    directory = benchrun.example("medbench", "copy").gold
    assert directory.is_dir()
    result = benchrun.check(directory, plugin="medbench")
    assert (result.ok, list(result.assumed.files)) == (
        True,
        [str(directory.with_name("release.yaml"))],
    )
