"""Phrases that several sections share."""

import shlex
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, cast

from ipm.analysis.cheapest import known_axis
from ipm.analysis.released import TOOLS
from ipm.analysis.results import Costs, Results, Step, TestedContrast
from ipm.analysis.summary import Summary
from ipm.analysis.worth import Worth
from ipm.core.rung import setting
from ipm.report.blocks import Command
from ipm.report.numbers import AXIS_NAMES, UNKNOWN, amount, percent, point, signed_amount, span
from ipm.report.numbers import trials_shown as trials_shown
from ipm.scoring.further import scorer_in
from ipm.statistics.fixed import Change, Estimate
from ipm.text import plural

CODE_SWITCH = "IPM_ALLOW_CODE_EXEC"
FEW_TASKS = 10
INTERVALS = "Intervals are 95% and are not adjusted; p values are, by Holm's method."
WORTH = {"hurts": "hurts", "pays": "pays", "safe_to_remove": "safe to remove", "cant_tell": "can't tell"}
VERDICTS = (
    '"Safe to remove": a loss over the margin is ruled out. "Can\'t tell": neither that nor a change is confirmed.'
)


def intervals(summary: Summary) -> str:
    if not summary["method"]["betting"]:
        return INTERVALS
    return "Differences have betting intervals, which hold at every look. The steps' intervals are 95% together."


def title(summary: Summary) -> str:
    method = summary["method"]
    if method["kind"] == "ingested":
        return f"Trials from {method['model']}"
    subject = f"{method['agent']} with {method['model']}" if method["agent"] else method["model"]
    return f"{subject} on {method['pack']['name']}"


def scope(summary: Summary) -> str:
    method = summary["method"]
    parts = [f"{plural(summary['tasks'], 'task')} measured"]
    if summary["groups"] != summary["tasks"]:
        parts[0] += f" in {plural(summary['groups'], 'group')}"
    repeats = plural(method["k"], "repeat") + (" on the first tasks" if "repeats" in summary else "")
    parts += [repeats, plural(summary["trials"], "trial")]
    if len(summary["variants"]) > 1:
        parts.append(f"averaged over {len(summary['variants'])} variants")
    elif summary["variants"]:
        parts.append(f"variant {next(iter(summary['variants']))}")
    if method["encoding"]:
        parts.append(f"{method['encoding']} encoding")
    if method["encoding"] or method["attempts"] > 1:
        parts.append(plural(method["attempts"], "attempt"))
    return ", ".join(parts)


def marks(summary: Summary) -> list[tuple[str, str]]:
    """What a reader must know before any figure: a word, and what it means."""
    found = []
    if summary["synthetic"]:
        found.append(("SYNTHETIC", "a script played the model, so this says nothing about a real one."))
    if summary["dev"]:
        found.append(("DEVELOPMENT", "a trial run, not for publication."))
    if summary["status"] == "incomplete" and not (summary["pending"] or summary["unmeasured"]):
        found.append(("INCOMPLETE", "its design has yet to decide what comes next."))
    elif summary["status"] == "incomplete" and not summary["pending"]:
        found.append(("INCOMPLETE", f"{summary['unmeasured']:,} of {summary['trials']:,} trials have no score yet."))
    elif summary["pending"]:
        why = f" ({summary['stopped']})" if summary["stopped"] else ""
        found.append(("INCOMPLETE", f"{summary['pending']:,} of {summary['trials']:,} trials have not run{why}."))
    if markers := summary["audit"]["markers"]:
        found.append(("AUDIT", f"{plural(len(markers), 'marker')} found, so the scores may not be the model's own."))
    return found + [("DEVIATION", deviation) for deviation in summary["deviations"]]


def run_name(results: Results) -> str:
    """The run as a command's argument. A page holds no path, since it may be shared."""
    return shlex.quote(results["run"]) if results["run"] else "."


