import shlex
import shutil
import sys

import pytest

from tests.support.command import ipm
from tests.support.needs import ROOT
from tests.support.workspaces import ALLOWED, needing, write

RIGHT = "grep -o 'word[0-9]*' | tail -1 > answer.txt\n"  # a script that does what `tasks` ask


class Desk:
    """A folder in which `ipm run` measures a shell script, or a Python program, on the tasks in `tasks/`."""

    right = RIGHT

    def __init__(self, folder, kind):
        self.folder, self.kind = folder, kind

    def ipm(self, *arguments, **more):
        return ipm(*arguments, cwd=self.folder, **ALLOWED | more)

    def flags(self, script=None, python=None):
        if python:
            shutil.copy(ROOT / "tests/models/gateway/programs/plain.py", self.folder)
            write(self.folder, {"mine.py": f"import os, sys, time\nfrom plain import post\n{python}\n"})
        elif script:
            write(self.folder, {"agent.sh": script})
        program = f"{shlex.quote(sys.executable)} -S mine.py" if python else "bash {dir}/agent.sh"
        return [
            "--workspace",
            self.kind,
            "-k",
            1,
            "--dev",
            "--json",
            *(["--program", program] if script or python else []),
        ]

    def run(self, script=None, *flags, python=None, **more):
        tasks = [] if "--suite" in flags else ["--data", "tasks"]
        return self.ipm("run", *tasks, *self.flags(script, python), *flags, **more)

    def quality(self, *arguments, **more):
        return self.run(*arguments, **more).json["rungs"]["base"]["quality"]["mean"]

    def printed(self, script, *flags, **more):
        """What the script printed in its one trial."""
        from ipm.store import journal
        from ipm.store.records import TrialRecord

        run = self.run(f"{script}\ntouch done", *flags, **more).json["run"]
        [trial] = journal.read(self.folder / run / "journal.jsonl", TrialRecord)
        return trial.submissions[0].text


@pytest.fixture
def desk(tmp_path, request):
    return Desk(tmp_path, needing(getattr(request, "param", "bubblewrap")))
