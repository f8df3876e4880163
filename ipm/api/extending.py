"""`ipm extend`: a new run with an earlier one's settings, some changed, that reuses its calls."""

from pathlib import Path
from typing import Any

from ipm.api import running
from ipm.api.marking import judge_of
from ipm.api.runs import Run
from ipm.engine.progress import NoticesOnly
from ipm.errors import InputError
from ipm.experiment.options import Options, by_field
from ipm.experiment.settings import AUTO, NOT_EXTENDED, OPTIONS
from ipm.store.identity import FOUND
from ipm.store.run import RunStore


def extend_run(folder: Run | str | Path, **options: Any) -> Run:
    """Make a new run that adds tasks, repeats or rungs to this one, or corrects its price. This one is untouched."""
    base, options = extension(folder.folder if isinstance(folder, Run) else folder, by_field(options))
    return running.started(options, "extend", base)


def extension(folder: str | Path, options: Options) -> tuple[RunStore, Options]:
    """The run that `options` are laid over, and those options with what they imply."""
    info = (store := RunStore.open(folder)).info
    if info.kind != "ladder":
        raise InputError(f"{folder} holds graded replies, and has no calls to extend; use `ipm grade`")
    if info.pack.sealed:
        raise InputError(f"the pack {info.pack.name} is sealed, so its one run cannot be reused or extended")
    if fixed := next((name for name in (*NOT_EXTENDED, "models") if name in options), None):
        flag = OPTIONS.get(fixed, OPTIONS["model"]).spelling
        raise InputError(f"an extension takes no {flag}; use `ipm run {flag} ... --reuse {folder}`")
    # A run that stopped early has not copied all that it could have taken from those before it.
    before = [earlier for earlier in info.local.operation.reuse if RunStore(earlier).exists]
    implied: Options = {"limit": None} if "tasks" in options else {}
    if options.keys() & {"base_urls", "verifier_base_url"}:
        implied["same_model"] = False
    if "scorer" not in options:
        implied |= judge_of(Path(folder), options.get("judge"))
    if "data" in options:
        from ipm.api.data import read_as_before

        implied |= read_as_before(info.local.operation.suite, implied | options, NoticesOnly().notify)
    implied |= dict.fromkeys(FOUND)  # they are found again, at no cost if nothing has changed
    if options.get("dry_run") and not info.waiting:
        implied["found_parts"] = info.parts if AUTO in info.settings.parts else None
        implied["control_samples"] = next((rung.samples for rung in info.rungs if rung.control), None)
    return store, implied | options | {"reuse": [Path(folder), *options.get("reuse", ()), *before]}
