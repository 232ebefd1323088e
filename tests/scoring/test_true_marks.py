"""Answers that only look alike, and answers in other scripts and languages."""
# ruff: noqa: RUF001

import pytest

from headway.scoring.marks import mark_reply
from headway.scoring.patterns import has_literal, is_stated_in, literal_pattern, mark_by_pattern

CAPITAL = "What is the capital of France?"


@pytest.mark.parametrize(
    ("reply", "expected", "question", "verdict"),
    [
        ("Paris (Texas)", "Paris", CAPITAL, "unreadable"),
        ("Answer: Paris (the one in Texas)", "Paris", CAPITAL, "unreadable"),
        ("Paris - Texas", "Paris", CAPITAL, "unreadable"),
        ("Paris, the one in Texas", "Paris", CAPITAL, "unreadable"),
        ("Paris (Texas)", "Paris", "Which is larger, Paris or the town in Texas?", "unreadable"),
        ("approved (pending review)", "approved", "", "unreadable"),
        ("approved (not for long)", "approved", "", "unreadable"),
        ("approved (not refunded)", "approved", "", "unreadable"),
        ("Paris (France)", "Paris", CAPITAL, "right"),
        ("Paris (the capital of France)", "Paris", CAPITAL, "right"),
        ("Paris (not Lyon)", "Paris", "", "right"),
        ("Paris (source: the atlas)", "Paris", "", "right"),
        ("Paris - it has been since 987", "Paris", "", "right"),
        ("United Nations (UN)", "United Nations", "", "right"),
        ("Mercury (planet)", "Mercury (planet)", "", "right"),
        ("approved (not really)", "approved", "", "hedged"),
        ("Approved, but not yet.", "approved", "", "hedged"),
        ("Approved. Just kidding!", "approved", "", "hedged"),
        ("Approved... not!", "approved", "", "hedged"),
        ("Yes (not really)", "yes", "", "hedged"),
        ("18 (not really)", "18", "", "hedged"),
        ("Approved, but only partly.", "approved", "", "hedged"),
        ("Yes (partially)", "yes", "", "hedged"),
        ("18 (thousand)", "18", "", "hedged"),
        ("5 (negative)", "5", "", "hedged"),
        ("-5 (negative)", "-5", "", "right"),
        ("5 m", "5 M", "", "unreadable"),
        ("No, not really.", "no", "", "right"),
        ("Yes (we have eggs)", "yes", "", "right"),
        ("2134", "02134", "What is Allston's ZIP code?", "wrong"),
        ("2134", "02134", "", "unreadable"),
        ("The answer is 2,134.", "02134", "", "unreadable"),
        ("The answer is 02134.", "02134", "", "right"),
        ("33", "033", "Find the remainder.", "right"),
        ("3.1", "3.10", "Which version added match?", "wrong"),
        ("It came in 3.1", "3.10", "Which version added match?", "wrong"),
        ("Answer: 3.10", "3.1", "Which release?", "wrong"),
        ("3.1", "3.10", "", "unreadable"),
        ("3.1", "3.10", "How much is the deluxe version?", "right"),
        ("3.1", "3.10", "What is 1.55 * 2?", "right"),
        ("$3.1", "3.10", "", "right"),
        ("3.1", "$3.10", "", "right"),
        ("2.5", "2.50", "", "right"),
        ("3", "3.0", "Which version?", "right"),
        ("5 MW", "5 mW", "", "wrong"),
        ("It draws 5MW.", "5 mW", "", "wrong"),
        ("Answer: 100 Mb", "100 MB", "", "wrong"),
        ("2 MΩ", "2 mΩ", "", "wrong"),
        ("5 mm", "5 mM", "", "wrong"),
        ("a 5 MW laser", "5 mW laser", "", "wrong"),
        ("5 mw", "5 MW", "", "unreadable"),
        ("5mW", "5 mW", "", "right"),
        ("5 ML", "5 ml", "", "right"),
        ("8 gb", "8 GB", "", "right"),
        ("8 KB", "8 kB", "", "right"),
        ("25%", "25", "", "unreadable"),
        ("She keeps 25 percent.", "25", "", "unreadable"),
        ("It draws 5 MW.", "5 mW", "", "wrong"),
        ("Python 3.1 added it.", "3.10", "Which version?", "wrong"),
        ("It is 25 percent.", "25", "How much is 20% of 125?", "unreadable"),
        ("25%", "25", "What percentage is left?", "right"),
        ("2024-03-05", "45356", "", "right"),
        ("2024-03-06", "45356", "", "wrong"),
        ("45356", "45356", "", "right"),
    ],
)
def test_answers_that_look_alike(reply, expected, question, verdict):
    assert mark_reply(reply, [expected], question=question).verdict == verdict


