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

if TYPE_CHECKING:
    from ipm.agents.function import agent
    from ipm.agents.ladder.climbing import ladder
    from ipm.agents.tools.function import tool
    from ipm.api.comparing import compare_runs
    from ipm.api.extending import extend_run
    from ipm.api.models import run_models
    from ipm.api.running import resume_run, run_ladder, score_run, trim
    from ipm.api.runs import Run, open_run
    from ipm.authoring.draft import PackDraft
    from ipm.authoring.importers import fields_item
    from ipm.core.agent import Agent, Context
    from ipm.core.caps import CapReached
    from ipm.core.environment import Environment
    from ipm.core.messages import Message, Reply, Request, ToolCall, ToolSpec, Usage
    from ipm.core.provider import Provider, QuotaSpent, SetupFault, Traits, TransientFault
    from ipm.core.scorer import AnswerKey, Control, Mark, Scorer
    from ipm.core.tool import Tool, ToolResult
    from ipm.designs.study import Study
    from ipm.errors import CheckFailed, InputError, IpmError
    from ipm.scoring.references import Expected
    from ipm.tasks.statement import statement
    from ipm.tasks.task import Task

__all__ = [
    "Agent",
    "AnswerKey",
    "CapReached",
    "CheckFailed",
    "Context",
    "Control",
    "Environment",
    "Expected",
    "InputError",
    "IpmError",
    "Mark",
    "Message",
    "PackDraft",
    "Provider",
    "QuotaSpent",
    "Reply",
    "Request",
    "Run",
    "Scorer",
    "SetupFault",
    "Study",
    "Task",
    "Tool",
    "ToolCall",
    "ToolResult",
    "ToolSpec",
    "Traits",
    "TransientFault",
    "Usage",
    "agent",
    "compare_runs",
    "extend_run",
    "fields_item",
    "ladder",
    "open_run",
    "resume_run",
    "run_ladder",
    "run_models",
    "score_run",
    "statement",
    "tool",
    "trim",
]


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(module), name)
    raise AttributeError(f"module 'ipm' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
