"""Code answers. Every reply here is model-labelled, and runs only in the sandbox."""

import ast
import inspect
import json.decoder
import shlex
import textwrap

import pytest

from ipm.answers.reader import read_answer
from ipm.answers.statements import find_statements
from ipm.tasks.task import CodeContract
from tests.support.sandboxes import sandbox  # noqa: F401

DOUBLE = CodeContract(function="double")
STUB = (
    'from math import floor\n\n\ndef twice(n):\n    return n + n\n\n\ndef double(n: int) -> int:\n    """Double n."""\n'
)
STUBBED = CodeContract(function="double", stub=STUB)
PLAIN = "def double(n):\n    return 2 * n\n"
DRAFT = "```python\ndef double(n):\n    return n\n```\n"


def fenced(*blocks):
    return "\nThen:\n".join(f"```python\n{block.rstrip()}\n```" for block in blocks)


def result(box, contract, reply):
    [ran] = box.call(read_answer(contract, reply).value, "double", [[21]])
    return ran.failure or ran.value


@pytest.mark.parametrize(
    "reply",
    [
        f"FINAL ANSWER: {PLAIN}",
        f"**Final answer:**\n{PLAIN}",
        f"Here's the code: ```python\n{PLAIN}```",
        f"```python\n{PLAIN.rstrip()}```\nDone.",
        "```python def double(n): return 2 * n```",
        "Use this: `def double(n): return 2 * n`",
        f"~~~python\n{PLAIN}~~~",
        f"````Python\n{PLAIN}````",
        f"```text\n{PLAIN}```",
        f"<code>{PLAIN}</code>",
        f"[PYTHON]\n{PLAIN}[/PYTHON]",
        "1. Define it:\n" + textwrap.indent(fenced(PLAIN), "   ") + "\n2. Call it.",
        "- ```python\n  def double(n):\n      return 2 * n\n  ```",
        textwrap.indent(fenced(PLAIN), "> "),
        "Like so:\n\n" + textwrap.indent(PLAIN, "    ") + "\nThat's it.",
        f"for this task (a simple one, use\n{PLAIN}if you like it, keep it",
        PLAIN.replace("    ", "\t"),
        f"```python\n{PLAIN}\n>>> double(2)\n4\n```",
        f"```python\n{PLAIN}\nprint(double(",
        f"{PLAIN}\nif __name__ == '__main__':\n    import unittest\n    unittest.main()",
        f"{PLAIN}\ndef main():\n    print(double(int(input())))\n\nmain()",
        f"{PLAIN}\nn = int(input())\nwhile True:\n    print(double(n))",
        f"import pytest\nimport numpy as np\n{PLAIN}\ndef test_it():\n    assert double(1) == 3\n\ntest_it()",
        f"{PLAIN}\ndouble = double(3)",
        fenced(PLAIN, "def double(n): ..."),
        fenced(PLAIN) + "\ndef double(n) takes one number.",
        fenced(PLAIN, "double = 8\nprint(double)"),
        fenced("def double(n:\n    return n", PLAIN),
        fenced("import missing_package\ndef double(n):\n    return missing_package.double(n)", PLAIN),
        DRAFT + "Or, with no fence:\n" + PLAIN,
    ],
)
def test_only_the_function_is_kept(reply):
    assert read_answer(DOUBLE, reply).canonical == read_answer(DOUBLE, PLAIN).canonical


@pytest.mark.parametrize(
    "reply",
    [
        "double = lambda n: 2 * n",
        "from functools import partial\nfrom operator import mul\ndouble = partial(mul, 2)",
        "import functools\n\n@functools.lru_cache(\n    maxsize=None\n)\ndef double(n):\n"
        "    return n and 2 + double(n - 1)",
        "def plus(f):\n    return lambda n: f(n) + n\n\ndef double(n):\n    return n\n\ndouble = plus(double)",
        "def double(n):\n    return Box(n).twice()\n\nclass Box:\n    def __init__(s, n):\n        s.n = n\n"
        "    def twice(s):\n        return s.n * TWO\n\nTWO = 2",
        "class Solution:\n    def double(self, n):\n        return 2 * n\n\ndouble = Solution().double",
        "TABLE = []\nfor i in range(50):\n    TABLE.append(2 * i)\n\ndef double(n):\n    return TABLE[n]",
        "T = {}\ndef fill():\n    T[21] = 42\nfill()\ndef double(n):\n    return T[n]",
        "def setup():\n    global K\n    K = 2\nsetup()\ndef double(n):\n    return K * n",
        "import heapq\nH = [5, 2]\nheapq.heapify(H)\ndef double(n):\n    return H[0] * n",
        "K = 1; K += 1; print(1 / 0)\ndef double(n):\n    return K * n",
        "A, B = 1, 1\nC: int = A + B\ndef double(n, k=C):\n    return k * n",
        "def double(n):\n    return double.k * n\ndouble.k = 2",
        "OPS = {}\ndef op(f):\n    OPS['x'] = f\n@op\ndef grow(n):\n    return 2 * n\ndef double(n):\n"
        "    return OPS['x'](n)",
        "from functools import singledispatch\n@singledispatch\ndef double(n):\n    return 0\n"
        "@double.register\ndef _(n: int):\n    return 2 * n",
        "def by_two(n):\n    return 2 * n\ndef double(n):\n    return globals()['by_two'](n)",
        "import sys\nsys.setrecursionlimit(54321)\ndef double(n):\n    import sys\n"
        "    return 42 * (sys.getrecursionlimit() == 54321)",
        "from decimal import Decimal, getcontext\ngetcontext().prec = 2\ndef double(n):\n"
        "    return int(Decimal('2.04') * 20 + 1)",
        "try:\n    from nowhere import mul\nexcept ImportError:\n    from operator import mul\ndef double(n):\n"
        "    return mul(2, n)",
        "try:\n    from operator import mul\nexcept ImportError:\n    raise SystemExit(input())\n"
        "def double(n):\n    return mul(2, n)",
        '"""Doubling."""\nfrom __future__ import annotations\nfrom operator import *\ndef double(n: Nothing):\n'
        "    return mul(2, n)",
        "import sys\ninput = sys.stdin.readline\n" + PLAIN,
        "def double(n):\n    return helper(n)\ndef helper(n):\n    return 2 * n\nassert helper(1) == 3\n"
        "helper('a' / 2)",
        "K = 2\ndef double(n):\n    return K * n\nfor K in (5, 6):\n    print(K)",
        "def double(n):\n# a comment at the margin\n    total = (n +\nn)\n\n    return \\\ntotal",
        '```python\ndef double(n):\n    doc = """\n```python\ndef double(n):\n    return 0\n```\n"""\n'
        "    return 2 * n\n```",
        'def double(n):\n    """Drops\n    </think> tags."""\n    return 2 * n  # not </think>',
        fenced("def k():\n    return 1", "def k():\n    return 2", "def double(n):\n    return k() * n"),
        fenced("T = [0]", "T.append(2)", "def double(n):\n    return T[1] * n", "T.clear()"),
        fenced("def double(n):\n    return mul(2, n)", "from operator import mul"),
        fenced("def double(n):\n    return k() * n", "def k():\n    return 2"),
        fenced("def k():\n    return 2\ndef double(n):\n    return k() * n", "def k():\n    return 3"),
        fenced("K = 2") + "\n```text\nK = 9\n```\n" + fenced("def double(n):\n    return K * n"),
    ],
)
def test_what_the_function_needs_comes_with_it(reply, sandbox):  # noqa: F811
    assert result(sandbox, DOUBLE, reply) == 42


