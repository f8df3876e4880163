"""A trial that another tool ran, whatever file it came from."""

from dataclasses import dataclass, field

from ipm.store.records import Cost


@dataclass(frozen=True)
class GivenTrial:
    place: str  # where it was read, for messages
    task: str
    rung: str
    quality: float | None
    cost: Cost
    repeat: str | None = None  # the source's own label for it
    scores: dict[str, float] = field(default_factory=dict)  # further ones
    lack: str = "the source gives it no score"


@dataclass
class Given:
    trials: list[GivenTrial] = field(default_factory=list)
    column: str | None = None  # the one that names the rungs
    notes: list[str] = field(default_factory=list)  # how the files were read
    deviations: list[str] = field(default_factory=list)  # what every report of them must say
