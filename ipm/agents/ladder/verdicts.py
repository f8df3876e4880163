"""Reading a verifier's or a checker's verdict. Nothing is guessed: a hedge or an echo of the question is unusable."""

import re

from ipm.answers.thinking import strip_thinking
from ipm.core.messages import Reply

_GAP = r"[\s:*_\"'`=#(\[]{0,12}"
_PICK = re.compile(
    rf"\bbest(?: answer| one)?(?: is\b|[*_\"']{{0,2}} ?[:=]){_GAP}(?:answer|number)?{_GAP}(\d{{1,4}})", re.I
)
_JUDGEMENT = re.compile(rf"\bverdict(?: is\b)?{_GAP}(accept|reject)(?:ed)?\b", re.I)
_BARE = re.compile(rf"{_GAP}(?:answer )?(\d{{1,4}}|accept|reject)(?:ed)?[\s*_.]*", re.I)
_UNSETTLED = re.compile(r"\w|[.,]\d|[ *_,\"]{0,4}(?:[/|&]|(?:or|if)\b|and (?:answer )?\d|\d)", re.I)


def read_pick(reply: Reply, choices: int) -> int | None:
    """The position, from 0, of the answer picked."""
    word = _last(_PICK, reply)
    return int(word) - 1 if word.isdecimal() and 1 <= int(word) <= choices else None


def read_judgement(reply: Reply) -> bool | None:
    """Whether the answer was accepted."""
    return {"accept": True, "reject": False}.get(_last(_JUDGEMENT, reply).lower())


def _last(pattern: re.Pattern[str], reply: Reply) -> str:
    text = strip_thinking(reply.text).rstrip()
    matches = list(pattern.finditer(text))
    match = matches[-1] if matches else _BARE.fullmatch(text)
    if match is None or reply.finish != "stop" or _UNSETTLED.match(text, match.end()):
        return ""
    if len(matches) > 1 and _UNSETTLED.match(text, matches[-2].end()) and "\n" not in text[matches[-2].end() :]:
        return ""  # the second half of "X or Y"
    return match[1]
