"""A4, `tools`: a conversation in which the model may call tools, natively or in plain text."""

import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import count

import msgspec

from ipm.agents.ladder.context import LadderContext
from ipm.agents.ladder.prompts import Prompts, fill
from ipm.agents.ladder.think import find_marker
from ipm.answers.thinking import strip_thinking
from ipm.core.asking import opening_messages
from ipm.core.caps import CapReached
from ipm.core.messages import Message, Reply, ToolCall, ToolSpec
from ipm.core.tool import ToolResult
from ipm.tasks.statement import Content
from ipm.tasks.task import Task

_TEXT_CALL = re.compile(r"<tool_call>(.*?)(?:</tool_call>|\Z)", re.S)


@dataclass(frozen=True, slots=True)
class Conversation:
    reply: Reply  # the model's last
    uses: Sequence[tuple[ToolCall, ToolResult]] = ()
    capped: bool = False


def tools_instruction(context: LadderContext) -> str:
    """Under the native protocol, the request itself lists the tools."""
    prompts = context.config.prompts
    return prompts.native_tools if context.native_tools else describe_tools(context.tools, prompts)


def describe_tools(tools: Iterable[ToolSpec], prompts: Prompts) -> str:
    lines = (
        f"- {tool.name}, with arguments {json.dumps(dict.fromkeys(tool.parameters.get('properties', ()), '...'))}: "
        f"{tool.description}"
        for tool in tools
    )
    return fill(prompts.text_tools, tools="\n".join(lines))


@lru_cache(256)
def arguments_text(call: ToolCall) -> str:
    """The values alone, as a reader would want them: a program has its line breaks back."""
    try:
        text = "\n".join(map(str, json.loads(call.arguments, strict=False).values()))
    except (ValueError, AttributeError, RecursionError):
        return call.arguments
    return text.encode(errors="replace").decode()


async def converse(
    task: Task,
    context: LadderContext,
    prompt: Content,
    reminder: str,
    *,
    role: str,
    sample: int,
    think: bool,
    sampled: bool = False,
) -> Conversation:
    """Ask, and run the tools asked for, until the model answers. `reminder` follows each turn's last result.

    It is not a message of its own, since some models' servers refuse a user's turn straight after a tool's.
    """
    messages = [*opening_messages(task), Message("user", prompt)]
    uses: list[tuple[ToolCall, ToolResult]] = []
    last_words: Reply | None = None
    for step in count():
        try:
            reply = await context.ask(
                messages, role=role, sample=sample, step=step, think=think, tools=True, sampled=sampled
            )
        except CapReached:
            if last_words is None:
                raise
            break
        calls = _calls(reply, context)
        if not calls:
            return Conversation(reply, uses)
        last_words = Reply(_TEXT_CALL.sub("", reply.text))
        if not context.has_tool_calls_left(role, sample):
            break
        outputs = []
        for call in calls:
            try:
                result = await context.use_tool(call.name, call.arguments, role=role, sample=sample, step=step)
                uses.append((call, result))
                outputs.append(result.output)
            except CapReached:
                outputs.append("Not run.")
        if not context.has_tool_calls_left(role, sample):
            outputs[-1] += f"\n\n{context.config.prompts.tools_spent}"
        if reminder:
            outputs[-1] += f"\n\n{reminder}"
        messages += _turn(context, reply, outputs)
    assert last_words
    if uses and all(result.malformed for _, result in uses):
        last_words = msgspec.structs.replace(last_words, finish="bad_tool_call")
    return Conversation(last_words, uses, capped=True)


def _turn(context: LadderContext, reply: Reply, outputs: list[str]) -> list[Message]:
    if context.native_tools:
        asked = Message("assistant", reply.text, tool_calls=reply.tool_calls, opaque=reply.opaque)
        pairs = zip(reply.tool_calls, outputs, strict=True)
        return [asked, *(Message("tool", output, tool_call_id=call.id) for call, output in pairs)]
    # Whatever follows the calls was written without their results.
    visible = strip_thinking(reply.text)
    last_call = list(_TEXT_CALL.finditer(visible))[len(outputs) - 1]
    told = "\n\n".join(fill(context.config.prompts.tool_result, result=output) for output in outputs)
    return [Message("assistant", visible[: last_call.end()]), Message("user", told)]


def _calls(reply: Reply, context: LadderContext) -> tuple[ToolCall, ...]:
    if context.native_tools or reply.finish not in ("stop", "cut_off"):
        return reply.tool_calls if reply.finish == "stop" else ()
    visible = strip_thinking(reply.text)
    if reply.finish == "cut_off":  # the model ran on past its calls; those that it closed are whole
        visible = visible.rpartition("</tool_call>")[0]
    answer = find_marker(visible, context.config.prompts.marker)
    matches = _TEXT_CALL.finditer(visible)
    return tuple(_text_call(match[1]) for match in matches if answer is None or match.start() < answer.start())


def _text_call(text: str) -> ToolCall:
    """A call that cannot be read keeps its text and names no tool, so the model is told what went wrong."""
    try:
        call = json.loads(text, strict=False)
        arguments = call["arguments"]
        written = arguments if isinstance(arguments, str) else json.dumps(arguments)
        return ToolCall("", str(call["name"]).encode().decode(), written.encode().decode())
    except (ValueError, KeyError, TypeError, RecursionError):
        return ToolCall("", "", text)
