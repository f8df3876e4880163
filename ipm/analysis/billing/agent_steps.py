"""An agent's steps: the calls of one role or, where a program made them, the calls that share a system prompt."""

import re
from array import array
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import takewhile
from zlib import crc32

from ipm.store.records import CallRecord
from ipm.tasks.statement import text_of

NO_PROMPT, OTHERS = "no system prompt", "other prompts"

_MOST_STEPS = 12
_KEPT = 48  # sentences from each end of a prompt
_OPENING_WORDS, _SHOWN_WORDS = 6, 8
_DAYS = "Monday|Tuesday|Wednesday|Thursday|Friday|Saturday|Sunday|Mon|Tue|Wed|Thu|Fri|Sat|Sun"
_MONTHS = "Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec"
_CHANGING = re.compile(  # a path, anything with a digit, and the words of a date
    rf"(?<!\S)[^\s/\\\d]*[/\\\d]\S*|\b(?:{_DAYS}|(?:{_MONTHS})(?:uary|ruary|ch|il|e|y|ust|tember|ober|ember)?)\b"
)
_SENTENCE_END = re.compile(r"\n|(?<=[.!?:]) ")


@dataclass(slots=True)
class _Prompt:
    """A system prompt, less its dates, numbers and paths."""

    sentences: "array[int]"  # hashed
    opening: str
    task: str  # the first that it was used on
    text: tuple[str, ...] = ()  # kept once it is fixed: used on another task too
    calls: int = 0
    company: set[int] = field(default_factory=set)  # names each set of prompts that one trial used it among


@dataclass
class _Step:
    lead: _Prompt
    sentences: set[int]
    company: set[int]


class AgentSteps:
    """A call is given a number at once. Which numbers are one step is known only when all have been seen."""

    def __init__(self, tasks: int) -> None:
        self._has_one_task = tasks == 1
        self._numbers: dict[str | int, int] = {}  # by a step's name, or by a prompt's hash
        self._prompts: dict[int, _Prompt] = {}

    def number(self, call: CallRecord) -> int:
        if not call.request.wire:
            return self._numbers.setdefault(call.role, len(self._numbers))
        if path := call.request.wire.path:  # such as /embeddings
            return self._numbers.setdefault(path.strip("/"), len(self._numbers))
        system = takewhile(lambda message: message.role == "system", call.request.messages)
        if not (text := tuple(line for message in system for line in _sentences(text_of(message.content)))):
            return self._numbers.setdefault(NO_PROMPT, len(self._numbers))
        number = self._numbers.setdefault(hash(text), len(self._numbers))
        if (prompt := self._prompts.get(number)) is None:
            sentences = array("I", (crc32(line.encode(errors="replace")) for line in text))
            prompt = self._prompts[number] = _Prompt(sentences, _first_words(text[0], _OPENING_WORDS), call.task)
        prompt.calls += 1
        if self._has_one_task or prompt.task != call.task:
            prompt.text = text
        return number

    def see_trial(self, numbers: Iterable[int]) -> None:
        if self._prompts and len(used := frozenset(filter(self._prompts.__contains__, numbers))) > 1:
            for number in used:
                self._prompts[number].company.add(hash(used))

    def settle(self) -> tuple[list[str], dict[str, str]]:
        """The step of each number, and the words that tell each system prompt's step from the others."""
        names = [name if isinstance(name, str) else OTHERS for name in self._numbers]
        steps: list[_Step] = []
        by_use = sorted(self._prompts.items(), key=lambda each: (not each[1].text, -each[1].calls, each[1].sentences))
        for number, prompt in by_use:
            likeness, place = max(((_likeness(prompt, step), -at) for at, step in enumerate(steps)), default=(0.0, 0))
            if likeness:
                steps[-place].company |= prompt.company if prompt.text else set()
                names[number] = f"prompt {1 - place}"
            elif len(steps) < _MOST_STEPS:
                steps.append(_Step(prompt, set(prompt.sentences), set(prompt.company)))
                names[number] = f"prompt {len(steps)}"
        return names, {f"prompt {place}": _told_apart(step, steps) for place, step in enumerate(steps, 1)}


@lru_cache(maxsize=64)
def _sentences(text: str) -> tuple[str, ...]:
    found = [line for each in _SENTENCE_END.split(_CHANGING.sub("_", text)) if (line := each.strip())]
    return tuple(found if len(found) <= 2 * _KEPT else found[:_KEPT] + found[-_KEPT:])


def _likeness(prompt: _Prompt, step: _Step) -> float:
    """0 for another step's prompt. Two fixed prompts that one trial uses are two steps, whatever text they share."""
    if prompt.text and not prompt.company.isdisjoint(step.company):
        return 0.0
    own = set(prompt.sentences)
    shared = len(own & step.sentences)
    if prompt.opening != step.lead.opening and 2 * shared < min(len(own), len(step.sentences)):
        return 0.0
    return (shared + 1) / len(own | step.sentences)


def _told_apart(step: _Step, steps: list[_Step]) -> str:
    others = {sentence for other in steps if other is not step for sentence in other.sentences}
    own = (line for line, hashed in zip(step.lead.text, step.lead.sentences, strict=False) if hashed not in others)
    return _first_words(next(own, step.lead.opening), _SHOWN_WORDS)


def _first_words(text: str, count: int) -> str:
    return " ".join(text.split()[:count])[:80]
