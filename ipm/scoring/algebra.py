"""math-verify, in a process of its own: nothing else can stop `9^9^9^9` once it is being worked out."""

import json
import queue
import re
import signal
import subprocess
import sys
import threading
import weakref
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from typing import IO, Any

import psutil

MOST_CPU_SECONDS = 3  # not wall time, so that a busy machine gives the same verdict
MOST_BYTES = 2**30
_POLL_SECONDS = 0.05
_ATOMS = re.compile(r"[A-Z] |(?:[-+/ ]|(?:Integer|Float|Symbol) \((?:'[\w.+-]++'|\d++) \))++")


class AlgebraFault(Exception):
    """The process, not the answer, is at fault."""


class Algebra:
    def __init__(self) -> None:
        self._worker: _Worker | None = None
        self._lock = threading.Lock()
        self.equal = lru_cache(maxsize=50_000)(self._equal)

    def _equal(self, expected: str, given: str) -> bool | None:
        """Of two LaTeX expressions. None where that takes too much time or memory."""
        with self._lock:
            worker, self._worker = self._worker or _Worker(), None
            verdict = worker.ask(expected, given)
            if verdict is not None:
                self._worker = worker
            return verdict


class _Worker:
    """It is killed when nothing refers to it any more."""

    def __init__(self) -> None:
        command = [sys.executable, "-P", __file__]
        process = psutil.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
        )
        self._process = process
        self._lines: queue.SimpleQueue[str] = queue.SimpleQueue()
        weakref.finalize(self, _end, process)
        threading.Thread(target=_forward, args=(process.stdout, self._lines), daemon=True).start()
        if not self._lines.get():
            raise AlgebraFault("math-verify does not load; install ipm again")

    def ask(self, expected: str, given: str) -> bool | None:
        try:
            limit = self._cpu_seconds() + MOST_CPU_SECONDS
            print(json.dumps([expected, given]), file=self._process.stdin, flush=True)
            while self._cpu_seconds() < limit and self._process.memory_info().rss < MOST_BYTES:
                try:
                    return bool(json.loads(self._lines.get(timeout=_POLL_SECONDS)))
                except queue.Empty:
                    continue
        except (OSError, ValueError, psutil.Error):
            raise AlgebraFault("the process that compares expressions ended; `ipm score` tries again") from None
        return None

    def _cpu_seconds(self) -> float:
        # On Windows, a virtual environment's Python is a launcher, and its child does the work.
        family = [self._process, *(self._process.children() if sys.platform == "win32" else ())]
        return sum(sum(each.cpu_times()[:2]) for each in family)


def _forward(output: IO[str], lines: "queue.SimpleQueue[str]") -> None:
    with output:
        for line in output:
            lines.put(line)
    lines.put("")


def _end(process: Any) -> None:
    with suppress(psutil.Error, OSError):
        for each in (*process.children(), process):
            each.kill()
        process.wait()
        process.stdin.close()


def _serve() -> None:
    from math_verify import LatexExtractionConfig, parse, verify
    from sympy.parsing import sympy_parser

    evaluate = sympy_parser.eval_expr

    def atoms_only(code: Any, *scopes: Any) -> Any:
        """SymPy turns text into values with `eval`, and needs that here only for numbers and names."""
        if not (isinstance(code, str) and _ATOMS.fullmatch(code)):
            raise ValueError("neither a number nor a name")
        return evaluate(code, *scopes)

    sympy_parser.eval_expr = atoms_only

    usual = LatexExtractionConfig(boxed_match_priority=0)
    # It would take the t of 5t for a unit.
    latex = [replace(usual, normalization_config=replace(usual.normalization_config, units=False))]

    def parsed(expression: str) -> Any:
        return parse(f"\\boxed{{{expression}}}", latex, "no_fallback", "first_match", parsing_timeout=None)

    # The first use is slow, and must not count against an answer. math-verify hides its errors, so it is a test too.
    if not verify(parsed("x^2 + x + 0.25"), parsed("(x + \\frac{1}{2})^2"), timeout_seconds=None):
        return
    print("ready", flush=True)
    for line in sys.stdin:
        if hasattr(signal, "setitimer"):  # it ends this process even if ipm has been killed meanwhile
            signal.setitimer(signal.ITIMER_PROF, 3 * MOST_CPU_SECONDS)
        expected, given = map(parsed, json.loads(line))
        equal = verify(expected, given, allow_set_relation_comp=True, timeout_seconds=None)
        print(json.dumps(bool(equal)), flush=True)


if __name__ == "__main__":
    _serve()
