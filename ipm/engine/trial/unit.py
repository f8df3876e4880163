"""Running one unit of work: each rung's agent, to a trial's record."""

from functools import partial
from typing import TYPE_CHECKING, cast

from msgspec.structs import replace

from ipm.agents.lineup import Lineup, Rung
from ipm.core.agent import Context
from ipm.core.trace import Draft, Trace
from ipm.engine.agent_host.context import Disturbed
from ipm.engine.agent_host.hosting import StartAgain
from ipm.engine.agent_host.users_code import TrialEnding, hosted, run_users_code
from ipm.engine.trial.charging import charge, wasted
from ipm.engine.trial.context import TrialContext
from ipm.engine.trial.effects import CallLost, Effects, Work
from ipm.engine.trial.plays import used_by
from ipm.engine.trial.sharing import SharedCalls, all_to_their_end, evidence_of
from ipm.store.records import CallRecord, Outcome, Submission, TrialRecord
from ipm.store.run import RunInfo
from ipm.workspaces.base import WorkspaceFault

if TYPE_CHECKING:
    from ipm.engine.trial.workspaces import WorkspaceTrials

_MOST_DISTURBANCES = 5  # in one trial, which is then left for a resume


async def run_unit(
    info: RunInfo, lineup: Lineup, work: Work, effects: Effects, workspaces: "WorkspaceTrials | None" = None
) -> None:
    """Finish every trial that can be finished. One that loses a call is left pending."""
    shared = SharedCalls(work)
    rungs = list(map(lineup.runnable, work.rungs))
    try:
        if info.settings.isolate or len(rungs) == 1:
            for rung in rungs:
                await _run_trial(info, work, rung, shared, effects, workspaces)
        else:
            await all_to_their_end(_run_trial(info, work, rung, shared, effects, workspaces) for rung in rungs)
    except Exception:
        await shared.drain()
        raise
    await shared.drain()


async def _run_trial(
    info: RunInfo, work: Work, rung: Rung, shared: SharedCalls, effects: Effects, workspaces: "WorkspaceTrials | None"
) -> None:
    settings = info.settings
    effects.begin_trial()
    try:
        context, ending = await _attempted(info, work, rung, shared, effects, workspaces)
    except CallLost:
        return
    wall_seconds = context.wall_seconds
    context.kept = context.plays.answer(context.kept)
    chosen, trace = _chosen(context), context.trace
    trace.used, trace.used_in_all = context.plays.used, used_by(context.used)
    used = sorted(context.used, key=lambda record: (record.role, record.sample, record.step, record.key))
    unused = wasted(used, trace)
    attempts = min(work.task.attempts, settings.attempts or work.task.attempts)
    effects.finish_trial(
        TrialRecord(
            task=work.task.id,
            variant=work.variant,
            repeat=work.repeat,
            rung=rung.name,
            outcome=_outcome(ending, trace, chosen),
            reason=ending.unserved or ending.error or ending.limit or chosen.refusal,
            submissions=(Submission(chosen.text, end_state=context.end_state),)
            if context.end_state
            else _submissions(trace, chosen)[:attempts],
            calls=tuple(record.key for record in used),
            evidence=evidence_of(used),
            cost=replace(charge(used, settings, context.critical_path.seconds), wall_seconds=wall_seconds),
            waste=charge(unused, settings) if unused else None,
            trace=trace,
            log=ending.log,
            blocked=ending.blocked,
        )
    )


async def _attempted(
    info: RunInfo, work: Work, rung: Rung, shared: SharedCalls, effects: Effects, workspaces: "WorkspaceTrials | None"
) -> tuple[TrialContext, TrialEnding]:
    """Raises CallLost."""
    if not rung.plugin:  # an error in ipm's own code is no finding, and stops the run
        context = TrialContext(info, work, rung, shared, effects)
        context.kept = await rung.agent(work.task, cast(Context, context))
        return context, TrialEnding()
    disturbances: list[Disturbed] = []
    while len(disturbances) < _MOST_DISTURBANCES:
        context = TrialContext(info, work, hosted(rung, info), shared, effects)
        try:
            run_agent = partial(run_users_code, info, rung, context, effects)
            if workspaces:
                return context, await workspaces.run(rung, work.task, context, run_agent)
            return context, await run_agent(work.task)
        except Disturbed as why:  # the next try finds those calls on record, and gets their replies at once
            disturbances.append(why)
        except StartAgain:
            continue
        except WorkspaceFault as fault:  # another try might ask for other calls, and so is left for a resume
            effects.note_loss(CallLost(f"the workspace of {work.task.id} failed: {fault}"))
            raise CallLost from None
    effects.note_loss(CallLost(f"{work.task.id}: {disturbances[-1]}"))
    raise CallLost


def _chosen(context: TrialContext) -> Draft:
    """The draft that is submitted. An answer that the trace does not hold is added to it."""
    drafts = context.trace.drafts
    for draft in drafts:
        if draft.fate == "selected" and draft.text == context.kept:
            return draft
    draft = Draft(context.kept, role="final" if drafts else "answer", sample=0, fate="selected")
    # A reply that is submitted as it came is cut off, or a refusal, just as it would be on the bare model.
    for record in context.used:
        if isinstance(record, CallRecord) and record.reply.text == context.kept:
            draft.finish, draft.refusal = record.reply.finish, record.reply.refusal
    drafts.append(draft)
    return draft


def _outcome(ending: TrialEnding, trace: Trace, chosen: Draft) -> Outcome:
    if ending.unserved or ending.error:
        return "unserved" if ending.unserved else "scaffold_error"
    if chosen.finish != "stop":
        return chosen.finish
    return "at_cap" if trace.capped else "answered"


def _submissions(trace: Trace, chosen: Draft) -> tuple[Submission, ...]:
    """The chosen answer, then the vote's other distinct answers, then the model's own alternatives."""
    ranked = [trace.drafts[index] for index in trace.vote.ranking] if trace.vote else []
    drafts = [chosen, *(draft for draft in ranked if draft.answer != chosen.answer)]
    return (
        *(Submission(draft.text, cut_off=draft.finish == "cut_off") for draft in drafts),
        *map(Submission, chosen.alternatives),
    )
