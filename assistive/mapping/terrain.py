"""Follows a change of level from first sight, through the time it is under the view, to the landing."""

from __future__ import annotations

import math
from collections import deque
from dataclasses import dataclass, replace
from statistics import median

import numpy as np

from assistive.localization.floor import Floor
from assistive.localization.motion import Motion
from assistive.mapping.change import LevelChange
from assistive.mapping.lanes import Lane
from assistive.mapping.risers import likeliest_riser
from assistive.types.frame import Array

SLIDE_M = 0.9
"""An edge last seen this near the foot of the view has slid under it, and has not just been missed."""
SETTLE_S = 0.25
LANDING_S = 0.6
VOID_M = 0.4


@dataclass(frozen=True)
class Terrain:
    """The lie of the path."""

    change: LevelChange | None = None
    """The level change in the path, if there is one."""
    expected: LevelChange | None = None
    """The change of a moment ago, when this frame missed it."""
    landing: bool = False
    """True for a moment, as the wearer comes to the end of a flight."""


class TerrainFollower:
    """An edge under the view is still there for as long as the nearest ground in view is on the other level.

    That holds however long the wearer waits, and ends just when they step on to that level or turn away.
    """

    def __init__(self) -> None:
        self._edge: LevelChange | None = None
        self._left: LevelChange | None = None
        self._seen_at = self._known_at = self._landed_at = -math.inf
        """When the edge was last in view, and last known to be ahead."""
        self._sightings: deque[LevelChange] = deque(maxlen=15)
        self._holes: deque[bool] = deque(maxlen=9)
        self._count = 0
        self._stand_m = 0.0
        """The camera's height over the wearer's own level."""
        self._gap_m = self._widest_m = self._turned_deg = 0.0

    def edge(self, time: float) -> LevelChange | None:
        """The change of level that the floor fit must keep off."""
        if self._edge is None and time - self._known_at < 1.5:
            return self._left
        sure = self._edge is not None and (self._edge.way == "up" or self._count > 1)
        return self._edge if sure and time - self._known_at < 1.5 else None

    def update(
        self, time: float, seen: LevelChange | None, lanes: list[Lane], floor: Floor, motion: Motion
    ) -> Terrain:
        nearest = _nearest_ground(lanes)
        if seen is not None and seen.way != "up":
            self._holes.append(seen.hole)
            seen = replace(seen, hole=2 * sum(self._holes) > len(self._holes) and not seen.slope)
        self._turned_deg += motion.turned_deg
        if (
            self._edge is not None
            and nearest is not None
            and self._under_view(self._edge, lanes, nearest, floor, seen)
        ):
            self._known_at = time
            if (
                seen
                and seen.way == "down"
                and self._edge.way == "drop"
                and self._gap_m > self._widest_m - 0.1
            ):
                self._edge = replace(seen, distance_m=self._edge.distance_m, whole=False)
            self._edge = replace(self._edge, distance_m=nearest[0], beyond_view=True)
            return Terrain(self._edge)
        if self._edge is not None and self._edge.beyond_view and self._widest_m:
            # A landing between flights is too short for a floor fit, but the next flight shows beyond it.
            onward = seen is not None and nearest is not None and seen.distance_m > nearest[0] + 0.4
            deep = self._edge.way == "drop" and self._edge.height_m > 0.3
            plain = onward or (floor.seen and seen is None and not deep)
            if time - self._known_at < (SETTLE_S if plain else 1.0):
                return Terrain(self._edge)
            if (
                (floor.seen or onward)
                and min(self._widest_m + 0.06, self._edge.height_m) > 0.25
                and self._gap_m < 0.3
                and abs(self._turned_deg) < 50
            ):
                self._landed_at = time
            self._left, self._edge, seen = self._edge, None, None
        if seen is not None and not seen.hole:
            seen = self._sighted(time, seen, nearest, floor)
        elif seen is not None or time - self._known_at > 1:
            self._edge = None
        # The last steps of a flight may still lie between the wearer and its landing.
        expected = self._left if time - self._known_at < 1.8 else None
        if seen is None and self._edge is not None:
            expected = replace(self._edge, distance_m=self._edge.distance_m - 1.5 * (time - self._known_at))
            if self._count > 2 and time - self._known_at < 0.25 and not expected.beyond_view:
                seen = replace(expected, distance_m=max(0, self._edge.distance_m - (time - self._known_at)))
        return Terrain(seen, expected, time - self._landed_at < LANDING_S)

    def _under_view(
        self,
        edge: LevelChange,
        lanes: list[Lane],
        nearest: tuple[float, float],
        floor: Floor,
        seen: LevelChange | None,
    ) -> bool:
        ahead_m, up_m = nearest
        sign, feet_m = 1 if edge.way == "up" else -1, floor.height_m - self._stand_m
        gap_m = sign * (up_m - feet_m)
        if self._widest_m and edge.slope:
            # The tread at the foot of the view may be the one that the wearer is stepping on to.
            further = np.sort(sign * (lanes[1].up - feet_m)[np.abs(lanes[1].ahead - ahead_m - 0.6) < 0.2])
            gap_m = max(gap_m, float(further[1]) - 0.04) if len(further) > 1 else gap_m
        doubt_m = 0 if floor.seen or self._widest_m else floor.doubt * ahead_m
        if edge.beyond_view and not self._widest_m:  # The wearer's own level was never seen.
            return False
        if (
            edge.distance_m > ahead_m + SLIDE_M
            or self._count < 2
            or gap_m < min(0.075 + 0.7 * doubt_m, 0.6 * edge.height_m)
        ):
            return False
        # Beyond a kerb that the wearer has yet to climb, a fall is news.
        if seen is not None and seen.way != "up" and edge.way == "up" and floor.seen:
            return False
        self._gap_m, self._widest_m = gap_m, max(self._widest_m, gap_m)
        return True

    def _sighted(
        self, time: float, seen: LevelChange, nearest: tuple[float, float] | None, floor: Floor
    ) -> LevelChange:
        """The change as its last few sightings agree on it."""
        edge, self._left = self._edge, None
        if (
            edge is None
            or (seen.way == "up") != (edge.way == "up")
            or abs(seen.distance_m - edge.distance_m) > 1.5
        ):
            self._sightings.clear()
            self._count = 0
            self._stand_m, self._widest_m = floor.height_m, 0.0
        self._count += 1
        if floor.seen or not self._sightings:  # A remembered tilt is too rough to measure by.
            self._sightings.append(seen)
        if nearest is not None and floor.seen and seen.distance_m > nearest[0] + 0.4:
            self._stand_m += min(1, (time - self._seen_at) / 0.4) * (
                floor.height_m - nearest[1] - self._stand_m
            )
        flights = [change for change in self._sightings if change.slope] or [seen] * bool(seen.slope)
        if not flights and edge is not None and edge.way == "down" and seen.way == "drop":
            flights = [edge, edge]
        if flights and (len(flights) > 1 or seen.slope):
            ends = [change.height_m for change in flights if change.whole]
            evidence = [change.evidence for change in flights if change.evidence is not None]
            total = np.sum(evidence, axis=0) / max(1, len(evidence)) ** 0.7
            whole = len(ends) > len(flights) / 3
            seen = replace(
                flights[-1],
                distance_m=seen.distance_m,
                right_m=seen.right_m,
                riser_m=likeliest_riser(total, median(ends) if whole else None),
                height_m=median(ends) if whole else max(change.height_m for change in flights),
                whole=whole,
            )
        elif seen.way == "up":
            seen = replace(
                seen,
                riser_m=median(change.height_m for change in self._sightings if not change.slope)
                if not flights
                else seen.height_m,
            )
        self._edge, self._seen_at, self._known_at, self._turned_deg = seen, time, time, 0.0
        return seen


