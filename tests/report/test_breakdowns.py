"""Scores by tag."""

import pytest

from ipm import open_run
from ipm.report.markdown import markdown
from tests.support.puzzles import draft_of, write_kandy
from tests.support.runs import task, write_run


@pytest.mark.parametrize("unfinished", [None, "00"])
def test_backward_performance_is_the_end_less_when_taught_over_the_lessons_with_both(tmp_path, unfinished):
    real = [item.task for item in draft_of(write_kandy(tmp_path / "kandy", tasks=5), "kandy").items][::-1]
    assert any(each.tags.get("measured") == "in between" for each in real)

    def play(number, *_):
        """Of the four earlier lessons, only 03 is lost."""
        lesson, at_the_end = real[number].tags["task"], real[number].tags.get("measured") == "at the end"
        return None if at_the_end and lesson == unfinished else not (at_the_end and lesson == "03")

    tasks = [task(number, group=each.group, tags=each.tags) for number, each in enumerate(real)]
    summary = open_run(write_run(tmp_path / "run", play, tasks, "A0").folder).summary()
    [found] = summary["breakdowns"]["tag_contrasts"]
    lost = 1 / 3 if unfinished else 1 / 4
    assert (found["from"], found["to"], found["delta"]["mean"]) == ("when taught", "at the end", pytest.approx(-lost))
    assert f"| -{lost:.3f} [" in markdown(summary).split("### Backward performance")[1]
