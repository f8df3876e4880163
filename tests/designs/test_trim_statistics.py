"""A trim's confirmation and its search, on trials that a test makes up."""

import random

import numpy as np
import pytest

from benchmarks.trim_worlds import JustOver, Parts, in_memory
from ipm.designs.trim.confirmation import Candidate, Confirmation, Split, Terms
from ipm.designs.trim.rounds import Notes, confirmation_of, next_round
from ipm.designs.trim.search import Findings, Search, SearchSpace
from ipm.designs.trim.trials import SEARCH, WHOLE, Tried, failed_switches
from ipm.statistics import betting
from ipm.statistics.gains import Leeway

FRESH = Split.of([[f"t{number}"] for number in range(600)], 0.1)


def terms(*candidates):
    return Terms(candidates=[Candidate(cuts=list(each), expected_loss=0) for each in candidates], scores=["quality"])


def confirmed(scores, fixed=None, split=FRESH, margin=0.1, untested=()):
    """`scores` is given a trial's cuts and its task's number."""
    fixed, trials = fixed or terms("a"), []
    draws = split.draws(fixed, margin)
    while wanted := (found := Confirmation(fixed, draws, margin, trials, untested)).next_trials():
        trials += [Tried(task, repeat, "", cuts, scores(cuts, int(task[1:])), {}) for cuts, task, repeat in wanted]
    return found


def test_the_one_sided_bound_is_an_end_of_the_interval_at_twice_the_error():
    values = np.array([1.0] * 25 + [-1.0] * 5 + [0.0] * 70)
    assert betting.most_loss(values) == pytest.approx(-betting.interval(values, 0.1)["low"])
    bound = betting.most_loss(ties := np.zeros(100))
    assert betting.rules_out_loss(ties, bound + 1e-6) and not betting.rules_out_loss(ties, bound - 1e-6)


def test_a_loss_just_over_the_margin_is_seldom_confirmed_and_the_bound_covers_it():
    dice, wrong, uncovered = random.Random(1), 0, 0
    split = Split.of([["t0"], ["t1"]], 0.3)
    for _ in range(100):
        found = confirmed(lambda cuts, task: {"quality": float(not cuts or dice.random() > 0.301)}, None, split, 0.3)
        wrong, uncovered = wrong + found.chosen.is_confirmed, uncovered + (found.max_loss < 0.301)
    assert wrong <= uncovered <= 5


@pytest.mark.parametrize("unknown", [WHOLE, frozenset("a")])
def test_an_unknown_score_counts_against_the_claim(unknown):
    known = {"quality": 0.0 if unknown == WHOLE else 1.0}
    found = confirmed(lambda cuts, task: None if cuts == unknown and task % 5 == 0 else known)
    assert not found.chosen.is_confirmed and found.chosen.changes["quality"].mean() == pytest.approx(-0.2, abs=0.03)


@pytest.mark.parametrize(
    ("whole", "trimmed", "change"), [(None, "b", -1), ("a", "b", -1), ("a", None, 0), ("a", "a", 0)]
)
def test_an_unsure_mark_counts_against_the_claim_unless_both_sides_gave_that_reply(whole, trimmed, change):
    def tried(cuts, task, repeat):
        reply = trimmed if cuts else whole
        unsure = {"quality": Leeway(reply, 1.0, 0.0)} if reply else {}
        return Tried(task, repeat, "", cuts, {"quality": 1.0}, {}, unsure=unsure)

    draws = FRESH.draws(fixed := terms("a"), 0.1)
    trials = [tried(cuts, *unit) for draw in draws[:60] for unit in draw for cuts in (WHOLE, frozenset("a"))]
    found = Confirmation(fixed, draws, 0.1, trials, ()).chosen
    assert set(found.changes["quality"]) == {change} and found.is_confirmed == (change == 0)


def test_it_gives_up_soon_on_a_score_too_rare_to_be_settled():
    found = confirmed(lambda cuts, task: {"quality": 1.0} | ({} if task % 40 else {"private": 1.0}))
    assert not found.chosen.is_confirmed and len(found.chosen.pairs) < 100


