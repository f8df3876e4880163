"""Comparing what a release printed with what is printed now."""

import shlex

import pytest

from tests.support.command import ipm

MAY_CHANGE = {"message", "label", "covered", "skipped", "notes", "reader_version"}  # wording, and which ipm scored
OF_ONE_OCCASION = {"seconds", "created", "build"}  # which differ whenever calls are sent anew


def changes(released, now, free, place=""):
    """Keys and warnings may have been added. The keys in `free` must be there, with any value."""
    if isinstance(released, dict) and isinstance(now, dict):
        for key, value in released.items():
            if key not in now:
                yield f"{place}.{key} is gone"
            elif key == "warnings":
                lost = {each["code"] for each in value} - {each["code"] for each in now[key]}
                yield from (f"the warning {code} is gone" for code in lost)
            elif key not in free:
                yield from changes(value, now[key], free, f"{place}.{key}")
    elif isinstance(released, list) and isinstance(now, list) and len(released) == len(now):
        for number, pair in enumerate(zip(released, now, strict=True)):
            yield from changes(*pair, free, f"{place}[{number}]")
    elif now != (pytest.approx(released, rel=1e-9, abs=1e-12) if isinstance(released, float) else released):
        yield f"{place} was {released!r} and is now {now!r}"


def assert_kept(released, now, *free):
    assert not (found := list(changes(released, now, MAY_CHANGE.union(free)))), "\n".join(found[:30])


def named(*command):
    """The command, with the flags that ipm asks for before it uses the code and servers of someone else's file."""
    return (*command, *shlex.split(ipm(*command, expect=2).err.rpartition("add: ")[2]))
