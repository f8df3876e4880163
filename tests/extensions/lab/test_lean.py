import shutil

import pytest

from ipm.extensions.lab import lean
from ipm.extensions.lab.bench import LabBudget
from ipm.extensions.lab.laws import is_law
from ipm.extensions.lab.score import judged
from tests.support.labs import everything, worlds_of
from tests.support.needs import lacking


def bench_of(proposals):
    return judged(list(worlds_of()), LabBudget(), proposals)


def test_each_distinct_certified_result_is_one_theorem_and_no_lean_checks_nothing(tmp_path, monkeypatch):
    benches = [bench_of([*everything()[:4], {"kind": "law"}]), bench_of(everything()[2:6] * 2)]
    text = lean.module(benches[0].worlds, benches)
    assert text.count("theorem ") == 6 and text.startswith("-- IPM-PRIVATE-") and "import" not in text
    lean.write(tmp_path / "Lab.lean", text)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert lean.check(tmp_path / "Lab.lean") == "unchecked"


@pytest.mark.slow
@pytest.mark.parametrize("spoilt", [None, "law", "structure"])
def test_lean_accepts_a_module_and_rejects_one_false_claim(tmp_path, spoilt):
    if not shutil.which("lean"):
        lacking("lean", "Lean 4 is not installed")
    bench = bench_of(everything()[:12] if spoilt else everything())
    if spoilt == "law":
        world, law = bench.laws[0]
        near = ([value + (place == changed) for place, value in enumerate(law)] for changed in range(len(law)))
        bench.laws[0] = (world, next(density for density in near if not is_law(bench.worlds[world], density)))
    elif spoilt:
        world, found = bench.structures[0]
        bench.structures[0] = (world, found._replace(shift=found.shift + (-1 if found.shift > 0 else 1)))
    lean.write(tmp_path / "Lab.lean", lean.module(bench.worlds, [bench]))
    assert lean.check(tmp_path / "Lab.lean") == ("rejected" if spoilt else "checked")
