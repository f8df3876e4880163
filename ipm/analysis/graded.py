"""The figures for replies that were made elsewhere."""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ipm.scoring.scores import Score
from ipm.statistics.fixed import Estimate, score
from ipm.tasks.task import Task

Attempts = tuple[Score, ...]

_USUAL_K = (1, 2, 3, 5, 10, 100, 1000)


@dataclass(frozen=True)
class GradedFigures:
    """Each is averaged over a task's replies, then over a group's tasks, then over groups."""

    tasks: int  # with a measured reply
    groups: int  # of those tasks; a task with no group is one of its own
    replies: int  # measured
    right: int  # replies whose first attempt has quality 1
    quality: Estimate | None
    strict: Estimate | None
    format_ok: Estimate | None
    further: dict[str, Estimate | None]  # by name, over the tasks that have that score; no answer counts as 0
    pass_at: dict[int, Estimate | None]  # empty unless some task has several replies; k goes up to the fewest
    any_attempt: Estimate | None  # None unless some task allows several attempts


def graded_figures(tasks: Mapping[str, Task], replies: Sequence[tuple[str, Attempts]]) -> GradedFigures:
    by_task: dict[str, list[Attempts]] = defaultdict(list)
    for task_id, attempts in replies:
        if all(attempt.quality is not None for attempt in attempts):
            by_task[task_id].append(attempts)

    def over_tasks(figure: Callable[[list[Attempts]], float | None]) -> Estimate | None:
        groups = defaultdict(list)
        for task_id, given in by_task.items():
            if (value := figure(given)) is not None:
                groups[tasks[task_id].group or (task_id,)].append(value)
        return score(np.array([_mean(values) for values in groups.values()]))

    def over_replies(figure: Callable[[Attempts], float | None]) -> Estimate | None:
        return over_tasks(lambda given: _mean([figure(attempts) or 0.0 for attempts in given]))

    def pass_at(k: int) -> Estimate | None:
        return over_tasks(lambda given: pass_at_k(len(given), _right(given), k))

    def further(name: str) -> Estimate | None:
        def of_task(given: list[Attempts]) -> float | None:
            values = [(first.scores or {}).get(name, None if first.readable else 0.0) for first, *_ in given]
            known = [value for value in values if value is not None]
            return _mean(known) if known else None

        return over_tasks(of_task)

    names = dict.fromkeys(name for given in by_task.values() for first, *_ in given for name in first.scores or ())
    fewest = min(map(len, by_task.values()), default=0)
    several_replies = any(len(given) > 1 for given in by_task.values())
    several_attempts = any(tasks[task_id].attempts > 1 for task_id in by_task)
    return GradedFigures(
        tasks=len(by_task),
        groups=len({tasks[task_id].group or (task_id,) for task_id in by_task}),
        replies=sum(map(len, by_task.values())),
        right=sum(map(_right, by_task.values())),
        quality=over_replies(lambda attempts: attempts[0].quality),
        strict=over_replies(lambda attempts: attempts[0].strict),
        format_ok=over_replies(lambda attempts: attempts[0].format_ok),
        further={name: further(name) for name in names},
        pass_at={k: pass_at(k) for k in sorted({*_USUAL_K, fewest}) if k <= fewest} if several_replies else {},
        any_attempt=over_replies(lambda each: any(one.quality == 1 for one in each)) if several_attempts else None,
    )


@dataclass(frozen=True)
class Agreement:
    """Of the verdicts with the file's own labels."""

    labelled: int  # replies with both a label and a verdict
    passed_wrongly: int  # labelled wrong, and given full quality
    failed_wrongly: int
    kappa: float | None  # Cohen's; None where neither side ever varies

    @property
    def agreed(self) -> int:
        return self.labelled - self.passed_wrongly - self.failed_wrongly


def agreement(pairs: Sequence[tuple[bool, bool]]) -> Agreement | None:
    """`pairs` are a label and a verdict."""
    if not pairs:
        return None
    labels, verdicts = (_mean(side) for side in zip(*pairs, strict=True))
    by_chance = labels * verdicts + (1 - labels) * (1 - verdicts)
    observed = _mean([label == verdict for label, verdict in pairs])
    kappa = (observed - by_chance) / (1 - by_chance) if by_chance < 1 else None
    return Agreement(len(pairs), pairs.count((False, True)), pairs.count((True, False)), kappa)


def pass_at_k(replies: int, right: int, k: int) -> float:
    """The chance that k replies, drawn without replacement, include a right one (Chen et al., 2021)."""
    return 1 - math.comb(replies - right, k) / math.comb(replies, k)


def _right(given: list[Attempts]) -> int:
    return sum(attempts[0].quality == 1 for attempts in given)


def _mean(values: Sequence[float]) -> float:
    return math.fsum(values) / len(values)
