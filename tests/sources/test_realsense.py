import time
from contextlib import closing
from itertools import islice, pairwise
from pathlib import Path

import numpy as np
import pytest

import assistive
from assistive.cli.doctor_checks.checks import run_checks
from assistive.simulator import Sensor, simulate
from helpers import convert_to_millimetres, get_error_message, make_walk, make_wall, parse_json_lines, run_cli
from rig import PROFILE, wait_until

rs = pytest.importorskip("pyrealsense2")
from software_camera import SoftwareCamera  # noqa: E402


def simulate_wall_frame(width, height):
    sensor = Sensor(width=width, height=height, focal_px=400)
    return next(simulate(make_walk(make_wall(1.9), speed=0, sensor=sensor)))[0]


def read_until(frames, predicate):
    return next(frame for frame in frames if frame.time > 60 or predicate(frame))


@pytest.mark.parametrize(
    ("size", "fps", "rotate"), [((848, 480), 30, 0), ((848, 480), 30, 90), ((640, 480), 15, 0)]
)
def test_a_live_camera_warns_whether_upright_sideways_or_slow(rig, size, fps, rotate):
    rig.install_camera(size, rotate, fps=fps)
    rig.set_camera_state("wall")
    rig.start(f"{PROFILE}camera.rotate = {rotate}")
    (alert,) = wait_until(lambda: rig.read_events(type="alert"))
    assert (alert["kind"], alert["state"]) == ("obstacle", "body")
    assert alert["distance_m"] == pytest.approx(1.9, abs=0.1)


def test_live_depth_is_raw_and_comes_with_both_calibrations_and_the_imu(rig):
    rig.install_camera(imu=True)
    with closing(assistive.read_frames("camera")) as frames:
        frame = read_until(frames, lambda frame: frame.colour is not None and len(frame.imu))
        sent_depth = np.load(rig.directory / "clear.npy")[:, 1:]
        assert np.abs(np.nan_to_num(frame.depth[1:]) * 1000 - sent_depth).max(axis=(1, 2)).min() < 0.1
        assert frame.colour_from_depth[0, 3] == pytest.approx(0.015)
        assert frame.imu[-1, :3] == pytest.approx([frame.time, 0, -9.75], abs=0.5)
        rig.set_camera_state("frozen colour")
        frame = read_until(frames, lambda frame: frame.conditions == ("doors_off",))
        assert frame.colour is None and frame.depth is not None


def test_lost_colour_is_announced_once_and_recovers_while_depth_warns(rig):
    rig.install_camera(formats=["yuyv"])
    rig.set_camera_state("no colour")
    rig.start()
    wait_until(lambda: rig.read_events(type="fault", cause="doors_off"))
    rig.set_camera_state("unplugged")
    wait_until(lambda: rig.read_events(type="fault", cause="no_camera"))
    rig.set_camera_state("no colour")
    wait_until(lambda: rig.read_events(type="recovered", cause="no_camera"))
    assert not rig.read_events(type="recovered", cause="doors_off")
    rig.set_camera_state("wall")
    wait_until(lambda: rig.read_events(type="alert") and rig.read_events(type="recovered", cause="doors_off"))
    assert len(rig.read_events(type="fault", cause="doors_off")) == 1


@pytest.mark.parametrize("state", ["slow colour", "blank depth, slow colour"])
def test_a_reused_colour_image_is_not_a_frozen_frame(rig, state):
    rig.install_camera()
    rig.set_camera_state(state)
    with closing(assistive.read_frames("camera")) as frames:
        images = (frame.colour for frame in islice(frames, 90) if frame.colour is not None)
        assert any(np.array_equal(first, second) for first, second in pairwise(images))


def test_doctor_reports_a_camera_without_a_colour_sensor(rig):
    rig.install_camera(formats=[])
    subjects = [check.subject for check in run_checks(assistive.load_profile("home"), ["camera"])]
    assert subjects == ["camera", "link", "colour"]


def test_a_usb_2_link_is_announced_and_uses_a_low_bandwidth_mode(rig):
    rig.install_camera((480, 270), link="2.1", also=[(640, 480)])
    rig.set_camera_state("wall")
    rig.start()
    wait_until(lambda: rig.read_events(type="notice", cause="usb2") and rig.read_events(type="alert"))


def test_a_camera_missing_at_start_is_opened_when_connected(rig):
    rig.install_camera()
    rig.set_camera_state("unplugged")
    rig.start()
    wait_until(lambda: rig.read_events(type="fault", cause="no_camera"))
    rig.set_camera_state("clear")
    wait_until(lambda: rig.read_events(type="recovered", cause="no_camera"))


def test_a_camera_is_reset_only_after_a_restart_has_failed(rig):
    rig.install_camera()
    with closing(assistive.read_frames("camera")) as frames:
        read_until(frames, lambda frame: not frame.fault)
        rig.set_camera_state("wedged")
        read_until(frames, lambda frame: frame.fault)
        first_processes = rig.find_child_processes()
        read_until(frames, lambda _: rig.find_child_processes() not in ([], first_processes))
        assert (rig.directory / "camera").read_text() == "wedged"
        assert not read_until(frames, lambda frame: not frame.fault).fault


def test_a_missing_camera_is_announced_and_does_not_fall_back_to_the_simulator():
    if rs.context().query_devices():
        pytest.skip("a real camera is plugged in")
    assert "No camera" in run_cli("run", "--duration", 1.5, "--events", "e.jsonl").stdout
    causes = {event.get("cause", event["type"]) for event in parse_json_lines(Path("e.jsonl").read_text())}
    assert causes == {"start", "no_camera", "no_sound", "stop"}


def test_an_sdk_recording_plays_every_frame():
    sent_frame = simulate_wall_frame(640, 480)
    camera = SoftwareCamera(sent_frame.intrinsics)
    name = "walk.db3"
    recorder = rs.recorder(name, camera.device)
    sensors = recorder.query_sensors()
    queue = rs.frame_queue(50)
    for sensor in sensors:
        sensor.open(sensor.get_stream_profiles()[0])
        sensor.start(queue)
    for _ in range(10):
        camera.send(convert_to_millimetres(sent_frame), sent_frame.colour)
        time.sleep(0.04)
    for sensor in sensors:
        sensor.stop()
        sensor.close()
    del recorder, sensors, sensor
    lines = parse_json_lines(run_cli("detect", name, "--json").stdout)
    assert [line["time"] for line in lines] == pytest.approx(np.arange(10) / 30, abs=0.001)
    assert all(line["findings"][0]["distance_m"] == pytest.approx(1.9, abs=0.1) for line in lines)
    assert "missing.db3" in get_error_message("detect", "missing.db3")
