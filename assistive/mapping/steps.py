"""Finds the first change of level along the path, from what its three lanes agree on."""

from __future__ import annotations

from dataclasses import replace
from statistics import median

import cv2
import numpy as np

from assistive.geometry.cloud import BLURRED
from assistive.mapping.change import LEAST_M, RANGE_M, WINDOW, LevelChange
from assistive.mapping.drops import fall
from assistive.mapping.grid import RAMP_SLOPE
from assistive.mapping.lanes import Lane
from assistive.mapping.risers import CLEAR_RISERS, riser_evidence
from assistive.mapping.rises import kerb, rising_flight
from assistive.types.frame import Array

SIGMAS = 2.6
"""How far past its noise an edge must stand. A blurred camera errs in large patches, and needs more."""


def first_change(
    lanes: list[Lane], points: Array, noise: float, top_slope: float, alone: bool
) -> LevelChange | None:
    """`top_slope` is the rise per metre of the view's upper edge, above which a flight may go on unseen.

    A frame that stands `alone` has no others to bear it out, and needs more proof.
    """
    blurred = noise > BLURRED
    sigmas = SIGMAS + 1.6 * alone + 2 * blurred
    found = [change for lane in lanes if (change := _in_lane(lane, sigmas, top_slope))]
    falls = [change for change in found if change.way != "up"]
    if len(falls) < 3:  # Down to the floor from the top of something is no drop.
        falls = [
            change for change in falls if change.height_m - change.base_m > 0.05 and change.base_m < 0.09
        ]
    if len(falls) == 1 and falls[0].distance_m > 2.6 and falls[0].height_m < 0.3:
        falls = []  # Far off, the brow of a ramp looks like this in one noisy lane or another.
    flights = [change for change in found if change.way == "up" and change.slope]
    kerbs = [] if blurred or len(flights) > 1 else _kerbs(lanes)
    changes = []
    # One foot is enough to fall, but a step up that does not span the path is a thing lying on it.
    if len(falls) > 2 * blurred:
        down = [change for change in falls if change.slope]
        drop = LevelChange("drop", 0, 0, max(c.height_m for c in falls), hole=all(c.hole for c in falls))
        changes.append(_placed(_joined(down, points, noise, lanes) if len(down) > 1 else drop, falls))
    if len(flights) > 1:
        flight = _joined(flights, points, noise, lanes)
        # A short or narrow slope with no treads to be seen is a chair's back or a heap.
        stepped = flight.evidence is not None and flight.evidence.max() > CLEAR_RISERS
        if flight.height_m > (0.3 * (not stepped) if len(flights) == 3 else 0.55 if stepped else 0.7):
            changes.append(_placed(flight, flights))
    elif len(kerbs) == 3 and np.ptp([change.height_m for change in kerbs]) < 0.07:
        height_m = median(change.height_m for change in kerbs)
        changes.append(_placed(replace(kerbs[0], height_m=height_m, riser_m=height_m), kerbs))
    return min(changes, key=lambda change: change.distance_m, default=None)


def _kerbs(lanes: list[Lane]) -> list[LevelChange]:
    """A kerb spans every lane, so the search ends at the first without one."""
    found = []
    for lane in lanes:
        if (step := kerb(lane, SIGMAS)) is None:
            break
        found.append(step)
    return found


def _joined(flights: list[LevelChange], points: Array, noise: float, lanes: list[Lane]) -> LevelChange:
    tallest = max(flights, key=lambda change: change.height_m)
    ends = [
        change.height_m for change in flights if change.whole and change.height_m > tallest.height_m - 0.15
    ]
    edge_m, slope = median(c.distance_m for c in flights), median(c.slope for c in flights)
    sign = 1 if tallest.way == "up" else -1
    evidence = riser_evidence(points, edge_m, sign * slope, tallest.height_m, noise, lanes[0].camera_m)
    height_m = median(ends or [tallest.height_m])
    return replace(
        tallest, distance_m=edge_m, slope=slope, height_m=height_m, whole=len(ends) > 1, evidence=evidence
    )


def _placed(change: LevelChange, parts: list[LevelChange]) -> LevelChange:
    """At the nearest part of an edge that may run aslant."""
    tightest_m = min(part.slack_m for part in parts)
    distances = [part.distance_m for part in parts if part.slack_m < tightest_m + 0.15]
    nearest_m = min(distances)
    if len(distances) > 1:  # The least of several noisy figures is too near.
        nearest_m = max(nearest_m, median(distances) - min(0.14, abs(distances[0] - distances[-1]) / 2))
    right_m = sum(part.right_m for part in parts) / len(parts)
    return replace(
        change, distance_m=nearest_m, right_m=right_m, confidence=(0.5, 0.75, 0.95)[len(parts) - 1]
    )


def _in_lane(lane: Lane, sigmas: float, top_slope: float) -> LevelChange | None:
    if len(lane) < 2 * WINDOW:
        return None
    up = cv2.medianBlur(lane.up[None], 3)[0]
    near = lane.crossing(0) < RANGE_M + 0.5
    if not (np.abs(up) > 0.03 + lane.error)[near | (lane.ahead < RANGE_M)].any():
        return None
    margin = sigmas * lane.error
    # The highest that walkable ground can be: level with the feet at first, and then no steeper than a ramp.
    run = RAMP_SLOPE * lane.ahead
    lowest = -0.03 - (run - run[0]) - margin
    ceiling = np.minimum(np.minimum.accumulate(np.maximum(up, lowest) - run), 0.03 - 0.7 * run[0]) + run
    above = up > ceiling + LEAST_M + margin
    fell = fall(lane, up, near & ~above, sigmas)
    rise = None
    feet = np.flatnonzero(above[:-2] & above[1:-1] & above[2:] & (lane.ahead[:-2] < RANGE_M))
    # What starts well above the ground is the cane or a rope, and the flight may be behind it.
    feet = feet[(up[feet] < 0.35) & (lane.ahead[feet] > lane.ahead[np.maximum(feet - 1, 0)] - 0.3)]
    for foot in feet[np.diff(feet, prepend=-9) > 2][:2].tolist():
        if rise is None and (fell is None or lane.ahead[foot] < fell.distance_m):
            rise = rising_flight(lane, up, foot, top_slope)
    return rise or fell
