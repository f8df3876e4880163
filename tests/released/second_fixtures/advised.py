"""An agent with two parts and a tool of its own."""

import ipm


@ipm.tool
def hint() -> str:
    """Advice on sums."""
    return "Carry the hundreds."


@ipm.agent(parts=["advice", "polite"], tools=[hint])
async def solve(task, context):
    notes = [(await context.use_tool("hint", {})).output] if "advice" in context.parts else []
    if "polite" in context.parts:
        notes.append("Please.")
    return (await context.ask(ipm.statement(task, *notes))).text
