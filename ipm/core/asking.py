"""A task as the messages of a request."""

from ipm.core.messages import Message
from ipm.tasks.statement import statement
from ipm.tasks.task import Task


def opening_messages(task: Task) -> tuple[Message, ...]:
    """What comes before the statement: the task's system prompt and its earlier chat turns."""
    turns = tuple(Message(turn.role, turn.content) for turn in task.turns)
    return (Message("system", task.system), *turns) if task.system else turns


def task_messages(task: Task, *after: str) -> tuple[Message, ...]:
    """The whole task, with the paragraphs in `after` at the end of its last message."""
    return (*opening_messages(task), Message("user", statement(task, *after)))
