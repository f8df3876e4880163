"""What a model may see. No field here can hold a reference."""

import json
from functools import cached_property
from typing import Annotated, Any, Literal

from pydantic import Field, ValidatorFunctionWrapHandler, field_validator

from ipm.files import Document
from ipm.tasks.workspace import TaskWorkspace

LETTERS = "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
_MIXED_SCALARS = (["number", "string"], ["boolean", "number"], ["boolean", "string"], ["boolean", "number", "string"])
JSON_INSTRUCTION = "Return only one JSON object. Do not use Markdown fences."
CODE_INSTRUCTION = "Return only Python source code. Do not use Markdown fences."
AGREEMENT = "How well the reply agrees with the one recorded in production, which may itself be wrong."

# The forms of text that an import gives a column of one type, and how a prompt asks for each.
TYPED_FORMS = {
    "yes_no": "yes or no",
    "true_false": "true or false",
    "date": "a date of the form YYYY-MM-DD",
    "quantity": "a number with its unit",
    "python": "one Python literal, with quotes around any string",
    "cased": "the answer itself, in its exact letter case",
    "choices": "the letters of all the right options, with commas between them",
}


class JsonContract(Document):
    """The answer is one JSON object. Its fields are the schema's `properties`."""

    kind: Literal["json"] = "json"
    json_schema: dict[str, Any] = Field(alias="schema")
    instruction: str = JSON_INSTRUCTION
    unordered: tuple[str, ...] = ()  # list fields whose order does not matter

    @field_validator("json_schema")
    @classmethod
    def _names_its_fields(cls, schema: dict[str, Any]) -> dict[str, Any]:
        if not isinstance(schema.get("properties"), dict) or not schema["properties"]:
            raise ValueError('list the answer\'s fields under "properties"')
        return schema

    @property
    def fields(self) -> tuple[str, ...]:
        return tuple(self.json_schema["properties"])

    @property
    def form(self) -> str:
        return "json"

    @cached_property
    def plain_type(self) -> str | None:
        """The type of a lone, nameless value, such as a table's one answer column gives. It needs no JSON."""
        if self.fields != ("answer",) or self.instruction != JSON_INSTRUCTION:
            return None
        field = self.json_schema["properties"]["answer"]
        if field in ({"type": kinds} for kinds in _MIXED_SCALARS):
            return "string"  # any of them can be given in a few words
        return next((kind for kind in ("integer", "number", "boolean", "string") if field == {"type": kind}), None)

    @cached_property
    def schema_text(self) -> str:
        return json.dumps(self.json_schema, ensure_ascii=False)

    def __hash__(self) -> int:
        return hash(self.schema_text)


class CodeContract(Document):
    """The answer is Python source that defines `function`."""

    kind: Literal["code"] = "code"
    function: str
    instruction: str = CODE_INSTRUCTION
    stub: str | None = None  # the start of the function, where the prompt is one; a bare body completes it

    @property
    def form(self) -> str:
        return "code"


class TextContract(Document):
    """The answer is plain text. `form` says how it is asked for and read: "free", "short" (a few words), "choice"
    (an option's letter), "math" (an expression), "sql" (a query), one of `TYPED_FORMS`, or the name of a scorer that
    reads it itself."""

    kind: Literal["text"] = "text"
    form: str = "free"
    instruction: str | None = None  # None: the usual wording for the form
    options: tuple[str, ...] = Field(default=(), max_length=len(LETTERS))  # lettered from A
    options_in_prompt: bool = False  # the prompt lists them itself, so they are not shown again


Contract = Annotated[JsonContract | CodeContract | TextContract, Field(discriminator="kind")]

_MOST_CONTRACTS = 256
_CONTRACTS: dict[str, Contract] = {}


class Exhibit(Document):
    """One labelled thing that a puzzle shows. `image` is used under `--encoding image`, else `grid` or `text`."""

    label: str
    text: str | None = None
    grid: tuple[tuple[int, ...], ...] | None = None
    image: str | None = Field(default=None, pattern=r"^[0-9a-f]{64}\.png$")  # named by its SHA-256, in `images/`


Example = tuple[Exhibit, ...]


class Turn(Document):
    role: Literal["system", "user", "assistant"]
    content: str


class TaskEnvironment(Document):
    """The stateful tools that a task brings. It is only a name: a pack can never supply their code."""

    name: str = Field(pattern=r"^[\w-]{1,64}$")
    digest: str  # of the hidden value that they are built from, which lies under `private_refs/`
    setup: dict[str, Any] = Field(default_factory=dict)  # public, for them and for an agent's code


class Task(Document):
    format_version: Literal[1] = 1
    id: str = Field(min_length=1)
    family: str
    difficulty: str | None = None
    group: str | None = None  # related tasks share a group, which is then the unit for intervals
    tags: dict[str, str] = Field(default_factory=dict)  # for reports' breakdowns; never sent to a model
    prompt: str = Field(min_length=1)
    system: str | None = None
    turns: tuple[Turn, ...] = ()  # the chat so far; the prompt is its next user turn
    passage: str | None = None  # shown before the prompt
    variants: dict[str, str] = Field(default_factory=dict)  # other wordings, named `set/wording` or `wording`
    background: tuple[Example, ...] = ()  # earlier lessons, shown first; `--demonstrations N` cuts each to N
    demonstrations: tuple[Example, ...] = ()  # `--demonstrations N` keeps the first N
    query: Example = ()
    contract: Contract
    environment: TaskEnvironment | None = None
    workspace: TaskWorkspace | None = None
    attempts: int = Field(default=1, ge=1)
    quality: str  # how quality is computed, in words
    # The contract in the run's own words. A run sets it on the task that it hands to an agent, and it is never stored.
    request: str | None = Field(default=None, exclude=True)

    @property
    def options(self) -> tuple[str, ...]:
        return self.contract.options if isinstance(self.contract, TextContract) else ()

    @field_validator("contract", mode="wrap")
    @classmethod
    def _shared(cls, given: Any, read: ValidatorFunctionWrapHandler) -> Any:
        """A large pack repeats a few contracts, and a copy for each task would be most of a run's memory."""
        if not isinstance(given, dict):
            return read(given)
        if (text := repr(given)) not in _CONTRACTS:
            if len(_CONTRACTS) >= _MOST_CONTRACTS:
                _CONTRACTS.clear()
            _CONTRACTS[text] = read(given)
        return _CONTRACTS[text]
