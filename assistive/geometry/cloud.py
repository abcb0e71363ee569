"""Depth pictures as points."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from assistive.types.frame import Array, Intrinsics

ROWS_PER_RADIAN = 200
"""A row per centimetre at two metres, whatever the camera's resolution: enough for a rope.
Columns are twice as far apart, which is enough for a pole."""
MAX_SAMPLES = 60_000
EVEN_M = 2.0
"""Nearer than this, a surface gets more samples than it needs."""
USUAL_NOISE = 0.01
BLURRED = 0.012
"""With more noise than this, treads cannot be made out."""
MIN_RANGE_M = 0.15
"""No supported camera measures nearer than this, so such a reading is something on the lens."""


@dataclass(frozen=True, eq=False)
class Points:
    """Points in the wearer's axes, in metres, laid out like the picture. NaN is no reading."""

    right: Array
    """The lateral offset. Positive is right."""
    ahead: Array
    """The distance ahead, along the floor."""
    up: Array
    """Above the floor."""


@dataclass(frozen=True, eq=False)
class _Sampling:
    """What depends only on the camera."""

    step: int
    rays: Array
    """Rows of x, y and 1 for each sample: a point is its depth times its ray."""
    coarse_rays: Array
    keep_beyond_m: Array
    """An even scatter of distances. Keeping each sample only beyond its own evens out their density."""


@lru_cache(maxsize=4)
def _sampling(k: Intrinsics) -> _Sampling:
    step = max(1, round(k.fy / ROWS_PER_RADIAN), int(np.ceil(np.sqrt(k.width * k.height / 2 / MAX_SAMPLES))))
    rows, columns = np.mgrid[0 : k.height : step, 0 : k.width : 2 * step]
    rays = np.stack([(columns - k.cx) / k.fx, (rows - k.cy) / k.fy, np.ones(rows.shape)]).astype(np.float32)
    # Steps of the plastic number's inverse powers fill a plane more evenly than chance does.
    scatter = (columns / (2 * step) * 0.7548777 + rows / step * 0.5698403) % 1
    beyond = (EVEN_M * np.sqrt(scatter)).astype(np.float32).ravel()
    return _Sampling(step, rays.reshape(3, -1), rays[:, :-1:4, :-1:2].reshape(3, -1), beyond)


def _alike(gap: Array, depth: Array) -> Array:
    """A stereo mismatch lands at a random depth, while a surface gives neighbours about the same one."""
    return (gap < depth * (0.02 + 0.015 * depth)) & (depth > MIN_RANGE_M)


class DepthCloud:
    """An evenly thinned depth picture, in the camera's axes."""

    def __init__(self, depth: Array, k: Intrinsics) -> None:
        self._sampling = _sampling(k)
        step = self._sampling.step
        self.depth = np.ascontiguousarray(depth[::step, :: 2 * step], np.float32)
        self.rays = self._sampling.rays
        self.coarse_rays = self._sampling.coarse_rays

    def without(self, hidden: Array) -> DepthCloud:
        """A copy in which these samples hold no reading."""
        other = DepthCloud.__new__(DepthCloud)
        other._sampling, other.rays, other.coarse_rays = self._sampling, self.rays, self.coarse_rays
        other.depth = np.where(hidden, np.float32("nan"), self.depth)
        return other

    @cached_property
    def coarse(self) -> Array:
        """An eighth of the samples, kept only where a neighbour bears them out."""
        depth = self.depth[:-1:4, :-1:2].copy()
        gap = np.fmin(np.abs(self.depth[:-1:4, 1::2] - depth), np.abs(self.depth[1::4, :-1:2] - depth))
        return np.where(_alike(gap, depth), depth, np.float32("nan"))

    @cached_property
    def readings(self) -> Array:
        """The coarse samples that hold a reading, as rows of x, y and z."""
        at = np.flatnonzero(self.coarse > 0)
        return self.coarse_rays.take(at, axis=1) * self.coarse.take(at)

    @property
    def coverage(self) -> float:
        """The share of the picture that holds a reading."""
        return self.readings.shape[1] / max(1, self.coarse.size)

    @cached_property
    def noise(self) -> float:
        """The standard deviation of inverse depth, which is that of depth at one metre.

        Inverse depth is straight along any flat surface, so its bend over a few samples is the noise.
        """
        inverse = 1 / self.coarse[:: 1 + self.readings.shape[1] // 1200]
        bend = np.abs(inverse[:, 4:] + inverse[:, :-4] - 2 * inverse[:, 2:-2]).ravel()
        if self.readings.shape[1] < 1200:
            bend = np.append(bend, np.abs(inverse[4:] + inverse[:-4] - 2 * inverse[2:-2]))
        bend = bend[bend >= 0]
        if len(bend) < 12:
            return USUAL_NOISE
        # The median bend of pure noise is 1.65 deviations.
        return max(0.002, min(0.035, float(np.partition(bend, len(bend) // 2)[len(bend) // 2]) / 1.65))

    def get_inlier_mask(self, at: Array) -> Array:
        """Which of these samples have a neighbour at about their own depth."""
        depth, width = self.depth.take(at), self.depth.shape[1]
        neighbours = self.depth.take(at + np.array([[-1], [1], [-width], [width]]), mode="wrap")
        return _alike(np.fmin.reduce(np.abs(neighbours - depth)), depth)

    def points(self, axes: Array, height_m: float) -> Points:
        """The cloud in the axes whose rows are right, ahead and up, with the camera at this height."""
        right, ahead, up = (axes @ self.rays).reshape(3, *self.depth.shape) * self.depth
        return Points(right, ahead, up + np.float32(height_m))

    def strip(self, axes: Array, height_m: float, half_width_m: float, range_m: float) -> tuple[Array, Array]:
        """The points of a strip straight ahead, as rows of right, ahead and up, and their places."""
        depth = self.depth.ravel()
        right = axes[0] @ self.rays
        right *= depth
        wanted = (np.abs(right, out=right) < half_width_m) & (depth > self._sampling.keep_beyond_m)
        at = np.flatnonzero(wanted & (depth < range_m))
        points = axes @ (self.rays.take(at, axis=1) * depth.take(at))
        points[2] += np.float32(height_m)
        return points, at
