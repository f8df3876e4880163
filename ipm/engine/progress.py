"""How a run tells its caller what is happening."""

import sys
from dataclasses import dataclass
from typing import Protocol

from ipm.text import printable


@dataclass
class Tally:
    trials: int  # in the whole run
    finished: int = 0
    calls: int = 0
    usd: float | None = None
    retries: int = 0
    retired: int = 0  # the trials that served only to shape the run, which the counts above leave out
    due: int = 0  # how many will have finished once all that have begun are done


class Progress(Protocol):
    def notify(self, line: str) -> None: ...

    def update(self, tally: Tally) -> None:
        """Called a few times a second."""


class NoticesOnly:
    def notify(self, line: str) -> None:
        print(printable(line), file=sys.stderr, flush=True)

    def update(self, tally: Tally) -> None:
        pass
