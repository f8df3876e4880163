"""Each scorer, from an imported row to a verdict. Every reply here is model-labelled."""

import json
import sqlite3
from contextlib import closing

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ipm.answers.expressions import canonical_expression
from ipm.authoring.draft import PackDraft
from ipm.authoring.importers import fields_item
from ipm.authoring.selftest import run_selftest
from ipm.authoring.writing import write_pack
from ipm.scoring.grader import Grader
from ipm.scoring.references import Expected, load_references
from ipm.scoring.wording import Finding
from tests.support.marking import imported
from tests.support.sandboxes import sandbox  # noqa: F401


def qualities(folder, answer, replies, **options):
    _, grader = imported(folder, [{"question": "Q?", "answer": answer}], **options)
    return [grader.score("1", reply).quality for reply in replies]


@pytest.mark.parametrize(
    ("scorer", "answer", "right", "wrong"),
    [
        (
            "match",
            ["Nile", "Blue Nile"],
            ["the blue nile.", "Answer: **Nile**"],
            ["Nile or Niger", "not the Nile", "Niles"],
        ),
        (
            "match",
            ["25", "a quarter"],
            ["25.0", "The answer is 25 apples.", "Quarter"],
            ["25 or 26", "250", "25 million"],
        ),
        ("match", ["C++"], ["c++"], ["C"]),
        ("match", ["007"], ["007"], ["7"]),
        ("contains", "Paris", ["I think it is PARIS, on the Seine."], ["A Parisian town", "<think>Paris</think>Rome"]),
        ("contains", "C", ["Use C.", "C/C++", "C+O", "用C写"], ["Use C++", "C++17", "Use C#.", "a C+", "C4", "Cécile"]),
        ("contains", "42", ["It has 42.", "(42)", "6-42"], ["142", "42.5", "-42", "1,42"]),
        ("regex", "^\\d{4}-\\d\\d$", ["2024-05\n"], ["on 2024-05"]),
        (
            "math",
            "\\frac{1}{3}",
            ["\\boxed{2/6}"],
            ["\\boxed{0.333333}", "\\boxed{1/3} or \\boxed{1}", "\\boxed{1/3} or 2"],
        ),
        ("math", ".0000672", ["6.72 \\times 10^{-5}"], ["0.0000671"]),
        ("math", "10\\%", ["10", "0.1", "\\boxed{10\\%}"], ["1"]),
        ("math", "\\text{east}", ["The answer is East."], ["seat"]),
    ],
)
def test_right_and_wrong(tmp_path, scorer, answer, right, wrong):
    assert qualities(tmp_path, answer, right + wrong, scorer=scorer) == [1] * len(right) + [0] * len(wrong)


EXPRESSIONS = {
    r"\pi(R^2-r^2)": ([r"\pi R^2 - \pi r^2"], ["0", r"\pi(r^2-R^2)"]),
    r"\frac{m}{M+m}": (["m/(m+M)"], [r"\frac{1}{2}", r"\frac{M}{M+m}"]),
    "R-r": (["-(r-R)"], ["r-R", "0"]),
    "V_0": (["V_{0}", "x = V_0"], ["v_0"]),
    r"\Omega+1": ([r"1+\Omega"], [r"\omega+1"]),
    "mgh": (["m g h"], ["Mgh", "mgH"]),
    "nRT": (["RTn"], ["nrt", "NRT"]),
    "E": ([r"\text{E}"], ["F", "e"]),
    r"\Gamma": ([r"x = \Gamma"], [r"\gamma"]),
    r"\cos x + C": ([r"\cos(x) + c"], [r"\cos X + C"]),
    "2c + C": (["C + 2c"], ["2c + c"]),
    "0": (["1-1=0", r"\sqrt{2}^2-2=0"], ["1=0"]),
    r"\text{McDonald}": (["McDonald", "mcdonald"], ["Donald"]),
    "x^-1": (["1/x", "x^{-1}", "x**-1"], ["x-1", "x"]),
    "e^-x + 10^-12": ([r"\frac{1}{e^x} + 10^{-12}"], ["e^x + 10^{-12}"]),
    "5": (["2+3=5", "x=5", r"x = \sqrt{25} = 5", "101_2 = 5"], ["6 = 5", "x = 2+2 = 5", "5 = 6"]),
    "3.33": ([r"\frac{10}{3} = 3.33"], [r"\frac{11}{3} = 3.33"]),
    r"(3,\pi/2)": ([r"\left(3, \frac{\pi}{2}\right)"], [r"[3,\pi/2]", r"\left[3,\pi/2\right]"]),
}


def test_expressions_that_differ_neither_pass_for_each_other_nor_vote_together(tmp_path):
    rows = [{"id": answer, "question": f"Q{n}", "answer": answer} for n, answer in enumerate(EXPRESSIONS)]
    _, grader = imported(tmp_path, rows, scorer="math")
    for answer, (right, wrong) in EXPRESSIONS.items():
        marks = {reply: grader.score(answer, f"\\boxed{{{reply}}}").quality for reply in right + wrong}
        assert marks == dict.fromkeys(right, 1) | dict.fromkeys(wrong, 0), answer
        assert canonical_expression(answer) not in map(canonical_expression, wrong)


