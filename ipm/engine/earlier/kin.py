"""An earlier run that is nearly the one asked for, so that a changed command does not pay again unawares."""

import shlex
from collections.abc import Callable
from dataclasses import replace

from ipm.engine.design import Design
from ipm.engine.earlier.folders import earlier_runs, has_same_servers
from ipm.store.identity import Json, differences

_ONLY_IN_REPORTS = ("price", "verifier_price", "route_prices", "metric", "parameters")


def with_kin(design: Design, notify: Callable[[str], None]) -> Design:
    """Reuse a run that differs only in how it is reported. Name any other on the same pack."""
    settings = design.settings
    if design.operation.reuse or design.pack.info.sealed or settings.model == "scripted":
        return design
    kin = [
        store
        for store in earlier_runs(settings.model)
        if (store.info.settings.model, store.info.settings.params) == (settings.model, settings.params)
        and store.info.hashes.pack == design.hashes.pack
        and has_same_servers(store, design)
    ]
    for store in kin:
        if differences(store.info, design) and not differences(store.info, design, _sent):
            return replace(design, operation=design.operation.model_copy(update={"reuse": (store.folder.resolve(),)}))
    if kin and (found := differences(kin[0].info, design)):
        folder = shlex.quote(str(kin[0].folder))
        notify(f"This is a new run, as {found[0].plain}. To take the calls already paid for, add --reuse {folder}")
    return design


def _sent(settings: Json) -> Json:
    return {name: value for name, value in settings.items() if name not in _ONLY_IN_REPORTS}
