"""Are `run.json`, the tasks and the plan those that the calls were made under?"""

import re

from ipm.agents.lineup import Lineup, rung_name
from ipm.designs.arrangement import AS_IT_IS
from ipm.designs.trim.trials import SEARCH
from ipm.engine.setup import MIN_REPEATS
from ipm.experiment.settings import TRIM
from ipm.files import hash_file, hash_value, read_text
from ipm.publishing.admission import is_stated, recorded_deviations
from ipm.publishing.checks.check import Check
from ipm.publishing.plan import Registered, build_departures, setup_departures, tool_departures
from ipm.store import journal
from ipm.store.records import StartRecord
from ipm.store.run import RunInfo, RunStore
from ipm.tasks.statement import exhibits


def check_hashes(store: RunStore, check: Check) -> None:
    info, run_hash = store.info, store.run_hash()
    starts = {line: start for line, _, start in journal.scan(store.journal, StartRecord)}
    if not starts and info.kind == "ladder":
        check.fail("journal.jsonl has no start record")
    for line, start in starts.items():
        if start.run_hash != run_hash:
            check.fail(f"run.json was edited: it is not the one that journal.jsonl, line {line}, began with")
            break
    if starts and next(iter(starts.values())).build != info.hashes.build:
        check.fail("run.json, hashes.build: it is not the build that the journal began with")
    if hash_value([line for line in read_text(store.tasks_file).split("\n") if line]) != info.hashes.tasks:
        check.fail("tasks.jsonl was edited: it does not have the hash in run.json")
    for name in image_names(store):
        if not (store.images / name).is_file() or f"{hash_file(store.images / name)}.png" != name:
            check.fail(f"images/{name} is missing or has changed")
    if info.kind == "ladder":
        _check_settings(store, check)
    if info.plan is not None:
        _check_plan(store, {start.build for start in starts.values()}, check)
    elif info.pack.sealed and info.kind == "ladder":
        check.fail("run.json, plan: the pack is sealed, but the run has no plan")


def image_names(store: RunStore) -> list[str]:
    if store.info.settings.encoding != "image":
        return []
    return sorted({item.image for task in store.tasks.values() for item in exhibits(task) if item.image})


def _check_settings(store: RunStore, check: Check) -> None:
    """The marks and counts that follow from the settings."""
    info, settings = store.info, store.info.settings
    if info.trials != (trials := store.schedule.under(store.opening).trials):
        check.fail(f"run.json, trials: it says {info.trials:,}, but the tasks, rungs and settings.k give {trials:,}")
    if settings.k < MIN_REPEATS and not settings.dev:
        check.fail(f"run.json, settings.dev: a run with k = {settings.k} is a development run")
    if not info.synthetic and _is_scripted(info):
        check.fail("run.json, synthetic: a scripted model's run is synthetic")
    lineup = Lineup(settings.scaffold)
    for rung in info.rungs:
        if rung.control:
            if rung != lineup.of_control(rung.name, rung.samples or 1):
                check.fail("run.json, rungs: the caps of the control do not follow from its samples")
            continue
        if not rung.is_built_in and not re.fullmatch("[0-9a-f]{64}", rung.source_hash or ""):
            check.fail(f"run.json, rungs: {rung.name} has no hash of its source")
        name = rung_name(rung.components or (), rung.levels, rung.is_built_in)
        is_searched = settings.design == TRIM and rung.name.startswith(SEARCH)
        if rung.components is not None and not (is_searched or rung.name in (name, f"{name} (2)", AS_IT_IS)):
            check.fail(f"run.json, rungs: {rung.name} does not have the components that its name stands for")
        elif (
            rung.is_built_in
            and not settings.has_first_prompts
            and rung != lineup.of_ladder(rung.components or ()).model_copy(update={"name": rung.name})
        ):
            check.fail(f"run.json, rungs: the caps of {rung.name} do not follow from settings.scaffold")


def _is_scripted(info: RunInfo) -> bool:
    return any(
        (name or "").partition("/")[0] == "scripted" for name in (info.settings.model, info.settings.verifier_model)
    )


def _check_plan(store: RunStore, builds: set[str], check: Check) -> None:
    info = store.opening
    plan = Registered.of(info.plan, "run.json, plan").plan
    found = setup_departures(plan, info)
    found += [departure for build in sorted(builds) for departure in build_departures(plan, build)]
    if info.treatment.tools:
        found += tool_departures(plan, "python" in info.treatment.tools)
    stated = recorded_deviations(store)
    for departure in dict.fromkeys(found):
        if not is_stated(departure, stated):
            check.fail(f"run.json departs from its plan with no stated reason: {departure}")
    if plan.created > info.created:
        check.notes.append(f"the plan is dated {plan.created}, after the run began ({info.created})")
