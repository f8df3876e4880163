"""Each component, through the real engine and the scripted model."""

import pytest

import ipm
from tests.support.ladders import calls_of, small_suite, trials_of, write_script

RIGHT, WRONG, OTHER = ('{"answer": 1}', '{"answer": 2}', '{"answer": 3}')
CALCULATE = {"name": "calculator", "arguments": {"expression": "3 / 3"}}


@pytest.fixture
def climb(tmp_path):
    def run(ladder, *rules, **options):
        script = write_script(tmp_path, *rules)
        out = tmp_path / "run"
        ipm.run_ladder(ladder=ladder, suite=small_suite(tmp_path), script=script, k=1, dev=True, out=out, **options)
        return trials_of(out)["T0", 0, ladder.split(",")[-1]], calls_of(out)

    return run


def test_a0_is_one_bare_call_submitted_as_it_is(climb):
    trial, [call] = climb("A0", {"reply": f"Hm.\nFINAL ANSWER: {RIGHT}"}, max_tokens=50)
    assert trial.submissions[0].text == f"Hm.\nFINAL ANSWER: {RIGHT}"
    assert [message.role for message in call.request.messages] == ["user"]
    assert (call.request.max_tokens, call.request.temperature) == (50, 0)


def test_thinking_gets_twice_the_tokens_and_its_working_is_cut(climb):
    trial, [call] = climb("A1", {"reply": f"Hm.\nFINAL ANSWER: {RIGHT}"}, max_tokens=50)
    assert (trial.submissions[0].text, call.request.max_tokens) == (RIGHT, 100)


def test_the_vote_is_on_the_canonical_answer_and_submits_its_earliest_text(climb):
    trial, calls = climb(
        "A1,A2",
        {"sample": [0, 1], "reply": WRONG},
        {"sample": 2, "reply": "The answer is 1."},
        {"sample": [3, 4], "reply": '{"answer": 1.0}'},
        {"reply": "No idea."},
    )
    assert (trial.submissions[0].text, trial.trace.vote.counts) == ("The answer is 1.", (3, 2))
    assert len({call.request for call in calls}) == len(calls) == 8


def test_classic_self_consistency_samples_one_prompt(climb):
    _, calls = climb("A2", {"reply": RIGHT}, sample_temperature=0.7)
    assert len({call.request.messages for call in calls}) == 1
    assert {call.sample: call.request.temperature for call in calls} == {0: 0} | dict.fromkeys(range(1, 8), 0.7)
    assert len({call.request.seed for call in calls}) == 8


def test_the_verifier_is_skipped_where_there_is_one_answer(climb):
    trial, _ = climb("A3", {"reply": RIGHT})
    assert (trial.cost.calls, trial.trace.verdict) == (8, None)


def test_an_unusable_verdict_leaves_the_vote_and_is_counted(climb):
    trial, _ = climb("A3", {"role": "verify", "reply": "BEST: 9"}, {"sample": 0, "reply": RIGHT}, {"reply": WRONG})
    assert (trial.submissions[0].text, trial.trace.verdict.picked, trial.cost.calls) == (WRONG, None, 9)


@pytest.mark.parametrize("protocol", ["native", "text"])
def test_a_tool_result_reaches_the_model(climb, protocol):
    trial, calls = climb(
        "tools", {"step": 0, "tool": CALCULATE}, {"reply": '{"answer": {{tool}}}'}, tool_protocol=protocol
    )
    assert (trial.submissions[0].text, trial.cost.calls, trial.cost.tool_calls) == (RIGHT, 2, 1)
    assert bool(calls[0].request.tools) == (protocol == "native")


@pytest.mark.parametrize("protocol", ["native", "text"])
def test_a_model_that_never_stops_calling_tools_meets_every_cap(climb, protocol):
    trial, _ = climb(
        "A5",
        {"role": "check", "reply": "VERDICT: REJECT"},
        {"role": "answer", "sample": 3, "step": 4, "reply": RIGHT},
        {"role": ["answer", "act"], "tool": CALCULATE},
        tool_protocol=protocol,
    )
    assert (trial.cost.calls, trial.cost.tool_calls) == (8 * 5 + 16, 8 * 4 + 8)
    assert (trial.outcome, trial.submissions[0].text) == ("at_cap", RIGHT)


