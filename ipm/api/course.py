"""Setting a run's course with what the engine may not know: which tasks can be scored, and the scores so far."""

from collections.abc import Callable, Iterable
from functools import partial

from ipm.analysis.stopping import StoppingRule
from ipm.engine.course import Course, Look
from ipm.engine.progress import Progress
from ipm.engine.resume.reuse import Reuse, Source
from ipm.engine.setup import Setup
from ipm.errors import InputError
from ipm.scoring.scores import TrialScore
from ipm.store.records import LookRecord
from ipm.store.run import Order, RunStore
from ipm.store.schedule import Schedule, in_order

ScoresFrom = Callable[[int], Iterable[TrialScore]]  # of the trials from an offset in the journal


def set_course(
    setup: Setup,
    store: RunStore,
    unscorable: dict[str, str],
    scores_from: ScoresFrom,
    progress: Progress,
    pilot: int | None,
) -> Course:
    """`unscorable` says which tasks would get no score now, and why."""
    if setup.settings.until_settled and not setup.operation.score:
        raise InputError("--until-settled stops on the scores, so it cannot go with --no-score; leave one out")
    sources = open_sources(setup, store, progress)
    if setup.settings.until_settled and len(unscorable) == len(setup.tasks):
        raise InputError(f"--until-settled needs scores, and no task would have one; {next(iter(unscorable.values()))}")
    begun = store.info.order if setup.settings.until_settled and store.exists else None
    if begun and (lost := unscorable.keys() - begun.last):
        raise InputError(f"{store.folder} stops on its scores, and some would now be missing; {unscorable[min(lost)]}")
    taken = [source for source in sources if source.calls]
    order = Order(
        first=_earlier_tasks(setup, taken),
        last=tuple(unscorable) if len(unscorable) < len(setup.tasks) else (),
        looked=any(_was_looked_at(earlier, setup) for earlier in taken),
    )
    return Course(order, Reuse(sources), pilot, partial(_looking, scores_from))


def open_sources(setup: Setup, own: RunStore | None, progress: Progress) -> list[Source]:
    sources = []
    for folder in dict.fromkeys(setup.operation.reuse):
        if own and own.exists and folder in own.info.local.operation.reuse and not RunStore(folder).exists:
            progress.notify(f"Not reused from {folder}: anything more, as it is no longer there.")
        elif own and folder == own.folder.resolve():
            raise InputError(f"{own.folder} cannot reuse itself; name a new folder with --out")
        else:
            sources.append(Source(RunStore.open(folder), setup))
    for source in sources:
        for notice in source.notices():
            progress.notify(notice)
    return sources


def _earlier_tasks(setup: Setup, earlier: list[Source]) -> tuple[str, ...]:
    """The tasks of the reused runs. They keep their order and go first, so an extension continues the sequence."""
    if not earlier:
        return ()
    first = tuple(dict.fromkeys(task for source in earlier for task in _in_its_order(source)))
    return () if in_order(setup.tasks, Order(first=first)) == in_order(setup.tasks, Order()) else first


def _in_its_order(source: Source) -> list[str]:
    order = Order(first=source.store.info.order.first if source.store.info.order else ())
    groups = in_order(source.store.tasks.values(), order)
    return [source.ids[task.id] for group in groups for task in group if task.id in source.ids]


def _was_looked_at(earlier: Source, setup: Setup) -> bool:
    adds = len(setup.tasks) > len(earlier.ids)
    return earlier.store.info.looked or (adds and earlier.store.scores.exists())


def _looking(scores_from: ScoresFrom, store: RunStore, schedule: Schedule) -> Look:
    rule, read = StoppingRule(store.info, schedule), 0

    def look(groups: int) -> LookRecord:
        nonlocal read
        rule.add(scores_from(read))
        read = store.journal.stat().st_size
        return rule.look(groups)

    return look
