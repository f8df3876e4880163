"""How the run was made."""

from collections.abc import Iterator

from ipm.analysis.released import TOOLS
from ipm.analysis.summary import Summary
from ipm.report import wording
from ipm.report.blocks import Section
from ipm.text import listed


def section(summary: Summary) -> Section:
    return Section(
        "made",
        facts=[(name, str(value)) for name, value in _facts(summary) if value not in (None, "")],
        caveats=[f"Audit: {_audit(summary)}"] if summary["audit"]["markers"] else [],
    )


def _facts(summary: Summary) -> Iterator[tuple[str, object]]:
    about, pack = summary["method"], summary["method"]["pack"]
    versions = sorted({version for model in summary["spent"]["models"].values() for version in model["versions"]})
    if about["kind"] == "ingested":
        yield "Trials", f"run and scored elsewhere, and read from {about['model']} on {about['created'][:10]}"
        yield "Statistics", _statistics(summary)
        return
    yield "Model", about["model"]
    yield "Verifier model", about["verifier_model"]
    yield "Served as", ", ".join(versions)
    yield (
        "Agent",
        about["agent"] and f"{about['agent']} (parts: {', '.join([*about['parts'], *about['levels']]) or 'none'})",
    )
    yield "Pack", f"{pack['name']}, version {pack['version']}{', sealed' if pack['sealed'] else ''}"
    yield "Source", pack["source"]
    yield "Replies", "made elsewhere, and graded by ipm" if about["kind"] == "graded" else None
    yield "Date", about["created"][:10]
    yield "Audit", _audit(summary)
    yield "Repeats", about["k"]
    yield "Attempts", about["attempts"]
    yield "Encoding", about["encoding"]
    yield "Temperature", about["temperature"]
    yield "Token limit", about["max_tokens"]
    for heading, params in (("Parameters", about["params"]), ("Verifier's parameters", about["verifier_params"])):
        yield heading, ", ".join(f"{name}={value}" for name, value in (params or {}).items())
    yield "Sampling", wording.vote_kind(summary)
    if setup := about[TOOLS]:
        sandbox = f", in the {setup['sandbox']} sandbox" if setup["sandbox"] else ""
        yield "Tool setup", f"{' and '.join(setup[TOOLS])}, by the {setup['protocol']} protocol{sandbox}"
    yield "Code scored in", ", ".join(about["scored_in"])
    yield "Sharing", "rungs share identical calls, and each is charged in full" if about["shared_calls"] else None
    yield "Energy meter", about["energy_meter"]
    yield "Statistics", _statistics(summary)
    yield "Hashes", ", ".join(f"{name} {digest[:12]}" for name, digest in about["hashes"].items() if digest)
    yield "Reader version", about["reader_version"]


def _statistics(summary: Summary) -> str:
    unit = "task" if summary["groups"] == summary["tasks"] else "group of related tasks"
    return (
        f"The unit is the {unit}, with repeats averaged first. Intervals are padded t (padded Fieller for SSR). "
        + ("p is the larger of a sign-flip test's and a t test's. " if not summary["method"]["betting"] else "")
        + wording.intervals(summary)
    )


def _audit(summary: Summary) -> str:
    found = summary["audit"]
    named = [f"{marker['task']}: {marker['description']}" for marker in found["markers"]]
    clean = "clean: no request held a reference, and no tool call reached for one or for the network."
    told = f"{listed(named, 20)}." if named else clean if found["status"] == "clean" else "nothing found."
    return f"{told} Not checked: {found['unchecked']}." if found["unchecked"] else told
