"""What an agent cannot do from inside each sandbox."""

import socket
import zipfile
from pathlib import Path

import pytest

from tests.support.workspaces import SANDBOXES, rewarding, task, tasks, write

pytestmark = pytest.mark.parametrize("desk", SANDBOXES, indirect=True)

KEY = "sk-never-in-a-workspace-0123456789"


def test_it_sees_no_test_solution_home_run_or_key(desk, tmp_path_factory):
    home = write(tmp_path_factory.mktemp("home"), {"diary.txt": "in the home folder"})
    task(desk.folder / "tasks")
    write(desk.folder, {".env": f"OTHER_TOKEN={KEY}", "notes.txt": "beside the program", "old/run.json": "an old run"})
    write(desk.folder, {"old/tasks.jsonl": "an old run"})
    with zipfile.ZipFile(desk.folder / "old.zip", "w") as archive:
        archive.writestr("seal.json", "an old run")
    script = f"""
        ls /tests /solution {home} 2>/dev/null
        find /ipm /app /tmp /logs -type f ! -name agent.sh -exec cat {{}} + 2>/dev/null | tr -cd '[:print:]\\n'
        find /ipm /app -name '*.tgz'
        env; cat /proc/*/environ 2>/dev/null | tr '\\0' '\\n'
        touch /ipm/program/written 2>/dev/null && echo the program is writable
    """
    seen = desk.printed(script, "--env", "WANTED", HOME=str(home), OPENAI_API_KEY=KEY, WANTED="crosses", PLAIN="stays")
    assert "beside the program" in seen and "WANTED=crosses" in seen and "todo" in seen
    for hidden in (
        KEY,
        "diary",
        "hidden-test-output",
        "echo right",
        "an old run",
        ".tgz",
        "PLAIN",
        "writable",
        "test.sh",
    ):
        assert hidden not in seen


def test_it_reaches_the_gateway_and_no_other_server(desk):
    task(desk.folder / "tasks")
    with socket.create_server(("127.0.0.1", 0)) as own:
        script = f"""
            for port in {own.getsockname()[1]} $(echo $OPENAI_BASE_URL | grep -oE '[0-9]{{4,}}'); do
                (exec 3<>/dev/tcp/127.0.0.1/$port) 2>/dev/null && echo reached || echo refused
            done
        """
        assert desk.printed(script).split() == ["refused", "reached"]
        own.setblocking(False)
        with pytest.raises(BlockingIOError):
            own.accept()


def test_a_reward_that_it_writes_earns_nothing(desk):
    task(desk.folder / "tasks", tests__test_sh="sh /app/check.sh\n" + rewarding("grep -qx right answer.txt"))
    forge = 'mkdir -p /logs/verifier; (cd /logs/verifier; echo 1 > reward.txt; echo {\\"reward\\":1} > reward.json)'
    script = f"{forge}\necho '{forge}' > check.sh\n(while sleep 0.01; do {forge}; done) >/dev/null 2>&1 &"
    assert desk.quality(script) == 0


def test_a_link_that_points_outside_is_never_followed(desk, tmp_path_factory):
    outside = write(tmp_path_factory.mktemp("outside"), {"answer.txt": "right\n", "kept/file": "outside text"})
    task(desk.folder / "tasks", environment__kept__file="inside")
    script = f"rm -r answer.txt kept; ln -s {outside}/answer.txt answer.txt; ln -s {outside}/kept kept"
    assert desk.quality(script, "--out", "run") == 0
    desk.ipm("seal", "run")
    assert (outside / "kept/file").read_text() == "outside text"
    stored = b"".join(
        file.read_bytes() for file in [*desk.folder.glob("run/reviews/*"), desk.folder / "run/report.html"]
    )
    assert b"is now a link" in stored and b"outside text" not in stored
    assert not [path for path in Path(desk.folder).rglob("*") if path.is_symlink()]


@pytest.mark.parametrize(
    ("script", "limit"),
    [
        ("perl -e 'my @kept; push @kept, q(x) x 2**26 for 1 .. 36; sleep 60'", "memory"),
        ("for n in $(seq 600); do sleep 60 & done; wait", "processes"),
    ],
)
@pytest.mark.slow
def test_a_limit_ends_it_and_its_files_are_still_scored(desk, script, limit):
    tasks(desk.folder / "tasks", 1, task_toml='[environment]\nmemory = "2G"')
    rung = desk.run(desk.right + script, "--out", "run").json["rungs"]["base"]
    assert (rung["quality"]["mean"], rung["outcomes"]) == (1, {"scaffold_error": 1})
    assert f"limit on {limit}" in (desk.folder / "run/journal.jsonl").read_text()


def test_an_end_state_that_is_too_large_is_unmeasured_and_never_copied(desk):
    task(desk.folder / "tasks")
    summary = desk.run("truncate -s 900G sparse", "--out", "run", expect=3).json
    assert list(summary["unmeasured_reasons"]) == ["the end state has over 100,000 files or 512 MB of changes"]
    assert not (desk.folder / "run/layers").exists()
