"""Things in a draft that are legal, but would make its scores mean less than they seem to."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from ipm.authoring.draft import Item, PackDraft
from ipm.core.scorer import AnswerKey
from ipm.scoring.scorers import scorer_named
from ipm.text import listed


def warnings_about(draft: PackDraft) -> list[str]:
    checks = (_duplicate_prompts, _scorers_doubts, _missing_wordings)
    return [*draft.warnings, *(warning for check in checks for warning in check(draft.items))]


def _duplicate_prompts(items: list[Item]) -> Iterator[str]:
    ids = defaultdict(list)
    for task in (item.task for item in items):
        shown = (task.system, task.turns, task.passage, task.options, task.background, task.demonstrations, task.query)
        ids[" ".join(task.prompt.casefold().split()), shown].append(task.id)
    if groups := [f"({listed(same, 4)})" for same in ids.values() if len(same) > 1]:
        yield (
            f"duplicate prompts, in tasks {listed(groups)}; they count as independent evidence "
            "unless you delete the copies or give them one group"
        )


def _scorers_doubts(items: list[Item]) -> Iterator[str]:
    keys: dict[str, dict[str, AnswerKey]] = defaultdict(dict)
    for item in items:
        keys[item.key.kind][item.task.id] = item.key
    for kind, by_task in keys.items():
        yield from scorer_named(kind).warnings(by_task)


def _missing_wordings(items: list[Item]) -> Iterator[str]:
    counts = Counter(name for item in items for name in item.task.variants)
    if partial := [f"{name} ({count:,} of {len(items):,})" for name, count in counts.items() if count < len(items)]:
        yield f"not every task has the wording {listed(partial)}; fill in the rest to compare it on the whole pack"
