import json
from dataclasses import replace

import msgspec
import pytest

from ipm.authoring.draft import Item, PackDraft
from ipm.authoring.importers.items import code_item, fields_item
from ipm.authoring.selftest import run_selftest
from ipm.authoring.writing import write_pack
from ipm.scoring.grader import Grader
from ipm.scoring.references import (
    CodeKey,
    Constraint,
    ConstraintsKey,
    Expected,
    FieldsKey,
    HiddenTest,
    load_references,
)
from ipm.scoring.scorers import scorer_of
from ipm.tasks.task import JsonContract, Task
from tests.support.sandboxes import sandbox  # noqa: F401

ABOUT = {"id": "t", "family": "f", "prompt": "p"}
RULES = (
    Constraint(name="in range", rule={"<=": [1, "$a", 9]}, fatal=True),
    Constraint(name="sum", rule={"==": [{"+": ["$a", "$b"]}, 9]}),
    Constraint(name="order", rule={">": ["$a", "$b"]}),
    Constraint(name="small", rule={"<": ["$b", 50]}),
)
TESTS = tuple(HiddenTest(args=(n,), expected=e) for n, e in [(0, None), (1, 1), (2, 0.5), (4, 0.25)])
INVERSE = "def inverse(n):\n    return 1 / n if n else None\n"


def json_item(key, properties, **schema):
    contract = JsonContract(schema={"type": "object", "properties": properties, "required": list(properties), **schema})
    return Item(Task(contract=contract, quality="q", **ABOUT), key)


def weighted(properties=None, **key):
    fields = {"x": Expected(value=271828, weight=3), "y": Expected(value=2.5, tolerance=10)}
    return json_item(FieldsKey(fields=fields, **key), properties or {"x": {"type": "integer"}, "y": {}})


def constrained(rules=RULES, **solution):
    key = ConstraintsKey(constraints=rules, solution={"a": 6, "b": 3} | solution)
    return json_item(key, {"a": {"type": "integer"}, "b": {"type": "integer"}})


def coded(**key):
    return code_item("inverse", CodeKey(**({"tests": TESTS, "solution": INVERSE} | key)), **ABOUT)


@pytest.fixture
def selftest(tmp_path, request):
    """Self-test a pack of one item. `scored_as` gives the scorer another key, which makes it a faulty scorer."""

    def run(item, scored_as=None, scorer=Grader, code=True):
        pack = write_pack(tmp_path, "p", PackDraft([item]), replace=True)
        references = load_references(pack)
        used = references.by_task["t"].model_copy(update={"key": (scored_as or item).key})
        opener = (lambda: request.getfixturevalue("sandbox")) if code else None
        return run_selftest(pack, references, scorer(pack, replace(references, by_task={"t": used}), opener))

    return run


def test_expected_scores_as_worked_out_on_paper():
    def expected(item):
        controls = scorer_of(item.key).controls(item.task, item.key)
        return {each.name: (each.low, each.low if each.high is None else each.high) for each in controls}

    assert expected(weighted())["an answer wrong only in x"] == (0.25, 0.25)
    assert expected(weighted(all_or_nothing=True))["an answer wrong only in y"] == (0, 0)
    assert expected(constrained())["a wrong answer"] == (0.75, 0.75)
    assert expected(constrained())["an answer that breaks a fatal constraint"] == (0, 0)
    assert expected(coded())["a do-nothing function"] == (0.25, 0.25)
    assert expected(coded(all_or_nothing=True))["a do-nothing function"] == (0, 0)
    assert expected(coded(checks=("assert not inverse(0)",)))["a do-nothing function"] == (0.2, 0.4)


@pytest.mark.parametrize(
    "value",
    [
        *(0, -1, 10**40, 1e300, 1e-300, True, False, None, [], {}, [[]], [1, 1], {"a": {"b": [None]}}),
        *("wrong", "OTHER", "007", "NA", "1/2", "{}", "a or b", "```", "</think>", "#### 5", "é\n\u2028x"),
    ],
    ids=repr,
)
def test_any_answer_makes_a_task_that_passes(selftest, value):
    for fields in ({"answer": value}, {"first": value, "second": 1}):
        item = fields_item({name: Expected(value=value) for name, value in fields.items()}, **ABOUT)
        assert selftest(item).summary()["not_passed"] == []


