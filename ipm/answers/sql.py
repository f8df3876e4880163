"""Reading a query out of a reply."""

import re

from ipm.answers.places import less_label, stated_places
from ipm.answers.reader import TextReading
from ipm.tasks.task import TextContract

_QUERY = r"(?:SELECT|VALUES|WITH\s++(?:RECURSIVE\s++)?\S{1,80}+\s*+(?:AS\b|\())"
_STARTS = re.compile(rf"(?:\s|--[^\n]*+)*+{_QUERY}", re.IGNORECASE)
_IN_PROSE = re.compile(rf"(?:^|[:`]|\bis)[ \t]*+(?=(?i:{_QUERY})(?:\b|(?<=\()))", re.MULTILINE)
_TOKEN = re.compile(r"""'[^']*+'?|"[^"]*+"?|--[^\n]*+|/\*(?s:.*?)(?:\*/|\Z)|\n[ \t\r]*+\n|\w++|\S""")
_CLAUSE = re.compile(
    r"\s*+(?:select|from|where|group|order|having|limit|union|join|left|inner|except|intersect|[),])", re.I
)
_MOST_CHARACTERS = 100_000


def read_query(contract: TextContract, text: str, cut_off: bool) -> TextReading | None:
    """Read one statement: the last that is fenced or, with no fence, the last that is given."""
    pieces = text.split("```")
    blocks = [re.sub(r"\A[ ]?(?:sql\w*|postgres\w*|mysql)?\s", "", block, flags=re.I) for block in pieces[1::2]]
    fenced = [block for block in blocks if _STARTS.match(block)]
    if cut_off and (not fenced or len(pieces) % 2 == 0):
        return None
    quoted = [place.words for place in stated_places(text) if place.kind == "json" and place.words]
    query = _statement((fenced or quoted)[-1], in_prose=False) if fenced or quoted else _last_in_prose(text)
    if not query or len(query) > _MOST_CHARACTERS:
        return None
    tokens = (token for token in _TOKEN.findall(query) if token.strip() and not token.startswith(("--", "/*")))
    canonical = " ".join(token if token[0] in "'\"" else token.lower() for token in tokens)
    return TextReading(query, canonical, less_label(text).removesuffix(";").strip() == query)


def _last_in_prose(text: str) -> str | None:
    query, at = None, 0
    while start := _IN_PROSE.search(text, at):
        query, at = _statement(text, True, start.end(), "`" in start[0]), start.end()
        at += max(len(query), 1)
    return query


def _statement(text: str, in_prose: bool, start: int = 0, in_backticks: bool = False) -> str:
    for token in _TOKEN.finditer(text, start):
        paragraph_ends = in_prose and token[0][0] == "\n" and not _CLAUSE.match(text, token.end())
        if token[0] == ";" or paragraph_ends or (in_backticks and token[0] == "`"):
            return text[start : token.start()].strip()
    return text[start:].strip().removesuffix("." if in_prose else "")
