import json
from contextlib import closing
from itertools import groupby, islice
from pathlib import Path

import cv2
import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from PIL import Image

from assistive import UserError, read_frames
from assistive.simulator import simulate
from helpers import (
    get_error_message,
    make_walk,
    make_wall,
    parse_json_lines,
    replay_events,
    run_cli,
    write_file,
    write_recording,
)


@pytest.mark.parametrize("rotate", [0, 90, 180, 270])
def test_frames_are_read_upright_with_missing_depth_as_nan(rotate):
    walk = make_walk(make_wall(3), seconds=0.01)
    (actual,), ((expected, _),) = read_frames(write_recording(walk, rotate=rotate)), simulate(walk)
    assert actual.intrinsics == expected.intrinsics
    assert np.isnan(actual.depth).any()
    np.testing.assert_allclose(actual.depth, expected.depth, atol=0.001)


def test_a_separate_colour_camera_is_read():
    directory = write_recording(make_walk(seconds=0.01))
    camera = json.loads((directory / "camera.json").read_text())
    transform = np.eye(4)
    transform[0, 3] = 0.015
    write_file(
        directory / "camera.json",
        json.dumps(camera | {"colour": camera | {"fx": 300, "from_depth": transform.tolist()}}),
    )
    (frame,) = read_frames(directory)
    assert (frame.colour_intrinsics.fx, frame.colour_from_depth[0, 3]) == (300, 0.015)


def test_corrupt_frames_and_a_truncated_index_are_skipped_and_counted():
    directory = write_recording(make_walk(make_wall(2), seconds=0.5))
    (directory / "1.png").write_bytes((directory / "1.png").read_bytes()[:500])
    (directory / "2.jpg").unlink()
    write_file(directory / "frames.jsonl", (directory / "frames.jsonl").read_text()[:-20])
    result = run_cli("detect", directory, "--json")
    assert [line["frame"] for line in parse_json_lines(result.stdout)] == [0, 3, 4, 5, 6]
    assert "Skipped 3 corrupt frames" in result.stderr and "1.png" in result.stderr


def test_an_index_with_bom_crlf_and_backslashes_is_read():
    directory = write_recording(make_walk(seconds=0.2))
    text = (directory / "frames.jsonl").read_text().replace('"depth": "', '"Depth": ".\\\\')
    write_file(directory / "frames.jsonl", "\ufeff" + text.replace("\n", "\r\n\r\n"))
    assert [(frame.index, frame.depth is not None) for frame in read_frames(directory)] == [
        (i, True) for i in range(3)
    ]


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.binary(max_size=30).filter(lambda line: b"\n" not in line)
    | st.dictionaries(
        st.sampled_from(["image", "time"]), st.text(max_size=5) | st.floats() | st.lists(st.none())
    )
    .map(json.dumps)
    .map(str.encode)
)
def test_an_arbitrary_index_line_does_not_stop_reading(line):
    write_file("f/frames.jsonl", "").write_bytes(line + b'\n{"time": 99}\n')
    assert list(read_frames("f"))[-1].time == 99


def test_an_index_cannot_reference_a_file_outside_its_directory():
    Image.new("RGB", (8, 8)).save("private.png")
    write_file("f/frames.jsonl", '{"image": "../private.png"}')
    with pytest.raises(UserError, match="not a path inside the folder"):
        list(read_frames("f"))


@pytest.mark.parametrize(
    ("corrupt", "expected_text"),
    [
        (lambda directory: (directory / "camera.json").unlink(), "no camera.json"),
        (lambda directory: write_file(directory / "camera.json", '{"width": 240}'), "'height' is missing"),
        (lambda directory: write_file(directory / "camera.json", "{"), "not valid JSON"),
        (lambda directory: write_file(directory / "frames.jsonl", ""), "no readable frame"),
        (lambda directory: Image.new("L", (240, 424)).save(directory / "0.png"), "16-bit"),
        (lambda directory: Image.new("I;16", (20, 20)).save(directory / "0.png"), "20x20"),
    ],
)
def test_the_error_for_an_unreadable_directory_has_its_path_and_the_cause(corrupt, expected_text):
    corrupt(write_recording(make_walk(seconds=0.01)))
    message = get_error_message("detect", "walk")
    assert "walk" in message and expected_text in message


@pytest.mark.parametrize("name", ["a.mp4", "a.bag", "a.db3", "a.jpg", "a.txt", "a.toml"])
def test_the_error_for_an_invalid_file_has_its_name(name):
    assert name in get_error_message("run", "--fast", "--source", write_file(name, "not at all"))


def test_the_tum_layout_is_paired_by_time_and_scaled():
    Path("tum").mkdir()
    Image.fromarray(np.full((480, 640), 7500, np.uint16)).save("tum/d.png")
    Image.new("RGB", (640, 480), "red").save("tum/c.png")
    write_file(
        "tum/depth.txt", "# file: 'rgbd_dataset_freiburg1_x.bag'\n1341836537.65 d.png\n1341836538.65 d.png\n"
    )
    write_file("tum/rgb.txt", "# colour\n1341836537.66 c.png\n")
    first, second = read_frames("tum")
    assert (first.time, first.intrinsics.fx, first.depth[0, 0]) == (1341836537.65, 517.3, pytest.approx(1.5))
    assert (first.colour[0, 0].tolist(), second.colour) == ([255, 0, 0], None)


def test_a_photo_is_rotated_by_its_exif_orientation():
    image, exif = Image.new("RGB", (4000, 3000)), Image.Exif()
    image.paste("white", (0, 0, 2000, 3000))
    exif[0x0112] = 6
    image.save("IMG_1.JPG", exif=exif)
    (frame,) = read_frames(".")
    assert (frame.time, frame.colour.shape) == (None, (1280, 960, 3))
    assert frame.colour[:600].min() > 200 and frame.colour[700:].max() < 50


def write_video(path="clip.avi"):
    writer = cv2.VideoWriter(path, cv2.VideoWriter_fourcc(*"MJPG"), 10, (64, 48))
    for _ in range(15):
        writer.write(np.full((48, 64, 3), (255, 0, 0), np.uint8))
    writer.release()
    return path


def test_a_video_keeps_its_timestamps_and_reports_a_no_depth_fault():
    frames = list(read_frames(write_video()))
    assert [frame.time for frame in frames] == pytest.approx(np.arange(15) / 10)
    assert frames[0].colour[0, 0].argmax() == 2
    assert [event.get("cause") for event in replay_events("clip.avi")] == [None, "no_depth", None]


def test_a_disconnected_webcam_is_reported_and_reopened(rig):
    with closing(read_frames("webcam:2")) as frames:
        assert [fault for fault, _ in islice(groupby(frame.fault for frame in frames), 3)] == [
            None,
            "no_camera",
            None,
        ]
    assert "Cannot open webcam:1" in get_error_message("run", "--source", "webcam:1")


@pytest.mark.parametrize("name", ["frames.jsonl", "imu.csv", "poses.txt"])
def test_a_line_over_1_mb_is_rejected_with_the_file_name(name):
    write_file(write_recording(make_walk(seconds=0.1)) / name, "1 " * 600_000)
    with pytest.raises(UserError, match=f"{name}, line 1 is longer than 1 MB"):
        list(read_frames("walk"))
