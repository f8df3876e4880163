"""Things in a draft that are legal, but would make its scores mean less than they seem to."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

from ipm.authoring.draft import Item, PackDraft
from ipm.scoring.references import CodeKey, FieldsKey
from ipm.text import listed, plural

GOOD_CONSTANT_SCORE = 0.4
_LONG_ANSWER_WORDS = 12
# What a spreadsheet's formats make of a number: $18, 50%, 1 234, (5), and 1/2 turned into a date.
_FORMATTED = re.compile(
    r"[-(]?(?:[$€£¥] ?-?\d[\d.,' ]*|\d[\d.,' ]*\s?[$€£¥%]|\d{1,3}(?:[ ,]\d{3})+(?:[.,]\d+)?)\)?|\(\d[\d.,]*\)"
    r"|\d{1,2}-[A-Z][a-z]{2}|[A-Z][a-z]{2}-\d\d"
)


def warnings_about(draft: PackDraft) -> list[str]:
    checks = (_duplicate_prompts, _constant_answer, _constant_functions, _doubtful_texts, _missing_wordings)
    return [*draft.warnings, *(warning for check in checks for warning in check(draft.items))]


def _duplicate_prompts(items: list[Item]) -> Iterator[str]:
    ids = defaultdict(list)
    for task in (item.task for item in items):
        ids[" ".join(task.prompt.casefold().split()), task.background, task.demonstrations, task.query].append(task.id)
    if groups := [f"({listed(same, 4)})" for same in ids.values() if len(same) > 1]:
        yield (
            f"duplicate prompts, in tasks {listed(groups)}; they count as independent evidence "
            "unless you delete the copies or give them one group"
        )


def _constant_answer(items: list[Item]) -> Iterator[str]:
    """The best reply that ignores the prompt gives each field the value that earns most."""
    keys = [item.key for item in items if isinstance(item.key, FieldsKey)]
    earned: dict[str, dict[str, float]] = defaultdict(lambda: defaultdict(float))
    seen: Counter[tuple[str, str]] = Counter()
    for key in keys:
        total = sum(expected.weight for expected in key.fields.values())
        for name, expected in key.fields.items():
            value = _folded(expected.value)
            earned[name][value] += expected.weight / total
            seen[name, value] += 1
    best = {name: max(values, key=values.__getitem__) for name, values in earned.items()}
    best = {name: value for name, value in best.items() if seen[name, value] > 1}
    score = sum(_earned_by(best, key) for key in keys) / len(keys) if best else 0
    if score >= GOOD_CONSTANT_SCORE:
        reply = listed([f"{name} = {value[:40]}" for name, value in best.items()], 3)
        yield (
            f"the constant answer {reply} would score {score:.0%} on {plural(len(keys), 'task')}; "
            "balance the answers, or read scores against that floor"
        )


def _earned_by(reply: dict[str, str], key: FieldsKey) -> float:
    right = [field.weight for name, field in key.fields.items() if reply.get(name) == _folded(field.value)]
    if key.all_or_nothing:
        return float(len(right) == len(key.fields))
    return sum(right) / sum(field.weight for field in key.fields.values())


def _folded(value: Any) -> str:
    if isinstance(value, str):
        return f'"{value.strip().casefold()}"'
    if type(value) is float and value.is_integer():
        value = int(value)
    return str(value) if type(value) is int else json.dumps(value, sort_keys=True)


def _constant_functions(items: list[Item]) -> Iterator[str]:
    if ids := [
        item.task.id
        for item in items
        if isinstance(item.key, CodeKey)
        and not item.key.checks
        and len({json.dumps(test.expected, sort_keys=True) for test in item.key.tests}) == 1
    ]:
        yield f"a function that returns a constant would pass every test of {listed(ids)}; add tests with other results"


def _doubtful_texts(items: list[Item]) -> Iterator[str]:
    texts = [
        (item.task.id, expected.value)
        for item in items
        if isinstance(item.key, FieldsKey)
        for expected in item.key.fields.values()
        if isinstance(expected.value, str)
    ]
    if formatted := [f'{task_id} ("{text}")' for task_id, text in texts if _FORMATTED.fullmatch(text)]:
        yield f"these answers are kept as text: {listed(formatted)}; write plain digits where a number is meant"
    if long := [task_id for task_id, text in texts if len(text.split()) > _LONG_ANSWER_WORDS]:
        yield f"the answers of {listed(long)} are long, and a reply must match word for word; keep only the result"


def _missing_wordings(items: list[Item]) -> Iterator[str]:
    counts = Counter(name for item in items for name in item.task.variants)
    if partial := [f"{name} ({count:,} of {len(items):,})" for name, count in counts.items() if count < len(items)]:
        yield f"not every task has the wording {listed(partial)}; fill in the rest to compare it on the whole pack"
