"""Text metrics score every script, and keep the reference libraries' values on English."""

from random import Random
from unicodedata import normalize

import pytest

import benchrun
from helpers import declare_benchmark, declare_metric, make_gold, make_predictions

# ruff: noqa: RUF001
SENTENCES = {
    "chinese": ("今天北京的天气非常好", "zh"),
    "japanese": ("がっこうで友達と勉強します", "char"),
    "korean": ("오늘 날씨가 좋습니다", "char"),
    "thai": ("วันนี้อากาศดีมากที่กรุงเทพ", "char"),
    "hindi": ("आज दिल्ली में मौसम अच्छा है", "13a"),
    "arabic": ("الطقس جميل في القاهرة هذا الأسبوع", "13a"),
    "russian": ("Сегодня в Москве хороший тёплый день", "13a"),
    "greek": ("Ο καιρός είναι πολύ καλός σήμερα", "13a"),
    "french": ("L'été était très chaud à Orléans", "13a"),
    "mixed": ("我用 Python 写程序", "zh"),
}
BEST_VALUES = {"normalized_match": 1, "token_f1": 1, "rouge_l": 1, "bleu": 100, "chrf": 100}


def score_metric(metric_type, truths, predicted, **keys):
    if metric_type in ("rouge_l", "bleu", "chrf"):
        pytest.importorskip("rouge_score" if metric_type == "rouge_l" else "sacrebleu")
    plugin = declare_metric(metric_type, **keys)
    return benchrun.score(plugin, make_gold(*truths), make_predictions(*predicted))


@pytest.mark.parametrize("language", SENTENCES)
@pytest.mark.parametrize("forms", [("NFC", "NFD"), ("NFD", "NFC")])
def test_equal_text_has_best_value_in_either_unicode_form(language, forms):
    pytest.importorskip("sacrebleu")
    pytest.importorskip("rouge_score")
    sentence, tokenizer = SENTENCES[language]
    fields = {"gold": "level", "prediction": "answer"}
    plugin = declare_benchmark(metrics={name: fields | {"type": name} for name in BEST_VALUES})
    gold, answer = (normalize(form, sentence) for form in forms)
    report = benchrun.score(plugin, make_gold(gold), make_predictions(answer))
    assert {name: report.metrics[name].value for name in BEST_VALUES} == pytest.approx(BEST_VALUES)
    assert f"bleu={tokenizer}" in str(report)


@pytest.mark.parametrize(
    ("metric_type", "gold", "answer", "expected"),
    [
        ("rouge_l", "В 2020 году открыли новый мост", "Цены выросли за 2020 год", 2 / 11),
        ("rouge_l", "2020年开通", "2020产量", 2 / 7),
        ("rouge_l", "Paris", "Paris 不对", 2 / 4),
        ("rouge_l", "दिल है", "दाल है", 1 / 2),
        ("token_f1", "今天北京的天气非常好", "今天南京的天气非常好", 9 / 10),
        ("token_f1", "ไม่ดี", "ไม้ดี", 2 / 3),
        ("token_f1", "서울에서", "서울", 4 / 6),
    ],
)
def test_partial_overlap_matches_hand_calculation(metric_type, gold, answer, expected):
    assert score_metric(metric_type, [gold], [answer]).value == pytest.approx(expected)


@pytest.mark.parametrize("metric_type", ["normalized_match", "token_f1"])
def test_normalizer_keeps_different_values_apart(metric_type):
    pairs = [("3.14", "314"), ("-5", "5"), ("A", "the"), ("1/2", "12"), ("3,14", "314")]
    pairs += [(".5", "5"), ("\u22125", "5"), ("-$5", "$5"), ("C++", "C"), ("C#", "C"), ("?", "!")]
    pairs += [("B-", "B"), ("<5", ">5"), ("10²", "102"), ("10-20", "1020"), ("дом", "дым")]
    assert score_metric(metric_type, *zip(*pairs, strict=True)).value == 0


@pytest.mark.parametrize("metric_type", ["normalized_match", "token_f1"])
def test_normalizer_ignores_typography(metric_type):
    pairs = [("北京", "北京。"), ("O’Neill", "O'Neill"), ("Москва", "«МОСКВА»"), ("1,000", "1000")]
    pairs += [("दिल्ली", "दिल्ली।"), ("ΟΔΟΣ", "οδος"), ("3.14", "３．１４"), ("-5", "\u22125.")]
    pairs += [("ガス", "ｶﾞｽ"), ("مصر", "مصر؟"), ("COVID-19", "covid19"), ("A", "(a)"), ("5", "+5")]
    pairs += [("The U.S.", "US"), ("1914–1918", "1914-1918"), ("İzmir", "izmir")]
    assert score_metric(metric_type, *zip(*pairs, strict=True)).value == 1


def test_bleu_tokenizer_ignores_predictions():
    chinese = SENTENCES["chinese"][0]
    english = "it is a fine day"
    assert score_metric("bleu", [english], [chinese]).settings.tokenizers == {"m": "13a"}
    assert score_metric("bleu", [chinese], [english]).settings.tokenizers == {"m": "zh"}


def test_random_english_matches_reference_values():
    words = ["The", "cats", "don’t", "well-known", "running,", "a", "1999.", "(blue)", "dog's"]
    random = Random(0)
    gold, answers = ([" ".join(random.choices(words, k=9)) for _ in range(40)] for _ in "12")
    scorer = pytest.importorskip("rouge_score.rouge_scorer").RougeScorer(["rougeL"], True)
    scores = [scorer.score(*pair)["rougeL"].fmeasure for pair in zip(gold, answers, strict=True)]
    assert score_metric("rouge_l", gold, answers, stem=True).value == pytest.approx(
        sum(scores) / 40
    )
    bleu = pytest.importorskip("sacrebleu").corpus_bleu(answers, [gold]).score
    assert score_metric("bleu", gold, answers).value == pytest.approx(bleu)


@pytest.mark.parametrize(
    ("metric_type", "gold", "original_keys", "released_hash"),
    [
        ("token_f1", "a b", {"normalizer": "squad"}, "b42c3245152d"),
        ("normalized_match", "a b", {"normalizer": "squad"}, "bf093b91dafb"),
        ("rouge_l", "a b", {"tokenize": "ascii"}, "9cc72fbaf4bc"),
        ("bleu", "北京", {"tokenize": "13a"}, "864e8b0f2eb5"),
        ("bleu", "a b", {}, "864e8b0f2eb5"),
        ("chrf", "北京", {}, "7f94b432800b"),
    ],
)
def test_rule_hash_equals_released_hash_only_for_original_rule(
    metric_type, gold, original_keys, released_hash
):
    def get_hash(**keys):
        return score_metric(metric_type, [gold], [gold], **keys).settings.rules["metrics"]

    assert get_hash(**original_keys) == released_hash
    assert (get_hash() == released_hash) == (not original_keys)


def test_exact_match_ignores_unicode_form():
    decomposed = [normalize("NFD", label) for label in ("café", "Café")]
    assert benchrun.exact_match("café", decomposed[0]) == 1
    assert score_metric("exact_match", ["café", "Café"], decomposed).value == 1
    plugin = declare_benchmark(labels=decomposed)
    assert (
        benchrun.score(plugin, make_gold(*decomposed), make_predictions("café", "Café")).value == 1
    )
