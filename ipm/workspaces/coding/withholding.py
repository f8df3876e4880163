"""A secret that --env gave a workspace is kept out of its stored changes, and put back for the tests.

No other text is touched, since the tests must see the very bytes that the agent left.
"""

import gzip
import os
import re
from collections.abc import Mapping

from ipm.redaction import redacted
from ipm.workspaces.base import WorkspaceFault
from ipm.workspaces.coding.layers import deleted_in, entries_in, packed

_MARK = re.compile(rb"\[withheld: the value of --env (\w+)\]")


def withheld(content: bytes, given: Mapping[str, str]) -> bytes:
    for name, value in given.items():
        if redacted(secret := os.fsencode(value)) != secret:
            content = content.replace(secret, b"[withheld: the value of --env %s]" % name.encode())
    return content


def put_back(layer: bytes, given: Mapping[str, str]) -> bytes:
    if not (names := {name.decode() for name in _MARK.findall(gzip.decompress(layer))}):
        return layer
    if lacking := names - given.keys():
        raise WorkspaceFault(f"its files held a secret; add --env {min(lacking)}")
    entries = {
        path: each._replace(content=_MARK.sub(lambda found: os.fsencode(given[found[1].decode()]), each.content))
        for path, each in entries_in(layer).items()
    }
    return packed(entries, deleted_in(layer))
