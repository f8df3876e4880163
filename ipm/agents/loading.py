"""Loading a user's own scaffold, from a file or from a package's entry point."""

import inspect
import sys
import traceback
from dataclasses import dataclass
from importlib.metadata import entry_points
from pathlib import Path
from types import ModuleType

from ipm.core.agent import Scaffold
from ipm.errors import InputError
from ipm.files import hash_file, read_text


@dataclass(frozen=True)
class CustomScaffold:
    solve: Scaffold
    file: Path
    source_hash: str


def from_file(file: Path, function: str) -> CustomScaffold:
    source, source_hash = read_text(file), hash_file(file)
    file = file.resolve()
    module = ModuleType(f"ipm_scaffold_{source_hash[:12]}")
    module.__file__ = str(file)
    sys.modules[module.__name__] = module
    if str(file.parent) not in sys.path:
        sys.path.append(str(file.parent))  # so that it can import its neighbours, as a script can
    try:
        exec(compile(source, file, "exec"), module.__dict__)
    except Exception as error:
        raise InputError(f"{describe_error(error, file)}; mend the scaffold") from None
    return CustomScaffold(_checked(getattr(module, function, None), f"{file}:{function}"), file, source_hash)


def from_entry_point(name: str) -> CustomScaffold | None:
    for entry in entry_points(group="ipm.scaffolds", name=name):
        try:
            solve = _checked(entry.load(), entry.value)
        except (ImportError, AttributeError) as error:
            raise InputError(f"the scaffold {name} cannot be loaded ({error}); install its package again") from None
        file = Path(inspect.getfile(solve))
        return CustomScaffold(solve, file, hash_file(file))
    return None


def describe_error(error: BaseException, file: Path) -> str:
    lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(file)]
    place = f"{file.name}, line {lines[-1]}" if lines else file.name
    return f"{place}: {type(error).__name__}: {error}"[:300]


def _checked(solve: object, place: str) -> Scaffold:
    try:
        if inspect.iscoroutinefunction(solve) and inspect.signature(solve).bind("task", "context"):
            return solve
    except TypeError:
        pass
    raise InputError(f"{place} is not a scaffold; define it as `async def {place.rsplit(':', 1)[-1]}(task, context)`")
