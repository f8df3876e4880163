"""The runs that the second release, 89c1183, made as fixtures, and the model that answered them."""

import re
from pathlib import Path

from tests.support.server import Say

FIXTURES = Path(__file__).parent / "second_fixtures"
EXPECTED = FIXTURES.with_name("second_expected")  # what the release printed for them

MODEL = ("--model", "openai/mock", "--price", "1,2")
ONCE = ("-k", 1, "--dev")
SUMS = (*MODEL, "--suite", "suite", *ONCE)
AGENT = ("--agent", "advised.py:solve", "--tool-protocol", "native")
LAB = ("--suite", "labs", "--ladder", "A0,tools", "--tool-protocol", "native")

FINISHED = {
    "leave-one-out": (*SUMS, *AGENT, "--ladder", "leave-one-out", "--limit", 10),
    "factorial": (*SUMS, *AGENT, "--ladder", "factorial", "--limit", 6),
    "program": (
        *SUMS,
        "--program",
        "python3 -S asking.py",
        "--parts",
        "auto",
        "--ladder",
        "leave-one-out",
        "--limit",
        6,
    ),
    "control": (*SUMS, *AGENT, "--control", "vote", "--limit", 4),
    "stopped": (*SUMS, "--ladder", "A0..A2", "--samples", 2, "--until-settled", "--margin", 0.15),
    "wordings": (*MODEL, *ONCE, "--suite", "worded", "--variants", "all", "--ladder", "A0,A1", "--limit", 8),
    "judged": (*MODEL, *ONCE, "--data", "greetings.jsonl", "--ladder", "A0,A1", "--judge", "openai/judge"),
    "lab": (*MODEL, *ONCE, *LAB),
}
# Each is stopped by its budget, and finished by the tests.
UNFINISHED = {
    "unfinished": (*SUMS, *AGENT, "--ladder", "leave-one-out", "--limit", 4, "--max-calls", 8),
    "stopping": (*FINISHED["stopped"], "--max-calls", 85),
}


def reply(asked):
    """Right on even sums. On odd ones it needs the advice, a tool's result, or to be told to work step by step."""
    if asked.json["model"] == "judge":
        return "Verdict: " + ("PASS" if "Hello" in asked.text else "FAIL")
    if "Greet" in asked.text:
        return "Hello" if "step by step" in asked.text or "Ada" in asked.text else "Go away"
    if not (found := re.search(r"What is (\d+) \+ 200", asked.text)):
        return "ready"
    if "lookup" in asked.tools and not asked.tool_results:
        return Say(tool_calls=[("lookup", {})])
    helped = asked.tool_results or "Carry" in asked.text or "step by step" in asked.text or asked.json["model"] == "big"
    total = int(found[1]) + 200
    return f"FINAL ANSWER: {total if helped or total % 2 == 0 else 1}"
