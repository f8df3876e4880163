"""A model that is a program, a folder of weights or ipm's own solver can change while its name stays."""

import shlex
from contextlib import suppress
from pathlib import Path

from ipm.agents.program.command import CommandLine
from ipm.core.sources import hashes_of
from ipm.engine.build import build_hash
from ipm.errors import InputError
from ipm.experiment.settings import Settings
from ipm.files import hash_value
from ipm.store.run import RunInfo


def stamps_of(settings: Settings) -> dict[str, str]:
    return {model: stamp for model in settings.given_prices if (stamp := _stamp(model))}


def changed_model(info: RunInfo, now: dict[str, str]) -> str | None:
    """The first release kept no stamp."""
    changed = (model for model, stamp in now.items() if info.local.stamps.get(model, stamp) != stamp)
    return next((f"the model {model} has changed" for model in changed), None)


def _stamp(model: str) -> str | None:
    provider, _, name = model.partition("/")
    with suppress(InputError, OSError):  # opening the model says what is wrong
        if provider == "command":
            command = CommandLine.read(shlex.quote(name) if Path(name).is_file() else name, Path.cwd())
            return hash_value(hashes_of(command.files()))
        if provider == "hf" and (folder := Path(name).expanduser()).is_dir():  # weights are too large to hash
            files = {file.name: file.stat() for file in folder.iterdir() if file.is_file()}
            return hash_value(sorted([name, each.st_size, each.st_mtime_ns] for name, each in files.items()))
    return build_hash() if provider == "symbolic" else None
