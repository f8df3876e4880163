"""What each call would have read from a prompt cache that only its own rung and repeat had filled.

The server's count stands wherever the rung's own earlier calls explain it. Elsewhere the call reads what other calls
were seen to read at the point where its own start ends, so the server's minimum, block size and marks need no table.
"""

import math
from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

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
    needs_marks: bool = False  # it keeps only what a request marks, and bills for that


class OwnCache:
    """Calls are numbered in the order in which they are added."""

    def __init__(self) -> None:
        self._tree = PromptTree()
        self._models: defaultdict[str, _Server] = defaultdict(_Server)
        self._servers: list[_Server] = []
        self._end, self._input, self._output, self._read, self._written, self._long = (array("q") for _ in range(6))
        self._sent, self._rates = array("d"), array("d")
        self._is_later_turn, self._is_by_ipm = bytearray(), bytearray()

    def add(self, calls: Sequence[CallRecord], sent: Iterable[int], rates: Iterable[CacheRates | None]) -> None:
        """One unit's calls. `sent` puts the run's calls in the order in which they left."""
        self._end.extend(self._tree.add(calls))
        self._sent.extend(sent)
        for call, own_rates in zip(calls, rates, strict=True):
            usage, server = call.reply.usage, self._models[call.model]
            read = min(usage.cached or 0, usage.input or 0)
            written = min(usage.cache_written or 0, (usage.input or 0) - read)
            long = min(usage.cache_written_long or 0, written)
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
                self._sent[other] = self._sent[call] - 0.5
            self._follow()
        self._clock = len(self._end)
        self._readable: dict[int, float] = {}  # by point
        for call, point in enumerate(self._point):
            if self._is_explained[call] and not self._had_expired(call):
                self._readable[point] = max(self._read[call], self._readable.get(point, 0))

    def extra_usd(self, calls: Sequence[int], trials: Sequence[int]) -> Iterator[tuple[int, float]]:
        """For one rung and repeat: each call's index in `calls`, and what the cache adds to its list price."""
        order = sorted(range(len(calls)), key=lambda index: self._place[calls[index]])
        opened, self._clock = self._clock, self._clock + len(order)
        last_prompt: dict[int, int] = {}  # tokens, by trial
        for turn, index in enumerate(order):
            call, trial = calls[index], trials[index]
            point, last = self._enter(call, opened + turn, opened)
            earlier = order[last - opened] if point != ROOT else index
            # ipm marks the end of a task's statement, which is where its calls in one trial part.
            is_marked = self._is_by_ipm[call] and trials[earlier] == trial
            read, readable = float(self._read[call]), self._readable_at(point, self._servers[call], bool(is_marked))
            if not self._is_explained[call] and self._is_later_turn[call] and self._reply_kept[point] == _UNSEEN:
                # The server passed over a difference between two turns, such as a header in the system prompt.
                readable = max(readable, last_prompt.get(trial, 0))
            if point != self._point[call] or not self._is_explained[call]:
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
        order = np.argsort(self._sent, kind="stable")
        self._place = array("q", np.argsort(order).tolist())
        self._point, self._gap = array("q", bytes(8 * count)), array("q", bytes(8 * count))
        self._is_explained = bytearray(count)
        self._last_use = array("q", [_UNSEEN]) * points
        # Where a prompt ends: how many tokens of its reply the server may have kept too.
        self._reply_kept = array("q", [_UNSEEN]) * points
        from_nowhere: dict[int, int] = {}  # by point, a call that read it though no earlier call had sent it
        overtaken: dict[int, int] = {}
        forks, tokens = self._tree.forks_above(), self._tree.tokens
        for server in self._models.values():
            server.reach = 0
        for place, call in enumerate(order.tolist()):
            point, last = self._enter(call, place, 0)
            self._point[call], self._gap[call] = point, place - last
            fork = forks[point]
            while fork != ROOT:  # a call keeps all of its start alive, and may have read only what others kept alive
                last = self._last_use[fork] if tokens[fork] >= 0.9 * self._read[call] else last
                self._last_use[fork], fork = place, forks[fork]
            self._is_explained[call] = is_explained = self._read[call] <= self._most_read(call, point)
            self._reply_kept[self._end[call]] = self._output[call] * is_explained
            if not is_explained:
                passed = self._end[call]
                while passed != point:
                    from_nowhere[passed], passed = call, self._tree.parents[passed]
            elif self._read[call] > max(0, 0.9 * tokens[point] - 2 * PIECE_TOKENS):
                self._servers[call].reach = max(self._servers[call].reach, place - last)
            elif point in from_nowhere and self._read[call] < self._read[first := from_nowhere[point]]:
                overtaken.setdefault(first, call)
        return overtaken

    def _enter(self, call: int, now: int, since: int) -> tuple[int, int]:
        """Put a prompt in the cache opened at `since`. Returns how far it was there, and when that was last used."""
        parents, last_use, point = self._tree.parents, self._last_use, self._end[call]
        while point != ROOT and last_use[point] < since:
            last_use[point], point = now, parents[point]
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
