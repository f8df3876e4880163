import json

import pytest

from ipm.errors import InputError
from tests.support.puzzles import answer, draft_of, write, write_bongard

NAMES = [f"hd_convex_{number:04}" for number in range(16)]


def test_six_and_six_alternate_and_each_side_has_one_query(tmp_path):
    draft = draft_of(write_bongard(tmp_path, NAMES[:1]), "bongard")
    assert sorted(answer(item)["answer"] for item in draft.items) == ["no", "yes"]
    for item in draft.items:
        shown, (query,) = [example for (example,) in item.task.demonstrations], item.task.query
        assert [(one.label, "zigzag" in one.text) for one in shown] == [("Positive", True), ("Negative", False)] * 6
        assert query.image not in {one.image for one in shown}
        side = int(answer(item) == {"answer": "yes"})
        assert ("zigzag" in query.text) == side
        assert draft.images[query.image] == (tmp_path / f"hd/images/{NAMES[0]}/{side}/6.png").read_bytes()


def test_nothing_public_gives_a_concept_or_a_label_away(tmp_path):
    draft = draft_of(write_bongard(tmp_path / "convex", NAMES), "bongard")
    public = json.dumps([draft.source, draft.description, [item.task.model_dump() for item in draft.items]])
    assert "convex" not in public
    problems = [item.notes["problem"] for item in draft.items[::2]]
    assert sorted(problems) == NAMES != problems
    assert {answer(item)["answer"] for item in draft.items if item.task.id.endswith("-0")} == {"yes", "no"}


def test_the_split_file_gives_the_splits(tmp_path):
    root = write_bongard(tmp_path / "wrapper/ShapeBongard_V2", ["ff_a_0000", "bd_b_0000", "hd_c_0000"])
    assert {item.task.tags["split"] for item in draft_of(tmp_path, "bongard").items} == {"ff", "bd", "hd"}
    splits = {"train": ["ff_a_0000", "ff_gone_0000"], "test_bd": ["bd_b_0000"], "test_hd_novel": ["hd_c_0000"]}
    write(root / "ShapeBongard_V2_split.json", splits)
    draft = draft_of(tmp_path, "bongard", split="test")
    assert {item.notes["problem"]: item.task.tags for item in draft.items} == {
        "bd_b_0000": {"split": "test_bd", "kind": "basic"},
        "hd_c_0000": {"split": "test_hd_novel", "kind": "abstract"},
    }
    assert draft.source.startswith("Bongard-LOGO, ShapeBongard_V2, ")
    assert "lists 1 problem that the folder lacks" in draft.warnings[0]


def test_actions_are_given_in_degrees(tmp_path):
    write_bongard(tmp_path, NAMES[:1])
    shapes = [["line_normal_1.000-0.500", "line_square_0.518-0.833"], ["arc_zigzag_0.500_0.625-0.250"]]
    write(tmp_path / "hd/hd_action_programs.json", {NAMES[0]: [[shapes] * 7] * 2})
    assert draft_of(tmp_path, "bongard").items[0].task.query[0].text == (
        "\nshape 1: line 1 (plain); left 120, line 0.518 (squares)\nshape 2: right 90, arc 90 of radius 0.5 (zigzag)"
    )


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        (f"images/{NAMES[0]}/0/3.png", None, r"3\.png is missing"),
        (f"images/{NAMES[0]}/1/6.png", "text", r"6\.png is not a whole PNG"),
        ("hd_action_programs.json", None, r"hd has no \*_action_programs"),
        ("hd_action_programs.json", {}, "programs.json has no programs for hd_convex_0000"),
        ("hd_action_programs.json", {NAMES[0]: [[], []]}, "programs.json, hd_convex_0000: not seven"),
        ("hd_action_programs.json", {NAMES[0]: [[[["hop"]]] * 7] * 2}, '"hop" is not an action'),
        ("my_split.json", {"train": 3}, "my_split.json: not a split file"),
    ],
)
def test_a_malformed_problem_is_an_error_that_names_the_file(tmp_path, name, content, message):
    path = write_bongard(tmp_path, NAMES[:1]) / "hd" / name
    path.unlink() if content is None else write(path, content)
    with pytest.raises(InputError, match=message):
        draft_of(tmp_path, "bongard")
