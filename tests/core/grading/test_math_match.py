"""`math_match`. The expected results are by hand, apart from those on MATH-500."""

from concurrent.futures import ThreadPoolExecutor
from importlib import metadata
from pathlib import Path

import pytest

import benchrun
from benchrun.graders import math_match
from helpers import (
    declare_benchmark,
    declare_metric,
    get_finding,
    make_gold,
    make_predictions,
    read_code_blocks,
    write_file,
)

pytest.importorskip("latex2sympy2_extended")

COLUMN = r"\begin{pmatrix} 1/2 \\ 2 \end{pmatrix}"
MATRIX = r"\begin{pmatrix} 1 & 2 \\ 3 & 4 \end{pmatrix}"
EQUAL = [
    ("[1,4)", "[1,4)"),
    ("0.5", r"\dfrac12"),
    (r"2\sqrt2", r"\sqrt8"),
    ("13/4", "3 1/4"),
    ("025", "25"),
    ("2, 5", "5, 2"),
    ("-13/4", r"-3\frac{1}{4}"),
    ("6", "2(3)"),
    ("0.3", "0.1+0.2"),
    ("1", "2(0.5)"),
    ("20", r"2\binom{5}{2}"),
    ("1e-7", r"1 \times 10^{-7}"),
    (r"\frac16", r"0.1\overline{6}"),
    (r"10,\!080", "10080"),
    ("1234", "1,234"),
    ("1234", "x = 1,234"),
    ("2, 500", "500, 2"),
    (r"\frac{\sqrt{2}}{2}", r"\frac{1}{\sqrt{2}}"),
    (r"1+\sqrt2", r"\sqrt{3+2\sqrt2}"),
    (r"2\sqrt{3}", "2*sqrt(3)"),
    (r"2\pi", "2π"),
    ("-2", r"\sqrt[3]{-8}"),
    ("x^2+2x+1", "(x+1)^2"),
    ("1", r"\sin^2 x + \cos^2 x"),
    (r"\cot x", r"\frac{\cos x}{\sin x}"),
    (r"3\ln x", r"\ln(x^3)"),
    ("2i", "(1+i)^2"),
    ("3", r"\log_2 8"),
    ("10", r"\binom{5}{2}"),
    (r"\infty", r"+\infty"),
    ("5", "x = 5"),
    ("x=5", "5"),
    ("y=2x+3", "2x - y + 3 = 0"),
    ("x+y<2", "4 > 2x + 2y"),
    ("[1,4)", r"1 \le x < 4"),
    (r"x \in (3,\infty)", "x > 3"),
    (r"(0,1) \cup (2,3)", r"(2, 3) \cup (0, 1)"),
    (r"1 \pm \sqrt2", r"1-\sqrt{2}, 1+\sqrt{2}"),
    (r"\{1,2\}", "x = 2 or x = 1"),
    (COLUMN, "(0.5, 2)"),
    (MATRIX, r"\begin{bmatrix}1&2\\3&2^2\end{bmatrix}"),
    (r"90^\circ", "90"),
    (r"\frac{180}{7}^\circ", r"25\frac{5}{7}"),
    (r"\$18.90", "18.9"),
    (r"5 \text{ cm}", "5"),
    (r"5 \text{ cm}^2", "5 square centimeters"),
    ("3 m", r"3\text{ m}"),
    (r"\text{East}", "east"),
    (r"\text{(C)}", "C"),
    ("52_8", "52"),
    ("12", r"12^{\text{th}} \text{ grade}"),
    (["1", "2"], "2"),
    (7, "7.0"),
    (r"Add them to get $\boxed{7}$.", "7"),
    ("7", r"First $\boxed{5}$. That was wrong. It is $\boxed{7}$."),
    ("7", r"We get $\boxed{7}$. The answer is correct."),
    ("7", r"<think>\boxed{5}</think>So 3 + 4 gives 7. **Final answer:** 7"),
    ("x+1", "After 2 steps, the final answer is $1 + x$. I hope it is correct."),
    ("2, 5", r"The roots are $\boxed{5}$ and $\boxed{2}$."),
    (r"\frac12", r"The probability equals $\frac{2}{4}$."),
    ("18", "She has 18 apples."),
    ("4", "I think it is 4"),
    ("4", "I get $x=4$."),
    ("4", "A square has 4 sides."),
    ("A, B", "A and B"),
    ("7", '{"answer": "7"}'),
    ("7", "3 + 4\n#### 7"),
]
UNEQUAL = [
    (r"2\sqrt3", "2"),
    ("2", r"2\sqrt3"),
    ("(1,4)", "[1,4)"),
    ("(1,4)", "(4,1)"),
    ("2^{-81}", "2^{-80}"),
    ("3 cm", "3 m"),
    ("3", 'len("abc")'),
    ("3 m", "3 cm"),
    (r"5\text{ m}", r"5\text{ km}"),
    (r"5\text{ cm}^2", r"5\text{ cm}"),
    ("2", "2 million"),
    ("2", r"2\text{ or more}"),
    ("2", r"2\mathrm{i}"),
    ("1e-7", "2e-7"),
    (r"\sqrt2", r"\sqrt2 + 10^{-200}"),
    (r"\frac13", "0.333333"),
    (r"\pi", "3.14159265358979"),
    ("5", "2(3)"),
    ("7", "3 4"),
    ("12", "1 2"),
    ("2500", "2, 500"),
    ("1, 1, 2", "1, 2, 2"),
    ("2, 5", "2"),
    ("52_8", "52_9"),
    ("52", "52_8"),
    ("x", "|x|"),
    ("a", "A"),
    ("5", "x + 1 = 5"),
    ("x=5", "y=5"),
    ("4", r"x \geq 4"),
    ("x+y<2", "x+y>2"),
    ("y=2x+3", "0=0"),
    (r"\infty", r"-\infty"),
    (r"\infty", r"\frac{1}{0}"),
    (r"\text{east}", "seat"),
    (MATRIX, r"\begin{pmatrix} 1 & 3 \\ 2 & 4 \end{pmatrix}"),
    ("7", r"It is $\boxed{5}$ or $\boxed{7}$."),
    ("7", r"It is $\boxed{7}$. Wait, the answer is 5."),
    ("7", "The answer is not 7."),
    ("7", "We try $x = 6$ and then\n\n$x = 7$, which"),
    ("7", r"\boxed{7"),
    ("7", "(" * 5000),
    ("7", "__import__('pathlib').Path('executed').touch()"),
]


