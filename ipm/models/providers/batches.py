"""OpenAI's and Anthropic's batch APIs. Each method makes one attempt, and raises as a provider's `complete` does."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping
from datetime import datetime
from functools import partial
from typing import Any
from urllib.parse import quote

import httpx2
import msgspec

from ipm.core.messages import ApiName
from ipm.core.provider import Provider, SetupFault, TransientFault
from ipm.models.apis import APIS
from ipm.models.providers.failures import Failure, error_in
from ipm.models.providers.vendors import VendorsProvider
from ipm.models.wire import Json, as_count, as_object, as_objects, as_text, decode, excerpt

MOST_CALLS, MOST_BYTES = 50_000, 150 * 2**20  # of one job, within both APIs' ceilings
_MOST_RESULT_BYTES = 4 * 2**30
_CLOCK_SKEW_SECONDS = 300

Results = dict[str, Json | Failure]  # by key: a reply's body, or an error. A call that never ran is absent.
Ask = Callable[[], Any]  # calls the vendor's client for a raw response


class JobRejected(SetupFault):
    """The provider took the job, and then ran none of it."""


class ResultsMissing(TransientFault):
    """The job ran, but its results are not there: not yet, or no longer, as they are kept for about a month."""


class TurnedAway(TransientFault):
    """A rate limit refused the request, so it surely had no effect."""


class QueueFull(JobRejected):
    """The job would have passed the account's cap on queued tokens."""

    def __init__(self, message: str, most_tokens: int | None) -> None:
        super().__init__(message)
        self.most_tokens = most_tokens


class BatchApi(ABC):
    def __init__(self, provider: VendorsProvider) -> None:
        self.provider = provider
        self.connection = provider.connect_officially()
        self._client = client = self.connection.client
        self._jobs = (client.messages if provider.api == "anthropic" else client).batches.with_raw_response

    @abstractmethod
    async def submit(self, api: ApiName, headers: Mapping[str, str], bodies: Mapping[str, bytes], token: str) -> str:
        """Returns the job's id. `headers` are those that every call in it would have had."""

    @abstractmethod
    async def find(self, token: str, calls: int, time: datetime, known: Collection[str]) -> str | None:
        """The id of a job whose submission was cut short, if it got through. `known` are other jobs' ids."""

    @abstractmethod
    async def results(self, job: str) -> Results | None:
        """None while the job runs."""

    async def listed(self) -> list[Json]:
        """The newest jobs. It is free, and shows whether the server has the API."""
        return as_objects((await self._json(lambda: self._jobs.list(limit=100))).get("data"))

    async def _send(self, ask: Ask, may_be_gone: bool = False) -> bytes:
        provider, opening = self.provider, self.connection.opened(ask)
        received = await self.connection.receive(opening, provider.config.timeout, most_bytes=_MOST_RESULT_BYTES)
        if not isinstance(received, Failure):
            return received or b""
        if received.status == 404 and may_be_gone:
            raise ResultsMissing(f"{provider.endpoint.url} does not have a finished batch's results")
        if received.status in (404, 405, 501):
            raise SetupFault(f"{provider.endpoint.url} has no batch API, or no such job; leave out --batch")
        fault = provider.fault(received)
        if received.status == 429 and isinstance(fault, TransientFault):
            raise TurnedAway(str(fault), retry_after=fault.retry_after)
        raise fault

    async def _json(self, ask: Ask) -> Json:
        return as_object(decode(await self._send(ask)))

    async def _lines(self, ask: Ask) -> Iterator[Json]:
        content = await self._send(ask, may_be_gone=True)
        return (as_object(decode(line)) for line in content.split(b"\n") if line.strip())

    def _id_in(self, created: Json) -> str:
        if not (found := as_text(created.get("id"))):
            raise SetupFault(f"{self.provider.endpoint.url} gave no id for a batch; leave out --batch")
        return found


class OpenAIBatches(BatchApi):
    async def submit(self, api: ApiName, headers: Mapping[str, str], bodies: Mapping[str, bytes], token: str) -> str:
        endpoint = f"/v1{APIS[api].PATH}"
        lines = (
            {"custom_id": key, "method": "POST", "url": endpoint, "body": msgspec.Raw(body)}
            for key, body in bodies.items()
        )
        content = (f"ipm-{token}.jsonl", msgspec.json.Encoder().encode_lines(lines))
        files = self._client.files.with_raw_response
        file = self._id_in(await self._json(partial(files.create, file=content, purpose="batch")))
        job = {"input_file_id": file, "endpoint": endpoint, "completion_window": "24h", "metadata": {"ipm": token}}
        return self._id_in(await self._json(partial(self._jobs.create, **job)))

    async def find(self, token: str, calls: int, time: datetime, known: Collection[str]) -> str | None:
        jobs = await self.listed()
        return next((self._id_in(job) for job in jobs if as_object(job.get("metadata")).get("ipm") == token), None)

    async def results(self, job: str) -> Results | None:
        state = await self._json(partial(self._jobs.retrieve, job))
        if state.get("status") == "failed":
            error = next(iter(as_objects(as_object(state.get("errors")).get("data"))), {})
            why = excerpt(str(error.get("message") or "no reason given"))
            if error.get("code") == "token_limit_exceeded":
                limit = re.search(r"Limit: (\d+)", why.replace(",", ""))
                raise QueueFull(f"the account has no room for another batch ({why})", int(limit[1]) if limit else None)
            raise JobRejected(f"the batch {job} was rejected ({why})")
        if state.get("status") not in ("completed", "expired", "cancelled"):
            return None
        found: Results = {}
        for file in filter(None, (as_text(state.get(name)) for name in ("error_file_id", "output_file_id"))):
            for line in await self._lines(partial(self._client.files.with_raw_response.content, file)):
                key, response = str(line.get("custom_id")), as_object(line.get("response"))
                status, body = as_count(response.get("status_code")), as_object(response.get("body"))
                if status:
                    found[key] = body if status == 200 else Failure(status, {}, msgspec.json.encode(body))
        return found


class AnthropicBatches(BatchApi):
    async def submit(self, api: ApiName, headers: Mapping[str, str], bodies: Mapping[str, bytes], token: str) -> str:
        requests = [{"custom_id": key, "params": decode(body)} for key, body in bodies.items()]
        # As `extra_body` they go unchanged, and the SDK does not walk through every one.
        create = partial(self._jobs.create, requests=[], extra_body={"requests": requests}, extra_headers=headers)
        return self._id_in(await self._json(create))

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
        if (await self._json(partial(self._jobs.retrieve, job))).get("processing_status") != "ended":
            return None
        found: Results = {}
        path = f"/v1/messages/batches/{quote(job, safe='')}/results"  # not `results_url`: the key goes nowhere else
        for line in await self._lines(partial(self._client.get, path, cast_to=httpx2.Response)):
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
    assert isinstance(provider, VendorsProvider)
    return (AnthropicBatches if provider.api == "anthropic" else OpenAIBatches)(provider)
