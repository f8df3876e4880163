"""math-verify, in a process of its own: nothing else can stop `9^9^9^9` once it is being worked out."""

import json
import queue
import re
import signal
import subprocess
import sys
import threading
import weakref
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache, partial
from typing import IO, Any

import psutil

MOST_CPU_SECONDS = 3  # not wall time, so that a busy machine gives the same verdict
MOST_BYTES = 2**30
_POLL_SECONDS = 0.05
_ATOMS = re.compile(r"[A-Z] |(?:[-+/ ]|(?:Integer|Float|Symbol) \((?:'[\w.+-]++'|\d++) \))++")
_ARITHMETIC = re.compile(r"(?:[\d\s+*/^(){}.-]|\\(?:[dt]?frac|sqrt|times|cdot|div|left|right)(?![a-z]))++")
_PLUS_A_CONSTANT = re.compile(r"(?>\\[a-zA-Z]++|[^cC])*\+[ ]*+[cC]")  # as an integral ends, in either case
_OPENING = re.compile(r"(?:\\left)?([(\[])")


class AlgebraFault(Exception):
    """The process, not the answer, is at fault."""


class Algebra:
    def __init__(self) -> None:
        self._worker: _Worker | None = None
        self._lock = threading.Lock()
        self.equal = lru_cache(maxsize=50_000)(self._equal)

    def _equal(self, expected: str, given: str) -> bool | None:
        """Whether two LaTeX expressions are equal. None where that takes too much time or memory."""
        with self._lock:
            worker, self._worker = self._worker or _Worker(), None
            verdict = worker.ask(expected, given)
            if verdict is not None:
                self._worker = worker
            return verdict


class _Worker:
    """The process that runs math-verify. It is killed when nothing refers to it any more."""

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


def _keep_letter_case() -> None:
    """Stop math-verify from taking R for r, against which it has no option."""
    from latex2sympy2_extended import symbols
    from latex2sympy2_extended.latex2sympy2 import ConversionConfig
    from math_verify import grader, parser

    parser.latex2sympy = partial(parser.latex2sympy, conversion_config=ConversionConfig(lowercase_symbols=False))
    symbols.sympy_singleton_map.pop("Gamma", None)  # it stands for the same constant as gamma
    as_words = grader.sympy_compare_symbols  # it ignores the case of any name longer than a letter, even V_0

    def same_symbols(expected: Any, given: Any) -> bool:
        names = [each.name for each in (expected, given) if getattr(each, "is_Symbol", False)]
        if any(len(name) == 1 or re.search("[_{]", name) for name in names):
            return len(names) == 2 and names[0] == names[1]
        return bool(as_words(expected, given))

    grader.sympy_compare_symbols = same_symbols


def _ends_in_a_false_sum(text: str, parsed: Callable[[str], Any]) -> bool:
    """Whether the answer ends in arithmetic that is false.

    math-verify reads only the right side of `6 = 5`. A decimal may have been rounded, as in `10/3 = 3.33`.
    """
    sides = text.split("=")[-2:]
    if len(sides) < 2 or not all(map(_ARITHMETIC.fullmatch, sides)):
        return False
    places = min(map(len, re.findall(r"\.(\d++)", sides[1])), default=9)
    try:
        [left], [right] = map(parsed, sides)
        return bool(
            abs((left - right).evalf(30, chop=True)) > 10**-places * (1 if "." in sides[1] else abs(right.evalf()))
        )
    except Exception:  # SymPy raises errors of many kinds at what it cannot work out
        return False


def _differ_as_numbers(values: list[Any]) -> bool:
    """Whether two exact numbers differ. math-verify takes any two that are very small for equal."""
    from sympy import Float

    try:
        [expected], [given] = values
        if not (expected.is_number and given.is_number) or expected.has(Float) or given.has(Float):
            return False
        expected, given = (each.doit().evalf(60, chop=False) for each in (expected, given))
        return bool(expected != 0 and abs(expected - given) > abs(expected) * 1e-40)
    except Exception:  # a set or a matrix is no number, and SymPy says so in many ways
        return False


def _are_point_and_interval(texts: list[str], values: list[Any]) -> bool:
    """Whether two pairs open differently. math-verify forgets the brackets where the first number is the larger."""
    from sympy import Tuple

    are_pairs = all(value and isinstance(value[0], Tuple) and len(value[0]) == 2 for value in values)
    return are_pairs and len({opening[1] for text in texts if (opening := _OPENING.match(text))}) > 1


def _serve() -> None:
    from math_verify import LatexExtractionConfig, parse, verify
    from sympy.parsing import sympy_parser

    evaluate = sympy_parser.eval_expr

    def atoms_only(code: Any, *scopes: Any) -> Any:
        """Let only numbers and names reach the `eval` by which SymPy turns text into values."""
        if not (isinstance(code, str) and _ATOMS.fullmatch(code)):
            raise ValueError("neither a number nor a name")
        return evaluate(code, *scopes)

    sympy_parser.eval_expr = atoms_only
    _keep_letter_case()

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
        texts = json.loads(line)
        if all(map(_PLUS_A_CONSTANT.fullmatch, texts)):
            texts = [f"{text[:-1]}C" for text in texts]
        values = list(map(parsed, texts))
        equal = (
            verify(*values, allow_set_relation_comp=True, timeout_seconds=None)
            and not _ends_in_a_false_sum(texts[1], parsed)
            and not _differ_as_numbers(values)
            and not _are_point_and_interval(texts, values)
        )
        print(json.dumps(bool(equal)), flush=True)


if __name__ == "__main__":
    _serve()
