"""Holding a trial to its caps."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from ipm.core.caps import CapReached, Caps, Limits

_Account = tuple[Caps, Counter[object]]

_inner: ContextVar[tuple[_Account, ...]] = ContextVar("inner caps", default=())


class Allowance:
    """What one trial may still do. `take_call` and `take_tool_call` raise CapReached in place of passing a cap."""

    def __init__(self, caps: Caps) -> None:
        self._totals: _Account = (Caps(caps.calls, caps.tool_calls), Counter())

    @contextmanager
    def limited(self, caps: Caps) -> Iterator[None]:
        token = _inner.set((*_inner.get(), (caps, Counter())))
        try:
            yield
        finally:
            _inner.reset(token)

    def take_call(self, role: str, sample: int) -> None:
        self._take(lambda caps: caps.on_call(role, sample))

    def take_tool_call(self, role: str, sample: int) -> None:
        self._take(lambda caps: caps.on_tool_call(role, sample))

    def has_tool_calls_left(self, role: str, sample: int) -> bool:
        return all(used[name] < most for used, name, most in self._counts(lambda caps: caps.on_tool_call(role, sample)))

    def _take(self, limits: Callable[[Caps], Limits]) -> None:
        counts = self._counts(limits)
        if any(used[name] >= most for used, name, most in counts):
            raise CapReached
        for used, name, _ in counts:
            used[name] += 1

    def _counts(self, limits: Callable[[Caps], Limits]) -> list[tuple[Counter[object], object, int]]:
        accounts = (self._totals, *_inner.get())
        return [(used, name, most) for caps, used in accounts for name, most in limits(caps).items()]
