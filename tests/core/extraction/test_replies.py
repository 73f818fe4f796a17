"""The reader that `auto` names. The replies are model-written, in the styles that models use."""

# ruff: noqa: RUF001

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchrun.datatypes.benchmark import Answer
from benchrun.datatypes.labels import Labels
from benchrun.extraction.expected import Expected
from benchrun.extraction.replies import extract_answers
from reply_helpers import LETTER, WITH_OPTIONS, make_expected, parametrize_replies, read_answer

EVERY_KIND = [
    *(
        LETTER,
        WITH_OPTIONS,
        make_expected("list", "ABCD"),
        make_expected("label", ["yes"], closed=False),
    ),
    *map(make_expected, ("label", "number", "text", "list", "mapping", None)),
]


@pytest.mark.parametrize(
    "reply",
    [
        *("B", "(B)", "B.", "**B**", "B) Lisbon", "B. Lisbon\n\nIt is the capital.", "Option B"),
        *("The answer is (B).", "Correct answer: B", "Answer: B) Lisbon", "Answer: B,"),
        *("B<|im_end|>", "B</s>", "B<|eot_id|>user\nAnswer: C", "Some work.\n\\boxed{B}"),
        *("Answer: \\boxed{\\text{B}}", "<answer>B</answer>", "<answer>\nB\n</answer>"),
        *("答案：B", "Answer：B", "答案是B。", "所以答案为（B）", "ANSWER: B", "answer: B"),
        "Answer: A\nWait, no. The answer is B.",
        "Answer: B\n\nQuestion: Which is red?\nAnswer: C",
        "Answer: B\n\n**Question:** Which is red?\n**Answer:** C",
        "B\n\nQ: Which is red?\nA: The answer is C.",
        "Question: Which is the capital?\nAnswer: B",
        "Let us see.\n**Question:** Which is the capital?\n**Answer:** B",
        '[THINK]Maybe {"label":"A"}[/THINK]B',
        '<think>{"label":"A"}</think>{"label":"B"}',
        "A?</think>B",
        "<answer>B</answer><reasoning>The answer is A at first sight.</reasoning>",
        "<|begin_of_thought|>Answer: A<|end_of_thought|><|begin_of_solution|>B<|end_of_solution|>",
        'analysisDraft {"label":"D"} fails.assistantfinalB',
        "<|channel|>analysis<|message|>Answer: D<|end|><|start|>assistant<|channel|>final"
        "<|message|>B<|return|>",
        "Answer: Before deciding, let me think.\nAnswer: **B**",
        *("**Answer:** B.", "**Answer: B**", "**Answer**: B", "Final answer:\n(B)"),
        *("### Final Answer\n\n**B. Lisbon**", "Work.\r\nAnswer: B\r\n"),
        "Final Answer: The final answer is $\\boxed{B}$. I hope it is correct.",
        "Thus, the correct answer is:\n\n\\[\n\\boxed{\\textbf{(B)}}\n\\]",
        *("The correct option is **B**.", "The best answer is option B", "So the answer is B!"),
        "The answer to this question is B because A and C are too far east.",
        *("Answer: B, I think", "Answer: B, a port", "Answer: B (not A)", "Answer: B - Lisbon"),
        "The answer is B. A and C are inland.",
        "The answer is B. The answer is well known.",
        "The answer is B. If the answer is A, then I misread.",
        "Answer: B\nThe wrong answer is A.",
        *("I choose B.", "Answer - B", "The answer is B. Many think the answer is A."),
        "Answer: B\nWait, let me check. Yes, it is on the coast.",
        "The answer\u00a0is\u202fB.",
        "Madrid is inland. So option B is correct.",
        "A. No.\nB. Yes.\nC. No.\n\nB",
        'Here:\n```json\n{"label": "B", "why": "x"}\n```\nDone.',
        *('Like {"label": "A"}, but\nAnswer: B', 'Answer: {"label": "B"}'),
        *('{"label": "A"} No, wait. {"label": "B"}', '{"note": "answer: A", "label": "B"}'),
        *('{"label": "B"}\nThe most tempting wrong answer: A', '{"label": "B"}\nAnswer: as above'),
        '{"label": "B) Lisbon"}',
        *('{"answer": "B"}', '{"why": "x", "Final Answer": "B"}', '{"answer": "A", "label": "B"}'),
        *("**Answer:** ✅ **B**", "The correct answer is:\n\n> **B. Lisbon**", "Answer = B"),
        *("I'd go with B.", "Ans: B", "The capital is:\n\n**B. Lisbon**", "It is **B. Lisbon**."),
        *("Answer: B\n\nIncorrect Answers:\nA. Madrid", "Answer: B\n\nWrong Answer: A"),
        "Answer: B\n\nIf it meant Spain, the answer would be A.",
        "Answer: B\n\nIf you meant Spain, then the answer is A.",
        "If it is on the coast, the answer would be B.",
        "Answer: B\nWait, let me check. Madrid is inland, so it is B.",
    ],
    ids=lambda reply: repr(reply)[:40],
)
def test_label_is_read_from_each_statement_form(reply):
    assert read_answer(reply, LETTER) == read_answer(reply, WITH_OPTIONS) == "B"


