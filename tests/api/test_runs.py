import csv
import json
import random
import subprocess
import sys

import pandas
import pytest

from ipm import InputError, compare_runs, open_run, run_ladder
from ipm.core.rung import RungInfo
from ipm.designs.arrangement import Variant
from ipm.tasks.suite import PackInfo
from tests.support.runs import Played, task, write_run
from tests.support.server import Say, Server

SECRET = "the reply's own words"


def made(folder, play, **options):
    return open_run(write_run(folder, play, **options).folder)


def exported(run, name, **options):
    path = run.folder.parent / name
    run.export(path, **options)
    return path.read_text(encoding="utf-8-sig")


def test_frames_keep_unknowns_apart_from_zero(tmp_path):
    def play(number, rung, *_):
        return None if (number, rung) == (1, "A1") else Played(0.0, tokens=None if number else 50)

    run = made(tmp_path / "run", play, tasks=[task(0, tags={"split": "test"}), task(1)])
    trials = run.trials()
    assert list(trials.outcome) == ["answered"] * 3 + ["pending"]
    assert list(trials.quality.isna()) == [False] * 3 + [True]
    assert trials.tokens.tolist() == [50, 50, pandas.NA, pandas.NA]
    assert (trials["tag.split"][0], trials.calls[0], trials.max_calls[0]) == ("test", 1, 1)
    assert list(run.calls().reply) == ['{"answer": 1}'] * 3
    assert "openai/m on sums" in repr(run)


def test_an_empty_run_still_has_its_columns(tmp_path):
    assert made(tmp_path / "run", lambda *_: None).calls().tokens_in.sum() == 0


def test_a_run_is_read_again_once_it_has_changed(tmp_path):
    run = made(tmp_path / "run", lambda *_: 1)
    assert run.summary() is run.summary("quality")
    (run.folder / "scores.jsonl").unlink()
    assert run.summary()["unmeasured"] == 60


def test_a_report_needs_no_pandas(tmp_path):
    code = (
        "import sys, ipm; ipm.open_run(sys.argv[1]).write_report(); print({'pandas', 'scipy.stats'} & set(sys.modules))"
    )
    folder = write_run(tmp_path / "run", lambda *_: 1).folder
    assert subprocess.run([sys.executable, "-c", code, folder], capture_output=True, text=True).stdout == "set()\n"


def test_pages_and_exports_do_not_depend_on_the_journals_order(tmp_path):
    play = lambda number, rung, repeat, _: Played(number % 3 / 2, text=f"{number}{rung}{repeat}")  # noqa: E731
    runs = [made(tmp_path / "a/run", play, k=2), made(tmp_path / "b/run", play, k=2, order=random.Random(0).shuffle)]
    assert len({run.write_report().read_bytes() for run in runs}) == 1
    assert len({exported(run, "calls.csv", what="calls") for run in runs}) == 1


def test_what_was_spent_equals_the_servers_own_count_and_the_verifier_is_priced_apart(tmp_path):
    def reply(asked):
        checking = asked.json["model"] == "judge"
        return (
            Say("VERDICT: ACCEPT", tokens_in=1000, tokens_out=100)
            if checking
            else Say("{}", tokens_in=50, tokens_out=10)
        )

    with Server(reply=reply, models=("mock", "judge")) as server:
        models = {"verifier_model": "openai/judge", "base_url": server.url, "verifier_base_url": server.url}
        prices = {"price": "1,2", "verifier_price": "10,20"}
        run = run_ladder("openai/mock", out=tmp_path / "run", ladder="A0,loop", tasks="MATH-003", **models, **prices)
    summary = run.summary()
    assert (summary["calls"]["sent"], summary["calls"]["charged"]) == (6, 9)
    assert summary["spent"]["calls"] == len(server.answered) == 6 + summary["calls"]["preflight"] == len(run.calls())
    assert (summary["spent"]["tokens_in"], summary["spent"]["tokens_out"]) == (
        server.usage["input"],
        server.usage["output"],
    )
    assert summary["rungs"]["loop"]["verifier_cost"] == pytest.approx({"calls": 1, "tokens": 1100, "usd": 0.012})
    assert summary["rungs"]["loop"]["cost"]["usd"] == pytest.approx(0.01207)
    assert summary["rungs"]["A0"]["verifier_cost"]["usd"] == 0


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1+A1", "@SUM(A1)", "\t=1", "  =1", "\r=1", "\uff1d1"])
def test_a_csv_cell_is_never_a_formula(tmp_path, text):
    run = made(tmp_path / "run", lambda *_: Played(1, text=text), tasks=1, ladder="A0")
    run.export(tmp_path / "trials.csv")
    with (tmp_path / "trials.csv").open(encoding="utf-8-sig", newline="") as file:
        assert next(csv.DictReader(file))["submission"] == "'" + text
    assert json.loads(exported(run, "trials.jsonl"))["submission"] == text


