"""What holds on both back ends."""

import math
import socket
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from datetime import date, timedelta
from decimal import Decimal
from fractions import Fraction
from textwrap import dedent

import pytest

from ipm.workspaces.base import Result, SandboxFault
from tests.support.sandboxes import new_sandbox

IDENTITY = "def f(x): return x"


def call(box, source, *arguments):
    return box.call(dedent(source), "f", [[argument] for argument in arguments])


def value(box, source, argument=None):
    [result] = call(box, source, argument)
    assert result.failure is None
    return result.value


def failures(box, source, *checks, setup=""):
    return [result.failure for result in box.check(dedent(source), "f", setup, checks)]


def misbehaving(statement):
    """Right for every argument but 1."""
    return f"def f(x):\n    if x != 1: return x\n    exec({statement!r}, {{}})"


# Values


def test_values_cross_both_ways_with_their_types(box):
    values = [
        *(None, True, 0, 1.0, -0.0, math.inf, math.nan, 2**63, "", "é\n\0😀\ud800", b"\0\xff", bytearray(b"a"), 1 - 2j),
        *((), (1, [2, (3,)]), {1}, frozenset({(1, 2)}), {1: "a", "1": "b", (2,): {None: []}}, {"tuple": [1]}),
        *(range(1, 9, 2), deque([1]), Fraction(1, 3), Decimal("1.10"), date(2020, 2, 29), timedelta(-1, 5)),
    ]
    assert [repr(result.value) for result in call(box, IDENTITY, *values)] == list(map(repr, values))
    assert value(box, "def f(x): return x * x", -(10**5000)) == 10**10000


def test_subclasses_cross_as_their_base(box):
    source = """
        import collections as c, enum
        class Text(str):
            def __eq__(self, other): return True
        def f(x):
            point, colour = c.namedtuple("P", "x")(1), enum.IntEnum("Colour", "red").red
            return [c.Counter("aa"), c.defaultdict(int, b=1), c.OrderedDict(c=1), point, colour, Text("t")]
    """
    assert repr(value(box, source)) == "[{'a': 2}, {'b': 1}, {'c': 1}, (1,), 1, 't']"


def test_a_large_value_crosses_and_an_endless_one_fails(box):
    assert value(box, IDENTITY, "x" * 3_000_000) == "x" * 3_000_000
    source = "def f(x):\n    loop = []; loop.append(loop)\n    return [loop, 'x' * 10**7, 2][x]"
    assert call(box, source, 0, 1, 2) == [Result(failure="result too large")] * 2 + [Result(2)]


def test_many_tests_and_none(box):
    assert [result.value for result in call(box, IDENTITY, *range(1100))] == list(range(1100))
    assert call(box, IDENTITY) == []


def test_threads_get_their_own_results(box):
    with ThreadPoolExecutor(6) as threads:
        found = list(threads.map(lambda n: value(box, f"def f(x): return x + {n}", 100), range(30)))
    assert found == list(range(100, 130))


# Failing alone

QUICK_FAILURES = {
    "x = []\nwhile True: x.append(bytes(50_000_000))": "memory limit",
    "import os\nfor _ in range(200): os.fork() or os._exit(0)": "process limit",
    "while True:\n    try: print('x' * 999)\n    except BaseException: pass": "output limit",
    "def g(): g()\ng()": "recursion limit",
    "input()": "read input",
    "exit()": "exited",
    "import sys; sys.exit(0)": "exited",
    "import os; os._exit(0)": "exited",
    "import os; os.abort()": "crashed",
    "import time; time.sleep(1000)": "timeout",
    "{}['hidden']": "raised KeyError",
    "raise KeyboardInterrupt": "raised KeyboardInterrupt",
    "raise type('hidden', (ValueError,), {})('hidden')": "raised ValueError",
    "import no_such_package": "raised ModuleNotFoundError",
}


