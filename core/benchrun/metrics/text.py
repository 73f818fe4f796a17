"""Metrics of short answers, such as those that are quoted from a passage."""

from collections import Counter

from benchrun.datatypes.labels import get_answer_labels
from benchrun.hooks.markers import hookimpl
from benchrun.metrics.registry import MetricType
from benchrun.metrics.tokenization import ANSWER_TOKENIZERS


@hookimpl
def benchrun_metric_types() -> list[MetricType]:
    parameters = {"normalizer": {"enum": list(ANSWER_TOKENIZERS), "default": "unicode"}}
    functions = {"normalized_match": score_normalized_match, "token_f1": score_token_f1}
    return [
        MetricType(name=name, takes="quote", score=function, parameters=parameters)
        for name, function in functions.items()
    ]


def score_normalized_match(gold: str | list[str], answer: str, normalizer: str) -> float:
    return float(ANSWER_TOKENIZERS[normalizer](answer) in _tokenize_gold(gold, normalizer))


def score_token_f1(gold: str | list[str], answer: str, normalizer: str) -> float:
    answer_tokens = Counter(ANSWER_TOKENIZERS[normalizer](answer))
    return max(
        _compute_f1(Counter(tokens), answer_tokens) for tokens in _tokenize_gold(gold, normalizer)
    )


def _tokenize_gold(gold: str | list[str], normalizer: str) -> list[list[str]]:
    """Return the tokens of each correct answer, or the empty answer if the question has none."""
    token_lists = map(ANSWER_TOKENIZERS[normalizer], get_answer_labels(gold, "text"))
    return [tokens for tokens in token_lists if tokens] or [[]]


def _compute_f1(gold_tokens: Counter[str], answer_tokens: Counter[str]) -> float:
    token_count = gold_tokens.total() + answer_tokens.total()
    return 2 * (gold_tokens & answer_tokens).total() / token_count if token_count else 1.0
