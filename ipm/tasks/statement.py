"""A task as it is put to a model: one wording, one encoding, and the output contract."""

import json
from collections.abc import Iterable, Iterator
from typing import Literal

import msgspec

from ipm.tasks.task import LETTERS, Example, Exhibit, Task, TextContract

Encoding = Literal["text", "image"]


class Image(msgspec.Struct, frozen=True, omit_defaults=True):
    """A PNG, named by its SHA-256. Requests and journals hold the name; a provider loads the bytes."""

    name: str
    url: str | None = None  # for a picture that a program sent, in place of a file


Content = str | tuple[str | Image, ...]


def pose(task: Task, wording: str | None, encoding: Encoding, demonstrations: int | None) -> Task:
    """The task with only what this run shows of it."""
    if not (wording or task.variants or task.background or task.demonstrations or task.query):
        return task

    def encoded(example: Example) -> Example:
        return example if encoding == "image" else tuple(item.model_copy(update={"image": None}) for item in example)

    return task.model_copy(
        update={
            "prompt": task.variants[wording] if wording else task.prompt,
            "variants": {},
            "background": tuple(encoded(lesson[:demonstrations]) for lesson in task.background),
            "demonstrations": tuple(map(encoded, task.demonstrations[:demonstrations])),
            "query": encoded(task.query),
        }
    )


def needs_pictures(task: Task) -> bool:
    """Whether it shows something that has no form as text."""
    return any(item.image and item.text is None and item.grid is None for item in exhibits(task))


def exhibits(task: Task) -> Iterator[Exhibit]:
    for example in (*task.background, *task.demonstrations, task.query):
        yield from example


def statement(task: Task, *after: str) -> Content:
    """The passage, the prompt, its options or examples and its contract, then the paragraphs in `after`.

    Additions go last, so that every call about one task starts alike and a server's prefix cache hits.
    """
    return question(task, task.request or "", *after)


def question(task: Task, *after: str) -> Content:
    """The statement without its contract, for a request that wants another kind of reply, or says the format itself."""
    return _joined([task.passage or "", task.prompt, options_text(task), *_shown(task), *after])


def options_text(task: Task) -> str:
    if not isinstance(task.contract, TextContract) or task.contract.options_in_prompt:
        return ""
    return "\n".join(f"({letter}) {option}" for letter, option in zip(LETTERS, task.options, strict=False))


def text_of(content: Content) -> str:
    if isinstance(content, str):
        return content
    return "\n".join(part if isinstance(part, str) else f"[image {part.name}]" for part in content)


def _shown(task: Task) -> Iterator[str | Image]:
    sections = [("Earlier lesson", task.background), ("Example", task.demonstrations)]
    for heading, examples in sections:
        for number, example in enumerate(examples, 1):
            yield from _example(f"{heading} {number}", example)
    if task.query:
        yield from _example("Question", task.query)


def _example(heading: str, example: Example) -> Iterator[str | Image]:
    yield heading
    for exhibit in example:
        if exhibit.image:
            yield f"{exhibit.label}:"
            yield Image(exhibit.image)
        elif exhibit.grid is not None:
            rows = ",\n ".join(json.dumps(row, separators=(",", ":")) for row in exhibit.grid)
            yield f"{exhibit.label}:\n[{rows}]"
        else:
            yield f"{exhibit.label}: {exhibit.text}"


def _joined(parts: Iterable[str | Image]) -> Content:
    joined: list[str | Image] = []
    for part in filter(None, parts):
        if isinstance(part, str) and joined and isinstance(joined[-1], str):
            joined[-1] += "\n\n" + part
        else:
            joined.append(part)
    return joined[0] if len(joined) == 1 and isinstance(joined[0], str) else tuple(joined)
