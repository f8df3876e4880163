"""Answers in plain text: options, expressions, a few words, queries. Every reply here is model-labelled."""

import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ipm.answers.reader import can_vote, read_answer
from ipm.tasks.task import TYPED_FORMS, JsonContract, TextContract

METALS = TextContract(form="choice", options=("Tin", "Mercury", "A soft alloy", "Tin and lead"))
FORMS = {form: TextContract(form=form) for form in ("math", "short", "sql", "free")} | {"choice": METALS}


@pytest.mark.parametrize(
    "reply",
    [
        *(
            "B",
            "b",
            "(B)",
            "B.",
            "B)",
            "[B]",
            "**B**",
            "B. Mercury",
            "(b) mercury",
            "Mercury",
            "mercury.",
            "B: Mercury",
        ),
        *(
            "Answer: B",
            "ANSWER: $B$",
            "Answer:\n\nB",
            "Answer: Mercury",
            "答案\uff1aB",
            "<answer>B</answer>",
            "Option B",
        ),
        *('{"answer": "B"}', '{"answer": "Mercury"}', '{"answer": ["B"]}', "```\nB\n```", "\\boxed{\\textbf{(B)}}"),
        "The correct answer is **B) Mercury**.",
        "The correct option is B.",
        "The best answer is B, as tin melts at 232 C.",
        "The answer is B, not A.",
        "The answer is B. A soft alloy would not flow.",
        "The answer is (B), and (A) is wrong.",
        "The answer is Mercury, because it melts early.",
        "The answer is Mercury (B).",
        "The answer is A. Wait, that is solid. The answer is B.",
        "The answer is (B). The other answer choices are solid.",
        "B. Mercury\n\nIt melts at -39 C.",
        "It melts at -39 C.\n\nB",
        "A) Tin is solid.\nB) Mercury is liquid.\nC) This is solid.\n\nB",
        "A) Tin is solid.\nB) Mercury flows.\nSo B is correct.",
        "Only one metal flows, and that is **Mercury**.",
        "The metal that flows is mercury.",
        "I would choose option B.",
        "<think>The answer is A.</think>B",
    ],
)
def test_an_option_is_found_by_its_letter_or_its_text(reply):
    assert read_answer(METALS, reply).value == "B"


@pytest.mark.parametrize(
    ("reply", "letter"),
    [
        ("A soft alloy", "C"),
        ("The answer is a soft alloy.", "C"),
        ("Answer: Tin and lead", "D"),
        ("It is tin and lead.", "D"),
    ],
)
def test_an_options_text_is_not_taken_for_a_letter_or_a_shorter_option(reply, letter):
    assert read_answer(METALS, reply).value == letter


@pytest.mark.parametrize(
    "reply",
    [
        *(
            "",
            "E",
            "A or B",
            "A, B",
            "B/A",
            "(A) and (B)",
            "A\nB",
            "Tin or Mercury",
            "B. Tin",
            '{"answer": ["A", "B"]}',
        ),
        "The answer is B or maybe A.",
        "The answer is (B) Mercury or (A) Tin.",
        "The answer is Mercury or Tin.",
        "The answer is either A or B.",
        "The answer is not B.",
        "The answer is B. No: the answer is none of these.",
        "\\boxed{A} or \\boxed{B}",
        "A metal that flows is hard to name.",
        "It is not mercury.",
        "(B) is wrong.",
        "Is it (B)?",
        "(A) Tin\n(B) Mercury\n(C) A soft alloy\n(D) Tin and lead",
        '{"answer": "B',
    ],
)
def test_a_hedge_or_a_denial_names_no_option(reply):
    assert read_answer(METALS, reply).value is None


def test_options_that_are_numbers():
    numbers = TextContract(form="choice", options=("30", "3", "1/2", "-3"))
    replies = ["3", "The answer is 3.", "Answer: 0.5", "\\boxed{\\frac{1}{2}}", "-3", "So there are 30 in all.", "300"]
    assert [read_answer(numbers, reply).value for reply in replies] == ["B", "B", "C", "C", "D", "A", None]