def test_a_score_that_few_tasks_have_is_not_diluted_by_the_others():
    found = confirmed(lambda cuts, task: {"quality": 1.0} | ({} if task % 25 else {"private": float(not cuts)}))
    assert not found.chosen.is_confirmed and set(found.chosen.changes["private"]) == {-1}


def test_the_first_candidate_that_fails_ends_it():
    found = confirmed(lambda cuts, task: {"quality": float("b" not in cuts or task % 2)}, terms("a", "ab", "ac"))
    assert [each.is_confirmed for each in found.attempts] == [True, False]
    assert (found.chosen.cuts, found.max_loss) == ({"a"}, 0.1)


def test_only_if_every_candidate_passes_is_the_bound_under_the_margin():
    found = confirmed(lambda cuts, task: {"quality": 1.0}, terms("a", "ab"))
    assert found.chosen.cuts == {"a", "b"} and 0.08 < found.max_loss < 0.1


def test_a_group_is_one_difference_however_many_tasks_it_has():
    split = Split.of([[f"t{5 * group + task}" for task in range(5)] for group in range(210)], 0.1)
    found = confirmed(lambda cuts, task: {"quality": 1.0}, None, split)
    assert 48 <= len(found.chosen.changes["quality"]) == len(found.chosen.pairs) and len(found.chosen.pairs[0]) == 5
    assert {int(task[1:]) // 5 for task in split.searched}.isdisjoint(int(g[0][1:]) // 5 for g in split.groups)


def test_few_tasks_are_drawn_evenly_by_group_and_never_repeat_a_trial():
    split = Split.of([["t0"], [f"t{number}" for number in range(1, 300)]], 0.05)
    units = [unit for [unit] in split.draws(terms("a").model_copy(update={"first_repeat": 4}), 0.05)]
    assert split.scope == "these tasks" and len(set(units)) == len(units) and min(r for _, r in units) == 4
    assert 450 < sum(task == "t0" for task, _ in units) < 550


def test_a_part_whose_switch_failed_is_never_confirmed():
    leaked = Tried("t0", 0, "", frozenset("a"), {}, {}, offered=frozenset("c"), reached=frozenset("ac"))
    assert failed_switches([leaked], "abc").keys() == {"a", "b"}
    found = confirmed(lambda cuts, task: {"quality": 1.0}, untested={"a"})
    assert (found.chosen.is_confirmed, found.max_loss) == (False, None)


def test_a_search_that_was_misled_is_not_believed():
    found = [in_memory(JustOver(seed, tasks, lucky=True)) for seed in range(2) for tasks in (40, 600)]
    assert all("dear" in each.tested and not each.confirmed for each in found)


@pytest.mark.parametrize(("diffuse", "most"), [(False, 1200), pytest.param(True, 3400, marks=pytest.mark.slow)])
def test_it_finds_most_of_the_saving_among_thirty_parts(diffuse, most):
    shares = []
    for seed in range(2000, 2011 if diffuse else 2003):
        found = in_memory(world := Parts(seed, noise=0.05 if diffuse else 0.01, diffuse=diffuse))
        assert not found.confirmed or world.loss(found.dropped) < 0.05
        is_in_time = found.confirmed and found.search_trials + found.confirm_trials <= most
        shares.append(is_in_time * (world.cost(()) - world.cost(found.dropped)) / world.best_saving())
    assert np.median(shares) > 0.75


def searched(needs, shows_use):
    """Twenty tools, of which a task fails without any that it `needs`."""
    tools = frozenset(f"tool:{number}" for number in range(20))
    problem, found, trials = SearchSpace(sorted(tools), [f"t{n}" for n in range(30)], 0.05), Findings(), []
    wanted = [(WHOLE, "t0")]
    while wanted:
        for cuts, task in wanted:
            own = frozenset(f"tool:{number}" for number in needs(int(task[1:])))
            shown = (tools - cuts, own - cuts) if shows_use else ()
            trials.append(
                Tried(task, 0, SEARCH, cuts, {"quality": float(not own & cuts)}, {"usd": 25 - len(cuts)}, *shown)
            )
        wanted = (search := Search(problem, trials, found)).next_trials(None)
    return tools - set(search.candidates()[0].cuts), len(trials)


@pytest.mark.parametrize("needs", [lambda task: [task % 5], lambda task: range(5), lambda task: [0, 1 + task % 4]])
def test_it_finds_just_the_needed_tools_and_sooner_where_their_use_shows(needs):
    (blind, many), (kept, few) = searched(needs, False), searched(needs, True)
    assert blind == kept == {f"tool:{number}" for number in range(5)} and few < many


@pytest.mark.parametrize("seed", range(2000, 2004))
def test_among_noisy_trials_it_keeps_what_is_needed_and_little_else(seed):
    found = in_memory(world := Parts(seed, noise=0.08))
    assert found.confirmed and found.search_trials < 750 and world.loss(found.dropped) < 0.025
    assert len(found.dropped) >= 22


def kept_of(prices, passes):
    """`passes` is given the parts that are on, and a task's number."""
    problem, found, trials = SearchSpace(list(prices), [f"t{n}" for n in range(40)], 0.05), Findings(), []
    wanted = [(WHOLE, "t0")]
    while wanted:
        for cuts, task in wanted:
            on = prices.keys() - cuts
            scores, usd = {"quality": float(passes(on, int(task[1:])))}, 100 + sum(prices[part] for part in on)
            trials.append(Tried(task, 0, SEARCH, cuts, scores, {"usd": usd}))
        wanted = (search := Search(problem, trials, found)).next_trials(None)
    return prices.keys() - set(search.candidates()[0].cuts)


@pytest.mark.parametrize(("cheap", "dear"), ["ab", "ba"])
def test_of_two_parts_that_stand_in_for_each_other_it_keeps_the_cheaper(cheap, dear):
    prices = {"a": 0, "b": 0, "kb": 300, "calc": 50, "idle": 20, "spare": 900} | {cheap: 40, dear: 400}
    needs = [{"kb"}, {"calc"}, {"kb"}, {"a", "b"}]
    assert kept_of(prices, lambda on, task: bool(on & needs[task % 4])) == {"kb", "calc", cheap}


@pytest.mark.parametrize("turn", range(4))
def test_a_cheaper_part_that_mends_only_some_of_the_tasks_does_not_stand_in(turn):
    needs = [{"dear", "cheap"}, {"dear", "cheap"}, {"dear"}, {"kb"}]
    prices = {"dear": 400, "cheap": 40, "kb": 300, "idle": 20}
    assert {"dear", "kb"} <= kept_of(prices, lambda on, task: bool(on & needs[(task + turn) % 4]))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(12))