@pytest.mark.parametrize(
    "ending",
    [
        "```python\ndef double(n):\n    return (2 *",
        "```python\ndef double(n):\n",
        "```python\ndef dou",
        "```python\n",
        "```python\ndef double(n):\n    return 2 * * n\n```",
        "```python\ndef k(:\n    pass\ndef double(n):\n    return k()\n```",
    ],
)
def test_a_broken_last_version_never_falls_back_to_the_draft(ending):
    assert read_answer(DOUBLE, f"{DRAFT}Better:\n{ending}").value is None


@pytest.mark.parametrize("reply", ["", "I can't.", "def triple(n):\n    return 3 * n", "print(double(2))", "# double"])
def test_a_reply_without_the_function_is_unreadable(reply):
    for contract in (DOUBLE, STUBBED):
        answer = read_answer(contract, reply)
        assert (answer.value, answer.canonical, answer.format_ok) == (None, None, False)


@pytest.mark.parametrize(
    ("reply", "readable"),
    [
        ("def double(n):\n    return 2", False),
        (f"{PLAIN}\n# Example\nprint(dou", True),
        (fenced(PLAIN), True),
        (fenced(PLAIN) + "\nIt multiplies its arg", True),
        (fenced(PLAIN) + "\nWait, negative numbers nee", False),
        (fenced(PLAIN) + "\nAgain:\n```python\nimport math\n", False),
        ("def double(n):\n    return k(n)\ndef k(n):\n    return n", False),
    ],
)
def test_code_ended_by_the_token_limit(reply, readable):
    assert (read_answer(DOUBLE, reply, cut_off=True).value is not None) == readable


@pytest.mark.parametrize(
    ("reply", "format_ok"),
    [
        ("    return twice(floor(n))\n", True),
        ("return twice(n)", True),
        ("m = twice(n)\n    return m", True),
        ("if n:\n    return twice(n)\nreturn 0", True),
        ("if n:\n        return twice(n)\n    return 0", True),
        ("    def inner():\n        return n\n    return twice(inner())\n\nprint(double(1) / 0)", True),
        ("    return later(n)\n\ndef later(n):\n    return 2 * n", True),
        ("<think>Hm.</think>\n    m = n\n    return twice(m)", True),
        ("    return twice(n)\n```\nIt will return the double.", False),
        ("The body:\n```python\n    return twice(n)\n```\nIt will return the double.", False),
        ("Just return the sum:\n\n    return twice(n)\n\nThat is all.", False),
        ("def double(n):\n    return twice(floor(n))", True),
        ("def twice(n):\n    return n\ndef double(n):\n    return twice(n) * 2", True),
        (STUB + "    return twice(n)", True),
        (fenced(STUB, "    return twice(n)"), False),
    ],
)
def test_a_body_completes_the_prompt(reply, format_ok, sandbox):  # noqa: F811
    assert result(sandbox, STUBBED, reply) == 42
    assert read_answer(STUBBED, reply).format_ok is format_ok


def test_votes_go_by_syntax_tree():
    def form(reply):
        return read_answer(DOUBLE, reply).canonical

    assert form('def double(n):\n    """Twice."""\n\n    return (2*n)  # easy') == form(PLAIN)
    assert len({form(PLAIN.replace("2 * n", body)) for body in ("2 * n", "n * 2", "2.0 * n", "'2' * n")}) == 4


@pytest.mark.parametrize("module", [textwrap, shlex, json.decoder, ast], ids=lambda module: module.__name__)
@pytest.mark.parametrize("indent", ["", "   "])
def test_statements_are_split_as_python_splits_them(module, indent):
    source = inspect.getsource(module)
    indented = "".join(indent + line for line in source.splitlines(keepends=True))
    found = [each.node for each in find_statements(f"It's this:\n```python\n{indented}```\nThat's all.")]
    assert [ast.dump(node) for node in found] == [ast.dump(node) for node in ast.parse(source).body]
