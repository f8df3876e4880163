"""`--dry-run`: the least and the most that a run can send."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from ipm.agents.rungs import Rung
from ipm.core.messages import Usage
from ipm.engine.caps import most_calls, most_loop_calls
from ipm.engine.design import Design
from ipm.engine.effects import VERIFIER_ROLES
from ipm.engine.models import price_lists
from ipm.engine.toolbox import MAX_OUTPUT_CHARACTERS
from ipm.experiment.settings import Settings
from ipm.files import FORMAT_VERSION
from ipm.tasks.statement import statement, text_of

_MOST_CHARACTERS_A_TOKEN = 8
_INSTRUCTION_TOKENS, _IMAGE_TOKENS = 1000, 1600


@dataclass(frozen=True)
class _Call:
    """A call that one unit may send. Equal calls are shared."""

    name: tuple[object, ...]
    role: str
    reply_tokens: int = 0  # at most
    carried_tokens: int = 0  # of earlier replies and tool results in its prompt, at most


def estimate(design: Design) -> dict[str, Any]:
    settings = design.settings
    prices = dict(zip(("subject", "verifier"), price_lists(settings, design.operation), strict=True))
    units, least_prompt, most_prompt = 0, 0, 0
    for work in design.units():
        content = statement(work.task)
        text = text_of(content)
        images = 0 if isinstance(content, str) else sum(not isinstance(part, str) for part in content)
        units += 1
        least_prompt += len(text) // _MOST_CHARACTERS_A_TOKEN
        most_prompt += len(text.encode()) + _INSTRUCTION_TOKENS + images * _IMAGE_TOKENS

    def totals(calls: set[_Call], prompt: int, extra: list[tuple[str, int, int]]) -> dict[str, Any]:
        rows = [(call.role, prompt + call.carried_tokens * units, call.reply_tokens * units) for call in calls] + extra
        usd: float | None = 0.0
        for role, tokens_in, tokens_out in sorted(rows):
            known = prices["verifier" if role in VERIFIER_ROLES else "subject"]
            # Priced a call at a time, since some price lists charge more for long prompts.
            each = known.listed(Usage(tokens_in // units, -(-tokens_out // units))) if known else None
            usd = None if usd is None or each is None else usd + each * units
        tokens = sum(tokens_in + tokens_out for _, tokens_in, tokens_out in rows)
        return {"calls": len(calls) * units + len(extra), "tokens": tokens, "usd": usd}

    preflight_roles = ["answer"] * (1 + design.has_tools + bool(settings.sample_temperature))
    preflight_roles += ["verify"] * bool(settings.verifier_model)
    preflight = [(role, _INSTRUCTION_TOKENS, design.largest_reply) for role in preflight_roles]
    least = totals({call for rung in design.rungs for call in _least(rung, settings)}, least_prompt, [])
    most = totals({call for rung in design.rungs for call in _most(rung, settings)}, most_prompt, preflight)
    ranges = {axis: {"least": least[axis], "most": most[axis]} for axis in least}
    return {"format_version": FORMAT_VERSION, "trials": design.trials, **ranges}


def _least(rung: Rung, settings: Settings) -> Iterator[_Call]:
    """Every candidate agrees, no tool is used, and the first check accepts."""
    on = rung.components
    if on is None:
        return
    scope = (None if settings.share else rung.name, "think" in on)
    for sample in range(settings.scaffold.samples if "sample" in on else 1):
        yield _Call((*scope, "tools" in on, sample), "answer")
    if "loop" in on:
        yield _Call(scope, "check")


def _most(rung: Rung, settings: Settings) -> Iterator[_Call]:
    """Every cap is reached, and every reply fills its token limit."""
    config, on = settings.scaffold, rung.components
    reply = settings.max_tokens * (2 if on is None or "think" in on else 1)
    turn = reply + MAX_OUTPUT_CHARACTERS
    if on is None:
        for number in range(most_calls(None, config)[0]):
            yield _Call((rung.name, number), "answer", reply, number * turn)
        return
    scope = (None if settings.share else rung.name, "think" in on, "tools" in on)
    for sample in range(config.samples if "sample" in on else 1):
        for step in range(1 + ("tools" in on) * config.caps.candidate_tool_calls):
            yield _Call((*scope, sample, step), "answer", reply, step * turn)
    if "verify" in on and "sample" in on:
        yield _Call(scope, "verify", reply, config.samples * reply)
    loop_calls = most_loop_calls(on, config)
    checks = min(loop_calls, 1 + config.caps.loop_cycles)
    for number in range(loop_calls):
        role, carried = (
            ("check", reply) if number < checks else ("act", (number + 1) * (turn if "tools" in on else reply))
        )
        yield _Call((rung.name, number), role, reply, carried)
