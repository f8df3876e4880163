"""The time to import and self-test 100,000 rows, against that for 10,000. Linear time gives a ratio near 10.

python benchmarks/importing.py [ROWS]
"""

import csv
import gc
import sys
import tempfile
import time
from pathlib import Path

from ipm.api.packs import import_pack

GROWTH = 10
WORST_RATIO = 12


def seconds(rows: int) -> float:
    """CPU time, so that a busy machine gives much the same."""
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder) / "tasks.csv"
        with source.open("w", newline="") as file:
            csv.writer(file).writerows([["question", "answer"], *([f"What is {n} + 7?", n + 7] for n in range(rows))])
        began = time.process_time()
        made = import_pack(source, "timed", Path(folder) / "suite")
        taken = time.process_time() - began
    if not made.selftest.ok or made.tasks != rows:
        sys.exit("The import did not pass its self-test")
    return taken


def main() -> None:
    rows = int(sys.argv[1]) if len(sys.argv) > 1 else 100_000
    gc.set_threshold(50_000, 20, 20)  # as the command does
    seconds(100)  # loads what is loaded once, which would flatter the ratio
    few, many = seconds(rows // GROWTH), seconds(rows)
    print(f"{rows // GROWTH:,} rows {few:.1f} s, {rows:,} rows {many:.1f} s, ratio {many / few:.1f}")
    sys.exit(many / few > WORST_RATIO)


if __name__ == "__main__":
    main()
