import json
import random

import pytest

from ipm import InputError, open_run
from ipm.core.rung import RungInfo
from ipm.core.trace import Draft, DraftCheck, Trace, Verdict, Vote
from ipm.designs.arrangement import Variant
from ipm.designs.schedule import Order
from ipm.store.run import Treatment
from ipm.tasks.task import Exhibit
from tests.support.runs import Played, task, write_run


@pytest.fixture
def summarised(tmp_path):
    def summarise(play, metric=None, margin=0.05, **options):
        folder = tmp_path / str(len(list(tmp_path.iterdir())))
        summary = open_run(write_run(folder, play, **options).folder).summary(metric, margin)
        return json.loads(json.dumps(summary, allow_nan=False))

    return summarise


def solves(**counts):
    """Each rung gets its first so many tasks right, and each costs twice the one below."""
    return lambda number, rung, *_: Played(float(number < counts[rung]), tokens=100 * 2 ** int(rung[1]))


def codes(summary):
    return [warning["code"] for warning in summary["warnings"]]


def test_the_headline_figures(summarised):
    summary = summarised(solves(A0=10, A1=10, A2=25), ladder="A0..A2", k=3)
    assert (summary["status"], summary["trials"], summary["unmeasured"]) == ("complete", 270, 0)
    assert summary["calls"] == {"sent": 270, "charged": 270, "preflight": 0, "reused": 0}
    assert [summary[name]["mean"] for name in ("gain", "ssr", "sdr")] == pytest.approx([0.5, 0.4, 0.6])
    assert summary["sdr"]["low"] == pytest.approx(1 - summary["ssr"]["high"])
    assert summary["scm"]["tokens"]["mean"] == 4
    assert summary["scm"]["usd"] is None
    assert summary["rungs"]["A2"]["cost"]["tokens"] == 400
    assert summary["rungs"]["A2"]["cost"]["joules"] is None
    flat, rise = summary["steps"]
    assert (flat["from"], flat["to"], flat["tasks"], flat["p"], flat["verdict"]) == ("A0", "A1", 30, 1, "inconclusive")
    assert (rise["verdict"], rise["adds"], rise["to_settle"]) == ("improves", ["sample"], None)
    assert rise["p"] == pytest.approx(2 * summary["overall"]["p"])
    assert rise["yield"]["tokens"] == pytest.approx(0.5 / 200)


def test_repeats_do_not_narrow_an_interval(summarised):
    assert summarised(solves(A0=10, A1=20), k=1)["gain"] == summarised(solves(A0=10, A1=20), k=5)["gain"]


def test_the_journals_order_changes_nothing(summarised):
    def play(number, rung, repeat, _):
        draw = random.Random(f"{number}{rung}{repeat}").random
        return Played(draw(), usd=draw() / 1000, text=str(draw()))

    ordered, shuffled = summarised(play, k=3), summarised(play, k=3, order=random.Random(1).shuffle)
    for summary in (ordered, shuffled):
        del summary["run"], summary["method"]["id"]
    assert ordered == shuffled


def test_an_unmeasured_trial_takes_its_task_repeat_out_of_every_rung(summarised):
    def play(number, rung, repeat, _):
        if rung == "A1" and number == 0:
            return Played(None, unmeasured="no sandbox")
        if rung == "A1" and (number, repeat) == (1, 0):
            return None
        return number < 2 or rung == "A1"

    summary = summarised(play, tasks=4, k=2)
    assert (summary["status"], summary["pending"], summary["unmeasured"]) == ("incomplete", 1, 3)
    assert summary["unmeasured_reasons"] == {"no sandbox": 2, "not run yet": 1}
    assert (summary["rungs"]["A0"]["tasks"], summary["rungs"]["A0"]["quality"]["mean"]) == (3, pytest.approx(1 / 3))
    assert summary["left_out"]["task_repeats"] == 3
    assert summary["left_out"]["rungs"] == {"A0": {"worst": 0.5, "best": 0.5}, "A1": {"worst": 0.625, "best": 1}}
    assert summary["left_out"]["gain"] == {"worst": 0.125, "best": 0.5}
    assert summary["rungs"]["A0"]["pass_all"] is None  # task 1 lacks a repeat; without it the tasks would differ


