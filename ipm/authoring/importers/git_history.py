"""Tasks from a repository's history: each is a commit whose tests fail on its parent and pass on it."""

import os
import re
import shlex
import subprocess
import tarfile
import tempfile
from collections.abc import Iterator
from itertools import filterfalse, islice
from pathlib import Path
from typing import NamedTuple

from ipm.authoring.draft import Item, PackDraft
from ipm.authoring.importers.harbor import files_task
from ipm.authoring.importers.options import ImportOptions
from ipm.errors import InputError
from ipm.scoring.scorers.workspace import StepKey, WorkspaceKey
from ipm.tasks.workspace import TaskWorkspace
from ipm.workspaces.coding.layers import FOLDER, LIMITS, MOST_BYTES, MOST_FILES, LayerFile, packed, read_folder

COMMITS = 100  # that are tried, unless --sample says otherwise
TESTS = "{tests}"

_TEST_FILE = re.compile(r"(^|/)(test[_-][^/]*|[^/]*[._-](test|spec)s?|[^/]*[a-z]Tests?|tests?)\.\w+$")
_TEST_FOLDER = r"(tests?|__tests__|specs?|testing|testdata|__snapshots__)/"
_FOR_TESTS = re.compile(rf"{_TEST_FILE.pattern}|(^|/)({_TEST_FOLDER}|(conftest\.py|\.?pytest\.(ini|toml))$)")
_PACKAGE = re.compile(r"(?:src/)?(\w+)/__init__\.py")
_PROSE = re.compile(r"\.(md|rst|txt|adoc)$")
_TRAILER = re.compile(r"^(Signed-off-by|Co-authored-by|Reviewed-by|Change-Id):.*\n?", re.M | re.I)
_QUALITY = "1 if the commit's tests pass on the files that the agent leaves"
_LANDMARKS = 25
_TEST_SECONDS = 600
# Settings of the agent's own could pass every test.
_TEST = """#!/bin/sh
find . '(' -name conftest.py -o -name '*pytest.ini' -o -name '*pytest.toml' ')' -not -path './.git/*' -exec rm -f {{}} +
xargs -0 rm -f < /tests/deleted
tar -xzf /tests/files.tgz --no-same-owner
export PYTHONPATH="$PWD:$PWD/src"
if perl -e 'alarm {seconds}; exec @ARGV' sh -c {command}; then reward=1; else reward=0; fi
rm -f /logs/verifier/reward.*
echo $reward > /logs/verifier/reward.txt
"""
_SOLVE = b"#!/bin/sh\nxargs -0 rm -f < /solution/deleted\ntar -xzf /solution/files.tgz --no-same-owner\n"
_SETTINGS = b"[core]\nlogallrefupdates = false\n[user]\nname = agent\nemail = agent@invalid\n"


class _Commit(NamedTuple):
    id: str
    message: str
    changed: list[str]


