"""Reading `--program`: what to start, what to call it, and which of its files can be seen."""

import os
import re
import shlex
import shutil
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from ipm.core.rung import Configuration, spelt
from ipm.core.sources import Files, imported_by, module_files
from ipm.errors import InputError
from ipm.text import printable

_PROMPT = re.compile(r"(-[\w-]+=)?\{prompt\}")
_PART = re.compile(r"\{(?!prompt\})([^{}]+)\}")
_SHELL = re.compile(r"\|\|?|&&?|;|\d?[<>]>?(&\d)?")
_NAME_CHARACTERS = 60
# Not .txt, .json or .log: such an argument may be where the program writes.
_SOURCES = (
    *(".py", ".js", ".mjs", ".cjs", ".ts", ".sh", ".rb", ".pl", ".php", ".lua", ".r", ".jl", ".go", ".java", ".jar"),
    *(".toml", ".yaml", ".yml", ".ini", ".cfg", ".prompt"),
)


@dataclass(frozen=True)
class CommandLine:
    executable: tuple[str, ...]  # in place of the first word
    words: tuple[str, ...]
    folder: Path

    @classmethod
    def read(cls, line: str, folder: Path) -> "CommandLine":
        """Words are split as a shell would split them, but no shell runs."""
        try:
            words = shlex.split(line, posix=sys.platform != "win32")
        except ValueError as error:
            raise InputError(f"--program cannot be read as a command ({error}); mend its quotes") from None
        if not words or "\0" in line:
            raise InputError('--program names no command; write it like --program "python agent.py"')
        if stray := next(filter(_SHELL.fullmatch, words), None) or (re.match(r"\w+=", words[0]) and words[0]):
            raise InputError(f"--program runs with no shell, so `{stray}` would do nothing; put the line in a script")
        if not folder.is_dir():
            raise InputError(f"the program's folder {folder} is not there; name it with --program-dir")
        words = [str(Path(word).expanduser()) if word.startswith("~/") else word for word in words]
        words = [word.replace("{dir}", str(folder)) for word in words]
        command = cls(_executable(words[0], folder), tuple(words), folder)
        script = words[1] if len(words) > 1 and Path(words[1]).suffix.lower() in _SOURCES else None
        if script and re.match("python|node|ruby|perl|php|(ba)?sh", Path(words[0]).name) and not command._file(script):
            raise InputError(f"--program: there is no {script} in {folder}; check the path")
        return command

    @property
    def name(self) -> str:
        name = printable(" ".join(Path(word).name or word.replace("/", "") for word in self.words))
        return name if len(name) <= _NAME_CHARACTERS else name[:_NAME_CHARACTERS] + "…"

    @property
    def identity(self) -> list[str]:
        """Its words, less the folders of this machine."""
        return [Path(word).name if Path(word).is_absolute() else word for word in self.words]

    def arguments(
        self, prompt: str, more: tuple[str, ...], levels: Configuration, moved: Callable[[str], str]
    ) -> list[str]:
        """The task replaces only a whole argument, so that its text can never become part of a script."""

        def with_levels(word: str) -> str:
            return _PART.sub(lambda found: spelt(levels[found[1]]) if found[1] in levels else found[0], word)

        words = map(moved, map(with_levels, [*self.words[1:], *more]))
        filled = ((found[1] or "") + prompt if (found := _PROMPT.fullmatch(word)) else word for word in words)
        return [*map(moved, self.executable), *filled]

    def import_paths(self) -> list[str]:
        """Where its Python finds packages that were installed as editable, and so point at the original folder."""
        lists = Path(self.executable[0]).parent.parent.glob("lib/python*/site-packages/*.pth")
        lines = (line for file in lists for line in file.read_text(errors="replace").splitlines())
        return [*filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep)), *filter(os.path.isabs, lines)]

    def files(self) -> Files:
        named = [self._file(word.rpartition("=")[2]) for word in self.words]
        scripts = [(file, file.parent) for file in named if file and file.suffix.lower() in _SOURCES]
        if "-m" in self.words[:-1]:
            module = self.words[self.words.index("-m") + 1] + ".__main__"
            scripts += [(file, self.folder) for file in module_files(module, self.folder) if self._file(str(file))]
        if not scripts and named[0]:  # it is the program itself, and no interpreter
            scripts = [(named[0], named[0].parent)]
        files: Files = {}
        for file, root in scripts:
            files[file.relative_to(root).as_posix()] = file
            files |= imported_by(file, root) if file.suffix == ".py" else {}
        return files

    def _file(self, word: str) -> Path | None:
        try:
            return (self.folder / word).resolve() if (self.folder / word).is_file() else None
        except OSError:  # too long to be a path
            return None


def _executable(word: str, folder: Path) -> tuple[str, ...]:
    """Links are not followed: a virtual environment's Python is one."""
    path = folder / word
    if found := (Path(word).name == word and shutil.which(word)) or shutil.which(path):
        return (str(Path(found).absolute()),)
    if path.is_file() and path.suffix == ".py":
        return sys.executable, str(path)
    advice = "is not executable; run chmod +x on it" if path.is_file() else "was not found; give its path"
    raise InputError(f"--program: {word} {advice}")
