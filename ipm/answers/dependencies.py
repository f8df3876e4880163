"""Which of a reply's top-level statements a function needs, judged by the names that they bind, use and change."""

import ast
import builtins
import re
import symtable
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property

from ipm.answers.statements import FILE_NAME, Snippet

_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_BROKEN_DEFINITION = re.compile(r"^(?:async )?(?:def|class) +(\w+)", re.MULTILINE)
_SETTINGS = {"setrecursionlimit", "set_int_max_str_digits", "getcontext", "setcontext"}
_INTERACTION = {"input", "exit", "quit", "_exit", "stdin", "argv"}
_REFLECTION = {"globals", "eval", "exec"}


class Statement:
    def __init__(self, snippet: Snippet) -> None:
        self.snippet = snippet
        self.source, self.node, self.block = snippet.source, snippet.node, snippet.block

    @property
    def binds(self) -> set[str]:
        return self._names[0]

    @property
    def uses(self) -> set[str]:
        """The global names that it reads, at once or when its functions are called."""
        return self._names[1]

    @cached_property
    def calls(self) -> set[str]:
        """The names that it calls at once, decorators included."""
        called = [node.func for node in self._at_once if isinstance(node, ast.Call)]
        called += [each for node in self._at_once if isinstance(node, _DEFINITIONS) for each in node.decorator_list]
        return {name for node in called if (name := _root(node))}

    @cached_property
    def changes(self) -> set[str]:
        """The names whose values it may alter at once."""
        changed = _changed(self._at_once)
        for node in self._at_once:
            if isinstance(node, _DEFINITIONS):  # @area.register
                changed |= {_root(each) for each in node.decorator_list if ".register" in self.source}
        return changed

    @cached_property
    def changes_when_called(self) -> set[str]:
        if not isinstance(self.node, _DEFINITIONS):
            return set()
        declared = {name for node in ast.walk(self.node) if isinstance(node, ast.Global) for name in node.names}
        return declared | (_changed(list(ast.walk(self.node))) & self.uses)

    @cached_property
    def is_example(self) -> bool:
        """Whether it talks to a user or tests something, and so is no part of the function."""
        node = self.node
        if isinstance(node, ast.If) and "__name__" in self.source.partition("\n")[0]:
            return True
        if isinstance(node, ast.Expr) and "print" in self.calls:
            return True
        return isinstance(node, ast.Assert | ast.Raise) or not self._mentions.isdisjoint(_INTERACTION - self.binds)

    @cached_property
    def is_setting(self) -> bool:
        """Whether it affects the whole module, whatever names are used."""
        if isinstance(self.node, ast.ImportFrom):
            return self.is_future or self.node.names[0].name == "*"
        return not isinstance(self.node, _DEFINITIONS) and not self._mentions.isdisjoint(_SETTINGS)

    @property
    def is_future(self) -> bool:
        return isinstance(self.node, ast.ImportFrom) and self.node.module == "__future__"

    @property
    def is_import(self) -> bool:
        first = self.node.body[0] if isinstance(self.node, ast.Try) else self.node
        return isinstance(first, ast.Import | ast.ImportFrom)

    @cached_property
    def _mentions(self) -> set[str]:
        """The attributes that it reads and the functions that it calls, at once."""
        attributes = {node.attr for node in self._at_once if isinstance(node, ast.Attribute)}
        return attributes | self.calls

    @cached_property
    def _at_once(self) -> list[ast.AST]:
        """Its nodes, less the bodies of functions."""
        nodes: list[ast.AST] = [self.node] if self.node else []
        for node in nodes:
            if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
                nodes += node.decorator_list
            elif not isinstance(node, ast.Lambda):
                nodes += ast.iter_child_nodes(node)
        return nodes

    @cached_property
    def _names(self) -> tuple[set[str], set[str]]:
        if self.node is None:
            return set(_BROKEN_DEFINITION.findall(self.source)[:1]), set()
        if isinstance(self.node, ast.AnnAssign) and self.node.value is None:
            return set(), set()
        try:
            table = symtable.symtable(self.source, FILE_NAME, "exec")
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            return set(_BROKEN_DEFINITION.findall(self.source)[:1]), set()
        symbols = table.get_symbols()
        binds = {each.get_name() for each in symbols if each.is_assigned() or each.is_imported()}
        uses = {each.get_name() for each in symbols if each.is_referenced()}
        scopes = table.get_children()
        for scope in scopes:
            scopes += scope.get_children()
            uses.update(name for name in scope.get_identifiers() if _is_global(scope, name))
        augmented = {_root(node.target) for node in self._at_once if isinstance(node, ast.AugAssign)}
        return binds, uses | augmented


