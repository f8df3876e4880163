import functools

from ipm.authoring.generators import generate_pack

CYCLE = 150  # tasks that hold each generator once at each level


@functools.cache
def sample(seed=7, size=CYCLE):
    return generate_pack(seed, size).items


def drawn(generator):
    """Its tasks at every level, and six more of another seed."""
    items = [item for item in (*sample(9, 90), *sample()) if item.task.tags["generator"] == generator]
    assert len(items) == 16
    return items
