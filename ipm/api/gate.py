"""Proving the whole instrument on a small matrix."""

from contextlib import nullcontext
from dataclasses import asdict
from tempfile import TemporaryDirectory
from typing import Any

from ipm.api.running import start
from ipm.engine.progress import Progress
from ipm.errors import Unfinished
from ipm.experiment.options import Options
from ipm.files import FORMAT_VERSION
from ipm.publishing.gate import MATRIX, inspect
from ipm.scoring.references import load_references
from ipm.store.run import RunStore
from ipm.tasks.suite import load_pack


def run_gate(options: Options, progress: Progress) -> dict[str, Any]:
    """A real model's run is always kept, since it was paid for. The scripted one's is kept only with `out`."""
    out = options.get("out")
    scripted = options.get("model", "scripted") == "scripted"
    with TemporaryDirectory() if scripted and not out else nullcontext() as scratch:
        ending = start(options | MATRIX | {"out": scratch or out}, progress)
        if ending.unfinished:
            raise Unfinished(ending.unfinished)
        store = RunStore.open(ending.run.folder)
        references = load_references(load_pack(options.get("suite"), store.info.pack.name))
        inspection = inspect(store, references, expect_curve=scripted)
        rungs = ending.run.summary()["rungs"]
        return {
            "format_version": FORMAT_VERSION,
            "run": None if scratch else str(store.folder),
            "synthetic": store.info.synthetic,
            "ok": not inspection.faults and inspection.finished == store.info.trials,
            "trials": store.info.trials,
            "quality": {name: rung["quality"] and rung["quality"]["mean"] for name, rung in rungs.items()},
            **asdict(inspection),
        }
