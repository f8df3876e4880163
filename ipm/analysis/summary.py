"""A run's results as one JSON value. Every report is made from it."""

from typing import Any, NotRequired, cast, get_args

import numpy as np
from msgspec.structs import asdict

from ipm.analysis import looks
from ipm.analysis.audit import Audit
from ipm.analysis.cheapest import cheapest_rung, cost_axis
from ipm.analysis.contrasts import tested
from ipm.analysis.explain import counted
from ipm.analysis.faults import Faults, faults
from ipm.analysis.forecast import Extension, Forecast, extension, forecast
from ipm.analysis.frontier import BestVariant, Frontier, best_variant
from ipm.analysis.ledger import INGESTED, Ledger
from ipm.analysis.panel import Panel
from ipm.analysis.released import TOOLS
from ipm.analysis.results import (
    Attribution,
    ControlFigures,
    LeftOut,
    Method,
    Metric,
    Planned,
    Results,
    TestedContrast,
    ToolSetup,
)
from ipm.analysis.rungs import attempts_allowed, encoding_used, rung_figures
from ipm.analysis.slices import Breakdowns, VariantContrast, breakdowns, variant_contrasts
from ipm.analysis.spending import Spent, total
from ipm.analysis.steps import control_figures, planned_figures, step_figures, steps_of
from ipm.analysis.trial import cost_on
from ipm.analysis.trim.result import Trim, trim_result
from ipm.analysis.unsure import UnsureTrial, unsure_trials
from ipm.analysis.warnings import Caution, warnings
from ipm.designs.arrangement import BUILT_IN_FAMILIES, CONTROL
from ipm.errors import InputError
from ipm.experiment.settings import TRIM
from ipm.files import FORMAT_VERSION
from ipm.scoring.scores import NO_VERDICT, NOT_JUDGED
from ipm.seams import extensions
from ipm.statistics.fixed import mean
from ipm.tasks.task import AGREEMENT

PENDING = "not run yet"


class Summary(Results):
    """With prompt variants, the top level averages each task over them, and `variants` has each one alone."""

    dev: bool
    deviations: list[str]
    plan: Planned | None
    audit: Audit
    stopped: str | None  # why an incomplete run ended
    spent: Spent
    breakdowns: Breakdowns
    method: Method
    variants: dict[str, Results]
    variant_contrasts: list[VariantContrast]
    best_variant: BestVariant | None
    warnings: list[Caution]
    lab: NotRequired[Any]  # the extension's own figures
    stopping: NotRequired[looks.Stopping]
    repeats: NotRequired[looks.Repeats]
    forecast: NotRequired[Forecast]
    extension: NotRequired[Extension]
    control: NotRequired[ControlFigures | None]
    trim: NotRequired[Trim]
    faults: list[Faults]
    unsure: list[UnsureTrial]  # each rung's first ones
    agreement: NotRequired[bool]  # the references are replies recorded in production, which may be wrong
    further_scorers: NotRequired[dict[str, str]]  # by the name of each one's score
    step_prompts: dict[str, str]  # a few words of each step's system prompt
    scorer: NotRequired[str]  # the user's own, by name and hash
    judge: NotRequired[dict[str, Any]]  # its model, calls, tokens and usd; the scores are then model-judged
    repriced: str | None  # the price that dollars are given at, where it is not the run's own


class ModelsSummary(Frontier):
    """Of an experiment on several models."""

    format_version: int
    status: str
    synthetic: bool
    metric: Metric
    margin: float
    models: dict[str, Summary]
    not_started: list[str]
    page: str


def choose_metric(ledger: Ledger, metric: str | None) -> Metric:
    if metric not in (None, *get_args(Metric)):
        raise InputError(f"there is no metric named {metric}; choose from {', '.join(get_args(Metric))}")
    if metric == "strict" and ledger.is_ingested:
        raise InputError(f"{ledger.store.folder} was ingested, and has no strict score; use --metric quality or solved")
    return cast(Metric, metric or ledger.info.settings.metric)


