import pytest
from hypothesis import given
from hypothesis import strategies as st

from ipm.answers.reader import read_answer
from ipm.answers.thinking import strip_thinking
from ipm.tasks.task import CodeContract, JsonContract


@pytest.mark.parametrize(
    ("text", "left"),
    [
        ("<think>a</think>b", "b"),
        ("\n <think>a</think>\r\n\r\n    b", "    b"),
        ("a\n</think>\nb", "b"),
        ("it's 5, isn't it</think>it's 5", "it's 5"),
        ('<think>a 5" nail</think>{"a": "b"}', '{"a": "b"}'),
        ('<think>it wants "</think>" back</think>"</think>"', '"</think>"'),
        ("<think>a", ""),
        ("[THINK]a[/THINK]b", "b"),
        ("[THINK]a", ""),
        ("<thinking>a</thinking>\nb", "b"),
        ("\u25c1think\u25b7a\u25c1/think\u25b7b", "b"),
        ("<|channel|>analysis<|message|>a<|end|><|start|>assistant<|channel|>final<|message|>b<|return|>", "b"),
        ("<|channel|>analysis<|message|>The answer is 4.", ""),
        ("analysisWe add.assistantfinalb", "b"),
        ("analysisThe answer is 4.", ""),
        ("<think>a</think>", ""),
        ("<think>so # of rows is 2</think>b", "b"),
        ("so the # of rows is 2</think>b", "b"),
    ],
)
def test_the_reasoning_goes(text, left):
    assert strip_thinking(text) == left


@pytest.mark.parametrize(
    "text",
    [
        "analysis shows 4",
        '{"a": "<|channel|>"}',
        "plain",
        '{"a": "</think>"}',
        "{'a': '<think>x</think>'}",
        "End it with `</think>`.",
        "a<think>b</think>c",
    ],
)
def test_other_text_is_untouched(text):
    assert strip_thinking(text) == text


PIECES = [
    *"{}[]()\"'`\\:,=*$#\n\r\t \0\ud800\u201c\u201d\ufffc/-.0719exA",
    *["answer", "Answer:", "the answer is ", "\\boxed{", "\\frac", "#### ", "<think>", "</think>", "```", " or "],
    *['{"answer":', "true", "\\ud83d", "def f(n):", "\n    return n", "import a", "@", "lambda", '"""', "<answer>"],
]
SCHEMAS = [{}, {"type": "number"}, {"type": "string"}, {"type": "array"}, {"type": "object"}, {"enum": ["A", 1]}]
CONTRACTS = [
    *(JsonContract(schema={"properties": {"answer": schema}}) for schema in SCHEMAS),
    JsonContract(schema={"properties": {"answer": {"type": "boolean"}, "x": {"type": "string"}}}),
    CodeContract(function="f"),
    CodeContract(function="f", stub="def f(n):\n"),
]


@given(st.lists(st.lists(st.sampled_from(PIECES), max_size=12).map("".join), min_size=8, max_size=8), st.booleans())
def test_any_text_can_be_read(texts, cut_off):
    for text in texts:
        for contract in CONTRACTS:
            answer = read_answer(contract, text, cut_off=cut_off)
            assert (answer.value is None) == (answer.canonical is None)
            assert answer.canonical is None or answer.canonical.isascii()
            assert answer.value is not None or not answer.format_ok
