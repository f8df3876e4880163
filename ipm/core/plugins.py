"""Loading a user's own code: from a file, from a package's entry point, or as an object given from Python."""

import inspect
import marshal
import sys
import traceback
from dataclasses import dataclass
from importlib.metadata import entry_points
from pathlib import Path
from types import ModuleType
from typing import Any

from ipm.core.sources import hashes_of, imported_by
from ipm.errors import InputError
from ipm.files import hash_file, hash_value, read_text
from ipm.redaction import redacted_error

_folders: set[str] = set()  # those that were added to `sys.path`
_neighbours: dict[str, tuple[Path, str]] = {}  # by module: the file that it last stood for, and that file's hash


@dataclass(frozen=True)
class Plugin:
    name: str  # FILE.py:NAME without its folder, or an entry point's name
    value: Any
    file: Path | None  # None where no file stands for it, as in a notebook
    source_hash: str

    def describe(self, error: BaseException) -> str:
        return _describe(error, self.file or Path(self.name))

    def hash_with_imports(self) -> str:
        files = hashes_of(imported_by(self.file)) if self.file else {}
        return hash_value([self.source_hash, files]) if files else self.source_hash


def portable(reference: str) -> str:
    return Path(reference.strip()).name


def load(reference: str, group: str, known: "Path | Plugin | None" = None) -> Plugin:
    """`reference` is FILE.py:NAME, or a name in the entry-point `group`. `known` is where a stored run found it."""
    if isinstance(known, Plugin):
        return known
    if ":" in reference:
        file, name = reference.rsplit(":", 1)
        return _from_file(known or Path(file), name, portable(reference))
    if reference not in installed(group):
        raise InputError(f"{reference} is not FILE.py:NAME, and no installed package offers it; name a file")
    value = from_package(group, reference)
    file_of_it = Path(inspect.getfile(_code_of(value)))
    return Plugin(reference, value, file_of_it, hash_file(file_of_it))


def installed(group: str) -> set[str]:
    return entry_points(group=group).names


def from_package(group: str, name: str) -> Any:
    entry = entry_points(group=group)[name]
    try:
        return entry.load()
    except Exception as error:
        raise InputError(f"{name} ({entry.value}) failed to load: {error}; reinstall its package") from error


def given(value: Any) -> Plugin:
    """Wrap an object from the caller's own program.

    If it is a top-level name in a file, the file is hashed. Otherwise its code is, with the values that it refers to.
    """
    code = _code_of(value)
    module = inspect.getmodule(code)
    file = Path(getattr(module, "__file__", None) or "python")
    if file.is_file() and (name := next((name for name, each in vars(module).items() if each is value), None)):
        return Plugin(f"{file.name}:{name}", value, file.resolve(), hash_file(file))
    state = [_fingerprint(each, set()) for each in (code, *getattr(value, "__dict__", {}).values())]
    return Plugin(f"{file.name}:{code.__name__}", value, None, hash_value(state))


def _code_of(value: Any) -> Any:
    inner = inspect.unwrap(value)
    return inner if inspect.isfunction(inner) or inspect.isclass(inner) else type(inner)


def _fingerprint(value: Any, seen: set[int]) -> Any:
    """A list or a dict is left out, since a program may fill it as it runs."""
    if isinstance(value, str | bytes | int | float | None):
        return repr(value)
    if isinstance(value, tuple):
        return [_fingerprint(item, seen) for item in value]
    if not inspect.isfunction(value) or id(value) in seen:
        return type(value).__name__
    seen.add(id(value))
    outer = inspect.getclosurevars(value)
    near = {
        name: each
        for name, each in outer.globals.items()
        if getattr(each, "__module__", None) in (None, value.__module__)
    }
    code = marshal.dumps(value.__code__.replace(co_filename="", co_firstlineno=1), 2).hex()
    return [
        code,
        *(_fingerprint(each, seen) for each in (value.__defaults__, *outer.nonlocals.values(), *near.values())),
    ]


def _from_file(file: Path, name: str, reference: str) -> Plugin:
    source, source_hash = read_text(file), hash_file(file)
    file, running = file.resolve(), sys.modules["__main__"]
    if hasattr(running, name) and file == Path(getattr(running, "__file__", "")).resolve():
        # Loading the caller's own script would run it again, with any runs that it starts.
        return Plugin(reference, getattr(running, name), file, source_hash)
    module = ModuleType(f"ipm_plugin_{source_hash[:12]}")
    module.__file__ = str(file)
    sys.modules[module.__name__] = module
    _offer_neighbours(file)
    try:
        exec(compile(source, file, "exec"), module.__dict__)
    except Exception as error:
        raise InputError(f"{_describe(error, file)}; mend the file") from None
    if not hasattr(module, name):
        raise InputError(f"{file} defines no {name}; check the name after the colon")
    return Plugin(reference, getattr(module, name), file, source_hash)


def _offer_neighbours(file: Path) -> None:
    """It imports them as a script would: as they now are, and not the namesakes beside a file loaded earlier."""
    if (folder := str(file.parent)) in _folders or folder not in sys.path:
        _folders.add(folder)
        earlier = [each for each in sys.path if each in _folders and each != folder]
        sys.path[:] = [*(each for each in sys.path if each not in _folders), folder, *earlier]
    now = {
        name.removesuffix(".py").removesuffix("/__init__").replace("/", "."): (path, hash_file(path))
        for name, path in imported_by(file).items()
    }
    if any(_neighbours.get(name, each) != each for name, each in now.items()):
        for name in {*now, *(name.partition(".")[0] for name in now)}:
            sys.modules.pop(name, None)
    _neighbours.update(now)


def _describe(error: BaseException, file: Path) -> str:
    lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(file)]
    place = f"{file.name}, line {lines[-1]}" if lines else file.name
    return redacted_error(f"{place}: {type(error).__name__}: {error}")[:300]
