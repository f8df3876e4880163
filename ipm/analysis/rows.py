"""A run as tidy rows: one a trial, or one a call. A sealed pack's rows hold no text."""

from collections.abc import Iterator
from typing import Any

from ipm.analysis.ledger import Ledger
from ipm.analysis.released import CALL_PLACE
from ipm.analysis.repricing import Repricer
from ipm.scoring.scores import read_scores
from ipm.store import journal
from ipm.store.records import CallRecord, Cost, JournalRecord, ToolRecord, TrialRecord
from ipm.store.run import RunStore
from ipm.tasks.statement import text_of

Row = dict[str, Any]

_WHICH = {"run": "string", "synthetic": "boolean", "task": "string", "variant": "string", "repeat": "Int64"}
_TOKENS = dict.fromkeys(("tokens_in", "tokens_out", "tokens_cached", "tokens_reasoning"), "Int64")
# Columns and their pandas types, which are fixed so that an empty or unknown column still has one.
TRIAL_COLUMNS = {
    **_WHICH,
    **dict.fromkeys(("rung", "family", "difficulty", "group", "outcome", "result"), "string"),
    **dict.fromkeys(("quality", "strict", "best_attempt"), "float64"),
    **dict.fromkeys(("format_ok", "unsure"), "boolean"),
    "unmeasured": "string",
    **dict.fromkeys(("calls", "max_calls", "tool_calls", "max_tool_calls", "tokens"), "Int64"),
    **_TOKENS,
    **dict.fromkeys(("seconds", "usd", "joules", "flops", "wall_seconds", "list_usd"), "float64"),
    "peak_memory_bytes": "Int64",
    **dict.fromkeys(("reason", "submission"), "string"),
}
CALL_COLUMNS = {
    **_WHICH,
    **dict.fromkeys(("kind", "role"), "string"),
    **dict.fromkeys(CALL_PLACE, "Int64"),
    **dict.fromkeys(("model", "version", "tool", "finish"), "string"),
    "attempts": "Int64",
    **_TOKENS,
    **dict.fromkeys(("seconds", "list_usd", "spent_usd", "joules"), "float64"),
    **dict.fromkeys(("key", "prompt", "reply"), "string"),
}
_TEXT = ("reason", "submission", "prompt", "reply")
_COSTS = (*Cost.__struct_fields__, "tokens")


def trial_columns(store: RunStore) -> dict[str, str]:
    tags = sorted({tag for task in store.tasks.values() for tag in task.tags})
    others = sorted({name for each in read_scores(store) for name in each.attempts[0].scores or ()})
    return (
        _open_columns(store, TRIAL_COLUMNS)
        | {f"score.{name}": "float64" for name in others}
        | {f"tag.{tag}": "string" for tag in tags}
    )


def call_columns(store: RunStore) -> dict[str, str]:
    return _open_columns(store, CALL_COLUMNS)


def _open_columns(store: RunStore, columns: dict[str, str]) -> dict[str, str]:
    return {name: kind for name, kind in columns.items() if not (store.info.pack.sealed and name in _TEXT)}


def trial_rows(ledger: Ledger) -> Iterator[Row]:
    """In the pack's order. A trial that has not run has a row too, with the outcome `pending`."""
    store, info = ledger.store, ledger.info
    columns = trial_columns(store)
    for unit in ledger.units:
        task = store.tasks[unit[0]]
        trials = [ledger.trials.get((unit, rung.name)) for rung in info.rungs]
        offsets = [trial.offset for trial in trials if trial]
        records = iter(journal.read_at(store.journal, offsets) if offsets else ())
        about = {"run": info.id, "synthetic": info.synthetic, "task": task.id, "variant": unit[1], "repeat": unit[2]}
        about |= {"family": task.family, "difficulty": task.difficulty, "group": task.group}
        about |= {f"tag.{tag}": value for tag, value in task.tags.items()}
        for rung, trial in zip(info.rungs, trials, strict=True):
            row = about | {"rung": rung.name, "max_calls": rung.max_calls, "max_tool_calls": rung.max_tool_calls}
            if trial is None and info.settings.design and rung not in ledger.schedule.rungs(task.id, unit[2]):
                continue
            if trial is None:
                row |= {"outcome": "pending", "result": "unmeasured", "unmeasured": "not run yet"}
            else:
                record, marks = next(records), trial.marks
                assert isinstance(record, TrialRecord)
                row |= {"outcome": trial.outcome, "result": trial.result, "unmeasured": marks.unmeasured}
                row |= {"quality": marks.quality, "strict": marks.strict, "format_ok": marks.format_ok}
                row |= {"best_attempt": marks.best, "reason": trial.reason, "submission": record.submissions[0].text}
                row["unsure"] = marks.unsure
                row |= {f"score.{name}": marks.named(name) for name in ledger.score_names}
                cost = ledger.recorded_costs.get(trial.offset, trial.cost)
                row |= {name: getattr(cost, name) for name in _COSTS}
            yield {name: row.get(name) for name in columns}


def call_rows(ledger: Ledger) -> Iterator[Row]:
    """Each model call and tool call once, however many rungs shared it, in an order that timing can't change."""
    store, info = ledger.store, ledger.info
    columns = call_columns(store)
    for unit in dict.fromkeys([*sorted(set(ledger.journal) - set(ledger.units)), *ledger.units]):
        records: list[JournalRecord] = list(ledger.journal.read(unit).effects.values())
        if ledger.price is not None:
            records = list(map(Repricer(info.settings, ledger.price), records))
        calls = [record for record in records if isinstance(record, CallRecord | ToolRecord)]
        for call in sorted(calls, key=lambda call: (call.role, call.sample, call.step, call.key)):
            row = {name: getattr(call, name, None) for name in columns}
            row |= {"run": info.id, "synthetic": info.synthetic}
            row |= _model_call(call) if isinstance(call, CallRecord) else _tool_call(call)
            yield {name: row[name] for name in columns}


def _model_call(call: CallRecord) -> Row:
    reply, usage = call.reply, call.reply.usage
    return {
        "kind": "model",
        "version": reply.model,
        "finish": reply.finish,
        **dict(zip(_TOKENS, (usage.input, usage.output, usage.cached, usage.reasoning), strict=True)),
        "prompt": "\n\n".join(f"[{message.role}]\n{text_of(message.content)}" for message in call.request.messages),
        "reply": reply.text,
    }


def _tool_call(call: ToolRecord) -> Row:
    finish = "failed" if call.failed else "stop"
    return {
        "kind": "tool",
        "tool": call.call.name,
        "finish": finish,
        "prompt": call.call.arguments,
        "reply": call.output,
    }
