import pytest
from hypothesis import given as for_any
from hypothesis import settings
from hypothesis import strategies as st

from headway.scoring.marks import mark_reply


def verdict(reply, expected, choices=()):
    return mark_reply(reply, [expected], choices).verdict


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ("1,000", "1000"),
        ("$1000.00", "1000"),
        ("1000", "$1,000"),
        ("**18**.", "18"),
        ("18 dollars", "18"),
        ("The answer is -8.", "-8"),
        ("\u22128", "-8"),
        ("-$5", "-5"),
        (".5", "1/2"),
        ("1,5", "1.5"),
        ("1e3", "1000"),
        ("1000 dollars", "$1,000"),
        ("5 percent", "5%"),
        ("½", "0.5"),
        ("18kg", "18"),
        ("20°C", "20"),
        ("60 km/h", "60"),
        ("(B)", "b"),
        ("B)", "b"),
        ("**Answer:** 42", "42"),
        ('"5"', "5"),
        ("3 months", "3"),
        ('"PARIS!"', "paris"),
        ("New  York.", "new york"),
        ("12 KG", "12.0 kg"),
        ("?", "?"),
    ],
)
def test_equal_answers(given, expected):
    assert verdict(given, expected) == "right"


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ("312", "12"),
        ("One moment please.", "1"),
        ("- 8", "8"),
        ("\u20148", "8"),
        ("-(8)", "8"),
        ("-x", "x"),
        ("A-", "A"),
        ("10²", "102"),
        ("1½", "5.5"),
        ("5 bn", "5"),
        ("5 M", "5"),
        ("$18 cents", "$18"),
        ("5'", '5"'),
        ("5 tenths", "5"),
        ("5 is incorrect", "5"),
        ("[0,1)", "(0,1]"),
        ("(1,2)", "1.20"),
        ("...5", "0.5"),
        ("8", "-8"),
        ("-8", "8"),
        (".5", "5"),
        ("12 or 13", "12"),
        ("not 12", "12"),
        ("12 million", "12"),
        ("1.000", "1000"),
        ("0,500", "500"),
        ("1,2,3", "123"),
        ("12 lb", "12 kg"),
        ("3", "3 blind mice"),
        ("€5", "$5"),
        ("C", "C++"),
        ("C", "C#"),
        ("yes and no", "yes"),
        ("", "0"),
        ("!", "?"),
        ("1/0", "1"),
        ("9" * 5000, "9"),
        ("12345678901234567891", "12345678901234567890"),
    ],
    ids=lambda text: text[:20],
)
def test_different_answers(given, expected):
    assert verdict(given, expected) != "right"


def each(table):
    """From the replies for each expected answer, the pairs."""
    pairs = [(reply, expected) for expected, replies in table.items() for reply in replies]
    return pytest.mark.parametrize(("reply", "expected"), pairs, ids=lambda text: text[-30:])


