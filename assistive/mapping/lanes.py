"""The ground's side view along the three narrow lanes that the feet will use."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from assistive.types.frame import Array

LANE_M = 0.18
"""Narrow enough that a flight met at 45 degrees still shows its treads."""
_BIN_RAD, _BINS, _STEEPEST_RAD = 0.009, 256, 1.4
_FAR_M = 16


@dataclass(frozen=True, eq=False)
class Lane:
    """One sample per half degree of the view, from the feet outwards and upwards."""

    right_m: float
    camera_m: float
    ahead: Array
    up: Array
    error: Array
    """The standard deviation of `up`."""
    stray: Array
    """And of `ahead`."""

    def __len__(self) -> int:
        return len(self.ahead)

    def only(self, which: Array | slice) -> Lane:
        return Lane(
            self.right_m,
            self.camera_m,
            self.ahead[which],
            self.up[which],
            self.error[which],
            self.stray[which],
        )

    def crossing(self, level_m: float) -> Array:
        """How far ahead each sample's ray passes through this level."""
        return self.ahead * (self.camera_m - level_m) / np.maximum(self.camera_m - self.up, 1e-3)


def side_views(points: Array, camera_m: float, noise: float) -> list[Lane]:
    """Points are grouped by the angle of their ray, which noise does not change. Each gives its median."""
    right, ahead, up = points
    fall = camera_m - up
    # What lies under the floor belongs to the lane in which its ray went through the floor.
    lane = right * (camera_m / LANE_M) / np.maximum(fall, camera_m) + 1.5
    keep = np.flatnonzero((lane >= 0) & (lane < 3) & (ahead > 0.3))
    ahead, angle = ahead.take(keep), np.arctan2(fall.take(keep), ahead.take(keep))
    bins = np.minimum(np.abs(_STEEPEST_RAD - angle) * (1 / _BIN_RAD), _BINS - 1)
    group = lane.take(keep).astype(np.intp) * _BINS + bins.astype(np.intp)
    counts = np.bincount(group, minlength=3 * _BINS)
    held = np.flatnonzero(counts > 1)
    ordered = np.sort(group.astype(np.float32) * _FAR_M + ahead)
    ahead = ordered.take((counts.cumsum() - (counts + 1) // 2).take(held)) - (held * _FAR_M).astype(
        np.float32
    )
    fall = ahead * np.tan(np.bincount(group, angle, 3 * _BINS).take(held) / counts.take(held)).astype(
        np.float32
    )
    # A median of neighbouring readings keeps most of their noise, because they err together.
    share = np.float32(0.7 * noise) * np.hypot(ahead, fall)
    columns = ahead, camera_m - fall, share * np.abs(fall), share * ahead
    ends = held.searchsorted(np.arange(4) * _BINS).tolist()
    return [Lane((i - 1) * LANE_M, camera_m, *(c[ends[i] : ends[i + 1]] for c in columns)) for i in range(3)]
