"""Certified results as a Lean module, so that a second, independent program can check the lab's verdicts."""

import re
import shutil
import subprocess
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Literal

from ipm.extensions.lab.bench import Bench
from ipm.extensions.lab.laws import flux
from ipm.extensions.lab.worlds import World
from ipm.files import hash_value, replacing
from ipm.tasks.suite import CANARY_PREFIX

Status = Literal["checked", "rejected", "unchecked"]

_SECONDS = 600
_FALSE_CLAIM = re.compile(r"\.lean:\d+:\d+: error.*decide", re.I)

_DEFINITIONS = """\
def rule (k : Nat) (table : List Nat) (a b c : Nat) : Nat := table.getD ((a * k + b) * k + c) 0

/-- On every window of four cells, the density of the middle pair changes by what flows in less what flows out. -/
def balanced (k : Nat) (table : List Nat) (f J : List Int) : Bool :=
  (List.range k).all fun a => (List.range k).all fun b => (List.range k).all fun c => (List.range k).all fun d =>
    f.getD (rule k table a b c * k + rule k table b c d) 0 - f.getD (b * k + c) 0
      == J.getD ((a * k + b) * k + c) 0 - J.getD ((b * k + c) * k + d) 0

/-- One step of the cells that have both their neighbours. -/
def step (k : Nat) (table : List Nat) : List Nat → List Nat
  | [] => []
  | a :: rest =>
    match rest with
    | b :: c :: _ => rule k table a b c :: step k table rest
    | _ => []

def steps (k : Nat) (table : List Nat) : Nat → List Nat → List Nat
  | 0, row => row
  | n + 1, row => steps k table n (step k table row)

def padded (q left right : Nat) (cells : List Nat) : List Nat :=
  List.replicate left q ++ cells ++ List.replicate right q

/-- `q` is a background, and after `p` steps the cells are back, moved right by `left - p`. -/
def travels (k : Nat) (table : List Nat) (q : Nat) (cells : List Nat) (p left : Nat) : Bool :=
  rule k table q q q == q
    && steps k table p (padded q (2 * p) (2 * p) cells) == padded q left (2 * p - left) cells
"""


def module(worlds: Sequence[World], benches: Iterable[Bench]) -> str:
    """One theorem for each distinct result. Only numbers go into the text, so no reply or pack can write Lean."""
    claims: dict[str, None] = {}
    for bench in benches:
        for number, density in bench.laws:
            world = worlds[number]
            claims[f"balanced {world.states} world{number} {density} {flux(world, density)}"] = None
        for number, (background, cells, period, shift) in bench.structures:
            moves = f"{background} {_numbers(cells)} {period} {period + shift}"
            claims[f"travels {worlds[number].states} world{number} {moves}"] = None
    tables = [f"def world{number} : List Nat := {_numbers(world.table)}" for number, world in enumerate(worlds)]
    theorems = (f"theorem result{n} : {claim} = true := by decide +kernel" for n, claim in enumerate(claims, 1))
    heading = f"-- {CANARY_PREFIX}{hash_value(tables)[:32]}\n-- This file holds a lab's tables. Keep it private.\n"
    return "\n".join([heading, _DEFINITIONS, *tables, "", *theorems, ""])


def write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as file:
        file.write(text.encode())


def check(path: Path) -> Status:
    """Have Lean check a module. One that is absent, broken, too old or too slow has checked nothing."""
    if not (lean := shutil.which("lean")):
        return "unchecked"
    try:
        done = subprocess.run(
            [lean, str(path.resolve())], stdin=subprocess.DEVNULL, capture_output=True, timeout=_SECONDS
        )
    except (OSError, subprocess.TimeoutExpired):
        return "unchecked"
    if done.returncode == 0:
        return "checked"
    return "rejected" if _FALSE_CLAIM.search(done.stdout.decode(errors="replace")) else "unchecked"


def _numbers(digits: str) -> list[int]:
    return list(map(int, digits))
