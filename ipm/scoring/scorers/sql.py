"""`sql`: the query returns the reference query's rows. Both run in the sandbox, apart, on a copy of the database."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice, product
from pathlib import Path
from typing import Any, Literal

from pydantic import Field

from ipm.core.scorer import EMPTY_REPLY, AnswerKey, Case, Control, Mark, Miss, Scorer, Secret
from ipm.tasks.task import Task
from ipm.workspaces.base import Result, Sandbox, SandboxFault

MOST_PACKED_BYTES = 3 * 2**20  # a database crosses into the sandbox with each query, compressed

_MOST_ORDERS = 1000  # of columns that hold the same values

Rows = list[tuple[Any, ...]]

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
        if not expected.value and not given.value:
            return Mark(None, unmeasured=f"the reference query of {case.task.id} returns no rows, as a wrong one may")
        found, wanted = _tidy(given), _tidy(expected)
        orders = [order for order in _column_orders(found, wanted) if Counter(order) == Counter(wanted)]
        if orders and (wanted in orders or not _sorting(case.key.query)):
            return Mark(1.0)
        # Rows that tie may come in any order. Breaking the ties both ways shows which they are.
        if orders:
            ends = [_tidy(_reference_rows(case.sandbox, database, each)) for each in _untied(case.key.query, wanted)]
            if any(_agrees_but_for_ties(order, *ends) for order in orders):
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


def _tidy(result: Result) -> Rows:
    return [tuple(map(_rounded, row)) for row in result.value] if isinstance(result.value, list) else []


def _column_orders(found: Rows, wanted: Rows) -> Iterator[Rows]:
    """The rows, with their columns in each order that gives every column the right values."""
    columns, goals = (list(map(Counter, zip(*rows, strict=True))) for rows in (found, wanted))
    fitting = [[index for index, column in enumerate(columns) if column == goal] for goal in goals]
    if goals and len(columns) == len(goals):
        yield found
        for order in islice(product(*fitting), _MOST_ORDERS):
            if len(set(order)) == len(order):
                yield [tuple(row[index] for index in order) for row in found]


def _sorting(query: str) -> re.Match[str] | None:
    """The outermost query's ORDER BY, up to any LIMIT."""
    while (outer := _QUOTED_OR_NESTED.sub(lambda inner: "_" * len(inner[0]), query)) != query:
        query = outer
    return re.search(r"(?<![a-z])order\s+by\b.*?(?=(?<![a-z])limit\b|[;\s]*\Z)", query, re.IGNORECASE | re.DOTALL)


def _untied(query: str, rows: Rows) -> Iterator[str]:
    sorting = _sorting(query)
    assert sorting
    for way in ("ASC", "DESC"):
        columns = "".join(f", {number} {way}" for number in range(1, len(rows[0]) + 1))
        yield f"{query[: sorting.end()]}\n{columns} {query[sorting.end() :]}"


def _agrees_but_for_ties(found: Rows, rising: Rows, falling: Rows) -> bool:
    """A run of tied rows ends where both ways to break the ties have given the same rows. `found` must have, too."""
    if not len(found) == len(rising) == len(falling):
        return False
    start, gap = 0, Counter[tuple[Any, ...]]()
    for end, (one, other) in enumerate(zip(rising, falling, strict=True), 1):
        for row, step in ((one, 1), (other, -1)):
            gap[row] += step
            if not gap[row]:
                del gap[row]
        if not gap or end == len(found):
            if Counter(found[start:end]) != Counter(rising[start:end]):
                return False
            start = end
    return True
