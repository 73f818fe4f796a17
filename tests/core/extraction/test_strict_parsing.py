"""Replies that a search for something like an answer misreads. They are model-written."""

# ruff: noqa: RUF001

import pytest

from benchrun.extraction.replies import extract_answers
from reply_helpers import LETTER, NUMBER, make_expected, parametrize_replies, read_answer


@pytest.mark.parametrize(
    "expression",
    [
        *(r"x \geq 4", r"\pm 5", r"\sqrt 6", "√2", "x=3,y=4", "x ≤ 4", "±5", r"x \neq 3", "∛8"),
        *(r"\sqrt{6}", r"\log 2", r"\ln 2", r"\sin 30", "2π", r"\frac{\pi}{4}", "e^2", "2^{10}"),
        *("x+1", "(3,4)", "[1,4)", r"\{3, 4\}", "3:4", "5x", "2ab", "3i", r"0.\overline{3}", "<5"),
        *("0.33...", r"x=3 \text{ or } x=7", "a=1; b=2", "x^2+y^2=1", r"\frac{13}{4}s", "n/2"),
        *(r"2 \cdot 3", "2*3", "101_2", r"\binom{5}{2}", "|x|=3", r"x \in 3", r"3\sqrt2", "≥4"),
        *("at least 4", "4 or more", "between 3 and 4", "2024-01-05", "1/2/2024", r"3 \pm 1"),
    ],
)
def test_expression_is_not_a_number(expression):
    for template in (r"\boxed{%s}", "The answer is %s.", "Answer: $%s$", "So the side is %s."):
        assert read_answer(template % expression, NUMBER) is None, template


@parametrize_replies(
    (r"The roots are $x=\boxed{3}$ and $x=\boxed{7}$.", None),
    (r"We get \boxed{3} for the first and \boxed{7} for the second.", None),
    ("\\[\\boxed{3}\\]\nor\n\\[\\boxed{7}\\]", None),
    ("(a) \\boxed{3}\n\n(b) \\boxed{7}", None),
    (r"So \boxed{3}, that is, \boxed{3}.", 3),
    (r"The area is \boxed{3}. So the volume is \boxed{7}.", 7),
    (r"The answer is 3 or \boxed{4}.", None),
    (r"The answer is not \boxed{4}.", None),
    (r"The area is $\boxed{4}\pi$.", None),
    ("Error: request failed with status 429.", None),
    ("429 Too Many Requests", None),
    ("HTTP 503", None),
    ("500 Internal Server Error", None),
    ("Rate limit reached. Retry in 20 seconds.", None),
    ("The server returned 502.", None),
    ("I am GPT-4.", None),
    ("See page 12.", None),
    ("My training data ends in 2023.", None),
    ("She pays 38 (total) - 7 (gift card) = 31.", None),
    ("5 for lunch + 3 for tea = 8", None),
    ("44 + 3 = 47\n\n4", None),
    ("44 + 3 = 47\n\n47", 47),
    ("1. Add 44 and 3.\n2.", None),
    ("She has 16 eggs. She eats 3.", None),
    ("First, 44 + 3 = 47.", None),
    ("18\n\nThis took 3 steps.", None),
    ("18\n\nSo this took 3 steps.", None),
    ("18\n\nShe sells the remaining eggs.", 18),
    ("The total is:\n\n18", 18),
)
def test_number_requires_single_candidate(reply, answer):
    assert read_answer(reply, NUMBER) == answer


