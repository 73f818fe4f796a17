"""BLEU, chrF and ROUGE-L, computed by sacrebleu and rouge-score: the extra `generation`."""

import unicodedata
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

from benchrun.datatypes.labels import get_answer_labels
from benchrun.datatypes.values import Data, as_text
from benchrun.extras import import_optional
from benchrun.hooks.markers import hookimpl
from benchrun.metrics.registry import MetricType
from benchrun.metrics.tokenization import select_bleu_tokenizer, tokenize_words

_FLAG = {"type": "boolean", "default": False}
# sacrebleu's other tokenizers download a model, or need more libraries.
_BLEU_TOKENIZE = {"enum": ["auto", "13a", "intl", "zh", "char", "none"], "default": "auto"}
_ROUGE_TOKENIZE = {"enum": ["unicode", "ascii"], "default": "unicode"}
_WORD_ORDER = {"type": "integer", "minimum": 0, "maximum": 6, "default": 0}
_BLEU_ORDER = 4

type _Gold = str | list[str]


@hookimpl
def benchrun_metric_types() -> list[MetricType]:
    return [
        MetricType(
            name="bleu",
            takes="text",
            counts=_count_bleu_statistics,
            pool=_compute_bleu,
            parameters={"tokenize": _BLEU_TOKENIZE, "lowercase": _FLAG},
            infer_parameters=_infer_corpus_parameters,
            range=(0, 100),
            needs_every_answer=True,
        ),
        MetricType(
            name="chrf",
            takes="text",
            counts=_count_chrf_statistics,
            pool=_compute_chrf,
            parameters={"word_order": _WORD_ORDER, "lowercase": _FLAG},
            infer_parameters=_infer_corpus_parameters,
            range=(0, 100),
            needs_every_answer=True,
        ),
        MetricType(
            name="rouge_l",
            takes="text",
            score=score_rouge_l,
            parameters={"stem": _FLAG, "tokenize": _ROUGE_TOKENIZE},
        ),
    ]


def score_rouge_l(gold: _Gold, answer: str, stem: bool, tokenize: str) -> float:
    scores = _load_rouge_scorer(stem, tokenize).score_multi(get_answer_labels(gold, "text"), answer)
    return float(scores["rougeL"].fmeasure)


def _infer_corpus_parameters(gold_values: Sequence[Any], **parameters: Any) -> Data:
    texts = [as_text(text) for gold in gold_values for text in get_answer_labels(gold, "text")]
    inferred: Data = {}
    if parameters.get("tokenize") == "auto":
        inferred["tokenize"] = select_bleu_tokenizer(texts)
    if not all(unicodedata.is_normalized("NFC", text) for text in texts):
        inferred["normalize_gold"] = True
    return inferred


def _build_corpus(
    gold: _Gold, answer: str, normalize_gold: bool
) -> tuple[list[str], list[list[str]]]:
    """Return sacrebleu's hypotheses and references for one case, in NFC."""
    texts = get_answer_labels(gold, "text")
    if normalize_gold:
        texts = [unicodedata.normalize("NFC", text) for text in texts]
    return [unicodedata.normalize("NFC", answer)], [[text] for text in texts]


def _count_bleu_statistics(
    gold: _Gold, answer: str, normalize_gold: bool = False, **options: Any
) -> dict[Any, int]:
    bleu = _load_sacrebleu_metric("BLEU", **options)
    score = bleu.corpus_score(*_build_corpus(gold, answer, normalize_gold))
    counts = [score.sys_len, score.ref_len, *score.counts, *score.totals]
    return {"cases": 1} | dict(enumerate(counts))


def _compute_bleu(totals: Mapping[Any, float], **options: Any) -> float:
    answer_length, gold_length, *counts = _list_totals(totals, 2 + 2 * _BLEU_ORDER)
    score = _load_sacrebleu_metric("BLEU").compute_bleu(
        counts[:_BLEU_ORDER], counts[_BLEU_ORDER:], answer_length, gold_length, smooth_method="exp"
    )
    return float(score.score)


# sacrebleu's public API does not expose chrF's statistics. These two private methods are the ones
# that its own bootstrap uses, and the tests compare their result with its `corpus_score`.
def _count_chrf_statistics(
    gold: _Gold, answer: str, normalize_gold: bool = False, **options: Any
) -> dict[Any, int]:
    chrf = _load_sacrebleu_metric("CHRF", **options)
    (counts,) = chrf._extract_corpus_statistics(*_build_corpus(gold, answer, normalize_gold))
    return {"cases": 1} | dict(enumerate(counts))


def _compute_chrf(totals: Mapping[Any, float], **options: Any) -> float:
    chrf = _load_sacrebleu_metric("CHRF", **options)
    # Each n-gram order has three counts: the answer's, gold's, and the matches.
    return float(chrf._compute_score_from_stats(_list_totals(totals, 3 * chrf.order)).score)


def _list_totals(totals: Mapping[Any, float], length: int) -> list[int]:
    """Return the statistics by index. `totals` omits those that are zero."""
    return [int(totals.get(index, 0)) for index in range(length)]


class _UnicodeTokenizer:
    """A tokenizer for rouge-score that equals `ascii_tokenizer` on ASCII, and keeps other words."""

    def __init__(self, ascii_tokenizer: Any) -> None:
        self._tokenize_ascii = ascii_tokenizer.tokenize

    def tokenize(self, text: str) -> list[str]:
        tokens: list[str] = []
        for span in [text] if text.isascii() else tokenize_words(text):
            tokens += self._tokenize_ascii(span) if span.isascii() else [span]
        return tokens


@cache
def _load_sacrebleu_metric(name: str, **options: Any) -> Any:
    return getattr(_import_library("sacrebleu.metrics", name.lower()), name)(**options)


@cache
def _load_rouge_scorer(stem: bool, tokenize: str) -> Any:
    tokenizer = _import_library("rouge_score.tokenizers", "rouge_l").DefaultTokenizer(stem)
    if tokenize == "unicode":
        tokenizer = _UnicodeTokenizer(tokenizer)
    scorer_class = _import_library("rouge_score.rouge_scorer", "rouge_l").RougeScorer
    return scorer_class(["rougeL"], tokenizer=tokenizer)


def _import_library(module: str, metric_type: str) -> Any:
    purpose = f"the metric type {metric_type}"
    return import_optional(module, "generation", purpose, "sacrebleu rouge-score")
