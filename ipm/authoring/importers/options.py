"""What `ipm pack import` tells an importer."""

import math
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from ipm.core.scorer import Scorer
from ipm.errors import InputError
from ipm.scoring.scorers import BUILT_IN

DecimalMark = Literal["point", "comma"]
AnswerAs = Literal["letter", "text", "index0", "index1"]

# {column} or, as promptfoo has it, {{column}}
PLACEHOLDER = re.compile(r"\{\{([^{}\n]{1,100}+)\}\}|\{([^{}\n]{1,100}+)\}")


@dataclass(frozen=True, kw_only=True)
class ImportOptions:
    prompt_field: str | None = None
    answer_field: str | None = None
    encoding: str = "utf-8"
    decimal: DecimalMark | None = None  # None: go by the table, and stop where it is ambiguous
    tolerance: float | None = None  # for the numbers of rows that state none
    split: str | None = None  # only the splits whose names start with this
    source_version: str | None = None  # the data set's release or commit
    scorer: str | Scorer[Any] | None = None  # None: picked from the answers
    keeps_rows: bool = False  # for further scorers
    template: str | None = None  # the prompt, with {column} for each cell
    system: str | None = None
    answer_as: AnswerAs | None = None  # how an answer names its option
    database: Path | None = None  # the SQLite file, or the folder of them, for queries
    sample: int | None = None  # how many to draw from a set too large to import whole
    seed: int | None = None
    test: str | None = None  # the command that runs a repository's tests
    image: str | None = None  # in which it runs

    def __post_init__(self) -> None:
        if self.tolerance is not None and not 0 <= self.tolerance < math.inf:
            raise InputError(f"--tolerance {self.tolerance} is not a distance; give a number such as 0.01")
        if self.sample is not None and not 1 <= self.sample <= 100_000:
            raise InputError(f"--sample {self.sample} is out of range; give a number from 1 to 100000")
        if self.template:  # a shell passes \n on as two characters
            object.__setattr__(self, "template", re.sub(r"(?<!\\)\\n", "\n", self.template).replace("\\\\n", "\\n"))

    @property
    def needs_answers(self) -> bool:
        """Whether rows must have answers. A user's own scorer says for itself which columns it needs."""
        return self.scorer in (None, *BUILT_IN, "tests")

    def refuse_split(self, path: Path) -> None:
        """Refuse --split where there are none. Ignoring it would pass off the whole file as one split."""
        if self.split:
            raise InputError(f"{path} has no splits; drop --split, and import a file of only the rows that you want")
