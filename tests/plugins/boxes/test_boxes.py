import json
import math
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from assistive import Engine, Finding, Region, Speaker, load_profile, read_frames
from assistive.geometry.cuboid import Cuboid
from assistive.simulator import Box, simulate
from assistive.simulator.render import make_rotation
from assistive_plugins.door.detector import DoorDetector
from assistive_plugins.door.leaf import fit_doorway
from assistive_plugins.door.monocular_distance import estimate_distance_m
from assistive_plugins.learning.labels import read_folder_labels
from assistive_plugins.learning.teach.lesson import Lesson
from assistive_plugins.learning.teach.pictures import Label, read_pictures
from helpers import get_error_message, make_walk, run_cli, write_file, write_recording

CRATE = Box(at=(0.1, 3.4, 0), size=(0.6, 0.4, 0.55), yaw_deg=25, colour=(200, 30, 200))
WIDE = {"width": 424, "height": 240}


def run_walk(walk):
    engine = Engine(load_profile().with_detectors("obstacle", "ground", "boxes"), "obstacle")
    return engine, [(engine.step(frame), pose) for frame, pose in simulate(walk)]


def get_repeat_text(*boxes, **options):
    engine, steps = run_walk(make_walk(*boxes, seconds=0.8, **{"sensor": WIDE} | options))
    assert not any("room" in alert.text for step, _ in steps for alert in step.alerts)
    return next(alert.text for alert in engine.press("repeat") if alert.finding.kind == "obstacle")


def test_an_obstacle_gets_an_accurate_and_stable_box():
    _, steps = run_walk(make_walk(CRATE, seconds=1.5))
    boxes = [(Cuboid.from_json(step.findings[0].details["box_3d"]), pose) for step, pose in steps[10:]]
    assert {finding.kind for step, _ in steps for finding in step.findings} == {"obstacle"}
    for box, pose in boxes:
        assert box.size_m == pytest.approx(CRATE.size, abs=0.1) and abs(box.yaw_deg - 25) < 10
        assert math.dist(box.centre_m[:2], (0.1, 3.4 - pose.y)) < 0.35
    assert np.abs(np.diff([box.size_m for box, _ in boxes], axis=0)).max() < 0.04


def test_what_is_ahead_gives_the_size_and_only_a_side_that_is_seen_clear():
    assert get_repeat_text(CRATE).endswith("knee high, as wide as you, room on both sides")
    wall = Box(at=(-0.7, 3, 0), size=(0.1, 6, 2.5))
    assert get_repeat_text(CRATE, wall).endswith("room on the right")
    for blocker in (
        Box(at=(1, 3.4, 0), size=(0.7, 0.7, 0.005), dark=True),
        Box(at=(1, 3.3, 0), size=(0.05, 0.05, 1)),
        Box(at=(1, 3.3, 1.5), size=(0.6, 0.05, 0.3)),
    ):
        assert get_repeat_text(CRATE, blocker).endswith("room on the left")
    platform = [Box(at=(-4.3, 0, -1), size=(10, 30, 1), ground=True), Box(at=(0, 0, -2), size=(99, 99, 1))]
    assert get_repeat_text(CRATE, *platform, floor=False).endswith("room on the left")
    assert "room" not in get_repeat_text(Box(at=(0, 3.4, 0), size=(9, 0.1, 2.5)))


def test_no_side_is_named_towards_a_low_kerb_or_a_sign_that_has_left_the_view():
    kerb = [Box(at=(4.4, 0, -1), size=(10, 30, 1), ground=True), Box(at=(0, 0, -1.12), size=(99, 99, 1))]
    assert get_repeat_text(CRATE, *kerb, floor=False).endswith("room on the right")
    for sign in (
        Box(at=(-0.75, 2, 1.55), size=(0.6, 0.05, 0.3)),
        Box(at=(-0.6, 3.2, 1.5), size=(0.8, 0.05, 0.2)),
    ):
        _, steps = run_walk(make_walk(CRATE, sign, seconds=1.5, sensor=WIDE, tilt_deg=10))
        details = [
            finding.details for step, _ in steps for finding in step.findings if finding.state == "low"
        ]
        assert {d.get("room") for d in details} - {None} == {"right"}
        assert not any("tall" in d.get("size", "") for d in details)


