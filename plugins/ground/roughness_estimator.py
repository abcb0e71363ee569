"""Measures the roughness of the ground just ahead."""

import math
from collections import deque

import numpy as np

from assistive import Array, Scene

PATCH_START_M, PATCH_LENGTH_M = 1.0, 1.0  # One step ahead or more, and one stride long.
MAX_NOISE_M = 0.022  # Height noise above this masks any roughness.
MAX_RELIEF_M = 0.12  # A larger height is an obstacle or a hole.
MIN_POINT_COUNT = 150  # Fewer points give an unstable plane fit.
MAX_OUTLIER_FRACTION = 0.06  # Depth speckle stays below this.
NOISE_RANGE_M = 3.5  # Beyond this, sensor noise dominates relief.
PATCH_HALF_WIDTH_M = 0.4  # Covers the walking path.


class RoughnessEstimator:
    def __init__(self) -> None:
        self._noise_history: deque[float] = deque(maxlen=200)

    def measure_roughness(self, scene: Scene) -> tuple[float, float] | None:
        """Return the noise-corrected RMS plane residual of the patch ahead and its distance, in metres."""
        change = scene.terrain.change or scene.terrain.expected
        if scene.view != "open" or scene.cloud is None or not scene.floor.seen:
            return None
        right, ahead, up = points = scene.strip[0]
        ground = np.abs(up) < MAX_RELIEF_M
        if np.count_nonzero(ground) < MIN_POINT_COUNT:
            return None
        start_m = max(PATCH_START_M, float(ahead[ground].min()))
        patch = (ahead > start_m) & (ahead < start_m + PATCH_LENGTH_M) & (np.abs(right) < PATCH_HALF_WIDTH_M)
        if change is not None and change.distance_m < start_m + PATCH_LENGTH_M + 0.3:
            return None
        # Reject a patch that contains a hole or the base of an obstacle.
        count = np.count_nonzero(patch & ground)
        outlier_count = np.count_nonzero(patch & ~ground & (up < 0.3))
        if count < MIN_POINT_COUNT or outlier_count > MAX_OUTLIER_FRACTION * count:
            return None
        right, ahead, up = points.compress(patch & ground, axis=1)[:, :: count // 1000 + 1]
        camera_m = scene.floor.height_m
        depth_m = float(np.mean(scene.axes[1, 2] * ahead + scene.axes[2, 2] * (up - camera_m)))
        self._noise_history.append(_estimate_noise(scene))
        # Distant rough ground inflates the estimate and sensor noise is constant, so use a low quantile.
        noise_m = sorted(self._noise_history)[len(self._noise_history) // 5] * camera_m * depth_m
        if noise_m > MAX_NOISE_M:
            return None
        # Fit over the ray-floor intersections, which depth noise does not move.
        scale = camera_m / (camera_m - up)
        design = np.stack([right * scale, ahead * scale - start_m, np.ones_like(up)]).astype(float)
        residual = up - np.linalg.lstsq(design @ design.T, design @ up, rcond=None)[0] @ design
        return math.sqrt(max(0, _compute_robust_std(residual) ** 2 - (1.15 * noise_m) ** 2)), start_m


def _estimate_noise(scene: Scene) -> float:
    """Estimate sensor noise from distant pixels, where relief barely affects inverse depth."""
    assert scene.cloud is not None
    coarse = scene.cloud.coarse
    inverse = 1 / np.where(coarse > NOISE_RANGE_M, coarse, np.float32("nan"))
    curvature = inverse[:, 6:] + inverse[:, :-6] - 2 * inverse[:, 3:-3]
    curvature = curvature[curvature == curvature]
    return _compute_robust_std(curvature) / math.sqrt(6) if len(curvature) > 50 else scene.noise


def _compute_robust_std(values: Array) -> float:
    """Return a robust standard deviation: the 68th percentile of the absolute `values`."""
    index = int(0.68 * len(values))
    return float(np.partition(np.abs(values), index)[index])
