from itertools import chain, groupby

from benchmarks.simulated import run
from ipm.designs.schedule import Order, in_order
from ipm.store.run import RunStore
from tests.paying.support import ONCE, tasks_run
from tests.support.command import ipm
from tests.support.runs import task


def ids(tasks, **order):
    return [each.id for each in chain(*in_order(tasks, Order(**order)))]


def test_every_prefix_of_a_sorted_file_is_a_fair_sample():
    tasks = [task(number) for number in range(2000)]
    top = {each.id for each in tasks[:1000]}
    order = ids(tasks)
    for size in (20, 50, 200, 1000):
        assert abs(len(top.intersection(order[:size])) - size / 2) < 1.5 * size**0.5  # three standard errors


def test_neither_more_tasks_nor_the_files_order_moves_a_task():
    tasks = [task(number) for number in range(60)]
    assert ids(tasks[::-1]) == ids(tasks)
    assert [name for name in ids(tasks) if name in ids(tasks[:20])] == ids(tasks[:20])


def test_a_group_stays_together_even_where_part_of_it_came_first():
    tasks = [task(number, group=f"g{number % 7}") for number in range(28)]
    groups = {each.id: each.group for each in tasks}
    order = ids(tasks, first=(tasks[3].id,), last=(tasks[0].id,))
    assert len(list(groupby(order, groups.get))) == 7
    assert groups[order[0]] == "g3"


def test_a_limit_takes_the_same_fair_sample_as_a_budget_stop(suite, simulated):
    limited = run("steady-1", suite=suite, ladder="A0", limit=30, **ONCE)
    stopped = run("steady-1", suite=suite, ladder="A0", max_calls=30, **ONCE)
    assert set(tasks_run(limited.folder)) == set(tasks_run(stopped.folder))
    assert 8 < sum(int(name[1:]) >= 60 for name in tasks_run(stopped.folder)) < 22


def test_tasks_that_cannot_be_scored_go_last():
    summary = ipm("run", "--ladder", "A0,A1", "--max-calls", 60, "--out", "run", "--json", expect=3).json
    tasks = RunStore.open("run").tasks
    assert {tasks[name].contract.kind for name in tasks_run("run")} == {"json"}
    assert summary["tasks"] == 10
