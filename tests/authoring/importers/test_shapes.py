"""Tasks in the shapes that people publish them in."""

import json

import openpyxl
import pytest

from ipm.authoring.importers import ImportOptions, read_draft
from ipm.core.asking import task_messages
from ipm.errors import InputError
from ipm.tasks.statement import question

METALS = ["Tin", "Mercury", "Zinc"]


def lines(*rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def row(**values):
    return lines({"question": "Which?", **values}), "t.jsonl"


CHOICES = {
    "a list and a letter": row(choices=METALS, answer="B"),
    "a list and its text": row(options=METALS, target="mercury"),
    "a letter with its text": row(options=METALS, answer="B. Mercury"),
    "labelled options": row(choices=["A) Tin", "B) Mercury", "C) Zinc"], answer="(B)"),
    "an object": row(options=dict(zip("ABC", METALS, strict=True)), answer="B"),
    "labels of its own": row(choices={"text": METALS, "label": ["1", "2", "3"]}, answerKey="2"),
    "padding": row(options=[*METALS, "N/A", "N/A"], answer="B"),
    "a NumPy array": ("question,options,answer\nWhich?,\"['Tin' 'Mercury'\n 'Zinc' 'N/A']\",B\n", "t.csv"),
    "columns": ("Question;Option A;Option B;Option C;Option D;Answer\nWhich?;Tin;Mercury;Zinc;;b\n", "t.csv"),
    "no header": ("Which?,Tin,Mercury,Zinc,B\r\n", "t.csv"),
    "no header, as Excel saves it": ("sep=;\nMy tasks;;;;;\nWhich?;Tin;Mercury;Zinc;B;\n", "t.csv"),
}


@pytest.mark.parametrize("shape", CHOICES)
def test_options_reach_the_model(read, shape):
    [item] = read(*CHOICES[shape]).items
    assert (question(item.task), item.key.letter) == ("Which?\n\n(A) Tin\n(B) Mercury\n(C) Zinc", "B")


@pytest.mark.parametrize(("indexes", "letters"), [([0, 1], "AB"), ([1, 3], "AC")])
def test_an_index_counts_from_where_the_file_shows(read, indexes, letters):
    draft = read(lines(*({"question": f"Q{n}", "choices": METALS, "answer": n} for n in indexes)), "t.jsonl")
    assert "".join(item.key.letter for item in draft.items) == letters


def test_an_index_that_could_count_from_either_is_asked_about(read, refusal):
    assert "--answer-as index0 if it counts from 0, or --answer-as index1" in refusal(*row(choices=METALS, answer=1))
    assert "--answer-as text" in refusal(*row(choices=[1, 0], answer=0))
    assert read(*row(choices=METALS, answer=1), answer_as="index0").items[0].key.letter == "B"


def test_n_a_is_an_option_in_every_row_if_it_is_ever_right(read):
    draft = read(lines(*({"question": key, "options": ["Tin", "N/A"], "answer": key} for key in "AB")), "t.jsonl")
    assert [item.task.options for item in draft.items] == [("Tin", "N/A")] * 2


def test_the_right_option_is_shuffled_among_its_distractors(read):
    table = "question,correct answer,distractor1,distractor2\n" + "".join(f"Q{n},r{n},x{n},y{n}\n" for n in range(30))
    items = read(table).items
    assert {item.key.letter for item in items} == set("ABC")
    assert all(item.task.options["ABC".index(item.key.letter)][0] == "r" for item in items)


def test_a_row_of_a_table_with_no_header_is_not_taken_for_one(read):
    assert len(read("One?,x,y,A\nTwo?,input,output,B\n").items) == 2


def test_a_decimal_comma_among_expressions(read):
    assert [item.key.expression for item in read("question;answer\nA;\\pi\nB;2,5\nC;[1,4]\n").items] == [
        "\\pi",
        "2.5",
        "[1,4]",
    ]


def test_a_chat_keeps_its_turns(read):
    chat = [("system", "Be brief."), ("user", "Hi."), ("assistant", "Hello."), ("user", "2 + 2?")]
    content = lines({"input": [{"role": role, "content": text} for role, text in chat], "ideal": "4"})
    *earlier, last = task_messages(read(content, "t.jsonl").items[0].task)
    assert [(each.role, each.content) for each in earlier] == chat[:3] and last.content.startswith("2 + 2?")
    assert read(content, "t.jsonl", system="Be kind.").items[0].task.system == "Be kind."


def test_squads_articles_become_one_task_a_question(read):
    asked = [{"id": key, "question": "Who?", "answers": [{"text": key, "answer_start": 0}]} for key in ("Ada", "Bo")]
    draft = read(
        json.dumps({"data": [{"title": "T", "paragraphs": [{"context": "Ada, Bo.", "qas": asked}]}]}), "t.json"
    )
    assert [(question(item.task), item.key.accepted) for item in draft.items] == [
        ("Ada, Bo.\n\nWho?", (key,)) for key in ("Ada", "Bo")
    ]


def test_two_questions_of_one_article_cannot_share_an_id(refusal):
    asked = [{"id": "a", "question": "Who?", "answers": [{"text": "Ada", "answer_start": 0}]}] * 2
    assert 'duplicate id "a"' in refusal(lines({"context": "Ada.", "qas": asked}), "t.jsonl")


@pytest.mark.parametrize(
    ("values", "kind"),
    [
        ({"target": ["Oslo", "Christiania"]}, "match"),
        ({"answer": ["Ada Lovelace", "Lovelace"]}, "match"),
        ({"answer": {"value": "Oslo", "aliases": ["Christiania"]}}, "match"),
        ({"answer": [3, 1]}, "fields"),
        ({"answer": ["red", "blue"], "unordered": True}, "fields"),
        ({"question": "Sort them.", "answer": ["blue", "red"]}, "fields"),
        ({"solution": "So it is $\\boxed{\\frac12}$."}, "math"),
        ({"answer": "C:\\temp"}, "fields"),
        ({"answer": [{"a": 1}]}, "json"),
    ],
)
def test_the_scorer_follows_from_the_answers(read, values, kind):
    assert read(*row(**values)).items[0].key.kind == kind


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (row(answer=["red", "blue"]), {}, "--scorer match if any one item is right, or --scorer fields"),
        (row(answer="SELECT a FROM t"), {}, "--database"),
        (row(rubric="Is polite."), {}, "--judge MODEL"),
        (row(answer="D", choices=METALS), {}, 'the answer "D" names none of the options'),
        (row(answer="B", alternatives=METALS), {}, 'if they are among "alternatives"'),
        (("question,A,B,answer\nQ,x,y,0\nR,x,y,0\nS,,,0\n",), {}, "line 4: its options are empty"),
        (row(answer="x"), {"scorer": "choice"}, "no options were found"),
        (row(answer="("), {"scorer": "regex"}, "not a regular expression"),
        (row(answer="x"), {"template": "{question} {answer}"}, '--template would show "answer"'),
        (row(answer="x"), {"template": "{qestion}"}, "{qestion}, which is no column"),
        (("prompt,text,answer\nMood?,Yay,good\nMood?,Boo,bad\n",), {}, 'add --template "{prompt}\\n{text}"'),
        (("body,__expected\nHi,is-json\n",), {}, 'promptfoo\'s check "is-json"'),
        (("body,__expected\nHi,not-contains: x\n",), {}, '"not-contains"'),
        (("body,__expected\nHi,similar(0.8):Hello\n",), {}, '"similar"'),
        (("body,__expected\nHi,llm-rubric: Is polite\n",), {}, "--judge MODEL"),
        (("body,__expected1,__expected2\nHi,contains:a,contains:b\n",), {}, "2 checks"),
    ],
)
def test_what_cannot_be_told_is_refused_with_the_option_that_settles_it(refusal, content, options, message):
    assert message in refusal(*content, **options)


