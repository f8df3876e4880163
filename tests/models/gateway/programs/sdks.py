"""One agent with a tool on each API of the two SDKs: sdks.py chat|responses|anthropic [stream]."""

import json
import sys

SCHEMA = {"type": "object", "properties": {"topic": {"type": "string"}}, "required": ["topic"]}
SYSTEM, MODEL = "Be brief.", "their-model"


def lookup(topic):
    return "1"


def chat(client, question, stream):
    messages = [{"role": "system", "content": SYSTEM}, {"role": "user", "content": question}]
    tools = [{"type": "function", "function": {"name": "lookup", "parameters": SCHEMA}}]
    while True:
        if stream:
            text, calls = "", {}
            for chunk in client.chat.completions.create(model=MODEL, messages=messages, tools=tools, stream=True):
                text += chunk.choices[0].delta.content or ""
                for piece in chunk.choices[0].delta.tool_calls or ():
                    blank = {
                        "id": piece.id,
                        "type": "function",
                        "function": {"name": piece.function.name, "arguments": ""},
                    }
                    calls.setdefault(piece.index, blank)["function"]["arguments"] += piece.function.arguments or ""
            calls = list(calls.values())
        else:
            said = client.chat.completions.create(model=MODEL, messages=messages, tools=tools).choices[0].message
            text, calls = said.content, [call.model_dump() for call in said.tool_calls or ()]
        if not calls:
            return text
        messages.append({"role": "assistant", "content": text, "tool_calls": calls})
        for call in calls:
            result = lookup(**json.loads(call["function"]["arguments"]))
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": result})


def responses(client, question, stream):
    items = [{"role": "user", "content": question}]
    tools = [{"type": "function", "name": "lookup", "parameters": SCHEMA}]
    while True:
        asked = {"model": MODEL, "instructions": SYSTEM, "input": items, "tools": tools}
        if stream:
            with client.responses.stream(**asked) as events:
                text = "".join(event.delta for event in events if event.type == "response.output_text.delta")
                response = events.get_final_response()
        else:
            response = client.responses.create(**asked)
            text = response.output_text
        if not (calls := [item for item in response.output if item.type == "function_call"]):
            return text
        items += response.output
        for call in calls:
            result = lookup(**json.loads(call.arguments))
            items.append({"type": "function_call_output", "call_id": call.call_id, "output": result})


def anthropic(client, question, stream):
    messages = [{"role": "user", "content": question}]
    tools = [{"name": "lookup", "input_schema": SCHEMA}]
    while True:
        asked = {"model": MODEL, "system": SYSTEM, "messages": messages, "tools": tools, "max_tokens": 200}
        if stream:
            with client.messages.stream(**asked) as events:
                text, message = "".join(events.text_stream), events.get_final_message()
        else:
            message = client.messages.create(**asked)
            text = "".join(block.text for block in message.content if block.type == "text")
        if message.stop_reason != "tool_use":
            return text
        uses = [block for block in message.content if block.type == "tool_use"]
        results = [{"type": "tool_result", "tool_use_id": use.id, "content": lookup(**use.input)} for use in uses]
        messages += [{"role": "assistant", "content": message.content}, {"role": "user", "content": results}]


if __name__ == "__main__":
    if sys.argv[1] == "anthropic":
        from anthropic import Anthropic as Client
    else:
        from openai import OpenAI as Client
    print(globals()[sys.argv[1]](Client(), sys.stdin.read(), "stream" in sys.argv))
