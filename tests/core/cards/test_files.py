"""The records that a card references load with mlcroissant."""

import gzip
import json
import shutil
import zipfile
from pathlib import Path

import pandas as pd
import pytest
from huggingface_hub import DatasetCard

import benchrun
from helpers import make_gold, mark_slow, to_jsonl, write_file

pytestmark = [
    pytest.mark.xdist_group("croissant"),  # mlcroissant is slow to import
    pytest.mark.filterwarnings("ignore::DeprecationWarning"),  # from its own dependencies
]
ROWS = make_gold("a", "b", "a", text=["één", "two, three", "four"], size=[1, 2, 3])


@pytest.fixture
def load(monkeypatch):
    """Return a function that writes a card, and loads its configs and record sets."""

    def run(directory=".", output_directory=None):
        import mlcroissant
        from etils import epath
        from mlcroissant._src.operation_graph.operations import extract

        monkeypatch.setattr(extract, "EXTRACT_PATH", epath.Path(Path("unzipped").resolve()))
        readme, croissant = (
            Path(output_directory or directory, file_name)
            for file_name in ("README.md", "croissant.json")
        )
        benchrun.card(directory, output=[readme, croissant])
        dataset = mlcroissant.Dataset(croissant)  # it raises if the file is not valid
        names = [record_set.id for record_set in dataset.metadata.record_sets]
        records = {name: [normalize_record(row) for row in dataset.records(name)] for name in names}
        return DatasetCard.load(readme).data.get("configs", []), records

    return run


def normalize_record(value):
    if isinstance(value, dict):
        return {key.partition("/")[2]: normalize_record(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(normalize_record, value))
    return value.decode() if isinstance(value, bytes) else value


def write_zip(name):
    with zipfile.ZipFile(name, "w") as archive:
        archive.writestr("inner/rows.json", json.dumps(ROWS))


def write_shards(_):
    write_file("parts/a [1].jsonl", ROWS[:2])
    write_file("parts/b.jsonl", ROWS[2:])


WRITERS = {
    "t.csv": lambda name: pd.DataFrame(ROWS).to_csv(name, index=False),
    "t.tsv": lambda name: pd.DataFrame(ROWS).to_csv(name, index=False, sep="\t"),
    "t.parquet": lambda name: pd.DataFrame(ROWS).to_parquet(name),
    "t.jsonl.gz": lambda name: write_file(name, gzip.compress(to_jsonl(ROWS).encode())),
    "lines.json": lambda name: write_file(name, ROWS),
    "wrapped.json": lambda name: write_file(name, json.dumps({"canary": "x", "examples": ROWS})),
    "t.zip": write_zip,
    "parts": write_shards,
}


@pytest.mark.parametrize("name", WRITERS)
def test_file_format_loads_with_mlcroissant(release, load, name):
    release(splits={"held-out": name})
    WRITERS[name](name)
    (config,), records = load()
    assert records == {"held-out": ROWS}
    path = ["parts/a [[]1].jsonl", "parts/b.jsonl"] if name == "parts" else name
    assert config["data_files"] == [{"split": "held_out", "path": path}]
    assert config.get("field") == ("examples" if name == "wrapped.json" else None)


def test_array_rows_under_two_json_keys_load(release, load):
    splits = {"test": ["all.json#test", "all.json#more"]}
    release({"id": "$row", "columns": ["text", "level"]}, splits=splits)
    write_file(
        "all.json", json.dumps({"test": [["x", "a"]], "more": [["y", "b"]], "no": [["z", "c"]]})
    )
    configs, records = load()
    assert records == {"test": [{"text": "x", "level": "a"}, {"text": "y", "level": "b"}]}
    assert [config["field"] for config in configs] == ["test", "more"]


def test_nested_optional_and_mixed_fields_load(release, load):
    release(splits={"test": "t.json#data.cases"})
    turns = [[{"by": "p", "at": [1]}, {"by": "d", "at": [2, 3]}], []]
    rows = make_gold("a", "b", turns=turns, about=[{"w": 1}, {"w": 2.5}], odd=[[1], "x"])
    rows[1]["late"] = True
    write_file("t.json", json.dumps({"data": [{"cases": rows[:1]}, {"cases": rows[1:]}]}))
    configs, records = load()
    names = ("turns.by", "turns.at", "about.w", "late")
    assert [[row[name] for name in names] for row in records["test"]] == [
        [["p", "d"], [[1], [2, 3]], 1.0, None],
        [[], [], 2.5, True],
    ]
    assert configs == []
    assert "no one plain type: odd." in Path("croissant.json").read_text()


@pytest.mark.parametrize(
    "text",
    ["My cases\n\nid,text,level\nc1,x,a\n", "id;text;level\nc1;x;a\n", "id,text,level\nc1,é,a\n"],
    ids=["title row", "semicolons", "Windows-1252"],
)
def test_non_portable_csv_has_no_record_set(release, load, text):
    release(splits={"test": write_file("t.csv", text.encode("cp1252"))})
    assert load() == ([], {})
    result = benchrun.card()
    assert [file["contentUrl"] for file in result.croissant["distribution"]] == ["t.csv"]
    assert any("no config and no record set" in finding.message for finding in result.findings)


def test_paths_are_relative_to_output_directory(release, load, monkeypatch):
    root_directory = Path.cwd()
    Path("data").mkdir()
    monkeypatch.chdir("data")
    release(splits={"test": "parts"})
    write_shards("parts")
    monkeypatch.chdir(root_directory)
    (config,), records = load("data", ".")
    assert (config["data_files"][0]["path"][1], records) == ("data/parts/b.jsonl", {"test": ROWS})
    assert load("data", "out")[1] == {"test-1": ROWS[:2], "test-2": ROWS[2:]}


def test_check_infers_splits_from_card_readme(release, cli):
    release(splits={"train": "first.jsonl", "test": "second.jsonl"})
    Path("train.jsonl").rename("first.jsonl")
    Path("test.jsonl").rename("second.jsonl")
    cli("card --output README.md --output croissant.json")
    Path("release.yaml").unlink()
    assert benchrun.check().release.splits == {"train": 2, "test": 20}


@pytest.mark.parametrize(
    ("plugin", "sizes"),
    [
        mark_slow("ccip", {"train": 16}),
        mark_slow("cmesi", {"train": 6, "test": 10}),
        mark_slow("medbench", {}),
        mark_slow("triagebench", {"train": 92, "validation": 52, "test": 93}),
        mark_slow("triagebench-0.2", {"test": 237}),
    ],
)
def test_bundled_examples_load(load, plugin, sizes):
    benchrun.example(plugin, "example")
    Path("example/README.md").unlink()
    assert {name: len(rows) for name, rows in load("example")[1].items()} == sizes


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "sizes"),
    [
        ("banking77", {"train": 10003, "test": 3080}),
        ("bbh", {"test": 6511}),
        ("mmlu-pro", {"test": 12032}),
        ("clinc", {"train": 15100, "test": 5500}),
    ],
)
def test_published_datasets_load(reference_data, load, name, sizes):
    shutil.copytree(reference_data / name, name, copy_function=shutil.copyfile)
    configs, records = load(name, ".")
    assert {split: len(rows) for split, rows in records.items()} == sizes
    assert {entry["split"] for config in configs for entry in config["data_files"]} == set(sizes)
