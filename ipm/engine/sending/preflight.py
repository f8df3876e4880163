"""Before a run starts: reach each model, make one small call, and learn whether it sees native tools."""

import asyncio
import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Literal

import msgspec

from ipm.core.messages import Message, Reply, Request, ToolSpec
from ipm.core.provider import Call, Provider, SetupFault, ToolsRefused, Traits, TransientFault
from ipm.engine.sending.dispatch import Dispatcher
from ipm.engine.sending.models import Model
from ipm.engine.setup import Setup
from ipm.engine.trial.sharing import digest

RETRIES = 6
_OPEN_ENDED_TRY = 512  # tokens; a model that rambles must not hold up the start
_WAITS, _PATIENT_SECONDS = (0.05, 0.1, 0.2, 0.4, 0.8), 5  # for a server that is just starting
_PROMPT = "Reply with the single word: ready"


async def describe(model: Model) -> None:
    """Fill in `model.traits`, at no cost. Raises SetupFault."""
    replicas = await asyncio.gather(*map(_traits_of, model.replicas))
    sizes = [traits.context_tokens for traits in replicas if traits.context_tokens]
    model.traits = replace(
        replicas[0], context_tokens=min(sizes, default=None), local=all(traits.local for traits in replicas)
    )


async def _traits_of(provider: Provider) -> Traits:
    deadline, waits = time.monotonic() + _PATIENT_SECONDS, iter(_WAITS)
    while True:
        try:
            return await provider.describe()
        except TransientFault as fault:
            if not (wait := next(waits, None)) or time.monotonic() > deadline:
                raise SetupFault(str(fault)) from None
            await asyncio.sleep(wait)


async def try_out(
    dispatcher: Dispatcher,
    model: Model,
    setup: Setup,
    tools: tuple[ToolSpec, ...],
    reused: Mapping[str, Reply],
    notify: Callable[[str], None],
) -> Literal["native", "text"] | None:
    """Send the run's own parameters in a small call. Returns the tool protocol to use, if there are tools."""
    settings, dispatcher = setup.settings, replace(dispatcher, retries=min(dispatcher.retries, RETRIES))
    max_tokens = setup.largest_reply if settings.max_tokens else _OPEN_ENDED_TRY

    async def ask(offered: tuple[ToolSpec, ...], sampled: bool = False, limit: int = max_tokens) -> Reply:
        temperature = settings.sample_temperature if sampled else 0.0 if settings.temperature == 0 else None
        request = Request((Message("user", _PROMPT),), limit, temperature, tools=offered)
        if settings.max_tokens is None and model.params:  # they may hold a thinking budget
            request = msgspec.structs.replace(request, max_tokens=settings.reply_limit(), open_ended=True)
        call = Call(None, "preflight", step=len(offered), tools=bool(offered))
        key = digest(model.name, request)
        return reused.get(key) or (await dispatcher.send(model, key, request, call)).reply

    protocol = settings.tool_protocol
    if protocol == "auto" and model.traits.native_tools is not None:
        protocol = "native" if model.traits.native_tools else "text"
    if model.traits.needs_preflight:
        plain = await ask(tools if protocol == "native" else ())
        if plain.finish == "over_context":
            raise SetupFault(f"{model.name} has no room for a reply of {max_tokens:,} tokens; lower --max-tokens")
        if settings.sample_temperature and model.name == settings.model:
            await ask((), sampled=True)
        # A thinking budget in the parameters may fit the largest limit alone, so one call tries the smallest.
        smallest = min(settings.reply_limit(), max_tokens) if model.params else max_tokens
        tried = smallest == max_tokens
        if tools and protocol == "auto":
            try:
                seen, tried = _saw_tools(plain, await ask(tools, limit=smallest)), True
                why_not = None if seen else "the server shows no sign of passing them on"
            except ToolsRefused as refusal:
                why_not = str(refusal).rpartition("; ")[0] or str(refusal)
            protocol = "text" if why_not else "native"
            if why_not:
                notify(f"Tools will be described to {model.name} in text: {why_not}.")
        if not tried:
            await ask((), limit=smallest)
        await describe(model)  # some servers tell their context size only once a call has loaded the model
    if not tools:
        return None
    return "native" if protocol == "native" else "text"


def _saw_tools(plain: Reply, with_tools: Reply) -> bool:
    """Some servers drop `tools` without a word. Then the prompt is no longer than it was without them."""
    before, after = plain.usage.input, with_tools.usage.input
    return bool(with_tools.tool_calls) or (before is not None and after is not None and after > before)
