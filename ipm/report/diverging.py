"""Two trials of one task, from the first point where they differ.

A comparison may be shared, so this shows no reference, no log, and nothing that the hidden tests printed.
"""

from collections.abc import Iterator
from itertools import takewhile

from ipm.analysis.moves import Move, Which
from ipm.core.messages import Message, ToolCall
from ipm.report.blocks import Event, Fork
from ipm.report.numbers import fixed
from ipm.report.transcripts import as_made
from ipm.store.records import ToolRecord
from ipm.store.units import Units
from ipm.tasks.statement import text_of

_LEAD_IN = 120  # characters before the first that differs
_LONGEST_TEXT = 4000
_MOST_EVENTS = 40  # on either side of the fork

Said = tuple[str, str]  # what it is, and its text


def fork(move: Move, names: tuple[str, str], before: list[Said], after: list[Said]) -> Fork:
    same = len(list(takewhile(lambda pair: pair[0] == pair[1], zip(before, after, strict=False))))
    rests = before[same:], after[same:]
    firsts = (rest[0][1] if rest else "" for rest in rests)
    alike = len(list(takewhile(lambda pair: pair[0] == pair[1], zip(*firsts, strict=False))))
    return Fork(
        move["task"],
        f"{fixed(move['before'])} to {fixed(move['after'])}",
        _events(before[:same], 0),
        [(name, _events(rest, alike)) for name, rest in zip(names, rests, strict=True)],
    )


def _events(said: list[Said], alike: int) -> list[Event]:
    """`alike` is how many characters the first shares with its counterpart."""
    events = []
    for place, (what, text) in enumerate(said):
        start = 0 if place else alike
        lead = ("..." if start > _LEAD_IN else "") + text[max(0, start - _LEAD_IN) : start]
        events.append(
            Event(what, lead, text[start : start + _LONGEST_TEXT] + "..." * (len(text) > start + _LONGEST_TEXT))
        )
    if len(events) > _MOST_EVENTS:
        events[_MOST_EVENTS - 1 : -1] = [
            Event("left out", "", f"{len(events) - _MOST_EVENTS:,} more, which the run's own page has")
        ]
    return events


def said(journal: Units, rung: str, which: Which) -> Iterator[Said]:
    """In order, and each once, though every request repeats the conversation so far."""
    recorded = journal.read((which["task"], which["variant"], which["repeat"]))
    trial = recorded.trials[rung].record
    seen: set[tuple[Said, ...]] = set()
    offered: list[str] = []
    reply: Said = ("", "")
    last_results: list[str] = []
    for call in as_made(trial, recorded.effects.values()):
        if isinstance(call, ToolRecord):
            last_results.append(call.output)
            if _tool_call(call.call) not in reply[1]:  # the agent's own code made it
                yield "tool call", _tool_call(call.call)
            yield "tool", call.output
            continue
        if (tools := [tool.name for tool in call.request.tools]) != offered:
            offered = tools
            yield "tools on offer", ", ".join(tools)
        so_far: tuple[Said, ...] = ()
        for message in call.request.messages:
            so_far += (line := _message(message),)
            if so_far not in seen and not (line[0] == "tool" and line[1] in last_results):
                yield line
            seen.add(so_far)
        reply = _message(Message("assistant", call.reply.text, tool_calls=call.reply.tool_calls))
        seen.add((*so_far, reply))
        last_results = []
        yield reply
    if text := trial.submissions[0].text:
        yield "submitted", text


def _message(message: Message) -> Said:
    return message.role, "\n".join(filter(None, [text_of(message.content), *map(_tool_call, message.tool_calls)]))


def _tool_call(call: ToolCall) -> str:
    return f"{call.name} {call.arguments}"
