"""Both SDKs against a real model on llama.cpp."""

import os

import pytest

from ipm.core.messages import Message, ToolCall
from ipm.core.provider import SetupFault
from tests.support.asking import CALCULATOR, ask, describe, request
from tests.support.needs import lacking

pytestmark = pytest.mark.slow

URL, NAME = os.environ.get("IPM_TEST_BASE_URL"), os.environ.get("IPM_TEST_MODEL")
both_sdks = pytest.mark.parametrize("provider", ["llamacpp", "anthropic"])


@pytest.fixture(autouse=True)
def real_model():
    if not (URL and NAME):
        lacking("model", "set IPM_TEST_BASE_URL and IPM_TEST_MODEL to a llama.cpp server and its model")


def test_both_sdks_get_the_same_reply_and_count_it_alike():
    asked = request("Count from one to twenty.", max_tokens=5)
    first, second = (ask(f"{provider}/{NAME}", URL, asked) for provider in ("openai", "anthropic"))
    assert first.text
    assert first.usage.input > 5
    assert (first.finish, first.usage.output) == (second.finish, second.usage.output) == ("cut_off", 5)
    assert first.usage.input == second.usage.input


@both_sdks
def test_a_prompt_over_the_context_size_is_an_outcome(provider):
    size = describe(f"{provider}/{NAME}", URL).context_tokens
    assert ask(f"{provider}/{NAME}", URL, request("word " * size)).finish == "over_context"


@both_sdks
def test_a_conversation_with_tools_is_accepted(provider):
    turn = Message("assistant", "", (ToolCall("a", "calculator", '{"expression": '),))
    turns = [Message("user", "What is 2 + 2?"), turn, Message("tool", "4", tool_call_id="a")]
    assert ask(f"{provider}/{NAME}", URL, request(turns, max_tokens=2, tools=(CALCULATOR,))).usage.output >= 1


@both_sdks
def test_a_wrong_name_is_refused(provider):
    with pytest.raises(SetupFault, match=f"offers: {NAME}"):
        describe(f"{provider}/some-other-model", URL)
