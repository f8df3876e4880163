"""A Harbor task's `task.toml`, or the front matter of its `task.md`. As in Harbor, an unknown key is ignored."""

import re
from pathlib import Path
from typing import Any, Literal

import yaml
from pydantic import AliasChoices, BaseModel, ConfigDict, Field, field_validator

from ipm.errors import InputError
from ipm.files import read_text, read_toml, validate

_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?)^---[ \t]*$(.*)", re.S | re.M)
_RESERVED = re.compile(r"^## (prompt|user-persona|(?:role|scene):\S+)[ \t]*$", re.M | re.I)
_SIZE = re.compile(r"([\d.]+)\s*([KMG])i?B?", re.I)


class _Table(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    network_mode: str | None = None
    env: dict[str, str] = {}


class _Healthcheck(BaseModel):
    command: str


class _Phase(_Table):
    timeout_sec: float | None = None
    user: str | None = None
    type: str = "test-script"
    apart: Any = Field(default=None, validation_alias=AliasChoices("environment", "sandbox"))
    mode: str | None = Field(default=None, validation_alias=AliasChoices("environment_mode", "sandbox_mode"))


class _Environment(_Table):
    docker_image: str | None = None
    os: str = "linux"
    cpus: float | None = None
    memory_mb: int | None = Field(default=None, validation_alias=AliasChoices("memory_mb", "memory"))
    storage_mb: int | None = Field(default=None, validation_alias=AliasChoices("storage_mb", "storage"))
    gpus: int | None = None
    tpu: Any = None
    workdir: str | None = None
    skills_dir: str | None = None
    mcp_servers: list[Any] = []
    healthcheck: _Healthcheck | None = None
    allow_internet: bool = True

    @field_validator("memory_mb", "storage_mb", mode="before")
    @classmethod
    def _in_megabytes(cls, given: Any) -> Any:
        found = _SIZE.fullmatch(given) if isinstance(given, str) else None
        return round(float(found[1]) * 1024 ** ("KMG".index(found[2].upper()) - 1)) if found else given


class HarborStep(BaseModel):
    name: str = Field(pattern=r"^([\w-][\w. -]*)?$")
    agent: _Phase = _Phase()
    verifier: _Phase = _Phase()
    min_reward: float | dict[str, float] | None = None
    healthcheck: _Healthcheck | None = None


class HarborTask(BaseModel):
    metadata: dict[str, Any] = {}
    agent: _Phase = _Phase()
    verifier: _Phase = _Phase()
    solution: _Table = Field(default=_Table(), validation_alias=AliasChoices("solution", "oracle"))
    environment: _Environment = Field(default=_Environment(), validation_alias=AliasChoices("environment", "sandbox"))
    steps: list[HarborStep] | None = None
    multi_step_reward_strategy: Literal["mean", "final"] | None = None
    scenes: Any = None
    user: Any = None

    @property
    def is_offline(self) -> bool:
        """ipm has no list of allowed hosts, so a task that has one gets none."""
        modes = {table.network_mode for table in (self.agent, self.verifier, self.environment)}
        return not self.environment.allow_internet or bool(modes - {None, "public"})

    def needs(self) -> str | None:
        """What it asks for that ipm cannot give."""
        given, verifiers = self.environment, [self.verifier, *(step.verifier for step in self.steps or ())]
        asked = {
            "a GPU or a TPU": given.gpus or given.tpu,
            "Windows": given.os.lower() != "linux",
            "MCP servers of its own": given.mcp_servers,
            "a separate environment for its tests": any(each.apart or each.mode == "separate" for each in verifiers),
            "a model to judge it": any(each.type != "test-script" for each in verifiers),
            "several agents or a simulated user": self.scenes or self.user,
        }
        return next((what for what, is_asked in asked.items() if is_asked), None)


def read_settings(folder: Path) -> tuple[HarborTask, str | None]:
    """With the instruction, if that is in the same file."""
    if not (file := folder / "task.md").is_file():
        file = folder / "task.toml"
        return validate(HarborTask, read_toml(file) if file.exists() else {}, str(file)), None
    text = read_text(file)
    head, body = found.groups() if (found := _FRONT_MATTER.match(text)) else ("", text)
    settings = validate(HarborTask, _yaml(head, f"{file}: its front matter"), str(file))
    opening, *rest = _RESERVED.split(body)
    named = dict(zip(map(str.lower, rest[::2]), rest[1::2], strict=True))
    return settings, named.get("prompt", opening)


def compose_needs(files: list[Path]) -> tuple[str | None, Any]:
    """What a task's compose files ask for that ipm cannot give, and the working folder that they name."""
    workdir = None
    for file in files:
        match _yaml(read_text(file), str(file)):
            case {"services": {"main": {**main}, **others}} if not others and main.keys() <= {"working_dir"}:
                workdir = main.get("working_dir")
            case _:
                return "a compose file's services", None
    return None, workdir


def _yaml(text: str, place: str) -> Any:
    try:
        return yaml.safe_load(text) or {}
    except (yaml.YAMLError, RecursionError) as error:
        raise InputError(f"{place} is not YAML ({' '.join(str(error).split())}); mend it") from None
