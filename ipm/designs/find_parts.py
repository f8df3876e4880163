"""Finding parts: run a program as it is on one task, and take its parts from the requests that it made."""

from collections.abc import Callable, Iterable

from ipm.agents.lineup import Lineup
from ipm.core.messages import Request
from ipm.core.signs import MCP, is_of_server
from ipm.designs.arrangement import AS_IT_IS
from ipm.designs.study import Study
from ipm.models.gateway.parts import SYSTEM, TOOL, parts_in
from ipm.text import listed

NAME = "parts"


def begin(study: Study) -> None:
    study.climb([study.add(study.describe().model_copy(update={"name": AS_IT_IS}))], by_steps=False)
    study.wait_for(NAME, waits=True)


def found_in(requests: Iterable[Request], lineup: Lineup) -> list[str]:
    """A harness's own prompt is no part, and the tools of an MCP server go with their server."""
    seen = dict.fromkeys(part for request in requests for part in parts_in(request))
    is_harness = getattr(lineup.plugins[lineup.studied or ""].value, "is_harness", False)
    servers = [signs.name for part, signs in lineup.file_parts.items() if part.startswith(MCP)]
    return [
        part
        for part in seen
        if (part.startswith(TOOL) or not is_harness)
        and not any(is_of_server(part.removeprefix(TOOL), server) for server in servers)
    ]


def review(study: Study, notify: Callable[[str], None]) -> None:
    now = study.now
    seen = [*study.lineup.file_parts, *found_in(study.results.requests(), study.lineup)]
    parts = tuple(dict.fromkeys([*now.parts, *sorted(seen, key=lambda part: part != SYSTEM)]))
    if seen:
        notify(f"The parts of {now.agent}: {listed(parts, 40)}.")
    else:
        notify(f"{now.agent} sent no system prompt and offered no tool, so --parts auto found no part.")
    study.decide(parts=parts, retired=tuple(now.names), climb=())
    study.wait_for(NAME, waits=False)
