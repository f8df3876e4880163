"""Anthropic, and the servers that speak its API."""

import msgspec

from ipm.core.messages import ApiName, Request
from ipm.core.provider import Call
from ipm.models.providers import caching
from ipm.models.providers.apis.anthropic import VERSION
from ipm.models.providers.failures import Failure
from ipm.models.providers.served import ServedProvider
from ipm.models.providers.wire import Json


class AnthropicProvider(ServedProvider):
    provider = "anthropic"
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
        key = self.endpoint.key
        bearer, plain = ({"authorization": f"Bearer {key}"}, {"x-api-key": key}) if key else ({}, {})
        if not self.endpoint.cloud:  # gateways differ on which header they read
            return {"anthropic-version": VERSION} | bearer | plain
        import anthropic

        with anthropic.Anthropic(api_key=key) as client:
            headers = self.sdk_headers(client.default_headers)
        headers.pop("authorization", None)
        # The header that the SDKs of this version of the API put each kind of key in.
        is_token = self.endpoint.key_variable == "ANTHROPIC_AUTH_TOKEN"
        return headers | {"anthropic-version": VERSION} | (bearer if is_token else plain)
