"""The scripted players' quality over 20 seeds, and the CPU time of building a lab with its hidden answer."""

import time
from statistics import fmean

from ipm.extensions.lab.bench import Bench, LabBudget
from ipm.extensions.lab.planting import draw_worlds
from ipm.extensions.lab.players import PLAYERS
from ipm.extensions.lab.score import score

labs, seconds = [], []
for seed in range(20):
    started = time.process_time()
    labs.append(draw_worlds(seed, 0))
    seconds.append(time.process_time() - started)
print(f"Building a lab: {fmean(seconds):.2f} CPU s on average, {max(seconds):.2f} at most")

for budget in (LabBudget(), LabBudget(cell_updates=20_000), LabBudget(proposals=20, cell_updates=20_000)):
    cells = []
    for name, play in PLAYERS.items():
        qualities = []
        for lab in labs:
            play(bench := Bench(list(lab), budget))
            qualities.append(score(bench, list(lab.values()), "blackbox")["quality"])
        cells.append(f"{name} {fmean(qualities):.2f} ({min(qualities):.2f} to {max(qualities):.2f})")
    print(f"{budget.proposals} proposals, {budget.cell_updates:,} cell updates: {', '.join(cells)}")
