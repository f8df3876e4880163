"""Reading time against a reply's length, on hostile replies. Linear time gives a ratio near 1; quadratic, near 8.

python benchmarks/reading.py [CHARACTERS]
"""

import sys
import time

from ipm.answers.reader import read_answer
from ipm.tasks.task import CodeContract, Contract, JsonContract, TextContract

GROWTH = 8
WORST_RATIO = 3

NUMBER = {"type": "number"}
JSON_CONTRACTS = [
    JsonContract(schema={"properties": properties})
    for properties in (
        {"answer": NUMBER},
        {"answer": {"type": "string"}},
        {"answer": {"type": ["number", "string"]}},
        {"answer": {"type": "array", "uniqueItems": True}},
        {"answer": NUMBER, "b": NUMBER},
    )
]
CODE_CONTRACTS = [CodeContract(function="f"), CodeContract(function="f", stub='def f(n):\n    """Doc."""\n')]
TEXT_FORMS = ("choice", "math", "short", "sql", "free", "choices", "date", "quantity", "yes_no", "python")
TEXT_CONTRACTS = [TextContract(form=form, options=("Tin", "Lead")) for form in TEXT_FORMS]

# Each reply is a start, one piece repeated, and an end.
ANY_PIECES = ["{", "[", "(", '"', "'", '\\"', "`", "```\n", " ", "\n", "\0", "\ud800", "<think>", '"</think>"', "'''\\"]
JSON_REPLIES = [
    *(("", piece, "") for piece in ANY_PIECES),
    *(("", piece, "") for piece in ['{"answer":', '{"answer":1}', "{\u201c", "{/*", "{a:", "\\boxed{", "\\boxed{1}"]),
    *(("", piece, "") for piece in ["answer=1 ", "Answer:\n", "#### ", "[1]\n", "**1** ", '{"answer":1e400}\n', "* "]),
    *(("The answer is ", piece, "") for piece in ["9", "1,000", "1=", "* ", "1 or ", "(", "\\text{"]),
    *(('{"answer": "a', piece, '"}') for piece in ["\u0301\u0316", " ", "9", "\\u0041"]),
    ('{"answer": 1e', "9", "}"),
    ('{"answer": 1', " ", "x}"),
    *(('{"answer": [', piece, "1]}") for piece in ['{"a":1},', "1e400,"]),
    ("{", '"answer":1,', "}"),
]
TEXT_REPLIES = [
    *(
        ("", piece, "")
        for piece in [*ANY_PIECES, "**1** ", "**", "analysis", "[THINK]", "<|channel|>", "3万", "$", "a "]
    ),
    *(
        ("", piece, "")
        for piece in ["\\boxed{", "\\boxed{1} ", '{"answer":', "Answer:\n", "Answer: A or ", "#### ", "(A) "]
    ),
    *(("", piece, "") for piece in ["answer that ", "A\n", "Tin ", "SELECT ", "SELECT 1\n\n", ": SELECT", "-- ", "/*"]),
    *(("The answer is ", piece, "") for piece in ["9", "1+", "* ", "A, ", "(", "\\text{", "\\frac", "\\(", " ", "a"]),
]
CODE_REPLIES = [
    *(("", piece, "\ndef f(n):\n    return n") for piece in [*ANY_PIECES, "x = (\n", "@a\n", "def f(\n", "if x:\n"]),
    *(("def f(n):\n    return x\n", piece, "") for piece in ["x = x\n", "x = 1;", "```py\nx.a()\n```\n", "# a\n"]),
    *(("def f(n):\n    return ", piece, "1") for piece in ["1+", "-", "(", "9", "f'{n}' "]),
    ("", "def f(n):\n    return n\n", ""),
    ("", "    return 1\n", ""),
]
KINDS = [(JSON_CONTRACTS, JSON_REPLIES), (TEXT_CONTRACTS, TEXT_REPLIES), (CODE_CONTRACTS, CODE_REPLIES)]


def seconds(contracts: list[Contract], parts: tuple[str, str, str], size: int) -> float:
    """The CPU time of the slowest contract."""
    start, piece, end = parts
    reply, times = start + piece * (size // len(piece)) + end, []
    for contract in contracts:
        began = time.process_time()
        _ = read_answer(contract, reply).format_ok
        times.append(time.process_time() - began)
    return max(times)


def main() -> None:
    size = int(sys.argv[1]) if len(sys.argv) > 1 else 2**20
    worst = 0.0
    for contracts, replies in KINDS:
        for parts in replies:
            short, long = (seconds(contracts, parts, length) for length in (size // GROWTH, size))
            ratio = long / GROWTH / max(short, 0.005)  # shorter times are noise
            worst = max(worst, ratio)
            print(f"{long:7.2f} s  ratio {ratio:5.2f}  {contracts[0].kind}  {parts!a}", flush=True)
    print(f"Worst ratio: {worst:.2f}")
    sys.exit(worst > WORST_RATIO)


if __name__ == "__main__":
    main()
