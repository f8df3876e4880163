"""Harbor's task folders, and the variant of them that has one `task.md`."""

import os
import re
import shlex
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ipm.authoring.draft import Item, PackDraft
from ipm.authoring.importers.harbor_settings import HarborStep, HarborTask, compose_needs, read_settings
from ipm.authoring.importers.options import ImportOptions
from ipm.errors import InputError
from ipm.files import read_text, validate
from ipm.scoring.rewards import MAIN
from ipm.scoring.scorers.workspace import StepKey, WorkspaceKey
from ipm.tasks.task import Task, TextContract
from ipm.tasks.workspace import TaskWorkspace
from ipm.workspaces.coding.layers import LayerFile, packed, read_folder

_REWARD = "the reward that hidden tests give to the files that the agent leaves"
_MARKS = ("task.toml", "task.md", "instruction.md")
_COMPOSE = ("docker-compose.yaml", "docker-compose.yml", "compose.yaml", "compose.yml")
_CANARY = re.compile(r"\A(?:[ \t]*(?:<!--[^\n]*canary[^\n]*-->|#[^\n]*canary[^\n]*)?[ \t]*\n)+", re.I)
_LEAST_MEMORY_MB = 2048  # a task's own figure may leave no room for the agent


def task_folders(path: Path) -> Iterator[Path]:
    for parent, folders, files in os.walk(path):
        is_task = not set(_MARKS).isdisjoint(files)
        folders[:] = [] if is_task else sorted(name for name in folders if name[0] != "." and name != "trials")
        yield from [Path(parent)] if is_task else []


def read_harbor(path: Path, options: ImportOptions) -> PackDraft:
    options.refuse_split(path)
    if not (folders := list(task_folders(path))):
        raise InputError(f"{path} holds no task; each needs a folder with instruction.md or task.md")
    draft, names = PackDraft(source=options.source_version), Counter(folder.resolve().name for folder in folders)
    faults = []
    for folder in folders:
        name = folder.resolve().name if names[folder.resolve().name] == 1 else folder.relative_to(path).as_posix()
        try:
            draft.items.append(_item(name, folder, draft))
        except InputError as fault:  # it stays as a task that never runs, so that every report names it
            faults.append(fault)
            start = TaskWorkspace(needs=f"mending: {str(fault).replace(str(folder), name)}")
            draft.items.append(Item(files_task(name, "workspace", name, start), WorkspaceKey(steps=(StepKey(),))))
    if len(faults) == len(folders):
        raise faults[0]
    return draft


def files_task(name: str, family: str, prompt: str, start: TaskWorkspace, quality: str = _REWARD, **more: Any) -> Task:
    contract = TextContract(instruction="")
    return Task(id=name, family=family, prompt=prompt, contract=contract, workspace=start, quality=quality, **more)


def _item(name: str, folder: Path, draft: PackDraft) -> Item:
    settings, prompt = read_settings(folder)
    public, hidden = [], []
    for step in settings.steps or [HarborStep(name="")]:
        home = folder / "steps" / step.name if step.name else folder
        own = home / "instruction.md"
        told = read_text(own) if not prompt or (step.name and own.exists()) else prompt
        if not (told := _CANARY.sub("", told).strip()):
            raise InputError(f"{home}: its instruction is empty; say there what the agent is to do")
        public.append(_public_step(settings, step, home, draft) | {"prompt": told})
        hidden.append(_hidden_step(settings, step, [folder, home], draft))
    first = public[0].pop("prompt")  # it is the task's own
    described = {key: value for key, value in settings.metadata.items() if isinstance(value, str)}
    start = validate(TaskWorkspace, _start(settings, folder, draft) | {"steps": public}, str(folder))
    family = described.get("category") or "workspace"
    task = files_task(name, family, first, start, difficulty=described.get("difficulty"))
    counts = settings.multi_step_reward_strategy or "mean"
    return Item(task, validate(WorkspaceKey, {"steps": hidden, "counts": counts}, str(folder)))


def _start(settings: HarborTask, folder: Path, draft: PackDraft) -> dict[str, Any]:
    given, files = settings.environment, _files(folder / "environment")
    is_built = "Dockerfile" in files and not given.docker_image
    has_image = bool(is_built or given.docker_image)
    skills = _files(folder / "environment" / "skills") if has_image and not given.skills_dir else {}
    needs, workdir = compose_needs([folder / "environment" / name for name in _COMPOSE if name in files])
    return {
        "image": given.docker_image,
        "build": draft.add_layer(packed(files)) if is_built else None,
        "files": draft.add_layer(packed(files)) if files and "Dockerfile" not in files else None,
        "folder": given.workdir or workdir,
        "variables": given.env,
        "skills": draft.add_layer(packed(skills)) if skills else None,
        "skills_folder": given.skills_dir,
        "offline": settings.is_offline,
        "cpus": given.cpus,
        "needs": settings.needs() or needs,
    } | {
        limit: max(megabytes, _LEAST_MEMORY_MB)
        for limit, megabytes in (("memory_mb", given.memory_mb), ("storage_mb", given.storage_mb))
        if megabytes
    }


def _public_step(settings: HarborTask, step: HarborStep, home: Path, draft: PackDraft) -> dict[str, Any]:
    files = _scripts(_files(home / "workdir")) if step.name else {}
    setup = ["bash ./setup.sh"] if "setup.sh" in files else []
    for check in filter(None, [step.healthcheck or settings.environment.healthcheck]):
        setup.append(f"for _ in 1 2 3 4 5; do sh -c {shlex.quote(check.command)} && break; sleep 1; done")
    return {
        "files": draft.add_layer(packed(files)) if files else None,
        "setup": "\n".join(setup),
        "seconds": step.agent.timeout_sec or settings.agent.timeout_sec,
        "user": step.agent.user or settings.agent.user,
    }


def _hidden_step(settings: HarborTask, step: HarborStep, homes: list[Path], draft: PackDraft) -> dict[str, Any]:
    def layer(names: tuple[str, str], script: str) -> str | None:
        """A step's own files lie over the task's."""
        folders = (home / names[0] if (home / names[0]).is_dir() else home / names[1] for home in dict.fromkeys(homes))
        files = _scripts({path: file for each in folders for path, file in _files(each).items()})
        return draft.add_layer(packed(files), hidden=True) if script in files else None

    least = step.min_reward
    return {
        "tests": layer(("verifier", "tests"), "test.sh"),
        "solution": layer(("oracle", "solution"), "solve.sh"),
        "variables": settings.verifier.env | step.verifier.env,
        "solution_variables": settings.solution.env,
        "seconds": step.verifier.timeout_sec or settings.verifier.timeout_sec or 600,
        "user": step.verifier.user or settings.verifier.user,
        "least": least if isinstance(least, dict) else {} if least is None else {MAIN: least},
    }


def _files(folder: Path) -> dict[str, LayerFile]:
    return read_folder(folder) if folder.is_dir() else {}


def _scripts(files: dict[str, LayerFile]) -> dict[str, LayerFile]:
    """A script runs though it was saved on Windows."""
    return files | {
        path: LayerFile(file.content.removeprefix(b"\xef\xbb\xbf").replace(b"\r\n", b"\n"), 0o755)
        for path, file in files.items()
        if path.endswith(".sh") and file.is_file
    }
