"""How a trial grows with its turns: `python -m benchmarks.turns`.

A program holds one conversation through the gateway, and adds 2 KB to it at each turn.
"""

import shlex
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.harnesses import ipm_suite, measure
from benchmarks.server import serving

TURNS = (1, 20, 200)
PROGRAM = """
import json, os, sys, urllib.request
said = [{"role": "system", "content": "Work on. " * 300}, {"role": "user", "content": sys.stdin.read()}]
headers = {"authorization": "Bearer " + os.environ["OPENAI_API_KEY"], "content-type": "application/json"}
for turn in range(int(sys.argv[1])):
    body = json.dumps({"model": "mock", "messages": said}).encode()
    request = urllib.request.Request(os.environ["OPENAI_BASE_URL"] + "/chat/completions", body, headers)
    said.append(json.load(urllib.request.urlopen(request))["choices"][0]["message"])
    said.append({"role": "user", "content": f"Line {turn:04} of a file. " * 100})
print(4)
"""


def main() -> None:
    print("| Turns | Journal, MB | Report, MB | Peak memory of the run, MB | Of `ipm report` |\n|--:|--:|--:|--:|--:|")
    with TemporaryDirectory() as scratch, serving(0) as url:
        folder, ipm = Path(scratch), (sys.executable, "-m", "ipm")
        (folder / "talk.py").write_text(PROGRAM)
        options = (
            "--model",
            "openai/mock",
            "--base-url",
            url,
            "--suite",
            ipm_suite(folder, 1),
            "-k",
            1,
            "--dev",
        )
        for turns in TURNS:
            program, out = shlex.join([sys.executable, "talk.py", str(turns)]), folder / "trials" / str(turns)
            run = measure(folder, *ipm, "run", *options, "--program", program, "--ladder", "base", "--out", out)
            report = measure(folder, *ipm, "report", out)
            journal, page = ((out / name).stat().st_size / 1e6 for name in ("journal.jsonl", "report.html"))
            print(
                f"| {turns} | {journal:.3f} | {page:.3f} | {run.megabytes:.0f} | {report.megabytes:.0f} |", flush=True
            )


if __name__ == "__main__":
    main()
