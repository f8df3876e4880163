"""Which tasks of two packs are the same, whatever their ids."""

from collections import defaultdict
from collections.abc import Mapping

from ipm.files import hash_value
from ipm.tasks.task import Task

# A pack that has grown may number its tasks anew, and word their common contract differently.
_NOT_CONTENT = {"format_version", "id", "family", "difficulty", "group", "tags", "variants", "contract", "quality"}


def matched_tasks(ours: Mapping[str, Task], theirs: Mapping[str, Task]) -> dict[str, str]:
    """For each of their tasks that we have too, our id."""
    contents = {task.id: _content(task) for task in ours.values()}
    wanted = {task.id: _content(task) for task in theirs.values()}
    # Where a pack holds one task twice, the id tells the two apart, and failing that their order.
    found = {task: task for task, content in wanted.items() if contents.get(task) == content}
    free = defaultdict(list)
    for task, content in reversed(contents.items()):
        if task not in found:
            free[content].append(task)
    return found | {
        task: free[content].pop() for task, content in wanted.items() if task not in found and free[content]
    }


def _content(task: Task) -> str:
    shown = task.model_dump(mode="json", exclude=_NOT_CONTENT | {"attempts"}, exclude_defaults=True)
    return hash_value([shown, task.options])
