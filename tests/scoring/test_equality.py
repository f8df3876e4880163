import pytest

from ipm.scoring.equality import same_field, same_result


@pytest.mark.parametrize(
    ("given", "expected", "same"),
    [
        (0.1, 0.1, True),
        (0.30000000000000004, 0.3, False),
        (10**22, 1e22, True),
        (2**64 + 1, float(2**64), False),
        ("1,250", 1250, True),
        (True, 1, False),
        (1, True, False),
        (0, None, False),
        (7, "007", False),
        (7, "7", True),
        ("STRASSE", "Straße", True),
        ([1, 2], [2, 1], False),
        ([[1, "2"]], [[1, 2]], True),
        ([1], 1, False),
        ({"A": 1}, {"a": 1}, True),
        ({"a": 1, "b": 2}, {"a": 1}, False),
        ({"a": 1, "A": 2}, {"A": 1, "a": 2}, False),
    ],
)
def test_fields(given, expected, same):
    assert same_field(given, expected) is same


def test_a_tolerance_is_absolute_and_includes_its_edge():
    assert [same_field(value, 0.3, 0.1) for value in (0.19, 0.2, 0.4, 0.41)] == [False, True, True, False]


def test_an_unordered_list_still_counts_repeats_and_keeps_inner_order():
    assert same_field([2, "b", 1], ["B", 1, 2], unordered=True)
    assert same_field([1.5, 0.5], [1, 2], 0.5, unordered=True)
    assert not same_field([1, 1, 2], [1, 2, 2], unordered=True)
    assert not same_field([[2, 1]], [[1, 2]], unordered=True)


@pytest.mark.parametrize(
    ("given", "expected", "same"),
    [
        (3, 3.0, True),
        (3.0, 3, True),
        (3.0000000001, 3, False),
        (3.0000000001, 3.0, True),
        (3.00000001, 3.0, False),
        (1e-10, 0.0, True),
        (10**400, 1.0, False),
        (float("nan"), 0.0, False),
        (1, True, False),
        ([True], [1], False),
        ({"a": (1, 2)}, {"a": [1, 2]}, True),
        ({1, 2}, [1, 2], False),
        ("A", "a", False),
        ("1", 1, False),
        (b"a", "a", False),
    ],
)
def test_results(given, expected, same):
    assert same_result(given, expected) is same
