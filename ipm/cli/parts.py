"""`ipm parts`."""

from typing import Any

import typer

from ipm.cli.common import JsonFlag, print_json, say
from ipm.cli.options import ExperimentArgument, Grouped, taking

commands = typer.Typer()


@commands.command(cls=Grouped)
@taking("OPTIONS")
def parts(experiment: ExperimentArgument = None, *, options: dict[str, Any], as_json: JsonFlag = False) -> None:
    """List an agent's parts, with the tokens that each adds to its first request. No model is called."""
    from ipm.api.parts import list_parts
    from ipm.api.running import only_run

    found = list_parts(only_run(experiment, options))
    if as_json:
        print_json(found)
        return
    names = [each["part"] for each in found["parts"]]
    width = max(map(len, ["part", *names]))
    say(f"{'part':{width}}  tokens" if names else f"{found['agent']} has no part that ipm can find.")
    for each in found["parts"]:
        say(f"{each['part']:{width}}  {'-' if each['tokens'] is None else format(each['tokens'], ','):>6}")
    if any(each["tokens"] == 0 for each in found["parts"]):
        say("A part with 0 tokens is not in this task's first request. The agent may read another file in its place.")
    if total := found["first_request_tokens"]:
        say(f"The first request of {found['agent']} has about {total:,} tokens, at four characters a token.")
        say("To measure every part, add --parts auto to `ipm run`; or name some, with commas between them.")
