"""What a trial costs on each rung, and what the run really spent."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

from ipm.analysis.cheapest import cost_axis
from ipm.analysis.results import RungFigures
from ipm.analysis.summary import Summary
from ipm.report import wording
from ipm.report.blocks import Block, Folded, Section, Table, Text
from ipm.report.numbers import AXIS_NAMES, UNKNOWN, amount, amounts, count, percent
from ipm.report.tables import Column, labelled, tabulate
from ipm.text import plural, printable


def section(summary: Summary) -> Section | None:
    if summary["method"]["kind"] != "ladder":
        return None
    blocks: list[Block] = [_costs(summary), *_by_step(summary), *map(Text, _spending(summary))]
    if cost_axis(summary["rungs"]):
        blocks.append(
            Folded("Tokens by kind, and every cost multiplier", [_token_kinds(summary), _multipliers(summary)])
        )
    return Section("costs", "Costs", blocks, caveats=list(_uncounted(summary)))


def _uncounted(summary: Summary) -> Iterator[str]:
    spent = summary["spent"]
    if spent["uncounted"] and spent["tokens"] is not None:
        yield (
            f"There are no token counts for {plural(spent['uncounted'], 'call')}, which the run's spending "
            "lacks. In a rung's cost, such a call counts as that rung's mean call."
        )


def _cost(axis: str) -> Callable[[RungFigures], str]:
    return lambda rung: amount(rung["cost"][axis])


def _costs(summary: Summary) -> Table:
    def used(axis: str) -> Callable[[RungFigures], str]:
        def cell(rung: RungFigures) -> str:
            most, cap = rung["caps"][axis]["most"], rung["caps"][axis]["cap"]
            return UNKNOWN if most is None or not (most or cap) else f"{most:,} / {count(cap)}"

        return cell

    beside = {"wall_seconds": {"wall_p95": "p95"}, "usd": {"list_usd": "with no cache"} if _has_cache(summary) else {}}
    cheaper_by = cost_axis(summary["rungs"]) or "tokens"
    columns: list[Column[RungFigures]] = [
        *(
            (name, _cost(key))
            for axis in AXIS_NAMES
            for key, name in {axis: AXIS_NAMES[axis], **beside.get(axis, {})}.items()
        ),
        ("verifier tokens", lambda rung: amount((rung["verifier_cost"] or {}).get("tokens"))),
        ("verifier dollars", lambda rung: amount((rung["verifier_cost"] or {}).get("usd"))),
        ("waste", lambda rung: percent(rung["waste"][cheaper_by])),
        ("most calls / cap", used("calls")),
        ("most tool calls / cap", used("tool_calls")),
    ]
    notes = wording.cost_notes(summary)
    if any(rung["waste"][cheaper_by] is not None for rung in summary["rungs"].values()):
        notes.insert(0, "Waste is the share spent on candidates that were not submitted.")
    return tabulate("Cost of a trial", "rung", labelled(summary), columns, " ".join(notes))


def _has_cache(summary: Summary) -> bool:
    return any(rung["cost"]["usd"] != rung["cost"]["list_usd"] for rung in summary["rungs"].values())


def _by_step(summary: Summary) -> list[Table]:
    steps = sorted({step for rung in summary["rungs"].values() for step in rung["cost_by_step"]})
    if len(steps) < 2 or not (axis := cost_axis(summary["rungs"])):
        return []

    def cell(step: str) -> Callable[[RungFigures], str]:
        return lambda rung: amount(rung["cost_by_step"][step][axis]) if step in rung["cost_by_step"] else "0"

    prompts = summary["step_prompts"]
    note = " ".join(f'{step.capitalize()}: "{printable(prompts[step])}".' for step in steps if step in prompts)
    title = f"{AXIS_NAMES[axis].capitalize()} a trial, by the agent's step"
    return [tabulate(title, "rung", labelled(summary), [(step, cell(step)) for step in steps], note)]


def _token_kinds(summary: Summary) -> Table:
    columns = [(f"tokens {kind}", _cost(f"tokens_{kind}")) for kind in ("in", "out", "cached", "reasoning")]
    columns += [("tool calls", _cost("tool_calls")), ("peak memory, bytes", _cost("peak_memory_bytes"))]
    note = "Cached tokens are those of this run, whichever rung warmed them." if _has_cache(summary) else ""
    return tabulate("Use in a trial", "rung", labelled(summary), columns, note)


def _multipliers(summary: Summary) -> Table:
    known = {
        AXIS_NAMES[axis]: f"{amount(scm['mean'])} on every task" if axis in summary["scm_exact"] else amounts(scm)
        for axis, scm in summary["scm"].items()
        if scm
    }
    title = f"Cost multiplier, {summary['ladder'][-1]} over {summary['ladder'][0]}"
    return tabulate(title, "cost", known, [("SCM", str)], "These intervals are approximate.")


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
