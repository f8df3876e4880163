"""ipm: how much of a score is the model, and how much is the scaffold around it.

The names in `__all__` are the public API; docs/python.md describes them. Everything else may change.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

# Each is imported on first use, so that the command line starts quickly.
_HOMES = {
    # Running, and reading results
    "ipm.api.models": ("run_models",),
    "ipm.api.running": ("run_ladder", "resume_run", "score_run", "trim"),
    "ipm.api.extending": ("extend_run",),
    "ipm.api.runs": ("Run", "open_run"),
    "ipm.api.comparing": ("compare_runs",),
    "ipm.errors": ("IpmError", "InputError", "CheckFailed"),
    # Writing an agent
    "ipm.agents.function": ("agent",),
    "ipm.agents.ladder.climbing": ("ladder",),
    "ipm.agents.tools.function": ("tool",),
    "ipm.core.agent": ("Agent", "Context"),
    "ipm.core.caps": ("CapReached",),
    "ipm.core.tool": ("Tool", "ToolResult"),
    "ipm.tasks.statement": ("statement",),
    "ipm.tasks.task": ("Task",),
    # Writing a design
    "ipm.designs.study": ("Study",),
    # Writing a task's own tools
    "ipm.core.environment": ("Environment",),
    # Writing a provider
    "ipm.core.provider": ("Provider", "Traits", "SetupFault", "QuotaSpent", "TransientFault"),
    "ipm.core.messages": ("Message", "Reply", "Request", "ToolCall", "ToolSpec", "Usage"),
    # Writing a scorer
    "ipm.core.scorer": ("Scorer", "AnswerKey", "Mark", "Control"),
    # Writing an importer
    "ipm.authoring.draft": ("PackDraft",),
    "ipm.authoring.importers": ("fields_item",),
    "ipm.scoring.references": ("Expected",),
}

if TYPE_CHECKING:  # `as` tells a type checker that the name is exported
    from ipm.agents.function import agent as agent
    from ipm.agents.ladder.climbing import ladder as ladder
    from ipm.agents.tools.function import tool as tool
    from ipm.api.comparing import compare_runs as compare_runs
    from ipm.api.extending import extend_run as extend_run
    from ipm.api.models import run_models as run_models
    from ipm.api.running import resume_run as resume_run
    from ipm.api.running import run_ladder as run_ladder
    from ipm.api.running import score_run as score_run
    from ipm.api.running import trim as trim
    from ipm.api.runs import Run as Run
    from ipm.api.runs import open_run as open_run
    from ipm.authoring.draft import PackDraft as PackDraft
    from ipm.authoring.importers import fields_item as fields_item
    from ipm.core.agent import Agent as Agent
    from ipm.core.agent import Context as Context
    from ipm.core.caps import CapReached as CapReached
    from ipm.core.environment import Environment as Environment
    from ipm.core.messages import Message as Message
    from ipm.core.messages import Reply as Reply
    from ipm.core.messages import Request as Request
    from ipm.core.messages import ToolCall as ToolCall
    from ipm.core.messages import ToolSpec as ToolSpec
    from ipm.core.messages import Usage as Usage
    from ipm.core.provider import Provider as Provider
    from ipm.core.provider import QuotaSpent as QuotaSpent
    from ipm.core.provider import SetupFault as SetupFault
    from ipm.core.provider import Traits as Traits
    from ipm.core.provider import TransientFault as TransientFault
    from ipm.core.scorer import AnswerKey as AnswerKey
    from ipm.core.scorer import Control as Control
    from ipm.core.scorer import Mark as Mark
    from ipm.core.scorer import Scorer as Scorer
    from ipm.core.tool import Tool as Tool
    from ipm.core.tool import ToolResult as ToolResult
    from ipm.designs.study import Study as Study
    from ipm.errors import CheckFailed as CheckFailed
    from ipm.errors import InputError as InputError
    from ipm.errors import IpmError as IpmError
    from ipm.scoring.references import Expected as Expected
    from ipm.tasks.statement import statement as statement
    from ipm.tasks.task import Task as Task

__all__ = sorted(name for names in _HOMES.values() for name in names)


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(module), name)
    raise AttributeError(f"module 'ipm' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
