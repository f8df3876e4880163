"""What a run really sent and spent, as against what its rungs were charged."""

import math
from array import array
from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import TypedDict, cast

import numpy as np

from ipm.core.messages import Reply, Usage
from ipm.store.records import BilledRecord, CallRecord, SentRecord, StartRecord, StopRecord

_FIGURES = ("tokens_in", "tokens_out", "tokens_cached", "tokens_reasoning", "usd")
_NAN = math.nan


class Totals(TypedDict):
    """Totals of the calls that the server counted. `uncounted` says how many they lack; if most, they are None."""

    calls: int
    lost: int  # those of `calls` that were in flight when ipm was killed
    failed_attempts: int
    uncounted: int
    tokens: float | None
    tokens_in: float | None
    tokens_out: float | None
    tokens_cached: float | None
    tokens_reasoning: float | None
    usd: float | None


class ModelTotals(Totals):
    versions: list[str]


class Spent(Totals):
    seconds: float | None
    joules: float | None
    retries: int
    models: dict[str, ModelTotals]


def known(value: float) -> float | None:
    return None if math.isnan(value) else float(value)


def total(values: Iterable[float], axis: str) -> float | None:
    """Exact, so the journal's order can't change it. None if any value is unknown."""
    exact = known(math.fsum(values))
    return int(exact) if exact is not None and axis.startswith(("tokens", "calls")) else exact


class Spending:
    def __init__(self) -> None:
        self.sent = 0
        self.reused = 0
        self.preflight = 0
        self.retries = 0
        self.all_thought = 0  # replies that ran out of tokens before any answer
        self.replies = 0
        self.at_limit = 0  # replies that ran out of tokens
        self.versions: defaultdict[str, set[str]] = defaultdict(set)
        self.fingerprints: defaultdict[str, set[str]] = defaultdict(set)
        self.asked_for: str | None = None  # the name that the agent's own requests gave to --model
        self.unpriced: set[str] = set()  # the models, and billed items, of calls that were counted and have no price
        self.has_prices = False
        self.starts: list[StartRecord] = []
        self.stops: list[StopRecord] = []
        self._reused_usd: dict[str, float | None] = {}  # by model: 0, or None where it has no price
        self._failed: Counter[str] = Counter()  # attempts that were, or may have been, billed
        self._lost: Counter[str] = Counter()  # calls that were in flight at a kill
        self._figures: defaultdict[str, array[float]] = defaultdict(lambda: array("d"))  # `_FIGURES`, call by call

    def see(self, call: CallRecord) -> None:
        reply = call.reply
        if call.reused:
            self._reused_usd.setdefault(call.model, call.spent_usd)
        else:
            self._add(call.model, reply.usage, call.spent_usd)
        self.has_prices |= call.list_usd is not None
        if call.list_usd is None and reply.usage.input is not None:
            self.unpriced.add(" with ".join([call.model, *(reply.usage.items or ())]))
        if call.role == "preflight":
            self.preflight += 1
            return
        self.reused += call.reused
        self.sent += not call.reused
        self.retries += 0 if call.reused else call.attempts - 1
        self.replies += 1
        self.asked_for = call.asked_for or self.asked_for
        if reply.finish == "cut_off" and not reply.refusal:  # one that was ended for another reason names it
            self.at_limit += 1
            self.all_thought += _only_thought(reply)
        if reply.model:
            self.versions[call.model].add(reply.model)
        if reply.fingerprint:
            self.fingerprints[call.model].add(reply.fingerprint)

    def see_lost(self, sent: SentRecord) -> None:
        self._add(sent.model, Usage(), None)
        self._lost[sent.model] += 1

    def see_failed(self, attempt: BilledRecord) -> None:
        self._add(attempt.model, attempt.usage, attempt.spent_usd)
        self._failed[attempt.model] += 1

    @property
    def is_partly_counted(self) -> bool:
        totals = self._totals(list(self._figures))
        return bool(totals["uncounted"]) and totals["tokens"] is not None

    def summary(self) -> Spent:
        # A start or resume that was killed wrote no stop record, so its time and energy are unknown.
        stops = self.stops if len(self.stops) == len(self.starts) else []
        joules = [_NAN if stop.joules is None else stop.joules for stop in stops]
        models = sorted({*self._figures, *self._reused_usd})
        return {
            **self._totals(models),
            "seconds": total((stop.seconds for stop in stops), "seconds") if stops else None,
            "joules": total(joules, "joules") if stops else None,
            "retries": self.retries,
            "models": {
                model: {**self._totals([model]), "versions": sorted(self.versions.get(model, ()))} for model in models
            },
        }

    def _add(self, model: str, usage: Usage, usd: float | None) -> None:
        figures = (usage.input, usage.output, usage.cached, usage.reasoning, usd)
        self._figures[model].extend([_NAN if figure is None else figure for figure in figures])

    def _totals(self, models: list[str]) -> Totals:
        rows = np.concatenate([[], *(self._figures[model] for model in models)]).reshape(-1, len(_FIGURES))
        counted = rows[~np.isnan(rows[:, :2]).any(axis=1)]
        failed, lost = (sum(counts[model] for model in models) for counts in (self._failed, self._lost))
        used = counted if len(counted) and 2 * len(counted) >= len(rows) - failed - lost else rows
        totals = {axis: total(used[:, place], axis) if len(used) else None for place, axis in enumerate(_FIGURES)}
        if models and not len(rows):  # every call was reused
            totals = dict.fromkeys(_FIGURES, 0) | {"usd": self._reused_usd.get(models[0])}
        read, written = totals["tokens_in"], totals["tokens_out"]
        tokens = None if read is None or written is None else read + written
        calls = {
            "calls": len(rows) - failed,
            "lost": lost,
            "failed_attempts": failed,
            "uncounted": len(rows) - len(counted),
        }
        return cast(Totals, {**calls, "tokens": tokens, **totals})


def _only_thought(reply: Reply) -> bool:
    text = reply.text.strip()
    return (not text and not reply.tool_calls) or (text.startswith("<think>") and "</think>" not in text)
