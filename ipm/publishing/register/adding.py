"""Entering a run's results."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock

from ipm.analysis.summary import Summary
from ipm.errors import CheckFailed, InputError
from ipm.files import read_text, replacing, validate
from ipm.places import without_paths
from ipm.publishing.portable import run_identity
from ipm.publishing.register.entries import TIERS, Chain, Entry, hash_entry, read_chain
from ipm.publishing.register.page import markdown, page_file
from ipm.publishing.register.witnesses import page_problems
from ipm.publishing.verification import Verification
from ipm.store.run import RunInfo, RunStore, now
from ipm.text import listed

Fields = dict[str, Any]


@dataclass(frozen=True)
class Claim:
    """What the person who enters a run says about it."""

    rungs: Sequence[str] = ()  # none: every rung, or that of the entry superseded
    tier: int = 1
    evidence: str | None = None
    supersedes: int | None = None
    note: str | None = None


def add(register: Path, store: RunStore, name: str, claim: Claim, found: Verification) -> list[Entry]:
    """`name` is what the user called the run. Either every entry is added, or none."""
    if claim.tier not in TIERS:
        raise InputError(f"there is no tier {claim.tier}; choose from {listed([f'{n} {t}' for n, t in TIERS.items()])}")
    if claim.tier > 1 and not _text(claim.evidence):
        raise InputError(f"tier {claim.tier} is {TIERS[claim.tier]}; say where that is shown, with --evidence POINTER")
    if page_file(register) == register:
        raise InputError(f"{register} is where the register's page goes; name a .jsonl file with --register")
    results = _publishable(name, found)
    register.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(register.with_name(f".{register.name}.lock")):
        chain = _sound_chain(register)
        old, first_new = _superseded(chain, claim), len(chain.entries)
        lines = [read_text(register).rstrip("\n")] if chain.entries else []
        for rung in _chosen(results, claim, old):
            fields = _figures(store.info, results, rung)
            stored = fields | _standing(chain, fields, claim, old)
            entry = validate(Entry, stored | {"hash": ""}, name).model_dump(mode="json")
            entry["hash"] = hash_entry(entry)
            chain.entries.append(Entry(**entry))
            lines.append(json.dumps(entry))
        with replacing(page_file(register)) as page, replacing(register) as file:
            file.write(("\n".join(lines) + "\n").encode())
            page.write(markdown(chain).encode())
    return chain.entries[first_new:]


def _publishable(name: str, found: Verification) -> Summary:
    if found.results is None:
        raise CheckFailed(f"{name} was not entered: {found.problems[0]}; `ipm verify` lists every problem")
    results = found.results
    refusals = {
        "is synthetic, since a script played the model; enter a real model's run": results["synthetic"],
        "is a development run; run it again without --dev": results["dev"],
        "is incomplete; finish it with `ipm resume`": results["pending"]
        or (results["tasks"] and results["status"] != "complete"),
        "has no task that was measured; score it with `ipm score`": not results["tasks"],
        "has scores that cannot be checked here; `ipm verify` says what they need": not found.scores_checked,
    }
    if refusal := next((refusal for refusal, holds in refusals.items() if holds), None):
        raise InputError(f"{name} {refusal}")
    return results


def _sound_chain(register: Path) -> Chain:
    """Adding writes the page again, which must never hide an edit that the old page shows."""
    chain, page = read_chain(register), page_file(register)
    if not chain.entries and page.exists() and "Head of the chain" not in read_text(page):
        raise InputError(f"{page} would be overwritten by the register's page; name another file with --register")
    if problem := next(iter(chain.problems), None) or next(page_problems(register, chain), None):
        raise CheckFailed(f"nothing was added: {problem}")
    return chain


def _superseded(chain: Chain, claim: Claim) -> Entry | None:
    if claim.supersedes is None:
        return None
    if not 1 <= claim.supersedes <= len(chain.entries):
        raise InputError(f"the register has no entry {claim.supersedes}; `ipm register list` shows the numbers")
    if later := chain.successors.get(claim.supersedes):
        raise InputError(f"entry {claim.supersedes} was superseded by entry {later.number}; point at that one")
    if len(claim.rungs) > 1:
        raise InputError("--supersedes takes the place of one entry; name one --rung")
    return chain.entries[claim.supersedes - 1]


def _chosen(results: Summary, claim: Claim, old: Entry | None) -> list[str]:
    names = {name.casefold(): name for name in results["rungs"]}
    asked = claim.rungs or ([old.rung] if old else list(results["rungs"]))
    if unknown := [rung for rung in asked if rung.casefold() not in names]:
        raise InputError(
            f"the run has no rung {listed(unknown)}; choose --rung from {listed(list(names.values()), 40)}"
        )
    return list(dict.fromkeys(names[rung.casefold()] for rung in asked))


def _figures(info: RunInfo, results: Summary, name: str) -> Fields:
    rung, metric = results["rungs"][name], results["metric"]
    # With several attempts, the score that goes with their number is that of the best. It exists for quality alone.
    best = rung["best_attempt"] and rung["best_attempt"]["quality"] if metric == "quality" else None
    agent = next(each.agent for each in info.rungs if each.name == name)
    judge, scorer = results.get("judge"), results.get("scorer")
    marked = judge and f"The scores are model-judged, by {judge['model']}."
    marked = marked or (scorer and f"The scores are from the author's own scorer, {scorer}.")
    return {
        "run_id": info.id,
        "run": run_identity(info),
        "run_date": info.created[:10],
        "plan": info.plan and info.plan["hash"],
        "pack": info.pack.name,
        "pack_version": info.pack.version,
        "pack_hash": info.hashes.pack,
        "model": without_paths(info.settings.model),
        "rung": name,
        "label": f"{rung['label']} ({agent})" if agent else rung["label"],
        "attempts": results["method"]["attempts"] if best else 1,
        "metric": metric,
        "score": best or rung[metric],
        "tasks": rung["tasks"],
        "unmeasured": results["unmeasured"],
        **{axis: rung["cost"][axis] for axis in ("seconds", "flops", "joules")},
        "load_dependent": results["method"]["load_dependent"],
        "build": info.hashes.build,
        "deviations": [*results["deviations"], *filter(None, [marked])],
        "audit": results["audit"]["status"],
    }


def _standing(chain: Chain, fields: Fields, claim: Claim, old: Entry | None) -> Fields:
    """Where the entry stands in the chain, and towards the entries before it."""
    result, superseded = (fields["run"], fields["rung"]), chain.successors.keys()
    for entry in chain.entries:
        if (entry.run, entry.rung) == result and entry.number not in superseded and entry is not old:
            raise InputError(
                f"{entry.rung} of this run is entry {entry.number} already; name other rungs with --rung, "
                f"or correct or upgrade it with --supersedes {entry.number}"
            )
    kind = "result"
    if old:
        same = (old.run, old.rung) == result and old.score.model_dump() == fields["score"]
        kind = "upgrade" if same and claim.tier > old.tier else "correction"
    if kind == "correction" and not _text(claim.note):
        raise InputError(f"this corrects entry {claim.supersedes}; say what was wrong with it, with --note TEXT")
    return {
        "number": len(chain.entries) + 1,
        "date": now()[:10],
        "kind": kind,
        "supersedes": claim.supersedes,
        "tier": claim.tier,
        "evidence": _text(claim.evidence),
        "note": _text(claim.note),
        "previous": chain.head,
    }


def _text(given: str | None) -> str | None:
    return (given or "").strip().encode(errors="replace").decode() or None
