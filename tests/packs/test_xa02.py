import pytest
from jsonschema import Draft202012Validator

from ipm.agents.ladder.contracts import worded
from ipm.agents.ladder.prompts import BUILT_IN_PROMPTS
from ipm.tasks.statement import statement
from tests.packs.shipped import shipped

FAMILIES = {"MATH": "math", "CODE": "code", "CON": "constraint"}


def test_it_has_ten_tasks_a_family_in_order_of_difficulty():
    difficulties = ["easy"] * 3 + ["medium"] * 4 + ["hard"] * 3
    assert {task.id: (task.family, task.difficulty) for task, _ in shipped("xa02").values()} == {
        f"{prefix}-{number:03}": (family, difficulty)
        for prefix, family in FAMILIES.items()
        for number, difficulty in enumerate(difficulties, 1)
    }


@pytest.mark.parametrize("task_id", [f"{prefix}-{number:03}" for prefix in ("MATH", "CON") for number in range(1, 11)])
def test_a_json_task_has_a_closed_schema_that_its_answer_fits(task_id):
    task, key = shipped("xa02")[task_id]
    answer = key.solution if key.kind == "constraints" else {name: field.value for name, field in key.fields.items()}
    schema = task.contract.json_schema
    Draft202012Validator(schema).validate(answer)
    assert schema["required"] == list(answer)
    assert schema["additionalProperties"] is False
    assert statement(worded(task, BUILT_IN_PROMPTS)).count("one JSON object") == 1
