import os
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from filelock import FileLock

from ipm.errors import InputError
from ipm.workspaces.base import SandboxFault
from ipm.workspaces.guest import ensure_guest
from ipm.workspaces.opening import open_sandbox
from tests.support.sandboxes import new_sandbox, shared_sandbox


@pytest.fixture
def no_engine(monkeypatch, tmp_path):
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/absent")


@pytest.mark.parametrize(("switch", "own_code"), [("", False), ("true", False), ("0", False), ("0", True)])
def test_nothing_opens_without_the_switch(monkeypatch, switch, own_code):
    monkeypatch.setenv("IPM_ALLOW_CODE_EXEC", switch)
    with pytest.raises(InputError, match="IPM_ALLOW_CODE_EXEC=1"):
        open_sandbox("wasm", notify=pytest.fail, own_code=own_code)


def test_with_no_engine_auto_takes_webassembly_and_says_so(no_engine, monkeypatch):
    monkeypatch.setenv("IPM_ALLOW_CODE_EXEC", "1")
    said = []
    with closing(open_sandbox("auto", notify=said.append)) as sandbox:
        assert sandbox.backend == "wasm"
    assert said[0] == "Sandbox: WebAssembly, as no Docker engine answers."


def test_with_no_engine_docker_is_refused(no_engine):
    with pytest.raises(InputError, match="--sandbox wasm"):
        open_sandbox("docker", notify=print, own_code=True)


@pytest.mark.parametrize("source", ["import threading; threading.Thread(target=int).start()", "import multiprocessing"])
def test_what_webassembly_cannot_do_is_unmeasured(source):
    with pytest.raises(SandboxFault, match="use --sandbox docker"):
        shared_sandbox("wasm").call(source, "f", [[]])


def test_a_second_first_run_waits_and_takes_the_others_build(tmp_path, monkeypatch):
    built = ensure_guest(print)
    monkeypatch.setenv("IPM_CACHE_DIR", str(tmp_path))
    wanted = tmp_path / "sandbox" / built.name
    wanted.parent.mkdir(mode=0o700)
    said = []
    with FileLock(wanted.with_suffix(".lock"), thread_local=False) as builder, ThreadPoolExecutor(1) as thread:

        def finish_building(line):
            said.append(line)
            shutil.copy(built, wanted)
            builder.release()

        assert thread.submit(ensure_guest, finish_building).result() == wanted
    assert said == ["Waiting for another ipm to finish building the WebAssembly sandbox."]


def test_a_damaged_guest_is_built_again(tmp_path, monkeypatch):
    built = ensure_guest(print)
    monkeypatch.setenv("IPM_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr("ipm.workspaces.guest._build", lambda sources, compiled: shutil.copy(built, compiled))
    ensure_guest(print).write_bytes(b"damaged")
    with new_sandbox("wasm") as sandbox:
        assert sandbox.run_script("print(1)").value == "1\n"


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no mode bits")
def test_a_cache_that_others_can_write_is_refused(tmp_path, monkeypatch):
    monkeypatch.setenv("IPM_CACHE_DIR", os.fspath(tmp_path))
    (tmp_path / "sandbox").mkdir()
    (tmp_path / "sandbox").chmod(0o777)
    with pytest.raises(InputError, match="others can write here"):
        ensure_guest(print)