def test_a_run_without_scores_has_costs_and_no_quality(summarised):
    summary = summarised(solves(A0=1, A1=2), scored=False)
    assert (summary["status"], summary["unmeasured"], summary["gain"], summary["ssr"]) == ("complete", 60, None, None)
    assert (summary["rungs"]["A0"]["quality"], summary["rungs"]["A0"]["cost"]["tokens"]) == (None, 100)
    assert (summary["steps"][0]["delta"], summary["steps"][0]["verdict"]) == (None, "unmeasured")


def test_one_uncounted_call_leaves_the_costs_and_is_counted(summarised):
    summary = summarised(lambda number, rung, *_: Played(1, tokens=None if (number, rung) == (3, "A1") else 50))
    assert [rung["cost"]["tokens"] for rung in summary["rungs"].values()] == [50, 50]
    assert (summary["spent"]["tokens"], summary["spent"]["uncounted"]) == (59 * 50, 1)
    assert summary["scm"]["tokens"]["mean"] == 1


def test_a_rung_whose_calls_are_mostly_uncounted_has_no_cost(summarised):
    summary = summarised(lambda number, rung, *_: Played(1, tokens=None if number and rung == "A1" else 50))
    assert [rung["cost"]["tokens"] for rung in summary["rungs"].values()] == [50, None]
    assert summary["scm"]["tokens"] is summary["charged"]["tokens"] is None


def test_a_strict_gain_is_split_into_format_and_content(summarised):
    def play(number, rung, *_):
        return Played(float(number < (15 if rung == "A0" else 18)), format_ok=rung == "A1" or number >= 9)

    summary = summarised(play, metric="strict")
    assert summary["gain"]["mean"] == pytest.approx(0.4)
    assert summary["steps"][0]["strict"] == pytest.approx({"delta": 0.4, "content": 0.1, "format": 0.3})


@pytest.mark.parametrize(
    ("tasks", "counts", "rung", "undecided"),
    [
        (300, {"A0": 100, "A1": 200, "A2": 201}, "A1", []),
        (300, {"A0": 100, "A1": 150, "A2": 201}, "A2", []),
        (300, {"A0": 185, "A1": 200, "A2": 201}, "A1", ["A0"]),
        (30, {"A0": 5, "A1": 20, "A2": 20}, None, ["A1"]),
        (30, {"A0": 25, "A1": 20, "A2": 20}, "A0", []),
    ],
)
def test_the_cheapest_rung_that_will_do(summarised, tasks, counts, rung, undecided):
    found = summarised(solves(**counts), tasks=tasks, ladder="A0..A2")["cheapest"]
    assert (found["rung"], found["undecided"]) == (rung, undecided)


def test_a_wider_margin_admits_a_cheaper_rung(summarised):
    assert summarised(solves(A0=20, A1=20), margin=0.1)["cheapest"]["rung"] == "A0"


@pytest.mark.parametrize("options", [{"margin": 5}, {"margin": float("nan")}, {"metric": "speed"}])
def test_a_wrong_margin_or_metric_is_refused(summarised, options):
    with pytest.raises(InputError, match=next(iter(options))):
        summarised(solves(A0=1, A1=1), **options)


def test_the_tasks_named_for_an_open_step_do_settle_it(summarised):
    need = summarised(solves(A0=10, A1=13))["steps"][0]["to_settle"]
    assert need == {"tasks": 107, "change": pytest.approx(0.1)}
    extended = summarised(solves(A0=36, A1=46), tasks=107, info={"order": Order(looked=True)})
    assert extended["steps"][0]["verdict"] == "improves"
    assert summarised(solves(A0=50, A1=50), tasks=100)["steps"][0]["to_settle"] is None  # within the margin


def test_a_group_counts_once_and_a_second_attempt_stands_apart(summarised):
    tasks = [task(number, group="big" if number < 3 else "small", attempts=2) for number in range(4)]
    summary = summarised(lambda n, *_: Played(float(n == 3), second=float(n == 0)), tasks=tasks, ladder="A0")
    rung = summary["rungs"]["A0"]
    assert (summary["tasks"], summary["groups"], summary["method"]["attempts"]) == (4, 2, 2)
    assert (rung["quality"]["mean"], rung["mean_over_tasks"]) == (0.5, 0.25)
    assert rung["best_attempt"]["quality"]["mean"] == pytest.approx(2 / 3)
    assert rung["best_attempt"]["mean_over_tasks"] == 0.5
    assert (summary["steps"], summary["gain"], summary["scm"]["tokens"]) == ([], None, None)