@parametrize_replies(
    ("The answer is 9 for n = 3.", 9),
    ("The answer is 9 when x = 3.", 9),
    ("The answer is 9, where x = 3.", 9),
    ("The answer is 9 at t = 3.", 9),
    ("The answer is 9 with k = 3.", 9),
    ("The answer is 9 (n = 3).", 9),
    ("The answer is 9 given n = 3.", 9),
    ("The answer is 9 provided n = 3.", None),
    ("The answer is 9 for n = 3 and 16 for n = 4.", None),
    ("The answer is 9, or 16.", None),
    ("The answer is 9 (or 16).", None),
    ("The answer is 9, not 16.", 9),
    ("**Answer:**\n\n- 18", 18),
    ("**Answer:**\n\n* 18 eggs", 18),
    ("Answer:\n- 18\n- 20", None),
    ("**Answer:**\n\n-18", -18),
    ("Answer - 18", 18),
    ("Answer: - 18", None),
    ("- 18", None),
    ("The answer is 12½.", 12.5),
    ("The answer is -2¾.", -2.75),
    ("The answer is (42).", 42),
    ("\\boxed{036}\n\nNote that the answer is formatted as a remainder of a division by 1000.", 36),
    ("Answer:\n\n**1. Count the eggs**\nShe has 9.\nSo she makes $18.", 18),
    ("Answer:\n1. 彼女は9個売ります。\n2. したがって、18ドルです。", 18),
    ("½", 0.5),
    ("3 × 10⁵", 300000),
    ("3 × 10⁻²", 0.03),
    ("Answer: 18 eggs are left over.\nShe started with 25 eggs.", 18),
    ("Answer: 18 eggs are left over, as 25 - 7 = 18.", 18),
    ("Answer: 18 eggs are left over.\nShe started with 25 eggs, so she ate 7.", None),
    ("Answer: 18\n\nSo she lost 25 - 18 = 7.", 18),
    ("Answer: 18 eggs are left.\nShe ate 25 - 18 = 7.", None),
    ("The answer is 18. I do not think the answer is 17.", 18),
    ("The answer is 18. The answer is not 17.", 18),
    ("Answer: 18\n\nSorry, I miscounted. It is 20.", None),
    ("Answer: 18\n\nWait, let me check: 9 * 2 = 18.", 18),
    ("Answer: 18\n\nTo check the answer: 18 / 2 = 9.", 18),
)
def test_number_span_is_parsed_whole(reply, answer):
    assert read_answer(reply, NUMBER) == answer


@parametrize_replies(
    ("Sales were 100.\n\nQ1: 120\nQ2: 150\n\nThe answer is 270.", 270),
    ("She has 16.\nQuestion: how many are left?\nAnswer: 9", 9),
    ("So she makes $18.\n\nQuestion: And 2 + 2?\nAnswer: 4", 18),
    ("Q1: 120\nQ2: 150\nThe answer is 270.\n\nQ: And 2 + 2?\nThe answer is 4.", 270),
    ("18\n\nQuestion: And 2 + 2?\nAnswer: 4", 18),
    ("Die Antwort ist 18.\n\nFrage: Und 2 + 2?\nDie Antwort ist 4.", 18),
    ("答案是18。\n\n问题：2加2是多少？\n答案是4。", 18),
)
def test_next_question_ends_reply_only_after_answer(reply, answer):
    assert read_answer(reply, NUMBER) == answer


@parametrize_replies(("10/10", 10), ("Answer: **7/10**", 7), ("7 out of 10", 7), ("4/5", None))
def test_rating_is_read_on_its_scale(reply, answer):
    assert read_answer(reply, make_expected("number", scale_maximum=10)) == answer


@parametrize_replies(("1/2", 0.5), ("3 1/2", 3.5), ("Answer: 3/4", 0.75), ("3 out of 4", None))
def test_fraction_is_not_rating(reply, answer):
    assert read_answer(reply, make_expected("number", scale_maximum=10)) == answer


