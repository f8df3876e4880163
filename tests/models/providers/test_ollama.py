"""Against a stand-in for Ollama, which cuts a long prompt and says nothing."""

import json
import random
import re

import pytest

from ipm.core.messages import Message
from ipm.core.provider import Call, SetupFault
from ipm.tasks.statement import Image
from tests.support.asking import CALCULATOR, CALL, ask, request, using
from tests.support.server import Raw, Say

WINDOW = 2048


def tokens(text):
    return len(re.findall(r" ?[a-z]{1,6}|[^ ]", text, re.IGNORECASE)) + 4


def play_ollama(server, cut_to):
    def reply(asked):
        server.routes["/api/ps"] = {"models": [{"name": "mock:latest", "context_length": WINDOW}]}
        sizes = [tokens(text) for text in asked.texts]
        while len(sizes) > 1 and sum(sizes) > WINDOW:
            del sizes[0]
        return Say("4", tokens_in=sum(sizes) if sum(sizes) <= WINDOW else cut_to)

    server.routes, server.reply = {"/api/ps": {"models": []}}, reply


def prose(size):
    return " ".join(["apple"] * (size - 4))


def digits(size):
    return "7" * (size - 4)


@pytest.mark.parametrize("name", ["ollama/mock", "openai/mock", "anthropic/mock"])
@pytest.mark.parametrize("cut_to", [WINDOW, WINDOW - 1, WINDOW // 2, WINDOW // 2 + 2])
@pytest.mark.parametrize("text", [prose, digits])
def test_a_cut_prompt_is_not_scored_as_whole(server, name, cut_to, text):
    play_ollama(server, cut_to)
    reply = ask(name, server.url, request(text(WINDOW + 1)))
    assert (reply.text, reply.finish, reply.usage.input) == ("", "over_context", cut_to)


@pytest.mark.parametrize("size", [10, WINDOW // 2, WINDOW // 2 + 2, WINDOW - 10])
@pytest.mark.parametrize("text", [prose, digits])
def test_a_prompt_that_fits_is_kept_even_at_the_size_of_a_cut_one(server, size, text):
    play_ollama(server, WINDOW // 2 + 2)
    assert ask("ollama/mock", server.url, request(text(size))).text == "4"


def test_most_prompts_need_no_second_request(server):
    play_ollama(server, WINDOW // 2 + 2)
    for size in (50, 900, 1500, 2000):
        ask("ollama/mock", server.url, request(prose(size)))
    assert len(server.calls) == 4


def test_a_conversation_is_cut_exactly_when_it_is_too_long(server):
    play_ollama(server, WINDOW // 2 + 2)
    dice = random.Random(0)

    async def check(provider):
        for _ in range(150):
            sizes = [dice.choice([dice.randint(5, 60), dice.randint(5, 1400)]) for _ in range(dice.choice([3, 5]))]
            roles = ["user", "assistant"] * 3
            turns = [
                Message(role, dice.choice([prose, digits])(size)) for role, size in zip(roles, sizes, strict=False)
            ]
            reply = await provider.complete(request(turns), CALL)
            leaves_no_room = sum(sizes) >= WINDOW - 1
            assert (reply.finish == "over_context") == leaves_no_room, sizes

    using("ollama/mock", server.url, check)


def test_a_reply_that_pushed_the_prompt_out_is_over_context(server):
    play_ollama(server, WINDOW)
    server.routes["/api/ps"] = {"models": [{"name": "mock", "context_length": WINDOW}]}
    server.reply = lambda asked: Say("4", tokens_in=1500, tokens_out=600)
    assert ask("ollama/mock", server.url, request(prose(1500))).finish == "over_context"


def test_behind_a_proxy_ollama_is_known_by_its_fingerprint(server):
    body = {"choices": [{"message": {"content": "4"}}], "system_fingerprint": "fp_ollama"}
    server.reply = lambda asked: Raw(200, body | {"usage": {"prompt_tokens": 2050, "completion_tokens": 1}})
    assert ask("openai/mock", server.url, request(prose(5000))).finish == "over_context"


def test_other_servers_are_not_suspected(server):
    server.reply = lambda asked: Say("4", tokens_in=2050)
    assert ask("openai/mock", server.url, request(prose(5000))).text == "4"


@pytest.mark.parametrize("pictures", [1, 2, 3, 9])
def test_a_prompt_that_loses_its_first_pictures_is_cut(server, tmp_path, pictures):
    def reply(asked):
        """Each part is a message. A picture is taken for 768 tokens when they are dropped, but counted as it is."""
        parts = [tokens(part["text"]) if "text" in part else None for part in asked.messages[0]["content"]]
        while len(parts) > 1 and sum(part or 768 for part in parts) > WINDOW:
            del parts[0]
        return Say("4", tokens_in=sum(part or 256 for part in parts))

    server.routes, server.reply = {"/api/ps": {"models": [{"name": "mock", "context_length": WINDOW}]}}, reply
    (tmp_path / "a.png").write_bytes(b"\x89PNG")
    asked = request(("Look:", *[Image("a.png")] * pictures, "Which?"))
    assert ask("ollama/mock", server.url, asked, images=tmp_path).finish == ("over_context" if pictures > 2 else "stop")


@pytest.mark.parametrize(
    ("name", "cure"), [("num_ctx", "OLLAMA_CONTEXT_LENGTH"), ("think", "reasoning_effort"), ("top_k", "Modelfile")]
)
@pytest.mark.parametrize("model", ["ollama/mock", "openai/mock"])
def test_a_parameter_that_ollama_ignores_is_refused_before_the_run(server, model, name, cure):
    play_ollama(server, WINDOW)
    with pytest.raises(SetupFault, match=f"Ollama ignores --param {name}.*{cure}"):
        ask(model, server.url, call=Call(None, "preflight"), params={name: 1})
    assert ask(model, server.url, params={name: 1}).text == "4"


@pytest.mark.slow
def test_a_real_ollama_says_the_same_in_every_api_streamed_or_not(ollama):
    asked = request("What is 1234 * 4321? Use the calculator.", tools=(CALCULATOR,))
    heard, said = [], set()
    for provider, params in (("ollama", {}), ("ollama", {"api": "responses"}), ("anthropic", {})):
        for call in (CALL, Call(None, "answer", on_event=heard.append)):
            reply = ask(f"{provider}/{ollama.name}", ollama.url, asked, call, params=params)
            (tool_call,) = reply.tool_calls
            said.add((tool_call.name, json.loads(tool_call.arguments)["expression"], reply.finish, reply.usage.output))
        turn = Message("assistant", reply.text, reply.tool_calls, opaque=reply.opaque)
        turns = [*asked.messages, turn, Message("tool", "5332114", tool_call_id=tool_call.id)]
        answer = ask(f"{provider}/{ollama.name}", ollama.url, request(turns, tools=(CALCULATOR,)), params=params)
        assert "5332114" in answer.text.replace(",", "")
    assert len(said) == 1, said
    assert {event.api for event in heard} == {"chat", "responses", "anthropic"}
