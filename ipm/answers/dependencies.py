"""Which of a reply's top-level statements a function needs, judged by the names that they bind, use and change."""

import ast
import builtins
import re
import symtable
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property

FILE_NAME = "<reply>"
DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_BROKEN_DEFINITION = re.compile(r"^(?:async )?(?:def|class) +(\w+)", re.MULTILINE)
_SETTINGS = {"setrecursionlimit", "set_int_max_str_digits", "getcontext", "setcontext"}
_INTERACTION = {"input", "exit", "quit", "_exit", "stdin", "argv"}
_REFLECTION = {"globals", "eval", "exec"}


@dataclass(eq=False)
class Statement:
    source: str
    node: ast.stmt | None  # None where the source is not valid Python
    block: int = -1  # how many fence lines come before it; -1 in the prompt
    end: int = -1
    foreign: bool = False  # in a fence marked as another language, or as output

    def __post_init__(self) -> None:
        self.binds, self.uses = _names(self.source, self.node)  # it uses a name at once, or when it is called
        self.is_definition = isinstance(self.node, DEFINITIONS)
        first = self.node.body[0] if isinstance(self.node, ast.Try) else self.node
        self.is_import = isinstance(first, ast.Import | ast.ImportFrom)
        self.is_future = isinstance(self.node, ast.ImportFrom) and self.node.module == "__future__"
        at_once = less_function_bodies([self.node] if self.node else [])
        self.uses |= {_root(node.target) for node in at_once if isinstance(node, ast.AugAssign)}
        self.calls = {_root(node) for node in at_once if isinstance(node, ast.Call)}
        self.calls |= {_root(each) for node in at_once for each in getattr(node, "decorator_list", ())}
        self._mentions = self.calls | {node.attr for node in at_once if isinstance(node, ast.Attribute)}

    @cached_property
    def changes(self) -> set[str]:
        """The names that it may ever alter, as in `table[i] = 1`, `table.append(1)` and `heappush(table, 1)`."""
        declared: set[str] = set()
        targets: list[ast.expr] = []
        for node in ast.walk(self.node) if self.node else ():
            match node:
                case ast.Global(names):
                    declared.update(names)
                case ast.Attribute(ctx=ast.Store() | ast.Del()) | ast.Subscript(ctx=ast.Store() | ast.Del()):
                    targets.append(node)
                case ast.Expr(ast.Call(called, arguments)) if _root(called) != "print":
                    targets += [called] if isinstance(called, ast.Attribute) else []
                    targets += [each for each in arguments if isinstance(each, ast.Name)]
        return declared | (set(map(_root, targets)) & self.uses)

    @property
    def is_example(self) -> bool:
        """Whether it talks to a user or tests something, and so is no part of the function."""
        return (
            isinstance(self.node, ast.Assert | ast.Raise)
            or (isinstance(self.node, ast.If) and "__name__" in self.source.partition("\n")[0])
            or (isinstance(self.node, ast.Expr) and "print" in self.calls)
            or not self._mentions.isdisjoint(_INTERACTION - self.binds)
        )

    @property
    def is_setting(self) -> bool:
        """Whether it affects the whole module, whatever names are used."""
        if isinstance(self.node, ast.ImportFrom):
            return self.is_future or self.node.names[0].name == "*"
        return not self.is_definition and not self._mentions.isdisjoint(_SETTINGS)


def less_function_bodies(statements: list[ast.stmt]) -> list[ast.AST]:
    """All their nodes that run at once."""
    nodes: list[ast.AST] = [*statements]
    for node in nodes:
        is_function = isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda)
        nodes += getattr(node, "decorator_list", ()) if is_function else ast.iter_child_nodes(node)
    return nodes


