import csv
import gzip
import io
import tempfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ipm.authoring.importers import ImportOptions, read_draft
from ipm.authoring.importers.cells import number_in
from ipm.authoring.importers.rows import MAX_BYTES
from ipm.core.scorer import AnswerKey, Scorer
from ipm.errors import InputError

HEADER = ["question", "answer"]
ROWS = [
    ["Half of 5?", "2.5"],
    ['Bond\'s "number", please; quickly', "007"],
    ["Code of Namibia?\nTwo letters.", "NA"],
    ["Où est le café?", "à Paris"],
    ["3 minus 1240?", "-1237"],
]
ANSWERS = [2.5, "007", "NA", "à Paris", -1237]


def table(rows=(HEADER, *ROWS), delimiter=",", end="\r\n", **style):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, lineterminator="\r\n", **style).writerows(rows)
    return text.getvalue().replace("\r\n", end)


def answers(draft):
    return [item.key.accepted[0] if item.key.kind == "match" else item.key.answer["answer"] for item in draft.items]


def column(*cells, delimiter=","):
    return table([HEADER, *([f"Q{number}", cell] for number, cell in enumerate(cells))], delimiter)


class Lengths(Scorer):
    key = AnswerKey

    def mark(self, case):
        return len(case.reply) < 9


def test_the_clean_table(read):
    draft = read(table())
    assert answers(draft) == ANSWERS
    assert [(item.task.id, item.task.prompt) for item in draft.items] == [
        (str(number), row[0]) for number, row in enumerate(ROWS, 1)
    ]
    assert draft.warnings == []


SAVED = {
    "utf-8 with a mark": (table().encode("utf-8-sig"), {}),
    "semicolons and decimal commas": (table(delimiter=";").replace("2.5", "2,5"), {}),
    "sep line": ("sep=;\r\n" + table(delimiter=";"), {}),
    "windows-1252": (table().encode("cp1252"), {"encoding": "cp1252"}),
    "unicode text": (table(delimiter="\t").encode("utf-16"), {"name": "tasks.txt", "encoding": "utf-16"}),
    "mac": (table(end="\r").encode("mac-roman"), {"encoding": "mac-roman"}),
    "crlf inside cells": (table(end="\n").replace("\n", "\r\n"), {}),
    "trailing empty columns and rows": (table([[*row, "", ""] for row in (HEADER, *ROWS, ["", ""])]), {}),
    "title rows": (table([["My questions, 2nd draft", ""], ["Question", ""], ["", ""], HEADER, *ROWS]), {}),
    "empty rows between": (table([HEADER, [], ROWS[0], ["", ""], *ROWS[1:]]), {}),
    "an index column": (table([["", *HEADER], *([number, *row] for number, row in enumerate(ROWS))]), {}),
    "all quoted": (table(quoting=csv.QUOTE_ALL), {}),
    "other names and order": (table([[" Target", "PROMPT: "], *(row[::-1] for row in ROWS)]), {}),
    "two files joined": (table([HEADER, *ROWS[:2], HEADER, *ROWS[2:]]), {}),
    "tabs in a .csv": (table(delimiter="\t"), {}),
    "gzip": (gzip.compress(table(delimiter="\t").encode()), {"name": "TASKS.TSV.GZ"}),
    "no extension": (table(), {"name": "tasks", "format": "CSV"}),
}


@pytest.mark.parametrize("way", SAVED)
def test_however_it_was_saved_it_reads_like_the_clean_one(read, way):
    content, options = SAVED[way]
    assert read(content, **options) == read(table())


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (table().encode("cp1252"), {}, "line 6: not UTF-8 text"),
        (table().encode("utf-16"), {}, 'utf-16 for its "Unicode Text"'),
        (b"q\0,\0a\0", {}, "holds a NUL character"),
        (table(), {"encoding": "klingon"}, "no encoding named klingon"),
        (b"PK\3\4", {"name": "tasks.xlsx"}, 'save the sheet as "CSV UTF-8"'),
        (table(), {"name": "tasks.dat"}, "add --format"),
        (gzip.compress(table().encode())[:-9], {"name": "tasks.csv.gz"}, "cut short"),
        ("", {}, "is empty"),
        ("question,answer\n", {}, "holds no task"),
        ("Title\nq,a\nx,1\n", {}, 'line 2, read as the header: no prompt among "q", "a"'),
        ("question;result\nx;1\n", {}, "name it with --answer-field"),
        (table(), {"answer_field": "gold"}, 'no "gold" among "question", "answer"'),
        ("question,input,answer\nx,y,1\n", {}, "choose one with --prompt-field"),
        ("question,answer,answer: why\nx,1,because\n", {}, 'also the field "why"'),
        ("question,answer,answer\nx,1,2\n", {}, 'two columns are headed "answer"'),
        ("question,answer\nOne, two,3\n", {}, "line 2: column 3 has no heading"),
        ("question,answer,\nOne, two,3\n", {}, "line 2: column 3 has no heading"),
        ('question,answer\nx,1\n"open,2\ny,3\n', {}, "line 3: a cell opens with a quote"),
        (column("1.2E+15"), {}, "format the column as Text"),
        (column("1,23457E+11", delimiter=";"), {}, "format the column as Text"),
        ("id,question,answer\n1.23457E+11,x,1\n", {}, "format the column as Text"),
        (column("#DIV/0!"), {}, "a spreadsheet's error"),
        ("question,answer,tolerance\nx,1,5%\n", {}, 'the tolerance "5%"'),
    ],
)
def test_or_it_says_why_not(refusal, content, options, message):
    assert message in refusal(content, **options)