@each(
    {
        "(B)": [
            *(
                "B",
                "b",
                "B.",
                "**(B)**",
                "[B]",
                "B) Paris",
                "B: Paris",
                "B - Paris",
                "Option B",
                "I think it's B",
            ),
            *("(B) Both A and C", "B is correct.", "The correct option is (B).", "B is the correct answer."),
            "The answer is B because A is too small and (C) is too large.",
            "Answer: B\n\nA. is too small.\nC. is too large.",
            "If the answer is A, nothing fits. So the answer is B. The answer is not C.",
            "B\n\nThe others are too small, or they are too large.",
            "\\boxed{\\text{(B)}}",
            '{"reason": "A is out", "answer": "B"}',
            "<think>The answer is A.</think>B",
            "<answer>B</answer>",
            "The answer is B, not A or C.",
            "Answer: B. I am sure.",
        ],
        "(B) Paris": ["B", "Paris", "(B) Paris."],
        "18": [
            *("eighteen", "18.0", "$18", "\\$18", "$18$", "18 dollars per day", "She makes $18 every day."),
            *("9 * 2 = 18", "x = 18", "18 (9 x 2)", "There are eighteen.", "Final answer 18", "#### **18**"),
            "She sells 9.\n#### 18\n\n#### Explanation\nTwice 9.",
            "#### Step 1\nTwice 9.\n\n## Final Answer\n\n$$\n18\n$$",
            "The final answer is $\\boxed{18}$. I hope it is correct.",
            "The answer is 18. This answer is right, as 18 / 2 = 9.",
            "The answer is 18. Wait, let me check: 9 * 2 = 18. So the answer is correct.",
            "The answer is 18, since she sells 9 or 10 eggs.",
            "**Answer: 18** dollars",
            "Answer:\n```\n18\n```",
            "She sells 9 eggs at $2 each.\n\n**18**",
            "It is not \\boxed{9}. It is \\boxed{18 \\text{ dollars}}, and not \\boxed{20}.",
            "THOUGHT: The answer is 9, doubled.\nACTION: 18",
            "Answer: 18\r\nConfidence: 90%",
        ],
        "1250000": ["1.25 million", "one million two hundred and fifty thousand", "\\boxed{1{,}250{,}000}"],
        "twenty-one": ["21", "Twenty one"],
        "-5": ["minus five", "negative 5", "Answer: -5", "Final answer: - 5"],
        "0.75": ["three quarters", "\\frac34", "$\\dfrac{3}{4}$", "zero point seven five", "0.75 or 3/4"],
        "1.5": ["1½", "1 1/2", "one and a half", "1\\frac{1}{2}"],
        "90^\\circ": ["90", "90 degrees", "\\boxed{90^{\\circ}}"],
        "12 kg": ["It weighs 12 kg.", "12kg"],
        "1969-07-20": [
            "20 July 1969",
            "Sunday, Jul. 20th, 1969",
            "07/20/1969",
            "20.07.1969",
            "On the 20th of July, 1969.",
        ],
        "01/02/1987": ["1/2/1987"],
        "Paris": [
            *(
                "Answer - ignored\nAnswer: Paris",
                "### Answer\nParis",
                "> **Answer:** `Paris`",
                "- Paris",
                "It's Paris.",
            ),
            "The answer is Paris. It lies on the Seine, or near it.",
            "The answer is Paris, which is larger than Lyon.",
            "Answer: Paris\nGood luck",
            "Wrong answer: Lyon\nCorrect answer: Paris\nAnother answer: is not needed.",
            "Paris\n\nIt has been the capital for a long time.",
        ],
        "St. Ives": ["The answer is St. Ives. It is in Cornwall."],
        "the Nile": ["Nile", "The answer is the Nile."],
        "yes": ["Yes, we can.", "Yes. No eggs are missing.", "So the answer is yes."],
        "No": ["no", "No, we are missing flour."],
        "Trick or treat": ["trick or treat", "Answer: Trick or treat!"],
        "right": ["The answer is left. No wait, the answer is right."],
        "> )": ["> )", "So the answer is > ).", "**Answer: > )**", "Answer: `> )`", ">)"],
        "*": ["*", "The answer is *."],
        "2, 3": ["\\boxed{2} and \\boxed{3}", "2,3"],
        "\\left( 3, \\frac{\\pi}{2} \\right)": ["\\boxed{(3,\\dfrac{\\pi}{2})}"],
        "a = 1\nb = 2": ["```python\na = 1\nb = 2\n```", "Answer:\na = 1\nb = 2"],
    }
)
def test_right(reply, expected):
    assert verdict(reply, expected) == "right"


@each(
    {
        "A": [
            *(
                "A or B",
                "(A) or (B)",
                "A/B",
                "A, B",
                "A and B",
                "A & B",
                "A (or B)",
                "A. Wait, C.",
                "A? Maybe B.",
            ),
            *(
                "A\nB",
                "(A) red\n(B) blue",
                "(A) red and (B) blue",
                "A. Actually, it's C.",
                "A. No, C.",
                "A. B. C. D.",
            ),
            "The answer is A, or maybe B.",
            "The answer is B or the answer is A.",
            "The answer is A.\nOn second thought, (C).",
            "The answer is A. No wait, the answer is not A.",
            "The answer is A. Wait, that is wrong.",
            "Answer: A\nAlternative answer: B",
            "\\boxed{B} or \\boxed{A}",
            "Answer:\n- A\n- B",
        ],
        "12": [
            *(
                "12 or 13",
                "13 or 12",
                "12, 13",
                "12; 13; 14",
                "12 and 13",
                "twelve or thirteen",
                "12 (or 13)",
            ),
            *("Either 12 or 13", "12 apples or 13 apples", "12\n13", "x = 12 or x = 13", "\\boxed{12} or 13"),
            "The answer is 12, but it could also be 13.",
            "The answer is 13 or \\boxed{12}",
            "\\boxed{13}, \\boxed{12}",
            "#### 12\nor 13",
        ],
        "Paris": [
            "Lyon or Paris",
            "Paris (or Lyon)",
            "Paris. Lyon. Nice.",
            "Answer: Paris. Or maybe Lyon.",
            "Paris. Wait, Lyon.",
        ],
        "yes": ["yes or no", "Yes and no", "Yes. Actually, no.", "yes/no"],
        "1969-07-20": ["July 20, 1969 or July 21, 1969"],
    }
)
def test_hedged(reply, expected):
    assert verdict(reply, expected) == "hedged"


