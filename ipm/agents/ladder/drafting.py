"""Asking the model for one answer: all of A0, and the step that every other component repeats."""

import hashlib
from dataclasses import dataclass
from functools import lru_cache

from ipm.agents.ladder.context import LadderContext
from ipm.agents.ladder.think import after_marker, think_instruction
from ipm.agents.ladder.tools import converse, tools_instruction
from ipm.answers.reader import read_answer
from ipm.core.trace import Draft, Trace
from ipm.tasks.statement import statement
from ipm.tasks.task import Contract, Task


@dataclass(frozen=True, slots=True)
class Drafter:
    task: Task
    context: LadderContext
    trace: Trace
    think: bool
    tools: bool
    compared: bool  # whether a later component needs to know which answer each draft gives

    async def draft(
        self, *, role: str = "answer", sample: int = 0, brief: str = "", approach: str = "", sampled: bool = False
    ) -> Draft:
        context, prompts = self.context, self.context.config.prompts
        prompt = statement(
            self.task,
            brief,
            think_instruction(prompts) if self.think else "",
            self._about_tools(role, sample) if self.tools else "",
            approach,
        )
        if self.tools:
            reply, capped = await converse(
                self.task, context, prompt, role=role, sample=sample, think=self.think, sampled=sampled
            )
        else:
            reply, capped = (
                await context.ask(prompt, role=role, sample=sample, think=self.think, sampled=sampled),
                False,
            )
        text = after_marker(reply.text, prompts.marker) if self.think else reply.text
        return Draft(
            text=text,
            role=role,
            sample=sample,
            answer=answer_digest(self.task.contract, text, reply.finish == "cut_off") if self.compared else None,
            finish="at_cap" if capped and reply.finish == "stop" else reply.finish,
            refusal=reply.refusal,
            alternatives=reply.alternatives,
            fate="abandoned" if capped else "discarded",
        )

    def _about_tools(self, role: str, sample: int) -> str:
        """An earlier cycle of the loop may have used them all."""
        if self.context.has_tool_calls_left(role, sample):
            return tools_instruction(self.context)
        return self.context.config.prompts.tools_spent


@lru_cache(maxsize=1024)  # rungs that share a call would each read its reply
def answer_digest(contract: Contract, text: str, cut_off: bool) -> str | None:
    canonical = read_answer(contract, text, cut_off=cut_off).canonical
    return None if canonical is None else hashlib.sha256(canonical.encode(errors="surrogatepass")).hexdigest()[:16]
