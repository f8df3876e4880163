from concurrent.futures import ThreadPoolExecutor

import pytest

from ipm.authoring.draft import PackDraft
from ipm.authoring.importers.items import fields_item
from ipm.authoring.writing import write_pack
from ipm.errors import CheckFailed, InputError
from ipm.scoring.references import Expected, load_references
from ipm.tasks.manifest import verify_manifest
from ipm.tasks.suite import CANARY_PREFIX, load_pack, pack_names


def draft(*answers, prompt="Say it.\r\n\u2028Now."):
    return PackDraft(
        [
            fields_item({"answer": Expected(value=answer)}, id=str(number), family="general", prompt=prompt)
            for number, answer in enumerate(answers, 1)
        ]
    )


def contents(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_what_is_written_reads_back_the_same(tmp_path):
    made = draft("zebra", 10**40, None, [1.5, {"a": None}])
    image = made.add_image(b"\x89PNG\r\n")
    pack = write_pack(tmp_path / "new" / "suite", "mine", made, sealed=True)
    assert pack == load_pack(tmp_path / "new" / "suite")
    assert pack.info.sealed
    assert list(pack.tasks.values()) == [item.task for item in made.items]
    assert [reference.key for reference in load_references(pack).by_task.values()] == [item.key for item in made.items]
    assert (pack.images / image).read_bytes() == b"\x89PNG\r\n"


def test_answers_and_the_canary_are_on_the_private_side_only(tmp_path):
    write_pack(tmp_path, "mine", draft("zebra", "okapi"))
    public = b"".join(contents(tmp_path / "packs").values())
    assert b"zebra" not in public and CANARY_PREFIX.encode() not in public
    [private] = contents(tmp_path / "private_refs").values()
    assert [CANARY_PREFIX.encode() in line for line in private.splitlines()] == [True, True]


def test_the_same_draft_gives_the_same_bytes_and_another_gives_another_canary(tmp_path):
    packs = [
        write_pack(tmp_path / folder, "mine", draft(answer)) for folder, answer in zip("abc", (1, 1, 2), strict=True)
    ]
    assert contents(tmp_path / "a") == contents(tmp_path / "b")
    assert b"\r" not in b"".join(contents(tmp_path / "a").values())
    assert len({load_references(pack).by_task["1"].canary for pack in packs}) == 2


def test_a_pack_is_overwritten_only_when_asked_and_then_whole(tmp_path):
    first = draft(1, 2)
    first.add_image(b"old")
    write_pack(tmp_path, "mine", first)
    before = contents(tmp_path)
    with pytest.raises(InputError, match="--replace"):
        write_pack(tmp_path, "mine", draft(3))
    assert contents(tmp_path) == before
    pack = write_pack(tmp_path, "mine", draft(3), replace=True)
    assert list(load_pack(tmp_path).tasks) == ["1"] and not pack.images.exists()
    verify_manifest(tmp_path)


def test_a_failure_half_way_puts_the_old_pack_back(tmp_path):
    write_pack(tmp_path, "mine", draft(1))
    (tmp_path / "packs").rename(tmp_path / "elsewhere")
    (tmp_path / "packs").write_text("a file, where a folder is needed")
    before = contents(tmp_path)
    with pytest.raises(OSError):
        write_pack(tmp_path, "mine", draft(2), replace=True)
    assert contents(tmp_path) == before


def test_adding_a_pack_does_not_approve_an_edit_to_another(tmp_path):
    write_pack(tmp_path, "old", draft(1))
    (tmp_path / "packs/old/tasks/tasks.jsonl").write_text("")
    write_pack(tmp_path, "new", draft(2))
    with pytest.raises(CheckFailed, match=r"packs/old/tasks/tasks\.jsonl has changed"):
        verify_manifest(tmp_path)


def test_packs_written_at_once_are_all_in_the_manifest(tmp_path):
    names = [f"pack{number}" for number in range(8)]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda name: write_pack(tmp_path, name, draft(1)), names))
    assert pack_names(tmp_path) == names
    assert len(verify_manifest(tmp_path).files) == 24


@pytest.mark.parametrize("name", ["", "..", "../out", "a/b", "a b", "a\n", "x" * 65])
def test_a_name_cannot_be_a_path(tmp_path, name):
    with pytest.raises(InputError, match="cannot name a pack"):
        write_pack(tmp_path / "suite", name, draft(1))
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("bad", "message"),
    [(draft(), "no task"), (PackDraft(draft(1).items * 2), "used twice"), (draft(1, prompt=CANARY_PREFIX), "private")],
)
def test_a_bad_draft_writes_nothing(tmp_path, bad, message):
    with pytest.raises(InputError, match=message):
        write_pack(tmp_path / "suite", "mine", bad)
    assert not any(tmp_path.iterdir())


def test_another_programs_manifest_is_left_alone(tmp_path):
    (tmp_path / "manifest.json").write_text('{"name": "a web app"}')
    with pytest.raises(InputError, match="not a suite"):
        write_pack(tmp_path, "mine", draft(1))
    assert contents(tmp_path) == {"manifest.json": b'{"name": "a web app"}'}
