"""A model's server that keeps a prompt cache and a bill, as the clouds do. It shares no code with ipm's own sums."""

import json
import re
from dataclasses import replace
from itertools import accumulate

from tests.support.server import Say

PRICE = "3,15,0.3"  # a write to Anthropic's cache costs 3.75
LEAST, BLOCK = 1024, 128


def tokens_of(text):
    return re.findall(r"\w{1,7}|[^\w\s]", text)


class Vendor:
    """A `reply` for `Server`. OpenAI's kind keeps every start. Anthropic's keeps what is marked, and bills for that.

    An entry is dropped once `lifetime` calls have passed it by, and every `misses`th call finds nothing. With
    `slow` as the server's delay, a call finds only what was there when it arrived.
    """

    def __init__(self, model, lifetime=float("inf"), misses=None):
        self.model, self.lifetime, self.misses = model, lifetime, misses
        self.bills = []  # of the calls about a task
        self._used, self._found, self._now = {}, {}, 0

    def slow(self, asked):
        self._found[id(asked)] = dict(self._used)
        return 0.3

    def __call__(self, asked):
        said = self.model(asked)
        said = Say(said) if isinstance(said, str) else said
        blocks = list(_blocks(asked.json))
        tokens = [token for text, _ in blocks for token in text]
        if asked.api == "anthropic":
            ends = list(accumulate(len(text) for text, _ in blocks))
            kept = [end for end, (_, is_marked) in zip(ends, blocks, strict=True) if is_marked and end >= LEAST]
            sought = [end for end in ends if end <= max(kept, default=0)]
        else:
            kept = sought = range(LEAST, len(tokens) + 1, BLOCK)
        self._now += 1
        names = {end: hash(tuple(tokens[:end])) for end in sought}
        found = self._found.pop(id(asked), self._used)
        alive = [end for end in sought if self._now - found.get(names[end], -float("inf")) < self.lifetime]
        read = 0 if self.misses and self._now % self.misses == 0 else max(alive, default=0)
        self._used |= {names[end]: self._now for end in (*kept, *alive)}
        written = max(kept, default=0) - read if asked.api == "anthropic" else 0
        fresh, out = len(tokens) - read - written, len(tokens_of(said.text + repr(said.tool_calls)))
        if "Question" in asked.text:
            self.bills.append((3 * fresh + 0.3 * read + 3.75 * written + 15 * out) / 1e6)
        usage = {"input_tokens": fresh, "output_tokens": out, "cache_read_input_tokens": read}
        extra = {"usage": usage | {"cache_creation_input_tokens": written}} if asked.api == "anthropic" else {}
        return replace(said, tokens_in=len(tokens), tokens_out=out, cached=read, extra=extra)


def _blocks(body):
    """Each block's tokens, and whether it is marked."""
    system = [{"role": "system", "content": body["system"]}] if body.get("system") else []
    for message in [{"role": "tools", "content": body.get("tools")}, *system, *body["messages"]]:
        content = message.get("content") or []
        blocks = [{"text": content}] if isinstance(content, str) else content
        for place, block in enumerate([*blocks, *message.get("tool_calls", ())]):
            text = block.get("text") or json.dumps({key: block[key] for key in block if key != "cache_control"})
            yield [message["role"]] * (place == 0) + tokens_of(text), "cache_control" in block
