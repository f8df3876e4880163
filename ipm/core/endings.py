"""The ways in which an agent's trial ends, other than with an answer or at a cap on its calls."""

from ipm.core.caps import CapReached
from ipm.errors import InputError

TIME_LIMIT, OUTPUT_LIMIT = "time_limit", "output_limit"


class Stopped(CapReached):
    """The agent passed the limit that the message names. The best answer so far is submitted."""


class Crashed(Exception):
    """The agent failed. The message is recorded, unchanged, as the trial's reason."""


class Unserved(Exception):
    """The agent needed something that the gateway does not serve, so its answer is not the one it would give."""


class CannotRun(InputError):
    """The fault is in the set-up and not in the agent, so nothing is scored and the run stops."""
