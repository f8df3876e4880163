"""The pages, driven in headless Chromium."""

import re

import pytest

from ipm import compare_runs, open_run, run_ladder
from ipm.report.transcripts import MOST_TRIALS
from ipm.scoring.scores import Miss
from ipm.tasks.suite import CANARY_PREFIX
from tests.support.command import ipm
from tests.support.needs import ROOT
from tests.support.runs import Played, task, write_run
from tests.support.workspaces import ALLOWED, needing

pytestmark = pytest.mark.slow

HOSTILE = "</script><script>document.title = 'ran'</script><!--<script><img src=x onerror=alert(1)>\u2028"


@pytest.fixture(scope="module")
def ladder(tmp_path_factory):
    run = run_ladder(out=tmp_path_factory.mktemp("page") / "run", tasks="MATH-003,CON-003,MATH-009,CON-010,CODE-001")
    return run.folder / "report.html"


def open_cell(page, name):
    page.get_by_role("button", name=name).click()
    dialog = page.locator("dialog")
    dialog.evaluate(
        """(dialog) => Promise.all([...dialog.querySelectorAll("details")].map(
            (details) => new Promise((done) => { details.addEventListener("toggle", done); details.open = true; })))"""
    )
    return dialog


def test_a_cell_opens_its_trial(visit, ladder):
    page = visit(ladder)
    assert "SYNTHETIC" in page.locator("header .banner").inner_text()
    shown = open_cell(page, "CON-010 on A5").inner_text()
    for part in ("Meet all of these rules", "Submitted", "Failed:", "Vote: ", "The verifier saw", "rejected", "plan 1"):
        assert part in shown
    calls = re.findall(r"^(\w+ \d+)(?:, turn \d+)?: .* tokens in", shown, re.MULTILINE)
    rounds = [f"{role} {number}" for number in (1, 2, 3) for role in ("plan", "act", "check")]
    assert list(dict.fromkeys(calls)) == [*(f"answer {number}" for number in range(8)), "verify 0", "check 0", *rounds]
    assert "at its cap of 3 revisions" in shown and "57" not in shown.split("Ended: ")[1].split("\n")[0]
    assert "expected values are withheld" in shown and "private_refs/xa02" in shown
    page.keyboard.press("Escape")
    page.wait_for_url(lambda url: "task=" not in url)
    assert "tool call\ncalculator" in open_cell(page, "MATH-009 on A4").inner_text()
    page.locator("dialog").get_by_label("rung").select_option("A0")
    assert "calls 1 (of at most 1)" in page.locator("dialog").inner_text()
    assert CANARY_PREFIX not in ladder.read_text(encoding="utf-8")


def test_the_reader_picks_the_cost_axis_and_filters_the_grid(visit, ladder):
    page = visit(ladder)
    assert "tokens a trial" in page.locator("#curve svg:visible").text_content()
    page.get_by_label("Cost axis").select_option("calls")
    assert "calls a trial" in page.locator("#curve svg:visible").text_content()

    def tasks():
        return page.locator("#grid tbody th:first-child").all_inner_texts()

    page.get_by_label("family").select_option("constraint")
    assert tasks() == ["CON-003", "CON-010"]
    page.get_by_label("Task id").fill("10")
    assert tasks() == ["CON-010"]
    page.get_by_label("result").select_option("unmeasured")
    assert tasks() == []


def test_it_fits_a_phone_turns_dark_and_prints_light(visit, ladder):
    page = visit(ladder, viewport={"width": 360, "height": 700}, color_scheme="dark")
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    background = "getComputedStyle(document.body).backgroundColor"
    assert page.evaluate(background) == "rgb(21, 23, 27)"
    page.emulate_media(media="print")
    assert page.evaluate(background) == "rgb(255, 255, 255)"


