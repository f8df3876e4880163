"""In a real browser, every page leads on: to a picture, a trial, another page or a command that works."""

import shlex
import zipfile

import pytest

from ipm import open_run
from ipm.core.rung import RungInfo
from ipm.designs.arrangement import Variant
from tests.support.command import ipm, ipm_process
from tests.support.needs import ROOT
from tests.support.runs import Played, task, write_run
from tests.support.workspaces import ALLOWED, needing

pytestmark = pytest.mark.slow

PHONE = {"viewport": {"width": 360, "height": 700}}
CONTRAST = """(cell) => {
    const pen = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
    const style = getComputedStyle(cell);
    const light = (...colours) => {
        [getComputedStyle(document.body).backgroundColor, ...colours].forEach((colour, layer) => {
            Object.assign(pen, { fillStyle: colour, globalAlpha: layer ? style.opacity : 1 }).fillRect(0, 0, 1, 1);
        });
        const [r, g, b] = [...pen.getImageData(0, 0, 1, 1).data].map((value) => ((value / 255 + 0.055) / 1.055) ** 2.4);
        return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
    };
    const ratio = light(style.color) / light(style.backgroundColor);
    return Math.max(ratio, 1 / ratio);
}"""


@pytest.fixture(scope="module")
def left_out(tmp_path_factory):
    """Leave-one-out, in which the odd tasks need the critic."""
    parts = ("plan", "critic", "notes")
    ons = [*(tuple(part for part in parts if part != left) for left in parts), parts]
    rungs = [RungInfo(name="A0", components=()), *(RungInfo(name="+".join(on), components=on, agent="a") for on in ons)]

    def play(number, rung, *_):
        quality = float(rung != "A0" and ("critic" in rung or not number % 2))
        return Played(quality, text="so\n" * 90 + f"said {rung}", tokens=100 + 10 * len(rung))

    info = {"rungs": rungs, "agent": "a", "parts": parts, "layout": "leave-one-out"}
    return open_run(write_run(tmp_path_factory.mktemp("ends") / "run", play, tasks=60, info=info).folder).write_report()


def sides(page):
    return page.locator("dialog[open] h4.rung").all_inner_texts()


@pytest.mark.parametrize("size", [PHONE, {"viewport": {"width": 1280, "height": 720}}])
def test_the_first_screen_has_one_sentence_and_each_parts_gain_against_its_cost(visit, left_out, size):
    page = visit(left_out, **size)
    first, second = page.locator("#answer > *").all()[:2]
    assert ". " not in first.inner_text() and second.get_attribute("id") == "parts"
    box = second.locator("svg").bounding_box()
    assert box["y"] + box["height"] < size["viewport"]["height"]
    dots = {
        dot.locator("title").text_content().split(":")[0]: dot.bounding_box() for dot in second.locator(".dot").all()
    }
    assert dots["critic"]["y"] < dots["plan"]["y"] == dots["notes"]["y"]
    assert dots["plan"]["x"] < dots["notes"]["x"] < dots["critic"]["x"]


def test_the_whole_agent_opens_beside_the_agent_without_the_part_that_mattered(visit, left_out):
    page = visit(left_out)
    page.get_by_role("button", name="T001 on whole agent").click()
    assert sides(page) == ["whole agent: 1.00", "without critic: 0.00"]
    assert sides(visit(left_out, "#task=T001&on=plan%2Bnotes")) == ["without critic: 0.00", "whole agent: 1.00"]
    assert visit(left_out, "#show=broken").get_by_role("status").inner_text() == "0 tasks."


def test_broken_by_a_step_has_every_trial_that_fell_in_any_wording(visit, tmp_path):
    variants = [Variant(name="base"), Variant(name="terse", wording="terse")]
    tasks = [task(n, variants={"terse": "?"}) for n in range(4)]
    store = write_run(
        tmp_path / "run",
        lambda _, rung, __, name: (rung == "A0") == (name == "base"),
        tasks,
        info={"variants": variants},
    )
    page = visit(open_run(store.folder).write_report(), "#show=broken")
    assert page.get_by_role("status").inner_text() == "4 tasks, with 4 such trials."


@pytest.mark.parametrize("address", ["", "#trials", "#show=mended"])
def test_closing_a_trial_keeps_the_place_and_the_focus(visit, left_out, address):
    page = visit(left_out, address)
    cell = page.get_by_role("button", name="T055 on whole agent")
    cell.focus()
    top = page.evaluate("scrollY")
    page.keyboard.press("Enter")
    page.get_by_label("beside").select_option("A0")
    page.keyboard.press("Escape")
    page.wait_for_url(lambda url: "task=" not in url)
    page.evaluate("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))")
    assert page.evaluate("[scrollY, document.activeElement.ariaLabel]") == [top, "T055 on whole agent: 1.00"]


