"""Constraint tasks. Each draws a solution first and states only rules that it meets, so one always exists."""

import itertools
from string import ascii_uppercase
from typing import Any

from ipm.authoring.generators.dice import Dice
from ipm.authoring.generators.level import EASY, HARD, Level
from ipm.authoring.generators.problem import (
    INTEGER,
    STRING,
    Clue,
    Problem,
    array_of,
    commas,
    constraint_problem,
    op,
    table,
)

_ANIMALS = "ant bat cat deer eel fox goat hen ibis jay kiwi lamb mole newt owl pig quail rat seal toad wasp yak"


def _list_from(field: str, length: int, allowed: Any) -> Any:
    return op("and", op("==", op("len", field), length), op("all", "$item", field, op("in", "$item", allowed)))


def ordering(dice: Dice, level: Level) -> Problem | None:
    """Put animals in a line, from clues about their places."""
    size, clues = level.grown(3, 22), level.grown(3, 30)
    line = dice.sample(_ANIMALS.split(), size)
    listed = sorted(line)
    rules = [
        Clue("Each animal appears exactly once, and nothing else does.", op("same_items", "$order", listed), True),
        _distance_clue(dice, line),
    ]
    kinds = ((0, 1, 2), (0, 1, 2, 3), (2, 3, 4, 4))[level.tier]
    rules += [_clue(dice, line, dice.pick(kinds)) for _ in range(clues)]
    setting = f"Put these animals in a line: {commas(listed)}. List them from first to last. The first is in place 1."
    return constraint_problem(setting, "order", array_of(STRING), rules, solution=line, lazy=listed)


def _place(animal: str) -> Any:
    return op("+", op("position", "$order", animal), 1)


def _distance_clue(dice: Dice, line: list[str]) -> Clue:
    early, late = sorted(dice.sample(range(len(line)), 2))
    sentence = f"The place of the {line[late]} is the place of the {line[early]} plus {late - early}."
    return Clue(sentence, op("==", _place(line[late]), op("+", _place(line[early]), late - early)), True)


def _clue(dice: Dice, line: list[str], kind: int) -> Clue:
    animals = dice.sample(line, 3)
    (a, b, c), (i, j, k) = animals, (line.index(animal) + 1 for animal in animals)
    first, middle, last = sorted(animals, key=line.index)
    match kind:
        case 0:
            return Clue(f"The {first} is somewhere before the {last}.", op("<", _place(first), _place(last)))
        case 1:
            return Clue(f"The {a} is not in place {j}.", op("!=", _place(a), j))
        case 2:
            gap = op("abs", op("-", _place(a), _place(b)))
            return Clue(f"The places of the {a} and the {b} differ by {abs(i - j)}.", op("==", gap, abs(i - j)))
        case 3:
            ends = sorted((first, last))  # so that the sentence does not tell which is the earlier
            between = [op(sign, _place(ends[0]), _place(middle), _place(ends[1])) for sign in "<>"]
            return Clue(f"The {middle} is somewhere between the {ends[0]} and the {ends[1]}.", op("or", *between))
        case _:
            sentence = f"The places of the {a}, the {b} and the {c} add up to {i + j + k}."
            return Clue(sentence, op("==", op("+", *map(_place, animals)), i + j + k))


