"""Answers and rows in the shapes of well-known benchmarks. Every row and reply here is model-labelled."""

import pytest

from ipm.errors import InputError
from tests.support.marking import imported

METALS = {"question": "Which flows?", "choices": ["Tin", "Mercury", "Iron"], "answer": "B"}
VITAMINS = {"question": "Which stops scurvy?", "choices": ["Vitamin C", "Vitamin A", "Vitamin D"], "answer": "A"}
VECTOR = "\\begin{pmatrix} 1/3 \\\\ 2 \\end{pmatrix}"

# A reference, replies that are right, and replies that are not.
WORDS = [
    ("}", ["}", "So the answer is }.", "**Answer: }**"], ["Answer: } }"]),
    ("] }", ["The answer is **] }**."], ["So the answer is ] } }.", "Answer: ]"]),
    (">", ["Answer: >"], ["So the answer is } >."]),
    (
        "Yes",
        ["Yes, he knew it.", "Yes.\n\nHe knew it.", "He knew it.\n\n**Yes**", "Answer: Yes (he knew it)"],
        ["Yes, and also no.", "Yes, or maybe not at all.", "Yes\nNo", "It is not **Yes**.", "Yes, Minister"],
    ),
    ("True", ["It comes to **True**.", "True, as both sides are true."], ["True, False, True", "**True** or False"]),
    ("No", ["So the answer is No. We end up north."], ["No one can say.", "No. 10 Downing Street"]),
    ("No, it is closed", ["no, it is closed", "**Answer: No, it is closed**"], ["No", "No, it is open"]),
    ("cab because zoo", ["**Answer: cab because zoo**"], ["Answer: cab"]),
    ("Paris", ["Answer: Paris"], ["It is not **Paris**.", "**Paris** or Lyon", "Answer: Paris. Or maybe Lyon."]),
]
CHOICES = [
    (
        METALS,
        [
            *("The answer is (A). Wait, no. It should be (B).", "The answer is (A).\n\nCorrection: (B)."),
            "The answer is (B). A tempting answer is (A), but tin is solid.",
            "The answer is B.\n\nIf the room were hot, the answer would be A.",
            "Answer: B\n\nWhy this is the best answer:\n\n- A. Tin is solid",
            '{"answer": "B", "reasoning": "Some say the answer is A."}',
            *("故选B。", "The answer is [[B]]", "<|begin_of_box|>B<|end_of_box|>", "A: Mercury", "I would go with B."),
        ],
        [
            *("Answer: (B) (C)", "Answer: B; C", "答案是B或C", "Answer:\nB. Mercury\nC. Iron", "Vitamin B."),
            *("The answer is B, but it could also be C.", "One might think the answer is B, but it is C."),
            "The answer is B.\n\nActually, I was wrong. Option C is correct.",
            *("Neither A nor B is correct.", "**B** is incorrect, so it is C.", "Option B is a trap. Go with C."),
            *("We can eliminate option B.", "The answer is (B) and also (C)."),
        ],
    ),
    (VITAMINS, ["It is vitamin C.", "A: Vitamin C"], ["It is vitamin A.", "Answer: N/A", "A: Let me think."]),
]
MATHS = [
    ("(3,4]", ["3 < x \\le 4"], ["3 \\le x \\le 4"]),
    ("x \\in [-2,7]", ["[-2, 7]", "-2 \\le x \\le 7"], ["(-2, 7)"]),
    (VECTOR, [VECTOR.replace("\\\\", "\\\\[6pt]"), "The answer is\n$$\n" + VECTOR.replace(" ", "\n") + "\n$$"], []),
    ("\\frac{1}{6}", ["0.1\\overline{6}"], ["0.\\overline{16}"]),
    ("\\frac{1}{2^{30}}", ["2^{-30}"], ["0.0000001"]),
    ("\\frac{\\sqrt{2}}{2}", ["0.5\\sqrt{2}"], ["0.707107"]),
    ("5.4 \\text{ cents}", ["5.4"], ["5.4 \\text{ dollars}", "5.4 \\text{ or more}"]),
    ("864 \\mbox{ inches}^2", ["864 \\text{ in}^2"], ["864 \\text{ ft}^2"]),
    ("250 \\text{ mg}", ["250 \\text{ milligrams}"], ["250 \\text{ kg}"]),
    ("60 \\text{ mph}", ["60 \\text{ miles per hour}"], ["60 \\text{ km/h}"]),
    ("9 \\text{ cm}^2", ["9 \\text{ square centimeters}", "9 \\text{ sq cm}"], ["9 \\text{ square feet}"]),
    ("30^\\circ", ["30 \\text{ degrees}"], ["30 \\text{ radians}"]),
    ("\\$18", ["18 \\text{ dollars}"], ["18 \\text{ cents}"]),
    ("4 \\text{ p.m.}", ["4 \\text{ PM}"], ["4 \\text{ a.m.}"]),
    ("\\frac{1}{2}, 3", ["3, 0.5"], ["3, 0.51"]),
    ("\\cot x", ["Answer: cot(x)"], ["Answer: tan(x)"]),
    (
        "5",
        ["\\boxed{5}\n\nSo the answer is 1 less than the bound."],
        ["The answer is 5. Or maybe 6.", "\\boxed{5}\nWait, that is wrong. It should be 6."],
    ),
]


