"""What `ipm pack import` tells an importer."""

import math
import re
from pathlib import Path
from typing import Any, Literal

from ipm.errors import InputError
from ipm.experiment.importing import Importing
from ipm.scoring.scorers import BUILT_IN

DecimalMark = Literal["point", "comma"]

# {column} or, as promptfoo has it, {{column}}
PLACEHOLDER = re.compile(r"\{\{([^{}\n]{1,100}+)\}\}|\{([^{}\n]{1,100}+)\}")


class ImportOptions(Importing):
    encoding: str = "utf-8"
    source_version: str | None = None  # the data set's release or commit
    scorer: Any = None  # a name or a `Scorer`; None: picked from the answers
    keeps_rows: bool = False  # for further scorers
    system: str | None = None
    sample: int | None = None  # how many to draw from a set too large to import whole
    seed: int | None = None

    def model_post_init(self, _: Any) -> None:
        if self.tolerance is not None and not 0 <= self.tolerance < math.inf:
            raise InputError(f"--tolerance {self.tolerance} is not a distance; give a number such as 0.01")
        if self.sample is not None and not 1 <= self.sample <= 100_000:
            raise InputError(f"--sample {self.sample} is out of range; give a number from 1 to 100000")

    @property
    def needs_answers(self) -> bool:
        """Whether rows must have answers. A user's own scorer says for itself which columns it needs."""
        return self.scorer in (None, *BUILT_IN, "tests")

    def refuse_split(self, path: Path) -> None:
        """Refuse --split where there are none. Ignoring it would pass off the whole file as one split."""
        if self.split:
            raise InputError(f"{path} has no splits; drop --split, and import a file of only the rows that you want")
