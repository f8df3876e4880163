"""Steps: add one part at a time, and compare each rung with the one before it."""

from collections.abc import Sequence

from ipm.core.rung import Configuration
from ipm.designs.study import Study


def configurations(parts: Sequence[str]) -> list[Configuration]:
    return [dict.fromkeys(parts[height:], False) for height in range(len(parts) + 1)]


def compare(study: Study) -> None:
    """This is also how any rungs that a user lists freely are compared."""
    study.climb([rung.name for rung in study.now.rungs if not rung.control], by_steps=True)
