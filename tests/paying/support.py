import json
import re

from ipm.store import journal
from ipm.store.records import CallRecord, JournalRecord, TrialRecord
from ipm.store.run import RunStore
from tests.support.command import ipm

ONCE = {"k": 1, "dev": True}


def adding(asked):
    """Right on odd sums only when it is asked to work first, which doubles its token limit."""
    if not (found := re.search(r"What is (\d+) \+ 1000", asked.text)):
        return "ready"
    limit = asked.json.get("max_tokens") or asked.json["max_completion_tokens"]
    return json.dumps({"answer": int(found[1]) + 1000 + (int(found[1]) % 2 and limit <= 2048)})


def records(folder, *kinds):
    return list(journal.read(RunStore.open(folder).journal, *kinds or JournalRecord.__args__))


def keys(folder, reused=None):
    calls = (call for call in records(folder, CallRecord) if call.role != "preflight")
    return sorted(call.key for call in calls if reused in (None, call.reused))


def tasks_run(folder):
    return list(dict.fromkeys(trial.task for trial in records(folder, TrialRecord)))


def rewrite(folder, change):
    """As a forger would, with the checksums mended. `change` gives None to delete a record."""
    lines = [journal.encode_line(changed) for record in records(folder) if (changed := change(record))]
    RunStore.open(folder).journal.write_bytes(b"".join(lines))


def verified(path, *flags, expect=0):

    return ipm("verify", path, "--json", *flags, expect=expect).json
