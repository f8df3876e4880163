"""The scorers that only the user can supply: their own, and a judge."""

import json
import re
import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from ipm.core.scorer import Scorer
from ipm.engine.resume.history import History
from ipm.engine.sending.budget import Budget, caps_to_raise
from ipm.errors import InputError
from ipm.experiment.importing import FOR_A_JUDGE, Marking
from ipm.experiment.settings import Operation
from ipm.files import validate
from ipm.models.providers.endpoints import check_base_url
from ipm.models.providers.params import check_params
from ipm.scoring.further import FROM_TEXT, labels, scorer_in
from ipm.scoring.grader import is_score_name
from ipm.scoring.references import References
from ipm.scoring.scorers import name_of, scorer_named
from ipm.scoring.scorers.judged import Judged
from ipm.scoring.scorers.own import OwnFunction, load_own
from ipm.scoring.scorers.workspace import WORKSPACE, OnFiles
from ipm.scoring.scores import marker
from ipm.store.bill import Bill
from ipm.store.run import RunStore
from ipm.tasks.task import Task
from ipm.text import listed
from ipm.workspaces.opening import HOW_TO_ALLOW, code_exec_allowed

if TYPE_CHECKING:
    from ipm.scoring.judge import Judge

JUDGE = "judge"  # the folder of its private journal, within a run's
_MAIN = "quality"


def scoring_operation(stored: Operation, options: Mapping[str, Any]) -> Operation:
    """For a command that only scores. The budget is still the whole run's."""
    given = {name: options[name] for name in FOR_A_JUDGE if options.get(name) is not None}
    if "base_urls" in given:
        given["base_urls"] = [check_base_url(str(url)) for url in given["base_urls"]]
    return validate(Operation, dict(stored) | {"ray": None} | given, "the options")


class Scorers(NamedTuple):
    """What `--scorer` chose: a built-in scorer's name or the user's own, and one for each further score."""

    main: str | OwnFunction | None
    further: dict[str, Scorer[Any]]
    words: tuple[str, ...] = ()  # that name those of the user's own, and the further ones, again


def chosen_scorers(given: Any, judge: str | None = None) -> Scorers:
    """`given` is a scorer, several of the form NAME=SCORER or, from Python, a dictionary of them."""
    if isinstance(given, Scorers):
        return given
    named: dict[str, Any] = {}
    for name, scorer in given.items() if isinstance(given, Mapping) else map(_with_name, _as_list(given)):
        if name in named:
            raise InputError(
                f"--scorer gives the score {name} twice; name each further one, as in brief=checks.py:brief"
            )
        if name != _MAIN and not is_score_name(name):
            raise InputError(f"--scorer cannot name a score {name}; use one word that ipm has no use for")
        is_own = not isinstance(scorer, str) or ":" in scorer
        named[name] = load_own(str(scorer) if isinstance(scorer, Path) else scorer) if is_own else scorer
        if not is_own and name != _MAIN and scorer not in FROM_TEXT:
            raise InputError(
                f"{scorer} cannot give a further score; choose from {', '.join(FROM_TEXT)}, or FILE.py:NAME"
            )
    words = tuple(filter(None, (_word(name, scorer) for name, scorer in named.items())))
    main = named.pop(_MAIN, None)
    if judge and main not in (None, "judge"):
        raise InputError("--judge marks the replies itself; leave out --scorer, or name its score, as in NAME=SCORER")
    if isinstance(main, str) and main != "tests":
        scorer_named(main)  # raises, with the names that there are
    further = {name: scorer_named(each) if isinstance(each, str) else each for name, each in named.items()}
    return Scorers("judge" if judge else main, further, words)


def _as_list(given: Any) -> Sequence[Any]:
    return given if isinstance(given, list | tuple) else [] if given is None else [given]


def _with_name(given: Any) -> tuple[str, Any]:
    found = re.fullmatch(r"([\w-]++)=(.+)", given) if isinstance(given, str) else None
    return (found[1], found[2]) if found else (_MAIN, given)