def one_level(readings: Array, floor: Floor, edge: LevelChange) -> Array:
    """The readings on one side of an edge. Given both, a plane would lean to join them, or climb a flight."""
    if edge.beyond_view:
        return readings
    right, ahead, _ = floor.axes @ readings
    margin = 0.2 + 0.7 * np.abs(right)
    own = ahead < edge.distance_m - margin
    deep = np.count_nonzero(own & (np.abs(right) < 0.3)) > 60 and edge.distance_m > ahead.min() + 0.9
    return readings.compress(
        own if deep or edge.height_m > 0.25 else ahead > edge.distance_m + margin, axis=1
    )


def void(lanes: list[Lane], floor: Floor) -> LevelChange | None:
    """A drop with no edge in view, as when the wearer turns to face it. The pose must be a remembered one."""
    nearest = _nearest_ground(lanes)
    if nearest is None or nearest[1] > -VOID_M - floor.doubt * nearest[0]:
        return None
    ahead_m, up_m = nearest
    edge_m = ahead_m * floor.height_m / (floor.height_m - up_m)
    return LevelChange("drop", edge_m, height_m=-up_m, confidence=0.7, beyond_view=True)


def _nearest_ground(lanes: list[Lane]) -> tuple[float, float] | None:
    """How far ahead and how high the lowest part of the view is."""
    ahead = np.sort(np.concatenate([lane.ahead[:5] for lane in lanes]))
    up = np.sort(np.concatenate([lane.up[:5] for lane in lanes]))
    return (float(ahead[len(ahead) // 2]), float(up[len(up) // 2])) if len(up) > 4 else None
