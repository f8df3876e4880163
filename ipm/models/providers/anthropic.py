"""Anthropic, and the servers that speak its API."""

from typing import Any

import msgspec

from ipm.core.messages import ApiName, Request
from ipm.core.provider import Call
from ipm.models.apis.anthropic import VERSION
from ipm.models.providers import caching
from ipm.models.providers.failures import Failure
from ipm.models.providers.vendors import VendorsProvider, for_a_stranger
from ipm.models.wire import Json


class AnthropicProvider(VendorsProvider):
    api: ApiName = "anthropic"

    @property
    def url(self) -> str:
        return f"{self.endpoint.root}/v1"

    @property
    def caches(self) -> bool:
        """Known local servers get no marks. They cache anyway, and Ollama would split a marked message in two."""
        return not (self.server.software or "cache_control" in self.params or "cache_control" in self.refused)

    def adapted(self, api: ApiName, body: Json, request: Request, call: Call) -> Json:
        if call.cache and self.caches:
            caching.mark(body, request, call)
        if not body.get("cache_control", True):  # --param cache_control=false
            del body["cache_control"]
        return body

    def learn(self, body: Json, failure: Failure, request: Request) -> bool:
        if failure.says("cache_control") and b'"cache_control"' in msgspec.json.encode(body):
            self.refused.add("cache_control")
            return "cache_control" not in self.params
        return super().learn(body, failure, request)

    def account_headers(self) -> dict[str, str]:
        key = self.endpoint.key  # gateways differ on which header they read
        return {"anthropic-version": VERSION} | ({"authorization": f"Bearer {key}", "x-api-key": key} if key else {})

    @property
    def client_base(self) -> str:
        return self.endpoint.root

    def open_client(self, **options: Any) -> Any:
        import anthropic

        client = anthropic.AsyncAnthropic(base_url=self.client_base, api_key=self.endpoint.key or "none", **options)
        if not self.endpoint.cloud:
            return for_a_stranger(client, anthropic.omit, self.account_headers())
        # Under this version of the API, only a token goes in the header that the SDK now puts any key in.
        as_key = {"Authorization": anthropic.omit, "x-api-key": self.endpoint.key}
        is_token = self.endpoint.key_variable == "ANTHROPIC_AUTH_TOKEN"
        headers: Json = {"anthropic-version": VERSION} | ({} if is_token else as_key)
        return client.with_options(default_headers=headers)
