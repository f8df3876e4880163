"""The public side of a task that changes files: where the agent starts, and what it is asked at each step."""

from typing import Annotated

import msgspec
from pydantic import Field

from ipm.files import Stored, hash_value

LAYERS = "layers"  # the folder of them in a pack, and in a run

LayerName = Annotated[str, Field(pattern=r"^[0-9a-f]{64}\.tgz$")]  # some files, named by their SHA-256
AbsolutePath = Annotated[str, Field(pattern=r"^/[\w./@+ -]*$")]
UserName = Annotated[str, Field(pattern=r"^[\w.:-]+$")]


class WorkspaceStep(Stored):
    prompt: str | None = None  # None: the task's own
    files: LayerName | None = None  # are laid over the folder first
    setup: str = ""  # a shell script, which then runs there
    seconds: float | None = Field(default=None, gt=0)
    user: UserName | None = None


class TaskWorkspace(Stored):
    files: LayerName | None = None
    image: str | None = Field(default=None, pattern=r"^\w[\w./:@-]*$")
    build: LayerName | None = None  # a Dockerfile, with what it copies
    folder: AbsolutePath | None = None  # None: the image's own, or else /app
    variables: dict[str, str] = {}
    skills: LayerName | None = None
    skills_folder: AbsolutePath | None = None  # where the image has them
    programs: tuple[Annotated[str, Field(pattern=r"^\w[\w.+-]*$")], ...] = ()  # of this machine, which its tests run
    packages: tuple[Annotated[str, Field(pattern=r"^\w+$")], ...] = ()  # its own; an installed copy may be a later one
    has_one_commit: bool = False  # its folder is a git repository that ipm made
    offline: bool = False  # even under --network
    cpus: float | None = Field(default=None, gt=0)
    memory_mb: int = Field(default=4096, gt=0)
    storage_mb: int = Field(default=4096, gt=0)
    steps: tuple[WorkspaceStep, ...] = Field(default=(WorkspaceStep(),), min_length=1)
    needs: str | None = None  # something that ipm cannot give it, so that it never runs

    @property
    def has_image(self) -> bool:
        return bool(self.image or self.build)

    @property
    def layers(self) -> list[str]:
        return list(filter(None, [self.files, self.build, self.skills, *(step.files for step in self.steps)]))


class StepEnd(msgspec.Struct, frozen=True, omit_defaults=True):
    """The layers that one step of a trial added to its workspace."""

    given: str | None = None  # by ipm, before the agent began: the user's own files, and the step's
    changes: str | None = None  # by the agent


EndState = tuple[StepEnd, ...]


def layers_of(end_state: EndState) -> list[str]:
    return [name for end in end_state for name in (end.given, end.changes) if name]


class EndReview(msgspec.Struct, frozen=True):
    """What a person wants to see of an end state. It is private, since the tests' output may quote them."""

    diff: str = ""
    test_output: str = ""


def review_name(task: str, end_state: EndState) -> str:
    return f"{hash_value([task, [(end.given, end.changes) for end in end_state]])[:32]}.json"
