"""RealSense cameras and SDK recordings. Depth is not aligned to colour, which would halve its view."""

import logging
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from ctypes.util import find_library
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from assistive.common.errors import UserError
from assistive.plugin_api.base import Source
from assistive.sources.live_imu import LiveImu
from assistive.sources.realsense_colour import ColourReader
from assistive.sources.realsense_devices import POLL_TIMEOUT_MS, Camera, find_cameras
from assistive.sources.realsense_frames import build_frame, convert_to_rgb
from assistive.types.frame import Frame
from assistive.types.settings import Settings

log = logging.getLogger(__name__)
RESET_FAILURE_COUNT, LOW_BANDWIDTH_FAILURE_COUNT = 2, 4
"""Consecutive failures before a hardware reset, and before USB 2 modes. One restart often suffices."""
RESET_DELAY_S = 1.0
"""After a reset the camera leaves the bus, and returns as a new device."""
POLLS_PER_SEARCH = 3
"""While there is no camera, the bus is enumerated once per this many fault frames, to save CPU time."""
OFFLINE_CONTEXT_SETTINGS = '{"dds": false}'


class _RealSenseSource(Source[Settings]):
    @classmethod
    def unavailable(cls) -> str | None:
        # Importing pyrealsense2 takes 0.1 s, which the engine process avoids for an isolated source.
        if cls.isolated and find_spec("pyrealsense2") and find_library("usb-1.0"):
            return None
        try:
            import pyrealsense2  # noqa: F401
        except ImportError as error:
            return f"pyrealsense2 does not load ({error}). Install it, and the system package libusb-1.0-0."
        return None


class RealSenseCamera(_RealSenseSource):
    """'camera': a RealSense D435, D435i or D455."""

    name = "camera"
    live = isolated = True

    @classmethod
    def claims(cls, target: str) -> bool:
        return target.lower() in ("camera", "realsense")

    def frames(self, target: str) -> Iterator[Frame]:
        """Yield fault frames until a camera is found, then one frame per depth image.

        The sensors are read separately, because the SDK's pipeline paces depth by colour.
        The supervisor handles every failure of the depth stream.
        """
        import pyrealsense2 as rs

        context = rs.context(OFFLINE_CONTEXT_SETTINGS)
        if self.failure_count >= RESET_FAILURE_COUNT:
            _reset_first_camera(context)
        started = self._start_depth(context)
        if started is None and not self.failure_count:
            log.warning("No RealSense depth camera is plugged in. The guide keeps looking for one.")
        while started is None:
            for _ in range(POLLS_PER_SEARCH):
                yield Frame(time.monotonic(), fault="no_camera")
                time.sleep(POLL_TIMEOUT_MS / 1000)
            started = self._start_depth(context)
        camera, depth_queue = started
        try:
            with closing(LiveImu(camera.device)) as imu, closing(ColourReader(context, camera)) as colour:
                while True:
                    arrived, depth_frame = depth_queue.try_wait_for_frame(POLL_TIMEOUT_MS)
                    if not arrived:
                        continue
                    now_s = time.monotonic()
                    sample = colour.buffer.get_sample(now_s)
                    frame = build_frame(now_s, depth_frame.as_depth_frame(), sample.image, colour.profile)
                    flags = {"usb2": camera.is_usb2, "doors_off": sample.is_lost, "imu_silent": imu.is_silent}
                    conditions = tuple(name for name, is_set in flags.items() if is_set)
                    frame = replace(frame, imu=imu.pop_samples(), conditions=conditions)
                    yield frame.turned(self.setup.profile.camera.rotate)
        finally:
            camera.depth_stream.stop()

    def _start_depth(self, context: Any) -> tuple[Camera, Any] | None:
        """Return the first camera whose depth stream starts and its frame queue, or None if none is listed.

        If every camera fails to start, raise the last error, so that the supervisor counts a failure.
        """
        last_error: RuntimeError | None = None
        for camera in find_cameras(context, low_bandwidth=self.failure_count >= LOW_BANDWIDTH_FAILURE_COUNT):
            try:
                return camera, camera.depth_stream.start()
            except RuntimeError as error:
                last_error = error
        if last_error is not None:
            raise last_error
        return None


def _reset_first_camera(context: Any) -> None:
    if camera := next(find_cameras(context), None):
        with suppress(RuntimeError):
            camera.device.hardware_reset()
        time.sleep(RESET_DELAY_S)


class RealSenseRecording(_RealSenseSource):
    """A .bag or .db3 file from the RealSense SDK or Viewer, or a folder that holds one."""

    name = "recording"

    @classmethod
    def claims(cls, target: str) -> bool:
        return len(_list_recordings(Path(target))) == 1

    def frames(self, target: str) -> Iterator[Frame]:
        import pyrealsense2 as rs

        config, pipeline = rs.config(), rs.pipeline(rs.context(OFFLINE_CONTEXT_SETTINGS))
        try:
            config.enable_device_from_file(str(_list_recordings(Path(target))[0]), repeat_playback=False)
            playback = config.resolve(pipeline).get_device().as_playback()
            playback.set_real_time(False)
            pipeline.start(config)
        except RuntimeError as error:
            log.debug("RealSense SDK error: %s", error)
            reason = "It is damaged, or is no RealSense recording. Check that the RealSense Viewer plays it."
            raise UserError(f"Cannot read {target}. {reason}") from None
        try:
            index, first_ms, last_ms = 0, None, None
            while True:
                arrived, frames = pipeline.try_wait_for_frames(POLL_TIMEOUT_MS)
                if not arrived:
                    if playback.current_status() == rs.playback_status.stopped:
                        return
                    continue
                timestamp_ms = (frames.get_depth_frame() or frames).get_timestamp()
                if timestamp_ms != last_ms:  # The SDK repeats the depth image when another stream is faster.
                    first_ms = timestamp_ms if first_ms is None else first_ms
                    frame = _convert_frameset(frames, (timestamp_ms - first_ms) / 1000)
                    yield replace(frame, index=index).turned(self.setup.profile.camera.rotate)
                    index, last_ms = index + 1, timestamp_ms
        finally:
            pipeline.stop()


def _list_recordings(path: Path) -> list[Path]:
    paths = path.iterdir() if path.is_dir() else [path]
    return [path for path in paths if path.suffix.lower() in (".bag", ".db3") and path.is_file()]


def _convert_frameset(frameset: Any, time_s: float) -> Frame:
    depth_frame = frameset.get_depth_frame()
    if colour_frame := frameset.get_color_frame():
        return build_frame(time_s, depth_frame, convert_to_rgb(colour_frame), colour_frame.profile)
    return build_frame(time_s, depth_frame, None, None)
