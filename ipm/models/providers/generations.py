"""OpenAI's rules for prices and caches change with a model's version, which only its name tells."""

import re
from functools import cache


@cache
def is_gpt_from(name: str, major: int, minor: int) -> bool:
    found = re.match(r"gpt-(\d)(?:\.(\d+))?(?!\d)", name)  # one digit, since Azure writes 3.5 as 35
    return found is not None and (int(found[1]), int(found[2] or 0)) >= (major, minor)
