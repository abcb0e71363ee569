"""Builds the solids of articulated objects: pedestrians and the wearer's cane."""

import math
from itertools import pairwise

import numpy as np

from assistive.simulator.render import Solid, make_rotation
from assistive.simulator.trajectory import Pose
from assistive.simulator.world import Box, Person

CANE_RGB = (240, 240, 240)
STRIDE_M, LEG_SWING_DEG = 1.4, 20
"""The length of two steps of an adult, and the amplitude of the leg's swing about the hip."""


def make_cane(pose: Pose, sweep: float) -> Solid:
    """Return a 1.4 m cane from the hand at waist height to a tip that sweeps the shoulder width."""
    hand, tip = np.array([0.08, 0.3, 0.92]), np.array([0.4 * sweep, 1.35, 0.02])
    right, ahead, up = tip - hand
    x, y, z = (pose.x, pose.y, pose.z) + make_rotation(pose.heading_deg) @ (hand + tip) / 2
    yaw_deg = pose.heading_deg + math.degrees(math.atan2(right, ahead))
    slope_deg = math.degrees(math.atan2(up, math.hypot(right, ahead)))
    size = (0.022, math.hypot(right, ahead, up), 0.022)
    return Solid.from_box(
        Box(at=(x, y, z), size=size, yaw_deg=yaw_deg, slope_deg=slope_deg, colour=CANE_RGB, texture=0)
    )


def make_person(person: Person, time: float) -> list[Solid]:
    """Return the torso, the head and the two legs of `person` at `time`."""
    (x, y), yaw_deg, travelled_m = person.path[0], 0.0, 0.0
    target_m = max(0, time - person.start_s) * person.speed_mps
    for (x0, y0), (x1, y1) in pairwise(person.path):
        length_m, yaw = math.hypot(x1 - x0, y1 - y0), math.atan2(x1 - x0, y1 - y0)
        step_m = min(length_m, target_m - travelled_m)
        x, y, yaw_deg = x0 + step_m * math.sin(yaw), y0 + step_m * math.cos(yaw), math.degrees(yaw)
        travelled_m += step_m
        if step_m < length_m:
            break
    scale, body = person.height_m / 1.75, make_rotation(yaw_deg)
    swing_deg = LEG_SWING_DEG * math.sin(2 * math.pi * travelled_m / STRIDE_M)
    # Each part hangs from a joint: (offset to the right, joint height, size, swing), for a 1.75 m body.
    parts = [(0.0, 1.5, (0.46, 0.25, 0.65), 0.0), (0.0, 1.75, (0.17, 0.2, 0.25), 0.0)]
    parts += [(0.1 * side, 0.87, (0.15, 0.15, 0.87), side * swing_deg) for side in (-1, 1)]
    solids = []
    for right_m, joint_m, (width_m, length_m, height_m), slope_deg in parts:
        hanging = make_rotation(yaw_deg, slope_deg)[:, 2] * height_m
        at = (x, y, person.ground_m) + scale * (body @ (right_m, 0, joint_m) - hanging)
        size = (scale * width_m, scale * length_m, scale * height_m)
        box = Box(at=tuple(at), size=size, yaw_deg=yaw_deg, slope_deg=slope_deg, colour=person.colour)
        solids.append(Solid.from_box(box))
    return solids