@pytest.mark.parametrize(
    ("address", "lack"),
    [("task=<b>T99&on=A0", "task <b>T99"), ("task=T001&on=A9", "rung A9"), ("task=T001&on=A0&repeat=4", "repeat 4")],
)
def test_a_link_to_no_trial_says_so(visit, left_out, address, lack):
    page = visit(left_out, f"#{address}")
    alert = page.get_by_role("alert")
    assert f"the run has no {lack}" in alert.inner_text() and 0 <= alert.bounding_box()["y"] < 700
    page.get_by_role("button", name="T002 on A0").click()
    assert page.locator("#no-trial").is_hidden()


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_every_cell_can_be_read_under_a_filter(visit, left_out, scheme):
    cells = visit(left_out, "#show=mended", color_scheme=scheme).locator("#grid tbody tr").first.locator("button")
    assert {cell.get_attribute("class") for cell in cells.all()} == {"picked", "other"}
    assert min(cell.evaluate(CONTRAST) for cell in cells.all()) >= 4.5


def test_on_a_phone_both_trials_are_summed_up_first_and_a_tap_away(visit, left_out):
    page = visit(left_out, "#task=T001&on=plan%2Bnotes", **PHONE)
    mine, other = page.locator(".both button").all()
    assert "without critic: 0.00" in mine.inner_text() and "said plan+critic+notes" in other.inner_text()
    assert other.bounding_box()["y"] < 300
    other.click()
    assert 0 < page.locator("dialog article").last.bounding_box()["y"] < 350


def test_the_page_of_several_models_links_to_each_ones_report(visit, tmp_path):
    for name in ("big #1", "small"):
        write_run(tmp_path / name, lambda number, *_: number % 2, model=f"openai/{name}")
    ipm("report", tmp_path)
    page = visit(tmp_path / "report.html")
    targets = page.locator("#answer a").evaluate_all("(links) => links.map((link) => link.href)")
    pages = [tmp_path / name / "report.html" for name in ("big #1", "small")]
    assert targets == [each.as_uri() for each in pages] and all(each.exists() for each in pages)
    assert page.locator(".command").count() == 0


@pytest.mark.parametrize("cap", [["--max-calls", 50], ["--max-usd", 0.0001, "--price", "1,1"]])
def test_an_unfinished_pages_command_is_under_its_banner_and_works_from_anywhere(visit, tmp_path, cap):
    ipm("init", "work", cwd=tmp_path)
    folder = tmp_path / "work" / "it's a $run"
    ipm("run", "experiment.toml", "--limit", 10, *cap, "--out", folder, cwd=tmp_path / "work", expect=3)
    assert str(tmp_path) not in (folder / "report.html").read_text("utf-8")
    line = visit(folder / "report.html").locator(".banner + .command code").inner_text()
    before = open_run(folder).summary()["calls"]["sent"]
    assert ipm(*shlex.split(line)[1:], cwd=tmp_path, expect=None).code in (0, 3)
    assert open_run(folder).summary()["calls"]["sent"] > before


def test_a_task_that_fell_opens_its_two_trials_where_they_first_differ(visit, tmp_path):
    ipm("init", "work", cwd=tmp_path)
    work, flags = tmp_path / "work", ["run", "experiment.toml", "--limit", 6, "--out"]
    ipm(*flags, "base", cwd=work)
    source = (work / "agent.py").read_text("utf-8")
    (work / "agent.py").write_text(source.replace('"query": task.prompt', '"query": task.prompt.lower()'), "utf-8")
    ipm(*flags, "new", cwd=work)
    fell = ipm("compare", "base", "new", "--json", cwd=work).json["comparisons"][-1]["fell"]
    page = visit(work / "new" / "compare.html")
    assert page.locator(".fork > summary b").all_inner_texts() == [each["task"] for each in fell] != []
    page.locator(".fork > summary").first.click()
    before, after = page.locator(".fork[open] mark").all()
    assert before.inner_text().startswith("Ticket") and after.inner_text().startswith("ticket")
    assert before.bounding_box()["y"] == after.bounding_box()["y"]


def test_what_hidden_tests_printed_is_on_the_runs_page_and_in_nothing_that_is_shared(tmp_path):
    needing("bubblewrap")
    example = ROOT / "examples" / "coding" / "experiment.toml"
    flags = ["--workspace", "bubblewrap", "--parts", "section:Money", "--tasks", "discount", "-k", 1, "--dev"]
    assert "ceiling" not in ipm("run", example, *flags, "--out", "run", cwd=tmp_path, **ALLOWED).out
    ipm("compare", "run:section:Money", "run:base", "--out", "compare.html", cwd=tmp_path)
    ipm_process("seal", "run", cwd=tmp_path)
    with zipfile.ZipFile(tmp_path / "run.zip") as archive:
        shared = [archive.read(name).decode(errors="replace") for name in archive.namelist()]
    for what, form in (("trials", "jsonl"), ("calls", "jsonl"), ("summary", "html"), ("summary", "json")):
        shared.append(ipm("export", "run", "--what", what, "--format", form, cwd=tmp_path).out)
    shared.append((tmp_path / "compare.html").read_text("utf-8"))
    assert "cat shop.py" in shared[-1] and "AssertionError" in (tmp_path / "run" / "report.html").read_text("utf-8")
    assert not any("AssertionError" in text for text in shared)
