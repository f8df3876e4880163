"""Reading a run of format 1, which named its layout and left its contrasts unsaid."""

from typing import Any, TypeVar

from ipm.designs import control, find_parts, planned, wordings
from ipm.designs.arrangement import CONTROL, Arrangement, Decision
from ipm.designs.listed import LAYOUTS
from ipm.designs.study import Study
from ipm.experiment.settings import Settings
from ipm.store.records import LookRecord

A = TypeVar("A", bound=Arrangement)

_FIRST_PARTS = ("think", "sample", "verify", "tools", "loop")


def with_contrasts(info: A, settings: Settings, plan: dict[str, Any] | None) -> A:
    if "parts" not in info.model_fields_set:  # the first release had one agent, and so did not name its parts
        is_factorial = sum(rung.components is not None for rung in info.rungs) == 2 ** len(_FIRST_PARTS)
        info = info.model_copy(update={"parts": _FIRST_PARTS, "layout": "factorial" if is_factorial else info.layout})
    rungs = list(info.rungs)
    for place, rung in enumerate(rungs):
        if rung.control:
            rungs[place] = rung.model_copy(update={"samples": settings.control_samples or 1})
        elif rung.agent:
            off = tuple(part for part in info.parts if part not in (rung.components or ()))
            rungs[place] = rung.model_copy(update={"off": off})
    info = info.model_copy(update={"rungs": tuple(rungs), "planned": tuple((plan or {}).get("comparison") or ())})
    study = Study("", info)
    LAYOUTS[info.layout].compare(study)
    if settings.seeks_parts:
        study.wait_for(find_parts.NAME, waits=True)
    elif any(rung.control for rung in rungs):
        study.wait_for(CONTROL, waits=not settings.control_samples)
        if settings.control_samples:
            control.compare(study)
    wordings.compare(study)
    planned.compare(study)
    return info.opened_by(study.decision())


def as_decision(look: LookRecord, now: Arrangement) -> Decision:
    """A look named each comparison by its two rungs, or by its part, and by the size of its family."""
    settled = []
    for contrast in now.contrasts:
        size = len(now.family(contrast.family))
        if (*(contrast.ends or ()), size) in look.settled or ("", contrast.name, size) in look.settled:
            settled.append(contrast.key)
    return Decision(
        design="stopping", settled=tuple(settled), dropped=look.dropped, groups=look.groups, measured=look.measured
    )
