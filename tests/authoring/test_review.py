import pytest

from ipm.authoring.draft import PackDraft
from ipm.authoring.importers.items import code_item, fields_item
from ipm.authoring.review import warnings_about
from ipm.scoring.references import CodeKey, Expected, HiddenTest
from ipm.tasks.task import Exhibit
from tests.support.command import ipm


def item(number, answer, **task):
    fields = answer if isinstance(answer, dict) else {"answer": answer}
    task = {"id": str(number), "family": "general", "prompt": f"Question {number}"} | task
    return fields_item({name: Expected(value=value) for name, value in fields.items()}, **task)


def warnings(*answers):
    return warnings_about(PackDraft([item(number, answer) for number, answer in enumerate(answers, 1)]))


@pytest.mark.parametrize("answers", [[1], [1, 2], list("ABCD") * 5, [1, True, "1", 2, 3]])
def test_a_sound_pack_has_none(answers):
    assert warnings(*answers) == []


@pytest.mark.parametrize(
    ("answers", "message"),
    [
        (["yes", "Yes", "YES", "no"], 'answer = "yes" would score 75% on 4 tasks'),
        ([5, 5.0, 1, 2], "answer = 5 would score 50%"),
        ([{"ok": True, "n": number} for number in range(9)], "ok = true would score 50%"),
        (["$18", "50%", "2-Jan"], 'may have made dates of 3 ("2-Jan")'),
        (["word " * 30], "must match word for word"),
    ],
)
def test_doubtful_answers(answers, message):
    [warning] = warnings(*answers)
    assert message in warning


def test_duplicate_prompts_are_named_but_puzzles_may_share_an_instruction():
    same = [item(1, 1, prompt="What  is it?"), item(2, 2), item(3, 3, prompt="what is it?")]
    [warning] = warnings_about(PackDraft(same))
    assert "duplicate prompts, in tasks (1, 3)" in warning
    puzzles = [item(n, n, prompt="Solve.", query=(Exhibit(label="Input", grid=((n,),)),)) for n in (1, 2)]
    assert warnings_about(PackDraft(puzzles)) == []


def test_tests_that_a_constant_function_passes():
    key = CodeKey(tests=(HiddenTest(args=(1,), expected=True), HiddenTest(args=(3,), expected=True)))
    [warning] = warnings_about(PackDraft([code_item("odd", key, id="odd", family="code", prompt="Odd?")]))
    assert "would pass every test of odd" in warning


def test_a_wording_that_some_tasks_lack():
    [warning] = warnings_about(PackDraft([item(1, 1, variants={"terse": "Q"}), item(2, 2)]))
    assert "terse (1 of 2)" in warning


def test_a_row_of_totals_is_left_out_and_named(tmp_path):
    (tmp_path / "t.csv").write_text("question,answer\nSix sevens?,42\nFive fours?,20\nTotal,62\n")
    done = ipm("pack", "import", "t.csv", "--name", "p", cwd=tmp_path)
    assert "t.csv, line 4: left out as a row of totals" in done.err and "Imported 2 tasks" in done.out


def test_a_task_is_shown_where_the_output_lacks_its_letters(tmp_path):
    (tmp_path / "t.csv").write_text("question,answer\nHow old is Zoë?,42\n", encoding="utf-8")
    assert "Zo\\xeb?" in ipm("pack", "import", "t.csv", "--name", "p", cwd=tmp_path, PYTHONIOENCODING="ascii").out
