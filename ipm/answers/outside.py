"""Scorers that come from outside ipm. The engine finds them here, for their `read` alone."""

from collections.abc import Collection
from typing import Any

from ipm.core import plugins
from ipm.core.scorer import Scorer
from ipm.errors import InputError

GROUP = "ipm.scorers"

# By form: the scorers that the user has named in this process. A pack can name a form, but never a file.
named_readers: dict[str, Scorer[Any]] = {}


def installed_scorer(name: str, built_in: Collection[str] = ()) -> Scorer[Any]:
    installed = plugins.installed(GROUP)
    if name not in installed:
        known = f", or choose from: {', '.join(sorted({*built_in, *installed}))}" if built_in else ""
        raise InputError(
            f"there is no scorer named {name}; install its package, name it as --scorer FILE.py:NAME{known}"
        )
    found = plugins.from_package(GROUP, name)
    scorer: Scorer[Any] = found() if isinstance(found, type) else found
    return scorer


def form_of(scorer: Scorer[Any]) -> str:
    """The form of its tasks' contracts. A scorer that reads replies itself gives the form its own name."""
    if type(scorer).read is Scorer.read:
        return scorer.form or "free"
    kind = scorer.key.model_fields["kind"].default
    return kind if isinstance(kind, str) else type(scorer).__name__
