"""OpenAI's models on Azure, and Anthropic's on Bedrock and Vertex, each with that cloud's own sign-in."""

import asyncio
import logging
import os
from collections.abc import Awaitable, Callable
from functools import partial
from importlib.util import find_spec
from typing import Any, ClassVar

from ipm.core.messages import ApiName
from ipm.core.provider import SetupFault
from ipm.models.apis.anthropic import VERSION
from ipm.models.providers.anthropic import AnthropicProvider
from ipm.models.providers.endpoints import vertex_region
from ipm.models.providers.openai import OpenAIProvider
from ipm.models.providers.vendors import for_a_stranger
from ipm.models.wire import Json


class AzureProvider(OpenAIProvider):
    def open_client(self, **options: Any) -> Any:
        import openai

        client = openai.AsyncOpenAI(base_url=self.url, api_key=self.endpoint.key or _entra_tokens(), **options)
        return for_a_stranger(client, openai.omit, {})


class _HostedClaude(AnthropicProvider):
    first_version: ClassVar[str]

    def addressed(self, api: ApiName, body: Json, headers: dict[str, str]) -> tuple[str, Json]:
        """The version goes in the body here, and the SDK's own would refuse a temperature."""
        version = headers.pop("anthropic-version", VERSION)
        versioned = body | {"anthropic_version": self.first_version if version == VERSION else version}
        return super().addressed(api, versioned, headers)

    async def _get(self, url: str) -> Json:
        return {}  # neither lists its models in this API


class BedrockProvider(_HostedClaude):
    first_version = "bedrock-2023-05-31"

    def open_client(self, **options: Any) -> Any:
        _need("botocore", "bedrock")
        import anthropic

        async def unchanged(request: Any, call_next: Any) -> Any:
            return await call_next(request)

        # A client that has middleware turns Amazon's binary stream into the usual events.
        return anthropic.AsyncAnthropicBedrock(
            base_url=self.endpoint.url, api_key=self.endpoint.key, middleware=[unchanged], **options
        )


class VertexProvider(_HostedClaude):
    first_version = "vertex-2023-10-16"

    def open_client(self, **options: Any) -> Any:
        if not (project := os.environ.get("ANTHROPIC_VERTEX_PROJECT_ID") or os.environ.get("GOOGLE_CLOUD_PROJECT")):
            raise SetupFault("GOOGLE_CLOUD_PROJECT is not set; set it to the project that pays for Vertex")
        if not self.endpoint.key:
            _need("google.auth", "vertex")
        import anthropic

        return anthropic.AsyncAnthropicVertex(
            base_url=self.endpoint.url,
            region=vertex_region(),
            project_id=project,
            access_token=self.endpoint.key,
            **options,
        )


def _entra_tokens() -> Callable[[], Awaitable[str]]:
    _need("azure.identity", "azure")
    from azure.identity import DefaultAzureCredential, get_bearer_token_provider

    logging.getLogger("azure.identity").addHandler(logging.NullHandler())  # it would print a page at each failure
    tokens = get_bearer_token_provider(DefaultAzureCredential(), "https://cognitiveservices.azure.com/.default")
    return partial(asyncio.to_thread, tokens)


def _need(module: str, extra: str) -> None:
    if not (find_spec(module.partition(".")[0]) and find_spec(module)):
        raise SetupFault(f"signing in to {extra.title()} needs another package; run: pip install '.[{extra}]'")