def make_doorway(distance_m, *leaf):
    walls = [Box(at=(x, distance_m + 0.05, 0), size=(4, 0.1, 3)) for x in (-2.47, 2.47)]
    frame = next(simulate(make_walk(*walls, *leaf, Box(at=(0, 9, 0), size=(20, 0.1, 3)), sway=0)))[0]
    scene = Engine(load_profile().with_detectors()).step(frame).scene
    (left, top), (right, bottom) = scene.project(-0.47, distance_m, 2.05), scene.project(0.47, distance_m, 0)
    return scene, (left, max(0, top), right, min(1, bottom))


@pytest.mark.parametrize("side", [-1, 1])
def test_a_door_leaf_gets_a_box(side):
    leaf = Box(at=(side * 0.14, 2.17, 0), size=(0.94, 0.04, 2.03), yaw_deg=-side * 45)
    box = fit_doorway(*make_doorway(2.5, leaf), 2.5).leaf
    assert box.centre_m[:2] == pytest.approx(leaf.at[:2], abs=0.12) and abs(box.yaw_deg - leaf.yaw_deg) < 8


@pytest.mark.parametrize("distance_m", [1.5, 2.5, 5])
def test_a_door_without_depth_has_a_distance_that_is_spoken_as_approximate(distance_m):
    scene, box = make_doorway(distance_m)
    rough_m = estimate_distance_m(scene, Region(1, None, box, {}, None))
    assert rough_m == pytest.approx(distance_m, rel=0.2)
    finding = Finding("door", "closed", rough_distance_m=rough_m)
    assert Speaker(load_profile()).describe(DoorDetector.cues[0], finding).startswith("Door closed, about ")
    assert finding.as_json()["distance_m"] is None


def write_posed_recording(rotate=0, label=None, turn_deg=0):
    """Write a recording with ground-truth poses whose clock is offset from the frames' clock."""
    walk = make_walk(
        CRATE, sway=0, sensor={"fps": 4}, legs=[{"seconds": 1.5}, {"seconds": 1, "turn_deg": turn_deg}]
    )
    directory, lines = write_recording(walk, rotate=rotate), ["time x y z qx qy qz qw"]
    for frame, pose in simulate(walk):
        axes = make_rotation(pose.heading_deg, -15) @ [[1, 0, 0], [0, 0, 1], [0, -1, 0]]
        stored = replace(frame, pose=np.block([[axes, np.zeros((3, 1))], [0, 0, 0, 1]])).turned(360 - rotate)
        turn = cv2.Rodrigues(stored.pose[:3, :3].copy())[0].ravel()
        half = np.linalg.norm(turn) / 2
        row = [1e9 + frame.time, pose.x, pose.y, 1.35, *turn / (2 * half) * math.sin(half), math.cos(half)]
        lines.append("\t".join(map(str, row)))
    write_file(directory / "poses.txt", "\r\n".join(lines))
    first, *rest = (directory / "frames.jsonl").read_text().splitlines()
    write_file(directory / "frames.jsonl", "\n".join([json.dumps(json.loads(first) | (label or {})), *rest]))
    return directory


def find_crate_box(frame):
    x, y, width, height = cv2.boundingRect(cv2.inRange(frame.colour, (170, 0, 170), (230, 70, 230)))
    return (np.array([x, y, x + width, y + height]) / (frame.colour.shape[1::-1] * 2)).tolist()


def test_a_box_in_one_frame_is_propagated_to_the_others():
    box = find_crate_box(next(simulate(make_walk(CRATE, sway=0)))[0])
    directory = write_posed_recording(90, {"boxes": [{"kind": "Crate", "box": box}]}, turn_deg=160)
    labels = read_folder_labels(directory, "crate")
    for frame in list(read_frames(directory))[:7]:
        assert labels[frame.index].boxes[0][1] == pytest.approx(find_crate_box(frame), abs=0.05)
    assert labels[9].label == "none"
    lesson = Lesson(*read_pictures([str(directory)], "other", load_profile()), None)
    lesson.add_label(lesson.pictures[0], Label(answer="present", boxes=[box]))
    assert not lesson.missing_box_count and lesson.labels[lesson.pictures[-1]].answer == "none"


