import functools

from ipm.authoring.generators import Recipe, generate_pack

CYCLE = 150  # tasks that hold each generator once at each level


@functools.cache
def sample(version=2):
    """Version 2: each generator once at each level. Version 1: four times at each difficulty."""
    return generate_pack(7, 180 if version == 1 else CYCLE, Recipe.read(version=version)).items


def drawn(generator):
    items = [item for item in (*sample(1)[:90], *sample()) if item.task.tags["generator"] == generator]
    assert len(items) == 16
    return items
