"""What a generator returns, and how each family's prompt, contract and key are put together."""

import json
import textwrap
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from ipm.authoring.draft import object_contract
from ipm.authoring.generators.dice import Dice
from ipm.authoring.generators.level import Level
from ipm.scoring.references import CodeKey, Constraint, ConstraintsKey, Expected, FieldsKey, HiddenTest
from ipm.scoring.rules import holds
from ipm.tasks.task import CodeContract, JsonContract

INTEGER, STRING = {"type": "integer"}, {"type": "string"}
HIDDEN_TESTS = 12

_MOST_ALIKE = 2  # hidden tests that one constant, or returning the first argument, may pass
_MOST_DRAWS = 200


@dataclass(frozen=True)
class Problem:
    prompt: str
    contract: JsonContract | CodeContract
    key: FieldsKey | ConstraintsKey | CodeKey
    quality: str
    example: str = ""  # apart from the prompt, since a new example does not make a new problem


# None means that the draw was degenerate, and is made again.
Generator = Callable[[Dice, Level], Problem | None]


@dataclass(frozen=True)
class Clue:
    """A constraint's sentence and its check, kept together so that neither can be added without the other."""

    sentence: str
    check: Any
    fatal: bool = False


def array_of(items: dict[str, Any]) -> dict[str, Any]:
    return {"type": "array", "items": items}


def op(name: str, *operands: Any) -> dict[str, list[Any]]:
    return {name: list(operands)}


def commas(items: Iterable[object]) -> str:
    return ", ".join(map(str, items))


def numbered(sentences: Iterable[str]) -> str:
    return "\n".join(f"{number}. {sentence}" for number, sentence in enumerate(sentences, 1))


def table(rows: Iterable[Iterable[object]]) -> str:
    return "\n".join(" ".join(map(str, row)) for row in rows)


def math_problem(prompt: str, /, **answers: int) -> Problem:
    key = FieldsKey(fields={name: Expected(value=value) for name, value in answers.items()})
    return Problem(prompt, object_contract(dict.fromkeys(answers, INTEGER)), key, "The share of exactly right fields.")


def constraint_problem(
    setting: str, field: str, schema: dict[str, Any], rules: Sequence[Clue], *, solution: Any, lazy: Any
) -> Problem | None:
    """Build a task from its rules. `lazy`, the answer that copies out the prompt's own order, must earn nothing."""
    if all(holds(rule.check, {field: lazy}) for rule in rules if rule.fatal):
        return None
    if len({rule.sentence for rule in rules}) < len(rules):
        return None
    sentences = numbered(f"(Required) {rule.sentence}" if rule.fatal else rule.sentence for rule in rules)
    constraints = [Constraint(name=f"rule {n}", rule=rule.check, fatal=rule.fatal) for n, rule in enumerate(rules, 1)]
    return Problem(
        f"{setting}\n\nMeet all of these rules:\n{sentences}",
        object_contract({field: schema}),
        ConstraintsKey(constraints=tuple(constraints), solution={field: solution}),
        f"The share of the {len(rules)} rules that the answer meets, or 0 if it breaks a required one.",
    )


def code_problem(
    signature: str,
    description: str,
    body: str,
    *,
    compute: Callable[..., Any],
    edges: Sequence[tuple[Any, ...]],
    draw: Callable[[], tuple[Any, ...]],
    example: tuple[Any, ...],
) -> Problem | None:
    """Build a code task and draw its hidden tests.

    `compute` gives the expected values. `body`, the solution, is text here: only a sandbox ever runs it.
    """
    if not (shown := compute(*example)):
        return None
    tests: list[HiddenTest] = []
    for turn in range(_MOST_DRAWS):
        arguments = edges[turn] if turn < len(edges) else draw()
        test = HiddenTest(args=arguments, expected=compute(*arguments))
        if arguments != example and _tells_more(test, tests):
            tests.append(test)
        if len(tests) == HIDDEN_TESTS:
            break
    else:
        return None
    function = signature.partition("(")[0]
    solution = f"def {signature}:\n{textwrap.indent(textwrap.dedent(body).strip(), '    ')}\n"
    return Problem(
        f"Write a Python function {signature}. {description}",
        CodeContract(function=function),
        CodeKey(tests=tuple(tests), solution=solution),
        f"The share of the {HIDDEN_TESTS} hidden tests passed.",
        f"Example: {function}({commas(map(json.dumps, example))}) returns {json.dumps(shown)}.",
    )


def _tells_more(test: HiddenTest, earlier: Sequence[HiddenTest]) -> bool:
    tests = [*earlier, test]
    return (
        all(other.args != test.args for other in earlier)
        and sum(other.expected == test.expected for other in tests) <= _MOST_ALIKE
        and sum(other.expected == other.args[0] for other in tests) <= _MOST_ALIKE
    )
