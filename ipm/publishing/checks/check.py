"""What one check found."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ipm.errors import IpmError

_MOST_SHOWN = 20


@dataclass
class Check:
    covered: str = ""  # what was checked, in words; empty if nothing could be
    problems: list[str] = field(default_factory=list)  # each names its place
    failures: int = 0
    skipped: list[str] = field(default_factory=list)  # what could not be checked, and why
    notes: list[str] = field(default_factory=list)

    @property
    def status(self) -> str:
        """Nothing that was left out ever counts as passed."""
        if self.failures:
            return "failed"
        if not self.covered:
            return "unavailable"
        return "partial" if self.skipped else "passed"

    def fail(self, problem: str) -> None:
        self.failures += 1
        if len(self.problems) < _MOST_SHOWN:
            self.problems.append(problem)

    @contextmanager
    def reading(self, folder: Path) -> Iterator[None]:
        """A file that cannot be read fails the check. Its advice is for the run's owner, and is left off."""
        try:
            yield
        except IpmError as error:
            problem = str(error).replace(f"{folder}{os.sep}", "")
            self.fail(problem if "format version" in problem else problem.rsplit("; ", 1)[0])

    def summary(self) -> dict[str, Any]:
        return {
            "status": self.status,
            "covered": self.covered or None,
            "failures": self.failures,
            "problems": self.problems,
            "skipped": self.skipped,
            "notes": self.notes,
        }
