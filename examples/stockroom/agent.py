"""A shop's assistant, on the openai SDK. It reads a question and prints an answer, and knows nothing of ipm."""

import json
import sys

from openai import OpenAI

STOCK = {"kettle": 37, "lamp": 214, "ladder": 9, "stool": 86, "towel": 453, "mirror": 62, "bucket": 128, "clock": 75}


def stock(item):
    """How many of an item are in the stockroom."""
    return STOCK.get(item.lower().removesuffix("s"), "no such item")


def opening_hours(day):
    """When the shop is open on a day of the week."""
    return "closed" if day.lower() == "sunday" else "9:00 to 17:00"


def offer(tool, argument):
    schema = {"type": "object", "properties": {argument: {"type": "string"}}, "required": [argument]}
    return {"type": "function", "function": {"name": tool.__name__, "description": tool.__doc__, "parameters": schema}}


def run(call):
    try:
        tool = {"stock": stock, "opening_hours": opening_hours}[call.function.name]
        return str(tool(**json.loads(call.function.arguments)))
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        return f"Error: {error}"


client, tools = OpenAI(), [offer(stock, "item"), offer(opening_hours, "day")]
messages = [
    {"role": "system", "content": "You help the staff of a hardware shop. Be brief."},
    {"role": "user", "content": sys.stdin.read()},
]
for _ in range(4):
    reply = client.chat.completions.create(model="gpt-5-mini", messages=messages, tools=tools, temperature=0)
    said = reply.choices[0].message
    if not said.tool_calls:
        break
    messages += [said, *({"role": "tool", "tool_call_id": call.id, "content": run(call)} for call in said.tool_calls)]
print(said.content or "I don't know.")
