"""A model played from a script. It matches on what a call is, never on the rung, and its results are SYNTHETIC."""

import json
import re
from collections import defaultdict
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator

from ipm.core.messages import Finish, Reply, Request, ToolCall, Usage
from ipm.core.provider import Call, ProviderConfig, Traits
from ipm.files import Document, read_document
from ipm.tasks.statement import text_of

UNSCRIPTED = "The script has no reply for this call."
_CHARACTERS_A_TOKEN = 4

_as_list = BeforeValidator(lambda value: value if isinstance(value, list) else [value])


class ScriptedTool(Document):
    name: str
    arguments: dict[str, Any]


class Rule(Document):
    """The first rule whose conditions all hold gives the reply. A condition that is left out always holds."""

    task: Annotated[frozenset[str], _as_list] = frozenset()
    role: Annotated[frozenset[str], _as_list] = frozenset()
    sample: Annotated[frozenset[int], _as_list] = frozenset()
    repeat: Annotated[frozenset[int], _as_list] = frozenset()
    step: Annotated[frozenset[int], _as_list] = frozenset()
    think: bool | None = None
    tools: bool | None = None
    sees: str | None = None  # text that the request's last message must hold
    knows: Annotated[tuple[str, ...], _as_list] = ()  # texts that any of its messages must hold

    # In `sees` and `reply`, {{NAME}} is one of the task's answers. In `reply`, {{#NAME}} is the number under which
    # a verifier was shown that answer, and {{tool}} is the first line of the last tool result.
    reply: str = ""
    tool: ScriptedTool | None = None
    finish: Finish = "stop"
    refusal: str | None = None

    def matches(self, call: Call) -> bool:
        sets = ((self.role, call.role), (self.sample, call.sample), (self.repeat, call.repeat), (self.step, call.step))
        return (
            all(not allowed or value in allowed for allowed, value in sets)
            and self.think in (None, call.think)
            and self.tools in (None, call.tools)
        )


class Script(Document):
    format_version: Literal[1] = 1
    canary: str | None = None
    answers: dict[str, dict[str, str]] = {}  # by task, then by name
    rules: tuple[Rule, ...] = ()


class ScriptedProvider:
    def __init__(self, config: ProviderConfig) -> None:
        self._script = read_document(Script, config.script) if config.script else Script()
        # By task, so that a script for many tasks is not searched whole on each call.
        self._rules: defaultdict[str | None, list[tuple[int, Rule]]] = defaultdict(list)
        for position, rule in enumerate(self._script.rules):
            for task in rule.task or [None]:
                self._rules[task].append((position, rule))

    async def describe(self) -> Traits:
        return Traits(native_tools=True, needs_preflight=False, synthetic=True)

    async def uncarried(self, request: Request) -> tuple[str, ...]:
        """No field changes what a script says, so none is refused."""
        return ()

    async def complete(self, request: Request, call: Call) -> Reply:
        task = call.task.id if call.task else ""
        answers, last = self._script.answers.get(task, {}), text_of(request.messages[-1].content)
        rules = (rule for _, rule in sorted(self._rules[task] + self._rules[None], key=lambda pair: pair[0]))
        fitting = (rule for rule in rules if rule.matches(call) and _filled(rule.sees or "", answers, last) in last)
        rule = next((rule for rule in fitting if _is_told(request, rule.knows)), None) or Rule(reply=UNSCRIPTED)
        text, finish = _filled(rule.reply, answers, last), rule.finish
        tool_calls: tuple[ToolCall, ...] = ()
        if rule.tool and request.tools:
            tool_calls = (ToolCall(f"call_{call.step}", rule.tool.name, json.dumps(rule.tool.arguments)),)
        elif rule.tool:
            text += f"<tool_call>{rule.tool.model_dump_json()}</tool_call>"
        for word in filter(None, request.stop):
            text = text.partition(word)[0]
        if _tokens(text) > request.max_tokens:
            text, finish = text[: request.max_tokens * _CHARACTERS_A_TOKEN], "cut_off"
        sent = [text_of(message.content) for message in request.messages] + [tool.description for tool in request.tools]
        usage = Usage(sum(map(_tokens, sent)), _tokens(text + "".join(tool.arguments for tool in tool_calls)))
        return Reply(text, finish, usage, tool_calls, refusal=rule.refusal, model="scripted")

    async def close(self) -> None:
        pass


def _is_told(request: Request, texts: tuple[str, ...]) -> bool:
    return all(any(text in text_of(message.content) for message in request.messages) for text in texts)


def _tokens(text: str) -> int:
    return -(-len(text) // _CHARACTERS_A_TOKEN)


def _filled(template: str, answers: dict[str, str], last_message: str) -> str:
    def value(match: re.Match[str]) -> str:
        if match[2] == "tool":
            return last_message.removeprefix("Tool result:\n").partition("\n")[0]
        if match[2] not in answers:
            return match[0]
        if not match[1]:
            return answers[match[2]]
        shown = re.search(rf"^Answer (\d+):\n{re.escape(answers[match[2]].strip())}$", last_message, re.M)
        return shown[1] if shown else "none"

    return re.sub(r"\{\{(#?)(\w+)\}\}", value, template)
