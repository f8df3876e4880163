"""Several models in one experiment: a run for each, on the same tasks and under one budget."""

import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from ipm.analysis.frontier import frontier
from ipm.analysis.summary import ModelsSummary
from ipm.api.keys import check_models_keys
from ipm.api.locating import Located, is_finished, locate, refuse_used, with_data
from ipm.api.marking import spending_of
from ipm.api.phases import carry_out
from ipm.api.runs import Run
from ipm.engine.progress import NoticesOnly, Progress
from ipm.engine.resume.folders import dated_folder, is_run_of
from ipm.engine.resume.history import check_same_run
from ipm.engine.sending.models import price_lists
from ipm.errors import InputError, Unfinished
from ipm.experiment.file import gather
from ipm.experiment.options import Options, read_launch
from ipm.experiment.settings import RUNS
from ipm.files import FORMAT_VERSION, hash_value, replacing
from ipm.report.frontier import models_report
from ipm.report.html import as_page
from ipm.store.run import RunStore
from ipm.text import listed


def run_models(*models: str, experiment: str | Path | None = None, **options: Any) -> dict[str, Any]:
    """Run several models on the same tasks, and return what `ipm run -m A -m B --json` prints."""
    summary, unfinished = start_each(gather(experiment, {"model": models or None, **options}), NoticesOnly())
    if unfinished:
        NoticesOnly().notify(unfinished)
    return dict(summary)


def start_each(entries: Sequence[Options], progress: Progress) -> tuple[ModelsSummary, str | None]:
    """The models run in turn, and all are checked before the first call. Also returns why any is unfinished."""
    folder, located = _locate_experiment(entries, progress)
    check_models_keys(each.setup for each in located)
    _check_judge(located)
    runs: list[Run] = []
    unfinished = None
    for each in located:
        each.scoring_setup.judged_beside = [run.folder for run in runs]
        progress.notify(f"{each.setup.settings.model}: {each.folder}")
        try:
            ending = carry_out(_with_what_is_left(each, located), progress)
        except InputError as error:
            if not runs:
                raise
            unfinished = f"{each.setup.settings.model} did not run: {error}"
            break
        runs.append(ending.run)
        if ending.unfinished:
            why = ending.run.summary()["stopped"] or (each.scoring_setup.judge and each.scoring_setup.judge.failure)
            why = why or listed(list(ending.run.summary()["unmeasured_reasons"]), 2)
            unfinished = f"{each.setup.settings.model} stopped: {why}"
            break
    # A later model may have a run already, from an earlier try with more to spend.
    runs += [Run(each.folder) for each in located[len(runs) :] if RunStore(each.folder).exists]
    page = folder / "report.html"
    summary = _summary(runs, [each.setup.settings.model for each in located], page)
    if unfinished:
        shared = (
            "The budget covers all the models, so each is given what the others have left. "
            if any(entries[0].get(cap) is not None for cap in ("max_usd", "max_calls"))
            else ""
        )
        same = "The same command" + (" without --fresh" if located[0].launch.fresh else "")
        unfinished = f"The experiment is incomplete. {unfinished}. {shared}{same} goes on from here."
    try:
        write_page(summary)
    except OSError as error:
        raise Unfinished(
            f"{page} could not be written ({error.strerror}); free some space, and run this again"
        ) from None
    return summary, unfinished


def stored_models(folder: Path, metric: str | None, margin: float | None) -> ModelsSummary | None:
    """The summary of a folder that holds a run for each of several models, on the same tasks. None for any other."""
    stores = sorted((RunStore(file.parent) for file in folder.glob("*/run.json")), key=lambda store: store.folder)
    stores.sort(key=lambda store: store.info.created)
    models = [store.info.settings.model for store in stores]
    if not 1 < len(set(models)) == len(models) or len({store.info.hashes.tasks for store in stores}) != 1:
        return None
    return _summary(list(map(Run, stores)), models, folder / "report.html", metric, margin)


def write_page(summary: ModelsSummary) -> None:
    for folder in (Path(run["run"] or "") for run in summary["models"].values()):
        if not RunStore(folder).report.exists():  # the page links to it
            Run(folder).write_report()
    shown = summary.copy()  # a page may be shared, so it names each run's folder without the path to it
    shown["models"] = {model: {**run, "run": Path(run["run"] or "").name} for model, run in summary["models"].items()}
    with replacing(Path(summary["page"])) as file:
        file.write(as_page(models_report(shown, as_page=True)).encode(errors="replace"))


