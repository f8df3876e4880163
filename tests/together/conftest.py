"""Features that are each tested alone elsewhere, here used together."""

from tests.support.workbench import agent, here, other, program, run, server  # noqa: F401