@pytest.mark.parametrize(
    ("form", "alike", "other"),
    [
        ("choice", ["(B)", "B. Mercury", "The answer is mercury."], "A"),
        ("math", ["2/7", "\\boxed{\\frac{2}{7}}", "The answer is $\\dfrac{4}{14}$.", '{"answer": "\\frac27"}'], "7/2"),
        ("math", ["\\boxed{3\\sqrt{2}}", "3√2", "Answer: 3 \\sqrt2", "3sqrt(2)"], "2\\sqrt{3}"),
        ("math", ["\\boxed{\\frac{\\pi}{2}}", "pi/2", "Answer: \\(\\pi / 2\\)"], "2/\\pi"),
        ("math", ["x^2 + 1", "\\boxed{1+x^{2}}"], "x^2 - 1"),
        ("math", ["\\boxed{5\\text{ cm}}", "The answer is 5 apples.", "It comes to **5** in all."], "5x"),
        ("math", ["\\boxed{\\left( 1, 2 \\right)}", "(1,2)"], "[1,2)"),
        ("short", ["The Nile", "Answer: nile.", '{"answer": "Nile"}', "It is the **Nile** that is longest."], "Niger"),
        (
            "sql",
            ["select a from t;", "So:\n```sql\nSELECT a\nFROM t -- all\n```", "Use `SELECT a FROM t` here."],
            "select b",
        ),
    ],
)
def test_equal_answers_are_one_vote(form, alike, other):
    votes = {read_answer(FORMS[form], reply).canonical for reply in alike}
    assert len(votes) == 1 and votes.isdisjoint([None, read_answer(FORMS[form], other).canonical])
    assert can_vote(FORMS[form]) and not can_vote(FORMS["free"])


@pytest.mark.parametrize(
    ("form", "obeys", "misses"),
    [
        ("choice", ["B", "(B)", "Answer: B"], ["B. Mercury", "The answer is B."]),
        ("math", ["\\boxed{1/2}", "Answer: 1/2", "$\\boxed{x}$"], ["So we get \\boxed{1/2}."]),
        ("short", ["Nile", "Answer: Nile"], ["The answer is Nile.", '{"answer": "Nile"}']),
        ("sql", ["SELECT 1;"], ["```sql\nSELECT 1\n```"]),
    ],
)
def test_format(form, obeys, misses):
    assert [read_answer(FORMS[form], reply).format_ok for reply in obeys + misses] == [*map(bool, obeys)] + [
        False
    ] * len(misses)


@pytest.mark.parametrize(
    ("form", "reply"),
    [
        ("choice", "The answer is B"),
        ("choice", "The answer is B.\nWait, tin"),
        ("math", "\\boxed{1}, or rather \\boxed{\\frac{1}{"),
        ("math", "The answer is 12"),
        ("short", "The Ni"),
        ("sql", "```sql\nSELECT a FROM t"),
    ],
)
def test_an_answer_ended_by_the_token_limit_is_none(form, reply):
    assert read_answer(FORMS[form], reply, cut_off=True).value is None


PIECES = [
    *"{}[]()\"'`\\:,;=*$#\n\r \0\ud800√/-.07aABx",
    *["Answer:", "the answer is ", "\\boxed{", "\\frac", "#### ", "```", " or ", '{"answer":', "**", "Mercury", "(B)"],
    *["SELECT ", "--", "/*", "[THINK]", "analysis", "<|channel|>", "option ", "万", "答案", "\\text{", "^", "\\("],
]
TEXTS = st.lists(st.sampled_from(PIECES), max_size=12).map("".join)
TYPED = [TextContract(form=form, options=("Tin", "Lead")) for form in TYPED_FORMS]
CONTRACTS = [*FORMS.values(), *TYPED, JsonContract(schema={"properties": {"answer": {"type": ["number", "string"]}}})]


@given(st.lists(TEXTS, min_size=6, max_size=6), st.booleans())
def test_any_text_can_be_read(texts, cut_off):
    for text in texts:
        for contract in CONTRACTS:
            answer = read_answer(contract, text, cut_off=cut_off)
            assert (answer.value is None) == (answer.canonical is None)
            assert answer.value is not None or not answer.format_ok


def steps(contract, text):
    """The calls that reading makes. Time within one regular expression is measured by benchmarks/reading.py."""
    count = 0

    def note(*_):
        nonlocal count
        count += 1

    sys.setprofile(note)
    try:
        read_answer(contract, text)
    finally:
        sys.setprofile(None)
    return count


@pytest.mark.slow
@given(st.lists(st.sampled_from(PIECES), min_size=1, max_size=3).map("".join), st.sampled_from(CONTRACTS))
def test_reading_takes_steps_in_proportion_to_the_reply(piece, contract):
    short, long = (steps(contract, piece * (size // len(piece))) for size in (6000, 24_000))
    assert long <= 6 * short + 2000
