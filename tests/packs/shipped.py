"""The built-in packs, and checks that they share with generated ones."""

import functools
import json
import random
from collections import Counter

from ipm.scoring.references import load_references
from ipm.scoring.rules import compile_rule
from ipm.tasks.suite import load_pack


@functools.cache
def shipped(name):
    """Each task and its key, by id."""
    pack = load_pack(name=name)
    references = load_references(pack).by_task
    return {task.id: (task, references[task.id].key) for task in pack.tasks.values()}


def plain(value):
    """As JSON text, in which a tuple is a list and `true` is not 1."""
    return json.dumps(value, sort_keys=True)


def passes(sandbox, task, key, source):
    results = sandbox.call(source, task.contract.function, [test.args for test in key.tests])
    pairs = zip(results, key.tests, strict=True)
    return sum(result.failure is None and plain(result.value) == plain(test.expected) for result, test in pairs)


def best_constant(key):
    """How many hidden tests the best constant function passes."""
    return max(Counter(plain(test.expected) for test in key.tests).values())


def judge(key):
    """A function from the value of the answer's one field, or a dict of several, to each rule's verdict."""
    tests, (field, *others) = [compile_rule(constraint.rule) for constraint in key.constraints], key.solution
    return lambda value: [test(value if others else {field: value}) for test in tests]


def stated_rules(task):
    """Each numbered rule of the prompt, as (whether it is required, its sentence)."""
    lines = task.prompt.partition("Meet all of these rules:\n")[2].split("\n")
    sentences = [line.removeprefix(f"{number}. ") for number, line in enumerate(lines, 1)]
    return [(sentence.startswith("(Required) "), sentence.removeprefix("(Required) ")) for sentence in sentences]


def trivial_answers(solution):
    """Empty ones, and ones of the right shape that hold a single value."""

    def filled(value, filler):
        return [filled(item, filler) for item in value] if isinstance(value, list) else filler

    first = next(iter(solution.values()))
    while isinstance(first, list):
        first = first[0]
    yield {}
    for empty in ([], "", 0, None):
        yield dict.fromkeys(solution, empty)
    for filler in (0, 1, True, "", first):
        yield {name: filled(value, filler) for name, value in solution.items()}


def breaks_a_fatal_rule(key, answer):
    return any(constraint.fatal and not compile_rule(constraint.rule)(answer) for constraint in key.constraints)


def near(items, pool, count):
    """Lists a few random swaps and changes away from `items`, and now and then one of another length."""
    rng = random.Random(0)
    for _ in range(count):
        changed = list(items)
        for _ in range(rng.choice([0, 1, 1, 2, 3, 12])):
            i, j = rng.randrange(len(changed)), rng.randrange(len(changed))
            if rng.random() < 0.7:
                changed[i], changed[j] = changed[j], changed[i]
            else:
                changed[i] = rng.choice(pool)
        yield rng.choice([changed] * 18 + [changed[:-1], [*changed, rng.choice(pool)]])


def assert_agree(key, checker, values):
    """`checker` gives each rule's verdict, or None where the first rule, the answer's shape, is broken."""
    verdicts, seen = judge(key), set()
    for value in values:
        expected, found = checker(value), verdicts(value)
        assert (not found[0]) if expected is None else found == [True, *expected], value
        seen.update([(0, False)] if expected is None else enumerate(found))
    return seen
