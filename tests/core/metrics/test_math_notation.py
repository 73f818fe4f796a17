"""`exact_match` stops on mathematical notation, and numeric metrics read numbers in text."""

from random import Random

import pytest

import benchrun
from benchrun.metrics.math_notation import normalize_math
from helpers import declare_metric, get_finding, make_gold, make_predictions


def score_metric(metric_type, truths, predicted, **options):
    plugin = declare_metric(metric_type)
    return benchrun.score(plugin, make_gold(*truths), make_predictions(*predicted), **options)


@pytest.mark.parametrize(
    ("gold", "answer"),
    [
        ("x^2+1", "x^2 + 1"),
        ("2x+1", "2x + 1"),
        (r"\frac{1}{2}", r"\dfrac12"),
        (r"\frac{1}{2}", 0.5),
        ("1/2", "0.5"),
        (r"\left( 3, \frac{\pi}{2} \right)", r"(3,\pi/2)"),
        (r"2\sqrt{3}", "2√3"),
        (r"90^\circ", "90"),
        (r"10,\!080", "10080"),
        (18, r"\boxed{18}"),
    ],
)
def test_exact_match_stops_on_notation_unless_exact(gold, answer):
    with pytest.raises(benchrun.DataError) as raised:
        score_metric("exact_match", [gold, "7"], [answer, "7"])
    message = get_finding(raised.value.findings, "predictions.notation").message
    assert "math_match" in message
    assert "--exact" in message
    assert score_metric("exact_match", [gold, "7"], [answer, "7"], exact=True).value == 0.5


def test_exact_match_scores_codes_labels_and_wrong_mathematics():
    pairs = [("E11.9", "E11.90"), ("1.10", "1.1"), ("AB-12", "AB - 12")]
    pairs += [("01/02", "1/2"), ("C++", "C ++"), ("New York", "NewYork"), ("user_1", "user_{1}")]
    pairs += [(r"C:\left\a", r"C:\left\ a"), ("x^2+1", "x^2 - 1"), ("R+D", "R + D")]
    report = score_metric("exact_match", *zip(*pairs, strict=True))
    assert report.value == 0
    assert "predictions.notation" not in [finding.check for finding in report.findings]


def test_exact_match_stops_on_leading_zeros():
    gold, answers = ["025", "113"], ["25", "113"]
    with pytest.raises(benchrun.DataError) as error:
        score_metric("exact_match", gold, answers)
    assert "math_match" in get_finding(error.value.findings, "predictions.notation").message
    assert score_metric("exact_match", gold, answers, exact=True).value == 0.5
    assert score_metric("numeric_match", gold, answers).value == 1


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (r"1\frac{1}{2}", "11/2"),
        ("1 1/2", "11/2"),
        (r"\frac{x+1}{2}", "x+1/2"),
        (r"\frac{1}{2}x", "1/2x"),
        ("x^{12}", "x^{1}2"),
        (r"\sqrt{12}", r"\sqrt{1}2"),
        ("(1,2)", "[1,2]"),
        (r"\frac{1}{3}", "0.33"),
    ],
)
def test_normal_form_keeps_different_values_apart(first, second):
    assert normalize_math(first) != normalize_math(second)


def test_random_fractions_have_equal_normal_form_only_if_equal():
    random = Random(0)
    forms = ["%d/%d", r"\frac{%d}{%d}", r"$\dfrac{%d}{%d}$", r"\boxed{ \tfrac{%d} {%d} }"]
    for _ in range(500):
        a, b, c, d = (random.choice([1, 2, 3, 4, 6, 12]) for _ in range(4))
        a = a * random.choice([1, -1])
        c = c * random.choice([1, -1])
        first = random.choice(forms) % (a, b)
        second = random.choice(forms) % (c, d)
        assert (normalize_math(first) == normalize_math(second)) == (a * d == b * c)


@pytest.mark.parametrize(("metric_type", "best"), [("numeric_match", 1), ("mae", 0), ("rmse", 0)])
def test_numeric_metrics_read_gold_text(metric_type, best):
    gold = ["18", r"28\%", "-3.5", "025", r"\frac{1}{4}", "$1,250.50", "2,125", "1e3"]
    report = score_metric(metric_type, gold, [18, 28, -3.5, 25, 0.25, 1250.5, 2125, 1000])
    assert report.value == best
    assert get_finding(report.findings, "gold.numbers").severity == "warning"
    assert score_metric(metric_type, gold, gold).value == best


@pytest.mark.parametrize("gold", ["3,5", "2x", "1 2", "5 million", "1/0", "1e999", ""])
def test_numeric_match_rejects_other_gold_text(gold):
    with pytest.raises(benchrun.DataError) as raised:
        score_metric("numeric_match", [gold], [1])
    assert benchrun.show(gold) in get_finding(raised.value.findings, "gold.schema").message


def test_exact_match_scores_source_code():
    gold = ["x = a + b", "i = i + 1", "y = x2 * 3", "n <= 10"]
    report = score_metric("exact_match", gold, ["x=a+b", "i=i+1", "y=x2*3", "n <= 10"])
    assert report.value == 1 / 4
