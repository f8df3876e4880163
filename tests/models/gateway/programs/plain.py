"""An agent with a system prompt and two tools, on nothing but a socket, so that it starts quickly."""

import json
import os
import socket
import sys

TOOLS = {"lookup": "1", "weather": "sunny"}


def post(text=None, token=None, **body):
    """The status and the body."""
    body = {"model": "any", "temperature": 0, "messages": [{"role": "user", "content": text}]} | body
    port, content = int(os.environ["OPENAI_BASE_URL"].split(":")[2].removesuffix("/v1")), json.dumps(body)
    head = f"Authorization: Bearer {token or os.environ['OPENAI_API_KEY']}\r\nContent-Length: {len(content)}"
    with socket.create_connection(("127.0.0.1", port)) as connection:
        connection.sendall(f"POST /v1/chat/completions HTTP/1.0\r\n{head}\r\n\r\n{content}".encode())
        head, _, content = connection.makefile().read().partition("\n\n")
    return int(head.split()[1]), json.loads(content)


if __name__ == "__main__":
    messages = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": sys.stdin.read()}]
    tools = [{"type": "function", "function": {"name": name, "parameters": {"type": "object"}}} for name in TOOLS]
    while (said := post(messages=messages, tools=tools)[1]["choices"][0]["message"]).get("tool_calls"):
        messages.append(said)
        for call in said["tool_calls"]:
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": TOOLS[call["function"]["name"]]})
    print(said["content"])
