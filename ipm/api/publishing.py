"""From a plan to a published record. Each function returns what its command prints under `--json`."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from ipm.api.locating import with_data
from ipm.api.marking import ScoringSetup, chosen_scorers, without_marking
from ipm.api.workspaces import fitted, tester_for
from ipm.core.scorer import Scorer
from ipm.engine.progress import NoticesOnly
from ipm.engine.setup import make_setup
from ipm.errors import CheckFailed, InputError, IpmError
from ipm.experiment.options import Options, by_field, read_options
from ipm.experiment.settings import RUNS, Operation
from ipm.files import FORMAT_VERSION
from ipm.models.providers.endpoints import key_variables
from ipm.publishing import archive, plan, sealing, verification
from ipm.publishing.checks.rescoring import Evaluator
from ipm.publishing.register import adding, entries, page, witnesses
from ipm.redaction import find_secrets
from ipm.scoring.judge import Judge, remembered
from ipm.scoring.scorers.judged import Judged
from ipm.scoring.scorers.own import OwnFunction
from ipm.scoring.scorers.workspace import WORKSPACE
from ipm.scoring.scores import read_scores_header
from ipm.store.run import RunStore
from ipm.workspaces.base import BackendChoice
from ipm.workspaces.opening import on_demand, open_sandbox

Json = dict[str, Any]

_SHORTEST_HASH = 12


def write_plan(options: Options, hypothesis: str, comparison: str | None, out: Path) -> Json:
    scoring_setup = ScoringSetup.of(options := by_field(options))
    options = without_marking(with_data(options | {"scorer": scoring_setup.scorer}, NoticesOnly()))
    setup = make_setup(*read_options(options | scoring_setup.as_settings))
    if setup.workspaces:
        setup, _ = fitted(setup, NoticesOnly().notify)
    written = plan.write_plan(setup, hypothesis, comparison, out, scoring_setup.marker)
    return {**written.stored, "plan": str(out)}


def seal_run(folder: Path, out: Path | None = None, suite: Path | None = None) -> Json:
    store = RunStore.open(folder)
    beside = folder.resolve() if folder.name in ("", "..") else folder
    return sealing.seal(store, out or beside.with_name(f"{beside.name}.zip"), suite)


def verify_run(
    path: Path,
    suite: Path | None,
    choice: BackendChoice,
    run_scaffolds: bool,
    notify: Callable[[str], None],
    scorer: Sequence[str] | None = None,
    options: Options | None = None,
) -> Json:
    with archive.opened(path) as store, on_demand(lambda: open_sandbox(choice, notify=notify)) as sandbox:
        if run_scaffolds:
            find_secrets(variables=key_variables())
        found = verification.verify(_evaluator(store, scorer, suite, options), sandbox, run_scaffolds)
    return found.summary() | {"path": str(path), "sha256": archive.sha256(path) if path.is_file() else None}


def _evaluator(
    store: RunStore, named: Sequence[str] | None, suite: Path | None, options: Options | None = None
) -> Evaluator:
    """With the scorers that the user names, and the judge's verdicts if the folder has them. No judge is called."""
    chosen = chosen_scorers(named)
    if chosen.further and (header := read_scores_header(store)) and (unknown := chosen.further.keys() - header.further):
        raise InputError(f"the run has no scorer for a score named {min(unknown)}; leave that --scorer out")
    found: dict[str, Scorer[Any]] = {"own": chosen.main} if isinstance(chosen.main, OwnFunction) else {}
    evaluator = Evaluator(store, suite, {})
    if _changes_files(store) and evaluator.pack and evaluator.references:
        tests = tester_for(store, evaluator.pack, by_field(options or {}), NoticesOnly().notify)
        found |= {WORKSPACE: tests} if tests else {}
    if was := remembered(store.judge):
        judge = Judge(was[0], Operation(), may_call=False)
        with judge.open(store.judge):
            found["judge"] = Judged(judge.ask)
    return Evaluator(store, suite, found, chosen.further)


def _changes_files(store: RunStore) -> bool:
    with suppress(IpmError):  # the checks say what is wrong with the run
        return bool(store.info.treatment.workspace)
    return False


def register_add(
    register: Path, path: Path, claim: adding.Claim, suite: Path | None = None, scorer: Sequence[str] | None = None
) -> Json:
    with archive.opened(path) as store, on_demand(lambda: open_sandbox("auto", notify=NoticesOnly().notify)) as sandbox:
        found = verification.verify(_evaluator(store, scorer, suite), sandbox, page=False)
        added = adding.add(register, store, str(path), claim, found)
    if path.is_dir():
        witnesses.leave_receipts(path, register, added)
    return _listing(register, added, added[-1].hash) | {"page": str(page.page_file(register))}


def register_list(register: Path) -> tuple[Json, str]:
    """The entries, newest first, and the same as Markdown."""
    if not register.is_file():
        raise InputError(f"there is no register at {register}; name one with --register, or start it with `add`")
    chain = entries.read_chain(register)
    if chain.problems:
        raise CheckFailed(chain.problems[0])
    return _listing(register, chain.entries[::-1], chain.head), page.markdown(chain)


def register_check(register: Path, runs: Sequence[Path] = (), head: str | None = None) -> Json:
    """Runs are looked for under the register's folder, under `trials/`, and under each of `runs`."""
    if missing := [folder for folder in runs if not folder.is_dir()]:
        raise InputError(f"{missing[0]} is not a folder; give --runs a run, or a folder of runs")
    if head is not None and len(head := head.strip().lower()) < _SHORTEST_HASH:
        raise InputError(f"--head is too short; give at least {_SHORTEST_HASH} characters of an entry's hash")
    chain = entries.read_chain(register)
    folders = witnesses.find_runs([register.parent, RUNS, *runs])
    problems = chain.problems or list(witnesses.page_problems(register, chain))
    if head and not any(entry.hash.startswith(head) for entry in chain.entries):
        problems.append(f"{register} has no entry with the hash {head}: it, or one before it, was edited or removed")
    problems += witnesses.run_problems(register, chain, folders)
    if not (problems or register.is_file()):
        raise InputError(f"there is no register at {register}; name one with --register, or start it with `add`")
    return {
        "format_version": FORMAT_VERSION,
        "register": str(register),
        "status": "failed" if problems else "passed",
        "entries": len(chain.entries),
        "head": chain.head,
        "runs": len(folders),
        "problems": problems,
    }


def _listing(register: Path, shown: Sequence[entries.Entry], head: str | None) -> Json:
    listed = [entry.model_dump(mode="json") for entry in shown]
    return {"format_version": FORMAT_VERSION, "register": str(register), "head": head, "entries": listed}
