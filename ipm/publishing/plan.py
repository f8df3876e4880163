"""A plan: what will be run and how it will be judged, fixed and hashed before any result is seen."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from pydantic import Field

from ipm.core.rung import RungInfo
from ipm.designs.arrangement import CONTROL
from ipm.engine.sending.models import price_lists
from ipm.engine.setup import Setup, make_setup
from ipm.errors import CheckFailed, InputError
from ipm.experiment.options import Options, read_options
from ipm.experiment.settings import FIRST_PROMPTS, Operation, Settings
from ipm.files import Document, hash_value, read_json, validate, write_json
from ipm.places import without_paths
from ipm.publishing.portable import portable_settings
from ipm.statistics import betting, power
from ipm.store.consent import consented, named_in, remember
from ipm.store.identity import Identity, changed_hash, changed_values, differences
from ipm.store.run import Hashes, Local, now
from ipm.tasks.suite import PackInfo
from ipm.text import listed
from ipm.workspaces.base import BackendChoice
from ipm.workspaces.opening import code_exec_allowed, code_exec_refused


class Budgets(Document):
    max_usd: float | None = None
    max_calls: int | None = None


class Tools(Document):
    python: bool | None = None  # None: left open, or no rung has tools
    sandbox: BackendChoice = "auto"


class Plan(Document):
    format_version: Literal[1] = 1
    hash: str  # of all the rest, less `local`
    created: str
    hypothesis: str
    comparison: tuple[str, str] | None  # the gain is the second rung less the first; None for a ladder of one
    smallest_detectable_gain: float | None
    groups: int  # the independent tasks, or groups of tasks, that the comparison rests on
    trials: int
    pack: PackInfo
    settings: Settings
    rungs: tuple[RungInfo, ...]
    budgets: Budgets
    tools: Tools
    hashes: Hashes
    marker: str | None = None  # the user's own scorer or a judge; written only where one was named
    local: Local = Field(default_factory=Local)  # its paths start from the plan's folder


@dataclass(frozen=True)
class Registered:
    """A plan, and the JSON that its hash covers. A run keeps the JSON as it is."""

    plan: Plan
    stored: dict[str, Any]

    @classmethod
    def of(cls, stored: Any, place: str) -> "Registered":
        if not isinstance(stored, dict) or "hypothesis" not in stored:
            raise InputError(f"{place} is not a plan; name a file that `ipm plan` wrote")
        plan = validate(Plan, stored, place)
        if plan.hash != _hash_of(stored):
            raise CheckFailed(f"{place} was edited after it was hashed; undo the edit, or write a new plan")
        return cls(plan, {key: value for key, value in stored.items() if key != "local"})


def write_plan(
    setup: Setup, hypothesis: str, comparison: str | Sequence[str] | None, file: Path, marker: str | None = None
) -> Registered:
    if not hypothesis.strip():
        raise InputError("--hypothesis is empty; say what you expect, and what result would show you wrong")
    if file.exists():
        raise InputError(f"{file} exists, and a plan is never overwritten; name another file with --out")
    if setup.settings.seeks_parts:
        raise InputError("a plan fixes its rungs, so it cannot take --parts auto; name the parts that a run has found")
    operation = setup.operation
    price_lists(setup.settings, operation)  # a dollar budget with no price could never run
    groups = len({("task", task.id) if task.group is None else task.group for task in setup.tasks})
    compared = _compared(comparison, setup)
    method = betting if setup.settings.until_settled else power
    decided = setup.has_code_tool and (code_exec_allowed() or code_exec_refused())
    stored = Plan(
        hash="",
        created=now(),
        hypothesis=hypothesis.strip().encode(errors="replace").decode(),
        comparison=compared,
        smallest_detectable_gain=method.smallest_detectable_gain(groups) if compared else None,
        groups=groups,
        trials=setup.schedule().trials,
        pack=setup.pack.info,
        settings=setup.settings,
        rungs=setup.rungs,
        budgets=Budgets(max_usd=operation.max_usd, max_calls=operation.max_calls),
        tools=Tools(python=code_exec_allowed() if decided else None, sandbox=operation.sandbox),
        hashes=setup.hashes,
        marker=marker,
        local=_seen_from(file.resolve().parent, setup),
    ).model_dump(mode="json", exclude=None if marker else {"marker"})
    stored["hash"] = _hash_of(stored)
    for hashed_elsewhere in ("max_usd", "max_calls", "sandbox"):
        del stored["local"]["operation"][hashed_elsewhere]
    file.parent.mkdir(parents=True, exist_ok=True)
    write_json(file, stored)
    plan = (registered := Registered.of(stored, str(file))).plan
    remember(named_in(plan.created, plan.settings, _as_here(plan.local, file)))
    return registered


def planned_setup(file: Path, options: Options) -> tuple[Setup, Registered]:
    """The plan's run, with `options` laid over it. Whether they depart from it is judged when the run starts."""
    registered = Registered.of(read_json(file), str(file))
    plan = registered.plan
    if plan.settings.has_first_prompts:
        raise InputError(f"{file} fixes {FIRST_PROMPTS}; run it with that, or write a new plan")
    local = consented(str(file), plan.created, plan.settings, plan.rungs, _as_here(plan.local, file), options)
    fixed = {**dict(plan.budgets), "sandbox": plan.tools.sandbox}
    operation = local.operation.model_copy(update=fixed)
    return make_setup(*read_options(options, plan.settings, operation, local.scaffolds)), registered


