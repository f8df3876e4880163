"""Finding an answer, and the trials behind it, in a real browser."""

import pytest

from ipm import compare_runs, open_run
from ipm.core.rung import RungInfo
from ipm.designs.arrangement import Variant
from tests.support.runs import Played, task, write_run

pytestmark = pytest.mark.slow

PHONE = {"viewport": {"width": 360, "height": 700}}


def climbing(number, rung, repeat, _):
    """A1 mends ten tasks, and A2 breaks twelve, at a price."""
    quality = float({"A0": number < 10, "A1": number < 20, "A2": 12 <= number < 20}[rung])
    if (number, rung) == (25, "A1"):
        quality = (1, 1, 0.6)[repeat]
    outcome = "cut_off" if rung == "A2" and number == 29 else "answered"
    return Played(quality, text=f"{rung} said\n" + "so\n" * 90, usd=0.02 * 3 ** int(rung[1]), outcome=outcome)


@pytest.fixture
def page_of(tmp_path, visit):
    def show(play, browser=None, **options):
        folder = tmp_path / f"run{len(list(tmp_path.iterdir()))}"
        return visit(open_run(write_run(folder, play, **options).folder).write_report(), **browser or {})

    return show


@pytest.fixture(scope="module")
def ladder(tmp_path_factory):
    return open_run(
        write_run(tmp_path_factory.mktemp("read") / "run", climbing, ladder="A0..A2", k=3).folder
    ).write_report()


def answer(page):
    return page.locator(".finding").first.text_content()


def listed(page):
    return page.locator("#grid tbody th:first-child").all_inner_texts()


def sides(page):
    return page.locator("dialog[open] h4.rung").all_inner_texts()


def test_it_opens_with_the_rung_to_use_in_dollars_a_loss_and_its_contents(visit, ladder):
    page = visit(ladder)
    assert answer(page).startswith("Use A1: it scores 0.696 for $0.0600 a trial.")
    assert page.locator("#answer tr", has_text="A2 +sample").inner_text().split()[-2:] == ["+0.120", "hurts"]
    targets = [link.get_attribute("href") for link in page.get_by_label("Contents").get_by_role("link").all()]
    assert targets == [f"#{each.get_attribute('id')}" for each in page.locator("section:has(> h2)").all()] != []


def test_a_tie_is_named_with_its_cheapest_member_and_the_part_that_pays_comes_first(page_of):
    def play(number, rung, *_):
        parts = int(rung[1]) if rung[0] == "A" else rung.count("+") + 1
        return Played(float("tools" in rung or rung in ("A4", "A5")), tokens=100 * (1 + parts))

    page = page_of(play, ladder="factorial")
    pays, _, choice = page.locator(".finding").all_inner_texts()[:3]
    assert pays == "What pays: tools (+1.000)."
    assert "tools (calculator only): it scores 1.000 for 200 tokens" in choice
    assert "and 13 others, and is the cheapest of them" in page.locator("#answer").inner_text()
    assert answer(page_of(lambda *_: 0, ladder="A0,tools")).startswith("All 2 rungs tie at 0.000.")


@pytest.mark.parametrize(
    ("solved", "said"),
    [
        ({}, "Use A0 with terse: it scores 0.333 for 50 tokens a trial."),
        ({"polite": 28}, "Use A0 with polite: it scores 0.933"),
    ],
)
def test_a_page_of_wordings_opens_with_the_winner_or_the_tie(page_of, solved, said):
    names = ("terse", "polite", "long")
    variants = [Variant(name="base"), *(Variant(name=name, wording=name) for name in names)]
    page = page_of(
        lambda n, _, __, name: Played(float(n < solved.get(name, 10)), tokens=50 if name == "terse" else 100),
        tasks=[task(n, variants=dict.fromkeys(names, "?")) for n in range(30)],
        info={"variants": variants},
    )
    assert answer(page).startswith(said)
    assert "4 variants" in page.title()


def test_pages_of_one_model_and_pack_have_their_own_titles(page_of):
    titles = {page_of(lambda *_: 1, tasks=1, ladder=ladder).title() for ladder in ("A0", "A0", "factorial")}
    assert len(titles) == 3


def test_a_count_leads_to_the_tasks_that_a_step_broke_each_beside_the_rung_below(visit, ladder):
    page = visit(ladder)
    link = page.locator("a[href*='rung=A2'][href*='broken']")
    assert link.inner_text() == "13"
    link.click()
    page.get_by_role("status").get_by_text("13 tasks.").wait_for()
    assert listed(page) == [*(f"T{n:03}" for n in range(12)), "T025"]
    page.get_by_role("button", name="T003 on A2").click()
    assert sides(page) == ["A2: 0.00", "A1: 1.00"]
    mine, below = (article.bounding_box() for article in page.locator("dialog article").all())
    assert mine["y"] == below["y"] and "A1 said" in page.locator("dialog article").last.inner_text()


def test_every_count_leads_to_that_many(visit, ladder):
    page = visit(ladder)
    links = page.locator("a.counted").evaluate_all("(links) => links.map((link) => [link.hash, link.textContent])")
    assert ["#rung=A2&show=ended%3Acut_off", "3"] in links
    for address, count in links:
        page.evaluate("(hash) => { history.replaceState(null, '', hash); follow(); }", address)
        expected = f"{count} tasks." if "from=" in address else f"with {count} such trial{'s' * (count != '1')}."
        assert page.get_by_role("status").inner_text().endswith(expected), address


