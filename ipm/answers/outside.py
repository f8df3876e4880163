"""Scorers that come from outside ipm. Phase 1 finds them here, for their `read` alone."""

from collections.abc import Collection
from importlib.metadata import entry_points
from typing import Any

from ipm.core.scorer import Scorer
from ipm.errors import InputError

GROUP = "ipm.scorers"

# By form: the scorers that the user has named in this process. A pack can name a form, but never a file.
named_readers: dict[str, Scorer[Any]] = {}


def installed_scorer(name: str, built_in: Collection[str] = ()) -> Scorer[Any]:
    points = {point.name: point for point in entry_points(group=GROUP)}
    if name not in points:
        known = f", or choose from: {', '.join(sorted({*built_in, *points}))}" if built_in else ""
        raise InputError(f"there is no scorer named {name}; install its package, name its file with --scorer{known}")
    try:
        found = points[name].load()
    except (ImportError, AttributeError) as error:
        raise InputError(f"the scorer {name} does not load: {error}; reinstall its package") from None
    scorer: Scorer[Any] = found() if isinstance(found, type) else found
    return scorer
