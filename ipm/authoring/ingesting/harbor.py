"""Harbor's job folders. Trials with the same configuration make one rung, named by how it differs from the others."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any

import msgspec

from ipm.authoring.importers.items import as_list
from ipm.authoring.ingesting.trials import Given, GivenTrial
from ipm.errors import InputError
from ipm.files import hash_value, read_json
from ipm.scoring.rewards import further_scores, quality_of
from ipm.store.records import Cost
from ipm.text import listed, plural

RESULT = "result.json"
Configuration = dict[str, Any]
_Count = Annotated[int, msgspec.Meta(ge=0)]

_NOT_TREATMENT = re.compile(
    r"schema_version|task|trial_name|trials_dir|job_id|source_trial|n_concurrent|concurrency_group"
    r"|(.*[_-])?(api[_-]?key(_name)?|secret|password|token|authorization)",
    re.I,
)
_NAMED_BY_VALUE = ("name", "model_name")
_LONGEST_VALUE = 60


class _Usage(msgspec.Struct):
    n_input_tokens: _Count | None = None
    n_cache_tokens: _Count | None = None
    n_output_tokens: _Count | None = None
    cost_usd: Annotated[float, msgspec.Meta(ge=0)] | None = None


class _Span(msgspec.Struct):
    started_at: datetime | None = None
    finished_at: datetime | None = None


class _Verified(msgspec.Struct):
    rewards: dict[str, float] | None = None


class _Failure(msgspec.Struct):
    exception_type: str = "an error"


class _Step(msgspec.Struct, kw_only=True):
    agent_result: _Usage | None = None
    agent_execution: _Span | None = None


class _Result(_Step, kw_only=True):
    task_name: Annotated[str, msgspec.Meta(min_length=1)]
    config: dict[str, Any]
    id: str | None = None
    task_checksum: str | None = None
    agent_info: dict[str, Any] = {}
    verifier_result: _Verified | None = None
    reward_valid: bool | None = None
    exception_info: _Failure | None = None
    step_results: list[_Step] | None = None


def read_jobs(folders: Sequence[Path]) -> Given:
    given = Given()
    found: dict[str | Path, tuple[int, Path, _Result]] = {}
    for place, folder in enumerate(folders):
        results = list(_results(folder))
        if not results:
            raise InputError(f"{folder} holds no trial's {RESULT}; name a Harbor job's folder, or a table's file")
        found |= {result.id or file.resolve(): (place, file, result) for file, result in results}
        jobs = {file.parent.parent for file, _ in results if file.parent != folder}
        begun = (file.parent for job in jobs for file in job.glob("*/config.json"))
        if lost := sorted(trial.name for trial in begun if not (trial / RESULT).exists()):
            given.deviations.append(
                f"The figures leave out {plural(len(lost), 'trial')} with no result: {listed(lost)}."
            )
    versions = defaultdict(set)
    for _, _, result in found.values():
        versions[result.task_name].add(result.task_checksum)
    # Jobs with and without skills often differ only in their tasks' files, and must not pass for repeats.
    if changed := sorted(task for task, each in versions.items() if len(each) > 1):
        given.deviations.append(f"The files of {listed(changed)} differ between trials, which are paired by name.")
    configured = [
        (place, file, result, _configuration(result, file.resolve().parent.parent.name if changed else None))
        for place, file, result in found.values()
    ]
    names = _names([configuration for *_, configuration in configured])
    ranked = sorted(zip(configured, names, strict=True), key=lambda each: (each[0][0], len(each[0][3]), each[1]))
    given.trials = [_trial(file, result, name) for (_, file, result, _), name in ranked]
    return given


def _results(folder: Path) -> Iterator[tuple[Path, _Result]]:
    """`folder` is a trial's, a job's, or one of jobs. Whatever an agent left inside a trial's is not looked at."""
    for depth in range(3):
        files = sorted(folder.glob("*/" * depth + RESULT))
        trials = [(file, value) for file in files if "n_total_trials" not in (value := _object(file))]
        for file, value in trials:
            try:
                yield file, msgspec.convert(value, _Result)
            except msgspec.ValidationError as error:
                raise InputError(f"{file} is not a Harbor trial's result ({error}); restore or remove it") from None
        if trials:
            return


