"""Levels: the whole agent, against the same agent with one part at each of its lower levels."""

from ipm.core.rung import setting
from ipm.designs.study import Study


def run_and_compare(study: Study, family: str) -> None:
    for part, levels in study.now.levels.items():
        for level in levels[:-1]:
            name = setting(part, level)
            study.compare(study.run({part: level}), study.run(), name, family, parts=(name,))
