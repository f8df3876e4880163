"""What every generator promises, and what a pack of them does."""

import itertools
import json
import re
import subprocess
import sys
from collections import Counter

import pytest
from jsonschema import Draft202012Validator

from ipm.authoring.generators import LARGEST_PACK, VERSION, PackRecipe, generate_pack
from ipm.authoring.generators.dice import Dice
from ipm.authoring.generators.level import LEVELS, Level
from ipm.authoring.selftest import run_selftest
from ipm.authoring.writing import write_pack
from ipm.errors import InputError
from ipm.files import hash_value
from ipm.scoring.grader import Grader
from ipm.scoring.references import load_references
from tests.authoring.generators.drawn import CYCLE, drawn, sample
from tests.packs.shipped import best_constant, breaks_a_fatal_rule, judge, passes, plain, stated_rules, trivial_answers
from tests.support.command import environment
from tests.support.needs import ROOT
from tests.support.sandboxes import each_sandbox, sandbox  # noqa: F401

NAMES = {each.__name__: name for name, family in PackRecipe.read().generators.items() for each in family}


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
    assert len({(task.tags["generator"], task.tags["level"]) for task in tasks}) == CYCLE
    assert Counter(NAMES.values()) == {"math": 5, "constraint": 5, "code": 5}
    for size in (9, 20, 100):
        for label, spread in (
            (lambda task: task.family, 1),
            (lambda task: task.tags["generator"], 1),
            (lambda task: task.tags["level"], 3),
        ):
            counts = Counter(map(label, tasks[:size])).values()
            assert max(counts) - min(counts) <= spread


def test_levels_and_families_can_be_chosen():
    tasks = [item.task for item in generate_pack(1, 30, PackRecipe.read("2..4", " Stock,constraint")).items]
    assert Counter(task.family for task in tasks) == {"math": 15, "constraint": 15}
    assert {task.tags["generator"] for task in tasks if task.family == "math"} == {"stock"}
    assert Counter(task.tags["level"] for task in tasks) == {"2": 10, "3": 10, "4": 10}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        *(({"level": level}, "from 1 to 10") for level in (0, 11, "5..2", "hard", "", "1..99")),
        ({"family": "maths"}, "no family 'maths'; choose --family from math"),
    ],
)
def test_a_bad_recipe_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        PackRecipe.read(**options)


def test_sizes_grow_by_a_constant_factor():
    for first, last in ((1, 120), (2, 7), (9, 9 * 10**9)):
        sizes = [Level(number).grown(first, last) for number in LEVELS]
        assert sizes == [round(first * (last / first) ** (step / 9)) for step in range(10)]


def test_a_prompt_leaves_nothing_open():
    def prompts(name):
        return [item.task.prompt for item in generate_pack(1, 24, PackRecipe.read("3..5", name)).items]

    assert all("still count" in prompt for prompt in prompts("stock") if "crates of" in prompt)
    assert all("of any cost" in prompt for prompt in prompts("paths") if "(paths)" in prompt)
    assert not [prompt for prompt in prompts("robot") if re.search("R turns left|L turns right|[LR] moves", prompt)]
    assert all(len(set(json.loads(prompt.rpartition("returns ")[2][:-1]))) > 1 for prompt in prompts("pipeline"))


def test_a_level_that_runs_out_of_tasks_says_so(monkeypatch):
    monkeypatch.setattr("ipm.authoring.generators._MOST_DRAWS", 5)
    with pytest.raises(InputError, match=r"remainders has run out .* --size of at most"):
        generate_pack(1, 5000, PackRecipe.read(1, "remainders"))


def test_a_larger_pack_starts_with_the_smaller_one():
    assert generate_pack(7, 10).items == sample()[:10]


def test_a_repeated_prompt_is_drawn_again():
    """Level 1 has so few congruences that some first draws are the same."""
    recipe = PackRecipe.read(1, "remainders")
    [generator] = recipe.generators["math"]
    assert len({generator(Dice(1, index, VERSION, 1, 0), Level(1)).prompt for index in range(100)}) < 100
    assert len({item.task.prompt for item in generate_pack(1, 100, recipe).items}) == 100


def test_neighbouring_seeds_share_no_task():
    prompts = [without_example(item) for item in (*sample(), *generate_pack(8, 60).items)]
    assert len(set(prompts)) == len(prompts)


def test_a_seeds_bytes_are_fixed_for_a_version():
    """If this fails, a seed's tasks have changed: raise VERSION along with the hash."""
    assert VERSION == 2
    assert hash_value(stored(sample())) == "ca2bbe92fe890c973c9b0aeeeb3c2eef0da1f90865093eadc57e5d2ff7be2315"


def test_the_order_of_sets_changes_nothing():
    program = "from ipm.authoring.generators import *; print(generate_pack(7, 45).items)"
    for order in ("1", "2"):
        printed = subprocess.check_output(
            [sys.executable, "-c", program], cwd=ROOT, env=environment(PYTHONHASHSEED=order), text=True
        )
        assert printed.strip() == repr(sample()[:45])


def test_dice_are_even_and_their_keys_do_not_run_together():
    orders = Counter(tuple(Dice(seed).shuffled("abc")) for seed in range(6000))
    assert all(900 < orders[order] < 1100 for order in itertools.permutations("abc"))
    assert len({Dice(*key).roll(0, 10**18) for key in [(1, 23), (12, 3), (0, 24), (23, 1), (-1, 23)]}) == 5


@pytest.mark.parametrize("size", [0, -1, LARGEST_PACK + 1])
def test_a_size_out_of_range_is_refused(size):
    with pytest.raises(InputError, match="--size from 1 to 10,000"):
        generate_pack(1, size)


def test_a_written_pack_passes_its_self_test(tmp_path, sandbox):  # noqa: F811
    pack = write_pack(tmp_path, "fresh", generate_pack(2**70, 30))
    references = load_references(pack)
    summary = run_selftest(pack, references, Grader(pack, references, lambda: sandbox)).summary()
    assert (summary["passed"], summary["not_passed"]) == (30, [])
