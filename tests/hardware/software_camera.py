"""A fake RealSense camera, built on the real SDK's software device."""

import ctypes
import itertools
import json
import threading
import time
from pathlib import Path
from types import SimpleNamespace

import cv2
import numpy as np
import pyrealsense2 as rs

COLOUR_FORMATS = {"yuyv": (rs.format.yuyv, 2), "rgb8": (rs.format.rgb8, 3)}
"""The SDK format and the bytes per pixel."""
STREAM_IDS = itertools.count(100)


class SoftwareCamera:
    def __init__(self, k, fps=30, link="3.2", imu=False, also=(), formats=("rgb8",)):
        """`k` holds the intrinsics. The sizes in `also` are advertised but never streamed.

        With empty `formats` it has no colour sensor.
        """
        self.device = rs.software_device()
        self.device.register_info(rs.camera_info.serial_number, "1")
        self.device.register_info(rs.camera_info.usb_type_descriptor, link)

        def add_streams(sensor, *stream_format):
            sizes = [(k.width, k.height), *also]
            profiles = [
                sensor.add_video_stream(_make_video_stream(k, *size, fps, *stream_format)) for size in sizes
            ]
            return profiles[0]

        self.depth_sensor = self.device.add_sensor("Depth")
        self.depth_sensor.add_read_only_option(rs.option.depth_units, 0.001)
        self.depth_profile = add_streams(self.depth_sensor, rs.stream.depth, rs.format.z16, 2)
        self.colour_profiles = {}
        if formats:
            self.colour_sensor, option_range = self.device.add_sensor("Color"), rs.option_range()
            option_range.min, option_range.max, option_range.step, option_range.default = 0, 1, 1, 1
            self.colour_sensor.add_option(rs.option.auto_exposure_priority, option_range)
        extrinsics = rs.extrinsics()
        extrinsics.rotation, extrinsics.translation = [1, 0, 0, 0, 1, 0, 0, 0, 1], [0.015, 0, 0]
        for name in formats:
            self.colour_profiles[name] = add_streams(
                self.colour_sensor, rs.stream.color, *COLOUR_FORMATS[name]
            )
            self.depth_profile.register_extrinsics_to(self.colour_profiles[name], extrinsics)
        if imu:
            self._imu, stream = self.device.add_sensor("Motion"), rs.motion_stream()
            stream.type, stream.uid, stream.fps, stream.fmt = rs.stream.accel, 9, 200, rs.format.motion_xyz32f
            self._accel = self._imu.add_motion_stream(stream)
        self._sent_count = 0

    def get_active_format(self):
        """Return the name of the colour format that is open, or None."""
        streams = self.colour_sensor.get_active_streams() if self.colour_profiles else []
        return streams[0].format().name if streams else None

    def send(self, millimetres, colour):
        self._sent_count += 1
        if colour is not None:
            self.send_colour(colour)
        self._send_image(self.depth_sensor, self.depth_profile, millimetres, 2)

    def send_colour(self, rgb):
        if name := self.get_active_format():
            pixels = cv2.cvtColor(rgb, cv2.COLOR_RGB2YUV_YUYV) if name == "yuyv" else rgb
            self._send_image(self.colour_sensor, self.colour_profiles[name], pixels, COLOUR_FORMATS[name][1])

    def _send_image(self, sensor, profile, pixels, bpp):
        image = rs.software_video_frame()
        image.pixels, image.bpp, image.stride = pixels, bpp, pixels.shape[1] * bpp
        image.timestamp, image.frame_number = self._sent_count * 1000 / 30, self._sent_count
        image.domain, image.depth_units = rs.timestamp_domain.hardware_clock, 0.001
        image.profile = profile.as_video_stream_profile()
        sensor.on_video_frame(image)

    def send_imu_sample(self):
        sample, data = rs.software_motion_frame(), rs.vector()
        data.y = -9.75
        sample.data, sample.timestamp, sample.frame_number = (
            data,
            self._sent_count * 1000 / 30,
            self._sent_count,
        )
        sample.domain, sample.profile = (
            rs.timestamp_domain.hardware_clock,
            self._accel.as_motion_stream_profile(),
        )
        self._imu.on_motion_frame(sample)


def install_camera(directory):
    """Patch the SDK's device list. The file `camera` in `directory` holds the camera's current state."""
    directory = Path(directory)
    if not (directory / "camera.json").exists():
        return
    options = json.loads((directory / "camera.json").read_text())
    k = SimpleNamespace(**options.pop("k"))
    camera = SoftwareCamera(k, **options)

    def read_state():
        return (directory / "camera").read_text()

    def query_devices(_):
        if not stream_thread.ident:
            stream_thread.start()
        if read_state() == "hung":
            ctypes.PyDLL(None).sleep(1000)  # Holds the GIL, as the SDK does.
        return [] if read_state() == "unplugged" else [camera.device]

    def reset_hardware(_):
        if read_state() == "wedged":
            (directory / "camera").write_text("clear")

    def stream_frames():
        scenes = {name: np.load(directory / f"{name}.npy", "r") for name in ("clear", "wall", "colour")}
        started_at = time.monotonic()
        for frame_index in itertools.count():
            time.sleep(max(0, started_at + frame_index / options.get("fps", 30) - time.monotonic()))
            if not query_devices(None) or (state := read_state()) == "wedged":
                continue
            image_index = 0 if state == "frozen" else frame_index % len(scenes["clear"])
            depth, colour = (
                np.array(scenes["wall" if state == "wall" else "clear"][image_index]),
                np.array(scenes["colour"]),
            )
            colour[0, 0] = 0 if state in ("frozen", "frozen colour") else frame_index % 250
            if state != "frozen":
                depth[0, :2] = np.array(divmod(round(time.monotonic() * 1000) % 60_000, 250)) + 20_000
            if state == "blank depth, slow colour":
                depth[:] = 0
            has_colour = state != "no colour" and not (state.endswith("slow colour") and frame_index % 5)
            camera.send(depth, colour if has_colour else None)
            if options.get("imu") and state != "silent imu":
                camera.send_imu_sample()

    rs.context.query_devices, rs.device.hardware_reset = query_devices, reset_hardware
    stream_thread = threading.Thread(target=stream_frames, daemon=True)


def decode_send_time(depth):
    """Return the send time that the first two pixels of `depth` encode, modulo one minute."""
    high, low = np.round(depth[0, :2].astype(float) * 1000) - 20_000
    now = time.monotonic()
    return now - (now + 0.01 - (high * 250 + low) / 1000) % 60 + 0.01


def _make_video_stream(k, width, height, fps, stream_type, pixel_format, bpp):
    intrinsics, stream = rs.intrinsics(), rs.video_stream()
    intrinsics.width, intrinsics.height, intrinsics.fx, intrinsics.fy = width, height, k.fx, k.fy
    intrinsics.ppx, intrinsics.ppy, intrinsics.model = k.cx, k.cy, rs.distortion.none
    stream.type, stream.index, stream.uid = stream_type, 0, next(STREAM_IDS)
    stream.fps, stream.bpp, stream.fmt = fps, bpp, pixel_format
    stream.width, stream.height, stream.intrinsics = width, height, intrinsics
    return stream