@parametrize_replies(
    ("The answer is B. I do not think the answer is A.", "B"),
    ("The answer is B. I don't believe that the correct answer is A.", "B"),
    ("The answer is A. I do not think the answer is A.", None),
    ("The best answer is B; the next best option is C.", "B"),
    ("The answer is B. The second-best answer is C.", "B"),
    ("The answer is B. A common wrong answer is C.", "B"),
    ("The answer is B. Another possible answer is C.", "B"),
    ("The answer is B. It is unlikely that the answer is C.", "B"),
    ("The answer is B. A careless reader concludes that the answer is C.", None),
    ("The answer is B. For adults the answer is C.", None),
    ("The answer is B. Were it Spain, the answer would be A.", "B"),
    ("Either the answer is A or the answer is B.", None),
    ("A is wrong so the answer is B.", "B"),
    ("Answer: B lymphocytes (C)", None),
    ("Answer: C. difficile (B)", None),
    ("Answer: D dimer", None),
    ("Answer: A\n\nSorry, my mistake. B is correct.", None),
    ("Answer: A\n\nApologies, I meant B.", None),
    ("Answer: A\n\nCorrection: B", None),
    ("Answer: A\n\nOn closer reading, B is the right one.", None),
    ("The answer is A, but that is wrong.", None),
    ("Answer: B\n\nOption A is actually inland.", "B"),
    ("Answer: B\nTrap answer: A", None),
    ("Answer: A\nRevised answer: B", "B"),
    ("Answer: A -> B", None),
    ("The answer is A, no wait, B.", None),
    ("A选项错误。", None),
    ("Thinking...\nAnswer: A\n...done thinking.\n\nB", "B"),
    ("Definite answer: B", "B"),
    ("\\[ \\text{Answer: B} \\]", "B"),
    ("\\[ \\text{Answer: } \\textbf{B} \\]", "B"),
    ("\\boxed{\\text{Answer: B}}", "B"),
    ("The best choice is:\n\n(B) Iron", "B"),
    ("Answer: I think it is B", "B"),
    ("Answer: The correct one is B", "B"),
    ("Answer: It must be B.", "B"),
    ("Answer:\n- B", "B"),
    ("Answer: B\n\nThis follows from \\boxed{E \\gg kT}.", "B"),
    ("Answer: B\n\nThe mass is \\boxed{42}.", "B"),
    ("Answer: B\n\n\\boxed{E}", None),
    ("The likely cause is:\n\n(B) Gout\n\nIt fits the history.", "B"),
    ("The least likely cause is:\n\n(B) Gout", None),
    ("The options are:\n\n(A) Gout\n(B) Sepsis", None),
    ("The options are:\n\n(A) Gout", None),
    ("A is correct. B is correct.", None),
    ("Neither A nor B is correct.", None),
)
def test_label_requires_own_statement(reply, answer):
    assert read_answer(reply, LETTER) == answer


@parametrize_replies(
    ("Yes, I can help!\n\nThe study found nothing, so no.", None),
    ("Yes, of course!\n\nThe study found nothing.", None),
    ("Yes, that is a good question. The study says no, it does not.", None),
    ("No, sorry, I cannot help with that.", None),
    ("Yes, let me look.\n\nThe effect was absent.", None),
    ("No, I won't answer that.", None),
    ("No, I am not able to say.", None),
    ("No, the study found nothing.", "No"),
)
def test_opening_word_of_courtesy_or_refusal_is_not_a_label(reply, answer):
    assert read_answer(reply, make_expected("label", ["yes", "no"])) == answer


@parametrize_replies(
    ("A. True\nB. False\nC. True\nD. False", None),
    ("Answer:\nA. True\nB. False", None),
    ("A) ✓\nB) ✗", None),
    ("A. 正确\nB. 错误", None),
    ("A\nB. False", None),
    ("A. Madrid is inland.\nB. Lisbon is a port.", None),
    ("Answer: A, B, C, D", ["A", "B", "C", "D"]),
    ("【答案】A、C", ["A", "C"]),
    ("故选AC。", ["A", "C"]),
    ("答案：A和C", ["A", "C"]),
    ("Antwort: A und C", ["A", "C"]),
    ("Antwort: A oder C", None),
)
def test_review_of_options_is_not_a_set(reply, answer):
    assert read_answer(reply, make_expected("list", "ABCD")) == answer


def test_sentence_marker_inside_prose_does_not_cut_text():
    reply = "She asked him. The answer is no. He left."
    assert read_answer(reply, make_expected("text")) == reply


@pytest.mark.parametrize(
    ("reply", "method"),
    [
        ("18", "whole"),
        ('{"answer": 18}', "json"),
        ("The answer is 18.", "statement"),
        ("She has 9. So she makes $18.", "inferred"),
        ("No idea.", "none"),
    ],
)
def test_method_is_reported(reply, method):
    assert extract_answers(reply, [NUMBER]).method == method
