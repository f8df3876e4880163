import json
import shutil

import pytest

from ipm import CheckFailed, InputError, resume_run, run_ladder
from ipm.api.publishing import write_plan
from ipm.api.running import dry_run
from ipm.publishing.plan import _hash_of
from ipm.statistics.power import smallest_detectable_gain
from tests.support.command import ipm
from tests.support.publishing import TASKS, edit_journal, edit_json, mend_run_hash, problems, sums_suite, verify

SCAFFOLD = (
    "from ipm import statement\nasync def solve(task, context):\n    return (await context.ask(statement(task))).text\n"
)


@pytest.fixture
def plan(here, flags):
    def write(name="plan.json", comparison=None, **changes):
        return write_plan(flags | changes, "Thinking helps.", comparison, here / name)

    return write


def test_a_plan_fixes_the_design_and_calls_no_model(plan, adder):
    before = len(adder.requests)
    written = plan(max_usd=2, metric="strict")
    assert len(adder.requests) == before
    assert (written["comparison"], written["trials"]) == (["A0", "A1"], TASKS * 2 * 3)
    assert written["smallest_detectable_gain"] == smallest_detectable_gain(TASKS)
    assert written["budgets"] == {"max_usd": 2, "max_calls": None}
    assert dry_run({"plan": "plan.json"})["trials"] == written["trials"]
    summary = run_ladder(plan="plan.json", concurrency=2).summary()
    assert (summary["metric"], summary["deviations"], summary["plan"]["hash"]) == ("strict", [], written["hash"])


@pytest.mark.parametrize("comparison", ["A1,A2", "a1..a2", "A1 vs A2"])
def test_the_main_comparison_may_be_any_two_rungs(plan, comparison):
    assert plan(comparison=comparison, ladder="A0..A3")["comparison"] == ["A1", "A2"]


@pytest.mark.parametrize("comparison", ["A0", "A0,A0", "A0,A5"])
def test_a_comparison_outside_the_ladder_is_refused(plan, comparison, here):
    with pytest.raises(InputError, match="two of A0, A1"):
        plan(comparison=comparison)
    assert not (here / "plan.json").exists()


def test_a_plan_is_never_overwritten_or_edited(plan, here):
    plan()
    with pytest.raises(InputError, match="never overwritten"):
        plan()
    edit_json(here / "plan.json", lambda stored: stored.update(hypothesis="Thinking hurts."))
    with pytest.raises(CheckFailed, match=r"plan\.json was edited"):
        run_ladder(plan="plan.json")


def test_a_plan_saved_on_windows_is_the_same_plan(plan, here):
    plan()
    file = here / "plan.json"
    file.write_bytes(b"\xef\xbb\xbf" + file.read_bytes().replace(b"\n", b"\r\n"))
    assert dry_run({"plan": file})["trials"] == 36


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"k": 4}, "k was 3 and is now 4"),
        ({"model": "openai/other"}, "model was openai/mock and is now openai/other"),
        ({"ladder": "A0"}, "the ladder was A0, A1 and is now A0"),
        ({"limit": 2}, "chosen tasks' hash"),
        ({"metric": "strict"}, "metric was quality"),
        ({"max_calls": 101}, "the budget max_calls was 100 and is now 101"),
    ],
)
def test_a_departure_is_refused_before_any_call(plan, adder, here, capsys, change, named):
    plan(max_calls=100)
    before = len(adder.requests)
    with pytest.raises(InputError, match=named):
        run_ladder(plan="plan.json", out="run", **change)
    dry_run({"plan": "plan.json", **change})
    assert named in capsys.readouterr().err
    assert len(adder.requests) == before
    assert not (here / "run").exists()


def test_a_stated_departure_is_in_every_report(plan, here):
    plan()
    run = run_ladder(plan="plan.json", k=4, deviation="the pilot was noisy")
    stated = "k was 3 and is now 4. Reason: the pilot was noisy"
    assert run.summary()["deviations"] == [stated]
    assert stated in (run.folder / "report.html").read_text()
    assert verify(run.folder)["results"]["deviations"] == [stated]
    assert verify(run.folder)["status"] == "passed"


def test_a_resume_stays_under_the_plan(plan, flags):
    plan(max_calls=20)
    assert run_ladder(plan="plan.json", out="run", max_calls=10).summary()["deviations"] == []
    with pytest.raises(InputError, match="max_calls was 20 and is now 30"):
        resume_run("run", max_calls=30)
    with pytest.raises(InputError, match="max_calls was 20 and is now unset"):
        run_ladder(out="run", **flags)
    resume_run("run", max_calls=30, deviation="too low")
    assert resume_run("run").summary()["status"] == "incomplete"  # stated once is enough
    run = resume_run("run", max_calls=40, deviation="still too low")
    assert run.summary()["status"] == "complete"
    assert run.summary()["deviations"] == [
        "the budget max_calls was 20 and is now 30 (on a resume). Reason: too low",
        "the budget max_calls was 20 and is now 40 (on a resume). Reason: still too low",
    ]
    assert problems(verify(run.folder)) == ""


