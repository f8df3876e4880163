import gzip
import json

import pytest

ROWS = [
    {"id": "a", "prompt": "  Two\n\nnumbers. ", "reference": {"x": 4, "y": 0.5}},
    {"id": 7, "prompt": "Add.", "function": "add", "tests": [{"args": [1, 2], "expected": 3}], "solution": "add = max"},
    {"question": "Bond?", "answer": "007"},
]


def lines(*rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def test_both_forms_and_the_flat_one(read):
    fields, code, flat = read(lines(*ROWS), "tasks.jsonl").items
    assert [item.task.id for item in (fields, code, flat)] == ["a", "7", "3"]
    assert fields.task.prompt == "  Two\n\nnumbers. "
    assert {name: expected.value for name, expected in fields.key.fields.items()} == {"x": 4, "y": 0.5}
    assert (code.task.family, code.task.contract.function, code.key.solution) == ("code", "add", "add = max")
    assert [(test.args, test.expected) for test in code.key.tests] == [((1, 2), 3)]
    assert flat.key.fields["answer"].value == "007"


def test_the_schema_gives_away_only_each_fields_type(read):
    reference = {"i": 0, "f": 0.5, "s": "5", "b": False, "l": [1], "o": {}, "n": None}
    [item] = read(lines({"prompt": "p", "reference": reference}), "tasks.jsonl").items
    types = {"i": "number", "f": "number", "s": "string", "b": "boolean", "l": "array", "o": "object"}
    assert item.task.contract.json_schema == {
        "type": "object",
        "properties": {name: {"type": kind} for name, kind in types.items()} | {"n": {}},
        "required": list(reference),
        "additionalProperties": False,
    }


@pytest.mark.parametrize("answer", [0, False, []])
def test_a_falsy_answer_is_not_an_empty_one(read, answer):
    [item] = read(lines({"prompt": "p", "answer": answer}), "tasks.jsonl").items
    assert repr(item.key.fields["answer"].value) == repr(answer)


@pytest.mark.parametrize(
    ("content", "name"),
    [
        (json.dumps(ROWS, indent=2), "tasks.json"),
        (json.dumps(ROWS), "tasks.jsonl"),
        (json.dumps({"version": 2, "data": ROWS}, indent=2), "tasks.json"),
        (lines(*ROWS), "tasks.json"),
        (("\n" + lines(*ROWS)).replace("\n", "\r\n\r\n").encode("utf-8-sig"), "tasks.jsonl"),
        (gzip.compress(lines(*ROWS).encode()), "tasks.ndjson.gz"),
    ],
)
def test_every_layout_reads_the_same(read, content, name):
    assert read(content, name) == read(lines(*ROWS), "clean.jsonl")


def test_an_answer_in_quotes_is_a_number_if_its_column_holds_numbers_or_nothing_of_it_changes(read):
    def values(written):
        draft = read(lines(*({"prompt": "p", "answer": answer} for answer in written)), "tasks.jsonl")
        return [item.key.fields["answer"].value for item in draft.items]

    written = ["42", "-2.5", "007", "3.10", "1e3", "1,234", "1.234,5"]
    assert values(written) == [42, -2.5, 7, 3.1, 1000, 1234, 1234.5]
    assert values([*written, "Lima"]) == [42, -2.5, *written[2:], "Lima"]


def test_optional_keys(read):
    row = {
        "prompt": "p",
        "reference": {"x": 1.5, "y": {"value": 2, "tolerance": 0.2}, "z": 3, "primes": [2, 3]},
        "tolerance": {"x": 0.1},
        "unordered": ["primes"],
        "family": "math",
        "difficulty": 3,
        "group": "g",
        "variants": {"style/terse": "q"},
    }
    [item] = read(lines(row), "tasks.jsonl").items
    assert [(e.value, e.tolerance) for e in item.key.fields.values()] == [
        (1.5, 0.1),
        (2, 0.2),
        (3, None),
        ([2, 3], None),
    ]
    assert item.task.contract.unordered == ("primes",)
    assert (item.task.family, item.task.difficulty, item.task.group) == ("math", "3", "g")
    assert item.task.variants == {"style/terse": "q"}


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('{"prompt": "p", "answer": 1', "not valid JSON"),
        ('"text"', "not a JSON object"),
        ('{"prompt": "p"}', "no answer among"),
        ('{"prompt": "p", "answer": null}', "the answer is empty"),
        ('{"prompt": "p", "reference": {}}', "the answer is empty"),
        ('{"prompt": "p", "reference": {"x": " "}}', 'field "x" is empty'),
        ('{"prompt": "p", "reference": {"x": 1, "X": 2}}', "differ only in letter case"),
        ('{"prompt": ["p"], "answer": 1}', "the prompt is not text"),
        ('{"prompt": "IPM-PRIVATE-1", "answer": 1}', "marks private files"),
        ('{"prompt": "p", "answer": NaN}', "NaN"),
        ('{"prompt": "p", "answer": 1e999}', "infinite"),
        ('{"prompt": "\\ud800", "answer": 1}', "surrogate"),
        ('{"prompt": "p", "answer": 1, "answer": 2}', 'the key "answer" is given twice'),
        ('{"prompt": "p", "answer": ' + "9" * 5000 + "}", "too long"),
        ('{"prompt": "p", "answer": ' + "[" * 99 + "]" * 99 + "}", "nested"),
        ('{"prompt": "p", "answer": ' + "[" * 99_999, "too deep"),
        ('{"id": "a\\u001b", "prompt": "p", "answer": 1}', "control character"),
        ('{"id": 1, "prompt": "p", "answer": 1}', 'duplicate id "1", first on line 1'),
        ('{"prompt": "p", "answer": 1, "tolerance": -1}', "not a distance"),
        ('{"prompt": "p", "answer": 1, "tolerance": {"x": 1}}', '"x" has a tolerance'),
        ('{"prompt": "p", "answer": 1, "variants": ["q"]}', "not named"),
        ('{"prompt": "p", "answer": 1, "unordered": ["answer"]}', "unordered"),
        ('{"prompt": "p", "function": "f", "tests": []}', "no tests"),
        ('{"prompt": "p", "function": "f", "tests": [{"args": 1, "expected": 1}]}', "test 1 is malformed"),
        ('{"prompt": "p", "function": "f(x)", "tests": [{"args": [], "expected": 1}]}', "not a Python name"),
        ('{"prompt": "p", "function": "class", "tests": [{"args": [], "expected": 1}]}', "not a Python name"),
    ],
    ids=lambda value: value[:40],
)
def test_a_bad_row_is_named_by_line(refusal, line, message):
    found = refusal(f'{{"prompt": "fine", "answer": 1}}\n\n{line}\n', "tasks.jsonl")
    assert "1 bad row, so nothing was imported. line 3: " in found
    assert message in found


def test_a_fault_in_one_document_is_named_by_its_place(refusal):
    assert "line 3, column 1: not valid JSON" in refusal('[\n{"prompt": "p", "answer": 1}\n{}\n]', "tasks.json")
    assert "line 1, column 1: not valid JSON" in refusal("// mine\n" + json.dumps(ROWS, indent=1), "tasks.json")
    assert "item 2: the answer is empty" in refusal(json.dumps([ROWS[0], {"prompt": "p", "answer": ""}]), "tasks.json")
