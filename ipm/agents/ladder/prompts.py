"""Every word that a built-in scaffold adds to a task. Each follows the task's own statement."""

from string import Template

from pydantic import Field, field_validator
from pydantic_core.core_schema import ValidationInfo

from ipm.files import Stored


class Prompts(Stored):
    """`$name` stands for a value; write `$$` for a dollar sign."""

    always_written = (
        *("marker", "think", "approaches", "text_tools", "tool_result"),
        *("tools_spent", "verify", "check", "plan", "act"),
    )

    marker: str = Field(default="FINAL ANSWER:", min_length=1)
    think: str = (
        "Before you answer, work through the problem step by step. Then write $marker on a new line, "
        "and after it your answer and nothing else. The rules about the answer's format apply only after that marker."
    )
    approaches: tuple[str, ...] = (
        "Approach: start from the definitions.",
        "Approach: break the problem into smaller parts.",
        "Approach: reason backwards from what is asked.",
        "Approach: look first for edge cases and traps.",
        "Approach: consider a simpler case, then generalise.",
        "Approach: use the most direct method available.",
        "Approach: be systematic, and leave no case out.",
    )
    text_tools: str = (
        "You may use these tools:\n$tools\n"
        'To use one, reply with <tool_call>{"name": "TOOL", "arguments": {...}}</tool_call> and stop. '
        "Its result will follow. If you need no tool, just answer."
    )
    tool_result: str = "Tool result:\n$result"
    tools_spent: str = "No tool calls are left. Give your answer now."
    verify: str = (
        "Do not answer the task above yourself. These answers have been proposed for it:\n\n$answers\n\n"
        "Which is best? Check them briefly, in plain words, without copying them. The task's rules about format "
        "do not apply to your reply. End it with the line BEST: followed by the number of the best answer."
    )
    check: str = (
        "Do not answer the task above yourself. This answer has been proposed for it:\n\n$answer\n\n"
        "Is it right? Check it against every requirement, briefly, in plain words, without copying it. "
        "The task's rules about format do not apply to your reply. End it with the line "
        "VERDICT: ACCEPT if the answer is right, or VERDICT: REJECT if it is not."
    )
    plan: str = (
        "This answer to the task above was rejected:\n\n$answer\n\nNotes so far:\n$notes\n\n"
        "Do not give an answer yet. Write a short plan, in plain words, for reaching a right one."
    )
    act: str = (
        "This answer to the task above was rejected:\n\n$answer\n\nNotes so far:\n$notes\n\n"
        "Follow the latest plan, and give a revised answer."
    )

    @field_validator("think", "text_tools", "tool_result", "verify", "check", "plan", "act")
    @classmethod
    def _has_its_placeholders(cls, text: str, info: ValidationInfo) -> str:
        assert info.field_name
        needed = Template(cls.model_fields[info.field_name].default).get_identifiers()
        if not Template(text).is_valid() or set(Template(text).get_identifiers()) != set(needed):
            raise ValueError(f"use exactly {', '.join('$' + name for name in needed)}, and $$ for a dollar sign")
        return text


def fill(template: str, **values: str) -> str:
    return Template(template).substitute(values)
