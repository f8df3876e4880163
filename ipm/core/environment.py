"""What an environment is: the stateful tools that a task brings."""

from typing import Any

from ipm.core.tool import Tool
from ipm.tasks.task import Task

RECAP = "These tool calls have been made already, and what they used is spent:"


class Environment:
    """One play of a task. Subclass it, and put `@ipm.tool` above the methods that a model may call.

    The same calls in the same order must give the same results, because a state is rebuilt by making them again on
    a new instance. So take any randomness from `hidden`, and change nothing outside the instance.
    """

    def __init__(self, task: Task, hidden: Any) -> None:
        """`hidden` is the JSON value that the pack keeps for this task. No agent sees it."""
        self.task, self.hidden = task, hidden


def tools_of(environment: Environment | type[Environment]) -> dict[str, Tool]:
    kind = environment if isinstance(environment, type) else type(environment)
    tools = (getattr(environment, name) for name in dir(kind) if hasattr(getattr(kind, name), "spec"))
    return {tool.spec.name: tool for tool in tools}