def read_git(path: Path, options: ImportOptions) -> PackDraft:
    if not (command := (options.test or "").strip()):
        raise InputError('--format git needs the command that runs the tests, as in --test "pytest -q {tests}"')
    if _git(path, "rev-parse", "--show-prefix").strip():
        raise InputError(f"{path} is inside a repository; name the repository's own folder")
    programs = () if options.image else tuple(re.findall(r"(?:^|[;&|]\s*)(?:\w+=\S*\s+)*(\w[\w.+-]*)(?=\s|$)", command))
    draft = PackDraft(source=f"git, at {_git(path, 'rev-parse', 'HEAD').decode().strip()}", has_candidates=True)
    code = [name for name in _tree(path, "HEAD") if not (_PROSE.search(name) or name.startswith("."))]
    draft.landmarks = tuple(code[:: -(-len(code) // _LANDMARKS) or 1])
    for commit in islice(_candidates(path), options.sample or COMMITS):
        before, after = _tree(path, f"{commit.id}^"), _tree(path, commit.id)
        start = draft.add_layer(packed(before | _one_commit(before)))
        packages = tuple(found[1] for path in after if (found := _PACKAGE.fullmatch(path)))
        workspace = TaskWorkspace(
            files=start, image=options.image, programs=programs, packages=packages, has_one_commit=True
        )
        task = files_task(commit.id[:12], "git", commit.message, workspace, _QUALITY)
        draft.items.append(Item(task, WorkspaceKey(steps=(_key(commit, after, command, draft),))))
    if not draft.items:
        raise InputError(f"{path} has no commit that changes both a test file and other code; is it a shallow clone?")
    return draft


def _candidates(repository: Path) -> Iterator[_Commit]:
    """Newest first."""
    form = ("--no-renames", "--name-only", "-z", "--format=%x01%H%x02%B%x02")
    log = _git(repository, "log", "--min-parents=1", "--max-parents=1", *form)
    for record in log.split(b"\x01")[1:]:
        commit, _, rest = record.partition(b"\x02")
        message, _, names = rest.rpartition(b"\x02")
        changed = [os.fsdecode(name.lstrip(b"\n")) for name in names.split(b"\0") if name.strip()]
        has_code = any(not (_FOR_TESTS.search(name) or _PROSE.search(name)) for name in changed)
        told = _TRAILER.sub("", message.decode(errors="replace")).strip()
        if told and has_code and any(map(_FOR_TESTS.search, changed)):
            yield _Commit(commit.decode(), told, changed)


def _key(commit: _Commit, after: dict[str, LayerFile], command: str, draft: PackDraft) -> StepKey:
    def layer(script: dict[str, LayerFile], paths: list[str]) -> str:
        present = {path: after[path] for path in paths if path in after}
        # Each folder is named too, so that tar replaces a link that the agent has put in its place.
        folders = {str(folder): FOLDER for path in present for folder in Path(path).parents[:-1]}
        deleted = b"\0".join(b"./" + os.fsencode(path) for path in paths if path not in after) or b"./.none"
        files = {"files.tgz": LayerFile(packed(folders | present)), "deleted": LayerFile(deleted)}
        return draft.add_layer(packed(script | files), hidden=True)

    own = [path for path in commit.changed if path in after and _TEST_FILE.search(path)]
    line = shlex.quote(command.replace(TESTS, shlex.join(own)))
    test = LayerFile(os.fsencode(_TEST.format(seconds=_TEST_SECONDS, command=line)), 0o755)
    tests = layer({"test.sh": test}, list(filter(_FOR_TESTS.search, dict.fromkeys([*after, *commit.changed]))))
    solution = layer({"solve.sh": LayerFile(_SOLVE, 0o755)}, list(filterfalse(_FOR_TESTS.search, commit.changed)))
    return StepKey(tests=tests, solution=solution, seconds=_TEST_SECONDS + 60)


def _tree(repository: Path, commit: str) -> dict[str, LayerFile]:
    """Not `git archive`, which leaves out and rewrites files as the repository's attributes ask."""
    lines = _git(repository, "ls-tree", "-r", "-l", "-z", commit).split(b"\0")[:-1]
    blobs = [fields for line in lines if (fields := re.split(rb" +|\t", line, maxsplit=4))[1] == b"blob"]
    if len(blobs) > MOST_FILES or sum(int(blob[3]) for blob in blobs) > MOST_BYTES:
        raise InputError(f"{repository} has over {LIMITS} at {commit[:12]}, which is too much for a task")
    contents, place, found = _git(repository, "cat-file", "--batch", given=b"\n".join(blob[2] for blob in blobs)), 0, {}
    for mode, _, _, size, path in blobs:
        start = contents.index(b"\n", place) + 1
        content, place = contents[start : start + int(size)], start + int(size) + 1
        kind = tarfile.SYMTYPE if mode == b"120000" else tarfile.REGTYPE
        found[os.fsdecode(path)] = LayerFile(content, 0o755 if mode == b"100755" else 0o644, kind)
    return found


def _one_commit(files: dict[str, LayerFile]) -> dict[str, LayerFile]:
    """A `.git` that knows only these files."""
    stream = [b"commit refs/heads/main\ncommitter ipm <> 946684800 +0000\ndata 5\nStart\n"]
    for path, file in files.items():
        mode = b"120000" if not file.is_file else b"100%o" % file.mode
        quoted = b"".join(b"\\%03o" % byte for byte in os.fsencode(path))
        stream += [b'M %s inline "%s"\ndata %d\n' % (mode, quoted, len(file.content)), file.content, b"\n"]
    with tempfile.TemporaryDirectory() as temporary:
        _git(folder := Path(temporary), "init", "--quiet", "--template=", "--initial-branch=main")
        (folder / ".git" / "config").write_bytes(_SETTINGS)
        _git(folder, "fast-import", "--quiet", given=b"".join(stream))
        _git(folder, "read-tree", "HEAD")
        return read_folder(folder)


def _git(folder: Path, *words: str, given: bytes = b"") -> bytes:
    environment = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    command = ["git", "-c", "log.showSignature=false", "-C", str(folder), *words]
    done = subprocess.run(command, input=given, capture_output=True, env=environment, check=False)
    if done.returncode:
        said = done.stderr.decode(errors="replace").strip().partition("\n")[0]
        raise InputError(f"{folder}: git could not read it ({said}); name a repository that has commits")
    return done.stdout
