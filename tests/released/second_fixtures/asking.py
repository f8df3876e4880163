"""A program with a system prompt and one tool."""

import json
import os
import sys
from urllib.request import Request, urlopen

messages = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": sys.stdin.read()}]
tools = [{"type": "function", "function": {"name": "lookup", "parameters": {"type": "object"}}}]
while True:
    body = json.dumps({"model": "any", "temperature": 0, "messages": messages, "tools": tools}).encode()
    headers = {"Authorization": f"Bearer {os.environ['OPENAI_API_KEY']}"}
    with urlopen(Request(f"{os.environ['OPENAI_BASE_URL']}/chat/completions", body, headers)) as response:
        said = json.load(response)["choices"][0]["message"]
    if not said.get("tool_calls"):
        break
    messages += [said, {"role": "tool", "tool_call_id": said["tool_calls"][0]["id"], "content": "200"}]
print(said["content"])
