"""This user's own record of the code, servers and key variables that they have named.

A run's folder or a plan may be anyone's, so it is only data: what it names is used only if the record has it, or the
command names it again. The record is a folder of empty files, each named by a hash.
"""

import os
import re
import shlex
from collections.abc import Container, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from platformdirs import user_state_path

from ipm.core.rung import RungInfo
from ipm.errors import InputError
from ipm.experiment.settings import FOR_A_WORKSPACE, OPTIONS, TRIM, Settings
from ipm.files import hash_value
from ipm.models.providers.endpoints import DEFAULT_URLS
from ipm.store.run import Local, RunInfo

_RUNS_NO_CODE = (*DEFAULT_URLS, "scripted", "symbolic")
_NAMED = {
    "program",
    "program_dir",
    "base_urls",
    "verifier_base_url",
    "api_key_env",
    "ray",
    "harness",
    "overlay",
    *FOR_A_WORKSPACE,
}


def remember(what: Any) -> None:
    with suppress(OSError):  # without a record, the user names them again
        (entry := _entry(what)).parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        entry.touch()


def is_remembered(what: Any) -> bool:
    return os.path.isfile(_entry(what))  # noqa: PTH113  unlike Path's, it is False where the folder cannot be read


def remember_run(info: RunInfo) -> None:
    remember(named_in(info.created, info.settings, info.local))


def named_in(created: str, settings: Settings, local: Local) -> list[Any]:
    acting = settings.model_dump(mode="json", include={"model", "verifier_model", "routes", "switches"})
    files = {name: str(file) for name, file in local.scaffolds.items()}
    return [
        created,
        acting,
        settings.agent,
        settings.ladder,
        settings.design,
        files,
        local.operation.model_dump(mode="json", include=_NAMED),
    ]


def own_local(created: str, settings: Settings, local: Local) -> Local:
    """What is true of this machine, less whatever this user has not named."""
    if is_remembered(named_in(created, settings, local)):
        return local
    unnamed = {name: type(local.operation).model_fields[name].default for name in _NAMED}
    return local.model_copy(update={"operation": local.operation.model_copy(update=unnamed), "scaffolds": {}})


def consented(
    what: str, created: str, settings: Settings, rungs: Sequence[RungInfo], local: Local, given: Container[str]
) -> Local:
    """As `own_local`, but refuse to go on without something that the run needs. `given` are the command's options."""
    if (own := own_local(created, settings, local)) is local:
        return local
    operation, agent = local.operation, settings.agent
    needed: dict[str, Sequence[object]] = {
        "base_urls": operation.base_urls,
        "verifier_base_url": [operation.verifier_base_url],
        "model": [_if_code(settings.model)],
        "verifier_model": [_if_code(settings.verifier_model)],
        "routes": [f"{name}={model}" for name, model in settings.routes.items() if _if_code(model)],
        "design": [_at(settings.design, local)] if settings.design != TRIM else [],
        "parts": [",".join(settings.switches)],
        "overlay": [operation.overlay],
        "mounts": operation.mounts,
        "variables": operation.variables,
    }
    if operation.harness and not ("agent" in given or "program" in given):
        needed["harness"] = [operation.harness]
    elif not ("agent" in given or "program" in given or "harness" in given):
        is_program = settings.is_program
        needed["program" if is_program else "agent"] = [operation.program or agent if is_program else _at(agent, local)]
        if operation.program_dir not in (None, Path.cwd()):
            needed["program_dir"] = [operation.program_dir]
    if any(rung.source_hash and not rung.agent for rung in rungs) or ":" in re.sub(
        "tool:|step:|section:|skill:|mcp:|=[^+,]*", "", settings.ladder
    ):
        needed["ladder"] = [",".join(_at(item, local) or "" for item in settings.ladder.split(","))]
    flags = [
        f"{OPTIONS[name].spelling} {shlex.quote(str(value))}"
        for name, values in needed.items()
        for value in values
        if value and name not in given
    ]
    if flags:
        raise InputError(
            f"{what} was not made by you on this machine, so the code and servers that it names are not used unless "
            f"you name them too; if you trust them, add: {' '.join(flags)}"
        )
    return own


def _if_code(model: str | None) -> str | None:
    return None if (model or "").partition("/")[0] in _RUNS_NO_CODE else model


def _at(name: str | None, local: Local) -> str | None:
    """A function's name, with the folder that its file was in."""
    file = local.scaffolds.get(name or "")
    return f"{file}:{name.rpartition(':')[2]}" if name and file and ":" in name else name


def _entry(what: Any) -> Path:
    return Path(os.environ.get("IPM_STATE_DIR") or user_state_path("ipm")) / "named" / hash_value(what)
