"""The answer says what to do, and nothing that would mislead."""

import pytest

from ipm import compare_runs, open_run
from ipm.core.rung import RungInfo
from ipm.designs.arrangement import Variant
from ipm.tasks.suite import PackInfo
from tests.support.command import ipm
from tests.support.runs import Played, task, write_run

PARTS = tuple(f"section:Heading_{number}" for number in range(30))


def rung(on):
    return RungInfo(name="+".join(on) or "base", components=tuple(on), agent="mine")


def agent(parts, layout):
    climbing = [parts[:height] for height in range(len(parts))]
    lacking = [[part for part in parts if part != left] for left in parts]
    rungs = [*map(rung, climbing if layout == "steps" else lacking), rung(parts)]
    return {"rungs": rungs, "agent": "mine", "parts": parts, "layout": layout}


@pytest.fixture
def report(tmp_path):
    def show(play, *flags, **options):
        write_run(tmp_path / "run", play, **options)
        out = ipm("report", "run", *flags, cwd=tmp_path).out
        return out.splitlines(), " ".join(out.split()), open_run(tmp_path / "run").summary()

    return show


def test_an_idle_step_on_many_tasks_is_safe_to_remove_in_every_table(report):
    lines, _, summary = report(lambda n, rung, *_: Played(n % 2, tokens=100 + 100 * int(rung[1])), "--full", tasks=200)
    rows = [line for line in lines if "0.000 [-0.014, 0.014]" in line and line.startswith(("A1 +", "A0 to A1 ("))]
    assert len(rows) == 2 and all("safe to remove" in row for row in rows)
    assert summary["steps"][0]["verdict"] == "negligible"


@pytest.mark.parametrize("layout", ["leave-one-out", "steps"])
def test_thirty_parts_fit_one_screen_with_those_that_matter_first(report, layout):
    def play(number, name, *_):
        on = name.split("+")
        is_right = (PARTS[20] in on or number % 3) and not (PARTS[25] in on and number % 3 == 1)
        return Played(float(bool(is_right)), tokens=100 + sum(10 * PARTS.index(part) for part in on if part in PARTS))

    lines, text, summary = report(play, tasks=60, info=agent(PARTS, layout))
    rows = [line.split()[0] for line in lines if line.endswith(("  hurts", "  pays", "  safe to remove"))]
    assert len(lines) <= 25 and max(map(len, lines)) <= 80
    assert rows[:2] == [PARTS[25], PARTS[20]] and f"And {30 - len(rows)} more (safe to remove: 24)" in text
    names = [each["short_name"] for each in summary["rungs"].values()]
    assert max(map(len, names)) <= 45 and len(set(names)) == 31


def test_warnings_and_comparisons_name_a_rung_by_its_difference(report, tmp_path):
    def play(number, name, *_):
        is_cut = PARTS[3] not in name.split("+")
        return Played(0, outcome="cut_off", reply={"finish": "cut_off"}) if is_cut else number % 2

    _, text, summary = report(
        play, "--full", tasks=[task(n, family=str(n % 2)) for n in range(4)], info=agent(PARTS[:6], "leave-one-out")
    )
    text += ipm("compare", "run", "run", "--format", "md", cwd=tmp_path).out
    assert f"answers on without {PARTS[3]}" in text and "+section" not in text
    assert "+".join(PARTS[:6]) in summary["rungs"]


def test_a_bare_model_that_solves_nothing_gets_no_share_of_the_score(report):
    _, text, _ = report(lambda _, rung, *__: rung == "A1")
    assert "A0 can't do these tasks alone" in text and "% model" not in text


@pytest.mark.parametrize(("first", "warns"), [(RungInfo(name="A0", components=()), True), (rung([]), False)])
def test_a_users_own_agent_is_never_told_to_try_harder_tasks(report, first, warns):
    _, text, summary = report(lambda *_: 1, info={"rungs": [first, rung(["x"])], "agent": "mine", "parts": ("x",)})
    assert "harder tasks" not in text and ("ceiling" in [each["code"] for each in summary["warnings"]]) == warns


