"""One discovery lab: a model's play, a script's, or proposals that were made elsewhere."""

import json
import secrets
import tempfile
from pathlib import Path
from typing import Any

from ipm.analysis.ledger import Ledger
from ipm.analysis.panel import Panel
from ipm.authoring.writing import write_pack
from ipm.engine.setup import MIN_REPEATS
from ipm.errors import InputError
from ipm.experiment.options import Options
from ipm.experiment.settings import RUNS
from ipm.extensions.lab import lean
from ipm.extensions.lab.answer import Hidden
from ipm.extensions.lab.bench import Bench, LabBudget
from ipm.extensions.lab.figures import Played, lab_trials
from ipm.extensions.lab.generating import generate_labs
from ipm.extensions.lab.planting import draw_worlds
from ipm.extensions.lab.players import PLAYERS
from ipm.extensions.lab.score import score
from ipm.extensions.lab.setup import NAME, Mode
from ipm.extensions.lab.worlds import World
from ipm.files import FORMAT_VERSION, hash_file, read_json, read_text, validate
from ipm.store.records import unit_of
from ipm.store.run import RunStore
from ipm.tasks.manifest import MANIFEST

LABS = RUNS / "labs"
_FEWEST_TURNS, _MOST_WORLDS = 50, 1000

Json = dict[str, Any]


def lab_options(options: Options, seed: int | None, mode: Mode, budget: LabBudget) -> Options:
    """The options of `ipm run` for one play of this seed's lab. With no seed, a secret one is drawn."""
    if named := next((name for name in ("suite", "pack", "data", "plan") if name in options), None):
        raise InputError(f"`ipm lab run` makes its own task; leave out {named}, or use `ipm run`")
    defaults: Options = {"ladder": options.get("agent") or "think+tools", "k": 1}
    if "parts" in options or "program" in options:
        del defaults["ladder"]
    if "config" not in options:  # a turn for each proposal, and as many for experiments
        defaults["turns"] = max(_FEWEST_TURNS, 2 * budget.proposals)
    options = defaults | options
    if isinstance(options["k"], int) and options["k"] < MIN_REPEATS:
        options["dev"] = True
    if "ladder" in defaults and options.get("agent") == options["ladder"]:
        del options["agent"]  # the whole agent is the one rung
    return options | {"suite": _suite(secrets.randbits(128) if seed is None else seed, mode, budget)}


def run_score(folder: Path) -> Json:
    """The score of the top rung's first trial. `trials` has every trial's."""
    ledger = Ledger(RunStore.open(folder))
    places = {unit: place for place, unit in enumerate(ledger.units)}
    heights = {rung.name: height for height, rung in enumerate(ledger.info.rungs)}
    plays = sorted(
        lab_trials(Panel.of(ledger)),
        key=lambda each: (places[each.trial.task, each.trial.variant, each.trial.repeat], heights[each.trial.rung]),
    )
    if not plays:
        if not any(task.environment and task.environment.name == NAME for task in ledger.store.tasks.values()):
            raise InputError(f"{folder} is not a run of a lab; use `ipm report`")
        raise InputError(f"{folder} has no scored trial yet; `ipm resume` finishes it, and `ipm score` scores it")
    scores = [_of_trial(ledger, played) for played in plays]
    top = max(scores, key=lambda each: heights[each["agent"]["name"]])
    about = {"run": str(folder), "synthetic": ledger.info.synthetic}
    return {"format_version": FORMAT_VERSION, **top, **about, "trials": scores}


def baseline(seed: int, mode: Mode, budget: LabBudget, player: str = "reference") -> Json:
    answers = draw_worlds(seed, 0)
    PLAYERS[player](bench := Bench(list(answers), budget))
    found = score(bench, list(answers.values()), mode)
    return {"format_version": FORMAT_VERSION, **found, "lean": "unchecked", "player": player, "synthetic": True}


def check(worlds_file: Path, proposals_file: Path, mode: Mode, budget: LabBudget, module: Path | None = None) -> Json:
    """Judge and score a file of proposals. A line that is not JSON is a proposal like any other, and is invalid."""
    bench = Bench(_read_worlds(worlds_file), budget)
    replies = [bench.propose(proposal) or "refused" for proposal in _read_proposals(proposals_file)]
    status = "unchecked"
    if module:
        lean.write(module, lean.module(bench.worlds, [bench]))
        status = lean.check(module)
    found = score(bench, list(map(Hidden.of, bench.worlds)), mode)
    return {"format_version": FORMAT_VERSION, **found, "lean": status, "replies": replies}


def _suite(seed: int, mode: Mode, budget: LabBudget) -> Path:
    """Write a suite of one lab. It is named by its content, so the same command finds it and no name holds the seed."""
    LABS.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".making-", dir=LABS) as scratch:
        made = write_pack(Path(scratch) / "suite", NAME, generate_labs(seed, 1, mode, budget)).suite
        suite = LABS / hash_file(made / MANIFEST)[:12]
        try:
            made.rename(suite)
        except OSError:
            if not suite.is_dir():
                raise
    return suite


def _of_trial(ledger: Ledger, played: Played) -> Json:
    trial = played.trial
    agent = {
        "name": trial.rung,
        "model": ledger.info.settings.model,
        "exit": trial.outcome,
        "seconds": trial.cost.seconds,
        "cost_usd": ledger.trials[unit_of(trial), trial.rung].cost.usd,
        "turns": trial.cost.calls,
        "audit": ledger.audit | {"markers": [each for each in ledger.audit["markers"] if each["task"] == trial.task]},
    }
    return {"task": trial.task, "repeat": trial.repeat, **played.score, "agent": agent}


def _read_worlds(path: Path) -> list[World]:
    given = read_json(path)
    listed = given.get("worlds", [given]) if isinstance(given, dict) else given
    if not (isinstance(listed, list) and listed and all(isinstance(each, dict) for each in listed)):
        raise InputError(f'{path} is not a list of worlds; write it as [{{"states": 3, "table": "000112..."}}]')
    if len(listed) > _MOST_WORLDS:
        raise InputError(f"{path} has {len(listed):,} worlds; check at most {_MOST_WORLDS:,} at a time")
    wanted = ({name: each[name] for name in World.model_fields if name in each} for each in listed)
    return [validate(World, world, f"{path}, world {number}") for number, world in enumerate(wanted)]


def _read_proposals(path: Path) -> list[Any]:
    """Read JSON Lines, or one list, or a model's `{"proposals": [...]}`."""
    text = read_text(path)
    whole = _parsed(text)
    if isinstance(whole, dict):
        whole = whole.get("proposals", [whole])
    if isinstance(whole, list) and all(isinstance(each, dict) for each in whole[:1]):
        return whole
    return [_parsed(line) for line in text.split("\n") if line.strip()]


def _parsed(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None