def selection(dice: Dice, level: Level) -> Problem | None:
    """Choose rows of a table whose totals keep within limits or, when hard, hit exact figures."""
    size, count = level.grown(4, 26), level.grown(2, 13)
    low, high = level.grown(1, 200), level.grown(9, 1999)
    names = list(ascii_uppercase[:size])
    columns = ("cost", "value", "mass")[: 2 if level.tier == EASY else 3]
    figures = {column: dict(zip(names, dice.rolls(size, low, high), strict=True)) for column in columns}
    chosen = sorted(dice.sample(names, count))
    shape = op("and", _list_from("$items", count, names), op("distinct", "$items"))
    rules = [Clue(f"Choose exactly {count} different items from the table.", shape, True)]
    for column in columns:
        total = sum(figures[column][name] for name in chosen)
        sign = "==" if level.tier == HARD else ">=" if column == "value" else "<="
        words = {"==": "exactly", ">=": "at least", "<=": "at most"}[sign]
        summed = op("sum", op("each", "$item", "$items", op("at", {"data": figures[column]}, "$item")))
        rules.append(Clue(f"Their total {column} is {words} {total}.", op(sign, summed, total), column == "cost"))
    others = [name for name in names if name not in chosen]
    a, b = sorted((dice.pick(chosen), dice.pick(others)))
    c, d = sorted((dice.pick(names), dice.pick(others)))
    taken = {name: op("in", name, "$items") for name in (a, b, c, d)}
    if c == d or (a, b) == (c, d):
        return None
    rules += [
        Clue(f"Exactly one of {a} and {b} is chosen.", op("!=", taken[a], taken[b])),
        Clue(f"{c} and {d} are not both chosen.", op("not", op("and", taken[c], taken[d]))),
    ]
    rows = [("item", *columns), *((name, *(figures[column][name] for column in columns)) for name in names)]
    setting = f"Choose items from this table, and list their letters.\n\n{table(rows)}"
    return constraint_problem(setting, "items", array_of(STRING), rules, solution=chosen, lazy=names[:count])


def colouring(dice: Dice, level: Level) -> Problem | None:
    """Colour a graph. The hard one has about as many edges as three colours can bear, where search is longest."""
    size, links = level.grown(4, 72), level.grown(2, 168)
    colours = dice.shuffled([room % 3 + 1 for room in range(size)])
    pairs = list(itertools.combinations(range(size), 2))
    edges = sorted(dice.sample([[a, b] for a, b in pairs if colours[a] != colours[b]], links))
    a, b = dice.pick([(a, b) for a, b in pairs if colours[a] == colours[b]])
    c, d = sorted(dice.pick([(a, b) for a, b in pairs if colours[a] != colours[b]]), key=colours.__getitem__)
    counted, fixed = dice.roll(1, 3), dice.roll(0, size - 1)

    def colour(room: Any) -> Any:
        return op("at", "$colours", room)

    unlike = op("all", "$door", edges, op("!=", colour(op("at", "$door", 0)), colour(op("at", "$door", 1))))
    times = colours.count(counted)
    rules = [
        Clue(f"There are {size} colours in the list, each 1, 2 or 3.", _list_from("$colours", size, [1, 2, 3]), True),
        Clue("Rooms that share a door have different colours.", unlike, True),
        Clue(f"Rooms {a + 1} and {b + 1} have the same colour.", op("==", colour(a), colour(b))),
        Clue(f"Room {c + 1} has a lower colour than room {d + 1}.", op("<", colour(c), colour(d))),
        Clue(f"Room {fixed + 1} has colour {colours[fixed]}.", op("==", colour(fixed), colours[fixed])),
        Clue(
            f"The number of rooms with colour {counted} is {times}.", op("==", op("count", "$colours", counted), times)
        ),
    ]
    setting = (
        f"Paint rooms 1 to {size} with numbered colours, and list the colours in the order of the rooms. "
        f"These pairs of rooms share a door: {commas(f'{a + 1}-{b + 1}' for a, b in edges)}."
    )
    lazy = [room % 3 + 1 for room in range(size)]
    return constraint_problem(setting, "colours", array_of(INTEGER), rules, solution=colours, lazy=lazy)


