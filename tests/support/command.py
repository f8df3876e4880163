"""Running `ipm` as a user does."""

import contextlib
import io
import json
import os
import subprocess
import sys
from dataclasses import dataclass
from unittest import mock

COMMAND = [sys.executable, "-m", "ipm"]


@dataclass
class Finished:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


def environment(**variables):
    """This process's environment, less keys and the code switch, so a test never reaches a real account."""
    dropped = ("OPENAI_", "ANTHROPIC_", "GEMINI_", "GOOGLE_", "AZURE_", "AWS_", "IPM_ALLOW_CODE_EXEC", "IPM_API_KEY")
    return {name: value for name, value in os.environ.items() if not name.startswith(dropped)} | variables


def ipm(*arguments, cwd=None, expect=0, **variables):
    """Run a command in this process, which saves the seconds that its imports take. Only one may run at a time.

    Keyword arguments in capitals are environment variables. `expect=None` takes any exit code.
    """
    if any(name.startswith("PYTHON") for name in variables):  # these are read only as Python starts
        return ipm_process(*arguments, cwd=cwd, expect=expect, **variables)
    from ipm.cli.app import main

    out, err = _stream("strict"), _stream("backslashreplace")
    with (
        contextlib.chdir(cwd or "."),
        mock.patch.dict(os.environ, environment(**variables), clear=True),
        mock.patch.multiple(sys, stdin=_stream("strict"), stdout=out, stderr=err),
        _forgetting_users_modules(),
    ):
        try:
            main([str(argument) for argument in arguments])
            code = 0
        except SystemExit as ended:
            code = ended.code or 0
    return _checked(Finished(code, out.buffer.getvalue().decode(), err.buffer.getvalue().decode()), expect)


def ipm_process(*arguments, cwd=None, expect=0, **variables):
    """As `ipm`, in a process of its own: for signals, kills, limits, imports, and commands that run side by side."""
    done = subprocess.run(
        [*COMMAND, *map(str, arguments)], cwd=cwd, env=environment(**variables), capture_output=True, text=True
    )
    return _checked(Finished(done.returncode, done.stdout, done.stderr), expect)


def _checked(done, expect):
    assert "Traceback" not in done.err, done.err
    assert expect is None or done.code == expect, done.out + done.err
    return done


def _stream(errors):
    return io.TextIOWrapper(io.BytesIO(), encoding="utf-8", errors=errors, write_through=True)


@contextlib.contextmanager
def _forgetting_users_modules():
    """Loading a user's file makes its neighbours importable, and the next test's may have the same names."""
    path, modules = list(sys.path), set(sys.modules)
    try:
        yield
    finally:
        added = tuple(os.path.join(folder, "") for folder in sys.path if folder not in path)  # noqa: PTH118
        sys.path[:] = path
        for name in sys.modules.keys() - modules if added else ():
            if (getattr(sys.modules[name], "__file__", None) or "").startswith(added):
                del sys.modules[name]
