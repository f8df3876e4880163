"""OpenAI, and the servers that speak its APIs."""

from typing import Any

from ipm.core.messages import ApiName, Request
from ipm.core.provider import Call, ProviderConfig, SetupFault
from ipm.models.providers import caching
from ipm.models.providers.failures import Failure
from ipm.models.providers.generations import is_gpt_from
from ipm.models.providers.vendors import VendorsProvider, for_a_stranger
from ipm.models.wire import Json

_CACHE_OPTIONS = "prompt_cache_options"
_NEEDS_RESPONSES = r"v1/responses|responses (api|endpoint)"


class OpenAIProvider(VendorsProvider):
    api: ApiName = "chat"

    def __init__(self, config: ProviderConfig) -> None:
        chosen = config.params.get("api")
        if chosen not in (None, "chat", "responses"):
            raise SetupFault("--param api takes chat or responses")
        super().__init__(config)
        self.params.pop("api", None)
        self.api, self._may_choose = chosen or "chat", chosen is None
        # Kept apart for calls with and without tools, so that no call's API depends on which calls came before it.
        self._needs_responses: set[bool] = set()
        self.apis = {self.api, "responses"} if self.endpoint.cloud else {self.api}
        self._has_probed = "responses" in self.apis
        # OpenAI's reasoning models refuse the older field, and Ollama ignores the newer one without a word.
        self._newer_limit = self.endpoint.cloud

    def account_headers(self) -> dict[str, str]:
        return {"authorization": f"Bearer {self.endpoint.key}"} if self.endpoint.key else {}

    def open_client(self, **options: Any) -> Any:
        import openai

        client = openai.AsyncOpenAI(base_url=self.url, api_key=self.endpoint.key or "none", **options)
        return client if self.endpoint.cloud else for_a_stranger(client, openai.omit, self.account_headers())

    async def speaks(self, api: ApiName) -> bool:
        if api == "responses" and not self._has_probed:  # an empty request is free, and shows the route
            if isinstance(probe := await self.look(f"{self.url}/responses", {}), Failure):
                if probe.status in (429, 502, 503, 504, 529):
                    raise self.fault(probe)
                if probe.status in (400, 422):
                    self.apis.add(api)
            self._has_probed = True
        return api in self.apis

    @property
    def caches(self) -> bool:
        return self.endpoint.cloud or self._sets_breakpoints

    @property
    def _sets_breakpoints(self) -> bool:
        return is_gpt_from(self.config.name, 5, 6) and _CACHE_OPTIONS not in (*self.params, *self.refused)

    def api_for(self, request: Request) -> ApiName:
        return "responses" if bool(request.tools) in self._needs_responses else self.api

    def limit_field(self, api: ApiName) -> str:
        return "max_completion_tokens" if api == "chat" and self._newer_limit else super().limit_field(api)

    def adapted(self, api: ApiName, body: Json, request: Request, call: Call) -> Json:
        if api == "chat" and self._newer_limit:
            body["max_completion_tokens"] = body.pop("max_tokens")
        if api == "chat" and request.seed is not None:  # over any --param: samples that shared a seed would be one
            body["seed"] = request.seed
        if self._sets_breakpoints:
            caching.set_breakpoints(body, request, call)
        if "seed" in self.refused:
            body.pop("seed", None)
        return body

    def learn(self, body: Json, failure: Failure, request: Request) -> bool:
        if "messages" in body and self._may_choose:
            no_chat = self.endpoint.cloud and failure.says("not a chat model")
            if no_chat or failure.says(_NEEDS_RESPONSES):
                self._needs_responses.add(bool(request.tools))
                return True
        if "max_tokens" in body and failure.says("use .?max_completion_tokens"):
            self._newer_limit = True
            return True
        if failure.says("prompt_cache_(options|breakpoint)") and is_gpt_from(self.config.name, 5, 6):
            self.refused.add(_CACHE_OPTIONS)
            return _CACHE_OPTIONS not in self.params
        if "seed" in body and "seed" not in self.params and failure.blames("seed"):
            self.refused.add("seed")
            return True
        return super().learn(body, failure, request)
