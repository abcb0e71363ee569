"""Randomised simulated walks, each drawn from its seed."""

import math
from pathlib import Path

import numpy as np

from assistive.simulator import Box, Leg, Sensor, Walk

DEPTH_ONLY = Path(__file__).with_name("depth-only.toml")


def make_random_walk(rng, boxes, seconds, speed_mps, **overrides):
    """Return a walk with a random supported mount and random D435 noise."""
    width, height = (240, 424) if rng.random() < 0.5 else (424, 240)
    sensor = Sensor(
        width=width,
        height=height,
        holes=rng.uniform(0.05, 0.6),
        noise=rng.uniform(0.003, 0.009),
        specks=rng.uniform(0, 10),
    )
    parameters = {
        "legs": [Leg(seconds=seconds, speed_mps=speed_mps)],
        "boxes": boxes,
        "sensor": sensor,
        "mount_m": rng.uniform(1.0, 1.7),
        "tilt_deg": rng.uniform(0, 30),
        "sway": rng.uniform(0.5, 1.25),
        "cane": bool(rng.random() < 0.5),
        "seed": int(rng.integers(2**31)),
    }
    return Walk(**parameters | overrides)


def make_walls(rng, length_m):
    left, right = rng.uniform(0.6, 1.5, 2)
    return [Box(at=(x, length_m / 2, -3), size=(0.1, length_m + 4, 7)) for x in (-left - 0.05, right + 0.05)]


def make_obstacle(name, rng, y):
    """Return the obstacle `name` with its near face `y` metres ahead, and its expected state."""
    x, uniform = rng.uniform(-0.2, 0.2), rng.uniform
    state, bottom, size = {
        "pole": ("body", 0, (0.05, 0.05, uniform(1, 2.5))),
        "rope": ("body", uniform(0.7, 1.2), (4, 0.02, 0.02)),
        "door edge": ("body", 0, (0.04, 0.8, 2.0)),
        "table top": ("body", 0.72, (1.2, 0.8, 0.03)),
        "box": ("low", 0, (0.25, 0.25, 0.25)),
        "sign": ("head", uniform(1.45, 1.7), (0.7, 0.04, 0.4)),
        "wall": ("body", 0, (6, 0.1, 3)),
    }[name]
    return Box(at=(x, y + size[1] / 2, bottom), size=size), state


def make_ramp(y, z, length_m, slope):
    """Return a ramp that starts at `y` and height `z`."""
    angle = math.atan(slope)
    at = (0, y + length_m / 2 + 0.2 * math.sin(angle), z + length_m * slope / 2 - 0.2 * math.cos(angle))
    return Box(at=at, size=(12, length_m / math.cos(angle), 0.2), slope_deg=math.degrees(angle), ground=True)


def make_level_ground(y, z, length_m):
    return Box(at=(0, y + length_m / 2, z - 4), size=(12, length_m, 4), ground=True)


def make_clear_walk(seed, seconds=30):
    """Return a hazard-free walk with corridor walls, bins beside the path, high signs, doorways and ramps."""
    rng = np.random.default_rng([1, seed])
    speed = rng.uniform(0.6, 1.6)
    length = speed * seconds + 14
    boxes = make_walls(rng, length) if rng.random() < 0.6 else []
    boxes.append(make_level_ground(-2, 0, 6))
    y, z = 4.0, 0.0
    while y < length:
        if rng.random() < 0.25:
            run, slope = rng.uniform(2, 6), rng.choice([-1, 1]) * rng.uniform(1 / 20, 1 / 12)
            boxes.append(make_ramp(y, z, run, slope))
            y, z = y + run, z + run * slope
        run, side = rng.uniform(4, 7), rng.choice([-1, 1])
        boxes.append(make_level_ground(y, z, run))
        middle = y + run / 2
        boxes += [
            [Box(at=(side * rng.uniform(0.7, 1.0), middle, z), size=(0.4, 0.4, 0.9))],
            [Box(at=(0, middle, z + rng.uniform(2.05, 2.4)), size=(1.5, 0.05, 0.4))],
            [Box(at=(x, middle, z), size=(2, 0.12, 2.6)) for x in (-1.45, 1.45)]
            + [Box(at=(0, middle, z + 2.05), size=(0.9, 0.12, 0.55))],
        ][rng.integers(3)]
        y += run
    return make_random_walk(rng, boxes, seconds, speed, floor=False)