def test_the_best_candidate_leads_and_not_the_last(report):
    right = {"now.py:solve": 15, "good.py:solve": 30, "bad.py:solve": 3}
    rungs = [RungInfo(name=name, components=None) for name in right]
    _, text, _ = report(lambda number, name, *_: number < right[name], info={"rungs": rungs})
    opening = text.partition("rung score gain")[0]
    assert "Use good.py:solve" in opening and "good.py:solve gains 0.500" in opening
    assert "bad.py" not in opening and "SSR" not in text


@pytest.mark.parametrize(("terse", "said"), [(51, "is not shown to beat terse: +0.017"), (30, "beats every other")])
def test_a_wording_is_recommended_with_its_rung_and_tested_against_its_nearest_rival(report, terse, said):
    def play(number, name, _, variant):
        right = {"polite": 52, "terse": terse, "base": 10}[variant] if name == "A0" else 45
        return Played(float(number < right), tokens=100 if name == "A0" else 200)

    variants = [Variant(name="base"), *(Variant(name=name, wording=name) for name in ("terse", "polite"))]
    tasks = [task(n, variants={"terse": "?", "polite": "?"}) for n in range(60)]
    _, text, summary = report(play, tasks=tasks, info={"variants": variants})
    assert "Use A0 with polite: it scores 0.867" in text and said in text and "Use A1" not in text
    assert summary["best_variant"]["lead"]["over"] == "terse" and summary["cheapest"]["best"] == "A1"


def test_each_part_says_which_kinds_of_task_it_helps_and_hurts(report):
    tasks = [task(n, tags={"topic": ("law", "sums")[n % 2]}) for n in range(40)]
    _, text, summary = report(
        lambda n, name, *_: ("critic" in name) == bool(n % 2),
        "--full",
        tasks=tasks,
        info=agent(("plan", "critic"), "leave-one-out"),
    )
    assert "critic helps on topic=sums (+1.000), and hurts on topic=law (-1.000)." in text and "plan helps" not in text
    gains = summary["breakdowns"]["tags"]["topic"]["law"]["parts"]
    assert {part: gain["mean"] for part, gain in gains.items()} == {"plan": 0, "critic": -1}


@pytest.mark.parametrize("sealed", [False, True])
def test_a_comparison_names_the_tasks_that_fell_and_rose_unless_they_are_sealed(tmp_path, sealed):
    info = {"pack": PackInfo(name="sums", sealed=sealed)}
    base = write_run(tmp_path / "base", lambda n, *_: Played(float(n != 7), text="my words"), k=2, info=info)
    new = write_run(tmp_path / "new", lambda n, _, repeat, __: n != 4 and (n, repeat) != (2, 1), k=2, info=info)
    found = compare_runs(base.folder, new.folder, page=tmp_path / "c.md")["comparisons"][-1]
    compare_runs(base.folder, new.folder, page=tmp_path / "c.html")
    markdown, page = ((tmp_path / name).read_text("utf-8") for name in ("c.md", "c.html"))
    assert "my words" not in markdown + str(found) and ("my words" in page) == ("T004" in page) == (not sealed)
    if sealed:
        assert found["fell"] is found["rose"] is None
        return
    assert [(each["task"], each["after"], each["to_trial"]["repeat"]) for each in found["fell"]] == [
        ("T004", 0, 0),
        ("T002", 0.5, 1),
    ]
    assert "2 tasks fell on A1: T004, T002." in markdown and "1 task rose on A1: T007." in markdown


@pytest.mark.parametrize("is_program", [False, True])
def test_a_program_is_not_told_to_change_a_tool_protocol_that_it_does_not_use(report, is_program):
    played = Played(0, outcome="bad_tool_call")
    _, text, _ = report(lambda *_: played, tasks=3, agent="python3 my.py", is_program=is_program)
    assert "a tool call that could not be read" in text and ("--tool-protocol" in text) != is_program
