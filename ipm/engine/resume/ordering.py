"""The earlier runs that a run draws on, and the order of tasks that follows from them."""

from collections.abc import Mapping

from ipm.designs.schedule import Order, in_order
from ipm.engine.progress import Progress
from ipm.engine.resume.reuse import Source
from ipm.engine.setup import Setup
from ipm.errors import InputError
from ipm.store.run import RunStore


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


def order_of(setup: Setup, sources: list[Source], unscorable: Mapping[str, str]) -> Order:
    """For a new run. The tasks of the reused runs keep their order and go first, so an extension continues it."""
    taken = [source for source in sources if source.calls]
    first = tuple(dict.fromkeys(task for source in taken for task in _in_its_order(source)))
    is_plain = not first or in_order(setup.tasks, Order(first=first)) == in_order(setup.tasks, Order())
    return Order(
        first=() if is_plain else first,
        last=tuple(unscorable) if len(unscorable) < len(setup.tasks) else (),
        looked=any(_was_looked_at(earlier, setup) for earlier in taken),
    )


def _in_its_order(source: Source) -> list[str]:
    order = Order(first=source.store.info.order.first if source.store.info.order else ())
    groups = in_order(source.store.tasks.values(), order)
    return [source.ids[task.id] for group in groups for task in group if task.id in source.ids]


def _was_looked_at(earlier: Source, setup: Setup) -> bool:
    adds = len(setup.tasks) > len(earlier.ids)
    return earlier.store.info.looked or (adds and earlier.store.scores.exists())
