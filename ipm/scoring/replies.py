"""Reading a file of replies that were made elsewhere."""

import gzip
import re
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ipm.errors import InputError
from ipm.files import parse_json
from ipm.store.records import Submission

MOST_REPLIES = 1_000_000
MOST_CHARACTERS = 512 * 2**20
MOST_LINE_CHARACTERS = 32 * 2**20

_EXAMPLE = '{"task_id": "MATH-001", "reply": "..."}'
_LABELS = dict.fromkeys(("true", "1", "1.0", "yes", "pass", "right", "correct"), True)
_LABELS |= dict.fromkeys(("false", "0", "0.0", "no", "fail", "wrong", "incorrect"), False)
_LONE_SURROGATE = re.compile("[\ud800-\udfff]")


@dataclass(frozen=True, slots=True)
class GivenReply:
    line: int
    task_id: str
    attempts: tuple[Submission, ...]
    label: bool | None = None  # whether the file says that it is right


def read_replies(path: Path) -> list[GivenReply]:
    replies: list[GivenReply] = []
    for number, line in _lines(path):
        place = f"{path}, line {number}"
        if not replies and (line.lstrip()[0] != "{" or line.strip() == "{"):
            raise InputError(f"{place}: not JSON Lines; write one object a line, such as {_EXAMPLE}")
        replies.append(_reply(parse_json(line.strip(), place), number, place))
        if len(replies) > MOST_REPLIES:
            raise InputError(f"{path}: more than {MOST_REPLIES:,} replies; split the file")
    if not replies:
        raise InputError(f"{path} holds no reply; write one object a line, such as {_EXAMPLE}")
    return replies


def _lines(path: Path) -> Iterator[tuple[int, str]]:
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    size = 0
    try:
        with opener(path, "rt", encoding="utf-8-sig") as file:
            for number, line in enumerate(iter(lambda: file.readline(MOST_LINE_CHARACTERS + 1), ""), 1):
                size += len(line)
                if len(line) > MOST_LINE_CHARACTERS:
                    raise InputError(f"{path}, line {number}: over {MOST_LINE_CHARACTERS:,} characters; shorten it")
                if size > MOST_CHARACTERS or number > 3 * MOST_REPLIES:
                    raise InputError(f"{path} is too large to grade at once; split it before line {number}")
                # Files joined with `cat` keep each one's byte order mark.
                if (text := line.removeprefix("\ufeff")).strip():
                    yield number, text
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8") from None
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise InputError(f"{path} is cut short or is not gzip; fetch it again, or drop .gz from its name") from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}; check the path") from None


def _reply(row: Any, line: int, place: str) -> GivenReply:
    if not isinstance(row, dict):
        raise InputError(f"{place}: not an object; write one such as {_EXAMPLE}")
    values = {key.strip().lower(): value for key, value in row.items()}
    task_id = values.get("task_id", values.get("id"))
    if type(task_id) not in (str, int):
        raise InputError(f"{place}: needs a task_id that is text or a whole number, as in {_EXAMPLE}")
    key = next((key for key in ("reply", "completion") if key in values), None)
    if key is None:
        raise InputError(f'{place}: has no "reply" or "completion"; give the text as in {_EXAMPLE}')
    if values[key] is None:
        raise InputError(f'{place}: the {key} is null; write "" to score it 0, or remove the line to leave it out')
    texts = values[key] if isinstance(values[key], list) else [values[key]]
    if not texts or not all(isinstance(text, str) for text in texts):
        raise InputError(f"{place}: the {key} must be the model's text as a string, or a list of them; quote it")
    cut_off = values.get("cut_off", False)
    if not isinstance(cut_off, bool):
        raise InputError(f"{place}: cut_off must be true or false; mend it there")
    attempts = tuple(Submission(_storable(text), cut_off) for text in texts)
    return GivenReply(
        line, _storable(str(task_id).strip()), attempts, _LABELS.get(str(values.get("label")).strip().lower())
    )


def _storable(text: str) -> str:
    """Half of a surrogate pair, left where a reply was cut, has no UTF-8 form."""
    return text if text.isascii() else _LONE_SURROGATE.sub("\ufffd", text)
