"""An earlier run that is nearly the one asked for, so that a changed command does not pay again unawares."""

import shlex
from collections.abc import Callable
from dataclasses import replace

from ipm.engine.design import Design
from ipm.engine.earlier.folders import earlier_runs, has_same_servers
from ipm.store.identity import Json, differences

_ONLY_IN_REPORTS = ("price", "verifier_price", "route_prices", "metric", "parameters")


def with_kin(design: Design, under: Callable[[int], Design], notify: Callable[[str], None]) -> Design:
    """Reuse a run that differs only in how it is reported. Name any other on the same pack.

    `under` gives the design with an earlier run's version of the prompts.
    """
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
        asked = under(store.info.settings.prompt_version)
        if differences(store.info, asked) and not differences(store.info, asked, _sent):
            return replace(asked, operation=asked.operation.model_copy(update={"reuse": (store.folder.resolve(),)}))
    for store in kin[:1]:
        version = store.info.settings.prompt_version
        if found := differences(store.info, under(version)):
            flags = f"--reuse {shlex.quote(str(store.folder))}"
            flags += f" --prompt-version {version}" * (version != settings.prompt_version)
            notify(f"This is a new run, as {found[0].plain}. To take the calls already paid for, add {flags}")
    return design


def _sent(settings: Json) -> Json:
    return {name: value for name, value in settings.items() if name not in _ONLY_IN_REPORTS}
