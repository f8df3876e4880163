"""The parts of an agent that are files: sections of its instructions, skills and MCP servers."""

import json
import re
import tarfile
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, MutableMapping
from functools import cache
from pathlib import PurePosixPath
from typing import Any

import tomlkit

from ipm.agents.coding.recipe import Recipe
from ipm.core.sections import SECTION, part_name, sections, without_sections
from ipm.core.signs import MCP, SKILL, Signs
from ipm.errors import InputError
from ipm.tasks.task import Task
from ipm.tasks.workspace import TaskWorkspace
from ipm.workspaces.coding.layers import LayerFile, Layers, entries_in, packed
from ipm.workspaces.coding.workspace import HOME, Workspace

_SKILL_FILE = "SKILL.md"
_FRONT_MATTER = re.compile(r"---\s*\n(.*?)\n---[^\n]*\n?(.*)", re.S)
_DESCRIPTION = re.compile(r"^description:(.*(?:\n[ \t].*)*)", re.M)
# No agent escapes these, so a run of them is the same in a file and in a request.
_PLAIN = re.compile(r"\w(?:[\w,.;:()/=-]| (?=\S)){10,70}")
_MOST_PHRASES = 3  # from one text


def find_file_parts(recipe: Recipe, tasks: Iterable[Task], layers: Layers, overlay: bytes | None) -> dict[str, Signs]:
    """Each part that any task has, with the words by which it can be seen in a request."""
    texts: defaultdict[str, set[str]] = defaultdict(set)  # by part; "" has what belongs to none
    names: dict[str, str] = {}

    @cache
    def files_of(layer: str | None, anywhere: bool) -> dict[str, str]:
        return _files(recipe, layers.read(layer), anywhere) if layer else {}

    laid_over = _files(recipe, overlay, anywhere=False) if overlay else {}
    for task in tasks:
        start = task.workspace or TaskWorkspace()
        texts[""].update(step.prompt or task.prompt for step in start.steps)
        found = files_of(start.build, True) | files_of(start.skills, True) | files_of(start.files, False) | laid_over
        for part, name, text in (each for path in found for each in _parts_of(recipe, path, found[path])):
            texts[part].add(text)
            names[part] = name
    return {part: _signs(part, names[part], texts) for part in sorted(names, key=_by_kind) if part}


async def switch_off(workspace: Workspace, recipe: Recipe, parts: Collection[str]) -> None:
    if any(part.startswith((SECTION, MCP)) for part in parts):
        files = await workspace.read(workspace.folder, [*recipe.instructions, *recipe.mcp])
        edited = {path: LayerFile(without_parts(recipe, path, file, parts), file.mode) for path, file in files.items()}
        if changed := {path: file for path, file in edited.items() if file.content != files[path].content}:
            await workspace.lay(packed(changed), workspace.folder, workspace.user)
    if any(part.startswith(SKILL) for part in parts):
        places = ["/"] if workspace.task.has_image else [workspace.folder, HOME]
        script = f'find "$@" -xdev -name {_SKILL_FILE} -print0 2>/dev/null; true'
        found = (await workspace.shell(script, *places, most=2**24)).output.decode(errors="replace").split("\0")
        folders = [PurePosixPath(path).parent for path in found if path]
        if unwanted := [str(folder) for folder in folders if part_name(SKILL, folder.name) in parts]:
            await workspace.shell('rm -rf "$@"', *unwanted)


def _files(recipe: Recipe, layer: bytes, anywhere: bool) -> dict[str, str]:
    """`anywhere`: a skill counts wherever it lies, since a Dockerfile may move it. So it does behind a link."""

    settings = (*recipe.instructions, *recipe.mcp)

    def leads_to_skills(path: str) -> bool:
        return any(f"{each}/".startswith(f"{path}/") or path.rpartition("/")[0] == each for each in recipe.skills)

    found = entries_in(
        layer, lambda path: path in settings or path.endswith(f"/{_SKILL_FILE}") or leads_to_skills(path)
    )
    is_linked = any(file.kind == tarfile.SYMTYPE and leads_to_skills(path) for path, file in found.items())
    read_from = [""] if recipe.skills and (anywhere or is_linked) else [f"{folder}/" for folder in recipe.skills]
    return {
        path: _text(file)
        for path, file in found.items()
        if file.is_file and (path in settings or (path.endswith(_SKILL_FILE) and path.startswith(tuple(read_from))))
    }


def _text(file: LayerFile) -> str:
    return file.content.decode(errors="surrogateescape")


def _parts_of(recipe: Recipe, path: str, text: str) -> Iterator[tuple[str, str, str]]:
    """Each part, with the name that an agent knows it by, and its text."""
    if path in recipe.mcp:
        yield from ((part_name(MCP, name), name, "") for name in _configuration(path, text).get(recipe.mcp[path], {}))
    elif path not in recipe.instructions:
        yield part_name(SKILL, name := PurePosixPath(path).parent.name), name, text
    elif found := sections(text):
        yield from ((each.part, "", text[each.start : each.end]) for each in found)
        yield "", "", without_sections(text, [each.part for each in found])
    elif text.strip() and not re.fullmatch(r"\s*@\S+\s*", text):  # that only includes another file
        yield part_name(SECTION, path), "", text


def without_parts(recipe: Recipe, path: str, file: LayerFile, parts: Collection[str]) -> bytes:
    text = _text(file)
    if path in recipe.mcp:
        servers = (whole := _configuration(path, text)).get(recipe.mcp[path], {})
        for name in [name for name in servers if part_name(MCP, name) in parts]:
            del servers[name]
            text = tomlkit.dumps(whole) if path.endswith(".toml") else json.dumps(whole, indent=2) + "\n"
    else:
        text = "" if part_name(SECTION, path) in parts else without_sections(text, parts)
    return text.encode(errors="surrogateescape")


def _configuration(path: str, text: str) -> MutableMapping[str, Any]:
    try:
        found = (tomlkit.parse if path.endswith(".toml") else json.loads)(text.removeprefix("\ufeff"))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} lists MCP servers, but cannot be read ({error}); mend it") from None
    return found if isinstance(found, MutableMapping) else {}


def _signs(part: str, name: str, texts: dict[str, set[str]]) -> Signs:
    if part.startswith(MCP):
        return Signs(name=name)
    elsewhere = "\n".join(text for other in texts if other != part for text in texts[other])

    def phrases(text: str, unlike: str = "") -> list[str]:
        own = (phrase for phrase in _PLAIN.findall(text) if phrase not in elsewhere and phrase not in unlike)
        return sorted(own, key=len, reverse=True)[:_MOST_PHRASES]

    shown, read = [], []
    for text in sorted(texts[part]):
        if part.startswith(SECTION):  # a heading alone may well be in the agent's own prompt too
            shown += phrases(text.partition("\n")[2]) or ([text.strip()] if text.strip() not in elsewhere else [])
            continue
        head, body = found.groups() if (found := _FRONT_MATTER.match(text.lstrip("\ufeff"))) else ("", text)
        shown += [phrase for description in _DESCRIPTION.findall(head) for phrase in phrases(description)]
        read += phrases(body, unlike=head)
    return Signs(name=name, shown=_storable(shown), read=_storable(read))


def _storable(phrases: list[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(phrase.encode(errors="replace").decode() for phrase in phrases))


def _by_kind(part: str) -> list[bool]:
    return [part.startswith(MCP), part.startswith(SKILL)]
