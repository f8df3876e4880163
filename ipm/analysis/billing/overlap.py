"""Which of a rung's calls would be in flight together if it ran alone, and so too soon for a slow cache."""

from array import array
from collections import Counter
from collections.abc import Iterator, Sequence

from ipm.store.records import CallRecord

_FIRST_WAVE = -1


class Flights:
    """When each call left and returned, as lines of the journal."""

    def __init__(self) -> None:
        self.sent, self.returned = array("d"), array("q")
        self._purpose, self._sample = array("q"), array("q")

    def add(self, call: CallRecord, sent: int, returned: int) -> None:
        self.sent.append(sent)
        self.returned.append(returned)
        self._purpose.append(hash((call.role, call.step)))
        self._sample.append(hash(call.sample))

    def waves(self, calls: Sequence[int], trials: Sequence[int], slots: int, fans: bool, opens: bool) -> Iterator[int]:
        """A number for each call, given in the order sent, that the calls in flight with it have too.

        `fans` is whether one trial's calls count, and `opens` whether the first calls of the run do. Other rungs took
        some of the `slots`, so samples that were seen to overlap at all are taken to leave as one.
        """
        leads: dict[tuple[int, int], int] = {}  # by trial and purpose, the first call of its latest wave
        fanned, last = set[tuple[int, int]](), dict[tuple[int, int], int]()
        for call, trial in zip(calls, trials, strict=True) if fans else ():
            group = trial, self._purpose[call]
            if group in last and self.sent[call] < self.returned[last[group]]:
                fanned.add(group)
            last[group] = call
        sizes, openings = Counter[int](), dict[int, int]()
        for call, trial in zip(calls, trials, strict=True):
            group = trial, self._purpose[call]
            lead = leads.get(group, call)
            is_beside = self.sent[call] < self.returned[lead] or self._sample[call] != self._sample[lead]
            leads[group] = wave = lead if group in fanned and is_beside and sizes[lead] < slots else call
            if opens and openings.setdefault(trial, wave) == wave and sizes[_FIRST_WAVE] < slots:
                wave = _FIRST_WAVE
            sizes[wave] += 1
            yield wave
