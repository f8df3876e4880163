"""How a part is switched in a program's own terms."""

from ipm.files import Document


class Switch(Document):
    args: tuple[str, ...] = ()  # added to its command when the part is on
    env: dict[str, str] = {}
    off_args: tuple[str, ...] = ()
    off_env: dict[str, str] = {}
