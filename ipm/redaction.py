"""Keeping secrets out of everything that ipm stores.

A secret is the value of a variable whose name looks like a secret's, in the environment or in a `.env` file.
"""

import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

MASK = "[key]"
# The forms in which well-known services write their keys.
KEY_SHAPES = re.compile(
    rb"\b(?:sk-|hf_|gh[oprsu]_|github_pat_|glpat-|xox[abp]-|AIza)[\w-]{20,}"
    rb"|\bAKIA[A-Z0-9]{16}\b|\bBearer [\w.~+/-]{16,}"
)

_SECRET_NAME = re.compile(
    r"(?:TOKEN|SECRET|PASSWORD|PASSWD|CREDENTIALS?|COOKIE|WEBHOOK|(?:API|ACCESS|PRIVATE)_?KEYS?|(?:^|_)(?:PASS|PAT|AUTH))(?:_|\d*$)"
)
_ABOUT_A_SECRET = re.compile(r"_(?:FILE|PATH|DIR|SOCK|ENV|NAME|USER|TYPE|MODE|METHOD|HEADER|HOST|DOMAIN|ENDPOINT)$")
_PASSWORD_IN_URL = re.compile(r"://[^/:@\s]*:([^/@\s]+)@")


class Redactor:
    """Replaces some values wherever they stand in bytes, as they are or as JSON writes them."""

    def __init__(self, values: Iterable[str] = ()) -> None:
        spellings = {spelling for value in map(str.strip, values) if _is_rare(value) for spelling in _spellings(value)}
        self._secrets = sorted(map(os.fsencode, spellings), key=len, reverse=True)

    def __call__(self, content: bytes) -> bytes:
        for secret in self._secrets:
            content = content.replace(secret, MASK.encode())
        return content


_known = Redactor()


def find_secrets(folders: Iterable[Path] = (), variables: Iterable[str] = ()) -> None:
    """Learn what to redact from now on. `variables` hold secrets whatever their names."""
    global _known
    sources = [os.environ, *(values for folder in {Path.cwd(), *folders} for values in _env_files(folder))]
    named = (os.environ.get(name, "") for name in variables)
    _known = Redactor([*named, *(value for source in sources for value in _secrets_in(source))])


def redacted(content: bytes) -> bytes:
    return _known(content)


def redacted_error(text: str) -> str:
    """An error's words also lose whatever is shaped like a key, since nothing is scored on them."""
    return KEY_SHAPES.sub(MASK.encode(), redacted(text.encode(errors="replace"))).decode(errors="replace")


def without_quotations(message: str) -> str:
    """One of ipm's messages, less the words of a server, a program or an exception, which may quote a sealed task."""
    return re.sub(r"(: \w+): .*", r"\1", re.sub(r" \(.*\)", "", message, flags=re.S), flags=re.S)


def _secrets_in(variables: Mapping[str, str | None]) -> Iterator[str]:
    for name, value in variables.items():
        name, value = name.upper(), value or ""
        yield from _PASSWORD_IN_URL.findall(value)
        # A name that only ends in KEY may be a column's or a cache's, so its value must look random too.
        is_key = name.rpartition("_")[2] == "KEY" and len(value) >= 16 and re.search(r"\d", value)
        if (is_key or _SECRET_NAME.search(name)) and not _ABOUT_A_SECRET.search(name) and not value.startswith("/"):
            yield value


def _env_files(folder: Path) -> Iterator[Mapping[str, str | None]]:
    for file in (folder / ".env", folder / ".env.local"):
        with suppress(OSError, UnicodeError):
            if file.is_file():
                from dotenv import dotenv_values

                yield dotenv_values(file, encoding="utf-8-sig")


def _is_rare(value: str) -> bool:
    """A placeholder such as "EMPTY" or "12345678" is no secret, and may well be part of an honest reply."""
    return len(value) >= 16 or (len(value) >= 8 and not (value.isalpha() or value.isdigit()))


def _spellings(value: str) -> Iterator[str]:
    quoted = json.dumps(value, ensure_ascii=False)[1:-1]
    yield from (value, value.replace("/", r"\/"), quoted, json.dumps(value)[1:-1], json.dumps(quoted)[1:-1])
