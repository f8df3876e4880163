"""A reply in the words of each API, whole and as a stream. Nothing here comes from ipm, so that it can check ipm."""

import json


def _pieces(text):
    size = max(3, len(text) // 8)
    return [text[start : start + size] for start in range(0, len(text), size)]


def _calls(said, first_id):
    return [(f"call_{number}", *call) for number, call in enumerate(said.tool_calls, first_id)]


def chat(said, tokens_in, tokens_out, first_id=0):
    message = {"role": "assistant", "content": said.text}
    if said.reasoning:
        message["reasoning_content"] = said.reasoning
    if said.tool_calls:
        message["tool_calls"] = [
            {"id": call_id, "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}
            for call_id, name, arguments in _calls(said, first_id)
        ]
    stop = "tool_calls" if said.tool_calls else "stop"
    finish = {"stop": stop, "cut_off": "length", "filtered": "content_filter"}[said.finish]
    usage = {
        "prompt_tokens": tokens_in,
        "completion_tokens": tokens_out,
        "total_tokens": tokens_in + tokens_out,
        "prompt_tokens_details": {"cached_tokens": said.cached},
    }
    choice = {"index": 0, "message": message, "finish_reason": finish}
    return {"id": "chatcmpl-1", "object": "chat.completion", "created": 1, "choices": [choice]}, usage


def chat_events(body, asked):
    head = {name: body[name] for name in body if name != "usage"} | {"object": "chat.completion.chunk"}
    (choice,) = body["choices"]
    message = choice["message"]
    deltas = [{"role": "assistant", "content": ""}]
    deltas += [{name: piece} for name in ("reasoning_content", "content") for piece in _pieces(message.get(name, ""))]
    for index, call in enumerate(message.get("tool_calls", ())):
        deltas.append({"tool_calls": [call | {"index": index, "function": call["function"] | {"arguments": ""}}]})
        pieces = _pieces(call["function"]["arguments"])
        deltas += [{"tool_calls": [{"index": index, "function": {"arguments": piece}}]} for piece in pieces]
    for delta, finish in [*((delta, None) for delta in deltas), ({}, choice["finish_reason"])]:
        yield None, head | {"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]}
    if "usage" in body and (asked.get("stream_options") or {}).get("include_usage"):
        yield None, head | {"choices": [], "usage": body["usage"]}
    yield None, b"[DONE]"


def responses(said, tokens_in, tokens_out, first_id=0):
    items = []
    if said.reasoning:
        summary = [{"type": "summary_text", "text": said.reasoning}]
        items.append({"type": "reasoning", "id": "rs_1", "summary": summary, "encrypted_content": "sealed"})
    if said.text:
        content = [{"type": "output_text", "text": said.text, "annotations": []}]
        items.append({"type": "message", "id": "msg_1", "role": "assistant", "status": "completed", "content": content})
    for call_id, name, arguments in _calls(said, first_id):
        call = {"id": f"fc_{call_id}", "call_id": call_id, "name": name, "arguments": json.dumps(arguments)}
        items.append({"type": "function_call", "status": "completed", **call})
    reason = {"stop": None, "cut_off": "max_output_tokens", "filtered": "content_filter"}[said.finish]
    usage = {
        "input_tokens": tokens_in,
        "input_tokens_details": {"cached_tokens": said.cached, "cache_write_tokens": 0},
        "output_tokens": tokens_out,
        "output_tokens_details": {"reasoning_tokens": 0},
        "total_tokens": tokens_in + tokens_out,
    }
    body = {"id": "resp_1", "object": "response", "created_at": 1, "output": items, "error": None}
    body |= {"status": "incomplete" if reason else "completed", "incomplete_details": reason and {"reason": reason}}
    return body | {"parallel_tool_calls": True, "tool_choice": "auto", "tools": []}, usage


def responses_events(body, asked):
    begun = body | {"status": "in_progress", "output": [], "usage": None, "incomplete_details": None}
    events = [("created", {"response": begun}), ("in_progress", {"response": begun})]
    for index, item in enumerate(body["output"]):
        at = {"output_index": index, "item_id": item["id"]}
        blank = {"message": {"content": []}, "function_call": {"arguments": ""}, "reasoning": {"summary": []}}
        events.append(("output_item.added", {"output_index": index, "item": item | blank[item["type"]]}))
        if item["type"] == "message":
            (part,) = item["content"]
            at["content_index"] = 0
            events.append(("content_part.added", at | {"part": part | {"text": ""}}))
            events += [("output_text.delta", at | {"delta": piece, "logprobs": []}) for piece in _pieces(part["text"])]
            events.append(("output_text.done", at | {"text": part["text"], "logprobs": []}))
            events.append(("content_part.done", at | {"part": part}))
        elif item["type"] == "function_call":
            events += [("function_call_arguments.delta", at | {"delta": piece}) for piece in _pieces(item["arguments"])]
            events.append(("function_call_arguments.done", at | {"arguments": item["arguments"]}))
        events.append(("output_item.done", {"output_index": index, "item": item}))
    events.append((body["status"], {"response": body}))
    for number, (kind, fields) in enumerate(events):
        yield f"response.{kind}", {"type": f"response.{kind}", "sequence_number": number, **fields}


def anthropic(said, tokens_in, tokens_out, first_id=0):
    blocks = [{"type": "thinking", "thinking": said.reasoning, "signature": "signed"}] if said.reasoning else []
    blocks += [{"type": "text", "text": said.text}] if said.text else []
    blocks += [
        {"type": "tool_use", "id": call_id, "name": name, "input": arguments}
        for call_id, name, arguments in _calls(said, first_id)
    ]
    stop = "tool_use" if said.tool_calls else "end_turn"
    finish = {"stop": stop, "cut_off": "max_tokens", "filtered": "refusal"}[said.finish]
    usage = {
        "input_tokens": tokens_in - said.cached,
        "output_tokens": tokens_out,
        "cache_read_input_tokens": said.cached,
    }
    body = {"id": "msg_1", "type": "message", "role": "assistant", "content": blocks}
    return body | {"stop_reason": finish, "stop_sequence": None}, usage


def anthropic_events(body, asked):
    usage = body.get("usage", {})
    begun = body | {"content": [], "stop_reason": None, "usage": usage | {"output_tokens": 1}}
    events = [("message_start", {"message": begun}), ("ping", {})]
    for index, block in enumerate(body["content"]):
        kind = block["type"]
        if kind == "tool_use":
            blank = {"input": {}}
            deltas = [
                {"type": "input_json_delta", "partial_json": part} for part in _pieces(json.dumps(block["input"]))
            ]
        else:
            blank = {name: "" for name in block if name != "type"}
            deltas = [{"type": f"{kind}_delta", kind: piece} for piece in _pieces(block[kind])]
            deltas += [{"type": "signature_delta", "signature": block["signature"]}] if kind == "thinking" else []
        events.append(("content_block_start", {"index": index, "content_block": block | blank}))
        events += [("content_block_delta", {"index": index, "delta": delta}) for delta in deltas]
        events.append(("content_block_stop", {"index": index}))
    ending = {"stop_reason": body["stop_reason"], "stop_sequence": None}
    events.append(("message_delta", {"delta": ending, "usage": {"output_tokens": usage.get("output_tokens", 0)}}))
    for kind, fields in [*events, ("message_stop", {})]:
        yield kind, {"type": kind, **fields}


def gemini(said, tokens_in, tokens_out, first_id=0):
    parts = [{"text": said.reasoning, "thought": True}] if said.reasoning else []
    parts += [{"text": said.text}] if said.text else []
    parts += [
        {"functionCall": {"name": name, "args": args}, "thoughtSignature": "c2ln"} for name, args in said.tool_calls
    ]
    finish = {"stop": "STOP", "cut_off": "MAX_TOKENS", "filtered": "SAFETY"}[said.finish]
    usage = {"promptTokenCount": tokens_in, "candidatesTokenCount": tokens_out, "cachedContentTokenCount": said.cached}
    candidate = {"content": {"role": "model", "parts": parts}, "finishReason": finish}
    return {"candidates": [candidate], "responseId": f"r{first_id}"}, usage


def gemini_events(body, asked):
    (candidate,) = body["candidates"]
    parts = []
    for part in candidate["content"]["parts"]:
        parts += [part | {"text": piece} for piece in _pieces(part["text"])] if "text" in part else [part]
    for part in parts[:-1]:
        yield None, {"candidates": [{"content": {"role": "model", "parts": [part]}}]}
    yield None, body | {"candidates": [candidate | {"content": {"role": "model", "parts": parts[-1:]}}]}


BODIES = {"chat": chat, "responses": responses, "anthropic": anthropic, "gemini": gemini}
EVENTS = {"chat": chat_events, "responses": responses_events, "anthropic": anthropic_events, "gemini": gemini_events}
