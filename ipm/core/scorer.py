"""What a scorer is. Nothing here holds a reference, so the engine may load a scorer for its `read` alone."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Generic, NamedTuple, Protocol, TypeVar

from ipm.core.messages import Record
from ipm.files import Document
from ipm.tasks.task import Task

RIGHT_VALUE = "a right value"


class AnswerKey(Document):
    """The shape of a scorer's reference. `kind` is the scorer's name."""

    kind: str


K = TypeVar("K", bound=AnswerKey)


@dataclass(frozen=True, slots=True)
class Case(Generic[K]):
    """One answer to mark."""

    task: Task
    key: K
    answer: Any  # as it was read; None only for a scorer that `marks_unreadable`
    reply: str  # the submitted text, less the model's reasoning
    cut_off: bool  # the token limit ended it
    folder: Path  # the pack's private folder
    sandbox: Any = None  # for a scorer that `runs_code`: an `ipm.workspaces.base.Sandbox`
    words: Mapping[str, str] = field(default_factory=dict)  # by field of a JSON answer: those that it was read from


class Miss(Record, frozen=True):
    """A field, constraint or test that failed. It names no expected value and no hidden input."""

    part: str
    reason: str


class Mark(NamedTuple):
    quality: float | None  # from 0 to 1; None where the instrument could not tell, and `unmeasured` says why
    misses: tuple[Miss, ...] = ()
    details: dict[str, Any] | None = None  # JSON values, kept in `scores.jsonl`, which may be published
    unmeasured: str | None = None
    confirmed_by: str | None = None  # the program, if any, with which `confirm` checked it
    scores: Mapping[str, float] | None = None  # further ones by name, each from 0 to 1
    unsure: bool = False  # the reply has no clear answer, or words that may change it, so the mark could be the other


class Control(NamedTuple):
    """A reply whose quality is known in advance, from the key alone and never from the scorer."""

    name: str
    reply: str
    low: float
    high: float | None = None  # where the quality is only known to lie in a range
    well_formed: bool | None = None  # None: either


class Secret(NamedTuple):
    """Private text, which the audit looks for in requests."""

    what: str
    value: Any
    label: str | None = None  # a name that may stand before the value
    fewest_words: int = 0  # a shorter value could stand in a request by chance


EMPTY_REPLY = Control("an empty reply", "", 0, well_formed=False)


class Scorer(Protocol[K]):
    """Subclass it, name the `key` and write `mark`. The rest is optional."""

    key: type[K]
    form: ClassVar[str | None] = None  # the contract's form that it needs, such as "json" or "short"; None: any
    other_forms: ClassVar[tuple[str, ...]] = ()  # that it can mark too
    # If so, cases come with a sandbox and are marked in parallel, and equal answers are marked once.
    runs_code: ClassVar[bool] = False
    marks_unreadable: ClassVar[bool] = False  # if not, a reply with no answer scores 0 without a call to `mark`

    def mark(self, case: Case[K]) -> Mark | float:
        """The quality of an answer."""

    def mark_all(self, cases: Sequence[Case[K]]) -> Iterable[Mark | float]:
        """For a scorer that gains by seeing many answers at once."""
        return map(self.mark, cases)

    def confirm(self, cases: Sequence[Case[K]], marks: Sequence[Mark]) -> Sequence[Mark]:
        """A slow second check. It is made only when a run's scores are written, not by a self-test or `ipm verify`."""
        return marks

    def unavailable(self) -> str | None:
        """Why nothing can be marked now. Every answer is then unmeasured, even an unreadable one."""
        return None

    def read(self, reply: str) -> Any:
        """The answer in a reply, as JSON values, or None. Replies vote together where these are equal.

        A scorer that writes its own leaves `form` alone. Votes use it too, so it must need no reference.
        """
        return reply.strip() or None

    def key_for(self, row: Mapping[str, Any], answer: Any) -> K:
        """The key of an imported row, whose answer column holds `answer`. A ValueError says what the row lacks."""
        given = {"answer": answer} if answer is not None else {}
        names = self.key.model_fields.keys() - {"kind"}
        kind = {"kind": type(self).__name__} if self.key.model_fields["kind"].is_required() else {}
        return self.key(**kind, **{name: value for name, value in {**row, **given}.items() if name in names})

    def controls(self, task: Task, key: K) -> Iterable[Control]:
        """The right and wrong replies that the self-test tries."""
        return [EMPTY_REPLY]

    def faults(self, task: Task, key: K) -> Iterable[str]:
        """Why the task could not be marked fairly, in words that name no expected value."""
        return ()

    def warnings(self, keys: Mapping[str, K]) -> Iterable[str]:
        """What would make a new pack's scores mean less than they seem to. `keys` is by task id."""
        return ()

    def secrets(self, key: K) -> Iterable[Secret]:
        values = key.model_dump(mode="json", exclude={"kind"}).values()
        return [Secret("part of the reference", value, fewest_words=3) for value in values]
