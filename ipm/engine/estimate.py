"""`--dry-run`: the least and the most that a run can send."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from ipm.core.asking import opening_messages
from ipm.core.caps import Caps, Foreseen
from ipm.core.messages import Usage
from ipm.core.rung import RungInfo
from ipm.designs import control
from ipm.designs.arrangement import CONTROL
from ipm.engine.sending.models import price_lists
from ipm.engine.setup import Setup
from ipm.errors import InputError
from ipm.experiment.settings import VERIFIER_ROLES
from ipm.files import FORMAT_VERSION
from ipm.tasks.statement import statement, text_of

_AXES = ("calls", "tokens", "usd")
_MOST_CHARACTERS_A_TOKEN = 8
_INSTRUCTION_TOKENS, _IMAGE_TOKENS = 1000, 1600


def estimate(setup: Setup) -> dict[str, Any]:
    """A control has at least one sample, and at most as many as there can be."""
    if setup.settings.seeks_parts:
        raise InputError("--parts auto needs a real trial to find the rungs; for --dry-run, name the parts")
    asked = setup.opening.units_of
    least = _estimate(setup, [rung for rung in setup.rungs if not asked or rung.name in asked])
    if setup.settings.design:  # nothing bounds what it may ask for later
        return least | {axis: least[axis] | {"most": None} for axis in _AXES}
    if CONTROL not in setup.opening.waiting:
        return least
    largest = setup.lineup.of_control(CONTROL, control.largest(setup.settings))
    most = _estimate(setup, [largest if rung.control else rung for rung in setup.rungs])
    return least | {axis: least[axis] | {"most": most[axis]["most"]} for axis in _AXES}


def _estimate(setup: Setup, rungs: Sequence[RungInfo]) -> dict[str, Any]:
    settings, schedule = setup.settings, setup.schedule()
    prices = price_lists(settings, setup.operation)
    units, least_prompt, most_prompt = 0, 0, 0
    for task in (task for task in setup.tasks if schedule.rungs(task.id)):
        for posed in (each.pose(task, settings) for each in setup.opening.variants if each.applies_to(task)):
            content, repeats = statement(posed), len({unit[2] for unit in schedule.units(task)})
            text = "".join(text_of(message.content) for message in opening_messages(posed)) + text_of(content)
            images = 0 if isinstance(content, str) else sum(not isinstance(part, str) for part in content)
            units += repeats
            least_prompt += repeats * (len(text) // _MOST_CHARACTERS_A_TOKEN)
            most_prompt += repeats * (len(text.encode()) + _INSTRUCTION_TOKENS + images * _IMAGE_TOKENS)

    def totals(
        foresee: Callable[[Caps], Iterator[Foreseen]], prompt: int, extra: list[tuple[str, int, int]]
    ) -> dict[str, Any]:
        distinct = {
            (None if call.shared and settings.share else rung.name, call)
            for rung in map(setup.lineup.runnable, rungs)
            for call in foresee(rung.caps)
        }
        calls = [call for _, call in distinct]
        rows = [(call.role, prompt + call.carried_tokens * units, call.reply_tokens * units) for call in calls] + extra
        usd: float | None = 0.0
        for role, tokens_in, tokens_out in sorted(rows):
            known = prices[settings.model_for(role)]
            # Priced a call at a time, since some price lists charge more for long prompts.
            each = known.listed(Usage(tokens_in // units, -(-tokens_out // units))) if known else None
            usd = None if usd is None or each is None else usd + each * units
        tokens = sum(tokens_in + tokens_out for _, tokens_in, tokens_out in rows)
        return {"calls": len(calls) * units + len(extra), "tokens": tokens, "usd": usd}

    # The preflight makes one plain call, and one more for each of these that the run has.
    tried = {
        "answer": (True, setup.tools, settings.sample_temperature, settings.params),
        VERIFIER_ROLES[0]: (settings.verifier_model, settings.verifier_params),
    }
    preflight_roles = [role for role, features in tried.items() for feature in features if feature]
    preflight = [(role, _INSTRUCTION_TOKENS, setup.largest_reply) for role in preflight_roles]
    least = totals(lambda caps: caps.least(), least_prompt, [])
    most = totals(lambda caps: caps.most(settings.reply_limit()), most_prompt, preflight)
    ranges = {axis: {"least": least[axis], "most": most[axis]} for axis in least}
    return {"format_version": FORMAT_VERSION, "trials": schedule.trials, **ranges}
