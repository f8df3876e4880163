"""Finding the level at which a model's bare call scores about half, where a ladder has room to show a change.

It asks 60 tasks of another seed at each of at most four levels. It takes the level, or the mix of two neighbours, that
is nearest a half, and warns if that is outside 0.3 to 0.7.
"""

from collections.abc import Callable
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any

from ipm.api.locating import locate
from ipm.api.phases import carry_out
from ipm.authoring.generators import VERSION, PackRecipe, generate_pack
from ipm.authoring.generators.dice import Dice
from ipm.authoring.generators.level import Level
from ipm.authoring.writing import write_pack
from ipm.engine.progress import NoticesOnly
from ipm.errors import InputError, Unfinished
from ipm.experiment.options import by_field
from ipm.files import hash_value
from ipm.workspaces.base import BackendChoice
from ipm.workspaces.opening import HOW_TO_ALLOW, code_exec_allowed

TASKS_A_LEVEL = 60
USEFUL = (0.3, 0.7)
_FINISHED = ".finished"


def calibrated(
    recipe: PackRecipe,
    seed: int,
    model: str,
    suite: Path,
    base_url: str | None,
    sandbox: BackendChoice,
    notify: Callable[[str], None],
) -> dict[str, Any]:
    """Choose the level at which the model scores about half.

    Each level tried is an ordinary run, kept beside the suite, so the same command goes on after a stop.
    """
    if "code" in recipe.generators and not code_exec_allowed():
        raise InputError(f"--calibrate must score code tasks; {HOW_TO_ALLOW}, or choose another --family")
    other_seed = Dice(seed).roll(0, 10**18)  # a level chosen on the pack's own tasks would be fitted to their luck
    chosen = {family: [each.__name__ for each in generators] for family, generators in recipe.generators.items()}
    name = f"calibration-{hash_value([model, other_seed, chosen, VERSION])[:12]}"
    folders = (suite / "trials" / f"{name}-{number}" for number in count(1))
    folder = next(each for each in folders if not (each / _FINISHED).exists())
    scores: dict[int, float] = {}

    def measure(number: int) -> float:
        name, one_level = f"level-{number}", replace(recipe, levels=[Level(number)])
        write_pack(folder / name / "suite", name, generate_pack(other_seed, TASKS_A_LEVEL, one_level), replace=True)
        options: dict[str, Any] = {
            "model": model,
            "base_url": base_url,
            "sandbox": sandbox,
            "suite": folder / name / "suite",
        }
        options |= {"ladder": "A0", "k": 1, "dev": True, "out": folder / name / "run"}
        ending = carry_out(locate(by_field(options), NoticesOnly()), NoticesOnly())
        summary = ending.run.summary()
        quality = summary["rungs"]["A0"]["quality"]
        if ending.unfinished or summary["unmeasured"] or quality is None:
            why = ending.unfinished or f"`ipm report {ending.run.folder}` says why"
            raise Unfinished(f"level {number} was not measured in full, and the same command goes on from there. {why}")
        scores[number] = quality["mean"]
        mark = " (SYNTHETIC)" if summary["synthetic"] else ""
        notify(f"Level {number}: A0 scores {scores[number]:.2f} on {TASKS_A_LEVEL} tasks{mark}.")
        return scores[number]

    # Bisection ends having tried both levels on either side of a half, where there are such.
    low, high = min(each.number for each in recipe.levels), max(each.number for each in recipe.levels)
    while low <= high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if measure(middle) > 0.5 else (low, middle - 1)
    expected = {str(each): scores[each] for each in (high, low) if each in scores}
    if len(expected) == 2:  # a model may fall from the ceiling to the floor in one step
        for mix in ([high] * 3 + [low], [high, low], [high] + [low] * 3):
            expected[",".join(map(str, mix))] = sum(scores[each] for each in mix) / len(mix)
    level = min(expected, key=lambda each: abs(expected[each] - 0.5))
    (folder / _FINISHED).touch()
    useful = USEFUL[0] <= expected[level] <= USEFUL[1]
    notify(f"Chose level {level}." if useful else f"Warning: no level scored near a half; the nearest is {level}.")
    return {
        "model": model,
        "level": level,
        "expected": expected[level],
        "near_half": useful,
        "tasks": TASKS_A_LEVEL,
        "scores": {str(number): scores[number] for number in sorted(scores)},
        "runs": str(folder),
    }
