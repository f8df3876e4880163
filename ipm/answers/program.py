"""Settling on a code answer: the last definition of the function, with what it needs."""

import ast
import hashlib
import re
import textwrap
from contextlib import suppress
from functools import lru_cache

from ipm.answers.dependencies import DEFINITIONS, Statement, less_function_bodies, needed_statements
from ipm.answers.mentions import has_second_thoughts
from ipm.answers.statements import MOST_STATEMENT_CHARACTERS, find_statements, parse
from ipm.tasks.task import CodeContract

_FENCE_LINE = re.compile(r"^[ \t]*+(?:```|~~~)[^\n]*+\n?", re.MULTILINE)
_OPENING_FENCE = re.compile(r"[ \t]*+(?:```|~~~)[ \t]*+py", re.IGNORECASE)
_RETURNS = re.compile(r"(?:^|:)[ \t]*+(?:return|yield)\b", re.MULTILINE)
_TOP_LEVEL_RETURN = re.compile(r"^return\b", re.MULTILINE)
_TOP_LEVEL_DEFINITION = re.compile(r"^(?:def|class) ", re.MULTILINE)
_QUOTED_FENCE = re.compile(r"^> ?```", re.MULTILINE)
_QUOTE_MARK = re.compile(r"^>(?!>) ?", re.MULTILINE)
_TYPING_NAME = re.compile(r"(?:[:,\[]|->) ?(Any|Callable|Dict|Iterable|List|Optional|Sequence|Set|Tuple|Union)\b")
_SIGNATURE_IN_PROSE = re.compile(r"\)[ ]++[a-z]")


def read_program(contract: CodeContract, text: str, cut_off: bool) -> tuple[str, str] | None:
    """The source that runs, and its canonical form."""
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    if _QUOTED_FENCE.search(text):
        text = _QUOTE_MARK.sub("", text)
    function = contract.function
    statements = list(find_statements(text))
    mislabelled = {each.block for each in statements if each.is_definition and function in each.binds}
    statements = [each for each in statements if not each.foreign or each.block in mislabelled]
    chosen = _last_definition(statements, function, text, cut_off)
    if contract.stub and (chosen is None or _is_placeholder(chosen.node)):
        completed = _completed(contract.stub, function, text)
        if completed:
            ended_early = cut_off and not text.rstrip().endswith("```")
            return None if ended_early else read_program(CodeContract(function=function), completed, False)
    if chosen is None or _is_unfinished(statements, chosen, function, text, cut_off):
        return None
    # `List[int]` with no import is an error only before Python 3.14, and a score must not depend on the back end.
    typing = "".join(f"from typing import {name}\n" for name in sorted(set(_TYPING_NAME.findall(text))))
    kept = needed_statements([*_given(typing + (contract.stub or ""), function), *statements], chosen, function)
    nodes = [statement.node for statement in kept if statement.node]
    if len(nodes) < len(kept) or (cut_off and any(_is_last(each, text) for each in kept)):
        return None
    source = "".join(f"{each.source}\n" for each in kept)
    return source, _digest(nodes, source)


def is_plain_source(contract: CodeContract, text: str) -> bool:
    """Whether a reply that is known to hold the function is source code alone."""
    text = text.replace("\r\n", "\n")
    if parse(text.lstrip()):
        return True
    return bool(contract.stub) and any(parse(whole) for whole in _joinings(contract.stub or "", text))


@lru_cache(maxsize=256)
def _given(stub: str, function: str) -> tuple[Statement, ...]:
    """The prompt's imports and helpers."""
    statements = (each for each in find_statements(stub) if each.node and function not in each.binds)
    return tuple(Statement(each.source, each.node) for each in statements)


def _last_definition(statements: list[Statement], function: str, text: str, cut_off: bool) -> Statement | None:
    binding = [each for each in statements if function in each.binds]
    definitions = [each for each in binding if _defines(each, text)]
    # A signature with an empty body only shows how the function is called.
    real = [each for each in definitions if not _is_placeholder(each.node) or (cut_off and _is_last(each, text))]
    made_otherwise = [each for each in binding if each.node and not each.is_example and function not in each.calls]
    return next(reversed(real or definitions or made_otherwise), None)