def needed_statements(statements: list[Statement], chosen: Statement, function: str) -> list[Statement]:
    """`chosen`, and what it needs, in an order that runs."""
    users = _by_name((each for each in statements if each.is_definition), lambda each: each.uses)

    def leading_to(names: Iterable[str]) -> set[str]:
        return _closure(names, lambda name: (bound for each in users[name] for bound in each.binds))

    examples = leading_to([function, "input"])  # a top-level call of one is an example
    usable = [each for each in statements if each is chosen or _is_usable(each, chosen, function, examples)]
    binders, callers = _by_name(usable, lambda each: each.binds), _by_name(usable, lambda each: each.calls)
    changers = _by_name(usable, lambda each: each.changes)
    kept = {chosen, *(each for each in usable if each.is_setting and each.block <= chosen.block)}

    def provide(name: str) -> Iterable[str]:
        setters = leading_to(bound for each in changers[name] if each.is_definition for bound in each.binds)
        changing = [each for each in changers[name] if not each.is_definition]
        changing += [each for setter in setters for each in callers[setter]]
        changing += [each for each in callers[name] if f"@{name}.register" in each.source]
        if any(each.is_import for each in binders[name]):  # `math.sqrt(-1)` changes nothing
            changing = [each for each in changing if isinstance(each.node, ast.Assign) or ".seed(" in each.source]
        found = _providers(name, binders[name], changing, chosen.block)
        if name in _REFLECTION:  # any definition may be looked up by a string
            found = [each for each in usable if each.block == chosen.block and each.binds]
        uses = [used for each in found if each not in kept for used in each.uses]
        kept.update(found)
        return uses

    _closure([function, *(name for each in kept for name in each.uses)], provide)
    ordered = [each for each in usable if each in kept]
    return sorted(ordered, key=lambda each: (not each.is_future, not (each.is_import and each.block > chosen.block)))


def _providers(name: str, binders: list[Statement], changers: list[Statement], last: int) -> list[Statement]:
    """The statements that give a name its value: those in the nearest block that binds it, and later changes."""
    fresh = [each.block for each in binders if name not in each.uses or each.is_definition]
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
    if statement.node is None or statement.is_import:
        return function not in statement.binds
    if statement.is_example or (not statement.is_definition and statement.calls & examples):
        return False
    if "print" in statement.calls and statement.end > chosen.end:
        return False
    # Only a wrapping, such as `fib = cache(fib)`, may replace the function.
    return function not in statement.binds or (function in statement.uses and not statement.is_definition)


def _closure(start: Iterable[str], neighbours: Callable[[str], Iterable[str]]) -> set[str]:
    pending, seen = list(start), set()
    while pending:
        if (name := pending.pop()) not in seen:
            seen.add(name)
            pending += neighbours(name)
    return seen


def _by_name(statements: Iterable[Statement], names: Callable[[Statement], set[str]]) -> dict[str, list[Statement]]:
    found = defaultdict(list)
    for statement in statements:
        for name in names(statement):
            found[name].append(statement)
    return found


def _names(source: str, node: ast.stmt | None) -> tuple[set[str], set[str]]:
    """The global names that a statement binds, and those that it reads."""
    try:
        scopes = [symtable.symtable(source, FILE_NAME, "exec")] if node else []
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        scopes = []
    if not scopes or (isinstance(node, ast.AnnAssign) and node.value is None):
        return set(_BROKEN_DEFINITION.findall(source)[:1]), set()
    binds = {each.get_name() for each in scopes[0].get_symbols() if each.is_assigned() or each.is_imported()}
    uses = set()
    for scope in scopes:
        scopes += scope.get_children()
        is_function = scope.get_type() == "function"  # elsewhere, a name may be read as a global and then bound
        uses |= {
            each.get_name()
            for each in scope.get_symbols()
            if (each.is_global() if is_function else each.is_referenced())
        }
    return binds, uses


def _root(node: ast.expr) -> str:
    """The name at the start of `a.b[0].c()`, or nothing."""
    while isinstance(node, ast.Attribute | ast.Subscript | ast.Call):
        node = node.func if isinstance(node, ast.Call) else node.value
    return node.id if isinstance(node, ast.Name) else ""
