"""Every reference solution of HumanEval and MBPP passes, and a function that does nothing does not."""

import ast
import gzip
import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.needs import public_data

pytestmark = pytest.mark.slow


def humaneval():
    with gzip.open(public_data("humaneval/HumanEval.jsonl.gz")) as lines:
        for problem in map(json.loads, lines):
            prompt, name = problem["prompt"], problem["entry_point"]
            check = f"{problem['test']}\ncheck({name})"
            yield problem["task_id"], (prompt + problem["canonical_solution"], name, prompt, [check])


def mbpp():
    for problem in json.loads(public_data("mbpp/sanitized-mbpp.json").read_text(encoding="utf-8")):
        asserts = "\n".join(problem["test_list"])
        used = {node.id for node in ast.walk(ast.parse(asserts)) if isinstance(node, ast.Name)}
        [name] = used & {node.name for node in ast.parse(problem["code"]).body if isinstance(node, ast.FunctionDef)}
        yield problem["task_id"], (problem["code"], name, "import math, sys", [asserts])


def failed(box, problems):
    with ThreadPoolExecutor(box.workers) as threads:
        results = threads.map(lambda problem: box.check(*problem), problems.values())
        return {task: result.failure for task, [result] in zip(problems, results, strict=True) if result.failure}


@pytest.mark.filterwarnings("ignore:.*invalid escape sequence")
@pytest.mark.parametrize(("read", "count"), [(humaneval, 164), (mbpp, 427)])
def test_reference_solutions_pass(box, read, count):
    problems = dict(read())
    assert len(problems) == count
    assert failed(box, problems) == {}
    sample = list(problems.items())[::8]
    idle = {task: (f"def {name}(*arguments): pass", name, *rest) for task, (_, name, *rest) in sample}
    assert failed(box, idle).keys() == idle.keys()
