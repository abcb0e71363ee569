"""Models the depth errors of a stereo camera."""

import math

import cv2
import numpy as np

from assistive.simulator.world import Sensor
from assistive.types.frame import Array

MISMATCH_RATE = 0.04
"""This fraction of the pixels nearer than the minimum range read 1 to 10 m instead of NaN."""


class NoiseField:
    """Spatially correlated noise with a standard deviation of about 1, autoregressive between frames."""

    def __init__(self, size_px: float, persistence: float, rng: np.random.Generator) -> None:
        self._size_px, self._persistence, self._rng = max(1, size_px), persistence, rng
        self._previous: Array | None = None

    def sample_image(self, shape: tuple[int, ...]) -> Array:
        coarse = self._rng.standard_normal([int(side / self._size_px) + 2 for side in shape], np.float32)
        if self._previous is not None:
            coarse = self._persistence * self._previous + math.sqrt(1 - self._persistence**2) * coarse
        self._previous = coarse
        return cv2.resize(coarse * 1.5, shape[::-1])


class StereoModel:
    def __init__(self, sensor: Sensor, rng: np.random.Generator) -> None:
        self._sensor, self._rng = sensor, rng
        # Matching windows overlap, so the errors of neighbouring pixels are correlated.
        self._errors = NoiseField(sensor.focal_px / 70, sensor.noise_persistence, rng)
        self._holes = NoiseField(sensor.focal_px / 15, sensor.noise_persistence, rng)

    def add_noise(self, true_depth: Array) -> Array:
        """Return `true_depth` with noise, holes, false near patches and the minimum range applied."""
        sensor, rng = self._sensor, self._rng
        depth = np.where(true_depth < sensor.max_range_m, true_depth, np.float32("nan"))
        depth += sensor.noise * depth * depth * self._errors.sample_image(true_depth.shape)
        for _ in range(rng.poisson(sensor.specks)):
            centre = int(rng.integers(sensor.width)), int(rng.integers(sensor.height))
            radius = round(sensor.focal_px * rng.uniform(0.003, 0.018))
            cv2.circle(depth, centre, radius, (rng.uniform(0.4, 2.0),), thickness=-1)
        uniform = rng.random(true_depth.shape, np.float32)
        hole_scores = self._holes.sample_image(true_depth.shape) + (uniform - 0.5) * 1.5
        if sensor.holes:
            depth[hole_scores <= np.quantile(hole_scores[::5, ::5], sensor.holes)] = np.nan
        too_near = true_depth < sensor.min_range_m
        if too_near.any():
            mismatches = np.where(
                uniform < MISMATCH_RATE, 1 + uniform * (9 / MISMATCH_RATE), np.float32("nan")
            )
            np.copyto(depth, mismatches, where=too_near)
        return np.round(depth * sensor.depth_scale, 3)