def score_pairs(pairs, **keys):
    golds, answers = zip(*pairs, strict=True)
    plugin = declare_metric("math_match", **keys)
    return benchrun.score(plugin, make_gold(*golds), make_predictions(*answers))


def test_equal_and_unequal_answers():
    """One command scores all pairs, because starting SymPy takes longer than any of them."""
    expected = [1] * len(EQUAL) + [0] * len(UNEQUAL)
    report = score_pairs(EQUAL + UNEQUAL)
    results = zip(EQUAL + UNEQUAL, report.cases, expected, strict=True)
    assert [
        (pair, case.notes)
        for pair, case, value in results
        if (case.status, case.metrics["m"]) != ("scored", value)
    ] == []
    assert not Path("executed").exists()


def test_normal_forms_need_no_request():
    assert score_pairs([("0.5", r"\dfrac12"), ("(1,2)", "(2,1)")]).value == 0.5
    assert not Path(".benchrun_cache").exists()


@pytest.mark.slow
def test_timeout_in_worker_thread_is_ungraded():
    pairs = [("1", "9^{9^{9^9}}"), (r"2\sqrt2", r"\sqrt8"), *[("1", "1")] * 18]
    with ThreadPoolExecutor() as executor:
        report = executor.submit(score_pairs, pairs, timeout=2).result()
    assert [case.status for case in report.cases[:2]] == ["ungraded", "scored"]
    assert report.metrics["m"].bounds == (0.95, 1)


def test_check_lists_gold_that_cannot_be_parsed():
    declare_metric("math_match")
    write_file("test.jsonl", make_gold(r"\sqrt2", r"\frac{1}{", r"\text{odd}", "[1,4)"))
    write_file("release.yaml", "version: '1'\nplugin: benchmark.yaml\nsplits: {test: test.jsonl}")
    assert get_finding(benchrun.check(".").findings, "release.oracle").case == "c2"


def test_majority_vote_counts_final_answers():
    metric = {"type": "math_match", "gold": "level", "prediction": "answer"}
    vote = {"of": "m", "over": "repeats", "combine": "majority"}
    plugin = declare_benchmark(metrics={"m": metric, "vote": vote})
    replies = [r"So \boxed{0.5}", r"Thus \boxed{\frac12}", r"\boxed{3}"]
    predictions = [
        {"id": "c1", "$repeat": index, "$reply": reply} for index, reply in enumerate(replies)
    ]
    assert benchrun.score(plugin, make_gold("1/2"), predictions).metrics["vote"].value == 1


def test_missing_extra_is_usage_error(monkeypatch):
    monkeypatch.setattr(math_match, "_get_library_versions", lambda: metadata.version("absent"))
    with pytest.raises(benchrun.UsageError, match="latex2sympy2-extended"):
        score_pairs([("1", "1")])


def test_new_drafts_math_match_for_latex_gold():
    answers = [r"\frac{1}{2}", r"\sqrt{2}", "3", r"2\pi"]
    cases = [{"id": index, "problem": "?", "answer": text} for index, text in enumerate(answers)]
    assert benchrun.new("demo", data=cases, yaml_only=True).metric == "math_match"
    replies = [r"It is \boxed{0.5}", r"\sqrt2", 3, r"2 \pi"]
    predictions = [{"id": index, "answer": reply} for index, reply in enumerate(replies)]
    assert benchrun.score("./demo", cases, predictions).value == 1


def test_new_drafts_math_match_for_padded_integers():
    cases = [{"problem": f"Find $x_{index}$.", "answer": f"0{index}"} for index in range(10, 30)]
    assert benchrun.new("demo", data=cases, yaml_only=True).metric == "math_match"


def test_documented_declaration_scores_math500(reference_data):
    plugin = write_file("benchmark.yaml", read_code_blocks("docs/graders.md", "yaml")[0])
    directory = reference_data / "math500"
    report = benchrun.score(plugin, directory / "math500_test.json", directory / "qwen3-8b.jsonl")
    # math-verify also accepts 396. docs/graders.md lists the two cases in which it differs.
    assert (report.value, report.counts.ungraded) == (396 / 500, 0)


def test_reply_without_final_answer_is_counted_as_unanswered():
    benchmark = declare_metric("math_match")
    predictions = make_predictions(
        r"So \boxed{4}", "There are 3 or 4 of them", "I cannot solve it."
    )
    report = benchrun.score(benchmark, make_gold("4", "4", "4"), predictions)
    assert (report.replies.count, report.replies.unanswered) == (3, 2)