def _defines(statement: Statement, text: str) -> bool:
    node = statement.node
    if node is None:
        if "\n" in statement.source:
            return True
        is_last = _is_last(statement, text)
        has_body = not statement.source.rstrip().endswith((":", ")")) and ":" in statement.source
        return (is_last or has_body) and not _SIGNATURE_IN_PROSE.search(statement.source)
    return statement.is_definition or (isinstance(node, ast.Assign) and isinstance(node.value, ast.Lambda))


def _is_placeholder(node: ast.stmt | None) -> bool:
    return isinstance(node, ast.FunctionDef) and all(map(_is_inert, node.body))


def _is_inert(node: ast.AST) -> bool:
    """Whether it is a docstring, `...` or `pass`."""
    return isinstance(node, ast.Pass) or (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant))


def _is_last(statement: Statement, text: str) -> bool:
    end = statement.end
    return end >= 0 and all(line.lstrip()[:1] in ("", "#") for line in text[end : end + 2000].split("\n"))


def _is_unfinished(statements: list[Statement], chosen: Statement, function: str, text: str, cut_off: bool) -> bool:
    """Whether a later version had begun when the reply ended, which makes `chosen` a draft."""
    last = statements[-1]
    if last is not chosen and last.node is None and _is_last(last, text):
        begun = last.source.split("(")[0].strip()
        if begun.startswith("def") and f"def {function}".startswith(begun) and _defines(last, text):
            return True
    fences = list(_FENCE_LINE.finditer(text, chosen.end))
    if fences and _OPENING_FENCE.match(fences[-1][0]) and function not in text[fences[-1].end() :]:
        return cut_off or not text[fences[-1].end() :].strip()
    return cut_off and has_second_thoughts(text, chosen.end)


def _completed(stub: str, function: str, text: str) -> str | None:
    """The reply, with the stub put before its last block if that is a function's body."""
    blocks = _FENCE_LINE.split(text)
    last = next((index for index in reversed(range(len(blocks))) if _RETURNS.search(blocks[index])), None)
    if last is None or len(blocks[last]) > MOST_STATEMENT_CHARACTERS:
        return None
    bodies = [blocks[last]]
    indented = re.search(r"^[ \t]++\S", blocks[last], re.MULTILINE)
    if indented and not _TOP_LEVEL_DEFINITION.search(blocks[last], 0, indented.start()):
        bodies.append(blocks[last][indented.start() :])  # less the prose before it
    for whole in (whole for body in bodies for whole in _joinings(stub, body)):
        node = next((each.node for each in find_statements(whole) if getattr(each.node, "name", "") == function), None)
        own = {type(each) for each in less_function_bodies(getattr(node, "body", []))}
        if own & {ast.Return, ast.Yield, ast.YieldFrom} and not _TOP_LEVEL_RETURN.search(whole):
            return "\n```\n".join([*blocks[:last], whole])
    return None


def _joinings(stub: str, body: str) -> list[str]:
    """Ways to join a stub to a body that is indented, not indented, or trimmed only on its first line."""
    head, body = stub.rstrip() + "\n", body.lstrip("\n")
    last_line = head.rstrip().rpartition("\n")[2]
    indent = last_line[: len(last_line) - len(last_line.lstrip())] or "    "
    reindented = textwrap.indent(textwrap.dedent(body), indent)
    return [head + body, head + reindented] if body[:1] in " \t" else [head + reindented, head + indent + body]


def _digest(nodes: list[ast.stmt], source: str) -> str:
    """Hash the syntax tree, less its docstrings."""
    for node in (node for top in nodes for node in ast.walk(top) if isinstance(node, DEFINITIONS)):
        node.body = [each for each in node.body if not _is_inert(each)]
    with suppress(RecursionError, ValueError):  # a tree may be too deep to print, or a number too long
        source = " ".join(map(ast.dump, nodes))
    return hashlib.sha256(ascii(source).encode()).hexdigest()
