"""Production logs as rows: OpenAI's requests and responses, Langfuse's exports and OpenTelemetry's spans."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from ipm.authoring.importers.chats import as_json, decoded, turns_of, words_of
from ipm.authoring.importers.items import are_objects, as_list
from ipm.authoring.importers.rows import BadRow, Rows, SourceRow
from ipm.errors import InputError
from ipm.text import plural

_TOOLS = 'You have these tools. To call one, reply with only {"tool": NAME, "arguments": {...}}.\n'
_NESTS = ("resourceSpans", "scopeSpans", "spans", "observations")
_OF_A_TRACE = {"traceId", "trace_id", "projectId", "attributes", *_NESTS}
_ENDINGS = ("finish_reason", "stop_reason", "status")
_CUT_SHORT = ("length", "max_tokens", "content_filter", "incomplete")


class _Call(NamedTuple):
    request: Any  # an API's body, or only its messages
    reply: Any
    trace: Any
    ending: Any = None  # where the log keeps it apart from the reply


def unpack_log(rows: Rows) -> bool:
    """If the rows are a log, leave one for each model call, with the recorded reply as its answer."""
    found: dict[SourceRow, list[_Call | None]] = {row: list(_calls(row.values)) for row in rows.good}
    if not (logged := [row.place for row in found if found[row]]):
        return False
    if sum(not found[row] and _OF_A_TRACE.isdisjoint(row.values) for row in found) > len(found) / 2:
        raise InputError(
            f"{rows.path}, {rows.at(logged)}: it is a logged model call, unlike most rows; import it apart"
        )
    if others := [row.place for row in found if not found[row]]:
        rows.warnings.append(rows.about(others, "left out, as no model call is there"))
    rows.good, rows.delimiter, left_out = [], None, []
    for number, (place, call) in enumerate(((row.place, call) for row in found for call in found[row] or [None]), 1):
        try:
            rows.good += [SourceRow(place, _row(call), number=number)] if call else []
        except BadRow as why:
            left_out.append((place, str(why).partition(";")[0]))
    if left_out and not rows.good:
        rows.faults += [(place, f"{why}; export the calls with their content") for place, why in left_out]
    elif left_out:
        reasons = ", or ".join(dict.fromkeys(why for _, why in left_out))
        rows.warnings.append(rows.about(dict(left_out), f"left out {plural(len(left_out), 'call')}, as {reasons}"))
    return True


def _calls(record: dict[str, Any]) -> Iterator[_Call]:
    for name in _NESTS:
        if inner := [each for each in as_list(record.get(name)) if isinstance(each, dict)]:
            yield from (call for each in inner for call in _calls(each))
            return
    trace = record.get("traceId") or record.get("trace_id")
    request, response = (_body(record.get(name) or record.get(f"{name}_body")) for name in ("request", "response"))
    output = decoded(record.get("output"))
    span = _plain(record.get("attributes"))
    if isinstance(span, dict) and any(name.startswith("gen_ai.") for name in span):
        names = ("system_instructions", "input.messages", "tool.definitions", "output.messages", "prompt", "completion")
        system, messages, tools, reply, *old = (decoded(span.get(f"gen_ai.{name}")) for name in names)
        if span.get("gen_ai.operation.name", "chat") in ("chat", "generate_content", "text_completion"):
            body = {"instructions": system, "messages": messages or old[0], "tools": tools}
            ending = decoded(span.get("gen_ai.response.finish_reasons"))
            yield _Call(body, as_list(reply or old[1])[:1], span.get("gen_ai.conversation.id") or trace, ending)
    elif isinstance(request, dict) or (isinstance(response, dict) and response.keys() & {"choices", "output"}):
        yield _Call(request or record, response, trace)
    elif record.keys() >= {"input", "output"} and (trace or "projectId" in record or _is_message(output)):
        is_call = str(record.get("type", "generation")).lower() == "generation"
        yield from [_Call(decoded(record["input"]), output, record.get("sessionId") or trace)] if is_call else []


def _row(call: _Call) -> dict[str, Any]:
    is_body = isinstance(call.request, dict) and call.request.keys() & {"messages", "input"}
    body, reply = call.request if is_body else {"messages": call.request}, call.reply
    asked = body.get("messages") or body.get("input")
    parts = [reply, *as_list(reply.get("choices") if isinstance(reply, dict) else reply)[:1]]
    endings = [part.get(name) for part in parts if isinstance(part, dict) for name in _ENDINGS]
    if any(str(ending).lower() in _CUT_SHORT for ending in (*endings, *as_list(call.ending)[:1])):
        raise BadRow("the reply was cut off")
    if isinstance(reply, dict) and isinstance(reply.get("choices"), list):
        reply = [choice.get("message") for choice in reply["choices"][:1] if isinstance(choice, dict)]
    elif isinstance(reply, dict) and not _is_message(reply):
        reply = None if reply.get("error") else reply.get("output") or as_json(reply)
    if not asked or not (answer := words_of(reply)).strip() or body.get("previous_response_id"):
        raise BadRow("the log lacks the call's messages or its reply")
    if not are_objects(asked):
        asked = [{"role": "user", "content": asked if isinstance(asked, str) else as_json(asked)}]
    turns = turns_of(asked)
    system = [words_of(body.get("instructions") or body.get("system"))]
    system += [turns.pop(0).content] if turns and turns[0].role == "system" else []
    if not turns or turns[-1].role != "user":
        raise BadRow("its messages do not end with a turn to be answered")
    if tools := as_list(body.get("tools")):
        system.append(
            _TOOLS + "\n".join(as_json(tool.get("function", tool)) for tool in tools if isinstance(tool, dict))
        )
    messages, group = [turn.model_dump() for turn in turns], call.trace and str(call.trace)
    return {"system": "\n\n".join(filter(None, system)), "messages": messages, "answer": answer, "group": group}


def _plain(value: Any) -> Any:
    """OpenTelemetry's typed values, and its lists of keys and values, as plain ones."""
    if isinstance(value, list) and value and all(isinstance(each, dict) and "key" in each for each in value):
        return {str(each["key"]): _plain(each.get("value")) for each in value}
    if isinstance(value, dict) and len(value) == 1 and (name := next(iter(value))).endswith(("Value", "values")):
        return _plain(value[name])
    return list(map(_plain, value)) if isinstance(value, list) else value


def _body(given: Any) -> Any:
    given = decoded(given)
    return decoded(given.get("body", given)) if isinstance(given, dict) else None


def _is_message(given: Any) -> bool:
    is_assistants = isinstance(given, dict) and given.get("role") == "assistant"
    return is_assistants and bool(given.keys() & {"content", "tool_calls"})
