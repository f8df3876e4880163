"""Finding parts: run a program as it is on one task, and take its parts from the requests that it made."""

from collections.abc import Callable

from ipm.designs.study import Study
from ipm.models.gateway.parts import SYSTEM, parts_in
from ipm.text import listed

NAME = "parts"
AS_IT_IS = "as it is"


def begin(study: Study) -> None:
    study.climb([study.add(study.describe().model_copy(update={"name": AS_IT_IS}))], by_steps=False)
    study.wait_for(NAME, waits=True)


def review(study: Study, notify: Callable[[str], None]) -> None:
    now = study.now
    seen = dict.fromkeys(part for request in study.results.requests() for part in parts_in(request))
    parts = tuple(dict.fromkeys([*now.parts, *sorted(seen, key=lambda part: part != SYSTEM)]))
    if seen:
        notify(f"The parts of {now.agent}: {listed(parts, 40)}.")
    else:
        notify(f"{now.agent} sent no system prompt and offered no tool, so --parts auto found no part.")
    study.decide(parts=parts, retired=tuple(now.names), climb=())
    study.wait_for(NAME, waits=False)