@each(
    {
        "A": ["The answer is (A). No, wait. The answer is (B).", "A dog", "A+", "Answer: B (A is too small)"],
        "5": [
            "5abc",
            "5x",
            "x5",
            "5^2",
            "\\sqrt{5}",
            "\\frac{5}{2}",
            "5:30",
            "-\\$5",
            "five hundred",
            "5.5",
            "5 + 1",
            "The answer is 5 million.",
        ],
        "Paris": ["Lyon", "Paris, Lyon", "Not Paris", "Answer: Lyon, not Paris.", "Answer:\n- Paris\n- Lyon"],
        "no": ["No idea", "Yes, no doubt."],
        "]": ["] ]", "] )", "[ ]", "The answer is ] ( )."],
        "( )": [") (", "( ) )"],
        "a b c": ["a c b"],
    }
)
def test_wrong(reply, expected):
    assert verdict(reply, expected) == "wrong"


@each(
    {
        "18": [
            *("", "<think>The answer is 18.", "I don't know.", "It is more than 18.", "It is not 18."),
            "She has 9 eggs and makes 18 dollars.",
            "She starts with 18 eggs. Then she eats some.",
            "I first thought of 18 but gave up.",
            "If the answer is 18, she is rich.",
        ],
        "1": ["No one can tell us that.", "1. Count the 9 eggs.\n2. Double that number."],
        "A": ["A is too small and C is too large."],
        "Paris": ["The capital of France is Paris.", "I cannot answer that."],
        "1987-01-02": ["01/02/1987"],
    }
)
def test_unreadable(reply, expected):
    assert verdict(reply, expected) == "unreadable"


@pytest.mark.parametrize(
    ("reply", "marked"),
    [
        ("4", "right"),
        ("The answer is 4.", "right"),
        ("B. 4", "right"),
        ("0", "wrong"),
        ("D. Both A and C", "wrong"),
        ("A. Lincoln", "wrong"),
        ("4 or 0", "hedged"),
        ("B. 0", "hedged"),
    ],
)
def test_a_choice_may_be_named_by_its_text(reply, marked):
    assert verdict(reply, "B", ("0", "4", "A. Lincoln", "Both A and C")) == marked


@each(
    {
        "18": [
            *("Answer: 18 or 20 in total", "18 or 20 depending on tax", "18 (or 20 with tax)", "18 or more"),
            *("18, or 20 if you count Sunday", "Answer: 18 (9 x 2) or 20 with tax", "\\boxed{18} or so"),
            "Answer: 18. It could be 20 if Sunday counts.",
            "Answer: 18, though 20 is also possible.",
            *("Answer: 18, maybe more", "Answer: 18 (20 if you count Sunday)", "18, but 20 with tax"),
        ],
        "B": [
            "Answer: B, or C if friction is ignored",
            *("B, but C is also possible.", "B (C is also correct)", "Answer: B\nC also works."),
        ],
        "Paris": ["Answer: Paris - or Lyon if you mean 1940", "Answer: Paris. Lyon is also possible."],
        "yes": ["Answer: Yes, or no, depending.", "Yes, or maybe not.", "Yes, if it rains; no otherwise."],
    }
)
def test_a_hedge_is_one_whatever_follows_its_second_candidate(reply, expected):
    assert verdict(reply, expected) == "hedged"


@each(
    {
        "18": [
            "Answer: 18\n\nHmm, actually I made an error. The total is 20.",
            "Answer: 18\n\nWait, I forgot the muffins. 9 * 4 = 36.\nSo she makes $36.",
            "Answer: 18\nWait, 9 * 4 = 36. Yes, that is correct.",
            "Answer: 18\nI misread it. She makes 20, not 18.",
            "Answer: 18. Actually, the total is 20.",
            "Answer: 18\nHowever, she also bakes muffins, so the total is 20.",
            "Answer: 18\nMy mistake, it comes to 20.",
            "#### 18\nLet me redo that: she earns 20.",
            "The answer is 18, but that ignores tax, so she pays 20.",
            "Answer: 18\nI don't think the answer is 18.",
        ],
        "B": [
            "The answer is B. But on reflection, C fits better.",
            *("B) Incorrect, since it's too small.", "B) Mars - wrong", "Answer: B\nNo, B is wrong."),
        ],
        "Paris": ["Answer: Paris\nWait, the government had left by then. It sat in Vichy."],
    }
)
def test_an_answer_that_is_taken_back(reply, expected):
    assert verdict(reply, expected) == "hedged"


