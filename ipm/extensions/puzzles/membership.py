"""What Bongard-LOGO and KANDY share: labelled examples, and a yes or no for each query."""

from collections.abc import Sequence
from itertools import zip_longest
from typing import TypeVar

from ipm.authoring.draft import object_contract
from ipm.scoring.references import Expected, FieldsKey

T = TypeVar("T")

QUALITY = "1 if the answer, yes or no, is right, else 0."
CONTRACT = object_contract({"answer": {"type": "string", "enum": ["yes", "no"]}})


def key_for(member: bool) -> FieldsKey:
    return FieldsKey(fields={"answer": Expected(value="yes" if member else "no")})


def alternated(positives: Sequence[T], negatives: Sequence[T]) -> list[T]:
    """Interleave the two sides, so that the first N examples are as balanced as N allows."""
    return [example for pair in zip_longest(positives, negatives) for example in pair if example is not None]
