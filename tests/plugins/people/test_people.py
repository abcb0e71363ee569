"""Simulated people are boxes, so a detector of their colour replaces the head."""

import json
from pathlib import Path

import cv2
import numpy as np
import pytest

from assistive import Detector, Finding, Head, load_profile
from assistive.simulator import Box
from assistive.testing import SCENES, play, walk_towards
from assistive_plugins.people.cascade import CascadeDetector
from assistive_plugins.people.detector import PERSON, PersonDetector
from helpers import get_error_message, parse_json_lines, run_cli, write_file

COAT_RGB = (200, 30, 200)


class CoatColourDetector(Detector):
    name, cues, slow, every_s = "coats", (PERSON,), True, 0.2

    def detect(self, scene):
        x, y, width, height = cv2.boundingRect(cv2.inRange(scene.frame.colour, COAT_RGB, COAT_RGB))
        rows, columns = scene.frame.colour.shape[:2]
        if width:
            yield scene.placed(
                Finding(
                    "person",
                    None,
                    0.9,
                    box=(x / columns, y / rows, (x + width) / columns, (y + height) / rows),
                )
            )


def make_person(x, y, velocity=(0, 0)):
    return Box(at=(x, y, 0), size=(0.45, 0.3, 1.7), colour=COAT_RGB, velocity_mps=velocity)


def collect_announcements(*boxes, detectors=(CoatColourDetector,), seconds=3, seed=0, **walk_options):
    alerts = play(walk_towards(*boxes, seconds=seconds, seed=seed, **walk_options), *detectors).alerts
    return [(alert.text.split(",")[0], alert.time) for alert in alerts]


def test_person_is_named_and_announced_no_later_than_an_obstacle():
    baseline, named = (
        collect_announcements(make_person(0, 4.5), detectors=()),
        collect_announcements(make_person(0, 4.5)),
    )
    assert {text for text, _ in baseline} == {"Obstacle"}
    assert named == [("Person", time) for _, time in baseline]


@pytest.mark.parametrize("seed", range(3))
def test_person_at_the_same_speed_or_beside_the_path_raises_no_alert(seed):
    leader = make_person(0, 2.9, (0, 1.05))
    assert collect_announcements(leader, seconds=7, detectors=(), seed=seed) and not collect_announcements(
        leader, seconds=7, seed=seed
    )
    assert not collect_announcements(make_person(0.85, 4), seed=seed)
    assert not collect_announcements(make_person(-0.85, 6, (0, -1.2)), seed=seed)


def test_crossing_person_is_announced_early_only_on_a_collision_course():
    crossing = make_person(-2.6, 4.2, (0.85, 0))
    assert collect_announcements(crossing)[0][0] == "Person"
    assert (
        collect_announcements(crossing)[0][1]
        < collect_announcements(crossing, detectors=(), seconds=3.2)[0][1] - 0.5
    )
    assert not collect_announcements(make_person(-1.2, 6, (1.3, 0)), seconds=4)


def test_person_does_not_suppress_an_adjacent_pole():
    pole = Box(at=(0, 4.5, 0), size=(0.08, 0.08, 2))
    assert (
        collect_announcements(pole, make_person(0.8, 4.5))[0] == collect_announcements(pole, detectors=())[0]
    )


@pytest.mark.parametrize("scene", ["wall", "box", "stairs"])
def test_shipped_head_detects_no_person_in_an_empty_scene(scene):
    assert "person" not in {finding.kind for finding in play(SCENES[scene], PersonDetector).findings}


def test_trained_head_separates_adjacent_objects():
    pytest.importorskip("torch")
    rng, lines = np.random.default_rng(0), []
    Path("set").mkdir()
    for index in range(14):
        image = cv2.resize(rng.integers(90, 160, (4, 4, 3), np.uint8), (320, 240))
        lefts = rng.integers(10, 60) + np.array([0, 130])
        for left in lefts.tolist():
            cv2.ellipse(image, (left + 40, 130), (40, 80), 0, 0, 360, (20, 20, 220), -1)
        cv2.imwrite(f"set/{index}.png", image)
        boxes = [
            {"kind": "person", "box": [left / 320, 50 / 240, (left + 80) / 320, 210 / 240]}
            for left in lefts.tolist()
        ]
        lines.append(json.dumps({"image": f"{index}.png", "group": "ab"[index > 9], "boxes": boxes}))
    write_file("set/frames.jsonl", "\n".join(lines))
    assert (
        "AP at an IoU of 0.5 is 1.00"
        in run_cli("train", "person", "set", "--hold-out", "b", "--out", "h.onnx").stdout
    )
    profile = write_file("p.toml", 'modes.obstacle.detectors = ["person"]\nsettings.person.head = "h.onnx"')
    (line,) = parse_json_lines(run_cli("detect", "set/13.png", "--json", "--profile", profile).stdout)
    detected = sorted(finding["box"] for finding in line["findings"] if finding["kind"] == "person")
    assert np.abs(np.array(detected) - [box["box"] for box in boxes]).max() < 0.06


def test_decoded_boxes_lie_inside_the_image():
    for seed in range(20):
        regions = Head.decode_boxes(np.random.default_rng(seed).normal(0, 8, (5, 18, 13)))
        assert (
            all(0 <= r.box[0] <= r.box[2] <= 1 and 0 <= r.box[1] <= r.box[3] <= 1 for r in regions)
            and regions
        )


BRIGHT_TOP_CASCADE = """<?xml version="1.0"?><opencv_storage><cascade type_id="opencv-cascade-classifier">
<stageType>BOOST</stageType><featureType>HAAR</featureType><height>24</height><width>24</width>
<stageParams><maxWeakCount>1</maxWeakCount></stageParams>
<featureParams><maxCatCount>0</maxCatCount></featureParams>
<stageNum>1</stageNum>
<stages><_><maxWeakCount>1</maxWeakCount><stageThreshold>0</stageThreshold>
<weakClassifiers>
<_><internalNodes>0 -1 0 0.9</internalNodes>
<leafValues>-1 1</leafValues></_></weakClassifiers></_></stages>
<features><_><rects>
<_>0 0 24 24 -1.</_><_>0 0 24 12 2.</_></rects></_></features></cascade></opencv_storage>"""


def test_custom_cascade_runs_and_an_invalid_file_is_rejected():
    if reason := CascadeDetector.unavailable():
        pytest.skip(reason)
    image = np.full((240, 320, 3), 128, np.uint8)
    image[80:110, 200:260], image[110:140, 200:260] = 255, 0
    cv2.imwrite("sign.png", image)
    write_file("sign.xml", BRIGHT_TOP_CASCADE)
    toml = 'modes = {obstacle.detectors = ["cascade"], door.detectors = []}\n'
    toml += 'settings.cascade = {file = "sign.xml", kind = "sign"}'
    (line,) = parse_json_lines(
        run_cli("detect", "sign.png", "--json", "--profile", write_file("p.toml", toml)).stdout
    )
    left, top, right, bottom = line["findings"][0]["box"]
    assert line["findings"][0]["kind"] == "sign" and left < 230 / 320 < right and top < 110 / 240 < bottom
    write_file("sign.xml", "hello")
    assert "not an OpenCV cascade" in get_error_message("detect", "sign.png", "--profile", "p.toml")
    assert "cascade" not in load_profile("shipped:home").detectors