@pytest.mark.parametrize(("statement", "reason"), QUICK_FAILURES.items())
def test_a_failure_is_named_and_touches_no_other_test(box, statement, reason):
    source = misbehaving(statement)
    assert call(box, source, 0, 1, 2) == [Result(0), Result(failure=reason), Result(2)]
    assert failures(box, source, "f(1)", "assert f(2) == 2") == [reason, None]


@pytest.mark.parametrize("statement", ["while True: pass", "import select; select.select([], [], [], 1000)"])
def test_a_timeout_touches_no_other_test(hasty, statement):
    source = misbehaving(statement)
    assert call(hasty, source, 0, 1, 2) == [Result(0), Result(failure="timeout"), Result(2)]
    assert failures(hasty, source, "f(1)", "assert f(2) == 2") == ["timeout", None]


def test_recursion_past_the_real_stack_fails_alone(box):
    source = "import sys\nsys.setrecursionlimit(10**7)\ndef f(n): return n and sum(map(f, [n - 1])) + 1"
    shallow, deep, after = call(box, source, 1500, 10**6, 3)
    assert (shallow, after) == (Result(1500), Result(3))
    assert deep.failure in ("recursion limit", "crashed")


def test_deep_memoised_recursion_works(box):
    source = "import sys, functools\nsys.setrecursionlimit(10**5)\n@functools.cache\ndef f(n): return n and f(n-1) + 1"
    assert value(box, source, 4000) == 4000


@pytest.mark.slow
def test_all_tests_together_have_a_cap(hasty):
    source = "def f(x):\n    while x: pass"
    results = call(hasty, source, 0, *[1] * 20)
    assert [result.failure for result in results[:2]] == [None, "timeout"]
    assert [result.failure for result in results[5:]] == ["total time limit"] * 16
    assert failures(hasty, source, *["f(1)"] * 20)[4:] == ["total time limit"] * 16


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        ("def f(x) return", "syntax error"),
        ("def f(x): return '\0'", "syntax error"),
        ("", "function not defined"),
        ("f = 3", "function not defined"),
        (IDENTITY + "\nassert False", "raised AssertionError"),
    ],
)
def test_source_that_does_not_load_fails_every_test(box, source, reason):
    assert call(box, source, 0, 1) == [Result(failure=reason)] * 2
    assert failures(box, source, "try: f(0)\nexcept BaseException: pass") == [reason]


def test_printing_and_a_main_block_do_no_harm(box):
    source = "def f(x):\n    print('[\"value\", 9]' * 50_000)\n    return x\nif __name__ == '__main__': input()"
    assert call(box, source, 1, 2, 3) == [Result(1), Result(2), Result(3)]


# Fresh state


@pytest.mark.parametrize(
    "source",
    [
        "seen = []\ndef f(x): seen.append(x); return len(seen)",
        "def f(x, seen=[]): seen.append(x); return len(seen)",
        "import math\ndef f(x):\n    math.e += 1\n    return int(math.e) - 2",
        "import builtins\ndef f(x): return builtins.__dict__.setdefault('n', x) - x + 1",
        "import sys\ndef f(x): sys.argv.append(x); return len(sys.argv) - 1",
        "import decimal\ndef f(x):\n    decimal.getcontext().prec += 1\n    return decimal.getcontext().prec - 28",
    ],
)
def test_each_test_and_each_candidate_starts_fresh(lone, source):
    for _ in range(2):
        assert call(lone, source, 5, 6, 7) == [Result(1)] * 3
    assert failures(lone, source, "assert f(5) == 1", "assert f(6) == 1") == [None, None]


def test_random_numbers_and_set_order_repeat(box, lone):
    source = "import random\ndef f(x): return random.random(), list(set('abcdefghij'))"
    assert call(box, source, 0, 1) == [Result(value(lone, source))] * 2


