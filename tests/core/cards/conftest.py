import json

import pytest

from helpers import declare_benchmark, make_gold, write_file


@pytest.fixture
def release(monkeypatch):
    """Return a function that writes a release. 15 of its 20 test cases have the answer `a`."""
    monkeypatch.delenv("BENCHRUN_LOCK_KEY", raising=False)

    def write_release(benchmark=None, **keys):
        declare_benchmark(**benchmark or {})
        write_file(
            "train.jsonl", make_gold("a", "b", id=["t1", "t2"], text=["first one", "second one"])
        )
        write_file("test.jsonl", make_gold(*"aaab" * 5))
        splits = {"train": "train.jsonl", "test": "test.jsonl"}
        base = {"plugin": "benchmark.yaml", "version": "1.0", "splits": splits}
        write_file("release.yaml", json.dumps(base | keys, indent=1))

    return write_release
