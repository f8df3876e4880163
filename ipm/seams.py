"""Where the extensions that ship with ipm come in. The core knows them only by these names, and never imports one."""

from pkgutil import resolve_name
from typing import Any

_PUZZLES = ("arc", "conceptarc", "raven", "bongard", "kandy", "pgm")

SHIPPED = {
    "providers": {"symbolic": "ipm.extensions.symbolic:SymbolicProvider"},
    "scorers": {"lab": "ipm.extensions.lab.scorer:LabScorer"},
    "environments": {"lab": "ipm.extensions.lab.environment:Lab"},
    "importers": {name: f"ipm.extensions.puzzles.{name}:read_{name}" for name in _PUZZLES},
    "families": {"lab": "ipm.extensions.lab.generating:family"},  # of generated tasks
    "commands": {"lab": "ipm.extensions.lab.commands:commands"},
    "figures": {"lab": "ipm.extensions.lab.figures:lab_figures"},  # each adds its name as a key of the summary
    "sections": {"lab": "ipm.extensions.lab.section:section"},  # of the report
    "cluster": {
        "join": "ipm.extensions.cluster.nodes:joined",
        "spread": "ipm.extensions.cluster.driver:open_cluster",
        "sandbox": "ipm.extensions.cluster.sandbox:ClusterSandbox",
    },
}


def extension(seam: str, name: str) -> Any:
    return resolve_name(SHIPPED[seam][name])


def extensions(seam: str) -> dict[str, Any]:
    return {name: extension(seam, name) for name in SHIPPED[seam]}
