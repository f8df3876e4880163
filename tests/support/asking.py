"""Calling a provider directly, with no engine round it."""

import asyncio

from ipm.core.messages import Message, Request, ToolSpec
from ipm.core.provider import Call, ProviderConfig
from ipm.models.providers.registry import open_provider

CALL = Call(None, "answer")
CALCULATOR = ToolSpec("calculator", "Exact sums.", {"type": "object", "properties": {"expression": {"type": "string"}}})


def request(prompt="What is 2 + 2?", max_tokens=64, temperature=0.0, **fields):
    messages = tuple(prompt) if isinstance(prompt, list) else (Message("user", prompt),)
    return Request(messages, max_tokens, temperature, **fields)


def using(model, url, work, **config):
    """Open a provider, await `work(provider)`, and close it."""

    async def main():
        provider = open_provider(model, ProviderConfig("", url, **config))
        try:
            return await work(provider)
        finally:
            await provider.close()

    return asyncio.run(main())


def describe(model, url, **config):
    return using(model, url, lambda provider: provider.describe(), **config)


def ask(model, url, asked=None, call=CALL, **config):
    async def work(provider):
        await provider.describe()
        return await provider.complete(asked or request(), call)

    return using(model, url, work, **config)
