"""`ipm verify`: every check of a run or an archive, with no model."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from ipm.analysis.audit import Audit, Auditor
from ipm.analysis.ledger import Ledger
from ipm.analysis.summary import Summary, summarise
from ipm.files import FORMAT_VERSION
from ipm.publishing.archive import check_seal
from ipm.publishing.checks.accounting import Accountant
from ipm.publishing.checks.check import Check
from ipm.publishing.checks.decisions import check_decisions
from ipm.publishing.checks.hashes import check_hashes
from ipm.publishing.checks.page import check_page
from ipm.publishing.checks.replay import Replayer, this_build
from ipm.publishing.checks.rescoring import Evaluator, check_scores
from ipm.publishing.checks.units import CheckedUnits
from ipm.text import plural
from ipm.workspaces.base import Sandbox

_CHECKS = ("hashes", "accounting", "replay", "scores", "report")


@dataclass
class Verification:
    checks: dict[str, Check] = field(default_factory=lambda: {name: Check() for name in _CHECKS})
    audit: Audit | None = None  # None where the journal could not be read
    results: Summary | None = None  # None where a check failed

    @property
    def problems(self) -> list[str]:
        return [problem for check in self.checks.values() for problem in check.problems]

    @property
    def status(self) -> str:
        """`passed` only if every check was made in full."""
        statuses = {check.status for check in self.checks.values()}
        audit = self.audit and self.audit["status"]
        if "failed" in statuses or audit == "marked":
            return "failed"
        return "passed" if statuses == {"passed"} and audit == "clean" else "partial"

    @property
    def scores_checked(self) -> bool:
        return self.checks["scores"].status == "passed"

    def summary(self) -> dict[str, Any]:
        return {
            "format_version": FORMAT_VERSION,
            "status": self.status,
            "scores_checked": self.scores_checked,
            "checks": {name: check.summary() for name, check in self.checks.items()},
            "audit": self.audit,
            "results": self.results and {key: value for key, value in self.results.items() if key != "run"},
        }


def verify(
    evaluator: Evaluator, sandbox: Callable[[], Sandbox] | None = None, run_scaffolds: bool = False, page: bool = True
) -> Verification:
    found, store = Verification(), evaluator.store
    hashes, accounting, _, scores, report = found.checks.values()
    readable = False
    with hashes.reading(store.folder):
        sealed = check_seal(store.folder, hashes)
        same_build = this_build(store.info) == store.info.hashes.build
        check_hashes(store, hashes)
        readable = bool(store.tasks)
    if not readable:
        return _stopped(found, "the run's files could not be read")
    parts = [*([f"the {plural(sealed, 'sealed file')}"] if sealed else []), "the settings", "the tasks"]
    hashes.covered = f"{', '.join([*parts, 'the plan'] if store.info.plan else parts)} and the journal agree"
    evaluator.references  # noqa: B018  a suite that cannot be read is the caller's mistake, not the run's
    with hashes.reading(store.folder):
        evaluator.check_tasks(hashes)
    with accounting.reading(store.folder):
        _check_journal(evaluator, run_scaffolds, found)
    if accounting.failures:
        return _stopped(found, "the journal does not add up")
    with scores.reading(store.folder):
        check_scores(evaluator, sandbox, scores)
        if store.scores.exists() and not scores.failures:
            check_decisions(store, scores)
    if found.problems:
        return _stopped(found, "another check failed")
    ledger = Ledger(store)
    found.results = summarise(ledger)
    found.results["audit"] = found.audit or ledger.audit
    if page:
        check_page(ledger, same_build, report)
    return found


def _check_journal(evaluator: Evaluator, run_scaffolds: bool, found: Verification) -> None:
    store, accounting = evaluator.store, found.checks["accounting"]
    accountant, auditor = Accountant(store.info, accounting), Auditor(store, lambda: evaluator.references)

    units = CheckedUnits(store, accounting)
    with asyncio.Runner(loop_factory=asyncio.new_event_loop) as events:
        replayer = Replayer(store, found.checks["replay"], run_scaffolds, events.get_loop())
        for recorded in units:
            auditor.see(recorded)
            is_whole = store.schedule.is_whole(recorded.unit[0], recorded.trials, recorded.unit[2])
            replayer.see_unit(recorded, accountant.see_unit(recorded, is_whole))
    accountant.close(units.starts)
    replayer.close()
    accounting.covered = f"{plural(units.trials, 'trial')} and {plural(accountant.calls, 'model call')} add up"
    found.audit = auditor.summary()


def _stopped(found: Verification, why: str) -> Verification:
    if not found.problems:
        found.checks["hashes"].fail("tasks.jsonl holds no task")
    for check in found.checks.values():
        if check.status == "unavailable" and not check.skipped:
            check.skipped.append(why)
    return found
