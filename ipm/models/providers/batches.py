"""OpenAI's and Anthropic's batch APIs. Each method makes one attempt, and raises as a provider's `complete` does."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping
from datetime import datetime
from urllib.parse import quote

import aiohttp
import msgspec

from ipm.core.messages import ApiName
from ipm.core.provider import Provider, SetupFault, TransientFault
from ipm.models.providers.apis import APIS
from ipm.models.providers.failures import Failure, error_in
from ipm.models.providers.served import ServedProvider
from ipm.models.providers.wire import Json, as_count, as_object, as_objects, as_text, decode, excerpt

MOST_CALLS, MOST_BYTES = 50_000, 150 * 2**20  # of one job, within both APIs' ceilings
_MOST_RESULT_BYTES = 4 * 2**30
_CLOCK_SKEW_SECONDS = 300

Results = dict[str, Json | Failure]  # by key: a reply's body, or an error. A call that never ran is absent.


class JobRejected(SetupFault):
    """The provider took the job, and then ran none of it."""


class ResultsMissing(TransientFault):
    """The job ran, but its results are not there: not yet, or no longer, as they are kept for about a month."""


class BatchApi(ABC):
    path: str

    def __init__(self, provider: ServedProvider) -> None:
        self.provider = provider

    @abstractmethod
    async def submit(self, api: ApiName, bodies: Mapping[str, bytes], token: str) -> str:
        """Returns the job's id."""

    @abstractmethod
    async def find(self, token: str, calls: int, time: datetime, known: Collection[str]) -> str | None:
        """The id of a job whose submission was cut short, if it got through. `known` are other jobs' ids."""

    @abstractmethod
    async def results(self, job: str) -> Results | None:
        """None while the job runs."""

    async def listed(self) -> list[Json]:
        """The newest jobs. It is free, and shows whether the server has the API."""
        return as_objects((await self._json("GET", f"{self.path}?limit=100")).get("data"))

    async def _send(
        self, method: str, path: str, content: bytes | aiohttp.FormData | None = None, may_be_gone: bool = False
    ) -> bytes | None:
        provider, is_form = self.provider, isinstance(content, aiohttp.FormData)
        headers = {name: value for name, value in provider.headers.items() if not (is_form and name == "content-type")}
        status, told, received = await provider.connection.send(
            method, provider.url + path, headers, content, provider.config.timeout, most_bytes=_MOST_RESULT_BYTES
        )
        if status == 404 and may_be_gone:
            raise ResultsMissing(f"{provider.endpoint.url} does not have a finished batch's results")
        if status in (404, 405, 501):
            raise SetupFault(f"{provider.endpoint.url} has no batch API, or no such job; leave out --batch")
        if not 200 <= status < 300:
            raise provider.fault(Failure(status, told, received or b""))
        return received

    async def _json(self, method: str, path: str, content: bytes | aiohttp.FormData | None = None) -> Json:
        return as_object(decode(await self._send(method, path, content) or b""))

    async def _lines(self, path: str) -> Iterator[Json]:
        content = await self._send("GET", path, may_be_gone=True) or b""
        return (as_object(decode(line)) for line in content.split(b"\n") if line.strip())

    def _id_in(self, created: Json) -> str:
        if not (found := as_text(created.get("id"))):
            raise SetupFault(f"{self.provider.endpoint.url} gave no id for a batch; leave out --batch")
        return found


class OpenAIBatches(BatchApi):
    path = "/batches"

    async def submit(self, api: ApiName, bodies: Mapping[str, bytes], token: str) -> str:
        endpoint = f"/v1{APIS[api].addressed({})[0]}"
        lines = (
            {"custom_id": key, "method": "POST", "url": endpoint, "body": msgspec.Raw(body)}
            for key, body in bodies.items()
        )
        form = aiohttp.FormData({"purpose": "batch"})
        form.add_field("file", msgspec.json.Encoder().encode_lines(lines), filename=f"ipm-{token}.jsonl")
        file = self._id_in(await self._json("POST", "/files", form))
        job = {"input_file_id": file, "endpoint": endpoint, "completion_window": "24h", "metadata": {"ipm": token}}
        return self._id_in(await self._json("POST", self.path, msgspec.json.encode(job)))

    async def find(self, token: str, calls: int, time: datetime, known: Collection[str]) -> str | None:
        jobs = await self.listed()
        return next((self._id_in(job) for job in jobs if as_object(job.get("metadata")).get("ipm") == token), None)

    async def results(self, job: str) -> Results | None:
        state = await self._json("GET", f"{self.path}/{quote(job, safe='')}")
        if state.get("status") == "failed":
            error = next(iter(as_objects(as_object(state.get("errors")).get("data"))), {})
            why = excerpt(str(error.get("message") or "no reason given"))
            cure = "; --max-calls makes a batch smaller" if error.get("code") == "token_limit_exceeded" else ""
            raise JobRejected(f"the batch {job} was rejected ({why}){cure}")
        if state.get("status") not in ("completed", "expired", "cancelled"):
            return None
        found: Results = {}
        for file in filter(None, (as_text(state.get(name)) for name in ("error_file_id", "output_file_id"))):
            for line in await self._lines(f"/files/{quote(file, safe='')}/content"):
                key, response = str(line.get("custom_id")), as_object(line.get("response"))
                status, body = as_count(response.get("status_code")), as_object(response.get("body"))
                if status:
                    found[key] = body if status == 200 else Failure(status, {}, msgspec.json.encode(body))
        return found


class AnthropicBatches(BatchApi):
    path = "/messages/batches"

    async def submit(self, api: ApiName, bodies: Mapping[str, bytes], token: str) -> str:
        requests = [{"custom_id": key, "params": msgspec.Raw(body)} for key, body in bodies.items()]
        return self._id_in(await self._json("POST", self.path, msgspec.json.encode({"requests": requests})))

    async def find(self, token: str, calls: int, time: datetime, known: Collection[str]) -> str | None:
        """A job here carries no label, so it is told by its size and its time. Results are matched by key anyway."""
        gaps = {
            self._id_in(job): abs((datetime.fromisoformat(job["created_at"]) - time).total_seconds())
            for job in await self.listed()
            if sum(as_object(job.get("request_counts")).values()) == calls
        }
        reach = _CLOCK_SKEW_SECONDS + self.provider.config.timeout
        return min((job for job in gaps if job not in known and gaps[job] <= reach), key=gaps.__getitem__, default=None)

    async def results(self, job: str) -> Results | None:
        path = f"{self.path}/{quote(job, safe='')}"
        if (await self._json("GET", path)).get("processing_status") != "ended":
            return None
        found: Results = {}
        for line in await self._lines(f"{path}/results"):  # not `results_url`: the key goes to no other address
            key, result = str(line.get("custom_id")), as_object(line.get("result"))
            if result.get("type") == "succeeded":
                found[key] = as_object(result.get("message"))
            elif result.get("type") == "errored":
                found[key] = error_in(as_object(result.get("error")))
        return found


def check_batches(model: str) -> None:
    if model.partition("/")[0] not in ("openai", "anthropic"):
        raise SetupFault(f"--batch needs an openai/ or anthropic/ model, and {model} is neither; leave it out")


def batch_api(provider: Provider, model: str) -> BatchApi:
    check_batches(model)
    assert isinstance(provider, ServedProvider)
    return (AnthropicBatches if provider.provider == "anthropic" else OpenAIBatches)(provider)
