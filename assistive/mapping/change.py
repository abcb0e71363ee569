"""A change of level along the path."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal

from assistive.types.frame import Array

RANGE_M = 4.6
LEAST_M = 0.06
"""Half the smallest drop that must be told, and more than a threshold or a mat."""
TALLEST_STEP_M = 0.225
WINDOW = 5
"""Samples averaged on each side of an edge."""


@dataclass(frozen=True)
class LevelChange:
    """Where the ground stops being level with the wearer's feet."""

    way: Literal["drop", "down", "up"]
    """A "drop" may be stairs down whose treads do not show yet."""
    distance_m: float
    """The distance ahead to its edge."""
    right_m: float = 0.0
    """The lateral offset of its edge. Positive is right."""
    height_m: float = 0.0
    """How far up or down it is seen to go."""
    slope: float = 0.0
    """Of a flight, in metres per metre ahead. 0 for a single step or a drop."""
    riser_m: float | None = None
    """The height of one step, if it was measured."""
    whole: bool = False
    """Whether the far end is seen, so that `height_m` is all of it."""
    hole: bool = False
    """Whether the floor goes on beyond it."""
    confidence: float = 0.9
    """From 0 to 1."""
    beyond_view: bool = False
    """Whether its edge is below the view, and so nearer than `distance_m`."""
    slack_m: float = 0.0
    """The length of the stretch without readings in which the edge lies."""
    base_m: float = 0.0
    """The height of the ground just before it."""
    evidence: Array | None = field(default=None, compare=False, repr=False)
    """This frame's support for each height of riser."""

    @property
    def steps(self) -> int | None:
        """The count, when the whole flight is seen."""
        if not (self.whole and self.riser_m):
            return None
        return max(2, round(self.height_m / self.riser_m)) if self.slope else 1
