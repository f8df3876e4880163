"""A small coding agent. It reads AGENTS.md, lists its skills, and has one tool."""

import json
import os
import subprocess
import sys
from pathlib import Path
from urllib.request import Request, urlopen

COMMAND = {"type": "object", "properties": {"command": {"type": "string"}}, "required": ["command"]}
BASH = {"type": "function", "function": {"name": "bash", "description": "Run a command.", "parameters": COMMAND}}


def ask(messages):
    body = json.dumps({"model": "any", "temperature": 0, "messages": messages, "tools": [BASH]}).encode()
    key = {"Authorization": f"Bearer {os.environ['OPENAI_API_KEY']}"}
    with urlopen(Request(f"{os.environ['OPENAI_BASE_URL']}/chat/completions", body, key)) as answer:
        return json.load(answer)["choices"][0]["message"]


skills = [f"{file}:{file.read_text().split('---')[1]}" for file in sorted(Path().glob(".agents/skills/*/SKILL.md"))]
guide = "\n".join([Path("AGENTS.md").read_text(), "Read one of these skills when it fits the task.", *skills])
messages = [{"role": "user", "content": f"{guide}\nYour task: {sys.stdin.read()}"}]
while (said := ask(messages)).get("tool_calls"):
    messages.append(said)
    for call in said["tool_calls"]:
        status, output = subprocess.getstatusoutput(json.loads(call["function"]["arguments"])["command"])
        messages.append({"role": "tool", "tool_call_id": call["id"], "content": f"exit status {status}\n{output}"})
print(said["content"])
