"""Making a run from trials that another tool ran."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Literal

from ipm.analysis.ledger import INGESTED
from ipm.api.runs import Location, Run
from ipm.api.storing import ANOTHER_RUN, store_trials
from ipm.authoring.importers.formats import stem
from ipm.authoring.importers.options import DecimalMark
from ipm.authoring.ingesting.harbor import RESULT, read_jobs
from ipm.authoring.ingesting.table import TableOptions, read_tables
from ipm.authoring.ingesting.trials import Given, GivenTrial
from ipm.core.rung import RungInfo
from ipm.core.trace import Trace
from ipm.designs.arrangement import GAIN, STEPS, Contrast
from ipm.engine.resume.folders import holding
from ipm.errors import InputError
from ipm.experiment.settings import Settings
from ipm.files import FORMAT_VERSION, hash_value
from ipm.scoring.scores import Score, ScoresHeader, TrialScore, read_scores, write_scores
from ipm.store.records import Submission, TrialRecord
from ipm.tasks.suite import PackInfo
from ipm.tasks.task import Task, TextContract
from ipm.text import listed, plural

_MOST_RUNGS, _MOST_REPEATS = 256, 10_000
_SWITCH = {"false": 0, "no": 0, "off": 0, "without": 0, "true": 1, "yes": 1, "on": 1, "with": 1}


def ingest(
    *sources: Location,
    out: Location,
    task_field: str | None = None,
    rung_field: str | None = None,
    score_field: str | None = None,
    repeat_field: str | None = None,
    cost_field: str | None = None,
    baseline: str | None = None,
    missing: Literal["unmeasured", "zero"] = "unmeasured",
    encoding: str = "utf-8",
    decimal: DecimalMark | None = None,
    sheet: str | None = None,
    notify: Callable[[str], None] = lambda line: None,
) -> Run:
    """Store tables of trials, or Harbor's job folders, as a run in which each rung is compared with the baseline."""
    paths = list({Path(source).resolve(): Path(source) for source in sources}.values())
    fields = {"task": task_field, "rung": rung_field, "score": score_field, "repeat": repeat_field, "cost": cost_field}
    given = _read(paths, TableOptions(fields, encoding, decimal, sheet))
    for note in given.notes:
        notify(note)
    rungs, repeats = _rungs(given, baseline), _repeats(given.trials)
    if (lacking := sum(trial.quality is None for trial in given.trials)) and missing == "zero":
        given.deviations.append(f"--missing zero gave 0 to {plural(lacking, 'trial')} with no valid score.")
    further = {trial.task: dict.fromkeys(trial.scores, 0.0) for trial in given.trials if trial.scores}
    records, scores = [], []
    for trial, repeat in zip(given.trials, repeats, strict=True):
        which = trial.task, repeat, trial.rung
        records.append(TrialRecord(*which, "answered", (Submission(""),), (), hash_value([]), trial.cost, Trace()))
        scores.append(TrialScore(*which, (_score(trial, missing == "zero", further.get(trial.task)),)))
    tasks = [
        Task(id=name, family=INGESTED, prompt=f"The task {name}.", contract=TextContract(), quality="As it was given.")
        for name in dict.fromkeys(trial.task for trial in given.trials)
    ]
    names = [rung.name for rung in rungs]
    model = listed([stem(path.resolve()) for path in paths], 3).encode(errors="replace").decode()
    with holding(Path(out)) as store:
        store_trials(
            store,
            tasks,
            records,
            settings=Settings(model=model, pack=INGESTED, ladder=INGESTED, k=1 + max(repeats)),
            pack=PackInfo(name=INGESTED),
            rungs=tuple(rungs),
            climb=tuple(names),
            contrasts=tuple(_contrasts(names)),
            deviations=tuple(given.deviations),
        )
        if store.scores.exists() and list(read_scores(store)) != scores:
            raise InputError(ANOTHER_RUN.format(store.folder))
        write_scores(store, ScoresHeader(FORMAT_VERSION, 0, hash_value(None)), scores)
    return Run(Path(out))