def test_every_bad_row_is_reported_by_the_line_it_starts_on(refusal):
    message = refusal('Title\nid,question,answer\na,"two\nlines",1\nb,x,\n\na,y,2\nc,,3\nd,z, \n')
    assert "4 bad rows, so nothing was imported" in message
    assert "lines 5, 9: the answer is empty" in message
    assert 'line 7: duplicate id "a", first on line 3' in message
    assert "line 8: the prompt is empty" in message


def test_the_report_of_bad_rows_is_bounded(refusal):
    message = refusal("id,question,answer\n" + "".join(f"{number},x,1\n" * 2 for number in range(3000)))
    assert "3,000 bad rows" in message and len(message) < 2000


@pytest.mark.parametrize(
    "cell", ["007", "NA", "N/A", "null", "None", "nan", "inf", "+4420", "1/2", "1_000", "2E4", "=1+1", "TRUE", "1.2.3"]
)
def test_what_is_not_a_plain_number_stays_as_written(read, cell):
    assert answers(read(column(cell))) == [cell]


@pytest.mark.parametrize(
    ("cells", "delimiter", "decimal", "expected"),
    [
        (["3.142", "0.5", ".5", "−4", "2.0", "1e-3", "1E-05"], ",", None, [3.142, 0.5, 0.5, -4, 2, 0.001, 0.00001]),
        ([str(10**30 + 1), "0.12345678901234567891"], ",", None, [10**30 + 1, "0.12345678901234567891"]),
        (["1,234", "2.5"], ",", None, [1234, 2.5]),
        (["1,234", "1,234.50"], "\t", None, [1234, 1234.5]),
        (["1,234", "1.234", "2,5", "1.234,5"], ";", None, [1.234, 1234, 2.5, 1234.5]),
        (["1.234", "2.5"], ";", None, [1.234, 2.5]),
        (["0.125"], "\t", None, [0.125]),
        (["1,234", "3,5"], ",", "point", [1234, "3,5"]),
        (["1,234", "3,5"], "\t", "comma", [1.234, 3.5]),
        (["1\u00a0234", "1'234"], ";", None, [1234, 1234]),
        (["192.168.100.200", "[1, 2]", "[sic]"], ",", None, ["192.168.100.200", [1, 2], "[sic]"]),
    ],
)
def test_numbers(read, cells, delimiter, decimal, expected):
    assert answers(read(column(*cells, delimiter=delimiter), decimal=decimal)) == expected


@pytest.mark.parametrize(
    ("cells", "delimiter"),
    [(["1,234"], ","), (["1,234"], ";"), (["1.234"], ";"), (["1.234"], "\t"), (["3,5"], ","), (["3,5", "2.5"], ";")],
)
def test_an_ambiguous_number_is_never_guessed(refusal, cells, delimiter):
    message = refusal(column(*cells, delimiter=delimiter))
    assert f'line 2: "{cells[0]}" is ambiguous; add --decimal point' in message


def test_the_other_columns(read):
    draft = read(
        "ID,Family,Difficulty,Group,Question,prompt:terse,answer:x,answer:y,tolerance:y,tag:topic,Notes\n"
        "01,math,easy,g,Find x and y.,x? y?,1,2.5,0.1,algebra,private\n"
        ",,,,Find x.,,3,,,,\n",
        tolerance=0.5,
    )
    first, second = draft.items
    assert (first.task.id, first.task.family, first.task.difficulty, first.task.group) == ("01", "math", "easy", "g")
    assert (first.task.variants, first.task.tags) == ({"terse": "x? y?"}, {"topic": "algebra"})
    assert {name: (e.value, e.tolerance) for name, e in first.key.fields.items()} == {"x": (1, 0.5), "y": (2.5, 0.1)}
    assert (second.task.id, second.task.variants, second.task.contract.fields) == ("2", {}, ("x",))
    assert draft.warnings == ['not used, and so not shown to the model: "Notes"']


@pytest.mark.parametrize("title", ["", "Question\n"])
def test_under_a_scorer_of_ones_own_a_header_needs_only_the_prompt(read, title):
    assert read(f"{title}question;topic\nWhy, then?;x\n", scorer=Lengths()).items[0].task.prompt == "Why, then?"
    assert read("question\nWhy?\n", scorer=Lengths()).items[0].task.prompt == "Why?"


