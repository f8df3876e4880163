"""The built-in ladder has no privileges: the engine, the analysis and the report don't know its parts."""

import ast
from pathlib import Path

import pytest

import ipm

ROOT = Path(ipm.__file__).parent
FILES = sorted(file for package in ("analysis", "engine", "report") for file in (ROOT / package).rglob("*.py"))
KEEPS_RELEASED_KEYS = ROOT / "analysis" / "released.py"


def privileges(source):
    """A part's name as a string, or an import from the ladder's folder. As plain English, the words are free."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Constant) and node.value in ipm.ladder.parts:
            yield node.value
        elif isinstance(node, ast.Import | ast.ImportFrom):
            names = (f"{getattr(node, 'module', '')}.{alias.name}" for alias in node.names)
            yield from (name for name in names if "agents.ladder" in name)


@pytest.mark.parametrize("line", ['"loop" in parts', "from ipm.agents import ladder", "import ipm.agents.ladder.tools"])
def test_a_privilege_would_be_seen(line):
    assert list(privileges(line))


def test_no_part_is_named():
    found = {
        str(file.relative_to(ROOT)): named
        for file in FILES
        if file != KEEPS_RELEASED_KEYS and (named := list(privileges(file.read_text(encoding="utf-8"))))
    }
    assert found == {}