def command(summary: Summary, purpose: str, verb: str, flags: str = "", runs_code: bool = False) -> Command:
    """One that goes on with the run. A user's own code runs, and a judge is paid, only where a command names them."""
    method = summary["method"]
    if scorer := summary.get("scorer"):
        flags += f" --scorer {shlex.quote(scorer_in(scorer))}"
    elif judge := summary.get("judge"):
        flags += f" --judge {shlex.quote(judge['model'])}"
    for name, label in summary.get("further_scorers", {}).items():
        flags += f" --scorer {shlex.quote(f'{name}={scorer_in(label)}')}"
    if method["environment"] and verb != "score":
        flags += f" --environment {shlex.quote(method['environment'])}"
    tools = method[TOOLS]
    runs_code = runs_code or bool(method["workspace"] or method["scored_in"] or (tools and tools["sandbox"]))
    line = f"{f'{CODE_SWITCH}=1 ' * runs_code}ipm {verb} {run_name(summary)}{flags}"
    return Command(purpose, line, in_run=not summary["run"])


def metric_name(metric: str) -> str:
    return {"strict": "strict quality", "solved": "the share solved"}.get(metric, metric)


def verdict(change: Change, metric: str) -> str:
    """A tested change, as a sentence."""
    delta, word = change["delta"], str(change["verdict"])
    if delta is None:
        return "Not measured."
    if word == "inconclusive":
        return f"Inconclusive: the data fit a change from {span(delta)}."
    if word == "negligible":
        return f"Negligible: changes {metric_name(metric)} by less than the margin ({span(delta)})."
    if word == "suggestive":
        return f"Suggestive: {point(delta)} ({span(delta)}), but it could still be chance."
    size = delta if word == "improves" else Estimate(mean=-delta["mean"], low=-delta["high"], high=-delta["low"])
    return f"{word.capitalize()} {metric_name(metric)} by {point(size)} (95% interval {span(size)})."


def plain(change: Change) -> str:
    """A tested change, in a word or two. That of a step or a part is one of the four verdicts, which weigh its cost."""
    delta, word, part = change["delta"], change["verdict"], cast(TestedContrast, change)
    if (found := part.get("worth")) and found["most"] is not None:
        is_level = found["verdict"] == "safe_to_remove" and "=" in part["name"] and " to " not in part["name"]
        return "safe to lower" if is_level else WORTH[found["verdict"]]
    if word is None:
        return "no verdict"
    if delta is None:
        return UNKNOWN
    if word == "suggestive":
        return "may improve" if delta["mean"] > 0 else "may worsen"
    return "can't tell" if word == "inconclusive" else word


def saving(found: Worth) -> str:
    if not (share := found["saving"]):
        return "for an unknown saving"
    if not round(share["mean"], 9):
        return "at the same cost"
    verb, sign = ("saving", 1) if share["mean"] > 0 else ("but that adds", -1)
    low, high = sorted([sign * share["low"], sign * share["high"]])
    axis = AXIS_NAMES[found["axis"] or "calls"]
    return f"{verb} {percent(sign * share['mean'])} [{low:z.0%}, {high:z.0%}] in {axis}"


def cost(value: float | None, axis: str) -> str:
    if value is None:
        return "an unknown cost"
    name = AXIS_NAMES[axis]
    return f"${amount(value)}" if axis == "usd" else f"{amount(value)} {name.removesuffix('s') if value == 1 else name}"


def as_a_noun(label: str) -> str:
    if label.startswith("whole agent"):
        return f"the {label}"
    return f"the agent {label}" if label.startswith(("without ", "up to ")) else label


def trials_of(rung: str) -> str:
    return f"the trials of {as_a_noun(rung)}" if " " in rung else f"{rung}'s trials"


def cost_of_trial(value: float | None, axis: str) -> str:
    if value and trials_shown(value, axis) > 1:
        return f"{cost(1000 * value, axis)} per 1,000 trials"
    return f"{cost(value, axis)} a trial"


def cost_column(
    costs: Sequence[Costs], write: Callable[[float | None], str] = amount
) -> tuple[str, Callable[[Costs], str]]:
    """A heading for a trial's cost, and how to write its cells. Fractions of a cent are given for 1,000 trials."""
    axis = known_axis(costs)
    if axis is None:
        return "cost", lambda _: UNKNOWN
    times = trials_shown(max(each[axis] or 0 for each in costs), axis)
    heading = "$/1,000" if times > 1 else "$" if axis == "usd" else AXIS_NAMES[axis]
    return heading, lambda each: write((value := each[axis]) and value * times)


