"""The register as Markdown, newest first."""

import re
from pathlib import Path

from ipm.publishing.register.entries import TIERS, Chain, Entry
from ipm.report.numbers import amount, bracketed
from ipm.text import plural, printable

_UNKNOWN = "—"
_MARKUP = re.compile(r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])")  # an underscore inside a word is plain
_HEADER = (
    *("No.", "Date", "Pack", "Model", "Rung", "Attempts", "Tasks", "Score [95% interval]"),
    *("Seconds", "FLOPs", "Joules", "Build", "Plan", "Deviations", "Tier", "Notes", "Hash"),
)
_LEGEND = (
    f"Seconds, FLOPs and joules are per task; {_UNKNOWN} means not recorded. FLOPs are an estimate. "
    "† marks figures from trials that ran side by side, which depend on the load."
)


def page_file(register: Path) -> Path:
    return register.with_suffix(".md")


def markdown(chain: Chain) -> str:
    successors = chain.successors
    rows = [_row(entry, successors.get(entry.number)) for entry in reversed(chain.entries)]
    table = [f"| {' | '.join(row)} |" for row in (_HEADER, ["---"] * len(_HEADER), *rows)]
    return "\n".join(["# Register", "", *table, "", _LEGEND, "", f"Head of the chain: `{chain.head or 'none'}`", ""])


def _row(entry: Entry, successor: Entry | None) -> list[str]:
    def cost(value: float | None, depends_on_load: bool = False) -> str:
        return _UNKNOWN if value is None else amount(value) + ("†" if depends_on_load else "")

    notes = [
        successor and f"Superseded by {successor.number}.",
        entry.supersedes and f"{'Upgrades' if entry.kind == 'upgrade' else 'Corrects'} {entry.supersedes}.",
        entry.audit == "marked" and "The audit has markers.",
        entry.unmeasured and f"{plural(entry.unmeasured, 'trial')} of the run unmeasured.",
        entry.note,
    ]
    return [
        str(entry.number),
        *map(_as_text, (entry.date, f"{entry.pack} v{entry.pack_version}", entry.model, entry.label)),
        str(entry.attempts),
        f"{entry.tasks:,}",
        f"{bracketed(entry.score.model_dump())} {entry.metric}",
        cost(entry.seconds, entry.load_dependent),
        cost(entry.flops),
        cost(entry.joules, entry.load_dependent),
        _as_text(entry.build[:12]),
        _as_text(entry.plan[:12]) if entry.plan else "none",
        _as_text("; ".join(entry.deviations)) or "none",
        _as_text(f"{entry.tier} {TIERS[entry.tier]}" + (f": {entry.evidence}" if entry.evidence else "")),
        _as_text(" ".join(str(note) for note in notes if note)),
        _as_text(entry.hash[:12]),
    ]


def _as_text(cell: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", printable(" ".join(cell.split())))