@pytest.mark.parametrize(
    "reply",
    [
        *("", "Answer: A or B", "The answer is A or C.", "Answer: None of the above", "Answer: E"),
        *("The answer is (A) and (B).", "Answer: A, C", "Answer: A/B", "Answer: (A) (B)"),
        *("Answer: A) Madrid or B) Lisbon", "\\boxed{A} or \\boxed{B}", "$\\boxed{A}$ or B"),
        *("The answer is not B.", "Answer: B is wrong", "The answer is a fallacy."),
        *("Answer: A Lewis structure", "Answer: B-cell lymphoma", "A dog barks.", "A or B"),
        *("It may be A.\nOr it may be D.", "(A) is far, and (B) is near.", "A. Far\nB. Near"),
        *("(A) far\n(B) near\n(C)", "(a) First we find the mass.", "Some work. \\boxed{B"),
        "It looks like the answer is A; however, it is really C.",
        "My first guess was that the answer is A, but it is C.",
        "The answer is A. But if it is on the coast, the answer is B.",
        *("Answer: A\nNo. Answer: neither", "The answer is A. No, the answer is not A."),
        *("The answer is A. Wait, actually it's B.", "Answer:\n\nA) no\nB) yes", "Answer:\nA\nC"),
        *("Answer: A\n\nWait, I made a mistake. It should be B.", "Answer: A\n\nHmm, no, B."),
        "Answer: A\n\nActually, let me think. Madrid is inland, so B is correct.",
        *("A: Lisbon is the capital of Portugal.", "The vitamin is C. It is in lemons."),
        *("\\boxed{Answer:", "<think>Answer: B", "[THINK]B", "analysisThe answer is B."),
        "<|channel|>analysis<|message|>Answer: B",
        "I do not know.\n\nQuestion: Which is red?\nAnswer: C",
        *('{"label": "A"} No, wait. {"label": "B', '{"label": "A", "label": "B"}'),
        *('{"animal": "B"}', "{'label': 'B'}", '{"result": {"label": "B"}, "more": '),
        *('{\n  answer: "A"\n}', '{"why": "a "b"", "not": {"label": "A"}, "label": "D"}'),
        '{"a":' * 10**5,
    ],
    ids=lambda reply: repr(reply)[:40],
)
def test_ambiguous_or_unfinished_reply_has_no_label(reply):
    assert read_answer(reply, LETTER) is None


@parametrize_replies(
    ("Lisbon", "B"),
    ("The answer is lisbon.", "B"),
    ("Answer: A small town", "C"),
    ("Answer: A Madrid", "A"),
    ("Answer: None of the above", "D"),
    ("Answer: Lisbon, since it is on the coast", "B"),
    ("Answer: B) Madrid", None),
    ("The capital is B. Lisbon.", "B"),
    ("The capital is **B. Madrid**.", None),
    ("Answer: Lisbon or Madrid", None),
    ("Lisbon, the first to consider, is too far west.", None),
)
def test_option_text_resolves_to_label(reply, answer):
    assert read_answer(reply, WITH_OPTIONS) == answer


@parametrize_replies(
    ('{"label":"no"}\nOn reflection:\nAnswer: Yes', "Yes"),
    ("Answer: Yes.", "Yes"),
    ("Yes, there is no difference.", "Yes"),
    ("The answer is no, since it rained.", "no"),
    ("Answer: no idea", None),
    ("Answer: yes or no", None),
    ("Nobody knows.", None),
    ("No, wait. Yes.", None),
    ("Answer: Yes\n\nWait, actually no.", None),
)
def test_word_label_keeps_case_for_repair(reply, answer):
    assert read_answer(reply, make_expected("label", ["yes", "no"])) == answer


