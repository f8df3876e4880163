"""A small agent that routes support tickets. Which of its three parts earns its tokens?"""

import ipm

HANDBOOK = {
    "Otter": "Billing",
    "Heron": "Shipping",
    "Lynx": "Security",
    "Marten": "Hardware",
    "Plover": "Billing",
    "Stoat": "Accounts",
}


@ipm.tool
def search(query: str) -> str:
    """Find the team that looks after a product."""
    found = [f"{product} belongs to the {team} team." for product, team in HANDBOOK.items() if product in query]
    return "\n".join(found) or "Nothing was found."


@ipm.agent(parts=["planner", "retrieval", "critic"], tools=[search])
async def solve(task, context):
    notes = []
    if "planner" in context.parts:
        plan = await context.ask(f"In one sentence, say how you would answer this:\n{task.prompt}", role="planner")
        notes.append(f"Your plan: {plan.text}")
    if "retrieval" in context.parts:
        found = await context.use_tool("search", {"query": task.prompt})
        notes.append(f"From the handbook: {found.output}")
    answer = await context.ask(ipm.statement(task, *notes))
    if "critic" in context.parts:
        draft = f"A draft answer: {answer.text}\nCheck it, and answer again."
        answer = await context.ask(ipm.statement(task, *notes, draft), role="critic")
    return answer.text
