"""Enumerates RealSense devices and opens their streams. An SDK error skips one device or sensor."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

log = logging.getLogger(__name__)
type Mode = tuple[int, int, int]
"""Width and height in pixels, and frames per second."""
MODES = ((848, 480, 30), (640, 480, 30), (640, 360, 30), (640, 480, 15), (480, 270, 30), (424, 240, 30))
"""In order of preference."""
USB2_MODES = ((480, 270, 30), (424, 240, 30), (640, 480, 15), (640, 360, 30), (640, 480, 30))
"""USB 2 offers depth and colour at 640x480 and 30 fps, but the two together saturate it."""
POLL_TIMEOUT_MS = 100
"""The longest blocking wait for a frame, which bounds the delay of a shutdown."""


class Stream(NamedTuple):
    """An SDK sensor and one of its stream profiles."""

    sensor: Any
    profile: Any

    def start(self) -> Any:
        """Start streaming into a new SDK frame queue, and return it. It holds only the newest frame."""
        import pyrealsense2 as rs

        queue = rs.frame_queue(1)
        self.sensor.open(self.profile)
        try:
            self.sensor.start(queue)
        except RuntimeError:
            self.stop()
            raise
        return queue

    def stop(self) -> None:
        """Release the sensor. The SDK raises if the device is disconnected, which is ignored."""
        with suppress(RuntimeError):
            self.sensor.stop()
        with suppress(RuntimeError):
            self.sensor.close()


class Camera(NamedTuple):
    """An SDK device that offers depth in a supported mode."""

    device: Any
    serial_number: str
    is_usb2: bool
    modes: tuple[Mode, ...]
    """In order of preference for this link."""
    depth_stream: Stream


def find_cameras(context: Any, low_bandwidth: bool = False) -> Iterator[Camera]:
    """Yield each usable camera. With `low_bandwidth`, `USB2_MODES` are preferred on USB 3 too."""
    import pyrealsense2 as rs

    try:
        devices = context.query_devices()
    except RuntimeError as error:
        log.debug("query_devices() failed: %s", error)
        return
    for index in range(len(devices)):
        try:
            device = devices[index]  # Indexing initialises the device, which can fail.
            serial_number = _get_info(device, rs.camera_info.serial_number)
            is_usb2 = _get_info(device, rs.camera_info.usb_type_descriptor).startswith("2")
            modes = USB2_MODES + MODES if is_usb2 or low_bandwidth else MODES
            depth_stream = find_stream(device, rs.stream.depth, rs.format.z16, modes)
        except RuntimeError as error:
            log.debug("Skipping the RealSense device at index %d: %s", index, error)
            continue
        if depth_stream is not None:
            yield Camera(device, serial_number, is_usb2, modes, depth_stream)


def find_stream(device: Any, stream_type: Any, pixel_format: Any, modes: Sequence[Mode]) -> Stream | None:
    """Return the stream for the first of `modes` that `device` offers, or None."""
    streams = {
        (video.width(), video.height(), profile.fps()): Stream(sensor, profile)
        for sensor, profiles in list_sensor_profiles(device)
        for profile in profiles
        if (profile.stream_type(), profile.format()) == (stream_type, pixel_format)
        and (video := profile.as_video_stream_profile())
    }
    return next((streams[mode] for mode in modes if mode in streams), None)


def list_sensor_profiles(device: Any) -> list[tuple[Any, list[Any]]]:
    """Return each sensor of `device` that responds, with its stream profiles."""
    sensor_profiles = []
    for sensor in device.query_sensors():
        try:
            sensor_profiles.append((sensor, sensor.get_stream_profiles()))
        except RuntimeError as error:
            log.debug("Skipping a RealSense sensor: %s", error)
    return sensor_profiles


def _get_info(device: Any, field: Any) -> str:
    return str(device.get_info(field)) if device.supports(field) else ""
