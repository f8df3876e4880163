"""Leave-one-out: the whole agent, against the whole less each part."""

from collections.abc import Sequence

from ipm.core.rung import Configuration
from ipm.designs.arrangement import STEPS
from ipm.designs.study import Study


def configurations(parts: Sequence[str]) -> list[Configuration]:
    return [*({part: False} for part in parts), {}]


def compare(study: Study) -> None:
    whole = study.name_of()
    for part in study.now.parts:
        study.compare(study.name_of({part: False}), whole, part, STEPS, parts=(part,))
    study.climb([*(rung.name for rung in study.now.rungs if rung.is_bare), whole], by_steps=False)
