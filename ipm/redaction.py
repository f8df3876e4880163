"""Keeping secrets out of everything that ipm stores.

A secret is the value of a variable whose name looks like a secret's, in the environment or in a `.env` file.

So is the password or key in a variable's URL. Values under 8 characters are taken for placeholders, and so are plain
words under 16, except in an error. Errors also lose whatever is shaped like a well-known service's key.
"""

import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote, quote_plus

MASK = "[key]"
WITHHELD = "[secret withheld]"  # unlike `MASK`, it is never part of an honest answer
# The forms in which well-known services write their keys.
KEY_SHAPES = re.compile(
    rb"\b(?:sk-|hf_|gh[oprsu]_|github_pat_|glpat-|xox[abp]-|AIza)[\w-]{20,}"
    rb"|\bAKIA[A-Z0-9]{16}\b|\bBearer [\w.~+/-]{16,}"
)

_SECRET_NAME = re.compile(
    r"(?:TOKENS?|SECRETS?|PASSWORD|PASSWD|_PWD|CREDENTIALS?|COOKIE|WEBHOOK|(?:API|ACCESS|PRIVATE)_?KEYS?"
    r"|(?:^|_)(?:PASS|PAT|AUTH|DSN))(?:_|\d*$)"
)
_ABOUT_A_SECRET = re.compile(r"_(?:FILE|PATH|DIR|SOCK|ENV|NAME|USER|TYPE|MODEL?|METHOD|HOST|DOMAIN|ENDPOINT)$")
# In a URL or a connection string, whatever the variable is called.
_SECRET_WITHIN = re.compile(
    r"://[^/:@\s]*:([^/@\s]+)@|(?:^|[?&;])\w*(?:key|token|secret|password|pwd|sig|signature)=([^&;\s'\"]+)", re.I
)


class Redactor:
    """Replaces some values wherever they stand in bytes, as they are or as JSON or a URL writes them."""

    def __init__(self, values: Iterable[str] = (), mask: str = MASK) -> None:
        spellings = {spelling for value in values for spelling in _spellings(value)}
        self._secrets, self._mask = sorted(map(os.fsencode, spellings), key=len, reverse=True), mask.encode()

    def __call__(self, content: bytes) -> bytes:
        for secret in self._secrets:
            content = content.replace(secret, self._mask)
        return content


_known = _in_errors = Redactor()


def find_secrets(folders: Iterable[Path] = (), variables: Iterable[str] = ()) -> None:
    """Learn what to redact from now on. `variables` hold secrets whatever their names."""
    global _known, _in_errors
    sources = [os.environ, *(values for folder in {Path.cwd(), *folders} for values in _env_files(folder))]
    named = (os.environ.get(name, "") for name in variables)
    values = {value.strip() for value in (*named, *(value for source in sources for value in _secrets_in(source)))}
    _known = Redactor(filter(is_rare, values), WITHHELD)
    _in_errors = Redactor((value for value in values if len(value) >= 8), WITHHELD)


def redacted(content: bytes) -> bytes:
    return _known(content)


def redacted_error(text: str) -> str:
    """Nothing is scored on an error's words, so they also lose plain passwords and whatever is shaped like a key."""
    return KEY_SHAPES.sub(MASK.encode(), _in_errors(text.encode(errors="replace"))).decode(errors="replace")


def without_quotations(message: str) -> str:
    """One of ipm's messages, less the words of a server, a program or an exception, which may quote a sealed task."""
    return re.sub(r"(: \w+): .*", r"\1", re.sub(r" \(.*\)", "", message, flags=re.S), flags=re.S)


def _secrets_in(variables: Mapping[str, str | None]) -> Iterator[str]:
    for name, value in variables.items():
        name, value = name.upper(), value or ""
        yield from (in_url or named for in_url, named in _SECRET_WITHIN.findall(value))
        # A name that only ends in KEY may be a column's or a cache's, so its value must look random too.
        is_key = name.rpartition("_")[2] == "KEY" and len(value) >= 16 and re.search(r"\d", value)
        if (is_key or _SECRET_NAME.search(name)) and not _ABOUT_A_SECRET.search(name) and not _is_path(value):
            yield from (value, value.rpartition(" ")[2])  # a header's value starts with its scheme


def _env_files(folder: Path) -> Iterator[Mapping[str, str | None]]:
    for file in (folder / ".env", folder / ".env.local"):
        with suppress(OSError, UnicodeError):
            if file.is_file():
                from dotenv import dotenv_values

                yield dotenv_values(file, encoding="utf-8-sig")


def _is_path(value: str) -> bool:
    return value.startswith("/") and os.path.exists(value)  # noqa: PTH110  Path's raises on a long value


def is_rare(value: str) -> bool:
    """A placeholder such as "EMPTY" or "12345678" is no secret, and may well be part of an honest reply."""
    return len(value) >= 16 or (len(value) >= 8 and not (value.isalpha() or value.isdigit()))


def _spellings(value: str) -> Iterator[str]:
    quoted = json.dumps(value, ensure_ascii=False)[1:-1]
    yield from (value, value.replace("/", r"\/"), quoted, json.dumps(value)[1:-1], json.dumps(quoted)[1:-1])
    yield from (quote(value, errors="replace"), quote_plus(value, errors="replace"))
