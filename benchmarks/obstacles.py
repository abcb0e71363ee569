"""Misses and false alerts on simulated walks. Usage: python benchmarks/obstacles.py [WALKS [FIRST_SEED]]"""

import math
import sys
from collections import Counter
from multiprocessing import Pool

import numpy as np

import scenes
from assistive import Engine, load_profile
from assistive.simulator import simulate

HAZARDS = ("pole", "rope", "door edge", "table top", "box", "sign", "wall")


def make_hazard_walk(seed, speed_mps=None):
    rng = np.random.default_rng([0, seed])
    name, y = HAZARDS[seed % len(HAZARDS)], rng.uniform(5, 6.5)
    box, state = scenes.make_obstacle(name, rng, y)
    walls = scenes.make_walls(rng, 12) if rng.random() < 0.5 else []
    speed_mps = speed_mps or rng.uniform(0.3, 2.0)
    return scenes.make_random_walk(rng, [box, *walls], (y - 1) / speed_mps, speed_mps), name, state, y


def is_in_view(walk, y):
    """Return whether any of the hazard is in a stationary camera's field of view from 4 m."""
    half_fov_deg = math.degrees(math.atan(walk.sensor.height / 2 / walk.sensor.focal_px))
    return (
        math.degrees(math.atan((walk.boxes[0].at[2] + 0.05 - walk.mount_m) / 4))
        < half_fov_deg - walk.tilt_deg
    )


def evaluate_approach(seed, speed_mps):
    walk, name, state, y = make_hazard_walk(seed, speed_mps)
    engine = Engine(load_profile(scenes.DEPTH_ONLY), "obstacle")
    result = {"seed": seed, "name": name, "in_view": is_in_view(walk, y), "at_m": 0}
    for frame, pose in simulate(walk):
        for alert in engine.step(frame).alerts:
            if alert.finding and alert.finding.kind == "obstacle":
                error = abs(alert.finding.distance_m / (y - pose.y) - 1)
                return result | {"at_m": y - pose.y, "error": error, "right": alert.finding.state == state}
    return result


def collect_false_alerts(seed):
    engine = Engine(load_profile(scenes.DEPTH_ONLY), "obstacle")
    alerts = [
        alert for frame, _ in simulate(scenes.make_clear_walk(seed)) for alert in engine.step(frame).alerts
    ]
    return [f"seed {seed} at {alert.time:.1f} s: {alert.text}" for alert in alerts]


def print_report(title, results):
    visible = [result for result in results if result["in_view"]]
    late = [result for result in visible if result["at_m"] < 1.8]
    detected = [result for result in results if result["at_m"]]
    errors = np.array([result["error"] for result in detected])
    in_time = sum(result["at_m"] >= 1.8 for result in results)
    print(f"{title}: {in_time} of {len(results)} told at 1.8 m or more")
    print(f"  of the {len(visible)} that the mount lets the camera see: {1 - len(late) / len(visible):.1%}")
    print("  late:", [(r["seed"], r["name"], round(r["at_m"], 2)) for r in late])
    print(f"  distance error: median {np.median(errors):.1%}, within 10% in {np.mean(errors <= 0.1):.1%}")
    print(
        "  beyond 10%:", [(r["seed"], r["name"], round(r["error"], 2)) for r in detected if r["error"] > 0.1]
    )
    print("  wrong state:", dict(Counter(r["name"] for r in detected if not r["right"])), flush=True)


def main(count=700, first=0):
    with Pool() as pool:
        seeds = range(first, first + count)
        print_report("At 1.2 m/s", pool.starmap(evaluate_approach, [(seed, 1.2) for seed in seeds]))
        print_report(
            "At 0.3 to 2 m/s", pool.starmap(evaluate_approach, [(seed + count, None) for seed in seeds[::4]])
        )
        alerts = [line for lines in pool.map(collect_false_alerts, seeds[: count // 5], 1) for line in lines]
    minutes = count // 5 / 2
    print(
        f"{len(alerts)} false alerts in {minutes:.0f} clear minutes: {len(alerts) / minutes * 5:.2f} per five"
    )
    print(*alerts, sep="\n")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