def test_flags_name_the_columns(read):
    draft = read("Frage;input;Lösung;answer\nWie viel?;no;4;no\n", prompt_field="frage", answer_field="Lösung")
    assert (draft.items[0].task.prompt, answers(draft)) == ("Wie viel?", [4])


def test_a_table_of_code_tasks(read):
    [item] = read(table([["prompt", "function", "tests"], ["Add.", "add", '[{"args": [1, 2], "expected": 3}]']])).items
    assert (item.task.contract.function, item.key.tests[0].args, item.key.tests[0].expected) == ("add", (1, 2), 3)


@pytest.mark.slow
def test_a_gzip_bomb_is_refused(refusal):
    megabyte = gzip.compress(b"0" * 2**20)
    assert "more than 256 MiB" in refusal(megabyte * (40 * MAX_BYTES // 2**20), "tasks.csv.gz")


def read_bytes(content):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "tasks.csv"
        path.write_bytes(content)
        return read_draft(path, None, ImportOptions())


CELL = st.text('ab ,;|\t\n"é\u2028=', max_size=12).map(lambda text: f"x{text}x")


@given(st.lists(st.tuples(CELL, CELL), min_size=1, max_size=5), st.sampled_from(",;\t|"))
def test_any_text_survives_any_delimiter(rows, delimiter):
    draft = read_bytes(table([HEADER, *rows], delimiter).encode())
    assert list(zip((item.task.prompt for item in draft.items), answers(draft), strict=True)) == rows


@given(st.text('a1.,;\t\r\n" -E+[]{}', max_size=40))
def test_any_table_is_read_or_refused_with_a_message(body):
    try:
        assert read_bytes(f"question,answer\n{body}".encode()).items
    except InputError as error:
        assert "tasks.csv" in str(error)


@given(st.integers(-(10**9), 10**9))
def test_a_number_reads_back_in_either_convention(cents):
    written = f"{cents / 100:,.2f}"
    assert number_in(written, "point") == cents / 100
    assert number_in(written.translate(str.maketrans(",.", ".,")), "comma") == cents / 100


@pytest.mark.parametrize(
    ("cell", "accepted"),
    [
        ("['UK', 'Britain']", ("UK", "Britain")),
        ("['UK'\n 'Britain']", ("UK", "Britain")),
        ("[\"Côte d'Ivoire\", 'Ivory Coast']", ("Côte d'Ivoire", "Ivory Coast")),
        ("['two', 2]", ("two", 2)),
    ],
)
def test_accepted_answers_as_pandas_saves_them(read, cell, accepted):
    draft = read(table([["question", "answers"], ["Which?", cell]]))
    assert (draft.items[0].key.accepted, draft.warnings) == (accepted, [])


@pytest.mark.parametrize("scorer", [None, "match", "contains"])
@pytest.mark.parametrize("cell", ["NYC|New York", "NYC; New York", "NYC\nNew York", "('NYC', 'New York')"])
def test_what_may_be_several_answers_in_one_cell_is_pointed_out(read, cell, scorer):
    [warning] = read(column("|x|", cell, "P(A|B)", "a = 1; b = 2"), scorer=scorer).warnings
    assert warning.startswith("tasks.csv, line 3: ") and warning.endswith('"] and add --scorer match')
    assert read(column("NYC|New York"), scorer="regex").warnings == []


def test_version_numbers_stay_text(read):
    assert answers(read(column("3.10", "3.1", "3.9.1"))) == ["3.10", "3.1", "3.9.1"]
    assert answers(read(column("3.10", "Lima", "Oslo", "10.0.0.1"))) == [3.1, "Lima", "Oslo", "10.0.0.1"]
    assert answers(read(column("3.10", "2.50", "1.2.2024"))) == [3.1, 2.5, "1.2.2024"]
    assert answers(read("question,answer\nWhich version?,3.10\nWhich price?,2.50\n")) == ["3.10", 2.5]


@pytest.mark.parametrize(
    ("rows", "ids", "left_out"),
    [
        ("a?;1.234,5\nb?;2,5\nc?;1.000\nSumme;2237", "123", "line 5"),
        ("a?;$1\nb?;$2\n合計;$3", "12", "line 4"),
        ("a?;1\nb?;2\nTotal;3\nc?;10\nd?;20\nSubtotal;30\nTotale generale;33", "1245", "lines 4, 7, 8"),
        ("a?;1\nb?;2\nc?;3", "123", None),
        ("one;1\ntwo;2\nthree;3", "123", None),
        ("a?;1\nb?;2\nDays in a week;7", "123", None),
        ("kind;nett\nmean;gemein\nold;alt", "123", None),
    ],
)
def test_a_row_of_totals_is_left_out_and_named(read, rows, ids, left_out):
    draft = read(f"question;answer\n{rows}\n")
    assert [item.task.id for item in draft.items] == list(ids)
    assert draft.warnings == ([f"tasks.csv, {left_out}: left out as a row of totals"] if left_out else [])
