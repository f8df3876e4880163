"""A summary in plain sentences. The terminal, the page and the Markdown export all use these."""

import shlex
from collections.abc import Iterator
from typing import Any

from ipm.agents.ladder.climbing import COMPONENTS
from ipm.analysis.summary import Summary
from ipm.analysis.trial import NOT_SCORED
from ipm.report.numbers import AXIS_NAMES, amount, fixed, point, span
from ipm.text import listed, plural

Figures = dict[str, Any]

_FEW_TASKS = 10
CODE_SWITCH = "IPM_ALLOW_CODE_EXEC"
INTERVALS = "Intervals are 95% and are not adjusted; p values are, by Holm's method."


def title(summary: Summary) -> str:
    method = summary["method"]
    return f"{method['model']} on {method['pack']['name']}"


def scope(summary: Summary) -> str:
    method = summary["method"]
    parts = [f"{plural(summary['tasks'], 'task')} measured"]
    if summary["groups"] != summary["tasks"]:
        parts[0] += f" in {plural(summary['groups'], 'group')}"
    parts += [f"k = {method['k']}", plural(summary["trials"], "trial")]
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
    if summary["status"] == "incomplete":
        why = f" ({summary['stopped']})" if summary["stopped"] else ""
        found.append(("INCOMPLETE", f"{summary['pending']:,} of {summary['trials']:,} trials have not run{why}."))
    if markers := summary["audit"]["markers"]:
        found.append(("AUDIT", f"{plural(len(markers), 'marker')} found, so the scores may not be the model's own."))
    return found + [("DEVIATION", deviation) for deviation in summary["deviations"]]


def verdict(change: Figures, metric: str) -> str:
    delta, word = change["delta"], change["verdict"]
    if word == "unmeasured":
        return "Not measured."
    if word == "inconclusive":
        return f"Inconclusive: the data fit a change from {span(delta)}."
    if word == "suggestive":
        return f"Suggestive: {point(delta)} ({span(delta)}), not confirmed by the stricter test."
    size = delta if word == "improves" else {"mean": -delta["mean"], "low": -delta["high"], "high": -delta["low"]}
    return f"{word.capitalize()} {_metric_name(metric)} by {point(size)} (95% interval {span(size)})."


def step_name(summary: Summary, step: Figures) -> str:
    adds = f" (+{'+'.join(step['adds'])})" if step["adds"] else ""
    if "tools" in (step["adds"] or ()) and summary["rungs"][step["to"]]["label"] != step["to"]:
        return f"{step['from']} to {summary['rungs'][step['to']]['label']}"
    return f"{step['from']} to {step['to']}{adds}"


def step_verdicts(summary: Summary) -> list[str]:
    """Empty where one step is the whole gain, which the headline gives."""
    steps = summary["steps"] if len(summary["steps"]) > 1 and summary["tasks"] else []
    return [f"{step_name(summary, step)}: {verdict(step, summary['metric'])}" for step in steps]


def headline(summary: Summary) -> list[str]:
    metric, overall = summary["metric"], summary["overall"]
    if not summary["tasks"]:
        return ["No task has a score on every rung, so there is no result yet."]
    first, last = (summary["rungs"][summary["ladder"][end]] for end in (0, -1))
    if overall is None:
        subject = "The graded set of replies" if summary["method"]["kind"] == "graded" else _introduced(first)
        score = f"{subject} scores {point(first[metric])} (95% interval {span(first[metric])})"
        return [*_planned(summary), f"{score} on {_metric_name(metric)}.", *_attempts(summary), *_variants(summary)]
    return [
        *_planned(summary),
        f"{_introduced(first)} scores {point(first[metric])}; {_introduced(last)} scores {point(last[metric])}.",
        f"{overall['from']} to {overall['to']}: {verdict(overall, metric)}",
        *_ratios(summary),
        *_attribution(summary),
        *_cheapest(summary),
        *_open_steps(summary),
        *_attempts(summary),
        *_variants(summary),
    ]


def _introduced(rung: Figures) -> str:
    if rung["components"] == []:
        return f"{rung['label']}, the bare model,"
    return (
        f"{rung['label']}, with all five components," if rung["components"] == list(COMPONENTS) else str(rung["label"])
    )


