"""Programs that know nothing of ipm, on the real SDKs and frameworks."""

import json
import os
import sys
from pathlib import Path

import pytest

from tests.support.ladders import calls_of
from tests.support.needs import ROOT, lacking

pytestmark = pytest.mark.slow

PROGRAMS = Path(__file__).parent / "programs"
QUIET = {"LANGSMITH_TRACING": "false", "LANGCHAIN_TRACING_V2": "false", "OTEL_SDK_DISABLED": "true"}
# Looks at its environment, and then becomes the program.
PEEK = 'env > "$SEEN"; exec "$@"'


def python_for(script):
    python = Path(os.environ.get("IPM_TEST_FRAMEWORKS", ROOT / ".venv" / "frameworks")) / "bin" / "python"
    if script == "frameworks.py" and not python.exists():
        lacking("frameworks", "run `make .venv/frameworks`")
    return python if script == "frameworks.py" else sys.executable


@pytest.mark.parametrize(
    ("line", "api"),
    [
        ("sdks.py chat", "chat"),
        ("sdks.py responses", "responses"),
        ("sdks.py anthropic", "anthropic"),
        ("frameworks.py langchain openai:their-model", "chat"),
        ("frameworks.py agents their-model", "responses"),
        ("frameworks.py pydantic openai:their-model", "responses"),
        ("frameworks.py gemini their-model", "gemini"),
        ("frameworks.py gemini their-model", "chat"),
    ],
)
def test_it_runs_with_a_tool_streamed_and_not(bench, line, api):
    """Two rungs stream. One of them is given the other's calls, as it would be at a resume."""
    script, *arguments = line.split()
    program = ["sh", "-c", PEEK, "-", str(python_for(script)), str(PROGRAMS / script), *arguments]
    table = '[parts.stream]\nargs = ["stream"]\n[parts.again]\n'
    (bench.folder / "e.toml").write_text(f"program = {json.dumps(program)}\n{table}")
    model = f"{api}/mock" if api in ("anthropic", "gemini") else "openai/mock"
    keys = {
        "OPENAI_API_KEY": bench.key,
        "ANTHROPIC_API_KEY": bench.key,
        "GOOGLE_API_KEY": bench.key,
        "A_COPY": f"Bearer {bench.key}",
    }
    seen = bench.folder / "seen.txt"
    for ladder in ("base", "stream,stream+again"):
        bench.server.requests.clear()
        bench.server.usage.clear()
        summary = bench.run(
            "e.toml", "--ladder", ladder, "--out", ladder, model=model, **keys, **QUIET, SEEN=str(seen)
        ).json
        assert [rung["quality"]["mean"] for rung in summary["rungs"].values()] == [1] * len(summary["rungs"])
        sent = [asked for asked in bench.server.calls if asked.tools]
        assert [(asked.wire, bool(asked.streams)) for asked in sent] == [(api, ladder != "base")] * 2
        assert all(bool(call.reply.wire) == (call.request.wire.api == api) for call in calls_of(bench.folder / ladder))
        bench.assert_counts_match(summary)
        assert "OPENAI_API_KEY=ipm-trial-" in seen.read_text() and bench.key not in seen.read_text()
