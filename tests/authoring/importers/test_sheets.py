"""A workbook is read as a person sees it."""

from datetime import datetime, time, timedelta

import openpyxl
import pytest

from ipm.authoring.importers import ImportOptions, read_draft
from ipm.errors import InputError
from ipm.scoring.scorers.match import ExactMatch


@pytest.fixture
def read_sheet(tmp_path):
    def read(rows, formats=None, merged=(), **options):
        book = openpyxl.Workbook()
        for cells in rows:
            book.active.append(cells)
        for place, code in (formats or {}).items():
            book.active[place].number_format = code
        for cells in merged:
            book.active.merge_cells(cells)
        book.save(tmp_path / "t.xlsx")
        return read_draft(tmp_path / "t.xlsx", None, ImportOptions(**options))

    return read


@pytest.mark.parametrize(
    ("value", "code", "answer"),
    [
        (10 / 3, "0.00", 3.33),
        (19.99 * 1.0825, "$#,##0.00", 21.64),
        (2.675, "0.00", 2.68),
        (2.5, "0", 3),
        (-0.001, "0.00", 0),
        (-1234.56, '#,##0.00_);[Red]("$"#,##0.0)', -1234.6),
        (1234.567, r'_("$"* #,##0.00_);_("$"* \(#,##0.00\);_("$"* "-"??_);_(@_)', 1234.57),
        (1.26, '0.0 "m/s"', "1.3 m/s"),
        (5, '0 "kg"', "5 kg"),
        (5, r"General\ \k\g", "5 kg"),
        (5, '0" pens"', 5),
        (5, '0.00 "€"', 5),
        (5000, '0, "km"', 5000),
        (timedelta(minutes=90), '[m] "min"', "90 min"),
        (time(2, 15), 'h" h "mm" min"', "2 h 15 min"),
        (time(14, 30), 'hh.mm" Uhr"', "14.30 Uhr"),
        (1.26, "[$€-407]0.0", 1.3),
        (1.26, "General", 1.26),
        (1234567, "#,##0,", 1234567),
        (0.000123456, "0.00E+00", 0.000123),
        (7, "000", "007"),
        (1 / 3, "0%", "33%"),
        (0.5, "0.00%", "50%"),
        (25, '0"%"', "25%"),
        (25, r"0\%", "25%"),
        (0.5, "# ?/?", 0.5),
        (4 / 3, "# ?/?", "1 1/3"),
        (time(9, 30), "h:mm", "9:30"),
        (time(9, 30), "hh:mm:ss", "09:30:00"),
        (time(21, 5), r"[$-409]h:mm\ AM/PM;@", "9:05 PM"),
        (time(0, 3, 7, 500_000), "mm:ss.0", "03:07.5"),
        (timedelta(hours=26), "[h]:mm", "26:00"),
        (datetime(2026, 1, 2, 9, 30), "yyyy-mm-dd", "2026-01-02"),
        (datetime(2026, 1, 2, 9, 30), "m/d/yy h:mm", "2026-01-02 09:30"),
    ],
)
def test_an_answer_is_what_the_sheet_shows(read_sheet, value, code, answer):
    [item] = read_sheet([["Question", "Answer"], ["Q?", value]], {"B2": code}).items
    assert (item.key.accepted[0] if item.key.kind == "match" else item.key.answer["answer"]) == answer


def test_hidden_digits_are_pointed_out_and_a_tolerance_keeps_its_own(read_sheet):
    rows = [["Question", "Answer", "Tolerance"], ["A?", 10 / 3], ["B?", 2.5, 0.001], ["C?", 2 / 3]]
    draft = read_sheet(rows, dict.fromkeys(("B2", "B3", "C3"), "0.00"))
    assert draft.items[1].key.fields["answer"].tolerance == 0.001
    unrounded, hidden = draft.warnings
    assert hidden.startswith("t.xlsx, B2: ") and "3.33333333333333 is 3.33" in hidden and "--tolerance" in hidden
    assert unrounded.startswith("t.xlsx, row 4: ") and "--tolerance" in unrounded
    assert read_sheet(rows, tolerance=0.01).warnings == []


def test_a_merged_cell_reaches_each_of_its_rows(read_sheet):
    rows = [
        ["My tasks"],
        ["Question", "Answer", "Passage"],
        ["Car?", "red", "A red car, a red van and a blue bike."],
        ["Van?"],
        ["Bike?", "blue"],
        ["Tall?", "yes", "A task that is two rows tall."],
        [],
        ["Alone?", "no"],
    ]
    draft = read_sheet(rows, merged=["A1:C1", "C3:C5", "B3:B4", "A6:A7", "B6:B7", "C6:C7"])
    assert [(item.task.prompt, item.key.answer["answer"], item.task.passage) for item in draft.items] == [
        ("Car?", "red", rows[2][2]),
        ("Van?", "red", rows[2][2]),
        ("Bike?", "blue", rows[2][2]),
        tuple(rows[5]),
        ("Alone?", "no", None),
    ]
    assert draft.warnings == ["t.xlsx, row 8: the passage is empty; if the one above is meant, copy it down"]


def test_a_number_stays_bare_where_no_unit_can_be_compared(read_sheet):
    formats = dict.fromkeys(("B2", "C2"), '0 "kg"')
    [item] = read_sheet([["Question", "answer:mass", "Tolerance"], ["Q?", 5, 1]], formats).items
    assert (item.key.answer, item.key.fields["mass"].tolerance) == ({"mass": 5}, 1)
    [item] = read_sheet(
        [["Question", "Answer"], ["Q?", 5]], {"B2": '0 "kg"'}, scorer=ExactMatch(), keeps_rows=True
    ).items
    assert item.row["Answer"] == "5"


@pytest.mark.parametrize("numbers", [[1.234], [1.234, 7]])
def test_text_with_a_decimal_comma_names_its_option_which_leaves_real_numbers_alone(read_sheet, numbers):
    rows = [["Question", "Answer"], *([f"Is it {each}?", each] for each in ("1234,5", *numbers))]
    with pytest.raises(InputError, match=r"row 2: .*--decimal comma"):
        read_sheet(rows)
    assert [item.key.answer["answer"] for item in read_sheet(rows, decimal="comma").items] == [1234.5, *numbers]
