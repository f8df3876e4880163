import base64
import json
import re

import pytest

from ipm import run_ladder
from ipm.api.grading import grade_replies
from ipm.authoring.writing import write_pack
from ipm.extensions.puzzles.pictures import draw_grid
from tests.support.command import ipm
from tests.support.puzzles import SAMPLES, arc_puzzle, draft_of, unpacked, write
from tests.support.server import Server


@pytest.mark.parametrize("name", SAMPLES)
@pytest.mark.slow
def test_every_sample_imports_and_passes_its_self_test(tmp_path, name):
    format_name, source, tasks, groups = SAMPLES[name]
    pack = write_pack(tmp_path / "suite", name, draft_of(unpacked(source, tmp_path / "data"), format_name))
    assert len({task.group or task.id for task in pack.tasks.values()}) == groups
    assert f"{tasks}/{tasks} passed" in ipm("selftest", "--suite", pack.suite).out


@pytest.mark.slow
def test_deepseek_r1s_attempts_get_their_published_score(tmp_path):
    run = unpacked("arc-agi-1/deepseek-r1_20250123_training_100.tar.gz", tmp_path / "r1")
    published = json.loads(next(run.glob("results/*/results.json")).read_text())["task_results"]
    data = unpacked(SAMPLES["arc-agi-1"][1], tmp_path / "data")
    for file in list(data.rglob("*.json")):
        if file.stem not in published:
            file.unlink()
    write_pack(tmp_path / "suite", "arc", draft_of(data, "arc"))
    lines = [
        {"task_id": f"{file.stem}-{index}", "reply": [json.dumps({"output": made[f"attempt_{n}"]}) for n in (1, 2)]}
        for file in run.glob("submissions/*/*.json")
        for index, made in enumerate(json.loads(file.read_text()))
    ]
    (tmp_path / "replies.jsonl").write_text("\n".join(map(json.dumps, lines)))
    grades = grade_replies(tmp_path / "replies.jsonl", suite=tmp_path / "suite")
    assert grades.figures.any_attempt["mean"] == pytest.approx(0.685)
    for puzzle, score in published.items():
        solved = [row["best_attempt"] for row in grades.rows() if row["task_id"].startswith(puzzle)]
        assert sum(solved) / len(solved) == score


def climb(folder, puzzle, model, **options):
    """Run every rung against a model whose answers all differ and all fail their check. Returns its requests."""
    write_pack(folder / "suite", "arc", draft_of(write(folder / "arc/p.json", puzzle).parent, "arc"))

    def reply(asked):
        return "VERDICT: REJECT" if "VERDICT:" in asked.text else json.dumps({"output": [[len(asked.text) % 10]]})

    with Server(reply=reply) as server:
        run = run_ladder(
            model, base_url=server.url, suite=folder / "suite", out=folder / "run", k=1, dev=True, **options
        )
    assert run.summary()["status"] == "complete"
    return [asked for asked in server.calls if "hidden rule" in asked.text]


@pytest.mark.parametrize("model", ["openai/mock", "anthropic/mock"])
def test_pictures_reach_the_server_in_order_and_stay_out_of_the_journal(tmp_path, model):
    puzzle = arc_puzzle()
    grids = [*(pair[side] for pair in puzzle["train"] for side in ("input", "output")), puzzle["test"][0]["input"]]
    requests = climb(tmp_path, puzzle, model, encoding="image")
    assert len(requests) > 20
    for asked in requests:
        pictures = re.findall(rb"iVBORw0KGgo[\w+/=]+", asked.body)
        assert list(map(base64.b64decode, pictures)) == list(map(draw_grid, grids))
        assert json.dumps(grids[-1][0], separators=(",", ":")) not in asked.text
    assert b"iVBORw0KGgo" not in (tmp_path / "run/journal.jsonl").read_bytes()
    manifest = json.loads((tmp_path / "suite/manifest.json").read_text())["files"]
    assert sum(name.endswith(".png") for name in manifest) == len(grids)
    assert len(list((tmp_path / "run").rglob("*.png"))) == len(grids)


def test_no_request_holds_a_test_output_or_another_test_input(tmp_path):
    puzzle = arc_puzzle(test=2)
    requests = climb(tmp_path, puzzle, "openai/mock")
    assert len(requests) > 40

    def shows(asked, grid):
        return json.dumps(grid).replace(" ", "") in re.sub(r"\s", "", asked.text)

    for asked in requests:
        assert all(shows(asked, pair["output"]) for pair in puzzle["train"])
        assert sum(shows(asked, pair["input"]) for pair in puzzle["test"]) == 1
        assert not any(shows(asked, pair["output"]) for pair in puzzle["test"])
