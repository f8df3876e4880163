import pytest
from hypothesis import given
from hypothesis import strategies as st

from ipm.agents.ladder.prompts import BUILT_IN_PROMPTS
from ipm.agents.ladder.think import after_marker
from ipm.agents.ladder.verdicts import read_judgement, read_pick
from ipm.core.messages import Reply
from ipm.core.vote import tally
from ipm.errors import InputError
from tests.support.runs import rungs_in

MARKER = "FINAL ANSWER:"


@pytest.mark.parametrize(
    ("reply", "submitted"),
    [
        ('Work.\nFINAL ANSWER: {"a": 1}\n', '{"a": 1}'),
        ('Work.\n**Final answer:**\n\n{"a": 1}', '{"a": 1}'),
        ('Work.\n## **FINAL ANSWER**: {"a": 1}', '{"a": 1}'),
        ("FINAL ANSWER: 1\nNo, wait.\nFINAL ANSWER: 2", "2"),
        ("So it is done. FINAL ANSWER: 7", "7"),
        ("FINAL ANSWER:\n    return n + 1", "    return n + 1"),
        ('FINAL ANSWER:\ndef f():\n    print("FINAL ANSWER: 3")', 'def f():\n    print("FINAL ANSWER: 3")'),
        ("FINAL ANSWER:\n```json\n{}\n```", "```json\n{}\n```"),
        ("Some working. FINAL ANSWER:", ""),
        ("**FINAL ANSWER: {}**", "{}"),
        ("FINAL ANSWER: {}\nFinal answer: see above.", "{}\nFinal answer: see above."),
    ],
)
def test_the_working_before_the_marker_is_cut_and_nothing_is_repaired(reply, submitted):
    assert after_marker(reply, MARKER) == submitted


@pytest.mark.parametrize(
    "reply",
    [
        "No marker.\n",
        "def f(x):\n    return x\n# Final answer: the identity",
        '{"note": "FINAL ANSWER: 3"}',
        "<think>\nFINAL ANSWER: 1\n</think>2",
        "<think>FINAL ANSWER: 1",
    ],
)
def test_a_reply_with_no_marker_of_its_own_stands_whole(reply):
    assert after_marker(reply, MARKER) == reply


@given(st.text())
def test_the_submission_is_always_part_of_the_reply(text):
    reply = f"{text}\n{MARKER} {text}"
    assert after_marker(reply, MARKER) in reply


@pytest.mark.parametrize(
    ("text", "picked"),
    [
        ("BEST: 2", 1),
        ("Answer 1 is off by one.\n**BEST: 3**", 2),
        ("The best answer is Answer 2.", 1),
        ("BEST: 1\nOn reflection:\nBEST: 2", 1),
        ('{"BEST": 2}', 1),
        ("2", 1),
        ("BEST: 4", None),
        ("BEST: 0", None),
        ("BEST: 1 or 2", None),
        ("BEST: 1, 2", None),
        ("BEST: 2.5", None),
        ("<think>BEST: 1</think>I cannot tell.", None),
        ('{"answer": 2}', None),
        ("The best 2 answers agree.", None),
    ],
)
def test_reading_a_pick(text, picked):
    assert read_pick(Reply(text), 3) == picked


@pytest.mark.parametrize(
    ("text", "accepted"),
    [
        ("VERDICT: ACCEPT", True),
        ("It fails rule 2.\n**Verdict:** Rejected.", False),
        ('{"verdict": "accept"}', True),
        ("VERDICT: REJECT\nNo, it holds.\nVERDICT: ACCEPT", True),
        ("ACCEPT", True),
        ("VERDICT: ACCEPT if it is right, or VERDICT: REJECT if it is not.", None),
        (BUILT_IN_PROMPTS.verdict, None),
        ("VERDICT: ACCEPT or VERDICT: REJECT", None),
        ("VERDICT: ACCEPT/REJECT", None),
        ("I cannot accept that.", None),
    ],
)
def test_reading_a_judgement(text, accepted):
    assert read_judgement(Reply(text)) is accepted


def test_a_cut_off_verdict_is_unusable():
    assert read_pick(Reply("BEST: 1", "cut_off"), 12) is None


@given(st.lists(st.sampled_from(["a", "b", "c", None]), max_size=8))
def test_the_earliest_of_the_largest_groups_wins_and_unreadable_candidates_have_no_vote(answers):
    vote = tally(answers)
    readable = [index for index, answer in enumerate(answers) if answer]
    assert sum(vote.counts) == len(readable)
    assert vote.ranking[:1] == tuple(sorted(readable, key=lambda index: (-answers.count(answers[index]), index))[:1])


def test_ladders():
    def names(ladder):
        return [rung.name for rung in rungs_in(ladder)]

    assert names("a0..a2, Tools+think") == ["A0", "A1", "A2", "think+tools"]
    assert names("sample+think") == ["A2"]
    factorial = names("factorial")
    assert (len(set(factorial)), factorial[0], factorial[-1]) == (32, "A0", "A5")


@pytest.mark.parametrize("ladder", ["", "A6", "A3..A1", "think+", "A0,A0", "A1,think", "absent.py:solve"])
def test_a_bad_ladder_is_refused(ladder):
    with pytest.raises(InputError):
        rungs_in(ladder)
