"""Text inside an object answer is compared in NFC."""

import pytest

import benchrun
from helpers import ACCURACY, declare_benchmark, make_gold, make_predictions

COMPOSED = "caf\u00e9"
DECOMPOSED = "cafe\u0301"
BUILDERS = {
    "exact_match": lambda text: {"name": text, text: [text]},
    "mapping_accuracy": lambda text: {"venue": {"name": text}, "tags": [text]},
    "set_f1": lambda text: [{"name": text}, [text]],
}


@pytest.mark.parametrize("name", BUILDERS)
def test_nested_text_is_compared_in_nfc(name):
    build_answer = BUILDERS[name]
    plugin = declare_benchmark(metrics={"m": ACCURACY | {"type": name}})
    gold = make_gold(*map(build_answer, [COMPOSED, DECOMPOSED, COMPOSED, "tea"]))
    predictions = make_predictions(*map(build_answer, [DECOMPOSED, COMPOSED, "cafe", "tea"]))
    assert benchrun.score(plugin, gold, predictions).value == 0.75
    assert benchrun.score(plugin, gold, predictions, exact=True).value == 0.25


def test_exact_match_function_compares_nested_text_in_nfc():
    assert benchrun.exact_match({"name": [COMPOSED]}, {"name": [DECOMPOSED]}) == 1
