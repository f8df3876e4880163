"""What each call would have read from a prompt cache that only its own rung and repeat had filled.

The server's count stands wherever the rung's own earlier calls explain it. Elsewhere the call reads what other calls
were seen to read at the point where its own start ends, so the server's minimum, block size and marks need no table.

A start that expired while other rungs ran counts as read, and the server's other misses stand. Where the server is seen
to cache a call only once it has returned, calls that would leave together read nothing of one another.
"""

import math
from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ipm.analysis.billing.overlap import Flights
from ipm.analysis.billing.prompt_tree import PIECE_TOKENS, ROOT, PromptTree
from ipm.store.records import CacheRates, CallRecord

_UNSEEN = -1
_UNKNOWN_RATES = (math.nan,) * 3


@dataclass
class _Server:
    """What one model's cache was seen to do."""

    least: int = 1024  # tokens; the clouds cache no shorter start, and others show that they do
    block: int = 128
    written: int = 0
    written_long: int = 0
    reach: int = 0  # the most calls that came between a start's last use and a read of it
    # Misses less reads, of starts that were still in flight: for another unit, and for the call's own.
    slow: int = 0
    slow_in_unit: int = 0
    needs_marks: bool = False  # it keeps only what a request marks, and bills for that


class OwnCache:
    """Calls are numbered in the order in which they are added."""

    def __init__(self, one_trial_at_a_time: bool) -> None:
        self._is_isolated = one_trial_at_a_time
        self._tree, self._flights = PromptTree(), Flights()
        self._models: defaultdict[str, _Server] = defaultdict(_Server)
        self._servers: list[_Server] = []
        self._end, self._input, self._output, self._read, self._written, self._long = (array("q") for _ in range(6))
        self._unit, self._rates = array("q"), array("d")
        self._is_later_turn, self._is_by_ipm = bytearray(), bytearray()
        self._compound: set[int] = set()  # the server ran tools or advisers, so its counts cover several prompts

    def add(
        self, calls: Sequence[CallRecord], lines: Iterable[tuple[int, int]], rates: Iterable[CacheRates | None]
    ) -> None:
        """One unit's calls. `lines` are those of the journal on which each left and returned."""
        self._end.extend(self._tree.add(calls))
        self._unit.extend([len(self._unit)] * len(calls))
        for call, flight, own_rates in zip(calls, lines, rates, strict=True):
            self._flights.add(call, *flight)
            usage, server = call.reply.usage, self._models[call.model]
            read = min(usage.cached or 0, usage.input or 0)
            written = min(usage.cache_written or 0, (usage.input or 0) - read)
            long = min(usage.cache_written_long or 0, written)
            if usage.items or usage.advice:
                self._compound.add(len(self._servers))
            self._servers.append(server)
            self._input.append(usage.input or 0)
            self._output.append(usage.output or 0)
            self._read.append(read)
            self._written.append(written)
            self._long.append(long)
            self._rates.extend(own_rates or (_UNKNOWN_RATES if read or written else (0, 0, 0)))
            self._is_later_turn.append(call.step > 0)
            self._is_by_ipm.append(not call.request.wire)
            server.needs_marks |= bool(written or (usage.cache_written == 0 and own_rates and own_rates[1]))
            server.least, server.block = min(server.least, read or server.least), math.gcd(server.block, read)
            server.written, server.written_long = server.written + written, server.written_long + long

    def rests_on_ipms_marks(self, call: int) -> bool:
        return self._servers[call].needs_marks and bool(self._is_by_ipm[call])

    def learn(self) -> None:
        """Follow the cache that the run really had, once every call is added."""
        if overtaken := self._follow():
            for call, other in overtaken.items():
                self._flights.sent[other] = self._flights.sent[call] - 0.5
            self._follow()
        self._clock = len(self._end)
        self._readable: dict[int, float] = {}  # by point
        for call, point in enumerate(self._point):
            if self._is_explained[call] and not (self._was_too_soon[call] or self._had_expired(call)):
                self._readable[point] = max(self._read[call], self._readable.get(point, 0))

    def extra_usd(self, calls: Sequence[int], trials: Sequence[int], slots: int) -> Iterator[tuple[int, float]]:
        """For one rung and repeat: each call's index in `calls`, and what the cache adds to its list price.

        `slots` is how many calls it could have in flight alone. With 1, the calls keep the overlap that they had.
        """
        order = sorted(range(len(calls)), key=lambda index: self._place[calls[index]])
        opened, self._clock = self._clock, self._clock + len(order)
        fans = any(server.slow_in_unit > 0 for server in self._models.values())
        opens = (fans or any(server.slow > 0 for server in self._models.values())) and not self._is_isolated
        waves = list(self._flights.waves([calls[at] for at in order], [trials[at] for at in order], slots, fans, opens))
        last_prompt: dict[int, int] = {}  # tokens, by trial
        for turn, index in enumerate(order):
            call, trial = calls[index], trials[index]
            point, last = self._enter(call, opened + turn, opened)
            while self._is_slow(call) and point != ROOT and waves[self._first_use[point] - opened] == waves[turn]:
                point = self._tree.parents[point]
            earlier = order[last - opened] if point != ROOT else index
            # ipm marks the end of a task's statement, which is where its calls in one trial part.
            is_marked = self._is_by_ipm[call] and trials[earlier] == trial
            read, readable = float(self._read[call]), self._readable_at(point, self._servers[call], bool(is_marked))
            if not self._is_explained[call] and self._is_later_turn[call] and self._reply_kept[point] == _UNSEEN:
                # The server passed over a difference between two turns, such as a header in the system prompt.
                readable = max(readable, last_prompt.get(trial, 0))
            if call not in self._compound and (point != self._point[call] or not self._is_explained[call]):
                read = min(read, readable)
            others_came_between = self._place[call] - self._place[calls[earlier]] > opened + turn - last
            if others_came_between and self._had_expired(call):
                read = max(read, readable)
            last_prompt[trial] = self._input[call]
            yield index, self._priced(call, read)

    def warm_usd(self, call: int) -> float:
        """What the cache would add to the call's list price, were the same call made again."""
        server, read = self._servers[call], self._input[call]
        return self._priced(call, read // server.block * server.block if read >= server.least else 0)

    def _follow(self) -> dict[int, int]:
        """Find how far each call's start was in the cache. Returns those that a later call must have overtaken."""
        count, points = len(self._end), len(self._tree.parents)
        order = array("q", np.argsort(self._flights.sent, kind="stable").tolist())
        self._place = array("q", np.argsort(order).tolist())
        self._point, self._gap = array("q", bytes(8 * count)), array("q", bytes(8 * count))
        self._is_explained, self._was_too_soon = bytearray(count), bytearray(count)
        self._first_use, self._last_use = (array("q", [_UNSEEN]) * points for _ in range(2))
        # Where a prompt ends: how many tokens of its reply the server may have kept too.
        self._reply_kept = array("q", [_UNSEEN]) * points
        from_nowhere: dict[int, int] = {}  # by point, a call that read it though no earlier call had sent it
        overtaken: dict[int, int] = {}
        self._ready: dict[int, int] = {}  # by point, the first return of the calls that sent it together
        forks, tokens = self._tree.forks_above(), self._tree.tokens
        for server in self._models.values():
            server.reach = server.slow = server.slow_in_unit = 0
        for place, call in enumerate(order):
            point, last = self._enter(call, place, 0)
            self._point[call], self._gap[call] = point, place - last
            fork = forks[point]
            while fork != ROOT:  # a call keeps all of its start alive, and may have read only what others kept alive
                last = self._last_use[fork] if tokens[fork] >= 0.9 * self._read[call] else last
                self._last_use[fork], fork = place, forks[fork]
            self._is_explained[call] = is_explained = self._read[call] <= self._most_read(call, point)
            self._reply_kept[self._end[call]] = self._output[call] * is_explained
            if is_explained:
                self._see_overlap(call, point, order)
            if not is_explained:
                passed = self._end[call]
                while passed != point:
                    from_nowhere[passed], passed = call, self._tree.parents[passed]
            elif self._has_read(call, point):
                self._servers[call].reach = max(self._servers[call].reach, place - last)
            elif (point in from_nowhere and self._read[call] < self._read[first := from_nowhere[point]]) or (
                point != ROOT and self._has_overtaken(call, first := order[self._first_use[point]], point)
            ):
                overtaken.setdefault(first, call)
        return overtaken

    def _has_overtaken(self, call: int, first: int, point: int) -> bool:
        """It missed a start that the first call to send it found, while that one was in flight."""
        return self._has_read(first, point) and self._flights.sent[call] < self._flights.returned[first]

    def _see_overlap(self, call: int, point: int, order: Sequence[int]) -> None:
        """Note whether the server serves a start that no call has yet returned from."""
        server, tree = self._servers[call], self._tree
        while server.needs_marks and point != ROOT and not tree.marked[point]:
            point = tree.parents[point]
        first = order[self._first_use[point]]
        ready = self._ready.get(point, self._flights.returned[first])
        if tree.tokens[point] >= server.least and self._flights.sent[call] < ready:
            self._ready[point] = min(ready, self._flights.returned[call])
            is_read = self._has_read(call, point)
            self._was_too_soon[call] = not is_read
            if self._unit[first] == self._unit[call]:
                server.slow_in_unit += -1 if is_read else 1
            else:
                server.slow += -1 if is_read else 1

    def _has_read(self, call: int, point: int) -> bool:
        return self._read[call] > max(0, 0.9 * self._tree.tokens[point] - 2 * PIECE_TOKENS)

    def _is_slow(self, call: int) -> bool:
        return max(self._servers[call].slow, self._servers[call].slow_in_unit) > 0

    def _enter(self, call: int, now: int, since: int) -> tuple[int, int]:
        """Put a prompt in the cache opened at `since`. Returns how far it was there, and when that was last used."""
        parents, last_use, point = self._tree.parents, self._last_use, self._end[call]
        while point != ROOT and last_use[point] < since:
            self._first_use[point] = last_use[point] = now
            point = parents[point]
        last, last_use[point] = last_use[point], now
        return point, last

    def _most_read(self, call: int, point: int) -> float:
        """More than this came from outside the run, as from an earlier one."""
        shared = self._tree.tokens[point]
        if self._reply_kept[point] != _UNSEEN:
            return shared + self._reply_kept[point]
        return shared + max(PIECE_TOKENS, min(shared, self._input[call] - shared) / 2)

    def _had_expired(self, call: int) -> bool:
        """Whether its start had gone unused for longer than the server was ever seen to keep one."""
        return 0 < self._servers[call].reach < self._gap[call]

    def _readable_at(self, point: int, server: _Server, is_marked: bool) -> float:
        tree, to_a_mark = self._tree, server.needs_marks and not is_marked
        while to_a_mark and point != ROOT and not (tree.marked[point] or point in self._readable):
            point = tree.parents[point]
        if (tokens := self._readable.get(point)) is None:
            tokens = tree.tokens[point] // server.block * server.block
            tokens = tokens if tokens >= server.least else 0
        return tokens

    def _priced(self, call: int, read: float) -> float:
        """Where writes are billed, whatever the request marked and did not read is written."""
        server, written = self._servers[call], float(self._written[call])
        if server.needs_marks:
            marked = self._read[call] + written
            read = min(read, marked)
            long_share = self._long[call] / written if written else server.written_long / (server.written or 1)
            written = marked - read
        else:
            read, long_share = min(read, self._input[call]), 0.0
        if not (read or written):
            return 0.0
        per_read, per_written, per_long = self._rates[3 * call : 3 * call + 3]
        return (read * per_read + written * (per_written + long_share * (per_long - per_written))) / 1e6