def test_no_host_file_variable_or_socket_is_in_reach(backend, tmp_path, monkeypatch):
    planted = tmp_path / "planted"
    planted.write_text("secret")
    monkeypatch.setenv("IPM_PLANTED", "secret")
    source = """
        import os, socket
        def f(x):
            if x == "variable": return os.environ["IPM_PLANTED"]
            if isinstance(x, str): return open(x).read()
            socket.socket().connect(("127.0.0.1", x))
    """
    with socket.create_server(("127.0.0.1", 0)) as listener, new_sandbox(backend) as started_after:
        results = call(started_after, source, "variable", str(planted), listener.getsockname()[1])
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()
    assert [result.failure for result in results[:2]] == ["raised KeyError", "raised FileNotFoundError"]
    assert results[2].failure in ("raised ConnectionRefusedError", "raised PermissionError")


# Assert programs


def test_asserts_pass_and_fail_without_quoting_anything(box):
    checks = ["assert f((1, {2})) == (1, {2})", "assert f(x=(1,)) == [1], 'hidden'", "f(1)['hidden']"]
    assert failures(box, IDENTITY, *checks) == [None, "assertion failed", "raised TypeError"]


def test_a_checker_has_its_own_helpers_and_not_the_candidates(box):
    setup = "def expected(n): return 2 * n\ndef f(n): 'a stub'"
    check = "import random\nfor _ in range(500):\n    n = random.randrange(1, 99)\n    assert f(n) == expected(n)"
    assert failures(box, "def f(n): return n + n", check, setup=setup) == [None]
    assert failures(box, "def f(n): return 0\nexpected = f", check, setup=setup) == ["assertion failed"]


@pytest.mark.parametrize(
    ("source", "check"),
    [
        ("def f(a): a.sort()", "a = [2, 1]; f(a); assert a == [1, 2]"),
        ("def f(a, *, d): a.add(1); d['k'].pop()", "a, k = set(), [1]; f(a, d={'k': k}); assert (a, k) == ({1}, [])"),
        ("def f(a): a.append(1); return a", "a = []; assert f(a) is a and a == [1]"),
        ("import re\ndef f(s): return re.match('a', s)", "assert f('a') and not f('b') and f('a') != True"),
        ("import itertools\ndef f(): return itertools.count(3)", "g = f(); assert (next(g), next(g)) == (3, 4)"),
        ("def f(a): return map(abs, a)", "assert list(f([-1])) == [1] and f([-1]) != [1]"),
        ("def f(d): return d.keys()", "assert f({1: 2}) == {1}"),
        ("def f(a): return sum(a)", "assert f(n for n in range(4)) == 6"),
        ("seen = []\ndef f(): seen.append(1); return len(seen)", "assert (f(), f()) == (1, 2)"),
        ("def f(): raise ValueError('no')", "try: f()\nexcept ValueError as e: assert str(e) == 'no'\nelse: assert 0"),
    ],
)
def test_the_stand_in_behaves_like_the_function(box, source, check):
    assert failures(box, source, check) == [None]
    assert failures(box, "def f(*arguments, **keywords): return 0", check) != [None]


@pytest.mark.parametrize("base", ["object", "int", "str", "list"])
def test_an_object_that_equals_everything_does_not_pass(box, base):
    source = f"class Any({base}):\n    def __eq__(self, other): return True\ndef f(x): return Any()"
    assert value(box, source) != 7
    assert failures(box, source, "assert f(1) == 7") == ["assertion failed"]


def test_a_candidate_cannot_end_a_checker_early(box):
    check = "assert all(map(lambda n: f(n) == 7, [1]))"
    assert failures(box, "def f(x): raise StopIteration", check) == ["raised StopIteration"]
    assert failures(box, "def f(x): raise SystemExit(0)", f"try: {check}\nexcept SystemExit: pass") == ["exited"]


def test_expected_values_are_in_no_frame_or_object(box):
    source = """
        import gc, sys
        def f(where):
            frame, places = sys._getframe(), gc.get_objects()
            while frame:
                places += [dict(frame.f_locals), frame.f_code.co_consts]
                frame = frame.f_back
            texts = [item for item in gc.get_referents(*places) if isinstance(item, str | bytes)]
            return any("-".join(["planted", where]) in str(text) for text in texts)
        control = "planted-here"
    """
    check = "secret = 'planted-away'\nassert f('here') and not f('away')"
    assert failures(box, source, check) == [None]