def _attribution(summary: Summary) -> Iterator[str]:
    if found := summary["attribution"]:
        named = [(f"{name}, by its Shapley value", change) for name, change in found["components"].items()]
        named += [(f"{' with '.join(change['pair'])}, beyond their sum", change) for change in found["interactions"]]
        for name, change in named:
            if change["verdict"] in ("improves", "worsens"):
                yield f"{name}: {verdict(change, summary['metric'])}"


def _metric_name(metric: str) -> str:
    return "strict quality" if metric == "strict" else metric


def _planned(summary: Summary) -> Iterator[str]:
    if plan := summary["plan"]:
        yield f"Hypothesis of plan {plan['hash'][:12]}: {plan['hypothesis']}"
        if main := plan["comparison"]:
            yield f"Planned comparison, {main['from']} to {main['to']}: {verdict(main, plan['metric'])}"


def _variants(summary: Summary) -> Iterator[str]:
    """Whether a better prompt buys as much as the scaffold."""
    bare = summary["ladder"][0]
    found = [c for c in summary["variant_contrasts"] if c["set"] is None and c["rung"] == bare and c["delta"]]
    if found:
        best = max(found, key=lambda contrast: contrast["delta"]["mean"])
        gain = summary["variants"][best["from"]]["gain"]
        among = f", the best of {len(found)} others," if len(found) > 1 else ""
        yield f"Variant {best['to']}{among} against {best['from']} on {bare}: {verdict(best, summary['metric'])}"
        if gain:
            yield f"For comparison, the ladder changes {best['from']}'s score by {point(gain)} ({span(gain)})."


def _ratios(summary: Summary) -> Iterator[str]:
    first, last, ssr, sdr = summary["ladder"][0], summary["ladder"][-1], summary["ssr"], summary["sdr"]
    if ssr is None:
        few = " With so few tasks, its interval reaches that far." * (summary["groups"] < _FEW_TASKS)
        yield f"SSR not estimable: {last} scores too close to 0.{few}"
    else:
        kept = f"{first} keeps {ssr['mean']:.0%} of" if ssr["mean"] <= 1 else f"{first} is above"
        yield f"{kept} {last}'s score: SSR {point(ssr)} ({span(ssr)}), SDR {point(sdr)} ({span(sdr)})."
    axis = next((axis for axis in ("usd", "tokens", "calls") if summary["scm"][axis]), None)
    if axis is None:
        yield "The cost multiplier is not defined: a cost is unknown, or 0."
    else:
        scm = summary["scm"][axis]
        yield (
            f"{last} costs {amount(scm['mean'])} times as much as {first} in {AXIS_NAMES[axis]} "
            f"(SCM; approximate interval {amount(scm['low'])} to {amount(scm['high'])})."
        )


def _cheapest(summary: Summary) -> Iterator[str]:
    found, margin = summary["cheapest"], f"{summary['margin']:g}"
    if found is None:
        return
    rung, best, undecided = found["rung"], found["best"], listed(found["undecided"], 3)
    if rung is None:
        yield (
            f"{best} scores best. There are too few tasks to say whether a cheaper rung ({undecided}) "
            f"loses no more than {margin} against it."
        )
    elif rung == best:
        rivals = [other["cost"][found["axis"]] for name, other in summary["rungs"].items() if name != best]
        if min(rivals) < summary["rungs"][best]["cost"][found["axis"]]:
            yield f"{best} scores best, and every cheaper rung loses more than {margin} against it."
        else:
            yield f"{best} scores best, and no rung is cheaper."
    else:
        others = f" There are too few tasks to say the same of {undecided}." if undecided else ""
        yield (
            f"{rung} is the cheapest rung shown to lose no more than {margin} against the best, {best} "
            f"(difference {span(found['delta'])}).{others}"
        )


def _open_steps(summary: Summary) -> Iterator[str]:
    unit = "task" if summary["groups"] == summary["tasks"] else "group"
    needs: dict[int, list[str]] = {}
    for step in summary["steps"]:
        if need := step["to_settle"]:
            needs.setdefault(need["tasks"], []).append(step["to"])
    if needs:
        (fewest, first), *rest = sorted(needs.items())
        others = "".join(f"; {tasks:,} for {listed(rungs)}" for tasks, rungs in rest)
        yield f"About {plural(fewest, unit)} would settle the step to {listed(first)}{others}."


