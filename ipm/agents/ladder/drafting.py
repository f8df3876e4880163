"""Asking the model for one answer: all of A0, and the step that every other component repeats."""

import hashlib
from dataclasses import dataclass, field
from functools import lru_cache

from ipm.agents.ladder.context import LadderContext
from ipm.agents.ladder.contracts import closing
from ipm.agents.ladder.prompts import fill
from ipm.agents.ladder.think import after_marker, think_instruction
from ipm.agents.ladder.tools import Conversation, arguments_text, converse, tools_instruction
from ipm.answers.reader import read_answer
from ipm.answers.thinking import strip_thinking
from ipm.core.trace import Draft, Trace
from ipm.tasks.statement import question
from ipm.tasks.task import Contract, Task


@dataclass(frozen=True, slots=True)
class Drafter:
    task: Task
    context: LadderContext
    trace: Trace
    think: bool
    tools: bool
    compared: bool  # whether a later component needs to know which answer each draft gives
    conversations: dict[tuple[str, int], Conversation] = field(default_factory=dict)  # by role and sample

    async def draft(
        self, *, role: str = "answer", sample: int = 0, brief: str = "", approach: str = "", sampled: bool = False
    ) -> Draft:
        context, prompts = self.context, self.context.config.prompts
        think = think_instruction(prompts) if self.think else ""
        tools = self.about_tools(role, sample) if self.tools else ""
        reminder = closing(self.task.contract, prompts, marked=self.think)
        last = closing(self.task.contract, prompts, marked=self.think, lead=think)
        prompt = question(self.task, brief, approach, tools, last)
        if self.tools:
            if role == "answer":
                context.plays.fork(role, sample)
            conversation = await converse(
                self.task, context, prompt, reminder, role=role, sample=sample, think=self.think, sampled=sampled
            )
        else:
            conversation = Conversation(
                await context.ask(prompt, role=role, sample=sample, think=self.think, sampled=sampled)
            )
        self.conversations[role, sample] = conversation
        reply, capped = conversation.reply, conversation.capped
        text = after_marker(reply.text, prompts.marker) if self.think else reply.text
        if self.tools:
            text = context.plays.answer(text, role, sample, reply.finish == "cut_off")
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

    def working(self, draft: Draft) -> str:
        """How the draft was reached, ending in its answer."""
        if self.task.environment:
            return f"{self.context.plays.recap(answer_only=True)}\n\n{strip_thinking(draft.text)}".lstrip()
        conversation, tool_used = self.conversations[draft.role, draft.sample], self.context.config.prompts.tool_used
        uses = (
            fill(tool_used, arguments=arguments_text(call), result=result.output) for call, result in conversation.uses
        )
        return "\n".join([*uses, strip_thinking(conversation.reply.text)])

    def about_tools(self, role: str, sample: int) -> str:
        """An earlier cycle of the loop may have used them all."""
        if self.context.has_tool_calls_left(role, sample):
            return tools_instruction(self.context)
        return self.context.config.prompts.tools_spent


@lru_cache(maxsize=1024)  # rungs that share a call would each read its reply
def answer_digest(contract: Contract, text: str, cut_off: bool) -> str | None:
    canonical = read_answer(contract, text, cut_off=cut_off).canonical
    return None if canonical is None else hashlib.sha256(canonical.encode(errors="surrogatepass")).hexdigest()[:16]
