"""A copy of a run with nothing in it that is true only of this machine."""

import shutil
from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from ipm.engine.trial.sharing import call_key, evidence_of
from ipm.errors import InputError
from ipm.files import read_json, replacing, write_bytes, write_json
from ipm.places import without_paths, without_places
from ipm.publishing.checks.hashes import image_names
from ipm.publishing.checks.replay import archived_source, source_file
from ipm.publishing.portable import portable_settings
from ipm.redaction import redacted_error
from ipm.scoring.scores import TrialScore, read_scores, read_scores_header, write_scores
from ipm.store import journal
from ipm.store.bill import Bill
from ipm.store.messages import MessageWriter
from ipm.store.records import (
    BilledRecord,
    CallRecord,
    JournalRecord,
    SentRecord,
    StartRecord,
    StopRecord,
    ToolRecord,
    TrialRecord,
    Unit,
    unit_of,
)
from ipm.store.run import RunInfo, RunStore
from ipm.store.units import Effect, Units
from ipm.tasks.workspace import layers_of
from ipm.workspaces.coding.layers import Layers


def clean_copy(store: RunStore, folder: Path) -> RunStore:
    """The copy verifies as the run does. `report.html` stays behind, since it follows from the rest."""
    copy = RunStore(folder)
    stored = {key: value for key, value in read_json(store.info_file).items() if key != "local"}
    for holder in filter(None, (stored, stored.get("plan"))):
        holder["settings"] = portable_settings(holder["settings"])
    write_json(copy.info_file, stored)
    shutil.copyfile(store.tasks_file, copy.tasks_file)
    with replacing(copy.journal) as file:
        messages = MessageWriter()
        file.writelines(journal.encode_lines(record, messages) for record in _clean_records(store, copy))
    if header := read_scores_header(store):
        write_scores(copy, header, map(_clean_score, read_scores(store)))
    for name in image_names(store):
        copy.images.mkdir(exist_ok=True)
        shutil.copyfile(store.images / name, copy.images / name)
    for trial in journal.read(store.journal, TrialRecord) if store.info.treatment.workspace else ():
        for name in layers_of(trial.submissions[0].end_state):
            Layers(copy.layers).add(Layers(store.layers).read(name))
    for rung in store.info.rungs:
        if rung.source_hash and not store.info.is_program(rung):
            if not (source := source_file(store, rung)):
                raise InputError(f"{rung.agent or rung.name} is in no file as it ran; put it back as it was")
            target = folder / archived_source(rung)
            target.parent.mkdir(exist_ok=True)
            write_bytes(target, source.read_bytes().replace(b"\r\n", b"\n"))
    return copy


def _clean_records(store: RunStore, copy: RunStore) -> Iterator[JournalRecord]:
    info, run_hash, bill = store.info, copy.run_hash(), Bill()

    units = Units.scanned(store.journal)
    begun: set[Unit] = set()
    trials: dict[tuple[Unit, str], TrialRecord] = {}  # cleaned, and waiting for their places
    for _, _, record in Units(store.journal).scan():
        bill.see(record)
        if isinstance(record, CallRecord | ToolRecord | TrialRecord) and (unit := unit_of(record)) not in begun:
            # A unit's calls are written together, so that its messages are read only once.
            begun.add(unit)
            recorded = units.read(unit)
            cleaned = {key: _clean_effect(effect, info, copy.opening) for key, effect in recorded.effects.items()}
            yield from cleaned.values()
            for rung, (_, trial, _) in recorded.trials.items():
                used = [cleaned[key] for key in trial.calls]
                trials[unit, rung] = _clean_trial(trial, used) if info.kind == "ladder" else trial
        if isinstance(record, StartRecord):
            yield replace(record, run_hash=run_hash)
        elif isinstance(record, StopRecord):
            yield replace(record, reason=record.reason and without_places(record.reason))
        elif isinstance(record, BilledRecord):
            yield replace(record, model=without_paths(record.model))
        elif isinstance(record, TrialRecord):
            yield trials.pop((unit_of(record), record.rung))
        elif not isinstance(record, SentRecord | CallRecord | ToolRecord):
            yield record
    # Of the notes that a call was about to leave, only those that no reply followed say anything.
    yield from (replace(sent, key=f"lost {n}", model=without_paths(sent.model)) for n, sent in enumerate(bill.lost))


def _clean_effect(call: Effect, info: RunInfo, clean: RunInfo) -> Effect:
    """A local server gives its model's path as the version that answered."""
    if isinstance(call, ToolRecord):
        return call
    model, version = without_paths(call.model), call.reply.model and without_paths(call.reply.model)
    key = call.key
    if clean.keyed(call.role, call.request) != info.keyed(call.role, call.request) and call.role != "preflight":
        key = _new_key(call, info, clean)
    return replace(call, key=key, model=model, reply=replace(call.reply, model=version))


def _new_key(call: CallRecord, info: RunInfo, clean: RunInfo) -> str:
    """A key hashes the model's name and parameters, so it must be what a replay under the clean ones will ask for."""
    scopes = [None] if info.settings.share else [rung.name for rung in (*info.rungs, *info.retired)]
    for earlier in range(max(rung.max_calls or 1 for rung in info.rungs)):
        for scope in scopes:
            scoped, purpose = (*unit_of(call), scope), (call.role, call.sample, call.step)
            if call.key == call_key(scoped, purpose, info.keyed(call.role, call.request), earlier):
                return call_key(scoped, purpose, clean.keyed(call.role, call.request), earlier)
    raise InputError(
        f"the path in {call.model} cannot be taken out by this build; seal the run with the ipm that made it"
    )


def _clean_trial(trial: TrialRecord, cleaned: list[Effect]) -> TrialRecord:
    used = sorted(cleaned, key=lambda each: (each.role, each.sample, each.step, each.key))
    reason = trial.reason
    if reason and trial.outcome == "scaffold_error":
        reason = without_places(redacted_error(reason))
    return replace(
        trial, calls=tuple(effect.key for effect in used), evidence=evidence_of(used), reason=reason, log=None
    )


def _clean_score(score: TrialScore) -> TrialScore:
    attempts = (
        replace(each, unmeasured=each.unmeasured and without_places(each.unmeasured)) for each in score.attempts
    )
    return replace(score, attempts=tuple(attempts))
