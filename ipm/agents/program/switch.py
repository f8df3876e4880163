"""How a part is switched in a program's own terms."""

from collections.abc import Mapping, Sequence

from ipm.files import Document


class Switch(Document):
    args: tuple[str, ...] = ()  # added to its command when the part is on
    env: dict[str, str] = {}
    off_args: tuple[str, ...] = ()
    off_env: dict[str, str] = {}


def switched(switches: Mapping[str, Switch], on: Sequence[str]) -> tuple[tuple[str, ...], dict[str, str]]:
    """The arguments and the variables that tell a program which parts are on."""
    arguments: tuple[str, ...] = ()
    variables = {"IPM_PARTS": ",".join(on)}
    for part, switch in switches.items():
        arguments += switch.args if part in on else switch.off_args
        variables |= switch.env if part in on else switch.off_env
    return arguments, variables
