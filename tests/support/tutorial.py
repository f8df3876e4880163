"""Following a tutorial as a reader does."""

import re
import shlex

from tests.support.needs import ROOT
from tests.support.workspaces import ALLOWED

SWITCH = "IPM_ALLOW_CODE_EXEC=1 "


def blocks(page):
    """The language and the text of each fenced block."""
    return re.findall(r"^```(\w*)\n(.*?)^```", (ROOT / page).read_text("utf-8"), re.S | re.M)


def missing(quoted, text):
    return [line for line in quoted.splitlines() if line and line not in text.splitlines()]


def follow(folder, ipm, page="docs/tutorial.md"):
    """Run its commands, make its edit, and check what it quotes. Returns all that was printed.

    `ipm(*arguments, cwd, expect)` runs one command.
    """
    printed = []
    for language, text in blocks(page):
        if language == "sh":
            for line in text.splitlines():
                program, *arguments = shlex.split(line.removeprefix(SWITCH), comments=True)
                variables = ALLOWED if line.startswith(SWITCH) else {}
                assert program in ("cd", "ipm"), line
                if program == "cd":
                    folder /= arguments[0]
                else:
                    printed.append(
                        ipm(*arguments, cwd=folder, expect=int(line.endswith("# exits with 1")), **variables).out
                    )
        elif language == "text":
            assert missing(text, printed[-1]) == [], printed[-1]
        elif language == "python":
            assert text in (folder / "agent.py").read_text("utf-8")
        else:
            assert language == "diff"
            old, new = (line[1:] for line in text.splitlines())
            source = (folder / "agent.py").read_text("utf-8")
            assert old in source
            (folder / "agent.py").write_text(source.replace(old, new), "utf-8")
    assert any(folder.glob("trials/*/report.html"))
    return "\n".join(printed)
