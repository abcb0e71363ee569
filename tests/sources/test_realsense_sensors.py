"""Drives `RealSenseCamera` in this process, one depth image at a time, with the SDK's software device."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from itertools import groupby

import numpy as np
import pytest

from assistive import load_profile
from assistive.sources import realsense_colour
from assistive.sources.frame_writer import FolderWriter
from assistive.sources.realsense import RealSenseCamera
from assistive.sources.realsense_colour import ColourBuffer
from assistive.types.frame import Intrinsics
from helpers import write_file
from rig import wait_until

rs = pytest.importorskip("pyrealsense2")
from software_camera import SoftwareCamera  # noqa: E402

INTRINSICS = Intrinsics(424, 240, 212, 212, 212, 120)
RGB = np.full((240, 424, 3), (200, 90, 30), np.uint8)


class DeviceList(list):
    """Raises on access to an entry that is None, as the SDK does for a device that fails to initialise."""

    def __getitem__(self, index):
        if (camera := super().__getitem__(index)) is None:
            raise RuntimeError("failed to set power state")
        return camera.device


@pytest.fixture
def devices(monkeypatch):
    device_list = DeviceList()
    monkeypatch.setattr(rs.context, "query_devices", lambda _: device_list)
    return device_list


@pytest.fixture
def open_source(devices):
    with ExitStack() as stack:

        def open_frames(rotate=0):
            profile = load_profile(write_file("p.toml", f"camera.rotate = {rotate}"))
            return stack.enter_context(closing(profile.start(RealSenseCamera).frames("camera")))

        yield open_frames


def read_frame(frames, camera, colour=None, depth_mm=2000):
    """Send one depth image once the depth sensor is open, and return the source's next frame."""
    depth = np.full((240, 424), depth_mm, np.uint16)
    if camera.depth_sensor.get_active_streams():
        camera.send(depth, colour)
        return next(frames)
    with ThreadPoolExecutor(1) as pool:
        future = pool.submit(next, frames)
        wait_until(lambda: camera.send(depth, colour) or future.done())
        return future.result()


def read_until(frames, camera, predicate, colour=None):
    return wait_until(lambda: predicate(frame := read_frame(frames, camera, colour)) and frame)


def has_colour(frame):
    return frame.colour is not None


@pytest.mark.parametrize(("formats", "colour_interval"), [((), 1), (("yuyv",), 100), (("yuyv",), 5)])
def test_every_depth_image_yields_a_frame_at_any_colour_rate(devices, open_source, formats, colour_interval):
    devices.append(camera := SoftwareCamera(INTRINSICS, formats=formats))
    frames = open_source()
    read_frame(frames, camera)
    for index in range(1, 31):
        frame = read_frame(frames, camera, None if index % colour_interval else RGB, 1000 + index)
        assert frame.depth[0, 0] == pytest.approx(1 + index / 1000)


@pytest.mark.parametrize(("formats", "expected"), [(("rgb8", "yuyv"), "yuyv"), (("rgb8",), "rgb8")])
def test_colour_prefers_yuyv_at_a_constant_frame_rate(devices, open_source, formats, expected):
    devices.append(camera := SoftwareCamera(INTRINSICS, formats=formats))
    frame = read_until(open_source(), camera, has_colour, RGB)
    assert camera.get_active_format() == expected
    assert frame.colour[9, 9].tolist() == pytest.approx([200, 90, 30], abs=3)
    assert camera.colour_sensor.get_option(rs.option.auto_exposure_priority) == 0


def test_rgb8_is_used_when_yuyv_delivers_nothing(devices, open_source):
    devices.append(camera := SoftwareCamera(INTRINSICS, formats=("yuyv", "rgb8")))
    frames = open_source()
    read_until(frames, camera, lambda _: camera.get_active_format() == "rgb8")
    assert read_until(frames, camera, has_colour, RGB).conditions == ()


def test_a_loss_of_colour_does_not_split_a_recording(devices, open_source, tmp_path):
    devices.append(camera := SoftwareCamera(INTRINSICS))
    frames = open_source()
    with closing(FolderWriter(tmp_path / "walk")) as writer:
        writer.write(read_frame(frames, camera), {})
        writer.write(read_until(frames, camera, has_colour, RGB), {})
        writer.write(read_until(frames, camera, lambda frame: "doors_off" in frame.conditions), {})
        writer.write(read_until(frames, camera, has_colour, RGB), {})
    assert (writer.written_count, writer.directories) == (4, [tmp_path / "walk"])


def test_a_missing_colour_sensor_is_retried_while_depth_continues(devices, open_source, monkeypatch):
    monkeypatch.setattr(realsense_colour, "MAX_RETRY_S", 0.2)
    devices.append(partial_camera := SoftwareCamera(INTRINSICS, formats=()))
    frames = open_source()
    read_until(frames, partial_camera, lambda frame: frame.conditions == ("doors_off",))
    devices[0] = complete_camera = SoftwareCamera(INTRINSICS)
    frame = read_until(frames, partial_camera, lambda f: complete_camera.send_colour(RGB) or has_colour(f))
    assert frame.conditions == () and frame.depth is not None


def test_the_search_continues_past_devices_that_raise(devices, open_source):
    devices.append(None)
    frames = open_source()
    assert next(frames).fault == "no_camera"
    busy_camera, camera = SoftwareCamera(INTRINSICS), SoftwareCamera(INTRINSICS)
    busy_camera.depth_sensor.open(busy_camera.depth_profile)
    busy_camera.depth_sensor.start(rs.frame_queue(1))
    devices.extend([busy_camera, camera])
    assert read_until(frames, camera, lambda frame: not frame.fault).depth[0, 0] == pytest.approx(2)


def test_live_imu_samples_are_rotated_with_the_images(devices, open_source):
    devices.append(camera := SoftwareCamera(INTRINSICS, imu=True))
    frame = read_until(
        open_source(rotate=90), camera, lambda frame: camera.send_imu_sample() or len(frame.imu)
    )
    assert frame.imu[-1, 1:4].tolist() == [9.75, 0, 0]


def sample_buffer(colour_ticks):
    """Return the samples of 10 s of depth at 30 fps. Each colour image holds its own tick."""
    buffer, samples = ColourBuffer(0), []
    for tick in range(300):
        if tick in colour_ticks:
            buffer.put_image(np.array(tick), tick / 30)
        samples.append(buffer.get_sample(tick / 30))
    return samples


@pytest.mark.parametrize(
    ("colour_ticks", "expected_loss_states"),
    [
        pytest.param(range(0, 300, 5), [False], id="6 fps"),
        pytest.param(range(0, 300, 15), [False], id="2 fps"),
        pytest.param(range(45, 300), [False], id="late start"),
        pytest.param(range(0, 300, 30), [False, True], id="intermittent"),
        pytest.param([], [False, True], id="absent"),
        pytest.param([*range(30), *range(120, 300)], [False, True, False], id="outage"),
    ],
)
def test_colour_is_never_stale_and_its_loss_does_not_flap(colour_ticks, expected_loss_states):
    samples = sample_buffer(colour_ticks)
    assert [is_lost for is_lost, _ in groupby(sample.is_lost for sample in samples)] == expected_loss_states
    for tick, sample in enumerate(samples):
        assert sample.image is None or (tick - sample.image <= 6 and not sample.is_lost)


def test_colour_at_6_fps_accompanies_every_depth_image():
    assert all(sample.image is not None for sample in sample_buffer(range(0, 300, 5)))
