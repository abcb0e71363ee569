"""Swing, angle and clear width on simulated doors. Usage: python benchmarks/door_geometry.py [DOORS]

The doorway's true box, jittered like a head's, replaces the network's.
"""

import math
import sys
from pathlib import Path

import numpy as np

import scenes
from assistive import Engine, load_profile
from assistive.simulator import Box, simulate
from assistive_plugins.door.leaf import fit_doorway


def fit_random_door(seed):
    """Fit one simulated door. The wall's yaw is within 30 degrees, and 25% of doors are in a corner."""
    rng = np.random.default_rng([3, seed])
    uniform, side = rng.uniform, rng.choice([-1, 1])
    width, yaw, x, y = uniform(0.7, 1.0), uniform(-30, 30), uniform(-0.3, 0.3), uniform(1.6, 3)
    angle = rng.choice([-1, 0, 1]) * uniform(20, 95)
    sin, cos = math.sin(math.radians(yaw)), math.cos(math.radians(yaw))

    def to_world(along, behind, z=0):
        return x + along * cos + behind * sin, y - along * sin + behind * cos, z

    angle_rad = math.radians(angle)
    boxes = [Box(at=to_world(s * (2 + width / 2), 0.05), size=(4, 0.1, 3), yaw_deg=yaw) for s in (-1, 1)]
    boxes += [
        Box(at=to_world(0, 0.05, 2.05), size=(width, 0.1, 1), yaw_deg=yaw),
        Box(at=to_world(0, 3), size=(20, 0.1, 3), yaw_deg=yaw),
    ]
    leaf = to_world(side * width / 2 * (math.cos(angle_rad) - 1), 0.02 - width / 2 * math.sin(angle_rad))
    boxes.append(Box(at=leaf, size=(width, 0.04, 2.04), yaw_deg=yaw + side * angle))
    if rng.random() < 0.25:
        boxes.append(Box(at=to_world(width / 2 + 0.3, -0.5), size=(0.1, 1, 3), yaw_deg=yaw))
    walk = scenes.make_random_walk(rng, boxes, 0.01, 0, sway=0, cane=False, tilt_deg=uniform(0, 20))
    scene = (
        Engine(load_profile(Path(__file__).with_name("obstacles-only.toml")))
        .step(next(simulate(walk))[0])
        .scene
    )
    corners = [scene.project(*to_world(s * (width / 2 + uniform(0, 0.12)), 0, 1)) for s in (-1, 1)]
    fit = fit_doorway(scene, (max(0, corners[0][0]), 0.1, min(1, corners[1][0]), 0.9), math.hypot(x, y))
    return fit, angle, width * math.sin(min(math.pi / 2, abs(angle_rad))), "left" if side > 0 else "right"


def main(door_count=600):
    doors = [fit_random_door(seed) for seed in range(door_count)]
    fitted = [row for row in doors if row[0] is not None]
    closed = [(fit.width_m is None, angle == 0) for fit, angle, _, _ in fitted]
    leaves = [row for row in fitted if row[1] and row[0].angle_deg is not None]
    accuracy = np.mean([predicted == truth for predicted, truth in closed])
    print(f"{len(fitted)} of {door_count} judged; shut or not right in {accuracy:.1%}")
    print(f"a leaf is found at {len(leaves)} of the {sum(not truth for _, truth in closed)} that stand open")
    print(f"swing right: {np.mean([fit.angle_deg * angle > 0 for fit, angle, _, _ in leaves]):.1%}")
    print(f"side of the gap right: {np.mean([fit.hinge == hinge for fit, _, _, hinge in leaves]):.1%}")
    for title, errors in {
        "angle, degrees": [abs(fit.angle_deg - angle) for fit, angle, _, _ in leaves],
        "clear width, cm": [100 * abs(fit.clear_width_m - clear_m) for fit, _, clear_m, _ in leaves],
    }.items():
        print(f"error of {title}: median {np.median(errors):.1f}, 90% within {np.percentile(errors, 90):.1f}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
