"""Kills a run at random moments while 30% of its requests fail, and compares it with an undisturbed run.

python -m benchmarks.soak [KILLS [SEED]]

The model is a SYNTHETIC one on a loopback server. Each start of the run is forked from a process that has imported ipm.
"""

import contextlib
import io
import multiprocessing
import random
import signal
import sys
import tempfile
import time
from collections import Counter
from multiprocessing.process import BaseProcess
from pathlib import Path

import ipm
from ipm.tasks.statement import text_of
from tests.support.ladders import calls_of, results_of, small_suite, varied
from tests.support.server import Server

FAULT_RATE = 0.3
MOST_REQUESTS_A_START = 40


def run(suite: Path, url: str, out: Path) -> None:
    with contextlib.redirect_stderr(io.StringIO()):  # its notices of retries and resumes
        ipm.run_ladder("openai/mock", suite=suite, base_url=url, out=out, k=1, dev=True, concurrency=16)


def journalled(folder: Path) -> Counter[tuple[object, ...]]:
    calls = calls_of(folder)
    assert len({call.key for call in calls}) == len(calls), "a call is in the journal twice"
    requests = (call.request for call in calls)
    return Counter((bool(each.tools), *(text_of(message.content) for message in each.messages)) for each in requests)


def kill(process: BaseProcess, server: Server, dice: random.Random, journal: Path, late: bool) -> None:
    """While it opens the run, among its calls or, if `late`, while it scores and reports."""
    requests = dice.randint(1, MOST_REQUESTS_A_START) if dice.random() < 0.85 else 0
    while (late or len(server.calls) < requests) and process.is_alive() and not has_ended(journal):
        time.sleep(0.002)
    time.sleep(dice.uniform(0, 0.01 if requests and not has_ended(journal) else 0.3))
    process.kill()


def has_ended(journal: Path) -> bool:
    if not journal.exists():
        return False
    with journal.open("rb") as file:
        file.seek(max(0, journal.stat().st_size - 200))
        return b'{"type":"stop"' in file.read()


def soak(folder: Path, kills: int, seed: int) -> dict[str, int]:
    forks = multiprocessing.get_context("forkserver")
    forks.set_forkserver_preload(["__main__", "ipm.api.running", "ipm.models.providers.openai"])
    suite, out, dice = small_suite(folder, tasks=max(2, kills // 2)), folder / "disturbed", random.Random(seed)
    with Server(varied) as server:
        run(suite, server.url, folder / "undisturbed")
        needed, found = journalled(folder / "undisturbed"), Counter[str]()
        server.fault_rate, server.seed, server.delay = FAULT_RATE, seed, 0.004
        while True:
            before, last = journalled(out), found["kills"] == kills
            server.requests.clear()
            process = forks.Process(target=run, args=(suite, server.url, out))
            process.start()
            if not last:
                kill(process, server, dice, out / "journal.jsonl", late=found["kills"] >= 0.9 * kills)
            process.join()
            assert process.exitcode in (0, -signal.SIGKILL), f"the run ended with {process.exitcode}"
            time.sleep(0.05)  # for requests that are still on their way to the server
            sent = [asked for asked in server.calls if "Question" in asked.text]
            answered = Counter((bool(asked.tools), *asked.texts) for asked in sent if asked.answered)
            assert answered.keys() <= needed.keys(), "a call was sent that the undisturbed run did not send"
            found["journalled calls repeated"] += (answered + before - needed).total()
            found["requests"] += len(sent)
            found["faults"] += sum(bool(asked.fault) for asked in sent)
            if last:
                break
            found["kills"] += process.exitcode != 0
            found["kills after the last call"] += process.exitcode != 0 and journalled(out) == needed
    expected, got = results_of(folder / "undisturbed"), results_of(out)
    differing = sum(expected.get(trial) != got.get(trial) for trial in expected.keys() | got.keys())
    return {**found, "calls": needed.total(), "trials": len(expected), "trials that differ": differing}


if __name__ == "__main__":
    kills, seed = (*map(int, sys.argv[1:]), *(200, 0)[len(sys.argv) - 1 :])
    with tempfile.TemporaryDirectory() as scratch:
        figures = soak(Path(scratch), kills, seed)
    print("SYNTHETIC", *(f"{name}: {count:,}" for name, count in figures.items()), sep="\n")
    sys.exit(bool(figures["journalled calls repeated"] or figures["trials that differ"]))