def test_odd_worlds_come_to_an_end_with_one_level_a_part(seed):
    dice, cuts = random.Random(seed), ["a", "b", "k=1", "k=2"][: 1 + seed % 4]
    scores = dice.choice(
        [
            lambda made: {"quality": 0.0},
            lambda made: None,
            lambda made: {"quality": float(not made)},
            lambda made: {"quality": dice.random() * 0.8 ** len(made), "other": float("b" not in made)},
            lambda made: dice.choice([None, {"quality": 1.0}, {"quality": 1.0, "rare": dice.random()}]),
        ]
    )
    price = dice.choice([lambda made: None, lambda made: 0.0, lambda made: 5.0 - len(made), lambda made: len(made)])
    split = Split.of([[f"t{number}"] for number in range(dice.choice([1, 3, 210]))], 0.3)
    problem, notes, trials, budget = SearchSpace(cuts, split.searched, 0.3), Notes(), [], dice.choice([None, 20, 200])
    wanted = [(WHOLE, split.searched[0], 0)]
    while wanted and len(trials) < 3000:
        for made, task, repeat in wanted:
            costs = dict.fromkeys(("usd", "tokens", "calls"), price(made))
            trials.append(Tried(task, repeat, "" if notes.terms else SEARCH, made, scores(made), costs))
        notes, wanted = next_round(problem, split, notes, trials, 3, budget and len(trials) / budget)
    assert not wanted and not any({"k=1", "k=2"} <= trial.cuts for trial in trials)
    assert len({(trial.cuts, trial.task, trial.repeat) for trial in trials}) == len(trials)
    assert 0 <= (confirmation_of(problem, split, notes.terms, trials).max_loss or 0) <= 1