def summarise(ledger: Ledger, metric: str | None = None, margin: float | None = None) -> Summary:
    metric, margin = choose_metric(ledger, metric), ledger.info.settings.margin if margin is None else margin
    if not 0 <= margin <= 1:
        raise InputError(f"the margin is {margin:g}; give a share between 0 and 1, such as 0.05 for five points")
    info, panel = ledger.info, Panel.of(ledger)
    results = _results(panel, metric, margin, ledger.wanted, ledger.spending.sent)
    results["calls"]["preflight"] = ledger.spending.preflight
    results["calls"]["reused"] = ledger.spending.reused
    split = panel.split(lambda unit: unit[1]) if any(variant.name for variant in info.variants) else {}
    parts = {variant.name: split[variant.name] for variant in info.variants if variant.name in split}
    unusable = faults(panel)
    summary: Summary = {
        **results,  # type: ignore[typeddict-item]  # it has none of the optional keys
        "dev": info.settings.dev,
        "deviations": deviations(ledger),
        "plan": planned_figures(panel, info.settings.metric, margin),
        "audit": ledger.audit,
        "stopped": _why_stopped(ledger) if results["pending"] or info.waiting else None,
        "spent": ledger.spending.summary(),
        "breakdowns": breakdowns(panel, metric, margin),
        "method": _method(panel),
        "variants": {
            name: _results(
                part,
                metric,
                margin,
                sum(len(ledger.schedule.rungs(unit[0])) for unit in part.units),
                ledger.calls_sent[name],
            )
            for name, part in parts.items()
        },
        "variant_contrasts": variant_contrasts(parts, info, metric, margin),
        "best_variant": None if info.settings.design else best_variant(parts, metric, margin),
        "warnings": warnings(panel, results, faulty=bool(unusable)),
        "faults": unusable,
        "unsure": unsure_trials(panel),
        "step_prompts": {} if info.pack.sealed else ledger.charges.step_prompts,
        "repriced": ledger.price,
    }
    if info.settings.design == TRIM:
        summary["trim"] = trim = trim_result(ledger)
        summary["trials"] = trim["search_trials"] + trim["confirm_trials"] + summary["pending"]
        summary["warnings"] = [each for each in summary["warnings"] if each["code"] not in ("floor", "ceiling")]
    if info.settings.control:
        summary["control"] = control_figures(panel, results)
    if ledger.scoring and ledger.scoring.scorer:
        summary["scorer"] = ledger.scoring.scorer
    if ledger.scoring and ledger.scoring.further:
        summary["further_scorers"] = ledger.scoring.further
    if any(task.quality == AGREEMENT for task in ledger.store.tasks.values()):
        summary["agreement"] = True
    if ledger.scoring and ledger.scoring.judge:
        summary["judge"] = asdict(ledger.scoring.judge) | {"scores": "model-judged"}
    if info.looked and not info.settings.design:
        summary["stopping"] = looks.stopping(panel, metric)
    if info.settings.repeated_tasks:
        summary["repeats"] = looks.repeats(panel, metric)
    if results["pending"] and not info.settings.design and (foreseen := forecast(ledger)):
        summary["forecast"] = foreseen
    if not results["pending"] and (more := extension(ledger, results["steps"])):
        summary["extension"] = more
    extended = {name: found for name, figures in extensions("figures").items() if (found := figures(panel))}
    return cast(Summary, {**summary, **extended})


def deviations(ledger: Ledger) -> list[str]:
    on_resuming = (deviation for start in ledger.spending.starts for deviation in start.deviations)
    found = list(dict.fromkeys([*ledger.info.deviations, *on_resuming]))
    planned, used = (ledger.info.plan or {}).get("marker"), ledger.scoring and ledger.scoring.marker
    if planned and used and planned != used:  # replies can be marked again at any time, so no start records this
        found.append(f"the plan named {planned}, but the replies were marked by {used}")
    return found


def _results(panel: Panel, metric: Metric, margin: float, trials: int, sent: int) -> Results:
    info, climbed = panel.ledger.info, panel.ledger.info.climbed
    finished = [trial for column in range(len(info.rungs)) for trial in panel.trials(column)]
    pending = max(0, trials - len(finished))
    reasons = counted([*(trial.marks.unmeasured for trial in finished if trial.marks.unmeasured), *[PENDING] * pending])
    rungs = rung_figures(panel, metric)
    climb = step_figures(panel, metric, margin)
    steps = [*climb["steps"], *filter(None, [climb["overall"]]), *steps_of(panel, CONTROL, metric, margin)]
    own_families = dict.fromkeys(
        each.family for each in info.contrasts if each.family not in BUILT_IN_FAMILIES and not each.variants
    )
    return {
        "format_version": FORMAT_VERSION,
        "run": str(panel.ledger.store.folder),
        "status": "complete" if is_complete(panel) else "incomplete",
        "synthetic": info.synthetic,
        "metric": metric,
        "margin": margin,
        "trials": trials,
        "pending": pending,
        "unmeasured": sum(reasons.values()),
        "unmeasured_reasons": reasons,
        "tasks": panel.measured.tasks,
        "groups": panel.measured.groups,
        "left_out": _left_out(panel.on_every_rung, metric, climbed),
        "calls": {"sent": sent, "charged": sum(trial.cost.calls or 0 for trial in finished)},
        "charged": {
            axis: total((cost_on(trial.cost, axis) for trial in finished), axis) if finished else None
            for axis in ("tokens", "usd", "list_usd", "joules")
        },
        "ladder": [info.rungs[column].name for column in climbed],
        "rungs": rungs,
        **climb,
        "cheapest": cheapest_rung(panel, cost_axis(rungs), steps, metric, margin),
        "attribution": _attribution(panel, metric, margin),
        "contrasts": [each for family in own_families for each in _tested(panel, family, metric, margin)],
    }


