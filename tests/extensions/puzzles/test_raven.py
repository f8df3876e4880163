import io
import re

import numpy as np
import pytest
from PIL import Image

from ipm.errors import InputError
from ipm.tasks.statement import pose, statement
from tests.support.puzzles import SAMPLES, answer, draft_of, unpacked, write_raven

TYPES = ["triangle", "square", "pentagon", "hexagon", "circle"]
SAME = [[(0, 1, 2, 3)]] * 9


def solve(prompt):
    """Work the missing panel out from the prompt's text alone, sharing no code with the importer."""
    panels = re.findall(r"^row \d, panel \d: (?!\?)(.*)$", prompt, re.M)
    assert len(panels) == 8
    solution = {}
    for parts in zip(*(panel.split(" | ") for panel in panels), strict=True):
        prefix = parts[0].split(":")[0] + "_" if ":" in parts[0] else ""
        shapes = [re.findall(r"(?:slot (\d) )?(\w+) size (\d) color (\d)", part) for part in parts]
        many = bool(shapes[0][0][0])
        for column, name in enumerate(["type", "size", "color"], 1):
            read = TYPES.index if name == "type" else int
            levels = [sorted({read(shape[column]) for shape in panel}) for panel in shapes]
            if all(len(level) == 1 for level in levels):
                found = [next_number([level for (level,) in levels], sums=name != "type")]
            else:
                found = levels[7]
            found = [TYPES[level] if name == "type" and level in range(5) else level for level in found]
            solution[prefix + name + "s" * many] = found if many else found[0]
        if many:
            slots = int(re.search(r"numbered 1 to (\d)", prompt)[1])
            taken = next_slots([{int(shape[0]) for shape in panel} for panel in shapes], slots)
            solution[prefix + "positions"] = taken and sorted(taken)
            solution[prefix + "number"] = len(taken) if taken else next_number(list(map(len, shapes)), sums=True)
    return solution


def next_number(values, sums):
    a, b, c, d, e, f, g, h = values
    if len({b - a, c - b, e - d, f - e, h - g}) == 1:
        return h + b - a
    if len({a, b, c}) == 3 and {a, b, c} == {d, e, f} > {g, h} and g != h:
        return a + b + c - g - h
    return next((g + sign * h for sign in (1, -1) if sums and (a + sign * b, d + sign * e) == (c, f)), None)


def next_slots(values, slots):
    a, b, c, d, e, f, g, h = values
    for step in range(-2, 3):
        *moved, last = ({(slot + step - 1) % slots + 1 for slot in panel} for panel in (a, b, d, e, g, h))
        if moved == [b, c, e, f, h]:
            return last
    if sorted(map(sorted, (a, b, c))) == sorted(map(sorted, (d, e, f))) and g in (a, b, c) and h in (a, b, c):
        return next(panel for panel in (a, b, c) if panel not in (g, h))
    return g | h if (a | b, d | e) == (c, f) else g - h if (a - b, d - e) == (c, f) else None


def only_item(folder):
    (item,) = draft_of(folder, "raven").items
    return item


def taking(*slots):
    return [(slot, 1, 2, 3) for slot in slots]


@pytest.mark.parametrize("name", ["raven", "i-raven"])
@pytest.mark.slow
def test_every_scored_field_of_the_samples_follows_from_the_text(tmp_path, name):
    draft = draft_of(unpacked(SAMPLES[name][1], tmp_path), "raven")
    assert not draft.warnings
    assert {item.task.tags["configuration"] for item in draft.items} == {path.name for path in tmp_path.iterdir()}
    assert len({item.task.tags["configuration"] for item in draft.items[:7]}) == 7
    for item in draft.items:
        assert answer(item).items() <= solve(statement(pose(item.task, None, "text", None))).items(), item.task.id
        assert item.task.quality.endswith(f": {', '.join(answer(item))}.")
        assert len(answer(item)) >= min(3, len(item.task.contract.fields) - 3)