def _read(paths: Sequence[Path], options: TableOptions) -> Given:
    if not paths:
        raise InputError("there is nothing to ingest; name a table's file, or a Harbor job's folder")
    jobs = [path.parent if path.name == RESULT else path for path in paths if path.is_dir() or path.name == RESULT]
    if not jobs:
        return read_tables(paths, options)
    if table := next((path for path in paths if not (path.is_dir() or path.name == RESULT)), None):
        fix = "ingest tables and jobs apart, and use `ipm compare`" if table.exists() else "check the path"
        raise InputError(f"{table} is not a folder, as {jobs[0]} is; {fix}")
    if role := next((role for role, heading in options.fields.items() if heading), None):
        raise InputError(f"--{role}-field names a table's column, and {jobs[0]} is a folder; leave it out")
    return read_jobs(jobs)


def _rungs(given: Given, baseline: str | None) -> list[RungInfo]:
    """Numbers and switches go from low to high, whichever the file has first. Other names keep the file's order."""
    names = list(dict.fromkeys(trial.rung for trial in given.trials))
    if len(names) > _MOST_RUNGS:
        raise InputError(f"these trials have {len(names):,} rungs, over {_MOST_RUNGS}; check --rung-field")
    spellings: dict[str, str] = {}
    for trial in given.trials:
        word = unicodedata.normalize("NFKC", trial.rung).casefold().removesuffix(".0").rstrip(".")
        if (first := spellings.setdefault(word, trial.rung)) != trial.rung:
            raise InputError(
                f'{trial.place}: the rung "{trial.rung}" is spelt "{first}" above; spell each rung one way'
            )
    heights = {
        name: float(name) if re.fullmatch(r"-?\d+(\.\d+)?", name) else _SWITCH.get(name.lower()) for name in names
    }
    are_levels = None not in heights.values()
    if are_levels:
        names.sort(key=lambda name: heights[name] or 0)
    if baseline is not None and baseline not in names:
        raise InputError(f"no rung is named {baseline}; give --baseline one of {listed(names, 20)}")
    names.sort(key=lambda name: name != baseline)
    column = given.column if are_levels else None
    return [RungInfo(name=name, components=None, levels={column: name} if column else {}) for name in names]


def _repeats(trials: Sequence[GivenTrial]) -> list[int]:
    """A task's trials pair by their labels. Where they have none, or no two rungs share one, they pair in order."""
    places: dict[tuple[str, str, str], str] = {}
    for trial in trials:
        if trial.repeat is not None:
            if earlier := places.get(key := (trial.task, trial.rung, trial.repeat)):
                raise InputError(
                    f"{trial.place}: {trial.task} on {trial.rung} has the repeat {trial.repeat} already ({earlier}); "
                    "delete one, or name what tells them apart with --rung-field or --repeat-field"
                )
            places[key] = trial.place
    uses = Counter((task, label) for task, _, label in places)
    paired = {task for (task, _), count in uses.items() if count > 1} - {t.task for t in trials if t.repeat is None}
    labels: defaultdict[str, dict[str | None, int]] = defaultdict(dict)
    seen: Counter[tuple[str, str]] = Counter()
    numbers = []
    for trial in trials:
        own = labels[trial.task]
        numbers.append(own.setdefault(trial.repeat, len(own)) if trial.task in paired else seen[trial.task, trial.rung])
        seen[trial.task, trial.rung] += 1
        if numbers[-1] == _MOST_REPEATS:
            raise InputError(f"{trial.place}: over {_MOST_REPEATS:,} trials of {trial.task}; check --task-field")
    return numbers


def _score(trial: GivenTrial, missing_is_zero: bool, zeros: dict[str, float] | None) -> Score:
    if trial.quality is not None:
        return Score(trial.quality, True, scores=trial.scores or None)
    return Score(0.0, True, scores=zeros) if missing_is_zero else Score(None, True, unmeasured=trial.lack)


def _contrasts(names: list[str]) -> Iterator[Contrast]:
    base, *others = names
    for family, uppers in ((STEPS, others), (GAIN, others[-1:])):
        for upper in uppers:
            yield Contrast(family=family, name=f"{base} to {upper}", weights=((base, -1), (upper, 1)))
