"""Of two parts that stand in for each other, mending keeps whichever it blames first. This finds the cheaper one."""

from collections.abc import Collection, Sequence

from ipm.designs.trim.mending import as_good_as_the_whole, broken_by, leanest
from ipm.designs.trim.table import Table, places
from ipm.designs.trim.trials import Cuts, Wanted

_WORTH_A_SWAP = 0.02  # of the cost
_PROBES, _PROOFS = 3, 8  # the trials that halve the choice, and that prove the last one left


class Swapping:
    """One round. The `swaps`, each from a blamed cut to its stand-in, are complete once nothing is `wanted`."""

    def __init__(
        self, table: Table, since: int, allowed: Sequence[str], blamed: Collection[str], margin: float
    ) -> None:
        self._allowed, self._blamed = allowed, set(blamed)
        self._results: dict[Wanted, list[bool]] = {}
        for trial, passed in zip(table.trials[since:], as_good_as_the_whole(table, margin)[since:], strict=True):
            self._results.setdefault((trial.cuts, trial.task), []).append(bool(passed))
        self.wanted: list[Wanted] = []
        self.swaps: dict[str, str] = {}
        # From the earlier trials alone, so that every round halves the same lists.
        earlier = Table(table.trials[:since], table.tasks, table.cuts)
        saving, broken, lean = earlier.savings[0], broken_by(earlier, blamed, margin), leanest(allowed, blamed)
        enough = saving[table.flags(lean)].sum() + _WORTH_A_SWAP
        for cut in blamed:
            tasks = [table.tasks[task] for task in places(broken[:, table.cuts.index(cut)])]
            saves = {other: saving[table.flags(self._swapped(cut, [other]))].sum() for other in sorted(lean)}
            cheaper = sorted((other for other in saves if saves[other] > enough), key=lambda other: -saves[other])
            if tasks and cheaper and (other := self._stand_in(cut, cheaper, tasks)):
                self.swaps[cut] = other

    def _swapped(self, cut: str, back: Collection[str]) -> Cuts:
        return leanest(self._allowed, self._blamed.difference([cut]).union(back))

    def _stand_in(self, cut: str, cheaper: list[str], tasks: list[str]) -> str | None:
        if not self._mends(self._swapped(cut, cheaper), tasks, _PROBES):
            return None
        # The cut may have been blamed for noise, or another part that was kept may already stand in.
        if self._mends(self._swapped(cut, []), tasks, _PROBES) is not False:
            return None
        while half := len(cheaper) // 2:
            if (mends := self._mends(self._swapped(cut, cheaper[:half]), tasks, _PROBES)) is None:
                return None
            cheaper = cheaper[:half] if mends else cheaper[half:]
        return cheaper[0] if self._mends(self._swapped(cut, cheaper), tasks, _PROOFS) else None

    def _mends(self, cuts: Cuts, tasks: list[str], trials: int) -> bool | None:
        """Whether at most one of so many trials fails. None until enough have run to tell."""
        passes = [passed for task in tasks for passed in self._results.get((cuts, task), ())]
        if sum(passes) >= trials - 1 or passes.count(False) > 1:
            return passes.count(False) <= 1
        self.wanted += [(cuts, tasks[(len(passes) + more) % len(tasks)]) for more in range(trials - 1 - sum(passes))]
        return None