@parametrize_replies(
    ("Answer: Lisbon.", "Lisbon"),
    ("So the answer is **Lisbon**.", "Lisbon"),
    ("The answer is Acme Inc.", "Acme Inc."),
    ("The answer is Paris. It is large.", "Paris"),
    ("Paris.", "Paris"),
    ("The answer is **Lisbon**, the capital of Portugal.", "Lisbon"),
    ("The answer is Paris, because it is large.", "Paris"),
    ("Answer: Lisbon\nThe answer is well known.", "Lisbon"),
    ("Answer: Paris, Texas", "Paris, Texas"),
    ("\\boxed{\\frac{1}{2}}", "\\frac{1}{2}"),
    ("It is Rome, I think.", "It is Rome, I think."),
    ("It may be Rome.\nOr Oslo.", None),
)
def test_free_text(reply, answer):
    in_gold = Labels(["Acme Inc.", "Paris"])
    assert (
        read_answer(reply, Expected(answer=LETTER.answer, kind="label", labels=in_gold)) == answer
    )


@parametrize_replies(
    ("I asked, and the answer is no.\nSo I left.", "I asked, and the answer is no.\nSo I left."),
    ("It says so.\nAnswer: in 1999", "in 1999"),
    ("The answer is the Broncos", "the Broncos"),
    ("Answer:\nthe Broncos\nExplanation: they won.", "the Broncos"),
)
def test_text_is_whole_reply_without_statement(reply, answer):
    assert read_answer(reply, make_expected("text")) == answer


NUMBERS = {
    **{"1,250": 1250, "$31.00": 31, "\\boxed{7{,}400}": 7400, "#### 72": 72, "7.": 7, ".5": 0.5},
    **{"\u22123": -3, "\uff17\uff12": 72, "3/4": 0.75, "64 pages": 64, "-1.8 billion": -1.8e9},
    **{"1.250": 1.25, "1 250": 1250, "1 1/2": 1.5, "-\\frac{3}{4}": -0.75, "50%": 50, "0": 0},
    **{"2.5e3": 2500, "2 \\times 10^{4}": 20000, "-$5": -5, "12mg": 12, "9 m/s^2": 9, "eight": 8},
    **{"\\boxed{\\$18}": 18, "$\\boxed{5 \\text{ cm}}$": 5, "x = 5": 5, "**18** eggs": 18},
    **{
        "18 because 9 * 2 is 18": 18,
        "18 (9 times 2)": 18,
        "12345678901234567891": 12345678901234567891,
    },
    **dict.fromkeys(["10+John's age", "3 or 4", "3-4", "3 to 4", "12,5", "2x", "2\\pi", "5k"]),
    **dict.fromkeys(["10²", "2^3", "1/0", "3:30", "2 dozen", "2 and a half", "x > 5", "1, 2"]),
    **dict.fromkeys(["x = 1 or x = 2", "3\\sqrt{2}", "1.2.3", "5!", "1e999", "9" * 5000, "NaN"]),
}


@pytest.mark.parametrize(("text", "number"), NUMBERS.items(), ids=lambda value: repr(value)[:30])
def test_numbers(text, number):
    assert read_answer(f"Work with 99.\nAnswer: {text}", make_expected("number")) == number


@parametrize_replies(
    *((text, NUMBERS[text]) for text in list(NUMBERS)[:11]),
    ("10+John's age", None),
    ("She has 9 eggs.\nSo she makes $1,800 every day.", 1800),
    ("She has 9 eggs. She makes 9 * 2 = 18 dollars.", 18),
    ("#### 1. Count\nShe has 9.\n#### 72", 72),
    ("The answer is 18. She sold 9.", 18),
    ("She has 9 eggs. So she makes 18", None),
    ("She has 9 eggs.\n9 * 2 = 1", None),
    ("**Answer:** Janet makes **$18** every day.", 18),
    ("It is negative 5.", -5),
    ("Answer: the square root of 2", None),
    ("Answer: half of 18", None),
    ("She makes 18 in 2 days.", None),
    ("She makes more than 18.", None),
    ("I cannot answer question 3.", None),
    ("I cannot help.", None),
    ("Answer: She has 16 eggs. She eats 7. So she has 9 left.", 9),
    ("Answer: He works 10*.5=5 hours a day\nThat is 5*7=35 hours a week.", 35),
    ("Answer: Chair = 3 feet\nRug = 3 + 5 = 8 feet\nThe rug is 8 feet long.", 8),
    ("Answer:\n1. Add 3 and 4.\n2. So we get 7.", 7),
    ("Answer: She has 16 eggs. She eats 7 and", None),
    ("Answer: She has 9 left.\nExplanation: she had 16 and ate 7.", 9),
    ("Answer: She has **9** left. She had 16.", 9),
    ("Answer: 18 (9 * 2 = 18)\nShe sold 9.", 18),
    ("Answer: x = 5\n\nTwice that is 10.", 5),
    ("Janet makes **$18** a day at the farmers' market.", 18),
    ("So after 3 weeks she has **$18**.\n\nLet me know if you have more questions!", 18),
    ("It takes 3 hours to finish.", 3),
    ("Answer: 3 to four", None),
    ("Answer: 18 ✅", 18),
    ("\\boxed{3t}", None),
    ("The answer is 12. Wait, I miscounted: it is 13.", None),
    ("She has 18.\n\nCheck: 18 / 2 = 9.", None),
)
def test_number_in_closing_sentence(reply, answer):
    assert read_answer(reply, make_expected("number")) == answer


