"""Reading, writing and hashing the files that ipm stores."""

import hashlib
import json
import os
import tomllib
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, ClassVar, TypeVar

from pydantic import (
    BaseModel,
    ConfigDict,
    SerializationInfo,
    SerializerFunctionWrapHandler,
    ValidationError,
    model_serializer,
)

from ipm.errors import InputError

FORMAT_VERSION = 1
MOST_DEPTH = 50  # of lists and tables in an option's value


class Document(BaseModel):
    """A validated, immutable value. An unknown key is an error, so a typo never passes unseen."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", validate_by_name=True, serialize_by_alias=True, defer_build=True
    )


class Stored(Document):
    """A document that is stored or hashed. A field that the first release lacked is written only where it is set to
    something, so that adding one changes no earlier file, hash or folder name."""

    always_written: ClassVar[Collection[str]] = ()

    @model_serializer(mode="wrap")
    def _without_unused(self, write: SerializerFunctionWrapHandler, info: SerializationInfo) -> dict[str, Any]:
        if info.context == "whole":
            return dict(write(self))
        fields = type(self).model_fields
        return {
            name: value
            for name, value in write(self).items()
            if name in self.always_written or getattr(self, name) != fields[name].get_default(call_default_factory=True)
        }


D = TypeVar("D", bound=BaseModel)


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: byte {error.start} is not UTF-8; save the file as UTF-8") from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}; check the path") from None


def parse_json(text: str, place: str) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        position = f"line {error.lineno}, column {error.colno}" if "\n" in text.strip() else f"column {error.colno}"
        raise InputError(f"{place}, {position}: not valid JSON ({error.msg}); mend it there") from None
    except (ValueError, RecursionError):
        raise InputError(f"{place}: a number is too long or the nesting too deep; shorten it") from None


def check_format_version(found: object, place: str, newest: int = FORMAT_VERSION) -> None:
    if found not in range(1, newest + 1):
        raise InputError(f"{place}: format version {found!r}, but this ipm reads {newest}; upgrade ipm")


def validate(model: type[D], data: Any, place: str) -> D:
    if isinstance(data, dict) and "format_version" in data:
        known = model.model_fields.get("format_version")
        check_format_version(data["format_version"], place, known.default if known else FORMAT_VERSION)
    try:
        return model.model_validate(data)
    except ValidationError as error:
        raise InputError(f"{place}: {first_problem(error)}") from None


def first_problem(error: ValidationError) -> str:
    problem = error.errors()[0]
    field = ".".join(str(part) for part in problem["loc"])
    message = problem["msg"].removeprefix("Value error, ")
    if problem["type"] == "extra_forbidden":
        message = "no such key; remove it or check its spelling"
    return f"{field}: {message}" if field else message


def read_json(path: Path) -> Any:
    return parse_json(read_text(path), str(path))


def read_toml(path: Path) -> dict[str, Any]:
    try:
        tables = tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path}: not valid TOML: {error}; mend it there") from None
    except (ValueError, RecursionError):
        raise InputError(f"{path}: a number is too long or the nesting too deep; shorten it") from None
    for key, value in tables.items():
        check_depth(value, f"{path}: {key}")
    return tables


def check_depth(value: Any, place: str) -> None:
    """Refuse nesting that would overflow the stack of whatever reads the value next."""
    level = [value]
    for _ in range(MOST_DEPTH):
        containers = (
            each.values() if isinstance(each, dict) else each for each in level if isinstance(each, dict | list)
        )
        level = [item for items in containers for item in items]
    if level:
        raise InputError(f"{place} is nested over {MOST_DEPTH} deep; flatten it")


def read_document(model: type[D], path: Path) -> D:
    return validate(model, read_json(path), str(path))


def read_documents(model: type[D], path: Path) -> Iterator[tuple[str, D]]:
    """Yield (place, document): one from a `.json` file, or one a line from a `.jsonl` file."""
    if path.suffix == ".json":
        yield str(path), read_document(model, path)
        return
    for number, line in enumerate(read_text(path).split("\n"), 1):
        if line.strip():
            place = f"{path}, line {number}"
            yield place, validate(model, parse_json(line, place), place)


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """Open a file that takes the place of `path` only once it is whole."""
    partial = path.with_name(f".{path.name}.{os.getpid()}.part")
    try:
        with partial.open("wb") as file:
            yield file
        partial.replace(path)
    except OSError as error:
        if error.filename in (None, str(partial)):  # a failed write names no file, and the draft is none of the user's
            error.filename = str(path)
        raise
    finally:
        partial.unlink(missing_ok=True)


def write_bytes(path: Path, content: bytes) -> None:
    """Unlike `Path.write_bytes`, it names the file when the disk is full."""
    try:
        path.write_bytes(content)
    except OSError as error:
        error.filename = error.filename or str(path)
        raise


def write_json(path: Path, value: Any) -> None:
    with replacing(path) as file:
        file.write((json.dumps(value, indent=2, ensure_ascii=False) + "\n").encode())


def hash_value(value: Any) -> str:
    """The SHA-256 of a JSON value, whatever its keys' order."""
    return hashlib.sha256(json.dumps(value, sort_keys=True, separators=(",", ":")).encode()).hexdigest()


def hash_file(path: Path) -> str:
    """The SHA-256 of a file. Text counts CRLF as LF, so a Windows checkout hashes the same."""
    content = path.read_bytes()
    if path.suffix.lower() not in (".png", ".tgz"):
        content = content.replace(b"\r\n", b"\n")
    return hashlib.sha256(content).hexdigest()