def test_promptfoos_checks_that_have_a_scorer(read):
    draft = read('body,__expected\nA,Hello\nB,contains: Ho\nC,"icontains-any: x, y"\nD,regex:^a\nE,python\n')
    keys = [(item.key.kind, item.key.accepted) for item in draft.items]
    assert keys == [
        ("match", ("Hello",)),
        ("contains", ("Ho",)),
        ("contains", ("x", "y")),
        ("regex", ("^a",)),
        ("match", ("python",)),
    ]
    assert [item.key.match_case for item in draft.items[1:3]] == [True, False]


def test_a_template_builds_the_prompt_from_any_columns(read):
    draft = read("Premise,a,b,answer\nIt is {a}.,3,4,7\n", template='{premise}\\n{a} + {{b}}? Say {"n": 1}')
    assert (question(draft.items[0].task), draft.warnings) == ('It is {a}.\n3 + 4? Say {"n": 1}', [])


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for cells in rows:
            sheet.append(cells)
    book.save(path)
    return path


def test_a_workbook_reads_like_its_csv(read, tmp_path):
    rows = [
        ["My tasks"],
        [],
        ["Question", "Answer"],
        ["Two\nlines?", 1.234],
        ["Sum?", 0.1 + 0.2],
        ["Bond?", "007"],
        ["N?", 4.0],
    ]
    path = workbook(tmp_path / "t.xlsx", notes=[["Read me"]], tasks=rows)
    assert read_draft(path, None, ImportOptions()) == read(
        'question,answer\n"Two\nlines?",1.234\nSum?,0.3\nBond?,007\nN?,4\n'
    )
    workbook(path, one=rows, two=[*rows, ["Empty?", None]], three=rows[:4])
    with pytest.raises(InputError, match="name one with --split"):
        read_draft(path, None, ImportOptions())
    with pytest.raises(InputError, match="row 8: the answer is empty"):
        read_draft(path, None, ImportOptions(split="two"))
    assert len(read_draft(path, None, ImportOptions(split="Three")).items) == 1


