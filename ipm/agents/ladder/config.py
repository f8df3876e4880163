"""The ladder's sample count, caps and prompts. A TOML file may replace any of them."""

from pathlib import Path

from pydantic import Field

from ipm.agents.ladder.prompts import BUILT_IN_PROMPTS, Prompts
from ipm.files import Document, read_toml, validate

MOST_SAMPLES = 256
MOST_TURNS = 20_000


class LadderLimits(Document):
    candidate_tool_calls: int = Field(default=4, ge=0, le=MOST_TURNS)
    loop_cycles: int = Field(default=3, ge=0, le=100)
    loop_model_calls: int = Field(default=16, ge=1, le=1000)
    loop_tool_calls: int = Field(default=8, ge=0, le=1000)


class LadderConfig(Document):
    samples: int = Field(default=8, ge=1, le=MOST_SAMPLES)
    caps: LadderLimits = Field(default_factory=LadderLimits)
    prompts: Prompts = Field(default_factory=lambda: BUILT_IN_PROMPTS)


def read_config(path: Path) -> LadderConfig:
    return validate(LadderConfig, read_toml(path), str(path))