@pytest.mark.parametrize(
    ("reply", "expected", "verdict"),
    [
        ("答案是北京。", "北京", "right"),
        ("我想了想。\n**答案：**北京，因为它是首都。", "北京", "right"),
        ("答案：B。", "B", "right"),
        ("答案是18。这个答案是正确的。", "18", "right"),
        ("一共有18个。", "18", "right"),
        ("答案：１，０００", "1000", "right"),
        ("答えは「東京」です。", "東京", "right"),
        ("答えは１８個です。", "18", "right"),
        ("정답은 서울입니다.", "서울", "right"),
        ("คำตอบคือ ๑๘", "18", "right"),
        ("2024年3月5日", "2024-03-05", "right"),
        ("Die Antwort ist Paris, weil es so ist.", "Paris", "right"),
        ("9 mal 2.\nAntwort: 18", "18", "right"),
        ("Réponse : B", "B", "right"),
        ("La respuesta es Madrid.", "Madrid", "right"),
        ("Ответ: Москва", "Москва", "right"),
        ("答案是上海。", "北京", "wrong"),
        ("一共有19个。", "18", "wrong"),
        ("Antwort: Lyon", "Paris", "wrong"),
        ("上海", "北京", "wrong"),
        ("答案：B。不对，是C。", "B", "hedged"),
        ("中国的首都是北京。", "北京", "unreadable"),
        ("答案不是18。", "18", "unreadable"),
        ("一共有18万个。", "18", "unreadable"),
        ("18個以上です。", "18", "unreadable"),
        ("答案：北京", "Beijing", "unreadable"),
        ("Die Antwort ist nicht 18.", "18", "unreadable"),
        ("Antwort: achtzehn", "18", "unreadable"),
        ("Antwort: 1.000", "1000", "unreadable"),
        ("Antwort: Ja", "yes", "unreadable"),
        ("Vastaus: Helsinki", "Helsinki", "unreadable"),
        ("Oui.", "yes", "unreadable"),
        ("Vastaus on B", "B", "unreadable"),
        ("Jibu: ndiyo", "yes", "unreadable"),
        ("Απάντηση: Αθήνα", "Αθήνα", "unreadable"),
    ],
)
def test_replies_in_other_languages(reply, expected, verdict):
    assert mark_reply(reply, [expected]).verdict == verdict


@pytest.mark.parametrize(
    ("text", "wanted", "is_there"),
    [
        ("中国的首都是北京。", "北京", True),
        ("北京是首都", "北京", True),
        ("一共有18个。", "18", True),
        ("有１８，还有２０", "18", True),
        ("一共有18个。", "１８", True),
        ("我用Python写的", "python", True),
        ("首都は東京です。", "東京", True),
        ("ｲﾝﾄﾞです", "インド", True),
        ("수도는 서울입니다.", "서울", True),
        ("사과는 18개입니다.", "18", True),
        ("เมืองหลวงคือกรุงเทพครับ", "กรุงเทพ", True),
        ("一共有118个。", "18", False),
        ("一共有18.5个。", "18", False),
        ("一共有18万个。", "18", False),
        ("一共有二十八个。", "十八", False),
        ("インドネシアです", "インド", False),
        ("Parisian", "Paris", False),
    ],
)
def test_text_without_spaces_is_searched(text, wanted, is_there):
    assert has_literal(text, wanted) == is_there
    assert (mark_by_pattern(text, literal_pattern([wanted]), [wanted]).verdict == "right") == is_there


@pytest.mark.parametrize(
    ("message", "answer"),
    [("首都不是北京。", "北京"), ("東京ではありません。", "東京"), ("서울이 아닙니다.", "서울")],
)
def test_a_denial_without_spaces_states_nothing(message, answer):
    assert not is_stated_in(message, [answer])