@each(
    {
        "18": [
            *("I don't think the answer is 18.", "I don\u2019t believe the answer is 18."),
            *("I doubt that 18 is the answer.", "There is no way the answer is 18."),
            "I am not really sure that the answer is \\boxed{18}.",
            "I first thought the answer is 18, but that ignores tax, so she pays 20.",
            *("18 eggs are left, so she earns $36.", "18 eggs are left, which gives $36."),
            "#### 18 eggs per day\nShe earns 36 dollars.",
            "18\n\nThat was the number of eggs. She earns 36 dollars.",
        ],
        "1": ["Answer:\n1. Count the eggs: 16\n2. Sell them for 32", "One moment while I work it out."],
        "B": [
            "It is unlikely that the answer is B.",
            "At first glance the answer is B. But on reflection, C fits better.",
            "Had it asked for mass, the answer would be B.",
        ],
        "yes": ["I can't say the answer is yes."],
    }
)
def test_a_denial_or_the_start_of_the_working_states_no_answer(reply, expected):
    assert verdict(reply, expected) == "unreadable"


@each(
    {
        "18": [
            *("\\boxed{18}\n\nThis is the final answer.", "$\\boxed{18}$ is the final answer."),
            *("The answer is 18.\n\nThis is the correct answer.", "Answer: 18. That is the answer."),
            "The answer is 18.\n\nThe answer is a whole number, as expected.",
            *("There is no doubt that the answer is 18.", "It is not hard to see that the answer is 18."),
            *("Since 20 is not possible the answer is 18.", "If we add them, the answer would be 18."),
            "Answer: 18\nWait, let me check: 18 / 2 = 9. Yes.",
            "Answer: 18\nLet me know if I made a mistake.",
            "Answer: 18\nSorry, I made an error earlier.",
            "Answer: 18\nShe has 16 but eats 7, so 9 are left.",
            *("18\n\nShe sells 9 eggs at $2 each.", "18\nConfidence: 90%", "18 (or $18.00)"),
            "#### 18 dollars\nI hope that this helps.",
        ],
        "1": ["One", "One hour per day", "Answer: 1. It is the only one."],
        "B": [
            "The answer is B. Note that the answer is independent of mass.",
            "Answer: B\n\nIf the question had asked for mass, the answer would be C.",
            "Answer: B\nA - incorrect.\nC is possible, but only without friction.",
            "Answer: B\nNeither A nor C is correct. A is tempting, but that ignores friction.",
            "Answer: B\nIncorrect options: A and C.",
        ],
        "Paris": ["Answer: Paris. Actually, it has been the capital since 987."],
        "no": ["No, that is not correct."],
        "negative": ["Answer: positive. Wait, the answer is negative."],
    }
)
def test_talk_about_an_answer_leaves_it_standing(reply, expected):
    assert verdict(reply, expected) == "right"


@pytest.mark.parametrize(
    ("reply", "expected", "marked"),
    [
        ("50%", "0.5", "right"),
        ("0.5", "50%", "right"),
        ("0.5, or 50%", "1/2", "right"),
        ("150%", "1.5", "right"),
        ("25%", "25", "right"),
        ("12.5 percent", "12.5", "right"),
        ("0.5%", "0.5%", "right"),
        ("0.5%", "0.5", "wrong"),
        ("0.5 per cent", "0.5", "wrong"),
        ("0.5%", "50%", "wrong"),
        ("200%", "2", "wrong"),
    ],
)
def test_percentages(reply, expected, marked):
    assert mark_reply(reply, [expected], question="What percentage is it?").verdict == marked


@pytest.mark.parametrize(
    ("reply", "marked"),
    [("O", "right"), ("Answer: O.", "right"), ("B", "right"), ("N", "wrong"), ("O or N", "hedged")],
)
def test_the_text_of_a_choice_may_be_a_letter(reply, marked):
    assert verdict(reply, "B", ("H", "O", "N")) == marked


