"""Taking this machine's paths and URLs out of what is published. Of a path, the last name is kept."""

import re

# Folders from the root, a home or a drive. A path may follow a provider's slash, as in command//opt/agent, and one in
# quotes may hold spaces. Plans and registers hash names as this leaves them, so it must match just what it does now.
_ABSOLUTE = re.compile(
    r"""(?<=["']) ~?/ (?:[^/"'\n]+/)+
    | (?: ^ | (?<=[\s=(,\[]) | (?<=\w/) | (?<=unix://) | (?<=file://) ) (?: ~/ (?:[^\s/]+/)* | / (?:[^\s/]+/)+ )
    | \b[A-Za-z]:\\ (?:[^\\"'\n]+\\)*""",
    re.X,
)
# Whatever else looks like a path: one from the current folder, from another's home, or from a share.
_OTHER = re.compile(
    r"""(?:(?<![\w.~/\\<-])|(?<=\w/))(?:[A-Za-z]:|~\w*|\.{1,2})?[/\\](?:[^\s"',;()]*[/\\])?(?=[^\s/\\])"""
)
_URL = re.compile(r"\b[a-z][a-z0-9+.-]*://[^\s\"'<>]*[^\s\"'<>.,;)]", re.I)


def without_paths(name: str) -> str:
    """For a name that is hashed, such as a model's."""
    return _ABSOLUTE.sub("", name)


def folders_in(text: str) -> list[str]:
    return _ABSOLUTE.findall(text)


def without_places(text: str) -> str:
    """For any other text."""
    return _OTHER.sub("", without_paths(_URL.sub("(URL)", text)))


def last_name(name: str) -> str:
    """For a name that ends in one path, which may hold spaces."""
    name = _URL.sub("(URL)", name)
    found = _OTHER.search(name)
    return name[: found.start()] + re.split(r"[/\\]", name.rstrip("/\\"))[-1] if found else name
