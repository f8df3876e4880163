"""From `--program` or `--harness` to what runs in a workspace."""

from dataclasses import replace
from pathlib import Path

from ipm.agents.coding.program import WorkspaceProgram
from ipm.agents.coding.recipe import Recipe, read_recipe, version_of
from ipm.agents.program.command import CommandLine
from ipm.errors import InputError
from ipm.workspaces.coding.layers import packed, read_folder
from ipm.workspaces.coding.mounts import OWN, Mount, Private, Shown, installed, private_in, shown_folder

_OWN_FOLDER = f"{OWN}/program"
_INSTRUCTIONS = ("AGENTS.md", "CLAUDE.md", "GEMINI.md", "QWEN.md")
_SKILLS = (".agents/skills", ".claude/skills", "skills")


def of_harness(name: str, model: str) -> WorkspaceProgram:
    recipe = read_recipe(name)
    if not (found := installed(recipe.command[0])):
        cure = f"install {recipe.package}" if recipe.package else "install it"
        raise InputError(
            f"--harness {name}: there is no {recipe.command[0]} on PATH; {cure}, or add its folder to PATH"
        )
    command = CommandLine(found.command, recipe.command, found.file.parent)
    return WorkspaceProgram(command, found.shown, recipe, model, True, version_of(found.file, recipe.package))


def of_program(command: CommandLine, model: str, private: Private) -> WorkspaceProgram:
    """Its folder is shown only if the command names something there."""
    folder, files = command.folder, list(command.files().values())

    def moved(word: str) -> str:
        flag, equals, path = word.rpartition("=")
        if (folder / path in files and not Path(path).is_absolute()) or Path(path).is_relative_to(folder):
            return f"{flag}{equals}{Path(_OWN_FOLDER, (folder / path).relative_to(folder)).as_posix()}"
        return word

    first, *rest = command.executable
    found = None if Path(first).resolve() in files and Path(first).is_relative_to(folder) else installed(first)
    start = (*(found.command if found else [moved(first)]), *map(moved, rest))
    words = (command.words[0], *map(moved, command.words[1:]))
    own = [Mount(file, moved(str(file))) for file in files if not (found and file == found.file)]
    shown = Shown(tuple(each for each in own if not each.source.is_relative_to(folder)))
    if any(_OWN_FOLDER in word for word in (*start, *words, *(each.target for each in own))):
        is_private = folder in private or Path.home().resolve().is_relative_to(folder)
        shown += Shown(tuple(own)) if is_private else shown_folder(folder, _OWN_FOLDER, private)
    variables = {"PYTHONPATH": _OWN_FOLDER} if "-m" in words and own else {}
    recipe = Recipe(
        command=words, env=variables, instructions=_INSTRUCTIONS, skills=_SKILLS, mcp={".mcp.json": "mcpServers"}
    )
    inside = replace(command, executable=start, words=words)
    return WorkspaceProgram(inside, shown + (found.shown if found else Shown()), recipe, model, False)


def read_overlay(folder: Path, private: Private) -> bytes:
    if not (folder := folder.resolve()).is_dir():
        raise InputError(f"--overlay {folder} is not a folder; check the path")
    if folder in private:
        raise InputError(f"--overlay {folder} holds the tasks' answers; put only the agent's files in another folder")
    return packed(read_folder(folder, set(private_in(folder, private))))
