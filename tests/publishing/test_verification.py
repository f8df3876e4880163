import json
import shutil
import stat
import zipfile

import pytest

from ipm import CheckFailed, InputError, resume_run, run_ladder
from ipm.api.grading import grade_replies
from ipm.api.publishing import seal_run
from ipm.api.runs import Run
from ipm.engine.trial.sharing import digest
from ipm.store import journal
from tests.support.publishing import (
    edit_journal,
    edit_json,
    first,
    mend_run_hash,
    problems,
    repacked,
    statuses,
    unpacked,
    verify,
)

GATE = "MATH-003,CON-003,CODE-001"


@pytest.fixture(scope="module")
def archive(planned_run, tmp_path_factory):
    out = tmp_path_factory.mktemp("sealed") / "run.zip"
    seal_run(planned_run, out)
    return out


@pytest.fixture
def copy(archive, tmp_path):
    return unpacked(archive, tmp_path / "copy")


def mend_evidence(records):
    calls = {each["key"]: journal.decode_line(json.dumps(each).encode()) for each in records if "key" in each}
    for trial in records:
        if trial["type"] == "trial":
            trial["evidence"] = digest(*(calls[key] for key in trial["calls"]))


def edit_score(folder, edit, task="s1", rung="A0"):
    file = folder / "scores.jsonl"
    lines = [json.loads(line) for line in file.read_text().splitlines()]
    number, score = next(
        (n, each) for n, each in enumerate(lines, 1) if (each.get("task"), each.get("rung")) == (task, rung)
    )
    edit(score)
    file.write_text("".join(json.dumps(line) + "\n" for line in lines))
    return number


def test_an_honest_run_and_its_archive_pass(planned_run, archive, sums, adder):
    before = len(adder.requests)
    for found in (verify(planned_run), verify(archive, sums)):
        assert found["status"] == "passed"
        assert found["results"]["rungs"]["A0"]["quality"]["mean"] == 0.5
    assert len(adder.requests) == before


def test_without_references_scores_are_not_passed(archive):
    found = verify(archive)
    assert (found["status"], statuses(found)["scores"], statuses(found)["replay"]) == (
        "partial",
        "unavailable",
        "passed",
    )


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"ladder": "A3,A5", "tool_protocol": "text", "share": False},
        {"ladder": "A2,tools+loop", "sample_temperature": 0.7, "isolate": True, "parameters": 1e9},
        {"pack": "basics", "tasks": "fizzbuzz", "ladder": "A0,A1", "variants": "delimiter"},
    ],
)
def test_every_kind_of_ladder_replays_across_a_resume(tmp_path, options):
    run_ladder(out=tmp_path / "run", max_calls=9, **{"tasks": GATE} | options)
    assert problems(verify(tmp_path / "run")) == ""
    found = verify(resume_run(tmp_path / "run", max_calls=10_000).folder)
    assert (problems(found), statuses(found)["replay"], found["audit"]["status"]) == ("", "passed", "clean")


def test_an_edit_shows_in_the_seal(copy):
    (copy / "scores.jsonl").write_bytes((copy / "scores.jsonl").read_bytes() + b"\n")
    assert "scores.jsonl has changed" in problems(verify(repacked(copy, mend=False)))


def test_a_damaged_line_fails_the_check(copy):
    (copy / "journal.jsonl").write_bytes((copy / "journal.jsonl").read_bytes().replace(b"Adding", b"Addling", 1))
    found = verify(repacked(copy))
    assert found["status"] == "failed" and problems(found).startswith("journal.jsonl, line ")


@pytest.mark.parametrize("thorough", [False, True])
def test_a_changed_reply(copy, thorough):
    def forge(records):
        line, call = first(records, "call", task="s0")
        call["reply"]["text"] += " And more."
        if thorough:
            mend_evidence(records)
        return line

    line = edit_journal(copy, forge)
    found = verify(repacked(copy))
    assert found["status"] == "failed" and "(s0, A" in problems(found)
    assert ("another submitted answer" if thorough else f"has changed (line {line})") in problems(found)


def test_a_changed_request(copy):
    def forge(records):
        line, call = first(records, "call", task="s2")
        call["request"]["max_tokens"] = 7
        mend_evidence(records)
        return line

    line = edit_journal(copy, forge)
    assert f"the request on line {line} is not the one" in problems(verify(repacked(copy)))