# Each is an expected answer, right ways to write it, and wrong answers.
ANSWERS = [
    ("(B)", ["B", "(B)", "(B) 12/25/1937"], ["A", "(C)", "(D) B", "A or B", "B or C", "B, C"]),
    ("18", ["18", "$18", "eighteen", "18.00"], ["-18", "118", "1.8", "18 or 19", "\\sqrt{18}", "18x", "17"]),
    ("-0.5", ["-1/2", "-0.5", "-\\frac{1}{2}"], ["0.5", "1/2", "-5"]),
    ("Paris", ["Paris", "PARIS"], ["Lyon", "not Paris", "Paris or Lyon", "Parisian"]),
    ("the Nile", ["Nile", "The Nile"], ["the Blue Nile", "Niger"]),
    ("no", ["No"], ["Yes", "yes or no", "none"]),
    ("1969-07-20", ["July 20, 1969", "20 Jul 1969"], ["July 21, 1969", "July 20, 1996"]),
    ("] } >", ["] } >"], ["] }", "} >", "] ) >", "] } > >"]),
]
REASONING = [
    "Let us think step by step.",
    "We have 3 * 6 = 18, or about 20.",
    "At first the answer is {decoy}. No, wait.",
    "Perhaps \\boxed{{{decoy}}}? Let me check that.",
    "#### Step 2\n- {decoy} is tempting\n- so is (A)",
    "<think>\nAnswer: {decoy}\n</think>",
    "```python\nprint(1 + 1)\n```",
    "{decoy}",
]
STATEMENTS = [
    "Answer: {}",
    "ANSWER: {}",
    "So the answer is {}.",
    "The correct answer is: {}",
    "**Final answer:** {}",
    "**Final Answer: {}**",
    "**Answer**: {}",
    "> Final answer: {}",
    "- *Answer:* {}",
    "### Final Answer\n\n{}",
    "The final answer is:\n{}",
    "#### {}",
    "```\nAnswer: {}\n```",
]
BOXES = ["\\boxed{{{}}}", "Thus we get $\\boxed{{{}}}$.", "\\[\n\\boxed{{\\text{{{}}}}}\n\\]"]
EMPHASIS = ["{}", "**{}**", "*{}*", "`{}`", '"{}"', "__{}__"]
AFTERWORDS = [
    "",
    "\n",
    "\n\nI hope that this helps!",
    "\n\nI ruled out {decoy} by checking it twice.",
    "\n\nThis is the final answer.",
    "\nNote that the answer is independent of the order.",
    "\n\nIf the question had been another, the answer would be {decoy}.",
    "\nI don't think that {decoy} is the answer.",
]
# Each names an answer without standing by it.
DISOWNINGS = [
    "Answer: {answer}, or {other} if you read it another way",
    "Answer: {answer} (or {other} in some cases)",
    "I don\u2019t think the answer is {answer}.",
    "It is unlikely that the answer is {answer}.",
    "At first glance the answer is {answer}. But it is not so.",
    "Answer: {answer}\n\nHmm, I made an error. It comes to {other}.",
    "The answer is {answer}.\nWait, I forgot something.",
]


@st.composite
def wrapped(draw, right):
    """A reply whose last stated answer is right or not, while its reasoning names the opposite."""
    expected, rights, wrongs = draw(st.sampled_from(ANSWERS))
    answer, decoy = (draw(st.sampled_from(own)) for own in ((rights, wrongs) if right else (wrongs, rights)))
    statement = draw(st.sampled_from(STATEMENTS if answer.startswith(("]", "}")) else STATEMENTS + BOXES))
    if statement not in BOXES:
        answer = draw(st.sampled_from(EMPHASIS)).format(answer)
    before = [line.format(decoy=decoy) for line in draw(st.lists(st.sampled_from(REASONING), max_size=4))]
    reply = draw(st.sampled_from(["\n", "\n\n", "\r\n"])).join([*before, statement.format(answer)])
    return reply + draw(st.sampled_from(AFTERWORDS)).format(decoy=decoy), expected


@settings(max_examples=500)
@for_any(wrapped(right=True))
def test_wrapping_keeps_a_right_answer_right(case):
    assert verdict(*case) == "right"


@settings(max_examples=500)
@for_any(wrapped(right=False))
def test_no_wrapping_makes_a_wrong_answer_right(case):
    assert verdict(*case) != "right"


@pytest.mark.parametrize("disowning", DISOWNINGS)
@pytest.mark.parametrize(("expected", "rights", "wrongs"), ANSWERS)
def test_a_right_answer_that_is_disowned_is_not_right(disowning, expected, rights, wrongs):
    for answer in rights:
        assert verdict(disowning.format(answer=answer, other=wrongs[0]), expected) != "right"
