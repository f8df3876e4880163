"""Removing a model's reasoning: `<think>` blocks, other families' marks for them, and Harmony's channels."""

import re
from collections.abc import Iterator

_MARKS = {
    "<think>": "</think>",
    "[THINK]": "[/THINK]",
    "<thinking>": "</thinking>",
    "<thought>": "</thought>",
    "<seed:think>": "</seed:think>",
    "\u25c1think\u25b7": "\u25c1/think\u25b7",
    "<|begin_of_thought|>": "<|end_of_thought|>",
    "<|START_THINKING|>": "<|END_THINKING|>",
}
_OPEN, _CLOSE = ("|".join(map(re.escape, marks)) for marks in (_MARKS, _MARKS.values()))
_ANY_MARK = re.compile(r"think(?:ing)?[>\u25b7]|THINK(?:\]|ING\|>)|thought\|?>")
_ANY_CLOSE = re.compile(_CLOSE)
_BLANK_LINES = re.compile(r"\A(?:[ \t\r]*+\n)*+")  # the indentation stays: it may be a function's body
_LEADING_OPEN = re.compile(rf"[\s\ufeff]*+(?:{_OPEN})")

# Strings and comments are matched only so that a tag inside one is passed over.
_TAG_OR_DATA = re.compile(
    rf"""
    (?P<open>{_OPEN}) | (?P<close>{_CLOSE})
    | \\.
    | \"\"\"(?s:.*?)\"\"\" | '''(?s:.*?)'''
    | "(?:[^"\\\n]|\\.)*+"
    | (?<!\w)[rbf]?'(?:[^'\\\n]|\\.)*+'
    | \u201c[^\u201c\u201d\n]*+\u201d
    | `(?:{_OPEN}|{_CLOSE})`
    | (?:(?<![^\n])|(?<=[ \t]{{2}}))\#[ ][^\n]*+
    """,
    re.VERBOSE,
)

# A server that drops special tokens leaves only the channels' names: `analysisThree fours.assistantfinal12`.
_HARMONY = re.compile(r"\s*+(?:(?:<\|start\|>assistant)?<\|channel\|>|analysis(?:[A-Z]|(?s:.*?)assistantfinal))")
_FINAL_CHANNEL = re.compile(r"<\|channel\|>final(?:[ ]?<\|constrain\|>\w*+)?<\|message\|>|assistantfinal")
_HARMONY_END = re.compile(r"<\|(?:return|end)\|>")


def strip_thinking(text: str) -> str:
    """The reply after its leading reasoning block, which the prompt may have opened. Empty if that never closes."""
    if _HARMONY.match(text) or "<|end|><|start|>assistant<|channel|>final" in text:
        *before, final = _FINAL_CHANNEL.split(text)
        return _BLANK_LINES.sub("", _HARMONY_END.split(final, maxsplit=1)[0]) if before else ""
    if not _ANY_MARK.search(text):
        return text
    if not _LEADING_OPEN.match(text):
        first = next(_tags(text), None)
        return _BLANK_LINES.sub("", text[first.end() :]) if first and first["close"] else text
    # A stray quotation mark in the reasoning may hide the tag.
    close = next((tag for tag in _tags(text) if tag["close"]), None) or _ANY_CLOSE.search(text)
    return _BLANK_LINES.sub("", text[close.end() :]) if close else ""


def strip_later_thinking(text: str) -> str:
    """Remove blocks that open in the middle of a reply. They hold no answer either, but they do break the format."""
    if not _ANY_MARK.search(text):
        return text
    kept: list[str] = []
    start: int | None = 0
    for tag in _tags(text):
        if tag["open"] and start is not None:
            kept.append(text[start : tag.start()])
            start = None
        elif tag["close"] and start is None:
            start = tag.end()
    return "\n".join(kept if start is None else [*kept, text[start:]])


def _tags(text: str) -> Iterator[re.Match[str]]:
    return (match for match in _TAG_OR_DATA.finditer(text) if match.lastgroup)
