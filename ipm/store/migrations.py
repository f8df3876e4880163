"""What an earlier release's `run.json` left unsaid."""

from typing import Any

from ipm.files import Document

_FIRST_PARTS = ("think", "sample", "verify", "tools", "loop")


def migrated(run: Any) -> Any:
    """The first release had one agent, and so did not name its parts."""
    if not isinstance(run, dict) or "parts" in run or not isinstance(run.get("rungs"), list | tuple):
        return run
    rungs = [
        rung if isinstance(rung, dict) else dict(rung) for rung in run["rungs"] if isinstance(rung, dict | Document)
    ]
    subsets = sum(rung.get("components") is not None for rung in rungs)
    return {"parts": _FIRST_PARTS, "layout": "factorial" if subsets == 2 ** len(_FIRST_PARTS) else "steps", **run}
