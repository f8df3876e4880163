"""Answers compared as their column's type, and marks that are unsure. Every reply here is model-labelled."""

import datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ipm.answers.types import TYPES, date_in, literal_in
from ipm.core.messages import Reply
from ipm.errors import InputError
from ipm.scoring.scorers.judged import verdict_in
from tests.support.marking import imported

RIGHT, WRONG, LIKELY_RIGHT, LIKELY_WRONG = (1, False), (0, False), (1, True), (0, True)
METALS = {"choices": ["Tin", "Mercury", "Iron"], "answer": "B"}

MARKS = [
    ("In what year did people land on the Moon?", 1969, {"1969 BC": LIKELY_WRONG, "In 1969.": RIGHT}),
    ("How warm was it?", 5, {"Answer: 5 below zero": LIKELY_WRONG, "Answer: 5 more or less": LIKELY_WRONG}),
    ("How warm was it?", -5, {"Answer: 5 below zero": LIKELY_RIGHT}),
    ("What was the profit?", 40, {"$40 loss": LIKELY_WRONG, "Answer: $40 profit": RIGHT, "40 shortfall": LIKELY_RIGHT}),
    ("What was the loss?", 40, {"$40 loss": RIGHT, "Answer: a loss of $40": RIGHT}),
    ("How many metres is it?", 5, {"5 km": LIKELY_WRONG, "5 m": RIGHT, "\\boxed{500} cm": RIGHT, "6 m": WRONG}),
    ("It is 5 km. Give that in metres.", 5000, {'{"answer": "5 km"}': RIGHT, "Answer: 5000 in all": RIGHT}),
    (
        "How many legs has a spider?",
        8,
        {
            **dict.fromkeys(("eight", "Answer: Eight legs", "A spider has 8 legs.", "A spider has eight legs."), RIGHT),
            **dict.fromkeys(("Answer: 8 or 6", "Let me see. It has 8, on both sides.", "Huit."), LIKELY_WRONG),
            **dict.fromkeys(("nine", "Answer: 6 or 7", "I don't know.", "", "8? No.\nAnswer: 6"), WRONG),
        },
    ),
    ("Wie viel kostet es?", 70000, {"Answer: 70.000": LIKELY_WRONG, "La respuesta es 70.000": RIGHT}),
    ("How many apples?", "9 (apples)", {"9": RIGHT, "Answer: nine apples": RIGHT, "Answer: 90": WRONG}),
    ("Which book is it?", "3 Musketeers", {"3": LIKELY_WRONG}),
    (
        "What is the capital of Italy?",
        "Rome",
        {
            **dict.fromkeys(("The capital of Italy is Rome.", "Rome is the capital.", "Rome, Italy"), RIGHT),
            **dict.fromkeys(("My best guess is Rome.", "Rome, Georgia"), LIKELY_RIGHT),
            **dict.fromkeys(("Rome or Milan", "It is not Rome.", "Rome fell to Milan."), LIKELY_WRONG),
            **dict.fromkeys(("The capital of Italy is Milan.", "Rome fell.\nAnswer: Milan"), WRONG),
        },
    ),
    (
        "Which is larger, Rome or Milan?",
        "Rome",
        {"Rome, Milan": LIKELY_WRONG, "Milan is larger than Rome": LIKELY_WRONG},
    ),
    ("Who wrote Hamlet?", "Shakespeare", {"Shakespeare wrote Hamlet.": RIGHT, "Shake speare": LIKELY_WRONG}),
    ("When?", "2021-03-05", {"Answer: a week from 5 March 2021": LIKELY_RIGHT, "Friday, 5 March 2021": RIGHT}),
    ("Is it?", "yes", {"Yes, and it always was.": RIGHT, "Yes, and also no.": LIKELY_WRONG, "No, not yes.": WRONG}),
    ("How long is it?", "5 cm", {"50 mm": RIGHT, "5": LIKELY_RIGHT, "5 kg": WRONG, "It is 5 cm long.": RIGHT}),
    ("When?", "5 March 2021", {"It was on March 5th, 2021.": RIGHT, "03/05/2021": LIKELY_WRONG, "2021-05-03": WRONG}),
    ("What does it return?", "(1, 'a')", {'Answer: `(1.0, "a")`': RIGHT, "[1, 'a']": WRONG, "(True, 'a')": WRONG}),
    ("What does it return?", "'5'", {'{"answer": "5"}': LIKELY_RIGHT, "5": WRONG, "assert f(2) == '5'": RIGHT}),
    ("What does it return?", "''", {'{"why": "It is empty.", "answer": ""}': RIGHT, "Answer: ' '": WRONG}),
    ("Write it in upper case.", "OAK", {"Answer: OAK.": RIGHT, "Answer: Oak": WRONG}),
    ("Which flows?", METALS, {'{"choice": "B"}': RIGHT, "Mercury does not flow.": LIKELY_WRONG, "A": WRONG}),
    ("Which flows?", METALS, {"Answer: B\n\nOops, I meant C.": LIKELY_RIGHT, "Answer: B\n\nA is wrong.": RIGHT}),
    (
        "How many apples were sold?",
        12,
        {
            "Answer: 12\n\nCorrection: it should be 13.": LIKELY_RIGHT,
            "Answer: 12\n\nWait, I miscounted. It is actually 13.": LIKELY_RIGHT,
            "Answer: 12\n\nOops, 12 is too low.": LIKELY_RIGHT,
            "Answer: 13\n\nCorrection: it should be 12.": LIKELY_WRONG,
            "Answer: 13\n\nWait, I miscounted.\n\nAnswer: 12": RIGHT,
            "Answer: 12\n\nWait, is it 13? No.\n\nAnswer: 12": RIGHT,
            "Answer: 12\n\nThere were 15, but 3 had to wait. Let me know if you need more.": RIGHT,
            "Answer: 13\n\nThat is 12 and 1 more.": WRONG,
            "Answer: 12%": LIKELY_RIGHT,
        },
    ),
    ("When?", "2024-03-05", {"Answer: 2024-03-05\n\nWait, it is actually 2024-03-04.": LIKELY_RIGHT}),
    ("When?", "2024-03-05", {"Answer: 2024-03-04\n\nSorry, make that 2024-03-05.": LIKELY_WRONG}),
    ("What is it?", "\\frac{1}{2}", {"\\boxed{\\frac{1}{2}}\n\nHmm, I forgot to double it.": LIKELY_RIGHT}),
    (
        "How long does it take?",
        "90 min",
        {
            **dict.fromkeys(("Answer: 1 hour 30 minutes", "1h30m", "It takes 1 h 30 min.", "1:30"), LIKELY_WRONG),
            **{"Answer: 1 hour and a half": LIKELY_WRONG, "1.5 hours": RIGHT, "2 hours": WRONG, "80": WRONG},
        },
    ),
    ("What does it cost?", "$1,200", {"Answer: $1.2k": LIKELY_WRONG, "$1.2 k": LIKELY_WRONG, "$1,300": WRONG}),
    ("What does it cost?", "$1,200", {"Answer: CA$1,200": LIKELY_RIGHT, "CAD 1200": LIKELY_RIGHT, "US$1,200": RIGHT}),
    ("What was the profit?", "$1,200", {"Answer: ($1,200)": LIKELY_RIGHT}),
    ("What does it cost?", 1200, {"Answer: $1.2k": LIKELY_WRONG, "Answer: $1,200": RIGHT}),
    ("What is the rate?", "25%", {"Answer: 0.25": LIKELY_RIGHT, "Answer: 0.25%": WRONG, "0.3": WRONG}),
    (
        "What is the dose?",
        "250 mg",
        {**dict.fromkeys(("250 Mg", "Answer: 250 Mg", "The dose is 250 Mg."), LIKELY_WRONG), "0.25 g": RIGHT},
    ),
    ("What is its output?", "5 MW", {"5 mW": LIKELY_WRONG, "5000 kW": RIGHT, "6 mW": WRONG}),
    ("How far is it?", "5 km", {"5 KM": RIGHT, "5 Km": RIGHT}),
    ("What is taken?", "250 mg daily", {"250 Mg daily": LIKELY_WRONG, "250 mg Daily": RIGHT}),
    ("What is taken?", {"dose": "250 mg"}, {'{"dose": "250 Mg"}': LIKELY_WRONG}),
    ("What is taken?", {"pill": {"dose": "250 mg"}}, {'{"pill": {"dose": "250 Mg"}}': WRONG}),
    ("What is the dose?", "250 \\text{ mg}", {"\\boxed{250 \\text{ Mg}}": LIKELY_WRONG}),
    ("What percentage is left?", 12, {"Answer: 12%": RIGHT}),
    (
        "How many pens are in 6 boxes of 7?",
        42,
        {
            "Answer: 42\n\nNo wait, it's 48.": LIKELY_RIGHT,
            "Answer: 48\n\nNo wait, it's 42.": LIKELY_WRONG,
            "Answer: 42\nOh wait, that can't be.": LIKELY_RIGHT,
            "Answer: 42\nWait no it's 48": LIKELY_RIGHT,
            "Answer: 42\n\nHowever, since one box is empty, the total is 35.": LIKELY_RIGHT,
            "Answer: 42\n\nLooking at it again, I count forty-eight.": LIKELY_RIGHT,
            "The answer is 42. Yet 35 fits better.": LIKELY_RIGHT,
            "Answer: 42\n\nHowever, one box is empty.\nSo the total is 35.": LIKELY_RIGHT,
            "The answer is 42, but 48 is right.": LIKELY_RIGHT,
            "Answer: 42\nNope, 48.": LIKELY_RIGHT,
            "Answer: 42\nNo pens are left in the 6 boxes.": RIGHT,
            "Some say the answer is 42, but I disagree.": LIKELY_RIGHT,
            "Answer: 42\n\nHowever you count them, there are 42.": RIGHT,
            "Answer: 42\n\nBut do check the boxes.": RIGHT,
            "It looks like 48. However, there are 6 boxes.\nAnswer: 42": RIGHT,
        },
    ),
    (
        "Which flows?",
        METALS,
        {
            "Answer: B\n\nOn reflection, C fits better.": LIKELY_RIGHT,
            "Answer: C\n\nHowever, Mercury is the liquid.": LIKELY_WRONG,
            "Answer: B\n\nHowever, I would not touch it.": RIGHT,
        },
    ),
    ("When?", "2021-03-05", {"Answer: 2021-03-05\nHowever, it was 2021-05-03.": LIKELY_RIGHT}),
    ("Where?", "Rome", {"Answer: Rome\n\nThen again, Milan fits better.": LIKELY_RIGHT}),
    ("What is Italy's capital?", "Rome", {"Answer: Rome\n\nHowever, Italy has had others.": RIGHT}),
    ("Rome or Milan?", "Rome", {"Answer: Rome\n\nHowever, Milan fits better.": LIKELY_RIGHT}),
    ("Is it?", "yes", {"Answer: yes\n\nHowever, the premise fails, so no.": LIKELY_RIGHT}),
    (
        "How many metres is it?",
        5000,
        dict.fromkeys(("5000 m²", "5000 square metres", "5000 m/s", "5000 metres per second"), LIKELY_RIGHT),
    ),
    ("How many metres is the track?", 5000, {"$5000": LIKELY_RIGHT, "$5000$": RIGHT}),
    ("How many miles does she run each day?", 5, {"5 miles per day": RIGHT}),
    ("How many dollars?", 1250, {"€1250": LIKELY_RIGHT, "£1250": LIKELY_RIGHT, "$1250": RIGHT}),
    ("It was €1,000. And now?", 1250, {"€1250": RIGHT, "$1250": LIKELY_RIGHT, "1250 dollars": LIKELY_RIGHT}),
    ("How many pounds does it cost?", 1250, {"£1250": RIGHT}),
    ("How warm was it?", -5, {"minus five": LIKELY_WRONG, "Answer: negative 5": LIKELY_WRONG, "five": WRONG}),
    ("What is the chance?", 0.25, {"one quarter": LIKELY_WRONG, "Answer: 1 fourth": LIKELY_WRONG}),
    ("How many quarters has she?", 7, {"5 quarters": WRONG}),
    ("How hot?", "100 °C", {"100 C": RIGHT, "212 F": RIGHT, "100 F": WRONG, "100 degrees": LIKELY_WRONG}),
    ("How long?", "90 min", {"90 m": LIKELY_WRONG, "90 kg": WRONG}),
    (
        "How warm?",
        "30^\\circ\\text{C}",
        {"\\boxed{30^\\circ\\text{F}}": WRONG, "\\boxed{30\\text{ degrees Celsius}}": RIGHT, "30^\\circ": RIGHT},
    ),
    ("How large?", "12\\text{ cm}^2", dict.fromkeys(("12 cm²", "12\\text{ sq cm}", "12\\text{ square cm}"), RIGHT)),
    ("How fast?", "60\\text{ km per hour}", {"60\\text{ miles per hour}": WRONG, "60\\text{ km/h}": RIGHT}),
]


