"""The built-in ladder has no privileges: the engine, the analysis and the report don't know its parts."""

import ast
from pathlib import Path

import ipm

ROOT = Path(ipm.__file__).parent
FILES = sorted(file for package in ("analysis", "engine", "report") for file in (ROOT / package).rglob("*.py"))
KEEPS_RELEASED_KEYS = "analysis/released.py"
# The audit must know ipm's own wording to clear a request of it, and a design takes the ladder where no agent is named.
MAY_IMPORT = {"analysis/audit.py", "analysis/public_text.py", "engine/setup.py"}


def part_names(source):
    """As strings. In plain English, the words are free."""
    nodes = ast.walk(ast.parse(source))
    return [node.value for node in nodes if isinstance(node, ast.Constant) and node.value in ipm.ladder.parts]


def ladder_imports(source):
    imports = [node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Import | ast.ImportFrom)]
    names = [f"{getattr(node, 'module', '')}.{alias.name}" for node in imports for alias in node.names]
    return [name for name in names if "agents.ladder" in name]


def files_with(find):
    return {file.relative_to(ROOT).as_posix() for file in FILES if find(file.read_text(encoding="utf-8"))}


def test_no_part_is_named():
    assert files_with(part_names) == {KEEPS_RELEASED_KEYS}


def test_the_ladder_is_not_imported():
    assert ladder_imports("from ipm.agents import ladder") and ladder_imports("import ipm.agents.ladder.config")
    assert files_with(ladder_imports) <= MAY_IMPORT