def _as_here(local: Local, file: Path) -> Local:
    """A plan's paths start from its own folder."""
    folder = file.resolve().parent
    code = {name: folder / path for name, path in local.scaffolds.items()}
    return Local(operation=local.operation.with_paths(folder.joinpath), scaffolds=code)


def setup_departures(plan: Plan, run: Identity) -> list[str]:
    """In words that hold no local path, and that are the same for a run and for its archive."""
    found = [difference.stated for difference in differences(plan, run, portable_settings)]
    return found + build_departures(plan, run.hashes.build)


def build_departures(plan: Plan, build: str) -> list[str]:
    return list(changed_hash("the build", plan.hashes.build, build))


def tool_departures(plan: Plan, python: bool) -> list[str]:
    if plan.tools.python in (None, python):
        return []
    return [f"the Python tool (IPM_ALLOW_CODE_EXEC) was {'off and is now on' if python else 'on and is now off'}"]


def departures(plan: Plan, setup: Setup) -> list[str]:
    found = setup_departures(plan, setup)
    for name in ("model", "verifier_model"):
        was, is_now = (getattr(each, name) or "" for each in (plan.settings, setup.settings))
        if was != is_now and without_paths(was) == without_paths(is_now):
            found.append(f"{name} is now the {without_paths(is_now)} of another folder")
    if setup.has_code_tool:
        found += tool_departures(plan, code_exec_allowed())
    return found + list(_operation_departures(plan, setup.operation))


def _operation_departures(plan: Plan, operation: Operation) -> Iterator[str]:
    """A lower budget is not a departure, since it can only pause the run."""
    for name, planned in plan.budgets:
        given = getattr(operation, name)
        if planned is not None and (given is None or given > planned):
            yield from changed_values({name: planned}, {name: given}, "the budget ")
    if plan.tools.sandbox not in ("auto", operation.sandbox):
        yield f"the sandbox was {plan.tools.sandbox} and is now {operation.sandbox}"


def _hash_of(stored: dict[str, Any]) -> str:
    covered = {key: value for key, value in stored.items() if key not in ("hash", "local")}
    return hash_value(covered | {"settings": portable_settings(stored["settings"])})


def _compared(comparison: str | Sequence[str] | None, setup: Setup) -> tuple[str, str] | None:
    opening = setup.opening
    if comparison is None:
        ends = opening.climb if len(opening.climb) > 1 else (opening.climb[0], CONTROL)
        return (ends[0], ends[-1]) if len(opening.climb) > 1 or any(rung.control for rung in opening.rungs) else None
    asked = re.split(r",|\.\.(?![/\\])|\s+vs\.?\s+", comparison) if isinstance(comparison, str) else comparison
    names = {name.casefold(): name for name in (CONTROL if rung.control else rung.name for rung in opening.rungs)}
    found = [names.get(Path(name.strip()).name.casefold(), "") for name in asked]
    if len(found) != 2 or not all(found) or found[0] == found[1]:
        raise InputError(
            f"--comparison {comparison} is not two of this ladder's rungs; "
            f"write BASELINE,RUNG with two of {listed(list(names.values()), 40)}"
        )
    return found[0], found[1]


def _seen_from(folder: Path, setup: Setup) -> Local:
    """Make paths relative, so that a plan moves with its project and names nobody's home folder."""

    def relative(path: Path) -> Path:
        return Path(os.path.relpath(path, folder)) if path.drive == folder.drive else path

    scaffolds = {name: relative(file) for name, file in setup.code_files.items()}
    return Local(operation=setup.operation.with_paths(relative), scaffolds=scaffolds)