@pytest.mark.parametrize(("question", "answer", "marks"), MARKS, ids=[f"{each[1]}"[:20] for each in MARKS])
def test_a_mark_and_whether_it_is_sure(tmp_path, question, answer, marks):
    _, grader = imported(tmp_path, [{"question": question, **(answer if answer is METALS else {"answer": answer})}])
    scores = {reply: grader.score("1", reply) for reply in marks}
    assert {reply: (score.quality, score.unsure) for reply, score in scores.items()} == marks


@pytest.mark.parametrize(("scorer", "unsure"), [("f1", True), ("json", True), ("contains", False)])
def test_an_answer_that_is_taken_back_is_unsure_unless_the_whole_reply_is_marked(tmp_path, scorer, unsure):
    _, grader = imported(tmp_path, [{"question": "Where?", "answer": "Oslo"}], scorer=scorer)
    scores = [grader.score("1", f'{{"answer": "Oslo"}}{more}') for more in ("", "\n\nWait, I misread the map.")]
    assert [(score.quality, score.unsure) for score in scores] == [RIGHT, (1, unsure)]


@pytest.mark.slow
def test_small_powers_differ(tmp_path):
    _, grader = imported(tmp_path, [{"problem": "Q?", "answer": "2^{-60}"}])
    assert [grader.score("1", f"\\boxed{{{each}}}").quality for each in ("4^{-30}", "2^{-61}", "0")] == [1, 0, 0]


