"""The closed family of transformations. A rule from an earlier entry makes the first attempt."""

from ipm.extensions.symbolic.families import cells, counting, growing, moving, panels, picking, stamping, symmetry
from ipm.extensions.symbolic.rules import Family

FAMILIES: dict[str, Family] = {
    "scale": growing.scale,
    "mosaic": growing.mosaic,
    "fractal": growing.fractal,
    "frame": growing.frame,
    "continue": symmetry.continue_pattern,
    "repair": symmetry.repair,
    "complete": symmetry.complete,
    "combine": panels.combine,
    "summarise": panels.summarise,
    "pick": picking.pick,
    "window": picking.window,
    "slide": moving.slide,
    "shift": moving.shift,
    "turn each": moving.turn_each,
    "repaint": cells.repaint,
    "stamp": stamping.stamp,
    "count": counting.count,
    "classify": counting.classify,
}
