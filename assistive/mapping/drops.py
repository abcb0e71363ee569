"""Finds where one lane goes down: a kerb, a platform's edge, a hole or stairs."""

from __future__ import annotations

from dataclasses import replace

import cv2
import numpy as np

from assistive.mapping.change import LEAST_M, RANGE_M, WINDOW, LevelChange
from assistive.mapping.flights import fit_flight
from assistive.mapping.lanes import Lane
from assistive.types.frame import Array

GRAZING = 3.8
"""Beyond this many camera heights, a glossy floor mirrors too well for an edge to be trusted."""


def fall(lane: Lane, up: Array, ground: Array, sigmas: float) -> LevelChange | None:
    """Against the place where each ray meets the floor, an edge is a sudden step and a ramp a slow slide."""
    edge = _edge(lane, up, np.flatnonzero(ground), sigmas)
    if edge is None:
        return None
    last, first, base_m = edge
    crossing = lane.crossing(base_m)
    slack_m = float(crossing[first] - crossing[last])
    edge_m = float(crossing[last]) + min(0.3, slack_m / 2)
    if edge_m > min(RANGE_M, GRAZING * lane.camera_m):
        return None
    level = up[first:] > base_m - 0.03 - lane.error[first:]
    back = np.flatnonzero(level[:-1] & level[1:] & (lane.ahead[first:-1] > edge_m))
    end = first + int(back[0]) if len(back) else len(up)
    depth_m = base_m - float(np.median(up[first : min(max(end, first + 1), first + WINDOW)]))
    if len(back) and end > first:
        rim_m = float(crossing[end])
        floor_again = (
            np.count_nonzero(np.abs(up[end : end + WINDOW] - base_m) < 0.04 + 2 * lane.error[end]) > 3
        )
        # A real hole ends at its far side. What seems to lie on under the floor is mirrored in it.
        if floor_again and float(np.median(lane.ahead[first:end])) > 1.05 * rim_m + 0.15:
            return fall(
                lane, up, ground & ((np.arange(len(up)) < first) | (np.arange(len(up)) >= end)), sigmas
            )
        if rim_m - edge_m < 0.2:
            return None
        if rim_m - edge_m < 1.5:
            return LevelChange(
                "drop", edge_m, lane.right_m, depth_m, hole=True, slack_m=slack_m, base_m=base_m
            )
    flight = fit_flight(lane.only(slice(first, end)), edge_m, base_m, -1)
    return replace(
        flight or LevelChange("drop", edge_m, lane.right_m, depth_m), slack_m=slack_m, base_m=base_m
    )


def _edge(lane: Lane, smooth: Array, at: Array, sigmas: float) -> tuple[int, int, float] | None:
    """Among these samples: the last on the floor, the first below it, and the floor's height there."""
    if len(at) < WINDOW + 2 or (np.maximum.accumulate(smooth[at]) - smooth[at]).max() < LEAST_M:
        return None
    up, crossing, error = smooth[at], lane.crossing(0)[at], lane.error[at][:-3]
    # Entry i compares the samples up to i with those after it.
    both = cv2.copyMakeBorder(np.stack([up, crossing]), 0, 0, WINDOW - 1, WINDOW - 3, cv2.BORDER_REPLICATE)
    means = cv2.blur(both, (WINDOW, 1), anchor=(0, 0))
    before, after = means[:, : len(error)], means[:, WINDOW : WINDOW + len(error)]
    fallen = before[0] - after[0]
    steep = fallen > np.maximum(LEAST_M, sigmas * error) + 0.09 * (after[1] - before[1])
    steep &= (np.abs(before[0]) < 0.1 + 0.07 * before[1]) & (np.maximum(up[2:-1], up[3:]) < before[0] - 0.04)
    if not steep.any():
        return None
    start = int(steep.argmax())
    floor = up[max(0, start - 2 * WINDOW) : start + 1]
    base_m = float(np.median(floor[-WINDOW - 2 :]))
    if np.median(np.abs(floor - base_m)) > 0.02 + 1.5 * error[start]:
        return None
    low = up[start + 1 :] < base_m - min(
        0.5 * float(fallen[start : start + WINDOW].max()), 0.04 + 2 * error[start]
    )
    lasting = low[:-1] & low[1:]
    first = start + 1 + int(lasting.argmax())
    return (int(at[first - 1]), int(at[first]), base_m) if lasting[:WINDOW].any() else None
