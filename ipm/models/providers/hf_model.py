"""Loading a chat model with transformers, and generating a batch of replies."""

import threading
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jinja2
import torch
import transformers

from ipm.core.messages import Finish, Reply, Request, Usage
from ipm.core.provider import SetupFault
from ipm.models.wire import excerpt
from ipm.text import printable


class ChatModel:
    def __init__(self, name: str, params: Mapping[str, Any]) -> None:
        self._name = name
        self._label = printable(f"hf/{name}")
        self._template_options = params.get("chat_template_kwargs", {})
        self._stopped = threading.Event()
        device = params.get("device") or _best_device()
        source = {"revision": str(params.get("revision", "main")), "trust_remote_code": False}
        transformers.logging.disable_progress_bar()
        try:
            self._tokenizer = transformers.AutoTokenizer.from_pretrained(name, **source)
            if not self._tokenizer.chat_template:
                raise SetupFault(f"{self._label} has no chat template; name its chat or instruct version")
            dtype = params.get("dtype", "float32" if device == "cpu" else "auto")  # most CPUs are slow at 16 bits
            self._model = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=dtype, **source).to(device)
        except SetupFault:
            raise
        except Exception as error:  # the hub, the file formats and the devices each have errors of their own
            if "trust_remote_code" in str(error):
                raise SetupFault(f"{self._label} needs its own code, which ipm never runs; serve it instead") from None
            raise SetupFault(
                f"{self._label} could not be loaded ({excerpt(str(error), 200)}); "
                "check the name, the network, HF_TOKEN for a gated model, and each --param"
            ) from None
        ends = self._model.generation_config.eos_token_id
        self._ends = {*(ends if isinstance(ends, list) else [ends]), self._tokenizer.eos_token_id} - {None}
        if not self._ends:
            raise SetupFault(f"{self._label} has no token that ends a reply; name its chat or instruct version")
        # The model's own sampling settings and penalties would make "temperature 0" mean something else.
        own = self._model.generation_config
        self._default_temperature = (own.temperature or 1.0) if own.do_sample else 0.0
        self._model.generation_config = transformers.GenerationConfig(
            do_sample=False, eos_token_id=sorted(self._ends), pad_token_id=min(self._ends)
        )
        config = self._model.config
        self.context_tokens: int | None = getattr(config.get_text_config(), "max_position_embeddings", None)
        self._revision: str | None = getattr(config, "_commit_hash", None)

    def stop(self) -> None:
        self._stopped.set()

    def generate(self, requests: Sequence[Request], deliver: Callable[[int, Reply], None]) -> None:
        """Hands over each reply as soon as it ends, with the number of its request."""
        rows = []
        for number, request in enumerate(requests):
            prompt = self._prompt(request)
            limit = request.max_tokens
            if self.context_tokens:
                limit = min(limit, self.context_tokens - len(prompt))
            temperature = self._default_temperature if request.temperature is None else request.temperature
            if limit > 0:
                rows.append(_Row(number, prompt, limit, temperature, request.seed))
            else:
                deliver(number, Reply("", "over_context", Usage(len(prompt), 0)))
        fits = not rows or max(len(row.prompt) for row in rows) + max(row.limit for row in rows) <= (
            self.context_tokens or float("inf")
        )
        # A finished row goes on being fed until the last one ends, and must not run past the model's positions.
        for batch in [rows] if fits else [[row] for row in rows]:
            if batch:
                self._run(batch, deliver)

    def _prompt(self, request: Request) -> list[int]:
        messages = [{"role": message.role, "content": message.content} for message in request.messages]
        try:
            text = self._tokenizer.apply_chat_template(
                messages, add_generation_prompt=True, tokenize=False, **self._template_options
            )
        except (jinja2.TemplateError, TypeError) as error:
            raise SetupFault(
                f"the chat template of {self._label} refused the messages ({excerpt(str(error))}); "
                "check --param chat_template_kwargs, or use another model"
            ) from None
        return list(self._tokenizer.encode(text, add_special_tokens=False, verbose=False))

    def _run(self, rows: list["_Row"], deliver: Callable[[int, Reply], None]) -> None:
        width = max(len(row.prompt) for row in rows)
        device = self._model.device

        def sample(_: Any, scores: Any) -> Any:
            """Each row draws from its own seed, so its reply doesn't depend on its neighbours."""
            for index, row in enumerate(rows):
                if row.temperature and not row.done:
                    chances = torch.softmax(scores[index].float() / row.temperature, -1).cpu()
                    scores[index, int(torch.multinomial(chances, 1, generator=row.dice))] = float("inf")
            return scores

        def finished(tokens: Any, *_: Any, **__: Any) -> Any:
            for index, (row, last) in enumerate(zip(rows, tokens[:, -1].tolist(), strict=True)):
                if not row.done and (last in self._ends or tokens.shape[1] - width >= row.limit):
                    row.done = True
                    deliver(row.number, self._reply(row, tokens[index, width:].tolist()))
            return torch.tensor([row.done or self._stopped.is_set() for row in rows], device=device)

        padded = [[min(self._ends)] * (width - len(row.prompt)) + row.prompt for row in rows]
        mask = [[0] * (width - len(row.prompt)) + [1] * len(row.prompt) for row in rows]
        try:
            self._model.generate(
                input_ids=torch.tensor(padded, device=device),
                attention_mask=torch.tensor(mask, device=device),
                max_new_tokens=max(row.limit for row in rows),
                logits_processor=transformers.LogitsProcessorList([sample]),
                stopping_criteria=transformers.StoppingCriteriaList([finished]),
            )
        except RuntimeError as error:
            raise SetupFault(
                f"{self._label} failed ({excerpt(str(error), 200)}); if memory ran out, lower --concurrency"
            ) from None

    def _reply(self, row: "_Row", tokens: list[int]) -> Reply:
        finish: Finish = "stop" if tokens[-1] in self._ends else "cut_off"
        text = self._tokenizer.decode(
            tokens[:-1] if finish == "stop" else tokens, skip_special_tokens=True, clean_up_tokenization_spaces=False
        )
        reasoning = None
        if "</think>" in text:  # as the servers do, so that a model scores the same either way
            reasoning, _, text = text.removeprefix("<think>").partition("</think>")
            text = text.lstrip()
        elif text.startswith("<think>") or self._tokenizer.decode(row.prompt[-4:]).rstrip().endswith("<think>"):
            reasoning, text = text.removeprefix("<think>"), ""
        usage = Usage(len(row.prompt), len(tokens))
        return Reply(text, finish, usage, reasoning=reasoning, model=self._name, fingerprint=self._revision)


class _Row:
    def __init__(self, number: int, prompt: list[int], limit: int, temperature: float, seed: int | None) -> None:
        self.number, self.prompt, self.limit, self.temperature = number, prompt, limit, temperature
        self.done = False
        self.dice = torch.Generator()
        if seed is None:
            self.dice.seed()
        else:
            self.dice.manual_seed(seed)


def _best_device() -> str:
    if torch.cuda.is_available():
        return "cuda"
    return "mps" if torch.backends.mps.is_available() else "cpu"
