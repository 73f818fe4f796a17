"""The tables in `languages/`. The replies are model-written."""

# ruff: noqa: RUF001

import re

import pytest

from benchrun.extraction.vocabulary import load_languages
from reply_helpers import LETTER, NUMBER, parametrize_replies, read_answer


@pytest.mark.parametrize(
    "reply",
    [
        *("【答案】D", "故选D。", "故选：D", "答案为：D", "正确答案是D选项。", "正確答案是（D）"),
        *("故答案选D", "所以，正确选项为D。", "答案：D. 里斯本", "本题应选D项。", "答案：D正确"),
        "有人认为答案是A，但这是错误的。故选D。",
        *("答え：Ｄ", "正解はDです。", "答えは「D」です。", "したがって、正解は (D) となります。"),
        *("따라서 답은 (D) 입니다.", "정답: D", "정답은 D입니다.", "정답은 **D**번입니다."),
        *("Antwort: D", "Die richtige Antwort ist D.", "Die Antwort lautet also: D) Lissabon"),
        *("Réponse : D", "La bonne réponse est la D.", "La réponse correcte est donc (D)."),
        *("Respuesta: D", "La respuesta correcta es la opción D.", "La respuesta es la (D)."),
        *("Resposta: D", "A alternativa correta é a letra D.", "Resposta: alternativa D."),
        *("Ответ: D", "Правильный ответ — D.", "Правильный ответ: вариант D", "Ответ D."),
        *("La risposta corretta è D.", "Jibu: D", "উত্তর: D", "सही उत्तर D है।", "สรุป คำตอบคือ D"),
        *("సమాధానం: D", "Jawaban: D", "Cevap: D", "Đáp án: D", "الإجابة: D", "Antwoord: D"),
        "Die Antwort ist D. Ich glaube nicht, dass die Antwort A ist.",
        "La réponse est D. Je ne pense pas que la réponse est A.",
        "答案是D。答案不是A。",
        "答案是D。如果是西班牙，答案是A。",
    ],
)
def test_label_statement(reply):
    assert read_answer(reply, LETTER) == "D"


@pytest.mark.parametrize(
    "reply",
    [
        *("答案不是D。", "答案是A或D。", "【答案】A、D", "答案：B细胞", "不应选D。", "不选D。"),
        *("答えはDではありません。", "答えはAかDです。", "정답은 D가 아닙니다.", "오답은 D입니다."),
        *("Die Antwort ist nicht D.", "Antwort: A oder D", "La réponse n'est pas D."),
        *("La respuesta no es D.", "Respuesta: A o D", "A resposta não é D.", "Ответ: не D"),
        *("Ответ: A или D", "Die falsche Antwort ist D.", "La respuesta incorrecta es D."),
        "Antwort: A\n\nEntschuldigung, D ist richtig.",
        "答案：A\n\n抱歉，应该是D。",
    ],
)
def test_negated_or_hedged_label(reply):
    assert read_answer(reply, LETTER) is None


@parametrize_replies(
    ("Die Antwort ist 1.250.", 1250),
    ("Die Antwort ist 1.250,50 €.", 1250.5),
    ("Die Antwort ist 1,250.", None),
    ("Die Antwort ist 70,000.", 70000),
    ("Sie zahlt 2,5 Euro. Die Antwort ist 1,125.", 1.125),
    ("Sie zahlt 2.5 Euro. Die Antwort ist 1.125.", None),
    ("Sie verdient also insgesamt \\boxed{1.250} Euro.", 1250),
    ("The answer is 1.250.", 1.25),
    ("Réponse : 12,5", 12.5),
    ("La réponse est 1\u202f250,5 euros.", 1250.5),
    ("La réponse est 1.250.", None),
    ("La respuesta es 1.250.000.", 1250000),
    ("A resposta é R$ 1.250,00.", 1250),
    ("Ответ: 12,5 руб.", 12.5),
    ("Jawaban: 1.250", 1250),
    ("Odpověď je 1.250.", None),
    ("Es sind 13 Millionen.", 13e6),
    ("Die Antwort ist 1,5 Mrd. Euro.", 1.5e9),
    ("Die Antwort ist 2 Billionen.", 2e12),
    ("Die Antwort ist 1 Billion.", 1e12),
    ("La réponse est 3 milliards.", 3e9),
    ("La respuesta es 2 mil millones.", 2e9),
    ("A resposta é 2 bilhões.", 2e9),
    ("Ответ: 5 тысяч рублей", 5000),
    ("Answer: 14만", 140000),
    ("정답은 1억 2천만 원입니다.", 1.2e8),
    ("答案是3万5千元。", 35000),
    ("答案是3万5。", None),
    ("答案是5千克。", 5),
    ("答案是三十五。", 35),
    ("答案是十八。", 18),
    ("答えは1万2000円です。", 12000),
    ("答案是负5。", -5),
    ("答えはマイナス5です。", -5),
    ("Ответ: минус 5", -5),
    ("答：她每天赚18美元。", 18),
    ("所以，她每天赚18美元。", 18),
    ("Antwort: Sie verdient 18 Dollar.", 18),
    ("Jibu ni dola 18.", 18),
    ("Jibu: milioni 13", None),
    ("উত্তর হল ১৮।", 18),
    ("উত্তর: ২ লাখ টাকা", 200000),
    ("సమాధానం 18.", 18),
    ("คำตอบคือ ๑๘ บาท", 18),
    ("คำตอบคือ 2 ล้านบาท", 2e6),
)
def test_number_conventions(reply, answer):
    assert read_answer(reply, NUMBER) == answer


@pytest.mark.parametrize(
    "reply",
    [
        *("Die Antwort ist nicht 17.", "La réponse n'est pas 17.", "La respuesta no es 17."),
        *("A resposta não é 17.", "Ответ не 17.", "答案不是17。", "答えは17ではありません。"),
        *(
            "정답은 17이 아닙니다.",
            "উত্তর 17 নয়।",
            "Jibu si 17.",
            "คำตอบไม่ใช่ 17",
            "Es sind nicht 17.",
        ),
        *("答案是17或18。", "答案是3分之1。", "答案是17以上。", "Antwort: mehr als 17"),
    ],
)
def test_negated_or_bounded_number(reply):
    assert read_answer(reply, NUMBER) is None


def test_tables_use_known_keys_and_no_capturing_groups():
    english, *others = load_languages()
    for language in [english, *others]:
        assert set(language) <= {*english, "has_spaces", "group_marks"}
        for key, words in language.items():
            if isinstance(words, str) and not key.endswith(("_mark", "_marks")):
                assert re.compile(words).groups == 0, words
