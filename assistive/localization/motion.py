"""How the wearer moves, from depth alone: turning, speed and the direction of the walk."""

from __future__ import annotations

import math
from collections import deque
from dataclasses import dataclass

import numpy as np

from assistive.geometry.cloud import DepthCloud
from assistive.localization.floor import Floor
from assistive.types.frame import Array

BEARINGS, BEARING_RAD = 144, math.radians(1.25)
"""A scan holds the range to the nearest upright thing at each bearing of the half circle ahead."""
SCAN_RANGE_M = 7.0
KEY_S = 0.3
"""Frames are compared with a scan up to this old: one frame's step is lost in the noise."""
MAX_GAP_S = 0.4
TOP_SPEED_MPS = 2.4
SWAY_RAD = math.radians(6)
"""The chest swings up to this far from the line of the walk. Anything more is a turn."""
SWAY_S = 0.8


@dataclass(frozen=True)
class Motion:
    """The wearer's movement at one frame. None means that the view cannot tell."""

    speed_mps: float | None = None
    """The forward speed."""
    turned_deg: float = 0.0
    """How far the line of the walk turned to the right since the frame before."""
    sway_deg: float = 0.0
    """How far the camera points to the right of the line of the walk."""
    striding: bool | None = None
    """Whether the camera bobs as it does in walking."""
    heading_deg: float = 0.0
    """The sum of `turned_deg` so far, for a detector that does not see every frame."""