def schedule(dice: Dice, level: Level) -> Problem | None:
    """Give start times to jobs on one machine, each within its own window."""
    size, longest = level.grown(2, 20), level.grown(4, 50)
    slack, idle, ties = level.grown(2, 180), (2, 1, 0)[level.tier], (1, 2, 3)[level.tier]
    names, lengths = ascii_uppercase[:size], dice.rolls(size, 1, longest)
    starts, now = [0] * size, dice.roll(0, 9)
    for job in dice.shuffled(range(size)):
        starts[job] = now + dice.roll(0, idle)
        now = starts[job] + lengths[job]
    ends = [start + length for start, length in zip(starts, lengths, strict=True)]
    earliest = [max(start - dice.roll(0, slack), min(starts)) for start in starts]
    latest = [min(end + dice.roll(0, slack), now) for end in ends]

    def start(job: Any) -> Any:
        return op("at", "$starts", job)

    def end(job: Any) -> Any:
        return op("+", start(job), op("at", lengths, job))

    jobs = op("range", 0, size - 1)
    inside = op("and", op(">=", start("$a"), op("at", earliest, "$a")), op("<=", end("$a"), op("at", latest, "$a")))
    apart = op("or", op("==", "$a", "$b"), op("<=", end("$a"), start("$b")), op("<=", end("$b"), start("$a")))
    windows = op("and", _list_from("$starts", size, op("range", 0, now)), op("all", "$a", jobs, inside))
    rules = [
        Clue(f"There are {size} integer start times, and each job lies within its window.", windows, True),
        Clue(
            "No two jobs overlap. One may start as another ends.",
            op("all", "$a", jobs, op("all", "$b", jobs, apart)),
            True,
        ),
        Clue(f"The start times add up to {sum(starts)}.", op("==", op("sum", "$starts"), sum(starts))),
    ]
    for _ in range(ties):
        a, b = sorted(dice.sample(range(size), 2), key=starts.__getitem__)
        rules.append(Clue(f"{names[a]} ends by the time that {names[b]} starts.", op("<=", end(a), start(b))))
    job = dice.roll(0, size - 1)
    parity = starts[job] % 2
    sentence = f"{names[job]} starts at an {('even', 'odd')[parity]} time."
    rules.append(Clue(sentence, op("==", op("mod", start(job), 2), parity)))
    rows = [("job", "length", "from", "to"), *zip(names, lengths, earliest, latest, strict=True)]
    setting = (
        "Schedule these jobs on one machine, and list their start times in the order of the table. A job ends at its "
        f'start time plus its length. Its window lets it start at "from" or later, and end by "to".\n\n{table(rows)}'
    )
    return constraint_problem(setting, "starts", array_of(INTEGER), rules, solution=starts, lazy=earliest)


def grid(dice: Dice, level: Level) -> Problem | None:
    """Arrange given numbers in a square to make given row and column sums."""
    size = level.grown(2, 6)
    low, high = level.grown(1, 100), level.grown(12, 999)
    numbers = dice.sample(range(low, high + 1), size * size)
    listed = sorted(numbers)
    rows, lazy = ([flat[row * size : (row + 1) * size] for row in range(size)] for flat in (numbers, listed))
    square = op("all", "$row", "$grid", op("==", op("len", "$row"), size))
    shape = op("and", square, op("same_items", op("flatten", "$grid"), listed))
    rules = [Clue(f"The grid has {size} rows of {size}, and holds each of the numbers once.", shape, True)]
    for word, lines, sums in (
        ("Row", "$grid", [sum(row) for row in rows]),
        ("Column", op("columns", "$grid"), [sum(column) for column in zip(*rows, strict=True)]),
    ):
        for line, total in enumerate(sums):
            check = op("==", op("sum", op("at", lines, line)), total)
            rules.append(Clue(f"{word} {line + 1} adds up to {total}.", check, (word, line) == ("Row", 0)))
    setting = (
        f"Arrange these numbers in a square grid: {commas(listed)}. Give the grid as a list of rows. "
        "Rows count from the top and columns from the left."
    )
    return constraint_problem(setting, "grid", array_of(array_of(INTEGER)), rules, solution=rows, lazy=lazy)
