"""The provider `python` imports the file that the user names, whatever was imported before."""

import pytest

import benchrun
from helpers import declare_benchmark, make_gold, write_file

DIRECT_SOURCE = "def answer(prompt):\n    return {label!r}\n"
INDIRECT_SOURCE = "from twin_label import LABEL\ndef answer(prompt):\n    return LABEL\n"


@pytest.mark.parametrize("source", [DIRECT_SOURCE, INDIRECT_SOURCE], ids=["direct", "imported"])
def test_same_module_name_in_two_directories_runs_each_function(source):
    plugin = declare_benchmark(labels=["a", "b"])
    gold = write_file("gold.jsonl", make_gold("a", "a", "a", "b"))
    scores = []
    for label in "ab":
        write_file(f"{label}/twin_model.py", source.format(label=label))
        write_file(f"{label}/twin_label.py", f"LABEL = {label!r}\n")
        model = f"python:{label}/twin_model.py:answer"
        scores.append(benchrun.run(plugin, gold, model=model, output=f"run-{label}").value)
    assert scores == [0.75, 0.25]


def test_file_named_like_standard_module_is_rejected():
    model = f"python:{write_file('mine/json.py', DIRECT_SOURCE.format(label='a'))}:answer"
    with pytest.raises(benchrun.UsageError, match="standard library"):
        benchrun.run(declare_benchmark(), make_gold("a", "b"), model=model, output="run")
