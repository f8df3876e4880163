"""Making a new run's folder, once a preflight has shown that its models answer."""

import shutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from ipm.core.messages import Reply
from ipm.designs import planned
from ipm.designs.arrangement import Arrangement
from ipm.designs.schedule import Order
from ipm.designs.study import Study
from ipm.engine.resume.stamps import stamps_of
from ipm.engine.sending import preflight
from ipm.engine.sending.dispatch import Dispatcher
from ipm.engine.sending.models import Models, servers_of
from ipm.engine.setup import Setup
from ipm.engine.trial.effects import CallLost
from ipm.engine.trial.toolbox import Toolbox
from ipm.errors import InputError
from ipm.models.meters.energy import Meter
from ipm.store.run import KEY_VERSION, Local, RunInfo, RunStore, Treatment, now
from ipm.tasks.statement import exhibits


@dataclass(frozen=True)
class Admitted:
    """A run's folder, with the plan that governs the run and the ways in which it departs from that."""

    store: RunStore
    plan: dict[str, Any] | None = None
    deviations: tuple[str, ...] = ()


async def try_models(
    setup: Setup,
    models: Models,
    dispatcher: Dispatcher,
    toolbox: Toolbox,
    reused: Mapping[str, Reply],
    notify: Callable[[str], None],
) -> Treatment:
    """The preflight, which also settles how the tools are offered."""
    settings, specs = setup.settings, tuple(tool.spec for tool in toolbox.usable(setup.tools))
    try:
        protocol = await preflight.try_out(dispatcher, models.main, setup, specs, reused, notify)
        if settings.verifier_model:
            await preflight.try_out(dispatcher, models.by_name[settings.verifier_model], setup, (), reused, notify)
    except CallLost as loss:
        raise InputError(f"the run did not start: {dispatcher.traffic.stop_reason or loss}") from None
    if protocol == "text" and any(rung.tools_hash for rung in setup.runnable):
        notify(
            f"Warning: {settings.model} is not shown tools natively here, so `ask(tools=True)` will list none; "
            "your agent must describe them in its prompt."
        )
    return Treatment(
        tools=tuple(spec.name for spec in specs),
        protocol=protocol,
        sandbox=toolbox.backend,
        workspace=setup.workspaces.kind if setup.workspaces else None,
        network=setup.operation.network,
        environments=setup.environments.specs,
    )


def create_run(
    setup: Setup, admitted: Admitted, order: Order, treatment: Treatment, models: Models, meter: Meter | None
) -> None:
    settings, store = setup.settings, admitted.store
    info = RunInfo(
        **dict(_with_planned_contrast(setup.opening, admitted.plan)),
        id=store.folder.resolve().name,
        created=now(),
        synthetic=any(model.traits.synthetic for model in models.all),
        settings=settings,
        pack=setup.pack.info,
        key_version=KEY_VERSION,
        trials=setup.schedule(order).trials,
        order=order,
        pack_tasks=len(setup.pack.tasks),
        treatment=treatment,
        signs=setup.lineup.file_parts,
        hashes=setup.hashes,
        context_tokens=models.main.traits.context_tokens,
        energy_meter=meter.description if meter else None,
        deviations=(*setup.deviations, *admitted.deviations),
        plan=admitted.plan,
        local=local_facts(setup),
    )
    if settings.encoding == "image":
        store.images.mkdir(exist_ok=True)
        for name in {item.image for task in setup.tasks for item in exhibits(task) if item.image}:
            shutil.copyfile(setup.pack.images / name, store.images / name)
    store.create(info, setup.tasks)


def local_facts(setup: Setup) -> Local:
    operation = setup.operation.model_copy(update={"ray": None})  # so that the run resumes without a cluster
    servers, stamps = servers_of(setup.settings, operation), stamps_of(setup.settings)
    return Local(
        operation=operation, scaffolds=setup.code_files, servers=servers, stamps=stamps, texts=setup.program_texts
    )


def _with_planned_contrast(opening: Arrangement, plan: dict[str, Any] | None) -> Arrangement:
    opening = opening.model_copy(update={"planned": tuple((plan or {}).get("comparison") or ())})
    planned.compare(study := Study("", opening))
    return opening.opened_by(study.decision())
