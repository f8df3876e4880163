"""What a provider is, and the ways in which it can fail."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from ipm.core.messages import ApiName, Reply, Request, Usage
from ipm.errors import InputError
from ipm.tasks.task import Task


class StreamEvent(NamedTuple):
    """One server-sent event, as it came."""

    api: ApiName
    name: str | None
    data: bytes


ATTEMPT_FAILED = StreamEvent("chat", "attempt failed", b"")  # the events so far are void, and may start again
ROUTE = "route:"  # starts the role of a call that --route sends to another model
EMBED = "embed:"  # starts the role of a call for embeddings from the model named, on the main model's server


@dataclass(frozen=True, slots=True)
class Call:
    """What a request is for. It never names the rung, since rungs share calls."""

    task: Task | None  # None in the preflight
    role: str  # answer, verify, check, plan, act, preflight, or a user's agent's own
    repeat: int = 0
    sample: int = 0  # the candidate's number or, in the loop, the cycle's
    step: int = 0  # counts the turns of one conversation with tools
    think: bool = False
    tools: bool = False  # whether tools are offered, by either protocol
    cache: bool = False  # other calls will start as this one does, so a prompt cache is worth paying for
    asked_for: str | None = None  # the model that the agent's own request names, unless --route sends it elsewhere
    on_event: Callable[[StreamEvent], None] | None = field(default=None, compare=False)  # asks a server to stream


@dataclass(frozen=True)
class ProviderConfig:
    name: str  # the part after `provider/`
    base_url: str | None = None
    params: Mapping[str, Any] = field(default_factory=dict)  # from `--param`
    connections: int = 8
    timeout: float = 600.0  # seconds for one call
    images: Path | None = None  # the folder that holds each `Image.name`
    script: Path | None = None  # for the scripted provider alone
    api_key_env: str | None = None  # the variable that holds this model's key, in place of the usual ones
    usual_key: str = "IPM_API_KEY"  # the variable to read otherwise, for a server that is no cloud's own
    provider: str = ""  # the part before the slash


@dataclass(frozen=True)
class Traits:
    """What a provider can tell about its model without a paid call."""

    context_tokens: int | None = None
    local: bool = False  # the model runs on this machine, so this machine's energy counters measure it
    native_tools: bool | None = None  # None: only a probe can tell
    needs_preflight: bool = True  # False where a trial call could reveal nothing
    synthetic: bool = False
    keeps_token_limit: bool = True  # False where it may bill reasoning beyond a request's limit
    pid: int | None = None  # of the local process that runs the model, where known


class Provider(Protocol):
    async def describe(self) -> Traits:
        """Reach the model without paying for a call. Raises SetupFault or TransientFault."""

    async def complete(self, request: Request, call: Call) -> Reply:
        """Make one attempt, with no retry. Raises SetupFault, QuotaSpent or TransientFault."""

    async def close(self) -> None: ...


async def refuse_untranslated(provider: Provider, request: Request, model: str) -> None:
    """Refuse fields that cannot be sent. If they were silently dropped, the record would show them as applied."""
    if not (wire := request.wire) or not wire.untranslated:
        return
    uncarried = getattr(provider, "uncarried", None)
    if names := await uncarried(request) if uncarried else wire.untranslated:
        raise FieldRefused(
            f"{model} does not speak the {wire.api} API, and these have no translation: "
            f"{', '.join(names)}; leave them out of the request, or use a model that speaks it"
        )


class SetupFault(InputError):
    """A wrong URL, key or model name, or a refused parameter. Trying again cannot help."""


class ToolsRefused(SetupFault):
    """The server takes no `tools` for this model. The text protocol still works."""


class FieldRefused(SetupFault):
    """The request has a field that this provider has no way to honour."""


def cannot_honour(model: str, name: str) -> FieldRefused:
    """If the field were silently dropped, the record would show it as applied."""
    return FieldRefused(f"{model} cannot honour `{name}`; leave it out of the request, or use another model")


class QuotaSpent(Exception):
    """The account is out of money. The run stops, and can be resumed."""


class TransientFault(Exception):
    """A failure that may pass."""

    def __init__(
        self,
        message: str,
        *,
        retry_after: float | None = None,
        rate_limited: bool = False,
        timed_out: bool = False,
        crowded: bool = False,
        usage: Usage | None = None,
        final: bool = False,
    ) -> None:
        super().__init__(message)
        self.retry_after = retry_after
        self.rate_limited = rate_limited
        self.timed_out = timed_out
        self.crowded = crowded  # fewer calls at once may help
        self.usage = usage  # where the attempt was billed, or may have been: then its counts are None
        self.final = final  # the server asks that the call not be sent again now
