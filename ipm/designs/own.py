"""A user's own design: a function that is called before any trial, and again whenever its trials have finished."""

import inspect
import sys
from contextlib import redirect_stdout

from ipm.agents.lineup import Code
from ipm.core import plugins
from ipm.core.plugins import Plugin
from ipm.designs.arrangement import BUILT_IN_FAMILIES
from ipm.designs.study import Study
from ipm.errors import InputError, Unfinished

NAME = "own"
GROUP = "ipm.designs"


def load(reference: str, code: Code) -> Plugin:
    plugin = plugins.load(reference, GROUP, code.get(plugins.portable(reference)))
    function = plugin.value
    if not callable(function) or inspect.iscoroutinefunction(function) or inspect.isgeneratorfunction(function):
        raise InputError(f"{plugin.name} is not a design; define it as a plain `def`, which takes the study")
    return plugin


def ask(design: Plugin, study: Study) -> None:
    """The run ends with the first round in which the design asks for no more trials."""
    before = study.now
    try:
        with redirect_stdout(sys.stderr):  # standard output may be JSON
            design.value(study)
    except Unfinished:
        raise
    except (Exception, SystemExit) as error:
        keep = ", and run it with --reuse to keep the calls so far" if study.round else ""
        raise InputError(f"{design.describe(error).replace(' InputError:', '')}; mend the design{keep}") from None
    now = study.now
    if taken := {each.family for each in now.contrasts[len(before.contrasts) :]}.intersection(BUILT_IN_FAMILIES):
        raise InputError(f"{design.name}: the family {min(taken)} is ipm's own; choose another name")
    if not study.schedule.under(now).trials:
        raise InputError(f"{design.name} asks for no trial; call study.run(...) in its first round")
    study.wait_for(NAME, waits=not study.round or (now.rungs, now.tasks_of) != (before.rungs, before.tasks_of))
    if not before.climb or now.layout == "own":
        study.decide(layout="own", climb=((study.find() or now.rungs[0]).name,))
