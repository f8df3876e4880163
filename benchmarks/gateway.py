"""What the gateway adds to a program's calls: `python -m benchmarks.gateway --litellm VENV`.

The same client calls the same loopback model through ipm and through LiteLLM's proxy. Only the CPU of the process in
the middle is counted. ipm's includes the journal, the scores and the report; LiteLLM has no database and no logging.
"""

import argparse
import asyncio
import json
import os
import shlex
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

import psutil

from benchmarks.harnesses import ipm_suite, measure
from tests.support.ladders import trials_of
from tests.support.server import Server

CLIENTS, FEW, MANY = 4, 10, 260  # calls of each client; the difference leaves out starting up
REPLY, PAUSE = "word " * 80, 0.1  # a stream has eight pieces of text
CALLER = [sys.executable, str(Path(__file__).with_name("caller.py"))]
_KEY = "sk-benchmark"
_TIMED_IPM = """import sys, time
from ipm.cli.app import main
try:
    main(sys.argv[1:])
finally:
    print(time.process_time())
"""


def through_ipm(folder: Path, url: str, clients: int, *arguments: object) -> tuple[float, str]:
    """Its own CPU seconds, and what one client printed."""
    out, program = mkdtemp(dir=folder), shlex.join([*CALLER, *map(str, arguments)])
    options = ["--model", "openai/mock", "--base-url", url, "--suite", ipm_suite(folder, clients), "--price", "1,1"]
    options += ["--program", program, "--ladder", "base", "--trial-calls", MANY, "-k", 1, "--dev", "--out", out]
    printed = measure(folder, sys.executable, "-c", _TIMED_IPM, "run", *options).output
    trials = list(trials_of(out).values())
    assert {(trial.outcome, trial.cost.calls) for trial in trials} == {("answered", arguments[0])}
    return float(printed.split()[-1]), trials[0].submissions[0].text


def call(url: str, clients: int, *arguments: object) -> str:
    environment = os.environ | {"OPENAI_BASE_URL": url, "OPENAI_API_KEY": _KEY}
    command = [*CALLER, *map(str, arguments)]
    running = [
        subprocess.Popen(command, env=environment, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True)
        for _ in range(clients)
    ]
    printed = [each.communicate()[0] for each in running]
    assert not any(each.returncode for each in running)
    return printed[0]


@contextmanager
def litellm(venv: Path, folder: Path, upstream: str) -> Iterator[tuple[str, psutil.Process]]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    model = {"model_name": "mock", "litellm_params": {"model": "openai/mock", "api_base": upstream, "api_key": "none"}}
    (folder / "litellm.yaml").write_text(json.dumps({"model_list": [model], "general_settings": {"master_key": _KEY}}))
    command = [venv / "bin" / "litellm", "--config", "litellm.yaml", "--host", "127.0.0.1", "--port", str(port)]
    command += ["--telemetry", "False"]
    # It uses the tables that it ships with, and fetches none.
    local = ("MODEL_COST_MAP", "ANTHROPIC_BETA_HEADERS", "AUTOROUTER_PRESETS", "BLOG_POSTS", "POLICY_TEMPLATES")
    environment = {"PATH": os.environ["PATH"], "LITELLM_LOG": "ERROR"} | {
        f"LITELLM_LOCAL_{each}": "True" for each in local
    }
    with (folder / "litellm.log").open("w") as log:
        process = subprocess.Popen(command, cwd=folder, env=environment, stdout=log, stderr=log)
    try:
        while not _listens(port):
            if process.poll() is not None:
                raise SystemExit(f"LiteLLM did not start:\n{(folder / 'litellm.log').read_text()[-2000:]}")
            time.sleep(0.5)
        yield f"http://127.0.0.1:{port}/v1", psutil.Process(process.pid)
    finally:
        process.kill()
        process.wait()


def _listens(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def _cpu(process: psutil.Process) -> float:
    return sum(sum(each.cpu_times()[:2]) for each in (process, *process.children(recursive=True)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--litellm", type=Path, required=True, help="a virtual environment with litellm[proxy]")
    venv, calls, met = parser.parse_args().litellm.absolute(), CLIENTS * (MANY - FEW), True
    with TemporaryDirectory() as name, Server(lambda asked: REPLY) as server:
        folder = Path(name)
        with litellm(venv, folder, server.url) as (url, proxy):
            for mode in ("whole", "stream"):
                few, many = (through_ipm(folder, server.url, CLIENTS, count, mode)[0] for count in (FEW, MANY))
                call(url, CLIENTS, FEW, mode)
                before = _cpu(proxy)
                call(url, CLIENTS, MANY - FEW, mode)
                ours, theirs = (many - few) / calls, (_cpu(proxy) - before) / calls
                met &= ours <= theirs / 5
                times = f"ipm {ours * 1e3:.2f} ms, LiteLLM {theirs * 1e3:.2f} ms"
                print(f"CPU a call, {mode}: {times}, ratio {ours / theirs:.3f}")
        server.between = lambda asked, number: asyncio.sleep(PAUSE * bool(number))
        timed = {"direct": call(server.url, 1, 5, "stream"), "ipm": through_ipm(folder, server.url, 1, 5, "stream")[1]}
        for way, printed in timed.items():
            first, last = map(float, printed.split())
            met &= first < last / 4
            print(f"A slow stream, {way}: first token after {first * 1e3:.0f} ms, last after {last * 1e3:.0f} ms")
    sys.exit(0 if met else "A target was missed.")


if __name__ == "__main__":
    main()
