"""Listing, checking, importing and generating packs."""

import dataclasses
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ipm.agents.ladder.contracts import worded
from ipm.api.marking import chosen_scorers
from ipm.authoring.draft import PackDraft
from ipm.authoring.importers import ImportOptions, read_draft
from ipm.authoring.review import warnings_about
from ipm.authoring.selftest import SelfTest, run_selftest
from ipm.authoring.writing import check_destination, write_pack
from ipm.core.asking import task_messages
from ipm.errors import CheckFailed, InputError
from ipm.experiment.importing import Importing
from ipm.experiment.options import Options, by_field
from ipm.files import FORMAT_VERSION, validate
from ipm.scoring.grader import Grader
from ipm.scoring.references import load_references
from ipm.scoring.scorers import name_of
from ipm.scoring.scorers.own import OwnFunction
from ipm.tasks.origins import note_origin
from ipm.tasks.statement import Encoding, needs_pictures, pose, text_of
from ipm.tasks.suite import BUILT_IN, Pack, find_suite, load_pack, pack_names
from ipm.text import plural
from ipm.workspaces.base import BackendChoice, Sandbox, SandboxFault
from ipm.workspaces.opening import code_exec_allowed, code_exec_refused, open_sandbox

SHIPPED_PACKS = ("xa02", "basics")
_SLOW_TO_TEST = 10_000
_LINES_SHOWN = 20  # from each end of a long message

Notify = Callable[[str], None]


def silent(line: str) -> None:
    pass


@dataclass(frozen=True)
class NewPack:
    suite: Path
    name: str
    tasks: int
    warnings: list[str]
    selftest: SelfTest
    scorers: dict[str, int]  # how many tasks each marks
    first_task: list[dict[str, str]]  # the messages of its bare call
    calibration: dict[str, Any] | None = None
    encoding: Encoding = "text"  # that a run of it needs
    sealed: bool = False

    def summary(self) -> dict[str, Any]:
        return {
            "format_version": FORMAT_VERSION,
            "suite": str(self.suite),
            "pack": self.name,
            "tasks": self.tasks,
            "scorers": self.scorers,
            "first_task": self.first_task,
            "warnings": self.warnings,
            "selftest": self.selftest.summary(),
        } | ({"calibration": self.calibration} if self.calibration else {})

    def preview(self) -> Iterator[str]:
        """Lines that let the user see that nothing was lost."""
        counts = [f"{name} ({plural(count, 'task')})" for name, count in self.scorers.items()]
        names = ", ".join(counts if len(counts) > 1 else self.scorers)
        yield f"Scorer: {names}. The first task, as the model will see it:"
        for message in self.first_task:
            lines = message["content"].split("\n")
            if len(lines) > 2 * _LINES_SHOWN + 1:
                lines[_LINES_SHOWN:-_LINES_SHOWN] = [f"[{len(lines) - 2 * _LINES_SHOWN:,} more lines; --json has them]"]
            if len(self.first_task) > 1:
                yield f"  [{message['role']}]"
            yield from (f"  | {line}".rstrip() for line in lines)


def list_packs(suite: str | Path | None = None) -> list[dict[str, Any]]:
    root = find_suite(suite)
    return [_described(load_pack(root, name)) for name in pack_names(root)]


def selftest(
    suite: str | Path | None = None,
    pack: str | None = None,
    *,
    scorer: Any = None,
    sandbox: BackendChoice = "auto",
    notify: Notify = silent,
    **workspace_options: Any,
) -> SelfTest:
    """Check a pack's hashes, then score each task's reference answer and controls. `scorer` is the user's own."""
    try:
        loaded = load_pack(suite, pack)
        references = load_references(loaded)
    except CheckFailed as error:
        return SelfTest(pack, manifest_problem=str(error))
    if loaded.changes_files:
        from ipm.api.workspaces import selftest_of

        return selftest_of(loaded, references, by_field(workspace_options), notify)
    if isinstance(own := chosen_scorers(scorer).main, OwnFunction):
        references = dataclasses.replace(references, given={"own": own})
    shipped = loaded.suite == BUILT_IN and loaded.info.name in SHIPPED_PACKS
    with ExitStack() as closing:

        def opened() -> Sandbox:
            if not code_exec_allowed():
                notify("Running only the solutions that ipm ships, in the sandbox. IPM_ALLOW_CODE_EXEC=0 refuses this.")
            try:
                box = open_sandbox(sandbox, notify=notify, own_code=shipped)
            except InputError as error:  # the code tasks are then not run, and the rest still are
                raise SandboxFault(str(error)) from None
            closing.callback(box.close)
            return box

        allowed = code_exec_allowed() or (shipped and not code_exec_refused())
        return run_selftest(loaded, references, Grader(loaded, references, opened if allowed else None))


