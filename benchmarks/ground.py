"""Drops and stairs on simulated walks. Usage: python benchmarks/ground.py [WALKS [FIRST_SEED]]"""

import math
import sys
from multiprocessing import Pool

import numpy as np

import scenes
from assistive import Engine, load_profile
from assistive.simulator import Box, Flight, simulate

KINDS = ("kerb down", "platform", "manhole", "stairs down", "stairs up", "kerb up")


def make_ground_walk(seed):
    """Return a walk up to the edge and, for stairs and kerbs, on to the next level."""
    rng = np.random.default_rng([2, seed])
    name, uniform = KINDS[seed % len(KINDS)], rng.uniform
    y, yaw = uniform(5, 6.5), uniform(-35, 35) * (rng.random() < 0.5)
    sin, cos = math.sin(math.radians(yaw)), math.cos(math.radians(yaw))
    steps = int(rng.integers(3, 13)) if "stairs" in name else 1
    riser = {"kerb down": uniform(0.12, 0.2), "platform": uniform(0.4, 1.3)}.get(name, uniform(0.1, 0.18))
    riser *= 1 if "up" in name else -1
    flight = Flight(
        at=(0, y, 0),
        steps=steps,
        riser_m=riser,
        going_m=uniform(0.25, 0.34),
        width_m=14,
        landing_m=9,
        yaw_deg=yaw,
    )
    boxes, flights = (
        [Box(at=(-6 * sin, y - 6 * cos, -4), size=(14, 12, 4), yaw_deg=yaw, ground=True)],
        [flight],
    )
    if name == "manhole":
        size, x, yaw, flights = uniform(0.55, 0.9), uniform(-0.2, 0.2), 0, []
        boxes = [
            scenes.make_level_ground(y - 12, 0, 12),
            scenes.make_level_ground(y + size, 0, 9),
            scenes.make_level_ground(y, -2, size),
        ]
        boxes += [Box(at=(x + s * (3 + size / 2), y + size / 2, -4), size=(6, size, 4)) for s in (-1, 1)]
    if not yaw and rng.random() < 0.5:
        boxes += scenes.make_walls(rng, 16)
    speed = uniform(0.6, 1.4)
    length = y - 0.6 if name in ("platform", "manhole") else y + steps * flight.going_m / cos + 1.5
    walk = scenes.make_random_walk(rng, boxes, length / speed, speed, floor=False, flights=flights)
    # The nearest part of an oblique edge is at the side of the feet's path.
    return walk, name, y - 0.18 * abs(math.tan(math.radians(yaw))), flight


def evaluate_approach(seed):
    walk, name, y, flight = make_ground_walk(seed)
    engine = Engine(load_profile(scenes.DEPTH_ONLY), "obstacle")
    alerts = [(alert, y - pose.y) for frame, pose in simulate(walk) for alert in engine.step(frame).alerts]
    edge_alerts = [
        (alert.finding, remaining_m) for alert, remaining_m in alerts if alert.cue.kind in ("drop", "stairs")
    ]
    stairs = [finding.details for finding, _ in edge_alerts if finding.kind == "stairs"]
    risers = [abs(d["riser_m"] - abs(flight.riser_m)) for d in stairs if "riser_m" in d]
    counts = [abs(d["steps"] - flight.steps) for d in stairs if "steps" in d]
    checks = {"told at 1.8 m or more": bool(edge_alerts) and edge_alerts[0][1] >= 1.8}
    checks["right direction"] = all((f.state == "up") == ("up" in name) for f, _ in edge_alerts)
    checks["nothing else told"] = all(alert.cue.kind in ("drop", "stairs", "landing") for alert, _ in alerts)
    if edge_alerts:
        checks["edge within 15 cm"] = abs(edge_alerts[0][0].distance_m - edge_alerts[0][1]) <= 0.15
    if risers:
        checks["riser within 2 cm"] = max(risers) <= 0.02
    if counts:
        checks["count within one"] = max(counts) <= 1
    if "stairs" in name or "up" in name:
        checks[f"{name}: named once"] = len(stairs) == 1
        checks[f"{name}: counted"] = bool(counts)
    else:
        checks["a drop is not called stairs"] = not stairs
    checks["quiet past the edge"] = all(
        remaining_m > 0 or alert.cue.kind == "landing" for alert, remaining_m in alerts
    )
    checks["one landing per flight"] = sum(a.cue.kind == "landing" for a, _ in alerts) == ("stairs" in name)
    return checks


def main(count=600, first=0):
    with Pool() as pool:
        results = dict(enumerate(pool.map(evaluate_approach, range(first, first + count), 4), first))
    for check in sorted({check for checks in results.values() for check in checks}):
        seeds = [seed for seed, checks in results.items() if check in checks]
        failed = [seed for seed in seeds if not results[seed][check]]
        print(f"{check}: {len(seeds) - len(failed)} of {len(seeds)}. Not in seeds {failed[:20]}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
