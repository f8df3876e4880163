"""Where the extensions that ship with ipm come in. The core knows them only by these names, and never imports one."""

from pkgutil import resolve_name
from typing import Any

_PUZZLES = ("arc", "conceptarc", "raven", "bongard", "kandy", "pgm")

SHIPPED = {
    "providers": {"symbolic": "ipm.symbolic:SymbolicProvider"},
    "scorers": {"lab": "ipm.lab.scorer:LabScorer"},
    "environments": {"lab": "ipm.lab.environment:Lab"},
    "importers": {name: f"ipm.authoring.puzzles.{name}:read_{name}" for name in _PUZZLES},
    "families": {"lab": "ipm.authoring.generators.labs:family"},  # of generated tasks
    "commands": {"lab": "ipm.cli.lab:commands"},
    "figures": {"lab": "ipm.analysis.lab:lab_figures"},  # each adds its name as a key of the summary
    "sections": {"lab": "ipm.report.sections.lab:section"},  # of the report
    "cluster": {
        "join": "ipm.cluster.nodes:joined",
        "spread": "ipm.cluster.driver:open_cluster",
        "sandbox": "ipm.cluster.sandbox:ClusterSandbox",
    },
}


def extension(seam: str, name: str) -> Any:
    return resolve_name(SHIPPED[seam][name])


def extensions(seam: str) -> dict[str, Any]:
    return {name: extension(seam, name) for name in SHIPPED[seam]}
