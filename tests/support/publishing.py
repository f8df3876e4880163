"""A small pack, a model that does its sums, and a forger who mends the hashes of what they edit."""

import hashlib
import json
import re
import zipfile

from ipm.api import publishing
from ipm.authoring.importers import ImportOptions, read_draft
from ipm.authoring.writing import write_pack
from ipm.store import journal
from ipm.store.run import RunStore

TASKS = 6


def sums_suite(folder, sealed=False):
    """Task `s3` asks for 103 + 200, and so on."""
    rows = [
        {"id": f"s{n}", "prompt": f"What is {100 + n} + 200?", "reference": {"answer": 300 + n}} for n in range(TASKS)
    ]
    folder.mkdir(parents=True, exist_ok=True)
    source = folder / "sums.jsonl"
    source.write_text("".join(json.dumps(row) + "\n" for row in rows))
    write_pack(folder / "suite", "sums", read_draft(source, None, ImportOptions()), sealed=sealed)
    return folder / "suite"


def does_sums(asked):
    """Right on even tasks, and on odd ones only when it may think."""
    found = re.search(r"What is (\d+) \+ 200", asked.text)
    if not found:
        return "ready"
    thinks, total = "step by step" in asked.text, int(found[1]) + 200
    answer = json.dumps({"answer": total if thinks or total % 2 == 0 else 1})
    return f"Adding them.\nFINAL ANSWER:\n{answer}" if thinks else answer


def verify(path, suite=None, run_scaffolds=False):
    return publishing.verify_run(path, suite, "auto", run_scaffolds, lambda line: None)


def statuses(found):
    return {name: check["status"] for name, check in found["checks"].items()}


def problems(found):
    return "\n".join(problem for check in found["checks"].values() for problem in check["problems"])


def edit_journal(folder, edit):
    """`edit(records)` changes a list of dicts in place. Every line's checksum is mended."""
    file = folder / "journal.jsonl"
    records = [json.loads(line) for line in file.read_bytes().splitlines()]
    result = edit(records)
    file.write_bytes(b"".join(journal.encode_line(journal.decode_line(json.dumps(each).encode())) for each in records))
    return result


def first(records, kind, **fields):
    """The line number and the record."""
    wanted = {"type": kind, **fields}.items()
    return next((line, each) for line, each in enumerate(records, 1) if all(each.get(k) == v for k, v in wanted))


def edit_json(file, edit):
    value = json.loads(file.read_text())
    edit(value)
    file.write_text(json.dumps(value))


def mend_run_hash(folder, build=None):
    def mend(records):
        for record in records:
            if record["type"] == "start":
                record.update(run_hash=RunStore(folder).run_hash(), build=build or record["build"])

    edit_journal(folder, mend)


def unpacked(archive, folder):
    with zipfile.ZipFile(archive) as opened:
        opened.extractall(folder)
    return folder


def repacked(folder, mend=True):
    files = sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())
    if mend:
        hashes = {name: hashlib.sha256((folder / name).read_bytes()).hexdigest() for name in files}
        del hashes["seal.json"]
        edit_json(folder / "seal.json", lambda seal: seal.update(files=hashes))
    archive = folder.with_suffix(".zip")
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as opened:
        for name in files:
            opened.write(folder / name, name)
    return archive
