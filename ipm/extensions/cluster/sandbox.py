"""A sandbox made of one on each node. Its actors are new processes, so hidden tests never meet an agent's worker."""

import contextlib
import itertools
from collections.abc import Sequence
from typing import Any

import ray

from ipm.engine.build import build_hash
from ipm.extensions.cluster.nodes import place_actors, prepare_node, refusal
from ipm.workspaces.base import Backend, Result, SandboxFault
from ipm.workspaces.opening import open_sandbox


class _Node:
    def start(self, driver_build: str, backend: Backend) -> int:
        prepare_node(driver_build, runs_code=True)
        self._sandbox = open_sandbox(backend, notify=print)
        return self._sandbox.workers

    def forward(self, method: str, *arguments: Any) -> Any:
        try:
            return getattr(self._sandbox, method)(*arguments)
        except SandboxFault as fault:
            return fault


class ClusterSandbox:
    def __init__(self, backend: Backend) -> None:
        self.backend = backend
        self._actors = place_actors(_Node, 1, max_concurrency=64)
        self._turns = itertools.count()
        try:
            self.workers: int = sum(ray.get([actor.start.remote(build_hash(), backend) for actor in self._actors]))
        except ray.exceptions.RayError as error:
            raise refusal(error) from None

    def call(self, source: str, function: str, arguments: Sequence[Sequence[Any]]) -> list[Result]:
        return list(self._forward("call", source, function, arguments))

    def check(self, source: str, function: str, setup: str, checks: Sequence[str]) -> list[Result]:
        return list(self._forward("check", source, function, setup, checks))

    def run_script(self, source: str) -> Result:
        result: Result = self._forward("run_script", source)
        return result

    def close(self) -> None:
        for actor in self._actors:
            with contextlib.suppress(ray.exceptions.RayError):
                ray.get(actor.forward.remote("close"), timeout=10)
            ray.kill(actor)

    def _forward(self, *request: Any) -> Any:
        while actors := self._actors:
            actor = actors[next(self._turns) % len(actors)]
            try:
                answer = ray.get(actor.forward.remote(*request))
            except ray.exceptions.RayError:
                self._actors = [other for other in self._actors if other is not actor]
                continue
            if isinstance(answer, SandboxFault):
                raise answer
            return answer
        raise SandboxFault("every Ray worker was lost; `ipm score` scores the rest on this machine")
