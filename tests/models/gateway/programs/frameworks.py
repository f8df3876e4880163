"""One agent with a tool on each framework: frameworks.py langchain|agents|pydantic|gemini MODEL [stream]."""

import asyncio
import sys


def lookup(topic: str) -> str:
    """Look a topic up."""
    return "1"


async def langchain(model, question, stream):
    from langchain.agents import create_agent

    agent = create_agent(model, tools=[lookup], system_prompt="Be brief.")
    given = {"messages": [{"role": "user", "content": question}]}
    if not stream:
        return agent.invoke(given)["messages"][-1].text
    text = ""
    for chunk, about in agent.stream(given, stream_mode="messages"):
        text = text + chunk.text if about["langgraph_node"] == "model" else ""
    return text


async def agents(model, question, stream):
    from agents import Agent, Runner, function_tool

    agent = Agent(name="helper", instructions="Be brief.", tools=[function_tool(lookup)], model=model)
    if not stream:
        return (await Runner.run(agent, question)).final_output
    result = Runner.run_streamed(agent, question)
    async for _ in result.stream_events():
        pass
    return result.final_output


async def pydantic(model, question, stream):
    from pydantic_ai import Agent

    async def listen(_, events):
        async for _ in events:
            pass

    agent = Agent(model, instructions="Be brief.", tools=[lookup])
    return (await agent.run(question, event_stream_handler=listen if stream else None)).output


async def gemini(model, question, stream):
    from google import genai

    with genai.Client() as client:
        assert client.models.count_tokens(model=model, contents=question).total_tokens > 0
        config = {"system_instruction": "Be brief.", "tools": [lookup], "thinking_config": {"include_thoughts": True}}
        chat = client.chats.create(model=model, config=config)
        if not stream:
            return chat.send_message(question).text
        text = "".join(chunk.text or "" for chunk in chat.send_message_stream(question))
        assert chat.get_history(curated=True)[-1].role == "model"
        return text.removeprefix("I will look.")


if __name__ == "__main__":
    print(asyncio.run(globals()[sys.argv[1]](sys.argv[2], sys.stdin.read(), "stream" in sys.argv)))