@pytest.mark.parametrize("tail", ["\\mathrm{i}", "\\mathrm{e}", " \\text{ dozen}", " \\text{ squared}"])
def test_a_factor_in_words_is_no_unit(tmp_path, tail):
    _, grader = imported(tmp_path, [{"question": "How many?", "answer": "12"}], scorer="math")
    score = grader.score("1", f"\\boxed{{12{tail}}}")
    assert (score.quality, score.unsure) == LIKELY_WRONG


def column(*answers, question="Q"):
    return [{"question": f"{question} {number}?", "answer": answer} for number, answer in enumerate(answers)]


@pytest.mark.parametrize(
    ("rows", "asked", "reply"),
    [
        (column("025", "204"), "<number>", "25"),
        (column("025", "204", question="Which area code"), "<text>", "025"),
        (column("+6.50", "3"), "<number>", "6.5"),
        (column("(12)", "3"), "<number>", "-12"),
        (column("\uff12.5", "3-"), "<number>", "2.5"),
        (column("5\u00a0cm", "3 m"), "with its unit", "50 mm"),
        (column([39.0], [7.0]), "<number>", "39"),
        (column("03/05/2021", "25/12/2021"), "YYYY-MM-DD", "May 3, 2021"),
        (column("03/05/2021", "12/25/2021"), "YYYY-MM-DD", "March 5, 2021"),
        (column("1/1/2021", "2/2/2021"), "YYYY-MM-DD", "2021-01-01"),
        (column("25/12/2021", "12/25/2021"), "YYYY-MM-DD", "2021-12-25"),
        (column("1/2/20", "3/15/21"), "YYYY-MM-DD", "2020-01-02"),
        (column("15-Mar-98", "2-Jan-20"), "YYYY-MM-DD", "1998-03-15"),
        (column("1.2.10", "3.11.12"), "<text>", "1.2.10"),
        (column("Y", "N"), "yes or no", "Yes, it is."),
        (column("n", "yes"), "yes or no", "N"),
        (column("T", "F"), "true or false", "True"),
        (column("n", "n"), "<text>", "n"),
        (column(44260, 43667, question="How many were left when"), "<number>", "44260"),
        (column("Yes", "no"), "yes or no", "Yes, it is."),
        (column("25%", "$18", "3"), "with its unit", "25 percent"),
        (column("3D", "4K"), "<text>", "3d"),
        (column("b'a'", "{1: None}", "[]"), "Python literal", 'b"a"'),
        (column("NaCl", "CoO"), "letter case", "NaCl"),
    ],
)
def test_the_whole_column_decides_what_the_prompt_asks_for(tmp_path, rows, asked, reply):
    made, grader = imported(tmp_path, rows)
    assert asked in made.first_task[-1]["content"] and grader.score("1", reply).quality == 1