def _attempts(summary: Summary) -> Iterator[str]:
    last = summary["rungs"][summary["ladder"][-1]]
    if (best := last["best_attempt"]) and best["quality"]:
        yield (
            f"Those figures use the first attempt. With {summary['method']['attempts']} attempts {last['label']} "
            f"scores {point(best['quality'])} ({span(best['quality'])}) by puzzle, "
            f"and {fixed(best['mean_over_tasks'])} over all test outputs."
        )


def unmeasured(summary: Summary) -> list[str]:
    if not summary["unmeasured"]:
        return []
    reasons = summary["unmeasured_reasons"]
    why = listed([f"{count:,}: {reason}" for reason, count in reasons.items()] if len(reasons) > 1 else list(reasons))
    lines = [f"{summary['unmeasured']:,} of {summary['trials']:,} trials are unmeasured, not 0 ({why})."]
    if (left := summary["left_out"]) and summary["tasks"]:
        last = summary["ladder"][-1]
        name, bounds = ("the gain", left["gain"]) if left["gain"] else (last, left["rungs"][last])
        lines.append(
            f"Figures leave out {left['task_repeats']:,} of {left['of']:,} task-repeats. With them, {name} would be "
            f"{fixed(bounds['worst'])} at worst and {fixed(bounds['best'])} at best."
        )
    return lines


def remedy(summary: Summary, run: str) -> tuple[str, str] | None:
    """What would score the finished trials that have no score: a purpose, and its command."""
    reasons, command = summary["unmeasured_reasons"], f"ipm score {shlex.quote(run)}"
    if any(CODE_SWITCH in reason for reason in reasons):
        return "To score the code in a sandbox, with no new call", f"{CODE_SWITCH}=1 {command}"
    return ("To score it", command) if NOT_SCORED in reasons else None


def spending(summary: Summary) -> list[str]:
    if summary["method"]["kind"] != "ladder":
        return []
    spent, calls, checker = summary["spent"], summary["calls"], summary["method"]["verifier_model"]
    preflight = f" and {calls['preflight']} for the preflight" if calls["preflight"] else ""
    lines = [
        f"Rungs were charged {plural(calls['charged'], 'call')}{_totals(summary['charged'])}. "
        f"The run sent {plural(calls['sent'], 'call')}{preflight}{_totals(spent)}."
    ]
    if checker in spent["models"] and len(spent["models"]) > 1:
        part = spent["models"][checker]
        lines.append(f"Of those, the verifier, {checker}, took {plural(part['calls'], 'call')}{_totals(part)}.")
    return lines


def _totals(totals: Figures) -> str:
    units = {"tokens": "{} tokens", "usd": "${}", "joules": "{} J"}
    parts = [unit.format(amount(totals[axis])) for axis, unit in units.items() if totals.get(axis) is not None]
    return f" ({', '.join(parts)})" if parts else ""


def cost_notes(summary: Summary) -> list[str]:
    known = {axis for rung in summary["rungs"].values() for axis, cost in rung["cost"].items() if cost is not None}
    shared = summary["method"]["load_dependent"]
    notes = {
        "seconds": "Seconds are load-dependent; --isolate times trials one at a time." if shared else None,
        "joules": "Joules are load-dependent: a share of the metered total." if shared else None,
        "flops": "FLOPs are an estimate: 2 x parameters x tokens.",
    }
    missing = [name for axis, name in AXIS_NAMES.items() if axis not in known and axis != "flops"]
    found = [note for axis, note in notes.items() if note and axis in known]
    return [*found, f"Not recorded: {', '.join(missing)}."] if missing else found


def audit(summary: Summary) -> list[str]:
    found = summary["audit"]
    named = [f"{marker['task']}: {marker['description']}" for marker in found["markers"]]
    lines = [f"{listed(named, 20)}."] if named else ["clean." if found["status"] == "clean" else "nothing found."]
    return [*lines, f"Not checked: {found['unchecked']}."] if found["unchecked"] else lines


def vote_kind(summary: Summary) -> str | None:
    method = summary["method"]
    if method["vote"] == "sampled":
        return f"Votes are self-consistency: one prompt, sampled at temperature {method['sample_temperature']:g}."
    return method["vote"] and "Votes are among prompts that each suggest a different approach, not among samples."
