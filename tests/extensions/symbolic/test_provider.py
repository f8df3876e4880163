import asyncio
import json

import numpy as np
import pytest

from ipm import run_ladder
from ipm.agents.ladder.verdicts import read_judgement, read_pick
from ipm.authoring.writing import write_pack
from ipm.core.messages import Message, Request, Usage
from ipm.core.provider import Call, ProviderConfig, SetupFault
from ipm.extensions.symbolic import SymbolicProvider
from ipm.tasks.statement import Image
from ipm.tasks.suite import load_pack
from ipm.tasks.task import Exhibit
from tests.support.puzzles import arc_puzzle, draft_of, write


def task_of(folder, puzzle):
    return draft_of(write(folder / "p.json", puzzle).parent, "arc").items[0].task


def ask(task, role="answer", content="unread"):
    async def asking():
        provider = SymbolicProvider(ProviderConfig(""))
        try:
            return await provider.complete(Request((Message("user", content),), 10, 0), Call(task, role))
        finally:
            await provider.close()

    return asyncio.run(asking())


def two_readings():
    """Every input shown is symmetric, so a mirror and a half turn both fit. The test output is the half turn."""
    train = [[[1, 2, 1], [3, 4, 3]], [[5, 6, 5], [7, 8, 7]]]
    return {
        "train": [{"input": grid, "output": grid[::-1]} for grid in train],
        "test": [{"input": [[1, 2, 3], [4, 5, 6]], "output": [[6, 5, 4], [3, 2, 1]]}],
    }


def test_a_reply_has_both_proposals_and_their_rules_and_no_token_count(tmp_path):
    reply = ask(task_of(tmp_path, two_readings()))
    assert [json.loads(text) for text in (reply.text, *reply.alternatives)] == [
        {"output": [[4, 5, 6], [1, 2, 3]]},
        {"output": [[6, 5, 4], [3, 2, 1]]},
    ]
    assert (reply.reasoning, reply.usage) == ("Rule: mirror up-down; or half turn", Usage())


def test_a_refusal_names_its_reason(tmp_path):
    reply = ask(task_of(tmp_path, arc_puzzle(train=1)))
    assert (reply.text, reply.finish, reply.refusal) == ("", "refused", "single_pair")


def test_it_stands_by_its_answer_when_asked_to_judge(tmp_path):
    task = task_of(tmp_path, arc_puzzle())
    assert read_judgement(ask(task, "check")) is True
    assert read_pick(ask(task, "verify"), 2) == 0
    assert "mirror left-right" in ask(task, "plan").text


@pytest.mark.parametrize("grid", [(), ((),), ((1, 2), (3,)), ((10,),), ((-1,),), ((0,) * 31,)])
def test_a_malformed_task_is_an_error_even_where_it_could_be_refused(tmp_path, grid):
    task = task_of(tmp_path, arc_puzzle(train=1)).model_copy(update={"query": (Exhibit(label="Input", grid=grid),)})
    with pytest.raises(SetupFault, match="task p-0 has a malformed grid"):
        ask(task)


def test_other_kinds_of_task_and_pictures_are_errors(tmp_path):
    with pytest.raises(SetupFault, match="MATH-003 is not one"):
        ask(load_pack().tasks["MATH-003"])
    with pytest.raises(SetupFault, match="use --encoding text"):
        ask(task_of(tmp_path, arc_puzzle()), content=("look", Image("a.png")))


def test_it_climbs_the_whole_ladder_and_gains_nothing(tmp_path):
    puzzles = {"right": arc_puzzle(np.flipud), "second": two_readings(), "refused": arc_puzzle(train=1)}
    for name, puzzle in puzzles.items():
        write(tmp_path / "arc" / f"{name}.json", puzzle)
    write_pack(tmp_path / "suite", "arc", draft_of(tmp_path / "arc", "arc"))
    summary = run_ladder("symbolic", suite=tmp_path / "suite", out=tmp_path / "run").summary()
    assert (summary["status"], summary["synthetic"], len(summary["rungs"])) == ("complete", False, 6)
    for rung in summary["rungs"].values():
        assert rung["quality"]["mean"] == pytest.approx(1 / 3)
        assert rung["cost"]["tokens"] is None
