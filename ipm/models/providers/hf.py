"""A Hugging Face chat model inside this process. Calls that wait at the same time run as one batch."""

import asyncio
import os
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from typing import TYPE_CHECKING

from ipm.core.messages import Reply, Request
from ipm.core.provider import Call, ProviderConfig, SetupFault, ToolsRefused, Traits, cannot_honour
from ipm.text import printable

if TYPE_CHECKING:
    from ipm.models.providers.hf_model import ChatModel

_PARAMS = ("device", "dtype", "revision", "batch_size", "chat_template_kwargs")
_GATHER_SECONDS = 0.02  # lets the calls that the last batch's replies set off join the next one


class HuggingFaceProvider:
    def __init__(self, config: ProviderConfig) -> None:
        if not (find_spec("torch") and find_spec("transformers")):
            raise SetupFault("hf/ needs torch and transformers; install ipm's extra: pip install '.[hf]'")
        if unknown := [name for name in config.params if name not in _PARAMS]:
            raise SetupFault(f"hf/ has no --param {printable(unknown[0])}; it takes {', '.join(_PARAMS)}")
        self._batch_size = config.params.get("batch_size", config.connections)
        if type(self._batch_size) is not int or self._batch_size < 1:
            raise SetupFault("--param batch_size must be a whole number, 1 or more")
        self._config = config
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="ipm-hf")
        self._model: ChatModel | None = None
        self._waiting: list[tuple[Request, asyncio.Future[Reply]]] = []
        self._worker: asyncio.Task[None] | None = None

    async def describe(self) -> Traits:
        return Traits(context_tokens=self._loaded().context_tokens, local=True, native_tools=False, pid=os.getpid())

    async def complete(self, request: Request, call: Call) -> Reply:
        if request.tools:
            raise ToolsRefused("hf/ has no native tools; use --tool-protocol text")
        if not all(isinstance(message.content, str) for message in request.messages):
            raise SetupFault("hf/ reads no images; use --encoding text, or serve the model with vLLM")
        if request.stop or request.response_format:
            raise cannot_honour("hf/", "stop" if request.stop else "response_format")
        model = self._loaded()
        reply: asyncio.Future[Reply] = asyncio.get_running_loop().create_future()
        self._waiting.append((request, reply))
        if self._worker is None or self._worker.done():
            self._worker = asyncio.create_task(self._work(model))
        return await reply

    async def close(self) -> None:
        if self._model:
            self._model.stop()
        if self._worker:
            self._worker.cancel()
        self._thread.shutdown(cancel_futures=True)

    def _loaded(self) -> "ChatModel":
        """Loads in the event loop's own thread, where Ctrl-C can end a long download."""
        if self._model is None:
            from ipm.models.providers.hf_model import ChatModel

            self._model = ChatModel(self._config.name, self._config.params)
        return self._model

    async def _work(self, model: "ChatModel") -> None:
        while self._waiting:
            await asyncio.sleep(_GATHER_SECONDS)
            wanted = [(request, reply) for request, reply in self._waiting if not reply.done()]
            batch, self._waiting = wanted[: self._batch_size], wanted[self._batch_size :]
            if batch:
                await self._run(model, batch)

    async def _run(self, model: "ChatModel", batch: list[tuple[Request, asyncio.Future[Reply]]]) -> None:
        loop = asyncio.get_running_loop()

        def settle(row: int, reply: Reply) -> None:
            if not batch[row][1].done():
                batch[row][1].set_result(reply)

        def deliver(row: int, reply: Reply) -> None:
            loop.call_soon_threadsafe(settle, row, reply)

        try:
            await loop.run_in_executor(self._thread, model.generate, [request for request, _ in batch], deliver)
        except Exception as error:
            for _, reply in batch:
                if not reply.done():
                    reply.set_exception(error)
