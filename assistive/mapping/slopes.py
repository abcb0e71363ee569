"""Knows a flight with no floor before it, as when the guide starts on the stairs.

Such a flight is a fine plane, and with no history it passes for a floor under a camera tilted otherwise.
"""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Literal

import numpy as np

from assistive.geometry.cloud import BLURRED, DepthCloud
from assistive.localization.floor import Floor
from assistive.mapping.change import LevelChange
from assistive.types.frame import Array

STAIR_DEG = 31
STEEPEST_MOUNT_DEG = 36
HIGHEST_MOUNT_M = 1.7
UNSEEN_EDGE_M = 1.0
"""An edge that was never in view is somewhere in the two metres under it."""


def flight_underfoot(cloud: DepthCloud, floor: Floor, noise: float) -> tuple[LevelChange, Floor] | None:
    """The flight, and the camera's likely pose over the floor at its start."""
    plane = floor if floor.seen else _loose_plane(cloud)
    if (
        plane is not None
        and not floor.seen
        and plane.height_m > HIGHEST_MOUNT_M + 0.25
        and 0 <= plane.pitch_deg < 35
    ):
        pose = replace(plane, height_m=floor.height_m, seen=False, doubt=0.1)
        depth_m = plane.height_m - floor.height_m
        return LevelChange("drop", UNSEEN_EDGE_M, height_m=depth_m, confidence=0.75, beyond_view=True), pose
    falls_away = plane is not None and noise <= BLURRED and plane.pitch_deg < -5
    if falls_away or ((not floor.seen or noise > BLURRED) and _below_any_floor(cloud)):
        pose = Floor(floor.height_m, 18, doubt=0.17)
        return LevelChange(
            "down", UNSEEN_EDGE_M, height_m=1, slope=0.6, confidence=0.7, beyond_view=True
        ), pose
    if plane is None:
        return None
    too_steep = floor.seen and noise > BLURRED and floor.pitch_deg > STEEPEST_MOUNT_DEG
    if not (too_steep or _ribbed(cloud, plane)):
        return None
    rising = plane.pitch_deg > 8
    tilt = math.radians(STAIR_DEG)
    pitch_deg = plane.pitch_deg + (-STAIR_DEG if rising else STAIR_DEG)
    pose = Floor(min(plane.height_m / math.cos(tilt), 1.5), pitch_deg, plane.roll_deg, doubt=0.17)
    right, ahead, _ = pose.axes @ cloud.readings
    path = ahead[(np.abs(right) < 0.3) & (np.abs(plane.axes[2] @ cloud.readings + plane.height_m) < 0.2)]
    if len(path) < 5:
        return None
    nearest_m = max(0.0, float(np.percentile(path, 2)))
    way: Literal["up", "down"] = "up" if rising else "down"
    change = LevelChange(way, nearest_m, 0, 1, math.tan(tilt), confidence=0.75, beyond_view=True)
    return change, pose


def _below_any_floor(cloud: DepthCloud) -> bool:
    """Whether the foot of the picture sees further than a level camera on the highest mount could."""
    x, y, _ = cloud.rays
    foot = np.flatnonzero((np.abs(x) < 0.13) & (y > max(0.1, 0.68 * y[-1])))
    beyond = cloud.depth.take(foot) * y.take(foot)
    readings = np.count_nonzero(beyond > 0)
    return bool(readings > 0.45 * len(foot) and np.count_nonzero(beyond > HIGHEST_MOUNT_M) > readings / 2)


def _loose_plane(cloud: DepthCloud) -> Floor | None:
    """The plane that nearly all of the path keeps within a step of, unless it stands like a wall."""
    points = cloud.readings.compress((np.abs(cloud.readings[0]) < 0.25) & (cloud.readings[2] < 5), axis=1)
    if points.shape[1] < 100:
        return None
    near = points
    for _ in range(2):
        middle = near.mean(axis=1)
        down = np.linalg.eigh(np.cov(near))[1][:, 0]
        down *= np.sign(down @ middle)
        near = points.compress(np.abs(down @ points - down @ middle) < 0.12, axis=1)
        if near.shape[1] < 0.8 * points.shape[1]:
            return None
    plane = Floor.under(down, float(down @ middle))
    return plane if -35 < plane.pitch_deg < 68 and abs(plane.roll_deg) < 30 else None


def _ribbed(cloud: DepthCloud, plane: Floor) -> bool:
    """Whether the plane's relief runs in ribs across the path. Noise and gravel have no grain."""
    depth = cloud.depth[::2]
    right, ahead, up = (plane.axes @ cloud.rays).reshape(3, *cloud.depth.shape)[:, ::2] * depth
    on = (np.abs(up + plane.height_m) < 0.15) & (np.abs(right) < 0.6) & (ahead < 3)
    relief = np.where(on, up, np.float32("nan"))
    rows = np.flatnonzero(on.any(axis=1))
    if np.count_nonzero(on) < 400 or np.ptp(ahead[on]) < 1:
        return False
    # A ruler two thirds of a step long rocks on ribs wherever it is laid. The foot of a wall is one place.
    lag = round(10 / float(np.median(depth[on]))) or 1
    middle = rows[len(rows) // 2]
    halves = _bend(relief[: middle + lag], lag), _bend(relief[max(0, middle - lag) :], lag)
    along_m = _bend(relief, lag)
    return min(halves) > 0.025 and along_m > 0.045 and along_m > 1.4 * (_bend(relief.T, lag) or math.inf)


def _bend(relief: Array, lag: int) -> float:
    bends = np.abs(relief[2 * lag :] + relief[: -2 * lag] - 2 * relief[lag:-lag])
    bends = bends[bends >= 0]
    return float(np.partition(bends, len(bends) // 2)[len(bends) // 2]) if len(bends) > 50 else 0.0
