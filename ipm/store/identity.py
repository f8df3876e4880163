"""The one answer to "is this the same run?", for a resume, a run's folder and a plan."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, Protocol

from ipm.core.rung import RungInfo
from ipm.experiment.settings import Settings
from ipm.store.run import Hashes
from ipm.text import listed

Json = dict[str, Any]

# These are compared as the rungs and the tasks that they choose.
_BY_MEANING = ("ladder", "tasks", "limit", "limit_takes", "unfit")
FOUND = ("found_parts", "control_samples")  # these follow from a run's first trials, and are not asked for
_HASHES = (
    ("pack", "pack's", "the files of the pack {} have changed"),
    ("tasks", "chosen tasks'", "another set of tasks is chosen"),
    ("prompts", "prompts'", "the prompts have changed"),
    ("script", "script's", "the scripted model's script has changed"),
    ("environment", "environment's", "the environment's code has changed"),
    ("design", "design's", "the design's code has changed"),
    ("overlay", "overlay's", "the files of --overlay have changed"),
)


class Identity(Protocol):
    """A stored run, a plan, or a run that is being asked for."""

    @property
    def settings(self) -> Settings: ...

    @property
    def rungs(self) -> Sequence[RungInfo]: ...

    @property
    def hashes(self) -> Hashes: ...


class Difference(NamedTuple):
    stated: str  # as a deviation from a plan is stored, so this wording never changes
    plain: str  # its first cause: other files give other tasks, and other tasks another prompt


def differences(before: Identity, now: Identity, clean: Callable[[Json], Json] = dict) -> list[Difference]:
    """The build is no part of a run's identity. `clean` is applied to both sides' settings."""
    old, new = (
        clean(each.settings.model_dump(mode="json", exclude={*_BY_MEANING, *FOUND}, context="whole"))
        for each in (before, now)
    )
    found = list(changed_values(old, new))
    old_names, new_names = ([rung.name for rung in each.rungs if not rung.control] for each in (before, now))
    if before.settings.seeks_parts or now.settings.seeks_parts:  # its rungs are not known yet
        old_names, new_names = [before.settings.ladder], [now.settings.ladder]
    if old_names != new_names:
        found.append(f"the ladder was {listed(old_names, 40)} and is now {listed(new_names, 40)}")
    found += dict.fromkeys(_edits(before.rungs, now.rungs))
    result = [Difference(words, words) for words in found]
    for name, whose, plain in _HASHES:
        for stated in changed_hash(f"the {whose} hash", getattr(before.hashes, name), getattr(now.hashes, name)):
            follows = name in ("tasks", "prompts") and len(result) > len(found)
            result.append(Difference(stated, result[-1].plain if follows else plain.format(before.settings.pack)))
    return result


def _edits(before: Sequence[RungInfo], now: Sequence[RungInfo]) -> Iterator[str]:
    """The agents' files that have changed."""
    earlier = {rung.agent or rung.name: rung for rung in before}
    for rung in now:
        was = earlier.get(name := rung.agent or rung.name, rung)
        if was.source_hash != rung.source_hash:
            yield f"the scaffold {name} has changed"
        elif edited := sorted({file for file, _ in was.files.items() ^ rung.files.items()}):
            yield f"{listed(edited)}, which {name} uses, has changed"


def changed_values(before: Json, now: Json, prefix: str = "") -> Iterator[str]:
    for key in dict.fromkeys([*before, *now]):
        old, new = before.get(key), now.get(key)
        if isinstance(old, dict) and isinstance(new, dict):
            yield from changed_values(old, new, f"{prefix}{key}.")
        elif old != new:
            was, is_now = ("unset" if value is None else str(value) for value in (old, new))
            yield f"{prefix}{key} " + ("has changed" if len(was + is_now) > 100 else f"was {was} and is now {is_now}")


def changed_hash(what: str, before: str | None, now: str | None) -> Iterator[str]:
    if before != now:
        yield f"{what} was {(before or 'unset')[:12]} and is now {(now or 'unset')[:12]}"
