import asyncio
import os

import pytest

import ipm
from tests.support import command
from tests.support.ladders import calls_of, trials_of, write_script
from tests.support.needs import lacking


def test_code_is_unmeasured_without_the_switch_and_scored_later(tmp_path):
    done = command.ipm("run", "--tasks", "CODE-002,MATH-001", "--out", tmp_path / "run")
    assert "SYNTHETIC" in done.out
    assert "IPM_ALLOW_CODE_EXEC=1" in done.out
    assert "calculator only" in done.out
    assert done.out.splitlines()[-1] == f"Run: {tmp_path / 'run'}"
    assert "--model" in done.err
    before = ipm.open_run(tmp_path / "run").summary()
    assert (before["unmeasured"], before["rungs"]["A0"]["tasks"], before["rungs"]["A0"]["quality"]["mean"]) == (
        18,
        1,
        1,
    )
    after = command.ipm("score", tmp_path / "run", "--json", IPM_ALLOW_CODE_EXEC="1").json
    assert (after["unmeasured"], after["rungs"]["A0"]["tasks"], after["rungs"]["A0"]["quality"]["mean"]) == (0, 2, 1)


def test_the_python_tool_runs_in_the_sandbox(tmp_path, monkeypatch):
    monkeypatch.setenv("IPM_ALLOW_CODE_EXEC", "1")
    tool = {"name": "python", "arguments": {"code": "print(14 + 9 - 5)"}}
    script = write_script(tmp_path, {"step": 0, "tool": tool}, {"reply": '{"books": {{tool}}}'})
    run = ipm.run_ladder(ladder="tools", tasks="MATH-001", script=script, out=tmp_path / "run")
    assert run.summary()["rungs"]["tools"]["quality"]["mean"] == 1


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"k": 2}, "--dev"),
        ({"k": 0}, "-k: "),
        ({"concurrency": 0}, "--concurrency: "),
        ({"max_usd": float("nan")}, "--max-usd: "),
        ({"temperature": "0.7"}, "--sample-temperature"),
        ({"tasks": "MATH-011"}, "no task MATH-011"),
        ({"tasks": ","}, "--tasks is empty"),
        ({"pack": "../packs"}, "no pack named"),
        ({"variants": "terse"}, "no wordings named terse"),
        ({"samples": 51}, "would repeat a prompt"),
        ({"encoding": "image"}, "no pictures"),
        ({"attempts": 2}, "allow 1"),
        ({"model": "gpt"}, "gpt"),
        ({"max_token": 5}, "did you mean max_tokens"),
    ],
)
def test_a_bad_option_names_its_fix_and_leaves_nothing_behind(tmp_path, monkeypatch, options, named):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ipm.InputError, match=named):
        ipm.run_ladder(**options)
    assert not list(tmp_path.glob("trials/*"))


def test_wrong_usage_is_one_line_and_exit_2(tmp_path):
    done = command.ipm("run", "-k", 1, cwd=tmp_path, expect=2)
    assert (done.out, len(done.err.splitlines())) == ("", 1)


def test_a_ladder_runs_inside_a_notebooks_event_loop(tmp_path):
    async def cell():
        return ipm.run_ladder(ladder="A0", limit=1, out=tmp_path / "run")

    assert len(asyncio.run(cell()).trials()) == 3


def test_variants_are_crossed_with_the_ladder(tmp_path):
    run = ipm.run_ladder(pack="basics", variants="base,delimiter", ladder="A0,A1", limit=2, out=tmp_path / "run")
    assert list(run.summary()["variants"]) == ["base", "delimiter/labels", "delimiter/markdown", "delimiter/xml"]
    assert len({call.request for call in calls_of(run.folder)}) == 4 * 2 * 2


def test_every_public_name_exists():
    assert all(getattr(ipm, name) for name in ipm.__all__)


@pytest.mark.parametrize("provider", ["llamacpp", "anthropic"])
@pytest.mark.slow
def test_a_real_model_climbs_the_ladder(tmp_path, provider):
    url, name = os.environ.get("IPM_TEST_BASE_URL"), os.environ.get("IPM_TEST_MODEL")
    if not (url and name):
        lacking("model", "set IPM_TEST_BASE_URL and IPM_TEST_MODEL to a llama.cpp server and its model")
    options = {"tasks": "MATH-003", "k": 1, "dev": True, "samples": 2, "max_tokens": 16}
    run = ipm.run_ladder(f"{provider}/{name}", base_url=url, out=tmp_path / "run", **options)
    assert (run.summary()["status"], run.summary()["synthetic"]) == ("complete", False)
    assert '"protocol": "text"' in (run.folder / "run.json").read_text()
    assert all(trial.cost.tokens and trial.submissions[0].text for trial in trials_of(run.folder).values())