class Odometer:
    """Matches each frame's scan to a recent one, over a grid of turns and steps forward."""

    def __init__(self) -> None:
        self._key: tuple[float, Array] | None = None
        self._time = -math.inf
        self._yaw = self._sway = self._heading = 0.0
        self._speed: float | None = None
        self._speed_at = -math.inf
        self._nods: deque[tuple[float, float]] = deque()
        self._strode = False
        self._inverse: Array | None = None

    def update(self, time: float, cloud: DepthCloud | None, floor: Floor) -> Motion:
        elapsed, self._time = time - self._time, time
        if not 0 < elapsed <= MAX_GAP_S:
            self._key, self._yaw, self._sway, self._speed = None, 0.0, 0.0, None
            return Motion(heading_deg=self._heading)
        scan = _scan(cloud, floor) if cloud else np.full(BEARINGS, np.nan, np.float32)
        if self._key is None:
            self._key = time, scan
            return Motion(heading_deg=self._heading)
        half_view_rad = math.atan(cloud.rays[0, -1]) if cloud else 0.0
        age = time - self._key[0]
        yaw, step_m = _match(self._key[1], scan, self._yaw, elapsed, age, half_view_rad)
        swing, self._yaw = yaw - self._yaw, yaw
        sway = max(-SWAY_RAD, min(SWAY_RAD, (self._sway + swing) * math.exp(-elapsed / SWAY_S)))
        turned, self._sway = self._sway + swing - sway, sway
        if step_m is not None and age > 0.6 * KEY_S:
            speed = step_m / age
            share = min(1, elapsed / 0.15)
            self._speed = speed if self._speed is None else self._speed + share * (speed - self._speed)
            self._speed_at = time
        elif time - self._speed_at > 2 * KEY_S:
            self._speed = None
        if age >= KEY_S:
            self._key, self._yaw = (time, scan), 0.0
        self._heading += math.degrees(turned)
        return Motion(
            self._speed, math.degrees(turned), math.degrees(sway), self._striding(time, cloud), self._heading
        )

    def _striding(self, time: float, cloud: DepthCloud | None) -> bool | None:
        """Each stride nods and lifts the camera, which moves all of the ground in inverse depth."""
        before, self._inverse = (
            self._inverse,
            None if cloud is None else 1 / cloud.coarse[len(cloud.coarse) // 2 :: 2],
        )
        if before is None or self._inverse is None or before.shape != self._inverse.shape:
            return None
        change = self._inverse - before
        change = change[np.abs(change) < 0.08]
        if len(change) < 30:
            return None
        self._nods.append((time, (self._nods[-1][1] if self._nods else 0) + float(change.mean())))
        while time - self._nods[0][0] > 0.6:
            self._nods.popleft()
        nods = [nod for _, nod in self._nods]
        # Ground that is far below moves less, so it takes less to keep a stride than to start one.
        self._strode = max(nods) - min(nods) > (0.007 if self._strode else 0.012)
        return self._strode if len(nods) > 2 else None


def _scan(cloud: DepthCloud, floor: Floor) -> Array:
    depth = cloud.coarse[::2]
    right, ahead, up = (floor.axes @ cloud.coarse_rays).reshape(3, *cloud.coarse.shape)[:, ::2] * depth
    # The top of a bed or a table starts wherever the view does, and so would seem to keep its distance.
    steep = up[:-1] - up[1:] > 0.02 * depth[1:]
    right, ahead, up = right[:-1], ahead[:-1], up[:-1] + np.float32(floor.height_m)
    # The wearer's own hands and cane move with the camera, so they are left out.
    lowest = np.maximum(0.1 + floor.tolerance_m(ahead), (1.2 - 0.65 * ahead) * (np.abs(right) < 0.5))
    upright = np.flatnonzero(steep & (up > lowest) & (up < 2.2) & (ahead > 0.3) & (ahead < SCAN_RANGE_M))
    right, ahead = right.take(upright), ahead.take(upright)
    bins = (np.arctan2(right, ahead) / BEARING_RAD + BEARINGS / 2).astype(np.intp)
    ranges = np.sqrt(right * right + ahead * ahead)
    nearest = np.full(BEARINGS, np.inf, np.float32)
    np.minimum.at(nearest, bins, ranges)
    front = ranges < nearest.take(bins) * 1.15
    counts = np.bincount(bins, front, BEARINGS)
    scan = np.where(counts > 0, np.bincount(bins, ranges * front, BEARINGS) / np.maximum(counts, 1), np.nan)
    scan[[0, -1]] = np.nan
    return scan.astype(np.float32)


_TURNS = np.linspace(-1, 1, 13, dtype=np.float32)
_STEPS = np.linspace(-0.2, 1, 10, dtype=np.float32)


def _match(
    before: Array, now: Array, yaw: float, elapsed: float, age: float, half_view_rad: float
) -> tuple[float, float | None]:
    """The turn and the step forward that best carry one scan on to the other."""
    held = np.flatnonzero(before > 0)
    bearing = ((held + 0.5 - BEARINGS / 2) * BEARING_RAD).astype(np.float32)
    right, ahead = before[held] * np.sin(bearing), before[held] * np.cos(bearing)
    turns = yaw + _TURNS * math.radians(2.5 + 55 * elapsed)
    steps = _STEPS * (TOP_SPEED_MPS * age)
    # What a step would carry out of the view must not count against that step.
    stays = np.abs(np.arctan2(right, ahead - steps[-1]) - yaw) < half_view_rad - 0.05
    stays |= np.count_nonzero(stays) < 8
    held, right, ahead = held[stays], right[stays], ahead[stays] - steps[:, None]
    if len(held) < 3:
        return yaw, None
    expected = np.sqrt(right * right + ahead * ahead)
    at = np.arctan2(right, ahead) - turns[:, None, None]
    at = at * np.float32(1 / BEARING_RAD) + np.float32(BEARINGS / 2 - 0.5)
    whole = at.astype(np.intp)
    # Between two bearings on one surface the range is interpolated, which gives a fraction of a degree.
    slope = np.zeros_like(now)
    slope[:-1] = now[1:] - now[:-1]
    square = np.abs(slope) < 0.04 * now
    slope[~(np.abs(slope) < 0.15 * now)] = 0
    rise = slope.take(whole, mode="clip")
    seen = now.take(whole, mode="clip") + rise * (at - np.floor(at))
    # Along a wall met at a glance the range changes fast with bearing, and is known that much less well.
    miss = np.square((seen - expected) / (0.05 + 0.012 * expected * expected + 0.5 * np.abs(rise)))
    cost = np.fmin(miss, 1).sum(axis=2)
    # Where the view hardly tells, as down a bare corridor or between two jambs, the least change wins.
    reluctance = (3 + 0.05 * len(held)) * np.square(_TURNS)[:, None]
    turn, step = divmod(int((cost + reluctance).argmin()), len(steps))
    if cost[turn, step] > 0.5 * len(held):
        return yaw, None
    facing = (
        (miss[turn, step] < 0.3)
        & (np.fmax(miss[turn, 0], miss[turn, -1]) > 1)
        & square.take(whole[turn, step], mode="clip")
    )
    told = np.count_nonzero(facing) >= max(3, 0.15 * len(held))
    return _vertex(turns, cost[:, step], turn), _vertex(steps, cost[turn], step) if told else None


def _vertex(values: Array, cost: Array, best: int) -> float:
    """Where the parabola through the least cost and its neighbours is lowest."""
    if not 0 < best < len(values) - 1:
        return float(values[best])
    before, at, after = cost[best - 1 : best + 2].tolist()
    bend = before - 2 * at + after
    shift = max(-0.5, min(0.5, (before - after) / (2 * bend))) if bend > 0 else 0
    return float(values[best] + shift * (values[1] - values[0]))
