"""Real parts that a test may need. Without one it skips, unless IPM_TEST_REQUIRE names it: then it fails."""

import os
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


def lacking(part, why):
    """docs/development.md lists the parts."""
    if part in os.environ.get("IPM_TEST_REQUIRE", "").split(","):
        pytest.fail(f"{part} is required here: {why}")
    pytest.skip(why)


def public_data(name):
    path = Path(os.environ.get("IPM_TEST_DATA", ROOT.parent / "shared" / "data")) / name
    if not path.exists():
        pytest.skip(f"the public data set {name} is absent; set IPM_TEST_DATA to the folder that holds it")
    return path