def test_sizes_add_up_as_they_are_shown(tmp_path):
    sizes, types = [0, 0, 1, 1, 2, 4, 3, 1, 5], [1, 2, 3, 2, 3, 4, 3, 4, 5]
    panels = [[(0, kind, size, 7)] for kind, size in zip(types, sizes, strict=True)]
    write_raven(tmp_path / "RAVEN_3_test.npz", panels, {"Size": "Arithmetic", "Type": "Progression"})
    item = only_item(tmp_path)
    assert (
        answer(item)
        == {"type": "circle", "size": 6, "color": 7}
        == solve(statement(pose(item.task, None, "text", None)))
    )
    assert item.task.tags == {"configuration": "center_single", "split": "test"}


def test_only_what_the_rules_determine_is_scored_and_the_contract_does_not_tell(tmp_path):
    counted = [
        taking(*slots) for slots in [[0], [1, 3], [0, 1, 2], [2, 3], [0, 1, 3], range(4), [2], [0, 3], [1, 2, 3]]
    ]
    moving = [taking(slot % 4) for slot in (0, 1, 2, 2, 3, 4, 2, 3, 4)]
    write_raven(tmp_path / "a.npz", counted, {"Number": "Progression"}, slots=4)
    write_raven(tmp_path / "b.npz", counted, {"Number": "Progression"}, slots=4, uniformity=0)
    write_raven(tmp_path / "c.npz", moving, {"Position": "Progression"}, slots=4, uniformity=0)
    items = draft_of(tmp_path, "raven").items
    looks = {"types": ["triangle"], "sizes": [3], "colors": [3]}
    assert list(map(answer, items)) == [{"number": 3, **looks}, {"number": 3}, {"number": 1, "positions": [1], **looks}]
    assert all(
        (item.task.contract, item.task.prompt) == (items[0].task.contract, items[0].task.prompt) for item in items
    )


def test_an_attribute_that_two_rules_would_finish_differently_is_not_scored(tmp_path):
    panels = [[(0, 1, 2, colour)] for colour in (1, 2, 3, 1, 2, 3, 2, 3, 4)]  # a step gives 4, and a sum 5
    write_raven(tmp_path / "a.npz", panels, {"Color": "Progression"})
    assert answer(only_item(tmp_path)) == {"type": "triangle", "size": 3}


def test_an_answer_that_breaks_its_rule_is_not_scored_and_is_named(tmp_path):
    write_raven(tmp_path / "a.npz", [*SAME[:8], [(0, 1, 2, 8)]])
    draft = draft_of(tmp_path, "raven")
    assert "color" not in answer(draft.items[0])
    assert draft.warnings[0].endswith("a.npz")


def test_the_picture_shows_the_eight_panels_and_no_choice(tmp_path):
    write_raven(tmp_path / "a.npz", SAME)
    (png,) = draft_of(tmp_path, "raven").images.values()
    pixels = np.array(Image.open(io.BytesIO(png)))
    assert pixels[5::24, 5::24].ravel().tolist() == [5, 15, 25, 35, 45, 55, 65, 75, 255]


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return self.path.touch, ()


def test_nothing_is_unpickled(tmp_path):
    file = write_raven(tmp_path / "a.npz", SAME)
    np.savez(file, image=np.array([Trap(tmp_path / "sprung")]), target=0)
    with pytest.raises(InputError, match=r"a\.npz lacks plain arrays"):
        draft_of(tmp_path, "raven")
    assert not (tmp_path / "sprung").exists()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("</Data>", "", "not valid XML"),
        ('Color="3"', 'Color="12"', "color is out of range"),
        ('Type="1"', 'Kind="1"', "lacks its attribute 'Type'"),
        ('name="Constant"', 'name="Other"', "one known rule"),
        ("<Panels>", "<Panels><Panel />", "17 panels"),
    ],
)
def test_a_malformed_description_is_an_error_that_names_the_file(tmp_path, old, new, message):
    file = write_raven(tmp_path / "a.npz", SAME).with_suffix(".xml")
    file.write_text(file.read_text().replace(old, new))
    with pytest.raises(InputError, match=rf"a\.xml: .*{message}"):
        draft_of(tmp_path, "raven")


@pytest.mark.parametrize("suffix", [".npz", ".xml"])
def test_half_a_problem_is_an_error(tmp_path, suffix):
    write_raven(tmp_path / "RAVEN_0_val.npz", SAME).with_suffix(suffix).unlink()
    with pytest.raises(InputError, match=f"RAVEN_0_val{suffix} is missing"):
        draft_of(tmp_path, "raven")
