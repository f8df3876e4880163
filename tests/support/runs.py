"""Runs with chosen scores, written with the real store and journal, for tests of what is made of them."""

from dataclasses import dataclass, field

from ipm.agents.ladder.climbing import Ladder
from ipm.agents.ladder.config import LadderConfig
from ipm.agents.lineup import Lineup
from ipm.core.messages import Message, Reply, Request, Usage
from ipm.core.rung import RungInfo
from ipm.core.trace import Draft, Trace
from ipm.designs import listed
from ipm.designs.arrangement import Arrangement, Variant
from ipm.designs.study import Study
from ipm.experiment.settings import Settings
from ipm.scoring.scores import Score, ScoresHeader, TrialScore, write_scores
from ipm.store.journal import Journal, encode_line
from ipm.store.records import CallRecord, Cost, StartRecord, StopRecord, Submission, TrialRecord
from ipm.store.run import Hashes, RunInfo, RunStore, hash_tasks
from ipm.tasks.suite import PackInfo
from ipm.tasks.task import JsonContract, Task

CONTRACT = JsonContract(schema={"type": "object", "properties": {"answer": {"type": "integer"}}})
TIME = "2026-01-01T00:00:00+00:00"


@dataclass
class Played:
    """One trial, which makes one call of its own."""

    quality: float | None
    format_ok: bool = True
    readable: bool = True
    text: str = '{"answer": 1}'
    tokens: int | None = 100
    usd: float | None = None
    outcome: str = "answered"
    reason: str | None = None
    second: float | None = None  # the quality of a second attempt
    unmeasured: str | None = None
    unsure: bool = False
    doubtful: bool = False
    trace: Trace | None = None
    drafts: tuple = ()
    misses: tuple = ()
    reply: dict = field(default_factory=dict)
    cost: dict = field(default_factory=dict)


def task(number, **fields):
    defaults = {"family": "math", "prompt": f"What is {number} + 0?", "contract": CONTRACT, "quality": "exact"}
    return Task(id=f"T{number:03}", **defaults | fields)


def arranged(ladder):
    """What this `--ladder` makes of the built-in ladder."""
    study = Study("", Arrangement(parts=Ladder.parts), lineup=Lineup(LadderConfig()))
    listed.run_and_compare(study, ladder)
    return study.now


def rungs_in(ladder):
    return arranged(ladder).rungs


def write_run(folder, play, tasks=30, ladder="A0..A1", k=1, info=None, order=None, scored=True, **settings):
    """`play(number, rung, repeat, variant)` gives a quality, a Played, or None for a trial that is pending."""
    tasks = [task(number) for number in range(tasks)] if isinstance(tasks, int) else tasks
    rungs = [RungInfo(name=rung.name, components=rung.components, max_calls=1) for rung in rungs_in(ladder)]
    about = {"pack": PackInfo(name="sums"), "rungs": rungs, "variants": [Variant()]}
    about |= {"parts": Ladder.parts, "layout": arranged(ladder).layout} | (info or {})
    trials = [
        (posed, rung.name, repeat, variant.name)
        for posed in tasks
        for variant in about["variants"]
        if variant.applies_to(posed)
        for repeat in range(k)
        for rung in about["rungs"]
    ]
    about.setdefault("hashes", Hashes(pack="p" * 64, tasks=hash_tasks(tasks), prompts="q" * 64, build="b" * 64))
    settings = Settings(**{"model": "openai/m", "ladder": ladder, "k": k} | settings)
    store = RunStore(folder)
    store.create(RunInfo(id=folder.name, created=TIME, settings=settings, trials=len(trials), **about), tasks)
    if order:
        order(trials)
    journal, scores = Journal(store.journal), []
    journal.append(encode_line(StartRecord(1, TIME, "b" * 64, store.run_hash(), 8)))
    for posed, rung, repeat, variant in trials:
        played = play(int(posed.id[1:]), rung, repeat, variant)
        if played is not None:
            played = played if isinstance(played, Played) else Played(float(played))
            which = {"task": posed.id, "repeat": repeat, "variant": variant}
            journal.append(b"".join(map(encode_line, _records(played, posed, which, rung, settings.model))))
            scores.append(_score(played, which, rung))
    journal.append(encode_line(StopRecord(TIME, 1.0)))
    journal.close()
    if scored:
        write_scores(store, ScoresHeader(1, 1, "r" * 64), scores)
    return store


def _records(played, posed, which, rung, model):
    key = f"{which} {rung}"
    usage = Usage() if played.tokens is None else Usage(played.tokens - 10, 10)
    request = Request((Message("user", posed.prompt),), 100, 0)
    reply = Reply(**{"text": played.text, "usage": usage} | played.reply)
    prices = {"list_usd": played.usd, "spent_usd": played.usd}
    yield CallRecord(key, role="answer", model=model, request=request, reply=reply, seconds=0.5, **prices, **which)
    cost = {"calls": 1, "tool_calls": 0, "tokens_in": usage.input, "tokens_out": usage.output, "seconds": 0.5}
    yield TrialRecord(
        rung=rung,
        outcome=played.outcome,
        reason=played.reason,
        submissions=(Submission(played.text),) * (1 if played.second is None else 2),
        calls=(key,),
        evidence="",
        cost=Cost(**cost | {"usd": played.usd} | played.cost),
        trace=played.trace or Trace([Draft(played.text, "answer", 0, fate="selected")]),
        **which,
    )


def _score(played, which, rung):
    about = {name: getattr(played, name) for name in ("misses", "unmeasured", "unsure", "doubtful")}
    first = Score(played.quality, played.format_ok, played.readable, **about)
    attempts = (first,) if played.second is None else (first, Score(played.second, True))
    return TrialScore(rung=rung, attempts=attempts, drafts=played.drafts or (played.quality,), **which)