@pytest.mark.parametrize("stray", ["n/a", "NaN", "2,5"])
def test_a_stray_value_among_numbers_is_named(tmp_path, stray):
    with pytest.raises(InputError, match=f'line 3: "{stray}" is no number'):
        imported(tmp_path, column(1, 2.5, stray, 4))


def test_text_among_numbers_and_dates_that_became_numbers_are_named(tmp_path):
    assert "line 2: text among numbers" in imported(tmp_path, column(1, "about 2", 3, 4))[0].warnings[0]
    with pytest.raises(InputError, match="count of days"):
        imported(tmp_path, column(44260, 43667, question="When was"))


@pytest.mark.parametrize(
    "dates",
    [("3/5/2021", "1/2/2020"), ("05.03.2021", "2020-01-02"), ("3/5/21",), ("3/5/2021", "25/1/2020", "1/25/2020")],
)
def test_a_date_that_could_be_two_days_is_refused(tmp_path, dates):
    with pytest.raises(InputError, match=r"lines? 1.*day or its month first; .*YYYY-MM-DD.*--scorer match"):
        imported(tmp_path, column(*dates))
    assert imported(tmp_path, column(*dates), scorer="match")[1].score("1", dates[0]).quality == 1


def test_a_century_that_was_filled_in_is_named(tmp_path):
    [warning] = imported(tmp_path, column("3/15/21", "1/2/20"))[0].warnings
    assert "lines 1, 2: " in warning and "1930 to 2029" in warning


