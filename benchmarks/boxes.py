"""Oriented boxes, rough door distances and exported clouds. Usage: python benchmarks/boxes.py DATA"""

import json
import math
import shutil
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import open3d

import scenes
from assistive import Engine, load_profile, overlaps, read_frames
from assistive.geometry.cuboid import Cuboid
from assistive.simulator import Box, simulate
from assistive_plugins.boxes.clouds import export_clouds
from assistive_plugins.boxes.detector import BoxDetector
from assistive_plugins.learning.labels import read_folder_labels
from assistive_plugins.learning.training.cuboids import evaluate_cuboids

CABINET = Cuboid((-1.52988, 0.456476, 0.281575), (0.792636, 0.445484, 0.545418), -math.degrees(3.10232))
"""From truth_objects.txt of benchun123/cuboid_slam_with_bbox_constraints."""
PROFILE = load_profile().with_detectors("obstacle", "ground", "boxes")


def measure_cabinet(source, directory):
    shutil.copytree(source, directory, dirs_exist_ok=True, copy_function=shutil.copyfile)
    first, *rest = (source / "frames.jsonl").read_text().splitlines()

    def propagate_box(**box):
        line = json.dumps(json.loads(first) | {"boxes": [{"kind": "cabinet", **box}]})
        (directory / "frames.jsonl").write_text("\n".join([line, *rest]))
        return [
            entry.boxes[0][1] if entry.boxes else (0, 0, 0, 0)
            for entry in read_folder_labels(directory, "cabinet").values()
        ]

    truths = propagate_box(box_3d=CABINET.as_json())
    print("The cabinet:", evaluate_cuboids([directory], PROFILE))
    ious = [
        overlaps(np.array(a), np.array([b]))[0]
        for a, b in zip(propagate_box(box=truths[1]), truths, strict=True)
    ]
    print(
        f"A 2D box carried from the first frame: mean IoU {np.mean(ious[1:]):.2f}, least {min(ious[1:]):.2f}"
    )


def measure_speed(name, frames):
    engine, detector, seconds = Engine(PROFILE.with_detectors("obstacle")), PROFILE.start(BoxDetector), []
    for frame in frames:
        scene, start_s = engine.step(frame).scene, time.thread_time()
        list(detector.detect(scene))
        seconds.append(time.thread_time() - start_s)
    print(f"Boxes on {name}: median {np.median(seconds) * 1000:.2f} ms")


def measure_free_sides(scene_count=300):
    """Measure the reported free side of a crate, with each side either free or blocked."""
    correct = wrong = free = 0
    for seed in range(scene_count):
        rng, boxes, blocked = np.random.default_rng([9, seed]), [], set()
        for side, x in (("left", -0.8), ("right", 0.8)):
            if rng.random() < 0.5:
                blocked.add(side)
                bottom, size, dark = [
                    (0, (0.05, 0.05, 1), False),
                    (0, (0.1, 4, 2), False),
                    (0, (0.7, 0.7, 0.005), True),
                    (1, (4, 0.02, 0.02), False),
                ][rng.integers(4)]
                boxes.append(Box(at=(x * (2.8 if bottom else 1), 3.1, bottom), size=size, dark=dark))
        crate = Box(at=(0, 3.2, 0), size=tuple(rng.uniform(0.3, (0.55, 0.55, 1))), yaw_deg=rng.uniform(0, 90))
        engine = Engine(PROFILE, "obstacle")
        for frame, _ in simulate(scenes.make_random_walk(rng, [crate, *boxes], 0.6, 1.1)):
            step = engine.step(frame)
        room = next((f.details["room"] for f in step.findings if "room" in f.details), None)
        reported = {"left", "right"} if room == "both" else {room} - {None}
        correct, wrong, free = (
            correct + len(reported - blocked),
            wrong + len(reported & blocked),
            free + 2 - len(blocked),
        )
    print(f"Sides named: {correct} of {free} free ones, and {wrong} of {2 * scene_count - free} blocked ones")


def measure_rough_distances(data):
    errors, door_count = [], 0
    for directory in (
        *data.glob("worn-d435/door-*"),
        data / "rgbd/eyeq-walk-to-door",
        data / "rgbd/icsl-corridor-b",
    ):
        engine = Engine(load_profile().with_detectors("door"))
        for frame in read_frames(directory):
            measured, rough = (
                engine.step(replace(frame, time=None, **overrides)).findings[:1]
                for overrides in ({}, {"depth": None})
            )
            if measured and rough and measured[0].distance_m:
                door_count += 1
                if distance_m := rough[0].rough_distance_m:
                    errors.append(abs(distance_m / measured[0].distance_m - 1))
    median, p90 = np.quantile(errors, [0.5, 0.9])
    print(f"Doors without depth: {len(errors)} of {door_count} placed. Error: {median:.0%}, 90% in {p90:.0%}")


def check_exports(source, directory):
    frame = next(read_frames(source))
    for name in ("a.pcd", "a.ply", "a.pts"):
        export_clouds(str(source), directory / name, 0, False, PROFILE)
        cloud, valid = open3d.io.read_point_cloud(str(directory / name)), frame.depth > 0
        assert np.allclose(np.asarray(cloud.points)[:, 2], frame.depth[valid], atol=1e-4)
        assert np.allclose(np.asarray(cloud.colors) * 255, frame.colour[valid], atol=0.6)
        print(f"Open3D reads {name} with the frame's {len(cloud.points)} depths and colours")


if __name__ == "__main__":
    data = Path(sys.argv[1])
    with tempfile.TemporaryDirectory() as directory:
        measure_cabinet(data / "rgbd/tum-fr3-cabinet", Path(directory))
        check_exports(data / "rgbd/tum-fr3-cabinet", Path(directory))
    for name in ("tum-fr3-cabinet", "nyuv2-floor-stills"):
        measure_speed(name, read_frames(data / "rgbd" / name))
    walk = scenes.make_random_walk(np.random.default_rng(0), [Box(at=(0, 4, 0), size=(0.5, 0.5, 1))], 2, 1.2)
    sensor = walk.sensor.model_copy(update={"width": 480, "height": 848, "focal_px": 424})
    measure_speed("848x480", (frame for frame, _ in simulate(walk.model_copy(update={"sensor": sensor}))))
    measure_free_sides()
    measure_rough_distances(data)
