"""Following docs/tutorial.md as a reader does."""

import re
import shlex

from tests.support.needs import ROOT


def blocks(page):
    """The language and the text of each fenced block."""
    return re.findall(r"^```(\w*)\n(.*?)^```", (ROOT / page).read_text("utf-8"), re.S | re.M)


def missing(quoted, text):
    return [line for line in quoted.splitlines() if line and line not in text.splitlines()]


def follow(folder, ipm):
    """Run its commands, make its edit, and check what it quotes. Returns all that was printed.

    `ipm(*arguments, cwd, expect)` runs one command.
    """
    printed = []
    for language, text in blocks("docs/tutorial.md"):
        if language == "sh":
            for line in text.splitlines():
                program, *arguments = shlex.split(line, comments=True)
                assert program in ("cd", "ipm"), line
                if program == "cd":
                    folder /= arguments[0]
                else:
                    printed.append(ipm(*arguments, cwd=folder, expect=int(line.endswith("# exits with 1"))).out)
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
    assert (folder / "trials/first/report.html").exists()
    return "\n".join(printed)
