"""Many unusable answers are named in the verdict itself."""

import pytest

from ipm import open_run
from ipm.report.sections import run_report
from ipm.tasks.suite import PackInfo
from tests.support.runs import Played, write_run

WORDS = "The weather is lovely"


def spoilt(folder, played, count=4, **options):
    """Of 40 tasks, A1 spoils some."""
    return open_run(
        write_run(folder, lambda n, rung, *_: played if rung == "A1" and n < count else 0, 40, **options).folder
    )


def verdict(run):
    return " ".join(run_report(run.summary()).opening.findings)


@pytest.mark.parametrize(
    ("played", "said", "cure"),
    [
        (Played(0, text=" "), "were empty, as on T000.", "chat template"),
        (Played(0, text="", reply={"reasoning": "It is 4."}), "reasoning field", "reasoning parser"),
        (
            Played(0, text="", reply={"text": "4. FINAL:"}),
            'the model replied, as on T000: "4. FINAL:"',
            "agent returns",
        ),
        (Played(0, text="", outcome="empty"), "were empty", "chat template"),
        (Played(0, text="", outcome="only_reasoning"), "reasoning field", "reasoning parser"),
        (Played(0, text=WORDS, readable=False), f'unreadable, as on T000: "{WORDS}"', "form of answer"),
        (Played(0, text="", outcome="refused", reason="I won't."), 'refused, as on T000: "I won\'t."', "reword"),
        (Played(0, text="", outcome="filtered"), "content filter", "filter"),
        (Played(0, text="x" * 99 + " and so", outcome="cut_off"), 'x and so"', "--max-tokens from 2048"),
        (Played(0, outcome="cut_off", reason="repetition"), "repeating", "won't help"),
        (Played(0, text="", outcome="bad_tool_call"), "tool call", "--tool-protocol text"),
    ],
)
def test_each_kind_has_an_example_and_a_cure(tmp_path, played, said, cure):
    run = spoilt(tmp_path / "run", played)
    assert all(words in verdict(run) for words in ("10% of A1's trials", said, cure))
    assert "easier tasks" not in str(run.summary())


def test_five_percent_is_tolerated_and_hard_tasks_are_called_hard(tmp_path):
    run = spoilt(tmp_path / "run", Played(0, text=""), count=2)
    assert run.summary()["faults"] == []
    assert "Try easier tasks" in run.summary()["warnings"][0]["message"]


def test_kinds_count_together(tmp_path):
    kinds = [Played(0, text=""), Played(0, text=""), Played(0, outcome="cut_off")]
    run = open_run(write_run(tmp_path / "run", lambda n, *_: kinds[n] if n < 3 else 1, 40).folder)
    assert "8% of A0's trials gave no usable answer; 2 of the 3 were empty" in verdict(run)
    assert "on A1 too" in verdict(run)


def test_no_reply_is_quoted_from_a_sealed_pack_or_in_a_public_export(tmp_path):
    played = Played(0, text=WORDS, readable=False)
    sealed = spoilt(tmp_path / "sealed", played, info={"pack": PackInfo(name="sums", sealed=True)})
    texts = [str(sealed.summary()), sealed.write_report().read_text(encoding="utf-8")]
    run = spoilt(tmp_path / "open", played)
    for form in ("md", "json", "html"):
        run.export(tmp_path / f"public.{form}", public=True)
        texts.append((tmp_path / f"public.{form}").read_text(encoding="utf-8"))
    assert all("unreadable" in text and WORDS not in text for text in texts)
    assert WORDS in verdict(run)