def _word(name: str, scorer: str | OwnFunction) -> str | None:
    if isinstance(scorer, str):
        return None if name == _MAIN else f"{name}={scorer}"
    place = f"{scorer.plugin.file}:{scorer.plugin.name.rpartition(':')[2]}"
    return None if not scorer.plugin.file else place if name == _MAIN else f"{name}={place}"


@dataclass
class ScoringSetup:
    """What one command was told about marking. None of it is ever taken from a pack, a run or an archive, except
    that a run's folder remembers the judge that was named for it."""

    options: Marking
    scorer: Scorers
    judge: "Judge | None" = None
    judged_beside: Sequence[Path] = ()  # other models' runs in one experiment, whose verdicts hold here too
    on_files: OnFiles | None = None  # for tasks that change files
    _references: References | None = None

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> "ScoringSetup":
        given = {name: options[name] for name in Marking.model_fields if options.get(name) is not None}
        scorer = chosen_scorers(given.pop("scorer", None), given.get("judge"))
        marking = validate(Marking, given, "the judge's options")
        check_params(marking.judge_params)
        return cls(marking, scorer)

    @property
    def as_settings(self) -> dict[str, Any]:
        """Further scores are part of what a run measures, since a design decides by them."""
        named = {name: scorer_in(label) for name, label in labels(self.scorer.further).items()}
        return {"further_scores": named} if named else {}

    def require(self, further_scores: Mapping[str, str]) -> None:
        if missing := [f"{name}={each}" for name, each in further_scores.items() if name not in self.scorer.further]:
            flags = " ".join(f"--scorer {shlex.quote(word)}" for word in missing)
            raise InputError(f"this run has further scores, whose scorers each command must name; add {flags}")

    def prepare(self, references: References, folder: Path, operation: Operation, model: str | None) -> None:
        """Raise for whatever does not fit the pack, before any call is paid for.

        `folder` is the judge's. `model` is the one whose servers `operation` names; None if they are the judge's.
        """
        kinds = {name_of(reference.key.kind) for reference in references.by_task.values()}
        main = self.scorer.main
        wanted = "own" if isinstance(main, OwnFunction) else main
        # On a pack with another scorer, a judge marks only the replies that are unsure.
        settles = self.options.judge or (folder.name == JUDGE and folder.is_dir())
        if wanted and wanted not in kinds and not (self.options.judge and "own" not in kinds):
            raise InputError(
                f"the pack was imported for the scorer {listed(sorted(kinds))}; leave out --scorer and --judge, or "
                "give them with the file of tasks, to `ipm pack import` or to `ipm run --data`"
            )
        given: dict[str, Scorer[Any]] = {"own": main} if isinstance(main, OwnFunction) else {}
        self.judge = self._judge(folder, operation, model) if "judge" in kinds or settles else None
        if self.judge:
            given["judge"] = Judged(self.judge.ask, self.judge.judging)
        given |= {WORKSPACE: self.on_files} if self.on_files else {}
        self._references, self._folder = replace(references, given=given, further=self.scorer.further), folder

    @contextmanager
    def marking(self, spent: Budget | None = None) -> Iterator[References]:
        """The references, with the scorers ready. They are let go afterwards, as a large pack's take much memory."""
        references, self._references = self._references, None
        assert references
        with self.judge.open(self._folder, spent) if self.judge else nullcontext():
            yield references

    def unscored(self, tasks: Iterable[Task]) -> dict[str, str]:
        """The tasks that cannot be marked now, and why."""
        assert self._references
        scorers = {task.id: self._references.scorer(task.id) for task in tasks}
        why_not = {
            scorer: HOW_TO_ALLOW if scorer.runs_code and not code_exec_allowed() else scorer.unavailable()
            for scorer in set(scorers.values())
        }
        return {task: why for task, scorer in scorers.items() if (why := why_not[scorer])}

    def unfinished(self, command: str) -> str | None:
        if self.judge and self.judge.failure:
            judge = f"--judge {shlex.quote(self.judge.choice.model)}"
            go_on = f"{command}{caps_to_raise(self.judge.failure)} {judge}"
            return f"The judge has not marked every answer: {self.judge.failure}. To go on: {go_on}"
        return None

    @property
    def marker(self) -> str | None:
        """Who marks the replies, where the pack does not settle it."""
        own = self.scorer.main.label if isinstance(self.scorer.main, OwnFunction) else None
        return marker(own, self.options.judge, labels(self.scorer.further))

    def flags(self) -> str:
        """What a command that goes on with the run must name again."""
        options = self.options
        named = [
            *(("--scorer", word) for word in self.scorer.words),
            ("--judge", options.judge),
            ("--judge-base-url", options.judge_base_url),
            ("--judge-api-key-env", options.judge_api_key_env),
            ("--judge-price", options.judge_price),
            *(("--judge-param", f"{name}={json.dumps(value)}") for name, value in options.judge_params.items()),
        ]
        return "".join(f" {flag} {shlex.quote(value)}" for flag, value in named if value)

    def _judge(self, folder: Path, operation: Operation, model: str | None) -> "Judge | None":
        from ipm.scoring.judge import Judge, JudgeChoice, remembered

        options = self.options
        earlier, is_ours = remembered(folder) or (None, False)
        if not (name := options.judge or (earlier and earlier.model)):
            return None
        if earlier and earlier.model == name and (is_ours or not options.judge) and (model or not operation.base_urls):
            choice = earlier
        else:  # a judge from the model's own provider is looked for on the same server
            alike = operation.base_urls and (model is None or model.partition("/")[0] == name.partition("/")[0])
            params = earlier.params if earlier and earlier.model == name else {}
            server = {"base_url": operation.base_urls[0], "api_key_env": operation.api_key_env} if alike else {}
            choice = JudgeChoice.model_validate({"model": name, "params": params, **server})
        url = options.judge_base_url and check_base_url(options.judge_base_url)
        if url and url not in (*operation.base_urls, choice.base_url):  # a key named for one server goes to no other
            choice = choice.model_copy(update={"api_key_env": None})
        changes = {
            "base_url": url,
            "api_key_env": options.judge_api_key_env,
            "params": options.judge_params,
            "price": options.judge_price,
        }
        choice = choice.model_copy(update={field: value for field, value in changes.items() if value})
        operation = operation.model_copy(update={"reuse": (*operation.reuse, *self.judged_beside)})
        return Judge(choice, operation, may_call=bool(options.judge) or is_ours)


def spending_of(store: RunStore) -> Iterator[tuple[int, float]]:
    """In calls and dollars: the run's own, its judge's, and those of batches that are still out."""
    history = History(store)
    yield history.bill.calls, history.bill.usd
    yield judges_spending(store.folder)
    yield from ((len(job.calls), sum(job.calls.values())) for job in history.jobs.open.values())


def judges_spending(run: Path) -> tuple[int, float]:
    """In calls and dollars."""
    bill = Bill.of(run / JUDGE / "journal.jsonl")
    return bill.calls, bill.usd


def judge_of(run: Path, named: str | None) -> dict[str, Any]:
    """The options for the judge that was named for this very run, unless another is `named` now."""
    # One that only settled unsure marks would otherwise be given every reply to a new file of tasks.
    if not (run / JUDGE).is_dir() or all(task.contract.form != "free" for task in RunStore(run).tasks.values()):
        return {}
    from ipm.scoring.judge import remembered

    choice, is_ours = remembered(run / JUDGE) or (None, False)
    if not (choice and is_ours and named in (None, choice.model)):
        return {}
    return {"judge": choice.model} | {f"judge_{name}": value for name, value in choice if value and name != "model"}


def without_marking(options: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if name not in Marking.model_fields}