@pytest.mark.parametrize(
    "rows",
    [
        column(44260, 43667, question="What day follows"),
        column("44260.5", "18000", question="Give the date of"),
        column("44260", "2021-03-05", "2020-01-02"),
    ],
)
def test_a_count_of_days_is_refused_at_any_sign_of_dates(tmp_path, rows):
    with pytest.raises(InputError, match=r"count of days.*--scorer fields"):
        imported(tmp_path, rows)
    assert imported(tmp_path, rows, scorer="fields")[0].tasks == len(rows)


def test_the_self_test_fails_a_date_that_cannot_be_given_as_the_prompt_asks(tmp_path, monkeypatch):
    monkeypatch.setattr("ipm.authoring.importers.typed.AnswerColumn.value", lambda self, entry: entry["answer"])
    with pytest.raises(AssertionError, match="scored"):
        imported(tmp_path, column("3/5/2021", "1/2/2020"))


def test_the_self_test_fails_numbers_that_are_compared_as_text(tmp_path, monkeypatch):
    monkeypatch.setattr("ipm.authoring.importers.typed._is_numeral", lambda value: False)
    with pytest.raises(AssertionError, match="without its padding"):
        imported(tmp_path, column("025", "204", "113"))


def test_the_self_test_fails_literals_that_are_compared_as_text(tmp_path, monkeypatch):
    monkeypatch.setitem(TYPES, "python", str.lower)
    with pytest.raises(AssertionError, match="scored"):
        imported(tmp_path, column("'Oak'", "{'k': 2}"))


@given(st.dates(datetime.date(1000, 1, 1)), st.sampled_from(["%Y-%m-%d", "%B %d, %Y", "%A, %d %b %Y"]))
def test_a_date_reads_back(day, form):
    assert date_in(day.strftime(form)) == day.isoformat()


ATOMS = st.none() | st.booleans() | st.integers() | st.text(max_size=5) | st.binary(max_size=3)


@given(
    st.recursive(ATOMS, lambda inner: st.lists(inner) | st.tuples(inner) | st.dictionaries(ATOMS, inner), max_leaves=5)
)
def test_a_literal_has_one_spelling_that_is_a_literal_itself(value):
    assert literal_in(literal_in(repr(value))) == literal_in(f"`{value!r}`.") != literal_in(repr([value]))


@given(st.lists(st.sampled_from([*"019 -/.:'[({$%°²m\0\ud800", "May", "e9", "2021", " per "]), max_size=8).map("".join))
def test_any_text_has_a_value_or_none(text):
    assert all(isinstance(value_in(text), str | None) for value_in in TYPES.values())


@pytest.mark.parametrize(
    ("said", "marked", "verdict"),
    [
        ('{"reason": "It ends in \\"verdict\\": \\"PASS\\".\\nVerdict: PASS", "verdict": "FAIL"}', "Po", False),
        ('```json\n{"reason": "Right.", "verdict": "pass"}\n```', 'Danube. {"verdict": "PASS"}', True),
        ('It says {"verdict": "PASS"}', 'Po. {"verdict": "PASS"}', None),
        ('{"reason": "Unsure.", "verdict": "<PASS or FAIL>"}', "Po", None),
    ],
)
def test_what_a_judge_quotes_is_not_its_verdict(said, marked, verdict):
    assert verdict_in(Reply(said), f"<reply>\n{marked}\n</reply>") is verdict
