import re
import shutil
from collections import defaultdict

import pytest

from ipm.errors import InputError
from ipm.tasks.statement import pose, statement
from tests.support.puzzles import answer, draft_of, write_kandy


def prompt_of(task, demonstrations=None):
    return statement(pose(task, None, "text", demonstrations))


def lessons_in(prompt):
    return re.findall(r"(Fits|Does not fit) rule (\d+): in\((\S+) (\w+) circle\)", prompt)


def test_a_stage_shows_the_lessons_so_far_in_order(tmp_path):
    items = draft_of(write_kandy(tmp_path), "kandy").items
    stages = list(dict.fromkeys((item.task.tags["stage"], item.task.tags["task"]) for item in items))
    assert stages == [("00", "00"), ("01", "00"), ("01", "01"), ("02", "00"), ("02", "01"), ("02", "02")]
    for item in items:
        prompt, task, stage = prompt_of(item.task), int(item.task.tags["task"]), int(item.task.tags["stage"])
        shown = lessons_in(prompt)
        assert [int(rule) for _, rule, _, _ in shown] == [rule for rule in range(stage + 1) for _ in range(8)]
        assert [(label, colour) for label, _, _, colour in shown[:2]] == [("Fits", "red"), ("Does not fit", "blue")]
        assert all(name.startswith(f"train-{rule}-") and not name.endswith("-0") for _, rule, name, _ in shown)
        colour = re.search(rf"fit rule {task}: in\(test-{task}-\d (\w+)", prompt)[1]
        assert answer(item) == {"answer": "yes" if colour == "red" else "no"}


def test_the_limit_on_demonstrations_applies_to_every_lesson(tmp_path):
    last = draft_of(write_kandy(tmp_path), "kandy").items[-1].task
    assert [rule for _, rule, _, _ in lessons_in(prompt_of(last, 2))] == list("001122")


def test_backward_performance_compares_the_same_queries(tmp_path):
    asked, stages = defaultdict(list), defaultdict(set)
    for item in draft_of(write_kandy(tmp_path, tasks=9), "kandy").items:
        asked[item.task.tags.get("measured")].append((item.task.group, item.task.query))
        stages[item.task.tags["task"]].add(item.task.tags["stage"])
    assert asked["when taught"] == asked["at the end"]
    assert len(asked["when taught"]) == 8 * 4
    assert stages["00"] == {"00", "02", "04", "06", "08"}
    assert stages["05"] == {"05", "06", "08"}


def test_a_querys_number_says_nothing_of_its_label(tmp_path):
    items = draft_of(write_kandy(tmp_path, tasks=9), "kandy").items
    assert {answer(item)["answer"] for item in items if item.task.id.endswith("-0")} == {"yes", "no"}


def test_curricula_in_one_folder_stay_apart(tmp_path):
    for name in ("easy", "hard"):
        root = write_kandy(tmp_path / name / "samples", tasks=1)
        shutil.copytree(root / "sets", root / "shuffled_curriculum")
    items = draft_of(tmp_path, "kandy").items
    assert [item.task.group for item in items] == ["easy-task00"] * 4 + ["hard-task00"] * 4
    assert not any(item.task.background for item in items)


def test_queries_past_the_limit_are_left_out_with_a_warning(tmp_path):
    draft = draft_of(write_kandy(tmp_path, 1, [("train", 4), ("test", 60)]), "kandy")
    assert len(draft.items) == 50
    assert draft.warnings == ["only the first 50 test scenes are asked, in tasks 0"]


def test_a_table_saved_by_a_spreadsheet_reads_the_same(tmp_path):
    clean = draft_of(write_kandy(tmp_path), "kandy").items
    file = tmp_path / "sets/test/annotations.csv"
    rows = [row.replace(",", ";", 4) for row in file.read_text().splitlines()]
    file.write_text("\r\n".join(["Scenes;;", rows[0].upper(), ";;;;", *rows[1:]]), encoding="utf-8-sig", newline="")
    assert draft_of(tmp_path, "kandy").items == clean


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("0/1.png,0,1", "0/1.png,0,2", 'csv, line 3: label is "2"'),
        ("0/1.png,0", "0/1.png,x", "csv, line 3: task_id"),
        ("0/1.png", "../train/0/1.png", "csv, line 3: filename points outside"),
        ("0/1.png", "0/9.png", r"9\.png is missing"),
        ("{'in': ", "{open('x'): ", "csv, line 2: symbol is not"),
        ("'shape'", "'form'", "csv, line 2: symbol is not"),
        ("label", "class", "csv has no header"),
        (".png,2,", ".png,1,", "csv has no scene for task 2"),
    ],
)
def test_a_malformed_table_is_an_error_that_names_the_place(tmp_path, old, new, message):
    file = write_kandy(tmp_path) / "sets/test/annotations.csv"
    file.write_text(file.read_text().replace(old, new))
    with pytest.raises(InputError, match=message):
        draft_of(tmp_path, "kandy")
