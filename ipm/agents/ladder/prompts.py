"""Every word that the ladder adds to a task."""

from string import Template
from typing import Any

from pydantic import Field, field_validator
from pydantic_core.core_schema import ValidationInfo

from ipm.files import Document

# The placeholders that each prompt must use, and those that it may.
_PLACEHOLDERS = {
    "think": "",
    "text_tools": "tools",
    "tool_result": "result",
    "verify": "answers",
    "check": "answer",
    "plan": "answer notes",
    "act": "answer notes",
    "answer": "form",
    "marked_answer": "marker form",
    "tool_used": "arguments result",
    "object": "shape",
    "full_schema": "schema",
    "code": "function",
}
_OPTIONAL = {"think": "marker", "verify": "count"}


class _Templates(Document):
    @field_validator("*")
    @classmethod
    def _has_its_placeholders(cls, text: Any, info: ValidationInfo) -> Any:
        if info.field_name in _PLACEHOLDERS:
            must, may = _PLACEHOLDERS[info.field_name].split(), _OPTIONAL.get(info.field_name, "").split()
            template = Template(text)
            if not template.is_valid() or not set(must) <= set(template.get_identifiers()) <= {*must, *may}:
                names = [*(f"${name}" for name in must), *(f"${name} if you wish" for name in may)]
                raise ValueError(f"use exactly {', '.join(names)}, and $$ for a dollar sign")
        return text


class Forms(_Templates):
    """What each kind of answer looks like."""

    # A plain answer. After its working a small model copies a placeholder, so these three show none.
    number: str = "the number, in digits, without commas or units"
    boolean: str = "true or false"
    string: str = "the answer itself"
    # The same with no marker before it. Told of the label and shown no placeholder, it writes the label twice.
    number_line: str = '"Answer: <number>", in digits, without commas or units'
    boolean_line: str = '"Answer: <true or false>"'
    string_line: str = '"Answer: <text>"'
    object: str = "one JSON object of the form $shape, without Markdown fences"
    full_schema: str = "Your answer must fit this JSON Schema: $schema"
    code: str = "the complete Python source code of the function `$function`, without Markdown fences"
    short: str = "the answer itself, in as few words as you can"
    choice: str = "the letter of the right option"
    math: str = "one expression inside \\boxed{}"
    sql: str = "one SQLite query, without Markdown fences"
    free: str = "your answer"


class Prompts(_Templates):
    """`$name` stands for a value; write `$$` for a dollar sign."""

    marker: str = Field(default="FINAL ANSWER:", min_length=1)
    think: str = "Work through the problem step by step."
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
    tools_spent: str = "No tool calls are left."
    verify: str = (
        "These answers have been proposed for the task above:\n\n$answers\n\n"
        "Check them briefly, without copying them. "
        'End with "BEST:" followed by the number of the best one, from 1 to $count.'
    )
    check: str = (
        "This reply has been proposed for the task above:\n\n$answer\n\n"
        "Check it briefly against every requirement, without copying it."
    )
    plan: str = (
        "This answer to the task above was rejected:\n\n$answer\n\nNotes so far:\n$notes\n\n"
        "Do not give an answer yet. Write a short plan, in plain words, for reaching a right one."
    )
    act: str = (
        "This answer to the task above was rejected:\n\n$answer\n\nNotes so far:\n$notes\n\n"
        "Follow the latest plan, and give a revised answer."
    )
    # Ends a request for an answer, and follows each tool's result.
    answer: str = Field(default="Write your final answer as $form, and nothing else.", min_length=1)
    marked_answer: str = 'End with "$marker" followed by $form.'  # the same, with `think`
    forms: Forms = Forms()
    native_tools: str = "You may call the tools before you answer."
    # Ends a check, and follows each of its tools' results.
    verdict: str = 'End with "VERDICT: ACCEPT" if the proposed answer is right, or "VERDICT: REJECT" if it is not.'
    tool_used: str = "A tool was given:\n$arguments\nIt returned:\n$result"  # in the working that a check sees


BUILT_IN_PROMPTS = Prompts()


def fill(template: str, **values: str) -> str:
    return Template(template).substitute(values)