def extra_cost(results: Results, contrast: TestedContrast) -> dict[str, str]:
    """As a table's cell, under its heading."""
    heading, write = cost_column([rung["cost"] for rung in results["rungs"].values()], signed_amount)
    return {
        f"extra {heading}": write({axis: each["mean"] if each else None for axis, each in contrast["cost"].items()})
    }


def together(names: Sequence[str], most: int = 3, noun: str = "other") -> str:
    """As in "a, b and c". A long list is cut short."""
    shown = list(names) if len(names) <= most else [*names[: most - 1], plural(len(names) - most + 1, noun)]
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def unit(results: Results) -> str:
    return "task" if results["groups"] == results["tasks"] else "group"


def named(results: Results, rung: str) -> str:
    return results["rungs"][rung]["short_name"]


def between(results: Results, step: Step) -> str:
    return f"{named(results, step['from'])} to {named(results, step['to'])}"


def components(summary: Summary) -> dict[str, TestedContrast]:
    """Each contrast of one part, by what it credits. For a lower level, that is the agent's own level over it."""
    levels, found = summary["method"]["levels"], summary["attribution"]
    named: dict[str, TestedContrast] = {}
    for name, figures in found["components"].items() if found else ():
        part, _, level = name.partition("=")
        named[f"{setting(part, levels[part][-1])} over {level}" if level else name] = figures
    return named


def credited(summary: Summary) -> dict[str, TestedContrast]:
    """The same and, where parts were only added in turn, the steps that added them."""
    steps = summary["steps"] if summary["method"]["layout"] == "steps" else []
    return {"+".join(step["adds"] or [between(summary, step)]): step for step in steps} | components(summary)


def step_name(results: Results, step: Step) -> str:
    """Where a rung's name or label already says what the step adds, it is not said again."""
    if step["from"] not in results["ladder"]:
        return between(results, step)
    reached = reached_by(results, step)
    if reached.startswith(f"{step['to']} +"):
        return f"{between(results, step)} ({reached.removeprefix(step['to'] + ' ')})"
    if not reached.startswith("+"):
        return f"{named(results, step['from'])} to {reached}"
    # An agent's rungs are named by all the parts that are on, so the one that is added is enough.
    alike = [other for other in results["steps"] if other["adds"] == step["adds"]]
    return f"adding {reached[1:]}" if alike == [step] else between(results, step)


def reached_by(results: Results, step: Step) -> str:
    """The rung that a step reaches, in short."""
    below, above = (results["rungs"][step[end]] for end in ("from", "to"))
    if not step["adds"] or (above["label"] != above["short_name"] and below["label"] == below["short_name"]):
        return above["label"]
    adds = "+".join(step["adds"])
    return (
        f"+{adds}" if above["agent"] or step["to"] == "+".join(above["components"] or ()) else f"{step['to']} +{adds}"
    )


def cost_notes(rungs: Iterable[Mapping[str, Any]], shared: bool) -> list[str]:
    """`shared`: trials ran side by side."""
    known = {axis for rung in rungs for axis, value in rung["cost"].items() if value is not None}
    notes = {
        "seconds": "Seconds are load-dependent; --isolate times trials one at a time." if shared else None,
        "wall_seconds": "Real seconds are by the clock, less ipm's own queueing. Seconds count only calls.",
        "joules": "Joules are load-dependent: a share of the metered total." if shared else None,
        "flops": "FLOPs are an estimate: 2 x parameters x tokens.",
    }
    missing = [name for axis, name in AXIS_NAMES.items() if axis not in (*known, "flops", "wall_seconds")]
    found = [note for axis, note in notes.items() if note and axis in known]
    return [*found, f"Not recorded: {', '.join(missing)}."] if missing else found


def vote_kind(summary: Summary) -> str | None:
    method = summary["method"]
    if method["vote"] == "sampled":
        return f"Votes are self-consistency: one prompt, sampled at temperature {method['sample_temperature']:g}."
    return method["vote"] and "Votes are among prompts that each suggest a different approach, not among samples."