@pytest.mark.parametrize("scorer", ["fields", "match"])
def test_a_star_that_sets_no_italics_is_part_of_the_answer(tmp_path, scorer):
    starred = ["A*", "Answer: A*", "The answer is A*.", "Answer: **A***", "Answer: `A*`", "*Answer:* A*"]
    plain = ["A", "*A*", "Answer: *A*", "*Answer: A*", "So, *the answer is A*.", "***Answer: A***", "Answer: ***A***"]
    plain += ["**Answer: A**", "**Answer:** A", "*Answer:* A", "*Answer*: A", "* Answer: A", "**Answer:** *A*"]
    assert qualities(tmp_path, "A", starred + plain, scorer=scorer) == [0] * len(starred) + [1] * len(plain)
    assert qualities(tmp_path, "A*", starred + plain, scorer=scorer) == [1] * len(starred) + [0] * len(plain)
    assert qualities(tmp_path, "args", ["Answer: *args", "Answer: *args*"], scorer=scorer) == [0, 1]


@pytest.mark.parametrize("answer", ["9:30", "9:05 PM", "3:4"])
def test_a_time_or_a_ratio_in_a_box(tmp_path, answer):
    assert qualities(tmp_path, answer, [f"So $\\boxed{{{answer}}}$.", "So $\\boxed{9:31}$."]) == [1, 0]
    assert qualities(tmp_path, int(answer[0]), [f"So $\\boxed{{{answer}}}$."]) == [0]


def test_a_version_is_no_decimal(tmp_path):
    (tmp_path / "t.csv").write_text("question,answer\nA?,3.10\nB?,3.9.1\n")
    _, grader = imported(tmp_path, tmp_path / "t.csv")
    replies = ["Answer: 3.10", '{"answer": 3.10}', "Answer: 3.1", '{"answer": 3.1}']
    assert [grader.score("1", reply).quality for reply in replies] == [1, 1, 0, 0]


def test_f1_is_squads(tmp_path):
    spans = {"text": ["10th and 11th centuries", "in the 10th and 11th centuries"], "answer_start": [94, 87]}
    rows = [
        {"context": "P.", "question": "When?", "answers": each} for each in (spans, {"text": [], "answer_start": []})
    ]
    made, grader = imported(tmp_path, rows)
    assert made.first_task[0]["content"].startswith("P.\n\nWhen?") and "unanswerable" in made.first_task[0]["content"]
    assert [
        grader.score("1", reply).quality for reply in ("The 10th, and 11th centuries!", "the 10th century", "x")
    ] == [1, 1 / 3, 0]
    assert [grader.score("2", reply).quality for reply in ("Unanswerable.", "1066", "")] == [1, 0, 0]


PEOPLE = [
    {"name": "Ada", "home": {"city": "Oslo", "zip": "0150"}, "pets": [{"kind": "cat"}]},
    {"name": "Bo", "home": {"city": "Rome", "zip": None}, "pets": []},
]


def test_nested_json_is_scored_by_its_leaves_under_one_contract(tmp_path):
    made, grader = imported(tmp_path, [{"question": f"Who is {n}?", "answer": each} for n, each in enumerate(PEOPLE)])
    first, second = (task.contract for task in grader._pack.tasks.values())
    assert first == second and all(key in made.first_task[0]["content"] for key in ("city", "zip", "kind"))
    ada, bo = PEOPLE
    replies = [
        ada,
        ada | {"home": {"city": "Oslo", "zip": "1"}},
        {"home": {}, "pets": []},
        ada | {"pets": ada["pets"] * 2},
    ]
    assert [grader.score("1", json.dumps(reply)).quality for reply in replies] == [1, 0.75, 0, 0.8]
    assert [grader.score("2", json.dumps(reply)).quality for reply in (bo, bo | {"home": {"city": "Rome"}})] == [
        1,
        0.75,
    ]


def test_keys_that_are_data_stay_out_of_the_contract(tmp_path):
    rows = [{"question": f"Q{n}", "answer": {"ages": {name: n}}} for n, name in enumerate(("Ada", "Bo", "Cy"))]
    assert "Ada" not in imported(tmp_path, rows)[0].first_task[0]["content"]


@pytest.mark.parametrize("answers", [[4, "Lima"], [{"a": 1, "b": None}, {"a": 2, "b": "x"}]])
def test_a_contract_does_not_show_its_rows_type(tmp_path, answers):
    _, grader = imported(tmp_path, [{"question": f"Q{n}", "answer": answer} for n, answer in enumerate(answers)])
    assert len({task.contract.schema_text for task in grader._pack.tasks.values()}) == 1