@pytest.mark.parametrize(
    ("forge", "named"),
    [
        (lambda trial: trial["submissions"][0].update(text='{"answer": 301}'), "none of its replies holds"),
        (lambda trial: trial["cost"].update(tokens_out=1), "cost.tokens_out"),
        (lambda trial: trial["cost"].update(usd=0.0), "cost.usd"),
        (lambda trial: trial["cost"].update(seconds=0.0), "cost.seconds"),
        (lambda trial: trial.update(outcome="cut_off"), "another outcome"),
        (lambda trial: trial["trace"].update(tools_offered=True), "another trace"),
    ],
)
def test_a_changed_trial(copy, forge, named):
    def edit(records):
        line, trial = first(records, "trial", task="s1", rung="A0")
        forge(trial)
        return line

    line = edit_journal(copy, edit)
    found = problems(verify(repacked(copy)))
    assert f"journal.jsonl, line {line} (s1, A0" in found and named in found


@pytest.mark.parametrize(
    ("forge", "named"),
    [
        (lambda records: records.remove(first(records, "trial", task="s1")[1]), "out by 1 trial"),
        (lambda records: records.remove(first(records, "call", task="s1")[1]), "is not in the journal"),
        (lambda records: records.append(first(records, "trial", task="s1")[1]), "is there twice"),
        (lambda records: records.insert(2, first(records, "call", task="s1")[1] | {"key": "x"}), "no trial used"),
        (lambda records: first(records, "call", task="s1")[1].update(spent_usd=0.0), "dollars do not follow"),
        (lambda records: first(records, "call", task="s1")[1].update(task="s9"), "no task s9"),
    ],
)
def test_a_record_added_or_taken_away(copy, forge, named):
    edit_journal(copy, forge)
    assert named in problems(verify(repacked(copy)))


def test_a_changed_score(copy, sums):
    line = edit_score(copy, lambda score: score["attempts"][0].update(quality=1.0))
    assert f"scores.jsonl, line {line} (s1, A0" in problems(verify(repacked(copy)))  # with no references
    edit_score(copy, lambda score: score.update(drafts=[1.0]))
    assert "quality is 1, but the references give 0" in problems(verify(repacked(copy), sums))


def test_a_zero_hidden_as_unmeasured(copy, sums):
    edit_score(copy, lambda score: (score["attempts"][0].update(quality=None), score.update(drafts=[None])))
    assert "quality is null, but the references give 0" in problems(verify(repacked(copy), sums))


def test_scores_cut_short(copy):
    (copy / "scores.jsonl").write_text("".join((copy / "scores.jsonl").read_text().splitlines(True)[:-1]))
    assert "scores.jsonl ends early" in problems(verify(repacked(copy)))


def test_a_changed_setting(copy):
    edit_json(copy / "run.json", lambda info: info["settings"].update(max_tokens=16))
    assert "run.json was edited" in problems(verify(repacked(copy)))
    mend_run_hash(copy)
    assert "no stated reason: max_tokens was 2048 and is now 16" in problems(verify(repacked(copy)))
    edit_json(copy / "run.json", lambda info: info.update(plan=None))
    mend_run_hash(copy)
    assert "with the settings in run.json" in problems(verify(repacked(copy)))


@pytest.mark.filterwarnings("ignore:coroutine .* was never awaited")
def test_settings_that_no_run_could_have_had(tmp_path):
    run = run_ladder(out=tmp_path / "run", tasks="MATH-003", ladder="A2", k=1, dev=True).folder
    edit_json(run / "run.json", lambda info: info["settings"]["scaffold"].update(samples=256))
    mend_run_hash(run)
    assert "the agent cannot run on these records" in problems(verify(run))


def test_a_changed_task_or_hypothesis(copy):
    (copy / "tasks.jsonl").write_text((copy / "tasks.jsonl").read_text().replace("100 + 200", "1 + 2"))
    edit_json(copy / "run.json", lambda info: info["plan"].update(hypothesis="Just as I said."))
    mend_run_hash(copy)
    found = problems(verify(repacked(copy)))
    assert "tasks.jsonl was edited" in found and "run.json, plan was edited" in found


def test_a_stored_report_cannot_lie(planned_run, tmp_path):
    run = shutil.copytree(planned_run, tmp_path / "run")
    page = Run(run).write_report("strict", 0.1)
    assert statuses(verify(run))["report"] == "passed"
    page.write_text(page.read_text().replace("0.500", "0.900"))
    assert "report.html, line " in problems(verify(run))


