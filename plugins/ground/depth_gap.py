"""Finds a section of the path without depth: dark, wet or glossy floor, or a void."""

import math

import numpy as np

from assistive import Scene

BAND_M, RANGE_M = 0.15, 3.6
GAP_BANDS = 3  # The wearer steps over a gap shorter than 45 cm.
MAX_VALID_FRACTION = 0.06  # A gap still has some false readings.
CONFIRM_S, CONFIRM_FRAMES = 0.6, 3  # Speckle causes equally large gaps, but brief ones.
DROPOUT_S = 0.3  # A confirmed gap survives missed detections for this long.
MIN_RAY_COUNT = 12  # Fewer rays can all fail by chance.
HALF_WIDTH_M = 0.25  # The strip of floor that the feet use.
MAX_JUMP_M = 0.5  # A larger move, after allowing for walking, is a different gap.
MAX_SPEED_MPS = 2  # A fast walk.


class DepthGapTracker:
    def __init__(self) -> None:
        self._since, self._frames, self._confirmed = math.inf, 0, False
        self._last = (-math.inf, 0.0)  # Time and distance of the last gap.

    def update(self, scene: Scene) -> float | None:
        """Return the distance to a persistent gap, or None."""
        time, gap_m = scene.frame.time or 0.0, _find_gap_m(scene)
        elapsed = time - self._last[0]
        if gap_m is None:
            if elapsed > (DROPOUT_S if self._confirmed else 0):
                self._since, self._frames, self._confirmed = math.inf, 0, False
            return None
        if (
            abs(gap_m - self._last[1]) > MAX_JUMP_M + MAX_SPEED_MPS * elapsed
            and time - self._since < CONFIRM_S
        ):
            self._since, self._frames = time, 0
        self._since, self._frames, self._last = min(self._since, time), self._frames + 1, (time, gap_m)
        self._confirmed = time - self._since >= CONFIRM_S and self._frames >= CONFIRM_FRAMES
        return gap_m if self._confirmed or scene.frame.time is None else None


def _find_gap_m(scene: Scene) -> float | None:
    if scene.view != "open" or scene.cloud is None:
        return None
    right, ahead, up = scene.axes @ scene.cloud.coarse_rays
    scale = scene.floor.height_m / np.maximum(-up, 1e-3)
    ahead *= scale
    on_path = np.flatnonzero((np.abs(right * scale) < HALF_WIDTH_M) & (ahead < RANGE_M) & (ahead > 0))
    band = (ahead.take(on_path) / BAND_M).astype(np.intp)
    band_count = int(RANGE_M / BAND_M) + 1
    rays = np.bincount(band, minlength=band_count)
    returns = np.bincount(band, scene.cloud.coarse.take(on_path) > 0, band_count)
    window = np.ones(GAP_BANDS)
    total, valid = np.convolve(rays, window, "valid"), np.convolve(returns, window, "valid")
    is_empty = (total >= MIN_RAY_COUNT) & (valid <= MAX_VALID_FRACTION * total)
    gaps = np.flatnonzero(is_empty & (rays[: len(total)] > 0))
    return float(gaps[0] * BAND_M) if len(gaps) else None
