"""Generating a pack of fresh tasks."""

import dataclasses
from pathlib import Path
from typing import Literal

from ipm.api.calibrating import calibrated
from ipm.api.packs import NewPack, Notify, add_pack, silent
from ipm.authoring import generators
from ipm.authoring.writing import check_destination
from ipm.errors import InputError
from ipm.seams import extension
from ipm.workspaces.base import BackendChoice


def generate_pack(
    name: str,
    suite: str | Path,
    *,
    seed: int,
    size: int | None = None,
    level: int | str | None = None,
    family: str | None = None,
    calibrate: str | None = None,
    base_url: str | None = None,
    mode: Literal["blackbox", "shown"] | None = None,
    proposals: int | None = None,
    cell_updates: int | None = None,
    replace: bool = False,
    sealed: bool = False,
    sandbox: BackendChoice = "auto",
    notify: Notify = silent,
) -> NewPack:
    """Make a pack of fresh tasks, and self-test it. `calibrate` names a model, which is called to choose the level."""
    check_destination(Path(suite), name, replace)
    of_labs = (family or "").strip().lower() == "lab"
    size = (20 if of_labs else 300) if size is None else size
    generators.check_size(size)
    if of_labs:
        if any(option is not None for option in (level, calibrate, base_url)):
            raise InputError("labs have no levels; set their budget with --proposals and --cell-updates")
        draft = extension("families", "lab")(seed, size, mode, proposals, cell_updates)
        return add_pack(draft, Path(suite), name, replace, sealed, sandbox, notify)
    if (mode, proposals, cell_updates) != (None, None, None):
        raise InputError("--mode, --proposals and --cell-updates are for --family lab alone; leave them out")
    recipe = generators.Recipe.read(level, family)
    if base_url and not calibrate:
        raise InputError("--base-url is where the model of --calibrate is; add that, or leave this out")
    calibration = None
    if calibrate:
        calibration = calibrated(
            recipe, seed, calibrate, Path(suite), base_url=base_url, sandbox=sandbox, notify=notify
        )
        recipe = generators.Recipe.read(calibration["level"], family)
    made = add_pack(generators.generate_pack(seed, size, recipe), Path(suite), name, replace, sealed, sandbox, notify)
    return dataclasses.replace(made, calibration=calibration)
