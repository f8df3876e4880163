"""Google's Gemini API, and the servers that speak it."""

from ipm.core.messages import ApiName
from ipm.models.apis import gemini
from ipm.models.providers.served import ServedProvider
from ipm.models.wire import Json


class GeminiProvider(ServedProvider):
    api: ApiName = "gemini"

    @property
    def url(self) -> str:
        return f"{self.endpoint.root}/v1beta"

    def addressed(self, api: ApiName, body: Json, headers: dict[str, str]) -> tuple[str, Json]:
        return gemini.addressed(body)

    def account_headers(self) -> dict[str, str]:
        return {"x-goog-api-key": self.endpoint.key} if self.endpoint.key else {}
