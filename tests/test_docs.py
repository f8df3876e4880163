"""The Markdown files lead where they say, name only real flags, and quote real output."""

import re
import shlex
from urllib.parse import unquote

import pytest
import typer

from ipm.cli.app import app
from ipm.cli.options import add_flags
from tests.support import tutorial
from tests.support.command import ipm
from tests.support.needs import ROOT

PAGES = sorted(
    str(page.relative_to(ROOT))
    for pattern in ("*.md", "docs/*.md", "benchmarks/*.md", "examples/**/*.md", "trials/README.md")
    for page in ROOT.glob(pattern)
)
FLAG = re.compile(r"(?<![\w-])--[a-z][a-z0-9-]*")
OTHER_PROGRAMS_FLAGS = {
    *("--alias", "--no-cache-prompt"),  # llama.cpp
    *("--enable-auto-tool-choice", "--tool-call-parser"),  # vLLM
    *("--question", "--critic"),  # the example in programs.md
}


def prose(path):
    return re.sub(r"^```.*?^```", "", path.read_text("utf-8"), flags=re.S | re.M)


def anchors(path):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.*)", prose(path), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def broken_links(path):
    for link in re.findall(r"\]\(([^)\s]+)\)", re.sub(r"`[^`]*`", "", prose(path))):
        name, _, anchor = link.partition("#")
        target = path.parent / unquote(name) if name else path
        if "://" not in link and (not target.exists() or (anchor and anchor not in anchors(target))):
            yield link


def flags_by_command(command, words=()):
    found = {words: {"--help", *(flag for param in command.params for flag in (*param.opts, *param.secondary_opts))}}
    for name, inner in getattr(command, "commands", {}).items():
        found |= flags_by_command(inner, (*words, name))
    return found


@pytest.fixture(scope="module")
def flags():
    add_flags()
    return flags_by_command(typer.main.get_command(app))


def unknown_flags(text, flags):
    """A flag that follows an `ipm` command must be that command's. Any other must exist somewhere."""
    benchmarks = "\n".join(script.read_text("utf-8") for script in ROOT.glob("benchmarks/*.py"))
    known = OTHER_PROGRAMS_FLAGS.union(*flags.values(), re.findall(r'add_argument\(\s*"(--[a-z-]+)', benchmarks))
    unknown = set(FLAG.findall(text)) - known
    for line in re.findall(r"(?:^|=1 |`)ipm ([a-z][^`#\n]*--[^`#\n]*)", text.replace("\\\n", ""), re.M):
        if re.match(r"[\w ./:,-]*--", line):  # and so not a sentence that starts with "ipm"
            words = shlex.split(line)
            own = flags.get(tuple(words[:2])) or flags.get(tuple(words[:1]), set())
            unknown |= {word for word in words if FLAG.fullmatch(word)} - own
    return unknown


@pytest.mark.parametrize("page", PAGES)
def test_every_link_and_flag_exists(page, flags):
    assert list(broken_links(ROOT / page)) == []
    text = (ROOT / page).read_text("utf-8")
    assert unknown_flags(text, flags) == set(re.findall(r"`(--[a-z-]+)` is gone", text))


def test_the_checks_find_what_is_wrong(tmp_path, flags):
    page = tmp_path / "page.md"
    page.write_text("# A `b`, c\n[good](#a-b-c) [bad](page.md#a) [gone](gone.md) [far](https://example.org)\n")
    assert list(broken_links(page)) == ["page.md#a", "gone.md"]
    assert unknown_flags("Use `--modle`, or `ipm pack list --json --model M`.", flags) == {"--modle", "--model"}


def test_the_readme_leads_to_every_page():
    readme = (ROOT / "README.md").read_text("utf-8")
    assert [page for page in PAGES if page.startswith("docs") and f"({page})" not in readme] == []


def test_the_code_names_only_pages_that_exist():
    sources = (file for folder in ("ipm", "benchmarks", "examples") for file in (ROOT / folder).rglob("*.py"))
    named = {page for file in sources for page in re.findall(r"\bdocs/[\w-]+\.md", file.read_text("utf-8"))}
    assert named and [page for page in named if not (ROOT / page).exists()] == []


def test_the_tutorial_works_as_written_and_the_readme_quotes_it(tmp_path):
    printed = tutorial.follow(tmp_path, ipm)
    quoted = next(text for language, text in tutorial.blocks("README.md") if language == "text")
    assert tutorial.missing(quoted, printed) == []


def test_the_manual_stays_short():
    assert sum(len(page.read_text("utf-8").split()) for page in ROOT.glob("docs/*.md")) < 17_300
