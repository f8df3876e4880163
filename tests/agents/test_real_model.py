"""The default prompts, on a real small model that can call tools."""

import csv
import random

import pytest

import ipm

WORDINGS = (
    "What is {a} times {b}?",
    "A ferry carries {b} people on each trip. How many people does it carry in {a} trips?",
    "An orchard has {b} rows of {a} trees. How many trees is that?",
    "A printer turns out {a} pages a day. After {b} days, how many pages has it printed?",
)


@pytest.mark.slow
def test_tools_confirm_a_gain_on_long_products(ollama, tmp_path):
    dice = random.Random(1)
    with (tmp_path / "sums.csv").open("w", newline="") as file:
        rows = csv.writer(file)
        rows.writerow(["question", "answer"])
        for wording in WORDINGS * 4:
            a, b = dice.randint(1000, 9999), dice.randint(100, 999)
            rows.writerow([wording.format(a=a, b=b), a * b])
    options = {"ladder": "A0,tools", "k": 1, "dev": True, "max_tokens": 128, "out": tmp_path / "run"}
    summary = ipm.run_ladder(ollama.model, base_url=ollama.url, data=tmp_path / "sums.csv", **options).summary()
    [step] = summary["steps"]
    assert (step["tasks"], step["verdict"], summary["synthetic"]) == (16, "improves", False)
