"""Fits a flight of stairs to one lane."""

from __future__ import annotations

import numpy as np

from assistive.mapping.change import TALLEST_STEP_M, LevelChange
from assistive.mapping.lanes import Lane

SLOPES = np.linspace(0.28, 0.91, 15, dtype=np.float32)[:, None]


def fit_flight(lane: Lane, edge_m: float, base_m: float, sign: int) -> LevelChange | None:
    """The longest run of samples from an edge on that keeps within a step of one slope."""
    if len(lane) < 4:
        return None
    along, height = lane.ahead - edge_m, sign * (lane.up - base_m)
    off = np.abs(height - SLOPES * (along + 0.14))
    # Noise moves a point along its ray, which is across a rising flight and along a falling one.
    out = off > 0.04 + 0.15 * SLOPES + (2.5 * SLOPES * lane.stray + lane.error if sign > 0 else lane.error)
    ended = out.copy()
    ended[:, :-2] &= out[:, 1:-1] & out[:, 2:]
    within = ~(np.logical_or.accumulate(ended, axis=1) | out)
    best = int((within * np.maximum(0.2, 1.5 - off / 0.15)).sum(axis=1).argmax())
    run = np.flatnonzero(within[best])
    if len(run) < 4:
        return None
    height_m = float(np.sort(height[run])[-2])
    # A landing in view gives the height exactly. One above the camera shows only as the end of the slope.
    past = slice(int(run[-1]) + 1, int(run[-1]) + 9)
    landing = height[past][np.abs(height[past] - height_m) < 0.12 + lane.error[past]]
    if len(landing) > 1:
        height_m = float(np.median(landing))
    between = np.count_nonzero((height[run] > 0.05) & (height[run] < height_m - 0.08))
    if height_m < TALLEST_STEP_M + 0.01 or np.ptp(along[run]) < 0.25 or between < 2:
        return None
    # The hidden stretch under a platform's edge would fit a slope too, but a flight starts at its edge.
    if height[run].min() > 0.3 or np.corrcoef(along[run], height[run])[0, 1] < 0.7:
        return None
    overhead = sign > 0 and base_m + height_m > lane.camera_m - 0.45 and lane.ahead[run[-1]] < 8
    whole, slope = bool(len(landing) > 1 or overhead), float(SLOPES[best, 0])
    return LevelChange("up" if sign > 0 else "down", edge_m, lane.right_m, height_m, slope, whole=whole)
