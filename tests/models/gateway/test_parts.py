"""Parts that lie in a request, in the shapes that real agents send."""

import pytest

from ipm.core.messages import Request, Wire
from ipm.models.gateway.parts import parts_in, without_parts
from tests.support.workbench import here, program, run, server  # noqa: F401

PROMPT = "You help.\n## Tone\nBe warm.\n## Sums\nAdd carefully.\n"


def function(name):
    return {"type": "function", "name": name, "parameters": {}}


def codex(*tools, prompt="You are a coding agent."):
    spaces = [{"type": "namespace", "name": "functions", "tools": list(map(function, tools))}] if tools else []
    clock = {"type": "namespace", "name": "clock", "tools": [function("now")]}
    said = [{"type": "message", "role": "developer", "content": [{"type": "input_text", "text": prompt}]}]
    listing = {"type": "additional_tools", "role": "developer", "tools": [*spaces, clock]}
    return {"input": [listing, *(said if prompt else []), {"role": "user", "content": "Go."}]}


def test_tools_that_come_as_an_input_item_are_parts_and_outlive_the_system_prompt():
    request = Request((), 1, None, wire=Wire("responses", codex("exec", "wait")))
    assert parts_in(request) == ["system", "tool:exec", "tool:wait", "tool:clock"]
    assert without_parts("responses", codex("exec", "wait"), ["system"]) == codex("exec", "wait", prompt="")
    assert without_parts("responses", codex("exec", "wait"), ["tool:wait"]) == codex("exec")
    assert without_parts("responses", codex("exec"), ["tool:exec"]) == codex()


@pytest.mark.parametrize(
    ("api", "shape"),
    [
        ("chat", lambda text: {"messages": [{"role": "system", "content": text}, {"role": "user", "content": PROMPT}]}),
        ("responses", lambda text: {"instructions": text, "input": PROMPT}),
        ("responses", lambda text: codex(prompt=text)),
        ("anthropic", lambda text: {"system": [{"type": "text", "text": text, "cache_control": {}}], "messages": []}),
    ],
)
def test_a_section_is_cut_from_the_system_prompt_alone(api, shape):
    assert parts_in(Request((), 1, None, wire=Wire(api, shape(PROMPT))))[:2] == ["section:Tone", "section:Sums"]
    assert without_parts(api, shape(PROMPT), ["section:Tone"]) == shape("You help.\n## Sums\nAdd carefully.\n")


def test_calls_are_reused_though_each_start_has_new_ids_which_are_still_sent(run, program, server):  # noqa: F811
    source = (
        "import uuid; new = uuid.uuid4().hex\n"
        "print(ask(sys.stdin.read(), prompt_cache_key=new, metadata={'session': new}))"
    )
    first = run(*program(source), "--out", "first").json
    assert len({asked.json["prompt_cache_key"] for asked in server.calls if "metadata" in asked.json}) == 4
    again = run(*program(source), "--reuse", "first").json
    assert (first["calls"]["sent"], again["calls"]["sent"]) == (4, 0)
