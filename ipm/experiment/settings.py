"""A run's options. `Settings` decide its numbers and are fixed for good; `Operation` may change on a resume."""

from pathlib import Path
from typing import Any, Literal

from pydantic import Field

from ipm.agents.ladder.config import ScaffoldConfig
from ipm.files import Document
from ipm.sandbox.base import BackendChoice
from ipm.tasks.statement import Encoding

Metric = Literal["quality", "strict"]


class Settings(Document):
    model: str = "scripted"
    verifier_model: str | None = None
    pack: str | None = None
    tasks: tuple[str, ...] = ()
    limit: int | None = Field(default=None, ge=1)
    ladder: str = "A0..A5"
    k: int = Field(default=3, ge=1, le=10_000)
    dev: bool = False
    metric: Metric = "quality"
    max_tokens: int = Field(default=2048, ge=1, le=10_000_000)
    temperature: Literal[0, "default"] = 0
    sample_temperature: float | None = Field(default=None, gt=0, le=2)
    params: dict[str, Any] = {}
    verifier_params: dict[str, Any] = {}
    share: bool = True
    isolate: bool = False
    tool_protocol: Literal["auto", "native", "text"] = "auto"
    variants: tuple[str, ...] = ()
    encoding: Encoding = "text"
    attempts: int | None = Field(default=None, ge=1)  # None: as many as each task allows
    demonstrations: tuple[int, ...] = ()
    scaffold: ScaffoldConfig = Field(default_factory=ScaffoldConfig)
    price: str | None = None  # dollars a million tokens: IN,OUT or IN,OUT,CACHED
    verifier_price: str | None = None
    parameters: float | None = Field(default=None, gt=0, allow_inf_nan=False)  # for the FLOPs estimate


class Operation(Document):
    suite: Path | None = None
    script: Path | None = None
    base_urls: tuple[str, ...] = ()
    verifier_base_url: str | None = None
    concurrency: int = Field(default=8, ge=1, le=10_000)
    timeout: float = Field(default=600, gt=0, allow_inf_nan=False)
    retries: int = Field(default=11, ge=0, le=100)
    max_usd: float | None = Field(default=None, ge=0, allow_inf_nan=False)
    max_calls: int | None = Field(default=None, ge=0)
    sandbox: BackendChoice = "auto"
    score: bool = True
    ray: str | None = None