def test_a_trial_has_an_address_that_survives_reload_and_back(visit, ladder):
    page = visit(ladder)
    page.get_by_label("result").select_option("mended")
    page.get_by_role("button", name="T012 on A1").click()
    assert sides(visit(ladder, "#" + page.url.split("#")[1])) == ["A1: 1.00", "A0: 0.00"]
    page.reload()
    assert sides(page) == ["A1: 1.00", "A0: 0.00"]
    page.go_back()
    page.locator("dialog").wait_for(state="hidden")
    assert page.url.endswith("report.html#show=mended") and len(listed(page)) == 11
    assert sides(visit(ladder, "#task=nowhere&on=A9&repeat=x&show=constructor")) == []


def test_a_cell_opens_its_worst_repeat_at_the_top(visit, ladder):
    page = visit(ladder, viewport={"width": 900, "height": 400})
    page.get_by_role("button", name="T001 on A1").click()
    assert page.locator("dialog").evaluate("(dialog) => { dialog.scrollTop = 200; return dialog.scrollTop; }") == 200
    page.get_by_role("button", name="Close").click()
    page.wait_for_url(lambda url: "task=" not in url)
    page.get_by_role("button", name="T025 on A1: 0.87").click()
    assert sides(page)[0] == "A1: 0.60"
    assert page.locator("dialog").evaluate("(dialog) => dialog.scrollTop") == 0


def test_the_grid_is_one_tab_stop_and_takes_arrow_keys(visit, ladder):
    page = visit(ladder)
    page.get_by_label("result").focus()
    for key in ("Tab", "ArrowDown", "ArrowDown", "End", "ArrowRight", "ArrowLeft"):
        page.keyboard.press(key)
    assert page.evaluate("document.activeElement.ariaLabel") == "T002 on A1: 1.00"
    page.keyboard.press("Tab")
    assert not page.evaluate("Boolean(document.activeElement.closest('#grid'))")


def test_an_unfinished_run_says_how_to_finish_and_counts_only_what_ran(page_of):
    def play(number, rung, repeat, _):
        return None if number > 5 or (number > 2 and repeat) else number < 3

    page = page_of(play, k=3, tasks=10)
    assert "ipm resume /" in page.locator("header .command").inner_text()
    assert page.get_by_role("columnheader", name="pass^3").count() == 0  # it would be 1.000 beside a quality of 0.500
    assert "some tasks lack a repeat" in page.locator("#rungs").inner_text()
    for view, tasks in (("never", 3), ("unsteady", 0), ("differ", 0), ("unmeasured", 0), ("pending", 7)):
        page.get_by_label("result").select_option(view)
        assert len(listed(page)) == tasks, view


def test_on_a_phone_the_answer_is_on_the_screen_and_a_wide_table_says_so(visit, ladder):
    page = visit(ladder, **PHONE)
    rights = page.locator("#answer td, td.verdict").evaluate_all(
        "(all) => all.map((td) => td.getBoundingClientRect().right)"
    )
    assert len(rights) > 10 and max(rights) <= 360
    page.locator(".wider:visible").first.wait_for()
    states = "(all) => all.map((s) => [s.scrollWidth > s.clientWidth + 1, !s.previousElementSibling.hidden])"
    assert {tuple(state) for state in page.locator(".scroll").evaluate_all(states)} == {(True, True), (False, False)}


def test_on_a_phone_a_name_breaks_only_between_its_words(page_of):
    parts = ("system", "tool:multiply", "tool:look_up_the_temperature", "selfconsistencycheck")
    rungs = [RungInfo(name="+".join(parts[:n]), components=parts[:n], agent="mine") for n in range(1, 5)]
    page = page_of(lambda number, *_: number % 2, PHONE, info={"rungs": rungs, "agent": "mine", "parts": parts})
    broken = page.locator("main :is(th, .what)").evaluate_all(
        """(all) => all.flatMap((each) => [...each.childNodes].filter((node) => node.data)).flatMap((node) =>
            [...node.data.matchAll(/[a-z]+/g)].filter((word) => {
                const range = new Range();
                range.setStart(node, word.index);
                range.setEnd(node, word.index + word[0].length);
                return new Set([...range.getClientRects()].map((box) => box.top)).size > 1;
            }).map(String))"""
    )
    assert broken == [] and page.evaluate("document.documentElement.scrollWidth") == 360


@pytest.mark.parametrize("width", [360, 1200])
def test_a_comparison_says_what_was_saved_and_each_mark_fits_its_dot_and_is_in_the_key(visit, tmp_path, width):
    def run(name, tokens):
        play = lambda n, rung, *_: Played(float(n < 8 + 3 * int(rung[1])), tokens=tokens * 2 ** int(rung[1]))  # noqa: E731
        return write_run(tmp_path / name, play, ladder="A0..A5").folder

    compare_runs(run("base", 100), run("lean", 50), page=tmp_path / "compare.html")
    page = visit(tmp_path / "compare.html", viewport={"width": width, "height": 700})
    assert "has the same score, 0.767, for 50% of the tokens" in answer(page)
    plot = page.locator("#curve svg:visible")
    marks = plot.locator(".dot text").evaluate_all("(all) => all.map((n) => [n.textContent, n.getBBox().width])")
    assert len(marks) == 12 and all(size < 20 for _, size in marks) and plot.locator(".join").count() == 10
    assert sorted(page.locator("#curve .key:visible b").all_inner_texts()) == sorted(mark for mark, _ in marks)
    assert page.evaluate("document.documentElement.scrollWidth") == width