def import_pack(
    source: str | Path,
    name: str,
    suite: str | Path,
    *,
    format: str | None = None,
    options: ImportOptions | None = None,
    replace: bool = False,
    sealed: bool = False,
    sandbox: BackendChoice = "auto",
    notify: Notify = silent,
    has_passed: Callable[[], bool] = bool,
    workspace_options: Options | None = None,
    is_for_a_run: bool = False,
) -> NewPack:
    """Make a pack from a file of tasks, and self-test it unless, once it is written, `has_passed` says that it has."""
    check_destination(Path(suite), name, replace)
    draft = read_draft(Path(source), format, options or ImportOptions())
    own = options.scorer if options and isinstance(options.scorer, OwnFunction) else None
    tested, flags = None, workspace_options or {}
    if draft.has_candidates:
        from ipm.api.workspaces import keep_sound

        tested = keep_sound(draft, Path(source), name, by_field(flags), notify)
    # A workspace's self-test holds only where it is made, so it is a step of its own, which each run takes too.
    changes_files = any(item.task.workspace for item in draft.items)
    made = add_pack(
        draft, Path(suite), name, replace, sealed, sandbox, notify, own, lambda: changes_files or has_passed()
    )
    if changes_files and not is_for_a_run:
        made = dataclasses.replace(made, selftest=tested or selftest(suite, name, notify=notify, **flags))
    note_origin(made.suite, Path(source))
    return made


def import_options(options: Mapping[str, Any], **more: Any) -> ImportOptions:
    """Turn a command's flags into an importer's options. This is where a user's own scorer is loaded."""
    given = validate(Importing, {name: options[name] for name in Importing.model_fields if name in options}, "options")
    scorers = chosen_scorers(options.get("scorer"), options.get("judge"))
    named = {"encoding": given.data_encoding or "utf-8", "scorer": scorers.main, "keeps_rows": bool(scorers.further)}
    return ImportOptions.model_validate(dict(given) | named | more)


def add_pack(
    draft: PackDraft,
    suite: Path,
    name: str,
    replace: bool,
    sealed: bool,
    sandbox: BackendChoice,
    notify: Notify,
    own: OwnFunction | None = None,
    has_passed: Callable[[], bool] = bool,
) -> NewPack:
    write_pack(suite, name, draft, replace=replace, sealed=sealed)
    tasks, warnings = len(draft.items), warnings_about(draft)
    scorers = Counter(own.plugin.name if own else name_of(item.key.kind) for item in draft.items)
    encoding: Encoding = "image" if needs_pictures(draft.items[0].task) else "text"
    messages = task_messages(worded(pose(draft.items[0].task, None, encoding, None)))
    first = [{"role": message.role, "content": text_of(message.content)} for message in messages]
    draft.items.clear()  # frees its memory: the self-test reads the pack from disk, as a run will
    for warning in warnings:
        notify(f"Warning: {warning}.")
    needs_test = own is not None or not has_passed()
    if needs_test and tasks >= _SLOW_TO_TEST:
        notify(f"The pack is written. Self-testing its {tasks:,} tasks takes a while; Ctrl-C skips only that.")
    return NewPack(
        suite,
        name,
        tasks,
        warnings,
        selftest(suite, name, scorer=own, sandbox=sandbox, notify=notify) if needs_test else SelfTest(name),
        dict(scorers),
        first,
        encoding=encoding,
        sealed=sealed,
    )


def _described(pack: Pack) -> dict[str, Any]:
    tasks = pack.tasks.values()
    return pack.info.model_dump(exclude={"format_version"}) | {
        "tasks": len(tasks),
        "families": dict(Counter(task.family for task in tasks)),
        "variants": list(dict.fromkeys(name for task in tasks for name in task.variants)),
        "hash": pack.hash,
    }