def test_under_one_contract_each_answer_is_still_read_as_its_own_type(tmp_path):
    cases = {
        18: "Answer: She makes $18 a day.",
        "007": "Answer: 007",
        "1/2": "\\boxed{\\frac{1}{2}}",
        "10 Downing St": "10 Downing St",
    }
    _, grader = imported(tmp_path, [{"question": f"Q{answer}", "answer": answer} for answer in cases])
    assert [grader.score(str(n), reply).quality for n, reply in enumerate(cases.values(), 1)] == [1] * 4


def released_pack(folder, value):
    item = fields_item({"answer": Expected(value=value)}, id="t", family="f", prompt="Q?")
    pack = write_pack(folder, "p", PackDraft([item]), replace=True)
    return pack, load_references(pack)


@pytest.mark.parametrize("value", ["(B)", "\\frac{2}{7}", "60^\\circ", "\\text{odd}", "[1,4)", "\\left( 1, 2 \\right)"])
def test_the_self_test_fails_a_scorer_that_misses_the_reference_as_models_write_it(tmp_path, value, monkeypatch):
    pack, references = released_pack(tmp_path, value)
    assert run_selftest(pack, references, Grader(pack, references, None)).ok
    monkeypatch.setattr("ipm.scoring.scorers.fields._lone_text", lambda *_: Finding(False))  # as first released
    result = run_selftest(pack, references, Grader(pack, references, None))
    assert result.ok == (value == "[1,4)") or "the reference in a" in " ".join(result.results[0].reasons)


WORDS = st.lists(
    st.sampled_from([*"aB1 .,-()[]{}\\/^'é=:!?_%&+", "the ", "No", "St. ", " because ", "2.50", " and "]),
    min_size=1,
    max_size=6,
)


@settings(max_examples=25)
@given(
    st.lists(WORDS.map("".join).map(str.strip).filter(bool), min_size=8, max_size=8),
    st.sampled_from(["fields", "match", "f1", "contains"]),
)
def test_any_text_is_right_as_the_answer_to_its_own_task(tmp_path_factory, answers, scorer):
    rows = [{"question": f"Q{n}", "answer": answer} for n, answer in enumerate(answers)]
    imported(tmp_path_factory.mktemp("any"), rows, scorer=scorer)


@pytest.mark.slow
def test_algebra_is_bounded_and_evaluates_no_reply(tmp_path):
    touched = tmp_path / "touched"
    code = f"__import__('pathlib').Path('{touched}').touch()"
    hostile = ["9^9^9^9", "9^{9^{9^{9}}}", "(10^{10})!", "1+" * 500_000 + "1", code, f"\\text{{{code}}}", f"x + {code}"]
    right = ["(x+1)^2", "2x + x^2 + 1"]
    replies = [f"\\boxed{{{each}}}" for each in [*hostile, *right]]
    assert qualities(tmp_path, "x^2+2x+1", replies) == [0] * len(hostile) + [1, 1]
    assert not touched.exists()
    assert qualities(
        tmp_path, "1 \\pm \\sqrt{2}", ["\\boxed{1-\\sqrt2}, \\boxed{1+\\sqrt2}", "\\boxed{1+\\sqrt2}"]
    ) == [1, 0]
    replies = ["So the side is $\\sqrt{12}$.", "\\boxed{2\\sqrt3\\text{ cm}}", "2\\sqrt3 t", "2\\sqrt3\\text{ million}"]
    assert qualities(tmp_path, "2\\sqrt{3}", replies) == [1, 1, 0, 0]
    assert qualities(tmp_path, "(1,2)", ["(x,y)=(1,2)", "\\{1,2\\}", "(2,1)"], scorer="math") == [1, 0, 0]
    assert qualities(tmp_path, "52_8", ["52_{8}", "52_9"], scorer="math") == [1, 0]


def test_a_query_is_right_if_it_returns_the_same_rows(tmp_path, sandbox):  # noqa: F811
    with closing(sqlite3.connect(tmp_path / "shop.db")) as database:
        database.executescript(
            "PRAGMA journal_mode=WAL; CREATE TABLE t (a, b); INSERT INTO t VALUES (2, 'secret'), (1, 'y');"
        )
    rows = [
        {"question": "All?", "query": "SELECT a FROM t"},
        {"question": "Sorted?", "query": "SELECT a FROM t ORDER BY a"},
    ]
    made, grader = imported(tmp_path, rows, sandbox, database=tmp_path / "shop.db")
    assert "CREATE TABLE t (a, b);" in made.first_task[0]["content"] and "secret" not in made.first_task[0]["content"]
    assert "IPM_ALLOW_CODE_EXEC" in made.selftest.results[0].reasons[0]
    replies = [
        "select a from t order by a desc",
        "SELECT a + 0.0 FROM t ORDER BY 1",
        "SELECT b FROM t",
        "SELECT c FROM t",
    ]
    assert [grader.score("1", reply).quality for reply in replies] == [1, 1, 0, 0]
    assert [grader.score("2", reply).quality for reply in replies] == [0, 1, 0, 0]
    assert grader.score("1", "WITH x AS (SELECT 1) DELETE FROM t RETURNING a").quality == 0