def test_text_from_models_and_packs_is_shown_as_text(visit, tmp_path):
    tasks = [task(n, prompt=HOSTILE, family=HOSTILE + str(n), tags={HOSTILE: str(n)}) for n in range(2)]
    played = Played(0, text=HOSTILE, misses=(Miss(HOSTILE, HOSTILE),), reason=HOSTILE, reply={"model": HOSTILE})
    store = write_run(tmp_path / "run", lambda *_: played, tasks, model=HOSTILE, info={"deviations": (HOSTILE,)})
    page = visit(open_run(store.folder).write_report())
    dialog = open_cell(page, "T001 on A1")
    assert (
        dialog.locator("article").first.locator("pre").all_text_contents().count(HOSTILE) == 3
    )  # submitted, asked and replied
    assert page.locator("h1").text_content() == f"{HOSTILE} on sums"
    assert (page.locator("script").count(), page.locator("img").count()) == (2, 0)


def test_grids_are_drawn(visit, tmp_path):
    example = [{"label": "Input", "grid": [[0, 1]]}, {"label": "Output", "grid": [[1, 0]]}]
    puzzle = task(0, demonstrations=[example], query=example[:1])
    played = Played(0, text='{"output": [[2, 3],\n [4, 5], [6, 7]]}')
    page = visit(open_run(write_run(tmp_path / "run", lambda *_: played, [puzzle]).folder).write_report())
    grids = open_cell(page, "T000 on A0").locator("canvas")
    assert grids.count() == 4
    assert grids.last.get_attribute("title") == "a grid of 3 rows and 2 columns"
    assert grids.last.evaluate("(c) => [...c.getContext('2d').getImageData(5, 5, 1, 1).data]") == [255, 65, 54, 255]


def test_a_large_run_says_what_it_left_out_and_how_to_get_it(visit, tmp_path):
    run = open_run(write_run(tmp_path / "run", lambda *_: 1, tasks=MOST_TRIALS // 2 + 50).folder)
    last = f"T{MOST_TRIALS // 2 + 49}"

    def opened(path):
        page = visit(path)
        assert "leaves out the other 100" in page.locator("#left-out").inner_text()
        page.get_by_label("Task id").fill(last)
        return open_cell(page, f"{last} on A0").inner_text()

    assert "--tasks" in opened(run.write_report())
    assert "Submitted" in opened(run.write_report(tasks=[last]))


def test_compared_curves_share_a_plot(visit, tmp_path):
    runs = [write_run(tmp_path / f"r{n}", lambda number, *_, n=n: number < n).folder for n in (5, 15, 25)]
    compare_runs(*runs, page=tmp_path / "compare.html")
    page = visit(tmp_path / "compare.html")
    assert page.locator("#curve svg:visible .series").count() == 3
    assert page.locator(".interval.improves").count() == 4


@pytest.mark.parametrize("options", [{"scored": False}, {"ladder": "A0"}, {"ladder": "factorial", "tasks": 1}])
@pytest.mark.parametrize("play", [lambda *_: None, lambda *_: Played(0, tokens=None, cost={"calls": None})])
def test_a_run_with_little_in_it_still_has_a_page(visit, tmp_path, play, options):
    run = open_run(write_run(tmp_path / "run", play, **options).folder)
    page = visit(run.write_report())
    assert "None" not in page.locator("main").inner_text()
    assert open_cell(page, "T000 on A0:").is_visible()


def test_a_workspace_trial_shows_its_turns_its_diff_and_its_tests_beside_the_rung_without_the_part(visit, tmp_path):
    needing("bubblewrap")
    example = ROOT / "examples" / "coding" / "experiment.toml"
    flags = ["--workspace", "bubblewrap", "--parts", "section:Money", "--tasks", "discount", "-k", 1, "--dev"]
    ipm("run", example, *flags, "--out", "run", cwd=tmp_path, **ALLOWED)
    page = visit(tmp_path / "run" / "report.html", "#task=discount&on=section:Money&beside=base")
    whole, without = (article.inner_text() for article in page.locator("dialog article").all())
    assert whole.count("bash: cat shop.py") == whole.count("Prices of a small shop") == 1
    assert "Quality 1.00" in whole and "+    return cents * (100 - percent) // 100" in whole and "OK" in whole
    assert "Quality 0.00" in without and "AssertionError" in without