def test_calls_to_a_tool_that_is_not_on_offer_are_a_named_outcome(climb):
    trial, _ = climb("tools", {"tool": {"name": "python", "arguments": {"code": "print(1)"}}})
    assert (trial.outcome, trial.trace.tool_failures) == ("bad_tool_call", 4)


def test_the_loop_carries_its_notes_forward_until_a_check_accepts(climb):
    trial, calls = climb(
        "loop",
        {"role": "check", "sees": RIGHT, "reply": "VERDICT: ACCEPT"},
        {"role": "check", "reply": "Too large.\nVERDICT: REJECT"},
        {"role": "plan", "sample": 1, "reply": "Count down."},
        {"role": "act", "sample": 1, "reply": WRONG},
        {"role": "act", "sees": "Count down.", "reply": RIGHT},
        {"role": "answer", "reply": OTHER},
    )
    assert [call.role for call in calls] == ["answer", "check", "plan", "act", "check", "plan", "act", "check"]
    assert (trial.outcome, trial.submissions[0].text) == ("answered", RIGHT)
    assert [draft.fate for draft in trial.trace.drafts] == ["discarded", "discarded", "selected"]
    assert trial.waste.calls == 2


def test_an_unusable_check_ends_the_loop_and_keeps_the_answer(climb):
    trial, _ = climb("loop", {"role": "check", "reply": "Hard to say."}, {"reply": WRONG})
    assert (trial.submissions[0].text, trial.trace.checks[0].verdict, trial.cost.calls) == (WRONG, "unusable", 2)


def test_a_revision_with_no_answer_does_not_displace_one(climb):
    trial, _ = climb("loop", {"role": "check", "reply": "VERDICT: REJECT"}, {"role": "answer", "reply": RIGHT})
    assert (trial.submissions[0].text, trial.cost.calls, trial.outcome) == (RIGHT, 11, "at_cap")


def test_a_toml_file_sets_samples_caps_and_prompts_and_is_stored(climb, tmp_path):
    config = tmp_path / "ladder.toml"
    config.write_text('samples = 12\n[caps]\nloop_cycles = 1\n[prompts]\nmarker = "@@"\n')
    trial, calls = climb(
        "think+sample+loop", {"role": "check", "reply": "VERDICT: REJECT"}, {"reply": f"Hm.\n@@ {RIGHT}"}, config=config
    )
    assert (trial.submissions[0].text, trial.cost.calls) == (RIGHT, 12 + 4)
    assert len({call.request for call in calls if call.role == "answer"}) == 12
    assert '"marker": "@@"' in (tmp_path / "run" / "run.json").read_text()


@pytest.mark.parametrize(
    ("toml", "named"),
    [
        ("sample = 3", "sample: no such key"),
        ("samples = ", "not valid TOML"),
        ('[prompts]\ncheck = "Ok?"', r"\$answer"),
    ],
)
def test_a_bad_toml_file_is_named(climb, tmp_path, toml, named):
    (tmp_path / "bad.toml").write_text(toml)
    with pytest.raises(ipm.InputError, match=rf"bad\.toml.*{named}"):
        climb("A0", config=tmp_path / "bad.toml")


def test_a_whole_text_call_is_run_though_the_model_ran_on_to_its_limit(climb):
    call = '<tool_call>{"name": "calculator", "arguments": {"expression": "3 / 3"}}</tool_call>'
    rules = ({"step": 0, "reply": f"{call} Then <tool_call>{{", "finish": "cut_off"}, {"reply": '{"answer": {{tool}}}'})
    trial, _ = climb("tools", *rules, tool_protocol="text")
    assert (trial.submissions[0].text, trial.cost.tool_calls, trial.outcome) == (RIGHT, 1, "answered")


def test_a_later_cycle_is_told_that_the_loop_has_no_tool_calls_left(climb):
    trial, _ = climb(
        "tools+loop",
        {"role": "check", "sees": RIGHT, "reply": "VERDICT: ACCEPT"},
        {"role": "check", "reply": "VERDICT: REJECT"},
        {"role": "act", "sample": 2, "sees": "No tool calls are left", "reply": RIGHT},
        {"role": "act", "tool": CALCULATE},
        {"reply": WRONG},
    )
    assert trial.submissions[0].text == RIGHT
