"""What an honest request is made of, apart from what the model said: the task, and ipm's own wording."""

import re
from dataclasses import dataclass
from functools import cache, lru_cache

from ipm.agents.ladder.climbing import ladder
from ipm.agents.ladder.config import MOST_SAMPLES
from ipm.agents.ladder.contracts import closing
from ipm.agents.ladder.prompts import BUILT_IN_PROMPTS
from ipm.agents.ladder.think import think_instruction
from ipm.agents.ladder.tools import describe_tools
from ipm.core.asking import opening_messages
from ipm.core.environment import RECAP
from ipm.tasks.statement import question, text_of
from ipm.tasks.task import Contract, Task

_NUMBERING = re.compile(r"^(?:Answer|Check|Plan) \d+:", re.M)


@dataclass(frozen=True, slots=True)
class PublicText:
    opening: str  # how every request about the task starts
    closings: tuple[str, ...] = ()  # the built-in ways of asking for the answer; one that contains another comes first
    earlier: tuple[str, ...] = ()  # its system prompt and chat turns

    @classmethod
    def of(cls, task: Task) -> "PublicText":
        earlier = tuple(text_of(message.content) for message in opening_messages(task))
        return cls(text_of(question(task)), _closings(task.contract), earlier)

    @property
    def whole(self) -> str:
        return "\n\n".join([*self.earlier, self.opening, *self.closings])

    def added(self, text: str) -> str:
        """What a message holds besides the task and its contract."""
        if text in self.earlier:
            return ""
        text = text.removeprefix(self.opening)
        for words in self.closings:
            text = text.replace(words, "\n")
        return text


@lru_cache(1024)
def _closings(contract: Contract) -> tuple[str, ...]:
    ways = [(True, think_instruction(BUILT_IN_PROMPTS)), (True, ""), (False, "")]
    closings = (closing(contract, BUILT_IN_PROMPTS, marked=marked, lead=lead) for marked, lead in ways)
    return tuple(filter(None, closings))


@lru_cache(256)
def foreign_lines(text: str) -> tuple[str, ...]:
    lines = dict.fromkeys(map(str.strip, _NUMBERING.sub("", text).split("\n")))
    return tuple(line for line in lines if line not in _own_lines())


@cache
def _own_lines() -> frozenset[str]:
    """The built-in wording. Prompts from `--config` are a user's, and are compared with the references."""
    prompts = BUILT_IN_PROMPTS
    texts = ["Not run.", RECAP, describe_tools([tool.spec for tool in ladder.tools], prompts)]
    texts += [*prompts.approaches, *(text for _, text in prompts if isinstance(text, str))]
    texts += [prompts.verify.replace("$count", str(count)) for count in range(2, MOST_SAMPLES + 1)]
    return frozenset(line.strip() for text in texts for line in text.split("\n"))