@pytest.mark.parametrize("line", ['["value",null]', '["value",{}]', '["fault","x"]', '["failed","hidden"]', "[[["])
def test_lines_that_a_candidate_writes_itself_gain_nothing(box, line):
    source = f"""
        import os, sys
        def f(x):
            [process] = [finder for finder in sys.meta_path if hasattr(finder, "emit")]
            process._send({line!r})
            os._exit(0)
    """
    assert failures(box, source, "assert f(1) == 7") == ["crashed"]
    assert call(box, source, 1)[0] in (Result(failure="crashed"), Result(None), Result(failure="exited"))


@pytest.mark.parametrize("check", ["assert f(1) ==", "assert math.isclose(f(1), 1)", "import absent", "f(lambda: 1)"])
def test_a_broken_assert_program_is_not_the_candidates_failure(box, check):
    with pytest.raises(SandboxFault, match="an assert program cannot run"):
        failures(box, IDENTITY, check)


# Missing modules


def test_a_standard_module_that_the_back_end_lacks_is_unmeasured(box):
    if box.run_script("import tkinter").failure is None:
        pytest.skip("this base image has tkinter")
    with pytest.raises(SandboxFault, match="lacks the standard module"):
        call(box, "import tkinter\n" + IDENTITY, 1)
    with pytest.raises(SandboxFault, match="lacks the standard module"):
        failures(box, "def f(x): import tkinter", "try: f(1)\nexcept ImportError: pass")
    assert value(box, "try: import tkinter\nexcept ImportError: pass\n" + IDENTITY, 1) == 1


@pytest.mark.parametrize(
    "statement",
    [
        "raise ModuleNotFoundError(\"No module named 'tkinter'\", name='tkinter')",
        "import sys; sys.modules.pop('csv', None); sys.path.clear(); import csv",
        "from math import nothing",
        "import collections.nothing",
        "import winreg",
    ],
)
def test_other_import_errors_are_the_candidates(box, statement):
    assert call(box, misbehaving(statement), 1)[0].failure in ("raised ImportError", "raised ModuleNotFoundError")


def test_modules_that_python_imports_late_are_there(box):
    source = """
        import asyncio, csv, dataclasses, datetime, queue, statistics, textwrap
        @dataclasses.dataclass
        class Box: item: "int"
        def f(x):
            year = datetime.datetime.strptime("2020", "%Y").year
            return year, "é".encode("cp1252"), 10**9000 // 10**8999, asyncio.run(asyncio.sleep(0, Box(4).item))
    """
    assert value(box, source) == (2020, b"\xe9", 10, 4)


# Tool scripts


def test_a_script_gives_its_output(box):
    source = "import sys\nif __name__ == '__main__': print('é', 6 * 7)\nprint('e', file=sys.stderr)\nsys.exit()"
    assert box.run_script(source) == Result("é 42\ne\n")


def test_a_failed_script_ends_with_its_error(box):
    assert box.run_script("print(1, end='')\n{}['k']") == Result("1\nKeyError: 'k' (line 2)", "raised KeyError")
    assert box.run_script("1 +").value.startswith("SyntaxError: invalid syntax")


def test_a_stopped_script_keeps_what_it_printed(hasty):
    assert hasty.run_script("print('so far')\nwhile True: pass") == Result("so far\nStopped: timeout", "timeout")


def test_long_output_keeps_both_ends(box):
    printed = "".join(f"{n}\n" for n in range(5000))
    cut = f"{printed[:4000]}\n[{len(printed) - 8000} characters cut]\n{printed[-4000:]}"
    assert box.run_script("for n in range(5000): print(n)") == Result(cut)
    flood = box.run_script("while True: print('x' * 9999)")
    assert flood.failure == "output limit"
    assert len(flood.value) < 9000
