"""The sections of a prompt or an instruction file, by its Markdown headings or its XML tags."""

import re
from collections import Counter
from collections.abc import Container
from functools import lru_cache
from itertools import accumulate, pairwise
from typing import NamedTuple

SECTION = "section:"  # starts the name of such a part

_TAG = re.compile(r"^[ \t]*<([A-Za-z][\w.-]*)(?:[ \t][^<>\n]*)?>|</([A-Za-z][\w.-]*)>[ \t]*(?:\r?\n|\Z)", re.M)
_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n|\Z)")  # as Markdown counts them
_FRONT_MATTER = re.compile(r"\A---\r?\n.*?\n---\r?\n", re.S)


class PromptSection(NamedTuple):
    part: str
    depth: int  # a heading's level; 0 for a tag
    start: int
    end: int


def part_name(kind: str, title: str) -> str:
    """A title as one word, which a list of parts or a rung's name can hold."""
    return kind + (re.sub(r"[^\w.:-]+", "-", title).strip("-.:")[:60] or "untitled")


def sections(text: str) -> list[PromptSection]:
    """Those that do not overlap. A lone title above the others is the whole text's, and is no section."""
    found = _all_sections(text)
    counts = Counter(each.depth for each in found if each.depth)
    depth = min((level for level in counts if counts[level] > 1), default=max(counts, default=0))
    tags = [each for each in found if not each.depth]
    inside = [each for each in found if each.depth and tags and tags[0].start < each.start < tags[0].end]
    wraps_all = len(tags) == 1 and len(inside) > 1
    kept: list[PromptSection] = []
    for each, following in pairwise([*found, None]):
        assert each
        is_title = each.depth and each.depth < depth and following and following.start < each.end
        is_wanted = each.depth <= depth and not is_title and (each.depth or not wraps_all)
        if is_wanted and not (kept and each.start < kept[-1].end):
            kept.append(each)
    return kept


def without_sections(text: str, parts: Container[str]) -> str:
    kept, place = [], 0
    for each in sections(text):
        if each.part in parts:
            kept.append(text[place : each.start])
            place = each.end
    return "".join(kept) + text[place:]


@lru_cache(maxsize=64)  # an agent sends the same prompt with every call
def _all_sections(text: str) -> list[PromptSection]:
    from markdown_it import MarkdownIt

    tags, markdown = _tagged(text), MarkdownIt("commonmark").disable(["html_block", "inline"])
    blanked = _FRONT_MATTER.sub(lambda found: re.sub(r"[^\r\n]", " ", found[0]), text.replace("\ufeff", " ", 1))
    starts = [0, *accumulate(map(len, _LINE.findall(text)))]
    found: list[PromptSection] = []
    unended: list[int] = []
    for token, title in pairwise(markdown.parse(blanked)):
        if token.type == "heading_open" and token.level == 0 and token.map:
            depth, start = int(token.tag[1]), starts[token.map[0]]
            while unended and found[unended[-1]].depth >= depth:
                ended = unended.pop()
                found[ended] = found[ended]._replace(end=min(start, found[ended].end))
            closing = next((text.rindex("</", 0, tag.end) for tag in tags if tag.start < start < tag.end), len(text))
            unended.append(len(found))
            found.append(PromptSection(part_name(SECTION, title.content), depth, start, closing))
    return sorted((each for each in [*tags, *found] if each.start < each.end), key=lambda each: each.start)


def _tagged(text: str) -> list[PromptSection]:
    """The outermost elements that begin a line and end one. If one holds all the others, they are those inside it."""
    opened: dict[str, list[int]] = {}
    elements = []
    for tag in _TAG.finditer(text):
        if tag[1]:
            opened.setdefault(tag[1], []).append(tag.start())
        elif opened.get(tag[2]):
            elements.append(PromptSection(part_name(SECTION, tag[2]), 0, opened[tag[2]].pop(), tag.end()))
    elements.sort(key=lambda each: each.start)
    if len(elements) > 2 and not (text[: elements[0].start] + text[elements[0].end :]).strip():
        del elements[0]
    outermost: list[PromptSection] = []
    for each in elements:
        if not outermost or each.start >= outermost[-1].end:
            outermost.append(each)
    return outermost
