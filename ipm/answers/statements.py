"""Finding top-level Python statements in a reply, among prose and fences at any indentation."""

import ast
import re
import warnings
from collections.abc import Iterator

from ipm.answers.dependencies import FILE_NAME, Statement
from ipm.answers.scanning import skip

MOST_STATEMENT_CHARACTERS = 100_000  # Python's parser is not linear on everything
MOST_STATEMENTS = 2000  # only this many are read, from the end, since a reply may repeat itself
_MOST_ON_A_LINE = 50
warnings.filterwarnings("ignore", module=FILE_NAME)  # the parser warns of such things as an unknown escape

_FENCE = re.compile(r"[ \t]*+(?:(?:[-*]|\d++\.)[ ])?(?:`{3,}+|~{3,}+)[ \t]*+(?P<language>[\w+#-]*+)")
_FENCE_AFTER_PROSE = re.compile(r"```(?P<language>\w*+)[ \t]*+$", re.MULTILINE)
_PYTHON = re.compile(r"(?:i?py(?:thon)?\d*|code)?", re.IGNORECASE)
_LEAD_IN = re.compile(
    r"[ \t]*+(?:[A-Z*#][^\n:\"'=(]{0,80}+:[* \t]*+)?(?:`++(?:python\d?|py)?|<code>|\[PYTHON\])?[ \t]*+"
    r"(?=def \w+\(|import \w|from [\w.]+ import )"
)
_COMPOUND = re.compile(r"@[\w.]|(?:async[ \t]+)?(?:def|class|if|for|while|try|with)\b|match\b[^\n=]*+(?<=:)$", re.M)
_SIMPLE = re.compile(
    r"""
    (?:import|from|del|assert|raise|type)\b | [rRbBuU]?(?:\"\"\"|''')
    | [^\W\d][\w.]*+(?: [(\[] | [ \t]*+(?:[-+*/%&|^]|//|<<|>>|\*\*)?= | [ \t]*+[,:][^\n=]{1,200}+= )
    | [(\[*][\w, *]{1,200}+[)\]]?[ \t]*+=
    """,
    re.VERBOSE,
)
_CLAUSE = re.compile(r"(?:elif\b|(?:else|finally)[ \t]*+:|except\b)")
_NEW_DEFINITION = re.compile(r"[ \t]*+(?:(?:def|class|import)[ \t]|```|~~~)")
_FILLED_LINE = re.compile(r"^[ \t\f]*+[^\s]", re.MULTILINE)
_LINE = re.compile(r"[^\n]*+")
_INDENT = re.compile(r"[ \t\f]*+")
_TOKEN = re.compile(
    r"""
    (?P<open>[(\[{]) | (?P<close>[)\]}]) | (?P<newline>\n) | (?P<stop>`|</code>|\[/PYTHON\])
    | \#[^\n]*+ | \\.
    | \"\"\"(?:[^"\\]++|\\.|"(?!""))*+(?:\"\"\")? | '''(?:[^'\\]++|\\.|'(?!''))*+(?:''')?
    | "(?:[^"\\\n]++|\\.)*+"? | '(?:[^'\\\n]++|\\.)*+'?
    """,
    re.VERBOSE | re.DOTALL,
)


def parse(source: str) -> ast.Module | None:
    if len(source) > MOST_STATEMENT_CHARACTERS:
        return None
    try:
        return ast.parse(source, FILE_NAME)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def find_statements(text: str) -> Iterator[Statement]:
    """Find the top-level statements. `text` has only line feeds for line ends."""
    pieces = list(_pieces(text))
    definitions = [piece for piece in pieces if piece[0].startswith(("def", "class", "@", "import", "from"))]
    for source, block, end, foreign in sorted(
        {*definitions[-MOST_STATEMENTS:], *pieces[-MOST_STATEMENTS:]}, key=lambda piece: piece[2]
    ):
        nodes = module.body if (module := parse(source)) else []
        if 1 < len(nodes) <= _MOST_ON_A_LINE:  # joined by semicolons
            for node in nodes:
                yield Statement(ast.get_source_segment(source, node) or "", node, block, end, foreign)
        else:
            yield Statement(source, nodes[0] if len(nodes) == 1 else None, block, end, foreign)


def _pieces(text: str) -> Iterator[tuple[str, int, int, bool]]:
    """Each statement's source, block and end, and whether it is foreign."""
    at, block, foreign = 0, 0, False
    while filled := _FILLED_LINE.search(text, at):
        at = filled.start()
        line_end = skip(_LINE, text, at)
        start = skip(_INDENT, text, at)
        indent = text[at:start]
        if fence := _FENCE.match(text, at):
            block, foreign = block + 1, not _PYTHON.fullmatch(fence["language"])
        if (lead_in := _LEAD_IN.match(text, at, line_end)) and lead_in.end() > start:
            start, foreign = lead_in.end(), False
        if _COMPOUND.match(text, start, line_end):
            end = _suite_end(text, start, len(indent))
        elif _SIMPLE.match(text, start, line_end):
            end = _logical_line_end(text, start)
        else:
            if not fence and (fence := _FENCE_AFTER_PROSE.search(text, at, line_end)):
                block, foreign = block + 1, not _PYTHON.fullmatch(fence["language"])
            at = line_end + 1
            continue
        source = text[start:end].replace("\n" + indent, "\n") if indent else text[start:end]
        yield source, block, end, foreign
        if text.startswith("```", end):
            block, foreign = block + 1, False
        at = skip(_LINE, text, end) + 1


def _suite_end(text: str, start: int, indent: int) -> int:
    """Where a compound statement ends, with its decorators, its body and its later clauses."""
    end = _logical_line_end(text, start)
    decorating = text[start] == "@"
    at = end + 1
    while at < len(text) and text[end] == "\n":
        start = skip(_INDENT, text, at)
        if start == len(text) or text[start] in "#\n":
            at = skip(_LINE, text, start) + 1
            continue
        continues = _COMPOUND.match(text, start) if decorating else _CLAUSE.match(text, start)
        if _FENCE.match(text, at) or not (start - at > indent or (start - at == indent and continues)):
            break
        decorating = decorating and text[start] == "@"
        end = _logical_line_end(text, start)
        at = end + 1
    return end


def _logical_line_end(text: str, start: int) -> int:
    depth = 0
    for token in _TOKEN.finditer(text, start):
        if token.lastgroup == "stop" or text.startswith("[/PYTHON]", token.start()):
            return token.start()
        if token.lastgroup == "newline" and (depth <= 0 or _NEW_DEFINITION.match(text, token.end())):
            return token.start()
        depth += (token.lastgroup == "open") - (token.lastgroup == "close")
    return len(text)