@parametrize_replies(
    ("Yes", True), ("No, it is not.", False), ("Answer: false", False), ("Yes or no", None)
)
def test_yes_and_no_map_to_boolean_labels(reply, answer):
    assert read_answer(reply, make_expected("label", [True, False])) is answer


def test_percentage_converts_to_probability():
    assert read_answer("Answer: 85%", make_expected("number", is_probability=True)) == 0.85


@parametrize_replies(
    ("Answer: A, C", ["A", "C"]),
    ("Answer: A, B, and D", ["A", "B", "D"]),
    ("The answers are (A) and (C). B is false.", ["A", "C"]),
    ("AC", ["A", "C"]),
    ("\\boxed{A}, \\boxed{D}", ["A", "D"]),
    ("Answer: [A, C]", ["A", "C"]),
    ('```json\n["A", "C"]\n```', ["A", "C"]),
    ('{"label": "A, C"}', ["A", "C"]),
    ("Answer:\n- A\n- C\n\nB is false.", ["A", "C"]),
    ("Answer: A. Madrid, and C. Oslo", ["A", "C"]),
    ("Answer: A) Madrid or C) Oslo", None),
    ("Answer:\n\nA. Madrid\n\nC. Oslo\n\nBoth are capitals.", ["A", "C"]),
    ("Answer: A or C", None),
    ("Answer: A, E", None),
)
def test_sets(reply, answer):
    assert read_answer(reply, make_expected("list", "ABCD")) == answer


@pytest.mark.parametrize("reply", ["a or b", "Answer: a and b", "Answer: a, b", "Answer: a/b"])
def test_hedge_with_undeclared_label_is_rejected(reply):
    assert read_answer(reply, make_expected("label", ["a"], closed=False)) != "a"


def test_first_and_last_answers_are_returned():
    for reply in ("Answer: A\nNo. The answer is B.", 'Answer: A\n{"label": "B"}'):
        assert extract_answers(reply, [LETTER])[:2] == ({"label": "A"}, {"label": "B"})


def test_multiple_fields_require_json_object():
    answers = Answer(field="a", gold="g"), Answer(field="b", gold="h", aliases=("bee",))
    fields = [Expected(answer=answer, kind=None) for answer in answers]
    assert extract_answers('{"a": 1, "bee": [2], "id": "other"}', fields).last == {"a": 1, "b": [2]}
    assert extract_answers("Answer: 1", fields).last == {}


PIECES = [
    *(
        "Answer:",
        "the answer is",
        "\\boxed{",
        "<answer>",
        "</answer>",
        "<think>",
        "</think>",
        "####",
    ),
    *(
        '{"label":',
        "\nQuestion:",
        "\\frac{1}{",
        " or ",
        " and ",
        "A",
        "B",
        "Lisbon",
        "1",
        "0",
        "e9",
    ),
    *"{}[]()\"'*$,./=-%\\ \n\ud800²\x00",
]


@given(st.lists(st.lists(st.sampled_from(PIECES), max_size=12).map("".join), min_size=20))
def test_arbitrary_reply_raises_no_exception(replies):
    for reply in replies:
        for expected in EVERY_KIND:
            answer = read_answer(reply, expected)
            if expected.closed and expected.kind == "label" and "{" not in reply:
                assert answer is None or answer.upper() in "ABCD"
            if expected.kind == "number" and "{" not in reply:
                assert answer is None or isinstance(answer, int | float)