def _tested(panel: Panel, family: str, metric: str, margin: float) -> list[TestedContrast]:
    return [figures for _, figures in tested(panel, panel.ledger.info.family(family), metric, margin)]


def _attribution(panel: Panel, metric: str, margin: float) -> Attribution | None:
    """The contrasts that give credit to a part, or to a pair of parts."""
    info = panel.ledger.info
    families = dict.fromkeys(each.family for each in info.contrasts if each.parts)
    found = [pair for family in families for pair in tested(panel, info.family(family), metric, margin)]
    if not found:
        return None
    return {
        "components": {
            each.contrast.parts[0]: {**figures, **panel.ledger.conduct.switches.proof(each.contrast.parts[0])}
            for each, figures in found
            if len(each.contrast.parts) == 1
        },
        "interactions": [
            {"pair": list(each.contrast.parts), **figures} for each, figures in found if len(each.contrast.parts) > 1
        ],
    }


def is_complete(panel: Panel) -> bool:
    """Whether every trial has run and has any verdict that it is due and, if the run was scored, there is a result."""
    ledger = panel.ledger
    has_no_result = ledger.scoring and ledger.wanted and not panel.measured.tasks  # a trim may have nothing to confirm
    if len(ledger.trials) < ledger.wanted or ledger.info.waiting or has_no_result:
        return False
    return not any(trial.marks.unmeasured in (NOT_JUDGED, NO_VERDICT) for trial in ledger.trials.values())


def _left_out(panel: Panel, metric: str, climbed: list[int]) -> LeftOut | None:
    """What the figures would be over every task if all the unmeasured trials had scored 0, or all 1."""
    count = len(panel.rows) - len(panel.measured.rows)
    if not count or panel.ledger.info.settings.design:
        return None
    worst, best = (
        [mean(column) for column in panel.per_group(np.nan_to_num(panel.figure(metric), nan=fill)).T]
        for fill in (0.0, 1.0)
    )
    first, last = climbed[0], climbed[-1]
    return {
        "task_repeats": count,
        "of": len(panel.rows),
        "rungs": {rung.name: {"worst": worst[c], "best": best[c]} for c, rung in enumerate(panel.ledger.info.rungs)},
        "gain": {"worst": worst[last] - best[first], "best": best[last] - worst[first]} if first != last else None,
    }


def _why_stopped(ledger: Ledger) -> str | None:
    starts, stops = ledger.spending.starts, ledger.spending.stops
    return stops[-1].reason if stops and starts and stops[-1].time >= starts[-1].time else None


def _method(panel: Panel) -> Method:
    ledger = panel.ledger
    info, settings = ledger.info, ledger.info.settings
    voted = any(trial.sampling for trial in ledger.trials.values())
    setup = cast(ToolSetup, info.treatment.model_dump(mode="json", exclude={"environments"}))
    ran = info.kind == "ladder"  # of graded replies, nothing is known but the text
    return {
        "id": info.id,
        "created": info.created,
        "kind": INGESTED if ledger.is_ingested else info.kind,
        "model": settings.model,
        "verifier_model": settings.verifier_model,
        "agent": info.agent,
        "parts": list(info.parts),
        "levels": {part: list(levels) for part, levels in info.levels.items()},
        "design": settings.design,
        "is_program": settings.is_program,
        "environment": settings.environment,
        "workspace": info.treatment.workspace,
        "betting": info.looked,
        "layout": info.layout,
        "pack": info.pack.model_dump(include={"name", "version", "source", "sealed"}),
        "k": settings.k,
        "attempts": attempts_allowed(panel),
        "encoding": encoding_used(panel),
        "max_tokens": settings.max_tokens if ran else None,
        "temperature": settings.temperature if ran else None,
        "params": settings.params,
        "verifier_params": settings.verifier_params,
        "vote": ("sampled" if settings.sample_temperature else "approaches") if voted else None,
        "sample_temperature": settings.sample_temperature,
        "shared_calls": ran and settings.share and not settings.isolate,
        "load_dependent": not settings.isolate,
        "energy_meter": info.energy_meter,
        TOOLS: setup if info.treatment.tools else None,
        "scored_in": sorted(ledger.sandboxes),
        "hashes": info.hashes.model_dump() | {"references": ledger.scoring.references_hash if ledger.scoring else None},
        "reader_version": ledger.scoring.reader_version if ledger.scoring and not ledger.is_ingested else None,
    }
