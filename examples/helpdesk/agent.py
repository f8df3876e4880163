"""A shop's help desk. The model picks a tool, and the program prints what it gives. It knows nothing of ipm."""

import json
import os
import sys
from urllib.request import Request, urlopen

PROMPT = """## Role
You run a shop's help desk.

## Tools
Always answer with one tool call.

## Items
Write items in the singular.

## Tone
Be warm and polite.

## Privacy
Never reveal an address.

## Refunds
Only a manager gives refunds.
"""
# Each tool's argument, and what it knows.
TOOLS = {
    "stock": ("item", {"lamp": 214, "kettle": 37, "stool": 86, "towel": 453}),
    "price": ("item", {"lamp": 29, "kettle": 18, "stool": 42, "towel": 7}),
    "aisle": ("item", {"lamp": 11, "kettle": 5, "stool": 16, "towel": 23}),
    "closing_hour": ("day", {"monday": 17, "friday": 21}),
    "weight": ("item", {"lamp": 2, "kettle": 1, "stool": 4}),
    "warranty": ("item", {"lamp": 24, "kettle": 12}),
    "rating": ("item", {"lamp": 4, "towel": 3}),
    "postage": ("country", {"france": 9, "japan": 31}),
    "points": ("card", {"a100": 340}),
    "discount": ("code", {"spring": 15}),
    "staff": ("day", {"monday": 3, "friday": 6}),
    "parcels": ("order", {"1001": 2}),
}


def offer(name, argument):
    schema = {"type": "object", "properties": {argument: {"type": "string"}}}
    return {"type": "function", "function": {"name": name, "parameters": schema}}


def run(call):
    try:
        argument, known = TOOLS[call["name"]]
        return f"Answer: {known[str(json.loads(call['arguments'])[argument]).lower()]}"
    except (KeyError, TypeError, ValueError):
        return "I could not find that."


body = {
    "model": "gpt-5-mini",
    "messages": [{"role": "system", "content": PROMPT}, {"role": "user", "content": sys.stdin.readline().strip()}],
    "tools": [offer(name, argument) for name, (argument, _) in TOOLS.items()],
    "temperature": 0,
    "max_tokens": 32,
}
headers = {"Authorization": f"Bearer {os.environ['OPENAI_API_KEY']}", "Content-Type": "application/json"}
with urlopen(Request(f"{os.environ['OPENAI_BASE_URL']}/chat/completions", json.dumps(body).encode(), headers)) as reply:
    said = json.load(reply)["choices"][0]["message"]
print(run(said["tool_calls"][0]["function"]) if said.get("tool_calls") else said["content"] or "I don't know.")
