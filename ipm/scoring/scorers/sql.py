"""`sql`: the query returns the reference query's rows. Both run in the sandbox, apart, on a copy of the database."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal

from pydantic import Field

from ipm.core.scorer import EMPTY_REPLY, AnswerKey, Case, Control, Mark, Miss, Scorer, Secret
from ipm.tasks.task import Task
from ipm.workspaces.base import Result, Sandbox, SandboxFault

MOST_PACKED_BYTES = 3 * 2**20  # a database crosses into the sandbox with each query, compressed

_PROGRAM = """
import sqlite3, zlib

def rows(packed, query):
    database = sqlite3.connect(":memory:")
    database.deserialize(zlib.decompress(packed))
    database.text_factory = lambda raw: raw.decode(errors="replace")
    database.execute("PRAGMA temp_store = MEMORY")
    database.execute("PRAGMA query_only = ON")
    try:
        return database.execute(query).fetchall()
    except (sqlite3.Error, sqlite3.Warning):
        return None
"""
_QUOTED_OR_NESTED = re.compile(r"""'[^']*+'|"[^"]*+"|\([^()'"]*+\)""")


class SqlKey(AnswerKey):
    kind: Literal["sql"] = "sql"
    query: str = Field(min_length=1)
    database: str = Field(pattern=r"^[0-9a-f]{64}\.sqlite\.zlib$")  # in the pack's private `files/`, by its SHA-256


class Sql(Scorer[SqlKey]):
    key = SqlKey
    form = "sql"
    runs_code = True

    def mark(self, case: Case[SqlKey]) -> Mark:
        database = case.folder / "files" / case.key.database
        expected = _reference_rows(case.sandbox, database, case.key.query)
        if not isinstance(expected.value, list):
            return Mark(None, unmeasured=f"the reference query fails ({expected.failure or 'an SQL error'}); mend it")
        given = _rows(case.sandbox, database, case.answer)
        if not isinstance(given.value, list):
            return Mark(0.0, (Miss("query", given.failure or "an SQL error"),))
        found, wanted = ([tuple(map(_rounded, row)) for row in result.value] for result in (given, expected))
        if found == wanted or (not _is_ordered(case.key.query) and Counter(found) == Counter(wanted)):
            return Mark(1.0)
        return Mark(0.0, (Miss("query", "other rows"),))

    def controls(self, task: Task, key: SqlKey) -> Iterator[Control]:
        yield Control("the reference query", key.query, 1)
        yield Control("the reference query in a fence", f"This does it:\n```sql\n{key.query}\n```", 1)
        yield Control("a wrong query", "SELECT 'a wrong answer, returned by the self-test'", 0)
        yield EMPTY_REPLY

    def secrets(self, key: SqlKey) -> Iterator[Secret]:
        yield Secret("the reference query", key.query, fewest_words=3)


def stored_name(packed: bytes) -> str:
    return f"{hashlib.sha256(packed).hexdigest()}.sqlite.zlib"


def _rows(sandbox: Sandbox, database: Path, query: str) -> Result:
    return sandbox.call(_PROGRAM, "rows", [(_packed(database), query)])[0]


_reference_rows = lru_cache(maxsize=64)(_rows)


@lru_cache(maxsize=8)
def _packed(database: Path) -> bytes:
    if not database.is_file() or stored_name(packed := database.read_bytes()) != database.name:
        raise SandboxFault("the pack's database is missing or has changed; import the pack again")
    return packed


def _rounded(value: Any) -> Any:
    """Round a float, since sums of floats depend on their order."""
    return float(f"{value:.9g}") if isinstance(value, float) and not value.is_integer() else value


def _is_ordered(query: str) -> bool:
    """Whether the outermost query sorts its rows."""
    while (outer := _QUOTED_OR_NESTED.sub(" ", query)) != query:
        query = outer
    return bool(re.search(r"\border\s+by\b", query, re.IGNORECASE))
