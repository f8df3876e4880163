"""A task as it is put to a model: one wording, one encoding, and the output contract."""

import json
from collections.abc import Iterable, Iterator
from typing import Literal

import msgspec

from ipm.tasks.task import LETTERS, CodeContract, Example, Exhibit, Task, TextContract

Encoding = Literal["text", "image"]

# Version 1's words, by the form of a text contract. Later ones are in ipm/agents/ladder/prompts.py.
TEXT_INSTRUCTIONS = {
    "choice": "Give only the letter of the right option.",
    "short": "Give only the answer, in as few words as you can.",
    "math": "Give only the final answer, inside \\boxed{}.",
    "sql": "Return only one SQLite query. Do not use Markdown fences.",
}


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
    return question(task, contract_text(task), *after)


def question(task: Task, *after: str) -> Content:
    """The statement without its contract, for a request that wants another kind of reply, or says the format itself."""
    return _joined([task.passage or "", task.prompt, options_text(task), *_shown(task), *after])


def opening(task: Task) -> Content:
    """How every request of the ladder's about the task starts. Under version 1 that includes the contract."""
    return statement(task) if task.request is None else question(task)


def options_text(task: Task) -> str:
    if not isinstance(task.contract, TextContract) or task.contract.options_in_prompt:
        return ""
    return "\n".join(f"({letter}) {option}" for letter, option in zip(LETTERS, task.options, strict=False))


def contract_text(task: Task) -> str:
    """As the task's run words it. A task that is in no run has version 1's words."""
    if task.request is not None:
        return task.request
    contract = task.contract
    if isinstance(contract, TextContract):
        return TEXT_INSTRUCTIONS.get(contract.form, "") if contract.instruction is None else contract.instruction
    if isinstance(contract, CodeContract):
        return f"Define the function `{contract.function}`. {contract.instruction}"
    # Shown only a schema, small models copy it.
    keys = ", ".join(f'"{field}"' for field in contract.fields)
    return (
        f"Your answer must fit this JSON Schema: {contract.schema_text}\n"
        f"Do not repeat the schema: give your values for {keys}. {contract.instruction}"
    )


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
