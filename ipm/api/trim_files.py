"""What a trim leaves in its run's folder: `trimmed.toml`, and `trimmed.patch` for the parts that are files."""

import tomlkit

from ipm.api.runs import Run
from ipm.engine.setup import Setup
from ipm.files import replacing
from ipm.report.sections.trim import verdict
from ipm.text import printable


def write_trimmed(run: Run, setup: Setup | None) -> None:
    """Without `setup` the agent's files are not at hand, so a patch that no longer fits the result is only removed."""
    summary = run.summary()
    found, settings, patch = summary["trim"], run.folder / "trimmed.toml", run.folder / "trimmed.patch"
    if found["chosen"] is None:
        settings.unlink(missing_ok=True)
        patch.unlink(missing_ok=True)
        return
    marks = ["SYNTHETIC"] if summary["synthetic"] else []
    lines = [*marks, *verdict(found), f"Removed: {', '.join(found['drop']) or 'nothing'}"]
    heading = "".join(f"# {printable(line)}\n" for line in lines).encode()
    values = dict(found)
    names = ("confirmed", "scope", "max_loss", "keep", "drop", "levels")
    with replacing(settings) as file:
        file.write(heading + tomlkit.dumps({name: values[name] for name in names if values[name] is not None}).encode())
    if setup and (changes := _patch(setup, found["drop"])):
        with replacing(patch) as file:
            file.write(heading + changes)
    elif patch.exists() and not patch.read_bytes().startswith(heading):
        patch.unlink()


def _patch(setup: Setup, dropped: list[str]) -> bytes:
    if not (parts := [part for part in dropped if part in setup.lineup.file_parts]):
        return b""
    from ipm.agents.coding.trim_patch import patch_without
    from ipm.workspaces.coding.layers import Layers

    recipe, layers = setup.lineup.plugins[setup.lineup.studied or ""].value.recipe, Layers(setup.pack.layers)
    own = dict.fromkeys(task.workspace.files for task in setup.tasks if task.workspace and task.workspace.files)
    return patch_without(recipe, parts, setup.overlay, map(layers.read, own))
