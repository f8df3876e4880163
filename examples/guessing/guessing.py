"""A task that answers back: find a hidden number, with a few questions. From this folder:

ipm run --data tasks.jsonl --environment guessing.py:Guessing --ladder A0,tools --turns 8 --model PROVIDER/NAME
"""

import ipm

QUESTIONS = 7


class Guessing(ipm.Environment):
    """Each play has an instance of its own. `hidden` comes from the task's row, and no agent sees it."""

    def __init__(self, task: ipm.Task, hidden: dict) -> None:
        self.number = hidden["number"]
        self.left = QUESTIONS

    @ipm.tool
    def compare(self, guess: int) -> ipm.ToolResult:
        """Learn whether the hidden number is higher than your guess, lower, or equal to it."""
        if not self.left:
            return ipm.ToolResult("No question is left.", failed=True)
        self.left -= 1
        hint = "higher" if self.number > guess else "lower" if self.number < guess else "equal"
        return ipm.ToolResult(f"{hint}; {self.left} questions are left", used={"questions": 1})
