import json
from contextlib import suppress

import numpy
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ipm.workspaces.standard import is_standard_module
from ipm.workspaces.values import _AS_LISTS, _AS_TEXTS, TooLarge, decode, encode

ATOMS = st.one_of(
    *(st.none(), st.booleans(), st.integers(), st.integers(2**62, 2**200), st.floats(allow_nan=False), st.text()),
    *(st.binary(), st.complex_numbers(allow_nan=False), st.fractions(), st.decimals(allow_nan=False), st.dates()),
)
KEYS = ATOMS | st.tuples(ATOMS, ATOMS) | st.frozensets(ATOMS, max_size=2)
VALUES = st.recursive(
    KEYS | st.sets(ATOMS, max_size=3),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=2),
    max_leaves=4,
)
TAGS = [*_AS_LISTS, *_AS_TEXTS, "opaque"]
TAGGED = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text("0123456789abe-:", max_size=8),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.sampled_from([*TAGS, "x"]), inner, max_size=2),
)


def crossed(value):
    return decode(json.loads(json.dumps(encode(value))))


@given(VALUES)
def test_a_value_survives(value):
    assert crossed(value) == value
    assert type(crossed(value)) is type(value)


@given(st.sampled_from(TAGS), TAGGED)
def test_any_json_decodes_to_something_comparable_or_is_a_value_error(tag, content):
    with suppress(ValueError):
        assert decode({tag: content}) != "no value equals this"


@pytest.mark.parametrize(
    "data",
    [
        json.loads("[" * 200 + "]" * 200),
        {"set": [{"int": hex(n * (2**61 - 1))} for n in range(20_000)]},
        {"dict": [part for n in range(20_000) for part in ({"int": hex(n * (2**61 - 1))}, 0)]},
        {"decimal": "1e999999999"},
        {"fraction": [{"int": "f" * 10**6}, 7]},
    ],
    ids=["depth", "colliding set", "colliding dict", "exponent", "fraction"],
)
def test_values_that_would_stall_the_host_are_refused(data):
    with pytest.raises(TooLarge):
        decode(data)


def test_a_large_honest_set_crosses():
    assert crossed(set(range(-50_000, 50_000))) == set(range(-50_000, 50_000))


def test_numpy_results_cross_as_plain_values():
    result = [numpy.int64(3), numpy.float32(0.5), numpy.float64(1), numpy.bool_(True), numpy.eye(1)]
    assert repr(crossed(result)) == "[3, 0.5, 1.0, True, [[1.0]]]"


def test_standard_modules_are_told_from_the_rest():
    names = ["ssl", "_ctypes", "ctypes.util", "numpy", "winreg", "ctypes.nothing", "os./etc", "os..", "json.Decoder"]
    assert list(filter(is_standard_module, names)) == ["ssl", "_ctypes", "ctypes.util"]