def test_refusals_are_counted_by_reason_and_stay_in_the_score(summarised):
    reasons = {4: "ambiguous", 5: "ambiguous", 6: "single_pair", 7: "I would rather not say what T007 asks."}

    def play(number, *_):
        return Played(0, outcome="refused", reason=reasons[number]) if number in reasons else number < 3

    rung = summarised(play, tasks=8, ladder="A0")["rungs"]["A0"]
    assert rung["quality"]["mean"] == 3 / 8
    assert rung["answers"]["refused"] == {"ambiguous": 2, "single_pair": 1, "unnamed": 1}
    assert (rung["answers"]["right"], rung["answers"]["wrong"], rung["answers"]["precision"]) == (3, 1, 0.75)


def test_breakdowns(summarised):
    example = (Exhibit(label="Input", text="x"),)
    tasks = [
        task(
            number,
            difficulty="hard" if number < 4 else "easy",
            group=str(number % 4),
            tags={"measured": "when taught" if number < 4 else "at the end"},
            demonstrations=(example,) * (1 + number % 2),
        )
        for number in range(8)
    ]
    found = summarised(lambda number, rung, *_: number < 4 and rung == "A1", tasks=tasks)["breakdowns"]
    assert [(name, part["gain"]["mean"]) for name, part in found["difficulty"].items()] == [("easy", 0), ("hard", 1)]
    assert {name: part["tasks"] for name, part in found["demonstrations"].items()} == {"1": 4, "2": 4}
    assert found["tags"]["measured"]["when taught"]["rungs"]["A1"]["mean"] == 1
    backward = found["tag_contrasts"][-1]
    assert (backward["from"], backward["to"], backward["delta"]["mean"]) == ("when taught", "at the end", -1)


def test_variants_are_paired_over_the_tasks_that_have_both(summarised):
    wordings = {"tone/plain": "?", "tone/exact": "!"}
    tasks = [task(number, variants=wordings if number < 20 else {}) for number in range(30)]
    variants = [Variant(name="base"), *(Variant(name=name, wording=name) for name in wordings)]

    def play(number, rung, repeat, variant):
        return number >= 20 or number < {"base": 5, "tone/plain": 4, "tone/exact": 19}[variant]

    summary = summarised(play, tasks=tasks, ladder="A0", info={"variants": variants})
    assert {name: part["trials"] for name, part in summary["variants"].items()} == dict(
        zip(["base", *wordings], [30, 20, 20], strict=True)
    )
    assert summary["variants"]["base"]["rungs"]["A0"]["quality"]["mean"] == 0.5
    assert [
        (c["set"], c["from"], c["to"], c["tasks"], c["delta"]["mean"], c["verdict"])
        for c in summary["variant_contrasts"]
    ] == [
        (None, "base", "tone/plain", 20, -0.05, "inconclusive"),
        (None, "base", "tone/exact", 20, 0.7, "improves"),
        ("tone", "tone/plain", "tone/exact", 20, 0.75, "improves"),
    ]


def test_a_custom_rung_is_a_step_that_adds_nothing_known(summarised):
    rungs = [RungInfo(name="A0", components=()), RungInfo(name="mine.py:solve", components=None)]
    summary = summarised(lambda number, rung, *_: rung != "A0", info={"rungs": rungs})
    assert (summary["overall"]["to"], summary["overall"]["adds"], summary["gain"]["mean"]) == ("mine.py:solve", None, 1)
    assert summary["rungs"]["mine.py:solve"]["waste"]["tokens"] is None


@pytest.mark.parametrize(
    ("tools", "label"), [(("calculator",), "A4 (calculator only)"), (("calculator", "python"), "A4")]
)
def test_a_rung_without_python_says_so(summarised, tools, label):
    summary = summarised(lambda *_: 1, ladder="A3,A4", info={"treatment": Treatment(tools=tools)})
    assert [rung["label"] for rung in summary["rungs"].values()] == ["A3", label]


