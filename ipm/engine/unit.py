"""Running one unit of work: each rung's agent, to a trial's record."""

from collections.abc import Sequence

from ipm.agents.rungs import Rung
from ipm.core.caps import CapReached
from ipm.core.plugins import Plugin
from ipm.core.trace import Draft, Trace
from ipm.engine.charging import charge, wasted
from ipm.engine.context import TrialContext
from ipm.engine.effects import CallLost, Effects, Work
from ipm.engine.sharing import SharedCalls, all_to_their_end, digest
from ipm.store.records import CallRecord, Outcome, Submission, TrialRecord
from ipm.store.run import RunInfo
from ipm.tasks.task import Task


async def run_unit(info: RunInfo, rungs: Sequence[Rung], work: Work, effects: Effects) -> None:
    """Finish every trial that can be finished. One that loses a call is left pending."""
    shared = SharedCalls(work)
    rungs = [rung for rung in rungs if rung.name not in work.finished]
    try:
        if info.settings.isolate or len(rungs) == 1:
            for rung in rungs:
                await _run_trial(info, work, rung, shared, effects)
        else:
            await all_to_their_end(_run_trial(info, work, rung, shared, effects) for rung in rungs)
    except Exception:
        await shared.drain()
        raise
    await shared.drain()


async def _run_trial(info: RunInfo, work: Work, rung: Rung, shared: SharedCalls, effects: Effects) -> None:
    context, settings = TrialContext(info, work, rung, shared, effects), info.settings
    effects.begin_trial()
    error = None
    try:
        if rung.plugin:
            error = await _run_users_code(rung, rung.plugin, work.task, context)
        else:  # an error in ipm's own code is no finding, and stops the run
            context.kept = await rung.agent(work.task, context)
    except CallLost:
        return
    chosen, trace = _chosen(context), context.trace
    used = sorted(context.used, key=lambda record: (record.role, record.sample, record.step, record.key))
    unused = wasted(used, trace)
    attempts = min(work.task.attempts, settings.attempts or work.task.attempts)
    effects.finish_trial(
        TrialRecord(
            task=work.task.id,
            variant=work.variant,
            repeat=work.repeat,
            rung=rung.name,
            outcome="scaffold_error" if error else _outcome(trace, chosen),
            reason=error or chosen.refusal,
            submissions=_submissions(trace, chosen)[:attempts],
            calls=tuple(record.key for record in used),
            evidence=digest(*used),
            cost=charge(used, settings, context.critical_path.seconds),
            waste=charge(unused, settings) if unused else None,
            trace=trace,
        )
    )


async def _run_users_code(rung: Rung, plugin: Plugin, task: Task, context: TrialContext) -> str | None:
    """Returns its error, if it raised one."""
    error = None
    try:
        context.keep(await rung.agent(task.model_copy(deep=True), context))
    except CapReached:
        context.trace.capped = True
    except (Exception, SystemExit) as raised:
        error = plugin.describe(raised)
    if context.fault:
        raise context.fault
    await context.close()
    return error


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


def _outcome(trace: Trace, chosen: Draft) -> Outcome:
    if chosen.finish != "stop":
        return chosen.finish
    return "at_cap" if trace.capped else "answered"


def _submissions(trace: Trace, chosen: Draft) -> tuple[Submission, ...]:
    """The chosen answer, then the vote's other distinct answers, then the subject's own alternatives."""
    ranked = [trace.drafts[index] for index in trace.vote.ranking] if trace.vote else []
    drafts = [chosen, *(draft for draft in ranked if draft.answer != chosen.answer)]
    return (
        *(Submission(draft.text, cut_off=draft.finish == "cut_off") for draft in drafts),
        *map(Submission, chosen.alternatives),
    )
