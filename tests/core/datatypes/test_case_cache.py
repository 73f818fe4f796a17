"""`benchrun.cache_per_case`: when a result is reused, and when it must not be."""

from concurrent.futures import ThreadPoolExecutor

import pytest

import benchrun
from benchrun.datatypes.case_cache import MAX_ENTRIES, case_cache_scope

PLUGIN = """
import benchrun

@benchrun.cache_per_case
def split_words(case):
    print("split", case["id"])
    return case["text"].split()

@benchrun.invariant()
def has_words(case):
    if not split_words(case):
        yield "no words"

@benchrun.hookimpl
def benchrun_validate():
    return [has_words]

@benchrun.hookimpl
def benchrun_score(case, prediction):
    return benchrun.Score({"correct": prediction["count"] == len(split_words(case))})
"""
BENCHMARK = """
name: words
version: "1"
probe_scorer: false
visible: [text]
answers: {count: {gold: count}}
metrics: {correct: {description: The word count is correct.}}
"""


@benchrun.cache_per_case
def list_values(case):
    return list(case.values())


def test_invariants_and_scorer_share_one_call_per_case(tmp_path, capsys):
    (tmp_path / "hooks.py").write_text(PLUGIN)
    (tmp_path / "benchmark.yaml").write_text(BENCHMARK)
    gold = [{"id": "a", "text": "x y", "count": 2}, {"id": "b", "text": "x", "count": 1}]
    predictions = [{"id": "a", "count": 2}, {"id": "b", "count": 2}]
    assert benchrun.score(str(tmp_path / "hooks.py"), gold, predictions).value == 0.5
    output = capsys.readouterr()
    assert (output.out + output.err).splitlines() == ["split a", "split b"]


def test_cache_key_is_function_and_object_identity():
    list_keys = benchrun.cache_per_case(list)
    case = {"dose": 1}
    with case_cache_scope():
        assert list_values(case) is list_values(case)
        assert list_keys(case) == ["dose"]
        assert list_values({"dose": True})[0] is True  # although the two cases are equal


def test_case_modified_after_scope_is_recomputed():
    case = {"dose": 1}
    with pytest.raises(ZeroDivisionError), case_cache_scope():
        list_values(case)[0] / 0
    case["dose"] = 2
    assert list_values(case) == [2]
    case["dose"] = 3
    with case_cache_scope():
        assert list_values(case) == [3]


def test_reused_id_does_not_return_stale_result():
    # CPython would allocate each temporary dict at the address of the previous one.
    doses = range(3 * MAX_ENTRIES)
    with case_cache_scope():
        assert [list_values({"dose": dose})[0] for dose in doses] == list(doses)


def test_oldest_entry_is_evicted():
    case = {"dose": 1}
    with case_cache_scope():
        result = list_values(case)
        for _ in range(MAX_ENTRIES):
            list_values({})
        assert list_values(case) is not result


def test_scope_is_thread_local():
    case = {"dose": 1}
    with case_cache_scope(), ThreadPoolExecutor(1) as executor:
        result = list_values(case)
        assert executor.submit(list_values, case).result() is not result