def test_evaluate_gives_the_iou_and_the_viewpoint_error():
    pytest.importorskip("sklearn")
    truth = Cuboid((0.1, 3.4, 0.275), (0.4, 0.6, 0.55), 25 + 90).as_json()
    directory = write_posed_recording(label={"boxes": [{"kind": "crate", "box_3d": truth}]})
    profile = write_file(
        "p.toml", 'modes = {obstacle.detectors = ["obstacle", "boxes"], door.detectors = []}'
    )
    metrics = json.loads(run_cli("evaluate", "boxes", directory, "--profile", profile).stdout)
    assert metrics["boxes"] > 6 and metrics["mean_iou_3d"] > 0.55 and metrics["azimuth_error_deg"] < 8


def make_random_box(seed):
    random = np.random.default_rng(seed)
    axes = cv2.Rodrigues(random.normal(size=3) * random.integers(2))[0] * random.uniform(0.1, 1, 3)
    return axes @ Cuboid.CORNER_SIGNS + random.uniform(-0.5, 0.5, (3, 1))


@given(st.integers(0, 10**6), st.integers(0, 10**6))
def test_the_exact_iou_agrees_with_sampling(a, b):
    cuboids = pytest.importorskip("assistive_plugins.learning.training.cuboids")
    one, other = make_random_box(a), make_random_box(b)
    halves = [corners @ Cuboid.CORNER_SIGNS.T / 8 for corners in (one, other)]
    points = halves[0] @ np.random.default_rng(0).uniform(-1, 1, (3, 40_000)) + one.mean(axis=1)[:, None]
    inside = (np.abs(np.linalg.solve(halves[1], points - other.mean(axis=1)[:, None])) <= 1).all(axis=0)
    volumes = np.abs(np.linalg.det(halves))
    intersection = inside.mean() * volumes[0]
    assert cuboids.compute_iou_3d(one, other) == pytest.approx(
        intersection / (volumes.sum() - intersection), abs=0.015
    )
    assert cuboids.compute_iou_3d(one, one) == pytest.approx(1)


def test_a_symmetric_object_has_no_yaw_error():
    cuboids = pytest.importorskip("assistive_plugins.learning.training.cuboids")
    predicted, truth = (Cuboid((0, 2, 0.5), (0.4, 0.4, 1), yaw).corners for yaw in (0, 40))
    assert (
        cuboids.match_symmetry(predicted, truth, False)[0]
        < 0.75
        < 0.99
        < cuboids.match_symmetry(predicted, truth, True)[0]
    )


def test_exported_clouds_hold_the_frames_points_and_colours():
    directory = write_posed_recording()
    frame = list(read_frames(directory))[2]
    for name in ("a.ply", "a.PCD", "a.pts"):
        run_cli("export", directory, name, "--frame", 2)
    text = np.loadtxt("a.pts", skiprows=1)
    assert text[:, 2] == pytest.approx(frame.depth[frame.depth > 0], abs=1e-4)
    assert (text[:, 4:] == frame.colour[frame.depth > 0]).all()
    ply = np.frombuffer(Path("a.ply").read_bytes().partition(b"end_header\n")[2], "3f4,3u1")
    pcd = np.frombuffer(Path("a.PCD").read_bytes().partition(b"DATA binary\n")[2], "3f4,4u1")
    assert np.abs(ply["f0"] - text[:, :3]).max() < 1e-4 and (pcd["f0"] == ply["f0"]).all()
    assert (ply["f1"] == text[:, 4:]).all() and (pcd["f1"][:, 2::-1] == ply["f1"]).all()
    run_cli("export", directory, "all.ply", "--merge")
    merged = np.frombuffer(Path("all.ply").read_bytes().partition(b"end_header\n")[2], "3f4,3u1")
    assert np.median(merged["f0"][merged["f1"][:, 1] < 60], axis=0)[:2] == pytest.approx((0.1, 3.3), abs=0.15)
    assert "no frame 99" in get_error_message("export", directory, "a.ply", "--frame", 99)
