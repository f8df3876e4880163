import json
import shutil
from pathlib import Path

import pytest

from ipm import CheckFailed, InputError, run_ladder
from ipm.api.publishing import register_add, register_check, register_list, seal_run
from ipm.publishing.register.adding import Claim
from ipm.publishing.register.entries import hash_entry
from tests.support.publishing import edit_journal, first

REGISTER, PAGE, RUN = Path("register.jsonl"), Path("register.md"), Path("trials/run")


@pytest.fixture(autouse=True)
def project(here, planned_run):
    shutil.copytree(planned_run, RUN)


def add(path=RUN, suite=None, **claim):
    return register_add(REGISTER, path, Claim(**claim), suite)["entries"]


def problems(**options):
    return "\n".join(register_check(REGISTER, **options)["problems"])


def edit_entries(edit):
    entries = [json.loads(line) for line in REGISTER.read_text().splitlines()]
    edit(entries)
    REGISTER.write_text("".join(json.dumps(entry) + "\n" for entry in entries))


def test_each_rung_is_an_entry_and_the_newest_comes_first():
    low, high = add()
    assert (low["rung"], low["score"]["mean"], high["rung"], high["score"]["mean"]) == ("A0", 0.5, "A1", 1.0)
    assert (high["previous"], high["tier"], high["attempts"], high["joules"]) == (low["hash"], 1, 1, None)
    assert high["seconds"] > 0
    rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in PAGE.read_text("utf-8").splitlines()[2:6]]
    shown = dict(zip(rows[0], rows[2], strict=True))
    assert [row[0] for row in rows[2:]] == ["2", "1"]
    assert (shown["Pack"], shown["FLOPs"], shown["Joules"], shown["Build"]) == ("sums v1", "—", "—", high["build"][:12])
    assert register_list(REGISTER)[1] == PAGE.read_text("utf-8")
    assert problems() == ""


def test_upgrades_and_corrections_point_at_the_old_entry():
    add()
    before = REGISTER.read_text()
    with pytest.raises(InputError, match="entry 1 already"):
        add()
    with pytest.raises(InputError, match="--evidence"):
        add(supersedes=2, tier=2)
    with pytest.raises(InputError, match="--note"):
        add(supersedes=2)
    [upgrade] = add(supersedes=2, tier=3, evidence="doi:10.0/audit")
    [correction] = add(supersedes=3, note="The audit was withdrawn.")
    assert [(e["kind"], e["supersedes"], e["rung"]) for e in (upgrade, correction)] == [
        ("upgrade", 2, "A1"),
        ("correction", 3, "A1"),
    ]
    with pytest.raises(InputError, match="superseded by entry 3"):
        add(supersedes=2, note="again")
    assert REGISTER.read_text().startswith(before)
    assert "Superseded by 4. Upgrades 2." in PAGE.read_text("utf-8")
    assert problems() == ""


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"model": "scripted", "base_url": None}, "synthetic"),
        ({"dev": True}, "development"),
        ({"max_calls": 3}, "incomplete"),
        ({"score": False}, "ipm score"),
    ],
)
def test_runs_unfit_to_publish_are_refused(flags, options, named):
    with pytest.raises(InputError, match=named):
        add(run_ladder(out="other", limit=1, **flags | options).folder)
    assert not REGISTER.exists()


def test_a_run_that_fails_its_checks_is_refused():
    edit_journal(RUN, lambda records: first(records, "trial")[1]["cost"].update(usd=0.0))
    with pytest.raises(CheckFailed, match=r"cost\.usd"):
        add()


def test_a_planned_run_must_be_entered_and_its_archive_counts(flags):
    run_ladder(out="trials/unplanned", limit=1, **flags)
    assert problems() == f"{RUN} is a finished, planned run that was never entered; `ipm register add` it"
    archive = Path(seal_run(RUN)["archive"])
    with pytest.raises(InputError, match="scores that cannot be checked here"):
        add(archive, rungs=["a1"])
    add(archive, flags["suite"], rungs=["a1"])
    assert problems() == ""


@pytest.mark.parametrize("number", [1, 2])
@pytest.mark.parametrize("mended", [False, True])
def test_an_edited_entry_is_named(number, mended):
    def forge(entries):
        entry = entries[number - 1]
        entry["score"]["mean"] = 0.99
        entry["hash"] = hash_entry(entry) if mended else entry["hash"]

    add()
    shutil.rmtree(RUN)
    edit_entries(forge)
    assert f"entry {number} was edited" in problems()


@pytest.mark.parametrize("number", [1, 2])
def test_a_removed_entry_is_named_and_nothing_more_is_added(number):
    add()
    edit_entries(lambda entries: entries.pop(number - 1))
    assert f"entry {number} was removed" in problems()
    with pytest.raises(CheckFailed, match="nothing was added"):
        add(rungs=["A1"])


def test_a_removed_last_entry_shows_even_with_the_page_mended():
    head = add()[-1]["hash"]
    edit_entries(list.pop)
    PAGE.write_text(register_list(REGISTER)[1], "utf-8")
    assert "entry 2 was edited or removed" in problems()
    (RUN / "registered.json").unlink()
    assert problems() == ""
    assert "no entry with the hash" in problems(head=head[:12])


def test_an_edited_page_is_named():
    add()
    PAGE.write_text(PAGE.read_text("utf-8").replace("0.500 [", "0.900 ["), "utf-8")
    assert "entry 1 was edited" in problems()


def test_files_saved_on_windows_still_check():
    add(rungs=["A0"])
    for file in (REGISTER, PAGE):
        file.write_bytes(b"\xef\xbb\xbf" + file.read_bytes().replace(b"\n", b"\r\n") + b"\r\n")
    add(rungs=["A1"])
    assert problems() == ""


def test_users_text_stays_text():
    add(rungs=["A0"], tier=2, evidence="[x](javascript:1) <b>", note="a | b\n# c \x1b[2J *d*")
    row = PAGE.read_text("utf-8").splitlines()[4]
    assert r"\[x\](javascript:1) \<b\>" in row
    assert r"a \| b # c \\x1b\[2J \*d\*" in row
