"""The ground ahead, seen from above."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from assistive.types.frame import Array

CELL_M = 0.1
LANES, ROWS = 10, 50
STAIR_SLOPE = 1.0
RAMP_SLOPE = 0.11
"""Ramps rise up to 1 in 12, and a floor fit adds a little."""


@dataclass(frozen=True, eq=False)
class HeightGrid:
    """Square cells over the metre-wide strip ahead: a row per CELL_M of distance, a lane per column."""

    low: Array
    """The height of the lowest surface in each cell. NaN where there was no reading."""
    count: Array
    """The number of points in each cell."""

    @classmethod
    def from_points(cls, right: Array, ahead: Array, up: Array) -> HeightGrid:
        """Build the grid from points in the wearer's axes, in metres."""
        lane = (right * (0.999 / CELL_M) + LANES / 2).astype(np.int32)
        cell = (np.minimum(np.abs(ahead) * (1 / CELL_M), ROWS - 1).astype(np.int32) * LANES + lane).astype(
            np.intp
        )
        low = np.full(ROWS * LANES, np.nan, np.float32)
        np.fmin.at(low, cell, up)
        return cls(low.reshape(ROWS, LANES), np.bincount(cell, minlength=ROWS * LANES).reshape(ROWS, LANES))

    def ground_at(self, ahead_m: Array, on_stairs: bool = False) -> Array:
        """The height that the wearer's feet reach by walking, which climbs ramps only unless `on_stairs`."""
        ground = self._stair_ground if on_stairs else self._ramp_ground
        return ground.take((ahead_m * (1 / CELL_M)).astype(np.intp), mode="clip")

    @cached_property
    def _levels(self) -> Array:
        lows = np.sort(self.low[:, 2:-2], axis=1)
        return lows[np.arange(ROWS), (lows == lows).sum(axis=1) // 2]

    @cached_property
    def _ramp_ground(self) -> Array:
        if not (self._levels > 0.02).any():
            return np.zeros(ROWS, np.float32)
        ground, height, reach = [], 0.0, 0.0
        for row, level in enumerate(self._levels.tolist()):
            # Far off, samples land rows apart, and a ramp has risen in between.
            reach = min(reach + RAMP_SLOPE * CELL_M, 0.012 + 0.001 * row)
            if level == level:
                height, reach = max(0, min(level, height + reach)), 0.0
            ground.append(height)
        return np.array(ground, np.float32)

    @cached_property
    def _stair_ground(self) -> Array:
        run = np.arange(ROWS, dtype=np.float32) * (STAIR_SLOPE * CELL_M)
        climb = np.fmin.accumulate(np.fmin(self._levels - run, 0.3)) + run
        seen = np.maximum.accumulate(np.where(self._levels == self._levels, np.arange(ROWS), 0))
        return np.maximum(climb[seen], 0)
