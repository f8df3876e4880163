"""Running one unit of work: each rung's scaffold, to a trial's record."""

from ipm.agents.ladder.climbing import climb
from ipm.agents.loading import CustomScaffold, describe_error
from ipm.agents.rungs import Rung
from ipm.core.agent import CapReached
from ipm.core.trace import Draft, Trace
from ipm.engine.charging import charge
from ipm.engine.context import TrialContext
from ipm.engine.effects import CallLost, Effects, Method, Work
from ipm.engine.sharing import SharedCalls, all_to_their_end, digest
from ipm.store.records import CallRecord, Outcome, Submission, TrialRecord
from ipm.tasks.task import Task


async def run_unit(method: Method, work: Work, effects: Effects) -> None:
    """Finish every trial that can be finished. One that loses a call is left pending."""
    shared = SharedCalls(work)
    rungs = [rung for rung in method.rungs if rung.name not in work.finished]
    try:
        if method.settings.isolate or len(rungs) == 1:
            for rung in rungs:
                await _run_trial(method, work, rung, shared, effects)
        else:
            await all_to_their_end(_run_trial(method, work, rung, shared, effects) for rung in rungs)
    except Exception:
        await shared.drain()
        raise
    await shared.drain()


async def _run_trial(method: Method, work: Work, rung: Rung, shared: SharedCalls, effects: Effects) -> None:
    context = TrialContext(method, work, rung, shared, effects)
    effects.begin_trial()
    best, error = 0, None
    try:
        if rung.custom:
            error = await _run_custom(rung.custom, work.task, context)
        else:
            best = await climb(rung.components or (), work.task, context)
    except CallLost:
        return
    trace, chosen = context.trace, context.trace.drafts[best]
    chosen.fate = "selected"
    used = sorted(context.used, key=lambda record: (record.role, record.sample, record.step, record.key))
    unused_drafts = {(draft.role, draft.sample) for draft in trace.drafts if draft is not chosen}
    wasted = [record for record in used if (record.role, record.sample) in unused_drafts]
    attempts = min(work.task.attempts, method.settings.attempts or work.task.attempts)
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
            cost=charge(used, method.settings, context.critical_path.seconds),
            waste=charge(wasted, method.settings) if wasted else None,
            trace=trace,
        )
    )


async def _run_custom(custom: CustomScaffold, task: Task, context: TrialContext) -> str | None:
    """Leave the scaffold's answer in the trace as its one draft. Returns its error, if it raised one."""
    error = None
    try:
        context.keep(await custom.solve(task.model_copy(deep=True), context))
    except CapReached:
        context.trace.capped = True
    except (Exception, SystemExit) as raised:
        error = describe_error(raised, custom.file)
    if context.fault:
        raise context.fault
    await context.close()
    draft = Draft(context.kept, role="answer", sample=0)
    # A reply that is submitted as it came is cut off, or a refusal, just as it would be on A0.
    for record in context.used:
        if isinstance(record, CallRecord) and record.reply.text == context.kept:
            draft.finish, draft.refusal = record.reply.finish, record.reply.refusal
    context.trace.drafts = [draft]
    return error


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
