"""The trainer's kit: a report on eight hours, recording at full rate, and walks beside a dog or a guide.

Usage: python benchmarks/trainer.py [report] [record] [companion]
"""

import json
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

import numpy as np

from assistive.simulator import Box, Leg

sys.path[:0] = [str(Path(__file__).parent.parent / directory) for directory in ("tests", "tests/hardware")]
from helpers import COMMAND, DEPTH_ONLY, collect_alerts, make_walk, parse_json_lines, write_file  # noqa: E402
from rig import Rig  # noqa: E402


def measure_report(directory):
    """Time a report on eight hours at two events per second, far above a realistic rate."""
    rng, events = np.random.default_rng(0), [{"type": "start", "time": 0}]
    for tick in range(1, 8 * 3600 * 2):
        alert = {"type": "alert", "kind": "obstacle", "state": rng.choice(["low", "body", "head"])}
        alert |= {"distance_m": 2.1, "bearing_deg": -4.0, "lead_s": 1.9, "text": "Obstacle, two metres, left"}
        rare = {0: {"type": "mark", "mark": "contact"}, 1: {"type": "fault", "cause": "covered"}}
        events.append(
            (rare | {2: {"type": "recovered", "cause": "covered"}}).get(tick % 200, alert)
            | {"time": tick / 2}
        )
    log = write_file(directory / "day.jsonl", "".join(json.dumps(event) + "\n" for event in events))
    start_time = time.monotonic()
    subprocess.run([*COMMAND, "report", log, "--out", directory / "r.html"], check=True, capture_output=True)
    print(f"A report on eight hours and {len(events)} events: {time.monotonic() - start_time:.1f} s")


def measure_recording(directory, seconds=30):
    with closing(Rig(directory)) as rig:
        rig.install_camera((848, 480), imu=True)
        rig.start(command=["record", directory / "walk", "--duration", seconds])
        time.sleep(seconds / 2)
        index = directory / "walk" / "frames.jsonl"
        lag_count = len(list(index.parent.glob("depth/*"))) - len(index.read_text().splitlines())
        rig.engine_process.wait()
    times = [line["time"] for line in parse_json_lines(index.read_text())]
    size = sum(path.stat().st_size for path in index.parent.rglob("*")) / 1e6 / seconds * 60
    rate = (len(times) - 1) / (times[-1] - times[0])
    print(f"Recorded {rate:.1f} frames a second, {size:.0f} MB a minute, the index {lag_count} frames behind")


def measure_companion_walks(directory, count=30):
    hazards = {
        "Head height": {"boxes": [Box(at=(0, 6, 1.6), size=(0.7, 0.05, 0.4))]},
        "Low obstacle": {"boxes": [Box(at=(0, 6, 0), size=(0.3, 0.3, 0.4))]},
        "Drop": {
            "boxes": [
                Box(at=(0, 0, -1), size=(9, 12, 1), ground=True),
                Box(at=(0, 0, -1.2), size=(99, 99, 1), ground=True),
            ],
            "floor": False,
        },
    }
    for aid in ("dog", "guide"):
        rng, quiet_count, unfitted_count, timely_count = np.random.default_rng(1), 0, 0, 0
        for seed in range(count):
            side = ("left", "right")[seed % 2]
            x = rng.uniform(0.3, 0.5) * (1 if side == "right" else -1)
            y, size = (
                (rng.uniform(0.5, 0.9), (0.26, 0.9, 0.68))
                if aid == "dog"
                else (rng.uniform(0.5, 0.9), (0.46, 0.28, 1.75))
            )
            body = Box(at=(x, y, 0), size=size, velocity_mps=(0, 1.2))
            mount = {
                "mount_m": rng.uniform(1.15, 1.5),
                "tilt_deg": rng.uniform(14, 26),
                "seed": seed,
                "legs": [Leg(seconds=4)],
            }
            profile = write_file(
                directory / "p.toml",
                f'{DEPTH_ONLY.read_text()}wearer = {{aid = "{aid}", aid_side = "{side}"}}',
            )
            quiet_count += not collect_alerts(make_walk(body, **mount), profile=profile)
            unfitted_count += not collect_alerts(make_walk(body, **mount))
            name, scene = list(hazards.items())[seed % 3]
            alerts = collect_alerts(
                make_walk(**mount | scene | {"boxes": [body, *scene["boxes"]]}), profile=profile
            )
            timely_count += any(alert.text.startswith(name) and pose.y <= 4.2 for alert, pose in alerts)
        print(
            f"With a {aid}, of {count}: {quiet_count} clear walks quiet ({unfitted_count} unfitted), "
            f"{timely_count} hazards told by 1.8 m"
        )


if __name__ == "__main__":
    for name, measure in {
        "report": measure_report,
        "record": measure_recording,
        "companion": measure_companion_walks,
    }.items():
        if name in sys.argv or len(sys.argv) == 1:
            with tempfile.TemporaryDirectory() as directory:
                measure(Path(directory))
