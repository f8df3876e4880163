"""Labs as tasks. The seed is written nowhere, since it gives the tables away."""

from ipm.authoring.draft import Item, PackDraft, with_environment
from ipm.authoring.generators.dice import Dice
from ipm.extensions.lab.bench import LabBudget
from ipm.extensions.lab.planting import draw_worlds
from ipm.extensions.lab.scorer import LabKey
from ipm.extensions.lab.setup import CONTRACT, NAME, QUALITY, LabSetup, Mode, as_json, prompt
from ipm.tasks.task import Task

VERSION = 1  # raise it whenever a seed's labs change; a test pins them
_FREE_CELLS, _FREE_STEPS = 48, 4


def generate_labs(seed: int, size: int, mode: Mode, budget: LabBudget) -> PackDraft:
    items = [_lab(seed, index, mode, budget) for index in range(size)]
    return PackDraft(items, f"Discovery labs, {mode}.", f"ipm's labs, version {VERSION}")


def _lab(seed: int, index: int, mode: Mode, budget: LabBudget) -> Item:
    answers = draw_worlds(seed, index)
    worlds = tuple(answers)
    tables = tuple(world.table for world in worlds) if mode == "shown" else None
    setup = LabSetup(mode=mode, budget=budget, states=tuple(world.states for world in worlds), tables=tables)
    dice = Dice(seed, index, len(worlds))
    rings = [dice.text(world.digits, _FREE_CELLS, _FREE_CELLS) for world in worlds]
    runs = [[ring, *world.run(ring, _FREE_STEPS)] for ring, world in zip(rings, worlds, strict=True)]
    task = Task(id=f"LAB-{index:04}", family=NAME, prompt=prompt(setup, runs), contract=CONTRACT, quality=QUALITY)
    item = Item(task, LabKey(worlds=worlds, hidden=tuple(answers.values())))
    return with_environment(item, as_json(worlds), name=NAME, setup=setup.model_dump(mode="json", exclude_none=True))


def family(seed: int, size: int, mode: Mode | None, proposals: int | None, cell_updates: int | None) -> PackDraft:
    """For `ipm pack generate --family lab`."""
    return generate_labs(seed, size, mode or "blackbox", LabBudget.of(proposals, cell_updates))