def test_parquet_reads_like_its_json(read, refusal, tmp_path):
    pandas, _ = pytest.importorskip("pandas"), pytest.importorskip("pyarrow")
    rows = [{"question": f"Q{n}", "choices": METALS, "answer": n, "group": None} for n in range(3)]
    pandas.DataFrame(rows, index=[5, 9, 7]).to_parquet(tmp_path / "t.parquet")
    assert read_draft(tmp_path / "t.parquet", None, ImportOptions()) == read(lines(*rows), "t.jsonl")
    assert "is not Parquet" in refusal(b"PAR1", "bad.parquet")


def test_a_folder_is_one_pack_of_one_split(tmp_path):
    for name in ("test/law_test.csv", "test/art_test.csv", "dev/law_dev.csv", "test/.~lock.csv"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("Which?,Tin,Mercury,B\n")
    with pytest.raises(InputError, match="holds the splits dev, test; choose one with --split"):
        read_draft(tmp_path, None, ImportOptions())
    items = read_draft(tmp_path, None, ImportOptions(split="test")).items
    assert [(item.task.id, item.task.family) for item in items] == [
        ("art_test/1", "art_test"),
        ("law_test/1", "law_test"),
    ]


@pytest.mark.parametrize(
    ("values", "shown"),
    [
        (
            {"code": "def f(x): return x", "input": "'a'", "output": "'a'"},
            "def f(x): return x\n\nWhat does f('a') return?",
        ),
        (
            {"code": "print(1)", "question": "What does this code print?", "answer": 1},
            "print(1)\n\nWhat does this code print?",
        ),
        ({"code": "print(6 * 7)", "question": "Six sevens?", "answer": 42}, "Six sevens?"),
    ],
)
def test_code_is_shown_only_where_the_question_is_about_it(read, values, shown):
    assert question(read(lines(values), "t.jsonl").items[0].task) == shown


def test_excels_mark_for_a_line_break_does_not_reach_the_model(tmp_path):
    path = workbook(tmp_path / "t.xlsx", tasks=[["Question", "Answer"], ["Two_x000D_\nlines?", 2]])
    assert read_draft(path, None, ImportOptions()).items[0].task.prompt == "Two\nlines?"
