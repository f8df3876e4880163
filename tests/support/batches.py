"""The loopback server, with OpenAI's and Anthropic's batch APIs added."""

import json
import math
import time
from datetime import UTC, datetime

from aiohttp import web

from tests.support.server import Asked, Server


class BatchServer(Server):
    """`fate(job, line)` gives "run", "expire" or "fail". `on_submit(job)` may give a status to answer with, although
    the job was taken. While `held` is true, no job ends. The next `missing` requests for results get a 404.
    The next `limited` submissions get a 429. One of OpenAI's with over `most_queued` tokens is taken, and fails."""

    def __init__(self, reply, fate=lambda job, line: "run", on_submit=lambda job: None, **options):
        super().__init__(reply, **options)
        self.fate, self.on_submit, self.held = fate, on_submit, False
        self.missing = self.limited = 0
        self.most_queued = math.inf
        self.headers = []  # of every request about a batch
        self.jobs, self.files, self.ran, self.polls = [], {}, [], 0

    async def _handle(self, request):
        path = request.path.removeprefix("/v1").split("/")[1:]
        if path[-1] in ("content", "results") and self.missing:
            self.missing -= 1
            return web.Response(status=404)
        if path[0] == "files":
            return await self._file(request, path)
        if "batches" not in path:
            return await super()._handle(request)
        anthropic, rest = path[0] == "messages", path[path.index("batches") + 1 :]
        self.headers.append({name.lower(): value for name, value in request.headers.items()})
        if request.method == "POST" and self.limited:
            self.limited -= 1
            return web.json_response({"error": {"message": "Slow down."}}, status=429, headers={"retry-after": "3"})
        if request.method == "POST":
            job = self._take(await request.json(), anthropic)
            return web.json_response(self._shown(job), status=self.on_submit(job["number"]) or 200)
        if not rest:
            return web.json_response({"data": [self._shown(job) for job in reversed(self.jobs)], "has_more": False})
        job = self.jobs[int(rest[0].removeprefix("job_"))]
        self.polls += 1
        if job["results"] is None and not (self.held or job["failed"]):
            await self._run(job, request)
        return web.Response(body=_lines(job["results"])) if rest[1:] else web.json_response(self._shown(job))

    async def _file(self, request, path):
        if request.method == "GET":
            return web.Response(body=self.files[path[1]])
        form, name = await request.post(), f"file_{len(self.files)}"
        assert form["purpose"] == "batch"
        with form["file"].file as file:
            self.files[name] = file.read()
        return web.json_response({"id": name})

    def _take(self, body, anthropic):
        if anthropic:
            lines = [(each["custom_id"], "/v1/messages", each["params"]) for each in body["requests"]]
        else:
            read = map(json.loads, self.files[body["input_file_id"]].splitlines())
            lines = [(each["custom_id"], each["url"], each["body"]) for each in read]
            assert {url for _, url, _ in lines} == {body["endpoint"]} and body["completion_window"] == "24h"
        assert len({key for key, _, _ in lines}) == len(lines) and not any(body.get("stream") for _, _, body in lines)
        self.jobs.append(
            {
                "number": len(self.jobs),
                "anthropic": anthropic,
                "asked": body,
                "lines": lines,
                "headers": self.headers[-1],
                "failed": sum(len(json.dumps(body)) // 4 for _, _, body in lines) > self.most_queued,
                "results": None,
                "time": time.time(),
            }
        )
        return self.jobs[-1]

    async def _run(self, job, request):
        results = []
        for number, (key, url, body) in enumerate(job["lines"]):
            fate, status, answer = (
                self.fate(job["number"], number),
                500,
                {"error": {"type": "api_error", "message": "Oops."}},
            )
            if fate == "run":
                self.ran.append(key)
                raw = await self._answer(Asked("POST", url, {}, json.dumps(body).encode()), request)
                status, answer = raw.status, raw.body
            results.append({"custom_id": key, **(_anthropic if job["anthropic"] else _openai)(fate, status, answer)})
        job["results"] = results[::-1]
        for name, good in (("out", True), ("errors", False)):
            kept = [each for each in job["results"] if ((each.get("response") or {}).get("status_code") == 200) == good]
            self.files[f"{name}_{job['number']}"] = _lines(kept)

    def _shown(self, job):
        ended, number = job["results"] is not None, job["number"]
        if job["anthropic"]:
            created = datetime.fromtimestamp(job["time"], UTC).isoformat().replace("+00:00", "Z")
            counts = {"processing": 0, "succeeded": 0, "errored": 0, "canceled": 0, "expired": 0}
            counts["succeeded" if ended else "processing"] = len(job["lines"])
            status = "ended" if ended else "in_progress"
            shown = {"type": "message_batch", "processing_status": status, "request_counts": counts}
            return {"id": f"job_{number}", "created_at": created, "expires_at": created, **shown}
        if job["failed"]:
            message = (
                f"Enqueued token limit reached for mock in organization o. Limit: {self.most_queued:,} enqueued tokens."
            )
            errors = {"data": [{"code": "token_limit_exceeded", "message": message}]}
            return {"id": f"job_{number}", "status": "failed", "errors": errors, **job["asked"]}
        expired = ended and any(each["error"] for each in job["results"])
        status = "expired" if expired else "completed" if ended else "in_progress"
        files = {"output_file_id": f"out_{number}", "error_file_id": f"errors_{number}"} if ended else {}
        return {
            "id": f"job_{number}",
            "object": "batch",
            "created_at": int(job["time"]),
            "status": status,
            **job["asked"],
            **files,
        }


def _lines(results):
    return b"".join(json.dumps(each).encode() + b"\n" for each in results)


def _openai(fate, status, body):
    if fate == "expire":
        return {"response": None, "error": {"code": "batch_expired", "message": "Not run in time."}}
    return {"response": {"status_code": status, "body": body}, "error": None}


def _anthropic(fate, status, body):
    if fate == "expire":
        return {"result": {"type": "expired"}}
    ended = (
        {"type": "succeeded", "message": body}
        if status == 200
        else {"type": "errored", "error": {"type": "error", **body}}
    )
    return {"result": ended}
