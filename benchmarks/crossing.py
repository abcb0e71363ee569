"""Alert rates for simulated pedestrians. A detector of the coat's colour replaces the head.

Usage: python benchmarks/crossing.py [WALKS]
"""

import sys
from itertools import product
from pathlib import Path

import numpy as np

sys.path[:0] = [str(Path(__file__).parent.parent / part) for part in ("tests", "tests/plugins/people")]
from test_people import CoatColourDetector, make_person  # noqa: E402

from assistive.simulator import Leg  # noqa: E402
from assistive.testing import play, walk_towards  # noqa: E402

SENSORS = {"sideways": {}, "upright": {"width": 424, "height": 240}}


def main(walk_count=20):
    rng, alerted = np.random.default_rng(100), {}
    for seed in range(100, 100 + int(walk_count)):
        side, speed = rng.choice([-1, 1]), rng.uniform(0.5, 1.3)
        scenarios = {
            "standing beside the path": (make_person(side * rng.uniform(0.75, 1.3), 4.5), 3.6),
            "coming the other way, beside it": (
                make_person(side * rng.uniform(0.75, 1.3), 7, (0, -speed)),
                3.2,
            ),
            "ahead at the wearer's pace": (make_person(0, rng.uniform(2.5, 2.9), (0, 1.1)), 7),
            "passed on a turn": (make_person(side * 1.6, 3.2), 3.6),
            "crossing in, a second before they meet": (
                make_person(side * speed * 3.5, 4.2, (-side * speed, 0)),
                2.5,
            ),
        }
        for (name, (body, seconds)), (orientation, sensor) in product(scenarios.items(), SENSORS.items()):
            walk = walk_towards(body, seconds=seconds, seed=seed, sensor=sensor)
            if "turn" in name:  # The wearer turns towards the person and passes behind.
                legs = [Leg(seconds=0.6), Leg(seconds=1, turn_deg=side * 90), Leg(seconds=1.5)]
                walk = walk.model_copy(update={"legs": legs})
            recording = play(walk, CoatColourDetector)
            # A turn sweeps the path over the person, which raises an obstacle alert with any detector.
            alerts = [a for a in recording.alerts if "turn" not in name or a.finding.kind == "person"]
            if "crossing" in name:
                name += (
                    ", in view"
                    if len(recording.findings) >= 0.7 * seconds * walk.sensor.fps
                    else ", out of view"
                )
            alerted.setdefault(f"{name}, camera {orientation}", []).append(bool(alerts))
    for name, walks in alerted.items():
        print(f"Someone {name}: announced in {sum(walks)} of {len(walks)}")


if __name__ == "__main__":
    main(*sys.argv[1:])
