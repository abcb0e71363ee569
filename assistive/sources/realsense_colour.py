"""Reads a RealSense colour sensor independently of depth, and reopens it after a failure."""

import logging
import math
import threading
import time
from typing import Any, NamedTuple

from assistive.common.timing import Backoff
from assistive.sources.realsense_devices import POLL_TIMEOUT_MS, Camera, Stream, find_cameras, find_stream
from assistive.sources.realsense_frames import convert_to_rgb
from assistive.types.frame import Array

log = logging.getLogger(__name__)
MAX_COLOUR_AGE_S = 0.2
"""The oldest image that is paired with depth. It spans one interval at 6 fps, the sensor's lowest rate."""
LOSS_TIMEOUT_S = 0.7
"""A longer gap between images is a loss, which leaves time to announce it within one second."""
START_TIMEOUT_S = 2.0
"""The time for a newly opened sensor to deliver an image. A sensor that is silent this long is reopened."""
RECOVERY_S = 2.0
"""After a loss, images must arrive for this long, so that intermittent colour is announced only once."""
FIRST_RETRY_S, MAX_RETRY_S = 1.0, 30.0
"""The back-off between attempts. Each enumerates the USB bus that depth is using."""
CLOSE_TIMEOUT_S = 0.3
"""Stopping a sensor can hang, and the supervisor kills the process 0.5 s after requesting a shutdown."""


class ColourSample(NamedTuple):
    image: Array | None
    """RGB, or None if colour is lost or the newest image is older than `MAX_COLOUR_AGE_S`."""
    is_lost: bool


class ColourBuffer:
    """Holds the newest colour image and detects loss of colour, with hysteresis. Thread-safe."""

    def __init__(self, start_s: float) -> None:
        self._lock = threading.Lock()
        self._image: Array | None = None
        self._received_s = -math.inf
        self._deadline_s = start_s + START_TIMEOUT_S
        self._recovery_start_s: float | None = None

    def put_image(self, image: Array | None, now_s: float) -> None:
        with self._lock:
            if now_s > self._deadline_s:
                self._recovery_start_s = now_s
            elif self._recovery_start_s is not None and now_s - self._recovery_start_s >= RECOVERY_S:
                self._recovery_start_s = None
            self._image, self._received_s, self._deadline_s = image, now_s, now_s + LOSS_TIMEOUT_S

    def get_sample(self, now_s: float) -> ColourSample:
        with self._lock:
            is_lost = now_s > self._deadline_s or self._recovery_start_s is not None
            is_stale = now_s - self._received_s > MAX_COLOUR_AGE_S
            return ColourSample(None if is_lost or is_stale else self._image, is_lost)


class ColourReader:
    """Fills `buffer` from a background thread, so that depth never waits for the colour sensor."""

    def __init__(self, context: Any, camera: Camera) -> None:
        self.buffer = ColourBuffer(time.monotonic())
        self._context, self._camera = context, camera
        self._stop_event = threading.Event()
        self._format_index = 0
        self.profile: Any = None
        """The SDK profile of the stream that was last opened, or None."""
        if streams := self._find_streams(camera.device):
            # Set before the first depth frame, because a change of calibration splits a recording.
            self.profile = streams[0].profile
        self._thread = threading.Thread(target=self._run_with_retries, name="colour", daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._stop_event.set()
        self._thread.join(CLOSE_TIMEOUT_S)

    def _run_with_retries(self) -> None:
        backoff, device, last_error = Backoff(FIRST_RETRY_S, MAX_RETRY_S), self._camera.device, ""
        while not self._stop_event.is_set():
            if not backoff.is_due(time.monotonic()):
                self._stop_event.wait(POLL_TIMEOUT_MS / 1000)
                continue
            try:
                if not (streams := self._find_streams(device)):
                    # A device object never gains a sensor that failed to initialise; a new object can.
                    device = self._reopen_device()
                    streams = self._find_streams(device)
                if not streams:
                    raise RuntimeError("the camera lists no yuyv or rgb8 colour stream")
                self._read_stream(streams[self._format_index % len(streams)])
            except RuntimeError as error:
                if str(error) != last_error:
                    log.warning("The colour sensor failed and is retried; depth continues: %s", error)
                last_error = str(error)
                backoff.record_failure(time.monotonic())

    def _reopen_device(self) -> Any:
        for camera in find_cameras(self._context):
            if camera.serial_number == self._camera.serial_number:
                return camera.device
        raise RuntimeError(f"camera {self._camera.serial_number} is not listed")

    def _find_streams(self, device: Any) -> list[Stream]:
        """Return the best stream in each format. The SDK's conversion to rgb8 can fail on a Jetson."""
        import pyrealsense2 as rs

        depth_fps = self._camera.depth_stream.profile.fps()
        modes = sorted(self._camera.modes, key=lambda mode: mode[2] != depth_fps)
        return [
            stream
            for pixel_format in (rs.format.yuyv, rs.format.rgb8)
            if (stream := find_stream(device, rs.stream.color, pixel_format, modes))
        ]

    def _read_stream(self, stream: Stream) -> None:
        """Read until `close`. On an error or a timeout, raise RuntimeError."""
        has_delivered = False
        try:
            queue = stream.start()
            self.profile = stream.profile
            _disable_exposure_priority(stream.sensor)
            received_s = time.monotonic()
            while not self._stop_event.is_set():
                arrived, colour_frame = queue.try_wait_for_frame(POLL_TIMEOUT_MS)
                if arrived:
                    has_delivered, received_s = True, time.monotonic()
                    self.buffer.put_image(convert_to_rgb(colour_frame), received_s)
                elif time.monotonic() - received_s > START_TIMEOUT_S:
                    raise RuntimeError(f"no colour frame arrived for {START_TIMEOUT_S} s")
        finally:
            stream.stop()
            if not has_delivered:
                self._format_index += 1


def _disable_exposure_priority(sensor: Any) -> None:
    """Keep auto-exposure from lowering the frame rate in dim light."""
    import pyrealsense2 as rs

    try:
        if sensor.supports(rs.option.auto_exposure_priority):
            sensor.set_option(rs.option.auto_exposure_priority, 0)
    except RuntimeError as error:
        log.warning("Cannot set auto_exposure_priority to 0, so colour may slow in dim light: %s", error)
