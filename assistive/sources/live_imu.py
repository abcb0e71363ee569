"""Reads the IMU of a RealSense D435i or D455."""

import logging
import time
from collections import deque
from contextlib import suppress
from typing import Any

import numpy as np

from assistive.sources.realsense_devices import list_sensor_profiles
from assistive.types.frame import Array

log = logging.getLogger(__name__)
SAMPLE_TIMEOUT_S = 1.0
PREFERRED_RATE_HZ, MAX_BUFFERED_SAMPLES = 200, 2000
"""The stream rate nearest to 200 Hz is selected, so the buffer holds about 10 s."""


class LiveImu:
    """Reads the motion sensor independently of depth, so that a silent sensor delays no frame."""

    def __init__(self, device: Any) -> None:
        import pyrealsense2 as rs

        self._gyro_stream = rs.stream.gyro
        self._samples: deque[tuple[float, ...]] = deque(maxlen=MAX_BUFFERED_SAMPLES)
        self._angular_velocity = (0.0, 0.0, 0.0)
        self._last_sample_s = time.monotonic()
        self._sensor: Any = None
        for sensor, profiles in list_sensor_profiles(device):
            by_rate = sorted(profiles, key=lambda profile: -abs(profile.fps() - PREFERRED_RATE_HZ))
            selected = {
                p.stream_type(): p for p in by_rate if p.stream_type() in (rs.stream.accel, self._gyro_stream)
            }
            if selected:
                self._sensor = sensor
                try:
                    sensor.open(list(selected.values()))
                    sensor.start(self._handle_frame)
                except RuntimeError as error:
                    log.warning("The camera's motion sensor does not start, and is not needed: %s", error)

    @property
    def is_silent(self) -> bool:
        """Whether a sensor exists and has delivered no sample for `SAMPLE_TIMEOUT_S`."""
        return self._sensor is not None and time.monotonic() - self._last_sample_s > SAMPLE_TIMEOUT_S

    def pop_samples(self) -> Array | None:
        """Return the samples since the last call in the layout of `Frame.imu`, or None without a sensor."""
        samples = [self._samples.popleft() for _ in range(len(self._samples))]
        return None if self._sensor is None else np.reshape(samples, (-1, 7))

    def close(self) -> None:
        if self._sensor is not None:
            with suppress(RuntimeError):
                self._sensor.stop()
                self._sensor.close()

    def _handle_frame(self, frame: Any) -> None:
        data = frame.as_motion_frame().get_motion_data()
        if frame.profile.stream_type() == self._gyro_stream:
            self._angular_velocity = data.x, data.y, data.z
        else:
            self._last_sample_s = time.monotonic()
            self._samples.append((self._last_sample_s, data.x, data.y, data.z, *self._angular_velocity))
