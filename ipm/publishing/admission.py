"""What a plan and a sealed pack demand before a run may start, or go on."""

from ipm.engine.creating import Admitted
from ipm.engine.progress import Progress
from ipm.engine.resume.history import History, check_same_run
from ipm.engine.setup import Setup
from ipm.errors import InputError
from ipm.places import without_places
from ipm.publishing.plan import Registered, departures
from ipm.publishing.sealed import SealedStore
from ipm.store import journal
from ipm.store.records import StartRecord
from ipm.store.run import RunStore
from ipm.text import listed


def admit(setup: Setup, store: RunStore, progress: Progress, given: Registered | None, reason: str | None) -> Admitted:
    """A run that began under a plan stays under it, however it is resumed."""
    registered = _governing(store, given)
    pack = setup.pack.info
    if pack.sealed and not (registered and registered.plan.hashes.pack == setup.pack.hash):
        raise InputError(
            f"the pack {pack.name} is sealed, so it runs only under a plan made for it; "
            "write one with `ipm plan`, then use `ipm run --plan FILE`"
        )
    if registered is None:
        raise InputError("--deviation gives the reason for departing from a plan, and this run has none; leave it out")
    if store.exists:
        check_same_run(store, setup)
        if History(store).complete:
            return Admitted(store)  # nothing is left to send
    earlier = recorded_deviations(store) if store.exists else []
    new = [departure for departure in departures(registered.plan, setup) if not is_stated(departure, earlier)]
    reason = without_places(" ".join((reason or "").split())).encode(errors="replace").decode()
    if new and not reason:
        raise InputError(
            f"this departs from the plan: {listed(new, 8)}; undo that, "
            'or give --deviation "REASON", which every report will list'
        )
    if reason and not new:
        progress.notify("Nothing new departs from the plan, so --deviation was not recorded.")
    if pack.sealed:
        store = SealedStore(store.folder, setup)
        store.check()
    when = " (on a resume)" if store.exists else ""
    return Admitted(store, registered.stored, tuple(f"{each}{when}. Reason: {reason}" for each in new))


def recorded_deviations(store: RunStore) -> list[str]:
    late = (deviation for start in journal.read(store.journal, StartRecord) for deviation in start.deviations)
    return list(dict.fromkeys([*store.info.deviations, *late]))


def is_stated(departure: str, deviations: list[str]) -> bool:
    starts = (f"{departure}. Reason: ", f"{departure} (on a resume). Reason: ")
    return any(deviation.startswith(starts) for deviation in deviations)


def _governing(store: RunStore, given: Registered | None) -> Registered | None:
    if not store.exists:
        return given
    own = None if store.info.plan is None else Registered.of(store.info.plan, f"the plan in {store.info_file}")
    if given and (own is None or own.plan.hash != given.plan.hash):
        began = "under another plan" if own else "with no plan"
        raise InputError(f"{store.folder} holds a run that began {began}; name a new folder with --out")
    return own
