"""No real PGM file is at hand: these are built to the release's description."""

import io
import shutil

import numpy as np
import pytest
from PIL import Image

from ipm.authoring.importers import ImportOptions, read_draft
from ipm.errors import InputError
from tests.support.command import ipm
from tests.support.server import Server


def problem(folder, regime="neutral", split="test", number=0, **changes):
    """Panel n is all of the shade 10 × n. Its one rule's relation goes by its number."""
    panels = np.arange(16, dtype=np.uint8).repeat(160 * 160) * 10
    rules = np.zeros((4, 12), dtype=np.uint8)
    rules[0, [0, 2, 7 + number % 5]] = 1
    arrays = {"image": panels.reshape(160, 160, 16), "target": np.int64(number % 8), "meta_matrix": rules}
    (folder / regime).mkdir(parents=True, exist_ok=True)
    np.savez_compressed(folder / regime / f"PGM_{regime}_{split}_{number}.npz", **(arrays | changes))
    return folder


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pgm")
    for number in range(12):
        problem(folder, "neutral", "test" if number % 2 else "train", number)
        problem(folder, "attr.rel.pairs", "val", number)
    (folder / "neutral" / "._PGM_neutral_test_1.npz").write_bytes(b"left by a Mac")
    return folder


def ids(source, **options):
    return [item.task.id for item in read_draft(source, "pgm", ImportOptions(**options)).items]


def test_the_panels_are_reshaped_and_the_target_counts_from_one(tmp_path):
    draft = read_draft(problem(tmp_path, number=6), "pgm", ImportOptions())
    (item,) = draft.items
    matrix, choices = (np.array(Image.open(io.BytesIO(draft.images[each.image]))) for each in item.task.query)
    assert [matrix[84 + n // 3 * 164, 84 + n % 3 * 164] for n in range(8)] == list(range(0, 80, 10))
    height, width = choices.shape
    shades = [choices[(n // 4 * 2 + 1) * height // 4, (n % 4 * 2 + 1) * width // 8] for n in range(8)]
    assert shades == list(range(80, 160, 10))
    assert item.key.fields["choice"].value == 7
    assert item.task.tags == {"regime": "neutral", "split": "test", "relation": "XOR", "rules": "1"}


@pytest.mark.parametrize("form", ["gztar", "zip"])
def test_an_archive_gives_the_sample_that_its_folder_does(release, tmp_path, form):
    archive = tmp_path / shutil.make_archive(tmp_path / "all", form, release)
    assert ids(archive, sample=2, seed=3) == ids(release, sample=2, seed=3)
    archive.write_bytes(archive.read_bytes()[:-400])
    with pytest.raises(InputError, match="not a whole tar or zip archive"):
        ids(archive, sample=2)


def test_a_sample_follows_its_seed_and_grows_from_a_smaller_one(release):
    small = ids(release, sample=2)
    assert sorted(name.partition("-")[0] for name in small) == ["attr.rel.pairs"] * 2 + ["neutral"] * 2
    assert ids(release, sample=3)[:4] == small != ids(release, sample=2, seed=1)
    assert {name.rpartition("-")[0] for name in ids(release, sample=2, split="test")} == {"neutral-test"}
    with pytest.raises(InputError, match="choose --split from: test, train, val"):
        ids(release, split="dev")


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"image": np.zeros((80, 80, 16))}, "image is not"),
        ({"target": np.int64(8)}, "target is not"),
        ({"meta_matrix": np.array([{}], dtype=object)}, "lacks plain arrays"),
    ],
)
def test_a_bad_file_is_named(tmp_path, changes, words):
    with pytest.raises(InputError, match=f"PGM_neutral_test_0.npz: .*{words}"):
        ids(problem(tmp_path, **changes))


def test_a_run_needs_the_pictures_and_breaks_down_by_regime_and_relation(release, tmp_path):
    made = ipm("pack", "import", release, "--format", "pgm", "--name", "pgm", "--sample", 4, cwd=tmp_path)
    assert "8/8 passed" in made.out and "None" not in made.out and made.out.endswith("--encoding image\n")
    with Server(reply=lambda asked: '{"choice": 2}') as server:
        run = ["run", "--suite", "suite", "-m", "openai/mock", "--base-url", server.url, "--ladder", "A0", "--json"]
        assert "add --encoding image" in ipm(*run, cwd=tmp_path, expect=2).err
        assert not server.calls
        tags = ipm(*run, "-k", 1, "--dev", "--encoding", "image", cwd=tmp_path).json["breakdowns"]["tags"]
    assert set(tags["regime"]) == {"neutral", "attr.rel.pairs"}
    assert sum(part["tasks"] for part in tags["relation"].values()) == 8
