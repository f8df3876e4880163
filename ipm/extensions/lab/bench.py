"""One play of a lab: its experiments, its verdicts and its budget. It needs the tables, and never the hidden answer.

An experiment runs a ring of up to 256 cells for up to 64 steps, and costs cells × steps. A malformed or unaffordable
one is refused at no cost. A proposal gets the first verdict that fits. invalid: it is malformed, or has a density
beyond ±10⁶, or more than 32 cells or steps. refuted: it is false, or its background does not stay as it is. trivial: it
holds in any world, or its cells are all background. repeat: it follows from earlier laws, or its species is known.
Otherwise it is certified.
"""

from collections.abc import Sequence
from typing import Annotated, Any, Literal, get_args

from pydantic import ConfigDict, Field, TypeAdapter, ValidationError

from ipm.extensions.lab.laws import is_law, on_pairs, trivial_laws
from ipm.extensions.lab.structures import Structure, first_return
from ipm.extensions.lab.worlds import World
from ipm.files import Document, first_problem, validate

Verdict = Literal["certified", "repeat", "trivial", "refuted", "invalid"]
VERDICTS: tuple[Verdict, ...] = get_args(Verdict)


class LabBudget(Document):
    proposals: int = Field(default=200, ge=1, le=10_000)
    cell_updates: int = Field(default=200_000, ge=0, le=100_000_000)

    @classmethod
    def of(cls, proposals: int | None, cell_updates: int | None) -> "LabBudget":
        given = {"proposals": proposals, "cell_updates": cell_updates}
        return validate(cls, {name: most for name, most in given.items() if most is not None}, "the lab's budget")


class Refused(Exception):
    """An experiment was not done, and cost nothing."""


class _Strict(Document):
    model_config = ConfigDict(strict=True)

    world: int = Field(ge=0)


class _Experiment(_Strict):
    cells: str = Field(min_length=1, max_length=256)
    steps: int = Field(ge=1, le=64)


class _Law(_Strict):
    kind: Literal["law"]
    density: list[Annotated[int, Field(ge=-(10**6), le=10**6)]] = Field(max_length=16)

    def fits(self, world: World) -> bool:
        return len(self.density) in (world.states, world.states**2)


class _Travel(_Strict):
    kind: Literal["structure"]
    background: int = Field(ge=0)
    cells: str = Field(min_length=1, max_length=32)
    period: int = Field(ge=1, le=32)
    shift: int

    def fits(self, world: World) -> bool:
        return self.background < world.states and world.has(self.cells) and abs(self.shift) <= self.period


_PROPOSAL = TypeAdapter[_Law | _Travel](Annotated[_Law | _Travel, Field(discriminator="kind")])


class Bench:
    def __init__(self, worlds: Sequence[World], budget: LabBudget) -> None:
        self.worlds, self.budget = worlds, budget
        self.cell_updates = 0
        self.verdicts: list[Verdict] = []
        # What has been certified, each with its world.
        self.laws: list[tuple[int, list[int]]] = []
        self.structures: list[tuple[int, Structure]] = []
        self._spans = [trivial_laws(world.states) for world in worlds]

    @property
    def used(self) -> dict[str, int]:
        return {"proposals": len(self.verdicts), "cell_updates": self.cell_updates}

    @property
    def remaining(self) -> dict[str, int]:
        return {name: most - self.used[name] for name, most in self.budget}

    def experiment(self, given: Any) -> list[str]:
        """Run a ring and give each new row, or raise Refused."""
        try:
            asked = _Experiment.model_validate(given)
        except ValidationError as error:
            problem = first_problem(error)[:100] if isinstance(given, dict) else "it is not an object"
            raise Refused(f'{problem}; write it as {{"world":0,"cells":"0012","steps":3}}') from None
        if asked.world >= len(self.worlds):
            raise Refused(f"the worlds are numbered 0 to {len(self.worlds) - 1}")
        world, cost = self.worlds[asked.world], len(asked.cells) * asked.steps
        if not world.has(asked.cells):
            raise Refused(f"the cells of world {asked.world} are digits from 0 to {world.states - 1}")
        if cost > self.remaining["cell_updates"]:
            raise Refused(f"it costs {cost} cell updates, which is more than remain")
        self.cell_updates += cost
        return world.run(asked.cells, asked.steps)

    def propose(self, given: Any) -> Verdict | None:
        """Judge one proposal. None past the budget."""
        if len(self.verdicts) >= self.budget.proposals:
            return None
        self.verdicts.append(self._judge(given))
        return self.verdicts[-1]

    def _judge(self, given: Any) -> Verdict:
        try:
            claim = _PROPOSAL.validate_python(given)
        except ValidationError:
            return "invalid"
        if claim.world >= len(self.worlds) or not claim.fits(world := self.worlds[claim.world]):
            return "invalid"
        return self._judge_law(world, claim) if isinstance(claim, _Law) else self._judge_structure(world, claim)

    def _judge_law(self, world: World, claim: _Law) -> Verdict:
        density = on_pairs(claim.density, world.states)
        if not is_law(world, density):
            return "refuted"
        if density in trivial_laws(world.states):
            return "trivial"
        if not self._spans[claim.world].add(density):
            return "repeat"
        self.laws.append((claim.world, density))
        return "certified"

    def _judge_structure(self, world: World, claim: _Travel) -> Verdict:
        if claim.background not in world.backgrounds:
            return "refuted"
        if not (cells := claim.cells.strip(str(claim.background))):
            return "trivial"
        found = first_return(world, claim.background, cells, claim.period)
        if not found or claim.period % found.period or claim.shift != claim.period // found.period * found.shift:
            return "refuted"
        if any((number, known.species) == (claim.world, found.species) for number, known in self.structures):
            return "repeat"
        self.structures.append((claim.world, found))
        return "certified"
