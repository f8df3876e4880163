import io
import json
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from ipm.errors import InputError
from ipm.extensions.puzzles.pictures import CELL_PIXELS, GRID_COLOURS, draw_grid
from tests.support.puzzles import answer, arc_puzzle, draft_of, write


def test_each_test_input_is_a_task_of_its_puzzles_group(tmp_path):
    puzzle = arc_puzzle(test=2) | {"name": "extra"}
    write(tmp_path / "p.json", puzzle)
    items = draft_of(tmp_path, "arc").items
    assert [(item.task.id, item.task.group, item.task.attempts) for item in items] == [("p-0", "p", 2), ("p-1", "p", 2)]
    assert [answer(item) for item in items] == [{"output": pair["output"]} for pair in puzzle["test"]]
    assert [list(map(list, item.task.query[0].grid)) for item in items] == [pair["input"] for pair in puzzle["test"]]


def test_no_test_output_is_public_as_text_or_picture(tmp_path):
    puzzle = arc_puzzle(test=2)
    write(tmp_path / "p.json", puzzle)
    draft = draft_of(tmp_path, "arc")
    public = json.dumps([item.task.model_dump() for item in draft.items])
    assert json.dumps(puzzle["train"][0]["output"]) in public
    for pair in puzzle["test"]:
        assert json.dumps(pair["output"]) not in public
        assert draw_grid(pair["output"]) not in draft.images.values()


def test_a_checkout_is_read_by_split_without_its_litter(tmp_path):
    write(tmp_path / "data/training/a.json", arc_puzzle(seed=1))
    write(tmp_path / "data/evaluation/b.JSON", arc_puzzle(seed=2))
    for litter in ("apps/package.json", "data/training/._a.json", "data/__MACOSX/a.json"):
        write(tmp_path / litter, [])
    tags = {item.task.id: item.task.tags for item in draft_of(tmp_path, "arc").items}
    assert tags == {"a-0": {"split": "training"}, "b-0": {"split": "evaluation"}}
    assert [item.task.id for item in draft_of(tmp_path, "arc", split="eval").items] == ["b-0"]
    with pytest.raises(InputError, match="choose --split from: evaluation, training"):
        draft_of(tmp_path, "arc", split="test")


def test_the_source_names_a_version_and_follows_the_content_alone(tmp_path):
    text = json.dumps(arc_puzzle(), indent=1)
    file = tmp_path / "p.json"
    file.write_text(text)
    plain = draft_of(tmp_path, "arc").source
    assert plain.startswith("ARC, version not stated, content sha256:")
    file.write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert draft_of(tmp_path, "arc").source == plain
    write(file, arc_puzzle(seed=1))
    assert draft_of(tmp_path, "arc").source != plain

    git = ["git", "-C", tmp_path, "-c", "user.name=test", "-c", "user.email=test@example.org"]
    for command in (["init"], ["commit", "--allow-empty", "-m", "data"], ["rev-parse", "HEAD"]):
        head = subprocess.run([*git, *command], check=True, capture_output=True, text=True).stdout
    assert f"commit {head[:12]}," in draft_of(tmp_path, "arc").source
    assert draft_of(tmp_path, "arc", source_version="v2").source.startswith("ARC, v2, ")


@pytest.mark.parametrize(
    ("test", "message"),
    [
        ([], '"test" must be a list'),
        ([{"input": [[1]]}], r'test\[0\]: "output" is missing'),
        ([{"input": [[1, 2], [3]], "output": [[1]]}], r"test\[0\].input: row 2 has 1 cells"),
        ([{"input": [[1]], "output": [[10]]}], "output: row 1 has a cell that is not"),
        ([{"input": [[True]], "output": [[1]]}], "has a cell that is not"),
        ([{"input": [], "output": [[1]]}], "not a grid"),
        ([{"input": [[0] * 31], "output": [[1]]}], "1 by 31 cells"),
    ],
)
def test_a_malformed_task_is_an_error_that_names_the_file(tmp_path, test, message):
    write(tmp_path / "bad.json", arc_puzzle() | {"test": test})
    with pytest.raises(InputError, match=rf"bad\.json.*{message}"):
        draft_of(tmp_path, "arc")


def test_two_files_of_one_name_are_both_named(tmp_path):
    write(tmp_path / "one/p.json", arc_puzzle())
    write(tmp_path / "two/p.json", arc_puzzle())
    with pytest.raises(InputError, match=r"two.p\.json would get the same id as .*one.p\.json"):
        draft_of(tmp_path, "arc")


@pytest.mark.parametrize("format_name", ["arc", "conceptarc", "raven", "bongard", "kandy"])
def test_a_wrong_path_says_what_is_wanted(tmp_path, format_name):
    archive = tmp_path / "data.tar.gz"
    archive.touch()
    for path, message in [(tmp_path, "holds no"), (archive, "unpacked"), (tmp_path / "absent", "does not exist")]:
        with pytest.raises(InputError, match=message):
            draft_of(path, format_name)


def test_minimal_tasks_stay_out_of_their_concept(tmp_path):
    write(tmp_path / "corpus/Copy/Copy1.json", arc_puzzle())
    write(tmp_path / "MinimalTasks/CopyMinimal.json", arc_puzzle(seed=1))
    assert [(item.task.group, item.task.tags) for item in draft_of(tmp_path, "conceptarc").items] == [
        ("Copy1", {"set": "corpus", "concept": "Copy"}),
        ("CopyMinimal", {"set": "minimal"}),
    ]
    assert [item.task.group for item in draft_of(tmp_path, "conceptarc", split="corpus").items] == ["Copy1"]


@given(st.integers(1, 6).flatmap(lambda n: st.lists(st.lists(st.integers(0, 9), min_size=n, max_size=n), min_size=1)))
def test_a_grid_can_be_read_back_from_its_picture(rows):
    picture = Image.open(io.BytesIO(draw_grid(rows))).convert("RGB")
    across, down = (range(CELL_PIXELS // 2, side, CELL_PIXELS) for side in picture.size)
    digits = list(GRID_COLOURS.values())
    assert [[digits.index(bytes(picture.getpixel((x, y))).hex()) for x in across] for y in down] == rows
