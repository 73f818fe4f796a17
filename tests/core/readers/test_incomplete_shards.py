"""A set of shards is read in full, or rejected with the name of what is missing."""

import shutil
from pathlib import Path
from random import Random

import pytest

import benchrun
from helpers import declare_benchmark, make_gold, make_predictions, write_file

GOLD = make_gold(*"aab")


def write_shards(template="data/test-{:05}-of-00003.jsonl", start=0):
    return [write_file(template.format(index), [case]) for index, case in enumerate(GOLD, start)]


def score_gold(gold):
    return benchrun.score(declare_benchmark(), gold, make_predictions(*"aaa"))


@pytest.mark.parametrize("seed", range(12))
def test_missing_shard_is_named(seed):
    random = Random(seed)
    template, start = random.choice(
        [("data/test-{:05}-of-00003.jsonl", 0), ("data/part_{}_of_3.jsonl", 1)]
    )
    paths = write_shards(template, start)
    assert score_gold("data").value == 2 / 3
    missing_path = Path(paths.pop(random.randrange(3)))
    missing_path.unlink()
    sources = ["data", "data/*.jsonl", paths, shutil.make_archive("set", "zip", "data")]
    with pytest.raises(benchrun.DataError, match=missing_path.stem):
        score_gold(sources[seed % len(sources)])


def test_subset_of_complete_set_is_read():
    paths = write_shards()
    assert [score_gold(gold).counts.cases for gold in (paths[0], paths[:2])] == [1, 2]


@pytest.mark.parametrize("gold", ["data", "data/*.jsonl", "data/**/*.jsonl"])
def test_broken_link_is_named(gold):
    write_shards("data/{}.jsonl")
    Path("data/lost.jsonl").symlink_to("nowhere.jsonl")
    with pytest.raises((benchrun.DataError, benchrun.UsageError), match=r"lost\.jsonl"):
        score_gold(gold)


def test_linked_directory_is_read_by_glob_and_named_otherwise():
    write_file("data/0.jsonl", GOLD[:2])
    write_file("elsewhere/1.jsonl", GOLD[2:])
    Path("data/linked").symlink_to("../elsewhere")
    assert score_gold("data/**/*.jsonl").counts.cases == 3
    with pytest.raises(benchrun.DataError, match=r"linked/1\.jsonl"):
        score_gold("data")


def test_link_within_directory_is_read_once():
    write_shards("data/v1/{}.jsonl")
    Path("data/latest").symlink_to("v1")
    Path("data/v1/parent").symlink_to("..")
    assert score_gold("data").counts.cases == 3


@pytest.mark.parametrize("gold", ["data", "data/*/*.jsonl", "data/**/*.jsonl", "data/**"])
def test_unreadable_directory_is_named(gold, monkeypatch):
    write_shards("data/part{}/test.jsonl")
    list_directory = Path.iterdir

    def deny_access(directory):  # permissions do not restrict the root user
        if directory.name == "part1":
            raise PermissionError(13, "Permission denied")
        return list_directory(directory)

    monkeypatch.setattr(Path, "iterdir", deny_access)
    with pytest.raises(benchrun.UsageError, match="part1"):
        score_gold(gold)
