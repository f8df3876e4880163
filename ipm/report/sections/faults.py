"""Where many trials gave no usable answer, the verdict says so, with an example and the likely cure."""

from ipm.analysis.faults import TOLERATED, Faults
from ipm.analysis.summary import Summary
from ipm.analysis.warnings import more_tokens
from ipm.report import wording
from ipm.report.blocks import IN_RUN, Section, Table, counted
from ipm.report.numbers import percent
from ipm.report.tables import tabulate

# For each kind: what the trials were, and the likely cure.
_KINDS = {
    "empty": ("empty", "Check the server's chat template. {again}"),
    "only_reasoning": (
        "answered only in the reasoning field",
        "Check the server's reasoning parser, or switch thinking off with --param.",
    ),
    "not_submitted": (
        "empty, though the model replied",
        "Check that it gives its answer where the prompt asks, and that the agent returns it.",
    ),
    "unreadable": ("unreadable", "Check that the prompt asks for the form of answer that the scorer reads."),
    "refused": ("refused", "A refusal scores 0: reword the prompt, or try another model."),
    "filtered": ("stopped by a content filter", "Relax the provider's filter, or reword those tasks."),
    "cut_off": ("cut off", "{more_tokens}"),
    "ended_early": ("ended early by the server", "More tokens won't help: each trial gives the reason."),
    "repetition": (
        "cut off for repeating themselves",
        "More tokens won't help: try --param frequency_penalty=0.5.",
    ),
    "bad_tool_call": ("ended by a tool call that could not be read", "{other_tools}"),
    "swallowed_tool_call": (
        "emptied by the server, which drops a tool call that it cannot parse",
        "{other_tools}",
    ),
    "over_context": ("too long for the model's context", "Give the server a larger context, or lower --max-tokens."),
    "scaffold_error": ("ended by an error in the agent", "Mend that error."),
    "at_cap": ("stopped at a cap before any answer", "Raise the cap, or have the agent keep an early answer."),
}


def section(summary: Summary) -> Section | None:
    found = summary["faults"]
    if not found:
        return None
    worst, *others = found
    names = wording.together([wording.named(summary, each["rung"]) for each in others])
    also = f" Over {TOLERATED:.0%} fail on {names} too." if others else ""
    first_of_kind = {each["cause"]: each for each in reversed(found)}
    return Section(
        "faults",
        "Trials with no usable answer",
        [_table(summary)],
        findings=[f"Careful: {_told(summary, worst)}{also}"],
        details=[f"Also, {_told(summary, each)}" for each in first_of_kind.values() if each is not worst],
    )


def _told(summary: Summary, found: Faults) -> str:
    kind, example, limit = next(iter(found["kinds"])), found["example"], summary["method"]["max_tokens"]
    cause = found["cause"]
    were, cure = _KINDS.get(cause, (f"ended as {cause.replace('_', ' ')}", "Read those trials on the page."))
    trials = f"{percent(found['trials'] / found['of'])} of {wording.trials_of(wording.named(summary, found['rung']))}"
    if len(found["kinds"]) == 1:
        told = f"{trials} were {were}"
    else:
        told = f"{trials} gave no usable answer; {found['kinds'][kind]:,} of the {found['trials']:,} were {were}"
    if example:
        told += f", as on {example['task']}" + (f': "{example["text"]}"' if example["text"] else "")
    extend = wording.command(summary, "", "extend")
    again = f"`{extend.line}`{IN_RUN}," if extend.in_run else f"`{extend.line}`"
    # A program offers its own tools, in its own way.
    tools = "Check the server's tool parser." if summary["method"]["is_program"] else "Try --tool-protocol text."
    cure = cure.format(more_tokens=more_tokens(limit), again=f"{again} asks for them again.", other_tools=tools)
    return f"{told}. {cure}"


def _table(summary: Summary) -> Table:
    kinds = dict.fromkeys(kind for each in summary["faults"] for kind in each["kinds"])
    rows = {
        wording.named(summary, each["rung"]): {"share": percent(each["trials"] / each["of"])}
        | {kind.replace("_", " "): counted(each["kinds"].get(kind, 0), each["rung"], f"fault:{kind}") for kind in kinds}
        for each in summary["faults"]
    }
    return tabulate("", "rung", rows, "They stay in the figures, scored as they stand.")
