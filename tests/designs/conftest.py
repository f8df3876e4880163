from tests.support.workbench import agent, here, other, program, run, server  # noqa: F401
