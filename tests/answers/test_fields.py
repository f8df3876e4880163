"""JSON answers. Every reply here is model-labelled."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ipm.answers.reader import read_answer
from ipm.errors import InputError
from ipm.tasks.task import JsonContract

NUMBER, TEXT, TRUTH = {"type": "number"}, {"type": "string"}, {"type": "boolean"}
NUMBERS = {"type": "array", "items": NUMBER}
GRID = {"type": "array", "items": NUMBERS}


def contract(unordered=(), **fields):
    return JsonContract(schema={"type": "object", "properties": fields}, unordered=unordered)


def only(schema, reply, cut_off=False, name="answer"):
    value = read_answer(contract(**{name: schema}), reply, cut_off=cut_off).value
    return value and value[name]


@pytest.mark.parametrize(
    "reply",
    [
        "FINAL ANSWER: 42",
        'Working.\nFINAL ANSWER:\n{"answer": 42}',
        'Working.\nFINAL ANSWER: ```json\n{"answer": 42}\n```',
        "**Final Answer:** 42",
        "**Final Answer**: **42**",
        "### Final Answer\n\n42",
        "#### Final Answer:\n\n**42**",
        "**Answer:**\n\\[\n\\boxed{42}\n\\]",
        "Final Answer: The final answer is $\\boxed{42}$. I hope it is correct.",
        "Final Answer: The final answer is $42$. I hope it is correct.",
        "**Final answer:** Janet makes $42 every day.",
        "The answer is: 42",
        "The answer is \\(42\\).",
        "The answer is `42`.",
        'The answer is "42".',
        "The answer is *42*.",
        "The answer is (42).",
        "The answer is therefore 42.",
        "The answer to the question is 42.",
        "The answer is 42 apples.",
        "The answer is 42 apples a day.",
        "The answer is 42 km/h.",
        "The answer is 42cm.",
        "The answer is 42 m².",
        "The answer is 42%.",
        "The answer is 42 degrees, as the angles add up to 180.",
        "The answer is 42 (6 x 7).",
        "The answer is 42, because each box holds 6 or 7.",
        "The answer is 42, not 41.",
        "The answer is 42. It took 3 steps.",
        "The answer is 42 dollars for 6 books.",
        "The answer is 42 hours, or 2520 minutes.",
        "The answer is 6 × 7 = 42.",
        "The answer is x = 42.",
        "The answer is 84/2.",
        "The answer is 4.2e1",
        "The answer is 42\r\n",
        "Answer: 42\nExplanation: 6 rows of 7 make it.",
        "answer = 42",
        "The\u00a0answer\u00a0is\u202f42\u202fkm.",
        "<p>Answer: <b>42</b></p>",
        '"answer": 42',
        "<answer>42</answer>",
        "<answer>\n42\n</answer>",
        "\\boxed{42\\text{ cm}}",
        "\\boxed{42 \\, \\text{cm}^2}",
        "\\boxed{\\text{42}}",
        "\\boxed{\\textbf{42}}",
        "\\boxed{\\$42}",
        "\\boxed{\\$42.00}",
        "\\boxed{42\\%}",
        "\\boxed{42^\\circ}",
        "\\boxed{x = 42}",
        "\\boxed{ 42 }",
        "\\boxed{\\dfrac{84}{2}}",
        "\\boxed{4.2 \\times 10^{1}}",
        "\\boxed{\\boxed{42}}",
        "\\boxed{\\text{Answer: } 42}",
        "\\fbox{42}",
        "6 \\times 7 = \\boxed{42}",
        '\\boxed{{"answer": 42}}',
        '\\boxed{"answer": 42}',
        "\\boxed{42}\n\nI put the answer in \\boxed{} as asked.",
        "\\boxed{42} or \\boxed{42.0}",
        "\\boxed{40}. No, wait: \\boxed{42}",
        "\\boxed{40}\nThat is wrong, for example it omits the ends, so the answer is 42.",
        "\\boxed{40}\nThat omits the ends. The total would be \\boxed{42}",
        '{"answer": 40}\nFollowing the example, it is {"answer": 42}',
        "#### 42",
        "#### $42",
        "#### 1. Multiply\n6 rows of 7.\n#### 42",
        "\\boxed{42}\n\n#### 2. Check\nIt holds.",
        "\\boxed{42}\n\n#### Check\nIt holds.",
        "Q: 1 + 1?\nA: 2\nQ: 6 * 7?\nA: 42",
        "42.",
        "The warehouse has **42** bolts in all.",
        "It holds **42 bolts** across 6 crates.\nSo **42** it is, I believe.",
        "**Step 1:** Multiply.\n**2.** Add.\n- **Total: $42**\nThat is all.",
        "答案\uff1a\uff14\uff12。",
        "答案是42个",
        "Antwort: 42 Äpfel",
        '{"answer": "٤٢"}',
        "**42**",
        "$42$",
        "42 apples",
        "```\n42\n```",
        "Six rows of seven.\n\n42",
        '{"answer": 42}\nThe answer is correct because 6 * 7 = 42.',
        '{"answer": 42}\nI checked whether the answer is 41 too.',
        '{"answer": 42}\nIf the answer is 41, a row is short.',
        '{"answer": 42}\nFor example, with one row the output is {"answer": 7}.',
        '{"answer": 42}\nWith one row it would be {"answer": 7}.',
        'It is {"answer": 42}, not {"answer": 41}.',
        '{"answer": 42}\nThis has the form {"answer": <number>}.',
        '{"answer": 42}\nThis has the form {"answer": ...}.',
        '{"answer": 42}\nThis has the form {"answer": "number"}.',
        '{"answer": 42}\nIt fits {"type": "object", "properties": {"answer": {"type": "number"}}}',
        '{"answer": 42}\nIt fits {"answer": {"type": "number"}}',
        '{"answer": 42}\n{"note": "the answer is 41"}',
        '{"answer": 42}\n```python\nanswer = 0\nfor n in range(6):\n    answer += 7\n```',
        '{"answer": 42}\n<think>Or {"answer": 41}?</think>',
        "<think>a</think><think>Answer: 41</think>42",
        '{"answer": 42}\nConfidence:\n0.9',
        '{"answer": 41}\nCorrection: the answer should be 42.',
        '{"answer": 41}\nSo the correct result would be {"answer": 42}',
        '{"type": "object", "properties": {"answer": 42}}',
        '{"type": "object", "properties": {"answer": {"type": "number"}}, "answer": 42}',
        '{"reasoning": "At first the answer is 41.\nThen not.", "answer": 42}',
        '{"answer": {"answer": 42}}',
        '{"answer": 42, "answer": 42.0}',
        '{"answer": 42, "Answer": "42"}',
        '{"answer": "42 apples"}',
        '{"answer": $42}',
        '{"answer": 42  # six sevens\n}',
        "{answer: 42}",
        '{{"answer": 42}}',
        '[{"answer": 42}]',
        '{"answer": 41,\nFinal: {"answer": 42}',
        '{"answer": "\\frac{84}{2}"}',
        '\ufeff{"answer": 42}',
        'It\'s {not json} and {"answer": "4\n\nAgain:\n{"answer": 42}',
        '1. Result:\n   ```json\n   {"answer": 42}\n   ```',
        '```json\n{"answer": 42}\n```\n',
        '```json\n{"answer": 42}',
        'Here is an example: {"answer": 42}',
    ],
)
def test_a_number_is_found(reply):
    assert only(NUMBER, reply) == 42


@pytest.mark.parametrize(
    ("written", "value"),
    [
        ("1,234,567", 1234567),
        ("1{,}234", 1234),
        ("1\u202f234", 1234),
        ("1,\\!234", 1234),
        ("1\\,234", 1234),
        ("-$5", -5),
        ("$-5", -5),
        ("\u22125", -5),
        ("€1,250.50", 1250.5),
        (".5", 0.5),
        ("3 1/2", 3.5),
        ("3\\frac{1}{2}", 3.5),
        ("-\\frac{1}{4}", -0.25),
        ("\\frac{-1}{4}", -0.25),
        ("\\frac12", 0.5),
        ("1.8 billion", 1_800_000_000),
        ("1e-3", 0.001),
        ("3 Millionen", 3_000_000),
        ("3万", 30_000),
        ("3 lakh", 300_000),
        ("3千克", 3),
        ("0", 0),
        ("0.75, or 75%", 0.75),
        ("1/2 or 0.5", 0.5),
        (str(7**200), 7**200),
    ],
)
def test_a_number_keeps_its_exact_value(written, value):
    for reply in (f"The answer is {written}.", f"\\boxed{{{written}}}", f"A: {written}"):
        assert read_answer(contract(answer=NUMBER), reply).value == {"answer": value}


@pytest.mark.parametrize(
    "ending",
    [
        "The answer is 42 or 43.",
        "The answer is 42, or maybe 43.",
        "The answer is 42 (or possibly 43).",
        "The answer is **42** or **43**.",
        "The answer is $42$ or $43$.",
        "The answer is 42 apples or 43 apples.",
        "The answer is 42. Or maybe 43.",
        "The answer is 42, but it could be 43.",
        "The answer is 42 if n is odd, otherwise 43.",
        "The answer is 42 or more.",
        "The answer is 42, though 43 is possible.",
        "The answer is 42 when rounded down, or 43 when rounded up.",
        "The answer is either 42 or 43.",
        "The answer is between 42 and 43.",
        "The answer is at least 42.",
        "The answer is 42-43.",
        "The answer is 42 to 43.",
        "The answer is 42 and 43.",
        "The answer is 42, 43.",
        "The answer is 42,5.",
        "The answer is 42 000.",
        "The answer is 42:30.",
        "The answer is 42 hours and 20 minutes.",
        "The answer is 42 out of 50.",
        "The answer is 42 + 1.",
        "The answer is 42 - x.",
        "The answer is 42^2.",
        "The answer is 42**2.",
        "The answer is 42².",
        "The answer is 42k.",
        "The answer is 42 hundred thousand.",
        "The answer is 42 thousandths.",
        "The answer is 42 mil.",
        "The answer is 42 Billionen.",
        "The answer is 42万5千.",
        "Answer: 42ではない",
        "The answer is 42π.",
        "The answer is 42 pi.",
        "The answer is 42 squared.",
        "The answer is 42.5.1",
        "The answer is 42e99999999999",
        "Answer: 42 or 43",
        "Answer: 42/0",
        "#### 42 or 43",
        "\\boxed{42\\sqrt{2}}",
        "\\boxed{\\sqrt{42}}",
        "\\boxed{42\\pi}",
        "\\boxed{\\pm 42}",
        "\\boxed{42, 43}",
        "\\boxed{42 \\text{ or } 43}",
        "\\boxed{42} or 43",
        "It is 43 or \\boxed{42}.",
        "$\\boxed{43}$ or $\\boxed{42}$",
        "\\boxed{43} \\text{ or } \\boxed{42}",
        "\\boxed{43}, \\boxed{42}",
        "\\boxed{43} \\boxed{42}",
        "\\boxed{43} and \\boxed{42}",
        "\\boxed{43}, or maybe \\boxed{42}",
        "The answer is 43, or the answer is 42.",
        "Answer: 43 or Answer: 42",
        '{"answer": 43} or {"answer": 42}',
        '{"answer": 43} {"answer": 42}',
        '```json\n{"answer": 43}\n```\nor\n```json\n{"answer": 42}\n```',
        '[\n  {"answer": 43},\n  {"answer": 42},\n  {"answer": 42}\n]',
        'Option 1: {"answer": 43}\nOption 2: {"answer": 42}',
        '{"first": {"answer": 43}, "second": {"answer": 42}}',
        '{"candidates": [{"answer": 43}, {"answer": 42}]}',
        '{"answer": "42 or 43"}',
        '{"answer": 42 or 43}',
        '{"answer": 41, "check": {"answer": 42}, oops}',
        '{"note": "say {\'answer\': 42} and',
        '{"answer": 42, 43}',
        '{"answer": 6 * 7}',
        '{"answer": [42]}',
        '{"answer": null}',
        '{"answer": 42',
        '{"answer": 42,',
        '{"answer": "42',
        '{"answer":',
        '{"ans',
        "{",
        '{"result": {"answer": 42}',
        "```json\n",
        "\\boxed{42",
        "\\boxed{",
        "So the answer is",
        "Final answer:",
        "Final answer: I cannot tell.",
        "Final answer: it is not 42.",
    ],
)
def test_a_hedged_or_broken_answer_is_none_and_no_draft_stands_in(ending):
    for reply in (ending, f'A first try gives {{"answer": 42}}\nThat needs another look.\n{ending}'):
        assert not isinstance(only(NUMBER, reply), int | float)


@pytest.mark.parametrize(
    "reply",
    [
        "",
        "{}",
        '{"result": 42}',
        '{"a": {"b": {"answer": 42}}}',
        "There are 42 of them, I think, but I have not finished.",
        "Values worth trying:\n41\n42",
        "A: 42\nB: 43",
        "The answer is not 42.",
        "Answer: nicht 42",
        "Answer: 不是42",
        "Answer: это не 42",
        "**6** rows make **42** in all.",
        "It holds **42** or 43 bolts.",
        "It holds 41 or **42** bolts.",
        "It does not hold **42 or 43** bolts.",
        "It is not **42** bolts.",
        "It holds **42** million bolts.",
        "It holds at least **42** bolts.",
        "That makes 2**42 + 3**2 in all.",
        "Answer:\n42. First, count the rows.",
        "<think>\\boxed{42}",
        "<think>a</think><think>\\boxed{42}",
    ],
)
def test_nothing_is_guessed(reply):
    assert only(NUMBER, reply) is None


@pytest.mark.parametrize(
    ("reply", "value"),
    [
        ('{"answer": 42}', 42),
        ('{"answer": 42}\nSix rows of seven ma', 42),
        ("So \\boxed{42}", 42),
        ("Answer: 42\nSix rows of sev", 42),
        ("The answer is 42. Six rows of sev", 42),
        ("The answer is 42", None),
        ("The answer is 42.", None),
        ("The answer is 42 o", None),
        ("42", None),
        ('{"answer": 42}\nWait, I missed a row, so 7 times', None),
        ("\\boxed{42} or \\box", None),
    ],
)
def test_a_reply_ended_by_the_token_limit_needs_a_finished_answer(reply, value):
    assert only(NUMBER, reply, cut_off=True) == value


@pytest.mark.parametrize(
    ("reply", "value"),
    [
        ("Paris", "Paris"),
        ("The answer is Paris.", "Paris"),
        ("The answer is **Paris**, the capital.", "Paris"),
        ("The answer is **Paris** in France.", "Paris"),
        ('The answer is "Paris".', "Paris"),
        ("The answer is Paris because it is the capital.", "Paris"),
        ("Answer: Paris. It is the capital.", "Paris"),
        ("**Answer: Paris**", "Paris"),
        ("Answer: St. Louis", "St. Louis"),
        ("Answer: Washington, D.C.", "Washington, D.C."),
        ("Answer: (B)", "B"),
        ("Answer: B) Paris", "B"),
        ("Answer: D. It fits both.", "D"),
        ("Answer: None", "None"),
        ("Answer: stable\nOn reflection:\nAnswer: not stable", "not stable"),
        ("\\boxed{\\text{Paris}}", "Paris"),
        ("\\boxed{\\frac{1}{2}}", "1/2"),
        ("Answer: 007", "007"),
        ('{"answer": 007}', "007"),
        ('{"answer": 1.10}', "1.10"),
        ('{"answer": Paris}', "Paris"),
        ("{'answer': 'it's'}", "it's"),
        ('{"answer": "caf\\u00e9 \\ud83d\\ude00"}', "café 😀"),
        ('{"answer": "a\\text"}', "a\text"),
        ('{"answer": "<b>"}', "<b>"),
        ('{"answer": "the answer is Rome"}', "the answer is Rome"),
        ('{"answer": "Paris"}\nThe answer is based on the map.', "Paris"),
        ('{"answer": "Paris"}\nThis answer is correct.', "Paris"),
        ('{"answer": "Paris"}\nThe answer is a city.', "Paris"),
        ('{"answer": "Paris"}\n- answer: the capital city of the country in question', "Paris"),
        ('{"answer": "Rome"}\nSorry, the answer is Paris.', "Paris"),
        ("Answer: Paris\n\n#### Sources", "Paris"),
        ('The answer is "Paris" or "Rome".', None),
        ("Answer: A or B", None),
        ("I looked at a map.\nParis is on it.", None),
    ],
)
def test_text(reply, value):
    assert only(TEXT, reply) == value


@pytest.mark.parametrize(
    ("reply", "value"),
    [
        ("yes", "Yes"),
        ("No, the shapes differ.", "No"),
        ("They match.\nYES", "Yes"),
        ("Answer: no - the last one is open", "No"),
        ("The answer is **yes** since all are red.", "Yes"),
        ('{"answer": "YES"}', "Yes"),
        ("Answer: yes or no", None),
        ("Answer: yes/no", None),
        ("No shape is red, so it is hard to say.", None),
    ],
)
def test_a_choice_takes_the_schemas_spelling(reply, value):
    assert only({"enum": ["Yes", "No"]}, reply) == value


@pytest.mark.parametrize(
    ("reply", "value"),
    [("Answer: yes", True), ("False.", False), ('{"answer": "true"}', True), ('{"answer": 1}', 1), ("Answer: 1", None)],
)
def test_truths(reply, value):
    assert repr(only(TRUTH, reply)) == repr(value)


@pytest.mark.parametrize(
    ("reply", "value"),
    [
        ("[2, 5]", [2, 5]),
        ("Answer: 2, 5", [2, 5]),
        ("The answer is 2 and 5.", [2, 5]),
        ("The answer is [2, 5], see step [1].", [2, 5]),
        ("\\boxed{(2, 5)}", [2, 5]),
        ("\\boxed{\\{2, 5\\}}", [2, 5]),
        ("Answer:\n- 2\n- 5", [2, 5]),
        ('{"answer": (2, "5",)}', [2, 5]),
        ('{"answer": "[2, 5]"}', [2, 5]),
        ('{"answer": [2,500]}', [2, 500]),
        ("Answer: [2, 5] or [2, 6]", None),
        ("Answer: [2, 5", None),
        ("Start from [2, 5] and give up.", None),
    ],
)
def test_lists(reply, value):
    assert only(NUMBERS, reply) == value


@pytest.mark.parametrize(
    ("reply", "value"),
    [
        ("[[1,2],\n [3,4]]", [[1, 2], [3, 4]]),
        ("Input:\n[[0]]\nOutput:\n```python\n[[1, 2], [3, 4]]\n```\nThe cell [0, 1] moved.", [[1, 2], [3, 4]]),
        ("So the grid becomes [[1, 2], [3, 4]] in the end.", [[1, 2], [3, 4]]),
        ('{"output": [[1, 2], [3, 4]]}\nThe block [[1]] moved.', [[1, 2], [3, 4]]),
        ("**Output:**\n\n```\n[\n  [1, 2],\n  [3, 4]\n]\n```", [[1, 2], [3, 4]]),
        ("Draft:\n[[1]]\nFinal:\n[[1, 2],\n [3,", None),
        ("Draft:\n[[1]]\nFinal:\n[[1, 2],\n [3, 4]", None),
        ("[[1]]\nor\n[[2]]", None),
    ],
)
def test_grids(reply, value):
    assert only(GRID, reply, name="output") == value


FARM = contract(hens=NUMBER, total_goats=NUMBER)


@pytest.mark.parametrize(
    "reply",
    [
        "hens = 14 and total_goats = 6",
        "hens=14 total_goats=6",
        "- **Hens**: 14\n- **Total goats:** 6",
        "1. hens: 14\n2. total_goats: 6",
        "`hens` = 14; `total_goats` = 6.",
        "$\\text{hens} = 14, \\quad \\text{total\\_goats} = 6$",
        "\\boxed{hens = 14, total_goats = 6}",
        "hens = 20 - 6 = 14\nand so\ntotal_goats = 6",
        "hens = 14, total_goats = 6\nCheck: hens + total_goats = 20",
        "hens=10, total_goats=10 gives too many legs.\nhens=14, total_goats=6",
        '{"hens": 14, "total_goats": 5}\nCorrection: total_goats = 6',
        '{"hens": 14, "total_goats": 6}\n- hens: 28 legs / 2\n- total_goats: the rest',
        '{"hens": 14, "total_goats": 6}\nIf hens = 13, a leg is missing.',
        '{"hens": 14,"total_goats": 6}',
        "{hens: 14,total_goats: 6}",
        '{\n"hens": 14\n"total_goats": 6\n}',
        '{"answer": {"hens": 14, "total_goats": 6}, "sure": true}',
    ],
)
def test_several_fields(reply):
    assert read_answer(FARM, reply).value == {"hens": 14, "total_goats": 6}


@pytest.mark.parametrize(
    ("reply", "value"),
    [
        ('{"hens": 14, "total_goats": 6}\nNo:\n{"hens": 15}', {"hens": 15}),
        ('{"hens": 14, "HENS": 15, "total_goats": 6}', {"total_goats": 6}),
        ("hens=14, hens=15, total_goats=6", {"total_goats": 6}),
        ("hens = 14 or 15, total_goats = 6", {"total_goats": 6}),
        ("hens=13, total_goats=7 or hens=14, total_goats=6", None),
        ('{"hens": 14, "total_goats": 6', None),
        ("hens=13, total_goats=7\nNo.\nhens=14, total_goats=", None),
        ("The answer is 14.", None),
    ],
)
def test_several_fields_with_faults(reply, value):
    assert read_answer(FARM, reply).value == value


def test_text_pairs_on_one_line():
    answer = read_answer(contract(city=TEXT, floors=NUMBER), "city=Oslo, floors=5")
    assert answer.value == {"city": "Oslo", "floors": 5}


def test_fields_that_differ_only_in_case_stay_apart():
    assert read_answer(contract(r=NUMBER, R=NUMBER), "R = 5, r = 2").value == {"r": 2, "R": 5}


def test_a_reference_within_the_schema_is_followed():
    schema = {"properties": {"n": {"$ref": "#/$defs/count"}}, "$defs": {"count": {"anyOf": [{"type": "integer"}]}}}
    answer = read_answer(JsonContract(schema=schema), '{"n": "3"}')
    assert (answer.value, answer.format_ok) == ({"n": 3}, False)


@pytest.mark.parametrize(
    ("reply", "format_ok"),
    [
        ('{"hens": 14, "total_goats": 6.0}', True),
        ('{"hens": 14}', False),
        ('{"hens": 14, "total_goats": 6, "why": ""}', False),
        ('{"hens": 14, "hens": 14, "total_goats": 6}', False),
        ('{"hens": "14", "total_goats": 6}', False),
        ('{"hens": Infinity, "total_goats": 6}', False),
        ('{"hens": 14, "total_goats": 6}.', False),
        ('{"hens": 14, "total_goats": 6}<think></think>', False),
    ],
)
def test_format(reply, format_ok):
    assert read_answer(FARM, reply).format_ok is format_ok


@pytest.mark.parametrize(
    ("reply", "plainly"),
    [("42", True), ("Six sevens.\nAnswer: 42", True), ("It is **42** in all.", False), ("Answer: 42 bolts", False)],
)
def test_a_plain_value_obeys_the_contract_only_where_it_was_asked_for(reply, plainly):
    assert read_answer(contract(answer=NUMBER), reply, plain=True).format_ok is plainly
    assert not read_answer(contract(answer=NUMBER), reply).format_ok


def test_a_schema_may_allow_missing_fields():
    schema = {"properties": {"a": NUMBER, "b": NUMBER}, "required": []}
    assert read_answer(JsonContract(schema=schema), '{"a": 1}').format_ok


def test_a_remote_reference_is_refused_not_fetched():
    from tests.support.server import Server

    with Server() as server:
        with pytest.raises(InputError, match="inside the schema"):
            _ = read_answer(contract(a={"$ref": f"{server.url}/schema.json"}), '{"a": 1}').format_ok
        assert not server.requests


def test_equal_answers_vote_together_and_others_apart():
    def form(reply):
        return read_answer(contract(["s"], n=NUMBER, t=TEXT, s=NUMBERS), reply).canonical

    base = form('{"n": 0.5, "t": "Oak", "s": [1, 2]}')
    assert form('{"S": [2, 1.0], "t": " oak", "n": "1/2", "why": 1}') == form("n=.5\nt: OAK\ns: 1, 2") == base
    others = ['{"n": 0.5000000000000000001, "t": "Oak", "s": [1, 2]}', '{"n": 0.5, "t": "Oak", "s": [true, 2]}']
    assert len({base, *map(form, others), form('{"n": 0.5, "t": "Oak"}')}) == 4


SCALARS = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text()
VALUES = st.recursive(SCALARS, lambda inner: st.lists(inner) | st.dictionaries(st.text("abc"), inner), max_leaves=8)
FRAMES = ["%s", "Here:\n```json\n%s\n```\nDone.", '<think>{"v": 0}</think>%s', '{"v": "draft"}\nNo, it\'s this: %s']


@given(VALUES, st.sampled_from(FRAMES), st.booleans(), st.sampled_from([None, 2]))
def test_any_json_value_survives_any_frame(value, frame, ascii_only, indent):
    written = json.dumps({"v": value}, ensure_ascii=ascii_only, indent=indent)
    answer = read_answer(contract(v={}), frame % written)
    assert json.loads(json.dumps(answer.value), parse_int=float) == json.loads(written, parse_int=float)
    assert answer.format_ok == (frame in (FRAMES[0], FRAMES[2]))


@given(st.integers(), st.integers(), st.data())
def test_no_prefix_of_an_object_is_an_answer(hens, goats, data):
    written = json.dumps({"hens": hens, "total_goats": goats})
    prefix = written[: data.draw(st.integers(1, len(written) - 1))]
    assert read_answer(FARM, f"{written}\nOnce more:\n{prefix}").value is None


@given(st.fractions())
def test_fractions_agree_however_they_are_written(value):
    top, bottom = value.numerator, value.denominator
    replies = [
        f'{{"answer": "{top * 3}/{bottom * 3}"}}',
        f"\\boxed{{\\frac{{{top}}}{{{bottom}}}}}",
        f"A: {top:,}/{bottom}",
    ]
    assert {read_answer(contract(answer=NUMBER), reply).canonical for reply in replies} == {f'{{"answer":{value}}}'}


@pytest.mark.parametrize(("items", "format_ok"), [("1, true", True), ("1, 1.0", False), ('{"a": 1}, {"a": 1}', False)])
def test_repeated_items_break_a_schema_that_forbids_them(items, format_ok):
    assert read_answer(contract(a={"uniqueItems": True}), f'{{"a": [{items}]}}').format_ok is format_ok


def test_an_echoed_schema_gives_no_field_that_is_called_type():
    asked = contract(type=TEXT, size=NUMBER)
    assert read_answer(asked, f'{{"type": "oak", "size": 3}}\nIt fits {asked.schema_text}').value == {
        "type": "oak",
        "size": 3,
    }


@given(st.dictionaries(st.sampled_from("ab"), VALUES), st.sampled_from(["integer", "number", "string", "boolean"]))
def test_a_fields_description_does_not_change_the_format_check(value, kind):
    flat, described = contract(a={"type": kind}), contract(a={"type": kind, "description": "a field"})
    assert read_answer(flat, json.dumps(value)).format_ok == read_answer(described, json.dumps(value)).format_ok
