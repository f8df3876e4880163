"""Telling a star that belongs to an answer, as in A* or *args, from one that sets italics."""

import re

_OPENS = r"(?<![\w*)])\*(?:\*\*)?[^\s*][^*\n]*+"
_LEFT_OPEN = re.compile(rf"{_OPENS}\Z")
_ITALICS = re.compile(rf"{_OPENS}\*")
_LONE_STAR = re.compile(r"(?<!\*)\*(?=(?:\*\*)?(?!\*))")


def less_closing_star(before: str, words: str) -> str:
    """The words, less the star that ends any italics which began before them, as in `*Answer: Paris*`."""
    return _LONE_STAR.sub("", words, count=1) if "*" in words and _LEFT_OPEN.search(before) else words


def own_stars(words: str, line: str) -> str:
    """Give back to `words`, cut from `line` and trimmed, a star that touches them and pairs with none."""
    if "*" not in line or _ITALICS.search(line):
        return words
    before, _, after = line.partition(words)
    leading = "*" if words[0].isalpha() and before.endswith("*") else ""
    trailing = "*" if words[-1].isalpha() and after.startswith("*") else ""
    return leading + words + trailing