def test_a_csv_cell_fits_a_spreadsheet(tmp_path):
    run = made(tmp_path / "run", lambda *_: Played(1, text="\x00" + "\U0001f600" * 20_000), tasks=1, ladder="A0")
    cell = next(csv.DictReader(exported(run, "trials.csv").splitlines()))["submission"]
    assert cell.startswith(r"\x00") and cell.endswith("has it whole]")
    assert len(cell.encode("utf-16-le")) // 2 <= 32_767


def test_markdown_holds_no_markup_from_a_run(tmp_path):
    run = made(tmp_path / "run", lambda *_: 1, info={"deviations": ("<img> ![a](b) | *c*\n# _d_",)})
    assert r"**DEVIATION**: \<img> ![a]\(b) \| \*c\*\\n# \_d\_" in exported(run, "summary.md")


@pytest.mark.parametrize("name", ["out.md", "out.json", "out.html", "out.csv"])
@pytest.mark.parametrize(
    "model", ["hf//home/ada/my models/tiny", r"hf/C:\Users\ada\tiny", "command/python ada/agent.py", "hf/~/ada/tiny"]
)
def test_a_public_export_has_no_prompt_reply_url_or_path(tmp_path, name, model):
    info = {
        "pack": PackInfo(name="sums", source="../ada/sums.csv"),
        "deviations": ("moved to http://ada.internal:8000/v1, with /home/ada/plan.json",),
        "variants": [Variant(name="tone/plain")],
    }
    play = lambda *_: Played(1, text=SECRET, reply={"model": "/srv/ada/tiny.gguf"})  # noqa: E731
    text = exported(made(tmp_path / "ada", play, model=model, info=info), name, public=True)
    for private in ("ada", "own words", "What is", "://", str(tmp_path)):
        assert private not in text.replace("readable", "")
    assert "moved to (URL), with plan.json" in text
    assert "tone/plain" in text


def test_a_sealed_packs_tasks_and_replies_are_nowhere(tmp_path):
    run = made(tmp_path / "run", lambda *_: Played(1, text=SECRET), info={"pack": PackInfo(name="sums", sealed=True)})
    texts = [run.write_report().read_text(encoding="utf-8"), run.trials().to_csv(), run.calls().to_csv()]
    texts += [exported(run, "out.jsonl", what=what) for what in ("trials", "calls", "summary")]
    assert not [text for text in texts if "own words" in text or "What is" in text]
    assert "sealed" in texts[0] and "T000" not in texts[0]


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("run/journal.jsonl", {"what": "calls"}, "part of a run"),
        ("out.xlsx", {}, "choose --format"),
        ("out.md", {"what": "calls"}, "choose --format from csv, jsonl"),
        ("out.csv", {"what": "trials", "public": True}, "aggregates only"),
        ("run", {}, "is a folder"),
    ],
)
def test_an_export_that_cannot_be_made_changes_nothing(tmp_path, name, options, message):
    run = made(tmp_path / "run", lambda *_: 1)
    before = {path: path.read_bytes() for path in tmp_path.rglob("*.*")}
    with pytest.raises(InputError, match=message):
        run.export(tmp_path / name, **options)
    assert {path: path.read_bytes() for path in tmp_path.rglob("*.*")} == before


def test_runs_are_paired_by_task_whatever_their_order_and_extent(tmp_path):
    base = made(tmp_path / "base", lambda number, *_: number % 2, ladder="A0..A2")
    tasks = [task(number) for number in reversed(range(10, 40))]
    other = made(tmp_path / "other", lambda number, *_: number % 2, tasks=tasks, ladder="A2,A3", max_tokens=99)
    comparison = compare_runs(base, other.folder)
    [change] = comparison["comparisons"]
    assert (change["from_rung"], change["to_rung"], change["tasks"], change["delta"]["mean"]) == ("A2", "A2", 20, 0)
    assert change["delta"]["high"] < 0.14  # wrongly paired, every task would differ
    assert "10 of 30 task-repeats are left out" in comparison["notes"][0]
    assert "max_tokens (99 against 2048)" in comparison["notes"][-1]


def test_runs_with_no_rung_in_common_are_compared_on_their_last(tmp_path):
    graded = {"kind": "graded", "rungs": [RungInfo(name="graded", components=None)]}
    runs = made(tmp_path / "a", lambda *_: 0, info=graded), made(tmp_path / "b", lambda _, rung, *__: rung == "A1")
    [change] = compare_runs(*runs)["comparisons"]
    assert (change["from_rung"], change["to_rung"], change["verdict"]) == ("graded", "A1", "improves")


def test_runs_that_cannot_be_paired_are_refused(tmp_path):
    base = made(tmp_path / "base", lambda *_: 1)
    with pytest.raises(InputError, match="two runs"):
        compare_runs(base)
    with pytest.raises(InputError, match="no measured task in common"):
        compare_runs(base, made(tmp_path / "apart", lambda *_: 1, tasks=[task(99)]))
    with pytest.raises(InputError, match="ipm score"):
        compare_runs(base, made(tmp_path / "unscored", lambda *_: 1, scored=False))