def _object(file: Path) -> dict[str, Any]:
    if not isinstance(value := read_json(file), dict):
        raise InputError(f"{file} is not a JSON object; restore or remove it")
    return value


def _configuration(result: _Result, job: str | None) -> Configuration:
    def flat(value: Any, path: tuple[str, ...]) -> Iterator[tuple[str, Any]]:
        if isinstance(value, dict):
            for key, inner in value.items():
                yield from () if _NOT_TREATMENT.fullmatch(key) else flat(inner, (*path, key))
        elif value not in (None, [], ""):
            yield ".".join(path).removeprefix("agent.").removeprefix("kwargs."), value

    return dict(flat({**result.config, "version": result.agent_info.get("version"), "job": job}, ()))


def _names(configurations: list[Configuration]) -> list[str]:
    """By the fewest keys, the most telling first, that still tell every configuration from the others."""
    distinct = list({hash_value(each): each for each in configurations}.values())
    first = (*_NAMED_BY_VALUE, "skills", "mcp_servers")
    keys: list[str] = []

    def name(configuration: Configuration, keys: list[str]) -> str:
        return ", ".join(filter(None, (_setting(key, configuration.get(key)) for key in keys)))

    for key in dict.fromkeys([*first, *sorted({key for each in distinct for key in each})]):
        if len({name(each, [*keys, key]) for each in distinct}) > len({name(each, keys) for each in distinct}):
            keys.append(key)
    if len(distinct) == 1:
        keys = list(_NAMED_BY_VALUE)
    names = {hash_value(each): name(each, keys) or "base" for each in distinct}
    shared = {name for name in names.values() if list(names.values()).count(name) > 1}
    names |= {digest: f"{name} ({digest[:6]})" for digest, name in names.items() if name in shared}
    return [names[hash_value(each)] for each in configurations]


def _setting(key: str, value: Any) -> str:
    if value is None:
        return ""
    if key in _NAMED_BY_VALUE:
        return str(value)
    items = [item.get("name", item) if isinstance(item, dict) else item for item in as_list(value)]
    words = "+".join(
        item.rstrip("/").rpartition("/")[2] if isinstance(item, str) else json.dumps(item) for item in items
    )
    # A name may be published, so it holds no variable's value, address or prose.
    is_private = "env." in key or "://" in str(items) or len(words) > _LONGEST_VALUE or " " in words
    return f"{key}={hash_value(value)[:6] if is_private else words}"


def _trial(file: Path, result: _Result, rung: str) -> GivenTrial:
    rewards = result.verifier_result and result.verifier_result.rewards
    cost = _cost(result.step_results or [result])
    if not rewards or result.reward_valid is False:
        why = f" ({result.exception_info.exception_type})" if result.exception_info else ""
        return GivenTrial(str(file), result.task_name, rung, None, cost, lack=f"Harbor has no valid reward{why}")
    if not 0 <= (quality := quality_of(rewards)) <= 1:
        raise InputError(f"{file}: the reward {quality:g} is not between 0 and 1; scale the rewards in a table")
    return GivenTrial(str(file), result.task_name, rung, quality, cost, scores=further_scores(rewards))


def _cost(steps: Sequence[_Step]) -> Cost:
    def total(values: list[Any]) -> Any:
        return None if None in values else sum(values)

    def seconds(span: _Span | None) -> float | None:
        is_whole = span and span.started_at and span.finished_at
        return span.finished_at.timestamp() - span.started_at.timestamp() if is_whole else None  # type: ignore[union-attr]

    used = [step.agent_result or _Usage() for step in steps]
    return Cost(
        tokens_in=total([each.n_input_tokens for each in used]),
        tokens_cached=total([each.n_cache_tokens for each in used]),
        tokens_out=total([each.n_output_tokens for each in used]),
        usd=total([each.cost_usd for each in used]),
        wall_seconds=total([seconds(step.agent_execution) for step in steps]),
    )