def voted(answers, qualities, final, ranking, counts, **trace):
    drafts = [Draft(str(answer), "answer", n, answer) for n, answer in enumerate(answers)]
    drafts += [Draft("revised", "act", 1, "z")] * (len(qualities) - len(answers))
    return Played(final, trace=Trace(drafts, Vote(ranking, counts), **trace), drafts=tuple(qualities))


def test_what_sampling_the_verifier_and_the_loop_did(summarised):
    vote = {"answers": [None, "a", "b", "b", "a", "b", "c", "b"], "ranking": (2, 1, 6), "counts": (4, 2, 1)}
    b_right, c_right = [0, 0, 1, 1, 0, 1, 0, 1], [0, 0, 0, 0, 0, 0, 1, 0]
    trials = [
        voted(qualities=c_right, final=1, verdict=Verdict((1, 2, 6), 6), checks=[DraftCheck(6, "accepted")], **vote),
        voted(qualities=b_right, final=0, verdict=Verdict((1, 2, 6), 6), checks=[DraftCheck(6, "unusable")], **vote),
        voted(
            qualities=[*b_right, 0],
            final=0,
            verdict=Verdict((1, 2, 6), None),
            checks=[DraftCheck(2, "rejected"), DraftCheck(8, "accepted")],
            **vote,
        ),
    ]
    rung = summarised(lambda number, *_: trials[number], tasks=3, ladder="A5")["rungs"]["A5"]
    sample = rung["sample"]
    assert [3 * vote["mean"] for vote in sample["vote_at"]] == pytest.approx([0, 0, 0, 2, 0, 2, 2, 2])
    assert (sample["single"]["mean"], sample["ceiling"]["mean"], sample["distinct"]) == (9 / 24, 1, 3)
    assert rung["verify"] == {"trials": 3, "asked": 3, "fixed": 1, "broken": 1, "unusable": 1}
    assert rung["loop"] == dict(trials=3, asked=3, fixed=0, broken=1, unusable=1, rejected=1, revisions=1)  # noqa: C408


def half(number, **fields):
    return Played(float(number % 2), **fields)


@pytest.mark.parametrize(
    ("expected", "play", "options"),
    [
        ([], lambda n, *_: half(n), {"k": 3}),
        (["floor"], lambda n, *_: n == 0, {}),
        (["ceiling"], lambda n, *_: n > 0, {}),
        (["dear_step"], lambda n, rung, *_: half(n, tokens=151 if rung == "A1" else 100), {}),
        ([], lambda n, rung, *_: half(n, tokens=150 if rung == "A1" else 100), {}),
        (["cut_off"], lambda n, *_: half(n, outcome="cut_off", reply={"finish": "cut_off"}), {}),
        (["all_thinking"], lambda n, *_: half(n, reply={} if n else {"finish": "cut_off", "text": ""}), {}),
        (["over_context"], lambda n, *_: half(n, outcome="answered" if n else "over_context"), {}),
        (["model_changed"], lambda n, *_: half(n, reply={"model": f"m-{n < 9}"}), {}),
        (["repeats_disagree"], lambda n, _, repeat, __: half(n, text=str(repeat)), {"k": 2}),
        ([], lambda n, _, repeat, __: half(n, text=str(repeat)), {"k": 2, "temperature": "default"}),
        (["tools_unused"], lambda n, *_: half(n), {"ladder": "tools"}),
        ([], lambda n, *_: half(n, cost={"tool_calls": n % 2}), {"ladder": "tools"}),
        (["empty_votes"], lambda *_: voted(["a"] * 8, [1] * 8, 1, (0,), (8,)), {"ladder": "A2"}),
        (["empty_votes", "unreadable_votes"], lambda *_: voted([None] * 8, [0] * 8, 0, (), ()), {"ladder": "A2"}),
        (["tied_votes"], lambda *_: voted("abababab", [1, 0] * 4, 1, (0, 1), (4, 4)), {"ladder": "A2"}),
        (
            ["tied_votes"],
            lambda n, *_: voted("abababab" if n < 2 else "aaabbcca", [1] * 8, 1, (0, 1), (4, 4 if n < 2 else 2)),
            {"ladder": "A2", "tasks": [task(n, family="code" if n < 2 else "math") for n in range(6)]},
        ),
    ],
)
def test_warnings(summarised, expected, play, options):
    assert codes(summarised(play, **options)) == expected
