"""A plan's main comparison. It was chosen before any result, so it is a family of its own."""

from ipm.designs.arrangement import PLAN
from ipm.designs.study import Study


def compare(study: Study) -> None:
    now = study.now
    if now.planned and set(now.planned) <= set(now.names):
        study.compare(now.planned[0], now.planned[1], family=PLAN)
