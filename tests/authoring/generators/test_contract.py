"""What every generator promises, and what a pack of them does."""

import itertools
import json
import subprocess
import sys
from collections import Counter

import pytest
from jsonschema import Draft202012Validator

from ipm.authoring.generators import CYCLE, GENERATORS, LARGEST_PACK, VERSION, generate_item, generate_pack
from ipm.authoring.generators.dice import Dice
from ipm.authoring.selftest import run_selftest
from ipm.authoring.writing import write_pack
from ipm.errors import InputError
from ipm.files import hash_value
from ipm.scoring.grader import Grader
from ipm.scoring.references import load_references
from tests.authoring.generators.drawn import drawn, sample
from tests.packs.shipped import best_constant, breaks_a_fatal_rule, judge, passes, plain, stated_rules, trivial_answers
from tests.support.command import environment
from tests.support.needs import ROOT
from tests.support.sandboxes import each_sandbox, sandbox  # noqa: F401

NAMES = {generator.__name__: family for family, generators in GENERATORS.items() for generator in generators}


def stored(items):
    return [
        [
            item.task.model_dump(mode="json", exclude_defaults=True),
            item.key.model_dump(mode="json", exclude_defaults=True),
        ]
        for item in items
    ]


def without_example(item):
    return item.task.prompt.partition("\n\nExample: ")[0]


@pytest.mark.parametrize("name", NAMES)
def test_a_generator_keeps_the_contract(name):
    for item in drawn(name):
        task, key = item.task, item.key
        assert task.family == NAMES[name]
        assert task.prompt.isascii()
        assert type(key).model_validate_json(key.model_dump_json()) == key
        if task.family == "code":
            assert len({plain(test.args) for test in key.tests}) == len(key.tests) >= 10
            assert best_constant(key) <= 2
            calls = (f"{task.contract.function}({json.dumps(test.args)[1:-1]})" for test in key.tests)
            assert "\n\nExample: " in task.prompt
            assert not any(call in task.prompt for call in calls)
        elif task.family == "math":
            answer = {field: expected.value for field, expected in key.fields.items()}
            Draft202012Validator(task.contract.json_schema).validate(answer)
        else:
            Draft202012Validator(task.contract.json_schema).validate(key.solution)
            assert len(key.constraints) >= 5
            assert all(judge(key)(*key.solution.values()))
            assert [required for required, _ in stated_rules(task)] == [rule.fatal for rule in key.constraints]
            assert all(breaks_a_fatal_rule(key, answer) for answer in trivial_answers(key.solution))


@pytest.mark.parametrize("name", [name for name, family in NAMES.items() if family == "code"])
def test_a_solution_in_the_sandbox_gives_the_values_computed_outside(name, each_sandbox):  # noqa: F811
    for item in drawn(name):
        assert passes(each_sandbox, item.task, item.key, item.key.solution) == len(item.key.tests), item.task.id


def test_a_pack_is_balanced_at_any_size():
    tasks = [item.task for item in sample()]
    assert set(Counter((task.tags["generator"], task.difficulty) for task in tasks).values()) == {4}
    assert Counter(NAMES.values()) == {"math": 5, "constraint": 5, "code": 5}
    for size in (9, 20, 100):
        counts = Counter((task.family, task.difficulty) for task in tasks[:size])
        assert len(counts) == 9
        assert max(counts.values()) - min(counts.values()) <= 1


def test_a_task_is_rebuilt_from_its_seed_and_index():
    assert generate_pack(7, 10).items == sample()[:10]
    assert [generate_item(7, index) for index in (0, 44, 100, 179)] == [sample()[i] for i in (0, 44, 100, 179)]


def test_a_repeated_prompt_is_drawn_again():
    """Seed and indexes were found by search: the first draws of these two tasks are the same."""
    seed, first, second = 191, 1278, 1863
    generator = GENERATORS["math"][1]
    assert generator(Dice(seed, first, 0), 0) == generator(Dice(seed, second, 0), 0)
    assert generate_item(seed, first).task.prompt != generate_item(seed, second).task.prompt


def test_neighbouring_seeds_share_no_task():
    prompts = [without_example(item) for item in (*sample(), *generate_pack(8, 2 * CYCLE).items)]
    assert len(set(prompts)) == len(prompts)


def test_a_seeds_bytes_are_fixed_for_a_version():
    """If this fails, a seed's tasks have changed: raise VERSION along with the hash."""
    assert (VERSION, hash_value(stored(sample()))) == (
        1,
        "f7bc758c3b53bcdb1128fcdd08b23bf58b61b9a6f9dbeed104c96849d157bdc5",
    )


def test_the_order_of_sets_changes_nothing():
    program = "from ipm.authoring.generators import *; print(generate_pack(7, CYCLE).items)"
    for order in ("1", "2"):
        printed = subprocess.check_output(
            [sys.executable, "-c", program], cwd=ROOT, env=environment(PYTHONHASHSEED=order), text=True
        )
        assert printed.strip() == repr(sample()[:CYCLE])


def test_dice_are_even_and_their_keys_do_not_run_together():
    orders = Counter(tuple(Dice(seed).shuffled("abc")) for seed in range(6000))
    assert all(900 < orders[order] < 1100 for order in itertools.permutations("abc"))
    assert len({Dice(*key).roll(0, 10**18) for key in [(1, 23), (12, 3), (0, 24), (23, 1), (-1, 23)]}) == 5


@pytest.mark.parametrize("size", [0, -1, LARGEST_PACK + 1])
def test_a_size_out_of_range_is_refused(size):
    with pytest.raises(InputError, match="--size from 1 to 10,000"):
        generate_pack(1, size)


def test_a_written_pack_passes_its_self_test(tmp_path, sandbox):  # noqa: F811
    pack = write_pack(tmp_path, "fresh", generate_pack(2**70, CYCLE))
    references = load_references(pack)
    summary = run_selftest(pack, references, Grader(pack, references, lambda: sandbox)).summary()
    assert (summary["passed"], summary["not_passed"]) == (CYCLE, [])