def needed_statements(statements: list[Statement], chosen: Statement, function: str) -> list[Statement]:
    """`chosen`, and what it needs, in an order that runs."""
    examples = _example_names(statements, function)
    usable = [each for each in statements if each is chosen or _is_usable(each, chosen, function, examples)]
    binders, changers = _by_name(usable)
    kept = {chosen, *(each for each in usable if each.is_setting and each.block <= chosen.block)}
    pending, seen = [function, *(name for each in kept for name in each.uses)], set()
    while pending:
        name = pending.pop()
        if name in seen:
            continue
        seen.add(name)
        found = _providers(name, binders[name], changers[name], chosen.block)
        if name in _REFLECTION:  # any definition may be looked up by a string
            found = [each for each in usable if each.block == chosen.block and each.binds]
        for statement in found:
            if statement not in kept:
                kept.add(statement)
                pending += statement.uses
    ordered = [each for each in usable if each in kept]
    return sorted(ordered, key=lambda each: (not each.is_future, not (each.is_import and each.block > chosen.block)))


def _providers(name: str, binders: list[Statement], changers: list[Statement], last: int) -> list[Statement]:
    """The statements that give a name its value: those in the nearest block that binds it, and later changes."""
    fresh = [each.block for each in binders if name not in each.uses or isinstance(each.node, _DEFINITIONS)]
    blocks = fresh or [each.block for each in binders]
    first = max((block for block in blocks if block <= last), default=None)
    if first is None:
        if not blocks or hasattr(builtins, name):
            return [each for each in changers if each.block <= last]  # a function may bind it, with `global`
        first = last = blocks[0]  # a later block may supply it, as in "and don't forget to import math"
    found = [each for each in (*binders, *changers) if first <= each.block <= last]
    # `import os.path` and `import os` bind one name, and neither replaces the other.
    return found + [each for each in binders if each.block < first and f"import {name}." in each.source]


def _is_usable(statement: Statement, chosen: Statement, function: str, examples: set[str]) -> bool:
    if statement.node is None:
        return bool(statement.binds) and function not in statement.binds
    if statement.is_import:
        return function not in statement.binds
    if statement.is_example or (not isinstance(statement.node, _DEFINITIONS) and statement.calls & examples):
        return False
    if "print" in statement.calls and statement.snippet.end > chosen.snippet.end:
        return False
    if function in statement.binds:  # only a wrapping, such as `fib = cache(fib)`, may replace the function
        return function in statement.uses and not isinstance(statement.node, _DEFINITIONS)
    return True


def _example_names(statements: list[Statement], function: str) -> set[str]:
    """The function, and those that lead to it or to `input`. A top-level call of one is an example."""
    users = defaultdict(list)
    for statement in statements:
        if isinstance(statement.node, _DEFINITIONS):
            for name in statement.uses:
                users[name].append(statement.node.name)
    names, pending = set(), [function, "input"]
    while pending:
        if (name := pending.pop()) not in names:
            names.add(name)
            pending += users[name]
    return names


def _by_name(statements: list[Statement]) -> tuple[dict[str, list[Statement]], dict[str, list[Statement]]]:
    """For each name, the statements that bind it and those that change it."""
    imported = {name for each in statements if each.is_import for name in each.binds}
    effects = {name: each for each in statements if isinstance(each.node, _DEFINITIONS) for name in each.binds}
    binders, changers = defaultdict(list), defaultdict(list)
    for statement in statements:
        for name in statement.binds:
            binders[name].append(statement)
        changed = statement.changes | set(_changed_by_calls(statement, effects))
        for name in changed - imported:
            changers[name].append(statement)
        for name in changed & imported:
            if isinstance(statement.node, ast.Assign) or ".seed(" in statement.source:
                changers[name].append(statement)
    return binders, changers


def _changed_by_calls(statement: Statement, definitions: dict[str, Statement]) -> Iterator[str]:
    pending = sorted(statement.calls)
    seen: set[str] = set()
    while pending and len(seen) < 20:  # a bound that keeps the whole reading linear
        name = pending.pop()
        if name in definitions and name not in seen:
            seen.add(name)
            yield from definitions[name].changes_when_called
            pending += sorted(definitions[name].uses)


def _changed(nodes: list[ast.AST]) -> set[str]:
    """The names that these nodes alter, as in `table[i] = 1`, `table.append(1)` and `heappush(table, 1)`."""
    targets: list[ast.expr] = []
    for node in nodes:
        if isinstance(node, ast.Attribute | ast.Subscript) and not isinstance(node.ctx, ast.Load):
            targets.append(node)
        elif isinstance(node, ast.Expr) and isinstance(node.value, ast.Call) and _root(node.value) != "print":
            call = node.value
            targets += [call.func] if isinstance(call.func, ast.Attribute) else []
            targets += [argument for argument in call.args if isinstance(argument, ast.Name)]
    return {name for target in targets if (name := _root(target))}


def _root(node: ast.expr) -> str:
    """The name at the start of `a.b[0].c()`, or nothing."""
    while isinstance(node, ast.Attribute | ast.Subscript | ast.Call):
        node = node.func if isinstance(node, ast.Call) else node.value
    return node.id if isinstance(node, ast.Name) else ""


def _is_global(scope: symtable.SymbolTable, name: str) -> bool:
    symbol = scope.lookup(name)
    # A class's body may read a global and then bind the same name.
    return symbol.is_global() or (scope.get_type() == "class" and symbol.is_referenced())