def _locate_experiment(entries: Sequence[Options], progress: Progress) -> tuple[Path, list[Located]]:
    """As for one run, the same command goes on with an unfinished experiment, and otherwise makes a new one."""
    if "plan" in entries[0]:
        raise InputError("a plan fixes one model; name one, or write a plan for each")
    if "design" in entries[0]:
        raise InputError("a --design may choose other rungs for each model; name one, and give it --vary model=A,B")
    launch, entries = read_launch(entries[0]), [with_data(entry, progress) for entry in entries]
    if out := launch.out:
        if RunStore(out).exists:
            raise InputError(f"{out} holds one model's run; name a new --out folder, and keep its calls with --reuse")
        located = list(_locate_each(entries, out, progress))
        if begun := [store for each in located if (store := RunStore(each.folder)).exists]:
            refuse_used(out, _is_finished(located), launch.fresh)
            for each in located:
                if (store := RunStore(each.folder)) in begun:
                    check_same_run(store, each.setup)
        return out, located
    ending = f"models-{hash_value([entry.get('model') for entry in entries])[:6]}"
    for earlier in sorted(RUNS.glob(f"*-{ending}"), reverse=True):
        located = list(_locate_each(entries, earlier, progress))
        if all(is_run_of(store, each.setup) for each in located if (store := RunStore(each.folder)).exists):
            if not (launch.fresh or _is_finished(located)):
                return earlier, located
            if not entries[0].get("reuse"):
                reuse = f"--reuse {shlex.quote(str(earlier))}"
                progress.notify(f"This is a new experiment. To take the calls already paid for, add {reuse}")
            break
    out = dated_folder(ending)
    return out, list(_locate_each(entries, out, progress))


def _is_finished(located: Sequence[Located]) -> bool:
    return all(is_finished(RunStore(each.folder)) for each in located)


def _locate_each(entries: Sequence[Options], out: Path, progress: Progress) -> Iterator[Located]:
    names = [
        re.sub(r"[^A-Za-z0-9.]+", "-", entry.get("model", "scripted")).strip("-.")[-60:].lower() for entry in entries
    ]
    for number, (entry, name) in enumerate(zip(entries, names, strict=True), 1):
        own: Options = {"out": out / (name if names.count(name) == 1 else f"{name}-{number}")}
        own["reuse"] = [run for folder in entry.get("reuse", ()) for run in _runs_in(Path(folder), entry.get("model"))]
        found = locate(entry | own, progress)
        setup = found.setup
        price_lists(setup.settings, setup.operation)
        if setup.operation.batch:
            from ipm.models.providers.batches import check_batches

            check_batches(setup.settings.model)
        yield found


def _runs_in(folder: Path, model: str | None) -> list[Path]:
    """The folder of an experiment on several models stands for this model's run in it."""
    stores = [RunStore(file.parent) for file in sorted(folder.glob("*/run.json"))]
    return [store.folder for store in stores if store.info.settings.model == model] if stores else [folder]


def _check_judge(located: Sequence[Located]) -> None:
    """A judge is looked for on the server of a model from the same provider, and all must get the same one."""
    marking = located[0].scoring_setup.options
    if not marking.judge or marking.judge_base_url:
        return
    provider = marking.judge.partition("/")[0]
    designs = (each.setup for each in located)
    if len({each.operation.base_urls[: each.settings.model.startswith(f"{provider}/")] for each in designs}) > 1:
        raise InputError(f"the models are on different servers, so say where {marking.judge} is with --judge-base-url")


def _with_what_is_left(located: Located, every: Sequence[Located]) -> Located:
    operation = located.setup.operation
    if operation.max_usd is None and operation.max_calls is None:
        return located
    stores = (RunStore(each.folder) for each in every if each is not located)
    others = [part for store in stores if store.exists for part in spending_of(store)]
    spent = {"max_calls": sum(calls for calls, _ in others), "max_usd": sum(usd for _, usd in others)}
    left = {cap: max(0, most - used) for cap, used in spent.items() if (most := getattr(operation, cap)) is not None}
    return replace(located, setup=replace(located.setup, operation=operation.model_copy(update=left)))


def _summary(
    runs: Sequence[Run], models: Sequence[str], page: Path, metric: str | None = None, margin: float | None = None
) -> ModelsSummary:
    summaries = {summary["method"]["model"]: summary for summary in (run.summary(metric, margin) for run in runs)}
    first = next(iter(summaries.values()))
    not_started = [model for model in models if model not in summaries]
    complete = not not_started and all(summary["status"] == "complete" for summary in summaries.values())
    return {
        "format_version": FORMAT_VERSION,
        "status": "complete" if complete else "incomplete",
        "synthetic": any(summary["synthetic"] for summary in summaries.values()),
        "metric": first["metric"],
        "margin": first["margin"],
        "page": str(page),
        "models": summaries,
        "not_started": not_started,
        **frontier([run.ledger() for run in runs], first["metric"], first["margin"]),
    }
