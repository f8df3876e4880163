import pytest

from ipm.core.rung import RungInfo, added, is_switch, setting


def rung(*on, agent="mine", **levels):
    return RungInfo(name="any", components=on, levels=levels, agent=agent)


@pytest.mark.parametrize(("levels", "found"), [((False, True), True), ((0, 1), False), ((True, False), False)])
def test_only_off_and_then_on_is_a_switch(levels, found):
    assert is_switch(levels) == found


def test_a_level_is_written_as_a_user_would_type_it():
    assert [setting("x", level) for level in (3, 0.5, "low", True)] == ["x=3", "x=0.5", "x=low", "x=true"]


@pytest.mark.parametrize(
    ("below", "above", "found"),
    [
        (rung("a"), rung("a", "b"), ["b"]),
        (rung("a", k=3), rung("a", k=9), ["k=9 over 3"]),
        (rung("a"), rung("b"), None),
        (rung("a"), rung("a"), None),
        (rung(agent=None), rung("a"), None),
    ],
)
def test_what_one_rung_adds_to_another(below, above, found):
    assert added(below, above) == found