def misjudged(folder, cases, **options):
    rows = [
        row if isinstance(row, dict) else {"question": f"Q{n}?", "answer": row} for n, (row, _, _) in enumerate(cases)
    ]
    _, grader = imported(folder, rows, **options)
    return [
        reply
        for number, (_, right, wrong) in enumerate(cases, 1)
        for reply in (*right, *wrong)
        if grader.score(str(number), reply).quality != (reply in right)
    ]


@pytest.mark.parametrize("options", [{}, {"scorer": "match"}])
def test_brackets_verdicts_and_words(tmp_path, options):
    assert misjudged(tmp_path, WORDS, **options) == []


@pytest.mark.parametrize(
    ("row", "right", "wrong"),
    [
        (METALS, "(B)", "(A)"),
        ("7", "7", "9"),
        ("\\frac{1}{2}", "0.5", "3"),
        (["Paris", "Paris, France"], "Paris", "Rome"),
    ],
)
def test_a_question_that_the_model_makes_up_after_its_answer_is_passed_over(tmp_path, row, right, wrong):
    runs_on = (
        "It follows. The answer is {}.\n\nQuestion: What next?\nAnswer: Think. The answer is {}.\n\nQuestion:".format
    )
    checks = f"The answer is {wrong}.\n\nQ: Is it so?\nA: It is not.\n\nFinal answer: {right}"
    in_steps = f"Q: First?\nThe answer is {wrong}.\n\nQ: And so?\nThe answer is {right}."
    assert misjudged(tmp_path, [(row, [runs_on(right, wrong), checks, in_steps], [runs_on(wrong, right)])]) == []


def test_options_that_are_corrected_hedged_or_only_mentioned(tmp_path):
    assert misjudged(tmp_path, CHOICES) == []


@pytest.mark.slow
def test_intervals_vectors_decimals_and_units(tmp_path):
    assert misjudged(tmp_path, MATHS) == []


@pytest.mark.parametrize(
    ("row", "shown", "right"),
    [
        ({"Body": "Dan has 3.", "Question": "How many?", "Answer": 3}, "Dan has 3.", "3"),
        ({"narrative": "Bo did it.", "question": "Who?", "choices": ["Al", "Bo"], "answer": "Bo"}, "Bo did it.", "B"),
        ({"input": "Which?", "target": "tin", "target_scores": {"tin": 1, "iron": 0}}, ") iron", "tin"),
        ({"question": "Which?", "mc1_targets": {"choices": ["tin", "iron"], "labels": [0, 1]}}, ") tin", "iron"),
        ({"problem": "Five fives?", "answer": "025"}, "boxed", "\\boxed{25}"),
        ({"question": "Half?", "final_answer": ["$\\frac{1}{2}$"]}, "boxed", "0.5"),
        ({"problem": "Roots?", "solution": "They are $\\boxed{1}$ and $\\boxed{\\pi}$."}, "boxed", "\\boxed{1, \\pi}"),
    ],
)
def test_a_row_shows_what_its_answer_depends_on(tmp_path, row, shown, right):
    made, grader = imported(tmp_path, [row])
    assert shown in made.first_task[-1]["content"] and grader.score("1", right).quality == 1


def test_numbered_columns_that_may_be_options_are_not_dropped(tmp_path):
    with pytest.raises(InputError, match="call them option1"):
        imported(tmp_path, [{"question": "Which?", "answer1": "Tin", "answer2": "Iron", "label": 2}])