def test_another_build_is_a_departure(plan, here):
    def from_another_build(stored):
        stored["hashes"]["build"] = "0" * 64
        stored["hash"] = _hash_of(stored)

    plan()
    edit_json(here / "plan.json", from_another_build)
    with pytest.raises(InputError, match="the build was 000000000000"):
        run_ladder(plan="plan.json")


def test_a_resume_under_another_build_is_a_departure(plan, here):
    def from_another_build(info):
        info["hashes"]["build"] = info["plan"]["hashes"]["build"] = "0" * 64
        info["plan"]["hash"] = _hash_of(info["plan"])

    plan()
    run_ladder(plan="plan.json", out="run", max_calls=10)
    edit_json(here / "run" / "run.json", from_another_build)
    mend_run_hash(here / "run", build="0" * 64)
    with pytest.raises(InputError, match="the build was 000000000000"):
        resume_run("run", max_calls=100)
    run = resume_run("run", max_calls=100, deviation="a fix to ipm")
    assert "(on a resume). Reason: a fix to ipm" in (run.folder / "report.html").read_text()
    assert verify(run.folder)["checks"]["replay"]["status"] == "passed"
    edit_journal(run.folder, lambda records: [record.pop("deviations", None) for record in records])
    assert "no stated reason: the build was 000000000000" in problems(verify(run.folder))


def test_the_build_covers_a_scaffold_and_a_plan_moves_with_its_project(here, flags):
    project = here / "project"
    suite = sums_suite(project)
    (project / "mine.py").write_text(SCAFFOLD)
    options = flags | {"suite": suite, "ladder": f"A0,{project}/mine.py:solve"}
    write_plan(options, "Mine is no worse.", None, project / "plan.json")
    assert str(here) not in (project / "plan.json").read_text()
    moved = shutil.move(project, here / "moved")
    with pytest.raises(InputError, match="not made by you"):
        run_ladder(plan=moved / "plan.json")
    named = {"ladder": f"A0,{moved}/mine.py:solve", "base_url": flags["base_url"]}
    assert run_ladder(plan=moved / "plan.json", **named).summary()["status"] == "complete"
    (moved / "mine.py").write_text(SCAFFOLD + "# changed\n")
    with pytest.raises(InputError, match=r"the scaffold mine\.py:solve has changed, the build was"):
        run_ladder(plan=moved / "plan.json", **named)


def test_the_python_tool_is_fixed_where_the_switch_is_set(plan, monkeypatch):
    assert plan("open.json", ladder="A4")["tools"]["python"] is None
    monkeypatch.setenv("IPM_ALLOW_CODE_EXEC", "1")
    plan(ladder="A4")
    monkeypatch.delenv("IPM_ALLOW_CODE_EXEC")
    with pytest.raises(InputError, match="was on and is now off"):
        run_ladder(plan="plan.json")


def test_a_plan_cannot_be_put_on_a_run_afterwards(plan, flags):
    run_ladder(out="run", max_calls=5, **flags)
    plan()
    with pytest.raises(InputError, match="began with no plan"):
        run_ladder(plan="plan.json", out="run")
    with pytest.raises(InputError, match="this run has none"):
        resume_run("run", deviation="why not")


class TestSealedPack:
    @pytest.fixture
    def sealed(self, here):
        return sums_suite(here, sealed=True)

    def test_its_import_points_to_a_plan(self, here):
        (here / "held.csv").write_text("question,answer\nSix sevens?,42\n")
        assert "Next: ipm plan --suite suite" in ipm("pack", "import", "held.csv", "--name", "held", "--sealed").out

    def test_it_runs_only_under_its_own_plan(self, sealed, flags, plan, adder):
        plan("other.json")
        before = len(adder.requests)
        with pytest.raises(InputError, match="only under a plan"):
            run_ladder(**flags | {"suite": sealed})
        with pytest.raises(InputError, match="only under a plan"):
            run_ladder(plan="other.json", suite=sealed, deviation="a peek")
        assert len(adder.requests) == before

    def test_it_runs_once_for_a_build_and_model(self, sealed, plan, here):
        plan(suite=sealed)
        plan("again.json", suite=sealed, k=4)
        run_ladder(plan="plan.json", out="run", max_calls=5)
        shutil.move("run", "moved")
        for second in ({"plan": "plan.json"}, {"plan": "again.json"}, {"plan": "plan.json", "deviation": "please"}):
            with pytest.raises(InputError, match="has had its one run"):
                run_ladder(out="run", **second)
        run = resume_run("moved", max_calls=100)
        assert run.summary()["status"] == "complete"
        page = (run.folder / "report.html").read_text()
        assert "+ 200" not in page and "Adding them" not in page
        assert verify(run.folder)["status"] == "passed"
        plan("another-model.json", suite=sealed, model="openai/other")
        run_ladder(plan="another-model.json")
        uses = json.loads((sealed / "sealed-uses.json").read_text())
        assert (uses["format_version"], [use["model"] for use in uses["uses"]]) == (1, ["openai/mock", "openai/other"])

    def test_a_start_that_fails_spends_nothing(self, sealed, plan):
        plan(suite=sealed)
        with pytest.raises(InputError, match="did not start"):
            run_ladder(plan="plan.json", max_calls=0)
        assert run_ladder(plan="plan.json").summary()["status"] == "complete"
