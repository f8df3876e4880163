"""Rewrite strings: letter by letter, until nothing changes, or until the string is too long to build."""

import functools
import itertools
from string import ascii_lowercase

from ipm.authoring.generators.dice import Dice
from ipm.authoring.generators.level import EASY, Level
from ipm.authoring.generators.problem import Problem, code_problem, commas, numbered


def rewriting(dice: Dice, level: Level) -> Problem | None:
    letters = "".join(dice.sample(ascii_lowercase, 4 if level.tier == EASY else level.grown(2, 12)))
    return (_letters, _reduction, _growth)[level.tier](dice, letters)


def _letters(dice: Dice, letters: str) -> Problem | None:
    dropped, old, new, doubled = tuple(letters)
    return code_problem(
        "rewrite(text)",
        f'text is a string of lower-case letters, which may be empty. Return it with every "{dropped}" removed, '
        f'every "{old}" changed to "{new}", and every "{doubled}" written twice.',
        f'return text.replace("{dropped}", "").replace("{old}", "{new}").replace("{doubled}", "{doubled * 2}")',
        compute=lambda text: text.translate(str.maketrans({dropped: "", old: new, doubled: doubled * 2})),
        edges=[("",), (dropped * 3,), (doubled * 2,), (ascii_lowercase,)],
        draw=lambda: (dice.text(letters * 5 + ascii_lowercase, 3, 14),),
        example=(letters,),
    )


def _reduction(dice: Dice, letters: str) -> Problem | None:
    pairs = dice.sample(map("".join, itertools.product(letters, repeat=2)), 1 + len(letters) ** 2 // 4)
    rules = {pair: dice.pick([*letters, ""]) for pair in pairs}
    sentences = (f'"{pair}" becomes "{new}".' if new else f'"{pair}" is removed.' for pair, new in rules.items())

    def compute(text: str) -> str:
        while pair := next((pair for pair in rules if pair in text), None):
            before, _, after = text.rpartition(pair)
            text = before + rules[pair] + after
        return text

    return code_problem(
        "reduce_text(text)",
        "text is a string of lower-case letters, which may be empty. Find the first rule in this list whose pair of "
        "letters occurs in the text, and apply it once, to the occurrence furthest to the right. Start again from "
        f"the top of the list, until no rule applies, and return the text.\n{numbered(sentences)}",
        f"""
        pairs = {pairs}
        while True:
            places = [(pairs.index(text[i : i + 2]), -i) for i in range(len(text)) if text[i : i + 2] in pairs]
            if not places:
                return text
            i = -min(places)[1]
            text = text[:i] + {rules}[text[i : i + 2]] + text[i + 2 :]
        """,
        compute=compute,
        edges=[("",), (pairs[-1],), (pairs[1] + pairs[0] * 3,)],
        draw=lambda: (dice.text(letters, 6, 30),),
        example=(letters[0] + pairs[0] + pairs[2],),
    )


def _growth(dice: Dice, letters: str) -> Problem | None:
    lengths = itertools.cycle((1, 2, 2, 3))
    rules = {letter: dice.text(letters, next(lengths), 4) for letter in letters}
    pair = dice.pick(letters) + dice.pick(letters)

    @functools.cache
    def summary(text: str, steps: int) -> tuple[int, str, str, int]:
        """The grown text's length, its first and last letters, and how often it holds the pair."""
        if len(text) == 1:
            return summary(rules[text], steps - 1) if steps else (1, text, text, 0)
        size, first, inner, count = summary(text[:-1], steps)
        more, joined, last, others = summary(text[-1], steps)
        return size + more, first, last, count + others + (inner + joined == pair)

    def compute(text: str, steps: int, length: int) -> int:
        count, previous = 0, ""
        while text and length:
            size, first, last, inside = summary(text[0], steps)
            if size > length:
                text, steps = rules[text[0]], steps - 1
            else:
                count += inside + (previous + first == pair)
                text, length, previous = text[1:], length - size, last
        return count

    def draw() -> tuple[str, int, int]:
        text, steps = dice.text(letters, 1, 5), dice.pick((dice.roll(2, 6), dice.roll(25, 60), dice.roll(25, 60)))
        return text, steps, dice.roll(1, min(summary(text, steps)[0], 10**18))

    return code_problem(
        "count_pairs(text, steps, length)",
        f"text is a string of 1 to 5 letters from {commas(sorted(letters))}. In one step, all its letters are replaced "
        f"at once: {commas(f'{old} by {new}' for old, new in sorted(rules.items()))}. Take the text after steps steps, "
        "and cut it to its first length letters, or keep all of it if it is shorter. Return how many times "
        f'"{pair}" occurs in what is left, counting overlapping occurrences. steps is from 0 to 60, length is from 0 '
        "to 10**18, and a call must take well under a second.",
        f"""
        rules = {rules}

        def join(a, b):
            if a is None:
                return b
            return a[0] + b[0], a[1], b[2], a[3] + b[3] + (a[2] + b[1] == "{pair}")

        levels = [{{letter: (1, letter, letter, 0) for letter in rules}}]
        for _ in range(steps):
            level = dict.fromkeys(rules)
            for letter, word in rules.items():
                for part in word:
                    level[letter] = join(level[letter], levels[-1][part])
            levels.append(level)
        kept = (0, "", "", 0)
        for level in reversed(levels):
            for letter in text:
                if kept[0] + level[letter][0] > length:
                    text = rules[letter]
                    break
                kept = join(kept, level[letter])
            else:
                break
        return kept[3]
        """,
        compute=compute,
        edges=[(pair * 2, 0, 3), (letters[:4], 60, 0), (letters[:4], 5, 10**18)],
        draw=draw,
        example=(pair, 3, 20),
    )