SOUND = {
    "weights and a tolerance": weighted(),
    "all or nothing": weighted(all_or_nothing=True),
    "a field that is not scored": weighted({"x": {}, "y": {}, "why": {"type": "string"}}),
    "constraints": constrained(),
    "only a fatal constraint": constrained(RULES[:1]),
    "no fatal constraint": constrained(RULES[1:]),
    "a fatal rule that no number breaks": constrained(
        (Constraint(name="number", rule={"==": ["$a", "$a"]}, fatal=True), RULES[3])
    ),
    "code": coded(),
    "every test expects None": coded(tests=TESTS[:1]),
    "assert programs": coded(tests=(), checks=("assert inverse(0) is None", "assert inverse(2) == 0.5")),
}


@pytest.mark.parametrize("name", SOUND)
def test_a_sound_task_passes(selftest, name):
    result = selftest(SOUND[name])
    assert result.summary()["not_passed"] == []
    assert result.ok and result.replies_scored >= 4 and not result.without_solution


BROKEN = {
    'breaks the schema\'s "type" in x': weighted({"x": {"type": "string"}, "y": {}}),
    'breaks the schema\'s "maximum" in x': weighted({"x": {"maximum": 5}, "y": {}}),
    "the schema is not valid at $.properties.x.type": weighted({"x": {"type": "int"}, "y": {}}),
    "$ref that leads nowhere": weighted({"x": {"$ref": "#/$defs/gone"}, "y": {}}),
    "the schema has no field named y": weighted({"x": {}}),
    "the reference answer scored 0.75, not 1": constrained(b=2),
    "the reference answer scored 0, not 1": constrained(a=10, b=-1),
    "no operator": constrained((Constraint(name="typo", rule={"plus": ["$a", 1]}),)),
    "the solution scored 0.75, not 1": coded(solution="def inverse(n):\n    return 1 / n\n"),
    "the solution does not obey the output contract": coded(solution=f"```python\n{INVERSE}```"),
    "there is no hidden test": coded(tests=()),
    "tests 2 and 5 expect different results": coded(tests=(*TESTS, HiddenTest(args=(1,), expected=2)), solution=None),
    "a do-nothing function scored 1": coded(tests=(), checks=("inverse(1)",)),
}


@pytest.mark.parametrize("reason", BROKEN)
def test_a_broken_task_fails_and_the_report_holds_no_reference(selftest, reason):
    result = selftest(BROKEN[reason])
    [failed] = result.having("failed")
    assert reason in "; ".join(failed.reasons)
    assert not result.ok
    assert not any(secret in json.dumps(result.summary()) for secret in ("271828", "1 / n", "IPM-PRIVATE"))


def with_x(**expected):
    key = weighted().key
    return Item(weighted().task, FieldsKey(fields=key.fields | {"x": Expected(value=271828, **expected)}))


FAULTY = {
    "ignores weights": (weighted(), with_x(), "wrong only in x scored 0.5, not 0.25"),
    "takes a near miss": (weighted(), with_x(weight=3, tolerance=1), "a wrong answer scored 0.75, not 0"),
    "gives part credit": (weighted(all_or_nothing=True), weighted(), "wrong only in x scored 0.25, not 0"),
    "ignores fatal constraints": (
        constrained(),
        constrained(tuple(rule.model_copy(update={"fatal": False}) for rule in RULES)),
        "breaks a fatal constraint scored",
    ),
    "drops a constraint": (constrained(), constrained(RULES[:3]), "a wrong answer scored 0.6667, not 0.75"),
    "drops a test": (coded(), coded(tests=TESTS[1:]), "a do-nothing function scored 0, not 0.25"),
}


@pytest.mark.parametrize("fault", FAULTY)
def test_a_faulty_scorer_is_caught(selftest, fault):
    item, scored_as, reason = FAULTY[fault]
    [failed] = selftest(item, scored_as).having("failed")
    assert reason in "; ".join(failed.reasons)


@pytest.mark.parametrize(("reply", "control"), [("", "an empty reply"), ("{}", "the reply {}")])
def test_a_scorer_that_rewards_a_blank_is_caught(selftest, reply, control):
    class Generous(Grader):
        def score_many(self, replies):
            for (_, text, _), score in zip(replies, super().score_many(replies), strict=True):
                yield msgspec.structs.replace(score, quality=1.0) if text == reply else score

    assert selftest(weighted(), scorer=Generous).results[0].reasons == (f"{control} scored 1, not 0",)


@pytest.mark.parametrize("solution", [INVERSE, None])
def test_without_a_sandbox_code_is_not_run_and_not_passed(selftest, solution):
    result = selftest(coded(solution=solution), code=False)
    [task] = result.having("not_run")
    assert "IPM_ALLOW_CODE_EXEC=1" in task.reasons[0]
    assert not result.ok


def test_a_task_with_no_solution_passes_on_its_controls_and_is_named(selftest):
    result = selftest(coded(solution=None))
    assert result.ok and result.without_solution == ["t"]
