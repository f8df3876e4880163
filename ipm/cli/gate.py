"""`ipm gate`."""

from typing import Any

import typer

from ipm.cli.common import JsonFlag, print_json, say
from ipm.cli.options import Grouped, taking

commands = typer.Typer()

_OPTIONS = (
    *("model", "max_tokens", "temperature", "params", "tool_protocol", "price"),
    *("suite", "base_urls", "concurrency", "timeout", "max_usd", "sandbox", "script", "out"),
)
_CHECKS = {
    "curve": "each scored trial has the quality worked out in advance",
    "candidates": "candidates: {created} created = {selected} selected + {discarded} discarded + {abandoned} abandoned",
    "caps": "no cap was passed",
    "leaks": "no canary, hidden test or solution was sent",
    "energy": "energy that was not measured is null",
}


@commands.command(cls=Grouped)
@taking(*_OPTIONS)
def gate(*, options: dict[str, Any], as_json: JsonFlag = False) -> None:
    """Prove the whole instrument on 36 trials."""
    from ipm.api.gate import run_gate
    from ipm.api.running import only_run
    from ipm.cli.progress import showing_progress

    with showing_progress() as progress:
        result = run_gate(only_run(None, options), progress)
    if as_json:
        print_json(result)
    else:
        _show(result)
    if not result["ok"]:
        raise typer.Exit(1)


def _show(result: dict[str, Any]) -> None:
    from ipm.workspaces.opening import HOW_TO_ALLOW, code_exec_allowed

    curve = "  ".join(
        f"{rung} {'unknown' if mean is None else f'{mean:.2f}'}" for rung, mean in result["quality"].items()
    )
    say(f"Quality{' (SYNTHETIC)' * result['synthetic']}: {curve}")
    for check in result["checks"]:
        faults = [fault for fault in result["faults"] if fault["check"] == check]
        say(f"{'FAILED' if faults else 'ok    '} {_CHECKS[check].format(**result['candidates'])}")
        for fault in faults:
            say(f"       {fault['trial']}: {fault['problem']}")
    if result["unscored"]:
        say(f"{result['unscored']} trials went unscored" + ("." if code_exec_allowed() else f"; {HOW_TO_ALLOW}."))
    say(f"Gate {'passed' if result['ok'] else 'FAILED'}: {result['passed']}/{result['trials']} trials checked in full.")
    if result["run"]:
        say(f"Run: {result['run']}")
