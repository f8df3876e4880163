"""Anthropic, and the servers that speak its API."""

from ipm.core.messages import ApiName
from ipm.providers.apis.anthropic import VERSION
from ipm.providers.served import ServedProvider


class AnthropicProvider(ServedProvider):
    provider = "anthropic"
    api: ApiName = "anthropic"

    @property
    def url(self) -> str:
        return f"{self.endpoint.root}/v1"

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
