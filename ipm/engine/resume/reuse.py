"""`--reuse`: the earlier runs that a run draws on, and the order of tasks that follows from them."""

from collections.abc import Mapping

from ipm.core.messages import Reply
from ipm.designs.schedule import Order, in_order
from ipm.engine.progress import Progress
from ipm.engine.resume.source import Source
from ipm.engine.setup import Setup
from ipm.errors import InputError
from ipm.store.records import Unit
from ipm.store.run import RunStore
from ipm.store.units import Effect


class Reuse:
    """The first run that has a call gives it."""

    def __init__(self, setup: Setup, own: RunStore | None, progress: Progress) -> None:
        self._setup = setup
        self.sources: list[Source] = []
        for folder in dict.fromkeys(setup.operation.reuse):
            if own and own.exists and folder in own.info.local.operation.reuse and not RunStore(folder).exists:
                progress.notify(f"Not reused from {folder}: anything more, as it is no longer there.")
            elif own and folder == own.folder.resolve():
                raise InputError(f"{own.folder} cannot reuse itself; name a new folder with --out")
            else:
                self.sources.append(Source(RunStore.open(folder), setup))
        for source in self.sources:
            for notice in source.notices():
                progress.notify(notice)

    def offered(self, unit: Unit) -> dict[str, Effect]:
        return {key: each for source in reversed(self.sources) for key, each in source.offered(unit).items()}

    @property
    def preflight(self) -> dict[str, Reply]:
        return {key: reply for source in reversed(self.sources) for key, reply in source.preflight.items()}

    def order(self, unscorable: Mapping[str, str]) -> Order:
        """For a new run. The tasks of the reused runs keep their order and go first, so an extension continues it."""
        tasks, taken = self._setup.tasks, [source for source in self.sources if source.calls]
        first = tuple(dict.fromkeys(task for source in taken for task in _in_its_order(source)))
        is_plain = not first or in_order(tasks, Order(first=first)) == in_order(tasks, Order())
        return Order(
            first=() if is_plain else first,
            last=tuple(unscorable) if len(unscorable) < len(tasks) else (),
            looked=any(_was_looked_at(earlier, self._setup) for earlier in taken),
        )


def _in_its_order(source: Source) -> list[str]:
    order = Order(first=source.store.info.order.first if source.store.info.order else ())
    groups = in_order(source.store.tasks.values(), order)
    return [source.ids[task.id] for group in groups for task in group if task.id in source.ids]


def _was_looked_at(earlier: Source, setup: Setup) -> bool:
    adds = len(setup.tasks) > len(earlier.ids)
    return earlier.store.info.looked or (adds and earlier.store.scores.exists())
