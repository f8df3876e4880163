"""What a trial costs on each rung, and what the run really spent."""

from collections.abc import Iterator, Mapping
from typing import Any

from ipm.analysis.cheapest import cost_axis
from ipm.analysis.results import Cap, RungFigures
from ipm.analysis.summary import Summary
from ipm.report import wording
from ipm.report.blocks import Block, Section, Table, Text
from ipm.report.numbers import AXIS_NAMES, UNKNOWN, amount, count, percent
from ipm.report.tables import Cells, by_rung
from ipm.text import plural, printable


def section(summary: Summary) -> Section | None:
    if summary["method"]["kind"] != "ladder":
        return None
    blocks: list[Block] = [_costs(summary), _by_step(summary), *map(Text, _spending(summary)), _token_kinds(summary)]
    return Section("costs", "Costs", blocks, caveats=list(_uncounted(summary)))


def _uncounted(summary: Summary) -> Iterator[str]:
    spent = summary["spent"]
    if spent["uncounted"] and spent["tokens"] is not None:
        yield (
            f"There are no token counts for {plural(spent['uncounted'], 'call')}, which the run's spending "
            "lacks. In a rung's cost, such a call counts as that rung's mean call."
        )


def _costs(summary: Summary) -> Table:
    cheaper_by = cost_axis(summary["rungs"]) or "tokens"
    beside = {"wall_seconds": {"wall_p95": "p95"}, "usd": {"list_usd": "with no cache"} if _has_cache(summary) else {}}
    headings = {
        key: name for axis in AXIS_NAMES for key, name in {axis: AXIS_NAMES[axis], **beside.get(axis, {})}.items()
    }

    def cells(_: str, rung: RungFigures) -> Cells:
        return {
            **{heading: amount(rung["cost"][axis]) for axis, heading in headings.items()},
            "verifier tokens": amount((rung["verifier_cost"] or {}).get("tokens")),
            "verifier dollars": amount((rung["verifier_cost"] or {}).get("usd")),
            "waste": percent(rung["waste"][cheaper_by]),
            "most calls / cap": _used(rung["caps"]["calls"]),
            "most tool calls / cap": _used(rung["caps"]["tool_calls"]),
        }

    notes = wording.cost_notes(summary["rungs"].values(), summary["method"]["load_dependent"])
    if any(rung["waste"][cheaper_by] is not None for rung in summary["rungs"].values()):
        notes.insert(0, "Waste is the share spent on candidates that were not submitted.")
    return by_rung("Cost of a trial", summary, cells, " ".join(notes))


def _used(found: Cap) -> str:
    most, cap = found["most"], found["cap"]
    return UNKNOWN if most is None or not (most or cap) else f"{most:,} / {count(cap)}"


def _has_cache(summary: Summary) -> bool:
    return any(rung["cost"]["usd"] != rung["cost"]["list_usd"] for rung in summary["rungs"].values())


def _by_step(summary: Summary) -> Table:
    steps = sorted({step for rung in summary["rungs"].values() for step in rung["cost_by_step"]})
    axis, prompts = cost_axis(summary["rungs"]) or "calls", summary["step_prompts"]

    def cells(_: str, rung: RungFigures) -> Cells:
        return {step: amount(rung["cost_by_step"].get(step, {axis: 0})[axis]) for step in steps if len(steps) > 1}

    note = " ".join(f'{step.capitalize()}: "{printable(prompts[step])}".' for step in steps if step in prompts)
    return by_rung(f"{AXIS_NAMES[axis].capitalize()} a trial, by the agent's step", summary, cells, note)


def _token_kinds(summary: Summary) -> Table:
    axes = ("tokens_in", "tokens_out", "tokens_cached", "tokens_reasoning", "tool_calls", "peak_memory_bytes")
    note = "Cached tokens are those of this run, whichever rung warmed them." if _has_cache(summary) else ""
    return by_rung(
        "Use in a trial", summary, lambda _, rung: {a.replace("_", " "): amount(rung["cost"][a]) for a in axes}, note
    )


def _spending(summary: Summary) -> Iterator[str]:
    spent, calls, checker = summary["spent"], summary["calls"], summary["method"]["verifier_model"]
    preflight = f" and {calls['preflight']} for the preflight" if calls["preflight"] else ""
    own_cache = ", with only its own prompt cache" if _has_cache(summary) else ""
    yield (
        f"The run sent {plural(calls['sent'], 'call')}{preflight}{_totals(spent)}. Each rung is charged as if it had "
        f"run alone{own_cache}; that makes {plural(calls['charged'], 'call')}{_totals(summary['charged'])}."
    )
    if spent["failed_attempts"]:
        yield f"The spending includes {plural(spent['failed_attempts'], 'failed attempt')} that may have been billed."
    if checker in spent["models"] and len(spent["models"]) > 1:
        part = spent["models"][checker]
        yield f"Of those sent, the verifier, {checker}, took {plural(part['calls'], 'call')}{_totals(part)}."


def _totals(totals: Mapping[str, Any]) -> str:
    parts = [wording.cost(totals[axis], axis) for axis in ("tokens", "usd", "joules") if totals.get(axis) is not None]
    return f" ({', '.join(parts)})" if parts else ""
