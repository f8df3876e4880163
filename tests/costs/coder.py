"""A program that sends what a terminal coding agent does: tools, a long system prompt, and a growing conversation."""

import json
import os
import socket
import sys
import time
from pathlib import Path

API, PARTS = sys.argv[1], os.environ["IPM_PARTS"].split(",")
MARK = {"cache_control": {"type": "ephemeral"}}
SCHEMA = {"type": "object", "properties": {"path": {"type": "string", "description": "Where, from the root. " * 20}}}
TOOLS = ("read", "bash", "edit", "write")
if "late" in sys.argv and "notes" not in PARTS:
    time.sleep(0.5)


def post(path, body):
    port, content = int(os.environ["OPENAI_BASE_URL"].split(":")[2].removesuffix("/v1")), json.dumps(body)
    head = f"Authorization: Bearer {os.environ['OPENAI_API_KEY']}\r\nContent-Length: {len(content)}"
    with socket.create_connection(("127.0.0.1", port)) as connection:
        connection.sendall(f"POST /v1/{path} HTTP/1.0\r\n{head}\r\n\r\n{content}".encode())
        return json.loads(connection.makefile().read().partition("\n\n")[2])


def result(turn):
    return "".join(f"{line}: value_{turn} = compute({line}, {turn});\n" for line in range(25))


def chat(system, messages):
    tools = [{"type": "function", "function": {"name": name, "parameters": SCHEMA}} for name in TOOLS]
    body = {"model": "m", "tools": tools, "messages": [{"role": "system", "content": system}, *messages]}
    messages.append(said := post("chat/completions", body)["choices"][0]["message"])
    for call in said.get("tool_calls", ()):
        messages.append({"role": "tool", "tool_call_id": call["id"], "content": result(len(messages))})
    return None if said.get("tool_calls") else said["content"]


def anthropic(system, messages):
    last = messages[-1]["content"]
    last = {"type": "text", "text": last} if isinstance(last, str) else last[0]
    body = {
        "model": "m",
        "max_tokens": 999,
        "tools": [{"name": name, "input_schema": SCHEMA} for name in TOOLS],
        "system": [{"type": "text", "text": system, **({} if "unmarked" in sys.argv else MARK)}],
        "messages": [*messages[:-1], {"role": "user", "content": [last | MARK]}],
    }
    said = post("messages", body)["content"]
    if said[-1]["type"] == "text":
        return said[-1]["text"]
    told = {"type": "tool_result", "tool_use_id": said[-1]["id"], "content": result(len(messages))}
    messages += [{"role": "assistant", "content": said}, {"role": "user", "content": [told]}]
    return None


prompt = "You are a coding assistant.\n" + "".join(
    f"Guideline {n}: consider everything carefully.\n" for n in range(170)
)
if "notes" in PARTS:
    prompt += "\n# Project Context\n\n" + "".join(f"Note {n}: the answer is in a file.\n" for n in range(60))
prompt += f"Current date: 2027-01-02\nCurrent working directory: {Path.cwd() if 'moving' in sys.argv else '/app'}"
conversation = [{"role": "user", "content": sys.stdin.read()}]
while (answer := {"chat": chat, "anthropic": anthropic}[API](prompt, conversation)) is None:
    pass
print(answer)