def test_another_build_is_replayed_where_the_requests_match_and_else_is_not_passed(copy, sums):
    edit_json(copy / "run.json", lambda info: (info["hashes"].update(build="0" * 64), info.update(plan=None)))
    mend_run_hash(copy, build="0" * 64)
    assert verify(repacked(copy), sums)["status"] == "passed"
    edit_json(copy / "run.json", lambda info: info["settings"]["scaffold"]["prompts"].update(think="Muse. $marker"))
    mend_run_hash(copy, build="0" * 64)
    found = verify(repacked(copy), sums)
    assert statuses(found) == dict.fromkeys(found["checks"], "passed") | {"replay": "partial"}
    assert "do not replay under another build" in found["checks"]["replay"]["skipped"][0]


def test_code_scores_are_not_passed_without_the_switch(tmp_path):
    run = run_ladder(out=tmp_path / "run", tasks="CODE-001", ladder="A0", k=1, dev=True).folder
    edit_score(run, lambda s: (s["attempts"][0].update(quality=1.0), s.update(drafts=[1.0])), task="CODE-001")
    (run / "report.html").unlink()
    scores = verify(run)["checks"]["scores"]
    assert scores["status"] == "unavailable"
    assert scores["skipped"] == ["1 trial not derived again: set IPM_ALLOW_CODE_EXEC=1 to run code in the sandbox"]


def test_graded_replies_are_verified_without_replay(tmp_path, sums):
    (tmp_path / "replies.jsonl").write_text(json.dumps({"task_id": "s1", "reply": '{"answer": 301}'}) + "\n")
    grade_replies(tmp_path / "replies.jsonl", suite=sums, out=tmp_path / "run")
    found = verify(tmp_path / seal_run(tmp_path / "run")["archive"], sums)
    assert statuses(found) == dict.fromkeys(found["checks"], "passed") | {"replay": "unavailable"}


def test_an_archived_scaffold_runs_only_when_asked(tmp_path, flags, sums, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.py").write_text(
        "import pathlib\nfrom ipm import statement\npathlib.Path('ran').touch()\n"
        "async def solve(task, context):\n    return (await context.ask(statement(task))).text\n"
    )
    run_ladder(out="run", **flags | {"ladder": "A0,mine.py:solve"})
    (tmp_path / "ran").unlink()
    archive = tmp_path / seal_run(tmp_path / "run")["archive"]
    (tmp_path / "mine.py").unlink()
    for path in (archive, unpacked(archive, tmp_path / "copy")):
        replay = verify(path, sums)["checks"]["replay"]
        assert replay["status"] == "partial" and "--run-scaffolds" in replay["skipped"][0]
    assert not (tmp_path / "ran").exists()
    assert verify(archive, sums, run_scaffolds=True)["status"] == "passed"
    assert (tmp_path / "ran").exists()


class TestAStrangersArchive:
    @pytest.mark.parametrize("name", ["../escaped", "images/../../escaped", "report.html", "sitecustomize.py"])
    def test_a_member_that_ipm_never_writes(self, archive, tmp_path, name):
        with zipfile.ZipFile(shutil.copy(archive, tmp_path / "bad.zip"), "a") as bad:
            bad.writestr(name, "text")
        with pytest.raises(CheckFailed, match="did not put there"):
            verify(tmp_path / "bad.zip")

    def test_a_link(self, archive, tmp_path):
        link = zipfile.ZipInfo(f"scaffolds/{'0' * 64}.py")
        link.external_attr = (stat.S_IFLNK | 0o777) << 16
        with zipfile.ZipFile(shutil.copy(archive, tmp_path / "bad.zip"), "a") as bad:
            bad.writestr(link, str(tmp_path))
        with pytest.raises(CheckFailed, match="did not put there"):
            verify(tmp_path / "bad.zip")

    def test_one_that_would_unpack_to_far_more_than_its_size(self, tmp_path):
        with zipfile.ZipFile(tmp_path / "bad.zip", "w", zipfile.ZIP_DEFLATED) as bad:
            bad.writestr("seal.json", bytes(40 * 2**20))
        with pytest.raises(InputError, match="past the limit"):
            verify(tmp_path / "bad.zip")

    def test_one_cut_short(self, archive, tmp_path):
        (tmp_path / "bad.zip").write_bytes(archive.read_bytes()[:5000])
        with pytest.raises(CheckFailed, match="is damaged"):
            verify(tmp_path / "bad.zip")

    @pytest.mark.parametrize("name", ["run.json", "tasks.jsonl", "journal.jsonl"])
    def test_a_missing_file(self, copy, name):
        (copy / name).unlink()
        found = verify(repacked(copy))
        assert found["status"] == "failed" and name in problems(found)
